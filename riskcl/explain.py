"""One instrument of a job, in enough detail to reconcile it with another system."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskcl.analysis.paths.drill import market_on_path, sets_on_path
from riskcl.arrays import Array, Ints
from riskcl.book.credit_layout import CreditLayout
from riskcl.book.legs import Claims
from riskcl.config.root import load_config
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.exposure.loading import PathJob, load_path_job
from riskcl.exposure.problem import TradeValues
from riskcl.exposure.sources import is_on_paths
from riskcl.instruments.portfolio import Portfolio
from riskcl.job.loading import Job, load_job, load_portfolio
from riskcl.kernels.credit import outcomes
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.runtime import runtime_of
from riskcl.kernels.draws import Draws, drawn, numbered
from riskcl.paths.pricer import PathPricer
from riskcl.paths.sources.base import Paths
from riskcl.pricing.breakdown import Shocked, breakdown, with_formulas_apart
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.pricer import Priced, Pricer
from riskcl.scenarios.source import ScenarioSource


def explain(config_path: Path, instrument_id: str, scenario: str | None = None) -> dict[str, Any]:
    """Figures, and tables as DataFrames. Without a scenario, neither the scenarios nor a device are used."""
    config = load_config(config_path)
    shocked, outcome, warnings, formula_pnl, moved = None, {}, [], [], dict[str, object]()
    if scenario is None:
        faults = Faults()
        (market, portfolio), doubts = load_portfolio(config, faults), faults.warnings
        instrument = _find_instrument(portfolio, instrument_id)
    elif is_on_paths(config):
        on_paths = load_path_job(config, with_notes=True)
        market, portfolio, doubts = on_paths.paths.market, on_paths.portfolio, on_paths.doubts
        instrument = _find_instrument(portfolio, instrument_id)
        outcome = _along_path(on_paths, instrument, _find_scenario(on_paths.paths, scenario))
    else:
        job = load_job(config, with_notes=True)
        market, portfolio, doubts = job.market, job.portfolio, job.doubts
        with closing(job.scenarios):
            instrument = _find_instrument(portfolio, instrument_id)
            number = _find_scenario(job.scenarios, scenario)
            shocked, priced, moved = _price(job, instrument, number)
        pnl, *formula_pnl = priced.cube[:, 0].tolist()
        pnl += float(portfolio.book.time_pnl()[instrument])
        outcome = {"scenario": job.scenarios.label(number), "scenario_number": number, "pnl": pnl}
        warnings = list(priced.warnings)

    own = portfolio.book.take(np.array([instrument]))
    value = float(own.base_values()[0])
    tables: dict[str, Any] = breakdown(
        portfolio.book, portfolio.paid, instrument, market, shocked, formula_pnl
    )
    if "scenario_recovery" in moved and any(isinstance(legs, Claims) for legs in own.legs):
        legs, of_shocks = tables["legs"], pnl - own.time_pnl()[0]
        settled = {
            "leg": len(legs) + 1,
            "kind": "default",
            "value": 0.0,
            "pnl": of_shocks - sum(legs.get("pnl", [])),
        }
        tables["legs"] = pd.DataFrame([*legs.to_dict("records"), settled])
    if portfolio.horizon is not None:
        today = portfolio.contracts.legs_at(market)
        tables = {
            **breakdown(today.book, today.paid, instrument, market, None, []),
            "horizon_date": portfolio.horizon.date.item(),
            "horizon_curves": portfolio.horizon.curves,
            "time_pnl": float(own.time_pnl()[0]),
            **{f"horizon_{name}": table for name, table in tables.items()},
        }
    if "pnl" in outcome:
        outcome["scenario_value"] = value + pnl
    warnings += [what for what, instruments in portfolio.warnings.items() if instrument in instruments]
    return {
        "id": instrument_id,
        "valuation_date": market.valuation_date.item(),
        "currency": config.currency,
        "value": value,
        **outcome,
        "terms": _own(portfolio.terms, instrument),
        "figures": _own(portfolio.notes, instrument),
        **({"credit": _issuer(portfolio, instrument) | moved} if portfolio.book.credit else {}),
        "warnings": sorted(set(warnings)),
        "input_warnings": doubts,
        **tables,
    }


def _find_instrument(portfolio: Portfolio, instrument_id: str) -> int:
    ids = portfolio.book.ids
    if instrument_id not in ids:
        hint = suggestion(instrument_id, ids) or f"; its ids are {listing(ids, 4)}"
        raise InputError(f"the portfolio has no id {instrument_id!r}{hint}")
    return ids.index(instrument_id)


def _find_scenario(scenarios: ScenarioSource | Paths, wanted: str) -> int:
    """A label comes before a number, so `#7` is there for a position that is also some label."""
    labels = np.zeros(0, object) if scenarios.labels is None else scenarios.labels
    matches = np.flatnonzero(np.asarray(labels, object) == wanted)
    if len(matches) > 1:
        raise InputError(f"scenarios {listing(matches)} are all labelled {wanted!r}; give one of the numbers")
    if len(matches):
        return int(matches[0])
    if (number := wanted.removeprefix("#")).isdecimal() and int(number) < scenarios.count:
        return int(number)
    such_as = f", or a label such as {listing(labels[:3])}" if len(labels) else ""
    raise InputError(
        f"there is no scenario {wanted!r}; give a number from 0 to {scenarios.count - 1}{such_as}"
    )


def _along_path(job: PathJob, instrument: int, number: int) -> dict[str, Any]:
    """Its value on each date, beside its netting set's, and the market that it reads."""
    problem, compute, own = job.problem, job.config.compute, np.array([instrument])
    device = choose_devices(compute.device, compute.precision)[0]
    values = TradeValues(own, own, np.array([number])).figures(problem, PathPricer(device))["value"]
    path = pd.DataFrame({"date": job.paths.dates.astype(str), "value": values.ravel().astype(float)})
    if problem.netting:
        netted = sets_on_path(problem, device, problem.set_of[own], number)
        path[["netting_set_value", "collateral", "exposure"]] = netted.to_numpy()
    market = market_on_path(problem, device, sorted(job.portfolio.book.take(own).dependents()), number)
    label = job.paths.label(number)
    return {"scenario": label, "scenario_number": number, "path": path, "path_market": market.reset_index()}


def _price(job: Job, instrument: int, number: int) -> tuple[Shocked, Priced, dict[str, object]]:
    """As the job would, on its device and in its precision. Also gives what becomes of its issuer."""
    compute, layout = job.config.compute, job.coverage.layout
    device = choose_devices(compute.device, compute.precision)[0]
    shocks = numbered(job.scenarios.take(np.array([number])), np.array([number]))
    book = with_formulas_apart(job.portfolio.book.take(np.array([instrument])))
    try:
        pricer = Pricer(device, book, layout, None, compute.settings)
        priced = pricer.price(shocks, np.arange(len(book)))
    except NotFinite as error:
        raise NotFinite(error.ids[:1], number, job.scenarios.label(number)) from None
    values = drawn(runtime_of(device), shocks) if isinstance(shocks, Draws) else shocks.shocks
    ordinary, credit = layout.ordinary_shocks(values[0].astype(np.float64)), book.credit
    if credit is None or not (tied := _issuer(job.portfolio, instrument)):
        return Shocked(layout.ordinary, ordinary), priced, {}
    issuer, extended = credit.numbers[tied["issuer"]], CreditLayout.over(layout.ordinary, credit)
    ratings, recoveries = outcomes(device, compute.precision, credit, shocks, np.array([issuer]))
    rating, recovery = ratings.item(), recoveries.item()
    moved: dict[str, object] = {"scenario_rating": credit.ratings[rating]}
    if rating == credit.default:
        moved["scenario_recovery"] = recovery
    return Shocked(extended, extended.with_outcome(ordinary, issuer, rating, recovery)), priced, moved


def _issuer(portfolio: Portfolio, instrument: int) -> dict[str, Any]:
    """Empty for a holding that is tied to none."""
    credit, issuers = portfolio.book.credit, portfolio.contracts.issuers
    if credit is None or issuers is None or not issuers[instrument]:
        return {}
    issuer = credit.numbers[issuers[instrument]]
    return {
        "issuer": issuers[instrument],
        "rating": credit.ratings[credit.rating[issuer]],
        "default_probability": float(credit.transitions[credit.rating[issuer], -1]),
        "recovery": float(credit.recovery[issuer]),
        "recovery_deviation": float(credit.recovery_deviation[issuer]),
    }


def _own(figures: Mapping[str, list[tuple[Ints, Array]]], instrument: int) -> dict[str, object]:
    """The instrument's entry under each name, where it has one that is not empty."""
    own = {}
    for name, parts in figures.items():
        for instruments, values in parts:
            for value in np.broadcast_to(values, instruments.shape)[instruments == instrument].tolist():
                if not pd.isna(value) and value != "":
                    own[name] = value
    return own
