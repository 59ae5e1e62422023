"""From [scenarios] to paths that cover a book."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from riskcl.arrays import Floats
from riskcl.book.legs import Book
from riskcl.config.root import Config
from riskcl.config.scenarios import FileScenarios, PathScenarios
from riskcl.errors import Faults, listing
from riskcl.instruments.portfolio import Portfolio
from riskcl.io.scenarios.path_files import DATE, PathRows, has_dates, open_path_file
from riskcl.io.scenarios.scenario_files import Contents
from riskcl.job.scenarios.factor_settings import check_factor_settings
from riskcl.job.scenarios.sources import as_stated
from riskcl.market.coverage import check_coverage, is_ignored
from riskcl.market.dates import days_between
from riskcl.market.factors import kind_of
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import key_for

if TYPE_CHECKING:  # they bring in OpenCL, and every run asks `is_on_paths`
    from riskcl.paths.sources.base import Paths
    from riskcl.paths.sources.drawn import DrawnPaths
    from riskcl.paths.sources.given import GivenPaths

Needs = dict[str, list[str]]  # the ids that depend on each name
_BANK_ACCOUNT = "the bank account"
_STILL = 1e-4  # the largest shock on the valuation date that may be the file's rounding


def is_on_paths(config: Config) -> bool:
    section = config.scenarios
    if config.exposure or isinstance(section, PathScenarios):
        return True
    is_file = isinstance(section, FileScenarios) and not key_for(DATE, dict.fromkeys(section.ignore))
    return is_file and has_dates(section.table)  # type: ignore[union-attr]


def spot_currencies(
    portfolio: Portfolio, faults: Faults, known: Mapping[str, str] | None = None
) -> dict[str, str]:
    """A price drifts at its currency's rate, so it can have only one."""
    found = dict(known or {})
    for _, names, currencies in portfolio.spot_reads:
        for name, currency in sorted(set(zip(names, currencies, strict=True))):
            if (first := found.setdefault(f"spot/{name}", currency)) != currency:
                faults.add_once(
                    f"spot/{name} is read in {first} and in {currency}; give its trades its one currency"
                )
    return found


def needs_of(book: Book, market: Market) -> Needs:
    """A volatility or a dividend that the market lacks is the trade's own, and needs nothing."""
    ids = np.array(book.ids, object)
    return {name: ids[users].tolist() for name, users in book.dependents().items() if name in market.levels}


def _with_carry(
    needs: Needs, paths: Paths, prices: Sequence[str], has_deflators: bool, faults: Faults
) -> Needs:
    """With the curves on which these prices and the bank account grow."""
    wider: Needs = defaultdict(list, needs)
    earned = {} if has_deflators else {f"rate/{paths.currency}": [_BANK_ACCOUNT]}
    for curve, users in (
        *earned.items(),
        *((at, needs[name]) for name in prices for at in paths.carry_curves(name)),
    ):
        if curve in paths.market.levels:
            wider[curve] = wider[curve] or users
        elif kind_of(curve) == "rate":
            faults.add_once(f"the market lacks {curve}, which the paths need for {listing(users, 3)}; add it")
    return dict(wider)


def _prices(needs: Needs) -> list[str]:
    return [name for name in needs if kind_of(name) in ("fx", "spot")]


def check_models(paths: DrawnPaths, needs: Needs, unshocked: Sequence[str], faults: Faults) -> list[str]:
    """Gives the names that are needed, and that nothing moves."""
    needs, still = _with_carry(needs, paths, _prices(needs), False, faults), []
    for name in sorted(name for name in needs if not paths.moves(name)):
        is_linked = kind_of(name) == "fx" and {name[3:6], name[6:]} <= paths.exchange_loadings.keys()
        if is_linked or key_for(name, dict.fromkeys(unshocked)):
            still.append(name)
            continue
        remedy = (
            "give it one, let it follow a name that has one, or "
            if kind_of(name) in ("rate", "fx", "spot")
            else ""
        )
        faults.add(
            f"[scenarios.models]: there is no model for {name}, which {listing(needs[name], 3)}"
            f" need{'s' * (len(needs[name]) == 1)}; {remedy}list it in [scenarios] unshocked, so that its"
            " forwards come true"
        )
    return still


def read_paths(config: Config, market: Market, faults: Faults) -> tuple[str, Sequence[str], Floats, PathRows]:
    """A file's name, its columns, their shocks by row, and which row is which."""
    section = config.scenarios
    assert isinstance(section, FileScenarios)
    ignores = partial(is_ignored, market=market, rules=section.rules)
    contents = Contents(ignores, section.values == "shocks", market.shock_rules)
    source, rows = open_path_file(section.table, contents, market.valuation_date, faults)
    source = as_stated(source, config, section, market, ignores, faults)
    check_factor_settings(section, source.columns, market, faults)
    faults.raise_if_any()
    return source.name, source.columns, np.asarray(source.block(0, source.count), float), rows


def given_paths(
    config: Config, market: Market, needs: Needs, currencies: Mapping[str, str], faults: Faults
) -> tuple[GivenPaths, list[str]]:
    """With the names that are needed, and that nothing moves."""
    from riskcl.paths.sources.base import Paths
    from riskcl.paths.sources.given import GivenPaths

    (name, columns, shocks, rows), rules = read_paths(config, market, faults), config.scenarios.rules
    is_later = rows.dates > market.valuation_date
    days = np.append(0, days_between(market.valuation_date, rows.dates[is_later]))
    common = {
        "market": market,
        "currency": config.currency.strip().upper(),
        "days": days,
        "currencies": currencies,
    }
    moved = check_coverage(columns, name, market, needs, rules.for_stresses(), Faults()).layout
    forwards = [price for price in _prices(needs) if not moved.shocks(price)]
    wider = _with_carry(needs, Paths(count=0, **common), forwards, rows.deflators is not None, faults)  # type: ignore[arg-type]
    earned = {curve: wider[curve] for curve in (f"rate/{common['currency']}",) if curve in wider}
    coverage = check_coverage(columns, name, market, needs | earned, rules, faults)
    faults.raise_if_any()
    if (
        len(rows.dates) > is_later.sum()
        and (today := np.abs(shocks[rows.row[0]]).max(axis=0)).max(initial=0) > _STILL
    ):
        faults.warn(
            f"{name}: on the valuation date, {listing(np.array(columns)[today > _STILL], 4)} differs from the"
            " market. Those rows are unused, since every path starts from the market"
        )
    deflators = None if rows.deflators is None else rows.deflators[rows.row[is_later]]
    paths = GivenPaths.of(
        coverage.layout, shocks[rows.row[is_later]], deflators, labels=rows.labels, **common
    )
    if deflators is None:
        paths.notes.append(
            f"{name} has no deflators, so the bank account earns rate/{paths.currency} from date to date"
        )
    return paths, coverage.unshocked
