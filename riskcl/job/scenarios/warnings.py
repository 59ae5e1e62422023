"""What is doubtful in a job's scenarios, as far as that is known without pricing."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Sequence
from functools import partial, reduce

import numpy as np

from riskcl.arrays import Mask, in_threads
from riskcl.config.root import Config
from riskcl.config.scenarios import FileScenarios, HistoricalScenarios, MonteCarloScenarios
from riskcl.errors import Faults, InputError, listing
from riskcl.io.scenarios.covariance import SCALED_ONCE
from riskcl.market.coverage import Coverage
from riskcl.market.extrapolation.warnings import unused_warnings
from riskcl.market.factors import Factor, kind_of, spellings
from riskcl.market.market import Market
from riskcl.market.plausible.draws import deviation_warnings, mean_warnings
from riskcl.market.plausible.limits import IN_WORDS, ShockSizes, units_entries
from riskcl.market.plausible.shocks import floor_warnings, shift_warnings, shock_warnings
from riskcl.market.quoting.conventions import key_for
from riskcl.risk.measures import percent, tail_mass
from riskcl.scenarios.monte_carlo import DrawnScenarios
from riskcl.scenarios.source import ScenarioSource
from riskcl.scenarios.stress.named import Stresses
from riskcl.tabular.names import fits

_BLOCK_CELLS = 1 << 20
_RARE = 1e-4  # a drawn price that reaches zero less often gets no warning
_SAMPLED_BLOCKS = 8  # of a file that is slow to read. Workers read it in parallel, and the driver cannot


def scenario_warnings(
    config: Config, market: Market, scenarios: ScenarioSource, coverage: Coverage, read_all: bool
) -> list[str]:
    """Histories and named stresses were judged as they were read. Adds to the notes what stays still."""
    section, warnings, is_moved = config.scenarios, list[str](), None
    trusted = dict.fromkeys(section.trusted)
    factors = [None if f and trusted and key_for(f.name, trusted) else f for f in coverage.layout.factors]
    if isinstance(section, FileScenarios):
        for pattern in (pattern for pattern, unit in section.units.items() if unit == "decimal"):
            factors = [
                None if fits(text, pattern) else f for text, f in zip(scenarios.columns, factors, strict=True)
            ]
        warnings, is_moved = _of_file(scenarios, factors, market, read_all)
    elif isinstance(section, MonteCarloScenarios) and isinstance(scenarios, DrawnScenarios):
        warnings = _of_draws(scenarios, factors, market, section)
        scenarios.notes += _idle_drivers(scenarios, coverage)
        scenarios.notes += _short_quantiles(scenarios, max(config.output.confidence))
        is_moved = np.any(scenarios.moments(), axis=0)
    elif isinstance(scenarios, Stresses):
        notes, warnings = _left_still(scenarios, coverage, section.unshocked)
        scenarios.notes += notes
    elif isinstance(section, HistoricalScenarios):
        shocks = np.asarray(scenarios.block(0, scenarios.count))
        is_moved = np.count_nonzero(shocks, axis=0) > 0
        if market.shock_rules:
            warnings = floor_warnings(scenarios.name, factors, shocks.min(axis=0), market)
    if is_moved is not None:
        scenarios.notes += _never_moved(coverage, is_moved)
    warnings += unused_warnings(scenarios.name, scenarios.columns, coverage.layout)
    return [*warnings, *shift_warnings(coverage.layout)]


def _never_moved(coverage: Coverage, is_moved: Mask) -> list[str]:
    """A note of the book's names whose columns hold nothing but zeros."""
    factors, lent = coverage.layout.factors, coverage.layout.lent
    if is_moved.all():
        return []
    moved = {factor.name for factor, moves in zip(factors, is_moved, strict=True) if factor and moves}
    still = {
        each for factor in factors if factor and factor.name not in moved for each in spellings(factor.name)
    }
    names = [name for name in coverage.needed if lent.get(name, name) in still]
    return [f"Left unchanged by every scenario: {listing(names, 20)}"] if names else []


def _of_draws(
    scenarios: DrawnScenarios, factors: Sequence[Factor | None], market: Market, section: MonteCarloScenarios
) -> list[str]:
    remedy = partial(_deviation_remedy, section, scenarios)
    margins, common = scenarios.margins, len(scenarios.generator.loadings)
    means, deviations = scenarios.moments()
    given = [
        None if section.history is not None and at < common and not margins[at].quantiles else factor
        for at, factor in enumerate(factors)
    ]

    def locate(column: int) -> str:
        table = margins[column].quantiles
        return f"{table.name}: {scenarios.columns[column]}" if table else scenarios.locate(column)

    tables = section.covariance, section.volatilities, section.overrides, section.loadings
    has_units = any(table and table.units for table in tables)
    has_units |= bool(section.covariance and section.covariance.factor_units)
    lowest = np.zeros(len(factors))
    for at, factor in enumerate(factors if market.shock_rules else ()):
        if factor and kind_of(factor.name) in ("spot", "fx") and not margins[at].is_relative:
            (lowest[at],) = margins[at].shocks_at(np.array([_RARE]), deviations[at])
    return [
        *deviation_warnings(locate, remedy, given, deviations, market, has_units),
        *mean_warnings(scenarios.columns, factors, means, market),
        *floor_warnings(scenarios.name, factors, lowest, market),
    ]


def _deviation_remedy(
    section: MonteCarloScenarios, scenarios: DrawnScenarios, column: int, patterns: Sequence[str], unit: str
) -> str:
    condition, entries = f"If it is in {IN_WORDS[unit]}", units_entries(patterns, unit)
    if scenarios.margins[column].quantiles:
        return f"{condition}, set `units` for that table's column of shocks"
    if column >= len(scenarios.generator.loadings):
        return "Check the units of its loadings, and of the factors that it loads on"
    if section.covariance is None:
        return f"{condition}, set units = {entries} for `volatilities`"
    if section.covariance.units:
        return SCALED_ONCE
    return f'{condition}, set factor_units = {entries} for `covariance`, or name "*" if all its factors are'


def _idle_drivers(scenarios: DrawnScenarios, coverage: Coverage) -> list[str]:
    """Only a note, since a covariance may serve many books."""
    generator, used = scenarios.generator, {*coverage.needed, *coverage.layout.lent.values()}
    if generator.further is None:
        return []
    loaded = set(np.unique(generator.further.common).tolist())
    idle = [
        factor.name
        for at, factor in enumerate(coverage.layout.factors[: len(generator.loadings)])
        if factor and kind_of(factor.name) == "driver" and factor.name not in used and at not in loaded
    ]
    return [f"Common factors that nothing loads on or holds: {listing(idle)}"] if idle else []


def _short_quantiles(scenarios: DrawnScenarios, confidence: float) -> list[str]:
    """Only a note, since a shock may really have a bound."""
    tables = (margin.quantiles for margin in scenarios.margins if margin.quantiles)
    ends = {table.name: (table.probabilities[0], table.probabilities[-1]) for table in tables}
    short = [
        f"{name} ({percent(low)} to {percent(high)})"
        for name, (low, high) in ends.items()
        if max(low, 1 - high) > 1 - confidence + 1e-12
    ]
    words = f"Quantiles that end short of the {percent(confidence)} tail, and are flat beyond"
    return [f"{words}: {listing(short)}"] if short else []


def _of_file(
    scenarios: ScenarioSource, factors: Sequence[Factor | None], market: Market, read_all: bool
) -> tuple[list[str], Mask | None]:
    """Also which columns hold any shock, if all the scenarios were read."""
    step, faults = max(_BLOCK_CELLS // max(len(factors), 1), 1), Faults()
    starts = range(0, scenarios.count, step)
    if not (read_all or scenarios.is_quick_to_read):
        starts = starts[:: -(-len(starts) // _SAMPLED_BLOCKS)]

    def block(start: int) -> np.ndarray:
        return np.asarray(scenarios.block(start, min(start + step, scenarios.count)))

    def measured(start: int) -> ShockSizes | InputError:
        try:
            return ShockSizes.of(block(start))
        except InputError as error:
            return error

    sizes = {}
    for start, found in zip(starts, in_threads(measured, starts), strict=True):
        if isinstance(found, ShockSizes):
            sizes[start] = found
        else:
            faults.add(str(found))
    faults.raise_if_any()

    def scenario_with(column: int, shock: float) -> str:
        start = next(at for at, own in sizes.items() if shock in (own.lowest[column], own.highest[column]))
        return scenarios.label(start + int(np.argmax(block(start)[:, column] == shock)))

    name, whole = scenarios.name, reduce(operator.add, sizes.values())
    warnings = shock_warnings(name, scenarios.columns, factors, whole, market, scenario_with)
    return warnings, whole.total > 0 if whole.count == scenarios.count else None


def _left_still(
    stresses: Stresses, coverage: Coverage, excused: Sequence[str]
) -> tuple[list[str], list[str]]:
    """A note of the book's names that each stress omits, of kinds that it moves.

    Where one is a rate curve in the currency of one that moves, it was more likely forgotten: a warning.
    """
    by_still: dict[tuple[str, ...], list[str]] = defaultdict(list)
    by_forgotten: dict[tuple[str, ...], list[str]] = defaultdict(list)
    lent, patterns = coverage.layout.lent, dict.fromkeys(excused)
    for at, named in enumerate(stresses.named):
        moved, kinds = {each for name in named for each in spellings(name)}, set(map(kind_of, named))
        still = [
            name for name in coverage.needed if kind_of(name) in kinds and lent.get(name, name) not in moved
        ]
        currencies = set(map(_rate_currency, named)) - {None}
        forgotten = [
            name for name in still if _rate_currency(name) in currencies and not key_for(name, patterns)
        ]
        by_still[tuple(still)].append(repr(stresses.label(at)))
        by_forgotten[tuple(forgotten)].append(repr(stresses.label(at)))
    notes = [
        f"Left still by {', '.join(labels)}: {listing(names, 20)}"
        for names, labels in by_still.items()
        if names
    ]
    warnings = [
        f"the stress {listing(labels)} leaves {listing(names)} still, but moves another curve of that"
        " currency;"
        f' set [market.factors."{names[0]}"] follows = "...", or give it a shock, if only of 0'
        for names, labels in by_forgotten.items()
        if names
    ]
    return notes, warnings


def _rate_currency(name: str) -> str | None:
    """rate/USD and rate/USD-SOFR are curves of one currency."""
    return name[5:8] if kind_of(name) == "rate" and not name[8:9].isalpha() else None


def thin_tails(config: Config, scenarios: ScenarioSource) -> list[str]:
    return [
        f"the tail is too thin: a confidence of {confidence} needs more scenarios than {scenarios.count:,},"
        " so its VaR and shortfall are just the worst loss"
        for confidence in (() if scenarios.is_stress else config.output.confidence)
        if tail_mass(scenarios.count, confidence) < 1
    ]
