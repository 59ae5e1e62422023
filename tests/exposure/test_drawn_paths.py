"""Drawn paths against closed forms. Each bound is four standard errors."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from scipy.integrate import quad

import riskcl
from tests.exposure.jobs import CORRELATIONS, LEVELS, MODELS, SWAP, drawn, run_job, years_of
from tests.instruments.products import test_inflation as inflation
from tests.oracle import ACCURACY, TODAY, Scenario, engine_of, ql_date

TODAYS = Scenario(LEVELS, {})
FORWARD = {
    "id": "forward",
    "type": "fx_forward",
    "underlying": "EURUSD",
    "quantity": 1e6,
    "strike": 1.3,
    "maturity": "2030-11-05",
}
STILL = dict.fromkeys(("rate/USD", "rate/EUR"), 'model = "hull_white", reversion = 0.03, volatility = 0')


def discounted_values(results):
    """Trade x date, with a bound on the standard error."""
    order = pd.Index(results.netting_set).get_indexer(results.instrument)
    values = results.discounted_exposure - results.discounted_negative_exposure
    return values[order], (results.discounted_exposure_error + results.discounted_negative_exposure_error)[
        order
    ]


def test_a_swap_has_jamshidians_exposure(threads, tmp_path, shared):
    exact = pd.read_csv(shared / "data/exposure/swap_exposure_hull_white.csv", comment="#")
    dates = {"start_date": "2016-02-05", "maturity": "2036-02-05", "roll": "unadjusted", "fixing_lag": 0}
    legs = {"pay_index": "USD", "receive_fixed_rate": 0.02, "receive_frequency": 1, "day_count": "ACT/365F"}
    levels = {name: level for name, level in LEVELS.items() if "rate/USD" not in name} | {"rate/USD": 0.02}
    sections = drawn(50_000, '{ every = "1Y", until = "19Y" }')
    results = run_job(
        threads, tmp_path, [SWAP | dates | legs | {"id": "S"}], sections, levels, today="2016-02-05"
    )
    assert results.date[1:].tolist() == exact["date"].tolist() and not results.facts["warnings"]
    for name, column in (("discounted_exposure", "exact_epe"), ("discounted_negative_exposure", "exact_ene")):
        found, error = getattr(results, name)[0, 1:], getattr(results, f"{name}_error")[0, 1:]
        assert (np.abs(found - exact[column]) < 4 * error).all() and (error < 0.02 * found).all()


def test_an_fx_forward_under_two_rates_has_the_exposure_of_an_exchange_option(threads, tmp_path):
    results = run_job(threads, tmp_path, [FORWARD], drawn(50_000))
    end, step = (
        (ql_date(FORWARD["maturity"]) - TODAYS.today) / 365,
        (ql_date("2026-08-30") - TODAYS.today) / 365,
    )
    correlation = np.array([[1, 0.5, 0.3], [0.5, 1, -0.4], [0.3, -0.4, 1]])

    def variance_rate(time):
        durations = -np.expm1(-np.array([0.03, 0.1]) * (end - time)) / [0.03, 0.1]
        volatilities = np.array(
            [0.01 * durations[0], -(0.015 if time < step else 0.008) * durations[1], 0.12]
        )
        return volatilities @ correlation @ volatilities

    bought, paid = (
        1.17e6 * TODAYS.curve("rate/EUR").discount(end),
        1.3e6 * TODAYS.curve("rate/USD").discount(end),
    )
    for at, time in enumerate(years_of(results)):
        deviation = np.sqrt(quad(variance_rate, 0, time, points=[min(step, time)])[0])
        exact = ql.blackFormula(ql.Option.Call, paid, bought, deviation)
        assert (
            abs(results.discounted_exposure[0, at] - exact)
            <= 4 * results.discounted_exposure_error[0, at] + 1
        )
    assert (np.abs(results.repricing - 1) <= 4 * results.repricing_error + 1e-6).all()


def linear_trades():
    note = {
        "type": "floating_rate_note",
        "quantity": 1e6,
        "start_date": "2025-07-15",
        "maturity": "2029-07-15",
        "frequency": 4,
    }
    overnight = {
        "pay_index": "EUR",
        "pay_index_tenor": "ON",
        "currency": "EUR",
        "receive_fixed_rate": 0.02,
        "payment_lag": 2,
    }
    linked = {
        "type": "inflation_bond",
        "quantity": 1e6,
        "currency": "EUR",
        "index": "CPI",
        "base_index": 100,
        "coupon": 0.01,
    }
    trades = {
        "term swap": SWAP,
        "long tenor": SWAP | {"pay_index_tenor": "12M", "frequency": 4},
        "overnight swap": SWAP | overnight | {"frequency": 1},
        "locked out": SWAP | overnight | {"lockout_days": 2},
        "averaged": SWAP | overnight | {"averaging": "simple", "start_date": "2028-08-14"},
        "cross-currency": SWAP | {"receive_currency": "EUR", "receive_notional": 8e6},
        "note": note | {"index": "TERM", "spread": 0.01},
        "bond": {
            "type": "bond",
            "quantity": 1e6,
            "currency": "EUR",
            "maturity": "2090-03-01",
            "coupon": 0.03,
            "spread": 0.02,
        },
        "linked bond": linked | {"maturity": "2029-04-15"},
        "forward": FORWARD,
        "share forward": {
            "type": "forward",
            "underlying": "SAP",
            "currency": "EUR",
            "quantity": 1e4,
            "strike": 190,
            "maturity": "2028-02-02",
        },
    }
    return [trade | {"id": name} for name, trade in trades.items()]


def test_discounted_value_and_cash_are_a_martingale_for_linear_products(threads, tmp_path):
    """A spread is earned on top. A rate that is paid early has a convexity, and is left out."""
    trades, levels = (
        [each for each in linear_trades() if each["id"] != "long tenor"],
        LEVELS | {"inflation/CPI": 0.02},
    )
    sections = drawn(20_000, unshocked='["dividend/*", "inflation/*"]')
    results = run_job(threads, tmp_path, trades, sections, levels, fixings=inflation.FIXINGS)
    # Today's value of the cash that is paid by each date is in the payments that a run of one date prices.
    [payments] = (legs for legs in results._paths.model.book.legs if type(legs).__name__ == "Payments")
    owner = np.repeat(payments.instrument, np.diff(payments.starts))
    left = np.array(
        [np.bincount(owner, payments.value * (payments.time > time)) for time in years_of(results)]
    ).T
    values, errors = discounted_values(results)
    earned = np.exp(np.outer([trade.get("spread", 0) for trade in trades], years_of(results)))
    assert (np.abs(values - left * earned) <= 4 * errors + 5).all()
    assert (left[:, 1] != left[:, -1]).sum() == len(trades) - 1


@pytest.mark.parametrize(
    ("precision", "nodes"), [("single", "true"), ("double", "true"), ("single", "false")]
)
def test_nodes_keep_the_accuracy_of_terms_in_double_precision(threads, tmp_path, precision, nodes):
    def values(name, precision, nodes):
        sections = drawn(200, '{ every = "7M", until = "12Y" }', unshocked='["dividend/*", "inflation/*"]')
        sections += f'[compute]\nprecision = "{precision}"\nshared_nodes = {nodes}\n'
        trades = [
            trade | {"maturity": "2055-08-13"} if "swap" in trade["id"] else trade
            for trade in linear_trades()
        ]
        levels = LEVELS | {"inflation/CPI": 0.02}
        return run_job(
            threads,
            tmp_path / name,
            trades,
            sections,
            levels,
            False,
            "cube = true",
            fixings=inflation.FIXINGS,
        )

    found, exact = values("found", precision, nodes), values("exact", "double", "false")
    sizes = np.maximum(exact._paths.model.book.gross_sizes()[:, None, None], np.abs(exact.value))
    assert (np.abs(found.value - exact.value) <= ACCURACY[precision] * sizes).all()


def test_options_on_prices_are_martingales_until_they_expire(threads, tmp_path):
    """Rates are certain, as their formulas take them to be. A barrier must be watched between the dates."""
    share = {
        "underlying": "SAP",
        "currency": "EUR",
        "quantity": 1,
        "strike": 200,
        "expiry": "2027-06-01",
        "volatility": 0.25,
    }
    pair = share | {"underlying": "USDEUR", "strike": 0.85, "volatility": 0.12}
    trades = [
        share | {"type": "option", "put_call": "put"},
        share | {"type": "digital_option", "put_call": "call"},
        share | {"type": "barrier_option", "put_call": "put", "barrier_type": "down-and-out", "barrier": 150},
        share | {"type": "barrier_option", "put_call": "put", "barrier_type": "up-and-in", "barrier": 215},
        pair
        | {"type": "fx_barrier_option", "put_call": "call", "barrier_type": "down-and-out", "barrier": 0.84},
    ]
    trades += [
        {
            "type": "future",
            "underlying": "SAP",
            "currency": "EUR",
            "quantity": 1,
            "expiry": "2026-06-01",
            "strike": 1,
        }
    ]
    levels = {name: level for name, level in LEVELS.items() if name[:8] not in ("rate/USD", "rate/EUR")}
    sections = drawn(100_000, '["10D", "9M", "2027-05-31", "2027-06-01"]', STILL)
    trades = [trade | {"id": f"T{at}"} for at, trade in enumerate(trades)]
    results = run_job(threads, tmp_path, trades, sections, levels | {"rate/USD": 0.04, "rate/EUR": 0.02})
    values, errors = discounted_values(results)
    assert (np.abs(values - results.base_value[:, None])[:-1, :-1] <= 4 * errors[:-1, :-1] + 1e-4).all()
    assert (errors[:, :-1] < 0.02 * results.base_value[:, None]).all()
    assert not values[:, -1].any() and not values[-1, 1:].any()  # a future's gains are settled


def test_rate_options_and_calls_are_worth_what_hull_white_gives(threads, tmp_path):
    """Once a rate is fixed or a right decided, its own pricing model plays no part."""
    dates = {
        "start_date": "2027-08-17",
        "fixing_lag": 0,
        "index": "USD",
        "quantity": 1e6,
        "strike": 0.04,
        "volatility": 0.01,
    }
    periods = {
        f"{leg}_{term}": value
        for leg in ("fixed", "float")
        for term, value in (("frequency", 1), ("day_count", "ACT/365F"))
    }
    bond = {
        "type": "callable_bond",
        "quantity": 1e6,
        "maturity": "2032-08-17",
        "coupon": 0.045,
        "frequency": 1,
    }
    trades = [
        dates
        | {"id": "caplet", "type": "cap", "maturity": "2028-08-17", "frequency": 1, "day_count": "ACT/365F"},
        dates
        | periods
        | {
            "id": "swaption",
            "type": "swaption",
            "side": "payer",
            "expiry": "2027-08-17",
            "maturity": "2032-08-17",
        },
        bond | {"id": "callable", "callable_from": "2027-08-17", "mean_reversion": 0.03, "volatility": 0.01},
    ]
    results = run_job(threads, tmp_path, trades, drawn(8_000, '["13M", "2027-08-16", "2028-01-10"]'))
    (values, errors), start = discounted_values(results), ql_date(dates["start_date"])
    curve = Scenario(LEVELS, {}).curve("rate/USD")
    model, index = (
        ql.HullWhite(curve, 0.03, 0.01),
        ql.IborIndex(
            "Y",
            ql.Period("1Y"),
            0,
            ql.USDCurrency(),
            ql.WeekendsOnly(),
            ql.ModifiedFollowing,
            False,
            ql.Actual365Fixed(),
            curve,
        ),
    )
    swap = ql.MakeVanillaSwap(
        ql.Period("5Y"),
        index,
        0.04,
        ql.Period("0D"),
        effectiveDate=start,
        fixedLegTenor=ql.Period("1Y"),
        fixedLegDayCount=ql.Actual365Fixed(),
        nominal=1e6,
    )
    right = ql.Swaption(swap, ql.EuropeanExercise(start))
    right.setPricingEngine(ql.JamshidianSwaptionEngine(model))
    growth, fixes = 1 + 0.04 * 366 / 365, (start - ql_date(TODAY)) / 365
    caplet = 1e6 * growth * model.discountBondOption(ql.Option.Put, 1 / growth, fixes, fixes + 366 / 365)
    assert (np.abs(values[:2, -1] - [caplet, right.NPV()]) <= 4 * errors[:2, -1]).all()
    coupons = 45_000 * np.cumsum([curve.discount(ql_date(f"{year}-08-17")) for year in (2025, 2026)])
    assert (np.abs(values[2, 1:3] + coupons - results.base_value[2]) <= 4 * errors[2, 1:3] + 100).all()
    assert values[2, 3] < 0.6 * values[2, 2]


def test_a_fixing_between_dates_has_the_law_of_its_own_day(threads, tmp_path):
    """Two coupons that fix a day apart, long before the one date, differ by one day's move of the rate."""
    note = {
        "type": "floating_rate_note",
        "quantity": 1,
        "index": "USD",
        "frequency": 1,
        "fixing_lag": 0,
        "day_count": "ACT/365F",
    }
    trades = [
        note | {"id": day, "start_date": f"2026-02-{day}", "maturity": f"2027-02-{day}"} for day in (10, 11)
    ]
    results = run_job(
        threads, tmp_path, trades, drawn(20_000, '["2027-02-09"]'), netting=False, output="cube = true"
    )
    logs, duration = np.log(results.value[:, 1].astype(float)), -np.expm1(-0.03) / 0.03
    assert logs[0].std() == pytest.approx(
        0.01 * duration * np.sqrt(-np.expm1(-0.06 * 225 / 365) / 0.06), rel=0.02
    )
    assert np.diff(logs, axis=0).std() == pytest.approx(0.01 * duration * np.sqrt(1 / 365), rel=0.02)


def test_a_path_depends_on_neither_the_book_nor_the_count(threads, tmp_path):
    barrier = FORWARD | {
        "id": "B",
        "type": "fx_barrier_option",
        "maturity": None,
        "expiry": "2027-01-01",
        "put_call": "call",
    }
    others = [
        SWAP | {"id": "other", "start_date": "2025-07-21"},
        barrier | {"barrier_type": "up-and-in", "barrier": 1.4, "volatility": 0.1},
    ]
    values = [
        run_job(
            threads,
            tmp_path / str(count),
            [SWAP | {"id": "S"}, *more],
            drawn(count) + "[compute]\nshared_nodes = false\n",
            netting=False,
            output="cube = true",
        ).value[0, :, :50]
        for count, more in ((50, []), (700, others))
    ]
    assert values[0].tobytes() == values[1].tobytes()


def test_volatilities_are_calibrated_to_the_markets_options(threads, tmp_path):
    quotes = {
        "vol/USD-SWAPTION/1Y/5Y": 0.012,
        "vol/USD-SWAPTION/3Y/5Y": 0.009,
        "vol/EURUSD/1Y": 0.1,
        "vol/EURUSD/3Y": 0.13,
    }
    quotes |= {"vol/SAP/1Y": 0.4, "vol/SAP/3Y": 0.2}
    models = {
        name: MODELS[name].rpartition("=")[0] + '= "calibrated"'
        for name in ("rate/USD", "fx/EURUSD", "spot/SAP")
    }
    models["rate/USD"] += ', swap_tenor = "5Y"'
    periods = {
        f"{leg}_{term}": value
        for leg in ("fixed", "float")
        for term, value in (("frequency", 1), ("day_count", "ACT/365F"))
    }
    swaption = periods | {
        "type": "swaption",
        "side": "payer",
        "index": "USD",
        "fixing_lag": 0,
        "expiry": "2028-06-30",
        "maturity": "2033-06-30",
    }
    option = {
        "id": "O",
        "type": "fx_option",
        "underlying": "EURUSD",
        "put_call": "call",
        "strike": 1.24,
        "expiry": "2028-06-30",
    }
    trades = [swaption | {"id": "S", "strike": 0.0425, "quantity": 1e6}, option | {"quantity": 1e6}]
    sections = drawn(50_000, '["2028-06-29"]', models, '["dividend/*", "vol/*"]')
    results = run_job(threads, tmp_path, trades, sections, LEVELS | quotes)
    values, errors = discounted_values(results)
    assert (np.abs(values[:, 1] - engine_of(trades, LEVELS | quotes).base_values) <= 4 * errors[:, 1]).all()
    fit = results.calibration()
    assert (fit["fitted"] - fit["quoted"]).abs().lt(1e-9).tolist() == [True] * 5 + [False]
    [warning] = results.facts["warnings"]
    assert "spot/SAP does not fit vol/SAP on 2028-06-30" in warning and fit["volatility"].iloc[-1] == 0


def test_unshocked_names_have_their_forwards_come_true(threads, tmp_path):
    still = dict.fromkeys(MODELS, "")
    sections = drawn(3, models=still, unshocked='["*"]').replace('correlations = "correlations.csv"\n', "")
    results = run_job(threads, tmp_path, [FORWARD], sections)
    assert discounted_values(results)[0][0] == pytest.approx(results.base_value[0], abs=10)
    assert not results.discounted_exposure_error.any() and isinstance(results, riskcl.Results)


def test_perfectly_correlated_models_and_a_pair_quoted_the_other_way_reprice(threads, tmp_path):
    levels = {name: level for name, level in LEVELS.items() if name != "fx/EURUSD"} | {"fx/USDEUR": 0.85}
    signs = np.array([1, 1, -1, 1])
    together = CORRELATIONS.copy().astype(object)
    together.iloc[:, 1:] = np.outer(signs, signs)
    trades = [FORWARD, *(trade for trade in linear_trades() if trade["id"] in ("term swap", "share forward"))]
    results = run_job(threads, tmp_path, trades, drawn(20_000), levels, correlations=together)
    assert (np.abs(results.repricing - 1) <= 4 * results.repricing_error + 1e-6).all()
    values, errors = discounted_values(results)
    assert (np.abs(values[:, 1] - results.base_value) <= 4 * errors[:, 1]).all() and len(
        results.repriced
    ) == 5


def test_inflation_keeps_what_has_accrued(threads, tmp_path):
    """Nothing is paid before the last date, so each value only earns interest."""
    linked = {"quantity": 1e6, "index": "CPI", "maturity": "2032-03-15"}
    trades = [
        linked | {"id": "swap", "type": "inflation_swap", "start_date": "2026-03-15", "fixed_rate": 0.01},
        linked | {"id": "floored", "type": "inflation_bond", "base_index": 999, "principal_floor": "yes"},
        {"id": "real", "type": "cashflows", "quantity": 1, "index": "CPI"},
    ]
    sections, levels = drawn(2, models=STILL, unshocked='["*"]'), LEVELS | {"inflation/CPI": 0.03}
    tables = {"fixings": inflation.FIXINGS, "cashflows": [{"id": "real", "time": 7.3, "amount": 1e6}]}
    results = run_job(threads, tmp_path, trades, sections, levels, **tables)
    assert np.abs(discounted_values(results)[0] - results.base_value[:, None]).max() < 5
