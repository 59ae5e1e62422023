import math
import sys

import click
import numpy as np
import pandas as pd
import pytest
import QuantLib as ql

import riskcl
from riskcl.analysis import drill, run
from riskcl.cli.risk import sensitivities
from tests import analysis_jobs as jobs
from tests.analysis_jobs import ESCAPE, LEVELS, SCRIPT, SHOCKS, TRADES
from tests.oracle import engine_of

CLOSE = {"abs": 15.0}  # 5e-6 of the largest trades' gross size


@pytest.fixture(scope="module")
def revalue():
    """P&L in double precision, from the trades themselves."""
    return engine_of(TRADES.drop(columns=["book", "desk"]), LEVELS).revalue


def with_loan(shocks):
    return shocks.assign(**{"spread/BBB": shocks["rate/EUR"]})


def test_contributions_are_the_tails_of_the_cube(plain, cubed):
    cube, order = cubed.pnl[:].astype(float), np.argsort(cubed.total_pnl)
    shares = plain.contributions()
    assert shares.index.tolist() == TRADES["id"].tolist()
    assert shares["VaR 99%"].to_numpy() == pytest.approx(-cube[:, order[12]], rel=1e-12)
    tail = cube[:, order[:12]].sum(axis=1) + 0.5 * cube[:, order[12]]
    assert shares["ES 99%"].to_numpy() == pytest.approx(-tail / 12.5, rel=1e-12)


@pytest.mark.parametrize("group", ["total", "Rates", "=1+1/USD"])
@pytest.mark.parametrize("window", [0, 20])
def test_contributions_sum_to_the_measures(plain, drawn, group, window, monkeypatch):
    monkeypatch.setattr(run, "BLOCK_CELLS", 700)
    for results in (plain, drawn):
        measures = results.summary().loc[group].iloc[1:].to_numpy()
        assert results.contributions(group=group, window=window).sum().to_numpy() == pytest.approx(
            measures, 1e-9
        )


def test_contributions_by_group_and_label(plain):
    shares, groups = plain.contributions(), plain.contributions("group")
    assert groups.index.tolist() == plain.summary().index.tolist()
    assert groups.loc["Rates"].to_numpy() == pytest.approx(shares.iloc[:2].sum().to_numpy())
    assert plain.contributions("desk").loc["B"].to_numpy() == pytest.approx(
        shares.iloc[1::2].sum().to_numpy()
    )


def test_a_drill_down_gives_the_bits_of_the_cube(plain, cubed, drawn):
    for results in (plain, cubed):
        found = results.drill_down(["s900", "s3", "#900"], ["put", "001"])
        assert found.index.tolist() == ["s900", "s3", "s900"]
        assert np.array_equal(found, cubed.pnl[:][[3, 0]][:, [900, 3, 900]].T)
        assert np.array_equal(results.drill_down(instruments="put")["put"], cubed.pnl[3])
    everything = drawn.drill_down([2999, 0])
    assert np.array_equal(everything[drawn.cube_instrument], drawn.pnl[:][:, [2999, 0]].T)
    assert everything.sum(axis=1).to_numpy() == pytest.approx(drawn.total_pnl[[2999, 0]], rel=1e-9)


def test_part_of_a_large_book_is_priced_alone(plain, revalue, monkeypatch):
    monkeypatch.setattr(drill, "_WHOLE_BOOK_BYTES", 0)
    ids = ["put", "<i>old", "=1+1"]
    assert plain.drill_down(None, ids).to_numpy() == pytest.approx(
        revalue(with_loan(SHOCKS))[ids].to_numpy(), **CLOSE
    )
    assert not plain.drill_down("s1", "<i>old").to_numpy().any()


def test_the_scenarios_around_the_var(plain, revalue):
    lines = plain.tail(0.99, count=5, factors=2)
    assert lines.index.tolist() == np.repeat([11, 12, 13, 14, 15], 2).tolist()
    assert (lines.loc[13, "pnl"] == -plain.value_at_risk[1]).all()
    moves = SHOCKS.loc[lines.loc[13, "scenario"].iloc[0]]
    alone = revalue(with_loan(pd.DataFrame(np.diag(moves), moves.index, moves.index))).sum(axis=1)
    largest = alone.abs().sort_values(ascending=False).index[:2]
    assert lines.loc[13, "factor"].tolist() == largest.tolist()
    assert lines.loc[13, "shock"].to_numpy() == pytest.approx(moves[largest].to_numpy())
    assert lines.loc[13, "effect"].to_numpy() == pytest.approx(alone[largest].to_numpy(), **CLOSE)
    assert plain.tail(count=1, factors=1)["pnl"].tolist() == [plain.total_pnl.min()]


def test_effects_leave_out_moves_that_do_nothing(plain, drawn):
    assert "spot/NKY" not in plain.factor_effects("s7").index
    assert plain.factor_effects("s0").empty
    ((shock, effect),) = drawn.factor_effects(7, SCRIPT).to_numpy()
    assert effect == drawn.drill_down(7, SCRIPT).iloc[0, 0] == pytest.approx(shock * 5e5, abs=2.5)


def test_risk_classes_count_a_lent_shock_as_the_borrowers(plain, revalue):
    classes, shocks = plain.risk_classes(), with_loan(SHOCKS)
    kinds = {"rates": "rate/", "spread": "spread/", "equity": "spot/", "fx": "fx/", "volatility": "vol/"}
    assert classes.index.tolist() == [*kinds, "diversification", "total"]
    for name, kind in kinds.items():
        pnl = np.sort(revalue(shocks * shocks.columns.str.startswith(kind)).sum(axis=1))
        assert classes.loc[name].iloc[:2].tolist() == pytest.approx([-pnl[124], -pnl[:125].mean()], **CLOSE)
    assert classes.iloc[:-1].sum().to_numpy() == pytest.approx(plain.summary().iloc[-1, 1:].to_numpy())


def test_one_risk_class_has_no_diversification(drawn):
    classes = drawn.risk_classes("Rates/USD")
    assert classes.index.tolist() == ["rates", "diversification", "total"]
    assert not classes.loc["diversification"].any()


def test_intervals_hold_the_closed_form_var(drawn):
    """The group `<b>` is worth only its EUR cash, and the log of that is normal."""
    bounds = drawn.intervals(0.99)
    assert (bounds["low"] <= bounds["VaR"]).all() and (bounds["VaR"] <= bounds["high"]).all()
    true = -330_000 * math.expm1(-1.2815515655 * SHOCKS["fx/USDEUR"].std())
    low, high = bounds.loc[("<b>", 0.9), ["low", "high"]]
    assert low < true < high < 1.2 * low


def test_sensitivities_match_closed_forms(plain):
    table = plain.sensitivities("instrument")
    assert "spot/NKY" not in table.index and not table["<i>old"].any()
    two, five, ten = (days / 365 for days in (730, 1826, 3652))
    far, value = (five - two) / (ten - two), plain.base_value[0]
    key_rates = table.loc[["rate/USD/2Y", "rate/USD/10Y"], "001"]
    assert key_rates.tolist() == pytest.approx([-1e-4 * five * value * w for w in (1 - far, far)], rel=1e-6)
    assert table.loc["spread/BBB", "=1+1"] == pytest.approx(table.loc["rate/EUR", "=1+1"])
    assert table.loc["fx/USDEUR", ESCAPE] == pytest.approx(330_000 * (1 / 1.01 - 1 / 0.99) / 2)
    put = ql.BlackCalculator(
        ql.PlainVanillaPayoff(ql.Option.Put, 4800), 5000 * math.exp(0.04), 0.2, math.exp(-0.04)
    )
    greeks = [put.delta(5000) * 50, put.vega(1) * 0.002, put.rho(1) * 1e-4]
    assert table.loc[["spot/SPX", "vol/SPX", "rate/USD/2Y"], "put"].tolist() == pytest.approx(
        80 * np.array(greeks), rel=1e-3
    )
    assert plain.sensitivities()["total"].to_numpy() == pytest.approx(table.sum(axis=1).to_numpy())


def test_sensitivities_cover_what_no_stress_shocks(stressed, plain):
    table, whole = stressed.sensitivities()["total"], plain.sensitivities()["total"]
    assert table["vol/SPX"] == pytest.approx(whole["vol/SPX"])
    assert table.filter(like="rate/USD").sum() == pytest.approx(whole.filter(like="rate/USD").sum(), rel=1e-6)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda results: results.drill_down("s1", ["putt", "x"]), r"(?s)'putt' \(did you mean 'put'.*'x'"),
        (lambda results: results.drill_down(7), "no scenario '7'; they are labelled s0"),
        (lambda results: results.drill_down("#1250"), "no scenario '#1250'"),
        (lambda results: results.contributions("trader"), "no label 'trader'; sum by one of .*desk"),
        (lambda results: results.contributions(window=-1), "window is -1"),
        (lambda results: results.risk_classes("rates"), "did you mean 'Rates'"),
        (lambda results: results.tail(99), "confidence is 99"),
        (lambda results: results.intervals(95), "level is 95"),
    ],
)
def test_bad_questions_are_refused(plain, ask, message):
    with pytest.raises(riskcl.InputError, match=message):
        ask(plain)


def test_stresses_have_no_var(stressed):
    assert stressed.drill_down("group").sum(axis=1).tolist() == pytest.approx([stressed.total_pnl[1]])
    for ask in (stressed.contributions, stressed.risk_classes, stressed.intervals):
        with pytest.raises(riskcl.InputError, match="has no VaR"):
            ask()


def test_sorting_an_attribute_changes_no_answer(plain):
    with riskcl.open_results(plain.path) as results:
        results.total_pnl.sort()
        assert results.contributions().equals(plain.contributions())
    with pytest.raises(riskcl.InputError, match="closed"):
        results.intervals()


def test_a_scenario_beyond_the_stored_tail_comes_from_its_unchanged_file(
    tmp_path, cubed, monkeypatch, threads
):
    monkeypatch.setattr("riskcl.job.outcome._KEPT_SHOCKS", 0)
    riskcl.run(jobs.write(tmp_path / "job"), client=threads).close()
    moved = (tmp_path / "job").rename(tmp_path / "moved")
    for name in ("job.toml", "portfolio.csv"):
        (moved / name).unlink()
    best = int(cubed.total_pnl.argmax())
    with riskcl.open_results(moved / "results.h5") as results:
        assert np.array_equal(results.drill_down(f"s{best}").iloc[0], cubed.pnl[:, best])
        assert results.risk_classes().equals(cubed.risk_classes())
    moved.rename(tmp_path / "job")
    (tmp_path / "job/scenarios.csv").write_text((2 * SHOCKS).to_csv(index_label="scenario"))
    with riskcl.open_results(tmp_path / "job/results.h5") as results:
        assert results.contributions().equals(cubed.contributions())
        with pytest.raises(riskcl.InputError, match=r"scenarios\.csv has changed since the run"):
            results.drill_down(f"s{best}")
        outcome = results.verify(seed=1)
        assert outcome and outcome.repriced == 64 and "only the tail" in outcome.notes[0]


def test_the_commands_print_what_python_gives(plain, drawn, command):
    assert command("contributions", plain.path, "--by", "desk", "--json")[-1]["ES 99%"] == pytest.approx(
        plain.expected_shortfall[1]
    )
    assert command("tail", plain.path, "--confidence", 0.9, "--count", 1, "--json")[0]["rank"] == 125
    assert command("classes", plain.path, "--json")[-1]["VaR 90%"] == plain.value_at_risk[0]
    assert command("intervals", drawn.path, "--json")[-1]["high"] == drawn.intervals()["high"].iloc[-1]
    assert "with 95% confidence" in command("show", drawn.path)
    measures = {line["measure"] for line in command("sensitivities", plain.path, "--json")}
    assert measures == {"DV01", "CS01", "delta", "vega"}
    found = command("drill", drawn.path, "--scenario", 7, "--instrument", "001", "--json")
    assert found["pnl"][0]["pnl"] == drawn.pnl[0, 7] and len(found["factor_effects"]) == 2
    assert "no scenario 'x'" in command("drill", drawn.path, "--scenario", "x", status=2)


@pytest.mark.parametrize(
    "arguments", [["contributions"], ["drill", "--scenario", "s5"], ["sensitivities", "--by", "instrument"]]
)
def test_a_label_cannot_steer_the_terminal(plain, command, arguments):
    printed = command(*arguments, plain.path)
    assert "\x1b" not in printed and r"red\x1b[31m[bold]" in printed and SCRIPT in printed


@pytest.mark.parametrize("name", ["contributions", "sensitivities"])
def test_a_table_by_group_is_whole_unless_top_is_given(plain, command, name):
    assert "left out" not in command(name, plain.path, "--by", "group")
    assert "smaller rows are left out" in command(name, plain.path, "--by", "group", "--top", 1)


def test_the_total_follows_the_largest_groups(plain, command):
    *_, largest, total, note = command("contributions", plain.path, "--by", "group", "--top", 1).splitlines()
    shares = plain.contributions("group").iloc[:-1, -1]
    assert largest.startswith(shares.abs().idxmax()) and total.startswith("total")
    assert note.startswith(f"{len(shares) - 1} smaller rows")


def test_only_a_terminal_leaves_out_the_sensitivities_of_many_groups(plain, capsys, monkeypatch):
    monkeypatch.setattr(sensitivities, "_MOST_GROUPS", 1)
    groups = len(plain.sensitivities().columns) - 1
    for is_terminal in (False, True):
        monkeypatch.setattr(sys.stdout, "isatty", lambda answer=is_terminal: answer)
        sensitivities.command([str(plain.path)], standalone_mode=False)
        _, heading, *_, last = click.unstyle(capsys.readouterr().out).splitlines()
        assert (heading.split() == ["factor", "total"]) == is_terminal
        assert last.startswith(f"{groups} groups are left out") == is_terminal
