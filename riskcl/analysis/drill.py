"""Single scenarios: each instrument's P&L in them, and the factor moves that cause it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pandas as pd

from riskcl.analysis.capital.alone import time_pnl
from riskcl.analysis.effects import column_effects, curve_effects, effects_of, module_effects
from riskcl.analysis.migrations import migrations
from riskcl.analysis.run import Run
from riskcl.analysis.selection import (
    Names,
    as_texts,
    check_count,
    check_fraction,
    confidences,
    group_row,
    instruments_named,
    scenarios_named,
)
from riskcl.analysis.sums import sum_row
from riskcl.arrays import Floats, Ints
from riskcl.errors import InputError
from riskcl.market.factors import CREDIT
from riskcl.pricing.outputs import NOTHING, Wanted
from riskcl.risk.measures import tail_length, worst_scenarios
from riskcl.risk.modules import LEFT_OVER, TIME

_MOST_CELLS = 500_000_000  # 4 GB
# Up to here the whole book is priced, which gives the run's bits with the kernels that the run has cached.
_WHOLE_BOOK_SCENARIOS, _WHOLE_BOOK_BYTES = 2048, 100e6


def drill_down(run: Run, scenarios: Names | None, instruments: Names | None) -> pd.DataFrame:
    rows = np.arange(run.count) if scenarios is None else scenarios_named(run, scenarios)
    ids = run.file["instrument"]
    columns = np.arange(len(ids)) if instruments is None else instruments_named(run, instruments)
    if len(rows) * len(columns) > _MOST_CELLS:
        raise InputError(
            f"{len(rows):,} scenarios x {len(columns):,} instruments are too many P&Ls to hold in memory;"
            " name fewer, or run with cube = true"
        )
    index = pd.Index(run.labels(rows), name="scenario")
    return pd.DataFrame(
        pnl_of(run, rows, columns), index, pd.Index(ids[columns], name="instrument"), copy=False
    )


def pnl_of(run: Run, scenarios: Ints, instruments: Ints) -> Floats:
    """Scenario x instrument, each in any order."""
    (rows, row_order), (columns, column_order) = (
        np.unique(each, return_inverse=True) for each in (scenarios, instruments)
    )
    pnl = np.empty((len(rows), len(columns)))
    if pnl.size:
        stored = _from_cube(run, rows, columns)
        for part, block in _repriced(run, rows, columns) if stored is None else [(slice(None), stored)]:
            pnl[part] = block.T
    return pnl[np.ix_(row_order, column_order)]


def cube_rows(run: Run) -> Ints:
    """The instrument in each row of the cube."""
    if "cube_instrument" in run.file:
        return instruments_named(run, run.file["cube_instrument"])
    return np.arange(run.facts["instruments"] if "pnl" in run.file else 0)


def _from_cube(run: Run, scenarios: Ints, instruments: Ints) -> Floats | None:
    if not np.isin(instruments, kept := cube_rows(run)).all():
        return None
    return run.file.tiled.cube(np.searchsorted(kept, instruments), scenarios)


def _repriced(run: Run, scenarios: Ints, instruments: Ints) -> Iterator[tuple[slice, Floats]]:
    run.open_device()
    book = run.model.book
    book_bytes = sum(array.nbytes for legs in book.legs for array in legs.arrays().values())
    is_small = len(scenarios) <= _WHOLE_BOOK_SCENARIOS and book_bytes <= _WHOLE_BOOK_BYTES
    if is_small or len(instruments) == len(book):
        yield from (
            (part, priced.cube) for part, priced in run.repriced(scenarios, Wanted(instruments, NOTHING))
        )
        return
    pricer, kept = run.pricer_of(book.take(instruments)), np.arange(len(instruments))
    for part, shocks in run.blocks(scenarios, len(kept)):
        yield part, pricer.price(shocks, kept).cube


def _largest(effects: Floats) -> Ints:
    return np.argsort(-np.abs(effects), kind="stable")[: np.count_nonzero(effects)]


def factor_effects(run: Run, scenario: str | int, instruments: Names | None) -> pd.DataFrame:
    if len(as_texts(scenario)) != 1:
        raise InputError("factor effects are of one scenario; name just one")
    chosen = (
        np.arange(run.facts["instruments"]) if instruments is None else instruments_named(run, instruments)
    )
    shocks = run.shock_values(scenarios_named(run, scenario))
    (effects,) = column_effects(run, shocks, np.unique(chosen))
    order = _largest(effects)
    index = pd.Index(np.array(run.model.columns, object)[order], name="factor")
    return pd.DataFrame({"shock": shocks[0, order], "effect": effects[order]}, index)


def issuer_moves(run: Run, scenarios: Names, instruments: Names | None) -> pd.DataFrame:
    chosen = (
        np.arange(run.facts["instruments"]) if instruments is None else instruments_named(run, instruments)
    )
    moved = migrations(run, scenarios_named(run, scenarios), chosen)
    return moved.drop(columns="position").set_index(["scenario", "issuer"])


def tail(run: Run, confidence: float | None, count: int, factors: int, group: str, by: str) -> pd.DataFrame:
    if by not in ("factor", "curve", "module", "issuer"):
        raise InputError(f"by is {by!r}; give factor, curve, module or issuer")
    if by == "issuer" and not run.facts.get("issuers"):
        raise InputError(f"{run.file.path}: no issuer moves in this run; that needs [credit]")
    check_count("count", count, 1)
    check_count("factors", factors, 1)
    first, row = 0, group_row(run, group)
    if confidence is not None:
        confidences(run, "scenarios around it")
        check_fraction("confidence", confidence)
        first = max(
            min(tail_length(run.count, confidence, run.tail_rule) - 1 - count // 2, run.count - count), 0
        )
    pnl = sum_row(run, row)
    scenarios = worst_scenarios(pnl, first + count)[first:]
    (moves, effects), lines = _moves(run, scenarios, row, by), []
    names, issuers = effects.columns.tolist(), defaultdict(list)
    if by in ("factor", "issuer") and run.facts.get("issuers"):
        moved = migrations(run, scenarios, run.groups.instruments_in(row)).groupby("position").head(factors)
        for position, _, issuer, old, new, _, effect in moved.itertuples(index=False):
            issuers[position].append((f"{CREDIT}/{issuer}: {old} to {new}", np.nan, effect))
    described = zip(run.labels(scenarios), pnl[scenarios], moves.to_numpy(), effects.to_numpy(), strict=True)
    for rank, (label, own_pnl, shocks, own) in enumerate(described, first + 1):
        largest = [(names[at], shocks[at], own[at]) for at in _largest(own)[:factors]]
        largest = sorted(largest + issuers[scenarios[rank - first - 1]], key=lambda move: -abs(move[2]))
        if by != "factor":
            largest.append((LEFT_OVER, np.nan, own_pnl - sum(effect for _, _, effect in largest)))
        lines += [(rank, label, own_pnl, *move) for move in largest or [("", np.nan, np.nan)]]
    return pd.DataFrame(lines, columns=["rank", "scenario", "pnl", "factor", "shock", "effect"]).set_index(
        "rank"
    )


def _moves(run: Run, scenarios: Ints, row: int, by: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Shocks and effects, each scenario x factor, curve or module."""
    if by == "issuer":
        return pd.DataFrame(index=scenarios), pd.DataFrame(index=scenarios)
    shocks, members = run.shock_values(scenarios), run.groups.instruments_in(row)
    if by == "factor":
        pair = shocks, column_effects(run, shocks, members)
        moves, effects = (pd.DataFrame(each, columns=run.model.columns) for each in pair)
        return moves, effects
    if by == "curve":
        moves, effects = curve_effects(run, shocks, members)
        if CREDIT in run.dependents:
            effects = effects.assign(**effects_of(run, scenarios, row, {CREDIT: [CREDIT]}))
    else:
        moves, effects = pd.DataFrame(), module_effects(run, scenarios, shocks, row)
    if (time := time_pnl(run)) is not None:
        effects[TIME] = time[row]
    return moves.reindex_like(effects), effects
