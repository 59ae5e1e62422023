"""The pages' tables: their widths, and the data with which a reader explores groups and positions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from riskcl.arrays import Ints
from riskcl.book.groups import TOTAL
from riskcl.io.report.content import Hierarchy, Positions, Unit

# In em. A character's width is a little more than a digit's.
_CHARACTER, _PADDING, _NAME = 0.6, 1.1, 11
_LONGEST_WORD, _SMALLER = 12, 0.72  # of a heading; its characters' width beside a digit's
_SPARE_DECIMALS = 5  # so that sums of many rows are right to the last digit shown


def _width(heading: str, characters: int) -> float:
    """A long heading takes up to three lines."""
    word = max(len(heading) // 3, *map(len, heading.split() or [""]))
    return round(_CHARACTER * max(characters, _SMALLER * (min(word, _LONGEST_WORD) + 1)) + _PADDING, 1)


@dataclass(frozen=True, eq=False)
class Column:
    heading: str
    values: pd.Series  # amounts or texts
    adds: bool = True  # over rows
    loss_sign: int = 0  # if not zero, the rows are ranked by a view's first such column, losses first

    @property
    def is_text(self) -> bool:
        return self.values.dtype.kind != "f"

    @cached_property
    def text_width(self) -> float:
        return _width(self.heading, min(max(map(len, self.values.unique())), _LONGEST_WORD))


@dataclass(frozen=True)
class Table:
    """Each view is a choice of columns. The first view is shown at first."""

    heading: str
    names: Sequence[str]
    views: Mapping[str, Sequence[Column]]
    money: Unit

    @classmethod
    def of(cls, heading: str, frame: pd.DataFrame, money: Unit) -> Table:
        return cls(heading, frame.index.tolist(), {"": [Column(*each) for each in frame.items()]}, money)

    @property
    def columns(self) -> Sequence[Column]:
        return next(iter(self.views.values()))

    def style(self, columns: Sequence[Column]) -> str:
        """Amounts share a width, so that they line up where a row wraps. It does so below `--need`."""
        amounts = [column for column in columns if not column.is_text]
        # A search may add up any of the rows.
        largest = (each.values.abs().agg("sum" if each.adds else "max") for each in amounts)
        characters = len(self.money(-max(largest)))
        width = max(_width(each.heading, characters) for each in amounts)
        need = _NAME + sum(each.text_width if each.is_text else width for each in columns)
        return f"--width: {width}em; --need: {need:.1f}em"

    def ranked(self) -> Ints:
        main = _main(self.columns)
        return np.argsort(-main.loss_sign * main.values.to_numpy(), kind="stable")

    def data(self) -> dict[str, Any]:
        columns = list(dict.fromkeys(column for view in self.views.values() for column in view))
        return {
            "heading": self.heading,
            "names": self.names,
            "decimals": self.money.decimals,
            "columns": [self._column(column) for column in columns],
            "views": [
                {"name": name, "columns": [*map(columns.index, view)], "style": self.style(view)}
                for name, view in self.views.items()
            ],
        }

    def _column(self, column: Column) -> dict[str, Any]:
        if column.is_text:
            return {"heading": column.heading, "width": column.text_width, **_coded(column.values)}
        values = (column.values / self.money.size).round(self.money.decimals + _SPARE_DECIMALS).tolist()
        return {"heading": column.heading, "values": values, "adds": column.adds, "loss": column.loss_sign}


def _main(columns: Sequence[Column]) -> Column:
    return next(column for column in columns if column.loss_sign)


def _coded(texts: pd.Series) -> dict[str, list[Any]]:
    codes, distinct = pd.factorize(texts)
    return {"texts": distinct.tolist(), "codes": codes.tolist()}


class Explorer:
    """A table for each hierarchy, with the total last, and one of the positions.

    The groups' columns are by group name. `ends` are how many rows are listed at first, from the
    largest losses and from the largest gains.
    """

    def __init__(
        self,
        positions: Positions,
        group_views: Mapping[str, Sequence[Column]],
        position_views: Mapping[str, Sequence[Column]],
        money: Unit,
        ends: tuple[int, int],
    ) -> None:
        def table(heading: str, names: Sequence[str], views: Mapping[str, Sequence[Column]]) -> Table:
            main = _main(next(iter(views.values())))
            return Table(heading, names, views, money.showing(main.values.to_numpy()))

        self._positions, self._ends, self.hierarchies = positions, ends, []
        for columns, groups in positions.hierarchies:
            rows, heading = [*groups.names, TOTAL], " / ".join(columns)
            views = {
                name: [replace(column, values=column.values[rows]) for column in view]
                for name, view in group_views.items()
            }
            self.hierarchies.append(
                table(heading[:1].upper() + heading[1:], [*groups.labels, "Total"], views)
            )
        terms = [Column(name.capitalize(), texts) for name, texts in positions.terms.items()]
        views = {name: [*terms, *view] for name, view in position_views.items()}
        self.positions = table("Instrument", positions.terms.index.tolist(), views)

    def top_rows(self, hierarchy: int) -> list[int]:
        """Largest losses first."""
        parents = self._positions.hierarchies[hierarchy].groups.parents
        return [
            row for row in self.hierarchies[hierarchy].ranked() if row < len(parents) and not parents[row]
        ]

    def data(self) -> dict[str, Any]:
        trees = zip(self.hierarchies, self._positions.hierarchies, strict=True)
        labels = [_coded(texts) for _, texts in self._positions.labels.items()]
        return {
            "hierarchies": [table.data() | self._tree(hierarchy) for table, hierarchy in trees],
            "positions": self.positions.data() | {"labels": labels},
            "listed": sum(self._ends),
            "gains": self._ends[1],
        }

    def _tree(self, hierarchy: Hierarchy) -> dict[str, list[int]]:
        """The row of each group's parent, and of each position's innermost group."""
        groups = hierarchy.groups
        rows = {name: row for row, name in enumerate([*groups.names, ""])}
        innermost = np.zeros(groups.leaf.max() + 1, np.int64)
        for row in range(len(groups)):  # a parent sorts before its children
            innermost[groups.leaves[groups.starts[row] : groups.starts[row + 1]]] = row
        members = innermost[groups.leaf[: len(self._positions.terms)]]
        return {"parents": [rows[parent] for parent in groups.parents], "members": members.tolist()}
