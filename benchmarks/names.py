"""Device time of each product on a few issuers or underlyings, and on thousands."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.bench import Bench
from benchmarks.device import warm_pricer
from riskcl.arrays import in_threads
from riskcl.examples import books, issuers
from riskcl.examples.samples.credit import credit_default_swaps
from riskcl.examples.samples.swaps import rate_fixings
from riskcl.examples.world import Sampling
from riskcl.examples.write import write_example

# Each one's share of the instruments. An ISDA swap has about 350 payments, which take long to prepare.
_PRODUCTS = {"bonds": 1, "floaters": 1, "midpoint CDS": 1, "ISDA CDS": 0.2, "options": 1}
_FEW, _TO_A_NAME = 8, 10  # names; instruments
_LONGEST_REPEAT = 0.05  # seconds: each job runs as many tiles as fit in this, and at least one


def many_names(bench: Bench) -> None:
    cases = [
        (product, size, count)
        for product, share in _PRODUCTS.items()
        for size in [math.ceil(share * bench.instruments)]
        for count in (_FEW, max(size // _TO_A_NAME, _FEW + 1))
    ]
    jobs = in_threads(lambda case: bench.job(_write(bench, *case)), cases)
    for (product, size, count), job in zip(cases, jobs, strict=True):
        measure, fraction = warm_pricer(bench, job, True, _LONGEST_REPEAT)
        seconds, few = bench.median(measure), bench.figures.get(f"{size:,} {product}: {_FEW} names")
        remark = f"ran {fraction:.2g} of the job" + (f"; {seconds / few:.1f} x {_FEW} names" if few else "")
        bench.report(f"{size:,} {product}: {count:,} names", seconds, "s", remark)


def _write(bench: Bench, product: str, size: int, count: int) -> Path:
    """The `corporates` example's rates and drivers, with another book and its names' factors."""
    folder = bench.folder / f"{product}-{count}"
    config = write_example("corporates", folder, 1, bench.scenarios)
    text = re.sub(r"(also_by|keep) = .*\n", "", config.read_text())
    config.write_text(text.replace("[portfolio]\n", '[portfolio]\nfixings = "fixings.csv"\n'))
    rates = pd.read_csv(folder / "market.csv").query("factor.str.startswith('rate/')", engine="python")

    sampling = Sampling(np.arange(size).astype(str), np.random.default_rng(0))
    names = issuers.sample(count, rates["factor"].str.split("/").str[1].unique().tolist(), sampling.random)
    held = names.iloc[sampling.random.permutation(len(sampling)) % count].reset_index(drop=True)
    book = _trades(product, sampling, held).assign(
        id=sampling.ids, book=sampling.choice([f"B{n}" for n in range(20)]), discount_curve=held["curve"]
    )
    levels, loadings = issuers.spread_curves(names)
    loadings.insert(1, "value", list(levels.values()))
    if "CDS" in product:
        loadings["factor"] = loadings["factor"].str.replace("spread/", "hazard/")
    elif product == "options":
        spots, vols = ({"factor": f"{kind}/" + names["issuer"], "specific": 0.12} for kind in ("spot", "vol"))
        spots, vols = (
            spots | {"value": 100, "driver/credit": -0.1},
            vols | {"value": 0.2, "driver/credit": 0.1},
        )
        loadings = pd.concat([pd.DataFrame(spots), pd.DataFrame(vols)])
    market = pd.concat([rates, loadings[["factor", "value"]]])
    tables = {"portfolio": book, "market": market, "loadings": loadings.drop(columns="value")}
    for name, table in {**tables, "fixings": rate_fixings()}.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return config


def _trades(product: str, sampling: Sampling, held: pd.DataFrame) -> pd.DataFrame:
    """Floaters and CDS pay quarterly for up to ten years. Only the CDS have common dates."""
    if product == "options":
        strike = sampling.uniform(70, 130)
        return books.options(sampling).portfolio.assign(underlying=held["issuer"], strike=strike)
    if "CDS" in product:
        swaps, model = pd.DataFrame(credit_default_swaps(sampling).columns), product.split()[0].lower()
        return swaps.assign(currency="USD", issuer=held["issuer"], cds_model=model)
    bonds = books.bonds(sampling).portfolio.assign(spread_curve=held["issuer"])
    if product == "bonds":
        return bonds
    return bonds.rename(columns={"coupon": "margin"}).assign(
        type="floating_rate_note",
        maturity=sampling.dates(0.5, 10),
        frequency=4,
        index="USD-3M",
        projection_curve=held["curve"],
    )
