"""The change in each instrument's and each group's value between two runs, as steps that sum to it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskcl.analysis.attribution.risk import risk_walk
from riskcl.analysis.attribution.steps import QUOTES, matches, steps_of
from riskcl.analysis.diff import require_one_currency
from riskcl.analysis.run import Run
from riskcl.arrays import Floats, Mask
from riskcl.book.groups import TOTAL
from riskcl.errors import InputError

_ROUNDING = 1e-10  # of gross size


@dataclass(frozen=True)
class Attribution:
    value: pd.DataFrame  # by instrument: time, cash, each module, trades and residual
    groups: pd.DataFrame  # the same by group
    risk: pd.DataFrame  # by group and measure: before, time, market, trades, scenarios, residual, after
    warnings: list[str]  # what could not be told apart, and why


def attribute(earlier: Run, later: Run) -> Attribution:
    require_one_currency(earlier, later)
    if later.model.market.valuation_date < earlier.model.market.valuation_date:
        raise InputError(
            f"{earlier.file.path} is of {earlier.facts['valuation_date']}, after {later.file.path},"
            f" which is of {later.facts['valuation_date']}; give the earlier run first"
        )
    steps = steps_of(earlier, later, later.modules)
    before, after = (pd.Series(run.file["base_value"], run.file["instrument"]) for run in (earlier, later))
    ids = before.index.union(after.index, sort=False).rename("instrument")
    value = pd.DataFrame(dict(steps.changes), before.index).reindex(ids, fill_value=0.0)
    change = after.reindex(ids, fill_value=0.0) - before.reindex(ids, fill_value=0.0)
    left = change - value.sum(axis=1)
    amended = before.index[_is_amended(earlier, later, left[before.index].to_numpy())]
    is_traded = ~(ids.isin(before.index) & ids.isin(after.index)) | ids.isin(amended)
    value["trades"], value["residual"] = left.where(is_traded, 0.0), left.where(~is_traded, 0.0)

    warnings, shares_groups = steps.warnings, _hierarchies(earlier) == _hierarchies(later)
    if not shares_groups:
        warnings.append("the runs are grouped differently, so only the total is given")
    groups = _by_group(value, earlier, later) if shares_groups else value.sum().to_frame(TOTAL).T
    risk = risk_walk(earlier, later, steps, warnings)
    risk = risk if shares_groups else risk[risk.index.get_level_values("group") == TOTAL]
    return Attribution(value + 0.0, groups.rename_axis("group") + 0.0, risk, warnings)


def _hierarchies(run: Run) -> list[object]:
    return [run.facts["group_by"], run.facts["also_by"]]


def _is_amended(earlier: Run, later: Run, unexplained: Floats) -> Mask:
    """By earlier instrument. A change in a side table shows as what no other step explains."""
    first, last = earlier.contracts, later.contracts
    if first is None or last is None:
        return np.zeros(len(unexplained), bool)
    is_same = np.zeros(len(first.ids), bool)
    for batch, is_kept, other, place in matches(first, last):
        alike = np.ones(len(place), bool)
        for term in batch.terms.keys() & other.terms.keys() - {"price", *QUOTES}:
            old, new = batch.terms[term][is_kept], other.terms[term][place]
            alike &= (old == new) | (pd.isna(old) & pd.isna(new))
        is_same[batch.instrument[is_kept]] = alike
    has_rows = first.has_side_rows | pd.Index(first.ids).isin(last.ids[last.has_side_rows])
    return (~is_same | has_rows) & (np.abs(unexplained) > _ROUNDING * earlier.model.book.gross_sizes())


def _by_group(value: pd.DataFrame, earlier: Run, later: Run) -> pd.DataFrame:
    """An instrument whose labels change is traded from its old groups to its new ones, at its later value."""
    names = list(
        dict.fromkeys([*later.facts["group_by"], *(name for own in later.facts["also_by"] for name in own)])
    )
    old, new = (
        pd.DataFrame({name: run.model.labels[name] for name in names}, run.file["instrument"])
        for run in (earlier, later)
    )
    stays = new.index.isin(old.index) & (old.reindex(new.index) == new).all(axis=1).to_numpy()
    entering = pd.DataFrame(0.0, new.index, value.columns)
    entering["trades"] = np.where(stays, 0.0, later.file["base_value"])
    leaving = value.loc[old.index] - entering.reindex(old.index, fill_value=0.0)
    first, second = (
        pd.DataFrame(
            {step: run.groups.sums(part[step].to_numpy()) for step in part}, [*run.groups.names, TOTAL]
        )
        for run, part in ((earlier, leaving), (later, entering))
    )
    both = first.add(second, fill_value=0.0)
    return both.loc[[*sorted(both.index.drop(TOTAL)), TOTAL]]
