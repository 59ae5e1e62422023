"""Layouts that publishers and spreadsheets write, and rows that are not entries."""

import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from openpyxl.utils.datetime import CALENDAR_MAC_1904

import riskcl
from riskcl import InputError
from riskcl.cli.output import print_table
from tests.market_jobs import job_of, load, refusal, shocks_of, write_config

MARKET = '[market]\nfile = "market.csv"\n'
FLAT = "factor,value\nrate/USD,0.04\nspot/TOTAL,60\n"
BONDS = "id,type,quantity,maturity,coupon\nA,bond,100,2031-06-30,0.05\nB,bond,200,2032-06-30,0.04\n"
HISTORY = '[[market.history]]\nfile = "history.csv"\nOPTIONS\n[scenarios]\nsource = "historical"\n'
LONG = """day,series,level
2025-06-30,Y2,2.49
2025-06-27,Y2,2.43
2025-06-27,USD,1.0
2025-06-30,USD,1.1
2025-06-30,other,text
2025-06-30,other,text
"""
LONG_OPTIONS = """columns = { date = "day", factor = "series", value = "level" }
values.factor = { Y2 = "rate/EUR/2Y", USD = "fx/EURUSD" }
units = { "rate/*" = "percent" }"""


def values(folder, options="", file="portfolio.csv", **tables):
    sections = f'[portfolio]\nfile = "{file}"\n{options}\n{MARKET}'
    return (
        job_of(write_config(folder, sections, **{"market": FLAT, **tables}))
        .portfolio.book.base_values()
        .tolist()
    )


def test_a_history_with_a_row_for_each_date_and_factor(tmp_path):
    sections = HISTORY.replace("OPTIONS", LONG_OPTIONS)
    shocks = shocks_of(load(tmp_path, sections, history=LONG)[1])
    assert shocks.loc["2025-06-30"].to_dict() == pytest.approx({"rate/EUR/2Y": 6e-4, "fx/EURUSD": 0.1})
    repeated = refusal(tmp_path, sections, history=LONG + "2025-06-27,Y2,2.5\n")
    assert "row 8, column 'day': '2025-06-27' repeats row 3" in repeated
    assert "maps 'USD', which no row has" in refusal(tmp_path, sections, history=LONG.replace("USD", "US"))
    unmapped = refusal(tmp_path, HISTORY.replace("OPTIONS", 'columns.date = "day"'), history=LONG)
    assert "a row for each date and factor" in unmapped


def test_a_repeated_header_matters_only_where_it_is_read_by_name(tmp_path):
    history = "Price,Close,Close,High,High\nTicker,A,B,A,B\nDate,,,,\n"
    history += "2025-06-27,100,50,1,1\n2025-06-30,101,40,1,1\n"
    options = 'header_row = 1\nfirst_row = 4\ncolumns = { date = "column A", "spot/B" = "column C" }'
    shocks = shocks_of(load(tmp_path, HISTORY.replace("OPTIONS", options), history=history)[1])
    assert shocks.iloc[0].to_dict() == pytest.approx({"spot/B": -0.2})
    by_name = HISTORY.replace("OPTIONS", options.replace("column C", "Close"))
    assert "'Close' is repeated, in columns B, C" in refusal(tmp_path, by_name, history=history)
    noted = BONDS.replace("\n", ",note,note\n")
    assert values(tmp_path, 'ignore_columns = ["note"]', portfolio=noted) == values(tmp_path, portfolio=BONDS)
    with pytest.raises(InputError, match="'coupon' is repeated"):
        values(tmp_path, portfolio=BONDS.replace("\n", ",0.01\n").replace("coupon,0.01", "coupon,Coupon"))
    sections = MARKET + '[scenarios]\nfile = "scenarios.csv"'
    assert "is repeated" in refusal(tmp_path, sections, market=FLAT, scenarios="rate/USD,rate/USD\n0,0.01\n")
    twice = "date,spot/A,spot/A\n2025-06-27,1,2\n2025-06-30,1,2\n"
    assert "is repeated" in refusal(tmp_path, HISTORY.replace("OPTIONS", ""), history=twice)


@pytest.mark.parametrize(
    "note",
    ['a, b, c, d, e, f, g\nin ""May""', "one\r\n\r\na,b,c,d,e,f,g\n", "a, b, c, d, e, f\nin May", "\n"],
)
@pytest.mark.parametrize("layout", ["{0},{1}", "{1},{0}"])
def test_line_breaks_in_quoted_cells(tmp_path, note, layout):
    lines = [
        layout.format(*cells) for cells in zip(BONDS.split(), ["note", f'"{note}"', f'"{note}"'], strict=True)
    ]
    found = values(tmp_path, 'ignore_columns = ["note"]', portfolio="\n".join(lines))
    assert found == values(tmp_path, portfolio=BONDS)


def test_two_stray_quotes_do_not_swallow_a_row(tmp_path):
    swallowed = (
        BONDS.replace("coupon", "coupon,note").replace("0.05", '0.05,"new').replace("0.04", '0.04,12"')
    )
    with pytest.raises(InputError, match="row 2: a quote is opened"):
        values(tmp_path, 'ignore_columns = ["note"]', portfolio=swallowed)


@pytest.mark.parametrize(
    ("table", "content", "words"),
    [
        ("portfolio", BONDS + "Total,,300,,\n", "row 4: is a row of totals; remove it, or set last_row = 3"),
        ("portfolio", BONDS + ",Grand total,300,,\n", "row 4: is a row of totals"),
        ("portfolio", BONDS + ",,300,,\n", "row 4: is a row of totals"),
        ("portfolio", BONDS + "Total,300\n", "row 4: is a row of totals"),
        ("portfolio", BONDS.replace("B,", "Subtotal,,100,,\nB,"), "row 3: is a row of totals"),
        ("portfolio", BONDS + "Total,bond,x,2031-06-30,0\n", "'x' is not a number"),
        (
            "portfolio",
            BONDS.replace("A,", ",,USD,,%\nA,"),
            "row 2: is a row of units; set first_row = 3 and units",
        ),
        (
            "portfolio",
            "id,type,quantity\nA,bond,1\nB,bond,1\n",
            "no column 'maturity', which row 2 (id A) and 1 more",
        ),
        ("portfolio", BONDS.replace("A,", ",,-,,\nA,"), "row 2: is a row of units"),
        ("market", FLAT + "Total,60.04\n", "row 4: is a row of totals"),
        ("market", FLAT.replace("rate/", ",(decimal)\nrate/"), "row 2: is a row of units"),
    ],
)
def test_a_row_or_column_at_fault_is_one_fault_with_its_own_name(tmp_path, table, content, words):
    with pytest.raises(InputError) as error:
        values(tmp_path, **{"portfolio": BONDS, table: content})
    assert words in str(error.value) and "\n" not in str(error.value)


def test_the_advice_on_a_row_of_units_gives_the_right_values(tmp_path):
    with pytest.raises(InputError) as error:
        values(tmp_path, portfolio=(book := BONDS.replace("A,", ",,USD 000s,,%\nA,").replace("0.0", "")))
    options = str(error.value).partition("; set ")[2].partition(" for this")[0].replace(" and ", "\n")
    assert values(tmp_path, options, portfolio=book) == pytest.approx(
        1000 * np.array(values(tmp_path, portfolio=BONDS))
    )


@pytest.mark.parametrize("table", ["portfolio", "market", "scenarios", "history"])
def test_an_empty_table_is_named(tmp_path, table):
    tables = {
        "portfolio": BONDS,
        "market": FLAT,
        "scenarios": "rate/USD\n0\n",
        "history": "date,spot/A\n2025-06-30,1\n",
    }
    tables[table] = tables[table].partition("\n")[0]
    history = '[[market.history]]\nfile = "history.csv"\n'
    with pytest.raises(InputError, match=f"{table}.csv: the table is empty"):
        job_of(write_config(tmp_path, f'{MARKET}{history}[scenarios]\nfile = "scenarios.csv"', **tables))


def workbook(path, rows, replacements=(), epoch=None):
    book = openpyxl.Workbook()
    book.epoch = epoch or book.epoch
    for row in [BONDS.split()[0].split(","), *rows]:
        book.active.append(row)
    book.save(path)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in parts.items():
            for old, new in replacements:
                text = text.replace(old, new)
            archive.writestr(name, text)
    return path.name


@pytest.mark.parametrize(("stored", "asks", "coupon"), [("0", "1", None), ("0.05", "1", 0.05), ("0", "0", 0)])
def test_a_formula_that_its_writer_could_not_calculate(tmp_path, stored, asks, coupon):
    changes = [(empty, f"<v>{stored}</v>") for empty in ("<v></v>", "<v />", "<v/>")]
    changes.append(('fullCalcOnLoad="1"', f'fullCalcOnLoad="{asks}"'))
    file = workbook(tmp_path / "book.xlsx", [["A", "bond", 100, "2031-06-30", "=Z9"]], changes)
    if coupon is None:
        with pytest.raises(InputError, match=r"row 2 \(id A\), column 'coupon': '#FORMULA never calculated"):
            values(tmp_path, file=file)
    else:
        assert (
            values(tmp_path, file=file) == values(tmp_path, portfolio=BONDS.replace("0.05", str(coupon)))[:1]
        )


def test_day_numbers_count_from_1904_where_the_workbook_says_so(tmp_path):
    days = (np.datetime64("2031-06-30") - np.datetime64("1904-01-01")).item().days
    file = workbook(tmp_path / "book.xlsx", [["A", "bond", 100, days, 0.05]], epoch=CALENDAR_MAC_1904)
    assert values(tmp_path, file=file) == values(tmp_path, portfolio=BONDS)[:1]


@pytest.mark.parametrize("chunks", [None, True])
def test_a_scenario_file_that_the_caller_has_open(tmp_path, chunks):
    sections = f'{MARKET}[scenarios]\nfile = "scenarios.h5"'
    config = write_config(
        tmp_path, sections, market=FLAT, portfolio="id,type,quantity,underlying\nT,spot,1,TOTAL"
    )
    with h5py.File(tmp_path / "scenarios.h5", "w") as file:
        file["factor"] = ["spot/TOTAL"]
        file.create_dataset("shock", data=[[0.1], [-0.5]], chunks=chunks)
        if chunks:
            with riskcl.run(config) as results:
                assert results.total_pnl == pytest.approx([6, -30])
        assert job_of(config).scenarios.block(0, 2).tolist() == [[0.1], [-0.5]]
    with h5py.File(tmp_path / "scenarios.h5"):
        assert job_of(config).scenarios.block(0, 2).tolist() == [[0.1], [-0.5]]


def test_printed_tables_show_labels_as_they_were_written(capsys):
    groups = pd.Index(["Oil%2FGas/5%252F", "total"], name="group")
    print_table(pd.DataFrame({"pnl": 1.0}, groups))
    print_table(
        pd.DataFrame({"pnl": 1.0}, pd.MultiIndex.from_product([groups, ["a%2Fb"]], names=["group", "id"]))
    )
    print_table(pd.DataFrame(1.0, pd.Index(["rate/USD"], name="factor"), groups))
    printed = capsys.readouterr().out
    assert printed.count("Oil/Gas/5%2F") == 3 and "a%2Fb" in printed
