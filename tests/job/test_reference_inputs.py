"""Small jobs whose files or settings once gave a wrong number, with their known answers."""

import shutil

import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from tests.market_jobs import job_of, pnl_of, shocks_of


@pytest.fixture
def config(shared, tmp_path):
    def copied(name, old="", new=""):
        folder = shutil.copytree(shared / "faults" / name, tmp_path / name, copy_function=shutil.copyfile)
        folder.chmod(0o755)
        text = (folder / "job.toml").read_text().replace("../../data", str(shared / "data"))
        (folder / "job.toml").write_text(text.replace(old, new))
        return folder / "job.toml"

    return copied


def test_workbooks(config):
    assert job_of(config("workbook-1904")).portfolio.book.base_values() == pytest.approx(
        [1_083_562.21] * 2, abs=0.005
    )
    with pytest.raises(InputError, match=r"row 3 .*'coupon'.*never calculated"):
        job_of(config("uncalculated-formula"))


def test_layouts(config):
    assert job_of(config("quoted-line-break")).portfolio.book.ids == ["A", "B"]
    prices = shocks_of(job_of(config("three-header-rows")).scenarios)["spot/AAA"]
    assert 100 * prices.to_numpy() == pytest.approx([0.6986, -0.4955, -0.5976, 2.0040], abs=5e-5)
    rates = shocks_of(job_of(config("long-format-history")).scenarios)["rate/EUR/2Y"]
    assert 1e4 * rates.to_numpy() == pytest.approx([1, 1, 3, 1])


def test_a_yearly_covariance_from_month_ends(config):
    path = config("monthly-beside-daily", "horizon = 12", 'horizon = "1Y"')
    job, rates = job_of(path), pd.read_csv(path.with_name("rates.csv"), index_col="date")
    moves = rates.loc["2017-12-31":"2025-12-31"].diff(12).dropna()
    assert job.warnings == [] and f"{len(moves)} overlapping" in job.scenarios.notes[0]
    np.testing.assert_allclose(job.scenarios.generator.deviations[:2], moves.std(), rtol=1e-6)


def test_curves_in_years_and_curves_that_follow(config):
    in_years = config("unchanged-curve", "[scenarios]", 'factors."rate/*".tenors = "years"\n[scenarios]')
    assert abs(pnl_of(in_years).sum()) < 1e-3
    follows = 'factors."rate/EUR-VA".follows = "rate/EUR"\n[scenarios]'
    expected = 1000 * np.expm1(0.2) * np.array([1.03**-20, -(1.0314**-20)])
    assert pnl_of(config("stress-misses-liability", "[scenarios]", follows))[0] == pytest.approx(expected)


def test_a_volatility_of_610_percent(config):
    job = job_of(config("volatility-units", "[market]", 'units = { volatility = "decimal" }\n[market]'))
    assert ["multiplies the level by 1.05" in warning for warning in job.warnings] == [True]
