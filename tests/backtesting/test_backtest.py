"""Backtests of a small book on an invented history."""

import json
import signal
import subprocess

import numpy as np
import openpyxl
import pandas as pd
import pytest

import riskcl
from riskcl.backtesting.saved import SavedDates
from riskcl.scenarios.windows import next_ends
from riskcl.scheduler import date_tasks
from tests.history_jobs import DATES, HISTORICAL, PORTFOLIO, history, history_job
from tests.jobs import RISKCL
from tests.scheduler.runs import cli_losing_a_worker, wait_until

COLUMNS = ["date", "group", "confidence", "value_at_risk", "expected_shortfall", "pnl", "is_exception"]
FIXINGS, MONTHS = 'fixings = "fixings.csv"', {"2023-12": 100, "2024-01": 101, "2024-02": 103}
SHARES = 100 * history()["spot/ACME"].to_numpy()


@pytest.fixture
def backtest(tmp_path, threads):
    def run(first, last, *arguments, job=None, **options):
        config = history_job(tmp_path, *arguments, **(job or {}))
        return riskcl.backtest(config, start=DATES[first], end=DATES[last], client=threads, **options)

    return run


def rows_of(table, group="Equity", confidence=0.9):
    return table[(table["group"] == group) & (table["confidence"] == confidence)]


def days(column):
    return column.astype(str).tolist()


def test_a_share_has_the_figures_of_its_own_returns(backtest):
    found = backtest(40, 69, HISTORICAL + "\nhorizon = 3")
    assert list(found.columns) == COLUMNS and set(found["group"]) == {"Equity", "Rates", "total"}
    own, returns = rows_of(found), SHARES[3:] / SHARES[:-3] - 1
    worst = np.array([-SHARES[row] * np.sort(returns[row - 22 : row - 2])[:2] for row in range(40, 70)])
    pnl = np.append(SHARES[43:] - SHARES[40:-3], [np.nan] * 3)
    assert days(own["date"]) == DATES[40:]
    np.testing.assert_allclose(own[COLUMNS[3:6]], np.c_[worst[:, 1], worst.mean(axis=1), pnl], atol=0.05)
    hits = -pnl > worst[:, 1]
    assert own["is_exception"].tolist() == hits.tolist() and hits.sum() > hits[::3].sum() > 0
    statistics = found.statistics.loc["Equity", 0.9]
    assert statistics[["observations", "exceptions", "all_exceptions"]].tolist() == [
        9,
        hits[::3].sum(),
        hits.sum(),
    ]
    z2 = 1 + (pnl / worst.mean(axis=1))[::3][hits[::3]].sum() / 0.9
    assert statistics["acerbi_szekely"] == pytest.approx(z2, abs=1e-4)
    assert days(rows_of(found.exceptions)["date"]) == np.array(DATES[40:])[hits].tolist()
    assert days(found.missing["date"]) == DATES[-3:] and set(found.missing["lacks"]) == {"P&L"}
    assert len(found.warnings) == 1  # that the short bond matures is no cause for one


def test_the_pnl_is_not_scaled(backtest):
    plain, scaled = backtest(40, 42), backtest(40, 42, HISTORICAL + "\newma = 0.5")
    assert plain["pnl"].equals(scaled["pnl"]) and (plain["value_at_risk"] != scaled["value_at_risk"]).all()


def test_a_horizon_ages_the_var_and_not_the_pnl(backtest, tmp_path, threads):
    aged = HISTORICAL + '\n[horizon]\nperiod = "1M"'
    found, plain = backtest(40, 40, aged), backtest(40, 40)
    assert found["pnl"].equals(plain["pnl"]) and not found["value_at_risk"].equals(plain["value_at_risk"])
    with riskcl.run(history_job(tmp_path, aged, date=DATES[40]), client=threads) as results:
        np.testing.assert_allclose(found["value_at_risk"][-2:], results.value_at_risk, atol=0.1)


def test_the_history_overrides_the_file_and_other_names_are_held(backtest):
    files = {
        "market.csv": "factor,value\nspot/ACME,5\nspot/BOLT,7\n",
        "portfolio.csv": PORTFOLIO + "other,spot,Other,100,,,BOLT\n",
    }
    lending = HISTORICAL + '\nshocks_from."spot/BOLT" = "spot/ACME"'
    found = backtest(49, 51, lending, job={"files": files, "market": 'file = "market.csv"'})
    np.testing.assert_allclose(rows_of(found)["pnl"], np.diff(SHARES)[49:52], atol=0.05)
    np.testing.assert_allclose(
        rows_of(found, "Other")["pnl"], 700 * (SHARES[50:53] / SHARES[49:52] - 1), atol=0.01
    )
    assert ["lacks spot/BOLT" in each and "held" in each for each in found.warnings] == [True]


def test_dates_without_a_market_a_window_or_a_fixing_are_named(backtest):
    levels = history()
    levels.iloc[22, 1] = levels.iloc[24] = np.nan
    note = "id,type,book,quantity,maturity,frequency,index,fixing_lag\n"
    note += "note,floating_rate_note,Rates,1000,2026-02-07,4,USD,0\n"
    fixings = "index,date,value\nUSD,2024-02-07,0.04\n"
    job = {"levels": levels}
    found = backtest(19, 25, job=job)
    assert days(rows_of(found)["date"]) == [DATES[row] for row in (20, 21, 23, 25)]
    missing = found.missing.astype({"date": str}).set_index("date")
    assert missing["lacks"].to_dict() == {
        DATES[19]: "VaR",
        DATES[21]: "P&L",
        DATES[22]: "VaR",
        DATES[24]: "VaR",
    }
    assert "the window needs 20" in missing["reason"].iloc[0] and "rate/USD/5Y" in missing["reason"].iloc[2]
    assert all(date in " ".join(found.warnings) for date in missing.index)
    with pytest.raises(riskcl.InputError, match=f"--strict(?s:.*)no VaR on {DATES[22]}"):
        backtest(22, 23, job=job, strict=True)
    filled = backtest(22, 22, HISTORICAL + '\ngaps = "previous"', job=job)
    assert filled.missing.empty and "'previous' filled" in filled.warnings[0]

    job = {"files": {"portfolio.csv": note, "fixings.csv": fixings}, "portfolio": FIXINGS}
    found = backtest(26, 27, job=job)
    assert days(found.missing["date"]) == ["2024-02-06"] and "USD on 2023-11-07" in found.warnings[0]
    with pytest.raises(riskcl.InputError, match=r"no date could be run(?s:.*)id note"):
        backtest(25, 26, job=job)


def test_a_linker_is_valued_before_its_base_index_was_published(backtest):
    linker = "id,type,book,quantity,start_date,maturity,index,lag_months,base_index\n"
    linker += "new,inflation_bond,Rates,1000,2024-03-01,2029-03-01,CPI,1,{}\n"
    levels, found = history().assign(**{"inflation/CPI": 0.02}), []
    fixings = "index,date,value\n" + "".join(f"CPI,{month}-01,{level}\n" for month, level in MONTHS.items())
    for base in ("", MONTHS["2024-02"]):
        files = {"portfolio.csv": linker.format(base), "fixings.csv": fixings}
        found.append(backtest(30, 30, job={"levels": levels, "files": files, "portfolio": FIXINGS}))
    assert found[0].equals(found[1]) and ["before their start_date" in w for w in found[0].warnings] == [True]


def test_a_business_day_without_a_row_is_named_and_a_holiday_is_not_a_date(backtest):
    found = backtest(34, 38, HISTORICAL + '\ncalendar = "US"', job={"levels": history().drop(DATES[38])})
    assert days(rows_of(found)["date"]) == ["2024-02-16", "2024-02-20", "2024-02-21"]
    assert rows_of(found)["pnl"].iloc[0] == pytest.approx(SHARES[36] - SHARES[34], abs=0.05)
    assert found.missing["lacks"].tolist() == ["P&L", "VaR"] and "2024-02-19" in found.facts["notes"][0]


def test_a_period_ends_on_the_last_row_within_it():
    dates = np.array(DATES, "datetime64[D]")
    ends = dict(zip(DATES, next_ends(dates, "1M").astype(str), strict=True))
    assert [ends[day] for day in ("2024-01-02", "2024-01-04", "2024-03-07", "2024-03-08")] == [
        *("2024-02-02", "2024-02-02", "2024-04-05", "NaT")
    ]


def test_other_sources_of_scenarios(backtest, tmp_path, threads):
    shocks = "rate/USD,spot/ACME\n" + "".join(f"0.001,{-0.01 * row}\n" for row in range(10))
    found = backtest(40, 41, 'file = "scenarios.csv"', job={"files": {"scenarios.csv": shocks}}, move=2)
    expected = np.c_[0.09 * SHARES[40:42], SHARES[42:44] - SHARES[40:42]]
    np.testing.assert_allclose(rows_of(found)[["value_at_risk", "pnl"]], expected, atol=0.05)

    drawn = 'source = "monte_carlo"\ncount = 500\nseed = 1\nhistory.window = 20\n'
    drawn += 'factors."spot/*".quantiles = "quantiles.csv"'
    files = {"quantiles.csv": "probability,shock\n0.01,-0.05\n0.99,0.05\n"}
    found = backtest(40, 40, drawn, job={"files": files})
    alone = history_job(tmp_path / "alone", drawn, files=files, date=DATES[40])
    with riskcl.run(alone, client=threads) as results:
        assert rows_of(found, "total")["value_at_risk"].item() == results.value_at_risk[-1]

    with pytest.raises(riskcl.InputError, match="stresses have no VaR"):
        backtest(40, 41, 'source = "stress"\nstresses.A = { "spot/*" = 0.1 }')


def test_a_worker_that_lacks_a_file_is_sent_it(backtest, tmp_path, monkeypatch):
    drawn = 'source = "monte_carlo"\ncount = 100\nseed = 1\nhistory.window = 20\nloadings = "loadings.csv"'
    job = {"files": {"loadings.csv": "factor,specific\ndriver/x,1\n"}}
    expected, start = backtest(40, 40, drawn, job=job), date_tasks._Run.__init__

    def start_elsewhere(run, common):
        (tmp_path / "loadings.csv").rename(tmp_path / "away")
        start(run, common)
        (tmp_path / "away").rename(tmp_path / "loadings.csv")
        assert not run.job.config.scenarios.loadings.file.is_relative_to(tmp_path)

    monkeypatch.setattr(date_tasks._Run, "__init__", start_elsewhere)
    assert backtest(40, 40, drawn, job=job).equals(expected)


def test_own_pnl(backtest, tmp_path):
    path, rows = tmp_path / "pnl.csv", f"{DATES[40]};total;-1.000.000,5\n{DATES[41]};total;2,5\n"
    path.write_text("\ufeffDate;Group;PnL\n" + rows + f"{DATES[41]};Rates;0\n")
    found = backtest(40, 42, pnl=path)
    np.testing.assert_equal(rows_of(found, "total")["pnl"].to_numpy(), [-1_000_000.5, 2.5, np.nan])
    assert found.statistics["observations"].tolist() == [0, 0, 1, 1, 2, 2]
    assert days(rows_of(found.exceptions, "total")["date"]) == [DATES[40]]
    assert days(found.missing["date"]) == [DATES[40], DATES[42]]
    assert "has no P&L of Equity" in found.warnings[-1]
    by_date = pd.Series([2.5], pd.to_datetime([str(DATES[41])]))
    assert rows_of(backtest(41, 41, pnl=by_date), "total")["pnl"].tolist() == [2.5]
    path.write_text(
        "date;group;pnl\n" + rows + f"{DATES[41]};total;3\n{DATES[42]};Rate;1\n{DATES[43]};total;x\n"
    )
    with pytest.raises(riskcl.InputError) as refusal:
        backtest(40, 42, pnl=path)
    for words in ("row 4, column 'pnl'", "differs from row 3", "did you mean 'Rates'", "row 6, column 'pnl'"):
        assert words in str(refusal.value)


def test_the_files(backtest, tmp_path):
    label = "=1+<script>$x$"
    job = {"files": {"portfolio.csv": PORTFOLIO.replace("Equity", label)}}
    found = backtest(
        66, 69, job=job, output=[tmp_path / f"out/b.{end}" for end in ("parquet", "csv", "xlsx")]
    )
    assert sorted(path.suffix for path in (tmp_path / "out").iterdir()) == [
        ".csv",
        ".html",
        ".parquet",
        ".xlsx",
    ]
    table = pd.DataFrame(found).astype({"date": str})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out/b.parquet").astype({"date": str}), table)
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out/b.csv"), table.replace(label, f"'{label}"))
    book = openpyxl.load_workbook(tmp_path / "out/b.xlsx")
    assert book.sheetnames == ["backtest", "statistics", "exceptions", "missing", "warnings"]
    date, group = book["backtest"][2][:2]
    assert (str(date.value.date()), group.value, group.data_type) == (DATES[66], label, "s")
    page = (tmp_path / "out/b.html").read_text()
    assert "=1+&lt;script&gt;$x$" in page and label not in page and "<script src" not in page

    (tmp_path / "results.html").write_text("a report")
    for name, message in [
        ("results.csv", "would be replaced"),
        ("history.csv", "inputs"),
        ("b.h5", "must end"),
    ]:
        with pytest.raises(riskcl.InputError, match=message):
            backtest(66, 69, output=tmp_path / name)


PLUGIN = """
import os, signal, time
from pathlib import Path
from riskcl.extend import Product, add_payments, register_product
import numpy as np

@register_product
class Trap(Product):
    name, columns = "trap", {}

    def resolve(self, trades):
        trap = Path(os.environ.get("TRAPS", "/nowhere"), str(trades.valuation_date))
        while trap.with_suffix(".hold").exists():
            time.sleep(0.01)
        if trap.exists():
            trap.rename(trap.with_suffix(".hold"))
            os.kill(os.getpid(), signal.SIGKILL)
        one = np.ones(len(trades))
        add_payments(trades, np.arange(len(trades)), one, one, trades.discounting())
"""


def test_the_same_bits_after_a_dead_worker_and_a_resume(backtest, tmp_path, monkeypatch):
    portfolio = PORTFOLIO + "trap,trap,Rates,1,,,\n"
    job = {"files": {"portfolio.csv": portfolio, "trap.py": PLUGIN}, "portfolio": 'plugins = ["trap.py"]'}
    unbroken, output = backtest(30, 45, job=job), tmp_path / "b.parquet"
    monkeypatch.setenv("TRAPS", str(tmp_path))
    hold = tmp_path / f"{DATES[45]}.hold"
    hold.touch()
    command = [
        "backtest",
        tmp_path / "job.toml",
        "--start",
        DATES[30],
        "--end",
        DATES[45],
        "--output",
        output,
    ]
    journal = tmp_path / "b.parquet.journal"
    with subprocess.Popen([*RISKCL, *command, "--workers", "1"], stderr=subprocess.PIPE, text=True) as first:
        wait_until(lambda: first.poll() or (journal.exists() and journal.read_bytes().count(b'"date"') > 5))
        first.send_signal(signal.SIGINT)
        assert "run the same command again to resume" in first.communicate()[1] and not output.exists()
    hold.rename(tmp_path / DATES[45])
    stdout, stderr = cli_losing_a_worker(hold, *command, "--workers", "2", "--json")
    assert "Resuming: kept" in stderr and "died" in stderr and not journal.exists()
    assert pd.read_parquet(output)[COLUMNS[1:]].equals(unbroken[COLUMNS[1:]])
    assert len(json.loads(stdout)["exceptions"]) == unbroken["is_exception"].sum()


def test_changed_inputs_start_afresh(backtest, tmp_path, capsys):
    output, levels = tmp_path / "b.csv", history()
    with pytest.raises(riskcl.InputError, match="--strict"):  # which keeps the dates
        backtest(68, 69, output=output, strict=True)
    saved = SavedDates(output)
    assert sorted(saved.results) == DATES[68:]
    saved.close()
    levels.iloc[69, 3] *= 1.01
    found = backtest(68, 69, job={"levels": levels}, output=output)
    assert "differs in: the content of history.csv" in capsys.readouterr().err
    assert rows_of(found)["pnl"].iloc[0] == pytest.approx(1.01 * SHARES[69] - SHARES[68], abs=0.05)
