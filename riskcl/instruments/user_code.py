"""Running a user's own product, so that its mistakes are reported and never priced."""

from __future__ import annotations

import traceback

import numpy as np

from riskcl.book.legs import Formulas, Legs, Payments, Projections
from riskcl.instruments.product import Product
from riskcl.instruments.trades import MATURED, Trades


def describe_error(error: BaseException, file: str) -> str:
    """The error, after the last line of `file` that it passed through."""
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    what = str(error)
    if isinstance(error, SyntaxError) and error.filename == file:
        lines, what = [error.lineno], error.msg
    return f"{file}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {what}"


def resolve_checked(product: type[Product], trades: Trades) -> None:
    resolution, faults = trades.resolution, trades.source.table.faults if trades.source else None
    first_leg = len(resolution.legs)
    try:
        product().resolve(trades)
    except Exception as error:
        del resolution.legs[first_leg:]
        place = describe_error(error, product.resolve.__code__.co_filename)
        problem = f"the type {product.name!r} failed to resolve its trades: {place}"
        resolution.problems.append(problem) if faults is None else faults.add(problem)
        resolution.rejected[trades.instrument] = True
        return
    if faults:  # a product may stop early once it has found a fault
        return
    added = resolution.legs[first_leg:]
    trades.reject(
        np.isin(trades.instrument, np.concatenate([[], *(_in_the_past(legs) for legs in added)])),
        "type",
        "gave this trade a time that is negative or NaN; its resolve must leave out what is past",
    )
    accounted = [*(legs.instrument for legs in added), *resolution.warnings.get(MATURED, [])]
    trades.reject(
        ~np.isin(trades.instrument, np.concatenate([[], *accounted])),
        "type",
        "gave this trade no legs; its resolve must add some, or drop it with trades.alive",
    )


def _in_the_past(legs: Legs) -> np.ndarray:
    """The instruments of legs that read the market before the valuation date."""
    if isinstance(legs, Formulas):
        starts, time = legs.read_starts, legs.read_time
    elif isinstance(legs, Projections):
        starts, time = legs.starts, np.min([legs.time, legs.start, legs.end], axis=0)
    else:
        assert isinstance(legs, Payments)
        starts, time = legs.starts, legs.time
    return np.repeat(legs.instrument, np.diff(starts))[~(time >= 0)]
