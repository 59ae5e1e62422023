"""Reading the files of [portfolio]."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from riskcl.config.root import Config
from riskcl.config.table_file import TableFile
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings
from riskcl.io.tables.reading import read_table
from riskcl.job.plugins import load_plugins
from riskcl.job.securities import Masters, joined, require_keys
from riskcl.market.factors import name_of
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table


def read_holdings(config: Config, faults: Faults) -> Holdings:
    """Tries every file before it raises, so that one error names all that cannot be read."""
    portfolio, labels, unreadable = config.portfolio, _labels(config), Faults()

    def read(files: Iterable[TableFile]) -> list[Table]:
        tables = []
        for file in files:
            with unreadable.collecting():
                tables.append(read_table(file, faults))
        return tables

    with unreadable.collecting():
        load_plugins(portfolio.plugins)
    tables = read(_keeping(labels, file) for file in portfolio.files)
    sides, fixings = read(portfolio.side_tables.values()), read(portfolio.fixings)
    with unreadable.collecting():
        masters = read_terms(config, faults)
    unreadable.raise_if_any()
    side_tables = dict(zip(portfolio.side_tables, sides, strict=True))
    if "fits" in side_tables:
        _require_compounding(side_tables["fits"], config)
    require_keys(tables, masters)
    holdings = Holdings(tables, side_tables, labels, portfolio.ignore_columns, fixings=fixings)
    return joined(holdings, masters, portfolio.id_columns)


def read_terms(config: Config, faults: Faults) -> Masters:
    return [(file, read_table(_keeping(_labels(config), file), faults)) for file in config.portfolio.terms]


def _labels(config: Config) -> list[str]:
    portfolio, cube = config.portfolio, config.output.cube
    labels = [*config.output.group_labels, *portfolio.labels, *(cube if isinstance(cube, dict) else ())]
    labels += ["netting_set"] if config.exposure else []
    return list(dict.fromkeys([*labels, *portfolio.key_columns]))


def _require_compounding(fits: Table, config: Config) -> None:
    """A level that was copied from the market's quotes would otherwise pass for a continuous zero rate."""
    codes, texts = fits.distinct("factor")
    quoted = [config.market.settings(name_of(text)).convention for text in texts]
    is_plain = [own.quotes == "zero_rate" and own.compounding in (None, "continuous") for own in quoted]
    fits.reject(
        ~np.array(is_plain, bool)[codes] & fits.filled("level") & ~fits.filled("compounding"),
        "level",
        "is of a curve that the market does not quote as continuous zero rates; give a zero rate, and say how"
        " it is compounded in a column compounding",
    )


def _keeping(labels: Sequence[str], file: TableFile) -> TableFile:
    """A column that is mapped to a term may also be a label, under its own name."""
    sources = list(file.columns.values())
    kept = {each: each for each in labels if find_name(each, sources) and not find_name(each, file.columns)}
    return file.model_copy(update={"columns": file.columns | kept})
