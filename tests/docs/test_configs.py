"""Each config example is made a whole job, with the files that it names, and passes `riskcl check`."""

import tomllib
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from riskcl import cli
from riskcl.config.toml import toml_text
from riskcl.instruments import product
from tests.docs.pages import PAGES, fences, table, to_run

# tests/test_public_files.py runs the tutorial's, and checks their figures.
EXAMPLES = [fence for page in PAGES if page != "docs/tutorial.md" for fence in to_run(page, "toml")]
BOOK = "id,type,book,currency,quantity,maturity,coupon\nT31,bond,Life,USD,1e6,2031-06-30,4%\n"
CURVES = ("USD", "USD-3M", "EUR", "EUR-VA", "EUR-6M", "TRY")
LEVELS = {
    **{f"rate/{name}/{years}Y": 0.03 for name in CURVES for years in (2, 15, 20, 25, 30, 40, 50)},
    **{
        "spread/A": 0.007,
        "spread/BBB": 0.012,
        "spread/B": 0.04,
        "hazard/ACME/5Y": 0.02,
        "hazard/BANK/5Y": 0.01,
    },
    **{"spot/SPX": 5500, "spot/GOLD": 2300, "spot/BTC": 6e4, "spot/PROP": 100, "vol/SPX": 0.2},
    **{"dividend/SPX": 0.015, "fx/EURUSD": 1.1, "fx/USDJPY": 149},
}
FACTORS = ["rate/USD", "rate/EUR", "spread/BBB", "spot/SPX", "vol/SPX"]
FACTORS += ["driver/lapse", "driver/economy", "driver/energy"]
DEVIATIONS = np.array([0.01, 0.01, 0.01, 0.2, 0.2, 1, 1, 1])
HISTORY = {"market": {"history": "history.csv"}}
ORE = {"valuation_date": "2019-12-30", "currency": "EUR"}


def write(name, text):
    Path(name).write_text(text, "utf-8")


def write_market(levels):
    pd.DataFrame(levels.items(), columns=["factor", "value"]).to_csv("market.csv", index=False)


def write_common_files():
    write("book.csv", BOOK)
    write_market(LEVELS)
    write("lapse.csv", "probability,shock\n0.001,-0.5\n0.5,0\n0.999,0.6\n")
    covariance = pd.DataFrame(np.diag(DEVIATIONS**2), FACTORS, FACTORS)
    covariance.to_csv("covariance.csv", index_label="factor")
    shocks = np.random.default_rng(1).normal(0, DEVIATIONS / 4, (50, len(FACTORS)))
    pd.DataFrame(shocks, columns=FACTORS).to_csv("scenarios.csv", index=False)


def history(shared):
    dates = pd.bdate_range("2022-01-03", "2024-06-28").union(pd.to_datetime(["2008-09-12", "2008-10-10"]))
    rates = np.random.default_rng(1).normal(0.03, 0.0005, len(dates))
    pd.DataFrame({"date": dates, "rate/USD/2Y": rates}).to_csv("history.csv", index=False)
    return HISTORY


def link(folder):
    for file in folder.iterdir():
        Path(file.name).unlink(missing_ok=True)
        Path(file.name).symlink_to(file)


def treasuries(shared):
    link(shared() / "data/treasury")
    write("holdings.csv", "account,cusip,par\nGrowth,912810TY4,1e6\n")
    write(
        "linkers.csv", "id,type,quantity,maturity,index,base_index\nL,inflation_bond,1,2030-01-15,USCPI,300\n"
    )
    write_market(LEVELS | {"inflation/USCPI": 0.025})
    fixings = {"file": "RefCPI.csv", "columns": {"value": "refCpi"}, "constants": {"index": "USCPI"}}
    return {"portfolio": {"fixings": fixings}}


def eiopa(shared):
    link(shared() / "data/eiopa")
    write("book.csv", BOOK.replace("USD", "EUR"))
    return {"currency": "EUR"}


def published_histories(shared):
    Path("daily-treasury-rates.csv").symlink_to(shared() / "data/treasury/daily-treasury-rates-2024H1.csv")
    link(shared() / "data/ecb")
    write(
        "yield-curve.csv", "TIME_PERIOD,DATA_TYPE_FM,OBS_VALUE\n2024-03-28,SR_2Y,2.8\n2024-03-28,SR_10Y,2.6\n"
    )
    write_market({"spot/SPX": 5500})
    return {"valuation_date": "2024-03-28"}


def ore(shared):
    link(shared() / "data/ore")
    write("book.csv", BOOK.replace("USD", "EUR"))
    write_market({"spot/SPX": 5500})
    return ORE | {"market": {"history": [{"file": "scenarios.csv", "ore_simulation": "simulation.xml"}]}}


def several_files(shared):
    write("bonds.csv", BOOK.replace("2031-06-30", "01/06/2031"))
    held = {"ISIN": ["X"], "type": "cash", "quantity": 1}
    pd.DataFrame(held).to_excel("custodian.xlsx", index=False)


def custodian(shared):
    held = {"CUSIP": ["N", "L"], "Kind": ["Note", "cashflows"], "Maturity Date": ["2031-06-30", None]}
    frame = pd.DataFrame(held | {"Rate": [4.25, None], "Par": 1e6, "Custodian": "Acme"})
    frame.to_excel("custodian.xlsx", sheet_name="Positions", index=False)
    write("flows.csv", "id;date;amount\nL;01.06.2030;1,5\n")


def generator_levels(shared):
    with h5py.File("esg.h5", "w") as file:
        file["factor"], file["shock"] = ["rate/USD/2Y", "spot/SPX"], [[0.035, 0.1], [0.025, -0.1]]


def labelled_book(shared):
    book = pd.DataFrame({"id": ["a", "b"], "type": "cash", "quantity": 1, "book": ["Life", "Pensions"]})
    book.assign(currency="EUR", issuer="ACME", rating="A", sector="Energy").to_csv("book.csv", index=False)


def issuers(shared):
    write("book.csv", BOOK.replace("coupon", "coupon,issuer").replace("4%", "4%,ACME"))
    write("issuers.csv", table("docs/credit.md", "issuer,"))
    write("transitions.csv", table("docs/credit.md", "rating,"))
    return {"scenarios": {"source": "monte_carlo", "count": 1000, "seed": 1, "covariance": "covariance.csv"}}


def plugins(shared):
    for fence in fences("docs/extending.md"):
        if fence.kind == "python":
            write(fence.code.split()[1], fence.code)
    write("portfolio.csv", "id,type,quantity,years\npension,annuity,-1000,25\n")


def netting_sets(shared):
    write("book.csv", BOOK.replace("book", "netting_set"))
    write("netting.csv", "netting_set,counterparty,recovery\nLife,ACME,0.4\n")
    write("correlations.csv", "factor,rate/USD,rate/EUR\nrate/USD,1,0.5\nrate/EUR,0.5,1\n")
    write_market(LEVELS | {"vol/EUR-SWAPTION": 0.007})


# What an example needs beyond the common files, by the first of these texts that it has.
# Each function writes files, and may give keys for the config that the example extends.
NEEDS = {
    "soma-holdings.xlsx": treasuries,
    "TipsRef.csv": treasuries,
    "RefCPI.csv": treasuries,
    "EIOPA": eiopa,
    "eurofxref-hist.csv": published_histories,
    "ore_simulation": ore,
    "start = 2016-12-30": ore,
    "bonds.csv": several_files,
    "Positions": custodian,
    "esg.h5": generator_levels,
    "also_by": labelled_book,
    "[credit]": issuers,
    "plugins": plugins,
    "[exposure]": netting_sets,
    '"historical"': history,
    "Lehman": history,
    "valuation_date": lambda shared: write("book.csv", "id,type,quantity\ndeposit,cash,1e6\n"),
    '[market]\nfile = "market.csv"': lambda shared: write("market.csv", table("docs/market.md", "factor,")),
    "rate/DKK": lambda shared: write_market(LEVELS | {"rate/DKK": 0.03}),
    "forward_points": lambda shared: write_market(LEVELS | {"rate/JPY-FX/1Y": -546.3}),
    "futures =": lambda shared: write_market(
        {"rate/USD/1M": 0.04, "rate/USD/Z25": 96.25, "rate/USD/5Y": 0.04}
    ),
}


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda fence: f"{fence.page}:{fence.line}")
def test_a_config_passes_the_check(example, request, tmp_path, monkeypatch):
    monkeypatch.setattr(product, "_PRODUCTS", dict(product.products()))  # plugins register theirs
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    write_common_files()
    base = {"valuation_date": "2024-06-28", "currency": "USD"}
    base |= {"portfolio": {"file": "book.csv", "ignore_columns": ["book"]}, "market": {"file": "market.csv"}}
    own = tomllib.loads(example.code)
    if {"source", "file"}.isdisjoint(own.get("scenarios", {})):
        base["scenarios"] = {"source": "stress", "stresses": {"up": {"rate/*": "1bp"}}}
    if prepare := next((need for text, need in NEEDS.items() if text in example.code), None):
        for key, value in (prepare(lambda: request.getfixturevalue("shared")) or {}).items():
            base[key] = base[key] | value if key in ("portfolio", "market") else value
    extends = own.get("extends", "base.toml")
    if "extends" in own:  # a path is relative to the file that states it
        base["portfolio"]["file"], base["market"]["file"] = "job/book.csv", "job/market.csv"
    write(extends, toml_text(base))
    write("job.toml", f'extends = "{extends}"\n' * ("extends" not in own) + example.code)
    done = CliRunner().invoke(cli.riskcl, ["check", "job.toml"], catch_exceptions=False)
    assert done.exit_code == 0, done.output
