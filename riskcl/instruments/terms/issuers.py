"""The tables of [credit]: issuers, and a transition matrix as the agencies publish it."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from riskcl.arrays import Floats, Ints, Texts
from riskcl.book.credit import Credit
from riskcl.errors import InputError, listing, suggestion
from riskcl.market.factors import CREDIT, kind_of, spelt_alike
from riskcl.tabular.table import Table

_COLUMNS = ("issuer", "rating", "recovery", "recovery_deviation")
_NOT_RATED = re.compile(
    r"n\.? ?/?r\.?|wr|wd|(not|non|un)[ _-]?rated|(rating[ _-])?withdraw(n|als?)", re.IGNORECASE
)
_DEFAULT = re.compile(r"d|def\.?|defaults?|defaulted", re.IGNORECASE)
_TOTAL = re.compile(r"totals?|sum", re.IGNORECASE)
# The agencies' letter grades, from best to worst, each also in Moody's spelling.
_GRADES = ("aaa", "aa", "a", "bbb baa", "bb ba", "b", "ccc caa", "cc ca", "c")
_GRADE_RANKS = {letters: rank for rank, grade in enumerate(_GRADES) for letters in grade.split()}
# By which a row may miss one: quietly, and at all. Twenty columns with one decimal may miss by 0.3%.
_ROUNDING, _MOST_ROUNDING = 0.00101, 0.00501


def read_credit(issuers: Table, transitions: Table) -> Credit:
    """Both tables share one collector of faults, which this raises."""
    issuers.require_columns(*_COLUMNS[:3])
    ratings, matrix = _read_transitions(transitions)
    if not len(issuers):
        issuers.faults.add(f"{issuers.name}: there are no issuers; give a row for each")
    issuers.faults.raise_if_any()
    for column in _COLUMNS[:3]:
        issuers.require_filled(column)
    names = issuers.texts("issuer")
    issuers.reject(_is_repeated(names) & (names != ""), "issuer", "is repeated; keep one row")
    rating = _issuers_ratings(issuers, transitions.name, ratings, matrix)
    recoveries, loadings = _recoveries(issuers), _loadings(issuers)
    issuers.faults.raise_if_any()
    matrix = np.where(np.isnan(matrix), np.eye(len(ratings)), matrix)
    return Credit(ratings, matrix, loadings[0], names, rating, *recoveries, loadings[1])


def given_ratings(shocks: Table, credit: Credit | None) -> tuple[Table, tuple[int, ...], Floats]:
    """Takes out the columns such as credit/ACME. Gives their issuers, and scenario x issuer: steps down."""
    columns = [each for each in shocks.columns if credit and kind_of(each).lower() == CREDIT]
    issuers, steps = [], np.zeros((len(shocks), len(columns)))
    for place, column in enumerate(columns):
        assert credit is not None
        name, texts = column.partition("/")[2], shocks.texts(column)
        if (issuer := credit.numbers.get(name)) is None:
            raise InputError(
                f"{shocks.name}, column {column!r}: names no issuer{suggestion(name, credit.issuers)}"
            )
        old = credit.rating[issuer]
        new, reached = (
            np.where(texts == "", old, _places(texts, credit.ratings)),
            np.union1d(np.flatnonzero(credit.transitions[old]), old),
        )
        known = listing((credit.ratings[at] for at in reached), 30)
        shocks.reject(
            ~np.isin(new, reached), column, f"is not a rating that the matrix lets it reach: {known}"
        )
        issuers.append(issuer)
        steps[:, place] = new - old
    return replace(shocks, frame=shocks.frame.drop(columns=columns)), tuple(issuers), steps


def _is_repeated(keys: Texts | Ints) -> np.ndarray:
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    return first[which] != np.arange(len(keys))


def _places(texts: Texts, ratings: Sequence[str]) -> Ints:
    """In any letter case, or else -1. Any word for default is the last."""
    places = {rating.casefold(): at for at, rating in enumerate(ratings)}
    found = {
        text: places.get(text.casefold(), len(ratings) - 1 if _DEFAULT.fullmatch(text) else -1)
        for text in set(texts)
    }
    return np.array([found[text] for text in texts], np.int64)


def _read_transitions(table: Table) -> tuple[list[str], Floats]:
    """The ratings, and the matrix. A rating with no row has one of NaN."""
    faults, labels = table.faults, table.find("rating") or next(iter(table.columns), "rating")
    columns = [each for each in table.columns if each != labels and not _TOTAL.fullmatch(each)]
    ratings = [each for each in columns if not _NOT_RATED.fullmatch(each)]
    if len(ratings) < 2 or any(_DEFAULT.fullmatch(each) for each in ratings[:-1]):
        faults.add(
            f"{table.name}: its columns are {listing(table.columns, 30)}; give rating, then a column for each"
            " rating from best to worst, and default last"
        )
        return ratings, np.zeros((0, 0))
    table = table.take(np.array([not _NOT_RATED.fullmatch(text) for text in table.texts(labels)], bool))
    texts = table.texts(labels)
    cells = np.array([_probabilities(table, column) for column in columns]).T.reshape(
        len(table), len(columns)
    )
    if _are_distributions(cells.T) and not _are_distributions(cells):
        faults.add(
            f"{table.name}: its columns are distributions, and its rows are not; transpose it, so that each"
            " row is a rating of today"
        )
        return ratings, np.zeros((0, 0))
    row = _places(texts, ratings)
    table.reject(row < 0, labels, lambda at: f"has no column{suggestion(texts[at], ratings)}; correct one")
    table.reject(_is_repeated(row) & (row >= 0), labels, "is repeated; keep one row")
    if faults:
        return ratings, np.zeros((0, 0))

    sums = cells.sum(axis=1)
    whole = 100 if (sums > 10).sum() > (sums <= 10).sum() else 1
    misses, rated = np.abs(sums / whole - 1), cells[:, np.isin(columns, ratings)]
    table.reject(
        misses > _MOST_ROUNDING,
        labels,
        lambda at: f"is a row that sums to {sums[at]:.6g}, not {whole}, so it is no distribution; correct it",
    )
    is_fair = misses <= _MOST_ROUNDING
    table.reject(is_fair & ~rated.any(axis=1), labels, "is a row with nothing but not rated; correct it")
    table.reject(
        (row == len(ratings) - 1) & rated[:, :-1].any(axis=1),
        labels,
        "is the last column, which must be default, but its row leads elsewhere; put default last",
    )
    for at in np.flatnonzero(is_fair & (misses > _ROUNDING)).tolist():
        faults.warn(
            f"{table.locate(at, labels)} is a row that sums to {sums[at]:.6g}; it is scaled to {whole}"
        )
    matrix = np.full((len(ratings), len(ratings)), np.nan)
    matrix[-1] = np.eye(len(ratings))[-1]
    if not faults:
        matrix[row] = rated / rated.sum(axis=1, keepdims=True)
        _check_order(table, ratings, matrix)
    return ratings, matrix


def _are_distributions(rows: Floats) -> bool:
    return any((np.abs(rows.sum(axis=1) / whole - 1) <= _MOST_ROUNDING).all() for whole in (1, 100))


def _check_order(table: Table, ratings: Sequence[str], matrix: Floats) -> None:
    """Any order keeps each issuer's chances, but a wrong one brings upgrades in a crash."""
    if not (matrix[:-1, :-1] > 0)[~np.eye(len(ratings) - 1, dtype=bool)].any():
        return
    letters = {rating: re.split("[^a-z]", rating.lower())[0] for rating in ratings[:-1]}
    ranks = {rating: _GRADE_RANKS[own] for rating, own in letters.items() if own in _GRADE_RANKS}
    remedy = "put the columns in order from best to worst, with default last"
    known = np.flatnonzero(~np.isnan(matrix[:-1, -1]))
    if swapped := [(first, then) for first, then in pairwise(ranks) if ranks[first] > ranks[then]]:
        table.faults.add(f"{table.name}: the column {swapped[0][0]} stands before {swapped[0][1]}; {remedy}")
    elif len(ranks) < len(letters) and matrix[known[0], -1] > matrix[known[-1], -1]:
        table.faults.warn(
            f"{table.name}: {ratings[known[0]]} counts as better than {ratings[known[-1]]}, but defaults more"
            f" often; {remedy}"
        )


def _probabilities(table: Table, column: str) -> Floats:
    """An empty cell or a dash is zero."""
    values, is_given = (
        np.zeros(len(table)),
        ~np.isin(table.texts(column), ["", "-", "--", "\u2013", "\u2014"]),
    )
    values[is_given] = table.take(is_given).numbers(column)
    table.reject(values < 0, column, "is negative, so its row is no distribution; correct it")
    return values


def _issuers_ratings(table: Table, matrix_name: str, ratings: Sequence[str], matrix: Floats) -> Ints:
    texts = table.texts("rating")
    rating = _places(texts, ratings)
    table.reject(
        (rating < 0) & (texts != ""),
        "rating",
        f"is not a rating of {matrix_name}, which has {listing(ratings, 30)}; correct it, or translate it"
        ' with values.rating = { "theirs" = "ours" }',
    )
    table.reject(
        (rating >= 0) & np.isnan(matrix[rating, 0]), "rating", f"has no row in {matrix_name}; add one"
    )
    if len(gone := table.texts("issuer")[rating == len(ratings) - 1]):
        table.faults.warn(
            f"{table.name}: {listing(gone)}: in default already, and so settled in every scenario"
        )
    return rating


def _recoveries(table: Table) -> tuple[Floats, Floats]:
    mean, deviation = table.numbers("recovery"), np.nan_to_num(table.numbers("recovery_deviation"))
    is_share = ~((mean < 0) | (mean > 1))
    table.reject(~is_share, "recovery", "is not from 0 to 1; write it like 0.4 or 40%")
    most = np.sqrt(np.abs(mean * (1 - mean)))
    table.reject(deviation < 0, "recovery_deviation", "is negative; correct it")
    table.reject(
        is_share & (deviation > 0) & (deviation >= most),
        "recovery_deviation",
        lambda at: f"is too large for a beta with a mean of {mean[at]:g}; keep it below {most[at]:.4g}",
    )
    return mean, deviation


def _loadings(table: Table) -> tuple[list[str], Floats]:
    """The factors in an order of their own, since the order of a sum shows in its last bits."""
    columns: dict[str, str] = {}
    for column in table.without(_COLUMNS).columns:
        place = f"{table.name}, column {table.header(column)!r}:"
        if "/" not in column:
            table.faults.add(
                f"{place} is neither one of {', '.join(_COLUMNS)}{suggestion(column, _COLUMNS)} nor a"
                " scenario factor such as driver/economy; correct it, or remove the column"
            )
        elif (first := columns.setdefault(spelt_alike(column), column)) != column:
            table.faults.add(f"{place} is the same factor as {table.header(first)!r}; keep one of them")
    factors = [columns[key] for key in sorted(columns)]
    loadings = np.array([table.numbers(factor) for factor in factors]).reshape(len(factors), len(table))
    return factors, np.nan_to_num(loadings.T)
