"""Writing an example job to a folder."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from riskcl.errors import InputError, listing
from riskcl.examples import exposure, history
from riskcl.examples.books import BOOKS
from riskcl.examples.covariance import covariance_table
from riskcl.examples.world import VALUATION_DATE, Sampling
from riskcl.io.hashes import file_hash

_SEED = 2025
_FULL_SIZE, _DEMO_SIZE = (20_000, 2_000_000), (200, 20_000)  # instruments, scenarios
_WRITTEN = ".example"  # holds the checksums of the files
_LARGEST_CSV = 1_000_000  # rows; longer tables are Parquet

_CONFIG = """\
# The {name} example. Its trades and its market are invented.
valuation_date = {date}
currency = "USD"

[portfolio]
{portfolio}

[market]
file = "market.csv"

"""
_MONTE_CARLO = """\
[scenarios]
source = "monte_carlo"
count = {count:_}
seed = 1
draws = "by_name"
covariance = "covariance.csv"
{settings}
[output]
file = "results.h5"
group_by = ["book"]
{output}confidence = [0.975, 0.995]
"""


def write_example(
    name: str,
    folder: Path,
    instruments: int | None = None,
    scenarios: int | None = None,
    warn: Callable[[list[str]], None] = lambda warnings: None,
    *,
    with_history: bool = False,
) -> Path:
    """Gives the path of the config. It replaces an earlier example, and keeps any edited file of that."""
    held, with_history = ("demo", True) if name == "backtest" else (name, with_history)
    default_instruments, default_scenarios = _DEMO_SIZE if held == "demo" else _FULL_SIZE
    count = instruments or default_instruments
    ids = np.array([f"{number:06}" for number in range(count)], object)
    sampling = Sampling(ids, np.random.default_rng(_SEED))
    book, sections = (BOOKS | {"exposure": exposure.exposure})[held](sampling), _MONTE_CARLO
    if name == "exposure":
        sections, default_scenarios = exposure.SECTIONS, exposure.PATHS
    if with_history:
        sections, default_scenarios = history.SECTIONS, history.WINDOW
    scenarios = scenarios or default_scenarios
    books = (
        ["Hedges", "Life", "Pensions", "Treasury"]
        if held == "demo"
        else [f"Book {n:0{len(str(book.books))}}" for n in range(1, book.books + 1)]
    )
    book.portfolio.insert(2, "book", sampling.choice(books))

    names = {"file": "portfolio.csv"}
    for key, table in book.side_tables.items():
        names[key] = f"{key}.parquet" if name == "curves" or len(table) > _LARGEST_CSV else f"{key}.csv"
    further = set(() if book.loadings is None else book.loadings["factor"])
    common = [factor for factor in (*book.levels, *book.drivers) if factor not in further]
    tables = {
        **dict(zip(names.values(), [book.portfolio, *book.side_tables.values()], strict=True)),
        "market.csv": pd.DataFrame(book.levels.items(), columns=["factor", "value"]),
        **book.tables,
    }
    if "covariance" in sections:
        tables["covariance.csv"] = covariance_table(common, book.deviations).reset_index()
    if with_history:
        covariance = covariance_table(common, book.deviations)
        tables["history.csv"] = history.history_table(book.levels, covariance, scenarios)
        if fixings := names.get("fixings"):
            tables[fixings] = history.with_earlier_fixings(tables[fixings])
    if book.loadings is not None:
        tables["loadings.csv"] = book.loadings
    config = folder / "job.toml"
    _refuse_to_overwrite(config, [folder / file for file in tables])
    folder.mkdir(parents=True, exist_ok=True)
    warn(list(_keep_edits(folder, [config.name, *tables])))
    keys = "\n".join(f'{key} = "{file}"' for key, file in names.items())
    keys += '\nlabels = ["book"]' * ("group_by" not in sections)
    config.write_text(
        (_CONFIG + sections).format(
            name=name,
            date=VALUATION_DATE,
            portfolio=keys,
            count=scenarios,
            settings='loadings = "loadings.csv"\n' * bool(further) + book.settings,
            output=book.output,
        )
    )
    for file, table in tables.items():
        if file.endswith(".parquet"):
            table.to_parquet(folder / file, index=False)
        else:
            table.to_csv(folder / file, index=False, float_format="%.12g")
    (folder / _WRITTEN).write_text(" ".join(file_hash(folder / file) for file in (config.name, *tables)))
    return config


def _keep_edits(folder: Path, files: list[str]) -> Iterator[str]:
    """Rename the files that are not as an earlier example left them, and say so."""
    written = (folder / _WRITTEN).read_text().split() if (folder / _WRITTEN).exists() else []
    for path in (folder / file for file in files):
        if path.exists() and file_hash(path) not in written:
            names = (path.with_stem(f"{path.stem}-edited-{number}") for number in itertools.count(1))
            kept = path.rename(next(name for name in names if not name.exists()))
            yield f"{path} may have been changed, and is kept as {kept}"


def _refuse_to_overwrite(config: Path, tables: list[Path]) -> None:
    is_example = (
        config.is_file() and b"example. Its trades and its market are invented" in config.read_bytes()
    )
    if not is_example and (existing := [path for path in (config, *tables) if path.exists()]):
        raise InputError(f"{listing(existing)} would be overwritten; choose another folder")
