"""The columns of one leg of a trade."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Mask
from riskcl.instruments.trades import Trades
from riskcl.tabular.table import Problem


@dataclass(frozen=True)
class LegTerms:
    """A leg's term is in its own column (`pay_frequency`) or, failing that, the trade's (`frequency`)."""

    trades: Trades
    prefix: str = ""

    def __call__(self, term: str, default: object = None) -> Array:
        """`default` fills the empty cells, and stands for a column that the product does not have."""
        found = [self.trades[name] for name in {self.prefix + term: 0, term: 0} if name in self.trades.terms]
        if default is not None:
            found.append(np.broadcast_to(default, len(self.trades)))  # type: ignore[call-overload]
        values = found[0]
        for fallback in found[1:]:
            if values.dtype == object and fallback.dtype.kind == "U":  # else each cell becomes a new string
                fallback = np.asarray(default, object)
            values = np.where(_is_empty(values), fallback, values)
        return values

    def reject(self, bad: Mask, term: str, problem: Problem) -> None:
        """Blame the cell that the leg's term came from."""
        own = self.prefix + term
        if own != term and own in self.trades.terms:
            shared = term in self.trades.terms and ~self.trades.given(own) & self.trades.given(term)
            self.trades.reject(bad & ~np.asarray(shared), own, problem)
        self.trades.reject(bad, term, problem)


def _is_empty(values: Array) -> Mask:
    return np.asarray(values == "" if values.dtype.kind in "OU" else pd.isna(values))
