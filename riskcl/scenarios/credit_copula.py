"""Issuers' credit as further variables of the scenarios' copula."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from riskcl.arrays import Array, Floats, Ints
from riskcl.book.credit import Copula, Credit
from riskcl.errors import Faults, suggestion
from riskcl.kernels.draws import Generator
from riskcl.market.factors import kind_of, spelt_alike
from riskcl.scenarios.remembered import remembered

FILE_SEED = 1  # where the scenarios have none
_ROUNDING = 1e-4  # by which loadings such as 0.70711 may pass a variance of one
_FLOAT_ROUNDING = 1e-6  # of the generator's correlations


def in_copula(
    credit: Credit,
    name: str,
    columns: Sequence[str],
    seed: int,
    generator: Generator | None = None,
    degrees_of_freedom: float | None = None,
) -> Credit:
    """With its copula. Without a generator, the driver/ columns are independent standard normals.

    `name` is that of the issuers' table, for messages.
    """
    faults, position = Faults(), {spelt_alike(column): at for at, column in enumerate(columns)}
    found = [position.get(spelt_alike(factor)) for factor in credit.factors]
    is_used = np.count_nonzero(credit.loadings, axis=0) > 0
    for factor, column, used in zip(credit.factors, found, is_used, strict=True):
        place = f"{name}, column {factor!r}:"
        if column is None:
            faults.add(f"{place} is not a factor of the scenarios{suggestion(factor, columns)}; correct it")
        elif used and generator is None and kind_of(spelt_alike(factor)) != "driver":
            faults.add(
                f"{place} is not a driver; scenarios that are not drawn offer only their driver/ columns, as"
                " independent standard normals"
            )
        elif used and generator and not generator.deviations[column]:
            faults.add(f"{place} has no variance in the scenarios; give it one, or remove the column")
    faults.raise_if_any()
    exposed, loadings = np.array(found, np.int64)[is_used], credit.loadings[:, is_used]
    variances = _variances(loadings, exposed, generator)
    excessive = np.flatnonzero(~(variances <= 1 + _ROUNDING))
    faults.add_many(
        (
            f"{name}, issuer {credit.issuers[at]!r}: its loadings have a variance of {variances[at]:.4g},"
            " with the factors' correlations; reduce them until it is at most 1"
            for at in excessive
        ),
        len(excessive),
    )
    faults.raise_if_any()
    weights = loadings / np.sqrt(np.maximum(variances, 1))[:, None]
    arrays = (
        weights,
        np.sqrt(np.maximum(1 - variances, 0)),
        _thresholds(credit.transitions, degrees_of_freedom),
    )
    copula = Copula(seed, degrees_of_freedom, exposed, *(each.astype(np.float32) for each in arrays))
    return replace(credit, copula=copula)


def imposed(credit: Credit, issuers: Ints, first_column: int) -> Credit:
    """Nothing is drawn: these issuers each fall by as many ratings as its column says. No other moves."""
    steps, count = np.arange(len(credit.ratings)), len(credit.issuers)
    loadings = np.zeros((count, len(issuers)), np.float32)
    loadings[issuers, np.arange(len(issuers))] = -1
    thresholds = (steps[:, None] - steps[1:] + 0.5).astype(np.float32)
    copula = Copula(
        0, None, first_column + np.arange(len(issuers)), loadings, np.zeros(count, np.float32), thresholds
    )
    return replace(credit, recovery_deviation=np.zeros(count), copula=copula)


def has_independent_variables(copula: Copula, generator: Generator) -> bool:
    """Whether the factors' correlations add nothing to any issuer's variance."""
    loadings = copula.loadings.astype(np.float64)
    return np.array_equal(_variances(loadings, copula.columns, generator), (loadings**2).sum(axis=1))


def _variances(loadings: Floats, columns: Ints, generator: Generator | None) -> Floats:
    """Of each issuer's sum of loadings x unit variables. Without BLAS, whose builds differ in rounding."""
    independent = (loadings**2).sum(axis=1)
    if generator is None:
        return independent
    common, further = generator.loadings, generator.further
    mixed, variances = np.zeros((len(loadings), common.shape[1])), np.zeros(len(loadings))
    for column, own in zip(columns.tolist(), loadings.T, strict=True):
        rows = np.flatnonzero(own)
        if further and (at := column - len(common)) >= 0:
            entries = slice(*further.starts[at : at + 2])
            unit = np.einsum(
                "f,fk->k", further.weights[entries], common[further.common[entries]], dtype=float
            )
            variances += (own * further.specific[at]) ** 2
        else:
            unit = common[column]
        mixed[rows] += own[rows, None] * unit
    variances += (mixed**2).sum(axis=1)
    # So that uncorrelated drivers give the same ratings when they are drawn as when they come from a file.
    return np.where(np.abs(variances - independent) < _FLOAT_ROUNDING, independent, variances)


@remembered
def _thresholds(transitions: Floats, degrees: float | None) -> Array:
    """Below each lies the chance of that rating or a worse one. An impossible rating gets no room."""
    from scipy import special

    better, worse = np.cumsum(transitions, axis=1)[:, :-1], np.cumsum(transitions[:, ::-1], axis=1)[:, -2::-1]
    tail = np.minimum(better, worse)
    depth = np.where(
        tail > 0, special.ndtri(tail) if degrees is None else special.stdtrit(degrees, tail), -np.inf
    )
    return np.where(worse <= better, depth, -depth)
