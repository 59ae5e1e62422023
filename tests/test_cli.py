"""The command line, as a user runs it."""

import json
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

from riskcl.cli import riskcl
from tests.jobs import RISKCL, SMALL_JOB, cli, write_job

CONFIGS = Path(__file__).parents[1] / "configs"
SPOT = np.array([0.1, -0.2, -1, -0.2, 0, -0.2, 0.05, 0.3, -0.1, 0.2])  # with ties at the quantile
FX = np.array([0.25, 0, 0, 0, 0, 0, -0.5, 0.25, 0, 1])
LABELS = ["007", "b", "b", "é", *"efghij"]
AWKWARD = {
    "job.toml": SMALL_JOB["job.toml"]
    .replace('["book"]', '["book", "currency"]\ncube = true')
    .replace("[0.5]", "[0.7, 0.99, 0.75]")
    .replace("[output]", 'ignore = ["spot/N*"]\nunshocked = ["rate/*"]\n[output]')
    .replace("[output]", 'shocks_from = { "spot/SPY" = "spot/SPX" }\n[output]'),
    "portfolio.csv": """id,type,book,quantity,currency,maturity,underlying
02,spot,Zü/5%,2,,,SPY
01,cash,Zü/5%,1500,JPY,,
NA,bond,,100,,2026-06-30,
old,bond,NA,100,,2025-06-30,
""",
    "market.csv": "factor,value\nrate/USD,0.04\nspot/SPY,500\nfx/USDJPY,150\n",
    "scenarios.csv": "scenario,spot/SPX,fx/USDJPY,spot/NKY\n"
    + "".join(f"{label},{spot},{fx},n/a\n" for label, spot, fx in zip(LABELS, SPOT, FX, strict=True)),
}
PNL = np.array([1000 * SPOT, 10 / (1 + FX) - 10, 0 * FX, 0 * FX])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A run from another folder, and its results file."""
    folder = tmp_path_factory.mktemp("awkward")
    write_job(folder / "job", AWKWARD)
    return cli("run", "job/job.toml", cwd=folder), folder / "job" / "results.h5"


def test_xarray_opens_the_results_with_every_axis_named(finished):
    with xr.open_dataset(finished[1], engine="h5netcdf") as results:
        assert {name: " ".join(array.dims) for name, array in results.items()} == {
            **dict.fromkeys(["base_value", "worst_pnl"], "instrument"),
            **dict.fromkeys(["group_parent", "group_label", "group_base_value"], "group"),
            **dict.fromkeys(["value_at_risk", "expected_shortfall"], "confidence"),
            **dict.fromkeys(["group_value_at_risk", "group_expected_shortfall"], "group confidence"),
            "total_pnl": "scenario",
            "group_pnl": "group scenario",
            "pnl": "instrument scenario",
        }
        assert {name: axis.values.tolist() for name, axis in results.coords.items()} == {
            "instrument": ["02", "01", "NA", "old"],
            "scenario": LABELS,
            "confidence": [0.7, 0.99, 0.75],
            "group": [
                "(none)",
                "(none)/USD",
                "NA",
                "NA/USD",
                *(f"Zü%2F5%25{end}" for end in ("", "/JPY", "/USD")),
            ],
        }
        assert results["group_parent"].values.tolist() == ["", "(none)", "", "NA", "", *["Zü%2F5%25"] * 2]
        assert results["group_label"].values.tolist()[4:] == ["Zü/5%", "JPY", "USD"]
        assert results["pnl"].dtype == np.float32
        assert results["total_pnl"].dtype == results["group_pnl"].dtype == results["worst_pnl"].dtype == float
        assert results.attrs["config"] == AWKWARD["job.toml"]
        assert {"format_version", "riskcl_version", "input_hashes", "devices"} <= set(results.attrs)


def test_the_figures_are_those_worked_by_hand(finished):
    bond = 100 * np.exp(-0.04)
    with h5py.File(finished[1]) as results:
        assert results["base_value"][:] == pytest.approx([1000, 10, bond, 0], rel=1e-14)
        assert results["group_base_value"][:] == pytest.approx([bond, bond, 0, 0, 1010, 10, 1000], rel=1e-14)
        for name, expected in {
            "pnl": PNL,
            "worst_pnl": PNL.min(axis=1),
            "total_pnl": PNL.sum(axis=0),
            "group_pnl": [*[0 * FX] * 4, PNL.sum(axis=0), PNL[1], PNL[0]],
            "value_at_risk": [200, 1000, 200],
            "expected_shortfall": [1400 / 3, 1000, 1300 / 2.5],  # floating point would take 4 at 0.7
        }.items():
            assert results[name][:] == pytest.approx(np.array(expected), abs=5e-3), name
        assert results["group_value_at_risk"][5] == pytest.approx([2, 5, 2], abs=5e-5)
        assert results["group_expected_shortfall"][5] == pytest.approx([3, 5, 8 / 2.5], abs=5e-5)


def test_the_summary_is_on_stdout_and_the_rest_on_stderr(finished):
    done, output = finished
    for line in ("Ignored: spot/NKY", "Unshocked: rate/USD", "Lent shocks: spot/SPY from spot/SPX"):
        assert line in done.stdout
    for words in ("http://127.0.0.1:", "100%", "1 instrument is matured", "too thin"):
        assert words in done.stderr and words not in done.stdout
    assert cli("show", "job/results.h5", cwd=output.parents[1]).stdout == done.stdout


def test_the_ore_tail_rule_and_json_with_no_labels_groups_or_cube(tmp_path):
    config = AWKWARD["job.toml"].replace('group_by = ["book", "currency"]\ncube = true', 'tail_rule = "ore"')
    scenarios = "\n".join(line.partition(",")[2] for line in AWKWARD["scenarios.csv"].splitlines())
    files = {
        "job.toml": config.replace("[market]", 'labels = ["book"]\n[market]'),
        "scenarios.csv": scenarios,
    }
    job = write_job(tmp_path / "job", AWKWARD | files)
    printed = json.loads(cli("run", job, "--json", "--output", "ore.h5", cwd=tmp_path).stdout)
    assert printed["tail_rule"] == "ore" and printed["ignored"] == ["spot/NKY"]
    with xr.open_dataset(tmp_path / "ore.h5", engine="h5netcdf") as results:
        assert results["expected_shortfall"].values == pytest.approx([1600 / 4, 1000, 1400 / 3], abs=5e-3)
        assert results["scenario"].values.tolist() == list(range(10))
        assert not [name for name in results.variables if name == "pnl" or name.startswith("group")]


@pytest.mark.parametrize("command", ["check", "run"])
def test_bad_input_exits_2_with_every_fault_and_leaves_the_earlier_result(tmp_path, command):
    files = {
        "portfolio.csv": SMALL_JOB["portfolio.csv"].replace("2030-06-30", "2030-06-31"),
        "market.csv": SMALL_JOB["market.csv"].replace("0.04", "four"),
        "scenarios.csv": SMALL_JOB["scenarios.csv"].replace("0.02", "nan").replace("-0.3", "-30"),
        "results.h5": "earlier",
    }
    write_job(tmp_path, files)
    done = cli(command, "job.toml", status=2, cwd=tmp_path)
    for fault in (
        "portfolio.csv, row 2 (id 001), column 'maturity': '2030-06-31'",
        "market.csv, row 2, column 'value': 'four'",
        "scenarios.csv, row 4, column 'rate/USD': 'nan'",
        "scenarios.csv, row 3, column 'spot/SPX': '-30'",
    ):
        assert fault in done.stderr
    assert done.stdout == "" and (tmp_path / "results.h5").read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"job.toml", *files}


def test_a_pnl_that_is_not_finite_is_an_error_with_its_instrument_and_scenario(tmp_path):
    scenarios = AWKWARD["scenarios.csv"].replace("j,0.2,1.0", "doom,0.2,-1")
    job = write_job(tmp_path, AWKWARD | {"scenarios.csv": scenarios, "results.h5": "earlier"})
    assert "the P&L of 01 is not finite in scenario doom" in cli("run", job, status=2).stderr
    assert (tmp_path / "results.h5").read_text() == "earlier"
    assert not list(tmp_path.glob("results.h5.*"))


@pytest.mark.parametrize(
    ("shell", "printed"),
    [
        ('"$@" >&- 2>&-', ""),
        ('"$@" >/dev/full', "could not be printed: No space left"),
        ('set -o pipefail; "$@" 2>&1 | true', ""),
        ('PYTHONIOENCODING=latin-1 "$@" >&2', r"\u6771\u4eac"),
    ],
)
def test_a_run_that_has_replaced_its_output_exits_0(tmp_path, shell, printed):
    config = write_job(tmp_path, {"portfolio.csv": SMALL_JOB["portfolio.csv"].replace("Rates", "東京")})
    done = subprocess.run(["bash", "-c", shell, "-", *RISKCL, "run", config], capture_output=True, text=True)
    assert done.returncode == 0 and printed in done.stderr and "Traceback" not in done.stderr, done.stderr
    with h5py.File(tmp_path / "results.h5") as file:
        assert file["total_pnl"].shape == (4,)


def test_the_commented_configs_are_valid_for_the_demo(tmp_path):
    cli("example", "demo", "demo", cwd=tmp_path)
    configs = sorted(Path(shutil.copytree(CONFIGS, tmp_path / "configs")).iterdir())
    assert {"local", "cube", "cluster"} <= {config.stem for config in configs}
    for config in configs:
        plan = json.loads(CliRunner().invoke(riskcl, ["check", str(config), "--json"]).stdout)
        assert plan["instruments"] == 200 and plan["disk"] > 8 * plan["scenarios"]


def run_with_plugin(folder, plugin, status):
    config = SMALL_JOB["job.toml"].replace("[market]", 'plugins = ["stop.py"]\n[market]')
    return cli("run", write_job(folder, {"job.toml": config, "stop.py": plugin}), status=status)


@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_a_signal_inside_generated_code_exits_1(tmp_path, stop):
    # Every dataclass is made by such code, so a signal can land in it.
    plugin = f"import signal\nexec('signal.raise_signal(signal.{stop})')\n"
    assert run_with_plugin(tmp_path, plugin, status=1).stderr == "Stopped.\n"


@pytest.mark.parametrize(
    "library",
    [
        "try: raise_signal(SIGTERM)\nexcept BaseException: pass",
        "weakref.finalize(set(), raise_signal, SIGTERM)",
        "try: raise_signal(SIGINT)\nexcept BaseException as error: raise ImportError from error",
    ],
    ids=["swallowed", "in a callback", "wrapped"],
)
def test_a_signal_that_a_library_intercepts_exits_1(tmp_path, library):
    plugin = f"import time, weakref\nfrom signal import *\n{library}\ntime.sleep(5)\n"
    assert run_with_plugin(tmp_path, plugin, status=1).stderr == "Stopped.\n"


def test_one_signal_does_not_interrupt_cleaning_up(tmp_path):
    clean_up = "time.sleep(1); print('cleaned')"
    plugin = f"import signal, time\ntry: signal.raise_signal(signal.SIGTERM)\nfinally: {clean_up}\n"
    assert run_with_plugin(tmp_path, plugin, status=1).stdout == "cleaned\n"
