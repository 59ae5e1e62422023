"""From [scenarios] source = "stress" to its scenarios."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from riskcl.config.root import Config
from riskcl.config.scenarios import (
    BaselStresses,
    HistoricalStress,
    QuoteStress,
    SolvencyStresses,
    StressScenarios,
    WrittenShock,
)
from riskcl.errors import Faults, listing, suggestion
from riskcl.io.market.histories import read_history
from riskcl.market.extrapolation.long_end import ExtrapolatedCurve
from riskcl.market.factors import kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.plausible.stresses import bare_stress_advice, is_bare_stress_refused, stress_doubt
from riskcl.market.quoting.conventions import check_keys, entry_for, key_for
from riskcl.market.shock_rules import ShockRules
from riskcl.scenarios.source import ScenarioSource
from riskcl.scenarios.stress.basel import basel_stresses, published_sizes
from riskcl.scenarios.stress.historical import historical_stress
from riskcl.scenarios.stress.named import Stress, as_final, in_rules_terms, named_stress, stress_scenarios
from riskcl.scenarios.stress.quotes import quote_moves, with_quote_moves
from riskcl.scenarios.stress.solvency import CHANGE_OF_CALIBRATION, solvency_stresses, stresses_of_2027
from riskcl.scenarios.windows import Sampling


def open_stresses(config: Config, section: StressScenarios, market: Market, faults: Faults) -> ScenarioSource:
    stresses, history = {}, cache(lambda: read_history(config))
    for label, shocks in section.stresses.items():
        place = f"[scenarios.stresses] {label!r}"
        if isinstance(shocks, HistoricalStress):
            dates = Sampling(shocks.start, shocks.end, skip_moves=shocks.skip_moves)
            stresses[label] = historical_stress(
                place, history(), dates, market, section.rules, section.trusted, faults
            )
            continue
        own = shocks.shocks if isinstance(shocks, QuoteStress) else shocks
        stresses[label] = named_stress(place, own, market, faults)
        _judge(place, own, stresses[label], section.trusted, market, faults)
        if isinstance(shocks, QuoteStress):
            moves = quote_moves(f"{place}, quotes", shocks.quotes, market, faults)
            _judge_quotes(f"{place}, quotes", shocks.quotes, section.trusted, market, faults)
            stresses[label] = with_quote_moves(place, stresses[label], moves, market, faults)
    standard: dict[str, Stress] = {}
    if section.basel is not None:
        standard |= _basel(section.basel, market, faults)
    if section.solvency2 is not None:
        standard |= _solvency(section.solvency2, market, faults)
    if market.long_ends:
        standard = {label: as_final(stress) for label, stress in standard.items()}
    if market.shock_rules:
        standard = {label: in_rules_terms(stress, market) for label, stress in standard.items()}
    for label in sorted(stresses.keys() & standard.keys()):
        faults.add(f"[scenarios.stresses] {label!r}: is the name of a standard stress; choose another")
    return stress_scenarios("[scenarios.stresses]", stresses | standard, market)


def _judge(
    place: str,
    shocks: Mapping[str, float],
    stress: Stress,
    trusted: Sequence[str],
    market: Market,
    faults: Faults,
) -> None:
    """An entry is judged on each name that it shocks, since their rules may differ."""
    names = defaultdict(list)
    for factor, shock in stress.items():
        names[id(shock)].append(factor.name)  # `stress` holds the very objects that were written
    patterns, refused = dict.fromkeys(trusted), []
    for text, shock in shocks.items():
        assert isinstance(shock, WrittenShock)
        own = names[id(shock)] or [name_of(text)]
        judged = [] if key_for(name_of(text), patterns) else [at for at in own if not key_for(at, patterns)]
        if not shock.unit and (bad := [name for name in own if is_bare_stress_refused(name, shock, market)]):
            refused.append((f"{text} = {shock:g}", bare_stress_advice(bad[0], shock, market)))
        elif doubt := next(
            filter(None, (stress_doubt(at, shock, shock.unit, market) for at in judged)), None
        ):
            faults.warn(f"{place}, {text!r}: {doubt}")
    if refused:
        entries, written = map(", ".join, zip(*refused, strict=True))
        faults.add(f"{place}: {entries}: likely in percent or basis points; give the unit, as in {written}")


def _judge_quotes(
    place: str, moves: Mapping[str, float], trusted: Sequence[str], market: Market, faults: Faults
) -> None:
    """As ordinary shocks, but for forward points, which are in pips."""
    rates, quotes = {}, market.quotes or {}
    for text, move in moves.items():
        assert isinstance(move, WrittenShock)
        if name_of(text) not in quotes or not quotes[name_of(text)].convention.pair:
            rates[text] = move
        elif move.unit:
            faults.add(f"{place}, {text!r}: is forward points; give its move in pips, as a bare number")
    _judge(place, rates, {}, trusted, replace(market, shock_rules=ShockRules()), faults)


def _rate_curves(market: Market) -> list[str]:
    return [name for name in market.levels if kind_of(name) == "rate"]


def _chosen(table: str, patterns: Sequence[str], market: Market, faults: Faults) -> list[str]:
    check_keys(f"{table} curves", patterns, _rate_curves(market), faults)
    return [name for name in _rate_curves(market) if key_for(name, dict.fromkeys(patterns))]


def _basel(section: BaselStresses, market: Market, faults: Faults) -> dict[str, Stress]:
    curves = _chosen("[scenarios.basel]", section.curves, market, faults)
    check_keys("[scenarios.basel] sizes", section.sizes, curves, faults)
    own = {key: (each.parallel, each.short, each.long) for key, each in section.sizes.items()}
    for key, each in own.items():
        if doubt := stress_doubt("rate", max(each), "" if max(each) > 0.1 else "bp", market):
            faults.warn(f"[scenarios.basel] sizes, {key!r}: {max(each):g} {doubt}")
    sizes = {}
    for name in curves:
        if found := entry_for(name, own, published_sizes(name, section.calibration)):
            sizes[name] = found
        else:
            faults.add(
                f"[scenarios.basel]: {name} is not named after a currency of Basel's table; leave it out of"
                f' curves, or add sizes."{name}" = {{ parallel = "200bp", short = "300bp", long = "150bp" }}'
            )
    return basel_stresses(sizes, market, section.floor, section.floor_slope)


def _solvency(section: SolvencyStresses, market: Market, faults: Faults) -> dict[str, Stress]:
    curves, rates = _chosen("[scenarios.solvency2]", section.curves, market, faults), _rate_curves(market)
    place = "[scenarios.solvency2] basic_curves"
    check_keys(place, section.basic_curves, curves, faults)
    for basic in section.basic_curves.values():
        if basic not in rates:
            faults.add(f"{place}: {basic!r} is not a rate/ curve of the market{suggestion(basic, rates)}")
    basics = {name: entry_for(name, section.basic_curves, name) for name in curves}
    basics = {name: basic for name, basic in basics.items() if basic in rates}
    due = 2027 if market.valuation_date >= np.datetime64(CHANGE_OF_CALIBRATION) else 2016
    if due not in section.calibration:
        faults.warn(
            f"[scenarios.solvency2]: the calibration is that of {section.calibration[0]}, but on"
            f" {market.valuation_date} that of {due} applies: it changes on {CHANGE_OF_CALIBRATION}. Set"
            f" calibration = {due}, or [2016, 2027] for both"
        )
    stresses = solvency_stresses(basics, market) if 2016 in section.calibration else {}
    if 2027 in section.calibration:
        stresses |= stresses_of_2027(_basics_of_2027(basics, market, faults), market)
    return stresses


def _basics_of_2027(basics: Mapping[str, str], market: Market, faults: Faults) -> dict[str, str]:
    """A curve that takes another's long end takes its stress too."""
    found, ends = {}, market.long_ends
    for name, basic in basics.items():
        while basic in ends and not isinstance(market.levels[basic], ExtrapolatedCurve):
            basic = market.follows[basic]
        found[name] = basic
    shocked = sorted(set(found.values()))
    if earlier := [name for name in shocked if name in ends and ends[name].is_smith_wilson]:
        faults.add(
            f"[scenarios.solvency2]: the shocks of 2027 go with that year's extrapolation, but"
            f' {listing(earlier)} has Smith-Wilson; set method = "solvency2_2027", or leave it out of curves'
        )
    if plain := [name for name in shocked if name not in ends]:
        faults.warn(
            f"[scenarios.solvency2]: the shocks of 2027 take every rate of {listing(plain)} as liquid; for"
            ' the regulation\'s long end, give it an extrapolation with method = "solvency2_2027"'
        )
    return {name: basic for name, basic in found.items() if basic not in earlier}
