"""What a product is, and the registry of products."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, ClassVar, TypeVar

from riskcl.errors import InputError
from riskcl.instruments import products as built_in
from riskcl.instruments.terms.columns import Column, Rate, Text

if TYPE_CHECKING:
    from riskcl.instruments.trades import Trades

COMMON_COLUMNS = ("id", "type", "quantity", "currency")
DISCOUNTING: Mapping[str, Column] = {"discount_curve": Text(), "spread_curve": Text(), "spread": Rate()}

_PRODUCTS: dict[str, type[Product]] = {}


class Product:
    """A value of the portfolio's `type` column.

    `resolve` works on all the trades of that type at once, a whole column at a time, in float64.
    """

    name: ClassVar[str]
    columns: ClassVar[Mapping[str, Column]] = {}  # beside id, type, quantity and currency
    side_tables: ClassVar[tuple[str, ...]] = ()  # tables whose rows belong to its trades, by id

    def resolve(self, trades: Trades) -> None:
        """Add the trades' legs, and reject any trade whose terms are impossible."""
        raise NotImplementedError


ProductType = TypeVar("ProductType", bound=type[Product])


def register_product(product: ProductType) -> ProductType:
    """A class decorator that makes a product's `name` usable as a `type`."""
    if not is_built_in(product):
        _check_declaration(product)
    _PRODUCTS[product.name] = product
    return product


def is_built_in(product: type[Product]) -> bool:
    return product.__module__.startswith(f"{built_in.__name__}.")


def _check_declaration(product: type[Product]) -> None:
    """A user's type may replace another user's type, as when a notebook's cell is run again."""
    if not (isinstance(product, type) and issubclass(product, Product)):
        raise InputError(f"register_product takes a subclass of Product, not {product!r}")
    name = getattr(product, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
        raise InputError(f"{product.__name__}.name is {name!r}; give it a lower-case name, like 'annuity'")
    for other in products().values():
        # The `type` column is read without regard to underscores.
        if other.name.replace("_", "") == name.replace("_", "") and is_built_in(other):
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
