"""From each date's result to a backtest's tables."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from riskcl import __version__
from riskcl.arrays import Floats
from riskcl.backtesting.dated_job import DateResult, united
from riskcl.backtesting.loading import Study
from riskcl.errors import InputError, listing
from riskcl.risk import backtests

_TESTS = ("kupiec", "independence", "christoffersen", "acerbi_szekely")
_STATISTICS = [
    *("observations", "exceptions", "expected", "all_exceptions", *backtests.TrafficLight._fields),
    *(name + part for name in _TESTS for part in ("", "_p")),
]
_MOST_DATES = 30  # in one warning. `Backtest.missing` has them all


class Backtest(pd.DataFrame):
    """A row for each date, group and confidence. What is made from it is a plain DataFrame."""

    _metadata: ClassVar = ["statistics", "exceptions", "missing", "warnings", "facts"]
    statistics: pd.DataFrame  # by group and confidence
    exceptions: pd.DataFrame  # the rows that are one, and whether the statistics count each
    missing: pd.DataFrame  # the dates that lack a VaR or a P&L, and why
    warnings: list[str]
    facts: dict[str, Any]


def findings(study: Study, by_date: Mapping[str, DateResult]) -> Backtest:
    """Raises InputError if no date has a VaR."""
    schedule, names, config = study.schedule, study.group_names, study.job.config
    labels = schedule.dates.astype(str).tolist()
    results = {date: by_date[date] for date in labels}
    lacks = {date: ("VaR", own.problem) for date, own in results.items() if own.measures is None}
    if len(lacks) == len(results):
        raise InputError("\n  ".join(["no date could be run:", *_missing_lines(lacks)]))
    rows = np.flatnonzero([date not in lacks for date in labels])
    priced = [results[labels[row]] for row in rows]
    var, shortfall = np.stack([own.measures for own in priced if own.measures is not None], 1)
    if study.own_pnl is None:
        pnl = np.array([np.full(len(names), np.nan) if own.pnl is None else own.pnl for own in priced])
        lacks |= {
            date: ("P&L", own.problem) for date, own in results.items() if own.problem and date not in lacks
        }
    else:
        pnl, is_given = study.own_pnl[rows], ~np.isnan(study.own_pnl).all(axis=0)
        for row, own in zip(rows, np.isnan(pnl) & is_given, strict=True):
            if own.any():
                lacks[labels[row]] = "P&L", f"the P&L given has none of {listing(np.array(names)[own])}"
    dates, ends, levels = schedule.dates[rows], schedule.ends[rows], config.output.confidence
    is_counted = np.column_stack([backtests.separate_moves(dates, ends, ~np.isnan(own)) for own in pnl.T])
    table = pd.MultiIndex.from_product(
        [dates, names, levels], names=["date", "group", "confidence"]
    ).to_frame(index=False)
    table = table.assign(
        value_at_risk=var.ravel(),
        expected_shortfall=shortfall.ravel(),
        pnl=np.repeat(pnl, len(levels)),
        is_exception=backtests.is_exception(pnl[..., None], var).ravel(),
    )
    backtest = Backtest(table)
    statistics = [
        _statistics(pnl[own, group], var[own, group, at], shortfall[own, group, at], level)
        | {"all_exceptions": int(backtests.is_exception(pnl[:, group], var[:, group, at]).sum())}
        for group, own in enumerate(is_counted.T)
        for at, level in enumerate(levels)
    ]
    index = pd.MultiIndex.from_product([names, levels], names=["group", "confidence"])
    backtest.statistics = pd.DataFrame(statistics, index, _STATISTICS)
    exceptions = table.assign(is_counted=np.repeat(is_counted, len(levels)))[table["is_exception"]]
    backtest.exceptions = exceptions.drop(columns="is_exception").reset_index(drop=True)
    missing = pd.DataFrame(
        [(date, *lacks[date]) for date in sorted(lacks)], columns=["date", "lacks", "reason"]
    )
    backtest.missing = missing.astype({"date": table["date"].dtype})
    said = [
        (date, text) for date, own in results.items() for text in own.warnings if text not in study.warnings
    ]
    backtest.warnings = [
        *_missing_lines(lacks),
        *study.job.portfolio.warning_lines(united([own.flagged for own in priced])),
        *study.warnings,
        *(f"on {days}: {text}" for days, text in _alike(said)),
    ]
    backtest.facts = {
        "start": labels[0],
        "end": labels[-1],
        "dates": len(rows),
        "valuation_date": str(config.valuation_date),
        "currency": config.currency,
        "instruments": len(study.job.portfolio.book),
        "move": schedule.sampling.horizon_in_words,
        "is_own_pnl": study.own_pnl is not None,
        "overlaps": bool((is_counted != ~np.isnan(pnl)).any()),
        "notes": schedule.notes,
        "version": __version__,
        "devices": sorted({own.device for own in priced}),
        "config": config.text,
    }
    return backtest


def _statistics(pnl: Floats, var: Floats, shortfall: Floats, confidence: float) -> dict[str, object]:
    hits, days = backtests.is_exception(pnl, var), len(pnl)
    row: dict[str, object] = {"observations": days, "exceptions": int(hits.sum())}
    if not days:
        return row | {"zone": ""}
    tests = (
        backtests.kupiec(hits, confidence),
        backtests.independence(hits),
        backtests.conditional_coverage(hits, confidence),
        backtests.acerbi_szekely(pnl, var, shortfall, confidence),
    )
    row["expected"] = days * (1 - confidence)
    row |= backtests.traffic_light(int(hits.sum()), days, confidence)._asdict()
    for name, test in zip(_TESTS, tests, strict=True):
        row |= {name: test.statistic, f"{name}_p": test.p_value}
    return row


def _missing_lines(lacks: Mapping[str, Sequence[str]]) -> list[str]:
    return [
        f"there is no {what} on {days}: {text}"
        for what in ("VaR", "P&L")
        for days, text in _alike((date, why) for date, (lacking, why) in lacks.items() if lacking == what)
    ]


def _alike(texts: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    """Texts that differ only in dates and figures, as their dates and the first one's words."""
    kinds: dict[str, dict[str, str]] = defaultdict(dict)
    for date, text in texts:
        kinds[re.sub(r"(?<![\w/])\d[\d,.-]*", "", text)].setdefault(date, text)
    return [
        (
            listing(own, _MOST_DATES) + " (as on the first)" * (len({*own.values()}) > 1),
            next(iter(own.values())),
        )
        for own in kinds.values()
    ]
