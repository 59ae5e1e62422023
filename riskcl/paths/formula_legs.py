"""Formulas on paths. Each keeps its numbers, and on each day its reads take today's market to that day's."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskcl.arrays import Ints, Mask, owners, ranges, starts_of
from riskcl.book.legs import LegKind, PathFormulas, Role
from riskcl.instruments.stages import FOR_EVER, Stage
from riskcl.paths.reads import Table, day_by, day_of
from riskcl.paths.rows import DECISIONS, VALUES, RowNumbers, Rows
from riskcl.paths.slots import Slots
from riskcl.paths.sources.base import YEAR

_DISCOUNTING, _GROWTH, _PRICE, _EXTREME, _VOLATILITY = range(5)
_GONE = 1e3  # the exponent that discounts a payment that has been made


def add_formula_legs(stages: Sequence[Stage], slots: Slots, rows: Rows) -> None:
    by_kind: dict[LegKind, list[PathFormulas]] = defaultdict(list)
    for stage, offset in zip(stages, slots.offsets, strict=False):
        for legs in stage.resolution.legs:
            if isinstance(legs, PathFormulas) and len(legs):
                by_kind[legs.kind].append(replace(legs, instrument=offset + legs.instrument))
    for parts in by_kind.values():
        _add(PathFormulas.join(parts), slots, rows)


def _add(legs: PathFormulas, slots: Slots, rows: Rows) -> None:
    form = np.array([each.form for each in rows.reader.signals.signals])
    is_curve, is_price = ((form == each)[legs.read_signal] for each in ("curve", "ratio"))
    is_plain = legs.read_role == Role.PLAIN
    what = np.select([is_curve & is_plain, is_curve, is_price & is_plain, is_price], range(4), _VOLATILITY)
    # A leg lasts until the last payment that it discounts. Today it is whole.
    owner, life, stop = owners(legs.read_starts), legs.instrument, np.ones(len(legs), np.int64)
    paid = np.where(slots.is_snapshot[life[owner]], FOR_EVER, np.maximum(day_of(legs.read_time), 1))
    np.maximum.at(stop, owner[what == _DISCOUNTING], paid[what == _DISCOUNTING])
    every_leg, every_slot = slots.of(life, 0, stop)
    for phase, own in ((DECISIONS, ~slots.is_cell[every_slot]), (VALUES, slots.is_cell[every_slot])):
        if not own.any():
            continue
        order = np.flatnonzero(own)[np.argsort(slots.target[every_slot[own]], kind="stable")]
        leg, day = every_leg[order], slots.day[every_slot[order]]
        targets, first = np.unique(slots.target[every_slot[order]], return_index=True)
        counts = np.diff(legs.read_starts)[leg]
        read, read_day = ranges(legs.read_starts[leg], counts), np.repeat(day, counts)
        table = _table(legs, what.astype(np.int8)[read], read, read_day, paid[read] <= read_day, rows)
        places = legs.number_starts[leg], np.diff(legs.number_starts)[leg], starts_of(counts)[:-1], counts
        scales = np.stack([rows.scales(legs.scale[leg], day), slots.gates(life[leg], day)], axis=1)
        rows.launch(
            phase,
            "sum_formulas",
            len(targets),
            table,
            targets if phase == VALUES else RowNumbers(targets),
            *(np.append(first, len(leg)), np.stack(places, axis=1), RowNumbers(scales), legs.number),
            kind=legs.kind,
        )


def _table(legs: PathFormulas, what: Ints, read: Ints, day: Ints, is_past: Mask, rows: Rows) -> Table:
    reader, table = rows.reader, rows.table(len(read))

    def chosen(mask: Mask) -> tuple[Ints, Ints, Ints, Ints]:
        at = np.flatnonzero(mask)
        own = read[at]
        return at, own, legs.read_signal[own], day[at]

    table.constants[(what == _DISCOUNTING) & is_past] = _GONE
    at, own, signal, seen = chosen((what == _DISCOUNTING) & ~is_past)
    table.constants[at] = -reader.elapsed(signal, legs.read_spread[own], seen)
    reader.discounting(table, at, signal, seen, legs.read_time[own])

    # Both ends of a growth that is fixed at once are seen on one day, so what accrued before it cancels.
    is_fixed = np.isfinite(legs.read_fixing)[read]
    at, own, signal, seen = chosen((what == _GROWTH) & is_fixed)
    known = reader.paths.seen(day_by(legs.read_fixing[own], seen))
    reader.discounting(table, at, signal, known, legs.read_time[own])
    at, own, signal, seen = chosen((what == _GROWTH) & ~is_fixed)
    reader.growth(table, at, signal, seen, np.zeros(len(at)), legs.read_time[own], seen / YEAR)

    at, _, signal, seen = chosen(what == _PRICE)
    reader.log_price(table, at, signal, seen)
    at, own, signal, seen = chosen(what == _EXTREME)
    if len(at):
        table.add_rows(at, rows.extremes(signal, legs.read_role[own] == Role.HIGHEST, seen))
    at, own, signal, seen = chosen(what == _VOLATILITY)
    figures = {
        name: getattr(legs, f"read_{name}")[own] for name in ("time", "strike", "level", "role", "fixing")
    }
    reader.volatility(table, at, signal, seen, figures)
    return table
