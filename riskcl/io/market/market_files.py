"""Reading the files of [market]."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from riskcl.config.market import MarketConfig
from riskcl.config.root import Config
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.market.histories import read_history
from riskcl.io.tables.reading import read_table
from riskcl.market.extrapolation.fit import Extrapolation, extrapolated
from riskcl.market.factors import CURVE_KINDS, inverse_pair, kind_of, name_of, spellings
from riskcl.market.history import History
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import Convention, Conventions, Quotes, check_settings, key_for
from riskcl.market.quoting.quotes import market_of, table_quotes


def read_market(config: Config, faults: Faults) -> Market:
    """The histories give, from the valuation date's row, each name that the files do not."""
    section, today = config.market, np.datetime64(config.valuation_date, "D")
    tables = [read_table(table, faults) for table in section.files]
    quotes = table_quotes(tables, today, _conventions(section))
    names = set(quotes)
    if section.history:
        history = read_history(config)
        names |= set(history.quotes)
        lacking = history.of_names(lambda name: quotes.keys().isdisjoint(spellings(name)))
        lacking.judge(today, today, faults)
        quotes |= _todays_quotes(lacking, config.scenarios.ignore)
    return settled_market(config, quotes, names, faults)


def settled_market(
    config: Config, quotes: Mapping[str, Quotes], names: Collection[str], faults: Faults
) -> Market:
    """The market of the valuation date's quotes. `names` are all those that [market.factors] may speak of."""
    section, today = config.market, np.datetime64(config.valuation_date, "D")
    check_settings("[market.factors]", section.factors, _conventions(section), names, faults)
    market = _extrapolated_market(section, quotes, today, faults)
    return replace(
        market, follows=_followers(section, market, faults), shock_rules=config.scenarios.shock_rules
    )


def _conventions(section: MarketConfig) -> Conventions:
    """Thousands of names share a few entries, each of which is converted once."""
    converted: dict[int, tuple[object, Convention]] = {}  # with the entry, so that its id stays its own

    def convention_of(name: str) -> Convention:
        if id(settings := section.settings(name)) not in converted:
            converted[id(settings)] = settings, settings.convention
        return converted[id(settings)][1]

    return convention_of


def _extrapolated_market(
    section: MarketConfig, quotes: Mapping[str, Quotes], today: np.datetime64, faults: Faults
) -> Market:
    quotes, settings = dict(quotes), {}
    for name in quotes if any(each.extrapolation for each in section.factors.values()) else ():
        if (keys := section.settings(name).extrapolation) is None:
            continue
        kind = quotes[name].convention.quotes
        if kind_of(name) not in ("rate", "inflation"):
            faults.add(
                f"[market.factors]: {name} is no rate/ or inflation/ curve, so it takes no extrapolation"
            )
        elif keys.credit_risk_adjustment and kind in ("discount_factor", "forward_points"):
            faults.add(f"[market.factors]: {name} has {kind} quotes, which take no credit_risk_adjustment")
        else:
            settings[name] = Extrapolation(**dict(keys))
            quotes[name] = replace(quotes[name], values=quotes[name].values - keys.credit_risk_adjustment)
    market = market_of(quotes, today, faults)
    levels = dict(market.levels)
    for name, own in settings.items():
        try:
            levels[name] = extrapolated(quotes[name], own, market, faults)
        except ValueError as error:
            faults.add(f"[market] {name}: cannot be extrapolated, since it {error}")
    return replace(market, levels=levels)


def _followers(section: MarketConfig, market: Market, faults: Faults) -> dict[str, str]:
    """A pattern may match the very name that is followed, which then follows nothing."""
    follows, entries = {}, {key: each for key, each in section.factors.items() if each.follows}
    for name in market.levels if entries else ():
        if (written := section.settings(name).follows) is None:
            continue
        key = key_for(name, {key: None for key, each in entries.items() if each.follows == written}) or name
        place, leader = f"[market.factors], {key!r}: follows = {written!r}", name_of(written)
        if leader in spellings(name) and key not in spellings(name):
            continue
        if written.count("/") != 1 or not market.knows(leader):
            faults.add(
                f"{place} is not a name of the market{suggestion(written, market.levels)}; write one like"
                ' "rate/EUR". For a name that only the scenarios have, use [scenarios] shocks_from'
            )
        elif kind_of(leader) != kind_of(name) and not {kind_of(leader), kind_of(name)} <= set(CURVE_KINDS):
            faults.add(f"{place} does not suit {name}; name one of its own kind")
        else:
            follows[name] = (
                leader if fnmatchcase(name, key) or kind_of(name) != "fx" else inverse_pair(leader)
            )
    followed = replace(market, follows=follows)
    for name in list(follows):
        chain = [name]
        while (further := followed.leader(chain[-1])) and further not in chain:
            chain.append(further)
        if further:
            faults.add(f"[market.factors]: {' follows '.join([*chain, further])}; remove one `follows`")
            del follows[chain[-1] if chain[-1] in follows else inverse_pair(chain[-1])]
    return follows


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
