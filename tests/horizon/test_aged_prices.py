"""Products on prices, lists of payments, and those that do not age."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from tests import option_oracle as options
from tests.horizon.ageing_oracle import HORIZON, START, WAYS, aged_engine, assert_aged
from tests.instruments.products import test_barrier_option as barriers
from tests.oracle import Scenario, engine_of, ql_date, random_shocks

LEVELS, SHOCKS = options.LEVELS, random_shocks(options.FACTORS, 3, seed=7)
each_way = pytest.mark.parametrize(("curves", "precision"), WAYS)


def on_usual_curves(trades):
    return [{term: trade[term] for term in trade if not term.endswith("_curve")} for trade in trades]


def at_expiry(trade, later, date="expiry"):
    """The spot then, and USD at the horizon for one unit of the trade's value."""
    spot = options.underlying_of(trade, later.on(ql_date(trade[date])))[0]
    return spot, options.underlying_of(trade, later.on(HORIZON))[3]


def option_value(trade, later):
    """A barrier is looked at just after the shock, and at the end."""
    sign, strike, kind = 1 if trade["put_call"] == "call" else -1, trade["strike"], trade.get("barrier_type")
    is_over = ql_date(trade["expiry"]) <= HORIZON
    spot, units = at_expiry(trade, later) if is_over else options.underlying_of(trade, later)[::3]
    size = abs(units) * (spot + strike + 1)
    if kind:
        spots = options.underlying_of(trade, later.origin)[0], spot
        is_touched = any((each <= trade["barrier"]) == kind.startswith("down") for each in spots)
        if not is_touched and not is_over:
            return barriers.barrier_by_quantlib(trade, later)
        if is_touched != kind.endswith("in"):
            return units * trade["rebate"], size
    if "payoff" in trade:
        return (
            (units * (sign * (spot - strike) > 0), size)
            if is_over
            else barriers.digital_by_quantlib(trade, later)
        )
    return (units * max(sign * (spot - strike), 0), size) if is_over else options.vanilla(trade, later)


@each_way
def test_european_barrier_and_digital_options(curves, precision):
    random, trades = np.random.default_rng(1), options.random_options("option", 30, 1)
    for trade in options.random_options("barrier_option", 40, 2):
        kind, spot = random.choice(list(barriers.KINDS)).item(), options.SPOTS[trade["underlying"]]
        level = spot * random.uniform(1.002, 1.2) ** (-1 if kind.startswith("down") else 1)
        trades.append(trade | {"barrier_type": kind, "barrier": level, "rebate": 0.01 * spot})
    digital = {"payoff": "cash", "payout": 1.0, "exercise": "european"}
    trades += [trade | digital for trade in options.random_options("digital_option", 20, 3)]
    trades = options.book(*on_usual_curves(trades))
    engine = aged_engine(trades, LEVELS, curves, precision)
    assert_aged(
        engine,
        LEVELS,
        SHOCKS,
        curves,
        lambda later: [option_value(each, later) for each in trades],
        precision,
    )


@each_way
def test_american_options(curves, precision):
    """On flat curves, where QuantLib's model is the same."""
    terms = [("put", 110, 900), ("call", 90, 400), ("put", 120, 100)]
    trades = options.book(
        *(
            options.option(exercise="american", put_call=right, strike=strike, expiry=options.in_days(days))
            for right, strike, days in terms
        )
    )
    engine, shocks = aged_engine(trades, options.FLAT, curves, precision), random_shocks(options.FLAT, 3, 1)
    assert_aged(
        engine,
        options.FLAT,
        shocks,
        curves,
        lambda later: [option_value(each, later) for each in trades],
        1e-4,
    )


@each_way
def test_forwards_futures_and_holdings(curves, precision):
    forwards = on_usual_curves(options.random_trades("forward", 30, 4, "maturity"))
    futures = [
        each for each in on_usual_curves(options.random_trades("future", 30, 5)) if each["type"] == "future"
    ]
    held = [{"type": "spot", "underlying": "SAP"}, {"type": "cash"}]
    trades = options.book(*forwards, *futures, *(each | {"quantity": 7, "currency": "EUR"} for each in held))

    def value(trade, later):
        if "strike" not in trade:
            return [7 * later.fx("EUR") * (later.spot("SAP") if trade["type"] == "spot" else 1)] * 2
        term = "expiry" if trade["type"] == "future" else "maturity"
        date, (spot, earns, rates, units) = ql_date(trade[term]), options.underlying_of(trade, later)
        if date > HORIZON:
            forward = spot * earns.discount(date) / rates.discount(date)
            units *= rates.discount(date) if term == "maturity" else 1
        else:  # currencies are delivered, and kept
            forward = spot if trade["type"] == "fx_forward" else at_expiry(trade, later, term)[0]
        return units * (forward - trade["strike"]), abs(units) * (forward + trade["strike"])

    engine = aged_engine(trades, LEVELS, curves, precision)
    assert_aged(
        engine, LEVELS, SHOCKS, curves, lambda later: [value(each, later) for each in trades], precision
    )


@each_way
def test_payments_in_todays_money_grow_until_they_are_paid(curves, precision):
    levels = LEVELS | {"inflation/CPI/3M": 0.01, "inflation/CPI/4Y": 0.03}
    dates = [START + 40, HORIZON, HORIZON + 1, START + 2000]
    trades = [{"id": "L", "type": "cashflows", "quantity": 1, "currency": "EUR", "index": "CPI"}]
    rows = pd.DataFrame({"id": "L", "date": [date.ISO() for date in dates], "amount": 1.0})

    def value_all(later):
        so_far, prices, rates = (
            later.origin.curve("inflation/CPI"),
            later.curve("inflation/CPI"),
            later.curve("rate/EUR"),
        )
        ahead = [rates.discount(max(date, HORIZON)) / prices.discount(max(date, HORIZON)) for date in dates]
        total = sum(
            each / so_far.discount(min(date, HORIZON)) for each, date in zip(ahead, dates, strict=True)
        )
        return [[total * later.fx("EUR")] * 2]

    engine = aged_engine(trades, levels, curves, precision, cashflows=rows)
    assert_aged(
        engine,
        levels,
        random_shocks(["inflation/CPI/1Y", "rate/EUR", "rate/USD"], 3, 1),
        curves,
        value_all,
        precision,
    )


def test_payments_after_the_horizon_earn_exactly_their_forward_rates():
    terms = {"type": "bond", "quantity": 1e6, "maturity": "2033-05-15", "coupon": 0.03, "frequency": 1}
    trades = options.book(terms, terms | {"currency": "EUR"}, terms | {"spread": 0.02})
    engine = aged_engine(trades, LEVELS, "forward", "double")
    growth = 1 / Scenario(LEVELS, {}).curve("rate/USD").discount(HORIZON)
    growths = np.array([growth, growth, growth * np.exp(0.02 * (HORIZON - START) / 365)])
    pnl = engine.revalue({"rate/USD": [0.0]}).iloc[0]
    np.testing.assert_allclose(pnl, engine.base_values * (growths - 1), rtol=1e-12)


def test_a_solved_volatility_is_held():
    """The option at the horizon is today's shorter one."""
    short = options.option(volatility=0.31, expiry=options.in_days(365 - (HORIZON - START)))
    price, aged = engine_of(options.book(options.option(volatility=0.31), short), options.FLAT).base_values
    engine = aged_engine([options.option(price=price)], options.FLAT, "constant", "double")
    assert engine.revalue({"spot/X": [0.0]}).iloc[0, 0] == pytest.approx(aged - price, abs=1e-10)


def test_a_table_does_not_age_and_its_value_is_named():
    trades = [{"id": "P", "type": "table", "quantity": 1, "factor": "spot/X"}]
    points = pd.DataFrame({"id": "P", "shock": [-1, 1], "value": [0, 5000]})
    pnl = aged_engine(trades, options.FLAT, "forward", "double", tables=points).revalue({"spot/X": [0, 0.1]})
    assert pnl["P"].tolist() == pytest.approx([0, 250])
    assert pnl.attrs["warnings"] == [
        "1 instrument, worth 2,500, is not aged to the horizon, but only shocked: P"
    ]


@pytest.mark.parametrize(
    ("horizon", "words"),
    [
        ("a year", "write it like '1Y'"),
        ("2020-01-01", "before the valuation date"),
        ({"period": "1Y", "curves": "flat"}, "'curves': 'forward'"),
        ({"period": "1Y", "curves": "forward"}, "id C.*needs rate/CHF for its forward price"),
    ],
)
def test_a_bad_horizon_is_named(horizon, words):
    with pytest.raises(riskcl.InputError, match=words):
        trades = [{"id": "C", "type": "cash", "quantity": 1, "currency": "CHF"}]
        engine_of(trades, {"rate/USD": 0.04, "fx/USDCHF": 0.8}, horizon=horizon)
