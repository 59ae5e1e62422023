import re

import numpy as np
import pandas as pd
import pytest

from tests.market_jobs import load, quotes_csv, refusal, shocks_of

HISTORY = '[[market.history]]\nfile = "history.csv"\n'
HISTORICAL = '[scenarios]\nsource = "historical"\n'
COLUMNS = ["rate/USD/1Y", "rate/USD/2Y", "rate/USD/5Y", "spot/SPX"]


@pytest.fixture
def levels():
    """Weekdays up to a month after the valuation date."""
    dates = pd.bdate_range("2025-01-02", "2025-07-31").strftime("%Y-%m-%d").rename("date")
    walk = np.random.default_rng(1).standard_normal((len(dates), 4)).cumsum(axis=0)
    return pd.DataFrame(np.c_[0.03 + 0.0005 * walk[:, :3], 5000 * np.exp(0.01 * walk[:, 3])], dates, COLUMNS)


def sample(folder, levels, keys, before=HISTORY, **tables):
    market, source = load(
        folder, before + HISTORICAL + keys, history=levels.iloc[::-1].reset_index(), **tables
    )
    return market, shocks_of(source), " | ".join(source.notes)


def moves(levels, horizon):
    known = levels.loc[:"2025-06-30"]
    return known.diff(horizon).assign(
        **{"spot/SPX": known["spot/SPX"] / known["spot/SPX"].shift(horizon) - 1}
    )


def assert_same(found, expected):
    pd.testing.assert_frame_equal(
        found, expected, check_names=False, check_index_type=False, atol=1e-13, rtol=0
    )


@pytest.mark.parametrize(
    ("keys", "horizon", "chosen"),
    [
        ("", 1, slice(1, None)),
        ("horizon = 10\nwindow = 50", 10, slice(-50, None)),
        ("horizon = 10\nwindow = 4\noverlapping = false", 10, slice(-31, None, 10)),
        ('horizon = 5\nwindow = "1M"', 5, slice("2025-06-06", None)),
        ("start = 2025-02-01\nend = 2025-03-02", 1, slice("2025-02-04", "2025-02-28")),
    ],
)
def test_windows_and_horizons(tmp_path, levels, keys, horizon, chosen):
    market, shocks, notes = sample(tmp_path, levels, keys)
    assert_same(shocks, moves(levels, horizon)[chosen])
    assert notes.startswith(f"{len(shocks)} ") and "gap" not in notes
    assert market.scalar("spot/SPX") == pytest.approx(levels.loc["2025-06-30", "spot/SPX"], rel=1e-14)


def test_business_days_skip_holidays_and_notice_missing_rows(tmp_path, levels):
    keys = 'horizon = 2\ncalendar = "US"\nstart = 2025-06-02'
    _, shocks, notes = sample(tmp_path, levels.drop("2025-06-10"), keys)
    expected = moves(levels.loc["2025-06-02":].drop("2025-06-19"), 2).iloc[2:]
    assert_same(shocks, expected.drop(["2025-06-10", "2025-06-12"]))
    assert "1 date of the history on holidays of US" in notes and "dropped 2 moves" in notes


def test_gap_rules(tmp_path, levels):
    gapped = levels.copy()
    gapped.loc["2025-06-10", "rate/USD/2Y"] = gapped.loc["2025-06-17", "spot/SPX"] = np.nan
    gapped.loc["2025-06-19"] = np.nan
    kept, keys = gapped.drop("2025-06-19"), "horizon = 3\nwindow = 40\ngaps = "
    across = kept.fillna({"rate/USD/2Y": (1096 * kept["rate/USD/1Y"] + 365 * kept["rate/USD/5Y"]) / 1461})
    rules = [("drop", kept, (0, 4)), ("previous", kept.ffill(), (2, 0)), ("interpolate", across, (1, 2))]
    for rule, filled, counts in rules:
        _, shocks, notes = sample(tmp_path, gapped, f'{keys}"{rule}"')
        assert_same(shocks, moves(filled, 3).dropna()[-40:])
        assert re.search(r"filled {} values? and dropped {} moves?".format(*counts), notes)
        assert "1 date of the history with no values" in notes
    message = refusal(tmp_path, HISTORY + HISTORICAL + keys + '"error"', history=gapped.reset_index())
    assert "2025-06-10, 2025-06-17" in message and "rate/USD/2Y on 1" in message


def test_a_stale_value_is_not_carried_for_ever(tmp_path, levels):
    levels.loc["2025-03-04":"2025-04-30", "spot/SPX"] = np.nan
    _, shocks, _ = sample(tmp_path, levels, 'gaps = "previous"')
    assert list(shocks.loc["2025-03-13":"2025-05-02"].index) == ["2025-03-13", "2025-05-02"]


@pytest.mark.parametrize(
    ("missing", "keys", "remedy"),
    [
        (slice(None, "2025-04-30"), 'window = "5M"', "start = 2025-05-01"),
        (slice("2025-05-01", None), "window = 20", "end = 2025-04-30"),
    ],
)
def test_one_factor_cannot_cut_off_an_end_of_the_window(tmp_path, levels, missing, keys, remedy):
    levels.loc[missing, "spot/SPX"] = np.nan
    before, market = '[market]\nfile = "market.csv"\n' + HISTORY, quotes_csv({"spot/SPX": 5000})
    message = refusal(tmp_path, before + HISTORICAL + keys, history=levels.reset_index(), market=market)
    assert "most often in spot/SPX;" in message and remedy in message
    assert len(sample(tmp_path, levels, remedy, before, market=market)[1]) > 20


def test_moves_after_the_valuation_date_are_noted(tmp_path, levels):
    assert "2 of the moves end after" in sample(tmp_path, levels, "end = 2025-07-02")[2]


def test_missing_rows_are_noted(tmp_path, levels):
    holed = levels.drop(levels.loc["2025-03-04":"2025-04-30"].index)
    assert "no rows between 2025-03-03 and 2025-05-01" in sample(tmp_path, holed, "")[2]
    for keys in ('window = "3M"', "end = 2025-04-15"):
        assert "does not cover" in refusal(tmp_path, HISTORY + HISTORICAL + keys, history=holed.reset_index())


def test_a_monthly_history(tmp_path, levels):
    monthly = levels.loc[["2025-02-28", "2025-03-31", "2025-04-30", "2025-05-30", "2025-06-30"]]
    _, shocks, notes = sample(tmp_path, monthly, "start = 2025-03-01")
    assert_same(shocks, moves(monthly, 1)[2:])
    assert "no rows" not in notes


def test_tables_combine_by_factor_and_by_date(tmp_path, levels):
    before = '[market]\nfile = "market.csv"\nhistory = ["history.csv", "later.csv", "prices.csv"]\n'
    market, shocks, _ = sample(
        tmp_path,
        levels[COLUMNS[:3]][:60],
        'ignore = ["fx/*"]',
        before,
        later=levels[COLUMNS[:3]][55:].reset_index(),
        prices=levels[COLUMNS[3:]].assign(**{"fx/EURCYP": "N/A"}).reset_index(),
        market=quotes_csv({"spot/SPX": 7}),
    )
    assert_same(shocks, moves(levels, 1)[1:])
    assert market.scalar("spot/SPX") == 7 and set(market.levels) == {"spot/SPX", "rate/USD"}


def test_each_date_is_bootstrapped_as_the_market_is(tmp_path, levels):
    quotes = levels[COLUMNS[:3]]
    quotes = quotes.join(
        (quotes + 0.002 * quotes.rank(pct=True)).rename(columns=lambda c: c.replace("USD", "L"))
    )
    settings = """[market.factors]
    "rate/L" = { quotes = "swap", discount_curve = "USD" }
    "rate/USD" = { quotes = "par_yield" }
    """
    _, shocks, _ = sample(tmp_path, quotes, "window = 1\nhorizon = 20", HISTORY + settings)
    curves = []
    for date in ("2025-06-02", "2025-06-30"):
        market, _ = load(
            tmp_path, '[market]\nfile = "day.csv"\n' + settings, day=quotes_csv(quotes.loc[date])
        )
        curves.append(np.concatenate([curve.values for curve in market.levels.values()]))
    np.testing.assert_allclose(shocks.iloc[0], curves[1] - curves[0], atol=1e-12)


def test_a_history_may_be_quoted_otherwise_than_the_market(tmp_path, levels):
    before = f'[market]\nfile = "market.csv"\n{HISTORY}factors."rate/USD".compounding = "annual"\n'
    market, shocks, _ = sample(tmp_path, levels, "", before, market=quotes_csv({"rate/USD": 0.04}))
    assert market.scalar("rate/USD") == 0.04
    assert_same(shocks[COLUMNS[:3]], moves(np.log1p(levels), 1)[COLUMNS[:3]][1:])


def test_ewma_scales_each_move_to_the_latest_volatility(tmp_path, levels):
    _, shocks, notes = sample(tmp_path, levels, "horizon = 2\newma = 0.9")
    logs = levels.loc[:"2025-06-30"].assign(**{"spot/SPX": np.log(levels["spot/SPX"])})
    squares = logs.diff() ** 2
    volatility = squares.fillna(squares.mean()).ewm(alpha=0.1, adjust=False).mean() ** 0.5
    expected = (logs.diff(2) * volatility.iloc[-1] / volatility.shift(2))[2:]
    assert_same(shocks, expected.assign(**{"spot/SPX": np.expm1(expected["spot/SPX"])}))
    assert "EWMA (0.9)" in notes


def test_monte_carlo_takes_its_covariance_from_the_history(tmp_path, levels):
    sections = f'{HISTORY}[scenarios]\nsource = "monte_carlo"\ncount = 9\nseed = 1\n'
    sections += "[scenarios.history]\nhorizon = 5\n"
    logs = levels.loc[:"2025-06-30"].assign(**{"spot/SPX": np.log(levels["spot/SPX"])}).diff(5)[5:].to_numpy()
    weights = 0.97 ** np.arange(len(logs))[::-1]
    for keys, expected in [("", np.cov(logs.T)), ("ewma = 0.97", logs.T * weights @ logs / weights.sum())]:
        _, source = load(tmp_path, sections + keys, history=levels.reset_index())
        root = source.generator.loadings * source.generator.deviations[:, None]
        np.testing.assert_allclose(root @ root.T, expected, rtol=1e-4)
        assert source.count == 9 and source.notes[0].startswith("the covariance is that of 123 overlapping")


TWO_DAYS = "date,spot/SPX\n2025-06-27,100\n2025-06-30,101\n"


@pytest.mark.parametrize(
    ("history", "keys", "words"),
    [
        (TWO_DAYS, "window = 250", "needs 250 moves with a horizon of 1, and the history gives 1"),
        (TWO_DAYS, "horizon = 10", "the history gives 0"),
        (TWO_DAYS, 'window = "1Y"', "does not cover the window 2024-06-30 to 2025-06-30"),
        (TWO_DAYS, 'window = "1Y"\nstart = 2020-01-01', "keep one"),
        (TWO_DAYS, 'window = "ten"', "is not a period"),
        (
            TWO_DAYS.replace("06-30", "07-01"),
            "",
            "no row for the valuation date, 2025-06-30; the nearest are 2025-06-27",
        ),
        (TWO_DAYS.replace("101", "N/A"), "", "there is no value of spot/SPX"),
        (TWO_DAYS.replace("27", "30"), "", "repeats row 2"),
        (TWO_DAYS.replace("100", "0"), "", "spot/SPX is zero, so it has no relative move on 2025-06-27"),
        (TWO_DAYS.replace("100", "1o0"), "", "row 2, column 'spot/SPX': '1o0'"),
        (TWO_DAYS.replace("spot/SPX", "SPX"), "", "or map it"),
        (TWO_DAYS.replace("date", "Day"), "", "a column 'date'"),
        (TWO_DAYS.replace("spot/SPX", "rate/USD"), "", "is likely in basis points"),
        ("date,rate/USD/1Y,rate/USD/12M\n2025-06-30,0.01,0.02\n", "", "differs from an earlier column"),
        ("date,fx/EURUSD,fx/USDEUR\n2025-06-30,1,1\n", "", "keep one direction"),
    ],
)
def test_bad_histories_are_refused(tmp_path, history, keys, words):
    assert words in refusal(tmp_path, HISTORY + HISTORICAL + keys, history=history)


def test_historical_scenarios_need_a_history(tmp_path):
    message = refusal(
        tmp_path, '[market]\nfile = "market.csv"\n' + HISTORICAL, market="factor,value\nspot/A,1"
    )
    assert "[[market.history]]" in message
