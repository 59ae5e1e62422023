"""Holdings joined to a table of terms, and linkers on a daily reference index."""

import numpy as np
import pandas as pd
import pytest

import riskcl
from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.errors import Faults
from riskcl.io.results.reader import ResultsFile
from riskcl.job.loading import load_portfolio
from tests.market_jobs import write_config

MARKET = "factor,value\nrate/USD,0.04\ninflation/USCPI,0.025\n"
HOLDINGS = "account,cusip,quantity\nA,X,100\nB,X,-30\nB,Y,50\n"
TERMS = (
    "cusip;type;maturity;coupon;sector\nY;bond;30.06.2030;3,5;Bank\nX;Bond;31.12.2027;4,25;Oil\nZ;?;?;?;\n"
)
JOINED = """[portfolio]
file = "portfolio.csv"
id_from = ["account", "cusip"]
labels = ["sector"]
terms = { file = "terms.csv", on = "cusip", units = { coupon = "percent" } }
"""


def job(folder, section=JOINED, **tables):
    tables = {"portfolio": HOLDINGS, "terms": TERMS, "market": MARKET, **tables}
    return write_config(folder, f'{section}\n[market]\nfile = "market.csv"', **tables)


def book(folder, section=JOINED, faults=None, **tables):
    return load_portfolio(load_config(job(folder, section, **tables)), faults)[1]


def test_several_holdings_of_a_security_equal_one_flat_file(tmp_path):
    holdings = "account,cusip,quantity,type,coupon\nA,X,100,,0.0425\nB,X,-30,bond,\nB,Y,50,,\nB,,7,cash,\n"
    steps = "id,date,outstanding\n{}"
    section = JOINED + 'schedules = "steps.csv"'
    rows = "X,2026-06-30,0.5\nB/X,2026-12-31,0.2\nZ,2026-06-30,0.5\n"
    joined = book(tmp_path, section, portfolio=holdings, steps=steps.format(rows))
    flat = book(
        tmp_path,
        '[portfolio]\nfile = "portfolio.csv"\nschedules = "steps.csv"',
        portfolio="id,type,quantity,maturity,coupon\nA/X,bond,100,2027-12-31,0.0425\n"
        "B/X,bond,-30,2027-12-31,0.0425\nB/Y,bond,50,2030-06-30,0.035\nB,cash,7,,\n",
        steps=steps.format("A/X,2026-06-30,0.5\nB/X,2026-12-31,0.2\n"),
    )
    assert joined.book.ids == flat.book.ids
    assert joined.book.base_values().tolist() == flat.book.base_values().tolist()
    assert joined.labels["sector"].tolist() == ["Oil", "Oil", "Bank", ""]


@pytest.mark.parametrize(
    ("tables", "words"),
    [
        (
            {"portfolio": HOLDINGS + "B,W,1\n"},
            r"^\S*portfolio.csv, row 5 \(id B/W\), column 'cusip': 'W' is not in \S*terms.csv",
        ),
        (
            {"terms": TERMS + "X;bond;31.12.2027;4,5;Oil\n"},
            r"^\S*terms.csv, row 5 \(id X\), column 'coupon': '4,5' differs from '4,25' in row 3",
        ),
        (
            {"portfolio": "account,cusip,quantity,Coupon\nA,Y,1,3.5%\nA,X,1,4%\n"},
            r"portfolio.csv, row 3 .*'Coupon': '4%' conflicts with \S*terms.csv, row 3 .*'coupon': '4,25'",
        ),
        (
            {"terms": TERMS.replace("31.12", "32.12")},
            r"^\S*terms.csv, row 3 \(id X\), column 'maturity': '32",
        ),
        ({"terms": TERMS.replace("30.06.2030", "")}, r"^\S*terms.csv, row 2 .*'maturity': the cell is empty"),
        ({"terms": TERMS.replace("maturity", "maturty")}, r"terms.csv, column 'maturty': is not a term"),
        ({"terms": TERMS.replace("cusip", "isin")}, r"terms.csv: no column 'cusip' names each security"),
        ({"portfolio": "id,quantity\nX,1\n"}, r"portfolio.csv: no column 'cusip' by which"),
    ],
)
def test_a_fault_names_the_cell_in_its_own_file(tmp_path, tables, words):
    with pytest.raises(InputError, match=words):
        book(tmp_path, **tables)


def test_a_repeated_row_with_the_same_terms_is_a_warning(tmp_path):
    faults = Faults()
    assert len(book(tmp_path, faults=faults, terms=TERMS + "X;bond;2027-12-31;425bp;Oil\n").book) == 3
    assert ["row 5, column 'cusip': 'X' repeats row 3" in each for each in faults.warnings] == [True]


def test_an_ignored_column_does_not_hide_another_tables(tmp_path):
    holdings = "account,cusip,quantity,Coupon\nA,X,100,9%\nB,X,-30,9%\nB,Y,50,9%\n"
    ignoring = book(tmp_path, JOINED + 'ignore_columns = ["Coupon"]', portfolio=holdings)
    assert ignoring.book.base_values().tolist() == book(tmp_path).book.base_values().tolist()


def test_a_what_if_joins_its_trades_to_the_runs_terms(tmp_path, threads):
    scenarios = '[scenarios]\nsource = "stress"\nstresses.up = { "rate/USD" = "1%" }'
    with riskcl.run(job(tmp_path, JOINED + scenarios), client=threads) as results:
        assert "terms.csv" in results.facts["input_hashes"]
        again = pd.DataFrame({"account": ["C", "D"], "cusip": ["X", "Y"], "quantity": [70, 50]})
        figures = results.what_if(again).loc["total"]
    assert len(figures.filter(like="after")) == 2
    np.testing.assert_allclose(figures.filter(like="after"), 2 * figures.filter(like="before"), rtol=1e-5)


@pytest.fixture(scope="module")
def treasury(shared):
    folder = shared / "data" / "treasury"
    return folder, pd.read_csv(folder / "RefCPI.csv", index_col="date")["refCpi"]


def linkers(folder, treasury, today, fixings=None, more="", **tables):
    """Every linker that is outstanding, from the Treasury's own files."""
    files, _ = treasury
    terms = pd.read_csv(files / "TipsRef.csv").query("datedDate <= @today < maturity")
    daily = f"""{{ file = '{files / "RefCPI.csv"}', columns.value = "refCpi", constants.index = "USCPI" }}"""
    section = f"""[portfolio]
    file = "portfolio.csv"
    ignore_columns = ["*"]
    fixings = [{fixings or daily}, "rates.csv"]
    [[portfolio.terms]]
    file = '{files / "TipsRef.csv"}'
    on = "cusip"
    optional = true
    missing = "NaN"
    columns = {{ start_date = "datedDate", base_index = "baseCpi" }}
    constants = {{ type = "inflation_bond", index = "USCPI", principal_floor = "yes", index_decimals = 5 }}
    {more}
    """
    tables = {"portfolio": terms[["cusip"]].assign(quantity=100), **tables}
    rates = "index,date,value\nSOFR,2024-01-02,5.4%\n"
    return job(folder, section, today=today, rates=rates, **tables), terms


@pytest.mark.parametrize("today", ["2009-01-20", "2024-09-01", "2024-09-05", "2026-08-31"])
def test_index_ratios_are_the_treasurys(tmp_path, treasury, today):
    config, terms = linkers(tmp_path, treasury, today)
    [(_, ratios)] = load_portfolio(load_config(config))[1].notes["index ratio at settlement"]
    assert len(terms) > 20
    np.testing.assert_allclose(ratios, (treasury[1][today] / terms["baseCpi"]).round(5), atol=1e-12, rtol=0)


@pytest.mark.parametrize(("today", "latest"), [("2024-09-14", "2024-07-01"), ("2024-09-15", "2024-08-01")])
def test_a_daily_index_is_the_monthly_one_as_then_published(tmp_path, treasury, today, latest):
    def values(**options):
        config, _ = linkers(tmp_path, treasury, today, **options)
        return load_portfolio(load_config(config))[1].book.base_values().tolist()

    daily = pd.DataFrame(
        {"index": "USCPI", "date": pd.to_datetime(treasury[1].index), "value": treasury[1].values}
    )
    monthly = daily[daily["date"].dt.day == 1].assign(
        date=lambda rows: rows["date"] - pd.DateOffset(months=3)
    )
    expected = values(fixings='"cpi.csv"', cpi=monthly[monthly["date"] <= latest])
    assert values() == expected
    assert values(fixings='"cpi.csv"', cpi=daily[daily["date"].dt.day_of_week < 5]) == expected
    repeated = monthly.set_index("date").resample("D").ffill().reset_index()
    with pytest.raises(InputError, match="are no reference index: its value on 1998-0"):
        values(fixings='"cpi.csv"', cpi=repeated)
    with pytest.raises(InputError, match="'lag_months': '8' is not the 3 of the daily index"):
        values(portfolio="cusip,quantity,lag_months\n912810TY4,1,8\n")


def test_notes_and_linkers_from_two_public_masters_and_their_stored_flows(
    tmp_path, treasury, threads, monkeypatch
):
    monkeypatch.setattr("riskcl.io.results.flows._LARGE", 16)  # so that some arrays have their own datasets
    soma = f"""[[portfolio.terms]]
    file = '{treasury[0] / "soma-holdings.xlsx"}'
    on = "cusip"
    optional = true
    columns = {{ maturity = "maturity_date", coupon = "int_rate", price = "eod_price" }}
    units.coupon = "percent"
    constants.type = "bond"
    """
    holdings = "id,cusip,quantity\nbill,912797MA2,100\nlinker,912810TY4,100\nagain,912810TY4,200\n"
    config, _ = linkers(tmp_path, treasury, "2024-09-01", more=soma, portfolio=holdings)
    with riskcl.run(config, client=threads) as results:
        bill, linker, again = results.base_value
    sheet = pd.read_excel(treasury[0] / "soma-holdings.xlsx", engine="calamine", index_col="cusip")
    assert bill == pytest.approx(float(sheet["eod_price"]["912797MA2"])) and again == 2 * linker
    stored = ResultsFile(results.path)
    assert stored.flows().legs_at(stored.model().market).book.base_values().tolist() == [bill, linker, again]
    stored.close()
