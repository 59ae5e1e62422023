"""From [scenarios.models] to drawn paths."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from riskcl.arrays import Floats, Ints
from riskcl.config.paths import ModelSettings, ascending_dates, grid_dates
from riskcl.config.root import Config
from riskcl.config.scenarios import PathScenarios
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.io.scenarios.covariance import read_matrix
from riskcl.market.dates import DAY, days_between, parse_period
from riskcl.market.factors import inverse_pair, kind_of, name_of, spellings
from riskcl.market.market import Market
from riskcl.market.quoting.conventions import key_for
from riskcl.paths.sources.base import YEAR
from riskcl.paths.sources.calibration import Fit, fit_price, fit_rate
from riskcl.paths.sources.drawn import DrawnPaths, leaders, market_currencies
from riskcl.paths.sources.models import Model, Models
from riskcl.scenarios.monte_carlo import NEGLIGIBLE_EIGENVALUE

MOST_MODELS = 256
_KINDS = {"hull_white": ("rate",), "lognormal": ("fx", "spot")}
_HIGHEST_NORMAL, _LOWEST_LOGNORMAL = 0.1, 0.025  # as for caps and swaptions
_USUAL_EXPIRIES = (1, 2, 3, 5, 7, 10, 15, 20, 30)  # years, where the market has one volatility for all
_MISFIT = 1e-3  # of the market's volatility


def drawn_paths(
    config: Config, section: PathScenarios, market: Market, currencies: Mapping[str, str], faults: Faults
) -> tuple[DrawnPaths, list[Fit]]:
    """`currencies` are those in which the book reads each spot price."""
    currency = config.currency.strip().upper()
    try:
        days = days_between(market.valuation_date, grid_dates(section.dates, config.valuation_date))
    except ValueError as error:
        raise InputError(f"{config.path}, [scenarios] dates: {error}") from None
    entries, currencies = _entries(section, market, currency, faults), dict(currencies)
    for name, entry in entries.items():
        if entry.currency and currencies.setdefault(name, entry.currency.upper()) != entry.currency.upper():
            faults.add(
                f"{_place(name)}: has the currency {entry.currency}, but the book reads it in"
                f" {currencies[name]}"
            )
    names = sorted(entries, key=lambda name: (kind_of(name) != "rate", name))
    if len(names) > MOST_MODELS:
        faults.add(
            f"[scenarios.models]: there are {len(names):,}, and the limit is {MOST_MODELS}; let some names"
            " follow others"
        )
    models, correlation = [], np.eye(len(names))
    for name in names:
        with faults.collecting():
            models.append(_model(name, entries[name], market))
    if section.correlations:
        with faults.collecting():
            correlation = _correlation(section, names, faults)
    faults.raise_if_any()
    unshocked = dict.fromkeys(section.unshocked)
    paths = DrawnPaths(
        market=market,
        currency=currency,
        days=days,
        count=section.count,
        seed=section.seed,
        currencies=currencies,
        models=Models(models, correlation, int(days[-1])),
        fixed_pairs=[name for name in market.pairs if key_for(name, unshocked)],
    )
    fits = []
    for at, name in enumerate(names):
        if entries[name].volatility == "calibrated":
            with faults.collecting():
                fits.append(_fitted(paths, models[at], entries[name], faults))
                models = [*models[:at], fits[-1].model, *models[at + 1 :]]
                paths = replace(paths, models=replace(paths.models, models=models))
    return paths, fits


def _place(name: str) -> str:
    return f"[scenarios.models] {name!r}"


def _entries(
    section: PathScenarios, market: Market, currency: str, faults: Faults
) -> dict[str, ModelSettings]:
    """By name. A pattern gives no model to a name that follows another, nor to a cross rate."""
    curves = {
        name for each in market_currencies(market, currency) for name in leaders(market, f"rate/{each}")
    }
    joined: dict[str, set[str]] = {}  # the currencies that models link to each

    def problem(name: str, entry: ModelSettings) -> str:
        kind, first, second = kind_of(name), name[3:6], name[6:]
        if kind not in _KINDS[entry.model]:
            return (
                f"cannot be {entry.model}. A currency's rate/ curve takes hull_white, and fx/ and spot/ take"
                " lognormal; any other name follows one of those, or is listed in [scenarios] unshocked"
            )
        if name not in market.levels and not (
            kind == "fx" and first != second and market.fx_path(first, second)
        ):
            return f"is not a name of the market{suggestion(name, market.levels)}; correct or remove it"
        if kind == "rate" and name not in curves and not re.fullmatch("rate/[A-Z]{3}", name):
            return "is not the curve of a currency; remove it, and let it follow one in [market.factors]"
        if kind == "fx" and second in joined.get(first, ()):
            return "is fixed already by the models of other pairs; remove it"
        return "takes no currency; remove that" if entry.currency and kind != "spot" else ""

    entries: dict[str, ModelSettings] = {}

    def take(name: str, entry: ModelSettings) -> None:
        entries[name] = entry
        if kind_of(name) == "fx":
            linked = {each for own in (name[3:6], name[6:]) for each in joined.get(own, {own})}
            joined.update(dict.fromkeys(linked, linked))

    patterns = {key: entry for key, entry in section.models.items() if set(key) & set("*?[")}
    for key, entry in section.models.items():
        if key not in patterns:
            if (
                fault := "has a tenor; name the whole curve"
                if key.count("/") > 1
                else problem(name_of(key), entry)
            ):
                faults.add(f"{_place(key)}: {fault}")
            else:
                take(name_of(key), entry)
    names = sorted(market.levels, key=lambda name: (currency not in name, name))
    for name in (name for name in names if name not in entries and not market.leader(name)):
        if (found := key_for(name, patterns)) and not problem(name, patterns[found]):
            take(name, patterns[found])
    for key, entry in patterns.items():
        if not any(kind_of(name) in _KINDS[entry.model] and key_for(name, {key: None}) for name in names):
            faults.add(
                f"{_place(key)}: matches no name of the market that can be {entry.model}; correct or remove"
                " it"
            )
    return entries


def _days(name: str, tenors: Any, market: Market) -> Ints:
    try:
        return days_between(market.valuation_date, ascending_dates(list(tenors), market.valuation_date))
    except ValueError as error:
        raise InputError(f"{_place(name)}: {error}") from None


def _model(name: str, entry: ModelSettings, market: Market) -> Model:
    if isinstance(entry.volatility, dict):
        changes = _days(name, entry.volatility, market)[:-1].tolist()
        return Model(name, entry.reversion, list(entry.volatility.values()), changes)
    return Model(name, entry.reversion, [0.0 if entry.volatility == "calibrated" else entry.volatility])


def _correlation(section: PathScenarios, names: list[str], faults: Faults) -> Floats:
    """A model that the file leaves out is uncorrelated."""
    assert section.correlations
    (columns, matrix), file = read_matrix(section.correlations), section.correlations.file
    is_bad = np.where(np.eye(len(columns), dtype=bool), np.abs(matrix - 1), np.abs(matrix) - 1) > 1e-6
    for bad, problem in (
        (is_bad, "is not possible; a correlation is from -1 to 1, and 1 on the diagonal"),
        (
            np.triu(np.abs(matrix - matrix.T) > 1e-6),
            "differs from its mirror image; a correlation matrix is symmetric",
        ),
    ):
        cells = np.argwhere(bad)
        faults.add_many(
            (
                f"{file}, row {columns[row]!r}, column {columns[at]!r}: {matrix[row, at]:g} {problem}"
                for row, at in cells
            ),
            len(cells),
        )
    if not is_bad.any() and (worst := np.linalg.eigvalsh(matrix)[0]) < -NEGLIGIBLE_EIGENVALUE:
        faults.add(
            f"{file}: is not a correlation matrix, since it is not positive semi-definite: its worst"
            f" eigenvalue is {worst:.3g}; correct it"
        )
    signs = np.zeros((len(names), len(columns)))
    for at, column in enumerate(columns):
        own = [
            (names.index(name), sign)
            for name, sign in zip(spellings(name_of(column)), (1, -1), strict=False)
            if name in names
        ]
        if own and column.count("/") == 1 and not signs[own[0][0]].any():
            signs[own[0][0], at] = own[0][1]
        elif not key_for(column, dict.fromkeys(section.ignore)):
            faults.add(
                f"{file}, column {column!r}: is not one of the models, each once, which are {listing(names)};"
                " correct it, or list it in [scenarios] ignore"
            )
    correlation = np.clip(signs @ (matrix + matrix.T) @ signs.T / 2, -1, 1)
    np.fill_diagonal(correlation, 1)
    return correlation


def _fitted(paths: DrawnPaths, model: Model, entry: ModelSettings, faults: Faults) -> Fit:
    market, own, is_rate = paths.market, model.name.partition("/")[2], model.reversion is not None
    name = f"vol/{(entry.surface or own + '-SWAPTION' * is_rate).removeprefix('vol/')}"
    opposite = f"vol/{inverse_pair(model.name)[3:]}" if kind_of(model.name) == "fx" else ""
    name = opposite if name not in market.levels and not entry.surface and opposite in market.levels else name
    if (surface := market.levels.get(name)) is None:
        raise InputError(
            f"{_place(model.name)}: is calibrated to {name}, which the market"
            f" lacks{suggestion(name, market.levels)}; add it, or name another as its surface"
        )
    if entry.expiries:
        days = _days(model.name, entry.expiries, market)
    else:
        days = np.unique(
            np.rint(YEAR * np.array(surface.times if len(surface.times) > 1 else _USUAL_EXPIRIES))
        ).astype(np.int64)
        days = days[: np.searchsorted(days, paths.days[-1]) + 1]
    days, highest, is_lognormal = days[days > 0], surface.values.max(), entry.volatility_type == "lognormal"
    try:
        if not len(days):
            raise ValueError("needs an expiry after the valuation date")
        if is_rate and (highest < _LOWEST_LOGNORMAL if is_lognormal else highest > _HIGHEST_NORMAL):
            raise ValueError(
                f"reads the volatility {highest:g} from {name}, which is not {entry.volatility_type}; set"
                " volatility_type"
            )
        if is_rate:
            months = max((parse_period(entry.swap_tenor) or (0, 0))[0], 1)
            fit = fit_rate(paths, model, surface, days, months, is_lognormal)
        else:
            fit = fit_price(paths, model, surface, days, name == opposite)
    except ValueError as error:
        raise InputError(f"{_place(model.name)}: {error}") from None
    misfit = np.abs(fit.fitted - fit.quoted)
    paths.notes.append(
        f"{model.name} is calibrated to {name} at {len(days)} expiries, to within {1e4 * misfit.max():.2f}bp"
        " of volatility"
    )
    if (is_off := misfit > _MISFIT * fit.quoted).any():
        dates = market.valuation_date + days[is_off] * DAY
        faults.warn(
            f"{model.name} does not fit {name} on {listing(dates, 4)}: its"
            " variance is too high there even with no more volatility. The table `calibration` has the fit"
        )
    return fit
