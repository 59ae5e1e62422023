"""The analytics table, against QuantLib and the Treasury's worked examples."""

import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.examples.write import write_example
from tests import option_oracle as options
from tests.instruments import rates_oracle as rates
from tests.instruments.products import test_callable as callables
from tests.instruments.products import test_inflation as linkers
from tests.instruments.products import test_rate_options as rate_options
from tests.oracle import ACT_365, TODAY, Scenario, engine_of, ql_date

SLOPES = ["yield", "modified_duration", "convexity"]


def by_yield(bond, clean, basis, frequency, date, compounding=ql.Compounded):
    price = ql.BondPrice(clean, ql.BondPrice.Clean)
    found = ql.BondFunctions.bondYield(bond, price, basis, compounding, frequency, date, 1e-13)
    rate = ql.InterestRate(found, basis, compounding, frequency)
    duration = ql.BondFunctions.duration(bond, rate, ql.Duration.Modified, date)
    return [found, duration, ql.BondFunctions.convexity(bond, rate, date)]


def durations(price_at, step=1e-4):
    down, level, up = map(price_at, (-step, 0, step))
    return (down - up) / (2 * step * level), (down + up - 2 * level) / (step**2 * level)


def test_bonds_and_notes_match_quantlib():
    random, rows = np.random.default_rng(5), []
    for number in range(48):
        row = rates.random_holding(random, number, "bond" if number < 40 else "floating_rate_note")
        row |= {
            "maturity": (ql_date("2025-08-04") + 97 * number + number % 3).ISO(),
            "start_date": "2024-05-21",
        }
        row |= rates.pick(random, [{}, {"spread": 0.004}, {"price": random.uniform(97, 104)}])
        if number < 40:
            row |= {"coupon": random.uniform(0.001, 0.08), "frequency": rates.pick(random, [1, 2, 4, 12])}
            row |= {"day_count": rates.pick(random, ["ACT/ACT ICMA", "ACT/ACT ICMA", "ACT/365F", "30E/360"])}
            dated = {"calendar": "UK", "roll": "following", "settlement_days": 2, "ex_dividend_days": 6}
            row |= dated if number % 2 else {}
        else:
            row |= {"calendar": "TARGET", "roll": "modified_following", "accrual_dates": "adjusted"}
            row |= rates.random_index(random, "TARGET") | {"margin": 0.005}
        rows.append(row)
    table = engine_of(rows, rates.LEVELS, fixings=rates.FIXINGS).analytics()
    for row, (name, found) in zip(rows, table.iterrows(), strict=True):
        theirs = rates.QuantLibBond(row)

        def dirty(shocks, theirs=theirs):
            curve = theirs._curve(Scenario(rates.LEVELS, shocks))
            return ql.CashFlows.npv(theirs.bond.cashflows(), curve, False, *[theirs.settlement] * 2)

        clean = dirty({}) - theirs.accrued
        prices = found[["clean_price", "accrued_interest", "dirty_price", "spread"]].tolist()
        assert prices == pytest.approx([clean, theirs.accrued, dirty({}), theirs.spread], abs=1e-9), name
        assert found["settlement_date"] == theirs.settlement.to_date()
        shifted = [f"rate/{name}" for name in ("USD", "EUR", "TERM", "NIGHT")]
        effective = durations(lambda shift, names=shifted: dirty(dict.fromkeys(names, shift)))
        assert found["effective_duration"] == pytest.approx(effective[0], rel=1e-6, abs=1e-6)
        # Prices that agree to 1e-12 give second differences that agree to 1e-4.
        assert found["effective_convexity"] == pytest.approx(effective[1], rel=1e-6, abs=1e-4)
        spread = durations(lambda shift, row=row: dirty({f"rate/{row['currency']}": shift}))[0]
        assert found["spread_duration"] == pytest.approx(spread, rel=1e-6)
        clean = dirty({}) - theirs.bond.accruedAmount(theirs.settlement)
        basis = rates.Periods(row).day_count
        expected = by_yield(theirs.bond, clean, basis, row["frequency"], theirs.settlement)
        if "index" in row:
            assert found["yield"] == pytest.approx(expected[0], abs=1e-5) and found[SLOPES[1:]].isna().all()
        else:
            assert found[SLOPES].tolist() == pytest.approx(expected, rel=1e-9), name


@pytest.mark.parametrize(("rule", "maturity"), [("street", "2025-11-15"), ("treasury", "2032-11-15")])
def test_simple_interest_has_its_own_yield_and_slopes(rule, maturity):
    row = {"id": "B", "type": "bond", "quantity": 1, "maturity": maturity, "coupon": 0.06, "price": 99.5}
    found = engine_of([row | {"calendar": "US"}], {"rate/USD": 0.04}).analytics(yields=rule).loc["B"]
    theirs, basis = (
        rates.QuantLibBond(row | {"frequency": 2, "day_count": "ACT/ACT ICMA", "currency": "USD"}),
        None,
    )
    basis = rates.Periods(theirs.row).day_count

    def dirty(shift):
        rate = ql.InterestRate(found["yield"] + shift, basis, ql.SimpleThenCompounded, 2)
        return ql.CashFlows.npv(theirs.bond.cashflows(), rate, False)

    assert dirty(0) == pytest.approx(found["dirty_price"], abs=1e-9)
    assert found[SLOPES[1:]].tolist() == pytest.approx(durations(dirty), rel=1e-6)


def test_the_treasurys_yields(shared):
    notes, tips = (pd.read_csv(shared / f"data/reference/cfr356_{kind}.csv") for kind in ("notes", "tips"))
    daily = pd.read_csv(shared / "data/treasury/RefCPI.csv", parse_dates=["date"])
    firsts = daily[daily["date"].dt.day == 1]
    cpi = pd.DataFrame(
        {"index": "CPI", "date": firsts["date"] - pd.DateOffset(months=3), "value": firsts["refCpi"]}
    )
    tips = tips.rename(columns={"real_clean_price": "clean_price", "real_yield_pct": "yield_pct"})
    for case in (*notes.itertuples(), *tips.rename(columns={"real_accrued": "accrued_per_100"}).itertuples()):
        row = {
            "id": "T",
            "type": "bond",
            "quantity": 1,
            "start_date": case.dated_date,
            "maturity": case.maturity,
        }
        row |= {"coupon": case.coupon_pct / 100, "price": case.clean_price}
        if is_linked := hasattr(case, "base_cpi"):
            row |= {
                "type": "inflation_bond",
                "index": "CPI",
                "base_index": case.base_cpi,
                "index_decimals": 5,
            }
        else:
            row["first_coupon_date"] = case.first_coupon
        engine = engine_of(
            [row], {"rate/USD": 0.07, "inflation/CPI": 0.02}, today=case.settlement, fixings=cpi
        )
        found = engine.analytics(yields="treasury").loc["T"]
        # Its prices have six decimals.
        assert 100 * found["yield"] == pytest.approx(case.yield_pct, abs=5e-7), case.example
        assert found["accrued_interest"] == pytest.approx(np.nan_to_num(case.accrued_per_100), abs=5e-7)
        assert found["clean_price"] == pytest.approx(case.clean_price, abs=1e-10)
        assert not is_linked or found["index_ratio"] == case.index_ratio


def test_a_linker_has_the_yield_of_its_real_flows_and_the_duration_of_its_value():
    row = linkers.BOND | {"quantity": 100, "currency": "EUR", "maturity": "2036-04-15"}
    engine = engine_of([row], linkers.LEVELS, fixings=linkers.FIXINGS)
    found = engine.analytics().iloc[0]
    real = rates.QuantLibBond(
        {"frequency": 2, "day_count": "ACT/ACT ICMA"} | {k: v for k, v in row.items() if k != "index"}
    )
    expected = by_yield(
        real.bond, found["clean_price"], rates.Periods(real.row).day_count, 2, real.settlement
    )
    assert found[SLOPES].tolist() == pytest.approx(expected, rel=1e-9)
    assert 1.1 * found["dirty_price"] * found["index_ratio"] == pytest.approx(found["value"])
    value = found["value"] + engine.sweep({"rate/EUR": [-1e-4, 0, 1e-4]})["total"]
    assert found["spread_duration"] == pytest.approx(durations(value.get)[0], rel=1e-6)


def test_a_callable_has_its_worst_yield_and_the_duration_of_quantlibs_tree():
    row = callables.BOND | {"frequency": 2, "puttable_from": None, "coupon": 0.055}
    calls = pd.DataFrame({"id": ["B"], "date": "2027-05-20", "price": 100.5, "put_call": "call"})
    rows = [row, row | {"id": "cheap", "price": 90.0}, row | {"id": "par call", "price": 108.0}]
    table = engine_of(rows, callables.LEVELS, calls=calls).analytics()
    assert table["clean_price"].tolist()[1:] == pytest.approx([90, 108], abs=1e-9)
    basis, today = ql.Thirty360(ql.Thirty360.BondBasis), Scenario({}, {}).today
    for name, end, price in (
        ("B", "2027-05-20", 100.5),
        ("cheap", "2040-03-15", 100),
        ("par call", "2030-03-15", 100),
    ):
        dates = ql.MakeSchedule(ql_date("2025-03-15"), ql_date(end), ql.Period("6M"), forwards=True)
        bond = ql.FixedRateBond(0, 100, dates, [0.055], basis, ql.Unadjusted, price)
        worst = by_yield(bond, table.loc[name, "clean_price"], basis, 2, today)[0]
        assert table.loc[name, "yield_to_worst"] == pytest.approx(worst, abs=1e-10), name

    def on_tree(shift):
        return callables.on_tree(row, calls, Scenario(callables.LEVELS, {"rate/USD": shift}), 400)

    found = table.loc["B"]
    assert found["effective_duration"] == pytest.approx(durations(on_tree, 2e-3)[0], rel=0.01)
    assert found["effective_convexity"] < 0 < found["spread_duration"] < found["modified_duration"] / 2


def flat_process(trade, move=0.0, more=0.0, days=0):
    """With the zero rates and the volatility of the trade's expiry, some days later."""
    market, expiry = Scenario(options.LEVELS, {}), ql_date(trade["expiry"])
    spot, *curves, _ = options.underlying_of(trade, market)
    name = trade["underlying"]
    name = name if f"vol/{name}" in options.LEVELS or name in ("SPX", "EURUSD") else name[3:] + name[:3]
    volatility = market.volatility(name, trade["expiry"], trade.get("volatility"))
    rates_, today = (
        [each.zeroRate(expiry, ACT_365, ql.Continuous).rate() for each in curves],
        market.today + days,
    )
    ql.Settings.instance().evaluationDate = today
    flat = (ql.YieldTermStructureHandle(ql.FlatForward(today, rate, ACT_365)) for rate in rates_)
    surface = ql.BlackVolTermStructureHandle(
        ql.BlackConstantVol(today, ql.NullCalendar(), volatility + more, ACT_365)
    )
    return ql.BlackScholesMertonProcess(
        ql.QuoteHandle(ql.SimpleQuote(spot + move)), *flat, surface
    ), volatility


def payoff_of(trade):
    side = ql.Option.Call if trade["put_call"] == "call" else ql.Option.Put
    if "payout" in trade:
        return ql.CashOrNothingPayoff(side, trade["strike"], trade["payout"])
    return ql.PlainVanillaPayoff(side, trade["strike"])


GREEKS = ["price", "implied_volatility", "delta", "gamma", "vega", "theta"]


def test_european_and_digital_greeks_are_quantlibs():
    digitals = options.random_options("digital_option", 10, 4)
    trades = options.random_options("option", 30, 2)
    trades += [trade | {"id": f"D{trade['id']}", "payout": 3.0} for trade in digitals]
    table = engine_of(trades, options.LEVELS).analytics()
    for trade, (name, found) in zip(trades, table.iterrows(), strict=True):
        process, volatility = flat_process(trade)
        option = ql.VanillaOption(payoff_of(trade), ql.EuropeanExercise(ql_date(trade["expiry"])))
        option.setPricingEngine(ql.AnalyticEuropeanEngine(process))
        expected = [
            option.NPV(),
            volatility,
            option.delta(),
            option.gamma(),
            option.vega() / 100,
            option.thetaPerDay(),
        ]
        spot, size = process.x0(), trade.get("payout", process.x0())
        scale = np.array([1, size, spot, spot**2 * 1e-3, 1, 1]) / size
        assert found[GREEKS].to_numpy(float) * scale == pytest.approx(expected * scale, rel=1e-5, abs=1e-8), (
            name
        )
        assert found["currency"] == (trade["underlying"][3:] or trade.get("currency", "USD"))


def test_a_price_gives_its_implied_volatility(shared):
    cases = pd.read_csv(shared / "data/reference/european.csv").head(8)
    for case in cases.itertuples():
        # Whole days, with the rates and the variance of the published time.
        days, terms = (
            round(365 * case.t_years),
            {"put_call": case.type, "strike": case.strike, "price": case.value},
        )
        stretch, trade = (
            365 * case.t_years / days,
            {"id": "O", "type": "option", "quantity": 1, "underlying": "X"},
        )
        levels = {
            "spot/X": case.spot,
            "rate/USD": case.rate * stretch,
            "dividend/X": case.div_yield * stretch,
        }
        found = engine_of([trade | terms | {"expiry": options.in_days(days)}], levels).analytics().loc["O"]
        miss = (found["implied_volatility"] - case.vol * stretch**0.5) * 100 * found["vega"]
        assert abs(miss) < case.tolerance


@pytest.mark.parametrize(
    ("terms", "tolerance"),
    [
        ({"type": "option", "exercise": "american"}, 2e-3),
        ({"type": "barrier_option", "barrier_type": "down-and-out", "barrier": 4800, "rebate": 30}, 1e-4),
        ({"type": "barrier_option", "barrier_type": "up-and-in", "barrier": 5500.5}, 1e-4),
    ],
)
def test_american_and_barrier_greeks_are_quantlibs_differences(terms, tolerance):
    trade = {"id": "O", "quantity": 1, "underlying": "SPX", "put_call": "put", "strike": 5700, **terms}
    trade["expiry"] = "2026-09-18"
    found, expiry = engine_of([trade], options.LEVELS).analytics().loc["O"], ql_date(trade["expiry"])

    def value(**changes):
        process = flat_process(trade, **changes)[0]
        if "barrier" in trade:
            kind = ql.Barrier.DownOut if "rebate" in trade else ql.Barrier.UpIn
            own = (
                kind,
                trade["barrier"],
                trade.get("rebate", 0),
                payoff_of(trade),
                ql.EuropeanExercise(expiry),
            )
            option, engine = ql.BarrierOption(*own), ql.AnalyticBarrierEngine(process)
        else:
            option = ql.VanillaOption(payoff_of(trade), ql.AmericanExercise(ql_date(TODAY) - 1, expiry))
            engine = ql.QdFpAmericanEngine(process, ql.QdFpAmericanEngine.highPrecisionScheme())
        option.setPricingEngine(engine)
        return option.NPV()

    up, down = value(move=0.4), value(move=-0.4)
    expected = [
        (up - down) / 0.8,
        (up + down - 2 * value()) / 0.16,
        (value(more=1e-4) - value(more=-1e-4)) * 50,
    ]
    expected.append((value(days=1) - value(days=-1)) / 2)
    assert found[GREEKS[2:]].tolist() == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("terms", [{}, {"volatility_type": "lognormal", "shift": 0.01, "volatility": 0.25}])
def test_the_greeks_of_rate_options_are_quantlibs(terms):
    common = {"currency": "USD", "calendar": "TARGET", "frequency": None, **terms}
    trades = [rate_options.SWAPTION | common, rate_options.CAP | common | {"frequency": 4}]
    table, market = engine_of(trades, rate_options.LEVELS).analytics(), Scenario(rate_options.LEVELS, {})
    discount, index = market.curve("rate/USD"), rate_options.index_of(trades[0], market)

    def engine(kind, volatility):
        quote = ql.QuoteHandle(ql.SimpleQuote(volatility))
        model = getattr(ql, f"{'Black' if terms else 'Bachelier'}{kind}Engine")
        return model(discount, quote, ACT_365, 0.01) if terms else model(discount, quote)

    point, found = 0.01 if terms else 1e-4, table.loc["C"]
    cap = ql.Cap(ql.IborLeg([1.0], rate_options.dates_of(ql_date("2026-01-15"), trades[1], 4), index), [0.04])
    cap.setPricingEngine(engine("CapFloor", found["implied_volatility"]))
    assert cap.NPV() == pytest.approx(rate_options.cap_value(trades[1], market), rel=1e-9)
    assert cap.NPV() == pytest.approx(found["price"], rel=1e-9)
    if terms:
        assert found["vega"] == pytest.approx(point * cap.vega(), rel=1e-6)
        weights = np.multiply(
            cap.optionletsDiscountFactor(), [ql.as_coupon(c).accrualPeriod() for c in cap.floatingLeg()]
        )
        assert found["delta"] == pytest.approx(weights @ cap.optionletsDelta(), rel=1e-6)

    found, start = table.loc["S"], ql_date("2027-06-30")
    fixed, floating = (rate_options.dates_of(start, trades[0], frequency) for frequency in (1, 4))
    basis = ql.Thirty360(ql.Thirty360.BondBasis)
    swap = ql.VanillaSwap(ql.Swap.Payer, 1, fixed, 0.04, basis, floating, index, 0, ql.Actual360())
    swaption = ql.Swaption(swap, ql.EuropeanExercise(ql_date("2027-06-28")))
    swaption.setPricingEngine(engine("Swaption", volatility := found["implied_volatility"]))
    assert swaption.NPV() == pytest.approx(rate_options.swaption_value(trades[0], market), rel=1e-9)
    # Both models' vega, gamma and decay are one another's multiples.
    swap.setPricingEngine(ql.DiscountingSwapEngine(discount))
    years, level, vega = 728 / 365, swap.fairRate() + 0.01 if terms else 1, swaption.vega()
    expected = [
        swaption.delta(),
        vega / (level**2 * volatility * years),
        point * vega,
        -vega * volatility / 2 / 728,
    ]
    assert found[GREEKS[2:]].tolist() == pytest.approx(expected, rel=1e-6)


def test_the_command_prints_and_writes_what_an_engine_gives(tmp_path):
    config = write_example("mixed", tmp_path, 60)
    config.write_text(
        config.read_text().replace("covariance.csv", "unread.csv") + '[horizon]\nperiod = "1Y"\n'
    )
    engine = riskcl.Engine.from_config(config)
    table = engine.analytics()
    assert table["value"].equals(engine.base_values) and table["book"].str.startswith("Book").all()
    is_bond, is_option = (
        table["type"].str.contains(words) for words in ("bond|note", "option|cap|floor|swaption")
    )
    assert table["yield"].notna().equals(is_bond) and table["delta"].notna().equals(is_option)

    def command(*options, status=0):
        done = CliRunner().invoke(
            cli.riskcl, ["analytics", str(config), *map(str, options)], catch_exceptions=False
        )
        assert done.exit_code == status, done.output
        return done

    printed = command("--top", 2).stdout
    assert "modified_duration" in printed and "theta" in printed and "smaller rows are left out" in printed
    copies = [pd.DataFrame(json.loads(command("--json").stdout))]
    readers = {
        ".csv": partial(pd.read_csv, dtype=object),  # some versions drop digits of small numbers
        ".parquet": pd.read_parquet,
        ".xlsx": partial(pd.read_excel, engine="calamine"),
    }
    for suffix, read in readers.items():
        command("--output", path := tmp_path / f"figures{suffix}")
        copies.append(read(path))
    numbers = table.select_dtypes(float)
    for copy in copies:
        assert copy.columns.tolist() == ["instrument", *table]
        np.testing.assert_allclose(copy[numbers.columns].astype(float), numbers, rtol=1e-11)
    assert "one of the job's inputs" in command("--output", tmp_path / "portfolio.csv", status=2).output
    assert "end the name in" in command("--output", tmp_path / "figures.txt", status=2).output
    with pytest.raises(riskcl.InputError, match="use one of compound, street, treasury"):
        engine.analytics(yields="true")
