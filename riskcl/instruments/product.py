"""What a product is, and the registry of products."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self, TypeVar

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints, Mask
from riskcl.errors import InputError
from riskcl.instruments import products as built_in
from riskcl.instruments.terms.columns import Column, Spread, Text

if TYPE_CHECKING:
    from riskcl.instruments.models.yields import YieldRule
    from riskcl.instruments.trades import Trades

COMMON_COLUMNS = ("id", "type", "quantity", "currency")
DISCOUNTING: Mapping[str, Column] = {"discount_curve": Text(), "spread_curve": Text(), "spread": Spread()}

_PRODUCTS: dict[str, type[Product]] = {}


class Product:
    """A value of the portfolio's `type` column.

    `resolve` works on all the trades of that type at once, a whole column at a time, in float64.
    """

    name: ClassVar[str]
    columns: ClassVar[Mapping[str, Column]] = {}  # beside id, type, quantity and currency
    side_tables: ClassVar[tuple[str, ...]] = ()  # tables whose rows belong to its trades, by id
    is_replaceable: ClassVar[bool] = False  # a built-in type that is newer than some users' own of its name

    def resolve(self, trades: Trades) -> None:
        """Add the trades' legs, and reject any trade whose terms are impossible."""
        raise NotImplementedError


class Flows(Protocol):
    """Dated items, such as coupon periods, each of which belongs to a trade."""

    @property
    def counts(self) -> Ints:
        """Of each trade's items."""

    def after(self, date: np.datetime64) -> Self:
        """The same trades, with the items that are still to come on that date."""

    def take(self, chosen: Mask) -> Self:
        """The items of the chosen trades."""


class DatedProduct(Product):
    """A product in three steps, so that it can be valued on any date. Every built-in one is.

    The later steps get only the trades that are alive, each followed by the flows that are still to come.
    """

    ages: ClassVar[bool] = True
    bears_credit: ClassVar[bool] = False  # with [credit], its legs respond to its `issuer`

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Flows]]:
        """Check the terms, and give the flows that follow `trades.since`. There is no market to look at."""
        return trades, ()

    def is_alive(self, trades: Trades, *flows: Any, **_: Any) -> Mask:
        """On the valuation date. By default, a trade lives while it has flows."""
        return np.any([each.counts > 0 for each in flows], axis=0) if flows else np.ones(len(trades), bool)

    def calibrate(self, trades: Trades, *flows: Any, **_: Any) -> Mapping[str, Floats]:
        """The terms that each trade's `price` implies. They are held on every other date."""
        return {}

    def looked_up(self, trades: Trades) -> Mapping[str, Floats]:
        """Empty terms that the valuation date's fixings fill in, where an earlier date's may not."""
        return {}

    def strikes(self, trades: Trades, *flows: Any, **_: Any) -> Floats:
        """Of futures: the price up to which gains have been settled. With no `strike` it is today's."""
        raise NotImplementedError

    def add_legs(self, trades: Trades, *flows: Any, **_: Any) -> None:
        """As they are at the trades' horizon, which is usually the valuation date."""
        raise NotImplementedError

    def add_path_legs(self, trades: Trades, dates: Dates, *flows: Any, **_: Any) -> None:
        """For paths that are valued on these dates. See `stages`: by default today's legs serve them all."""
        self.add_legs(trades, *flows)

    def analytics(self, trades: Trades, rule: YieldRule, *flows: Any, **_: Any) -> Mapping[str, Array]:
        """Today's figures for `riskcl analytics`, such as a yield or a delta."""
        return {}

    def resolve(self, trades: Trades) -> None:
        """All the steps at once, for a user's type that extends a built-in one."""
        trades, flows = self.schedule(trades)
        is_alive = self.is_alive(trades, *flows)
        flows, trades = [each.take(is_alive & trades.usable) for each in flows], trades.alive(is_alive)
        if (priced := trades.given("price")).any():
            solved = self.calibrate(trades.take(priced), *(each.take(priced) for each in flows))
            for name, values in solved.items():
                trades[name][priced] = values
        self.add_legs(trades, *flows)


ProductType = TypeVar("ProductType", bound=type[Product])


def register_product(product: ProductType) -> ProductType:
    """A class decorator that makes a product's `name` usable as a `type`."""
    if not is_built_in(product):
        _check_declaration(product)
        for other in _built_in_namesakes(product):
            del _PRODUCTS[other.name]
    _PRODUCTS[product.name] = product
    return product


def is_built_in(product: type[Product]) -> bool:
    return product.__module__.startswith(f"{built_in.__name__}.")


def _built_in_namesakes(product: type[Product]) -> list[type[Product]]:
    """The `type` column is read without regard to underscores."""
    name = product.name.replace("_", "")
    return [each for each in products().values() if each.name.replace("_", "") == name and is_built_in(each)]


def _check_declaration(product: type[Product]) -> None:
    """A user's type may replace another user's type, as when a notebook's cell is run again."""
    if not (isinstance(product, type) and issubclass(product, Product)):
        raise InputError(f"register_product takes a subclass of Product, not {product!r}")
    name = getattr(product, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"{product.__name__}.name is {name!r}; give it a lower-case name, like 'annuity'")
    for other in _built_in_namesakes(product):
        if not other.is_replaceable:
            raise InputError(f"{other.name!r} is a built-in type, and cannot be replaced; use another name")
    for column, kind in product.columns.items():
        if column in COMMON_COLUMNS:
            raise InputError(f"{product.__name__}.columns: every type has {column!r} already; remove it")
        if not isinstance(kind, Column):
            raise InputError(f"{product.__name__}.columns: {column!r} must be like Number() or Date()")


@cache
def _import_built_in() -> None:
    for module in pkgutil.iter_modules(built_in.__path__):
        importlib.import_module(f"{built_in.__name__}.{module.name}")


def products() -> Mapping[str, type[Product]]:
    _import_built_in()
    return _PRODUCTS
