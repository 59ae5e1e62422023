"""Flows that are a list of rows for each trade, such as dated amounts or rights to call."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Ints, Mask, anywhere, starts_of_owners


@dataclass(frozen=True)
class Rows:
    """`rows["amount"]` is one of their figures. A row is past once its `date`, if it has one, is reached."""

    trades: int
    owner: Ints
    figures: Mapping[str, Array]

    def __getitem__(self, name: str) -> Array:
        return self.figures[name]

    @cached_property
    def counts(self) -> Ints:
        late, early = self.owner[1:], self.owner[:-1]
        if anywhere(lambda block: late[block] < early[block], len(late)):
            return np.bincount(self.owner, minlength=self.trades)
        return np.diff(starts_of_owners(self.owner, self.trades))  # far quicker, for millions of rows

    def only(self, rows: Mask) -> Rows:
        if rows.all():
            return self
        return Rows(self.trades, self.owner[rows], {name: each[rows] for name, each in self.figures.items()})

    def after(self, date: np.datetime64) -> Rows:
        return self.only(~(self["date"] <= date)) if "date" in self.figures else self

    def take(self, chosen: Mask) -> Rows:
        if chosen.all():
            return self
        kept = self.only(chosen[self.owner])
        return Rows(int(chosen.sum()), (np.cumsum(chosen) - 1)[kept.owner], kept.figures)
