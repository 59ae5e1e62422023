"""A run's figures as tables, for other tools."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.analysis import measures
from riskcl.analysis.capital.biting import biting_scenario
from riskcl.analysis.capital.tables import capital, risk_classes
from riskcl.analysis.run import Run
from riskcl.analysis.selection import as_texts, group_names
from riskcl.analysis.sensitivities import listed, sensitivities
from riskcl.analysis.sums import holds_sums, sums_in
from riskcl.arrays import Ints
from riskcl.book.groups import TOTAL
from riskcl.errors import InputError, suggestion
from riskcl.io.results.outputs import writing
from riskcl.io.tables.exports import SUFFIXES, Rows, write_tables
from riskcl.risk.tails import STORED_LEVEL

_PART_CELLS = 1 << 21


def _instruments(run: Run) -> Rows:
    ids = pd.Index(run.file["instrument"], name="instrument")
    figures = pd.DataFrame({name: run.file[name] for name in ("base_value", "worst_pnl")}, ids)
    return Rows.of(pd.concat([pd.DataFrame(run.model.labels, ids), figures], axis=1))


def _scenarios(run: Run) -> Rows:
    names = group_names(run)
    length = max(_PART_CELLS // len(names), 1)
    labels = pd.Index(run.file["scenario"], name="scenario")

    def parts() -> Iterator[pd.DataFrame]:
        # Stored sums are checked a tile at a time.
        for scenarios in _runs(run, run.file.tiled.tiling.width if holds_sums(run) else length):
            frame = pd.DataFrame(sums_in(run, scenarios).T, labels[scenarios], names)
            yield from (frame.iloc[start : start + length] for start in range(0, len(frame), length))

    return Rows(run.count, parts())


def _runs(run: Run, length: int) -> Iterator[Ints]:
    return (np.arange(start, min(start + length, run.count)) for start in range(0, run.count, length))


def _cube(run: Run) -> Rows:
    """A row for each P&L, since no format suits tens of thousands of columns."""
    if "pnl" not in run.file:
        raise InputError(f"{run.file.path}: holds no cube; run the job with [output] cube = true")
    ids = pd.Index(run.file["cube_instrument" if "cube_instrument" in run.file else "instrument"])
    labels, length = pd.Index(run.file["scenario"]), max(_PART_CELLS // len(ids), 1)

    def parts() -> Iterator[pd.DataFrame]:
        for tile in _runs(run, run.file.tiled.tiling.width):
            block = run.file.tiled.cube(np.arange(len(ids)), tile).T
            for start in range(0, len(block), length):
                part = block[start : start + length]
                scenario, instrument = np.divmod(np.arange(part.size), len(ids))
                columns = {"instrument": ids.take(instrument), "pnl": part.ravel()}
                yield pd.DataFrame(columns, labels.take(tile[start] + scenario).rename("scenario"))

    return Rows(len(ids) * run.count, parts())


def provenance_rows(run: Run) -> Rows:
    return Rows.of(pd.DataFrame(provenance(run), columns=["item", "value"]).set_index("item"))


def provenance(run: Run) -> list[tuple[str, str]]:
    facts = run.facts
    plain = (
        "valuation_date",
        "currency",
        "instruments",
        "scenarios",
        "precision",
        "tail_rule",
        "riskcl_version",
    )
    return [
        *((name, str(facts[name])) for name in (*plain, "config_path")),
        *((name, facts[name]) for name in ("horizon", "horizon_date", "horizon_curves") if name in facts),
        *((name, "; ".join(facts[name])) for name in ("devices", "ignored", "unshocked") if facts[name]),
        *(("lent", f"{name} from {lender}") for name, lender in facts["lent"].items()),
        *((kind, text) for kind in ("note", "warning") for text in facts[f"{kind}s"]),
        *((f"file {name}", digest) for name, digest in facts["input_hashes"].items()),
    ]


# Each takes a run, and the window that smooths a VaR.
TABLES: dict[str, Callable[[Run, int | None], Rows]] = {
    "summary": lambda run, _: Rows.of(measures.summary(run)),
    "instruments": lambda run, _: _instruments(run),
    "scenarios": lambda run, _: _scenarios(run),
    "cube": lambda run, _: _cube(run),
    "contributions": lambda run, window: Rows.of(
        measures.contributions(run, "instrument", TOTAL, window or 0)
    ),
    "intervals": lambda run, _: Rows.of(measures.intervals(run, STORED_LEVEL)),
    "risk_classes": lambda run, _: Rows.of(risk_classes(run, TOTAL)),
    "capital": lambda run, window: Rows.of(capital(run, None, TOTAL, window)),
    "capital_by_group": lambda run, window: Rows.of(capital(run, None, None, window)),
    "biting_scenario": lambda run, window: Rows.of(biting_scenario(run, None, TOTAL, window)),
    "convergence": lambda run, _: Rows.of(measures.convergence(run, None, TOTAL, STORED_LEVEL)),
    "sensitivities": lambda run, _: Rows.of(listed(sensitivities(run, "instrument"))),
    "quote_sensitivities": lambda run, _: Rows.of(listed(sensitivities(run, "instrument", quotes=True))),
    "outside_fits": lambda run, _: Rows.of(measures.outside_fits(run)),
    "provenance": lambda run, _: provenance_rows(run),
}


def export(run: Run, path: Path, tables: str | Sequence[str] | None, window: int | None) -> None:
    known = {name: partial(table, run, window) for name, table in TABLES.items()}
    export_tables(run, path, tables, known, ["summary", "instruments", "provenance"])


def export_tables(
    run: Run,
    path: Path,
    tables: str | Sequence[str] | None,
    known: Mapping[str, Callable[[], Rows]],
    sheets: list[str],
) -> None:
    """By default a workbook gets the `sheets`, and any other file the first of them."""
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: end the name in one of {', '.join(SUFFIXES)}")
    usual = sheets if suffix == ".xlsx" else sheets[:1]
    names = list(dict.fromkeys(as_texts(tables or usual)))
    for name in names:
        if name not in known:
            raise InputError(
                f"there is no table {name!r}{suggestion(name, known)}; they are {', '.join(known)}"
            )
    if len(names) > 1 and suffix != ".xlsx":
        raise InputError(f"{path}: holds one table; export each to its own file, or all to an .xlsx")
    with writing(path, run.file) as draft:
        write_tables(draft, suffix, {name: known[name]() for name in names})
