"""The `model` group of a results file: all that is needed to price any part of the run again.

Each leg kind is stored with its OpenCL source, so a later release prices it as this one did.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any

import h5py
import numpy as np

from riskcl.arrays import Texts
from riskcl.book.legs import Book, Claims, Formulas, LegKind, Legs, Payments, Projections
from riskcl.io.results.credit import read_credit, write_credit
from riskcl.io.results.datasets import get, get_json, put, put_json
from riskcl.kernels.draws import FurtherFactors, Generator, Margins
from riskcl.market.curves import Curve, Surface
from riskcl.market.extrapolation.long_end import ExtrapolatedCurve, LongEnd
from riskcl.market.factors import Factor, parse_factor
from riskcl.market.market import Market
from riskcl.market.pillars import factor_text
from riskcl.market.quoting.conventions import Convention, Quotes
from riskcl.market.shock_rules import RuleEntry, ShockRules
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal

_LAYOUTS: dict[str, type[Legs]] = {
    each.__name__.lower(): each for each in (Payments, Projections, Formulas, Claims)
}
_STORED_NAMES = {"read_strike": "read_second"}  # as format 1 named them
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}
_LARGEST_GRID = 20  # cells for each of a surface's points
_GENERATOR_ARRAYS = ("loadings", "deviations", "is_relative", "copula_series")
_GENERATOR_PARTS: dict[str, Any] = {"further": FurtherFactors, "margins": Margins}


@dataclass(frozen=True)
class Model:
    book: Book
    labels: Mapping[str, Texts]
    market: Market
    columns: Sequence[str]  # of the scenarios
    layout: ShockLayout
    generator: Generator | None

    @property
    def format_version(self) -> int:
        """The oldest format whose readers understand it.

        Those of format 1 draw only normal common factors by position, and know no rules for shocks, flat
        forward rates, extrapolation, scattered surfaces or issuers.
        """
        drawn, market = self.generator, self.market
        draws_more = drawn and (drawn.further or drawn.margins or drawn.streams is not None)
        is_scattered = any(map(_is_scattered, market.levels.values()))
        is_final = any(factor and factor.is_final for factor in self.layout.factors)
        shapes_more = market.flat_forward_names or market.long_ends or is_final or is_scattered
        return 2 if draws_more or market.shock_rules or shapes_more or self.book.credit else 1


def write_model(file: h5py.File, model: Model) -> None:
    """The instrument ids are not written: they are the file's `instrument` axis."""
    group, layout = file.require_group("model"), model.layout
    described = {
        "signals": [
            (signal.form, signal.terms, signal.time)[: 3 if signal.time else 2]
            for signal in model.book.signals
        ],
        "legs": [
            {
                "layout": type(legs).__name__.lower(),
                "kind": asdict(legs.kind) if isinstance(legs, Formulas) else None,
            }
            for legs in model.book.legs
        ],
        "labels": list(model.labels),
        "valuation_date": str(model.market.valuation_date),
        "market": {name: _described(level) for name, level in model.market.levels.items()},
        "quotes": [_described_quotes(own, model.market) for own in (model.market.quotes or {}).values()],
        "columns": list(model.columns),
        "factors": [
            factor and tuple(vars(factor).values())[: 3 + factor.is_final] for factor in layout.factors
        ],
        "lent": dict(layout.lent),
        "log_linear": sorted(layout.log_linear),
        "flat_forward": sorted(model.market.flat_forward_names),
        "in_years": sorted(model.market.in_years),
        "follows": dict(model.market.follows),
        "shock_rules": list(model.market.shock_rules.entries.items()),
        "own_spreads": model.book.own_spreads.tolist(),
        "seed": model.generator and model.generator.seed,
    }
    put_json(group, "description", described)
    for number, legs in enumerate(model.book.legs):
        for name, array in legs.arrays().items():
            if name != "read_level" or model.market.shock_rules:  # format 1 lacks it
                put(group, f"legs/{number}/{_STORED_NAMES.get(name, name)}", array)
    if model.book.today is not None:
        put(group, "today", model.book.today)
    if model.book.credit:
        write_credit(group, model.book.credit)
    for number, labels in enumerate(model.labels.values()):
        put(group, f"labels/{number}", labels)
    if model.generator:
        _write_generator(group, model.generator)


def _write_generator(group: h5py.Group, generator: Generator) -> None:
    for name in _GENERATOR_ARRAYS:
        put(group, f"generator/{name}", getattr(generator, name))
    if generator.streams is not None:
        put(group, "generator/streams", generator.streams)
    for part in _GENERATOR_PARTS:
        arrays = getattr(generator, part)
        for name, array in vars(arrays).items() if arrays else ():
            put(group, f"generator/{part}/{name}", array)


def _read_generator(group: h5py.Group, seed: int) -> Generator:
    stored = group["generator"]
    parts: dict[str, Any] = {name: get(stored, name) for name in stored if name not in _GENERATOR_PARTS}
    for part, kind in _GENERATOR_PARTS.items():
        if part in stored:
            parts[part] = kind(*(get(stored, f"{part}/{each.name}") for each in fields(kind)))
    return Generator(seed, **parts)


def read_model(file: h5py.File) -> Model:
    group = file["model"]
    described = get_json(group, "description")
    legs = []
    for number, entry in enumerate(described["legs"]):
        stored = group[f"legs/{number}"]
        arrays: dict[str, Any] = {_FIELD_NAMES.get(name, name): get(stored, name) for name in stored}
        if entry["kind"]:
            arrays["kind"] = LegKind(**entry["kind"])
        legs.append(_LAYOUTS[entry["layout"]](**arrays))
    signals = [Signal.of(*signal) for signal in described["signals"]]
    flat_forward = frozenset(described.get("flat_forward", ()))
    levels = {name: _level(name in flat_forward, **level) for name, level in described["market"].items()}
    factors = [factor and Factor(*factor) for factor in described["factors"]]
    generator = None if described["seed"] is None else _read_generator(group, described["seed"])
    rules = ShockRules({key: RuleEntry(*entry) for key, entry in described.get("shock_rules", ())})
    today = np.datetime64(described["valuation_date"])
    quotes = [_quotes(today, **own) for own in described.get("quotes", ())]
    market = Market(
        today,
        levels,
        frozenset(described.get("in_years", ())),
        described.get("follows", {}),
        rules,
        {own.name: own for own in quotes} if "quotes" in described else None,
    )
    log_linear = frozenset(described["log_linear"])
    return Model(
        Book(
            get(file, "instrument").tolist(),
            signals,
            legs,
            np.array(described.get("own_spreads", []), np.int64),
            get(group, "today") if "today" in group else None,
            read_credit(group).in_market(market) if "credit" in group else None,
        ),
        {name: get(group, f"labels/{number}") for number, name in enumerate(described["labels"])},
        market,
        described["columns"],
        ShockLayout(
            factors,
            described["lent"],
            log_linear,
            flat_forward,
            market if rules or market.long_ends else None,
        ),
        generator,
    )


def _described_quotes(quotes: Quotes, market: Market) -> dict[str, Any]:
    own, usual = quotes.convention, vars(Convention())
    texts = [factor_text(factor, market.valuation_date, own.quotes_in_years) for factor in quotes.factors]
    settings = {key: value for key, value in vars(own).items() if value != usual[key]}
    return {"factors": texts, "values": quotes.values[0].tolist(), "settings": settings}


def _quotes(
    today: np.datetime64, factors: list[str], values: list[float], settings: dict[str, Any]
) -> Quotes:
    own = Convention(**settings)
    return Quotes(
        [parse_factor(text, today, own.quotes_in_years) for text in factors], np.array([values]), own
    )


def _is_scattered(level: Curve | Surface) -> bool:
    """Whether it is a surface that the grid of all its expiries and strikes would store too wastefully."""
    if not isinstance(level, Surface):
        return False
    return len(level.times) * len(np.unique(level.seconds)) > _LARGEST_GRID * len(level.values)


def _described(level: Curve | Surface) -> dict[str, Any]:
    if isinstance(level, ExtrapolatedCurve):
        long_end = {key: np.asarray(value).tolist() for key, value in asdict(level.long_end).items()}
        extrapolation = {**long_end, "volatility_adjustment": level.volatility_adjustment}
        plain = _described(Curve(level.times, level.values, level.log_linear))
        return {**plain, "extrapolation": extrapolation, "quoted": _described(level.quoted)}
    arrays = vars(level)
    if isinstance(level, Surface) and not _is_scattered(level):
        times, seconds = level.times, np.unique(level.seconds)
        values = level.at(np.repeat(times, len(seconds)), np.tile(seconds, len(times)))
        arrays = {"times": times, "seconds": seconds, "values": values.reshape(len(times), -1)}
    return {key: np.asarray(value).tolist() for key, value in arrays.items() if key != "flat_forward"}


def _level(
    flat_forward: bool,
    times: list,
    values: list,
    seconds: list | None = None,
    starts: list | None = None,
    log_linear: bool = False,
    extrapolation: dict[str, Any] | None = None,
    quoted: dict[str, Any] | None = None,
) -> Curve | Surface:
    if extrapolation and quoted:
        keys: dict[str, Any] = {
            key: np.array(at) if isinstance(at, list) else at for key, at in extrapolation.items()
        }
        return ExtrapolatedCurve(
            *(np.array(times), np.array(values), log_linear, flat_forward),
            volatility_adjustment=keys.pop("volatility_adjustment"),
            long_end=LongEnd(**keys),
            quoted=Curve(np.array(quoted["times"]), np.array(quoted["values"]), log_linear, flat_forward),
        )
    if seconds is None:
        return Curve(np.array(times), np.array(values), log_linear, flat_forward)
    if starts is None:
        return Surface.from_points(
            np.repeat(times, len(seconds)), np.tile(seconds, len(times)), np.ravel(values)
        )
    return Surface(np.array(times), np.array(starts), np.array(seconds), np.array(values))
