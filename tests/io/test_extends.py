"""A job that extends another is the job that one file would state."""

import pytest

import riskcl
from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.io.hashes import InputFiles
from riskcl.job.fingerprint import input_fingerprint
from riskcl.job.loading import load_job
from tests.jobs import SMALL_JOB, assert_same_bits, write_job


def extending(folder, text="", base=SMALL_JOB["job.toml"]):
    """A chain of three files, each in a folder of its own."""
    write_job(folder / "firm" / "base", {"job.toml": base})
    (folder / "firm" / "desk.toml").write_text('extends = "base/job.toml"\n')
    (folder / "mine").mkdir(exist_ok=True)
    (folder / "mine" / "mine.toml").write_text(f'extends = "../firm/desk.toml"\n{text}')
    return folder / "mine" / "mine.toml"


def test_a_chain_runs_as_its_base_and_its_results_need_no_base(tmp_path, threads):
    job, base = extending(tmp_path), tmp_path / "firm" / "base"
    riskcl.run(base / "job.toml", client=threads).close()
    with riskcl.run(job, client=threads) as results:
        assert results.path == job.parent / "results.h5"
        assert_same_bits(results.path, base / "results.h5")
        assert set(results.facts["input_hashes"]) == {
            "../firm/desk.toml",
            *(f"../firm/base/{name}" for name in SMALL_JOB),
        }
        with pytest.raises(InputError, match="input"):
            riskcl.run(job, output=base / "job.toml", client=threads)
        (base / "job.toml").unlink()
        assert not results.verify(4).problems
        assert results._run.originals.scenarios(results._run.model.market).count == 4
        (job.parent / "stored.toml").write_text(results.facts["config"])
    assert load_job(load_config(job.parent / "stored.toml")).portfolio.book.ids == ["001", "002"]


def test_a_change_of_the_base_changes_the_fingerprint(tmp_path):
    def fingerprint(base):
        config = load_config(extending(tmp_path, base=base))
        return input_fingerprint(config, InputFiles(config.inputs, config.path.parent).hashes(), set())

    before, after = map(fingerprint, [SMALL_JOB["job.toml"], SMALL_JOB["job.toml"].replace("06-30", "06-27")])
    changed = {key for key in before if before[key] != after[key]}
    assert changed == {"the config", "the content of ../firm/base/job.toml"}


def test_only_paths_are_restated_at_any_depth(tmp_path):
    base = """valuation_date = 2025-06-30
    currency = "USD"
    [portfolio]
    file = ["a.csv", { file = "b.csv", constants = { file = "label" } }]
    plugins = ["/own/plugin.py"]
    calls = "calls.csv"
    [[market.history]]
    file = "history.csv"
    [scenarios]
    source = "monte_carlo"
    count = 1
    seed = 1
    covariance = { file = "covariance.csv" }
    factors."driver/x".quantiles = "x.csv"
    """
    config = load_config(extending(tmp_path, '[portfolio]\ncalls = "own.csv"\n[scenarios]\ncount = 5', base))
    names = ["job.toml", "a.csv", "b.csv", "history.csv", "covariance.csv", "x.csv"]
    expected = ["firm/desk.toml", "mine/own.csv", "/own/plugin.py", *(f"firm/base/{name}" for name in names)]
    assert {path.resolve() for path in config.inputs} == {(tmp_path / name).resolve() for name in expected}
    assert config.portfolio.files[1].constants == {"file": "label"}
    assert (config.scenarios.count, config.scenarios.seed) == (5, 1)


def test_patterns_keep_their_order_and_the_jobs_own_take_precedence(tmp_path):
    base = SMALL_JOB["job.toml"].replace(
        "[market]",
        """units = { "*" = "percent" }
        [market]
        factors."rate/U*" = { compounding = "annual", interpolation = "log_linear" }
        factors."rate/*".compounding = "simple"
        """,
    )
    own = """portfolio.units = { "q*" = "millions" }
    [market.factors]
    "rate/USD-*".compounding = "monthly"
    "rate/*".compounding = "quarterly"
    "*".interpolation = "log_linear"
    """
    config = load_config(extending(tmp_path, own, base))
    assert list(config.market.factors) == ["rate/USD-*", "rate/U*", "rate/*", "*"]
    found = [config.market.settings(f"rate/{name}").compounding for name in ("USD-3M", "USD", "EUR")]
    assert found == ["monthly", "annual", "quarterly"] and list(config.portfolio.units) == ["*", "q*"]
    (tmp_path / "mine" / "stored.toml").write_text(config.text)
    assert list(load_config(tmp_path / "mine" / "stored.toml").market.factors) == list(config.market.factors)


def test_a_jobs_own_window_or_covariance_replaces_the_bases(tmp_path):
    def scenarios(base, own):
        text = SMALL_JOB["job.toml"].replace('file = "scenarios.csv"', base)
        return load_config(extending(tmp_path, f"[scenarios]\n{own}", text)).scenarios

    found = scenarios('source = "historical"\nwindow = 250\nhorizon = 10', "start = 2024-01-02")
    assert (found.window, found.start.year, found.horizon) == (None, 2024, 10)
    drawn = 'source = "monte_carlo"\ncount = 1\nseed = 1\nvolatilities = "v.csv"\ncorrelations = "c.csv"'
    assert scenarios(drawn, 'volatilities = "own.csv"').correlations
    assert scenarios(drawn, "history.window = 250").correlations is None
    with pytest.raises(InputError, match="keep one"):
        scenarios('source = "historical"', "window = 5\nstart = 2024-01-02")


def test_a_misplaced_extends_is_named_beside_keys_that_lack_their_source(tmp_path):
    (tmp_path / "job.toml").write_text('[scenarios]\nextends = "base.toml"\nwindow = 100')
    with pytest.raises(InputError, match="belongs at the top"):
        load_config(tmp_path / "job.toml")


def test_another_source_replaces_the_scenarios(tmp_path):
    job = extending(tmp_path, '[scenarios]\nsource = "stress"\nstresses.up = { "rate/*" = "1bp" }')
    assert list(load_job(load_config(job)).scenarios.labels) == ["up"]
    assert not any(path.name == "scenarios.csv" for path in load_config(job).inputs)


@pytest.mark.parametrize(
    ("own", "old", "new", "words"),
    [
        ("", "confidence", "confidense", r"^\S*base/job.toml, \[output\] confidense: is not a key"),
        ("output.confidence = [2]", "", "", r"^\S*mine.toml, \[output\] confidence = 2"),
        ("", '"market.csv"', '"gone.csv"', r"gone.csv: no such file; paths are relative to \S*base/job.toml"),
        ("", "[market]", "[market", r"base/job.toml: is not valid TOML"),
        (
            "",
            "valuation",
            'extends = "../../mine/mine.toml"\nvaluation',
            r"circle: \S*mine.toml extends \S*desk",
        ),
        (
            "",
            "valuation",
            'extends = "gone.toml"\nvaluation',
            r"job.toml, extends = 'gone.toml': there is no",
        ),
        ("", "valuation", 'extends = ["a", "b"]\nvaluation', "give one path"),
        ('[output]\nextends = "a"', "", "", r"mine.toml, \[output\] extends: .* belongs at the top"),
    ],
)
def test_an_error_names_the_file_that_has_the_key(tmp_path, own, old, new, words):
    with pytest.raises(InputError, match=words):
        load_job(load_config(extending(tmp_path, own, SMALL_JOB["job.toml"].replace(old, new))))
