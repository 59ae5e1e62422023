"""The market of [market] on any date of its history."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from riskcl.config.root import Config
from riskcl.errors import Faults, InputError, listing
from riskcl.io.market.histories import read_history
from riskcl.io.market.market_files import settled_market
from riskcl.io.tables.reading import read_table
from riskcl.market.dates import DAY
from riskcl.market.factors import spellings
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import Quotes, key_for
from riskcl.market.quoting.quotes import table_quotes
from riskcl.scenarios.windows import LONGEST_CLOSURE, filled_on
from riskcl.tabular.table import Table


@dataclass(frozen=True)
class MarketSeries:
    """The history overrides the files. A name that it lacks keeps the files' quotes at their tenors."""

    history: History
    tables: list[Table]  # none, if the history has all their names

    def on(self, config: Config, gaps: str, faults: Faults) -> tuple[Market, History]:
        """As of the config's valuation date, with the history's tenors counted from there."""
        date = np.datetime64(config.valuation_date, "D")
        history, dates = self.history.as_of(date), np.array([date])
        if history.on(dates).gaps.all():
            raise InputError(f"{history.name}: has no values on {date}")
        patterns, quoted, today = (
            dict.fromkeys(config.scenarios.ignore),
            history.on(dates),
            filled_on(history, dates, gaps),
        )
        # A name that is not quoted then, such as a former currency, is left out if `ignore` matches it.
        absent = {
            name
            for name, own in today.quotes.items()
            if np.isnan(own.values).all() and key_for(name, patterns)
        }
        quoted, today = (each.of_names(lambda name: name not in absent) for each in (quoted, today))
        if today.gaps.any():
            lacking = listing(np.array(today.columns)[today.gaps[0]], 4)
            raise InputError(f"{history.name}: has no value of {lacking} on {date}")
        if is_filled := quoted.gaps.any():
            filled = listing(np.array(quoted.columns)[quoted.gaps[0]], 4)
            faults.warn(f"{history.name}: has no value of {filled}, which the rule {gaps!r} filled")
        today.judge(date - int(is_filled and gaps == "previous") * LONGEST_CLOSURE * DAY, date, faults)
        judged = Faults()  # their warnings were given when they were read
        files = _file_quotes(config, [replace(table, faults=judged) for table in self.tables])
        judged.raise_if_any()
        quotes = {name: own for name, own in files.items() if today.quotes.keys().isdisjoint(spellings(name))}
        quotes |= today.quotes
        return settled_market(config, quotes, {*quotes, *history.quotes}, faults), history


def read_market_series(config: Config, faults: Faults) -> MarketSeries:
    history, tables = read_history(config), [read_table(table, Faults()) for table in config.market.files]
    files = _file_quotes(config, tables)
    if held := [name for name in files if history.quotes.keys().isdisjoint(spellings(name))]:
        faults.warn(
            f"the history lacks {listing(held, 20)}, so these are held at their levels in [market] file"
        )
    if coarse := [
        name for name, own in files.items() if len(history.quotes.get(name, own).factors) < len(own.factors)
    ]:
        faults.warn(
            f"the history has fewer points of {listing(coarse)} than [market] file, which it overrides"
        )
    return MarketSeries(history, tables if held or config.scenarios.ignore else [])


def _file_quotes(config: Config, tables: list[Table]) -> dict[str, Quotes]:
    convention_of = cache(lambda name: config.market.settings(name).convention)
    return table_quotes(tables, np.datetime64(config.valuation_date, "D"), convention_of)
