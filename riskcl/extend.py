"""What a user's own product is written with. See docs/extending.md."""

from riskcl.book.legs import LegKind
from riskcl.instruments.flows.to_legs import Growth, Items, add_formulas, add_payments, add_projections
from riskcl.instruments.product import DISCOUNTING, Product, register_product
from riskcl.instruments.terms.columns import Choice, Date, Number, Rate, Text
from riskcl.instruments.trades import Trades

__all__ = [
    "DISCOUNTING",
    "Choice",
    "Date",
    "Growth",
    "Items",
    "LegKind",
    "Number",
    "Product",
    "Rate",
    "Text",
    "Trades",
    "add_formulas",
    "add_payments",
    "add_projections",
    "register_product",
]
