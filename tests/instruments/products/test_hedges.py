"""FRAs, rate futures and bond futures: today, at a horizon, on paths, and in whole jobs."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from riskcl.explain import explain
from riskcl.extend import Product, add_payments, register_product
from riskcl.instruments import product
from tests import history_jobs
from tests.exposure.jobs import run_job
from tests.exposure.test_given_paths import DATES, OnPath
from tests.horizon.ageing_oracle import START, WAYS, aged_engine, assert_aged
from tests.instruments.rates_oracle import FACTORS, FIXINGS, LEVELS, PAST_RATES, noted
from tests.oracle import ACCURACY, Scenario, assert_matches, engine_of, ql_date, random_shocks

SHOCKS = 2 * random_shocks(FACTORS, 5, seed=1)
TARGET, SOFR = ql.TARGET(), ql.UnitedStates(ql.UnitedStates.SOFR)
PAST = {name: FIXINGS[FIXINGS["index"] == name].set_index("date")["value"] for name in PAST_RATES}

FRA = {"type": "fra", "index": "TERM", "fixed_rate": 0.044, "calendar": "TARGET"}
FRAS = [  # enough of them to share nodes; the first is fixed already
    FRA
    | {"id": f"F{number}", "quantity": 1e6 * (-1) ** number, "currency": ["USD", "EUR"][number % 9 == 4]}
    | {"start_date": start.ISO(), "maturity": (start + ql.Period(3 + 3 * (number % 2), ql.Months)).ISO()}
    for number, start in enumerate(START + 1 + 17 * number for number in range(56))
]
TERM = {"type": "rate_future", "multiplier": 2500, "index": "TERM", "index_tenor": "3M", "calendar": "TARGET"}
NIGHT = TERM | {"index": "NIGHT", "index_tenor": "ON", "calendar": "US-SOFR"}
MONTH = NIGHT | {"multiplier": 4167, "averaging": "simple"}
RATE_FUTURES = [
    TERM | {"id": "U25", "quantity": 40, "start_date": "2025-09-17", "strike": 95.5, "currency": "EUR"},
    TERM | {"id": "Z26", "quantity": -9, "start_date": "2026-12-16", "strike": 95.9, "spread": 3e-4},
    NIGHT
    | {"id": "begun", "quantity": 7, "start_date": "2025-06-18", "maturity": "2025-09-17", "strike": 99},
    NIGHT | {"id": "Z25", "quantity": -5, "start_date": "2025-12-17", "maturity": "2026-03-18", "strike": 99},
    MONTH | {"id": "June", "quantity": 3, "start_date": "2025-06-01", "maturity": "2025-07-01", "strike": 99},
    MONTH
    | {"id": "March", "quantity": 3, "start_date": "2026-03-01", "maturity": "2026-04-01", "strike": 99},
]
BASKETS = pd.DataFrame(
    [
        ("TY", "short", 0.04625, "2032-11-15", 0.9256, 0),
        ("Bund", "", 0.026, "2035-08-15", 0.7594, 0),
        ("TY", "middle", 0.035, "2034-02-28", 0.8395, 2e-4),
        ("TY", "long", 0.0425, "2035-11-15", 0.8625, -1e-4),
        ("Bund", "", 0.0, "2034-02-15", 0.6100, 0),
    ],
    columns=["basket", "bond", "coupon", "maturity", "conversion_factor", "spread"],
).assign(frequency=lambda rows: np.where(rows["basket"] == "TY", 2, 1))
TY = {"id": "TY", "type": "bond_future", "quantity": -20, "multiplier": 1000, "basket": "TY", "strike": 110}
TY |= {"delivery_date": "2025-09-30"}
BOND_FUTURES = [
    TY,
    TY | {"id": "later", "delivery_date": "2026-06-30", "spread_curve": "BBB", "spread": 0.001},
    TY | {"id": "Bund", "basket": "Bund", "currency": "EUR", "delivery_date": "2026-06-10", "strike": 130},
]
STRIP = [
    TERM | {"id": f"S{week}", "quantity": 10, "start_date": (START + 9 + 28 * week).ISO(), "strike": 96}
    for week in range(50)
]
HEDGES, TABLES = [*FRAS, *STRIP, *RATE_FUTURES, *BOND_FUTURES], {"fixings": FIXINGS, "baskets": BASKETS}


def seen(market, date):
    """The market of that date, or the present one if the date is to come."""
    return market.on(min(date, market.today)) if hasattr(market, "on") else market


def term_index(curve):
    conventions = TARGET, ql.ModifiedFollowing, True, ql.Actual360()
    return ql.IborIndex("hedged", ql.Period("3M"), 2, ql.USDCurrency(), *conventions, curve)


def fra(row, market, keeps_cash=True):
    start, end = (TARGET.adjust(ql_date(row[at]), ql.ModifiedFollowing) for at in ("start_date", "maturity"))
    if (fixing := TARGET.advance(start, -2, ql.Days)) < START:
        rate, years = PAST["TERM"][fixing.ISO()], (end - start) / 360
        amount = years * (rate - row["fixed_rate"]) / (1 + years * rate)
    else:
        index = term_index(seen(market, fixing).curve("rate/TERM"))
        amount = ql.ForwardRateAgreement(index, start, end, ql.Position.Long, row["fixed_rate"], 1).amount()
    if start <= market.today:
        return amount * keeps_cash
    return amount * seen(market, start).curve(f"rate/{row['currency']}").discount(start)


def rate_future(row, market):
    start = ql_date(row["start_date"])
    if row["index_tenor"] != "ON":
        fixing = TARGET.advance(start, -2, ql.Days)
        rate = term_index(seen(market, fixing).curve("rate/TERM")).fixing(fixing, True)
        return 100 * (1 - rate - row.get("spread", 0) * (fixing > market.today))
    end, day, earned = ql_date(row["maturity"]), SOFR.adjust(start, ql.Preceding), []
    while day < end:
        until = SOFR.advance(day, 1, ql.Days)
        if day < START:
            rate = PAST["NIGHT"][day.ISO()]
        else:
            rate = seen(market, day).curve("rate/NIGHT").forwardRate(day, until, ql.Actual360(), 0).rate()
        earned.append(rate * (min(until, end) - max(day, start)) / 360)
        day = until
    interest = sum(earned) if "averaging" in row else np.prod(np.add(earned, 1)) - 1
    return 100 * (1 - interest * 360 / (end - start))


def delivered(row, market):
    """Each bond's forward price over its factor."""
    prices, delivery = {}, ql_date(row["delivery_date"])
    names = [f"rate/{row.get('currency', 'USD')}", *["spread/BBB"] * ("spread_curve" in row)]
    for bond in BASKETS[BASKETS["basket"] == row["basket"]].itertuples():
        curve = seen(market, delivery).curve(*names, spread=row.get("spread", 0) + bond.spread)
        tenor = ql.Period(12 // bond.frequency, ql.Months)
        dates = ql.MakeSchedule(START - 400, ql_date(bond.maturity), tenor, backwards=True, endOfMonth=True)
        basis = ql.ActualActual(ql.ActualActual.ISMA)
        fixed = ql.FixedRateBond(0, 100, dates, [bond.coupon], basis, ql.Unadjusted)
        price = ql.BondFunctions.cleanPrice(fixed, curve.currentLink(), delivery)
        prices[bond.bond or bond.maturity] = price / bond.conversion_factor
    return prices


def value_all(market):
    values = []
    for row in HEDGES:
        units = (
            row["quantity"]
            * row.get("multiplier", 1)
            * seen(market, market.today).fx(row.get("currency", "USD"))
        )
        if row["type"] == "fra":
            values.append((units * fra(row, market), abs(units)))
        else:
            price = rate_future(row, market) if "index" in row else min(delivered(row, market).values())
            values.append((units * (price - row["strike"]), 100 * abs(units)))
    return values


def test_values_and_shocks_match_quantlib(precision):
    engine = engine_of(HEDGES, LEVELS, precision, **TABLES)
    assert_matches(engine, LEVELS, SHOCKS, value_all, ACCURACY[precision])
    prices = [delivered(TY, Scenario(LEVELS, shock)) for _, shock in SHOCKS.iterrows()]
    cheapest = [min(each, key=each.get) for each in prices]
    assert len(set(cheapest)) > 1 and noted(engine, "cheapest to deliver")["TY"] == cheapest[0]


def test_overnight_futures_are_quantlibs():
    prices = engine_of(RATE_FUTURES, LEVELS, fixings=FIXINGS).analytics()["price"]
    curve = Scenario(LEVELS, {}).curve("rate/NIGHT")
    index = ql.OvernightIndex("hedged night", 0, ql.USDCurrency(), SOFR, ql.Actual360(), curve)
    for date, rate in PAST["NIGHT"].tail(40).items():
        if SOFR.isBusinessDay(ql_date(date)):
            index.addFixing(ql_date(date), rate)
    for row in RATE_FUTURES[2:]:
        averaging = ql.RateAveraging.Simple if "averaging" in row else ql.RateAveraging.Compound
        dates = ql_date(row["start_date"]), ql_date(row["maturity"])
        theirs = ql.OvernightIndexFuture(index, *dates, ql.QuoteHandle(), averaging).NPV()
        assert prices[row["id"]] == pytest.approx(theirs, abs=1e-10), row["id"]


@pytest.mark.parametrize(("curves", "precision"), WAYS)
def test_they_age(curves, precision):
    engine = aged_engine(HEDGES, LEVELS, curves, precision, **TABLES)
    assert_aged(engine, LEVELS, SHOCKS[:3], curves, value_all, precision)


def test_on_paths_a_fra_is_fixed_and_paid_and_futures_are_settled(threads, tmp_path):
    shocks, trades = SHOCKS[1:], [*FRAS[:40:3], RATE_FUTURES[0], RATE_FUTURES[5], TY]
    sections = '[scenarios]\nfile = "paths.csv"\nunshocked = ["*"]\n[compute]\nprecision = "double"\n'
    paths = shocks.assign(scenario="a", date=DATES)
    results = run_job(
        threads, tmp_path, trades, sections, LEVELS, False, "cube = true", paths=paths, **TABLES
    )
    today = engine_of(trades, LEVELS, **TABLES).base_values
    assert results.value[:, 0, 0] == pytest.approx(today.to_numpy(), abs=1e-4)
    for at, date in enumerate(DATES, 1):
        market = OnPath(LEVELS, shocks, ql_date(date))
        fras = [row["quantity"] * market.fx(row["currency"]) * fra(row, market, False) for row in trades[:-3]]
        assert results.value[:, at, 0] == pytest.approx([*fras, 0, 0, 0], abs=1e-4)


def test_a_price_is_met_and_gains_run_from_it_unless_there_is_a_strike():
    quoted = [RATE_FUTURES[0] | {"price": 95.7}, TY | {"price": 111.5}]
    unstruck = [row | {"id": f"{row['id']} today", "strike": None} for row in quoted]
    engine = engine_of([*quoted, *unstruck], LEVELS, **TABLES)
    assert engine.base_values.tolist() == pytest.approx([40 * 2500 * 0.2 * 1.17, -30_000, 0, 0], abs=1e-6)
    assert min(
        delivered(TY | {"spread": engine.analytics()["spread"]["TY"]}, Scenario(LEVELS, {})).values()
    ) == (pytest.approx(111.5))
    # By the horizon both have settled, the first at its fixing alone.
    time = aged_engine([*quoted, *unstruck], LEVELS, "forward", "single", **TABLES)._portfolio.book.time_pnl()
    gain = rate_future(RATE_FUTURES[0], Scenario(LEVELS, {})) - 95.7
    assert time[2] == pytest.approx(40 * 2500 * gain * 1.17, rel=0.05) and abs(time[3]) < 1e-6


LONG_FIRST = {"start_date": "2022-07-08", "first_coupon_date": "2023-08-15"}


# The exchanges' factors, as the tests of OpenGamma Strata (BondFuturesUtilsTest) and rateslib have them.
@pytest.mark.parametrize(
    ("rule", "delivery", "coupon", "maturity", "factor", "terms"),
    [
        ("cme_short", "2009-01-06", 0.015, "2010-10-31", 0.9229, {}),
        ("cme_short", "2009-03-31", 0.01125, "2012-01-15", 0.8747, {}),
        ("cme_short", "2008-12-31", 0.0275, "2013-10-31", 0.8653, {}),
        ("cme", "2008-12-31", 0.0375, "2018-11-15", 0.8357, {}),
        ("cme", "2008-12-01", 0.045, "2038-05-15", 0.7943, {}),
        ("eurex", "2022-09-12", 0.005, "2028-02-15", 0.751436, {}),
        ("eurex", "2022-09-12", 0.017, "2032-08-15", 0.685182, LONG_FIRST),
        ("eurex", "2023-03-10", 0.0125, "2048-08-15", 0.565991, {"notional_coupon": 0.04}),
        ("ice", "2023-06-30", 0.0425, "2032-06-07", 1.0187757, {"calendar": "UK", "ex_dividend_days": 6}),
        ("ice", "2023-06-30", 0.00875, "2033-07-31", 0.7410593, {"calendar": "UK", "ex_dividend_days": 6}),
        ("ice", "2022-09-30", 0.01, "2024-04-22", 0.9682306, {"notional_coupon": 0.03}),
    ],
)  # fmt: skip
def test_conversion_factors_are_the_exchanges(rule, delivery, coupon, maturity, factor, terms):
    bond = {
        "basket": "TY",
        "coupon": coupon,
        "maturity": maturity,
        "frequency": 2 - (rule == "eurex"),
        **terms,
    }
    own = {
        "conversion_rule": rule,
        "delivery_date": delivery,
        "notional_coupon": bond.pop("notional_coupon", None),
    }
    engine = engine_of([TY | own], {"rate/USD": 0.03}, today=delivery, baskets=pd.DataFrame([bond]))
    assert noted(engine, "conversion factor")["TY"] == factor


@pytest.mark.parametrize(
    ("trade", "baskets", "words"),
    [
        (TY, None, "'basket': 'TY' needs a baskets table"),
        (TY | {"basket": "TYY"}, BASKETS, "has no row in baskets .did you mean 'TY'"),
        (TY, BASKETS.drop(columns="conversion_factor"), "is empty, as is the conversion_rule of TY"),
        (TY, BASKETS.assign(conversion_factor=92.5), "'conversion_factor': '92.5' is likely per 100"),
        (TY, BASKETS.assign(maturity="2025-08-15"), "is not after the delivery_date of TY"),
        (TY, BASKETS.assign(coupon="high"), "'high' is not a number"),
        (TY | {"conversion_rule": "eurex"}, BASKETS.assign(conversion_factor=None), "does not suit"),
        (TY | {"price": 1.105}, BASKETS, "is a price per 100"),
        (TY | {"price": 1105}, BASKETS, "is far from what the basket gives"),
        (RATE_FUTURES[0] | {"strike": 0.045}, None, "is a price per 100"),
        (RATE_FUTURES[2] | {"maturity": None}, None, "'maturity'.* give the day after the last"),
        (RATE_FUTURES[2], None, "needs the fixing of NIGHT on 2025-06-18"),
        (FRAS[0], None, "needs the fixing of TERM on 2025-06-27"),
        (FRAS[1] | {"maturity": "2025-07-10"}, None, "is not after the start_date"),
    ],
)
def test_bad_terms_are_named(trade, baskets, words):
    with pytest.raises(riskcl.InputError, match=words):
        engine_of([trade], LEVELS, baskets=baskets)


def test_a_contracts_size_or_a_tick_as_the_multiplier_is_doubted():
    trades = [TY, TY | {"id": "size", "multiplier": 1e5}, RATE_FUTURES[0] | {"multiplier": 25}]
    trades += [TY | {"id": "yen", "multiplier": 1e6, "currency": "JPY"}]
    engine = engine_of(trades, {**LEVELS, "rate/JPY": 0.01, "fx/USDJPY": 150}, baskets=BASKETS)
    [warning] = engine.analytics().attrs["warnings"]
    assert "value of one whole point" in warning and warning.endswith(": size, U25")


def test_those_that_have_ended_are_worth_nothing():
    engine = engine_of([FRAS[1], RATE_FUTURES[0], RATE_FUTURES[2], TY], LEVELS, today="2025-10-01")
    assert (
        not engine.base_values.any()
        and "4 instruments are matured" in engine.analytics().attrs["warnings"][0]
    )


def test_a_users_own_type_of_one_of_these_names_still_works(monkeypatch):
    monkeypatch.setattr(product, "_PRODUCTS", dict(product.products()))

    @register_product
    class Own(Product):
        name = "fra"

        def resolve(self, trades):
            add_payments(trades, np.arange(1), np.zeros(1), trades["quantity"], trades.discounting())

    engine = engine_of([{"id": "own", "type": "fra", "quantity": 7}], LEVELS)
    assert engine.base_values.tolist() == [7]
    monkeypatch.undo()
    assert engine._portfolio.contracts.unknown_types == ["fra"]


def test_a_job_is_explained_backtested_and_attributed(threads, tmp_path):
    days = history_jobs.DATES
    trades = [
        FRA | {"id": "fra", "quantity": 1e8, "start_date": days[53], "maturity": "2024-06-14"},
        NIGHT | {"id": "night", "quantity": 90, "start_date": days[45], "maturity": days[54], "strike": 96},
        TY | {"delivery_date": "2024-06-28"},
    ]
    stock = {"id": "stock", "type": "future", "quantity": 50, "underlying": "ACME", "expiry": "2024-06-21"}
    late = NIGHT | {"id": "late", "quantity": 9, "start_date": "2024-06-19", "maturity": "2024-09-18"}
    struck = [stock | {"strike": 90}, late | {"strike": 96}, trades.pop()]
    trades += [*struck, *(each | {"id": f"{each['id']} settled", "strike": None} for each in struck)]
    book = pd.DataFrame(trades).replace({"index": {"TERM": "USD", "NIGHT": "USD"}})
    files = {
        "portfolio.csv": book.assign(book=list("abcdefgh")),
        "fixings.csv": pd.DataFrame({"index": "USD", "date": days, "value": 0.04}),
        "baskets.csv": BASKETS,
    }
    keys = 'fixings = "fixings.csv"\nbaskets = "baskets.csv"'

    def job(day):
        texts = {name: table.to_csv(index=False) for name, table in files.items()}
        return history_jobs.history_job(tmp_path / day, files=texts, date=day, portfolio=keys)

    earlier, later = (riskcl.run(job(day), client=threads) for day in (days[50], days[56]))
    for number, name in enumerate(earlier.instrument):
        found = explain(job(days[50]), name, "3")
        assert found["legs"]["value"].sum() == pytest.approx(earlier.base_value[number], abs=1e-6)
        assert found["legs"]["pnl"].sum() == pytest.approx(earlier.group_pnl[number, 3], rel=1e-3)
    assert found["figures"]["cheapest to deliver"] in set(BASKETS["bond"])

    value = earlier.attribute(later).value
    assert value[["trades", "residual"]].abs().max(axis=None) < 1e-6
    years = (pd.Timestamp("2024-06-14") - pd.Timestamp(days[53])).days / 360
    assert value.loc["fra", "cash"] == pytest.approx(1e8 * years * 0.004 / (1 + 0.04 * years))
    assert value.loc["TY", "rates"] == pytest.approx(later.base_value[4] - earlier.base_value[4], rel=0.2)
    for name in ("stock", "late", "TY"):
        own, gains = value.loc[f"{name} settled"], value.loc[name].drop("cash")
        assert own.drop("cash").tolist() == pytest.approx(gains.tolist(), abs=1e-6)
        assert own["cash"] == pytest.approx(-gains.sum()) and abs(own["rates"]) > 0.1

    tested = riskcl.backtest(job(days[50]), start=days[50], end=days[56], client=threads)
    tested = tested[tested["confidence"] == 0.9].set_index(["date", "group"])["value_at_risk"]
    for day, results in ((days[50], earlier), (days[56], later)):
        assert tested[day, "total"] == pytest.approx(results.value_at_risk[1])
