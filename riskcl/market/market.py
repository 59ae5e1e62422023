"""The market on the valuation date."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from riskcl.arrays import Floats
from riskcl.market.curves import Curve, Surface
from riskcl.market.extrapolation.long_end import ExtrapolatedCurve, LongEnd
from riskcl.market.factors import CURVE_KINDS, Factor, inverse_pair, kind_of, name_of, parse_factor
from riskcl.market.pillars import factor_text, month_times
from riskcl.market.quoting.conventions import Quotes
from riskcl.market.shock_rules import ShockRule, ShockRules


@dataclass(frozen=True)
class Market:
    """Levels by name (rate/USD). Rates are continuously compounded, and FX rates are for today."""

    valuation_date: np.datetime64
    levels: Mapping[str, Curve | Surface] = field(default_factory=dict)
    in_years: frozenset[str] = frozenset()  # the names whose tenor 10Y is exactly 10.0
    follows: Mapping[str, str] = field(default_factory=dict)  # whose shocks a name takes, if it has none
    shock_rules: ShockRules = field(default_factory=ShockRules)
    # Of the FX rates, and of the curves that are not given as their own zero rates or discount factors. None
    # if a results file does not hold them.
    quotes: Mapping[str, Quotes] | None = field(default_factory=dict, repr=False)

    def factor(self, text: str) -> Factor:
        """Raises ValueError with words that can follow the text."""
        return parse_factor(text, self.valuation_date, bool(self.in_years) and name_of(text) in self.in_years)

    def factor_text(self, factor: Factor) -> str:
        return factor_text(factor, self.valuation_date, factor.name in self.in_years)

    def month_times(self, name: str, months: list[int]) -> Floats:
        return month_times(months, self.valuation_date, name in self.in_years)

    def curve_through(self, name: str, times: Floats, values: Floats) -> Curve:
        """Other values, interpolated as the name's level is."""
        level = self.levels.get(name)
        rules = (level.log_linear, level.flat_forward) if isinstance(level, Curve) else ()
        return Curve(times, values, *rules)

    @cached_property
    def long_ends(self) -> dict[str, LongEnd]:
        """What each name's shocks go through: its own extrapolation, or else that of a curve it follows."""
        own = {name: at.long_end for name, at in self.levels.items() if isinstance(at, ExtrapolatedCurve)}
        found = dict(own)
        for name in self.follows if own else ():
            leader: str | None = name
            while leader and leader not in own:
                leader = self.leader(leader)
            if leader:
                found[name] = own[leader]
        return found

    def quoted(self, name: str) -> Curve | Surface | None:
        """The level that a name's shocks start from, which is before any extrapolation."""
        level = self.levels.get(name)
        return level.quoted if isinstance(level, ExtrapolatedCurve) else level

    def shocked_pillars(self, name: str) -> Floats:
        """Those at which a flat shock is taken."""
        level = self.quoted(name)
        times = np.zeros(0) if level is None else level.times
        return times[times <= self.long_ends[name].reach] if name in self.long_ends else times

    def is_unused(self, factor: Factor) -> bool:
        """Whether it is a shock beyond the last liquid point."""
        long_end = self.long_ends.get(factor.name)
        return long_end is not None and not factor.is_final and (factor.time or 0) > long_end.reach

    def leader(self, name: str) -> str | None:
        """The name that this one follows. Pairs correspond in the direction in which they are asked for."""
        if kind_of(name) == "fx" and inverse_pair(name) in self.follows:
            return inverse_pair(self.follows[inverse_pair(name)])
        return self.follows.get(name)

    def scalar(self, name: str) -> float:
        return float(self.levels[name].values.flat[0])

    def level_at(self, name: str, times: Floats, seconds: Floats | None = None) -> Floats:
        """As quoted. A pair may be named either way round. A name that the market lacks is at zero."""
        if kind_of(name) == "fx" and inverse_pair(name) in self.levels:
            return np.full(len(times), 1 / self.scalar(inverse_pair(name)))
        if (level := self.quoted(name)) is None:
            return np.zeros(len(times))
        if isinstance(level, Curve) and np.array_equal(times, level.times):
            return level.values  # as with thousands of issuers, shocked at their own pillars
        return level.at(times, np.zeros(len(times)) if seconds is None else seconds)

    def shock_scales(self, name: str, times: Floats, rule: ShockRule | None = None) -> Floats:
        """What a shock at each time is multiplied by, to be added to a curve or relative to a price.

        A volatility's scale is one: each option divides an absolute shock by its own.
        """
        rule, kind = rule or self.shock_rules.of(name), kind_of(name)
        if rule.is_relative and kind in CURVE_KINDS:
            return self.level_at(name, times) + rule.shift
        if not rule.is_relative and kind in ("spot", "fx"):
            levels = self.level_at(name, times)
            return 1 / np.where(levels > 0, levels, np.inf)
        return np.ones(len(times))

    def dividing_scales(self, name: str, times: Floats) -> Floats:
        """The same, to restate ordinary shocks. Raises ValueError with words that can follow the factor."""
        if not (scales := self.shock_scales(name, times)).all():
            raise ValueError(
                f"cannot be restated by [scenarios.factors], since {name} with any shift is at zero"
            )
        return scales

    def lowest_shock(self, factor: str) -> float:
        """That which takes a price to zero. A volatility has none: it is floored."""
        if kind_of(name := name_of(factor)) not in ("spot", "fx"):
            return -np.inf
        if self.shock_rules.is_ordinary(name):
            return -1.0
        return -float(self.level_at(name, np.zeros(1))[0]) or -np.inf

    def knows(self, name: str) -> bool:
        """Whether scenarios may shock this name."""
        kind = kind_of(name)
        if kind == "fx":
            return name in self.levels or inverse_pair(name) in self.levels
        has_spot = kind in ("vol", "dividend") and f"spot/{name.partition('/')[2]}" in self.levels
        if name in self.levels or kind == "driver" or has_spot:
            return True
        curve, _, product = name.removeprefix("vol/").rpartition("-")
        is_rate_volatility = product in ("CAP", "SWAPTION") and f"rate/{curve}" in self.levels
        return kind == "vol" and (is_rate_volatility or self._is_pair_volatility(name))

    def _is_pair_volatility(self, name: str) -> bool:
        """A pair has one volatility: where the market names it one way, the other way is unknown."""
        first, second = name[4:7], name[7:]
        is_pair = len(second) == 3 and self.fx_path(first, second) is not None
        return is_pair and f"vol/{second}{first}" not in self.levels

    @property
    def log_linear_names(self) -> frozenset[str]:
        return frozenset(
            name for name, level in self.levels.items() if isinstance(level, Curve) and level.log_linear
        )

    @property
    def flat_forward_names(self) -> frozenset[str]:
        return frozenset(
            name for name, level in self.levels.items() if isinstance(level, Curve) and level.flat_forward
        )

    @cached_property
    def pairs(self) -> list[str]:
        """The names of its FX rates, in order."""
        return sorted(name for name in self.levels if kind_of(name) == "fx")

    def fx_path(self, source: str, target: str) -> list[tuple[str, int]] | None:
        """The fewest quotes, each with its power, whose product turns `source` into `target`."""
        paths: dict[str, list[tuple[str, int]]] = {source: []}
        queue = deque([source])
        while queue and target not in paths:
            currency = queue.popleft()
            for name in self.pairs:
                for near, far, power in ((name[3:6], name[6:], 1), (name[6:], name[3:6], -1)):
                    if near == currency and far not in paths:
                        paths[far] = [*paths[currency], (name, power)]
                        queue.append(far)
        return paths.get(target)
