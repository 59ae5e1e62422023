"""What moved between two runs."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from riskcl.analysis.drill import pnl_of
from riskcl.analysis.measures import contributions, summary
from riskcl.analysis.run import Run
from riskcl.analysis.selection import scenarios_named
from riskcl.analysis.sums import measured
from riskcl.book.groups import TOTAL
from riskcl.config.toml import parse_toml
from riskcl.errors import InputError
from riskcl.risk.measures import measure_names
from riskcl.risk.tails import STORED_LEVEL


@dataclass(frozen=True)
class Difference:
    groups: pd.DataFrame  # by group and measure: status, before, after, change
    instruments: pd.DataFrame  # the same by instrument, where VaR and ES are contributions to the total's
    inputs: pd.DataFrame  # each file, config key or setting that differs: before, after


def side_by_side(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Two tables with the same columns, as a row for each cell. A row that one lacks is zero there."""
    rows = before.index.union(after.index, sort=False)
    if before.index.name != "instrument" and TOTAL in rows:
        rows = pd.Index([*sorted(rows.drop(TOTAL)), TOTAL])
    status = np.select([~rows.isin(before.index), ~rows.isin(after.index)], ["added", "removed"], "kept")
    old, new = (table.reindex(rows, fill_value=0.0).to_numpy().ravel() for table in (before, after))
    return pd.DataFrame(
        {"status": np.repeat(status, after.shape[1]), "before": old, "after": new, "change": new - old},
        pd.MultiIndex.from_product([rows, after.columns], names=[before.index.name, "measure"]),
    )


def require_one_currency(before: Run, after: Run) -> None:
    if len(currencies := dict.fromkeys(run.facts["currency"].upper() for run in (before, after))) > 1:
        raise InputError(
            f"the runs are in {' and in '.join(currencies)}, so their figures cannot be compared"
        )


def shared_levels(before: Run, after: Run) -> list[float]:
    """The confidences that both have, or else the second's."""
    levels = after.file["confidence"].tolist()
    return [level for level in levels if level in before.file["confidence"]] or levels


def diff(before: Run, after: Run, window: int) -> Difference:
    require_one_currency(before, after)
    if before.is_stress != after.is_stress:
        raise InputError("one run has named stresses and the other has a VaR, so they cannot be compared")
    if after.is_stress:
        known = set(before.file["scenario"])
        stresses = [label for label in after.file["scenario"] if label in known]
        tables = [_stress_tables(run, stresses) for run in (before, after)]
    else:
        tables = [_measure_tables(run, shared_levels(before, after), window) for run in (before, after)]
    groups, instruments = (side_by_side(*pair) for pair in zip(*tables, strict=True))
    return Difference(groups, instruments, changed_inputs(before, after))


def changed_inputs(before: Run, after: Run) -> pd.DataFrame:
    old, new = dict(_settings(before.facts)), dict(_settings(after.facts))
    changed = [(name, old.get(name), new.get(name)) for name in old | new if old.get(name) != new.get(name)]
    return pd.DataFrame(changed, columns=["input", "before", "after"], dtype=object).set_index("input")


def group_measures(run: Run, levels: list[float]) -> pd.DataFrame:
    """The summary, at any confidences."""
    groups, names = summary(run), measure_names(levels)
    if not set(names) <= set(groups):
        groups[names] = np.stack(measured(run, levels, STORED_LEVEL)[:2], axis=2).reshape(len(groups), -1)
    return groups[["base_value", *names]]


def _measure_tables(run: Run, levels: list[float], window: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    instruments = contributions(run, "instrument", TOTAL, window, levels)
    instruments.insert(0, "base_value", run.file["base_value"])
    return group_measures(run, levels), instruments


def _stress_tables(run: Run, stresses: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    scenarios, ids = scenarios_named(run, stresses), pd.Index(run.file["instrument"], name="instrument")
    figures = np.column_stack([run.file["base_value"], pnl_of(run, scenarios, np.arange(len(ids))).T])
    return summary(run).iloc[:, [0, *(scenarios + 1)]], pd.DataFrame(figures, ids, ["base_value", *stresses])


def _settings(facts: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    yield from ((f"file {name}", digest) for name, digest in facts["input_hashes"].items())
    yield from _keys(parse_toml(facts["config"]), "config ")
    yield from (("riskcl version", facts["riskcl_version"]), ("devices", "; ".join(facts["devices"])))


def _keys(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, str]]:
    for key, value in table.items():
        yield from (
            _keys(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, str(value))]
        )
