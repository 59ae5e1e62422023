"""The hierarchies of groups that a book's labels make."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Floats, Ints, Texts, owners, starts_of, starts_of_owners, take_lists
from riskcl.errors import InputError

TOTAL = "total"
NO_LABEL = "(none)"


@dataclass(frozen=True)
class Groups:
    """Every node of every hierarchy, sorted by name. Sums have a row for each, and a last row for the total.

    A *leaf* is a set of instruments that share all their groups.
    """

    names: Sequence[str]
    parents: Sequence[str]  # empty for a top group
    labels: Sequence[str]
    hierarchy: Ints  # of each group: 0 is the main one. The top groups of any one make up the total
    leaf: Ints  # each instrument's
    starts: Ints  # with `leaves`, the leaves under each group and under the total
    leaves: Ints

    @classmethod
    def of(
        cls, label_columns: Sequence[Texts], instruments: int, further: Sequence[Mapping[str, Texts]] = ()
    ) -> Groups:
        """From each instrument's labels, outermost first. With no columns there is only the total.

        Each `further` hierarchy has its columns by name, and the first of them heads its groups' names.
        """
        columns = [*label_columns, *(column for each in further for column in each.values())]
        paths = list(zip(*columns, strict=True)) or [()] * instruments
        distinct = sorted(set(paths))
        number = {path: index for index, path in enumerate(distinct)}
        under: dict[str, list[int]] = {}
        described: dict[str, tuple[str, str, int]] = {}
        first = 0
        for hierarchy, keys in enumerate([[""] * len(label_columns), *map(list, further)]):
            heading, own = f"{_escaped(keys[0])}=" if hierarchy else "", dict[str, list[int]]()
            for leaf, path in enumerate(distinct):
                parent = ""
                for label in (label or NO_LABEL for label in path[first : first + len(keys)]):
                    name = (f"{parent}/" if parent else heading) + _escaped(label)
                    own.setdefault(name, []).append(leaf)
                    described.setdefault(name, (parent, label, hierarchy))
                    parent = name
            for name, leaves in own.items():
                if under.setdefault(name, leaves) != leaves:
                    raise InputError(
                        f"two hierarchies make different groups named {name!r}; rename one of the labels,"
                        " or start each hierarchy of also_by with another column"
                    )
            first += len(keys)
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
            np.array([described[name][2] for name in names], np.int64),
            np.array([number[path] for path in paths], np.int64),
            starts_of(np.array([len(leaves) for leaves in lists])),
            np.concatenate(lists).astype(np.int64),
        )

    @classmethod
    def by(
        cls,
        labels: Mapping[str, Texts],
        instruments: int,
        group_by: Sequence[str],
        also_by: Sequence[Sequence[str]] = (),
    ) -> Groups:
        """From the names of a book's labels, as [output] gives them."""
        further = [{name: labels[name] for name in names} for names in also_by]
        return cls.of([labels[name] for name in group_by], instruments, further)

    def __len__(self) -> int:
        return len(self.names)

    def sums(self, by_instrument: Floats) -> Floats:
        """Each group's sum of a figure, and then the total."""
        return np.add.reduceat(np.bincount(self.leaf, by_instrument)[self.leaves], self.starts[:-1])

    def instruments_in(self, group: int) -> Ints:
        return np.flatnonzero(np.isin(self.leaf, self.leaves[self.starts[group] : self.starts[group + 1]]))

    @cached_property
    def _rows_by_leaf(self) -> tuple[Ints, Ints]:
        """Ragged: the rows of the sums that each leaf enters."""
        order = np.argsort(self.leaves, kind="stable")
        return starts_of(np.bincount(self.leaves)), owners(self.starts)[order]

    def take(self, instruments: Ints) -> tuple[Groups, Ints]:
        """The groups of a book of just these instruments, and the row here of each of its sums."""
        present, leaf = np.unique(self.leaf[instruments], return_inverse=True)
        leaf_starts, all_rows = self._rows_by_leaf
        starts, at = take_lists(leaf_starts, present)
        rows, row = np.unique(all_rows[at], return_inverse=True)
        order, groups = np.argsort(row, kind="stable"), rows[:-1].tolist()
        taken = Groups(
            [self.names[group] for group in groups],
            [self.parents[group] for group in groups],
            [self.labels[group] for group in groups],
            self.hierarchy[rows[:-1]],
            leaf,
            starts_of_owners(row[order], len(rows)),
            owners(starts)[order],
        )
        return taken, rows


def _escaped(label: str) -> str:
    return label.replace("%", "%25").replace("/", "%2F")


def shown_group(name: str) -> str:
    """A group's name for people to read, with its labels as they were written."""
    return name.replace("%2F", "/").replace("%25", "%")


def rows_by_name(names: Sequence[str]) -> dict[str, int]:
    """By each name as it is stored, and as it is shown."""
    return {spelling(name): row for spelling in (shown_group, str) for row, name in enumerate(names)}
