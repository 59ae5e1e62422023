"""Small jobs with issuers."""

from dataclasses import replace

import numpy as np
import pandas as pd

from riskcl.config.root import load_config
from riskcl.job.loading import load_job
from riskcl.kernels.credit import outcomes
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.draws import numbered
from riskcl.pricing.pricer import Pricer
from tests.jobs import write_job

HEAD = """
valuation_date = 2025-06-30
currency = "USD"
[portfolio]
file = "portfolio.csv"
ignore_columns = ["book"]
[market]
file = "market.csv"
[credit]
issuers = "issuers.csv"
transitions = "transitions.csv"
"""
DRAWN = """
[scenarios]
source = "monte_carlo"
count = 2000
seed = 7
covariance = "covariance.csv"
unshocked = ["*"]
"""
FILES = {
    "portfolio.csv": """id,type,book,quantity,issuer,spread_curve,maturity,coupon,underlying
long,bond,Bonds,1e6,ACME,BBB,2035-06-30,0.05,
short,bond,Bonds,2e6,ACME,BBB,2027-06-30,0.04,
junk,bond,Bonds,1e6,BOLT,B,2030-06-30,0.08,
state,bond,Bonds,3e6,,,2032-06-30,0.03,
share,spot,Shares,1e4,BOLT,,,,BOLT
""",
    "market.csv": """factor,value
rate/USD,0.04
spread/A,0.005
spread/BBB,0.012
spread/B,0.05
spot/BOLT,40
""",
    "issuers.csv": """issuer,rating,recovery,recovery_deviation,driver/economy
ACME,BBB,40%,20%,0.5
BOLT,B,0.3,,0.6
""",
    "transitions.csv": "rating,A,BBB,B,D\nA,90,8,1.5,0.5\nBBB,6,80,10,4\nB,1,9,80,10\n",
    "covariance.csv": """factor,driver/economy,rate/USD,spread/B,spot/BOLT
driver/economy,1,0.002,-0.005,0.1
rate/USD,0.002,1e-4,0,0
spread/B,-0.005,0,1e-4,0
spot/BOLT,0.1,0,0,0.04
""",
}


def write(folder, rest=DRAWN, head=HEAD, **files):
    """`rest` follows the keys of [credit]. `files` are text or DataFrames, by their names without .csv."""
    own = {
        f"{name}.csv": each.to_csv(index=False) if isinstance(each, pd.DataFrame) else each
        for name, each in files.items()
    }
    return write_job(folder, {"job.toml": head + rest, **FILES, **own})


def job_of(folder, rest=DRAWN, head=HEAD, **files):
    return load_job(load_config(write(folder, rest, head, **files)))


def everything(job):
    return numbered(job.scenarios.block(0, job.scenarios.count), np.arange(job.scenarios.count))


def ratings_and_recoveries(job, **device):
    """Each scenario x issuer."""
    credit = job.portfolio.book.credit
    return outcomes(
        replace(choose_devices("auto")[0], **device),
        "single",
        credit,
        everything(job),
        np.arange(len(credit.issuers)),
    )


def total_pnl(job):
    pricer = Pricer(choose_devices("auto")[0], job.portfolio.book, job.coverage.layout)
    return pricer.price(everything(job)).sums[-1]
