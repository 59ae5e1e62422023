"""The date to which a book is aged."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Horizon:
    """The shock comes at once, and then time passes until `date`. What is paid meanwhile is cash."""

    date: np.datetime64
    is_forward: bool = False  # forwards come true; otherwise curves keep their level at each time to maturity
    is_past: bool = False  # it has been reached: fixings on the way are known, and no bond was called or put

    @property
    def curves(self) -> str:
        return "forward" if self.is_forward else "constant"


def over_horizon(facts: Mapping[str, Any]) -> str:
    """What follows the name of a run's measure, such as " over 1Y". Nothing, without a horizon."""
    period = facts.get("horizon", "")
    return period and f" {'to' if period == facts['horizon_date'] else 'over'} {period}"
