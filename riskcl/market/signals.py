"""Signals: the combinations of risk factors that legs respond to.

A resolved book names signals and knows nothing of scenario columns, so one book serves any scenarios.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from riskcl.market.factors import CURVE_KINDS, kind_of

Form = Literal["curve", "ratio", "level"]


@dataclass(frozen=True)
class Signal:
    """A signal is read at a time, and is zero in the base case.

    curve: the sum of coefficient x shock x time, which is the change in minus the log discount factor.
    ratio: the product of (1 + shock) ** coefficient, less one. With a `time`, it may name curves too, and
        each gives exp(coefficient x shock x time): the change in a price that grows on them until then.
    level: one name's shock itself, interpolated.
    """

    form: Form
    terms: tuple[tuple[str, float], ...]  # name and coefficient, sorted by name. A price's is a whole number
    time: float = 0.0  # years

    @classmethod
    def of(cls, form: Form, terms: Iterable[tuple[str, float]], time: float = 0.0) -> Signal:
        totals: dict[str, float] = {}
        for name, coefficient in terms:
            totals[name] = totals.get(name, 0) + coefficient
        kept = tuple(sorted((name, total) for name, total in totals.items() if total))
        grows = time and any(kind_of(name) in CURVE_KINDS for name, _ in kept)
        return cls(form, kept, time if grows else 0.0)
