"""The books of the example jobs, each with the market that it needs."""

from __future__ import annotations

import importlib
import pkgutil
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskcl.arrays import owners, places, starts_of
from riskcl.examples import credit, issuers, samples, world
from riskcl.examples.world import Sampler, Sampling

_CURVES = [f"CURVE{number}" for number in range(8)]
_BONDS_AN_ISSUER = 10
_DEMO_FAMILIES = ("bonds", "holdings", "options", "swaps")
_INSURER_SETTINGS = f"""\
copula = "student_t"
degrees_of_freedom = 8
factors."spot/*" = {{ mean = 0.04, distribution = "student_t", degrees_of_freedom = 5 }}
factors."fx/*" = {{ distribution = "student_t", degrees_of_freedom = 6 }}
factors."spread/*" = {{ shocks = "relative", shift = "50bp" }}

[market.factors."rate/*".extrapolation]
method = "smith_wilson"
last_liquid_point = "20Y"
ultimate_forward_rate = "3.3%"
alpha = 0.12

{credit.SECTION}[horizon]
period = "1Y"
"""
_INSURER_OUTPUT = """\
keep = "measures"
modules.Rates = ["rate/*", "inflation/*"]
modules.Spread = ["spread/*", "hazard/*"]
modules.Default = ["credit"]
modules.Equity = ["spot/*", "dividend/*"]
modules.Currency = ["fx/*"]
modules.Volatility = ["vol/*"]
modules.Insurance = ["driver/*"]
"""
# The ratings that share each spread curve of `mixed`, in proportion.
_FINER_RATINGS = {
    "AA": ["AAA", "AA", "AA"],
    "A": ["A"],
    "BBB": ["BBB"],
    "HY": ["BB"] * 6 + ["B"] * 3 + ["CCC"],
}
_LISTED_ISSUERS = {"EQ8": "CORP00", "EQ9": "CORP01"}  # the other shares stand for indices


@dataclass(frozen=True)
class ExampleBook:
    portfolio: pd.DataFrame
    levels: dict[str, float]
    drivers: Collection[str] = ()
    side_tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    loadings: pd.DataFrame | None = None  # of the levels that the covariance leaves out
    output: str = ""  # more lines of [output]
    settings: str = ""  # more lines of [scenarios], and then whole sections
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # that those name, by file
    deviations: dict[str, float] = field(default_factory=dict)  # by kind, where they are not the usual
    books: int = 20


def _on_eight_curves(
    sampling: Sampling, columns: Mapping[str, object], **side_tables: pd.DataFrame
) -> ExampleBook:
    levels: dict[str, float] = {}
    for number, name in enumerate(_CURVES):
        levels |= world.rate_curve(name, 0.01 + 0.004 * number)
    portfolio = pd.DataFrame({"id": sampling.ids, **columns, "discount_curve": sampling.choice(_CURVES)})
    return ExampleBook(portfolio, levels, side_tables=side_tables)


def bonds(sampling: Sampling) -> ExampleBook:
    columns = {
        "type": "bond",
        "quantity": sampling.amounts(np.full(len(sampling), "USD")),
        "maturity": sampling.dates(1, 30),
        "coupon": sampling.uniform(0.005, 0.07),
        "frequency": sampling.random.choice([1, 2, 4, 12], len(sampling), p=[0.2, 0.5, 0.2, 0.1]),
    }
    return _on_eight_curves(sampling, columns)


def corporates(sampling: Sampling) -> ExampleBook:
    """`bonds`, with ten to an issuer. Each issuer has a spread curve of its own, over one base curve."""
    book = bonds(sampling)
    table = issuers.sample(-(-len(sampling) // _BONDS_AN_ISSUER), _CURVES, sampling.random)
    held = table.iloc[sampling.random.permutation(len(sampling)) // _BONDS_AN_ISSUER].reset_index(drop=True)
    levels, loadings = issuers.spread_curves(table)
    return replace(
        book,
        portfolio=book.portfolio.assign(
            discount_curve=held["curve"], spread_curve=held["issuer"], issuer=held["issuer"]
        ),
        levels=book.levels | levels,
        drivers=issuers.DRIVERS,
        loadings=loadings,
        output='also_by = [["issuer"]]\nkeep = "measures"\n',
    )


def curves(sampling: Sampling) -> ExampleBook:
    """Run-offs of 100 to 2,400 payments, over 10 to 100 years."""
    random, counts = sampling.random, sampling.random.integers(100, 2401, len(sampling))
    owner = owners(starts_of(counts))
    elapsed = (places(counts) + random.uniform(0.1, 1, len(owner))) / counts[owner]
    cashflows = pd.DataFrame(
        {
            "id": pd.Categorical.from_codes(owner, sampling.ids),
            "time": elapsed * sampling.uniform(10, 100)[owner],
            "amount": (random.uniform(-100, 1000, len(owner)) * (1.2 - elapsed)).round(2),
        }
    )
    return _on_eight_curves(
        sampling, {"type": "cashflows", "quantity": sampling.uniform(1, 20, 0)}, cashflows=cashflows
    )


def options(sampling: Sampling) -> ExampleBook:
    """European options, all in dollars."""
    underlying = sampling.choice(world.EQUITIES)
    portfolio = pd.DataFrame(
        {
            "id": sampling.ids,
            "type": "option",
            "quantity": sampling.amounts(np.full(len(sampling), "USD"), 1e4),
            "underlying": underlying,
            "put_call": sampling.choice(["put", "call"]),
            "strike": (world.look_up(world.SPOTS, underlying) * sampling.uniform(0.7, 1.3)).round(2),
            "expiry": sampling.dates(0.02, 3),
        }
    )
    names = {"USD", *world.EQUITIES}
    levels = {
        factor: level for factor, level in world.market_levels().items() if factor.split("/")[1] in names
    }
    return ExampleBook(portfolio, levels)


def _sampled(sampling: Sampling, families: Collection[str]) -> ExampleBook:
    modules = (importlib.import_module(f"{samples.__name__}.{family}") for family in sorted(families))
    return sampled(sampling, [pair for module in modules for pair in module.SAMPLERS])


def sampled(sampling: Sampling, samplers: list[tuple[float, Sampler]]) -> ExampleBook:
    """Each sampler takes its share of the book, and at least one trade where there are enough."""
    shares = np.cumsum([share for share, _ in samplers])
    spare = max(len(sampling) - len(samplers), 0)
    stops = np.arange(1, len(samplers) + 1) + np.rint(spare * shares / shares[-1]).astype(int)
    rows = []
    sides: dict[str, list[pd.DataFrame]] = {}
    for (_, sampler), ids in zip(samplers, np.split(sampling.ids, stops[:-1]), strict=True):
        if len(ids):
            sample = sampler(Sampling(ids, sampling.random))
            rows.append(pd.DataFrame({"id": ids, **sample.columns}))
            for name, table in sample.side_tables.items():
                sides.setdefault(name, []).append(table)
    side_tables = {name: pd.concat(tables, ignore_index=True) for name, tables in sides.items()}
    if "fixings" in side_tables:
        side_tables["fixings"] = side_tables["fixings"].drop_duplicates(["index", "date"])
    return ExampleBook(pd.concat(rows, ignore_index=True), world.market_levels(), world.DRIVERS, side_tables)


def mixed(sampling: Sampling) -> ExampleBook:
    return _sampled(sampling, [module.name for module in pkgutil.iter_modules(samples.__path__)])


def insurer(sampling: Sampling) -> ExampleBook:
    """`mixed`, with an issuer to every ten holdings. They owe the bonds that have a spread curve."""
    book, random = mixed(sampling), sampling.random
    held = book.portfolio.reindex(columns=book.portfolio.columns.union(["issuer", "underlying"], sort=False))
    held = held.astype({"issuer": object})
    count = max(len(sampling) // _BONDS_AN_ISSUER, len(world.ISSUERS))
    names = np.array([f"CORP{number:02}" for number in random.permutation(count)], object)
    owed = held[held["spread_curve"].isin(_FINER_RATINGS)].sort_values(["currency", "spread_curve"])
    issuer, ratings = np.arange(len(owed)) * count // max(len(owed), 1), np.full(count, "BBB", object)
    ratings[issuer] = [random.choice(_FINER_RATINGS[curve]) for curve in owed["spread_curve"]]
    held.loc[owed.index, "issuer"], held.loc[owed.index, "spread_curve"] = names[issuer], ratings[issuer]
    held["issuer"] = held["issuer"].fillna(held["underlying"].map(_LISTED_ISSUERS))
    levels = {
        factor: level
        for factor, level in book.levels.items()
        if not re.fullmatch(r"spread/.*|rate/.*/[35]0Y", factor)
    }
    return replace(
        book,
        portfolio=held,
        levels=levels | credit.spread_levels(),
        drivers=(*book.drivers, *credit.DRIVERS),
        output=_INSURER_OUTPUT,
        settings=_INSURER_SETTINGS,
        tables=credit.tables(names, ratings, "spot/EQ0", random),
        deviations={"spread": 0.25},
        books=min(count, 200),
    )


def demo(sampling: Sampling) -> ExampleBook:
    present = {module.name for module in pkgutil.iter_modules(samples.__path__)}
    return _sampled(sampling, present.intersection(_DEMO_FAMILIES))


BOOKS: dict[str, Callable[[Sampling], ExampleBook]] = {
    book.__name__: book for book in (demo, bonds, corporates, curves, options, mixed, insurer)
}
