"""Holdings that price well, and yet hide a risk or contradict each other."""

import pandas as pd
import pytest

import riskcl
from riskcl.job.check import check_job
from tests.instruments.rates_oracle import noted
from tests.market_jobs import quotes_csv, write_config
from tests.oracle import engine_of

LEVELS = {"rate/USD": 0.04, "rate/EUR": 0.02, "spread/BBB": 0.012, "inflation/CPI": 0.0, "fx/EURUSD": 1.175}
LEVELS |= {"spot/SPX": 6800, "vol/SPX": 0.2}
BOND = {"type": "bond", "quantity": 1e6, "maturity": "2036-06-15", "coupon": "6%", "price": 90}
NOTE = BOND | {"type": "floating_rate_note", "coupon": None, "frequency": 4, "start_date": "2025-07-15"}
CALLABLE = {
    "type": "callable_bond",
    "callable_from": "2028-06-15",
    "mean_reversion": 0.03,
    "volatility": 0.01,
}
LINKER = {"type": "inflation_bond", "index": "CPI", "base_index": 100, "principal_floor": "yes"}
CREDIT = [
    BOND | {"id": "CORP"},
    BOND | CALLABLE | {"id": "CALL", "price": 99},
    BOND | LINKER | {"id": "LINKER"},
    NOTE | {"id": "NOTE", "index_tenor": "ON", "lockout_days": 2},
]
OTHERS = [
    BOND | {"id": "MAPPED", "spread_curve": "BBB"},
    BOND | {"id": "GOVERNMENT", "coupon": "4%", "price": 98.5},
    BOND | {"id": "BILL", "maturity": "2025-07-10", "coupon": 0, "price": 99.85},
    BOND | {"id": "GIVEN", "price": None, "spread": 0.03},
]
FIXINGS = pd.DataFrame(
    {"index": "CPI", "date": pd.date_range("2025-01-01", periods=5, freq="MS"), "value": 95}
)
SECTIONS = '[portfolio]\nfile = "portfolio.csv"\nfixings = "fixings.csv"\n[market]\nfile = "market.csv"\n'


def job(folder, rows):
    return write_config(
        folder, SECTIONS, portfolio=pd.DataFrame(rows), market=quotes_csv(LEVELS), fixings=FIXINGS
    )


def warnings_of(engine):
    return engine.revalue(pd.DataFrame({"spread/BBB": [0.01]})).attrs["warnings"]


def test_solved_spreads_that_no_scenario_moves_are_counted_and_valued(tmp_path):
    config = job(tmp_path, CREDIT + OTHERS)
    engine = riskcl.Engine.from_config(config)
    (warning,) = warnings_of(engine)
    assert warning.startswith(
        f"4 instruments, worth {engine.base_values[:4].sum():,.0f}, are priced at a solved"
    )
    assert warning.endswith("spread_curve: CORP, CALL, LINKER, NOTE")
    assert warning in check_job(config, None)["warnings"]


def test_a_short_holding_does_not_cancel_the_value_that_is_warned_of(tmp_path):
    rows = [BOND | {"id": "LONG"}, BOND | {"id": "SHORT", "quantity": -1e6}]
    assert "worth 902,459 long and 902,459 short," in check_job(job(tmp_path, rows), None)["warnings"][0]


def test_a_holdings_own_spread_has_the_cs01_that_a_spread_curve_would(tmp_path, threads):
    rows = CREDIT + OTHERS
    twins = [row | {"id": f"twin {row['id']}", "spread_curve": "ZERO"} for row in rows[:4] + rows[5:]]
    config = job(tmp_path, rows + twins)
    (tmp_path / "market.csv").write_text(quotes_csv(LEVELS | {"spread/ZERO": 0}))
    with riskcl.run(config, client=threads) as results:
        table = results.sensitivities("instrument")
    own, expected = table.loc["spread/(own)"], table.loc["spread/ZERO"].filter(like="twin")
    assert (expected < 0).all()
    assert own[expected.index.str[5:]].tolist() == pytest.approx(expected.tolist(), rel=1e-6)
    assert not own[["MAPPED", *expected.index]].any()


def test_a_solved_volatility_takes_its_surfaces_shocks():
    option = {"type": "option", "quantity": 1, "underlying": "SPX", "put_call": "put", "strike": 6800}
    option |= {"id": "X", "expiry": "2026-06-30"}
    solved = engine_of([option | {"price": 500}], LEVELS)
    given = engine_of([option | {"volatility": noted(solved, "volatility")["X"]}], LEVELS)
    found, expected = (each.revalue(pd.DataFrame({"vol/SPX": [0.1]})).iloc[0, 0] for each in (solved, given))
    assert found == pytest.approx(expected) and found > 50


@pytest.mark.parametrize(
    "terms",
    [
        {"type": "spot"},
        {"type": "forward", "strike": 6800, "maturity": "2026-06-30"},
        {"type": "future", "expiry": "2026-06-30"},
        {"type": "option", "put_call": "put", "strike": 6800, "expiry": "2026-06-30"},
    ],
)
def test_one_price_in_two_currencies_names_both_rows(tmp_path, terms):
    held = {"quantity": 1, "underlying": "SPX"}
    rows = [held | {"id": "stated", "type": "spot", "currency": "EUR"}, held | terms | {"id": "blank"}]
    (warning,) = check_job(job(tmp_path, rows), None)["warnings"][:1]
    assert (
        "spot/SPX" in warning
        and "row 2, id stated) and in USD (" in warning
        and "row 3, id blank)" in warning
    )
    rows[0]["currency"] = "USD"
    assert not any("spot/SPX, one price" in each for each in check_job(job(tmp_path, rows), None)["warnings"])
