"""Jobs that differ in their market and their scenarios, loaded without a run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from riskcl import InputError
from riskcl.config.root import load_config
from riskcl.errors import Faults
from riskcl.io.market.market_files import read_market
from riskcl.job.loading import load_job
from riskcl.job.scenarios.sources import open_scenarios
from riskcl.kernels.device.choice import choose_devices
from riskcl.market.coverage import check_coverage
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings

TODAY = np.datetime64("2025-06-30")
ANY_STRESS = '[scenarios]\nsource = "stress"\nstresses.any = { "driver/any" = 1 }\n'


def quotes_csv(quotes):
    return "factor,value\n" + "".join(f"{factor},{value}\n" for factor, value in quotes.items())


def write_config(folder, sections, today=TODAY, currency="USD", **tables):
    """Each table, as text or as a DataFrame, is written to <its keyword>.csv."""
    for name, table in {"portfolio": "id,type,quantity\ncash,cash,1\n", **tables}.items():
        text = table if isinstance(table, str) else table.to_csv(index=False)
        (Path(folder) / f"{name}.csv").write_text(text)
    portfolio = "" if "[portfolio]" in sections else '[portfolio]\nfile = "portfolio.csv"\n'
    scenarios = "" if "[scenarios]" in sections else ANY_STRESS
    path = Path(folder) / "job.toml"
    path.write_text(f'valuation_date = {today}\ncurrency = "{currency}"\n{portfolio}{sections}\n{scenarios}')
    return path


def load(folder, sections, **options):
    """The market and the scenarios, with their names checked against each other."""
    config, faults = load_config(write_config(folder, sections, **options)), Faults()
    market = read_market(config, faults)
    source = open_scenarios(config, market, faults)
    check_coverage(source.columns, source.name, market, {}, config.scenarios.rules, faults, source.locate)
    faults.raise_if_any()
    return market, source


def shocks_of(source):
    return pd.DataFrame(source.block(0, source.count), source.labels, list(source.columns))


def refusal(folder, sections, **options):
    with pytest.raises(InputError) as raised:
        shocks_of(load(folder, sections, **options)[1])
    return str(raised.value)


def job_of(config):
    return load_job(load_config(config))


def pnl_of(config, precision="double"):
    """Scenario x instrument, as a run would price it."""
    job = job_of(config)
    book, device = job.portfolio.book, choose_devices("auto", precision)[0]
    pricer = Pricer(device, book, job.coverage.layout, None, Settings(precision))
    return pricer.price(job.scenarios.block(0, job.scenarios.count), np.arange(len(book))).cube.T
