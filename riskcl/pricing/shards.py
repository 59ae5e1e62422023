"""Pricing a book in *shards*, each a part of its instruments, and putting their results together.

The shards, and the order in which their sums are added, depend on the job alone, and so the bits do too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask, in_threads, members
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.pricing.outputs import Priced, Wanted
from riskcl.risk.windows import Tally

if TYPE_CHECKING:
    from riskcl.kernels.draws import Shocks
    from riskcl.pricing.pricer import Pricer

Item = TypeVar("Item")
FAN_IN = 32  # partial results that are merged at once
_MOST_THREADED = 64  # shards: smaller ones are mostly Python's work, over which threads contend


@dataclass(frozen=True)
class Shard:
    book: Book
    groups: Groups
    instruments: Ints  # their positions in the whole book, ascending
    rows: Ints  # of its sums among the whole book's; the last is the total's
    is_whole: Mask  # by group: it has no instrument in another shard

    def share_of(self, wanted: Wanted) -> Wanted:
        """What it must give, by its own positions. A group that it shares is tallied once it is merged."""
        rows, windows = self.rows[:-1], wanted.windows
        groups = None if wanted.groups is None else np.isin(rows, wanted.groups, assume_unique=True)
        if windows is not None:
            if groups is not None:
                groups |= ~self.is_whole & np.isin(rows, windows.rows, assume_unique=True)
            windows = windows.among(rows[self.is_whole])
            windows = replace(windows, rows=np.searchsorted(rows, windows.rows))
        return Wanted(
            np.flatnonzero(np.isin(self.instruments, wanted.kept, assume_unique=True)),
            None if groups is None else np.flatnonzero(groups),
            windows if windows is not None and len(windows.rows) else None,
        )

    def partial(self, share: Wanted, priced: Priced) -> Partial:
        """From what its own pricer gave for `share`."""
        tally = priced.tally and replace(priced.tally, rows=self.rows[priced.tally.rows])
        warnings = {what: self.instruments[found] for what, found in priced.warnings.items()}
        rows = self.rows if share.groups is None else self.rows[[*share.groups, -1]]
        priced = replace(priced, tally=tally, warnings=warnings)
        return Partial(priced, rows, self.instruments, self.instruments[share.kept])


@dataclass(frozen=True)
class Partial:
    """The results of some shards, with their positions in the whole book's."""

    priced: Priced
    rows: Ints  # of the sums, ascending
    instruments: Ints  # of the worst P&Ls
    kept: Ints  # of the cube's rows

    def __sizeof__(self) -> int:
        return bytes_of(self.priced)


def bytes_of(priced: Priced) -> int:
    """Dask weighs results by their size, when it chooses where to merge them."""
    arrays = [priced.sums, priced.worst, priced.cube, *(vars(priced.tally).values() if priced.tally else ())]
    return sum(array.nbytes for array in arrays)


def cut_book(book: Book, groups: Groups, shard: Ints, use: Callable[[Shard], Item]) -> list[Item]:
    """What `use` makes of each shard, in several threads. `shard` numbers each instrument's, from zero."""
    if not shard.any():
        rows, is_whole = np.arange(len(groups) + 1), np.ones(len(groups), bool)
        return [use(Shard(book, groups, np.arange(len(book)), rows, is_whole))]
    sizes = groups.sums(np.ones(len(book)))
    legs_by_shard = [dict(members(shard[legs.instrument])) for legs in book.legs]

    def cut(numbered: tuple[int, Ints]) -> Item:
        number, instruments = numbered
        own = [
            legs.take(chosen[number])
            for legs, chosen in zip(book.legs, legs_by_shard, strict=True)
            if number in chosen
        ]
        own = [replace(legs, instrument=np.searchsorted(instruments, legs.instrument)) for legs in own]
        own_groups, rows = groups.take(instruments)
        is_whole = (own_groups.sums(np.ones(len(instruments))) == sizes[rows])[:-1]
        ids = [book.ids[index] for index in instruments.tolist()]
        today = None if book.today is None else book.today[instruments]
        own_book = replace(book, ids=ids, legs=own, today=today)
        return use(Shard(own_book, own_groups, instruments, rows, is_whole))

    return in_threads(cut, members(shard), shard.max() < _MOST_THREADED)


def shared_rows(groups: Groups, shard: Ints) -> Ints:
    """The groups that have instruments in several shards."""
    spans = []
    for extreme, start in ((np.minimum, shard.max(initial=0)), (np.maximum, 0)):
        of_leaf = np.full(groups.leaves.max() + 1, start)
        extreme.at(of_leaf, groups.leaf, shard)
        spans.append(extreme.reduceat(of_leaf[groups.leaves], groups.starts[:-1]))
    return np.flatnonzero((spans[0] < spans[1])[:-1])


def rows_by_shard(groups: Groups, shard: Ints) -> Ints:
    """How many sums each shard has."""
    return np.array([len(groups.take(instruments)[1]) for _, instruments in members(shard)])


def in_batches(partials: Sequence[Item]) -> list[Sequence[Item]]:
    """Each batch is merged, and then those results likewise, until one batch is left."""
    return [partials[first : first + FAN_IN] for first in range(0, len(partials), FAN_IN)]


def merged(partials: Sequence[Partial]) -> Partial:
    if len(partials) == 1:
        return partials[0]
    rows, parts = (
        np.unique(np.concatenate([each.rows for each in partials])),
        [each.priced for each in partials],
    )
    sums, seconds = np.zeros((len(rows), parts[0].sums.shape[1])), Counter[str]()
    warnings: dict[str, list[Ints]] = {}
    for each in partials:
        for row, own in zip(np.searchsorted(rows, each.rows), each.priced.sums, strict=True):
            sums[row] += own
        seconds.update(each.priced.seconds)
        for what, found in each.priced.warnings.items():
            warnings.setdefault(what, []).append(found)
    tallies = [part.tally for part in parts if part.tally]
    priced = Priced(
        sums,
        np.concatenate([part.worst for part in parts]),
        np.concatenate([part.cube for part in parts]),
        Tally.joined(tallies) if tallies else None,
        {what: np.sort(np.concatenate(found)) for what, found in warnings.items()},
        dict(seconds),
        frozenset().union(*(part.devices for part in parts)),
    )
    instruments, kept = ([getattr(each, name) for each in partials] for name in ("instruments", "kept"))
    return Partial(priced, rows, np.concatenate(instruments), np.concatenate(kept))


def completed(whole: Partial, wanted: Wanted) -> Priced:
    """From the merge of every shard. `wanted` needs only the windows of groups that shards share."""
    priced, tally = whole.priced, whole.priced.tally
    if wanted.windows is not None:
        windows = wanted.windows.among(np.setdiff1d(whole.rows, tally.rows if tally else []))
        at = np.searchsorted(whole.rows, windows.rows)
        # One at a time, since a tally's temporary arrays are several times the size of its sums.
        shared = [
            Tally.of(priced.sums[row : row + 1], windows.take(np.array([n]))) for n, row in enumerate(at)
        ]
        tally = Tally.joined([tally, *shared] if tally else shared)
    sums = priced.sums
    if wanted.groups is not None and len(wanted.groups) + 1 < len(sums):
        sums = sums[[*np.searchsorted(whole.rows, wanted.groups), -1]]
    worst, cube = _in_order(priced.worst, whole.instruments), _in_order(priced.cube, whole.kept)
    return replace(priced, sums=sums, worst=worst, cube=cube, tally=tally)


def _in_order(values: Array, positions: Ints) -> Array:
    return values if (np.diff(positions) > 0).all() else values[np.argsort(positions)]


class ShardedPricer:
    """Prices the shards in turn on one device, which gives the bits that a cluster gives."""

    def __init__(self, pairs: Sequence[tuple[Shard, Pricer]]) -> None:
        self._pairs = pairs

    def reduce(self, shocks: Shocks, wanted: Wanted) -> Priced:
        """The `kept` instruments must ascend."""
        partials = []
        for shard, pricer in self._pairs:
            share = shard.share_of(wanted)
            partials.append(shard.partial(share, pricer.reduce(shocks, share)))
        while len(partials) > 1:
            partials = [merged(batch) for batch in in_batches(partials)]
        return completed(partials[0], wanted)

    def weighted(self, shocks: Shocks, weights: Floats) -> Floats:
        found = np.concatenate([pricer.weighted(shocks, weights).T for _, pricer in self._pairs])
        return _in_order(found, np.concatenate([shard.instruments for shard, _ in self._pairs])).T
