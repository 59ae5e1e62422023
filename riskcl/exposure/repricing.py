"""How well the paths reprice today's curves and forwards.

Each check holds something from today to a date, converts it, deflates it and divides by its price today. So
its mean over the paths should be one.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from riskcl.arrays import Floats
from riskcl.exposure.problem import Figures, Problem, Work, with_errors
from riskcl.instruments.observables import SignalTable
from riskcl.kernels.paths import NO_ROW, VALUE
from riskcl.market.factors import kind_of
from riskcl.paths.pricer import PathPricer
from riskcl.paths.reads import Reader, Table
from riskcl.paths.sheet import Sheet
from riskcl.paths.sources.base import YEAR, Paths
from riskcl.paths.sources.drawn import market_currencies

_BOND = 10  # years that the second check of each currency has left on each date
_FALSE_ALARM, _LEAST_GAP = 1e-6, 1e-4  # the chance for one check on one date; and what is too small to matter


@dataclass(frozen=True)
class Repricing(Work):
    names: Sequence[str]  # rate/EUR for one euro on each date, rate/EUR/10Y for a bond, and spot prices

    @classmethod
    def of(cls, paths: Paths, needed: Collection[str]) -> Repricing:
        market, prices = paths.market, sorted(name for name in needed if kind_of(name) == "spot")
        used = {
            paths.currency,
            *(each for name in needed if kind_of(name) == "fx" for each in (name[3:6], name[6:])),
        }
        curves = [f"rate/{each}" for each in market_currencies(market, paths.currency) if each in used]
        return cls(
            [
                *(name + tenor for name in curves if name in market.levels for tenor in ("", f"/{_BOND}Y")),
                *prices,
            ]
        )

    def described(self, problem: Problem) -> str:
        return "checks of the paths"

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        paths, sheet = problem.book.paths, Sheet(problem.book)
        signals, days, held = SignalTable(paths.market), paths.days, []
        for name in self.names:
            is_price = kind_of(name) == "spot"
            currency = paths.currencies.get(name, paths.currency) if is_price else name.split("/")[1]
            prices = [*(paths.market.fx_path(currency, paths.currency) or ()), *[(name, 1)] * is_price]
            curve = paths.carry_curves(name)[1] if is_price else f"rate/{currency}"
            years = 0 if is_price or name == curve else _BOND
            held.append(
                (signals.number("ratio", prices), signals.number("curve", [(curve, 1)]), is_price, years)
            )
        price, curve, is_price, years = np.repeat(
            np.array(held, np.int64).reshape(-1, 4), len(days), axis=0
        ).T
        at, day, own = np.arange(len(price)), np.tile(days, len(held)), np.flatnonzero(is_price)
        time = day / YEAR

        def fill(reader: Reader, table: Table) -> None:
            table.add(at, paths.log_deflator(day))
            reader.log_price(table, at, price, day)
            reader.growth(table, own, curve[own], day[own], 0 * time[own], time[own], time[own])  # dividends
            reader.discounting(table, at, curve, day, time + years, -1)
            table.constants += reader.today(curve, time)

        series = sheet.series(sheet.made(len(at), fill, signals).reshape(len(held), len(days)), NO_ROW, VALUE)
        return {"repriced": np.arange(len(held)), **with_errors("repricing", pricer.fill(sheet), series)}


def verdicts(names: Sequence[str], ratio: Floats, error: Floats, paths: Paths) -> tuple[list[str], list[str]]:
    """A note of the worst check, and a warning for those that fail."""
    if not len(names) or paths.count == 1:
        return [], []
    with np.errstate(all="ignore"):  # in logs, since a skewed sample with a low mean has a low error too
        gap = np.abs(np.log(ratio))
        errors = np.nan_to_num(np.maximum(gap - _LEAST_GAP, 0) * ratio / error, nan=0.0)
    errors[~np.isfinite(gap)] = np.inf

    def described(row: int, date: int) -> str:
        size = f"{ratio[row, date] - 1:+.3%} on {paths.dates[date]}"
        return f"{names[row]} is off by {size}, with a standard error of {error[row, date]:.3%}"

    worst = np.unravel_index(np.argmax(errors if errors.any() else gap), gap.shape)
    notes = [f"The paths' worst repricing of today's market: {described(*map(int, worst))}"]
    if errors.max() <= -NormalDist().inv_cdf(_FALSE_ALARM / 2):  # Student's limit is wider still
        return [f"{notes[0]}. Sampling explains that"], []
    from scipy.special import stdtrit  # slow to import

    limit = -stdtrit(paths.count - 1, _FALSE_ALARM / 2)
    failing = [
        described(row, int(errors[row].argmax()))
        for row in np.flatnonzero(errors.max(axis=1) > limit)[:4].tolist()
    ]
    advice = (
        "They are not risk-neutral in this market, or too few, so discounted figures and CVA are not prices"
    )
    return notes, [
        f"the paths do not reprice today's curves and forwards: {'; '.join(failing)}. {advice}"
    ] * bool(failing)
