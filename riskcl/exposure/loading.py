"""The inputs of a job on paths, read, checked and resolved."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Floats, Ints, owners
from riskcl.book.groups import Groups
from riskcl.book.legs import Book, Formulas, Payments, Projections
from riskcl.config.root import Config
from riskcl.config.scenarios import FileScenarios, PathScenarios
from riskcl.errors import Faults, listing
from riskcl.exposure.models import drawn_paths
from riskcl.exposure.netting import NettingSets, read_netting_sets
from riskcl.exposure.problem import Problem
from riskcl.exposure.sources import check_models, given_paths, needs_of, spot_currencies
from riskcl.instruments.contracts import Contracts
from riskcl.instruments.portfolio import Portfolio
from riskcl.job.loading import cube_instruments, groups_of, is_there, read_book
from riskcl.limits import require_within_limits
from riskcl.market.dates import days_between
from riskcl.paths.sheet import PathBook
from riskcl.paths.sources.base import YEAR, Paths
from riskcl.paths.sources.calibration import Fit
from riskcl.paths.sources.drawn import DrawnPaths
from riskcl.pricing.settings import Settings
from riskcl.risk.measures import tail_length, tail_mass
from riskcl.timing import Timings


@dataclass(frozen=True)
class PathJob:
    config: Config
    portfolio: Portfolio
    groups: Groups
    cube: Ints  # the instruments whose values are kept
    problem: Problem
    fits: Sequence[Fit]
    needed: Sequence[str]  # the names that the book depends on
    unshocked: list[str]
    doubts: list[str]  # the warnings of doubtful input

    @property
    def warnings(self) -> list[str]:
        """All that are known without pricing."""
        return [*self.portfolio.warning_lines({}), *self.doubts]

    @property
    def paths(self) -> Paths:
        return self.problem.book.paths


def load_path_job(config: Config, timings: Timings | None = None, *, with_notes: bool = False) -> PathJob:
    """Raises one InputError that lists all the faults found."""
    faults, timings, section = Faults(), timings or Timings(), config.scenarios
    if not isinstance(section, PathScenarios | FileScenarios):
        faults.add(
            f'{config.path}: [exposure] needs paths; set source = "paths", or give a file with a date column'
        )
    for name in (name for name in ("horizon", "credit") if getattr(config, name)):
        faults.add(f"{config.path}: [{name}] has no meaning on paths; remove it")
    faults.raise_if_any()
    market, holdings, portfolio = read_book(config, faults, timings, None, with_notes)
    netting, set_of, fits = None, np.full(len(portfolio.book) if portfolio else 0, -1), list[Fit]()
    if config.exposure and is_there(config.exposure, config, faults) and market:
        with faults.collecting(), timings.stage("read"):
            netting = read_netting_sets(config.exposure, market, faults)
            if portfolio and holdings:
                set_of = netting.sets_of(holdings.tables, str(config.exposure.netting_sets.file))
    if is_there(section, config, faults) and market:
        needs = needs_of(portfolio.book, market) if portfolio else {}
        currencies = spot_currencies(portfolio, faults) if portfolio else {}
        with faults.collecting(), timings.stage("read"):
            paths: Paths
            if isinstance(section, PathScenarios):
                paths, fits = drawn_paths(config, section, market, currencies, faults)
                unshocked = check_models(paths, needs, section.unshocked, faults)
            else:
                paths, unshocked = given_paths(config, market, needs, currencies, faults)
    if portfolio:
        require_fit_for_paths(portfolio, faults)
        with faults.collecting():
            groups = groups_of(config, portfolio)
        cube = cube_instruments(config, portfolio, faults)
    faults.raise_if_any()
    assert portfolio is not None
    require_within_limits({"scenarios": paths.count, "groups": len(groups)})
    output = config.output
    with timings.stage("resolve"):
        book = path_book(portfolio.contracts, portfolio.book, paths, netting, config.compute.settings)
    ranks = [tail_length(paths.count, confidence, output.tail_rule) for confidence in output.confidence]
    thin = [
        f"the tail is too thin: a confidence of {confidence} needs more paths than {paths.count:,}, so its"
        " quantile is just the most extreme value"
        for confidence in output.confidence
        if tail_mass(paths.count, confidence) < 1
    ]
    warnings = [*faults.warnings, *thin]
    problem = Problem(book, ranks, netting, set_of)
    if netting and (late := _outliving(problem, portfolio.book)):
        paths.notes.append(
            f"CVA counts defaults up to the last date, {paths.dates[-1]}, but trades go on in {late}"
        )
    return PathJob(config, portfolio, groups, cube, problem, fits, sorted(needs), unshocked, warnings)


def _outliving(problem: Problem, book: Book) -> str:
    assert problem.netting is not None
    is_late = YEAR * last_times(book) > problem.book.paths.days[-1] + 0.5
    return listing(problem.netting.netting_set[np.unique(problem.set_of[is_late])], 3)


def require_fit_for_paths(portfolio: Portfolio, faults: Faults) -> None:
    contracts = portfolio.contracts
    is_unfit = contracts.unfit_for_paths(portfolio.book)
    for batch in contracts.batches:
        if len(ids := contracts.ids[batch.instrument[is_unfit[batch.instrument]]]):
            faults.add(
                f"the type {batch.product} cannot age, so it has no value along a path: {listing(ids)}."
                " Remove them, or give them as traded products or as cashflows"
            )


def last_times(book: Book) -> Floats:
    """Each instrument's last payment, in years. A holding never ends."""
    last = np.zeros(len(book))
    for legs in book.legs:
        if isinstance(legs, Formulas):
            np.maximum.at(last, legs.instrument[owners(legs.read_starts)], legs.read_time)
        elif isinstance(legs, Payments):
            np.maximum.at(last, legs.instrument, legs.time[legs.starts[1:] - 1])
    for legs in book.legs:
        if isinstance(legs, Payments):
            last[legs.instrument[last[legs.instrument] == 0]] = np.inf
    return last


def path_book(
    contracts: Contracts, book: Book, paths: Paths, netting: NettingSets | None, settings: Settings
) -> PathBook:
    """`book` is today's, which tells how much work each instrument is."""
    ends, is_termwise = (
        YEAR * last_times(book),
        np.full(len(book), not (settings.shared_nodes and isinstance(paths, DrawnPaths))),
    )
    for batch in contracts.batches:
        is_termwise[batch.instrument] |= batch.product == "cds"
        if "expiry" in batch.terms:
            ends[batch.instrument] = days_between(paths.market.valuation_date, batch.terms["expiry"])
    has_calls = netting is not None and netting.margin_period.any()
    days = np.searchsorted(paths.days, ends, "right") * (2 if has_calls else 1)
    sizes = days.astype(float)
    for legs in book.legs:
        if isinstance(legs, Formulas):
            own = np.diff(legs.read_starts) * days[legs.instrument]
        else:
            assert isinstance(legs, Payments | Projections)
            own = np.diff(legs.starts) * np.where(is_termwise, days, 1)[legs.instrument]
        sizes += np.bincount(legs.instrument, own, len(book))
    return PathBook(contracts, paths, sizes, settings)
