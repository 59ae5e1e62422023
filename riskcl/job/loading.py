"""A config's inputs, read, checked and resolved."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

import numpy as np

from riskcl.arrays import Ints
from riskcl.book.groups import TOTAL, Groups
from riskcl.book.legs import Book
from riskcl.config.root import Config
from riskcl.config.scenarios import PathScenarios
from riskcl.config.section import Section, paths_in
from riskcl.errors import Faults, InputError, listing
from riskcl.instruments.portfolio import Holdings, Portfolio, resolve_portfolio
from riskcl.io.market.market_files import read_market
from riskcl.job.holdings import read_holdings
from riskcl.job.scenarios.credit import load_credit, moving_with
from riskcl.job.scenarios.sources import open_scenarios
from riskcl.job.scenarios.warnings import scenario_warnings, thin_tails
from riskcl.limits import require_within_limits
from riskcl.market.coverage import Coverage, check_coverage
from riskcl.market.market import Market
from riskcl.risk.modules import Modules
from riskcl.scenarios.source import ScenarioSource
from riskcl.timing import Timings


@dataclass(frozen=True)
class Job:
    config: Config
    market: Market
    portfolio: Portfolio
    groups: Groups
    scenarios: ScenarioSource
    coverage: Coverage
    cube: Ints  # the instruments whose P&L is kept
    doubts: list[str]  # the warnings of doubtful input

    @property
    def warnings(self) -> list[str]:
        """All that are known without pricing, but for the portfolio's own."""
        return [*self.doubts, *thin_tails(self.config, self.scenarios)]


def load_portfolio(
    config: Config, faults: Faults | None = None, *, since: np.datetime64 | None = None
) -> tuple[Market, Portfolio]:
    """The market and the book, without the scenarios. Warnings go to `faults`."""
    faults = Faults() if faults is None else faults
    market, _, portfolio = read_book(config, faults, Timings(), since)
    faults.raise_if_any()
    assert market is not None and portfolio is not None
    return market, portfolio


def load_job(
    config: Config,
    timings: Timings | None = None,
    *,
    read_all: bool = False,
    since: np.datetime64 | None = None,
    doubts: Faults | None = None,
    loaded: tuple[Market, Portfolio] | None = None,
    with_notes: bool = False,
) -> Job:
    """Raises one InputError that lists all the faults found.

    With `read_all`, every scenario of a file is judged, even where a run would only sample them. `since` is
    the earliest date on which the portfolio's `contracts` may be valued. `doubts` is given the job's own.
    `loaded` is what `load_portfolio` gave, so that only the scenarios are read.
    """
    if config.exposure or isinstance(config.scenarios, PathScenarios):
        raise InputError(
            f"{config.path}: is a job on paths, which has no P&L and no VaR, so this has no meaning for it"
        )
    faults, timings = Faults(), timings or Timings()
    market, _, portfolio = (
        (loaded[0], None, loaded[1]) if loaded else read_book(config, faults, timings, since, with_notes)
    )
    scenarios = None
    if is_there(config.scenarios, config, faults) and market is not None:
        with faults.collecting(), timings.stage("read"):
            scenarios = open_scenarios(config, market, faults)
    with _closed_on_error(scenarios), timings.stage("resolve"):
        if portfolio is not None and scenarios is not None:
            with faults.collecting():
                portfolio = replace(portfolio, book=moving_with(portfolio.book, config, scenarios, faults))
        if market is not None and scenarios is not None:
            coverage = coverage_of(config, market, portfolio.book if portfolio else None, scenarios, faults)
        if portfolio is not None:
            with faults.collecting():
                groups = groups_of(config, portfolio)
            cube = cube_instruments(config, portfolio, faults)
        faults.raise_if_any()
        assert market is not None and portfolio is not None and scenarios is not None
        warnings = [*faults.warnings, *scenario_warnings(config, market, scenarios, coverage, read_all)]
        names = {*market.levels, *coverage.needed, *(at.name for at in coverage.layout.factors if at)}
        modules, lent = Modules(config.output.modules), coverage.layout.lent
        warnings += modules.doubts(names)
        warnings += modules.strays({name: lent[name] for name in coverage.needed if name in lent})
    if doubts is not None:
        for warning in warnings:
            doubts.warn(warning)
    return Job(config, market, portfolio, groups, scenarios, coverage, cube, warnings)


@contextmanager
def _closed_on_error(scenarios: ScenarioSource | None) -> Iterator[None]:
    try:
        yield
    except BaseException:
        if scenarios is not None:
            scenarios.close()
        raise


def read_book(
    config: Config, faults: Faults, timings: Timings, since: np.datetime64 | None, with_notes: bool = True
) -> tuple[Market | None, Holdings | None, Portfolio | None]:
    """What cannot be read is None, and has its faults."""
    market = holdings = portfolio = credit = None
    with timings.stage("read"):
        if is_there(config.market, config, faults):
            with faults.collecting():
                market = read_market(config, faults)
        if is_there(config.portfolio, config, faults):
            with faults.collecting():
                holdings = read_holdings(config, faults)
        if config.credit and is_there(config.credit, config, faults):
            with faults.collecting():
                credit = load_credit(config.credit, faults)
    if market is not None and holdings is not None and (credit or not config.credit):
        holdings = replace(holdings, credit=credit)
        require_within_limits({"instruments": sum(map(len, holdings.tables))})
        with faults.collecting(), timings.stage("resolve"):
            horizon = config.horizon.on(market.valuation_date) if config.horizon else None
            portfolio = resolve_portfolio(
                holdings, market, config.currency, horizon=horizon, since=since, with_notes=with_notes
            )
    return market, holdings, portfolio


def is_there(section: Section, config: Config, faults: Faults) -> bool:
    """Whether all of a section's files exist. Records those that do not."""
    missing = [path for path in dict.fromkeys(paths_in(section)) if not path.is_file()]
    for path in missing:
        faults.add(f"{path}: no such file; paths are relative to {config.file_naming(path)}")
    return not missing


def groups_of(config: Config, portfolio: Portfolio) -> Groups:
    output = config.output
    try:
        return Groups.by(portfolio.labels, len(portfolio.book), output.group_by, output.also_by)
    except InputError as error:
        place = listing(file.file for file in config.portfolio.files)
        for name in output.group_by[:1]:
            if ids := listing(np.array(portfolio.book.ids, object)[portfolio.labels[name] == TOTAL]):
                place += f", column {name!r} (id {ids})"
        raise InputError(f"{place}: {error}") from None


def coverage_of(
    config: Config, market: Market, book: Book | None, scenarios: ScenarioSource, faults: Faults
) -> Coverage:
    if scenarios.count == 0:
        faults.add(f"{scenarios.name}: there are no scenarios; give a row for each")
    dependencies = {}
    if book is not None:
        ids = np.array(book.ids, object)
        dependencies = {name: ids[users].tolist() for name, users in book.dependents().items()}
    rules = config.scenarios.rules.for_stresses() if scenarios.is_stress else config.scenarios.rules
    return check_coverage(
        scenarios.columns,
        scenarios.name,
        market,
        dependencies,
        rules,
        faults,
        scenarios.locate,
        scenarios.lacking,
        book.rating_curves() if book is not None else (),
    )


def cube_instruments(config: Config, portfolio: Portfolio, faults: Faults) -> Ints:
    cube = config.output.cube
    kept = np.full(len(portfolio.book), cube is not False)
    for label, wanted in cube.items() if isinstance(cube, dict) else ():
        values = set(portfolio.labels[label])
        matched = set()
        for pattern in [wanted] if isinstance(wanted, str) else wanted:
            found = {value for value in values if value == pattern or fnmatchcase(value, pattern)}
            if not found:
                faults.add(f"[output] cube: no {label} is {pattern!r}; they are {listing(sorted(values))}")
            matched |= found
        kept &= np.array([value in matched for value in portfolio.labels[label]], bool)
    if cube is not False and len(kept) and not kept.any() and not faults:
        faults.add("[output] cube: no instrument has all of these labels")
    return np.flatnonzero(kept)
