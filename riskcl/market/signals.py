"""Signals: the combinations of risk factors that legs respond to.

A resolved book names signals and knows nothing of scenario columns, so one book serves any scenarios.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Form = Literal["curve", "ratio", "level"]


@dataclass(frozen=True)
class Signal:
    """A signal is read at a time, and is zero in the base case.

    curve: the sum of coefficient x shock x time, which is the change in minus the log discount factor.
    ratio: the product of (1 + shock) ** coefficient, less one.
    level: one name's shock itself, interpolated.
    """

    form: Form
    terms: tuple[tuple[str, int], ...]  # name and coefficient, sorted by name

    @classmethod
    def of(cls, form: Form, terms: Iterable[tuple[str, int]]) -> Signal:
        totals: dict[str, int] = {}
        for name, coefficient in terms:
            totals[name] = totals.get(name, 0) + coefficient
        return cls(form, tuple(sorted((name, total) for name, total in totals.items() if total)))
