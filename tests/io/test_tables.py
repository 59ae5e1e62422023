import datetime
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from riskcl.config.table_file import HistoryFile, TableFile
from riskcl.errors import Faults, InputError
from riskcl.io.tables import csv_files, parquet_files
from riskcl.io.tables.reading import frame_table, read_table

CLEAN = "id,date,amount\n007,2031-06-30,1250.5\n008,2032-01-02,-0.25\n"
EXPECTED = (["007", "008"], ["2031-06-30", "2032-01-02"], [1250.5, -0.25])


def read(path, model=TableFile, **options):
    return read_table(model(file=path, **options), Faults())


def payments(table):
    table.allow_columns("id", "date", "amount")
    found = (
        table.texts("id").tolist(),
        table.dates("date").astype(str).tolist(),
        table.numbers("amount").tolist(),
    )
    table.faults.raise_if_any()
    return found


@pytest.fixture
def csv(tmp_path):
    def write(content):
        path = tmp_path / "t.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def xlsx(tmp_path):
    def write(rows, change=lambda sheet: None):
        workbook = openpyxl.Workbook()
        for row in rows:
            workbook.active.append(row)
        change(workbook.active)
        workbook.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return write


MESSY = {
    "semicolons": "id;date;amount\n007;30.06.2031;1.250,5\n008;02.01.2032;-0,25\n",
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r").rstrip(),
    "title": 'sep=,\n"Payments,\nall desks"\nAs of,2025-07-04\n,,\n' + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n\n , ,\n  \n"),
    "spaces and case": ' ID , Date,AMOUNT \n 007, "June 30, 2031", "1,250.5"\n008 ,2 Jan 2032, -.25\n',
    "delimiter after each line": CLEAN.replace("\n", ",\n"),
    "delimiter after the header": CLEAN.replace("\n", ",\n", 1),
    "delimiter after each row": CLEAN.replace("5\n", "5,\n"),
    "pandas index": ",id,date,amount\n0,007,2031-06-30,1250.5\n4,008,2032-01-02,-0.25\n",
}


@pytest.mark.parametrize("content", MESSY.values(), ids=MESSY)
def test_a_messy_csv_reads_as_the_clean_one(csv, content):
    assert payments(read(csv(content))) == EXPECTED


REFUSED = {
    "is empty; it needs a header": " \n\n",
    "the header 'date' is repeated, in columns B, C": "id,date,Date\n1,2,3\n",
    "row 4: has 4 cells, where the table has 3": CLEAN + "009,2033-01-01,1,250\n",
    "row 4: has 2 cells": CLEAN + "009,2033-0",
    "'5' lies beyond the header": "id,date,amount\n007,2031-06-30,1250,5\n",
    "row 2: a quote is opened and not closed": 'amount,date,id\n1,2031-06-30,"007\n2,2031-06-30,008\n',
    "row 2: a quote is opened": 'date,id,amount\n2031-06-30,"007,1\n2031-06-30,"008,2\n',
    "row 4: a quote is opened": CLEAN + '009,2033-01-01,"12',
    "is not utf-8 text; save it as UTF-8, or set encoding": CLEAN.replace("007", "é").encode("cp1252"),
    "set encoding": CLEAN.encode("utf-16"),
    "holds NUL characters": CLEAN.encode("utf-16-le"),
    "row 1 looks like data, but lies above the header in row 2": "006,2030-01-01,5\n" + CLEAN,
    "row 7 (id 009), column 'AMOUNT': 'x'": 'Title\n\nid,date,AMOUNT\n"a\nb",,1\n\n \n009,,x\n',
    'set missing = ["N/A"]': CLEAN + "009,2033-01-01,N/A\n",
}


@pytest.mark.parametrize(("words", "content"), REFUSED.items(), ids=range(len(REFUSED)))
def test_a_broken_csv_is_refused_by_name(csv, words, content):
    with pytest.raises(InputError, match=r"t\.csv") as error:
        payments(read(csv(content)))
    assert words in str(error.value)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_key(csv, encoding):
    assert read(csv("id,desk\n1,Zürich\n".encode(encoding)), encoding=encoding).texts("desk") == ["Zürich"]


def test_a_header_alone_is_an_empty_table(csv, xlsx):
    for path in csv("id,date,amount"), xlsx([["id", "date", "amount"]]):
        assert payments(read(path)) == ([], [], [])


def test_a_single_column_is_not_split_at_its_decimal_commas(csv):
    assert read(csv("rate/USD\n0,01\n-0,02\n")).numbers("rate/USD").tolist() == [0.01, -0.02]


def test_rows_keep_their_numbers_across_parts(csv, monkeypatch):
    monkeypatch.setattr(csv_files, "PART_CHARACTERS", 7)
    table = read(csv("id,amount\n" + '"a\nb\nc",1\n\n' * 20))
    assert table.frame.index.tolist() == list(range(2, 42, 2))
    assert set(table.texts("id")) == {"a\nb\nc"}
    assert not table.faults


def test_the_options_turn_a_custodians_table_into_ours(csv):
    path = csv(
        "Ref,Kind,Rate,Par,type\ntext,text,%,000s,text\n"
        "a,NOTE,4.35,1.5,x\nb,Bill,n/a,2,x\nc,Note,1,0.0,x\nd,FRN,1,1,x\nEnd of report\n"
    )
    table = read(
        path,
        first_row=3,
        last_row=6,
        columns={"id": "ref", "type": "Kind", "coupon": "Rate", "quantity": "Par"},
        values={"type": {"Note": "bond", "Bill": "bond"}},
        exclude={"quantity": 0, "type": ["FRN"]},
        constants={"frequency": 2, "maturity": datetime.date(2031, 6, 30)},
        units={"coupon": "percent", "quant*": "thousands"},
        missing="N/A",
    )
    assert table.columns == ["id", "type", "coupon", "quantity", "frequency", "maturity"]
    assert table.texts("type").tolist() == ["bond", "bond"]
    np.testing.assert_equal(table.numbers("coupon"), [0.0435, np.nan])
    assert table.numbers("quantity").tolist() == [1500, 2000]
    assert table.numbers("frequency").tolist() == [2, 2]
    assert (table.dates("maturity") == np.datetime64("2031-06-30")).all()
    assert not table.faults
    assert "row 3 (id a), column 'Rate': '4.35'" in table.locate(0, "coupon")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            {"columns": {"amount": "amont"}},
            "columns names the column 'amont', which is not there (did you mean",
        ),
        ({"units": {"rate/*": "bp"}}, "units names the column 'rate/*'"),
        ({"values": {"type": {"a": "b"}}}, "values names the column 'type'"),
        ({"constants": {"amount": 1}}, "constants sets it too"),
        ({"header_row": 9}, "header_row is 9, but that row is empty"),
        ({"sheet": "Payments"}, "sheet is only for xlsx"),
    ],
)
def test_an_option_that_does_not_fit_the_file_is_an_error(csv, options, words):
    with pytest.raises(InputError) as error:
        read(csv(CLEAN), **options)
    assert words in str(error.value)


ROWS = [["id", "date", "amount"], ["007", datetime.date(2031, 6, 30), "1,250.5"], ["008", 48215, -0.25]]


def test_a_sheet_with_a_title_and_a_margin(xlsx):
    rows = [[], [None, "Payments"], [], *([None, *row] for row in ROWS)]
    table = read(xlsx(rows, lambda sheet: sheet.parent.create_sheet("Notes", 0).append(["See desk"])))
    assert payments(table) == EXPECTED
    assert table.frame.index.tolist() == [5, 6]


def test_a_workbook_with_two_tables_needs_the_sheet(xlsx):
    path = xlsx(ROWS, lambda sheet: sheet.parent.copy_worksheet(sheet))
    with pytest.raises(InputError, match="several sheets hold tables: Sheet, Sheet Copy; set sheet"):
        read(path)
    with pytest.raises(InputError, match="no sheet 'Other'"):
        read(path, sheet="Other")
    assert payments(read(path, sheet="sheet copy")) == EXPECTED


@pytest.mark.parametrize(
    ("cell", "words"),
    [("#REF!", "'#REF!' is not a number"), ("=1+1", "never calculated"), ("5.500", "ambiguous")],
)
def test_a_cell_with_no_sure_value_is_not_taken_for_one(xlsx, cell, words):
    with pytest.raises(InputError, match=f"row 3 .*{words}"):
        payments(read(xlsx([ROWS[0], ROWS[2], ["009", None, cell]])))


def test_a_merged_cell_belongs_to_each_of_its_rows(xlsx):
    path = xlsx([["id", "currency"], ["a", "EUR"], ["b"]], lambda sheet: sheet.merge_cells("B2:B3"))
    assert read(path).texts("currency").tolist() == ["EUR", "EUR"]


def test_units_do_not_scale_a_cell_that_is_shown_as_a_percentage(xlsx):
    path = xlsx(
        [["id", "coupon"], ["a", 0.0425], ["b", 4.25]], lambda s: setattr(s["B2"], "number_format", "0.0%")
    )
    assert read(path, units={"coupon": "percent"}).numbers("coupon").tolist() == [0.0425, 0.0425]


@pytest.mark.parametrize("dates", [pa.date32(), pa.date64(), pa.timestamp("ns"), pa.string()])
@pytest.mark.parametrize("amounts", [pa.float32(), pa.decimal128(10, 2), pa.string()])
def test_parquet_types(tmp_path, dates, amounts):
    columns = {
        "id": EXPECTED[0],
        "date": pa.array(EXPECTED[1]).cast(pa.date32()).cast(dates),
        "amount": pa.array([Decimal("1250.50"), Decimal("-0.25")]).cast(amounts),
    }
    pq.write_table(pa.table(columns), tmp_path / "t.parquet", row_group_size=1)
    assert payments(read(tmp_path / "t.parquet")) == EXPECTED


@pytest.mark.parametrize("rows", [0, 1, 500])
def test_parquet_read_in_many_lots_keeps_its_order_and_its_gaps(tmp_path, monkeypatch, rows):
    monkeypatch.setattr(parquet_files, "_PART_CELLS", 16)
    ids, halves = (
        [None if at % 7 == 3 else make(at) for at in range(rows)] for make in (str, lambda at: at / 2)
    )
    columns = {"a": halves, "id": ids, "count": list(range(rows)), "b": halves[::-1]}
    kinds = [pa.float64(), pa.string(), pa.int64(), pa.float64()]
    cells = pa.table(columns, pa.schema(zip(columns, kinds, strict=True)))
    pq.write_table(cells, tmp_path / "t.parquet", row_group_size=7)
    table = read(tmp_path / "t.parquet")
    assert table.columns == list(columns) and table.texts("id").tolist() == [each or "" for each in ids]
    for name in ("a", "count", "b"):
        np.testing.assert_array_equal(table.numbers(name), np.array(columns[name], float))


def test_parquet_keeps_gaps_and_a_named_index(tmp_path):
    frame = pd.DataFrame({"desk": ["b", None, "a", "b"]}, pd.Index([7, 9, 2**60 + 1, 3], name="id"))
    frame.to_parquet(tmp_path / "t.parquet", row_group_size=2)
    table = read(tmp_path / "t.parquet")
    assert table.texts("desk").tolist() == ["b", "", "a", "b"]
    assert table.texts("id")[2] == str(2**60 + 1)


@pytest.mark.parametrize("name", ["t.parquet", "t.xlsx", "t.xls", "absent.csv"])
def test_a_file_that_is_not_what_its_name_says(tmp_path, name):
    (tmp_path / name.replace("absent", "t")).write_text(CLEAN)
    with pytest.raises(InputError, match=name):
        read(tmp_path / name)


@pytest.mark.parametrize(
    "dates",
    [
        pd.to_datetime(EXPECTED[1]),
        pd.to_datetime(EXPECTED[1]).tz_localize("Asia/Tokyo"),
        pd.Categorical(pd.to_datetime(EXPECTED[1])),
        pd.PeriodIndex(EXPECTED[1], freq="D"),
        [datetime.date(2031, 6, 30), "2032-01-02"],
    ],
)
def test_a_dataframe_reads_like_a_file(dates):
    frame = pd.DataFrame({"ID": [7.0, 8.0], "date": dates, "amount": pd.array(EXPECTED[2], "Float64")})
    assert payments(frame_table(frame.set_index("ID"), "t", Faults())) == (["7", "8"], *EXPECTED[1:])


def test_publishers_files_as_they_are(shared):
    data = shared / "data"
    yields = read(data / "treasury/yield-curve-rates-1990-2024.csv", HistoryFile, units={"*": "percent"})
    assert yields.dates("date")[[0, -1]].astype(str).tolist() == ["2024-12-31", "1990-01-02"]
    assert yields.numbers("10 Yr")[0] == 0.0458
    fx = read(data / "ecb/eurofxref-hist.csv", HistoryFile, columns={"fx/EURCYP": "CYP"})
    np.testing.assert_equal(fx.numbers("fx/EURCYP")[[0, -1]], [np.nan, 0.58231])
    assert fx.columns[-1] == "ZAR"
    curve = read(next(data.glob("eiopa/*.xlsx")), sheet="RFR_spot_no_VA", header_row=2, first_row=11)
    assert curve.numbers("Main menu").tolist() == list(range(1, 151))
    assert curve.numbers("Czechia")[0] == 0.0324
    ore = read(data / "ore/scenarios.csv")
    assert ore.dates("date")[0] == np.datetime64("2016-09-01")
    assert not any(table.faults for table in (yields, fx, curve, ore))
