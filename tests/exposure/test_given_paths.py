"""Each trade's value on paths from a file, against QuantLib on each path and date."""

from bisect import bisect_right
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

from tests import option_oracle as options
from tests.exposure.jobs import run_job
from tests.horizon import test_aged_rates as aged
from tests.horizon.ageing_oracle import START, Later
from tests.horizon.test_aged_prices import on_usual_curves
from tests.instruments import rates_oracle as rates
from tests.instruments.products import test_barrier_option as barriers
from tests.instruments.products import test_callable as callables
from tests.instruments.products import test_cds as cds
from tests.instruments.products import test_inflation as inflation
from tests.oracle import ACCURACY, engine_of, ql_date, random_shocks

DATES = ["2025-09-15", "2025-11-10", "2026-03-14", "2027-02-10"]  # the third is a Saturday


class OnPath(Later):
    """The market of the path's latest date, as its forwards have it on a day."""

    def __init__(self, levels, path, date, made=None):
        self.path, days = path, [START, *map(ql_date, DATES)]
        self._all = {} if made is None else made
        self.last = days[at := bisect_right(days, date) - 1]
        super().__init__(levels, path.iloc[at - 1] if at else {}, "constant", date)
        self._made = self._all.setdefault(at, {})

    def on(self, date):
        return OnPath(self.levels, self.path, date, self._all)

    def curve(self, *names, spread=0.0):
        if self.today == self.last:
            return super().curve(*names, spread=spread)
        curve = self.on(self.last).curve(*names, spread=spread)
        return ql.YieldTermStructureHandle(ql.ImpliedTermStructure(curve, self.on(self.today).today))

    def so_far(self):
        return [self.on(date) for date in (START, *map(ql_date, DATES)) if date <= self.today]


@pytest.fixture
def assert_values(threads, tmp_path):
    """`value_all(market)` gives each trade's value and gross size."""

    def check(trades, levels, factors, value_all, precision, tolerance=None, paths=None, **tables):
        shocks = random_shocks(factors, 2 * len(DATES) + 1, seed=3).iloc[1:] if paths is None else paths
        rows = shocks.assign(scenario=np.repeat(["a", "b"], len(DATES)), date=2 * DATES)
        sections = (
            f'[scenarios]\nfile = "paths.csv"\nunshocked = ["*"]\n[compute]\nprecision = "{precision}"\n'
        )
        results = run_job(
            threads, tmp_path, trades, sections, levels, False, "cube = true", paths=rows, **tables
        )
        assert results.date.tolist() == [START.ISO(), *DATES] and results.scenario.tolist() == ["a", "b"]
        for number, path in enumerate((shocks.iloc[: len(DATES)], shocks.iloc[len(DATES) :])):
            for at, date in enumerate(DATES, 1):
                value, size = np.array(value_all(OnPath(levels, path, ql_date(date)))).T
                error = np.abs(results.value[:, at, number] - value) / size
                worst = results.instrument[error.argmax()]
                assert error.max() <= (tolerance or ACCURACY[precision]), (
                    f"{worst} on {date}: {error.max():.3g}"
                )
        return results

    yield check
    ql.IndexManager.instance().clearHistories()


def to_come(flows, curve):
    return sum(amount * curve.discount(date) for date, amount in flows if date > curve.referenceDate())


def legs(row, later):
    """The floating leg, and a fixed one of 100%."""
    curve, fixed = (
        later.curve("rate/USD"),
        {key: row[key] for key in row if "index" not in key} | {"one": 1.0},
    )
    return [
        to_come([(coupon.date(), amount) for coupon, amount in aged.coupons(own, later, name)], curve)
        for own, name in ((row, ""), (fixed, "one"))
    ]


def cap(row, later):
    total, today = 0, later.today
    for coupon, amount in aged.coupons(row, later, ""):
        expiry = fixing = coupon.fixingDate()
        days = max(fixing - today, 0)
        if row.get("index_tenor") == "ON":  # its variance fades over the period
            fixing, expiry = coupon.accrualStartDate(), coupon.accrualEndDate()
            days = max(fixing - today, 0)
            days += max(expiry - today - days, 0) ** 3 / (3 * (expiry - fixing) ** 2)
        volatility = later.volatility("USD-CAP", max(expiry, today).to_date())
        terms = row["strike"], amount / coupon.accrualPeriod(), volatility * (days / 365) ** 0.5
        payoff = ql.bachelierBlackFormula(ql.Option.Call, *terms) * coupon.accrualPeriod()
        total += to_come([(coupon.date(), payoff)], later.on(today).curve("rate/USD"))
    return total


def swaption(row, later):
    sign, expiry = 1 if row["side"] == "payer" else -1, ql_date(row["expiry"])
    floating, annuity = legs(row, later)
    if expiry > later.today:
        terms = row["strike"], floating / annuity, 0.009 * ((expiry - later.today) / 365) ** 0.5
        return annuity * ql.bachelierBlackFormula(sign, *terms)
    then_floating, then_annuity = legs(row, later.on(expiry))
    later.on(later.today)
    return (
        (sign * (then_floating - row["strike"] * then_annuity) > 0)
        * sign
        * (floating - row["strike"] * annuity)
    )


def test_bonds_swaps_caps_and_swaptions(assert_values, precision):
    bonds = [
        row | {"currency": "EUR", "spread_curve": "BBB", "spread": 0.01, "coupon": 0.05}
        for row in aged.random_rows("bond", 2, 2)
    ]
    swaps = [row | aged.INDICES[at] | {"rate": 0.03} for at, row in enumerate(aged.random_rows("swap", 6, 4))]
    caps = [
        row | aged.INDICES[at] | {"strike": (0.045, 0.045, 0.002)[at]}
        for at, row in enumerate(aged.random_rows("cap", 3, 5))
    ]
    swaptions = [
        row
        | aged.INDICES[at % 2]
        | {
            "id": row["id"] + side,
            "expiry": (ql_date(row["start_date"]) - 8).ISO(),
            "strike": 0.045,
            "side": side,
        }
        for at, row in enumerate(aged.random_rows("swaption", 3, 6, 50, 700))
        for side in ("payer", "receiver")
    ]

    def bond(row, later):
        flows = [(coupon.date(), amount) for coupon, amount in aged.coupons(row, later, "coupon")]
        return to_come(
            [*flows, (flows[-1][0], 1)], later.curve("rate/EUR", "spread/BBB", spread=0.01)
        ) * later.fx("EUR")

    def swap(row, later):
        return np.dot(legs(row, later), [1, -row["rate"]])

    def value_all(later):
        aged.fix_overnight_rates(later)
        kinds = (bond, bonds), (swap, swaps), (cap, caps), (swaption, swaptions)
        return [
            (row["quantity"] * value(row, later), abs(row["quantity"]))
            for value, rows in kinds
            for row in rows
        ]

    names = {"rate": "pay_fixed_rate", "index": "receive_index", "index_tenor": "receive_index_tenor"}
    rights = pd.DataFrame(swaptions).rename(
        columns={"frequency": "fixed_frequency", "day_count": "fixed_day_count"}
    )
    rights = rights.assign(float_frequency=rights["fixed_frequency"], float_day_count="ACT/360")
    trades = pd.concat(
        [pd.DataFrame(bonds), pd.DataFrame(swaps).rename(columns=names), pd.DataFrame(caps), rights]
    )
    factors = [*rates.FACTORS, "vol/USD-CAP/1Y", "vol/USD-CAP/4Y"]
    results = assert_values(trades, aged.LEVELS, factors, value_all, precision, fixings=rates.FIXINGS)
    assert results.value[:, 0, 0] == pytest.approx(results.base_value, abs=1e7 * ACCURACY[precision])
    assert (results.value[-6:, -1] == 0).any() and (results.value[-6:, -1] < 0).any()


def test_forwards_and_options_on_prices(assert_values, precision):
    random, trades = np.random.default_rng(1), options.random_options("option", 10, 1)
    for trade in options.random_options("barrier_option", 24, 2):
        kind, spot = random.choice(list(barriers.KINDS)).item(), options.SPOTS[trade["underlying"]]
        level = spot * random.uniform(1.002, 1.2) ** (-1 if kind.startswith("down") else 1)
        trades.append(trade | {"barrier_type": kind, "barrier": level, "rebate": 0.01 * spot})
    trades += [
        each
        | ({"payoff": "cash", "payout": 1.0} if at % 2 else {"payoff": "asset"})
        | {"exercise": "european"}
        for at, each in enumerate(options.random_options("digital_option", 8, 3))
    ]
    trades = options.book(*on_usual_curves([*trades, *options.random_trades("forward", 8, 4, "maturity")]))
    returned = set()

    def value(trade, later):
        kind, date = trade.get("barrier_type"), ql_date(trade.get("expiry") or trade["maturity"])
        touches = [
            (options.underlying_of(trade, each)[0] <= trade["barrier"]) == kind.startswith("down")
            for each in later.so_far()
            if kind
        ]
        spot, earns, pays, units = options.underlying_of(trade, later.on(later.today))
        size = abs(units) * (spot + trade["strike"] + 1)
        if date <= later.today:
            return 0, size
        if "maturity" in trade:
            return units * (spot * earns.discount(date) - trade["strike"] * pays.discount(date)), size
        if any(touches):
            returned.add(not touches[-1])
            return options.vanilla(trade, later) if kind.endswith("in") else (0, size)
        return (
            barriers.barrier_by_quantlib
            if kind
            else barriers.digital_by_quantlib
            if "payoff" in trade
            else options.vanilla
        )(trade, later)

    assert_values(
        trades,
        options.LEVELS,
        options.FACTORS,
        lambda later: [value(each, later) for each in trades],
        precision,
    )
    assert returned == {False, True}


def test_american_options(assert_values):
    terms = {"exercise": "american", "expiry": options.in_days(900)}
    trades = options.book(
        *(
            options.option(put_call=right, strike=strike, **terms)
            for right, strike in (("put", 110), ("call", 90))
        )
    )
    assert_values(
        trades,
        options.FLAT,
        list(options.FLAT),
        lambda later: [options.vanilla(each, later) for each in trades],
        "single",
    )


def test_inflation_bonds_and_swaps(assert_values, precision, monkeypatch):
    bonds, random = list(inflation.random_bonds(8)), np.random.default_rng(3)
    swaps = [
        row
        | {"id": f"S{row['id']}", "start_date": inflation.day(random.integers(-300, 500)), "fixed_rate": 0.02}
        | {"maturity": inflation.day(random.integers(800, 4000))}
        for row in inflation.random_trades("inflation_swap", 6, random)
    ]
    months, history = inflation.MONTHS, inflation.HISTORY

    def index_at(later):
        """Each date's curve grows the index until the next date, and the last gives the months to come."""
        markets, coming = later.so_far(), pd.date_range(months[-1], periods=460, freq="MS")
        starts, days = [each.today - START for each in markets], (coming - coming[0]).days.to_numpy()
        levels = np.full(len(days), history[-1])
        for market, start, stop in zip(markets, starts, [*starts[1:], np.inf], strict=True):
            curve = market.curve("inflation/CPI")
            levels /= [curve.discount(time) for time in (np.clip(days, start, stop) - start) / 365]
        known = (coming <= pd.Timestamp(later.today.ISO()) - pd.DateOffset(months=2)).sum()
        monkeypatch.setattr(inflation, "MONTHS", months.append(coming[1:known]))
        monkeypatch.setattr(inflation, "HISTORY", np.append(history, levels[1:known]))
        ql.IndexManager.instance().clearHistories()
        dates = [later.today + int(day - days[known - 1]) for day in days[known - 1 :]]
        curve = ql.DiscountCurve(dates, levels[known - 1] / levels[known - 1 :], ql.Actual365Fixed())
        curve.enableExtrapolation()
        return inflation.cpi(SimpleNamespace(today=later.on(later.today).today, curve=lambda _: curve))

    def swap(row, index, curve):
        contract = ql.ZeroCouponInflationSwap(
            *(ql.Swap.Receiver, 1.0, ql_date(row["start_date"]), ql_date(row["maturity"])),
            *(ql.NullCalendar(), ql.Unadjusted, ql.Thirty360(ql.Thirty360.BondBasis), 0.02, index),
            *(ql.Period(row["lag_months"], ql.Months), inflation.INTERPOLATIONS[row["interpolation"]]),
        )
        return options.npv(contract, ql.DiscountingSwapEngine(curve))

    def bond(row, index, curve):
        is_alive = ql_date(row["maturity"]) > curve.referenceDate()
        return inflation.bond_value(row, index, curve)[0] if is_alive else 0

    def value_all(later):
        index, curve = index_at(later), later.curve("rate/EUR")
        return [
            (row["quantity"] * later.fx("EUR") * value(row, index, curve), abs(row["quantity"]))
            for value, rows in ((bond, bonds), (swap, swaps))
            for row in rows
        ]

    assert_values(
        bonds + swaps, inflation.LEVELS, inflation.FACTORS, value_all, precision, fixings=inflation.FIXINGS
    )


def test_credit_default_swaps(assert_values):
    trades = [
        trade for trade in cds.random_trades(8, seed=1) if ql_date(trade["maturity"]) > ql_date(DATES[-1])
    ]
    assert_values(
        trades,
        cds.LEVELS,
        list(cds.LEVELS),
        lambda later: [cds.value_of(each, later) for each in trades],
        "double",
    )


def test_the_isda_model_gives_what_a_run_on_that_date_would(assert_values):
    levels, trades = (
        {"rate/USD": 0.04, "hazard/ACME": 0.1},
        [cds.CDS | {"cds_model": "isda", "start_date": "2025-03-20"}],
    )

    def value_all(later):
        shocked = {name: level + later.shock(name) for name, level in levels.items()}
        return [(cds.engine_of(trades, shocked, today=later.today.to_date()).base_values["X"], 1)]

    assert_values(trades, levels, list(levels), value_all, "single")


def test_a_called_bond_is_gone(assert_values):
    terms = {"maturity": "2031-02-10", "frequency": 4, "callable_from": None, "puttable_from": None}
    trades = [
        callables.BOND | terms | {"id": column, column: "2026-02-10", "coupon": coupon}
        for column, coupon in (("callable_from", 0.055), ("puttable_from", 0.03))
    ]

    def value(trade, later):
        for date in map(ql_date, ("2026-02-10", "2026-05-10", "2027-02-10")):  # one for each date of the file
            held = (
                callables.on_tree(trade, pd.DataFrame(), later.on(date), 100) if date <= later.today else 100
            )
            if held > 100 if trade["callable_from"] else held < 100:
                return 0, 100
        return callables.on_tree(trade, pd.DataFrame(), later.on(later.today), 300), 100

    paths = pd.DataFrame({"rate/USD": [0.01, -0.03, 0.03, 0.03, -0.01, 0.03, 0.03, 0.02]})
    results = assert_values(
        trades,
        callables.RATES,
        [],
        lambda later: [value(each, later) for each in trades],
        "single",
        2e-5,  # the lattice's and the tree's
        paths,
    )
    assert (results.value[:, -1] == 0).tolist() == [[True, False], [True, True]]

    # Paths lose nothing: the first date's value is what a run on that date gives.
    shocked = {name: level + paths["rate/USD"][0] for name, level in callables.RATES.items()}
    days = {name: ql_date(DATES[0]) + (START + ql.Period(name[9:]) - START) for name in shocked}
    levels = {f"rate/USD/{days[name].ISO()}": level for name, level in shocked.items()}
    then = engine_of(trades, levels, today=DATES[0]).base_values.to_numpy()
    assert results.value[:, 1, 0] == pytest.approx(then, abs=100 * ACCURACY["single"])
