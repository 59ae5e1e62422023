"""From finished tiles to the datasets of a job on paths."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.exposure.problem import ADJUSTMENTS, PATH_ADJUSTMENTS, Figures
from riskcl.market.dates import add_months, days_between
from riskcl.paths.sources.base import YEAR, Paths

_ROW_AXES = {
    "value": "cube_instrument",
    "netting_set_value": "cube_netting_set",
    "collateral": "cube_netting_set",
}
_PREFIXES = {"counterparty_": "counterparty", "group_": "group", "repricing": "repriced"}
_POSITIONS = {"netting_set", *_ROW_AXES.values(), *_PREFIXES.values()}


def row_axis(name: str) -> str:
    """A dataset's first axis."""
    return _ROW_AXES.get(name) or next(
        (axis for start, axis in _PREFIXES.items() if name.startswith(start)), "netting_set"
    )


def gathered(tiles: Iterable[Figures], lengths: Mapping[str, int]) -> Figures:
    """`lengths` are those of the first axes. Rows that no tile has are zero."""
    whole: Figures = {}
    for figures in tiles:
        for name, rows in figures.items():
            if name == PATH_ADJUSTMENTS:
                whole[name] = whole.get(name, 0.0) + rows.astype(float)
            elif name not in _POSITIONS:
                if name not in whole:
                    whole[name] = np.zeros((lengths[row_axis(name)], *rows.shape[1:]), rows.dtype)
                whole[name][figures[row_axis(name)]] = rows
    return whole


def totals(whole: Figures, count: int) -> Figures:
    """Of the adjustments. Takes each path's out of `whole`."""
    by_path, found = whole.pop(PATH_ADJUSTMENTS), Figures()
    for name, own in zip(ADJUSTMENTS, by_path, strict=True):
        if name in whole:
            error = (own - own[0]).std(ddof=1) / np.sqrt(count) if len(own) > 1 else 0.0
            found |= {f"total_{name}": np.array(whole[name].sum()), f"total_{name}_error": np.array(error)}
    return found


def basel_figures(expected: Floats, last_time: Floats, set_of: Ints, paths: Paths) -> Figures:
    """Each set's time averages of expected exposure, and of its running maximum.

    They run over the first year, or until the set's last payment if that is sooner. A date's exposure stands
    for the time since the date before.
    """
    today, ends = paths.market.valuation_date, np.zeros(len(expected))
    np.maximum.at(ends, set_of[set_of >= 0], YEAR * last_time[set_of >= 0])
    ends = np.clip(np.rint(ends), 1, days_between(today, add_months(today, 12)))
    weights = np.diff(np.minimum(paths.days, ends[:, None]), axis=1, prepend=0)
    weights /= weights.sum(axis=1, keepdims=True)
    effective = np.maximum.accumulate(expected, axis=1)
    return {"epe": (expected * weights).sum(axis=1), "effective_epe": (effective * weights).sum(axis=1)}
