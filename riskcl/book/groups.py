"""The hierarchy of groups that a book's labels make."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, Texts, starts_of
from riskcl.errors import InputError

TOTAL = "total"
NO_LABEL = "(none)"


@dataclass(frozen=True)
class Groups:
    """Every node of the hierarchy, sorted by name. Sums have a row for each, and a last row for the total."""

    names: Sequence[str]
    parents: Sequence[str]
    labels: Sequence[str]
    leaf: Ints  # each instrument's leaf
    starts: Ints  # with `leaves`, the leaves under each group and under the total
    leaves: Ints

    @classmethod
    def of(cls, label_columns: Sequence[Texts], instruments: int) -> Groups:
        """From the labels of each instrument, outermost first. With no columns there is only the total."""
        paths = list(zip(*label_columns, strict=True)) or [()] * instruments
        distinct = sorted(set(paths))
        number = {path: index for index, path in enumerate(distinct)}
        under: dict[str, list[int]] = {}
        described = {}
        for leaf, path in enumerate(distinct):
            parent = ""
            for label in (label or NO_LABEL for label in path):
                name = (parent and f"{parent}/") + label.replace("%", "%25").replace("/", "%2F")
                under.setdefault(name, []).append(leaf)
                described[name], parent = (parent, label), name
        if TOTAL in under:
            raise InputError(
                f"{TOTAL!r} cannot be a top group's label, as it names the whole book; rename it"
            )
        names = sorted(under)
        lists = [*(under[name] for name in names), list(range(len(distinct)))]
        return cls(
            names,
            [described[name][0] for name in names],
            [described[name][1] for name in names],
            np.array([number[path] for path in paths], np.int64),
            starts_of(np.array([len(leaves) for leaves in lists])),
            np.concatenate(lists).astype(np.int64),
        )

    def __len__(self) -> int:
        return len(self.names)

    def sums(self, by_instrument: Floats) -> Floats:
        """Each group's sum of a figure, and then the total."""
        return np.add.reduceat(np.bincount(self.leaf, by_instrument)[self.leaves], self.starts[:-1])

    def instruments_in(self, group: int) -> Ints:
        return np.flatnonzero(np.isin(self.leaf, self.leaves[self.starts[group] : self.starts[group + 1]]))
