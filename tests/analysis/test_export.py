import csv
import shutil

import numpy as np
import openpyxl
import pandas as pd
import pytest

import riskcl
from riskcl.analysis import export
from riskcl.io.tables import exports
from tests.analysis_jobs import ESCAPE, TRADES


def test_parquet_holds_the_very_numbers_and_labels(drawn, tmp_path, monkeypatch):
    monkeypatch.setattr(export, "_PART_CELLS", 1000)

    def table(name):
        drawn.export(tmp_path / "table.parquet", name)
        return pd.read_parquet(tmp_path / "table.parquet")

    assert np.array_equal(table("summary").set_index("group"), drawn.summary())
    assert (
        table("instruments")[["instrument", "book"]].to_numpy().tolist()
        == TRADES[["id", "book"]].to_numpy().tolist()
    )
    assert np.array_equal(table("scenarios").T, [drawn.scenario, *drawn.group_pnl, drawn.total_pnl])
    cube = table("cube").pivot(index="instrument", columns="scenario", values="pnl")
    assert np.array_equal(cube.loc[drawn.cube_instrument], drawn.pnl[:])


def test_a_csv_holds_no_formula_and_loses_no_digit(plain, command, tmp_path):
    command("export", plain.path, "--table", "instruments", "--output", tmp_path / "a.csv")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    assert [rows[0]["instrument"], rows[1]["instrument"], rows[2]["book"]] == ["001", "'=1+1", "'=1+1"]
    assert [float(row["base_value"]) for row in rows] == plain.base_value.tolist()
    plain.export(tmp_path / "b.csv", "scenarios")
    assert "'=1+1/USD" in pd.read_csv(tmp_path / "b.csv")


def test_a_workbook_holds_every_table_and_no_formula(cubed, tmp_path):
    cubed.export(tmp_path / "all.xlsx", list(export.TABLES))
    workbook = openpyxl.load_workbook(tmp_path / "all.xlsx")
    assert workbook.sheetnames == list(export.TABLES)
    assert {cell.data_type for sheet in workbook for row in sheet for cell in row} == {"s", "n"}
    ids = [cell.value for cell in workbook["instruments"]["A"][1:]]
    assert ids == [name.replace(ESCAPE, r"red\x1b[31m[bold]") for name in TRADES["id"]]
    total = [cell.value for cell in list(workbook["summary"])[-1]]
    assert total[1:] == pytest.approx(cubed.summary().loc["total"].tolist(), rel=1e-14)


def test_a_stress_may_share_a_name_with_a_column(stressed, command, tmp_path):
    stressed.export(tmp_path / "a.parquet")
    assert pd.read_parquet(tmp_path / "a.parquet")["group_"].iloc[-1] == stressed.total_pnl[1]
    assert command("show", stressed.path, "--json")["summary"][-1]["group"] == "total"


@pytest.mark.parametrize(
    ("name", "tables", "message"),
    [
        ("old.xlsx", ["summary", "scenarios"], "'scenarios' does not fit an Excel sheet"),
        ("old.xlsx", "cube", "holds no cube"),
        ("old.xlsx", "sumary", "did you mean 'summary'"),
        ("a.csv", ["summary", "scenarios"], "holds one table"),
        ("a.txt", None, r"\.parquet"),
        ("nowhere/a.csv", None, "cannot be written"),
    ],
)
def test_a_refused_export_leaves_the_folder_as_it_was(plain, tmp_path, monkeypatch, name, tables, message):
    monkeypatch.setattr(exports, "_EXCEL_ROWS", 1250)  # the header needs one more
    (tmp_path / "old.xlsx").write_text("old")
    with pytest.raises(riskcl.InputError, match=message):
        plain.export(tmp_path / name, tables)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.xlsx": "old"}


def test_no_output_replaces_the_results_or_an_input(plain, command, tmp_path):
    disguised = shutil.copy(plain.path, tmp_path / "results.html")
    (tmp_path / "link.csv").symlink_to(disguised)
    command("report", disguised, status=2)
    command("export", disguised, "--output", tmp_path / "link.csv", status=2)
    assert "inputs" in command(
        "export", disguised, "--output", plain.path.with_name("portfolio.csv"), status=2
    )
    assert disguised.read_bytes() == plain.path.read_bytes()
