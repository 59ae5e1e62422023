"""Rows: functions of the scenario columns, worked out once and then read by many instruments."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from riskcl.arrays import (
    Array,
    Ints,
    owners,
    places,
    ranked,
    stable_order,
    starts_of,
    starts_of_owners,
    take_lists,
)
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.source import kernel_source
from riskcl.market.shocks import Compounded, Loadings

if TYPE_CHECKING:
    from riskcl.kernels.device.runtime import Buffer, Runtime
    from riskcl.kernels.passes.block_kernels import Chosen

LINEAR, EXPONENT, TIMES, OVER, SIZE = range(5)  # as in rows.cl
NO_COLUMN = -1  # reads as zero
PLAIN, CHANGE, GROWTH = range(3)
ROW_COST = 80  # multiply-adds, for one row in one scenario
_BUNDLE, _ROWS_PER_ITEM = 4, 8  # rows; the first as in rows.cl
_MOST_SHARES, _LEAST_SHARE = 32, 4  # the last is bundles

Powers = Sequence[tuple[int, float]]  # scenario columns, each with its power, as `ShockLayout` gives them
Products = tuple[Sequence[Powers], Ints]  # distinct ones, and which of them each row has


def _factors(powers: Powers) -> Iterator[tuple[int, int, float]]:
    """The column, role and weight of each term of a product."""
    for column, power in powers:
        if isinstance(power, Compounded):
            yield column, EXPONENT, -power
        else:
            yield from [(column, TIMES if power > 0 else OVER, 1.0)] * abs(int(power))


class Rows:
    """Definitions of rows. Each method adds some, and returns the number of the first."""

    def __init__(self) -> None:
        self.modes: list[int] = []
        self._terms: list[tuple[Array, Array, Array, Array]] = []  # row, column, role, weight

    def __len__(self) -> int:
        return len(self.modes)

    def add_linear(self, loadings: Loadings) -> int:
        return self._add(PLAIN, len(loadings.weights), None, {LINEAR: loadings})

    def add_sizes(self, loadings: Loadings) -> int:
        """Sums of the sizes of the terms. Only `largest` reads them."""
        return self._add(
            PLAIN, len(loadings.weights), None, {SIZE: Loadings(loadings.columns, np.abs(loadings.weights))}
        )

    def add_ratios(self, products: Sequence[Powers]) -> int:
        """The relative changes in products of prices."""
        return self._add(CHANGE, len(products), (products, np.arange(len(products))), {})

    def add_discounts(self, scales: Products, exponents: Loadings) -> int:
        """The relative changes in discounted payments."""
        return self._add(CHANGE, len(exponents.weights), scales, {EXPONENT: exponents})

    def add_growths(self, scales: Products, exponents: Loadings, growths: Loadings) -> int:
        """What a change in growth adds to discounted payments."""
        return self._add(GROWTH, len(exponents.weights), scales, {EXPONENT: exponents, LINEAR: growths})

    def extend(self, other: Rows) -> None:
        self._terms += [(len(self) + terms[0], *terms[1:]) for terms in other._terms]
        self.modes += other.modes

    def _add(self, mode: int, count: int, scales: Products | None, sums: dict[int, Loadings]) -> int:
        first = len(self)
        self.modes += [mode] * count
        for role, loadings in sums.items():
            row, at = (loadings.weights != 0).nonzero()
            columns = loadings.columns[at] if loadings.columns.ndim == 1 else loadings.columns[row, at]
            self._terms.append((first + row, columns, np.full(len(row), role), loadings.weights[row, at]))
        if scales:
            factors = [list(_factors(powers)) for powers in scales[0]]
            starts, at = take_lists(starts_of(np.array([len(own) for own in factors])), scales[1])
            *whole, weights = np.array([term for own in factors for term in own]).reshape(-1, 3)[at].T
            columns, roles = np.array(whole, np.int64)
            self._terms.append((first + owners(starts), columns, roles, weights))
        return first

    def columns(self) -> Ints:
        return np.concatenate([[NO_COLUMN], *(columns for _, columns, _, _ in self._terms)])

    def term_arrays(self) -> tuple[Array, Array, Array]:
        """Each row's first term; each term's column and role; and each term's weight."""
        nothing = (np.zeros(0, np.int64),) * 4
        row, column, role, weight = (np.concatenate(part) for part in zip(nothing, *self._terms, strict=True))
        order = stable_order(row)
        return starts_of_owners(row[order], len(self)), np.stack([column, role], axis=1)[order], weight[order]


def _bundled(rows: Rows, columns: Ints) -> tuple[Array, Array, Array]:
    """As `term_arrays`, for each bundle of rows: with places among `columns`, and a weight for each row."""
    starts, terms, weights = rows.term_arrays()
    terms[:, 0] = np.searchsorted(columns, terms[:, 0])
    bundle, lane = np.divmod(owners(starts), _BUNDLE)
    key = ranked(bundle, terms[:, 1], terms[:, 0])[1]
    # A row may hold a term twice, as in a square. The second is then another term of the bundle.
    alike, repeat = key * _BUNDLE + lane, np.empty_like(key)
    repeat[stable_order(alike)] = places(np.bincount(alike))
    first, term = ranked(key, repeat)
    by_row = np.zeros((len(first), _BUNDLE))
    by_row[term, lane] = weights
    order = np.argsort(first)  # as the terms came, so that the order of the columns changes no bit
    first = first[order]
    return starts_of_owners(bundle[first], -(-len(rows) // _BUNDLE)), terms[first], by_row[order]


class DeviceRows:
    """Row definitions on a device. `columns` are those that launches will gather, in ascending order."""

    def __init__(self, runtime: Runtime, rows: Rows, columns: Ints) -> None:
        self._runtime = runtime
        self.count = len(rows)
        self._wide = runtime.device.widest
        self._width = runtime.device.width if runtime.device.is_gpu else runtime.device.width_in(self._wide)
        starts, terms, weights = _bundled(rows, columns)
        self._bundles = len(starts) - 1
        self._definitions = (
            *(runtime.upload(np.asarray(array), np.int32) for array in (rows.modes, starts, terms)),
            runtime.upload(weights, DTYPES[self._wide]),
        )

    def _launch(self, name: str, stores: Precision, pitch: int, height: int, *arguments: object) -> None:
        runtime = self._runtime
        source = kernel_source("passes/columns.cl", "passes/rows.cl")
        kernel = runtime.kernel(
            name,
            source,
            self._wide,
            stores,
            self._width,
            ROWS_PER_ITEM=_ROWS_PER_ITEM,
            GRANULE=runtime.granule,
        )
        runtime.launch(kernel, (pitch // self._width, height), (runtime.group, 1), *arguments)

    def make(self, chosen: Chosen, precision: Precision, span: int) -> Buffer:
        """The rows for the chosen scenarios, in blocks of `span` scenarios."""
        pitch = chosen.pitch
        made = self._runtime.scratch("rows", self.count * pitch * np.dtype(DTYPES[precision]).itemsize)
        arguments = (*chosen.arguments, *self._definitions, self.count, span // self._width, made)
        self._launch("make_rows", precision, pitch, -(-self.count // _ROWS_PER_ITEM), *arguments)
        return made

    def largest(self, name: str, chosen: Chosen, stores: Precision) -> tuple[Buffer, int]:
        """A few rows, and how many, whose maximum is each scenario's largest absolute row."""
        share = max(-(-self._bundles // _MOST_SHARES), _LEAST_SHARE)
        height = -(-self._bundles // share)
        largest = self._runtime.scratch(name, height * chosen.pitch * 8)
        self._launch(
            "largest_rows",
            stores,
            chosen.pitch,
            height,
            *chosen.arguments,
            *self._definitions,
            self._bundles,
            share,
            largest,
        )
        return largest, height
