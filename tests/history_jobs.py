"""A small job with a history of par yields and a share price."""

import numpy as np
import pandas as pd

from tests.jobs import write_job

DATES = pd.bdate_range("2024-01-01", periods=70).strftime("%Y-%m-%d").tolist()
TODAY = DATES[50]
HISTORICAL = 'source = "historical"\nwindow = 20'
CONFIG = """
valuation_date = {date}
currency = "USD"
[portfolio]
file = "portfolio.csv"
{portfolio}
[market]
{market}
history = "history.csv"
factors."rate/USD".quotes = "par_yield"
[output]
group_by = ["book"]
confidence = [0.8, 0.9]
[compute]
dashboard = "127.0.0.1:0"
[scenarios]
{scenarios}
"""
PORTFOLIO = """id,type,book,quantity,maturity,coupon,underlying
long,bond,Rates,1000000,2033-03-15,0.04,
short,bond,Rates,-2000000,2024-03-20,0.02,
share,spot,Equity,100,,,ACME
"""


def history():
    walks = np.random.default_rng(7).normal(size=(len(DATES), 4)).cumsum(axis=0)
    yields = 0.04 + 5e-4 * (walks[:, :3] + walks[:, :1])
    columns = [f"rate/USD/{tenor}" for tenor in ("1Y", "5Y", "10Y")]
    table = pd.DataFrame(yields, pd.Index(DATES, name="date"), columns)
    return table.assign(**{"spot/ACME": 100 * np.exp(0.01 * walks[:, 3])}).round(8)


def history_job(folder, scenarios=HISTORICAL, levels=None, files=None, date=TODAY, market="", portfolio=""):
    config = CONFIG.format(date=date, scenarios=scenarios, market=market, portfolio=portfolio)
    levels = history() if levels is None else levels
    own = {"job.toml": config, "portfolio.csv": PORTFOLIO, "history.csv": levels.to_csv()}
    return write_job(folder, own | (files or {}))
