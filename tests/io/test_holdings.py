import datetime

import numpy as np
import pandas as pd
import pytest

from riskcl import Engine, InputError
from riskcl.config.root import load_config
from riskcl.job.loading import load_portfolio

MARKET = "factor,value\nrate/USD,0.04\nrate/EUR,0.02\nfx/EURUSD,1.1\n"
HEADER = "id,type,quantity,currency,maturity,coupon,book\n"
ROWS = ["007,bond,1250000,EUR,2031-06-30,0.0435,Rates\n", "008,bond,-5000,USD,2030-04-03,0.01,rates\n"]
CLEAN = HEADER + "".join(ROWS)


@pytest.fixture
def load(tmp_path):
    def load(section='file = "a.csv"', date="2025-07-04", **files):
        for name, text in {"market": MARKET, **files}.items():
            (tmp_path / f"{name}.csv").write_text(text, "utf-8")
        (tmp_path / "job.toml").write_text(
            f'valuation_date = {date}\ncurrency = "USD"\nmarket.file = "market.csv"\n'
            f'scenarios.file = "market.csv"\n[portfolio]\n{section}'
        )
        return load_portfolio(load_config(tmp_path / "job.toml"))[1]

    return load


def summary(portfolio):
    labels = {name: values.tolist() for name, values in portfolio.labels.items()}
    return portfolio.book.ids, portfolio.book.base_values().tolist(), labels


LABELLED = 'labels = ["book", "currency", "type"]\n'


def test_a_messy_portfolio_gives_the_same_bits(load):
    messy = (
        "\ufeffHoldings\n\nID;Type;Quantity;CURRENCY;Maturity;Coupon;Book\n"
        " 007 ;Bond;1.250.000;eur;30.06.2031;4,35%;Rates\n;;;;;;\n008;BOND;-5.000;usd;03.04.2030;0,01;rates\n"
    )
    section = LABELLED + 'file = "a.csv"'
    assert summary(load(section, a=messy)) == summary(load(section, a=CLEAN))


def test_a_minor_unit_does_not_pass_for_its_currency(load):
    with pytest.raises(InputError, match="'EUr'"):
        load(a="id,type,quantity,currency\na,cash,100,EUr\n")


def test_several_files_make_one_book_and_share_the_sections_options(load):
    section = """
        constants = { type = "bond" }
        units = { coupon = "percent" }
        file = [
            "a.csv",
            { file = "b.csv", columns = { id = "Ref" }, date_order = "dmy", constants.book = "rates" },
        ]
    """
    a = "id,quantity,currency,maturity,coupon,book\n007,1250000,EUR,2031-06-30,4.35,Rates\n"
    b = "Ref,quantity,maturity,coupon\n008,-5000,03/04/2030,1\n"
    joined = summary(load(LABELLED + section, a=a, b=b))
    assert joined == summary(load(LABELLED + 'file = "a.csv"', a=CLEAN))


def test_an_id_is_unique_across_files(load):
    with pytest.raises(
        InputError, match=r"b\.csv, row 2, column 'id': '008' is already used in .*a\.csv, row 3"
    ):
        load(LABELLED + 'file = ["a.csv", "b.csv"]', a=CLEAN, b=HEADER + ROWS[1])


def test_every_unreadable_file_is_named(load):
    with pytest.raises(InputError, match=r"(?s)a\.csv: is empty.*b\.csv: is empty"):
        load('file = "a.csv"\ncashflows = "b.csv"', a="", b="")


def test_a_mapped_column_can_be_a_label_too(load):
    section = 'file = "a.csv"\nlabels = ["kind"]\ncolumns.type = "Kind"\nvalues.type.Deposit = "cash"'
    assert summary(load(section, a="id,Kind,quantity\na,Deposit,5\n")) == (["a"], [5], {"kind": ["Deposit"]})


@pytest.mark.parametrize("column", ["cupon", "Coupn", "cuopon", "Coupon Rate", "annualCoupon"])
def test_ignoring_everything_does_not_hide_a_term(load, column):
    portfolio = CLEAN.replace("coupon", column)
    with pytest.raises(InputError, match=f"column '{column}': may be the term 'coupon'"):
        load('file = "a.csv"\nignore_columns = ["*"]', a=portfolio)
    as_zeros = load(f'file = "a.csv"\nignore_columns = ["*", "{column}"]', a=portfolio)
    with_coupons = load('file = "a.csv"\nignore_columns = ["*"]', a=CLEAN)
    assert as_zeros.book.base_values()[0] < with_coupons.book.base_values()[0]


def test_ignore_columns_reaches_side_tables_but_not_what_they_read(load):
    section = 'file = "a.csv"\ncashflows = { file = "b.csv", decimal = "," }\n'
    files = {"a": "id,type,quantity\nx,cashflows,1\n", "b": "ID;Time;Amount;Note\nx;1;1,250;due\n"}
    with pytest.raises(InputError, match="column 'Note': is not one of"):
        load(section, **files)
    portfolio = load(section + 'ignore_columns = ["note*", "amount"]', **files)
    assert portfolio.book.base_values() == pytest.approx([1.25 * np.exp(-0.04)], rel=1e-14)


def test_a_bare_percentage_is_caught_and_a_written_one_is_believed(load):
    section = 'file = "a.csv"\nlabels = ["book"]\n'
    with pytest.raises(InputError, match=r"row 2 \(id 007\), column 'coupon': '4.25' is likely a percentage"):
        load(section, a=CLEAN.replace("0.0435", "4.25"))
    written = load(section, a=CLEAN.replace("0.0435", "425%"))
    declared = load(section + 'units.coupon = "decimal"', a=CLEAN.replace("0.0435", "4.25"))
    assert summary(written) == summary(declared)
    assert written.book.base_values()[0] > 20 * 1_250_000


def test_a_dataframe_gives_the_same_bits_as_its_file(load, tmp_path):
    expected = load(
        a=CLEAN.replace(",book", "").replace(",Rates", "").replace(",rates", "")
    ).book.base_values()
    frame = pd.DataFrame(
        {
            "ID": [7, 8],
            "Type": pd.Categorical(["Bond", "bond"]),
            "quantity": pd.array([1_250_000, -5000], "Int64"),
            "currency": ["eur", None],
            "maturity": [datetime.date(2031, 6, 30), pd.Timestamp("2030-04-03")],
            "coupon": ["4.35%", 0.01],
            "Start Date": pd.NaT,
            "strike": np.nan,
            "note": "ignored",
        }
    )
    values = Engine(
        frame, tmp_path / "market.csv", valuation_date="2025-07-04", currency="USD", ignore_columns=["*"]
    ).base_values
    assert values.to_dict() == dict(zip(["7", "8"], expected, strict=True))


def test_the_federal_reserves_workbook_as_it_is(load, shared):
    case = shared / "cases/treasury"
    section = f"""
        file = '{shared / "data/treasury/soma-holdings.xlsx"}'
        constants = {{ type = "bond" }}
        units = {{ coupon = "percent" }}
        exclude = {{ quantity = 0 }}
        ignore_columns = ["*"]
        [portfolio.columns]
        id = "cusip"
        maturity = "maturity_date"
        coupon = "int_rate"
        quantity = "parValue"
        price = "eod_price"
    """
    book = load(section, "2024-09-05", market=(case / "market.csv").read_text()).book
    expected = pd.read_csv(case / "expected/instruments.csv", index_col=0)["base_value"]
    assert sorted(book.ids) == sorted(expected.index)
    np.testing.assert_allclose(book.base_values(), expected[book.ids], rtol=1e-9)
