import json

import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.explain import explain
from riskcl.job.loading import load_job
from riskcl.kernels.device.choice import choose_devices
from riskcl.pricing.pricer import Pricer
from tests.jobs import cli, write_job

FILES = {
    "portfolio.csv": """id,type,book,currency,quantity,maturity,coupon,frequency,price,underlying
007,bond,Rates,EUR,1000,2027-03-31,0.04,1,99,
old,bond,Rates,EUR,1000,2020-03-31,0.04,1,,
shares,spot,Equity,EUR,10,,,,,SX5E
""",
    "market.csv": "factor,value\nrate/EUR,0.02\nfx/USDEUR,0.8\nspot/SX5E,5000\n",
    "scenarios.csv": "scenario,rate/EUR,fx/EURUSD,spot/SX5E\ncalm,0,0,0\n0,0.01,0.1,-0.3\ncalm,0,0,0.5\n",
}


def test_a_bond_reconciles_by_hand(tmp_path):
    found = json.loads(cli("explain", write_job(tmp_path, FILES), "007", "--scenario", "0", "--json").stdout)
    accrued, spread, time = 4 * 91 / 365, found["figures"]["spread"], np.array([274, 639]) / 365
    assert (found["scenario"], found["scenario_number"]) == ("0", 1)  # a label comes before a number
    assert found["terms"]["maturity"] == "2027-03-31" and found["terms"]["day_count"] == "ACT/ACT ICMA"
    assert found["figures"]["accrued interest per 100"] == pytest.approx(accrued)
    assert found["value"] == pytest.approx(10 * (99 + accrued) / 0.8)

    payments, discount = pd.DataFrame(found["payments"]), np.exp(-(0.02 + spread) * time)
    assert payments["date"].tolist() == ["2026-03-31", "2027-03-31"]
    assert payments["amount"].tolist() == pytest.approx([40, 1040], rel=1e-12)
    assert payments["discount_factor"].to_numpy() == pytest.approx(discount, rel=1e-12)
    shocked = discount * np.exp(-0.01 * time)
    assert payments["scenario_discount_factor"].to_numpy() == pytest.approx(shocked, rel=1e-12)
    assert found["scenario_value"] == pytest.approx(shocked @ [40, 1040] * 1.1 / 0.8, rel=5e-6)
    factors = {row["factor"]: (row["level"], row["shock"]) for row in found["factors"]}
    assert factors == {"rate/EUR": (0.02, 0.01), "fx/USDEUR": (0.8, pytest.approx(1 / 1.1 - 1))}


def test_the_text_shows_a_base_case_without_scenario_columns(tmp_path):
    text = cli("explain", write_job(tmp_path, FILES), "shares").stdout
    assert "62,500.00" in text and "spot/SX5E / fx/USDEUR" in text
    assert "pnl" not in text and "shock" not in text


def test_a_matured_instrument_says_so(tmp_path):
    found = explain(write_job(tmp_path, FILES), "old", "#2")
    assert found["value"] == found["pnl"] == 0 and "matured" in found["warnings"][0]


@pytest.mark.parametrize(
    ("instrument", "scenario", "words"),
    [
        ("share", None, "no id 'share' .did you mean 'shares'"),
        ("007", "3", "a number from 0 to 2"),
        ("007", "storm", "no scenario 'storm'"),
        ("007", "calm", "scenarios 0, 2 are all labelled"),
    ],
)
def test_unknown_names_are_refused(tmp_path, instrument, scenario, words):
    with pytest.raises(InputError, match=words):
        explain(write_job(tmp_path, FILES), instrument, scenario)


def test_every_product_adds_up_to_what_the_whole_book_gives(tmp_path):
    cli("example", "mixed", tmp_path, "--instruments", 60, "--scenarios", 10)
    job = load_job(load_config(tmp_path / "job.toml"))
    book, device = job.portfolio.book, choose_devices("auto", "single")[0]
    pricer = Pricer(device, book, job.coverage.layout)
    pnl = pricer.price(job.scenarios.take(np.array([7])), np.arange(len(book))).cube[:, 0]
    for instruments, _ in job.portfolio.terms["type"]:
        at = instruments[-1]
        found, size = explain(tmp_path / "job.toml", book.ids[at], "7"), book.gross_sizes()[at]
        legs = found["legs"].set_index("leg")
        assert legs["value"].sum() == pytest.approx(book.base_values()[at], abs=1e-12 * size)
        assert [found["pnl"], legs["pnl"].sum()] == pytest.approx([pnl[at]] * 2, abs=5e-6 * size)
        for paid in found["payments"].itertuples():
            assert paid.amount * paid.discount_factor * legs["conversion"][paid.leg] == pytest.approx(
                paid.value
            )
