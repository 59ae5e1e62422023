"""A finished run, from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from riskcl.analysis.run import Run
from riskcl.book.groups import TOTAL
from riskcl.errors import counted
from riskcl.io.results.reader import ResultsFile

# Each method imports what it needs, and pandas with it, so that a device can open meanwhile.
if TYPE_CHECKING:
    import pandas as pd

    from riskcl.analysis.attribution.value import Attribution
    from riskcl.analysis.diff import Difference
    from riskcl.analysis.selection import By, Names
    from riskcl.analysis.verify import Verification
    from riskcl.analysis.what_if import Source


class Results:
    """Each dataset of the file is an attribute: `total_pnl`, `group_value_at_risk` and so on.

    They are NumPy arrays, read on first use, except the cube `pnl`, of which a slice reads only that slice.
    The file stays open, so a later run that replaces it does not change these results.

    Methods that price again do so on `device`: by default the run's own, where this machine has it.
    In them `by` is "instrument", "group" for the run's hierarchies, or any of the labels that it kept.
    """

    _file: ResultsFile

    def __new__(cls, path: str | os.PathLike[str], *_: Any, **__: Any) -> Self:
        file = ResultsFile(Path(path))
        kind: Any = cls
        if "dates" in file.facts:
            from riskcl.path_results import PathResults

            kind = PathResults
        results: Any = super().__new__(kind)
        results._file = file
        return results

    def __init__(self, path: str | os.PathLike[str], device: str | None = None) -> None:
        self.path = Path(path)
        self._run = Run(self._file, device)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._file:
            needs = {"pnl": "; it needs cube = true", "group": "; it needs group_by"}
            if name == "group_pnl" and "group" in self._file:
                needs["group"] = '; it needs keep = "pnl"'
            raise AttributeError(f"these results have no {name!r}{needs.get(name.split('_')[0], '')}")
        file = self._file
        self.__dict__[name] = file.cube if name == "pnl" else file.read(name)
        return self.__dict__[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._file.names]

    def __repr__(self) -> str:
        instruments, scenarios = (
            counted(self.facts[f"{noun}s"], noun) for noun in ("instrument", "scenario")
        )
        return f"<Results of {instruments} x {scenarios}>"

    def _repr_html_(self) -> str | None:
        """None, for a notebook to show the plain text, once the file is closed."""
        from riskcl.io.report.notebook import notebook_table

        if not self._file.is_open:
            return None
        title = f"{repr(self).strip('<>')} on {self.facts['valuation_date']}, in {self.facts['currency']}"
        return notebook_table(title, self.summary(), self.facts["warnings"])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._run.close()

    @property
    def facts(self) -> dict[str, Any]:
        """The run's settings, provenance and warnings."""
        return self._file.facts

    def summary(self) -> pd.DataFrame:
        """Base value, VaR and expected shortfall, by group and in total. Stresses give their P&L instead."""
        from riskcl.analysis.measures import summary

        return summary(self._run)

    def outside_fits(self) -> pd.DataFrame:
        """The scenarios outside each proxy's stated range, and outside any: in all, and in each tail."""
        from riskcl.analysis.measures import outside_fits

        return outside_fits(self._run)

    def intervals(self, level: float = 0.95, group: str | None = None) -> pd.DataFrame:
        """Bounds on each VaR, or on one group's, that hold if the scenarios are independent draws."""
        from riskcl.analysis.measures import intervals

        return intervals(self._run, level, group)

    def convergence(
        self, confidence: float | None = None, group: str = TOTAL, *, level: float = 0.95
    ) -> pd.DataFrame:
        """A VaR, its bounds and its shortfall, from ever more of the first scenarios."""
        from riskcl.analysis.measures import convergence

        return convergence(self._run, confidence, group, level)

    def contributions(self, by: By = "instrument", *, group: str = TOTAL, window: int = 0) -> pd.DataFrame:
        """Each part's share of the VaR and shortfall of `group`. The instruments' shares sum to them.

        A share of VaR is the loss in the VaR's own scenario, smoothed over `window` more on either side.
        """
        self._run.open_device()
        from riskcl.analysis.measures import contributions

        return contributions(self._run, by, group, window)

    def risk_classes(self, group: str = TOTAL) -> pd.DataFrame:
        """VaR and shortfall with one module shocked at a time, and the diversification."""
        self._run.open_device()
        from riskcl.analysis.capital.tables import risk_classes

        return risk_classes(self._run, group)

    def capital(
        self, confidence: float | None = None, group: str | None = TOTAL, *, window: int | None = None
    ) -> pd.DataFrame:
        """Each module's VaR on its own, and its smoothed share of the VaR. `group=None` gives every group.

        By default `confidence` is the run's highest, and `window` a quarter of the tail's scenarios.
        """
        self._run.open_device()
        from riskcl.analysis.capital.tables import capital

        return capital(self._run, confidence, group, window)

    def biting_scenario(
        self,
        confidence: float | None = None,
        group: str = TOTAL,
        *,
        window: int | None = None,
        output: str | os.PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """The mean of the scenarios around a VaR, scaled until it loses that VaR. `attrs` has the scale.

        `output` is a .toml file to write: a job that runs it as a stress.
        """
        self._run.open_device()
        from riskcl.analysis.capital.biting import biting_scenario

        return biting_scenario(self._run, confidence, group, window, Path(output) if output else None)

    def tail(
        self,
        confidence: float | None = None,
        *,
        count: int = 11,
        factors: int = 3,
        group: str = TOTAL,
        by: str = "factor",
    ) -> pd.DataFrame:
        """The scenarios around a VaR, or else the worst, each with the factor moves of largest effect.

        With [credit], the issuers' moves of largest effect are listed too. `by` "curve", "module" or "issuer"
        ranks only those, and adds what is left over.
        """
        self._run.open_device()
        from riskcl.analysis.drill import tail

        return tail(self._run, confidence, count, factors, group, by)

    def drill_down(self, scenarios: Names | None = None, instruments: Names | None = None) -> pd.DataFrame:
        """P&L, scenario x instrument. Each is one label or id, or several; the default is all."""
        from riskcl.analysis.drill import drill_down

        return drill_down(self._run, scenarios, instruments)

    def factor_effects(self, scenario: str | int, instruments: Names | None = None) -> pd.DataFrame:
        """A scenario's shocks, each with the P&L that it would cause on its own, largest first."""
        self._run.open_device()
        from riskcl.analysis.drill import factor_effects

        return factor_effects(self._run, scenario, instruments)

    def migrations(self, scenarios: Names, instruments: Names | None = None) -> pd.DataFrame:
        """The issuers that move or default in these scenarios, each with the P&L of that on its own."""
        from riskcl.analysis.drill import issuer_moves

        return issuer_moves(self._run, scenarios, instruments)

    def sensitivities(self, by: By = "group", *, quotes: bool = False) -> pd.DataFrame:
        """Factor x part: the P&L of a rise of 1bp in a rate, or of 1% of a price or a volatility.

        With `quotes` the rates are those that the curves were built from, and the curves are built again.
        """
        self._run.open_device()
        from riskcl.analysis.sensitivities import sensitivities

        return sensitivities(self._run, by, quotes)

    def what_if(
        self, add: Source | None = None, remove: Names = (), **side_tables: Source | None
    ) -> pd.DataFrame:
        """Each group's figures before and after adding a table of trades and removing some ids.

        `side_tables` are the added trades' own, such as `cashflows=`. Warnings are in the result's `attrs`.
        """
        from riskcl.analysis.what_if import what_if

        return what_if(self._run, add, remove, side_tables)

    def diff(self, later: Results, *, window: int = 0) -> Difference:
        """What moved from these results to the later ones. `window` smooths contributions."""
        from riskcl.analysis.diff import diff

        return diff(self._run, later._run, window)

    def attribute(self, later: Results, *, report: str | os.PathLike[str] | None = None) -> Attribution:
        """Why value and risk moved from these results to the later ones, as steps that sum to the change.

        `report` is an HTML page to write, with the waterfalls.
        """
        from riskcl.analysis.attribution.value import attribute
        from riskcl.analysis.report import report_attribution

        if report:
            return report_attribution(self._run, later._run, Path(report))
        return attribute(self._run, later._run)

    def verify(self, sample: int = 64, seed: int | None = None) -> Verification:
        """Check every checksum, and price a random sample of scenarios again in double precision."""
        from riskcl.analysis.verify import verify

        return verify(self._run, sample, seed)

    def export(
        self,
        path: str | os.PathLike[str],
        tables: str | Sequence[str] | None = None,
        *,
        window: int | None = None,
    ) -> None:
        """Write a table to a .csv or .parquet file, or several to an .xlsx file. `window` smooths VaR."""
        from riskcl.analysis.export import export

        export(self._run, Path(path), tables, window)

    def report(
        self,
        path: str | os.PathLike[str],
        *,
        risk_classes: bool = False,
        capital: bool | None = None,
        window: int | None = None,
    ) -> None:
        """Write one HTML page that needs no network. With a `window` it lists smoothed shares of the VaR.

        `risk_classes` and `capital` price every scenario again. A job with its own modules has `capital`.
        """
        from riskcl.analysis.report import report

        report(self._run, Path(path), risk_classes, capital, window)
