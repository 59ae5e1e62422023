"""The window of a history in which today's book has its worst VaR or shortfall."""

from __future__ import annotations

import datetime

import numpy as np
import pandas as pd

from riskcl.backtesting.schedule import checked_window
from riskcl.book.groups import TOTAL, rows_by_name
from riskcl.config.root import Config
from riskcl.config.scenarios import HistoricalScenarios
from riskcl.errors import InputError, listing, suggestion
from riskcl.job.loading import load_job
from riskcl.job.outcome import warnings_of
from riskcl.kernels.device.choice import choose_devices
from riskcl.market.dates import days_between
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.pricer import Pricer
from riskcl.risk.measures import tail_measures
from riskcl.scenarios.historical import HistoricalMoves
from riskcl.scenarios.windows import longest_step, sliding_windows

MEASURES = ("value_at_risk", "expected_shortfall")


def ranked_windows(
    config: Config,
    length: int | str,
    measure: str,
    confidence: float | None,
    group: str,
    start: datetime.date | None,
    end: datetime.date | None,
) -> pd.DataFrame:
    """Every window, worst first. Ties go to the one whose other measure is worse, and then to the latest."""
    section, confidence = (
        config.scenarios,
        max(config.output.confidence) if confidence is None else confidence,
    )
    if not isinstance(section, HistoricalScenarios):
        raise InputError(f'{config.path}: a window needs [scenarios] source = "historical"')
    if measure not in MEASURES:
        raise InputError(f"measure is {measure!r}; use {' or '.join(MEASURES)}")
    if not 0 < confidence < 1:
        raise InputError(f"confidence is {confidence!r}; give one between 0 and 1, such as 0.99")
    length = checked_window("the length", window=int(length) if str(length).isdecimal() else length).window
    whole = section.model_copy(update={"start": start, "end": end, "window": None, "ewma": None})
    job = load_job(config.model_copy(update={"scenarios": whole}))
    moves, names = job.scenarios, [*job.groups.names, TOTAL]
    assert isinstance(moves, HistoricalMoves)
    if group not in (rows := rows_by_name(names)):
        raise InputError(f"there is no group {group!r}{suggestion(group, names)}; they are {listing(names)}")
    first, stop = sliding_windows(moves.starts, moves.ends, length)
    if not len(first):
        raise InputError(
            f"{moves.name}: its {moves.count:,} moves, from {moves.starts[0]} to {moves.ends[-1]}, do not"
            f" fill a window of {length}; choose a shorter one"
        )
    compute = config.compute
    device = choose_devices(compute.device, compute.precision)[0]
    pricer = Pricer(device, job.portfolio.book, job.coverage.layout, job.groups, compute.settings)
    try:
        priced = pricer.price(moves.shocks)
    except NotFinite as error:
        raise NotFinite(error.ids, error.scenario, moves.label(error.scenario)) from None
    pnl, rule = priced.sums[rows[group]], config.output.tail_rule
    figures = [
        tail_measures(pnl[low:high], [confidence], rule) for low, high in zip(first, stop, strict=True)
    ]
    windows = pd.DataFrame(
        {"start": moves.starts[first], "end": moves.ends[stop - 1], "scenarios": stop - first}
        | dict(zip(MEASURES, np.array(figures)[..., 0].T, strict=True))
    )
    order = [measure, *(other for other in MEASURES if other != measure), "end"]
    windows = windows.sort_values(order, ascending=False, ignore_index=True)
    spans_a_gap = _gap_warning(moves, length)
    unscaled = ["the moves are not scaled: remove ewma to get the same figures from a run"] * bool(
        section.ewma
    )
    unscaled += ["no issuer moves or defaults: remove [credit] to get the same figures from a run"] * bool(
        config.credit
    )
    windows.attrs = {
        "confidence": confidence,
        "warnings": [*warnings_of(job, priced.warnings), *spans_a_gap, *unscaled],
    }
    return windows


def _gap_warning(moves: HistoricalMoves, length: int | str) -> list[str]:
    silences = days_between(moves.starts[:-1], moves.starts[1:])
    if not len(gaps := np.flatnonzero(silences > longest_step(moves.starts))):
        return []
    spans = listing(f"{moves.starts[at]} and {moves.starts[at + 1]}" for at in gaps)
    effect = "joins the moves on either side; for an unbroken one, give a period as the length, such as 1Y"
    return [
        f"{moves.name}: no move starts between {spans}, so those dates are not searched. A window across such"
        f" a gap {effect if isinstance(length, int) else 'has fewer moves'}"
    ]


def distinct_windows(windows: pd.DataFrame, most: int) -> pd.DataFrame:
    """The worst, and then each next that overlaps none before it."""
    chosen, rest = list[int](), windows
    while len(rest) and len(chosen) < most:
        chosen.append(rest.index[0])
        rest = rest[(rest["end"] <= rest["start"].iloc[0]) | (rest["start"] >= rest["end"].iloc[0])]
    return windows.loc[chosen]
