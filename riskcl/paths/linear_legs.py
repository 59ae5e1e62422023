"""Payments and projections on paths: on nodes where one factor moves them, and otherwise term by term."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask, members, starts_of
from riskcl.instruments.stages import FOR_EVER, Stage
from riskcl.kernels.paths import NO_ROW
from riskcl.paths.nodes import LARGEST_SKEW, Entries, longest_time, node_weights
from riskcl.paths.reads import Reader, Table, day_by, day_of
from riskcl.paths.rows import DECISIONS, VALUES, RowNumbers, Rows
from riskcl.paths.slots import Slots
from riskcl.paths.sources.base import YEAR, OneFactor
from riskcl.pricing.settings import Settings

_PAID = -1  # in place of a projection's signal
_LONG_GROWTH = (
    0.07  # years. Shorter ones come by the hundred, and the rounding of their two parts would add up
)


@dataclass(frozen=True)
class _Pieces:
    """An account's weights on the nodes of one factor, on one day."""

    cell: Ints
    rows: Ints  # as values.cl describes them
    weights: Floats


class LinearLegs:
    def __init__(self, stages: Sequence[Stage], slots: Slots, rows: Rows, settings: Settings) -> None:
        self._slots, self._rows, self._reader, self._settings = slots, rows, rows.reader, settings
        legs, points = _gathered(stages, slots.offsets)
        life, curve, spread, scale, level, projection = legs
        leg, time, amount, self._start, self._end, self._fixing = points
        # What is paid at time zero is a holding, which stays. It gets a leg of its own, on no curve.
        is_held = (time == 0) & ~slots.is_snapshot[life[leg]]
        self._life, self._scale, self._projection = (np.tile(each, 2) for each in (life, scale, projection))
        self._curve = np.append(curve, np.full(len(curve), rows.reader.no_curve))
        self._spread, self._leg, self._time = np.append(spread, 0 * spread), leg + len(life) * is_held, time
        self._value = amount * level[leg] * np.exp(-rows.reader.today(curve[leg], time) - spread[leg] * time)
        self._stop = np.where(is_held | slots.is_snapshot[life[leg]], FOR_EVER, day_of(time))
        self._first = np.zeros(len(leg), np.int64)  # the day from which it is priced as a term
        # A projection whose term is all of its grown amount, as the nodes take off the amount itself.
        self._is_split = np.zeros(len(leg), bool)
        is_still = np.array([not way for way in rows.reader.ways])[rows.reader.way[projection]]
        self._stop[((projection != _PAID) & is_still)[leg] | (amount == 0)] = 0

    def add(self, adds: bool) -> None:
        """With `adds`, to what the cells hold."""
        slots, pieces = self._slots, self._on_nodes() if self._settings.shared_nodes else []
        point, slot = slots.of(self._life[self._leg], self._first, self._stop)
        for phase, targets, own in (
            (DECISIONS, slots.decisions, ~slots.is_cell[slot]),
            (VALUES, np.sort(slots.target[slots.is_cell]), slots.is_cell[slot]),
        ):
            order = np.flatnonzero(own)[np.argsort(slots.target[slot[own]], kind="stable")]
            table, terms, amounts = self._terms(point[order], slots.day[slot[order]])
            starts = np.append(np.searchsorted(slots.target[slot[order]], targets), len(order))
            self._rows.launch(
                phase,
                "sum_linear",
                len(targets),
                table,
                int(adds and phase == VALUES),
                targets if phase == VALUES else RowNumbers(targets),
                *_joined(pieces if phase == VALUES else [], targets),
                *(starts, RowNumbers(terms, slice(2)), amounts),
            )

    def _terms(self, point: Ints, day: Ints) -> tuple[Table, Ints, Floats]:
        reader, leg, table = self._reader, self._leg[point], self._rows.table(2 * len(point))
        curve, at, grows = self._curve[leg], 2 * np.arange(len(point)), self._projection[leg] != _PAID
        reader.discounting(table, at, curve, day, self._time[point])
        own = point[grows]
        times = self._start[own], self._end[own], self._fixing[own]
        is_apart = grows & ~self._is_split[point]
        read, sign = (at + is_apart)[grows], np.where(is_apart[grows], 1.0, -1.0)
        reader.growth(table, read, self._projection[leg[grows]], day[grows], *times, sign)
        scale, gate = self._rows.scales(self._scale[leg], day), self._slots.gates(self._life[leg], day)
        amounts = self._value[point] * np.exp(reader.elapsed(curve, self._spread[leg], day))
        return table, np.stack([scale, gate, is_apart, is_apart], axis=1), amounts

    def _on_nodes(self) -> list[_Pieces]:
        reader, life, pieces = self._reader, self._life, []
        way = reader.way[self._curve]
        suits = ~self._slots.is_snapshot[life] & (
            (self._projection == _PAID) | (reader.way[self._projection] == way)
        )
        chosen = np.flatnonzero(suits[self._leg] & (self._stop > 0))
        for number, own in members(way[self._leg[chosen]].astype(np.min_scalar_type(len(reader.ways)))):
            if not reader.ways[number]:
                pieces.append(self._pieces(chosen[own], None))
            elif (factor := _one_factor(reader, number)) and len(fit := self._fitting(chosen[own], factor)):
                pieces.append(self._pieces(fit, factor))
        return pieces

    def _fitting(self, point: Ints, factor: OneFactor) -> Ints:
        time, start, end = (each[point] for each in (self._time, self._start, self._end))
        skew = np.abs((end - time) * (end - start)) * factor.variance.max()
        return point[(np.maximum(time, end) <= longest_time(factor)) & (skew <= LARGEST_SKEW)]

    def _pieces(self, point: Ints, factor: OneFactor | None) -> _Pieces:
        slots, days, leg = self._slots, self._slots.days, self._leg[point]
        grows, stop = (
            self._projection[leg] != _PAID,
            np.minimum(self._stop[point], slots.stop[self._life[leg]]),
        )
        fixed = day_by(np.minimum(self._fixing[point], self._start[point]), stop - 1) + 1
        self._first[point] = np.where(grows, fixed, stop)
        self._is_split[point] = is_split = grows & (self._end[point] - self._start[point] > _LONG_GROWTH)
        last = np.searchsorted(days, np.where(is_split, stop, self._first[point])) - 1
        group, example, piece = self._groups(leg)
        life, latest = self._life[example], np.zeros(len(example), np.int64)
        np.maximum.at(latest, group, last)
        cells = slots.cells[slots.account[life]].T
        is_wanted = (cells >= 0) & (days[:, None] >= slots.first[life]) & (days[:, None] <= days[latest])
        if factor is None:
            entered = np.bincount(last * len(example) + group, self._value[point], is_wanted.size)
            weights: Array = np.cumsum(entered.reshape(len(days), -1, 1)[::-1], axis=0)[::-1][is_wanted]
            first_node = np.full(len(days), NO_ROW)
        else:
            entries = self._entries(point, grows, group, last, factor)
            nodes, weights = node_weights(factor, days, entries, is_wanted, self._settings.precision)
            table = self._rows.table(nodes.size)
            table.add(
                np.arange(nodes.size), factor.departure(np.repeat(days, nodes.shape[1]), nodes.ravel()), -1
            )
            first_node = self._rows.exponentials(table)[:: nodes.shape[1]]
        at, which = np.nonzero(is_wanted)
        each = example[which]
        weights *= np.exp(self._reader.elapsed(self._curve[each], self._spread[each], days[at]))[:, None]
        firsts = np.flatnonzero(np.diff(at * len(example) + piece[which], prepend=-1))
        if len(firsts) < len(at):
            weights = np.add.reduceat(weights, firsts)

        is_filled = weights.any(axis=1)
        at, which, weights = at[firsts[is_filled]], which[firsts[is_filled]], weights.compress(is_filled, 0)
        scale, gate = (
            self._rows.scales(self._scale[example[which]], days[at]),
            slots.gates(life[which], days[at]),
        )
        counts = np.full(len(at), 0 if factor is None else weights.shape[1])
        return _Pieces(cells[at, which], np.stack([scale, gate, first_node[at], counts], axis=1), weights)

    def _groups(self, leg: Ints) -> tuple[Ints, Ints, Ints]:
        """Legs that are carried alike: each one's group, and a leg of each group. Then each group's piece,
        which it shares with the neighbours that differ only in today's discounting."""
        slots, used = self._slots, np.flatnonzero(np.bincount(leg))
        life = self._life[used]
        shared = (
            slots.account[life],
            np.where(slots.has_gate[life], slots.instrument[life], -1),
            slots.first[life],
        )
        keys = np.stack([*shared, self._scale[used], self._curve[used], self._spread[used]])
        order = np.lexsort(keys[::-1])
        differs = np.diff(keys[:, order], prepend=-2) != 0
        is_first, group = differs.any(axis=0), np.zeros(len(self._life), np.int64)
        group[used[order]] = np.cumsum(is_first) - 1
        return group[leg], used[order[is_first]], np.cumsum(differs[:4, is_first].any(axis=0)) - 1

    def _entries(self, point: Ints, grows: Mask, group: Ints, last: Ints, factor: OneFactor) -> Entries:
        days, value, own = self._slots.days, self._value[point], point[grows]
        unfixed = np.searchsorted(days, self._first[own]) - 1
        paid, start, end = (
            factor.duration(each[own] - days[unfixed] / YEAR) for each in (self._time, self._start, self._end)
        )
        return Entries(
            np.append(group, group[grows]),
            np.append(last, unfixed),
            np.append(np.where(grows, -value, value), value[grows]),
            np.append(factor.duration(self._time[point] - days[last] / YEAR), paid - end + start),
            np.append(np.zeros(len(point)), (end - paid) * (end - start)),
        )


def _one_factor(reader: Reader, way: int) -> OneFactor | None:
    (driver, sign, accrues), *others = reader.ways[way]
    return None if others or accrues or sign != 1 else reader.paths.one_factor(driver)


def _gathered(stages: Sequence[Stage], offsets: Ints) -> tuple[list[Array], list[Array]]:
    """The arrays by leg, and those by point, of all that the stages pay."""
    whole, part = np.zeros(0, np.int64), np.zeros(0)
    legs, points = [[whole, whole, part, whole, part, whole]], [[whole, *[part] * 5]]
    listed = [
        (paid, offset)
        for stage, offset in zip(stages, offsets, strict=False)
        for paid in stage.resolution.paid
    ]
    for (paid, offset), first in zip(
        listed, starts_of(np.array([len(at.instrument) for at, _ in listed])), strict=False
    ):
        signal, start, end = np.full(len(paid.instrument), _PAID), paid.time, paid.time
        if paid.growth:
            signal, start, end = paid.growth[0].signal, *paid.growth[1:]
        curves, scale, fixing = paid.curves, paid.scale, np.broadcast_to(paid.fixing, paid.time.shape)
        legs.append(
            [offset + paid.instrument, curves.signal, curves.spread, scale.signal, scale.level, signal]
        )
        points.append([first + paid.owner, paid.time, paid.amount, start, end, fixing])
    by_leg, by_point = ([np.concatenate(each) for each in zip(*own, strict=True)] for own in (legs, points))
    return by_leg, by_point


def _joined(pieces: Sequence[_Pieces], targets: Ints) -> tuple[int, Ints, RowNumbers, Floats]:
    """The pieces' arguments of `sum_linear`."""
    pitch = max((each.weights.shape[1] for each in pieces), default=1)
    cell = np.concatenate([np.zeros(0, np.int64), *(each.cell for each in pieces)])
    rows = np.vstack([np.zeros((0, 4), np.int64), *(each.rows for each in pieces)])
    padded = (np.pad(each.weights, ((0, 0), (0, pitch - each.weights.shape[1]))) for each in pieces)
    weights, order = np.vstack([np.zeros((0, pitch)), *padded]), np.argsort(cell, kind="stable")
    starts = np.append(np.searchsorted(cell[order], targets), len(cell))
    return pitch, starts, RowNumbers(rows[order], slice(3)), weights[order]
