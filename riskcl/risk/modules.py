"""Modules: the classes of factors into which a run's risk and its changes are divided."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from riskcl.errors import suggestion
from riskcl.market.factors import CREDIT, KINDS, kind_of, spellings

OTHER, TIME, INTERACTION = "other", "time", "interaction"
LEFT_OVER = "(left over)"  # of a scenario's P&L, after the effects that are listed
# The rows and columns that stand beside the modules in tables.
RESERVED = (TIME, INTERACTION, LEFT_OVER, "diversification", "total", "cash", "trades", "residual")
RISK_CLASSES = {
    "rates": ("rate/*",),
    "inflation": ("inflation/*",),
    "spread": ("spread/*", "hazard/*"),
    "equity": ("spot/*", "dividend/*"),
    "fx": ("fx/*",),
    "volatility": ("vol/*",),
    "credit": (CREDIT,),
}


def _matches(name: str, pattern: str) -> bool:
    return any(each == pattern or fnmatchcase(each, pattern) for each in spellings(name))


@dataclass(frozen=True)
class Modules:
    patterns: Mapping[str, Sequence[str]]

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys([*self.patterns, OTHER]))

    def of(self, name: str) -> str:
        """The module of a factor's name, such as rate/USD: the first that matches it."""
        own = (key for key, patterns in self.patterns.items() if any(_matches(name, at) for at in patterns))
        return next(own, OTHER)

    def doubts(self, names: Collection[str]) -> Iterator[str]:
        """Entries that take none of a job's names. A whole kind that the job lacks is no typo."""
        for module, patterns in self.patterns.items():
            for pattern in patterns:
                place = f"[output.modules] {module}, {pattern!r}"
                owners = dict.fromkeys(self.of(name) for name in names if _matches(name, pattern))
                if owners and module not in owners:
                    yield (
                        f"{place}: matches only names that belong to {' and '.join(owners)}, since the first"
                        f" match counts; move {module} up"
                    )
                elif not owners and pattern not in (CREDIT, "*", *(f"{kind}/*" for kind in KINDS)):
                    yield f"{place}: matches no name{suggestion(pattern, names)}"

    def strays(self, lent: Mapping[str, str]) -> Iterator[str]:
        """Names that no entry takes, though one takes their lender: a hedge would count as two risks."""
        for name, lender in lent.items():
            is_left = not any(_matches(name, at) for patterns in self.patterns.values() for at in patterns)
            if is_left and kind_of(name) == kind_of(lender) and (module := self.of(lender)) != OTHER:
                yield (
                    f"[output.modules]: {name} moves with {lender}, but counts in {OTHER}, apart from it; add"
                    f" it to {module}, or to a module of its own"
                )
