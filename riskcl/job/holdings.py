"""Reading the files of [portfolio]."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.config.root import Config
from riskcl.config.table_file import TableFile
from riskcl.errors import Faults
from riskcl.instruments.portfolio import Holdings
from riskcl.io.tables.reading import read_table
from riskcl.job.plugins import load_plugins
from riskcl.market.factors import name_of
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table


def read_holdings(config: Config, faults: Faults) -> Holdings:
    """Tries every file before it raises, so that one error names all that cannot be read."""
    portfolio, cube = config.portfolio, config.output.cube
    labels = [*config.output.group_labels, *portfolio.labels, *(cube if isinstance(cube, dict) else ())]
    labels += ["netting_set"] if config.exposure else []
    files, side_files = [_keeping(labels, file) for file in portfolio.files], portfolio.side_tables
    unreadable, tables = Faults(), []
    with unreadable.collecting():
        load_plugins(portfolio.plugins)
    for file in (*files, *side_files.values()):
        with unreadable.collecting():
            tables.append(read_table(file, faults))
    unreadable.raise_if_any()
    side_tables = dict(zip(side_files, tables[len(files) :], strict=True))
    if "fits" in side_tables:
        _require_compounding(side_tables["fits"], config)
    return Holdings(tables[: len(files)], side_tables, list(dict.fromkeys(labels)), portfolio.ignore_columns)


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
