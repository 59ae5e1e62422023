"""Each page's commands and Python, in the page's order, in a folder with the files that they name."""

import shlex
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.examples.write import write_example
from tests.docs.pages import PAGES, commands, to_run

HISTORICAL_JOB = """
valuation_date = 2024-09-05
currency = "USD"
portfolio.file = "book.csv"
market.history = "history.csv"
scenarios = { source = "historical", window = 200 }
output.confidence = [0.99]
"""


@pytest.fixture(scope="module")
def demo(tmp_path_factory, threads):
    folder = tmp_path_factory.mktemp("demo")
    config = write_example("demo", folder, scenarios=2000)
    riskcl.run(config, client=threads).close()
    for day in ("monday", "tuesday"):
        shutil.copy(folder / "results.h5", folder / f"{day}.h5")
    (folder / "new.csv").write_text("id,type,book,quantity\nloan,cashflows,Life,1\n")
    (folder / "flows.csv").write_text("id,date,amount\nloan,2030-06-30,1e6\n")
    return folder


def with_the_demo(request):
    shutil.copytree(request.getfixturevalue("demo"), ".", dirs_exist_ok=True)


def with_a_history(request):
    """Monthly, so that a year's backtest has few dates."""
    dates = pd.date_range(end="2024-10-01", periods=300, freq="MS") + pd.Timedelta(days=4)
    rates = np.random.default_rng(1).normal(0.04, 0.001, len(dates))
    pd.DataFrame({"date": dates, "rate/USD": rates}).to_csv("history.csv", index=False)
    Path("book.csv").write_text("id,type,quantity,maturity,coupon\nT31,bond,1e6,2031-06-30,4%\n")
    Path("job.toml").write_text(HISTORICAL_JOB)


def with_the_tutorials_files(request):
    for file in (request.getfixturevalue("shared") / "data/treasury").iterdir():
        Path(file.name).symlink_to(file)
    Path("job.toml").write_text(to_run("docs/tutorial.md", "toml")[0].code)


FOLDERS = {
    "docs/scenarios.md": with_a_history,
    "docs/tutorial.md": with_the_tutorials_files,
}


@pytest.mark.parametrize("page", [page for page in PAGES if to_run(page, "sh", "python")])
def test_the_examples_run(page, threads, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FOLDERS.get(page, with_the_demo)(request)
    # Runs share a cluster that is already up.
    for name in ("run", "backtest"):
        monkeypatch.setattr(riskcl, name, partial(getattr(riskcl, name), client=threads))
    cluster = dict.fromkeys(("run", "backtest"), ("--scheduler", threads.scheduler.address))
    namespace = {"__name__": "__main__"}
    for fence in to_run(page, "sh", "python"):
        if fence.kind == "python":
            exec(compile("\n" * fence.line + fence.code, page, "exec"), namespace)
            continue
        for program, *words in commands(fence):
            assert program == "riskcl", f"{page}, line {fence.line}: say why {program} is not run"
            done = CliRunner().invoke(
                cli.riskcl, [*words, *cluster.get(words[0], ())], catch_exceptions=False
            )
            assert done.exit_code == 0, f"riskcl {shlex.join(words)}\n{done.output}"
