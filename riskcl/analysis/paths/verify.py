"""Checking a run on paths: its checksums, its adjustments, and a sample of its profiles."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.paths.tables import stored
from riskcl.analysis.verify import ACCURACY, Verification, verify_checksums
from riskcl.arrays import Floats
from riskcl.errors import InputError, listing
from riskcl.exposure.outcome import row_axis
from riskcl.exposure.plan import exposure_tiles, group_levels
from riskcl.exposure.problem import ADJUSTMENTS, PROFILES, Figures, GroupValues, Problem, Work
from riskcl.market.dates import days_between
from riskcl.paths.sources.base import Paths
from riskcl.pricing.settings import Settings

_COMPARED = {
    "netting_set": (PROFILES, ("potential_exposure",)),
    "group": (("expected_value", "discounted_value"), ("low_value", "high_value")),
}
# Rounding can turn an exercise, a touch or a margin call on a path that is very near it. That moves a mean,
# or a quantile, by up to so many deviations over the count of paths.
_TURNED = (20, 400)


def verify(run: PathRun, sample: int, seed: int | None) -> Verification:
    outcome = verify_checksums(run.file, sample, seed)
    if outcome.problems:
        return outcome  # a damaged model is not fit to run
    outcome.problems += _wrong_adjustments(run)
    if not sample:
        outcome.notes.append("no profile was priced again, since the sample is empty")
        return outcome
    try:
        problem = run.problem
    except InputError as error:
        outcome.notes.append(f"no profile was priced again: {error}")
        return outcome
    if not run.device.has_double:
        outcome.notes.append(
            f"{run.device.name} has no float64, so the sample was priced in single precision"
        )
    problem = replace(problem, book=replace(problem.book, settings=Settings(run.device.widest)))
    for tile in _sample(run, problem, sample, np.random.default_rng(outcome.seed)):
        _compare(run, problem, run.priced([tile], problem)[0], outcome)
    return outcome


def _wrong_adjustments(run: PathRun) -> Iterator[str]:
    if (netting := run.netting) is None:
        return
    market, names = run.model.market, run.file["netting_set"]
    days = days_between(market.valuation_date, run.file["date"].astype("datetime64[D]"))
    paths = Paths(market=market, currency=run.facts["currency"], days=days, count=0, currencies={})
    losses = netting.losses(np.arange(len(netting)), paths)
    for side, name in enumerate(name for name in ADJUSTMENTS if name in run.file):
        due = (run.file[PROFILES[1 + side]] * losses[..., side]).sum(axis=1)
        allowed = ACCURACY[run.facts["precision"]] * (due + run.count * run.file[f"{name}_error"])
        if (is_wrong := ~(np.abs(run.file[name] - due) <= allowed)).any():
            yield f"the {name} of {listing(names[is_wrong])} does not follow from its profile"


def _sample(run: PathRun, problem: Problem, sample: int, random: np.random.Generator) -> Iterator[Work]:
    """Some netting sets, and some groups of one level."""
    if problem.netting:
        yield from exposure_tiles(problem, np.sort(random.permutation(len(problem.netting))[:sample]))
    if "expected_value" in run.file:
        levels, names = list(group_levels(run.groups.names, run.groups.hierarchy)), stored(run, "group")[0]
        rows = np.sort(random.permutation(levels[random.integers(len(levels))])[:sample])
        yield GroupValues(
            rows, names[rows].tolist(), [run.groups.instruments_in(row) for row in rows.tolist()]
        )


def _compare(run: PathRun, problem: Problem, found: Figures, outcome: Verification) -> None:
    prefix = "group_" * ("group" in found)
    axis, sizes = row_axis(prefix), run.model.book.gross_sizes()
    (names, written), rows, (means, quantiles) = stored(run, axis), found[axis], _COMPARED[axis]
    gross = run.groups.sums(sizes) if prefix else np.bincount(problem.set_of, sizes, len(names))
    deviation = np.max([found[f"{prefix}{name}_error"] for name in means], axis=0) * np.sqrt(run.count)
    is_single = run.facts["precision"] == "single"
    for name in (*means, *quantiles):
        own: Floats = found[prefix + name].reshape(*deviation.shape, -1)
        turned = is_single * _TURNED[name in quantiles] * deviation[..., None] / max(run.count, 1e4)
        allowed = ACCURACY[run.facts["precision"]] * (gross[rows, None, None] + np.abs(own)) + turned + 1e-300
        errors = (np.abs(own - written[name][rows].reshape(own.shape)) / allowed).max(axis=(1, 2))
        outcome.largest_error = max(outcome.largest_error, float(errors.max()))
        if not (errors <= 1).all():
            outcome.problems.append(
                f"priced again, {listing(names[rows[~(errors <= 1)]])} has another {name}"
            )
    outcome.repriced += len(rows)
