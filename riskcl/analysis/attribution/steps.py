"""The earlier run's book, aged to the later run's date and then moved to its market, one module at a time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run
from riskcl.analysis.sensitivities import OWN_SPREAD
from riskcl.arrays import Floats, Mask
from riskcl.book.horizon import Horizon
from riskcl.errors import counted, listing
from riskcl.instruments.contracts import Batch, Contracts, Valuation
from riskcl.instruments.terms.fixings import Fixings
from riskcl.instruments.trades import NOT_AGEING
from riskcl.market.curves import Surface
from riskcl.market.factors import Factor, is_relative, kind_of
from riskcl.market.market import Market
from riskcl.market.shocks import ShockLayout
from riskcl.risk.modules import Modules

# A trade's own quotes are part of the market. Each moves with the module of this name.
QUOTES = {"spread": OWN_SPREAD, "volatility": "vol/(own)"}


@dataclass(frozen=True)
class Steps:
    """What each step adds to the value of each of the earlier run's instruments."""

    changes: Mapping[str, Floats]
    warnings: list[str] = field(default_factory=list)
    # The book on the later date, before and after the market moves.
    aged: tuple[Contracts, Market] | None = None
    moved: tuple[Contracts, Market] | None = None


def steps_of(earlier: Run, later: Run, modules: Modules) -> Steps:
    if earlier.contracts is None:
        return _shocked_steps(earlier, later, modules)
    first, last, base = earlier.model.market, later.model.market, earlier.file["base_value"]
    date, problems = last.valuation_date, list[str]()
    contracts = replace(earlier.contracts, origin=first.valuation_date)
    known = contracts
    if later.contracts is not None:
        known = replace(contracts, fixings=_joined(contracts.fixings, later.contracts.fixings))
    market, is_lost = replace(first, valuation_date=date), np.zeros(len(base), bool)

    def values(valued: Valuation, before: Floats) -> Floats:
        """An instrument that cannot be valued takes no further step."""
        problems.extend(valued.problems)
        is_lost[valued.rejected] = True
        return np.where(is_lost, before, valued.book.leg_values())

    valued = contracts.aged_legs(first, Horizon(date))
    expected = values(valued, base)
    actual = values(known.aged_legs(first, Horizon(date, is_past=True)), expected)
    value = values(known.legs_at(market), actual)
    is_still = np.isin(np.arange(len(base)), valued.warnings.get(NOT_AGEING, []))
    changes = {
        "time": np.where(is_still, value, expected) - base,
        "cash": np.where(is_still, 0, value - actual),
    }
    changes |= {name: np.zeros(len(base)) for name in modules.names}
    for module, chosen in _fixing_modules(valued, modules):
        changes[module] += np.where(chosen, actual - expected, 0)

    # A future with no strike is worth zero in any market. Its gains count as moves, and are then paid out.
    aged, struck = (known, market), known.struck(market)
    pays_margin = struck is not known
    for module in modules.names:
        quotes = [term for term, name in QUOTES.items() if modules.of(name) == module]
        levels = {name: level for name, level in last.levels.items() if modules.of(name) == module}
        if later.contracts is not None and quotes:
            known, struck = (_requoted(each, later.contracts, quotes) for each in (known, struck))
        if levels or quotes:
            kept = {
                name: level
                for name, level in market.levels.items()
                if not _is_replaced(name, module, modules, last)
            }
            market, before = replace(last, levels={**kept, **levels}), value
            value = values(struck.legs_at(market), before)
            changes[module] += value - before
    if pays_margin:
        changes["cash"] += values(known.legs_at(market), value) - value

    warnings = []
    if later.contracts is None:
        warnings.append(
            f"{later.file.path} holds no terms or flows, as it is from an earlier release. Its fixings are"
            " unknown, and amended trades and changes in solved spreads or volatilities are in the residual"
        )
    if problems:
        warnings.append(
            f"{counted(is_lost.sum(), 'instrument')} could not be taken through every step, and the rest of"
            f" their change is in trades or the residual: {listing(dict.fromkeys(problems), 3)}"
        )
    return Steps(changes, warnings, aged, (known, market))


def _is_replaced(name: str, module: str, modules: Modules, later: Market) -> bool:
    """Whether it is an FX rate that the later market gives, perhaps through other pairs."""
    return kind_of(name) == "fx" and modules.of(name) == module and bool(later.fx_path(name[3:6], name[6:]))


def _joined(earlier: Fixings, later: Fixings) -> Fixings:
    histories = dict(earlier.histories)
    for index in later.histories:
        new, old = later.history(index), earlier.history(index)
        dates, values = np.append(new[0], old[0]), np.append(new[1], old[1])
        dates, first = np.unique(dates, return_index=True)
        histories[index] = dates, values[first]
    return Fixings(later.source or earlier.source, histories, later.last)


def _fixing_modules(valued: Valuation, modules: Modules) -> Iterator[tuple[str, Mask]]:
    """Fixings that differ from a constant market's count with the instrument's inflation or rate curve."""
    dependents, module = valued.book.dependents(), np.full(len(valued.book), modules.of("rate/"), object)
    for kind in ("rate", "inflation"):
        for name in (name for name in dependents if kind_of(name) == kind):
            module[dependents[name]] = modules.of(name)
    return ((name, module == name) for name in set(module))


def matches(earlier: Contracts, later: Contracts) -> Iterator[tuple[Batch, Mask, Batch, np.ndarray]]:
    """Batches of one type, with which of the first's trades the second holds, and where."""
    for batch in earlier.batches:
        for other in (each for each in later.batches if each.product == batch.product):
            place = pd.Index(later.ids[other.instrument]).get_indexer(earlier.ids[batch.instrument])
            yield batch, place >= 0, other, place[place >= 0]


def _requoted(earlier: Contracts, later: Contracts, quotes: list[str]) -> Contracts:
    terms = {id(batch): dict(batch.terms) for batch in earlier.batches}
    for batch, is_kept, other, place in matches(earlier, later):
        for term in (term for term in quotes if term in batch.terms and term in other.terms):
            quoted = terms[id(batch)][term] = terms[id(batch)][term].copy()
            quoted[is_kept] = other.terms[term][place]
    return replace(earlier, batches=[replace(batch, terms=terms[id(batch)]) for batch in earlier.batches])


def _shocked_steps(earlier: Run, later: Run, modules: Modules) -> Steps:
    """Without flows the book cannot age, but the market's moves can be priced as shocks to its legs."""
    book, first = earlier.model.book, earlier.model.market
    moves = dict(move for name in book.dependents() for move in _moves(name, first, later.model.market))
    values = np.zeros((len(modules.names), len(book)))
    if moves:
        place = np.array([modules.names.index(modules.of(factor.name)) for factor in moves])
        shocks = np.array(list(moves.values())) * (place <= np.arange(len(values))[:, None])
        pricer = earlier.pricer_of(
            book,
            replace(ShockLayout.of(first, list(moves), {}), market=None),
            precision=earlier.device.widest,
        )
        values = pricer.price(shocks, np.arange(len(book))).cube.T.astype(np.float64)
    changes = {name: np.zeros(len(book)) for name in ("time", "cash")}
    warning = (
        f"{earlier.file.path} holds no terms or flows, as it is from an earlier release. The market's moves"
        " are valued on its own date. Time, cash, amended trades and changes in solved spreads or"
        " volatilities are in the residual, as is all of the change in risk but that of the scenarios;"
        " run its job again"
    )
    return Steps(
        changes | dict(zip(modules.names, np.diff(values, axis=0, prepend=0), strict=True)), [warning]
    )


def _moves(name: str, first: Market, last: Market) -> Iterator[tuple[Factor, float]]:
    """The shocks that take a name from one market's level to the other's."""
    before, after = first.levels.get(name), last.levels.get(name)
    if before is None or after is None:
        return
    if kind_of(name) in ("spot", "fx"):
        yield Factor(name), last.scalar(name) / first.scalar(name) - 1
        return
    time, seconds = np.union1d(before.times, after.times), [None]
    if strikes := [each.seconds for each in (before, after) if isinstance(each, Surface)]:
        seconds = np.unique(np.concatenate(strikes)).tolist()
    for second in seconds:
        old, new = (each.at(time, np.full(len(time), second or 0.0)) for each in (before, after))
        shocks = (new - old) / np.where(old != 0, old, np.inf) if is_relative(name) else new - old
        yield from (
            (Factor(name, at, second), shock) for at, shock in zip(time.tolist(), shocks, strict=True)
        )
