"""Modules: the classes of factors into which a run's risk and its changes are divided."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from riskcl.analysis.run import Run

OTHER = "other"
_RISK_CLASSES = {
    "rates": ("rate/*",),
    "inflation": ("inflation/*",),
    "spread": ("spread/*", "hazard/*"),
    "equity": ("spot/*", "dividend/*"),
    "fx": ("fx/*",),
    "volatility": ("vol/*",),
}


@dataclass(frozen=True)
class Modules:
    patterns: Mapping[str, Sequence[str]]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.patterns, OTHER]))

    def of(self, name: str) -> str:
        """The module of a factor's name, such as rate/USD: the first that matches it."""
        own = (
            key
            for key, patterns in self.patterns.items()
            if any(fnmatchcase(name, each) for each in patterns)
        )
        return next(own, OTHER)


def modules_of(run: Run) -> Modules:
    return Modules(_RISK_CLASSES)
