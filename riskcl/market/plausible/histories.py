"""The steps between a history's rows."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask
from riskcl.errors import listing
from riskcl.market.factors import is_relative, name_of
from riskcl.market.plausible.limits import (
    OUTLIER,
    RATE,
    TRUST,
    amount,
    limits_of,
)

_JUMPS_NAMED = 8
_LEAST_TO_ZERO = 0.001  # bills that are really at zero get there in smaller steps
_RATE_IN_A_DAY = 0.004  # a rate whose median daily move is larger is in percent


def history_warnings(
    history: str,
    columns: Sequence[str],
    steps: Floats,
    dates: Array,
    days: Ints,
    is_judged: Mask,
    place: str | None,
) -> list[str]:
    """`steps` are the changes of level, or log level, up to each of `dates`, and take so many `days`.

    `place` is the config's table that takes `skip_moves`. A stress has none: it takes them by name.
    """
    sizes, jump = np.abs(steps), np.array([limits_of(column).jump for column in columns])
    warnings, jumps = [], []
    if not len(steps):
        return []
    is_rate = np.array([limits_of(column) is RATE for column in columns]) & is_judged
    is_fast = np.count_nonzero(sizes > _RATE_IN_A_DAY * np.sqrt(days)[:, None], axis=0) > max(
        len(steps) / 2, 4
    )
    if fast := np.flatnonzero(is_rate & is_fast).tolist():
        warnings.append(
            f"{history}: {listing((columns[at] for at in fast), 4)} usually moves by"
            f" {1e4 * np.median(sizes[:, fast[0]]):,.0f}bp from one row to the next. If its levels are in"
            " percent,"
            f' set units = {{ "{name_of(columns[fast[0]])}*" = "percent" }} for that table. {TRUST}'
        )
    for column in np.flatnonzero((sizes.max(axis=0) > jump) & is_judged & ~(is_rate & is_fast)).tolist():
        own = sizes[:, column]
        others = np.delete(own, np.argmax(own))
        usual = np.median(others[others > 0]) if others.any() else 0
        # A move of three times the limit is doubtful however wild the factor.
        rows = np.flatnonzero(own > np.clip(OUTLIER * usual, jump[column], 3 * jump[column]))
        jumps += [(own[row] / jump[column], row, column) for row in rows.tolist()]
    if jumps:
        jumps.sort(reverse=True)
        moves = (
            f"{columns[column]} moves by {_step_amount(columns[column], steps[row, column])} on {dates[row]}"
            for _, row, column in jumps
        )
        named = [(name_of(columns[column]), dates[row]) for _, row, column in jumps[:_JUMPS_NAMED]]
        warnings.append(
            f"{history}: {listing(moves, _JUMPS_NAMED)}. That may be a split, a change of units or a bad"
            f" quote: correct the history, or leave the move out with {_skipping(named, place)}. {TRUST}"
        )
    return warnings


def _skipping(steps: Sequence[tuple[str, np.datetime64]], place: str | None) -> str:
    def listed(name: str | None) -> str:
        return f"[{', '.join(sorted({str(date) for own, date in steps if name in (own, None)}))}]"

    if place:
        return f"skip_moves = {listed(None)} in {place}"
    entries = ", ".join(f'"{name}" = {listed(name)}' for name in sorted(dict(steps)))
    return f"skip_moves = {{ {entries} }} in this stress"


def odd_zeros(steps: Floats, before: Mask, after: Mask) -> Mask:
    """The steps to or from a quote of zero, as `after` and `before` mark them, that are far out of line."""
    sizes = np.abs(steps)
    is_odd = (before != after) & (sizes > _LEAST_TO_ZERO)
    for column in np.flatnonzero(is_odd.any(axis=0)).tolist():
        own = sizes[:, column]
        others = own[~before[:, column] & ~after[:, column] & (own > 0)]
        is_odd[:, column] &= own > OUTLIER * (np.median(others) if len(others) else 0)
    return is_odd


def zero_warnings(history: str, columns: Sequence[str], dates: Array, is_zero: Mask) -> list[str]:
    """`is_zero` is date x column."""
    if not is_zero.any():
        return []
    cells = (f"{columns[column]} on {dates[row]}" for row, column in np.argwhere(is_zero))
    return [
        f"{history}: a quote is exactly zero, far from the one beside it: {listing(cells, _JUMPS_NAMED)}. If"
        f" zero stands for a missing quote, empty every such cell, so that it is a gap. {TRUST}"
    ]


def _step_amount(column: str, step: float) -> str:
    return amount(column, math.expm1(step) if is_relative(column) else step)
