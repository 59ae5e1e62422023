"""A portfolio's terms and dated flows, and its legs on any date."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Dates, Ints, Mask, Texts
from riskcl.book.credit import Credit
from riskcl.book.horizon import Horizon
from riskcl.book.legs import Book, Formulas, Legs, Payments
from riskcl.errors import InputError
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.observables import SignalTable
from riskcl.instruments.product import DatedProduct, Flows, Product, is_built_in, products
from riskcl.instruments.stages import FOR_EVER, Stage
from riskcl.instruments.terms.fixings import Fixings
from riskcl.instruments.trades import MATURED, NOT_AGEING, Paid, Resolution, Source, Trades
from riskcl.instruments.user_code import resolve_checked
from riskcl.market.market import Market


@dataclass(frozen=True)
class Batch:
    """Trades of one type. A spread or volatility that was solved from a price stands among the terms."""

    product: str  # the `type`
    instrument: Ints
    terms: Mapping[str, Array]
    filled: Mapping[str, Mask]
    flows: Sequence[Flows]
    source: Source | None = None  # only while the portfolio's tables are at hand

    @classmethod
    def scheduled(cls, product: type[Product], trades: Trades) -> Batch:
        """The first step. `trades` sees no market."""
        flows: Sequence[Flows] = ()
        if issubclass(product, DatedProduct) and is_built_in(product):
            trades, flows = product().schedule(trades)
        return cls(product.name, trades.instrument, trades.terms, trades.filled, flows, trades.source)

    def calibrated(self, resolution: Resolution) -> Batch:
        """The second step: with the terms that each `price` implies."""
        product = self._dated()
        if product is None or "price" not in self.filled:
            return self
        trades, flows = self._alive(product, resolution, self.filled["price"])
        if not len(trades):
            return self
        return self._with_terms(trades, product.calibrate(trades, *flows))

    def for_earlier_dates(self, resolution: Resolution) -> Batch:
        """With the terms that were fixed by the valuation date, such as a new bond's base index."""
        if (product := self._dated()) is None or type(product).looked_up is DatedProduct.looked_up:
            return self
        trades, _ = self._alive(product, resolution, np.ones(len(self.instrument), bool))
        return self._with_terms(trades, product.looked_up(trades))

    def struck(self, resolution: Resolution) -> Batch:
        """With a `strike` for each future that has none, so that it gains from today's price on."""
        if (product := self._dated()) is None or type(product).strikes is DatedProduct.strikes:
            return self
        trades, flows = self._alive(product, resolution, np.isnan(self.terms["strike"]))
        return self._with_terms(trades, {"strike": product.strikes(trades, *flows)}) if len(trades) else self

    def _with_terms(self, trades: Trades, found: Mapping[str, Array]) -> Batch:
        terms, place = dict(self.terms), np.searchsorted(self.instrument, trades.instrument)
        for name, solved in found.items():
            terms[name] = terms[name].copy()
            terms[name][place] = solved
        return replace(self, terms=terms)

    def add_legs(self, resolution: Resolution, path_dates: Dates | None = None) -> None:
        """The third step, for any date and market, or for paths that are valued on `path_dates`."""
        product = self._dated()
        if product is None:
            self._add_user_legs(resolution)
            return
        trades, flows = self._alive(product, resolution, np.ones(len(self.instrument), bool))
        if not len(trades):
            return
        if path_dates is None:
            product.add_legs(trades if product.ages else _standing_still(trades), *flows)
        else:
            product.add_path_legs(trades, path_dates, *flows)

    def analytics(
        self, resolution: Resolution, rule: YieldRule
    ) -> Iterator[tuple[Ints, Mapping[str, Array]]]:
        """The instruments that have figures, with those."""
        if (product := self._dated()) and type(product).analytics is not DatedProduct.analytics:
            trades, flows = self._alive(product, resolution, np.ones(len(self.instrument), bool))
            if len(trades):
                yield trades.instrument, product.analytics(trades, rule, *flows)

    @property
    def is_known(self) -> bool:
        """Whether its type is loaded. Every built-in type that a user's may replace has flows."""
        product = products().get(self.product)
        return product is not None and not (
            is_built_in(product) and product.is_replaceable and not self.flows
        )

    def take(self, position: Ints) -> Batch:
        """With its instruments renumbered, and without those whose new `position` is negative."""
        chosen = position[self.instrument] >= 0
        terms, filled = (
            {name: each[chosen] for name, each in own.items()} for own in (self.terms, self.filled)
        )
        flows = [each.take(chosen) for each in self.flows]
        return Batch(self.product, position[self.instrument[chosen]], terms, filled, flows)

    def _dated(self) -> DatedProduct | None:
        product = products()[self.product]
        return product() if issubclass(product, DatedProduct) and is_built_in(product) else None

    def _trades(self, resolution: Resolution) -> Trades:
        return Trades(resolution, self.instrument, self.terms, self.filled, self.source)

    def _alive(
        self, product: DatedProduct, resolution: Resolution, wanted: Mask
    ) -> tuple[Trades, list[Flows]]:
        trades = self._trades(resolution)
        flows = [each.after(trades.valuation_date) for each in self.flows]
        is_alive = product.is_alive(trades, *flows)
        trades.warn(~is_alive & trades.usable, MATURED)
        chosen = is_alive & trades.usable & wanted
        return trades.take(chosen), [each.take(chosen) for each in flows]

    def _add_user_legs(self, resolution: Resolution) -> None:
        """A user's type gives times and no dates. Known amounts age by their times, and nothing else does."""
        resolution = replace(resolution, values_only=False)  # so that all that it adds is checked
        trades, legs, paid = self._trades(resolution), resolution.legs, resolution.paid
        product, first_leg, first_paid = products()[self.product], len(legs), len(paid)
        resolve_checked(product, trades.take(np.flatnonzero(trades.usable)))  # a copy, which it may change
        others = [each.instrument for each in legs[first_leg:] if not isinstance(each, Payments)]
        is_still = np.isin(trades.instrument, np.concatenate([[], *others]))
        if trades.elapsed and is_still.any():
            del legs[first_leg:], paid[first_paid:]
            for own in (trades.take(~is_still), _standing_still(trades.take(is_still))):
                if len(own):
                    resolve_checked(product, own.take(np.arange(len(own))))


def _standing_still(trades: Trades) -> Trades:
    """The trades as they are today, whatever the horizon."""
    trades.warn(np.full(len(trades), trades.elapsed > 0), NOT_AGEING)
    return trades.without_horizon()


@dataclass(frozen=True)
class Valuation:
    """A book on one date. It has every instrument, but no legs for the matured and the rejected."""

    book: Book
    paid: Sequence[Paid]
    matured: Mask
    unissued: Mask  # securities whose start date is to come; they are valued as forward-starting
    unsolved: Mask  # priced trades that had matured by the date of their price
    rejected: Mask
    problems: Sequence[str]  # why, by id
    warnings: Mapping[str, Ints]


@dataclass(frozen=True)
class Contracts:
    """All that is known of a portfolio without a market or a valuation date. Plain arrays, by instrument."""

    currency: str
    ids: Texts
    batches: Sequence[Batch]
    fixings: Fixings
    since: np.datetime64  # what was paid by this date is left out
    has_side_rows: Mask
    warnings: Mapping[str, Ints]  # of scheduling and calibration
    unsolved: Mask
    origin: np.datetime64 | None = (
        None  # of payments that are given by their time; by default, each valuation date
    )

    issuers: Texts | None = None  # with `credit`: each instrument's, or else empty
    credit: Credit | None = None

    @property
    def user_types(self) -> list[str]:
        """The types whose plugins `legs_at` needs."""
        return sorted({each.product for each in self.batches if not (each.is_known and each._dated())})

    @property
    def unknown_types(self) -> list[str]:
        """Those of them whose plugins are not loaded."""
        return sorted({batch.product for batch in self.batches if not batch.is_known})

    def legs_at(self, market: Market, horizon: Horizon | None = None) -> Valuation:
        """On the market's date, which must not be before `since`. Nothing is parsed, scheduled or solved."""
        if market.valuation_date < self.since:
            raise ValueError(f"the flows before {self.since} were left out")
        if horizon is None or horizon.date == market.valuation_date:
            return self._valued(market, None)
        today, aged = self._valued(market, None, values_only=True), self._valued(market, horizon)
        return replace(
            aged,
            book=replace(aged.book, today=today.book.base_values()),
            rejected=today.rejected | aged.rejected,
            problems=list(dict.fromkeys([*today.problems, *aged.problems])),
        )

    def aged_legs(self, market: Market, horizon: Horizon) -> Valuation:
        """Without today's values, which `legs_at` spends almost as long again on."""
        return self._valued(market, horizon)

    def analytics(self, market: Market, rule: YieldRule) -> list[tuple[Ints, Mapping[str, Array]]]:
        """Some instruments at a time, each with its type's figures on the market's date."""
        resolution = self._resolution(market, None)
        with np.errstate(all="ignore"):
            return [found for batch in self.batches for found in batch.analytics(resolution, rule)]

    def struck(self, market: Market) -> Contracts:
        """Its futures that have no `strike` take this market's prices. Itself, if there are none."""
        resolution = self._resolution(market, None)
        with np.errstate(all="ignore"):
            batches = [batch.struck(resolution) if batch.is_known else batch for batch in self.batches]
        return self if all(map(operator.is_, batches, self.batches)) else replace(self, batches=batches)

    def take(self, chosen: Ints) -> Contracts:
        """Of some instruments, which ascend. It has no warnings."""
        position = np.full(len(self.ids), -1)
        position[chosen] = np.arange(len(chosen))
        batches = [batch.take(position) for batch in self.batches if (position[batch.instrument] >= 0).any()]
        masks = {"has_side_rows": self.has_side_rows[chosen], "unsolved": self.unsolved[chosen]}
        return replace(self, ids=self.ids[chosen], batches=batches, warnings={}, **masks)  # type: ignore[arg-type]

    def unfit_for_paths(self, book: Book) -> Mask:
        """The instruments that cannot be valued on a later date. `book` is today's."""
        unfit, is_known = np.zeros(len(self.ids), bool), np.ones(len(self.ids), bool)
        for legs in book.legs:
            is_known[legs.instrument] &= isinstance(legs, Payments)
        for batch in self.batches:
            product = batch._dated()
            unfit[batch.instrument] = ~is_known[batch.instrument] if product is None else not product.ages
        return unfit

    def stages(self, market: Market, dates: Dates) -> list[Stage]:
        """The legs for paths that start from this market, and are valued on these dates."""
        count, stages = len(self.ids), list[Stage]()
        resolution = replace(self._resolution(market, None), stages=stages)
        stages.append(Stage(resolution, np.arange(count), np.zeros(count, int), np.full(count, FOR_EVER)))
        with np.errstate(all="ignore"):
            for batch in self.batches:
                batch.add_legs(resolution, dates)
        if resolution.problems:
            raise InputError("\n".join(resolution.problems))
        return stages

    def _resolution(self, market: Market, horizon: Horizon | None) -> Resolution:
        return Resolution(
            market,
            horizon or Horizon(market.valuation_date),
            self.currency,
            self.ids,
            SignalTable(market),
            np.zeros(len(self.ids), bool),
            lambda: self.fixings,
            origin=self.origin,
        )

    def _valued(self, market: Market, horizon: Horizon | None, values_only: bool = False) -> Valuation:
        resolution, unissued = self._resolution(market, horizon), np.zeros(len(self.ids), bool)
        resolution.values_only = values_only
        if self.credit and self.issuers is not None:
            resolution.credit, resolution.issuer = self.credit, self.credit.numbers_of(self.issuers)
        for batch in self.batches:
            if not batch.is_known:
                problem = f"is {batch.product!r}, whose plugin is not loaded"
                batch._trades(resolution).reject(np.ones(len(batch.instrument), bool), "type", problem)
                continue
            with np.errstate(all="ignore"):
                batch.add_legs(resolution)
            if "settlement_days" in batch.terms and "start_date" in batch.terms:  # a security
                unissued[batch.instrument] = batch.terms["start_date"] > market.valuation_date
        book = book_of(resolution)
        for at in np.flatnonzero(~np.isfinite(book.base_values()) & ~resolution.rejected):
            resolution.problems.append(f"id {self.ids[at]}: has no finite value in this market")
            resolution.rejected[at] = True
        if resolution.rejected.any():
            kept = [legs.take(~resolution.rejected[legs.instrument]) for legs in book.legs]
            book = replace(book, legs=[legs for legs in kept if len(legs)])
        warnings = merged_warnings(resolution, self.warnings)
        matured = np.isin(np.arange(len(self.ids)), warnings.get(MATURED, []))
        masks = matured, unissued, self.unsolved & ~matured, resolution.rejected
        return Valuation(book, resolution.paid, *masks, resolution.problems, warnings)


def merged_warnings(resolution: Resolution, others: Mapping[str, Ints]) -> dict[str, Ints]:
    found = {what: [instruments] for what, instruments in others.items()}
    for what, parts in resolution.warnings.items():
        found.setdefault(what, []).extend(parts)
    return {what: np.unique(np.concatenate(parts)) for what, parts in found.items()}


def book_of(resolution: Resolution) -> Book:
    by_kind: dict[object, list[Legs]] = defaultdict(list)
    for legs in resolution.legs:
        if len(legs):
            by_kind[legs.kind if isinstance(legs, Formulas) else type(legs)].append(legs)
    joined = [type(parts[0]).join(parts) for parts in by_kind.values()]
    own_spreads = np.unique(np.concatenate([np.zeros(0, np.int64), *resolution.own_spreads]))
    credit = resolution.credit and resolution.credit.in_market(resolution.market)
    return Book(resolution.ids.tolist(), resolution.signals.signals, joined, own_spreads, credit=credit)
