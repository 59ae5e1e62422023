"""Where each mark of a chart goes, in percent of its box. So a chart fits any screen, and paper."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from riskcl.arrays import Dates, Floats, Mask
from riskcl.io.report.content import Unit, with_minus

_MOST_TICKS, _DATE_TICKS = 6, 3  # as fit a phone


class Scale(NamedTuple):
    start: float
    stop: float

    def __call__(self, values: Any) -> Any:
        return np.round(100 * (values - self.start) / ((self.stop - self.start) or 1), 3).tolist()

    def ticks(self, unit: float = 1, least_step: float = 0) -> list[tuple[float, str]]:
        """Round values, each with its place."""
        low, high = sorted(end / unit for end in self)
        least = max((high - low) / _MOST_TICKS, least_step) or 1
        power = 10.0 ** math.floor(math.log10(least))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= least)
        values = step * np.arange(math.ceil(low / step), math.floor(high / step) + 1)
        decimals = max(-math.floor(math.log10(step) + 1e-9), 0)
        return [(self(value * unit), with_minus(f"{value:,.{decimals}f}")) for value in values]


@dataclass(frozen=True)
class Plot:
    """Places are from the top left."""

    x_title: str
    y_title: str
    x_ticks: Sequence[tuple[float, str]]
    y_ticks: Sequence[tuple[float, str]]
    lines: Mapping[str, Sequence[tuple[float, float]]]  # by their names in the legend
    bars: Sequence[tuple[float, float, float, bool, str]] = ()  # left, width, top, is a loss, tooltip
    points: Sequence[tuple[float, float, bool, str]] = ()  # x, y, is an exception, tooltip


def distribution(pnl: Floats, value_at_risk: Mapping[str, float], unit: Unit) -> Plot:
    """A histogram with a line at each VaR. The smallest is on an edge, so that the tail's colour is true."""
    edge = -min(value_at_risk.values())
    # A few far outliers would squeeze everything else into one bar, so the end bars take them.
    low, high = np.quantile(pnl, [1e-4, 1 - 1e-4], method="nearest")
    low = min(low, -max(value_at_risk.values()))
    width = (high - low) / int(np.clip(2 * np.sqrt(len(pnl)), 10, 90)) or unit.size
    steps = np.ceil((np.clip(pnl, low, high) - edge) / width).astype(np.int64)
    counts = np.bincount(steps - steps.min())
    rights = edge + width * (steps.min() + np.arange(len(counts)))
    across, down = Scale(rights[0] - width, rights[-1]), Scale(1.05 * counts.max(), 0)
    tips = (
        f"{count:,} from {unit(right - width)} to {unit(right)}"
        for count, right in zip(counts.tolist(), rights, strict=True)
    )
    lefts, widths = across(rights - 0.94 * width), [round(88 / len(counts), 3)] * len(counts)
    return Plot(
        f"P&L, {unit.name}",
        "Scenarios",
        across.ticks(unit.size),
        down.ticks(least_step=1),
        {
            f"{name}: {unit(loss)}": [(across(-loss), y) for y in (0, 100)]
            for name, loss in value_at_risk.items()
        },
        bars=list(zip(lefts, widths, down(counts), rights <= edge, tips, strict=True)),
    )


def pnl_against_var(
    dates: Dates, pnl: Floats, value_at_risk: Mapping[str, Floats], exceptions: Mask, unit: Unit
) -> Plot:
    """Each VaR is a line below zero, and `exceptions` are red."""
    days, known = dates.astype(np.int64), np.flatnonzero(np.isfinite(pnl))
    amounts = np.concatenate([[0], pnl, *(-loss for loss in value_at_risk.values())])
    low, high = np.nanmin(amounts), np.nanmax(amounts)
    margin, rest = 0.04 * (high - low) or unit.size, max(0.02 * (days[-1] - days[0]), 0.5)
    across, down = Scale(days[0] - rest, days[-1] + rest), Scale(high + margin, low - margin)
    step = math.ceil((across.stop - across.start) / _DATE_TICKS)
    tips = [
        f"{dates[at]}: P&L {unit(pnl[at])}"
        + "".join(f", {name} {unit(loss[at])}" for name, loss in value_at_risk.items())
        for at in known
    ]
    return Plot(
        "",
        f"P&L, {unit.name}",
        [
            (across(day), str(np.datetime64(day, "D")))
            for day in range(days[0] + step // 3, days[-1] + 1, step)
        ],
        down.ticks(unit.size),
        {name: list(zip(across(days), down(-loss), strict=True)) for name, loss in value_at_risk.items()},
        points=list(zip(across(days[known]), down(pnl[known]), exceptions[known], tips, strict=True)),
    )


def over_time(dates: Dates, lines: Mapping[str, Floats], unit: Unit) -> Plot:
    """Amounts against years from the first date."""
    years, amounts = (dates - dates[0]).astype(np.int64) / 365, np.concatenate([[0], *lines.values()])
    margin = 0.04 * np.ptp(amounts) or unit.size
    across, down = (
        Scale(0, years[-1]),
        Scale(amounts.max() + margin, amounts.min() - margin * (amounts.min() < 0)),
    )
    points = {name: list(zip(across(years), down(own), strict=True)) for name, own in lines.items()}
    return Plot(f"Years from {dates[0]}", unit.name, across.ticks(), down.ticks(unit.size), points)


class Bar(NamedTuple):
    name: str
    amount: float
    kind: str  # loss, gain or sum
    start: float = 0.0
    stop: float = 0.0


class Bars(NamedTuple):
    """A row for each, with its name and its figure."""

    rows: Sequence[Bar]
    scale: Scale

    @classmethod
    def of(cls, rows: Sequence[Bar]) -> Bars:
        ends = np.array([0.0, *(end for row in rows for end in (row.start, row.stop))])
        return cls(rows, Scale(ends.min(), ends.max()))


def stress_bars(names: Sequence[str], pnl: Floats) -> Bars:
    """Worst first."""
    order = np.argsort(pnl, kind="stable")
    return Bars.of([Bar(names[at], pnl[at], "loss" if pnl[at] < 0 else "gain", 0, pnl[at]) for at in order])


def waterfall(steps: Mapping[str, float], before: float, after: float, loss_sign: int) -> Bars:
    """Each step starts where the last one ended. The levels have no bars, which would dwarf the steps."""
    ends = np.cumsum([0.0, *steps.values()])
    rows = [
        Bar(name, step, "loss" if step * loss_sign > 0 else "gain", start, start + step)
        for (name, step), start in zip(steps.items(), ends, strict=False)
    ]
    change = Bar("Change", ends[-1], "sum", 0, ends[-1])
    return Bars.of([Bar("Before", before, "sum"), *rows, change, Bar("After", after, "sum")])
