"""The ISDA standard model, and hazard curves from standard contracts, against QuantLib."""

import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from tests.instruments.rates_oracle import CALENDARS, noted, pick
from tests.market_jobs import load, quotes_csv, refusal, write_config
from tests.oracle import ACCURACY, ACT_365, assert_matches, engine_of, ql_date, random_shocks

LEVELS = {
    **{"rate/USD/3M": 0.045, "rate/USD/1Y": 0.04, "rate/USD/40M": 0.033, "rate/USD/10Y": 0.037},
    **{"hazard/ACME/1Y": 0.02, "hazard/ACME/5Y": 0.03, "hazard/ACME/10Y": 0.035},
    **{"hazard/RISKY/6M": 0.9, "hazard/RISKY/3Y": 0.5, "hazard/HIGH": 0.1},
}
FACTORS = [f"{name}/{tenor}" for name in ("rate/USD", "hazard/ACME") for tenor in ("6M", "2Y", "5Y", "7Y")]
ONE_IN_TEN_MILLION = 1e-7


def standard_swap(trade):
    dates = ql.Schedule(
        *(ql_date(trade["start_date"]), ql_date(trade["maturity"]), ql.Period("3M")),
        *(CALENDARS[trade["calendar"]], ql.Following, ql.Unadjusted, ql.DateGeneration.Backward, False),
    )
    return ql.CreditDefaultSwap(
        *(ql.Protection.Buyer, 1.0, 0.0, trade["coupon"], dates, ql.Following, ql.Actual360(), True, True),
        *(dates[0], ql.Date(), ql.FaceValueClaim(), ql.Actual360(True), False),
    )


def random_trades(today, count):
    random, today = np.random.default_rng(1), pd.Timestamp(today)
    return [
        {
            **{"id": number, "type": "cds", "cds_model": "isda", "quantity": random.uniform(-1e7, 1e7)},
            "issuer": pick(random, ["ACME", "ACME", "HIGH", "RISKY"]),
            "start_date": today + pd.Timedelta(days=int(random.integers(-400, -5 if number < 8 else 60))),
            "maturity": today.replace(day=20) + pd.DateOffset(months=3 * (number // 2 + 1)),
            "coupon": pick(random, [0.01, 0.05]),
            "recovery": random.uniform(0, 0.7),
            "calendar": pick(random, ["", "TARGET"]),
        }
        for number in range(count)
    ]


@pytest.mark.parametrize(
    ("today", "precision"), [("2025-06-30", "single"), ("2025-06-19", "double"), ("2025-09-20", "double")]
)
def test_matches_quantlibs_engine(today, precision):
    """The engine takes only constant forward rates, so it gets a pillar on every day."""
    trades = random_trades(today, 80)
    days = [ql_date(today) + day for day in range(3800)]

    def value_all(scenario):
        def sampled(name):
            return list(map(scenario.curve(name).currentLink().discount, days))

        rates = ql.YieldTermStructureHandle(ql.DiscountCurve(days, sampled("rate/USD"), ACT_365))
        hazards = {
            name: ql.HazardRateCurve(days, [0, *(-365 * np.diff(np.log(sampled(f"hazard/{name}"))))], ACT_365)
            for name in ("ACME", "HIGH", "RISKY")
        }
        for trade in trades:
            swap, hazard = standard_swap(trade), hazards[trade["issuer"]]
            swap.setPricingEngine(
                ql.IsdaCdsEngine(ql.DefaultProbabilityTermStructureHandle(hazard), trade["recovery"], rates)
            )
            yield swap.NPV() * trade["quantity"], abs(trade["quantity"])

    shocks = random_shocks([*FACTORS, "hazard/HIGH"], 4, seed=2)
    shocks.loc[3, shocks.columns.str.startswith("hazard")] += 0.15
    engine, tolerance = (
        engine_of(trades, LEVELS, precision, today),
        max(ACCURACY[precision], ONE_IN_TEN_MILLION),
    )
    assert_matches(engine, LEVELS, shocks, lambda s: list(value_all(s)), tolerance, ONE_IN_TEN_MILLION, today)


TENORS = ["6M", "1Y", "3Y", "5Y", "10Y"]


def market_section(keys):
    return f"""[market]\nfile = "market.csv"
    [market.factors."hazard/*"]\ndiscount_curve = "USD"\ncds_model = "isda"\n{keys}\n"""


@pytest.mark.parametrize("today", ["2025-06-30", "2025-03-19", "2025-03-20", "2025-12-19", "2026-02-10"])
@pytest.mark.parametrize("kind", ["par spread", "distressed par spread", "upfront", "quoted spread"])
def test_hazard_curves_are_quantlibs(tmp_path, today, kind):
    ql.Settings.instance().evaluationDate = ql_date(today)
    rates = ql.YieldTermStructureHandle(ql.FlatForward(ql_date(today), 0.04, ACT_365))
    terms = (
        0,
        ql.WeekendsOnly(),
        ql.Quarterly,
        ql.Following,
        ql.DateGeneration.CDS2015,
        ql.Actual360(),
        0.4,
        rates,
    )
    model = (True, True, ql.Date(), ql.Actual360(True), True, ql.CreditDefaultSwap.ISDA)
    quotes = np.linspace(0.005, 0.02, 5) + 0.3 * kind.startswith("distressed")
    keys = 'quotes = "cds"'

    def curve_of(helpers):
        curve = ql.PiecewiseFlatHazardRate(ql_date(today), helpers, ACT_365)
        curve.enableExtrapolation()
        return curve

    helpers = [
        ql.SpreadCdsHelper(q, ql.Period(tenor), *terms, *model)
        for tenor, q in zip(TENORS, quotes, strict=True)
    ]
    if "par" not in kind:
        upfronts = []
        for tenor, helper in zip(TENORS, helpers, strict=True):
            swap = ql.MakeCreditDefaultSwap(
                ql.Period(tenor), 0.01, dateGenerationRule=ql.DateGeneration.CDS2015
            )
            flat = ql.DefaultProbabilityTermStructureHandle(curve_of([helper]))
            swap.setPricingEngine(ql.IsdaCdsEngine(flat, 0.4, rates))
            upfronts.append(swap.fairUpfront())
        helpers = [
            ql.UpfrontCdsHelper(upfront, 0.01, ql.Period(tenor), *terms, 3, *model)
            for tenor, upfront in zip(TENORS, upfronts, strict=True)
        ]
        quotes, keys = (upfronts, 'quotes = "cds_upfront"') if kind == "upfront" else (quotes, keys)
        keys += '\ncoupon = "100bp"'
    levels = {"rate/USD": 0.04} | {f"hazard/A/{tenor}": q for tenor, q in zip(TENORS, quotes, strict=True)}
    market, _ = load(tmp_path, market_section(keys), market=quotes_csv(levels), today=today)
    theirs, times = curve_of(helpers), np.linspace(0.1, 12, 50)
    ours = np.exp(-market.levels["hazard/A"].at(times) * times)
    np.testing.assert_allclose(
        ours, [theirs.survivalProbability(t) for t in times], atol=ONE_IN_TEN_MILLION, rtol=0
    )


def test_a_standard_contract_gives_back_its_upfront(tmp_path):
    levels = {"rate/USD/1Y": 0.04, "rate/USD/7Y": 0.03, "hazard/A/1Y": "-2%", "hazard/A/5Y": "7.5%"}
    trade = {"id": "X", "type": "cds", "quantity": 1, "issuer": "A", "maturity": "2030-06-20", "coupon": 0.05}
    sections = market_section('quotes = "cds_upfront"\ncoupon = 0.05')
    portfolio = pd.DataFrame([trade | {"cds_model": "ISDA"}])
    engine = riskcl.Engine.from_config(
        write_config(tmp_path, sections, market=quotes_csv(levels), portfolio=portfolio)
    )
    assert noted(engine, "clean upfront per 100")["X"] == pytest.approx(7.5, abs=100 * ONE_IN_TEN_MILLION)
    assert noted(engine, "accrued premium per 100")["X"] == pytest.approx(5 * 11 / 360)


def test_an_upfront_needs_its_coupon(tmp_path):
    market = quotes_csv({"rate/USD": 0.04, "hazard/A/5Y": 0.02})
    assert 'needs a coupon, such as "100bp"' in refusal(
        tmp_path, market_section('quotes = "cds_upfront"'), market=market
    )
