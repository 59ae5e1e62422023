"""A job as of any date of its history, and what pricing it there gives."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.backtesting.schedule import window_of
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.config.root import Config
from riskcl.config.scenarios import HistoryWindow
from riskcl.errors import Faults, InputError, listing
from riskcl.instruments.contracts import Contracts
from riskcl.io.market.market_series import MarketSeries
from riskcl.job.loading import coverage_of
from riskcl.job.scenarios.credit import moving_with
from riskcl.job.scenarios.sources import open_scenarios
from riskcl.kernels.device.description import Device
from riskcl.kernels.draws import numbered
from riskcl.market.coverage import is_ignored, layout_of
from riskcl.market.market import Market
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.pricer import Pricer
from riskcl.risk.measures import tail_length, tail_measures
from riskcl.scenarios.historical import move_between
from riskcl.scenarios.source import ScenarioSource
from riskcl.scenarios.windows import Sampling

_SUMS_AT_ONCE = 1 << 23
_UNISSUED = "valued on dates before their start_date, as if bought forward"
_UNSOLVED = "valued without their price on earlier dates, having matured by the valuation date"
_resolving = threading.Lock()  # a user's product need not be safe in threads


@dataclass(frozen=True)
class Exposed:
    """A book, with scenarios to price it under."""

    book: Book
    layout: ShockLayout
    scenarios: ScenarioSource


@dataclass
class DateResult:
    """Figures are by group, with the total last."""

    problem: str = ""  # why it has no measures, or else no P&L
    measures: Floats | None = None  # (VaR, shortfall) x group x confidence
    pnl: Floats | None = None
    warnings: list[str] = field(default_factory=list)
    flagged: dict[str, Ints] = field(default_factory=dict)  # the instruments that each warning applies to
    device: str = ""  # its kind


@dataclass(frozen=True)
class DatedJob:
    """All that a date needs but the contracts, with its market and history already read."""

    config: Config
    markets: MarketSeries
    groups: Groups
    fixed: ScenarioSource | None  # scenarios that do not come from the history
    sampling: Sampling | None  # of the move that follows; None if the P&L is the user's

    def on(
        self, contracts: Contracts, date: np.datetime64, end: np.datetime64, result: DateResult
    ) -> tuple[Exposed, Exposed | None]:
        """The book under its scenarios, and under the move up to `end`. Raises InputError."""
        config, faults = _as_of(self.config, date), Faults()
        market, history = self.markets.on(config, self.gaps, faults)
        scenarios = self.fixed or open_scenarios(config, market, faults, history)
        faults.raise_if_any()
        book, aged = _books(contracts, config, market, result)
        aged = moving_with(aged, config, scenarios, faults)
        coverage = coverage_of(config, market, aged, scenarios, faults)
        faults.raise_if_any()
        exposed, moved, rules = Exposed(aged, coverage.layout, scenarios), None, config.scenarios.rules
        if self.sampling and np.isnat(end):
            result.problem = f"{history.name}: has no row at which the move would end"
        elif self.sampling:
            history = history.of_names(lambda name: not is_ignored(name, market, rules))
            try:
                sampling = replace(self.sampling, start=date.astype(object), end=end.astype(object))
                move = move_between(history, sampling, market, config.scenarios.trusted, faults)
                layout = coverage.layout
                if aged is not book or list(move.columns) != list(scenarios.columns):
                    layout = layout_of(move.columns, move.name, market, book.dependents(), rules.shocks_from)
                moved = Exposed(book, layout, move)
            except InputError as error:
                result.problem = str(error)
        result.warnings = faults.warnings
        return exposed, moved

    @property
    def gaps(self) -> str:
        window = window_of(self.config)
        return window.gaps if window else "drop"

    def price(
        self, contracts: Contracts, date: np.datetime64, end: np.datetime64, device: Device
    ) -> DateResult:
        """What is wrong with a date's inputs is its `problem`, and stops no other date."""
        result, settings = DateResult(device=device.kind), self.config.compute.settings
        try:
            exposed, moved = self.on(contracts, date, end, result)
            pricer = Pricer(device, exposed.book, exposed.layout, self.groups, settings)
            result.measures = self._measures(pricer, exposed.scenarios, result)
            if moved:
                if moved.layout is not exposed.layout:
                    pricer = Pricer(device, moved.book, moved.layout, self.groups, settings)
                result.pnl = _sums(pricer, moved.scenarios, 0, 1, result)[:, 0]
        except InputError as error:
            result.problem = str(error)
        return result

    def _measures(self, pricer: Pricer, scenarios: ScenarioSource, result: DateResult) -> Floats:
        """Only each group's tail is kept from block to block."""
        output, count, rows = self.config.output, scenarios.count, len(self.groups) + 1
        tail = tail_length(count, min(output.confidence), output.tail_rule)
        worst, step = np.zeros((rows, 0)), max(_SUMS_AT_ONCE // rows, tail)
        for start in range(0, count, step):
            worst = np.hstack([worst, _sums(pricer, scenarios, start, min(start + step, count), result)])
            worst = np.partition(worst, tail - 1)[:, :tail]
        return np.stack([tail_measures(own, output.confidence, output.tail_rule, count) for own in worst], 1)


def _books(contracts: Contracts, config: Config, market: Market, result: DateResult) -> tuple[Book, Book]:
    """On the market's date with no issuers, for the move that came next; and as the job would run it."""
    date, horizon = market.valuation_date, config.horizon
    try:
        if horizon:
            horizon.require_after(date)
    except ValueError as error:
        raise InputError(f"[horizon] period: {error}") from None
    with _resolving:
        today = contracts.legs_at(market)
        aged = contracts.aged_legs(market, horizon.on(date)) if horizon else today
    if problems := today.problems or aged.problems:
        raise InputError(listing(problems, 3))
    own = {_UNISSUED: np.flatnonzero(today.unissued), _UNSOLVED: np.flatnonzero(today.unsolved)}
    flagged = united([dict(today.warnings), dict(aged.warnings), own])
    # That holdings mature as the dates pass is no cause for a warning.
    result.flagged = {what: each[~today.matured[each]] for what, each in flagged.items()}
    aged_book = replace(aged.book, today=today.book.base_values()) if horizon else today.book
    return today.book.without_credit(), aged_book


def _sums(pricer: Pricer, scenarios: ScenarioSource, start: int, stop: int, result: DateResult) -> Floats:
    try:
        priced = pricer.price(numbered(scenarios.block(start, stop), np.arange(start, stop)))
    except NotFinite as error:
        raise NotFinite(error.ids, error.scenario, scenarios.label(start + error.scenario)) from None
    result.flagged = united([result.flagged, priced.warnings])
    return priced.sums


def united(all_flagged: Sequence[dict[str, Ints]]) -> dict[str, Ints]:
    union: dict[str, Ints] = {}
    for flagged in all_flagged:
        for what, instruments in flagged.items():
            if len(instruments):
                union[what] = np.union1d(union.get(what, instruments), instruments)
    return union


def _as_of(config: Config, date: np.datetime64) -> Config:
    section = config.scenarios
    if window := window_of(config):
        window = window.model_copy(update={"end": None})
        is_own = isinstance(section, HistoryWindow)
        section = window if is_own else section.model_copy(update={"history": window})  # type: ignore[assignment]
    return config.model_copy(update={"valuation_date": date.item(), "scenarios": section})
