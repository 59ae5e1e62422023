"""How holdings respond to their issuers' migration and default. Without [credit], this adds nothing."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from riskcl.arrays import Array, Ints, Mask
from riskcl.book.credit import DEFAULT, MIGRATION, RECOVERY
from riskcl.book.legs import Claims
from riskcl.errors import listing
from riskcl.instruments.observables import Curves, Prices
from riskcl.instruments.trades import Trades
from riskcl.market.signals import Form


def _exposed(trades: Trades, kind: str) -> Mask:
    """The trades whose issuers can migrate, or else default."""
    credit, issuer = trades.resolution.credit, trades.resolution.issuer
    if credit is None:
        return np.zeros(len(trades), bool)
    return np.append(credit.can_migrate if kind == MIGRATION else credit.can_default, False)[
        issuer[trades.instrument]
    ]


def _signals(trades: Trades, form: Form, kind: str, is_exposed: Mask, weight: ArrayLike = 1) -> Ints:
    """Each trade's signal of its issuer, and an empty one if it is not exposed."""
    resolution = trades.resolution
    assert resolution.credit is not None
    issuer = np.where(is_exposed, resolution.issuer[trades.instrument], -1)
    weight_of, weights = pd.factorize(np.broadcast_to(weight, len(trades)), use_na_sentinel=False)
    codes, pairs = pd.factorize(issuer * len(weights) + weight_of)
    names, by = resolution.credit.issuers.tolist(), weights.tolist()
    numbers = [
        resolution.signals.number(form, [(f"{kind}/{names[who]}", by[at])] if who >= 0 else [])
        for who, at in (divmod(pair, len(by)) for pair in pairs.tolist())
    ]
    return np.array(numbers, np.int64)[codes]


def can_migrate(trades: Trades) -> Mask:
    return _exposed(trades, MIGRATION)


def migrating(trades: Trades, curves: Curves, weight: ArrayLike = 1) -> Curves:
    """The curves plus weight x (the spread of the issuer's new rating, less that of its old one)."""
    credit = trades.resolution.credit
    if credit is None or not (is_exposed := can_migrate(trades)).any():
        return curves
    rating = credit.rating[trades.resolution.issuer[trades.instrument]]
    lacking = [[name for name in names if name not in trades.market.levels] for names in credit.needed_curves]
    trades.reject(
        is_exposed & np.array([bool(names) for names in lacking])[rating],
        "issuer",
        lambda at: (
            f"is rated {credit.ratings[rating[at]]}, and its migration needs {listing(lacking[rating[at]])},"
            " which the market lacks; give a spread curve for its rating, and for each that it can reach"
        ),
    )
    signal = _signals(trades, "curve", MIGRATION, is_exposed, weight)
    return curves + replace(curves, signal=signal, spread=np.zeros(len(trades)))


def defaulting(trades: Trades, shares: Prices) -> Prices:
    """The prices, but zero where the issuer defaults."""
    if not (is_exposed := _exposed(trades, DEFAULT)).any():
        return shares
    return shares * replace(
        shares, signal=_signals(trades, "ratio", DEFAULT, is_exposed), level=1 + 0 * shares.level
    )


def can_default(trades: Trades) -> Mask:
    return _exposed(trades, DEFAULT)


def add_claims(trades: Trades, rule: int, face: Array | float = 0.0) -> None:
    """What each trade settles at in default, by a rule of `Claims`. `face` is for a quantity of one."""
    if not (is_exposed := can_default(trades)).any():
        return
    scale, recovery = trades.at_horizon(trades.fx()), _signals(trades, "ratio", RECOVERY, is_exposed)
    rules, amounts = np.full(len(trades), rule), trades["quantity"] * face * scale.level
    trades.resolution.legs.append(
        Claims(trades.instrument, scale.signal, recovery, rules, amounts).take(is_exposed)
    )
