"""A finished run on paths, from Python."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

import pandas as pd

from riskcl.analysis.diff import Difference, changed_inputs, require_one_currency, side_by_side
from riskcl.analysis.paths import tables
from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.selection import By, Names, instruments_named
from riskcl.book.groups import TOTAL
from riskcl.errors import InputError, counted
from riskcl.results import Results

if TYPE_CHECKING:
    from riskcl.analysis.verify import Verification
    from riskcl.analysis.what_if import Source


class PathResults(Results):
    """What `Results` opens for a run on paths. Each dataset, such as `cva`, is an attribute.

    A scenario is a path. `by` is "netting_set", "counterparty" or "group", and by default the first that
    the run has. The methods of `Results` that rest on P&L raise `InputError`.
    """

    def __init__(self, path: str | os.PathLike[str], device: str | None = None) -> None:
        self.path = Path(path)
        self._paths = PathRun(self._file, device)

    @property
    def _run(self) -> NoReturn:  # type: ignore[override]
        raise InputError(
            f"{self.path}: is a run on paths, which has no P&L and no VaR, so this has no meaning for it. It"
            " answers show, contributions, whatif, drill, diff, export, report and verify"
        )

    def __repr__(self) -> str:
        nouns = {"instruments": "instrument", "scenarios": "path", "dates": "date"}
        return f"<Results of {' x '.join(counted(self.facts[name], noun) for name, noun in nouns.items())}>"

    def close(self) -> None:
        self._paths.close()

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """Base value, EPE, CVA, DVA and peak PFE, with the total. Groups give their last values."""
        return tables.summary(self._paths, by)

    def profiles(self, by: str | None = None) -> pd.DataFrame:
        """Each mean, its standard error and each quantile, by date."""
        return tables.profiles(self._paths, by)

    def calibration(self) -> pd.DataFrame:
        """By model and expiry: the market's volatility, that which the model implies, and its own."""
        return tables.calibration(self._paths)

    def contributions(self, by: By = "instrument", *, group: str = TOTAL, window: int = 0) -> pd.DataFrame:
        """Each part's share of CVA. `group` is a netting set, and `by` is as for any run."""
        from riskcl.analysis.paths.shares import shares

        _refuse(window=window)
        return shares(self._paths, by, group)

    def what_if(
        self,
        add: Source | None = None,
        remove: Names = (),
        *,
        profiles: Any = False,
        **side_tables: Source | None,
    ) -> pd.DataFrame:
        """The figures of each netting set that changes, before and after; with `profiles`, by date."""
        from riskcl.analysis.paths.what_if import what_if

        return what_if(self._paths, add, remove, side_tables, profiles)

    def drill_down(self, scenarios: Names | None = None, instruments: Names | None = None) -> pd.DataFrame:
        """Values, (path, date) x instrument. The default is all."""
        from riskcl.analysis.paths.drill import drill_down

        return drill_down(self._paths, scenarios, instruments)

    def exposure_on(self, scenario: str | int, netting_sets: Names | None = None) -> pd.DataFrame:
        """Value, collateral and exposure along one path, by netting set and date."""
        from riskcl.analysis.paths.drill import exposure_on

        return exposure_on(self._paths, scenario, netting_sets)

    def netting_sets_of(self, instruments: Names) -> list[str]:
        self._paths.require_netting("netting set for a trade")
        return self._paths.model.labels["netting_set"][instruments_named(self._paths, instruments)].tolist()

    def market_on(self, scenario: str | int, instruments: Names | None = None) -> pd.DataFrame:
        """The deflator, and the prices and some zero rates that move these instruments, along one path."""
        from riskcl.analysis.paths.drill import market_on

        return market_on(self._paths, scenario, instruments)

    def diff(self, later: Results, *, window: int = 0) -> Difference:
        """What moved to the later results: `groups` has the summary, and `instruments` base values."""
        _refuse(window=window)
        if not isinstance(later, PathResults):
            raise InputError(
                f"{self.path} is a run on paths and {later.path} is not, so they cannot be compared"
            )
        require_one_currency(self._paths, later._paths)
        before, after = self.summary(), later.summary()
        if before.index.name != after.index.name:
            raise InputError(
                f"only one of {self.path} and {later.path} has netting sets, so they cannot be compared"
            )
        shared = [name for name in after if name in before and not name.endswith("_error")]
        rows = side_by_side(before[shared], after[shared])
        values = (
            pd.DataFrame({"base_value": at.base_value}, pd.Index(at.instrument, name="instrument"))
            for at in (self, later)
        )
        return Difference(rows.dropna(), side_by_side(*values), changed_inputs(self._paths, later._paths))

    def verify(self, sample: int = 64, seed: int | None = None) -> Verification:
        """Check every checksum, and price some netting sets and groups again in double precision."""
        from riskcl.analysis.paths.verify import verify

        return verify(self._paths, sample, seed)

    def export(
        self,
        path: str | os.PathLike[str],
        tables: str | Sequence[str] | None = None,
        *,
        window: int | None = None,
    ) -> None:
        """Write a table to a .csv or .parquet file, or several to an .xlsx file."""
        from riskcl.analysis.paths.tables import export

        _refuse(window=window)
        export(self._paths, Path(path), tables)

    def report(self, path: str | os.PathLike[str], **options: Any) -> None:
        """Write one HTML page that needs no network, with the largest netting sets' and groups' profiles."""
        from riskcl.analysis.paths.report import report

        _refuse(**options)
        report(self._paths, Path(path))


def _refuse(**options: object) -> None:
    for name in (name for name, value in options.items() if value):
        raise InputError(f"{name} is about VaR, and has no meaning for a run on paths; leave it out")
