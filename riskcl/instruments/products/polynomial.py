"""Values given as a polynomial in the shocks of many factors."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from riskcl.arrays import (
    Array,
    Floats,
    Ints,
    Texts,
    distinct_sorted,
    members,
    places,
    starts_of,
    starts_of_owners,
)
from riskcl.book.legs import LegKind
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.to_legs import Items, add_formulas
from riskcl.instruments.observables import Reads, SignalTable
from riskcl.instruments.product import DatedProduct, register_product
from riskcl.instruments.terms.factor_reads import named_reads
from riskcl.instruments.terms.fits import fitted_shocks, read_fits, side_places, side_rejector
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source
from riskcl.market.factors import is_relative, kind_of

HIGHEST_DEGREE = 20
_CONSTANT = "1"
_NO_FACTOR = -1


@register_product
class Polynomial(DatedProduct):
    name = "polynomial"
    side_tables = ("polynomials", "fits")
    ages = False

    def schedule(self, trades: Trades) -> tuple[Trades, Sequence[Rows]]:
        found = trades.side_rows("polynomials")
        if found is None:
            trades.reject(
                trades.usable, "type", "needs its terms; name their file in [portfolio] polynomials"
            )
            return trades.take(np.zeros(len(trades), bool)), ()
        rows, owner = found
        rows.allow_columns("id", "term", "coefficient")
        if not rows.require_columns("term", "coefficient"):
            return trades.take(np.zeros(len(trades), bool)), ()
        trades.reject(np.bincount(owner, minlength=len(trades)) == 0, "id", f"has no rows in {rows.name}")
        rows.require_filled("coefficient")
        coefficient = rows.numbers("coefficient") * trades["quantity"][owner]
        place = side_places(trades, "polynomials", rows)
        figures = {"term": rows.texts("term"), "coefficient": coefficient, "place": place}
        return trades, [Rows(len(trades), owner, figures), read_fits(trades)]

    def add_legs(self, trades: Trades, terms: Rows, fits: Rows) -> None:
        owner, coefficient = terms.owner, terms["coefficient"]

        def reject(bad: Ints, problem: Callable[[int], str]) -> None:
            side_rejector(trades, "polynomials", terms)(bad, "term", problem)

        if (parsed := _read_terms(terms["term"], trades.resolution.signals, reject)) is None:
            return
        factors, reads = parsed
        # In this order a group's terms, which differ in their first factor alone, are neighbours.
        order = np.lexsort((*factors.T, owner))
        whose, factors = owner[order].astype(np.int64), factors[order]
        if (repeated := (whose[1:] == whose[:-1]) & (factors[1:] == factors[:-1]).all(axis=1)).any():
            reject(order[1:][repeated], lambda _: "appears twice in this polynomial; keep one of the rows")
        _add_polynomials(trades, whose, factors, coefficient[order], reads, fits)


def _read_terms(
    texts: Texts, signals: SignalTable, reject: Callable[[Ints, Callable[[int], str]], None]
) -> tuple[Ints, Reads] | None:
    """Each row's factors, as indices into the reads: repeated for a power, descending, and then padded."""
    codes, terms = pd.factorize(texts)
    written = pc.split_pattern(pc.replace_substring(pa.array(terms, pa.string()), "**", "^"), "*")
    term_of, words = np.asarray(written.value_parent_indices()), written.flatten().dictionary_encode()
    piece_of, pieces = np.asarray(words.indices), words.dictionary.to_pylist()
    names, powers = zip(*(_name_and_power(piece) for piece in pieces), strict=True)
    reads, problems = named_reads(names, signals)
    problems = {at: f"has {names[at]!r}, which {why}" for at, why in problems.items() if powers[at] != 0}
    for at in np.flatnonzero(np.array(powers) < 0).tolist():
        problems[at] = "is not a term; write it like driver/lapse^2 * rate/USD/10Y, or 1 for the constant"
    power = np.maximum(powers, 0)[piece_of]
    degree = np.bincount(term_of, power, len(terms)).astype(np.int64)
    bad = np.flatnonzero(np.isin(piece_of, list(problems)))
    faulty = dict.fromkeys(
        np.flatnonzero(degree > HIGHEST_DEGREE).tolist(), f"has a degree above {HIGHEST_DEGREE}"
    )
    faulty |= {term_of[at]: problems[piece_of[at]] for at in bad}
    if faulty:
        reject(np.flatnonzero(np.isin(codes, list(faulty))), lambda at: faulty[codes[at]])
        return None

    # Two spellings of one point, such as 12M and 1Y, are one factor.
    places_read = np.stack([reads.signal, reads.time, reads.second], axis=1)
    _, first, factor_of = np.unique(places_read, axis=0, return_index=True, return_inverse=True)
    factors = np.full((len(terms), max(degree.max(), 1)), _NO_FACTOR)
    factors[np.repeat(term_of, power), places(degree)] = np.repeat(factor_of.ravel()[piece_of], power)
    return np.sort(factors, axis=1)[codes, ::-1], reads[first]


def _name_and_power(piece: str) -> tuple[str, int]:
    """The power is zero for the constant, and negative if the text is neither that nor a factor's power."""
    name, raised, power = (part.strip() for part in piece.partition("^"))
    if name == _CONSTANT and not raised:
        return name, 0
    readable = name and (not raised or (power.isdecimal() and len(power) < 6 and int(power) > 0))
    return name, int(power or 1) if readable else -1


def _add_polynomials(
    trades: Trades, owner: Ints, factors: Ints, coefficient: Floats, reads: Reads, fits: Rows
) -> None:
    present, count = factors != _NO_FACTOR, len(reads.signal)
    moves = present[:, 0]
    constant: Array = np.bincount(owner[~moves], coefficient[~moves], len(trades))

    # Each polynomial reads its own distinct factors, and its terms refer to their positions.
    keys = owner[:, None] * count + factors
    used = distinct_sorted(keys[present])
    reader, factor = np.divmod(used, count)
    read_of = np.full(keys.shape, -1)
    read_of[present] = np.searchsorted(used, keys[present])
    position = read_of - starts_of_owners(reader, len(trades))[owner, None]
    holder, code = _encode(owner[moves], np.where(present, position, _NO_FACTOR)[moves], coefficient[moves])

    offset, slope = fitted_shocks(trades, fits, reader, reads[factor])
    typical = np.abs(offset) + slope * _typical_shocks(reads, trades.resolution.signals)[factor]
    value, size = (
        np.bincount(owner, weight * np.append(shock, 1)[read_of].prod(axis=1), len(trades)).astype(float)
        for weight, shock in ((coefficient, offset), (np.abs(coefficient), typical))
    )

    # A kind has one cost, so polynomials of very different lengths are different kinds.
    lengths = np.maximum(np.bincount(holder, minlength=len(trades)), 64)
    for most, chosen in members(4 ** np.ceil(np.log2(lengths) / 2).astype(np.int64)):
        rank = np.full(len(trades), -1)
        rank[chosen] = np.arange(len(chosen))
        coded, read = rank[holder] >= 0, rank[reader] >= 0
        add_formulas(
            trades.take(chosen),
            # Fitted terms cancel, often to far less than float32 can resolve, hence double precision.
            LegKind(f"polynomial_{most}", kernel_source("products/proxy.cl"), most, needs_double=True),
            value=value[chosen],
            size=size[chosen],
            numbers=[constant[chosen]],
            items=[
                Items(rank[reader[read]], numbers=[offset[read], slope[read]], reads=[reads[factor[read]]]),
                Items(rank[holder[coded]], numbers=[code[coded]]),
            ],
        )


def _encode(owner: Ints, position: Ints, coefficient: Floats) -> tuple[Ints, Floats]:
    """The groups as proxy.cl reads them, and the owner of each number."""
    shared = position[:, 1:]
    opens = np.ones(len(owner), bool)
    opens[1:] = (owner[1:] != owner[:-1]) | (shared[1:] != shared[:-1]).any(axis=1)
    first = np.flatnonzero(opens)
    terms, shared = np.diff(first, append=len(owner)), shared[first]
    factors = (shared != _NO_FACTOR).sum(axis=1)
    starts = starts_of(2 + 2 * terms + factors)
    code, group = np.empty(starts[-1]), starts[:-1]
    code[group], code[group + 1] = terms, factors
    at = np.repeat(group + 2, terms) + 2 * places(terms)
    code[at], code[at + 1] = coefficient, position[:, 0]
    code[np.repeat(group + 2 + 2 * terms, factors) + places(factors)] = shared[shared != _NO_FACTOR]
    return np.repeat(owner[first], np.diff(starts)), code


def _typical_shocks(reads: Reads, signals: SignalTable) -> Floats:
    """A polynomial may have no size in the base case but its constant, so its terms are sized at these."""
    names = [next((name for name, _ in signals.signals[signal].terms), "") for signal in reads.signal]
    return np.array(
        [1 if kind_of(name) == "driver" else 0.1 if is_relative(name) else 0.01 for name in names]
    )
