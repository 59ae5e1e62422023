"""A batch run checks names both ways."""

import numpy as np
import pytest

from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings
from tests.jobs import SMALL_JOB, write_job

FILES = {
    "portfolio.csv": """\
id,type,book,quantity,currency,maturity,underlying,put_call,strike,expiry,volatility,factor
B,bond,a,700,DKK,2026-06-30,,,,,,
O,option,a,1,,,SPX,call,0,2026-06-30,0.2,
T,table,a,1,,,,,,,,driver/lapse
""",
    "tables.csv": "id,shock,value\nT,0,0\nT,1,10\n",
    "market.csv": "factor,value\nrate/USD,0.04\nrate/DKK,0\nfx/USDDKK,7\nspot/SPX,5000\nspot/DAX,20000\n",
}
NEEDED = ["rate/USD/1Y", "rate/DKK", "fx/DKKUSD", "spot/SPX", "vol/SPX/1Y", "driver/lapse"]


@pytest.fixture
def load(tmp_path):
    def load(rules="", *, add=(), drop=(), market=""):
        columns = [*(column for column in NEEDED if column not in drop), *add]
        config = SMALL_JOB["job.toml"].replace("[market]", 'tables = "tables.csv"\n[market]')
        files = {
            "job.toml": config.replace("[output]", f"{rules}\n[output]"),
            "market.csv": FILES["market.csv"] + market,
            "scenarios.csv": f"{','.join(columns)}\n{','.join(['0.25'] * len(columns))}\n",
        }
        return load_job(load_config(write_job(tmp_path, FILES | files)))

    return load


def test_what_needs_no_market_row_and_what_is_no_dependency(load):
    coverage = load(add=["driver/unused", "vol/DAX", "dividend/DAX/1Y", "spot/DAX"]).coverage
    assert coverage.ignored == coverage.unshocked == []


@pytest.mark.parametrize("column", NEEDED)
def test_each_dependency_must_be_shocked_or_excused(load, column):
    name = "fx/USDDKK" if column == "fx/DKKUSD" else column.removesuffix("/1Y")
    with pytest.raises(InputError, match=f"no column shocks {name}, on which [BOT] depend"):
        load(drop=[column])
    for pattern in (column.removesuffix("/1Y"), "*"):
        assert load(f'unshocked = ["{pattern}"]', drop=[column]).coverage.unshocked == [name]


def test_a_dividend_that_the_market_has_is_a_dependency(load):
    with pytest.raises(InputError, match="no column shocks dividend/SPX"):
        load(market="dividend/SPX/1Y,0.01\n")


def test_a_typo_is_reported_from_both_sides(load):
    with pytest.raises(InputError, match=r"(?s)spot/SXP, which the market lacks.*no column shocks spot/SPX"):
        load(add=["spot/SXP"], drop=["spot/SPX"])


def test_ignore_excuses_only_what_the_market_lacks(load):
    strangers = ["SPOT/NKY", "vol/NKY/1Y", "vol/NKY/2Y", "fx/EURDKK"]
    with pytest.raises(InputError, match=r"^4 faults"):
        load(add=strangers)
    coverage = load('ignore = ["spot/*", "vol/NKY", "fx/*"]', add=strangers).coverage
    assert coverage.ignored == ["fx/EURDKK", "spot/NKY", "vol/NKY"] and coverage.layout.shocks("spot/SPX")


@pytest.mark.parametrize(
    ("loan", "drop", "add", "bond_value"),
    [
        ('"rate/DKK" = "rate/USD"', "rate/DKK", [], 125 * np.exp(-0.25)),
        ('"rate/*" = "rate/EUR"', "rate/DKK", ["rate/EUR", "rate/EUR/5Y"], 125 * np.exp(-0.5)),
        ('"fx/DKKUSD" = "fx/EURUSD"', "fx/DKKUSD", ["fx/EURUSD"], 125 * np.exp(-0.25)),
        ('"fx/DKKUSD" = "fx/EURUSD"', "fx/DKKUSD", ["fx/USDEUR"], 80 * np.exp(-0.25)),
        ('"fx/USDDKK" = "fx/USDEUR"', "fx/DKKUSD", ["fx/EURUSD"], 125 * np.exp(-0.25)),
        ('"spot/SPX" = "spot/DAX"', "spot/SPX", ["spot/DAX"], 125 * np.exp(-0.25)),
        ('"driver/lapse" = "spot/SPX"', "driver/lapse", [], 125 * np.exp(-0.25)),
    ],
)
def test_lent_shocks_move_the_borrower(load, loan, drop, add, bond_value):
    job = load(f'unshocked = ["*"]\nshocks_from = {{ {loan} }}', drop=[drop], add=add)
    assert len(job.coverage.layout.lent) == 1 and job.coverage.unshocked == []
    pricer = Pricer(
        choose_devices("auto", "double")[0], job.portfolio.book, job.coverage.layout, None, Settings("double")
    )
    pnl = pricer.price(job.scenarios.block(0, 1), np.arange(3)).cube[:, 0]
    assert pnl == pytest.approx([bond_value - 100, 1250, 2.5], rel=1e-10)


@pytest.mark.parametrize(
    ("loan", "words"),
    [
        ('"rate/DKK" = "rate/EUR"', "nothing to lend"),
        ('"rate/DKK" = "spot/SPX"', "do not suit"),
        ('"rate/DKK" = "rate/USD", "spot/SPX" = "vol/SPX"', "shock it already"),
    ],
)
def test_a_loan_that_cannot_be_meant(load, loan, words):
    with pytest.raises(InputError, match=words):
        load(f"shocks_from = {{ {loan} }}", drop=["rate/DKK"])


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ("fx/USDDKK", "same factor as 'fx/DKKUSD'"),
        ("rate/USD/2026-06-30", "same factor as 'rate/USD/1Y'"),
        ("rate/USD/2025-06-29", "before the valuation date"),
        ("rate/USD/5X", "bad tenor"),
        ("spot/SPX/1Y", "too many parts"),
        ("rates/USD", "did you mean 'rate'"),
    ],
)
def test_a_column_that_is_no_new_factor(load, column, words):
    with pytest.raises(InputError, match=f"column '{column}': .*{words}"):
        load(add=[column])
