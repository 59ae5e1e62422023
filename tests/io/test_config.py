from pathlib import Path

import pytest

from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from tests.jobs import SMALL_JOB, write_job

JOB = SMALL_JOB["job.toml"]


def test_defaults_and_paths_beside_the_config(tmp_path, monkeypatch):
    write_job(tmp_path / "job", {"job.toml": JOB.partition("[output]")[0]})
    monkeypatch.chdir(tmp_path)
    config = load_config("job/job.toml")
    assert config.output.model_dump() == {
        "file": Path("job/results.h5"),
        "group_by": (),
        "also_by": (),
        "keep": "pnl",
        "confidence": (0.975, 0.995),
        "tail_rule": "exact",
        "cube": False,
        "modules": {},
    }
    assert (config.compute.device, config.compute.precision) == ("auto", "single")
    assert config.inputs == [Path("job", f"{name}.csv") for name in ("portfolio", "market", "scenarios")]


def test_every_bad_key_is_named_at_once(tmp_path):
    text = JOB.replace("valuation_date = 2025-06-30", "").replace("[0.5]", "[99]\ntail_rul = 1")
    text = text.replace("[scenarios]", "[scenarios]\nseed = 1") + '[compute]\nworkers = 0\nprecision = "half"'
    with pytest.raises(InputError) as caught:
        load_config(write_job(tmp_path, {"job.toml": text}))
    for words in (
        "valuation_date: is missing",
        "[scenarios] seed: is not a key here",
        "[output] confidence = 99",
        "[output] tail_rul: is not a key here (did you mean 'tail_rule'?)",
        "[compute] workers = 0",
        "[compute] precision = 'half'",
    ):
        assert f"job.toml, {words}" in str(caught.value)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("2025-06-30", "20250630", "write the date like"),
        ('"USD"', '" "', "name the reporting currency"),
        ("[0.5]", "[0.5, 0.5]", "repeated"),
        ("[0.5]", "0.5", "must be a list"),
        ("[0.5]", "[1]", "confidence = 1"),
        ("[0.5]", "[0.5", "not valid TOML"),
        ("[scenarios]", '[scenarios]\nsource = "montecarlo"', "monte_carlo"),
        ('["book"]', '["book", "desk"]', "no column 'desk'"),
    ],
)
def test_a_bad_value(tmp_path, old, new, words):
    with pytest.raises(InputError, match=words):
        load_job(load_config(write_job(tmp_path, {"job.toml": JOB.replace(old, new)})))


def test_a_missing_file_does_not_hide_the_faults_of_the_others(tmp_path):
    config = write_job(tmp_path, {"portfolio.csv": SMALL_JOB["portfolio.csv"].replace("100,", "many,")})
    (tmp_path / "scenarios.csv").unlink()
    with pytest.raises(InputError, match=r"(?s)'many' is not a number.*scenarios\.csv: no such file"):
        load_job(load_config(config))
    (tmp_path / "market.csv").unlink()
    with pytest.raises(InputError, match=r"(?s)market\.csv: no such file.*scenarios\.csv: no such file"):
        load_job(load_config(config))


def test_total_is_refused_only_as_a_top_label(tmp_path):
    files = {"portfolio.csv": SMALL_JOB["portfolio.csv"].replace("Equity", "total")}
    with pytest.raises(InputError, match=r"portfolio\.csv, column 'book' \(id 002\): 'total' cannot be"):
        load_job(load_config(write_job(tmp_path, files)))
    files["job.toml"] = JOB.replace('["book"]', '["type", "book"]')
    assert "spot/total" in load_job(load_config(write_job(tmp_path, files))).groups.names


def test_an_empty_row_among_scenarios_is_reported(tmp_path):
    config = write_job(tmp_path, {"scenarios.csv": "rate/USD,spot/SPX\n0,0.1\n,\n0,0.2\n\n"})
    scenarios = load_job(load_config(config)).scenarios
    assert scenarios.count == 2 and scenarios.notes[0].endswith("are not scenarios: 3")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('["book"]', '["book"]\nalso_by = ["type", "id"]', 'write also_by = [["type"], ["id"]]'),
        ('["book"]', '["book"]\nalso_by = "type"', 'write also_by = [["type"]]'),
        ('["book"]', '[["book"], ["type"]]', 'write group_by = ["book"] and also_by = [["type"]]'),
        ("[0.5]", "[99.5]", "confidence = 99.5"),
        ('file = "scenarios.csv"', 'source = "historical"\nend = "2025-01-31"', "with no quotes"),
        ('["book"]', '"book"', "put it in square brackets"),
        ("[output]", "[output]\nworkers = 2", "workers: is not a key here; it belongs in [compute]"),
        ("[output]", '[output]\ncurrency = "EUR"', "it belongs at the top"),
        ("[output]", "seed = 1\n[output]", 'it goes with source = "monte_carlo"'),
        (
            'file = "scenarios.csv"',
            'count = 9\nseed = 1\ncovariance = "c.csv"',
            'need source = "monte_carlo"',
        ),
        ('file = "scenarios.csv"', "window = 250\nhorizon = 10", 'need source = "historical"'),
        (
            '["book"]',
            '["type"]\nalso_by = [["bok"]]',
            "no column 'bok' to group or label by (did you mean 'book'?)",
        ),
        ('["book"]', '["desk"]', "no column 'desk' to group or label by"),
    ],
)
def test_one_mistake_is_one_fault_with_its_remedy(tmp_path, old, new, words):
    with pytest.raises(InputError) as caught:
        load_job(load_config(write_job(tmp_path, {"job.toml": JOB.replace(old, new)})))
    assert words in str(caught.value) and "faults in the inputs" not in str(caught.value)


def test_a_misspelt_label_does_not_fault_each_cell_of_its_column(tmp_path):
    files = {
        "job.toml": JOB.replace('["book"]', '[]\nalso_by = [["isuer"]]'),
        "portfolio.csv": "id,type,quantity,issuer\n1,cash,1,A\n2,cash,1,B\n",
    }
    with pytest.raises(InputError, match=r"^[^\n]*no column 'isuer'[^\n]*$"):
        load_job(load_config(write_job(tmp_path, files)))
