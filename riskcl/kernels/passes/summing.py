"""From instruments' P&L to the sums of groups, in an order that the book fixes.

A pass adds neighbouring instruments of one leaf into a *partial*. An instrument with no such neighbour goes
to a *slot*, which is half the size in single precision. A group adds its children's sums, or else those two.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Ints, starts_of, take_lists
from riskcl.book.groups import Groups


@dataclass(frozen=True)
class Summing:
    """Each sum (the groups, then the total) is of its children, or of its leaves if it lists no children."""

    leaf: Ints  # of each instrument
    leaf_starts: Ints
    leaves: Ints
    child_starts: Ints
    children: Ints
    rounds: list[Ints]  # the sums, with each in a later round than its children

    @classmethod
    def of(cls, groups: Groups) -> Summing:
        row = {name: number for number, name in enumerate([*groups.names, ""])}
        sizes = np.diff(groups.starts)
        by_hierarchy = defaultdict(list)
        for child, (parent, hierarchy) in enumerate(
            zip(groups.parents, groups.hierarchy.tolist(), strict=True)
        ):
            by_hierarchy[row[parent], hierarchy].append(child)
        children: list[list[int]] = [[] for _ in row]
        for (parent_row, _), own in by_hierarchy.items():
            # Hierarchies may share a group, and then one of them lacks it.
            is_whole = sizes[own].sum() == sizes[parent_row]
            if is_whole and len(own) < len(children[parent_row] or range(len(row))):
                children[parent_row] = own
        height = [0] * len(row)
        for name in sorted(row, key=len, reverse=True):  # a child's name extends its parent's
            height[row[name]] = max((height[child] + 1 for child in children[row[name]]), default=0)
        heights = np.array(height)
        counts = np.where(heights == 0, sizes, 0)
        return cls(
            groups.leaf,
            starts_of(counts),
            groups.leaves[np.repeat(heights == 0, sizes)],
            starts_of(np.array([len(own) for own in children])),
            np.array([child for own in children for child in own], np.int64),
            [np.flatnonzero(heights == each) for each in range(heights.max() + 1)],
        )

    def __len__(self) -> int:
        return len(self.leaf_starts) - 1

    def under_sums(self, leaf: Ints) -> tuple[Ints, Ints]:
        """Ragged: of some items, each with its leaf, those that each sum adds itself."""
        starts = starts_of(np.bincount(leaf, minlength=self.leaves.max(initial=0) + 1))
        listed_starts, listed = take_lists(starts, self.leaves)
        return listed_starts[self.leaf_starts], np.argsort(leaf, kind="stable")[listed]
