"""An Engine gives a run's figures, and both show in a notebook."""

import pandas as pd
import pytest

import riskcl
from riskcl import InputError
from riskcl.analysis import unstored
from riskcl.job.analytics import job_analytics
from tests.jobs import SMALL_JOB, write_job

HOSTILE = "<script>$x$</script>"
SOURCES = {
    "file": 'file = "scenarios.csv"',
    "drawn": 'source = "monte_carlo"\ncount = 3000\nseed = 3\ncovariance = "covariance.csv"',
    "stress": f'source = "stress"\nstresses."{HOSTILE}" = {{ "rate/USD/5Y" = "1%", "spot/*" = "-9%" }}',
}


@pytest.fixture(scope="module", params=SOURCES)
def pair(request, tmp_path_factory, threads):
    text = SMALL_JOB["job.toml"].replace(SOURCES["file"], SOURCES[request.param])
    files = {
        "job.toml": text.replace("[0.5]", "[0.5, 0.75]") + "[compute]\ninstruments_per_task = 2\n",
        "portfolio.csv": SMALL_JOB["portfolio.csv"] + f"{HOSTILE},bond,{HOSTILE},1,2020-06-30,0.04,\n",
        "covariance.csv": "factor,rate/USD/1Y,rate/USD/9Y,spot/SPX\n"
        "rate/USD/1Y,1e-4,5e-5,0\nrate/USD/9Y,5e-5,1e-4,0\nspot/SPX,0,0,0.01\n",
    }
    config = write_job(tmp_path_factory.mktemp("job"), files)
    with riskcl.run(config, client=threads) as results:
        yield results, riskcl.Engine.from_config(config)


def test_the_summary_has_the_runs_bits(pair, monkeypatch):
    results, engine = pair
    found = engine.summary()
    pd.testing.assert_frame_equal(found, results.summary(), check_exact=True)
    assert found.attrs["warnings"] == results.facts["warnings"] != []
    monkeypatch.setattr(unstored, "HELD_CELLS", 0)
    monkeypatch.setattr(unstored, "BLOCK_CELLS", 16_000)
    pd.testing.assert_frame_equal(engine.summary(), found, rtol=1e-12)


def test_sensitivities_are_the_runs(pair):
    results, engine = pair
    for by in ("group", "instrument"):
        pd.testing.assert_frame_equal(engine.sensitivities(by), results.sensitivities(by), check_exact=True)


def test_a_notebook_shows_tables_in_which_text_is_text(pair):
    results, engine = pair
    for page in (results._repr_html_(), engine._repr_html_()):
        assert "<script" not in page and "&lt;script&gt;" in page and "<table" in page
        assert "500,000.00" in page and "Warning: 1 instrument" in page
    with riskcl.open_results(results.path) as closed:
        pass
    assert closed._repr_html_() is None


def test_with_no_config_key_rates_are_the_markets_and_there_is_no_var():
    book = pd.DataFrame([{"id": "Z", "type": "bond", "quantity": 1e6, "maturity": "2026-06-30"}])
    market = pd.DataFrame({"factor": ["rate/USD/1Y", "rate/USD/5Y"], "value": [0.04, 0.05]})
    engine = riskcl.Engine(book, market, valuation_date="2025-06-30", currency="USD")
    found, value = engine.sensitivities()["total"], engine.base_values["Z"]
    assert found[["rate/USD/1Y", "rate/USD/5Y"]].tolist() == pytest.approx([-1e-4 * value, 0], abs=1e-4)
    with pytest.raises(InputError, match="from_config"):
        engine.summary()


def test_analytics_and_an_engine_need_no_scenarios_in_the_config(tmp_path):
    text = SMALL_JOB["job.toml"].replace("[scenarios]", "").replace(SOURCES["file"], "")
    config = write_job(tmp_path, {"job.toml": text})
    assert job_analytics(config, "compound", None, strict=True).loc["001", "modified_duration"] > 0
    with pytest.raises(InputError, match="scenarios: is missing"):
        riskcl.run(config)
    engine = riskcl.Engine.from_config(config)
    assert engine.sensitivities().loc["spot/SPX", "total"] == pytest.approx(engine.base_values["002"] / 100)
    with pytest.raises(InputError, match="scenarios: is missing"):
        engine.summary()
