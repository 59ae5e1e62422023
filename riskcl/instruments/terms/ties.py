"""The portfolio's `issuer` column, which with [credit] ties each holding to an issuer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskcl.arrays import Ints, Mask, Texts
from riskcl.book.credit import Credit
from riskcl.errors import suggestion
from riskcl.instruments.product import DatedProduct, is_built_in, products
from riskcl.instruments.trades import Resolution
from riskcl.tabular.table import Table

_HINTS = 5  # each compares a name with every issuer's
_UNTOUCHED = "of a type that neither migrates nor defaults, so their issuer has no effect"
_SAME_SHARES = "on a price that other holdings tie to another issuer, or to none; give them all the same"


@dataclass(frozen=True)
class Ties:
    """By instrument. Without [credit] the arrays are empty."""

    issuer: Ints  # or -1
    bears_credit: Mask  # its type does
    is_named: Mask

    @classmethod
    def of(cls, credit: Credit | None, tables: Sequence[Table], types: Texts) -> Ties:
        if credit is None:
            return cls(np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, bool))
        bearing = [
            name
            for name, product in products().items()
            if is_built_in(product) and issubclass(product, DatedProduct) and product.bears_credit
        ]
        names, bears_credit = (
            np.concatenate([table.texts("issuer") for table in tables]),
            np.isin(types, bearing),
        )
        issuer = np.where(bears_credit, credit.numbers_of(names), -1)
        is_unknown = bears_credit & (names != "") & (issuer < 0)
        hints = {name: suggestion(name, credit.issuers) for name in pd.unique(names[is_unknown])[:_HINTS]}
        if tables and not (bears_credit & (names != "")).any():
            tables[0].faults.warn("[credit] has no effect: no holding that can default has an `issuer`")
        first = 0
        for table in tables:
            table.reject(
                is_unknown[first : first + len(table)],
                "issuer",
                lambda at, first=first: (  # type: ignore[misc]
                    f"is not one of the issuers of [credit]{hints.get(names[first + at], '')};"
                    " correct it, or add a row for it there"
                ),
            )
            first += len(table)
        return cls(issuer, bears_credit, names != "")

    def warn(self, resolution: Resolution) -> None:
        """Once the holdings have read their prices."""
        if len(untouched := np.flatnonzero(self.is_named & ~self.bears_credit)):
            resolution.warnings[_UNTOUCHED] = [untouched]
        if len(self.issuer) and resolution.spot_reads:
            instrument, price, _ = map(np.concatenate, zip(*resolution.spot_reads, strict=True))
            issuers = pd.Series(self.issuer[instrument], instrument)[self.bears_credit[instrument]]
            is_mixed = issuers.groupby(price[self.bears_credit[instrument]]).transform("nunique") > 1
            if is_mixed.any():
                resolution.warnings[_SAME_SHARES] = [issuers.index[is_mixed].to_numpy()]
