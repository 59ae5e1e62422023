"""Scenario files that hold levels, or rates that are not continuously compounded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.errors import Faults
from riskcl.market.coverage import loans
from riskcl.market.curves import segment_of
from riskcl.market.factors import Factor, is_relative
from riskcl.market.market import Market
from riskcl.market.plausible.levels import largest_level
from riskcl.market.plausible.limits import units_remedy
from riskcl.market.plausible.readings import tenor_warnings
from riskcl.market.quoting.spot import carry_curves
from riskcl.market.shocks import Loadings, ShockLayout
from riskcl.market.signals import Signal
from riskcl.scenarios.conversion import Conversion, Statement, base_levels, conversion_points
from riskcl.scenarios.source import ScenarioSource

_CELLS_CHECKED = 1 << 20  # on opening; the rest are checked as they are read


@dataclass(kw_only=True)
class _Restated(ScenarioSource):
    inner: ScenarioSource
    kept: Ints  # the inner column that each column starts from
    conversions: Sequence[Conversion]
    # By FX column: how rate shocks part today's rate from the spot quote, and the shock that doubles it.
    carries: Mapping[int, tuple[Loadings, float]]

    def block(self, start: int, stop: int) -> Array:
        return self._converted(np.asarray(self.inner.block(start, stop)), np.arange(start, stop))

    def take(self, scenarios: Ints) -> Array:
        return self._converted(np.asarray(self.inner.take(scenarios)), scenarios)

    @property
    def is_quick_to_read(self) -> bool:
        return False

    def close(self) -> None:
        self.inner.close()

    def _converted(self, stated: Array, scenarios: Ints) -> Floats:
        shocks, faults = stated[:, self.kept].astype(np.float64), Faults()
        for conversion in self.conversions:
            own = stated[:, conversion.inputs].astype(np.float64)
            shocks[:, conversion.outputs] = converted = conversion.shocks(conversion.ordinary_shocks(own))
            if np.isfinite(converted).all():
                continue
            # An empty cell has been reported by the file's own reader.
            cells = np.argwhere(~np.isfinite(converted) & np.isfinite(own).all(axis=1, keepdims=True))
            faults.add_many(
                (self._problem(conversion, scenarios[row], own[row], output) for row, output in cells),
                len(cells),
            )
        faults.raise_if_any()
        for column, (carry, whole) in self.carries.items():
            exponent = np.einsum("sc,c->s", shocks[:, carry.columns], carry.weights[0])
            shocks[:, column] += (whole + shocks[:, column]) * np.expm1(exponent)
        return shocks

    def _problem(self, conversion: Conversion, scenario: int, stated: Floats, output: int) -> str:
        at = output if conversion.weights is None else int(np.argmax(np.abs(stated)))
        value, values = stated[at], conversion.statement.values
        if values == "levels" and abs(value) > largest_level(conversion.name):
            tenors = "/*" if self.inner.columns[conversion.inputs[at]].count("/") > 1 else ""
            unit = "bp" if abs(value) > 50 and not is_relative(conversion.name) else "percent"
            likely = "in basis points" if unit == "bp" else "a percentage"
            problem = f"is likely {likely}; {units_remedy(self.name, [conversion.name + tenors], unit)}"
        else:
            problem = f"is not possible where [scenarios] says that it holds {values}; check its units"
        column = self.inner.columns[conversion.inputs[at]]
        return f"{self.name}, scenario {self.label(scenario)}, column {column!r}: {value:g} {problem}"


@dataclass(kw_only=True)
class _ForDriver(_Restated):
    readable_by: ClassVar = "driver"


@dataclass(kw_only=True)
class _ForHost(_Restated):
    readable_by: ClassVar = "host"


@dataclass(kw_only=True)
class _ForAnyone(_Restated):
    readable_by: ClassVar = "anyone"


_BY_READER = {kind.readable_by: kind for kind in (_ForDriver, _ForHost, _ForAnyone)}


def restated(
    source: ScenarioSource,
    by_name: Mapping[str, Mapping[int, Factor]],
    statements: Mapping[str, Statement],
    market: Market,
    faults: Faults,
) -> ScenarioSource:
    """A source of shocks, converted block by block; `source` itself if it needs no conversion."""
    columns, kept = list(source.columns), list(range(len(source.columns)))
    conversions, replaced = [], set()
    for name, own in by_name.items():
        statement, inputs, factors = statements[name], np.array(list(own)), list(own.values())
        if statement.values == "shocks" and statement.compounding == "continuous":
            continue
        try:
            weights, points = conversion_points(factors, statement, market)
            base = base_levels(points, statement, market)
            times = np.array([point.time or 0.0 for point in points])
            scales = market.dividing_scales(name, times)
        except ValueError as error:
            faults.add(f"{source.name}, column {source.columns[inputs[0]]!r}: {error}")
            continue
        outputs = inputs
        if weights is not None:
            outputs = np.arange(len(columns), len(columns) + len(points))
            columns += [market.factor_text(point) for point in points]
            kept += [0] * len(points)
            replaced |= set(own)
        rule = market.shock_rules.of(name)
        conversions.append(Conversion(name, statement, inputs, weights, outputs, times, base, rule, scales))
    if not conversions:
        return source
    stays = np.array([position not in replaced for position in range(len(columns))])
    position = np.cumsum(stays) - 1
    columns = np.array(columns, object)[stays].tolist()
    conversions = [replace(each, outputs=position[each.outputs]) for each in conversions]
    converted = _BY_READER[source.readable_by](
        name=source.name,
        columns=columns,
        count=source.count,
        labels=source.labels,
        notes=source.notes,
        inner=replace(source, labels=None),
        kept=np.array(kept)[stays],
        conversions=conversions,
        carries=_carries(conversions, columns, market),
    )
    if not faults:  # wrong units show at once, not in the middle of a run
        with faults.collecting():
            count = min(source.count, _CELLS_CHECKED // len(source.columns))
            stated = np.asarray(source.block(0, count))
            converted._converted(stated, np.arange(count))
            for each in conversions:
                if each.statement.values == "discount_factors" and each.name not in market.in_years:
                    given = stated[:, each.inputs]
                    for warning in tenor_warnings(source.name, each.name, given, each.times, each.base):
                        faults.warn(warning, topic=f"{source.name}: tenors")
    return converted


def _carries(
    conversions: list[Conversion], columns: list[str], market: Market
) -> dict[int, tuple[Loadings, float]]:
    by_name = columns_by_name(columns, market, lambda column: False)
    factors = {position: factor for own in by_name.values() for position, factor in own.items()}
    direct = ShockLayout([factors.get(at) for at in range(len(columns))])
    layout = ShockLayout.of(market, direct.factors, loans(direct, market.follows, market, {}, Faults()))
    carries = {}
    for each in conversions:
        if each.statement.spot_time:
            curve = layout.ordinary.curve(Signal.of("curve", carry_curves(each.name)))
            time = np.array([each.statement.spot_time])
            carry = curve.exponents(segment_of(curve.knots, time), time)
            if scaling := layout.scaling:
                is_given = carry.columns < len(scaling.sources)  # no long end starts before the spot date
                given, weights = carry.columns[is_given], carry.weights[:, is_given]
                carry = Loadings(scaling.sources[given], weights * scaling.scales[given])
            carries[int(each.outputs[0])] = carry, 1 / each.scales[0]
    return carries


def columns_by_name(
    columns: Sequence[str], market: Market, is_ignored: Callable[[str], bool]
) -> dict[str, dict[int, Factor]]:
    """Each name's factors, by the position of their columns."""
    found: dict[str, dict[int, Factor]] = defaultdict(dict)
    for position, column in enumerate(columns):
        try:
            factor = market.factor(column)
        except ValueError:
            continue  # the check of names reports it
        if not is_ignored(column):
            found[factor.name][position] = factor
    return found
