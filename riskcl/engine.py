"""Revaluation from Python, with no cluster and no files."""

from __future__ import annotations

import datetime
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from pydantic import ValidationError

from riskcl.arrays import Ints
from riskcl.book.groups import TOTAL, Groups
from riskcl.book.horizon import Horizon
from riskcl.config.horizon import HorizonConfig
from riskcl.config.portfolio import SIDE_TABLES
from riskcl.config.root import Config, load_config
from riskcl.errors import Faults, InputError, counted, suggestion
from riskcl.instruments.models.yields import YieldRule
from riskcl.instruments.portfolio import Holdings, Portfolio, resolve_portfolio
from riskcl.instruments.terms.issuers import given_ratings, read_credit
from riskcl.io.tables.reading import frame_table, read_table
from riskcl.job.analytics import analytics_table
from riskcl.job.loading import Job, load_job, load_portfolio
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.description import DTYPES, Precision
from riskcl.kernels.draws import Numbered
from riskcl.market.coverage import layout_of
from riskcl.market.extrapolation.warnings import unused_warnings
from riskcl.market.factors import CURVE_KINDS, Factor, kind_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import ShockSizes
from riskcl.market.plausible.shocks import shock_warnings
from riskcl.market.quoting.quotes import build_market
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.pricer import Priced, Pricer
from riskcl.pricing.settings import Settings
from riskcl.scenarios.credit_copula import imposed, in_copula
from riskcl.scenarios.tabular import LABEL_COLUMN, factor_columns, table_shocks
from riskcl.tabular.names import find_name
from riskcl.tabular.table import Table

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]
Period: TypeAlias = str | datetime.date | Mapping[str, object]
_LAYOUTS_KEPT = 8  # sets of factors for which the book stays on the device


class Engine:
    """A book on a device. What a call does not name is not shocked, and bad input raises `InputError`."""

    _config: Config | None = None

    def __init__(
        self,
        portfolio: Source,
        market: Source,
        *,
        valuation_date: str | datetime.date,
        currency: str,
        labels: Sequence[str] = (),
        ignore_columns: Sequence[str] = (),
        precision: Precision | None = None,
        device: str | None = None,
        horizon: Period | None = None,
        issuers: Source | None = None,
        transitions: Source | None = None,
        **side_tables: Source | None,
    ) -> None:
        """Tables are DataFrames or paths. `side_tables` are those of [portfolio], such as `cashflows=`.

        The default precision is double, where the device has it. `horizon` is a period such as "1Y", a date,
        or the keys of [horizon] as a dictionary. `issuers` and `transitions` are the tables of [credit].
        """
        for name in side_tables:
            if name not in SIDE_TABLES:
                raise TypeError(f"Engine takes no argument {name!r}{suggestion(name, SIDE_TABLES)}")
        faults, unreadable, tables = Faults(), Faults(), {}
        sides = {name: source for name, source in side_tables.items() if source is not None}
        if (issuers is None) != (transitions is None):
            raise InputError("issuers and transitions go together; give both or neither")
        if issuers is not None and transitions is not None:
            sides |= {"issuers": issuers, "transitions": transitions}
        for name, source in {"portfolio": portfolio, "market": market, **sides}.items():
            with unreadable.collecting():
                tables[name] = _table(source, name, faults)
        with unreadable.collecting():
            today = _date(valuation_date)
            until = None if horizon is None else _horizon(horizon, today)
        unreadable.raise_if_any()
        levels, book = build_market(tables.pop("market"), today), tables.pop("portfolio")
        credit = None if issuers is None else read_credit(tables.pop("issuers"), tables.pop("transitions"))
        holdings = Holdings([book], tables, _names(labels), _names(ignore_columns), credit)
        resolved = resolve_portfolio(holdings, levels, currency, horizon=until)
        faults.raise_if_any()
        self._start(levels, resolved, precision, device or "auto", True, {}, faults.warnings)

    @classmethod
    def from_config(
        cls,
        config: str | os.PathLike[str],
        *,
        precision: Precision | None = None,
        device: str | None = None,
        horizon: Period | None = None,
    ) -> Engine:
        """A job's book, market, horizon, issuers, lent shocks and [compute]. Scenarios are read later."""
        overrides: dict[str, Mapping[str, object]] = {"compute": {"precision": precision, "device": device}}
        overrides |= {} if horizon is None else {"horizon": _keys(horizon)}
        loaded = load_config(Path(config), overrides, needs_scenarios=False)
        engine, compute, faults = cls.__new__(cls), loaded.compute, Faults()
        engine._start(
            *load_portfolio(loaded, faults),
            compute.precision,
            compute.device,
            compute.shared_nodes,
            loaded.scenarios.shocks_from,
            faults.warnings,
        )
        engine._config = loaded
        return engine

    def _start(
        self,
        market: Market,
        portfolio: Portfolio,
        precision: Precision | None,
        device: str,
        use_nodes: bool,
        shocks_from: Mapping[str, str],
        warnings: list[str],
    ) -> None:
        if precision is not None and precision not in DTYPES:
            raise InputError(f"precision is {precision!r}; use 'single' or 'double'")
        chosen, book = choose_devices(device, precision or "single")[0], portfolio.book
        settings = Settings(precision or chosen.widest, use_nodes)
        self._portfolio, self._ids = portfolio, pd.Index(book.ids, name="instrument")
        self._market, self._warnings = market, warnings
        self._device, self._settings = chosen, settings
        borrowers = list(book.dependents()) if shocks_from or market.follows else []

        @lru_cache(_LAYOUTS_KEPT)
        def groups_of(by: tuple[str, ...]) -> Groups:
            return Groups.of([portfolio.labels[label] for label in by], len(book))

        @lru_cache(_LAYOUTS_KEPT)
        def pricer_of(
            columns: tuple[str, ...], by: tuple[str, ...], rated: tuple[int, ...], seed: int | None
        ) -> tuple[Pricer, ShockLayout]:
            """The steps of the issuers `rated` follow the columns. With a `seed`, all ratings are drawn."""
            layout = layout_of(columns, "shocks", market, borrowers, shocks_from)
            if book.credit and seed is not None:
                own = replace(book, credit=in_copula(book.credit, "the issuers", columns, seed))
            elif book.credit and rated:
                own = replace(book, credit=imposed(book.credit, np.array(rated), len(columns)))
            else:
                own = book.without_credit()
            widened = replace(layout, factors=[*layout.factors, *[None] * len(rated)])
            return Pricer(chosen, own, widened, groups_of(by), settings), layout

        self._groups_of, self._pricer_of = groups_of, pricer_of

    @property
    def base_values(self) -> pd.Series:
        """Each instrument's dirty present value, in the reporting currency."""
        return pd.Series(self._portfolio.book.base_values(), self._ids, name="base_value")

    def analytics(self, *, yields: YieldRule = "compound") -> pd.DataFrame:
        """By instrument: today's prices, yields and durations of bonds, and greeks of options."""
        return analytics_table(self._market, self._portfolio, yields, self._warnings)

    def revalue(self, shocks: pd.DataFrame, *, credit_seed: int | None = None) -> pd.DataFrame:
        """P&L, scenario x instrument, for shocks given as scenario x factor.

        A column such as credit/ACME gives that issuer's new rating. With `credit_seed`, every issuer's is
        drawn instead, as a job with these rows as its scenario file would. Otherwise nobody moves.
        """
        if not isinstance(shocks, pd.DataFrame):
            shocks = _as_frame(shocks)
        labels = find_name(LABEL_COLUMN, [*map(str, shocks)])
        index = pd.Index(shocks[labels]) if labels else shocks.index
        priced, warnings = self._price(shocks, index, (), np.arange(len(self._ids)), credit_seed)
        return self._warned(pd.DataFrame(priced.cube.T, index, self._ids, copy=False), warnings)

    def sweep(
        self, axes: Mapping[str, Iterable[float]], by: str | Sequence[str] | None = None
    ) -> pd.DataFrame:
        """P&L at each point of a grid of shocks, the last factor varying fastest.

        There is a column for each group of the label or hierarchy of labels `by`, and one for the total.
        """
        labels = _names(by)
        for label in labels:
            if label not in self._portfolio.labels:
                known = ", ".join(self._portfolio.labels) or "none"
                raise InputError(f"{label!r} is not a label; name it in `labels`. The labels are: {known}")
        values = [_axis(axis) for axis in axes.values()] if isinstance(axes, Mapping) else []
        is_flat = all(map(pd.api.types.is_scalar, chain(*values)))
        if not values or not is_flat or find_name(LABEL_COLUMN, [*map(str, axes)]):
            raise InputError("a sweep needs factors with their shocks, like {'rate/USD': [-0.01, 0, 0.01]}")
        index = pd.MultiIndex.from_product(values, names=list(axes))
        priced, warnings = self._price(index.to_frame(index=False), index, labels, np.zeros(0, np.int64))
        rows = index if len(values) > 1 else index.get_level_values(0)
        return self._warned(
            pd.DataFrame(priced.sums.T, rows, [*self._groups_of(labels).names, TOTAL]), warnings
        )

    def summary(self) -> pd.DataFrame:
        """Base value, VaR and expected shortfall under the config's scenarios, as a run's `summary`."""
        from riskcl.analysis.unstored import job_summary

        job = self._job()
        with closing(job.scenarios):
            table = job_summary(job, self._device, self._settings)
        return self._warned(table, table.attrs["warnings"])

    def sensitivities(self, by: str | Sequence[str] = "group", *, quotes: bool = False) -> pd.DataFrame:
        """Factor x part, as a run's `sensitivities`. With no scenarios, the market gives the key rates."""
        from riskcl.analysis.selection import Parts
        from riskcl.analysis.sensitivities import sensitivities_of
        from riskcl.io.results.model import Model

        portfolio, output = self._portfolio, self._config and self._config.output
        hierarchies = (output.group_by, output.also_by) if output else ((), ())
        parts = Parts(self._ids.to_numpy(object), portfolio.labels, hierarchies, by)
        columns, layout = self._key_rates
        model = Model(portfolio.book, portfolio.labels, self._market, columns, layout, None)
        settings = replace(self._settings, precision=self._device.widest)
        pricer_of = partial(Pricer, self._device, settings=settings)
        table = sensitivities_of(model, portfolio.horizon, parts, pricer_of, quotes)
        return self._warned(table, portfolio.warning_lines({}))

    @cached_property
    def _key_rates(self) -> tuple[Sequence[str], ShockLayout]:
        from riskcl.exposure.sources import is_on_paths

        if self._config and self._config.has_scenarios and not is_on_paths(self._config):
            with closing((job := self._job()).scenarios):
                return job.scenarios.columns, job.coverage.layout
        market = self._market
        curves = (name for name in market.levels if kind_of(name) in CURVE_KINDS)
        factors = [Factor(name, time) for name in curves for time in market.shocked_pillars(name).tolist()]
        factors = [at if len(market.levels[at.name].times) > 1 else Factor(at.name) for at in factors]
        return list(map(market.factor_text, factors)), ShockLayout.of(market, factors, {})

    def _job(self) -> Job:
        if self._config is None:
            raise InputError("this Engine has no scenarios; make it with Engine.from_config, or use revalue")
        if not self._config.has_scenarios:
            raise InputError(f"{self._config.path}, scenarios: is missing; add it, or use revalue")
        return load_job(self._config, loaded=(self._market, self._portfolio))

    def __repr__(self) -> str:
        held, currency = counted(len(self._ids), "instrument"), self._portfolio.contracts.currency
        return f"<Engine of {held} on {self._market.valuation_date}, in {currency}>"

    def _repr_html_(self) -> str:
        from riskcl.io.report.notebook import notebook_table

        values = self.base_values
        table = pd.concat([pd.DataFrame(dict(self._portfolio.labels), self._ids), values], axis=1)
        title = f"{repr(self).strip('<>')}, worth {values.sum():,.2f}"
        return notebook_table(title, table, [*self._portfolio.warning_lines({}), *self._warnings])

    def _warned(self, pnl: pd.DataFrame, warnings: list[str]) -> pd.DataFrame:
        pnl.attrs["warnings"] = [*warnings, *self._warnings]
        return pnl

    def _price(
        self, shocks: pd.DataFrame, index: pd.Index, by: tuple[str, ...], kept: Ints, seed: int | None = None
    ) -> tuple[Priced, list[str]]:
        faults = Faults()
        table = frame_table(shocks.reset_index(drop=True), "shocks", faults)
        credit = self._portfolio.book.credit
        table, rated, steps = given_ratings(table, credit)
        if seed is not None and (rated or not credit or not isinstance(seed, int) or not 0 <= seed < 2**64):
            raise InputError(
                "credit_seed is a whole number, for a book with issuers and shocks with no ratings"
            )
        with faults.collecting():
            pricer, layout = self._pricer_of(tuple(factor_columns(table)), by, rated, seed)
        values = table_shocks(table, self._market.shock_rules)
        faults.raise_if_any()
        try:
            priced = pricer.price(
                Numbered(np.hstack([values, steps]) if rated else values, np.arange(len(values))), kept
            )
        except NotFinite as error:
            raise NotFinite(error.ids, error.scenario, index[error.scenario]) from None
        doubts = shock_warnings(
            "shocks",
            factor_columns(table),
            layout.factors,
            ShockSizes.of(values),
            self._market,
            scenario_with=lambda column, shock: str(index[np.argmax(values[:, column] == shock)]),
            is_file=False,
        )
        doubts += unused_warnings("shocks", factor_columns(table), layout)
        return priced, [*self._portfolio.warning_lines(priced.warnings), *doubts]


def _table(source: Source, name: str, faults: Faults) -> Table:
    if isinstance(source, pd.DataFrame):
        return frame_table(source, name, faults)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"{name} is a {type(source).__name__}; give a DataFrame, or the path of a file")
    return read_table(Path(source).expanduser(), faults)


def _as_frame(shocks: object) -> pd.DataFrame:
    if isinstance(shocks, Mapping | list):
        with suppress(ValueError):
            return pd.DataFrame(shocks)
    raise InputError("shocks must be a DataFrame, with a row for each scenario and a column for each factor")


def _axis(shocks: Iterable[float] | float) -> list[object]:
    return list(shocks) if np.iterable(shocks) and not isinstance(shocks, str) else [shocks]


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    return () if names is None else (names,) if isinstance(names, str) else tuple(map(str, names))


def _keys(horizon: Period) -> Mapping[str, object]:
    return horizon if isinstance(horizon, Mapping) else {"period": horizon}


def _horizon(horizon: Period, today: np.datetime64) -> Horizon:
    try:
        section = HorizonConfig.model_validate(_keys(horizon))
        section.require_after(today)
    except ValidationError:
        raise InputError(
            f"horizon is {horizon!r}; write it like '1Y', '2031-06-30'"
            " or {'period': '1Y', 'curves': 'forward'}"
        ) from None
    except ValueError as error:
        raise InputError(f"horizon: {error}") from None
    return section.on(today)


def _date(value: str | datetime.date) -> np.datetime64:
    try:
        return np.datetime64(datetime.datetime.fromisoformat(str(value)).date(), "D")
    except ValueError:
        raise InputError(f"valuation_date is {value!r}; write it like '2024-09-05'") from None
