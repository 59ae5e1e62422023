"""From [scenarios] source = "stress" to its scenarios."""

from __future__ import annotations

from collections.abc import Sequence

from riskcl.config.scenarios import BaselStresses, SolvencyStresses, StressScenarios, WrittenShock
from riskcl.errors import Faults, suggestion
from riskcl.market.conventions import check_keys, entry_for, key_for
from riskcl.market.factors import kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.plausible import stress_doubt
from riskcl.scenarios.basel import basel_stresses, published_sizes
from riskcl.scenarios.solvency import solvency_stresses
from riskcl.scenarios.source import ScenarioSource
from riskcl.scenarios.stresses import Stress, named_stress, stress_scenarios


def open_stresses(section: StressScenarios, market: Market, faults: Faults) -> ScenarioSource:
    stresses = {
        label: named_stress(f"[scenarios.stresses] {label!r}", shocks, market, faults)
        for label, shocks in section.stresses.items()
    }
    for label, shocks in section.stresses.items():
        for text, shock in shocks.items():
            assert isinstance(shock, WrittenShock)
            is_trusted = key_for(name_of(text), dict.fromkeys(section.trusted))
            if not is_trusted and (doubt := stress_doubt(text, shock, shock.unit)):
                faults.warn(f"[scenarios.stresses] {label!r}, {text!r}: {doubt}")
    standard: dict[str, Stress] = {}
    if section.basel is not None:
        standard |= _basel(section.basel, market, faults)
    if section.solvency2 is not None:
        standard |= _solvency(section.solvency2, market, faults)
    for label in sorted(stresses.keys() & standard.keys()):
        faults.add(f"[scenarios.stresses] {label!r}: is the name of a standard stress; choose another")
    return stress_scenarios("[scenarios.stresses]", stresses | standard, market)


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
        if doubt := stress_doubt("rate", max(each), "" if max(each) > 0.1 else "bp"):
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
    return solvency_stresses({name: basic for name, basic in basics.items() if basic in rates}, market)
