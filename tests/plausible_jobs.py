"""A small market, for jobs whose input is doubtful."""

import re

import numpy as np
import pandas as pd

from tests.market_jobs import job_of, quotes_csv, write_config

LEVELS = {"rate/USD": 0.04, "rate/USD-SOFR": 0.04, "spread/BBB": 0.012, "spot/A": 100, "spot/B": 50}
LEVELS |= {"fx/EURUSD": 1.1, "vol/A": 0.2}
MARKET = '[market]\nfile = "market.csv"\n'
MEDIAN = "\n[output]\nconfidence = [0.5]\n"
FROM_FILE = MARKET + '[scenarios]\nfile = "scenarios.csv"\n'
HISTORICAL = '[[market.history]]\nfile = "history.csv"\n[scenarios]\nsource = "historical"\n'
NORMALS = np.random.default_rng(1).standard_normal(250)


def job(folder, sections, **tables):
    return job_of(write_config(folder, sections + MEDIAN, **{"market": quotes_csv(LEVELS), **tables}))


def advice(key, message):
    """The setting that a message advises, as a line of a config."""
    return re.search(rf"{key} = (\{{.*?\}}|\[.*?\])", str(message))[0] + "\n"


def daily(**columns):
    frame = pd.DataFrame({name.replace("_", "/"): values for name, values in columns.items()})
    return frame.assign(date=pd.bdate_range(end="2025-06-30", periods=len(frame)).date)
