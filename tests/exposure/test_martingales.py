"""Discounted value plus discounted cash is a martingale. The cash is worked out here, path by path.

Payments and exercises fall on the anniversaries, which are 365 days apart.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from riskcl.exposure.levels import Levels
from riskcl.exposure.problem import TradeValues
from riskcl.paths.pricer import PathPricer
from tests.exposure.jobs import MODELS, drawn, run_job, years_of
from tests.instruments.products import test_inflation as inflation
from tests.oracle import ACCURACY

FIRST, SECOND, LAST = "2026-06-30", "2027-06-30", "2028-06-30"
LEVELS = {"rate/USD": 0.04, "rate/TERM": 0.045, "rate/EUR": 0.02, "fx/EURUSD": 1.17, "spot/SAP": 200.0}
LEVELS |= {"dividend/SAP": 0.02, "hazard/ACME": 0.05, "inflation/CPI": 0.03}
YEARLY = {"frequency": 1, "day_count": "ACT/365F", "start_date": "2025-06-30", "maturity": LAST}
SHARE = {"underlying": "SAP", "currency": "EUR"}


def run_on_paths(threads, folder, trades, count, dates, models=None, **tables):
    """With each path's market, by name, as date x path. A curve gives its growth over a year."""
    sections = drawn(count, dates, models, '["dividend/*", "inflation/*", "hazard/*"]')
    rows = [{"id": name, "quantity": 1} | trade for name, trade in trades.items()]
    results = run_job(threads, folder, rows, sections, LEVELS, False, "cube = true", **tables)
    names, run = [*MODELS, "rate/TERM"], results._paths
    levels, deflators = Levels.of(run.problem.book, names, [12]).on(run.device, np.arange(count))
    market = {name: np.exp(own) if "rate" in name else own for name, own in zip(names, levels.T, strict=True)}
    values = dict(zip(results.cube_instrument, results.value.astype(float), strict=True))
    return results, values, market | {"deflator": deflators.T}


def assert_martingale(name, totals, start):
    """`totals` is date x path."""
    errors = totals.std(axis=1, ddof=1) / np.sqrt(totals.shape[1])
    assert (np.abs(totals.mean(axis=1) - start) <= 4 * errors + 1e-6).all(), name


@pytest.fixture(scope="module")
def on_moving_rates(threads, tmp_path_factory):
    def volatility(years):
        """Hull-White's, of a swap rate that is fixed in a year."""
        return (
            0.01
            * np.exp(0.045)
            * -np.expm1(-0.03 * years)
            / (0.03 * years)
            * (-np.expm1(-0.06) / 0.06) ** 0.5
        )

    term, linked = {"index": "TERM", "fixing_lag": 0}, {"index": "CPI", "lag_months": 3, "base_index": 110}
    swap = YEARLY | {"type": "swap", "pay_index": "TERM", "fixing_lag": 0, "receive_fixed_rate": 0.045}
    right = term | {"start_date": FIRST, "strike": 0.045}
    caplet = YEARLY | right | {"maturity": SECOND, "volatility": volatility(1)}
    swaption = right | {"type": "swaption", "expiry": FIRST, "maturity": LAST, "volatility": volatility(2)}
    swaption |= {
        f"{leg}_{key}": YEARLY[key] for leg in ("fixed", "float") for key in ("frequency", "day_count")
    }
    lattice = YEARLY | {"type": "callable_bond", "coupon": 0.04, "mean_reversion": 0.03, "volatility": 0.01}
    future = {"multiplier": 1, "strike": 90}
    trades = {
        "bond": YEARLY | {"type": "bond", "currency": "EUR", "coupon": 0.05},
        "cashflows": {"type": "cashflows"},
        "note": YEARLY | term | {"type": "floating_rate_note"},
        "swap": swap,
        "cross": swap | {"receive_currency": "EUR", "receive_notional": 0.8, "notional_exchange": "final"},
        "fra": YEARLY | term | {"type": "fra", "start_date": FIRST, "maturity": SECOND, "fixed_rate": 0.04},
        "forward": SHARE | {"type": "forward", "strike": 190, "maturity": SECOND},
        "fx_forward": {"type": "fx_forward", "underlying": "EURUSD", "strike": 1.1, "maturity": FIRST},
        "linked": YEARLY | linked | {"type": "inflation_bond", "coupon": 0.02, "principal_floor": "yes"},
        "zero": linked | {"type": "inflation_swap", "start_date": "2025-06-30", "maturity": SECOND},
        "cds": YEARLY | {"type": "cds", "issuer": "ACME", "coupon": 0.01},
        "cap": caplet | {"type": "cap"},
        "floor": caplet | {"type": "floor"},
        "payer": swaption | {"side": "payer"},
        "receiver": swaption | {"side": "receiver"},
        "called": lattice | {"callable_from": FIRST},
        "put": lattice | {"puttable_from": FIRST},
        "rate_future": future | {"type": "rate_future", "index_tenor": "3M", "start_date": SECOND},
        "bond_future": future | {"type": "bond_future", "basket": "B", "delivery_date": SECOND},
    }
    del trades["fra"]["frequency"]
    trades["zero"]["fixed_rate"] = 0
    return run_on_paths(
        threads,
        tmp_path_factory.mktemp("rates"),
        trades,
        10_000,
        '["1Y", "2Y"]',
        fixings=inflation.FIXINGS,
        cashflows={"id": "cashflows", "date": [FIRST, SECOND, LAST], "amount": [1, -2, 3]},
        baskets=[{"basket": "B", "coupon": 0.04, "maturity": "2035-05-15", "conversion_factor": 0.9}],
    )


def test_products_on_rates(on_moving_rates):
    _, values, market = on_moving_rates
    deflator, fx, growth = (market[name] for name in ("deflator", "fx/EURUSD", "rate/USD"))
    rate, (first, second) = market["rate/TERM"] - 1, np.eye(2)[:, :, None]
    # Each amount below is for the two anniversaries.
    fixed, fx = rate[:2], fx[1:]
    # The daily index of 30 June lies between March's and April's. The last published is April 2025's.
    index = (
        inflation.HISTORY[-1]
        * np.exp(0.03 * np.array([[334, 365], [699, 730]]) / 365)
        @ [[1 / 30], [29 / 30]]
    )
    is_payer = values["payer"][2] != 0
    assert (is_payer != (values["receiver"][2] != 0)).all() and 0.3 < is_payer.mean() < 0.7
    cash = {
        "bond": 0.05 * fx,
        "cashflows": first - 2 * second,
        "note": fixed,
        "swap": 0.045 - fixed,
        "cross": 0.8 * 0.045 * fx - fixed,
        "fra": first * (rate[1] - 0.04) / (1 + rate[1]),
        "forward": second * (market["spot/SAP"][2] - 190) * fx,
        "fx_forward": first * (fx - 1.1),
        "linked": 0.02 * index / 110,
        "zero": second * (index / 110 - 1),
        "cap": second * np.maximum(fixed - 0.045, 0),
        "floor": second * np.maximum(0.045 - fixed, 0),
        "payer": second * is_payer * (fixed - 0.045),
        "receiver": second * ~is_payer * (0.045 - fixed),
    }
    for name in ("called", "put"):
        is_held = values[name] != 0
        cash[name] = is_held[:2] * (0.04 + ~is_held[1:])
        assert 0.1 < is_held[1].mean() < 0.9
    for name, paid in cash.items():
        totals = values[name][1:] * deflator[1:] + np.cumsum(paid * deflator[1:], axis=0)
        assert_martingale(name, totals, values[name][0, 0])

    # A default swap's value is given survival. A default falls in the middle of its year.
    survival = np.exp(-0.05 * np.arange(3))[:, None]
    protection = -np.diff(survival, axis=0) * (0.6 - 0.01 * 182 / 365) * growth[:2] ** (-182 / 365)
    paid = np.cumsum(protection * deflator[:2] - 0.01 * (survival * deflator)[1:], axis=0)
    assert_martingale("cds", (values["cds"] * survival * deflator)[1:] + paid, values["cds"][0, 0])
    for name in ("rate_future", "bond_future"):  # all that they gain is settled
        assert values[name][0].all() and not values[name][1:].any()


@pytest.fixture(scope="module")
def on_certain_rates(threads, tmp_path_factory):
    """As the formulas of options on prices take them to be."""
    trades = {}
    for prefix, own, spot in (
        ("", SHARE | {"volatility": 0.25}, 200),
        ("fx_", {"underlying": "EURUSD", "volatility": 0.12}, 1.17),
    ):
        put = own | {"put_call": "put", "strike": spot, "expiry": FIRST}
        barrier = put | {"type": f"{prefix}barrier_option", "barrier": 0.85 * spot, "rebate": 0.02 * spot}
        digital = put | {"type": f"{prefix}digital_option"}
        trades |= {
            f"{prefix}european": put | {"type": f"{prefix}option"},
            f"{prefix}american": put | {"type": f"{prefix}option", "exercise": "american"},
            f"{prefix}digital": digital | {"payoff": "asset"},
            f"{prefix}touch": digital | {"exercise": "american", "strike": 0.85 * spot},
            f"{prefix}out": barrier | {"barrier_type": "down-and-out"},
            f"{prefix}in": barrier | {"barrier_type": "down-and-in"},
        }
    trades["spot"] = SHARE | {"type": "spot"}
    still = dict.fromkeys(("rate/USD", "rate/EUR"), 'model = "hull_white", reversion = 0.03, volatility = 0')
    folder = tmp_path_factory.mktemp("prices")
    return run_on_paths(threads, folder, trades, 10_000, '{ every = "2M", until = "14M" }', still)


@pytest.mark.parametrize(
    ("prefix", "name", "volatility"), [("", "spot/SAP", 0.25), ("fx_", "fx/EURUSD", 0.12)]
)
def test_options_on_prices(on_certain_rates, prefix, name, volatility):
    results, values, market = on_certain_rates
    spot, years, deflator = market[name], years_of(results)[:, None], market["deflator"]
    unit = deflator * (1 if prefix else market["fx/EURUSD"])  # of the option's currency
    strike, is_expiry, is_live = spot[0, 0], years == 1, years[1:] <= 1
    payoff = np.maximum(strike - spot, 0)

    # The chance that a path has not touched the barrier, given where it is on the dates.
    above = np.log(np.maximum(spot / (0.85 * strike), 1))
    misses = -np.expm1(-2 * above[:-1] * above[1:] / (volatility**2 * np.diff(years, axis=0)))
    untouched = np.cumprod(np.vstack([np.ones(spot.shape[1]), np.where(is_live, misses, 1)]), axis=0)
    touches = -np.diff(untouched, axis=0, prepend=1)
    cash = {
        "european": is_expiry * payoff,
        "digital": is_expiry * spot * (payoff > 0),
        "touch": touches,
        "out": is_expiry * untouched * payoff + 0.02 * strike * touches,
        "in": is_expiry * ((1 - untouched) * payoff + 0.02 * strike * untouched),
    }
    for kind, paid in cash.items():
        value = values[prefix + kind]
        assert_martingale(kind, value * deflator + np.cumsum(paid * unit, axis=0), value[0, 0])

    # The holder of an American option exercises once it is worth no more alive.
    value = values[f"{prefix}american"] * deflator
    stop = (is_expiry | ((payoff > 0) & (value <= 1.0001 * payoff * unit))).argmax(axis=0)
    paid = (payoff * unit)[stop, np.arange(len(stop))]
    assert_martingale("american", np.where(np.arange(len(years))[:, None] < stop, value, paid), value[0, 0])
    assert (years[stop] < 1).mean() > 0.05


def test_a_share_with_its_dividends_reinvested(on_certain_rates):
    results, values, market = on_certain_rates
    shares = np.exp(0.02 * years_of(results))[:, None]
    assert_martingale("spot", shares * values["spot"] * market["deflator"] / 234, 1)


@pytest.mark.parametrize("run", ["on_moving_rates", "on_certain_rates"])
def test_a_gpus_shapes_give_every_product_the_same_values(request, run):
    results = request.getfixturevalue(run)[0]
    run, trades = results._paths, np.arange(len(results.instrument))
    as_gpu = PathPricer(replace(run.device, is_gpu=True, width=4))
    found = TradeValues(trades, trades, np.arange(500)).figures(run.problem, as_gpu)["value"]
    sizes = np.maximum(run.model.book.gross_sizes(), np.abs(found).max(axis=(1, 2)))
    errors = pd.Series(np.abs(found - results.value[..., :500]).max(axis=(1, 2)) / sizes, results.instrument)
    assert errors.max() <= ACCURACY["single"], errors.idxmax()
