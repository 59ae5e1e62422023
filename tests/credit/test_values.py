"""What each product is worth after a migration or a default, against the same book with no issuers."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.book.credit import Credit
from riskcl.book.credit_layout import RatingSpreads
from riskcl.market.curves import Curve
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.rungs import RungPrograms
from tests.oracle import market_frame

ACCURACY = {"single": 5e-6, "double": 1e-10}
TODAY = "2025-06-30"
TENORS = ["1Y", "4Y", "12Y"]
SPREADS = {"A": [0.004, 0.006, 0.009], "BBB": [0.01, 0.014, 0.016], "CCC": [0.19, 0.15, 0.11]}
LEVELS = {
    **{"rate/USD/2Y": 0.04, "rate/USD/10Y": 0.045, "rate/EUR": 0.02, "fx/EURUSD": 1.1, "inflation/CPI": 0.02},
    **{"spread/OWN": 0.012, "hazard/ACME": 0.02, "spot/ACME": 50.0, "vol/ACME": 0.3},
    **{
        f"spread/{name}/{at}": by for name, own in SPREADS.items() for at, by in zip(TENORS, own, strict=True)
    },
}
MATRIX = pd.DataFrame({"rating": ["BBB"], "A": [0.1], "BBB": [0.7], "CCC": [0.1], "D": [0.1]})
ISSUERS = pd.DataFrame({"issuer": ["ACME"], "rating": ["BBB"], "recovery": [0.45]})
BOND = {"type": "bond", "spread_curve": "OWN", "coupon": 0.05, "maturity": "2037-06-30"}
CDS = {"type": "cds", "coupon": 0.01, "maturity": "2030-06-20", "recovery": 0.25}
OPTION = {"type": "option", "underlying": "ACME", "strike": 45, "expiry": "2027-01-15", "put_call": "put"}
ON_FACE = {
    "bond": BOND,
    "short in euros": BOND | {"quantity": -2.0, "currency": "EUR"},
    "cheap": BOND | {"coupon": 0.0, "maturity": "2055-06-30"},
    "cheap and short": BOND | {"coupon": 0.0, "maturity": "2055-06-30", "quantity": -1.0},
    "soon repaid": BOND | {"maturity": "2025-12-31"},
    "amortised": BOND,
    "note": {"type": "floating_rate_note", "spread_curve": "OWN", "maturity": "2030-06-30", "frequency": 4},
    "callable": BOND
    | {"type": "callable_bond", "maturity": "2030-06-30", "frequency": 1, "callable_from": "2028-06-30"}
    | {"mean_reversion": 0.03, "volatility": 0.01},
    "linker": BOND | {"type": "inflation_bond", "index": "CPI", "base_index": 80, "maturity": "2030-06-30"},
}
OTHERS = {
    "loan": {"type": "cashflows", "spread_curve": "OWN"},
    "bought": CDS,
    "sold": CDS | {"quantity": -3.0, "currency": "EUR", "cds_model": "isda"},
    "starts later": CDS | {"start_date": "2026-09-20"},
    "share": {"type": "spot", "underlying": "ACME", "quantity": 0.02},
    "put": OPTION | {"quantity": 0.01},
    "forward": {
        "type": "forward",
        "underlying": "ACME",
        "strike": 52,
        "maturity": "2026-03-20",
        "quantity": 0.01,
    },
}
TRADES = pd.DataFrame([{"id": id_, "quantity": 1.0, **row} for id_, row in (ON_FACE | OTHERS).items()])
TRADES["issuer"] = "ACME"
MONTHS = pd.date_range("2025-01-01", "2025-06-01", freq="MS")
SIDES = {
    "cashflows": pd.DataFrame({"id": "loan", "time": [0.5, 3.0, 8.0], "amount": [0.2, 0.3, 0.6]}),
    "schedules": pd.DataFrame({"id": ["amortised"], "date": ["2024-06-30"], "outstanding": [0.6]}),
    "fixings": pd.DataFrame(
        {"index": ["CPI"] * 6 + ["USD"] * 5, "date": [*MONTHS, *pd.date_range("2025-06-26", TODAY)]}
        | {"value": [100.0] * 6 + [0.04] * 5}
    ),
}


def engine(trades, precision="double", **options):
    keys = {"valuation_date": TODAY, "currency": "USD", "labels": ["issuer"], "precision": precision}
    return riskcl.Engine(trades, market_frame(LEVELS), **keys, **SIDES, **options)


def expected_pnl(horizon, shocks, ratings):
    """A migration is a shock to the holding's own curve, and a default of shares one to their price."""
    plain, shocks = engine(TRADES, horizon=horizon), shocks.copy()
    is_default = ratings == "D"
    for place, tenor in enumerate(TENORS):
        spread = {name: own[place] + shocks[f"spread/{name}/{tenor}"] for name, own in SPREADS.items()}
        moves = [0 if new == "D" else spread[new][at] - spread["BBB"][at] for at, new in enumerate(ratings)]
        shocks[f"spread/OWN/{tenor}"], shocks[f"hazard/ACME/{tenor}"] = moves, np.array(moves) / 0.75
    shocks.loc[is_default, "spot/ACME"] = -1
    value, held = plain.revalue(shocks) + plain.base_values, TRADES.set_index("id")
    euro = 1.1 * (1 + shocks["fx/EURUSD"])
    if horizon and horizon["curves"] == "forward":  # a year's growth, before the curve's first pillar
        euro *= np.exp(0.04 + shocks["rate/USD"] - 0.02)
    settled = value.copy()
    for id_ in [*ON_FACE, "bought", "sold"]:
        face = held["quantity"][id_] * {"amortised": 0.6, "linker": 100 / 80}.get(id_, 1)
        face *= euro if held["currency"][id_] == "EUR" else 1
        limited = np.sign(face) * np.minimum(0.45 * abs(face), abs(value[id_]))
        settled[id_] = limited if id_ in ON_FACE else 0.55 * face
    settled["loan"], settled["starts later"] = 0.45 * value["loan"], 0.0
    value[is_default] = settled[is_default]
    return value - plain.base_values


@pytest.mark.parametrize(
    ("precision", "curves"),
    [("single", None), ("double", None), ("double", "constant"), ("double", "forward")],
)
def test_each_product_migrates_and_settles_by_its_rule(precision, curves):
    horizon, random = curves and {"period": "1Y", "curves": curves}, np.random.default_rng(1)
    ratings = np.tile(["A", "BBB", "CCC", "D"], 3)
    sizes = {"rate/USD": 0.01, "fx/EURUSD": 0.1, "spot/ACME": 0.2}
    sizes |= {f"spread/{name}/{tenor}": 0.005 for name in SPREADS for tenor in TENORS}
    shocks = pd.DataFrame({name: random.normal(0, size, len(ratings)) for name, size in sizes.items()})
    tied = engine(TRADES, precision, horizon=horizon, issuers=ISSUERS, transitions=MATRIX)
    found = tied.revalue(shocks.assign(**{"credit/ACME": ratings}))
    errors = (found - expected_pnl(horizon, shocks, ratings)).abs().max() / TRADES.set_index("id")[
        "quantity"
    ].abs().clip(1)
    assert errors.max() < ACCURACY[precision], errors
    assert (found.loc[ratings == "D", "cheap"] > -0.1).all()  # it is worth less than its recovery


def test_a_long_callable_stays_in_float32_and_accurate_when_its_issuer_moves_far(monkeypatch):
    built, build = [], RungPrograms.build
    monkeypatch.setattr(RungPrograms, "build", lambda own, rungs: (built.extend(rungs), build(own, rungs)))
    long = TRADES.assign(maturity=TRADES["maturity"].mask(TRADES["id"] == "callable", "2055-06-30"))
    moves = np.linspace(-0.25, 0.25, 9)  # of the bond's spread at its maturity
    shocks = pd.DataFrame(
        {"credit/ACME": "CCC", "spread/CCC": moves - SPREADS["CCC"][-1] + SPREADS["BBB"][-1]}
    )
    single, double = (engine(long, each, issuers=ISSUERS, transitions=MATRIX) for each in ACCURACY)
    errors = (single.revalue(shocks) - double.revalue(shocks))["callable"].abs()
    assert (errors < ACCURACY["single"] * double.base_values["callable"] * np.exp(-30 * moves).clip(1)).all()
    assert set(built) == {0}


def test_rating_curves_keep_their_own_pillars_and_interpolation(tmp_path):
    rows = {"A/3Y": 0.004, "A/7Y": 0.008, "BBB": 0.012, "CCC/1Y": 0.2, "CCC/5Y": 0.14, "CCC/9Y": 0.13}
    levels = {"rate/USD": 0.03, **{f"spread/{name}": level for name, level in rows.items()}}
    times = np.array([0.4, 2.0, 4.5, 6.0, 8.0, 20.0])
    tables = {
        "portfolio": pd.DataFrame({"id": times, "type": "cashflows", "quantity": 1, "issuer": "ACME"}),
        "cashflows": pd.DataFrame({"id": times, "time": times, "amount": 1}),
        **{"market": market_frame(levels), "issuers": ISSUERS, "transitions": MATRIX},
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "job.toml").write_text(f"""
        valuation_date = {TODAY}
        currency = "USD"
        portfolio = {{ file = "portfolio.csv", cashflows = "cashflows.csv" }}
        credit = {{ issuers = "issuers.csv", transitions = "transitions.csv" }}
        scenarios = {{ file = "unread.csv", shocks_from = {{ "spread/A" = "spread/BBB" }} }}
        [market]
        file = "market.csv"
        factors."spread/A" = {{ tenors = "years" }}
        factors."spread/BBB" = {{ tenors = "years" }}
        factors."spread/CCC" = {{ tenors = "years", interpolation = "log_linear" }}
    """)
    shocks = pd.DataFrame({"credit/ACME": ["A", "CCC"], "spread/BBB/2Y": 0.003, "spread/BBB/10Y": -0.001})
    found = riskcl.Engine.from_config(tmp_path / "job.toml", precision="double").revalue(shocks)
    a = np.interp(times, [3, 7], [0.004, 0.008]) * times - 0.012 * times
    ccc = np.interp(times, [0, 1, 5, 9, 29], [0, 0.2, 0.7, 1.17, 29 * 0.13])
    ccc -= (0.012 + np.interp(times, [2, 10], [0.003, -0.001])) * times
    np.testing.assert_allclose(
        found, np.exp(-0.03 * times) * np.expm1(-np.array([a, ccc])), rtol=0, atol=1e-10
    )


def test_the_shapes_of_rating_curves_hold_a_flat_forward_rate_too():
    levels = {
        "spread/A": Curve(np.array([0.0, 2, 6]), np.array([0.001, 0.004, 0.009]), flat_forward=True),
        "spread/B": Curve(np.array([1.0, 9]), np.array([0.08, 0.05]), log_linear=True, flat_forward=True),
    }
    none, time = np.zeros(0), np.linspace(0, 40, 97)
    credit = Credit(["A", "B", "D"], np.eye(3), [], none, none, none, none, none, levels)
    spreads = RatingSpreads.of(credit, ShockLayout([]))
    found = spreads.base @ spreads.shapes.exponents(spreads.shapes.segments(time), time).weights.T
    np.testing.assert_allclose(found, [curve.at(time) * time for curve in levels.values()], atol=1e-13)


def test_an_engine_moves_nobody_unless_it_is_told_to():
    trades = TRADES[TRADES["id"].isin(["loan", "amortised"])]
    tied = engine(trades, issuers=ISSUERS, transitions=MATRIX)
    assert not tied.sweep({"rate/USD": [0.0]}).to_numpy().any()
    totals = tied.sweep({"credit/ACME": ["A", "BBB", "CCC"]})["total"]
    assert totals["A"] > totals["BBB"] == 0 > totals["CCC"]
    with pytest.raises(riskcl.InputError, match="'B' is not a rating that the matrix lets it reach: A, BBB"):
        tied.sweep({"credit/ACME": ["B"]})
    with pytest.raises(riskcl.InputError, match=r"names no issuer.*ACME"):
        tied.sweep({"credit/ACNE": ["A"]})
