"""The results file as a whole: its format, and what `verify` finds."""

import shutil

import h5py
import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl.instruments import product
from riskcl.io.results.blocks import checksum
from riskcl.io.results.datasets import CHECKSUM, content_checksum
from riskcl.io.results.integrity import write_manifest
from riskcl.io.results.tiled import TiledDatasets
from tests.analysis_jobs import HEAD, TRADES, write

GROUPED = {"group", "group_parent", "group_label", "group_base_value", "group_pnl"}
MEASURES = {
    "confidence",
    "value_at_risk",
    "expected_shortfall",
    "group_value_at_risk",
    "group_expected_shortfall",
}
ALWAYS = {"instrument", "scenario", "base_value", "worst_pnl", "total_pnl"}
STEP = """
from riskcl.extend import LegKind, Product, Text, add_formulas, register_product

SOURCE = "static vreal leg_value(Leg leg) { return scalar_shock(leg, 0) > (real)0.25 ? (vreal)(100) : 0; }"

@register_product
class Step(Product):
    name, columns = "step", {"underlying": Text(required=True)}

    def resolve(self, trades):
        size, reads = trades["quantity"], [trades.spots("underlying").reads()]
        add_formulas(trades, LegKind("step", SOURCE), value=0 * size, size=size, numbers=[size], reads=reads)
"""


@pytest.fixture
def copy(cubed, tmp_path):
    return shutil.copy(cubed.path, tmp_path / "copy.h5")


def test_a_file_opens_whole_in_the_oldest_format_that_holds_it(plain, drawn, stressed):
    for results, more in (
        (plain, MEASURES),
        (drawn, {*MEASURES, "pnl", "cube_instrument"}),
        (stressed, set()),
    ):
        assert results.facts["format_version"] == (2 if results.facts["tail_rule"] == "ore" else 1)
        with h5py.File(results.path) as file:
            assert set(file) == {*ALWAYS, *GROUPED, *more, "model"}
        assert all(len(getattr(results, name)[:]) for name in {*ALWAYS, *GROUPED, *more})
        assert results.instrument.tolist() == TRADES["id"].tolist()
        outcome = results.verify()
        assert outcome and not outcome.notes and outcome.repriced == min(64, len(results.scenario))
        assert 0 < outcome.largest_error < 1


def test_a_later_format_is_refused(copy):
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 3
    with pytest.raises(riskcl.InputError, match="upgrade"):
        riskcl.open_results(copy)


def test_a_sound_file_passes(copy, command):
    assert "is sound" in command("verify", copy)
    assert command("verify", copy, "--sample", 5, "--seed", 1, "--json")["repriced"] == 5
    assert "no such file" in command("verify", copy.with_name("none.h5"), status=2)


@pytest.mark.parametrize(
    "name", ["total_pnl", "group_pnl", "pnl", "value_at_risk", "model/legs/0/value", "model/kept_shocks"]
)
def test_a_change_of_one_bit_is_named(copy, command, name):
    with h5py.File(copy, "r+") as file:
        last = tuple(length - 1 for length in file[name].shape)
        file[name][last] = np.nextafter(file[name][last], file[name].dtype.type(np.inf))
    printed = command("verify", copy, status=1)
    assert name in printed and "checksum" in printed and (not name.endswith("pnl") or "to 1249" in printed)


def test_everything_wrong_is_named_at_once(copy, command):
    with h5py.File(copy, "r+") as file:
        file.attrs["currency"] = "EUR"
        file["instrument"][0] = "002"
        del file["worst_pnl"]
    problems = command("verify", copy, "--json", status=1)["problems"]
    assert [problem.removeprefix("the attribute ").split()[0] for problem in problems] == [
        "currency",
        "instrument",
        "worst_pnl",
    ]
    assert "is damaged: worst_pnl" in command("contributions", copy, status=2)


def test_a_truncated_file_fails(copy, command):
    copy.write_bytes(copy.read_bytes()[:-1000])
    assert "damaged" in command("verify", copy, status=1)


def renew_checksums(file):
    """As the earliest files have them: one for each tile."""
    sums = np.vstack([file[name] for name in ("group_pnl", "total_pnl") if name in file])
    tiling, cube = TiledDatasets(file).tiling, file["pnl"][()] if "pnl" in file else sums[:0]
    tiles = [slice(*tiling.bounds(tile)) for tile in range(len(tiling))]
    stored = file["model/tile_checksums"]
    stored[:] = np.array([checksum(sums[:, tile], cube[:, tile]) for tile in tiles], np.uint64)
    stored.attrs[CHECKSUM] = content_checksum(stored[:])
    for name in ("part_checksums", "row_checksums", "manifest"):
        del file["model"][name]
    write_manifest(file)


@pytest.mark.parametrize("is_early", [False, True])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("total_pnl", ["contributions"]),
        ("total_pnl", ["tail"]),
        ("total_pnl", ["whatif", "--remove", "put"]),
        ("total_pnl", ["report", "--output", "{}.html"]),
        ("group_pnl", ["intervals"]),
        ("group_pnl", ["contributions", "--group", "<b>"]),
        ("group_pnl", ["export", "--table", "scenarios", "--output", "{}.csv"]),
        ("pnl", ["drill", "--instrument", "001"]),
        ("pnl", ["export", "--table", "cube", "--output", "{}.csv"]),
    ],
)
def test_every_command_checks_the_pnl_that_it_reads(copy, command, name, arguments, is_early):
    with h5py.File(copy, "r+") as file:
        if is_early:
            renew_checksums(file)
        file[name][..., 600:700] = 0
    printed = command(arguments[0], copy, *(each.format(copy) for each in arguments[1:]), status=2)
    assert "is damaged" in printed and "checksum" in printed
    assert list(copy.parent.iterdir()) == [copy]


def test_an_edited_attribute_stops_a_summary(copy, command):
    with h5py.File(copy, "r+") as file:
        file.attrs["currency"] = "EUR"
    assert "is damaged: currency" in command("show", copy, status=2)


def test_a_pnl_that_is_not_a_number_agrees_with_nothing(cubed):
    with pytest.raises(riskcl.RunError, match="does not give its stored P&L"):
        cubed._run.require_agreement(np.array([1.0, np.nan]), np.array([1.0, 2.0]))


def test_wrong_numbers_with_right_checksums_are_found(copy, command):
    """As a faulty device would leave them."""
    with h5py.File(copy, "r+") as file:
        file["pnl"][3] *= 1.001
        file["total_pnl"][:] *= 1.001
        renew_checksums(file)
    printed = command("verify", copy, "--seed", 0, status=1)
    assert all(part in printed for part in ("shortfall of total", "the group total:", "the instrument put:"))


def test_answers_that_would_not_sum_to_the_stored_total_are_refused(copy, command):
    with h5py.File(copy, "r+") as file:
        file["total_pnl"][:] *= 1.1
        del file["pnl"]
        renew_checksums(file)
    assert "riskcl verify" in command("contributions", copy, status=1)
    assert "riskcl verify" in command("drill", copy, "--instrument", "put", status=1)


def test_a_jump_within_rounding_of_a_scenario_is_no_alarm(tmp_path, monkeypatch):
    monkeypatch.setattr(product, "_PRODUCTS", dict(product.products()))
    head = HEAD.replace("[market]", 'plugins = ["step.py"]\n[market]')
    step = TRADES.iloc[[2]].dropna(axis=1).assign(id="step", type="step")
    files = {"step.py": STEP, "scenarios.csv": "spot/SPX\n0.1\n0.2500000001\n0.3\n"}
    with riskcl.run(write(tmp_path, '[scenarios]\nfile = "scenarios.csv"', step, head, **files)) as results:
        outcome = results.verify()
        assert results.total_pnl.tolist() == [0, 0, 100]
        assert outcome and "step jumps within rounding of scenario 1," in outcome.notes[0]


def test_a_run_with_no_groups_and_no_risk_answers_everything(tmp_path, threads):
    head = HEAD.replace('group_by = ["book", "currency"]\n', "").replace('labels = ["desk"]\n', "")
    cash = pd.DataFrame([{"id": "cash", "type": "cash", "quantity": 5}])
    files = {"scenarios.csv": "scenario,spot/SPX\nsame,0.1\nsame,0.2\n"}
    with riskcl.run(
        write(tmp_path, '[scenarios]\nfile = "scenarios.csv"', cash, head, **files), client=threads
    ) as results:
        assert results.verify() and results.sensitivities().empty
        assert not results.contributions("group").to_numpy().any()
        assert results.risk_classes().index.tolist() == ["diversification", "total"]
        assert results.tail()["factor"].tolist() == ["", ""]
        assert results.drill_down("#1").to_numpy().tolist() == [[0]]
        with pytest.raises(riskcl.InputError, match=r"several scenarios .* #0, #1"):
            results.drill_down("same")
        results.report(tmp_path / "report.html")
        assert "5.00" in (tmp_path / "report.html").read_text("utf-8")
        results.export(tmp_path / "none.csv", "sensitivities")
        assert pd.read_csv(tmp_path / "none.csv").empty
