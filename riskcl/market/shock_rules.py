"""Whether each name's shocks are relative or absolute."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from riskcl.market.factors import is_relative, name_of
from riskcl.market.quoting.conventions import keys_for


class ShockRule(NamedTuple):
    is_relative: bool
    shift: float = 0.0  # a relative shock s adds (level + shift) x s to a curve


class RuleEntry(NamedTuple):
    """An entry of [scenarios.factors]."""

    shocks: str | None
    shift: float
    is_added: bool  # it says nothing else, and so hides no other entry


@dataclass(frozen=True)
class ShockRules:
    """A name's shocks are *ordinary* if they are as its kind's are by default."""

    entries: Mapping[str, RuleEntry] = field(default_factory=dict)  # by name or pattern

    def __bool__(self) -> bool:
        return bool(self.entries)

    @cached_property
    def _found(self) -> dict[str, ShockRule]:
        return {}

    def of(self, factor: str) -> ShockRule:
        """Of a name, or of a column as the user wrote it."""
        name = name_of(factor)
        if name not in self._found:
            entries = [self.entries[key] for key in keys_for(name, self.entries)]
            main = next((entry for entry in entries if not entry.is_added), None)
            own = next((each for each in entries if each.shocks and (each.is_added or each is main)), None)
            rule = ShockRule(own.shocks == "relative", own.shift) if own else ShockRule(is_relative(name))
            self._found[name] = rule
        return self._found[name]

    def is_ordinary(self, factor: str) -> bool:
        return not self.entries or self.of(factor).is_relative == is_relative(name_of(factor))

    @cached_property
    def least_volatility(self) -> float:
        """Formulas multiply a volatility by its relative change, so one that is added to must not be zero."""
        return 1e-12 if any(entry.shocks == "absolute" for entry in self.entries.values()) else 0.0
