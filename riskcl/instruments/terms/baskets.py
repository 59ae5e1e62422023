"""The `baskets` table: the bonds that may be delivered into a future, with their conversion factors."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.arrays import Dates, Floats, Ints, Mask, owners, starts_of, take_lists
from riskcl.errors import suggestion
from riskcl.instruments.flows.bond_flows import QUOTE_COLUMNS, BondFlows, with_coupons
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.schedule import FIXED_COUPON_COLUMNS, schedule_columns, schedule_of
from riskcl.instruments.models.yields import Yields, years_to_periods
from riskcl.instruments.terms.columns import Choice, Column, Interest, Number, Spread, Text
from riskcl.instruments.trades import Source, Trades
from riskcl.market.dates import DAY, first_of_month, month_number
from riskcl.market.market import Market

# Each exchange's usual notional coupon, and the decimals of its factors.
_RULES = {"cme": (0.06, 4), "cme_short": (0.06, 4), "eurex": (0.06, 6), "ice": (0.04, 7)}
BASKET_TERMS: Mapping[str, Column] = {
    "basket": Text(required=True),
    "delivery_date": schedule_columns()["maturity"],
    "conversion_rule": Choice(tuple(_RULES)),
    "notional_coupon": Interest(positive=True),
}
_COLUMNS: Mapping[str, Column] = {
    **schedule_columns(),
    **FIXED_COUPON_COLUMNS,
    **{name: column for name, column in QUOTE_COLUMNS.items() if name.startswith("ex_dividend")},
    "bond": Text(),
    "coupon": Interest(required=True, minimum=0),
    "conversion_factor": Number(positive=True),
    "spread": Spread(default=0.0),
}
_LARGEST_FACTOR = 5.0  # more than this is a price per 100


def deliverables(trades: Trades) -> tuple[Rows, Rows]:
    """Each trade's bonds, and what they pay after delivery, for a face of 100. Rejects a bad basket.

    A bond has its `name`, `factor`, `spread`, `accrued` interest at delivery, and its count of `payments`.
    """
    listed, trade, row = _listed(trades)
    schedule = with_coupons(listed, schedule_of(listed))
    listed.reject(
        listed["conversion_factor"] > _LARGEST_FACTOR,
        "conversion_factor",
        "is likely per 100; write it like 0.8357",
    )
    delivery, rule = trades["delivery_date"][trade], trades["conversion_rule"][trade]
    is_computed = np.isnan(listed["conversion_factor"][row])

    def reject(bad: Mask, column: str, problem: str) -> None:
        """In the first future's words, as many may share the row."""
        future = np.full(len(listed), "", object)
        future[row[bad][::-1]] = trades.resolution.ids[trades.instrument[trade[bad][::-1]]]
        listed.reject(future != "", column, lambda at: problem.format(future[at]))

    reject(listed["maturity"][row] <= delivery, "maturity", "is not after the delivery_date of {}")
    reject(listed["start_date"][row] > delivery, "start_date", "is after the delivery_date of {}")
    reject(
        is_computed & (rule == ""), "conversion_factor", "is empty, as is the conversion_rule of {}; give one"
    )
    reject(
        is_computed & (listed["frequency"][row] != np.where(rule == "eurex", 1, 2)),
        "frequency",
        "does not suit the conversion_rule of {}: eurex is for 1, and the others for 2; correct it, or give"
        " the conversion_factor",
    )
    trades.resolution.rejected[trades.instrument[trade[~listed.usable[row]]]] = True

    kept = trades.usable[trade]
    trade, row, delivery = trade[kept], row[kept], delivery[kept]
    schedule = schedule.take(row)
    bonds, owner = BondFlows(listed.take(row), schedule, schedule["rate"]), schedule.owner
    given, computed = bonds.trades["conversion_factor"], _conversion_factors(bonds, trades.take(trade))
    amount = 100 * bonds.bought(delivery)
    paid = amount != 0
    figures = {
        "name": np.where(bonds.trades["bond"] == "", _descriptions(bonds.trades), bonds.trades["bond"]),
        "factor": np.where(np.isnan(given), computed, given),
        "spread": bonds.trades["spread"],
        "accrued": 100 * bonds.accrued(delivery),
        "payments": np.bincount(owner[paid], minlength=len(row)),
    }
    payments = {"payment": schedule.payment[paid], "amount": amount[paid]}
    return Rows(len(trades), trade, figures), Rows(len(trades), trade[owner[paid]], payments)


def _listed(trades: Trades) -> tuple[Trades, Ints, Ints]:
    """The rows of the trades' baskets as bonds, and then each trade with each of its rows."""
    table = trades.resolution.side_tables.get("baskets")
    if table is None or not table.require_columns("basket", "coupon", "maturity"):
        problem = "needs a baskets table, with the columns basket, coupon and maturity; give one"
        trades.reject(np.ones(len(trades), bool), "basket", problem)
        table = trades.table.take(np.zeros(0, np.int64))
    else:
        table.allow_columns("basket", *_COLUMNS)
        table.require_filled("basket")
    names, wanted = table.texts("basket"), trades["basket"]
    trades.reject(
        ~pd.Index(wanted).isin(names),
        "basket",
        lambda at: f"has no row in {table.name}{suggestion(wanted[at], set(names))}; add its bonds",
    )
    is_used = pd.Index(names).isin(wanted)
    rows, (codes, baskets) = table.take(is_used), pd.factorize(names[is_used])
    terms, readable = zip(*(kind.read(rows, name) for name, kind in _COLUMNS.items()), strict=True)
    # A factor may be for the first day of the contract's month, which can be past.
    since = np.append(_contract_months(trades["delivery_date"]), trades.since).min() - DAY
    rejected, each = ~np.logical_and.reduce(readable), np.arange(len(rows))
    resolution = replace(trades.resolution, market=Market(since), rejected=rejected, side_owners={})
    listed = Trades(resolution, each, dict(zip(_COLUMNS, terms, strict=True)), {}, Source(rows, each))
    by_basket = starts_of(np.bincount(codes, minlength=len(baskets) + 1))  # the last is for unknown ones
    starts, places = take_lists(by_basket, pd.Index(baskets).get_indexer(wanted))
    return listed, owners(starts), np.argsort(codes, kind="stable")[places]


def _descriptions(bonds: Trades) -> np.ndarray:
    pairs = zip(bonds["coupon"].tolist(), bonds["maturity"].tolist(), strict=True)
    return np.array([f"{100 * coupon:g}% {maturity}" for coupon, maturity in pairs], object)


def _contract_months(delivery: Dates) -> Dates:
    """The first day of each. They are quarterly, and some contracts deliver until early in the next month."""
    month = month_number(delivery)
    return first_of_month(month - (month + 1) % 3)


def _conversion_factors(bonds: BondFlows, futures: Trades) -> Floats:
    """A clean price at the notional coupon. `futures` has each bond's."""
    rule, schedule, terms = futures["conversion_rule"], bonds.schedule, bonds.trades
    usual, decimals = np.array([_RULES.get(name, (np.nan, 0)) for name in rule]).reshape(-1, 2).T
    rate = np.where(np.isnan(futures["notional_coupon"]), usual, futures["notional_coupon"])
    month = _contract_months(futures["delivery_date"])
    date = np.where(rule == "eurex", futures["delivery_date"], month)
    years = years_to_periods(schedule, date, "street")
    flows = Yields.of(terms["frequency"], schedule.owner, years, bonds.bought(date), "compound")
    exact = flows.prices(rate) - bonds.accrued(date)

    # CME counts the bond's life in whole months, or whole quarters.
    months = month_number(terms["maturity"]) - month_number(month)
    periods, broken = np.divmod(months - months % 3 * (rule == "cme"), 6)
    half, last = terms["coupon"] / 2, (1 + rate / 2) ** -periods
    dirty = (half + last + terms["coupon"] / rate * (1 - last)) * (1 + rate / 2) ** (-broken / 6)
    factor = np.where(np.isin(rule, ("cme", "cme_short")), dirty - half * (1 - broken / 6), exact)
    return np.rint(factor * 10**decimals) / 10**decimals
