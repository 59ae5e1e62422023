import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import interp1d

from riskcl import InputError
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings, resolve_portfolio
from riskcl.io.tables.reading import frame_table
from riskcl.kernels.device.choice import choose_devices
from riskcl.market.coverage import layout_of
from riskcl.market.quoting.quotes import build_market
from riskcl.pricing.pricer import Pricer
from tests.oracle import ACCURACY, TODAY, assert_matches, engine_of, market_frame, random_shocks

LEVELS = {"rate/USD": 0.04, "spot/SPX": 5000.0, "fx/EURUSD": 1.1}


def test_random_tables_match_linear_interpolation(precision):
    readers = {
        "driver/lapse": (1, lambda s: s.shock("driver/lapse")),
        "rate/USD/7Y": (0.01, lambda s: s.shock("rate/USD", TODAY.replace(year=2032))),
        "spot/SPX": (0.15, lambda s: s.shock("spot/SPX")),
        "vol/SPX/1Y": (0.2, lambda s: s.shock("vol/SPX")),
        "fx/EURUSD": (0.08, lambda s: s.shock("fx/EURUSD")),
        "fx/USDEUR": (0.08, lambda s: 1.1 / s.fx("EUR") - 1),
    }
    random, trades, points = np.random.default_rng(0), [], []
    for factor, (size, _) in readers.items():
        for count in (2, 3, 8, 1000):
            name = f"{factor} {count}"
            trades.append({"id": name, "type": "table", "quantity": -2, "currency": "EUR", "factor": factor})
            shock, value = size * random.uniform(-2, 2, count), random.normal(size=count)
            points.append(pd.DataFrame({"id": name, "shock": shock, "value": value}))

    def value_all(scenario):
        found = []
        for trade, own in zip(trades, points, strict=True):
            line = interp1d(own["shock"], own["value"], fill_value="extrapolate")
            value = line(readers[trade["factor"]][1](scenario))
            found.append((-2 * scenario.fx("EUR") * value, 2 * max(abs(value), own["value"].abs().max())))
        return found

    factors = ["driver/lapse", "rate/USD", "rate/USD/5Y", "rate/USD/10Y", "spot/SPX", "vol/SPX", "fx/EURUSD"]
    engine = engine_of(trades, LEVELS, precision, tables=pd.concat(points).sample(frac=1, random_state=0))
    assert_matches(engine, LEVELS, random_shocks(factors, 15, 1), value_all, ACCURACY[precision])


def test_only_tables_read_beyond_their_points_are_flagged():
    faults, ids = Faults(), ["wide", "narrow", "off zero"]
    trades = pd.DataFrame({"id": ids, "type": "table", "quantity": 1, "factor": "driver/x"})
    points = pd.DataFrame({"id": np.repeat(ids, 2), "shock": [-1, 0.3, -1, 0.2, 0.1, 1], "value": [0, 1] * 3})
    market = build_market(frame_table(market_frame(LEVELS), "market", faults), np.datetime64(TODAY))
    sides = {"tables": frame_table(points, "tables", faults)}
    portfolio = resolve_portfolio(Holdings([frame_table(trades, "book", faults)], sides), market, "USD")
    faults.raise_if_any()
    ((what, at_base),) = portfolio.warnings.items()
    assert "beyond their points" in what and at_base.tolist() == [2]

    layout = layout_of(["driver/x"], "", market, ["driver/x"], {})
    pricer = Pricer(choose_devices("auto", "single")[0], portfolio.book, layout)
    assert pricer.price(np.array([[0.15], [0.3]], np.float32)).warnings[what].tolist() == [1]
    assert not pricer.price(np.array([[0.15]])).warnings


@pytest.mark.parametrize(
    ("factor", "shocks", "words"),
    [
        ("driver/x", [0.0], "needs two or more points"),
        ("driver/x", [0.1, 0.1], "appears twice"),
        ("driver/x", [0.1, None], "is empty"),
        ("spot/SPY", [0, 1], "is not in the market"),
        ("fx/EURGBP", [0, 1], "is not in the market"),
        ("rate/USD/5X", [0, 1], "bad tenor"),
    ],
)
def test_bad_tables_are_refused(factor, shocks, words):
    trades = [{"id": "T1", "type": "table", "quantity": 1, "factor": factor}]
    with pytest.raises(InputError, match=f"T1.*{words}"):
        engine_of(trades, LEVELS, tables=pd.DataFrame({"id": "T1", "shock": shocks, "value": 1.0}))
