"""Which columns and cells a portfolio may have."""

import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings, resolve_portfolio, term_columns
from riskcl.instruments.product import COMMON_COLUMNS, products
from riskcl.io.tables.reading import frame_table
from riskcl.market.quoting.quotes import build_market
from tests.oracle import TODAY, market_frame

LEVELS = {"rate/USD": 0.04, "spot/SPX": 5000, "vol/SPX": 0.2}
BOND = {"id": "B", "type": "bond", "quantity": 100, "maturity": "2030-06-30", "coupon": 0.04}
CASH = {"id": "C", "type": "cash", "quantity": 7}
OPTION = {"id": "O", "type": "option", "quantity": 1, "underlying": "SPX", "put_call": "put"}
OPTION |= {"strike": 5000, "expiry": "2026-06-30"}


def resolved(*trades, labels=(), ignore=()):
    faults = Faults()
    market = build_market(frame_table(market_frame(LEVELS), "market", faults), np.datetime64(TODAY))
    holdings = Holdings([frame_table(pd.DataFrame(trades), "book", faults)], {}, labels, ignore)
    portfolio = resolve_portfolio(holdings, market, "USD")
    faults.raise_if_any()
    return portfolio


def values(*trades, **options):
    return resolved(*trades, **options).book.base_values().tolist()


@pytest.mark.parametrize("spelling", [str, str.title])
def test_the_term_of_another_type_can_be_a_label_or_be_ignored(spelling):
    names = [spelling(term) for term in term_columns() - {*COMMON_COLUMNS, *products()["bond"].columns}]
    trade = BOND | dict.fromkeys(names, "Acme")
    assert {"issuer", "side", "index"} <= {name.lower() for name in names}
    assert values(trade, labels=names) == values(trade, ignore=names) == values(BOND)
    assert resolved(trade, labels=names).labels[spelling("issuer")].tolist() == ["Acme"]


@pytest.mark.parametrize("pattern", ["*", "iss*"])
def test_a_pattern_hides_only_the_terms_that_no_row_could_use(pattern):
    assert values(BOND | {"issuer": "Acme"}, ignore=[pattern, "c*"]) == values(BOND)
    with pytest.raises(InputError, match=r"\(id C\), column 'coupon': '0.04' is not used by the type cash"):
        values(BOND, CASH | {"coupon": 0.04}, ignore=[pattern, "c*"])


def test_columns_that_only_look_like_terms():
    usual = dict.fromkeys(["Role", "Settlement Date", "Accrual Date"], "x")
    assert values(BOND | usual, ignore=["*"]) == values(BOND)
    late = BOND | {"start_date": "2027-01-15"}
    twins = late | {"Start Date": "x"}
    assert values(twins, ignore=["Start Date"]) == values(twins, labels=["Start Date"]) == values(late)
    assert values(late) < values(BOND)


def test_a_label_is_still_a_term_where_the_type_uses_it():
    assert values(BOND, CASH | {"coupon": "none"}, labels=["coupon"]) == [*values(BOND), 7]


def test_an_empty_currency_is_labelled_with_the_reporting_one():
    assert resolved(CASH, labels=["Currency"]).labels["Currency"].tolist() == ["USD"]


def test_what_has_matured_needs_no_market_and_may_be_priced_at_zero():
    bond = BOND | {"maturity": "2025-06-30", "price": 0, "currency": "DEM"}
    assert values(bond, OPTION | {"expiry": "2025-06-29", "underlying": "GONE", "price": 0}) == [0, 0]


def test_distressed_terms_are_priced():
    annual = BOND | {"maturity": "2026-06-30", "frequency": 1}
    trades = [{"coupon": 0.95, "spread": 0.9}, {"coupon": "118%", "spread": "150%"}, {"price": 0.5}]
    found = values(*(annual | terms | {"id": number} for number, terms in enumerate(trades)))
    assert found == pytest.approx([195 * np.exp(-0.94), 218 * np.exp(-1.54), 0.5], rel=1e-13)


def test_every_fault_is_listed_with_its_row_column_and_value():
    cases = [
        (BOND | {"id": "0", "price": 0}, "column 'price': '0' must be positive"),
        (BOND | {"id": "1", "price": 99, "spread": 0}, "column 'spread': '0' is given with a price"),
        (BOND | {"id": "2", "type": "bnod"}, "column 'type': 'bnod' is not known (did you mean 'bond'?)"),
        (BOND | {"id": "3", "quantity": None}, "column 'quantity': the cell is empty"),
        (BOND | {"id": "4", "spread_curve": "BBB"}, "column 'spread_curve': 'BBB' needs spread/BBB"),
        (CASH | {"id": "5", "currency": "EUR"}, "column 'currency': 'EUR' cannot be converted to USD"),
        (OPTION | {"id": "6", "spread": 0.01}, "column 'spread': '0.01' is not used by the type option"),
    ]
    with pytest.raises(InputError) as caught:
        values(*(trade for trade, _ in cases), CASH | {"id": "5", "cupon": 0.04})
    for row, (_, words) in enumerate(cases):
        assert f"book, row {row} (id {row}), {words}" in str(caught.value)
    assert "row 7, column 'id': '5' is already used in book, row 5" in str(caught.value)
    assert "column 'cupon': is not a term (did you mean 'coupon'?)" in str(caught.value)


def test_a_common_fault_does_not_hide_a_rare_one():
    with pytest.raises(InputError, match=r"(?s)^501 faults.*\(id O\), column 'strike'.*more$") as caught:
        values(*(BOND | {"id": number, "maturity": "soon"} for number in range(500)), OPTION | {"strike": -1})
    assert len(str(caught.value).splitlines()) < 45
