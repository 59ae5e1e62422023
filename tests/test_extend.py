"""The examples of docs/extending.md, as they are printed there."""

import json
import re
import socket
import subprocess
from contextlib import ExitStack
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from riskcl.instruments import product
from tests.jobs import RISKCL, SMALL_JOB, cli, write_job
from tests.oracle import ACCURACY, ACT_365, Scenario, assert_matches, market_frame, ql_date, random_shocks

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text("utf-8")
PLUGINS = {name: text for text, name in re.findall(r"```python [^\n]*\n(# (\S+\.py)\n.*?)```", PAGE, re.S)}
LEVELS = {
    **{"rate/EUR/1Y": 0.02, "rate/EUR/20Y": 0.03, "fx/EURUSD": 1.1},
    **{"spot/A": 100.0, "spot/B": 95.0, "vol/A": 0.2, "vol/B": 0.3, "dividend/A": 0.02},
}
SHOCKS = random_shocks(LEVELS, 12, 0)
PORTFOLIO = """id,type,book,currency,quantity,years,escalation,spread,underlying,against,expiry,correlation
pension,annuity,Life,EUR,-1000,25,2%,30bp,,,,
ended,annuity,Life,EUR,-1000,0,,,,,,
switch,exchange_option,Equity,EUR,50,,,,A,B,2027-03-15,0.4
"""


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(product, "_PRODUCTS", dict(product.products()))


def job(folder, changes=None):
    plugins = PLUGINS | (changes or {})
    config = SMALL_JOB["job.toml"].replace("[market]", f"plugins = {list(plugins)}\n[market]")
    inputs = {"market.csv": market_frame(LEVELS), "scenarios.csv": SHOCKS}
    files = {name: frame.to_csv(index=False) for name, frame in inputs.items()}
    return write_job(folder, {"job.toml": config, "portfolio.csv": PORTFOLIO, **files, **plugins})


def value_all(scenario):
    curve, fx, expiry = scenario.curve("rate/EUR", spread=0.003), scenario.fx("EUR"), ql_date("2027-03-15")
    pension = -1000 * fx * sum(1.02**year * curve.discount(year + 1.0) for year in range(25))
    processes = [
        ql.BlackScholesMertonProcess(
            ql.QuoteHandle(ql.SimpleQuote(scenario.spot(name))),
            scenario.curve(f"dividend/{name}"),
            scenario.curve("rate/EUR"),
            ql.BlackVolTermStructureHandle(
                ql.BlackConstantVol(
                    scenario.today, ql.NullCalendar(), scenario.volatility(name, "2027-03-15"), ACT_365
                )
            ),
        )
        for name in "AB"
    ]
    option = ql.MargrabeOption(1, 1, ql.EuropeanExercise(expiry))
    option.setPricingEngine(ql.AnalyticEuropeanMargrabeEngine(*processes, 0.4))
    return [(pension, -pension), (0, 0), (50 * fx * option.NPV(), 50 * fx * 195)]


def test_the_examples_match_quantlib(tmp_path, precision):
    engine = riskcl.Engine.from_config(job(tmp_path), precision=precision)
    assert_matches(engine, LEVELS, SHOCKS, value_all, ACCURACY[precision])
    assert np.isfinite(engine.revalue(pd.DataFrame(-np.eye(len(LEVELS)), columns=list(LEVELS)))).all(
        axis=None
    )


def test_the_examples_run_on_a_worker_that_cannot_import_them(tmp_path):
    config, elsewhere = job(tmp_path / "job"), tmp_path / "elsewhere"
    elsewhere.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    scheduler = [RISKCL[0], "-m", "dask", "scheduler", "--host", "127.0.0.1", "--port", str(port)]
    scheduler += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as running:
        for command in (scheduler, [*RISKCL, "worker", address, "--workers", "1"]):
            process = subprocess.Popen(command, cwd=elsewhere)
            running.callback(process.wait, 60)
            running.callback(process.terminate)
        cli("run", config, "--scheduler", address, timeout=200)
    base, size = np.array(value_all(Scenario(LEVELS, {}))).sum(axis=0)
    values = [np.array(value_all(Scenario(LEVELS, row)))[:, 0].sum() for _, row in SHOCKS.iterrows()]
    with h5py.File(config.parent / "results.h5") as results:
        assert results["total_pnl"][()] == pytest.approx(
            np.array(values) - base, abs=ACCURACY["single"] * size
        )


def test_a_users_product_is_explained(tmp_path):
    found = json.loads(cli("explain", job(tmp_path), "switch", "--scenario", 3, "--json").stdout)
    assert found["figures"]["volatility of the ratio"] == pytest.approx((0.04 + 0.09 - 0.8 * 0.06) ** 0.5)
    value, size = value_all(Scenario(LEVELS, SHOCKS.loc[3]))[2]
    assert found["scenario_value"] == pytest.approx(value, abs=ACCURACY["single"] * size)


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("annuity.py", "import numpy as", "import numbpy as", r"annuity.py, line 2: ModuleNotFoundError"),
        ("annuity.py", "import numpy as np", "import numpy as", r"annuity.py, line 2: SyntaxError"),
        ("annuity.py", "@register_product", "", "defines no product"),
        ("annuity.py", '"annuity"', '"bond"', "'bond' is a built-in type"),
        ("annuity.py", '"annuity"', '"cash_flows"', "'cashflows' is a built-in type"),
        ("annuity.py", '"annuity"', '"exchange_option"', "is also defined in"),
        ("annuity.py", 'name = "annuity"', "", "Annuity.name is None"),
        ("annuity.py", "Rate(default=0.0)", "float", "'escalation' must be like"),
        (
            "annuity.py",
            '["escalation"]',
            '["rise"]',
            r"'annuity' failed.*annuity.py, line 18: KeyError: 'rise'",
        ),
        ("annuity.py", "year + 1.0", "year - 1.0", "id pension.*negative"),
        ("annuity.py", "add_payments(trades,", "(trades,", "id pension.*no legs"),
        ("exchange_option.py", "fast_sqrt", "quick_sqrt", r"(?s)'margrabe' does not build.*quick_sqrt"),
    ],
)
def test_mistakes_in_a_plugin_are_reported(tmp_path, file, old, new, words):
    with pytest.raises(riskcl.InputError, match=words):
        riskcl.Engine.from_config(job(tmp_path, {file: PLUGINS[file].replace(old, new)})).revalue(SHOCKS)


def test_opencl_that_does_not_build_is_bad_input_to_a_run(tmp_path):
    broken = {"exchange_option.py": PLUGINS["exchange_option.py"].replace("fast_sqrt", "quick_sqrt")}
    assert "'margrabe' does not build" in cli("run", job(tmp_path, broken), status=2).stderr


def test_a_kernel_that_disagrees_with_its_base_value_is_not_run(tmp_path):
    wrong = {"exchange_option.py": PLUGINS["exchange_option.py"].replace("value=value", "value=2 * value")}
    with pytest.raises(riskcl.RunError, match="disagrees with the base value of switch"):
        riskcl.Engine.from_config(job(tmp_path, wrong)).revalue(SHOCKS)


def test_an_edited_plugin_is_read_again(tmp_path):
    before = riskcl.Engine.from_config(job(tmp_path)).base_values["pension"]
    doubled = {"annuity.py": PLUGINS["annuity.py"].replace("amount = ", "amount = 2 * ")}
    assert riskcl.Engine.from_config(job(tmp_path, doubled)).base_values["pension"] == 2 * before
