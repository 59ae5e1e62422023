"""Array types, and operations on ragged data.

Ragged data is a flat array of points with `starts`: list i is `points[starts[i]:starts[i + 1]]`.
A point's *owner* is the list that holds it.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from itertools import pairwise, repeat
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.signedinteger[Any]]
Mask = NDArray[np.bool_]
Dates = NDArray[np.datetime64]
Texts = NDArray[np.object_]

Item = TypeVar("Item")
Result = TypeVar("Result")

BLOCK = 1 << 17  # points worked on at once: a few such arrays fit a core's cache
_FEW = 500  # numbers: sorted faster than they are packed

# glibc gives freed memory back to the system until it has seen a larger array freed, of up to 32 MiB. Each
# block's temporaries would then be paged in afresh, which takes longer than the arithmetic on them.
np.empty(31 << 20, np.uint8)


def starts_of(counts: Array) -> Ints:
    starts = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=starts[1:])
    return starts


def starts_of_owners(owner: Array, lists: int) -> Ints:
    """`starts` for points that are sorted by owner."""
    return np.searchsorted(owner, np.arange(lists + 1, dtype=owner.dtype))


def owners(starts: Ints) -> Ints:
    return np.arange(len(starts) - 1).repeat(starts[1:] - starts[:-1])


def ranges(first: Array, counts: Array) -> Ints:
    """first[0], first[0] + 1, ... for counts[0] items, then the same for each other pair."""
    starts = starts_of(counts)
    points = (first - starts[:-1]).repeat(counts)
    points += np.arange(starts[-1])
    return points


def places(counts: Array) -> Ints:
    """Each point's position in its own list."""
    return ranges(np.zeros(len(counts), np.int64), counts)


def take_lists(starts: Ints, chosen: Array) -> tuple[Ints, Ints]:
    """The `starts` of the chosen lists, and the indices of their points."""
    first = starts[:-1][chosen]
    counts = starts[1:][chosen] - first
    return starts_of(counts), ranges(first, counts)


def sum_lists(points: Array, starts: Ints) -> Floats:
    sums = np.zeros(len(starts) - 1)
    filled = starts[:-1] < starts[1:]
    sums[filled] = np.add.reduceat(points, starts[:-1][filled])
    return sums


def search_lists(points: Floats, first: Ints, stop: Ints, values: Floats, past_equal: bool = False) -> Ints:
    """For each sorted slice first:stop, the index of its first point that is at least its value, or above."""
    is_before = np.less_equal if past_equal else np.less

    def search(block: slice) -> Ints:
        at, last = first[block].astype(np.int64), np.maximum(first[block], stop[block]) - 1
        for bit in reversed(range(int((last - at).max() + 1).bit_length())):
            probe = np.minimum(at + ((1 << bit) - 1), last)
            at += is_before(points.take(probe), values[block]) * (1 << bit)
        return np.minimum(at, last + 1)

    return in_blocks(search, len(first), np.int64)


def order_within_lists(owner: Array, key: Array) -> Ints | slice:
    """An index that sorts points by owner and then by key. It is a slice where they already are."""

    def is_unsorted(block: slice) -> Mask:
        late, early = owner[1:][block], owner[:-1][block]
        return np.asarray((late < early) | ((late == early) & ~(key[1:][block] >= key[:-1][block])))

    return np.lexsort((key, owner)) if anywhere(is_unsorted, len(owner) - 1) else slice(None)


def distinct_sorted(numbers: Array) -> Array:
    """As np.unique, which hashes, and so takes several times as long on many different numbers."""
    numbers = np.sort(numbers)
    return numbers[np.append(True, numbers[1:] != numbers[:-1])[: len(numbers)]]


def stable_order(numbers: Array) -> Ints:
    """As a stable np.argsort. Whole numbers carry their positions through np.sort, which is much faster."""
    if numbers.dtype.kind == "i" and len(numbers) > _FEW:
        low, bits = int(numbers.min()), len(numbers).bit_length()
        if not (int(numbers.max()) - low) >> (63 - bits):
            packed = np.subtract(numbers, low, dtype=np.int64)
            packed <<= bits
            packed |= np.arange(len(numbers))
            packed.sort()
            packed &= (1 << bits) - 1
            return packed
    return numbers.argsort(kind="stable")


def changes(values: Array) -> Mask:
    """Where each run of equal values begins."""
    is_new = np.ones(len(values), bool)
    is_new[1:] = values[1:] != values[:-1]
    return is_new


def ranked(*keys: Array) -> tuple[Ints, Ints]:
    """For rows of whole numbers: the first of each distinct row, in sorted order; and each row's rank."""
    count = len(keys[0])
    label, size = np.zeros(count, np.int64), 1
    for key in keys if count else ():
        low = int(key.min())
        span = int(key.max()) - low + 1
        if size > count and (size * span * count) >> 62:  # numbered afresh, so that it cannot overflow
            first, label = ranked(label)
            size = len(first)
        label *= span
        label += np.subtract(key, low, dtype=np.int64)
        size *= span
    if size <= 2 * count:  # counting is faster than sorting
        first = np.full(size, count)
        np.minimum.at(first, label, np.arange(count))
        is_used = first < count
        return first[is_used], (is_used.cumsum() - 1).take(label)
    order = stable_order(label)
    is_new = changes(label.take(order))
    label[order] = is_new.cumsum() - 1
    return order[is_new], label


def largest_by(label: Ints, values: Floats, labels: int) -> Floats:
    """The largest of each label's values, or zero if that is larger."""
    largest = np.zeros(labels)
    np.maximum.at(largest, label, values.view(np.float64))  # an unpickled dtype would take a slow path
    return largest


def codes_of(names: Array, known: Sequence[str]) -> Ints:
    """Each name's position among the known ones, or else -1."""
    position = {name: at for at, name in enumerate(known)}
    return np.fromiter(map(position.get, names, repeat(-1)), np.int64, len(names))


def members(labels: Array) -> Iterable[tuple[Any, Ints]]:
    """Each distinct label in sorted order, with the positions that hold it."""
    order = stable_order(labels)
    first = changes(labels[order]).nonzero()[0]
    starts = pairwise([*first.tolist(), len(order)])
    return zip(labels[order[first]].tolist(), [order[start:stop] for start, stop in starts], strict=True)


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], is_large: bool = True) -> list[Result]:
    """Map over items on several cores, if the work `is_large`.

    NumPy releases the interpreter while it works. On small arrays, threads only contend for it.
    """
    items = list(items)
    if len(items) < 2 or not is_large:
        return [work(item) for item in items]
    context = copy_context()  # which holds the caller's np.errstate
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        return list(pool.map(lambda item: context.copy().run(work, item), items))


def in_each_block(work: Callable[[slice], Result], count: int) -> list[Result]:
    """A few blocks are done before threads would have started."""
    return in_threads(work, blocks_of(count), count > 3 * BLOCK)


def blocks_of(count: int) -> list[slice]:
    return [slice(start, start + BLOCK) for start in range(0, count, BLOCK)]


def in_blocks(work: Callable[[slice], Array], count: int, dtype: DTypeLike = np.float64) -> Array:
    """Fill an array of `count` numbers a cache-sized block at a time."""
    filled = np.empty(count, dtype)

    def fill(block: slice) -> None:
        filled[block] = work(block)

    in_each_block(fill, count)
    return filled


def anywhere(test: Callable[[slice], Mask], count: int) -> bool:
    """Whether any of `count` points passes a test, which sees a cache-sized block at a time."""
    return any(in_each_block(lambda block: test(block).any(), count))


def looked_up(values: Array, index: Array) -> Array:
    """`values[index]`, for an index that may have millions of points."""
    return in_blocks(lambda block: values.take(index[block]), len(index), values.dtype)
