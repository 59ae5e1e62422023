"""Netting, collateral and every profile, against a plain loop over the cube."""

from dataclasses import replace
from fractions import Fraction
from math import ceil

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import riskcl
from riskcl import cli
from riskcl.exposure.problem import Exposures
from riskcl.paths.pricer import PathPricer
from riskcl.paths.sheet import Sheet
from tests.exposure.jobs import LEVELS, NETTING, deflators_of, run_job, years_of
from tests.oracle import Scenario

TERMS = NETTING.set_index("netting_set").sort_index()


def held_by_loop(value, days, terms):
    """Date x path, from values on the same dates."""
    held, balance = np.zeros(value.shape), np.zeros(value.shape[1])
    if pd.isna(terms["threshold"]):
        return held
    for at, day in enumerate(days):
        called = value[max(np.searchsorted(days, day - terms["margin_period"], "right") - 1, 0)]
        due = np.sign(called) * np.maximum(np.abs(called) - terms["threshold"], 0)
        balance = np.where(np.abs(due - balance) >= np.nan_to_num(terms["minimum_transfer"]), due, balance)
        held[at] = balance + terms["independent_amount"]
    return held


def ranked(values, confidence):
    return np.sort(values)[..., -ceil(values.shape[-1] * (1 - Fraction(str(confidence))))]


def assert_mean(results, name, row, values, size):
    assert getattr(results, name)[row] == pytest.approx(values.mean(axis=-1), abs=size)
    errors = values.std(axis=-1, ddof=1) / np.sqrt(values.shape[-1])
    assert getattr(results, f"{name}_error")[row] == pytest.approx(errors, abs=size)


def assert_profiles(results, trades, deflators, size):
    years, found = years_of(results), {}
    days, market = np.rint(365 * years), Scenario(LEVELS | {"hazard/BETA": 0.02}, {})

    def losses(name, recovery):
        return -(1 - recovery) * np.diff(
            [market.curve(f"hazard/{name}").discount(time) for time in years], prepend=1
        )

    for name, terms in TERMS.iterrows():
        value = results.value[trades["netting_set"] == name].sum(axis=0, dtype=float)
        if name != "empty":  # the run's own sum decides a call that is within rounding of the minimum
            row = results.cube_netting_set.tolist().index(name)
            assert np.abs(results.netting_set_value[row] - value).max() <= size
            value = results.netting_set_value[row].astype(float)
            assert np.abs(results.collateral[row] - held_by_loop(value, days, terms)).max() <= size
        net = value - held_by_loop(value, days, terms)
        ours, theirs = deflators * np.maximum(net, 0), deflators * np.maximum(-net, 0)
        found[name] = (
            np.maximum(net, 0),
            ours,
            theirs,
            losses(terms["counterparty"], terms["recovery"]) @ ours,
            losses("BANK", 0.3) @ theirs,
        )

    parties = [list(TERMS.index[TERMS["counterparty"] == party]) for party in results.counterparty]
    for prefix, rows in (("", [[name] for name in results.netting_set]), ("counterparty_", parties)):
        for row, names in enumerate(rows):
            sums = [sum(each) for each in zip(*(found[name] for name in names), strict=True)]
            for name, values in zip(
                ("expected_exposure", "discounted_exposure", "discounted_negative_exposure", "cva", "dva"),
                sums,
                strict=True,
            ):
                assert_mean(results, prefix + name, row, values, size / (10 if "va" in name else 1))
            exact = np.stack([ranked(sums[0], confidence) for confidence in results.confidence], axis=1)
            assert getattr(results, f"{prefix}potential_exposure")[row] == pytest.approx(exact, abs=size)
    assert_mean(results, "total_cva", (), sum(each[3] for each in found.values()), size / 10)


def test_drawn_profiles_follow_from_the_trades_values(results, trades, written):
    assert results.netting_set.tolist() == ["A", "B", "C", "D", "E", "empty"]
    assert_profiles(results, trades, deflators_of(written), 10)
    assert (results.cva[:-1] > 100).all() and not results.facts["warnings"]


def test_groups_have_their_mean_and_both_tails(results, trades, written):
    names = trades["book"] + "/" + trades["desk"]
    for row, group in enumerate(results.group):
        value = results.value[names.str.startswith(group)].sum(axis=0, dtype=float)
        assert_mean(results, "group_expected_value", row, value, 20)
        assert_mean(results, "group_discounted_value", row, value * deflators_of(written), 20)
        assert results.group_high_value[row, :, 1] == pytest.approx(ranked(value, 0.99), abs=20)
        assert results.group_low_value[row, :, 0] == pytest.approx(-ranked(-value, 0.6), abs=20)
    assert_mean(results, "expected_value", slice(None), results.value.sum(axis=0, dtype=float), 20)


def test_effective_epe_averages_the_running_maximum_over_a_year(results):
    weights = np.array([0, 70, 70, 70, 70, 70, 15]) / 365
    expected = results.expected_exposure[:-1, :7]
    assert results.epe[:-1] == pytest.approx(expected @ weights)
    assert results.effective_epe[:-1] == pytest.approx(np.maximum.accumulate(expected, axis=1) @ weights)
    assert (results.effective_epe > results.epe).any()


def test_a_gpus_shapes_give_the_same_figures(results, monkeypatch):
    """In several blocks of paths, as a large run has."""
    monkeypatch.setattr("riskcl.paths.pricer._LONGEST_BLOCK", {True: 2_048})
    run = results._paths
    as_gpu = PathPricer(replace(run.device, is_gpu=True, width=4))
    found = Exposures(np.array([2, 4])).figures(run.problem, as_gpu)
    for name in ("potential_exposure", "discounted_exposure", "expected_exposure_error", "cva"):
        assert found[name] == pytest.approx(getattr(results, name)[[2, 4]], rel=1e-4, abs=10)


def test_written_paths_give_the_same_exposure_and_calls_use_the_latest_earlier_date(
    threads, tmp_path, results, trades, written
):
    """Forwards only: a swap's rates would be fixed on other days."""
    rows, forwards = written[written["scenario"].astype(int) < 300], trades["type"] == "fx_forward"
    netting = NETTING.assign(margin_period=(NETTING["margin_period"] - 9).clip(0))
    own = trades[forwards].assign(netting_set=list("ABCDE")).drop(columns=["book", "desk"])
    sections = '[scenarios]\nfile = "paths.csv"\n[compute]\nprecision = "double"\n'
    found = run_job(
        threads, tmp_path, own, sections, LEVELS | {"hazard/BETA": 0.02}, netting, "cube = true", paths=rows
    )
    # The file's curves are linear between its tenors, where these forward rates jump by 70bp.
    assert np.abs(found.value - results.value[forwards, :, :300]).max() < 1e7 * 0.007 * 0.25 / 4
    assert_profiles(found, own, deflators_of(rows), 1e-3)
    assert not found.facts["warnings"] and found.verify()


@pytest.mark.parametrize("suffix", [".h5", ".csv"])
def test_paths_that_are_not_risk_neutral_get_a_warning(threads, tmp_path, suffix):
    rows = pd.DataFrame(
        {"path": np.tile(np.arange(200), 2), "date": np.repeat(["1Y", "2Y"], 200), "rate/USD": 0.04}
    )
    rows["spot/SAP"] = 200 * np.exp(np.random.default_rng(1).normal(0.15, 0.05, 400))
    held, levels = (
        [{"id": "A", "type": "spot", "underlying": "SAP", "quantity": 2}],
        {"rate/USD": 0.04, "spot/SAP": 200},
    )
    sections = '[scenarios]\nfile = "paths.csv"\nvalues = "levels"\n'
    found = run_job(threads, tmp_path, held, sections, levels, False, paths=rows)
    [warning] = found.facts["warnings"]
    assert "do not reprice" in warning and "spot/SAP is off by +1" in warning and "rate/USD" not in warning
    assert found.discounted_value[1] == pytest.approx(2 * rows["spot/SAP"][:200].mean() * np.exp(-0.04))

    CliRunner().invoke(
        cli.riskcl,
        ["scenarios", str(tmp_path / "job.toml"), "--output", str(tmp_path / f"again{suffix}")],
        catch_exceptions=False,
    )
    (tmp_path / "again.toml").write_text(
        (tmp_path / "job.toml").read_text().replace(sections, f'[scenarios]\nfile = "again{suffix}"\n')
    )
    assert (
        riskcl.run(tmp_path / "again.toml", client=threads).high_value.tolist() == found.high_value.tolist()
    )


def test_a_book_that_is_laid_out_in_parts_gives_the_same_figures(results, monkeypatch):
    """Only the first part is held, and the others are laid out again for each block of paths."""
    monkeypatch.setattr("riskcl.paths.sheet.PART_SIZE", 60)
    monkeypatch.setattr("riskcl.paths.pricer._HELD_BYTES", 1)
    [found] = results._paths.priced([Exposures(np.array([2, 4]))])
    for name in ("potential_exposure", "discounted_exposure", "cva"):
        assert found[name] == pytest.approx(getattr(results, name)[[2, 4]], rel=1e-4, abs=10)


def test_a_block_of_paths_leaves_room_for_the_variables_that_the_book_does_not_read(results):
    sheet = Sheet(results._paths.problem.book)
    sheet.deflators()
    program = sheet.parts[0]()
    assert program.most_rows >= 6 * len(results.date) > program.rows
