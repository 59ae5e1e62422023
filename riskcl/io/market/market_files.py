"""Reading the files of [market]."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from riskcl.config.root import Config
from riskcl.errors import Faults, InputError, listing
from riskcl.io.market.histories import read_history
from riskcl.io.tables.reading import read_table
from riskcl.market.conventions import Quotes, check_settings, key_for
from riskcl.market.factors import spellings
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.market.quotes import market_of, table_quotes


def read_market(config: Config, faults: Faults) -> Market:
    """The histories give, from the valuation date's row, each name that the files do not."""
    section, today = config.market, np.datetime64(config.valuation_date, "D")
    conventions = {key: settings.convention for key, settings in section.factors.items()}
    quotes = table_quotes([read_table(table, faults) for table in section.files], today, conventions)
    names = set(quotes)
    if section.history:
        history = read_history(config)
        names |= set(history.quotes)
        lacking = history.of_names(lambda name: quotes.keys().isdisjoint(spellings(name)))
        quotes |= _todays_quotes(lacking, config.scenarios.ignore)
    check_settings("[market.factors]", conventions, names, faults)
    return market_of(quotes, today, faults)


def _todays_quotes(history: History, ignore: Collection[str]) -> dict[str, Quotes]:
    """A name that is no longer quoted, such as a former currency, is left out if `ignore` matches it."""
    date, patterns = history.valuation_date, dict.fromkeys(ignore)
    today = history.on(np.array([date]))
    today = today.of_names(
        lambda name: not (key_for(name, patterns) and np.isnan(today.quotes[name].values).all())
    )
    if not today.quotes or not today.gaps.any():
        return dict(today.quotes)
    if date not in history.dates:
        after = np.searchsorted(history.dates, date)
        nearest = " and ".join(map(str, history.dates[max(after - 1, 0) : after + 1]))
        raise InputError(
            f"{history.name}: has no row for the valuation date, {date}; the nearest are {nearest}. Change"
            f" the date, or give {listing(today.quotes)} in [market] file"
        )
    raise InputError(
        f"{history.name}: on the valuation date, {date}, there is no value of"
        f" {listing(np.array(today.columns)[today.gaps[0]])}; give that name in [market] file, or leave out"
        " the column"
    )
