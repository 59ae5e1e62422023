"""Products on rates, credit and inflation, against QuantLib on the horizon's date."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from tests.horizon.ageing_oracle import HORIZON, START, WAYS, aged_engine, assert_aged
from tests.instruments import rates_oracle as rates
from tests.instruments.products import test_callable as callables
from tests.instruments.products import test_cds as cds
from tests.instruments.products import test_inflation as inflation
from tests.oracle import ql_date, random_shocks

LEVELS = rates.LEVELS | {"vol/USD-CAP/3M": 0.008, "vol/USD-CAP/5Y": 0.011, "vol/USD-SWAPTION": 0.009}
# A pillar at two days gives a weekend's overnight rate a shock of its own.
SHOCKS = random_shocks([*rates.FACTORS, "rate/NIGHT/2D", "vol/USD-CAP/1Y", "vol/USD-CAP/4Y"], 3, seed=5)
DATES = {"calendar": "TARGET", "roll": "modified_following", "accrual_dates": "adjusted"}
INDICES = [
    {"index": "TERM"},
    {"index": "TERM", "index_tenor": "6M"},
    {"index": "NIGHT", "index_tenor": "ON"},
    {"index": "NIGHT", "index_tenor": "ON", "fixing_lag": 5},
    {"index": "NIGHT", "index_tenor": "ON", "averaging": "simple"},
    {"index": "NIGHT", "index_tenor": "ON", "lockout_days": 2},
]
pytestmark = pytest.mark.parametrize(("curves", "precision"), WAYS)


@pytest.fixture(autouse=True)
def no_fixings_left():
    yield
    ql.IndexManager.instance().clearHistories()


def random_rows(kind, count, seed, first_start=-400, last_start=100):
    random = np.random.default_rng(seed)
    for number in range(count):
        start = START + int(random.integers(first_start, last_start))
        start = ql.Date(min(start.dayOfMonth(), 27), start.month(), start.year())
        yield DATES | {
            "id": f"{kind}{number}",
            "type": kind,
            "quantity": random.uniform(-1e7, 1e7),
            "start_date": start.ISO(),
            "maturity": (start + ql.Period(int(random.choice([18, 24, 48])), ql.Months)).ISO(),
            "frequency": int(random.choice([2, 4])),
            "day_count": "ACT/360",
        }


def fix_overnight_rates(later):
    """Supply the fixings up to the horizon, each as the market of its own day has it."""
    ql.IndexManager.instance().clearHistories()
    night = rates.FloatingCoupons({**DATES, **INDICES[2], "day_count": "ACT/360"})
    for day in ql.TARGET().businessDayList(START, later.today - 1):
        night.curve.linkTo(later.on(day).curve("rate/NIGHT").currentLink())
        night.index.addFixing(day, night.index.fixing(day))
    later.on(later.today)


def coupons(row, later, rate_name, steps=()):
    """Each coupon still to be paid today, with its amount. A term rate is read on its fixing date."""
    floating = rates.FloatingCoupons(row) if "index" in row else None
    found = []
    for coupon in rates.coupons_of(row, steps, rate_name, floating):
        if floating:
            is_term = row.get("index_tenor") != "ON"
            seen = later.on(min(max(coupon.fixingDate(), START), later.today) if is_term else later.today)
            floating.curve.linkTo(seen.curve(f"rate/{row['index']}").currentLink())
        found += [(coupon, coupon.amount() / 100)] if coupon.date() > START else []
    later.on(later.today)
    return found


def worth(flows, curve):
    """Of (date, amount) pairs: what has been paid counts in full."""
    values = [amount * curve.discount(max(date, curve.referenceDate())) for date, amount in flows]
    return np.array([sum(values), sum(map(abs, values))])


def interest(row, later, rate_name, curve):
    return worth([(coupon.date(), amount) for coupon, amount in coupons(row, later, rate_name)], curve)[0]


def test_bonds_and_notes(curves, precision):
    random, trades, steps = np.random.default_rng(1), [], []
    for number, row in enumerate([*random_rows("bond", 50, 2), *random_rows("floating_rate_note", 12, 3)]):
        row |= {
            "currency": "EUR" if number > 50 else "USD",
            "spread_curve": "BBB",
            "spread": random.uniform(0, 0.02),
        }
        row |= {"coupon": 0.05} if row["type"] == "bond" else INDICES[number % 6] | {"margin": 0.002}
        steps += rates.random_steps(random, row, "coupon" if row["type"] == "bond" else "margin", 6)
        trades.append(row)

    def value(row, later):
        paid = coupons(row, later, "coupon" if row["type"] == "bond" else "margin", steps)
        faces = [*(coupon.nominal() / 100 for coupon, _ in paid), 0]
        flows = [(each.date(), amount + faces[at] - faces[at + 1]) for at, (each, amount) in enumerate(paid)]
        curve = later.curve(f"rate/{row['currency']}", "spread/BBB", spread=row["spread"])
        return worth(flows, curve) * later.fx(row["currency"]) * [row["quantity"], abs(row["quantity"])]

    def value_all(later):
        fix_overnight_rates(later)
        return [value(row, later) for row in trades]

    engine = aged_engine(
        trades, LEVELS, curves, precision, fixings=rates.FIXINGS, schedules=pd.DataFrame(steps)
    )
    assert_aged(engine, LEVELS, SHOCKS, curves, value_all, precision)


def test_swaps_caps_and_swaptions(curves, precision):
    swaps = [row | INDICES[at % 4] | {"rate": 0.03} for at, row in enumerate(random_rows("swap", 8, 4))]
    caps = [row | INDICES[at % 3] for at, row in enumerate(random_rows("cap", 6, 5))]
    caps = [row | {"strike": 0.045 if row["index"] == "TERM" else 0.002} for row in caps]
    swaptions = [
        row
        | INDICES[at % 2]
        | {"expiry": (ql_date(row["start_date"]) - 8).ISO(), "strike": 0.045, "side": side}
        for at, row in enumerate(random_rows("swaption", 6, 6, 50, 700))
        for side in ("payer", "receiver")
    ]
    swaptions = [row | {"id": row["id"] + row["side"]} for row in swaptions]
    assert 0 < sum(ql_date(row["expiry"]) < HORIZON for row in swaptions) < len(swaptions)

    def legs(row, later):
        """The floating leg, and a fixed one of 100%."""
        curve, fixed = later.curve("rate/USD"), {key: row[key] for key in row if "index" not in key}
        return interest(row, later, "", curve), interest(fixed | {"one": 1.0}, later, "one", curve)

    def swap(row, later):
        floating, annuity = legs(row, later)
        return floating - row["rate"] * annuity

    def cap(row, later):
        total, curve = 0, later.curve("rate/USD")
        for coupon, amount in coupons(row, later, ""):
            expiry = fixing = coupon.fixingDate()
            days = max(fixing - HORIZON, 0)
            if row.get("index_tenor") == "ON":  # its variance fades over the period
                fixing, expiry = coupon.accrualStartDate(), coupon.accrualEndDate()
                days = max(fixing - HORIZON, 0)
                days += max(expiry - HORIZON - days, 0) ** 3 / (3 * (expiry - fixing) ** 2)
            volatility = later.volatility("USD-CAP", max(expiry, HORIZON).to_date(), is_rate=True)
            terms = row["strike"], amount / coupon.accrualPeriod(), volatility * (days / 365) ** 0.5
            payoff = ql.bachelierBlackFormula(ql.Option.Call, *terms)
            total += worth([(coupon.date(), payoff * coupon.accrualPeriod())], curve)[0]
        return total

    def swaption(row, later):
        sign, expiry = 1 if row["side"] == "payer" else -1, ql_date(row["expiry"])
        floating, annuity = legs(row, later)
        if expiry > HORIZON:
            terms = row["strike"], floating / annuity, 0.009 * ((expiry - HORIZON) / 365) ** 0.5
            return annuity * ql.bachelierBlackFormula(sign, *terms)
        then_floating, then_annuity = legs(row, later.on(expiry))
        is_exercised = sign * (then_floating - row["strike"] * then_annuity) > 0
        return is_exercised * sign * (floating - row["strike"] * annuity)

    def value_all(later):
        fix_overnight_rates(later)
        values = [
            (value(row, later), row)
            for value, rows in ((swap, swaps), (cap, caps), (swaption, swaptions))
            for row in rows
        ]
        return [(row["quantity"] * value, abs(row["quantity"])) for value, row in values]

    names = {"rate": "pay_fixed_rate", "index": "receive_index", "index_tenor": "receive_index_tenor"}
    options = pd.DataFrame(swaptions).rename(
        columns={"frequency": "fixed_frequency", "day_count": "fixed_day_count"}
    )
    options = options.assign(float_frequency=options["fixed_frequency"], float_day_count="ACT/360")
    trades = pd.concat(
        [pd.DataFrame(swaps).rename(columns=names), pd.DataFrame(caps), options], ignore_index=True
    )
    engine = aged_engine(trades, LEVELS, curves, precision, fixings=rates.FIXINGS)
    assert_aged(engine, LEVELS, SHOCKS, curves, value_all, precision)


def test_credit_default_swaps(curves, precision):
    trades = [trade for trade in cds.random_trades(24, seed=1) if ql_date(trade["maturity"]) > HORIZON]

    def value(trade, later):
        roll, period = (
            ql.Following if "roll" in trade else ql.Unadjusted,
            ql.Period(12 // trade["frequency"], ql.Months),
        )
        ends = ql_date(trade["start_date"]), ql_date(trade["maturity"])
        dates = ql.Schedule(
            *ends, period, ql.TARGET(), roll, ql.Unadjusted, ql.DateGeneration.Backward, False
        )
        premiums = ql.FixedRateLeg(dates, ql.Actual360(), [trade["quantity"]], [trade["coupon"]], roll)
        paid = sum(premium.amount() for premium in premiums if START < premium.date() <= HORIZON)
        return cds.value_of(trade, later) - np.array([paid * later.fx(trade["currency"]), 0])

    engine, shocks = aged_engine(trades, cds.LEVELS, curves, precision), random_shocks(cds.LEVELS, 3, seed=2)
    assert_aged(
        engine, cds.LEVELS, shocks, curves, lambda later: [value(each, later) for each in trades], precision
    )


def test_the_isda_model_ages_to_a_run_on_the_horizons_date(curves, precision):
    """With flat curves both ways of ageing leave the market as it is."""
    levels, terms = {"rate/USD": 0.04, "hazard/ACME": 0.03}, {"cds_model": "isda", "start_date": "2025-03-20"}
    engine = aged_engine([cds.CDS | terms], levels, curves, precision)
    shocked = {"rate/USD": 0.05, "hazard/ACME": 0.05}
    later = cds.engine_of([cds.CDS | terms], shocked, today=HORIZON.to_date()).base_values["X"]
    premiums = 0.01 * (ql_date("2025-12-22") - ql_date("2025-06-20")) / 360
    pnl = engine.revalue({"rate/USD": [0.01], "hazard/ACME": [0.02]}).iloc[0, 0]
    assert engine.base_values["X"] + pnl == pytest.approx(later - premiums, abs=5e-6)


def test_inflation(curves, precision):
    bonds, random = list(inflation.random_bonds(16)), np.random.default_rng(3)
    swaps = [
        row
        | {"id": f"S{row['id']}", "start_date": inflation.day(random.integers(-300, 700)), "fixed_rate": 0.0}
        | {"maturity": inflation.day(random.integers(800, 4000))}
        for row in inflation.random_trades("inflation_swap", 6, random)
    ]

    def index_at(later):
        """Nine more months are out, as today's shocked curve has them."""
        ql.IndexManager.instance().clearHistories()
        later.on(START)
        index = inflation.cpi(later.origin)
        if curves == "forward":
            return index
        months = pd.date_range(inflation.MONTHS[-1], periods=10, freq="MS")[1:]
        published = [index.fixing(ql_date(month)) for month in months]
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(inflation, "MONTHS", inflation.MONTHS.append(months))
            patch.setattr(inflation, "HISTORY", np.append(inflation.HISTORY, published))
            return inflation.cpi(later.on(HORIZON))

    def flows(row, index):
        start, end = (inflation.reference(index, row, row[term]) for term in ("start_date", "maturity"))
        ratio, maturity = end / row.get("base_index", start), ql_date(row["maturity"])
        if row["type"] == "inflation_swap":
            return [(maturity, ratio), (maturity, -1)]
        dates = ql.MakeSchedule(
            ql_date(row["start_date"]),
            maturity,
            ql.Period(12 // row["frequency"], ql.Months),
            backwards=True,
            endOfMonth=True,
        )
        real = row["coupon"] / row["frequency"] / row.get("base_index", start)
        paid = [
            (date, real * inflation.reference(index, row, date.to_date())) for date in dates if date > START
        ]
        return [*paid, (maturity, max(ratio, row["principal_floor"] == "yes"))]

    def value_all(later):
        index, curve = index_at(later), later.curve("rate/EUR")
        return [
            worth(flows(row, index), curve) * later.fx("EUR") * [row["quantity"], abs(row["quantity"])]
            for row in bonds + swaps
        ]

    engine = aged_engine(bonds + swaps, inflation.LEVELS, curves, precision, fixings=inflation.FIXINGS)
    shocks = random_shocks(inflation.FACTORS, 3, 2)
    shocks.loc[1, "inflation/CPI"] = -0.05
    assert_aged(engine, inflation.LEVELS, shocks, curves, value_all, precision)


def test_calls_and_puts_are_exercised_on_the_way(curves, precision):
    terms = {"maturity": "2031-02-10", "frequency": 4, "callable_from": None, "puttable_from": None}
    trades = [
        callables.BOND | terms | {"id": f"{column}{first}", column: first, "coupon": coupon}
        for column, coupon in (("callable_from", 0.055), ("puttable_from", 0.03))
        for first in ("2025-11-10", "2027-02-10")
    ]
    shocks, exercised = pd.DataFrame({"rate/USD": [-0.03, 0.03]}), set()

    def value(trade, later):
        cash, coupon = 0.0, 100 * trade["coupon"] / 4
        for date in map(ql_date, ("2025-08-10", "2025-11-10", "2026-02-10")):
            cash += coupon
            if date >= ql_date(trade["callable_from"] or trade["puttable_from"]):
                held = callables.on_tree(trade, pd.DataFrame(), later.on(date), 100)
                if held > 100 if trade["callable_from"] else held < 100:
                    exercised.add(trade["id"])
                    return cash + 100, 100
        return cash + callables.on_tree(trade, pd.DataFrame(), later.on(HORIZON), 300), 100

    engine = aged_engine(trades, callables.RATES, curves, "single")
    assert_aged(
        engine, callables.RATES, shocks, curves, lambda later: [value(each, later) for each in trades], 2e-4
    )
    assert len(exercised) == 2
