import datetime

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from riskcl import InputError
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings, resolve_portfolio
from riskcl.io.tables.reading import frame_table
from riskcl.market.quoting.quotes import build_market
from tests.oracle import (
    ACCURACY,
    ACT_365,
    TODAY,
    Scenario,
    assert_matches,
    engine_of,
    market_frame,
    ql_date,
    random_shocks,
)

LEVELS = {
    **{"rate/EUR/1Y": 0.02, "rate/EUR/10Y": 0.028, "rate/EUR/30Y": 0.03, "rate/USD": 0.04, "fx/EURUSD": 1.1},
    **{"inflation/CPI/1Y": 0.012, "inflation/CPI/5Y": 0.018, "inflation/CPI/20Y": 0.022},
}
FACTORS = [
    "rate/EUR/2Y",
    "rate/EUR/20Y",
    "inflation/CPI",
    "inflation/CPI/2Y",
    "inflation/CPI/10Y",
    "fx/EURUSD",
]
MONTHS = pd.date_range("2014-01-01", "2025-04-01", freq="MS")
HISTORY = 100 * np.exp(np.cumsum(np.random.default_rng(0).normal(0.001, 0.004, len(MONTHS))))
FIXINGS = pd.DataFrame({"index": "CPI", "date": MONTHS, "value": HISTORY})
INTERPOLATIONS = {"daily": ql.CPI.Linear, "monthly": ql.CPI.Flat}


def cpi(scenario):
    """QuantLib's index, on an annually compounded curve with a node in every month."""
    curve, latest = scenario.curve("inflation/CPI"), ql_date(MONTHS[-1])
    dates = [latest + ql.Period(months, ql.Months) for months in range(420)]
    times = [max(date - latest, 1) / 365 for date in dates]
    rates = [curve.discount(time) ** (-1 / time) - 1 for time in times]
    projection = ql.ZeroInflationCurve(scenario.today, dates, rates, ql.Monthly, ACT_365)
    region, lag = ql.CustomRegion("Test", "T"), ql.Period(1, ql.Months)
    handle = ql.ZeroInflationTermStructureHandle(projection)
    index = ql.ZeroInflationIndex("CPI", region, False, ql.Monthly, lag, ql.EURCurrency(), handle)
    index.addFixings([ql_date(month) for month in MONTHS], HISTORY.tolist(), True)
    return index


def reference(index, trade, date):
    lag = ql.Period(trade["lag_months"], ql.Months)
    return ql.CPI.laggedFixing(index, ql_date(date), lag, INTERPOLATIONS[trade["interpolation"]])


def random_trades(kind, count, random):
    for number in range(count):
        yield {
            "id": f"T{number}",
            "type": kind,
            "currency": "EUR",
            "quantity": random.choice([-1e6, 2e6]),
            "index": "CPI",
            "lag_months": int(random.choice([2, 3, 8])),
            "interpolation": str(random.choice(list(INTERPOLATIONS))),
        }


def day(days):
    return TODAY + datetime.timedelta(int(days))


def bond_value(trade, index, curve):
    """QuantLib's bond, and the floor on its principal by hand."""
    schedule = ql.Schedule(
        *(
            ql_date(trade["start_date"]),
            ql_date(trade["maturity"]),
            ql.Period(12 // trade["frequency"], ql.Months),
        ),
        *(ql.NullCalendar(), ql.Unadjusted, ql.Unadjusted, ql.DateGeneration.Backward, True),
    )
    base = trade.get("base_index") or reference(index, trade, trade["start_date"])
    terms = base, ql.Period(trade["lag_months"], ql.Months), index, INTERPOLATIONS[trade["interpolation"]]
    day_count = ql.ActualActual(ql.ActualActual.ISMA)
    bond = ql.CPIBond(0, 1.0, False, *terms, schedule, [trade["coupon"]], day_count, ql.Unadjusted)
    bond.setPricingEngine(ql.DiscountingBondEngine(curve))
    shortfall = max(1 - reference(index, trade, trade["maturity"]) / base, 0) * (
        trade["principal_floor"] == "yes"
    )
    real = ql.FixedRateBond(0, 100.0, schedule, [trade["coupon"]], day_count, ql.Unadjusted)
    value = bond.NPV() + shortfall * curve.discount(ql_date(trade["maturity"]))
    return value, real.accruedAmount(), reference(index, trade, TODAY) / base


def random_bonds(count):
    random = np.random.default_rng(1)
    for number, trade in enumerate(random_trades("inflation_bond", count, random)):
        trade |= {
            "start_date": day(-random.integers(400, 3000)),
            "maturity": day(random.integers(1, 60 if number % 5 == 0 else 9000)),
            "coupon": random.uniform(0, 0.03),
            "frequency": int(random.choice([1, 2])),
            "principal_floor": "yes" if number % 4 else "no",
        }
        yield trade | ({"base_index": HISTORY[-1] * random.uniform(0.9, 1.3)} if number % 2 else {})


def test_bonds_match_quantlib(precision):
    trades = [trade | {"spread": 0.003} for trade in random_bonds(40)]

    def value_all(scenario):
        index, curve = cpi(scenario), scenario.curve("rate/EUR", spread=0.003)
        values = [t["quantity"] * scenario.fx("EUR") * bond_value(t, index, curve)[0] for t in trades]
        return [(value, abs(value)) for value in values]

    engine, shocks = engine_of(trades, LEVELS, precision, fixings=FIXINGS), random_shocks(FACTORS, 8, 2)
    shocks.loc[1, "inflation/CPI"] = -0.05
    assert_matches(engine, LEVELS, shocks, value_all, ACCURACY[precision])


def test_a_real_clean_price_gives_back_its_spread():
    trades, scenario = list(random_bonds(20)), Scenario(LEVELS, {})
    index, curve = cpi(scenario), scenario.curve("rate/EUR", spread=0.007)
    for trade in trades:
        value, accrued, ratio = bond_value(trade, index, curve)
        trade["price"] = 100 * value / ratio - accrued
    assert notes_of(trades, FIXINGS, TODAY)["spread"] == pytest.approx(0.007, abs=1e-11)


def test_swaps_match_quantlib(precision):
    random = np.random.default_rng(3)
    trades = list(random_trades("inflation_swap", 30, random))
    for trade in trades:  # about half start so late that their base index is projected
        start = pd.Timestamp(day(random.integers(-700, 700)))
        maturity = start + pd.DateOffset(years=int(random.integers(2, 25)))
        trade |= {"start_date": start, "maturity": maturity, "fixed_rate": random.uniform(0, 0.04)}
        trade["calendar"] = "TARGET"

    def value_all(scenario):
        index, curve = cpi(scenario), scenario.curve("rate/EUR")
        for trade in trades:
            dates = ql_date(trade["start_date"]), ql_date(trade["maturity"])
            swap = ql.ZeroCouponInflationSwap(
                *(ql.Swap.Receiver, 1.0, *dates, ql.TARGET(), ql.ModifiedFollowing),
                *(ql.Thirty360(ql.Thirty360.BondBasis), trade["fixed_rate"], index),
                *(ql.Period(trade["lag_months"], ql.Months), INTERPOLATIONS[trade["interpolation"]]),
            )
            swap.setPricingEngine(ql.DiscountingSwapEngine(curve))
            units = trade["quantity"] * scenario.fx("EUR")
            yield units * swap.NPV(), abs(units) * max(1, abs(swap.legNPV(0)) + abs(swap.legNPV(1)))

    engine = engine_of(trades, LEVELS, precision, fixings=FIXINGS)
    assert_matches(
        engine, LEVELS, random_shocks(FACTORS, 8, 4), lambda s: list(value_all(s)), ACCURACY[precision]
    )


def test_indexed_cashflows_match_quantlib(precision):
    random = np.random.default_rng(5)
    lagged = [trade | {"base_index": 104.5} for trade in random_trades("cashflows", 6, random)]
    common = {"type": "cashflows", "currency": "EUR", "quantity": 2}
    trades = [*lagged, {"id": "real", "index": "CPI", **common}, {"id": "nominal", **common}]
    flows = [(day(days), random.uniform(0, 2)) for days in (1, 20, *random.integers(30, 12_000, 30))]
    rows = pd.DataFrame(
        [(t["id"], *flow) for flow in flows for t in trades], columns=["id", "date", "amount"]
    )

    def value_all(scenario):
        index, curve, prices = cpi(scenario), scenario.curve("rate/EUR"), scenario.curve("inflation/CPI")
        ratios = [lambda date, trade=trade: reference(index, trade, date) / 104.5 for trade in lagged]
        ratios += [lambda date: 1 / prices.discount(ql_date(date)), lambda date: 1]
        for trade, ratio in zip(trades, ratios, strict=True):
            value = sum(amount * ratio(date) * curve.discount(ql_date(date)) for date, amount in flows)
            yield trade["quantity"] * scenario.fx("EUR") * value, abs(trade["quantity"]) * value

    engine = engine_of(trades, LEVELS, precision, fixings=FIXINGS, cashflows=rows)
    assert_matches(
        engine, LEVELS, random_shocks(FACTORS, 6, 6), lambda s: list(value_all(s)), ACCURACY[precision]
    )


BOND = {"id": "B", "type": "inflation_bond", "quantity": 100, "index": "CPI", "base_index": 100}


def test_published_values_take_no_shock_and_later_rows_are_not_used():
    future = pd.DataFrame(
        {"index": "CPI", "date": pd.to_datetime(["2025-06-01", "2025-07-01"]), "value": 500.0}
    )
    trades = [BOND | {"maturity": "2025-07-01"}, BOND | {"id": "C", "maturity": "2025-10-01"}]
    engine = engine_of(trades, LEVELS, fixings=pd.concat([FIXINGS, future], ignore_index=True))
    growth = [np.exp(-0.04 / 365), np.exp((0.012 * 91 - 0.04 * 93) / 365)]
    assert engine.base_values.to_numpy() == pytest.approx(HISTORY[-1] * np.array(growth), rel=1e-13)
    pnl = engine.revalue(pd.DataFrame({"inflation/CPI": [0.01]})).iloc[0]
    assert pnl["B"] == 0 and pnl["C"] == pytest.approx(engine.base_values["C"] * np.expm1(0.01 * 91 / 365))


def notes_of(trades, fixings, today):
    faults = Faults()
    market = build_market(frame_table(market_frame(LEVELS), "market", faults), np.datetime64(today, "D"))
    tables = [frame_table(pd.DataFrame(trades), "portfolio", faults)]
    portfolio = resolve_portfolio(
        Holdings(tables, {"fixings": frame_table(fixings, "f", faults)}), market, "USD"
    )
    faults.raise_if_any()
    return {"value": portfolio.book.base_values()} | {
        name: parts[0][1] for name, parts in portfolio.notes.items()
    }


@pytest.fixture(scope="module")
def treasury_cpi(shared):
    """The daily reference CPI, and the monthly index: that of the first day three months later."""
    daily = pd.read_csv(shared / "data/treasury/RefCPI.csv", parse_dates=["date"]).set_index("date")["refCpi"]
    firsts = daily[daily.index.day == 1]
    months = firsts.index - pd.DateOffset(months=3)
    return daily, pd.DataFrame({"index": "CPI", "date": months, "value": firsts.to_numpy()})


TIPS = BOND | {"principal_floor": "yes", "index_decimals": 5}


def test_the_treasurys_worked_examples(shared, treasury_cpi):
    for case in pd.read_csv(shared / "data/reference/cfr356_tips.csv").itertuples():
        terms = {"start_date": case.dated_date, "maturity": case.maturity, "coupon": case.coupon_pct / 100}
        trade = TIPS | terms | {"base_index": case.base_cpi, "price": case.real_clean_price}
        found = notes_of([trade], treasury_cpi[1], case.settlement)
        assert found["index ratio at settlement"] == pytest.approx(case.index_ratio, abs=1e-12)
        assert found["accrued interest per 100"] == pytest.approx(case.real_accrued, abs=5e-7)
        assert found["value"] == pytest.approx(case.settlement_amount, abs=1e-6)  # two parts, each rounded


def test_every_days_reference_cpi_and_every_notes_base_cpi(shared, treasury_cpi):
    daily, monthly = treasury_cpi
    notes = pd.read_csv(shared / "data/treasury/TipsRef.csv", parse_dates=["datedDate"])
    published = pd.concat([daily, notes.set_index("datedDate")["baseCpi"]]).sort_index()[
        "1998-05-01":"2026-08-01"
    ]
    trades = pd.DataFrame({**TIPS, "id": range(len(published)), "start_date": published.index})
    found = notes_of(trades.assign(base_index=np.nan, maturity="2026-09-01"), monthly, "2026-08-15")
    assert found["base index"] == pytest.approx(published.to_numpy(), abs=1e-9)


SWAP = BOND | {"type": "inflation_swap", "start_date": "2025-01-15", "fixed_rate": 0.02}


@pytest.mark.parametrize(
    ("terms", "fixings", "words"),
    [
        (BOND, None, "give a fixings table"),
        (BOND, FIXINGS.assign(index="CPIU"), "has no value in fixings .did you mean 'CPIU'"),
        (BOND, FIXINGS.drop(index=len(FIXINGS) - 2), "needs the fixing of CPI on 2025-03-01"),
        (BOND, FIXINGS[:-8], "ends in fixings with 2024-08"),
        (BOND, FIXINGS.assign(value=0.0), "is not positive"),
        (BOND, pd.concat([FIXINGS, FIXINGS.assign(date=MONTHS + pd.Timedelta(days=1))]), "one a month"),
        (BOND | {"index": "RPI"}, FIXINGS, "needs inflation/RPI"),
        (BOND | {"base_index": None}, FIXINGS, "give it, or a start_date"),
        (BOND | {"base_index": None, "start_date": "2026-01-15"}, FIXINGS, "not published yet"),
        (BOND | {"price": 100, "spread": 0.01}, FIXINGS, "keep one"),
        (SWAP | {"start_date": "2031-01-01"}, FIXINGS, "is not after the start_date"),
        (SWAP | {"day_count": "ACT/ACT ICMA"}, FIXINGS, "needs coupon periods"),
        (SWAP | {"base_index": None, "start_date": "2010-01-15"}, FIXINGS, "fixing of CPI on 2009-10-01"),
    ],
)
def test_bad_terms_name_the_trade(terms, fixings, words):
    with pytest.raises(InputError, match=f"id B.*{words}"):
        engine_of([terms | {"maturity": "2030-01-15"}], LEVELS, fixings=fixings)


@pytest.mark.parametrize("terms", [{"base_index": 100}, {"index": "CPI", "lag_months": 2}])
def test_cashflows_refuse_index_terms_that_would_do_nothing(terms):
    rows = pd.DataFrame({"id": ["C"], "time": 1, "amount": 1})
    with pytest.raises(InputError, match=r"id C.*needs a"):
        engine_of([{"id": "C", "type": "cashflows", "quantity": 1, **terms}], LEVELS, cashflows=rows)


def test_matured_trades_are_worth_zero_and_need_no_fixings():
    trades = [BOND | {"maturity": TODAY}, SWAP | {"id": "S", "maturity": TODAY}]
    assert engine_of(trades, LEVELS).base_values.tolist() == [0, 0]


def test_a_price_is_indexed_at_its_settlement_date():
    terms = {"maturity": "2030-01-15", "coupon": 0.02, "price": 101, "settlement_days": 2, "calendar": "US"}
    found = notes_of([BOND | terms | {"lag_months": 4}], FIXINGS, TODAY)  # settles on 2 July
    ratio = (HISTORY[-2] + (HISTORY[-1] - HISTORY[-2]) / 31) / 100
    discount = np.exp(-(0.04 + found["spread"]) * 2 / 365)
    assert found["value"] == pytest.approx((101 + 168 / 181) * ratio * discount, rel=1e-12)
