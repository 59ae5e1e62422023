"""When a bond may be called or put, and for how much."""

from __future__ import annotations

from dataclasses import dataclass, fields

import numpy as np

from riskcl.arrays import Array, Dates, Floats, Ints, search_lists
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.schedule import Schedule
from riskcl.instruments.models.hull_white import CALL, PUT
from riskcl.instruments.terms.columns import Choice, Date, Number
from riskcl.instruments.trades import Trades

AT_PAR_FROM = {"callable_from": CALL, "puttable_from": PUT}
_COLUMNS = {
    "date": Date(required=True),
    "price": Number(required=True, positive=True),
    "put_call": Choice(("put", "call"), default="call", aliases={"p": "put", "c": "call"}),
}
_LOWEST_PRICE = 2.0  # less than this is a share of the face amount, not a price per 100


@dataclass(frozen=True)
class Rights:
    owner: Ints
    role: Ints  # CALL or PUT
    date: Dates
    price: Floats  # clean, for a face amount of one

    def take(self, chosen: Array) -> Rights:
        return Rights(*(getattr(self, field.name)[chosen] for field in fields(self)))

    @classmethod
    def join(cls, parts: list[Rights]) -> Rights:
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))


def exercises(trades: Trades, schedule: Schedule) -> Rows:
    """The rights, in order of trade and `date`, each dated when it would be paid, with `role` and `price`.

    Each has the count of periods that it `forgoes`. Between coupon dates it has the year fraction `accrued`.
    """
    listed = _listed(trades)
    trades.reject(
        (np.bincount(listed.owner, minlength=len(trades)) == 0)
        & np.isnat(np.fmin(*(trades[column] for column in AT_PAR_FROM))),
        "callable_from",
        "is empty, as is puttable_from, and [portfolio] calls has no row for this bond; give one of them",
    )
    # A coupon date may be given before or after its roll.
    earliest, latest = (pick(schedule.accrual_end, schedule.payment) for pick in (np.minimum, np.maximum))
    parts = [listed]
    for column, role in AT_PAR_FROM.items():
        trades.reject(trades[column] > trades["maturity"], column, "is after the maturity")
        chosen = latest >= trades[column][schedule.owner]
        par = np.ones(chosen.sum())
        parts.append(Rights(schedule.owner[chosen], np.full(len(par), role), schedule.payment[chosen], par))
    rights = Rights.join(parts)

    stop = schedule.starts[rights.owner + 1]
    period = search_lists(latest, schedule.starts[rights.owner], stop - 1, rights.date)  # type: ignore[arg-type]
    on_coupon = rights.date >= earliest[period]
    date, forgone = np.where(on_coupon, schedule.payment[period], rights.date), period + on_coupon
    live = np.flatnonzero((date > trades.since) & (forgone < stop) & trades.usable[rights.owner])
    # The first of equal keys is kept, so a listed price replaces par.
    keys = np.stack([rights.owner, date.astype(np.int64), rights.role], axis=1)
    kept = live[np.unique(keys[live], axis=0, return_index=True)[1]]
    rights = Rights(rights.owner, rights.role, date, rights.price).take(kept)
    _check_order(trades, rights)

    forgone, between = forgone[kept], ~on_coupon[kept]
    accrual = schedule.fractions_between(rights.owner, schedule.accrual_start[forgone], rights.date)
    figures = {"date": rights.date, "role": rights.role, "price": rights.price}
    figures |= {"forgoes": stop[kept] - forgone, "accrued": np.where(between, accrual, np.nan)}
    return Rows(len(trades), rights.owner, figures)


def _listed(trades: Trades) -> Rights:
    """The trades' rows in `calls`."""
    found = trades.side_rows("calls")
    if found is None or not found[0].require_columns("date", "price"):
        return Rights(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, "datetime64[D]"), np.zeros(0))
    rows, owner = found
    rows.allow_columns("id", *_COLUMNS)
    (date, price, put_call), readable = zip(
        *(kind.read(rows, name) for name, kind in _COLUMNS.items()), strict=True
    )
    role, usable = np.where(put_call == "put", PUT, CALL), np.logical_and.reduce(readable)
    repeated = np.ones(len(owner), bool)
    repeated[
        np.unique(np.stack([owner, date.astype(np.int64), role], axis=1), axis=0, return_index=True)[1]
    ] = False
    for bad, column, problem in (
        (price < _LOWEST_PRICE, "price", "is per 100; write par as 100"),
        (date > trades["maturity"][owner], "date", "is after the bond's maturity"),
        (date <= trades["start_date"][owner], "date", "is not after the bond's start_date"),
        (repeated, "date", "appears twice for this bond and right; keep one of the rows"),
    ):
        rows.reject(bad & usable, column, problem)
        usable &= ~bad
    trades.resolution.rejected[trades.instrument[owner[~usable]]] = True
    return Rights(owner.astype(np.int64), role, date, price / 100).take(usable)


def _check_order(trades: Trades, rights: Rights) -> None:
    """On one date a call sorts just before a put."""
    same = (np.diff(rights.owner) == 0) & (rights.date[1:] == rights.date[:-1])
    crossed = np.flatnonzero(same & (np.diff(rights.price) > 0))
    date = np.full(len(trades), "NaT", "datetime64[D]")
    date[rights.owner[crossed]] = rights.date[crossed]
    trades.reject(
        ~np.isnat(date),
        "id",
        lambda at: f"may be put for more than it may be called on {date[at]}; correct one",
    )
