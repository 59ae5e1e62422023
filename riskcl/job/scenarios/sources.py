"""From [scenarios] to a source. What only some sources need is imported on use, to start sooner."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from riskcl.config.root import Config
from riskcl.config.scenarios import (
    ColumnSettings,
    FileScenarios,
    HistoricalScenarios,
    HistoryWindow,
    MonteCarloScenarios,
    StressScenarios,
)
from riskcl.errors import Faults, InputError
from riskcl.io.scenarios.covariance import (
    SCALED_ONCE,
    read_correlated,
    read_covariance,
    read_loadings,
    read_overrides,
)
from riskcl.io.scenarios.scenario_files import Contents, open_scenario_file
from riskcl.job.scenarios.factor_settings import check_factor_settings, margins_of, without_added
from riskcl.market.coverage import is_ignored
from riskcl.market.factors import CURVE_KINDS, kind_of
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import entry_for
from riskcl.scenarios.monte_carlo import monte_carlo, repaired
from riskcl.scenarios.source import ScenarioSource

if TYPE_CHECKING:
    from riskcl.market.history import History
    from riskcl.scenarios.conversion import Statement
    from riskcl.scenarios.moves import Moves

Ignores = Callable[[str], bool]


def open_scenarios(
    config: Config, market: Market, faults: Faults, history: History | None = None
) -> ScenarioSource:
    """`history` is the config's, if it has been read already."""
    section = config.scenarios
    ignores = partial(is_ignored, market=market, rules=section.rules)
    if isinstance(section, FileScenarios):
        source = _from_file(config, section, market, ignores, faults)
    elif isinstance(section, HistoricalScenarios):
        from riskcl.scenarios.historical import historical_scenarios

        source = historical_scenarios(_moves(config, section, market, ignores, faults, history), section.ewma)
    elif isinstance(section, MonteCarloScenarios):
        source = _drawn(config, section, market, ignores, faults, history)
    else:
        from riskcl.job.scenarios.stresses import open_stresses

        assert isinstance(section, StressScenarios)
        source = open_stresses(config, section, market, faults)
    check_factor_settings(section, source.columns, market, faults)
    return source


def _moves(
    config: Config,
    window: HistoryWindow,
    market: Market,
    ignores: Ignores,
    faults: Faults,
    read: History | None,
) -> Moves:
    from riskcl.io.market.histories import read_history
    from riskcl.scenarios.moves import doubts_of, sample_moves
    from riskcl.scenarios.windows import Sampling

    whole = read or read_history(config)
    # An ignored name's gaps must not cost the others their moves.
    history = whole.of_names(lambda name: not ignores(name))
    if not history.quotes:
        raise InputError(f"{whole.name}: [scenarios] ignore leaves none of its columns")
    moves = sample_moves(history, Sampling.of(window), market, faults)
    place = "[scenarios]" if window is config.scenarios else "[scenarios.history]"
    for warning in doubts_of(moves, config.scenarios.trusted, place):
        faults.warn(warning)
    if ignored := sorted(whole.quotes.keys() - history.quotes.keys()):
        moves.notes.append(f"ignored in the history: {', '.join(ignored)}")
    return moves


def _drawn(
    config: Config,
    section: MonteCarloScenarios,
    market: Market,
    ignores: Ignores,
    faults: Faults,
    history: History | None,
) -> ScenarioSource:
    notes = []
    if section.history is not None:
        from riskcl.scenarios.historical import estimated_covariance

        moves = _moves(config, section.history, market, ignores, faults, history)
        name, columns = moves.name, moves.columns
        covariance = estimated_covariance(moves, section.history.ewma)
        notes = [f"the covariance is that of {moves.notes[0]}", *moves.notes[1:]]
    elif section.covariance is not None:
        name, (columns, covariance) = str(section.covariance.file), read_covariance(section.covariance)
        notes = [f"{name}: {SCALED_ONCE}"] if section.covariance.units else []
    else:
        assert section.volatilities is not None and section.correlations is not None
        name = str(section.correlations.file)
        columns, covariance = read_correlated(section.volatilities, section.correlations, market)
    overrides = read_overrides(section.overrides, name, columns, market) if section.overrides else None
    loadings = read_loadings(section.loadings, name, columns, market, faults) if section.loadings else None
    if overrides:
        covariance = overrides.applied(name, columns, covariance)
        name = f"{name} as overridden by {overrides.name}"
        notes.append(overrides.note)
    if section.repair:
        covariance, changes = repaired(name, columns, covariance)
        notes += changes
        if overrides and changes:
            faults.warn(changes[0] + overrides.departure(columns, covariance))
    margins = margins_of(section, [*columns, *(loadings.factors if loadings else ())], market)
    degrees, by_name = section.degrees_of_freedom, section.draws == "by_name"
    source = monte_carlo(
        name, columns, covariance, section.count, section.seed, degrees, loadings, margins, by_name
    )
    source.notes = [*notes, *source.notes]
    return source


def _from_file(
    config: Config, section: FileScenarios, market: Market, ignores: Ignores, faults: Faults
) -> ScenarioSource:
    contents = Contents(ignores, section.values == "shocks", market.shock_rules)
    source = open_scenario_file(section.table, contents, faults, config.output.file.parent)
    return as_stated(source, config, section, market, ignores, faults)


def as_stated(
    source: ScenarioSource,
    config: Config,
    section: FileScenarios,
    market: Market,
    ignores: Ignores,
    faults: Faults,
) -> ScenarioSource:
    """The shocks of a file, whatever its section says that it holds."""
    if section.values == "shocks" and section.compounding is None and not section.factors:
        return source
    from riskcl.scenarios.restated import columns_by_name, restated

    columns = columns_by_name(source.columns, market, ignores)
    statements = {name: _statement(config, section, name, market, faults) for name in columns}
    return restated(source, columns, statements, market, faults)


def _statement(
    config: Config, section: FileScenarios, name: str, market: Market, faults: Faults
) -> Statement:
    from riskcl.scenarios.conversion import Statement

    own, kind = entry_for(name, without_added(section.factors), ColumnSettings()), kind_of(name)
    values, quoted = own.values or section.values, config.market.settings(name)
    if kind not in CURVE_KINDS:
        if own.compounding or own.values == "discount_factors":
            faults.add(f"[scenarios.factors]: {name} is not a curve, so it has no compounding or discounting")
        if values == "shocks":
            return Statement()
        return Statement("levels", spot_time=quoted.convention.spot_time(market.valuation_date))
    compounding = own.compounding or (section.compounding if kind == "rate" else None)
    is_plain = quoted.quotes == "zero_rate" and quoted.compounding in (None, "continuous")
    if values == "levels" and compounding is None and not is_plain:
        faults.add(
            f"[scenarios] holds levels of {name}, which the market does not quote as continuous zero rates;"
            f' say how these zero rates are compounded, as in [scenarios.factors."{name}"] compounding ='
            f' "{quoted.compounding or "continuous"}"'
        )
    return Statement(values, compounding or "continuous")
