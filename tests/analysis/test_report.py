"""The pages, as a real browser with no network shows them. One browser serves every test."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import riskcl
from tests import analysis_jobs as jobs
from tests import browser as chromium
from tests.analysis_jobs import LEVELS, SCRIPT, TRADES
from tests.history_jobs import DATES, PORTFOLIO, history_job
from tests.oracle import market_frame

pytestmark = pytest.mark.skipif(chromium.PROGRAM is None, reason="there is no Chromium on PATH")

BOOK, MODULE = "WithProfitsAnnuitiesUK1", "<b>InterestRatesAndInflationOfEveryCurrency"
LONG_STRESS = "<b>$$crash$$ of 2011 again, with_equities_down_by_a_third_and_the_dollar_up_by_a_tenth " * 2
OUTPUT = f'also_by = [["issuer"], ["issuer", "desk"]]\nmodules = {{ "{MODULE}" = "rate/*" }}\n'
STRESSES = f"""
[scenarios]
source = "stress"
basel = {{ calibration = 2024 }}
stresses."{LONG_STRESS.strip()}" = {{ "spot/SPX" = -0.33, "fx/EURUSD" = -0.1 }}
""" + "".join(f'stresses.up{step} = {{ "spot/SPX" = 0.{step} }}\n' for step in range(1, 6))
PAYMENTS = "id,date,time,amount\nannuity,2031-01-31,,5000\nannuity,2028-01-31,,5000\nloan,,2,7000\n"


def trades(shares):
    """Beside the usual ones: lists of payments, and shares of 50 issuers with ids of 34 characters."""
    numbers = np.arange(shares)
    more = pd.DataFrame({"id": [f"XS0123456789_EUR_SENIOR_UNS_{number:06}" for number in numbers]}).assign(
        type="spot", underlying="SPX", book=BOOK, quantity=(numbers - 9.5) * 200 / shares**2, desk="A"
    )
    payments = pd.DataFrame({"id": ["annuity", "loan"], "type": "cashflows", "quantity": 1, "book": "Rates"})
    return pd.concat([TRADES, payments, more.assign(issuer=[f"I{number % 50}" for number in numbers])])


def run(folder, client, book, rest, day="06-30", **files):
    head = jobs.HEAD.replace("[market]", 'cashflows = "payments.csv"\n[market]').replace("06-30", day)
    config = jobs.write(folder, OUTPUT + rest, book, head, **{"payments.csv": PAYMENTS}, **files)
    return riskcl.run(config, client=client)


def amounts(*figures, decimals=2):
    """In thousands."""
    texts = (f"{round(figure / 1e3, decimals) + 0.0:,.{decimals}f}" for figure in figures)
    return [text.replace("-", "\N{MINUS SIGN}") for text in texts]


def number(text):
    return 1e3 * float(text.replace("\N{MINUS SIGN}", "-").replace(",", ""))


def assert_shows(texts, figures):
    """To their last digit."""
    digit = 1e3 / 10 ** len(texts[0].partition(".")[2])
    assert list(map(number, texts)) == pytest.approx(list(figures), abs=0.501 * digit)


@pytest.fixture(scope="module")
def started(tmp_path_factory):
    with chromium.started(tmp_path_factory.mktemp("profile")) as browser:
        yield browser


@pytest.fixture
def browser(started):
    """Whatever a test leaves on the page must fit, have fetched nothing, and hold users' text as text."""
    yield started
    assert not started.overflows() and not started.complaints()
    assert not started.each("table b, li *, h2 *, h3 span *, nav b, .moves span *, .tile span *")
    assert started.evaluate("document.title") != "run"


@pytest.fixture(scope="module")
def large(threads, tmp_path_factory):
    rest = jobs.DRAWN.replace("3000", "250")
    with run(tmp_path_factory.mktemp("large"), threads, trades(19_992), rest) as results:
        results.report(results.path.with_suffix(".html"), risk_classes=True)
        yield results


def test_the_figures_of_a_var_run(large, browser):
    page, total = large.path.with_suffix(".html"), large.summary().loc["total"]
    assert page.stat().st_size < 3e6
    browser.open(page)
    assert browser.evaluate("document.title") == "Market risk report, 2025-06-30"
    assert browser.each(".tile b") == [f"{text}k" for text in amounts(*total)]
    (_, low, high), (_, lowest, _) = large.intervals(group="total").to_numpy()
    assert browser.each(".tile > :last-child")[1::2] == [
        "95% interval {} to {}".format(*amounts(low, high)),
        f"95% interval from {amounts(lowest)[0]}; too few scenarios for an upper bound",
    ]
    counts = [browser.each(f"#chart rect{own}", "parseInt(it.textContent)") for own in ("", ".loss")]
    assert list(map(sum, counts)) == [250, 25]
    capital = large.capital().set_axis([MODULE, "Other", "Interaction", "Total"])
    assert browser.rows("#capital") == [[name, *amounts(*row)] for name, row in capital.iterrows()]
    assert browser.rows("#classes")[2] == ["Diversification", *amounts(*large.risk_classes().iloc[2])]
    effects = large.biting_scenario()["effect"]
    biting = {name: effect for name, _, effect in browser.rows("#biting")}
    assert [biting["spot/SPX"], biting["P&L"]] == amounts(effects["spot/SPX"], -large.value_at_risk[1])
    assert "rate/USD" in biting
    for by in ("module", "curve"):
        assert browser.each(f"#worst .{by} b") == amounts(*large.tail(count=10, by=by)["effect"])
    assert "<i>old" in browser.each("#warnings")[0]
    assert all(digest in browser.each("#provenance")[0] for digest in large.facts["input_hashes"].values())


def test_a_reader_goes_from_the_total_to_a_position(large, browser):
    browser.open(large.path.with_suffix(".html"))
    shares, summary = large.contributions()["ES 99%"], large.summary()
    books, issuers, desks = (browser.rows(f"#groups table:nth-of-type({at})") for at in (1, 2, 3))
    assert {row[0] for row in books} == {"Rates", "=1+1", "<b>", BOOK, "USD", "EUR", "Total"}
    assert [row[0] for row in issuers] == [row[0] for row in desks] and "38 more" in [
        row[0] for row in issuers
    ]
    assert sum(number(row[-1]) for row in issuers[:-1]) == pytest.approx(shares.sum(), abs=16 * 5)
    ranked = shares.sort_values(ascending=False).index.tolist()
    names = [row[0] for row in browser.rows("#contributors")]
    assert names == [*ranked[:10], "19,987 more", *ranked[-3:], "20,000 positions"]
    browser.click("#contributors button", "19,987 more")
    assert [row[0] for row in browser.rows("#contributors")][:111] == [*ranked[:110], "19,887 more"]

    browser.click("#groups td button", "Rates")
    assert sorted(row[0] for row in browser.rows("#groups")) == ["EUR", "Rates", "USD"]
    browser.click("#groups td button", "USD")
    ((name, *figures),) = browser.rows("#groups")
    assert name == "USD" and browser.each("#groups nav > *") == ["Total", "Rates", "USD"]
    assert_shows(figures, [*summary.loc["Rates/USD"], shares[["001", "annuity", "loan"]].sum()])
    *positions, total = browser.rows("#contributors")
    assert sorted(row[:4] for row in positions) == [
        ["001", "bond", "USD", "2030-06-30"],
        ["annuity", "cashflows", "USD", "2031-01-31"],
        ["loan", "cashflows", "USD", "2027-06-30"],
    ]
    assert_shows([row[-1] for row in positions], shares[[row[0] for row in positions]])
    assert_shows(total[-2:-1], [summary.loc["Rates/USD", "base_value"]])

    browser.click("#contributors nav button", "Total")
    browser.type("#groups input", "i49 / a")
    assert [row[0] for row in browser.rows("#groups") if row[0] != "Total"] == ["I49 / A"]
    browser.click("#groups td button", "I49")
    assert_shows(browser.rows("#groups")[0][1:-1], summary.loc["issuer=I49/A"])
    assert browser.rows("#contributors")[-1][0] == "399 positions"


def test_a_reader_sorts_and_searches(large, browser):
    browser.open(large.path.with_suffix(".html"))
    for heading, first in [("Value", "001"), ("Value", "=1+1"), ("Maturity", "put"), ("Maturity", "=1+1")]:
        browser.click("#contributors th button", heading)
        assert browser.rows("#contributors")[0][0] == first
    browser.click("#groups th button", "Issuer")
    assert [row[0] for row in browser.rows("#groups table:nth-of-type(2)")][1:13] == [
        f"I{n}" for n in range(12)
    ]
    for words, found in [
        ("OPTION 2026", ["put", "1 position found"]),
        ("senior_uns_019991", ["XS0123456789_EUR_SENIOR_UNS_019991", "1 position found"]),
        ("matured", ["<i>old", "1 position found"]),
        ("nothing", ["0 positions found"]),
        ("</script>", [SCRIPT, "1 position found"]),
    ]:
        browser.type("#contributors input", words)
        assert [row[0] for row in browser.rows("#contributors")] == found


def test_every_stress_has_its_figure_and_a_true_bar_on_any_page(threads, browser, tmp_path):
    with run(tmp_path, threads, trades(60), STRESSES) as results:
        results.report(tmp_path / "report.html")
        pnl = pd.Series(results.total_pnl, results.scenario).sort_values(kind="stable")
        of_put, of_rates = results.drill_down("up5", "put").iloc[0], results.summary().loc["Rates", pnl.index]
    browser.open(tmp_path / "report.html")
    assert len(pnl) == 12 and browser.rows("#chart") == [[name, *amounts(own)] for name, own in pnl.items()]
    for width, media in [(390, "screen"), (chromium.A4, "print"), (1280, "screen")]:
        browser.resize(width, media)
        track = browser.each("#chart .track", "it.getBoundingClientRect().width")[0]
        bars = browser.each("#chart i", "it.getBoundingClientRect().width")
        assert track > 250 and bars == pytest.approx((track * pnl.abs() / np.ptp(pnl)).tolist(), abs=1)
    assert browser.each("#worst h3 b") == amounts(*pnl)
    (worst,) = browser.each("#worst")
    assert re.search(r"rate/USD \+200bp", worst) and not re.search(r"rate/\w+/", worst)
    assert "VaR" not in "".join(browser.each("main > :not(#provenance)")) and not browser.overflows()
    browser.choose("#groups select", "Stresses 7 to 12")
    assert_shows(next(row for row in browser.rows("#groups") if row[0] == "Rates")[2:], of_rates[6:])
    browser.choose("#contributors select", "12. up5")
    assert_shows(browser.rows("#contributors")[0][-1:], of_put)


def test_the_waterfalls_of_an_attribution(threads, browser, command, tmp_path):
    book, market = trades(60), market_frame(LEVELS | {"spot/SPX": 5100.0, "rate/USD/10Y": 0.05})
    amended = book.assign(book=book["book"].replace("<b>", "Moved")).query("id != 'put'")
    files = {"market.csv": market.to_csv(index=False)}
    with (
        run(tmp_path / "a", threads, book, jobs.FROM_FILE) as earlier,
        run(tmp_path / "b", threads, amended, jobs.FROM_FILE, "07-31", **files) as later,
    ):
        found = earlier.attribute(later, report=tmp_path / "why.html")
        before, after = earlier.base_value.sum(), later.base_value.sum()
    assert "run's inputs" in command("attribute", earlier.path, later.path, "--report", later.path, status=2)
    browser.open(tmp_path / "why.html")
    names, figures = zip(*browser.rows("#chart"), strict=True)
    assert names == ("Before", "Time", "Cash", MODULE, "Other", "Trades", "Residual", "Change", "After")
    assert_shows(figures, [before, *found.groups.loc["total"], after - before, after])
    *steps, change = browser.each("#chart i", "[it.offsetLeft, it.offsetWidth, it.className]")
    at = change[0] + change[1] * (after < before)
    for left, width, kind in steps:
        assert left + width * (kind == "loss") == pytest.approx(at, abs=3)
        at = left + width * (kind == "gain")
    assert at == pytest.approx(change[0] + change[1] * (after > before), abs=3)
    walk = found.risk.loc["total", "VaR 90%"]
    assert_shows([row[1] for row in browser.rows("#risk > :first-child") if row[0] != "Change"], walk)
    assert not browser.overflows()

    groups = {name: figures for name, *figures in browser.rows("#groups table:first-of-type")}
    assert_shows([groups["<b>"][-1], groups["Moved"][-1]], found.groups.loc[["<b>", "Moved"]].sum(axis=1))
    browser.choose("#groups select", "Change in VaR 90%")
    browser.click("#groups td button", "=1+1")
    assert_shows(browser.rows("#groups")[-1][1:], found.risk.loc["=1+1", "VaR 90%"])
    gone = browser.rows("#contributors")[0]
    assert gone[:4] == ["put", "option", "USD", "2026-06-30"]
    assert_shows(gone[-1:], [found.value.loc["put"].sum()])


def test_a_backtest_draws_each_date(threads, browser, tmp_path):
    config = history_job(tmp_path, files={"portfolio.csv": PORTFOLIO.replace("Equity", f"<b>{BOOK}")})
    found = riskcl.backtest(
        config, start=DATES[55], end=DATES[68], client=threads, output=tmp_path / "b.html"
    )
    total = found[(found["group"] == "total") & (found["confidence"] == found["confidence"].max())]
    browser.open(tmp_path / "b.html")
    heights = browser.each("#chart circle", "it.cy.baseVal.value")
    assert np.corrcoef(heights, total["pnl"])[0, 1] == pytest.approx(-1, abs=1e-6)
    assert browser.each("#chart circle", "it.matches('.loss')") == total["is_exception"].tolist()


def test_a_file_without_terms_or_a_reader_without_scripts_still_gets_tables(browser, tmp_path):
    with riskcl.open_results(Path(__file__).parents[1] / "io/released/format-1.h5") as results:
        results.report(tmp_path / "report.html", capital=True)
    browser.call("Emulation.setScriptExecutionDisabled", value=True)
    browser.open(tmp_path / "report.html")
    browser.call("Emulation.setScriptExecutionDisabled", value=False)
    plain = browser.rows("#contributors")
    assert not browser.each("button") and sorted(row[0] for row in plain) == ["bond", "note", "put"]
    browser.open(tmp_path / "report.html")
    assert browser.rows("#contributors")[:-1] == plain and browser.each("button")
