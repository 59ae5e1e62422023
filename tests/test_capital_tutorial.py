"""The insurer's tutorial, from the page's own files and commands."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import riskcl
from riskcl import cli

PAGE = (Path(__file__).parents[1] / "docs/capital-tutorial.md").read_text("utf-8")
FILES = re.findall(r"(?ms)^`(\w+\.(?:csv|toml))` .*?^```\w+\n(.*?)^```", PAGE)
COMMANDS = [shlex.split(line, comments=True) for line in re.findall(r"(?m)^riskcl (.*)", PAGE)]


def millions(figure):
    return f"{round(figure / 1e6, 1) + 0.0:.1f}".replace("-", "\N{MINUS SIGN}")


def test_the_page_gives_its_own_capital(tmp_path, shared, threads, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (workbook,) = (shared / "data/eiopa").glob("*20260131*.xlsx")
    Path(workbook.name).symlink_to(workbook)
    for name, text in FILES:
        Path(name).write_text(text, "utf-8")
    for command in COMMANDS:
        if command[0] == "run":  # on a cluster that is already up
            command = [*command, "--scheduler", threads.scheduler.address]
        done = CliRunner().invoke(cli.riskcl, command, catch_exceptions=False)
        assert done.exit_code == 0 and "warning" not in done.output, done.output

    with riskcl.open_results("results.h5") as results, riskcl.open_results("biting.h5") as stressed:
        capital, values = results.capital(), results.summary()["base_value"]
        assert stressed.total_pnl == pytest.approx(-results.value_at_risk, rel=1e-5)
        low, high = results.intervals(group="total").iloc[0, 1:]
    for module, row in capital.iterrows():
        assert f"| {module} | {' | '.join(map(millions, row))} |" in PAGE
    assert all(f"€{millions(abs(figure))}m" in PAGE for figure in (*values, low, high))

    # By hand: the liabilities on EIOPA's published rates, and the quantile of the property's Student's t.
    published = pd.read_excel(workbook, "RFR_spot_with_VA", header=1, engine="calamine")["Euro"][8:]
    payments = pd.read_csv("payments.csv")
    rates = np.interp(payments["time"], np.arange(1, 151), published.to_numpy(float))
    assert -values["Liabilities"] == pytest.approx(
        payments["amount"] @ (1 + rates) ** -payments["time"], 1e-10
    )
    returns = stats.t(6, 0.04, 0.11 * np.sqrt(4 / 6))
    quantile = returns.ppf(0.005)
    error = np.exp(quantile) * np.sqrt(0.995 * 0.005 / 200_000) / returns.pdf(quantile)
    assert capital.loc["Property", "standalone"] / 60e6 == pytest.approx(-np.expm1(quantile), abs=4 * error)
