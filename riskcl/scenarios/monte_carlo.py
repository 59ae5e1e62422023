"""Scenarios drawn from a covariance matrix, and from loadings on its factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from riskcl.arrays import Array, Floats, Ints, starts_of_owners
from riskcl.errors import InputError, listing
from riskcl.kernels.draws import (
    LARGEST_LOG_RETURN,
    NORMAL_REACH,
    Draws,
    FurtherFactors,
    Generator,
    streams_of,
)
from riskcl.limits import require_within_limits
from riskcl.market.factors import is_relative, spelt_alike
from riskcl.scenarios.margins import Margin, chebyshev_series, device_margins
from riskcl.scenarios.remembered import remembered
from riskcl.scenarios.source import ScenarioSource

# Of a correlation matrix. A singular matrix that was saved with six or so digits is off by about this much.
NEGLIGIBLE_EIGENVALUE = 1e-5


@dataclass(frozen=True)
class LoadingsTable:
    """Further factors: each is the sum of loading x common factor, and `specific` x a normal of its own."""

    name: str
    rows: Ints  # as the file numbers them
    factors: Sequence[str]
    common: Ints  # the covariance's factor for each column of `loadings`, ascending
    loadings: Floats
    specific: Floats


@dataclass(kw_only=True)
class DrawnScenarios(ScenarioSource):
    readable_by: ClassVar = "anyone"
    generator: Generator
    margins: Sequence[Margin]  # as the user gave them
    covariance_name: str
    loadings_name: str = ""
    loadings_rows: Ints = field(default_factory=lambda: np.zeros(0, np.int64))

    def locate(self, column: int) -> str:
        further, factor = column - len(self.generator.loadings), self.columns[column]
        if further < 0:
            return f"{self.covariance_name}, column {factor!r}:"
        return f"{self.loadings_name}, row {self.loadings_rows[further]}, column 'factor': {factor!r}"

    @property
    def lacking(self) -> tuple[str, str]:
        if self.loadings_name:
            return "row", f"a row to {self.loadings_name}"
        return "column", "it to the covariance"

    def moments(self) -> tuple[Floats, Floats]:
        """The means and standard deviations that are drawn with, of log returns where those are drawn."""
        pairs = zip(self.margins, self.generator.deviations.tolist(), strict=True)
        means, deviations = np.array([margin.moments(deviation) for margin, deviation in pairs]).T
        return means, deviations

    def factor_counts(self) -> dict[str, int]:
        return _factor_counts(len(self.generator.loadings), len(self.loadings_rows))

    def block(self, start: int, stop: int) -> Draws:
        return Draws(self.generator, np.arange(start, stop))

    def take(self, scenarios: Ints) -> Draws:
        return Draws(self.generator, scenarios)


def monte_carlo(
    name: str,
    columns: Sequence[str],
    covariance: Floats,
    count: int,
    seed: int,
    degrees_of_freedom: float | None,
    loadings: LoadingsTable | None = None,
    margins: Sequence[Margin] | None = None,
    by_name: bool = False,
) -> DrawnScenarios:
    """The copula is Student's if it has degrees of freedom, else Gaussian.

    `margins` are those of the common factors and then the further ones. By default each is normal.
    """
    further_columns = loadings.factors if loadings else ()
    require_within_limits(_factor_counts(len(columns), len(further_columns)))  # the factoring's time is cubic
    deviations, correlation = split_covariance(name, columns, covariance)
    streams, further, order = None, None, np.arange(len(columns))
    if by_name:
        names = [spelt_alike(column) for column in (*columns, *further_columns)]
        order = np.argsort(names[: len(columns)], kind="stable")
        root = _symmetric_root(name, correlation[np.ix_(order, order)])[np.argsort(order)]
        streams = streams_of(["copula", *(names[at] for at in order), *names[len(columns) :]])
    else:
        root = _square_root(name, correlation)
    if loadings:
        by_order = np.argsort(np.argsort(order)[loadings.common])  # the order of a sum shows in its last bits
        table = replace(loadings, common=loadings.common[by_order], loadings=loadings.loadings[:, by_order])
        further, further_deviations = _further_factors(table, deviations, correlation)
        deviations = np.concatenate([deviations, further_deviations])
    columns = [*columns, *further_columns]
    margins = margins or [Margin(is_relative(column.lower())) for column in columns]
    _require_variances(name, columns, margins, deviations)
    generator = Generator(
        seed,
        root,
        deviations.astype(np.float32),
        np.array([margin.is_log_return for margin in margins]),
        np.zeros((0, 0), np.float32) if degrees_of_freedom is None else _copula_series(degrees_of_freedom),
        further,
        device_margins(margins),
        streams,
    )
    source = DrawnScenarios(
        name=name, columns=columns, count=count, generator=generator, margins=margins, covariance_name=name
    )
    capped = [
        at
        for at, each in zip(columns, margins, strict=True)
        if each.is_log_return and each.degrees_of_freedom
    ]
    if capped:
        source.notes.append(
            f"Student's t log returns are capped at a {np.exp(LARGEST_LOG_RETURN):.0f}-fold rise or fall:"
            f" {listing(capped, 4)}"
        )
    if loadings:
        source.name = f"{name} and {loadings.name}"
        source.loadings_name, source.loadings_rows = loadings.name, loadings.rows
    return source


def _require_variances(
    name: str, columns: Sequence[str], margins: Sequence[Margin], deviations: Floats
) -> None:
    if still := [columns[at] for at in np.flatnonzero(deviations == 0).tolist() if margins[at].quantiles]:
        raise InputError(
            f"{name}: {listing(still)} has quantiles but no variance, so the copula would always give its"
            " median; give it any variance above zero, of which only the correlations count"
        )


def _factor_counts(common: int, further: int) -> dict[str, int]:
    return {"factors": common} | ({"factors with its loadings": common + further} if further else {})


def _further_factors(
    table: LoadingsTable, deviations: Floats, correlation: Floats
) -> tuple[FurtherFactors, Floats]:
    """The table restated between unit normals, and each further factor's standard deviation."""
    weights, correlation = (
        table.loadings * deviations[table.common],
        correlation[table.common][:, table.common],
    )
    variances = np.zeros(len(weights))
    for column, weight in enumerate(weights.T):  # without BLAS, whose builds differ in their rounding
        rows = np.flatnonzero(weight)
        variances[rows] += weight[rows] * np.einsum("fk,k->f", weights[rows], correlation[column])
    totals = np.sqrt(np.maximum(variances, 0) + table.specific**2)
    scale = np.where(totals > 0, totals, np.inf)
    factor, used = np.nonzero(weights)
    further = FurtherFactors(
        starts_of_owners(factor, len(weights)).astype(np.int32),
        table.common[used].astype(np.int32),
        (weights[factor, used] / scale[factor]).astype(np.float32),
        (table.specific / scale).astype(np.float32),
    )
    return further, totals


def split_covariance(name: str, columns: Sequence[str], covariance: Floats) -> tuple[Floats, Floats]:
    """Standard deviations, and correlations. A factor with no variance has a zero row."""
    variances = np.diag(covariance)
    if (variances < 0).any():
        raise InputError(f"{name}: the variance of {listing(np.array(columns)[variances < 0])} is negative")
    deviations = np.sqrt(variances)
    scale = np.where(deviations > 0, deviations, 1e-12)
    correlation = covariance / np.outer(scale, scale)
    mirror = correlation.T.copy()
    row, column = divmod(int(np.argmax(correlation - mirror)), len(columns))
    row, column = sorted((row, column))
    if abs(correlation[row, column] - correlation[column, row]) > 1e-6:
        raise InputError(
            f"{name}: the matrix is not symmetric: ({columns[row]}, {columns[column]}) is"
            f" {covariance[row, column]:g}, and its mirror is {covariance[column, row]:g}"
        )
    mirror += correlation
    mirror /= 2
    return deviations, mirror


def repaired(name: str, columns: Sequence[str], covariance: Floats) -> tuple[Floats, list[str]]:
    """A positive semi-definite matrix with the same variances, and a note of any change.

    The correlations' negative eigenvalues become zero, and the diagonal is scaled back to one.
    """
    deviations, correlation = split_covariance(name, columns, covariance)
    correlation *= np.outer(deviations > 0, deviations > 0)
    eigenvalues, vectors = np.linalg.eigh(correlation)
    scale = np.outer(deviations, deviations)
    if eigenvalues[0] >= -NEGLIGIBLE_EIGENVALUE:
        return correlation * scale, []
    root = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    root /= np.maximum(np.linalg.norm(root, axis=1, keepdims=True), 1e-6)
    # Rounded, so that the last bits of this machine's LAPACK do not reach the scenarios.
    mended = np.round(root @ root.T, 9)
    row, column = divmod(int(np.argmax(np.abs(mended - correlation))), len(columns))
    note = (
        f"{name} was repaired: its worst eigenvalue was {eigenvalues[0]:.3g}, and the most changed is the"
        f" correlation of {columns[row]} and {columns[column]}, from {correlation[row, column]:.3f} to"
        f" {mended[row, column]:.3f}"
    )
    return mended * scale, [note]


def _square_root(name: str, correlation: Floats) -> Array:
    """Cholesky's factor, with pivoting so that a singular matrix needs only as many columns as its rank.

    It is written out because LAPACK builds differ in their rounding, and so would the scenarios.
    """
    count, remaining = len(correlation), np.diag(correlation).copy()
    # Each pivot's row is moved to the top, since it then takes no more work. `order` names the rows.
    factor, order = np.zeros_like(correlation), np.arange(count)
    rank, error = 0, 0.0  # the largest difference between the matrix and the factor's square
    while rank < count and remaining.max() > 1e-7:
        pivot = int(np.argmax(np.round(remaining, 12)))
        swapped = [rank, int(np.argmax(order == pivot))]
        factor[swapped, :rank], order[swapped] = factor[swapped[::-1], :rank], order[swapped[::-1]]
        rows, root = order[rank:], np.sqrt(remaining[pivot])
        column = correlation[pivot, rows] - np.einsum("fk,k->f", factor[rank:, :rank], factor[rank, :rank])
        # Rounding in a singular matrix must not give a factor more than its own variance.
        limit = np.sqrt(np.maximum(remaining[rows], 0))
        factor[rank:, rank] = loadings = np.clip(column / root, -limit, limit)
        error = max(error, np.abs(column - loadings * root).max())
        remaining[rows] -= loadings**2
        remaining[pivot] = 0
        rank += 1
    rows, rest = order[rank:], factor[rank:, :rank]
    if np.abs(rest @ rest.T - correlation[np.ix_(rows, rows)]).max(initial=error) > 1e-6:
        _require_semidefinite(name, np.linalg.eigvalsh(correlation)[0])
    return factor[:, : max(rank, 1)].astype(np.float32)[np.argsort(order)]


def _symmetric_root(name: str, correlation: Floats) -> Array:
    """The one square root that favours no order of the factors, and is continuous in the matrix."""
    eigenvalues, vectors = np.linalg.eigh(correlation)
    _require_semidefinite(name, eigenvalues[0])
    # Their square roots, but flat near zero, where a root would turn rounding of 1e-16 into 1e-8.
    eigenvalues = np.maximum(eigenvalues, 0)
    roots = eigenvalues**2 / (eigenvalues + 1e-9) ** 1.5
    # Rounded, so that the last bits of this machine's LAPACK seldom reach the scenarios.
    return (np.round((vectors * roots) @ vectors.T * 2**24) / 2**24 + 0.0).astype(np.float32)


def _require_semidefinite(name: str, worst: float) -> None:
    if worst < -NEGLIGIBLE_EIGENVALUE:
        raise InputError(
            f"{name}: the matrix is not positive semi-definite: as a correlation matrix its worst"
            f" eigenvalue is {worst:.3g}; correct it, or set [scenarios] repair = true"
        )


@remembered
def _copula_series(degrees: float) -> Array:
    """Chebyshev series for the two maps that turn correlated normals into Student's copula.

    One gives log2 of sqrt(degrees / chi-square) from a normal; the other gives the normal quantile of t's
    probability, from log(1 + log(1 + |t|)).
    """
    from scipy import special

    def log2_scale(shifted: Floats) -> Floats:
        normal = shifted - NORMAL_REACH
        lower = special.gammaincinv(degrees / 2, special.ndtr(normal))
        upper = special.gammainccinv(degrees / 2, special.ndtr(-normal))
        return np.log2(degrees / (2 * np.where(normal < 0, lower, upper))) / 2

    def normal_quantile(squeezed: Floats) -> Floats:
        return -special.ndtri(special.stdtr(degrees, -np.expm1(np.expm1(squeezed))))

    largest_t = -special.stdtrit(degrees, special.ndtr(-NORMAL_REACH - 1))
    maps = (log2_scale, 2 * NORMAL_REACH), (normal_quantile, np.log1p(np.log1p(largest_t)))
    return np.array([chebyshev_series(function, limit) for function, limit in maps], np.float32)
