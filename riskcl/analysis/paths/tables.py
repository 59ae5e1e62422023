"""The stored figures of a run on paths, as tables."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.analysis.export import export_tables, provenance_rows
from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.selection import group_names
from riskcl.arrays import Array
from riskcl.book.groups import TOTAL
from riskcl.errors import InputError
from riskcl.io.tables.exports import Rows
from riskcl.market.dates import DAY
from riskcl.risk.measures import percent

_MEANS = (
    "expected_exposure",
    "discounted_exposure",
    "discounted_negative_exposure",
    "expected_value",
    "discounted_value",
)
_QUANTILES = {"potential_exposure": "PFE", "low_value": "low", "high_value": "high"}
_SINGLES = ("epe", "effective_epe", "cva", "cva_error", "dva", "dva_error")
_BY_SET = (*(name + end for name in _MEANS[:3] for end in ("", "_error")), "potential_exposure", *_SINGLES)
_BY_GROUP = (*(name + end for name in _MEANS[3:] for end in ("", "_error")), "low_value", "high_value")


def stored(run: PathRun, by: str | None) -> tuple[pd.Index, dict[str, Array]]:
    """The rows of one level, with its datasets under their names for a netting set or for the total."""
    file = run.file
    levels = ["netting_set", "counterparty"] * ("netting_set" in file) + ["group"] * (
        "expected_value" in file
    )
    if (by := by or levels[0]) not in levels:
        raise InputError(f"{file.path}: has no figures by {by!r}; it has them by {', '.join(levels)}")
    if by == "group":
        totals = {name: file[name] for name in _BY_GROUP} | {"base_value": file["base_value"].sum()}
        rows = {
            name: np.array([*(file[f"group_{name}"] if by in file else ()), own])
            for name, own in totals.items()
        }
        return pd.Index(group_names(run), name=by), rows
    prefix, values = "counterparty_" * (by == "counterparty"), file["netting_set_base_value"]
    if prefix:
        values = np.bincount(np.searchsorted(file[by], file["netting_set_counterparty"]), values)
    rows = {name: file[prefix + name] for name in _BY_SET if name in file}
    return pd.Index(file[by], name=by), {"base_value": values, **rows}


def _quantiles(figures: Mapping[str, Array], confidences: Sequence[float]) -> Iterator[tuple[str, Array]]:
    for name, title in _QUANTILES.items():
        for at, confidence in enumerate(confidences if name in figures else ()):
            yield f"{title} {percent(confidence)}", figures[name][..., at]


def summary_of(index: pd.Index, figures: Mapping[str, Array], confidences: Sequence[float]) -> pd.DataFrame:
    columns = {name: figures[name] for name in ("base_value", *_SINGLES) if name in figures}
    if "expected_value" in figures:
        later = {"expected_value": figures["expected_value"], **dict(_quantiles(figures, confidences))}
        return pd.DataFrame(columns | {f"last {name}": own[:, -1] for name, own in later.items()}, index)
    return pd.DataFrame(
        columns | {f"peak {name}": own.max(axis=1) for name, own in _quantiles(figures, confidences)}, index
    )


def summary(run: PathRun, by: str | None = None) -> pd.DataFrame:
    table = summary_of(*stored(run, by), run.file["confidence"].tolist())
    if table.index.name == "group":
        return table
    total = table.sum().where(~table.columns.str.startswith("peak"))  # quantiles do not add
    total.update({name: float(run.file[f"total_{name}"]) for name in _SINGLES if f"total_{name}" in run.file})
    return pd.concat([table, total.to_frame(TOTAL).T]).rename_axis(table.index.name)


def profiles_of(run: PathRun, index: pd.Index, figures: Mapping[str, Array]) -> pd.DataFrame:
    columns = {name: own for name, own in figures.items() if own.ndim == 2}
    columns |= _quantiles(figures, run.file["confidence"].tolist())
    rows = pd.MultiIndex.from_product([index, run.file["date"]], names=[index.name, "date"])
    return pd.DataFrame({name: own.ravel() for name, own in columns.items()}, rows)


def profiles(run: PathRun, by: str | None = None) -> pd.DataFrame:
    return profiles_of(run, *stored(run, by))


def repricing(run: PathRun) -> pd.DataFrame:
    file, names = run.file, ("repricing", "repricing_error")
    if "repriced" not in file:
        return pd.DataFrame(columns=["name", "date", *names], dtype=float).set_index(["name", "date"])
    rows = pd.MultiIndex.from_product([file["repriced"], file["date"]], names=["name", "date"])
    return pd.DataFrame({name: file[name].ravel() for name in names}, rows)


def calibration(run: PathRun) -> pd.DataFrame:
    today = np.datetime64(run.facts["valuation_date"])
    rows = [
        (fit["name"], str(today + day * DAY), *figures)
        for fit in run.description["fits"]
        for day, *figures in zip(fit["days"], fit["quoted"], fit["fitted"], fit["volatilities"], strict=True)
    ]
    return pd.DataFrame(rows, columns=["model", "expiry", "quoted", "fitted", "volatility"]).set_index(
        ["model", "expiry"]
    )


def _cube(run: PathRun, axis: str, names: Sequence[str]) -> Rows:
    file = run.file
    if f"cube_{axis}" not in file:
        raise InputError(f"{file.path}: holds no cube of any {axis}; run the job with [output] cube")

    def parts() -> Iterator[pd.DataFrame]:
        for row, name in enumerate(file[f"cube_{axis}"]):
            index = pd.MultiIndex.from_product(
                [[name], file["date"], file["scenario"]], names=[axis, "date", "scenario"]
            )
            yield pd.DataFrame({each: file[each][row].ravel() for each in names}, index)

    return Rows(file[names[0]].size, parts())


def export(run: PathRun, path: Path, names: str | Sequence[str] | None) -> None:
    from riskcl.analysis.paths.shares import shares

    ids = pd.Index(run.file["instrument"], name="instrument")
    tables = {
        "summary": lambda: Rows.of(summary(run)),
        "profiles": lambda: Rows.of(profiles(run)),
        "counterparties": lambda: Rows.of(summary(run, "counterparty")),
        "counterparty_profiles": lambda: Rows.of(profiles(run, "counterparty")),
        "group_profiles": lambda: Rows.of(profiles(run, "group")),
        "instruments": lambda: Rows.of(
            pd.DataFrame({**run.model.labels, "base_value": run.file["base_value"]}, ids)
        ),
        "contributions": lambda: Rows.of(shares(run, "instrument", TOTAL)),
        "repricing": lambda: Rows.of(repricing(run)),
        "calibration": lambda: Rows.of(calibration(run)),
        "cube": lambda: _cube(run, "instrument", ["value"]),
        "netting_set_cube": lambda: _cube(run, "netting_set", ["netting_set_value", "collateral"]),
        "provenance": lambda: provenance_rows(run),
    }
    export_tables(run, path, names, tables, ["summary", "profiles", "instruments", "provenance"])
