"""Checking a results file: its checksums, its measures, and a sample of its P&L."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from riskcl.analysis.drill import cube_rows
from riskcl.analysis.measures import summary
from riskcl.analysis.run import Run
from riskcl.analysis.selection import check_count, group_names
from riskcl.arrays import Array, Floats, Ints, in_threads
from riskcl.book.legs import Book, Payments
from riskcl.errors import InputError, listing
from riskcl.kernels.device.description import DTYPES
from riskcl.market.factors import is_relative
from riskcl.risk.measures import measure_row

if TYPE_CHECKING:
    from riskcl.pricing.pricer import Priced, Pricer

ACCURACY = {"single": 5e-6, "double": 1e-10}  # of gross size


@dataclass
class Verification:
    """True if nothing is wrong."""

    seed: int  # of the sample
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be checked in full
    repriced: int = 0  # scenarios
    largest_error: float = 0.0  # as a share of the error allowed

    def __bool__(self) -> bool:
        return not self.problems


def verify(run: Run, sample: int, seed: int | None) -> Verification:
    check_count("sample", sample, 0)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    check_count("seed", seed, 0)
    outcome = Verification(seed, list(run.file.damage()))
    if outcome.problems:
        return outcome  # a damaged model is not fit to run
    outcome.problems += _wrong_measures(run)
    if sample:
        _reprice(run, _sample(run, sample, outcome), outcome)
    return outcome


def _wrong_measures(run: Run) -> Iterator[str]:
    stored, names, book = summary(run).to_numpy(), np.array(group_names(run), object), run.model.book
    slack = 1e-12 * run.groups.sums(book.gross_sizes())
    if (wrong := np.abs(stored[:, 0] - run.groups.sums(book.base_values())) > slack).any():
        yield f"the base value of {listing(names[wrong])} is not that of the stored book"
    if not run.is_stress:
        levels, rule = run.file["confidence"].tolist(), run.facts["tail_rule"]
        found = in_threads(lambda row: measure_row(run.file.sum_row(row), levels, rule), range(len(names)))
        if (wrong := ~np.isclose(found, stored[:, 1:], rtol=1e-12, atol=slack[:, None]).all(axis=1)).any():
            yield f"the VaR or shortfall of {listing(names[wrong])} is not that of the stored P&L"


def _sample(run: Run, size: int, outcome: Verification) -> Ints:
    def among(candidates: Ints) -> Ints:
        random = np.random.default_rng(outcome.seed)
        return np.sort(random.choice(candidates, min(size, len(candidates)), replace=False))

    scenarios = among(np.arange(run.count))
    try:
        run.shocks(scenarios)
    except InputError as error:
        outcome.notes.append(f"only the tail was sampled: {error}")
        return among(run.file.kept_shocks()[0])
    return scenarios


def _absolute_payments(book: Book) -> Book:
    """Its P&L is the change in the gross size of the book's payments."""
    payments = [replace(legs, value=np.abs(legs.value)) for legs in book.legs if isinstance(legs, Payments)]
    return replace(book, legs=payments)


def _reprice(run: Run, scenarios: Ints, outcome: Verification) -> None:
    book, precision, everything = run.model.book, run.device.widest, np.arange(len(run.model.book))
    accuracy = ACCURACY[run.facts["precision"]] + (ACCURACY[precision] if precision == "single" else 0)
    if precision == "single":
        outcome.notes.append(f"{run.device.name} has no double precision, so the sample was priced in single")
    pricer, sizer = (
        run.pricer_of(each, groups=run.groups, precision=precision, shared_nodes=False)
        for each in (book, _absolute_payments(book))
    )
    base_sizes = book.gross_sizes()[:, None]
    for part, shocks in run.blocks(scenarios, 4 * len(book)):
        chosen, priced = scenarios[part], pricer.price(shocks, everything)
        growth = np.maximum(sizer.price(shocks, everything).cube, np.abs(priced.cube))
        allowed = accuracy * (base_sizes + growth)
        problems, error = _contradictions(run, chosen, priced, allowed)
        if problems:
            jumps = _jumps(run, pricer, chosen, priced.cube)
            is_jump = jumps > allowed
            problems, error = _contradictions(run, chosen, priced, allowed + jumps * is_jump)
            if is_jump.any():
                outcome.notes.append(
                    f"the P&L of {listing(run.file['instrument'][is_jump.any(axis=1)])} jumps within rounding"
                    f" of scenario {listing(run.labels(chosen)[is_jump.any(axis=0)])}, so either side passes"
                )
        outcome.problems += problems
        outcome.largest_error = max(outcome.largest_error, error)
        outcome.repriced += len(chosen)


def _jumps(run: Run, pricer: Pricer, scenarios: Ints, pnl: Array) -> Floats:
    """How far each P&L moves when the shocks move by their rounding in the run's precision."""
    shocks, everything = run.shock_values(scenarios), np.arange(len(pnl))
    relative = np.array([bool(factor and is_relative(factor.name)) for factor in run.model.layout.factors])
    rounding = np.finfo(DTYPES[run.facts["precision"]]).eps * (np.abs(shocks) + relative)
    # Uneven steps, or those of two factors that offset each other would cancel.
    steps = np.random.default_rng(0).uniform(2, 16, (2, len(relative)))
    nudged = [
        np.maximum(shocks + rounding * step, np.where(relative, -1, -np.inf)) for step in (*steps, *-steps)
    ]
    return np.max([np.abs(pricer.price(each, everything).cube - pnl) for each in nudged], axis=0)


def _contradictions(run: Run, scenarios: Ints, priced: Priced, allowed: Floats) -> tuple[list[str], float]:
    """With the largest error, as a share of that allowed. `allowed` is instrument x scenario."""
    ids, labels, groups = run.file["instrument"], run.labels(scenarios), np.array(group_names(run), object)
    allowed_sums = np.array([run.groups.sums(column) for column in allowed.T]).T
    compared = [("group", groups, run.file.sums(scenarios), priced.sums, allowed_sums)]
    if len(kept := cube_rows(run)):
        cube = np.stack([run.file.cube[:, scenario] for scenario in scenarios], axis=1)
        compared.append(("instrument", ids[kept], cube, priced.cube[kept], allowed[kept]))
    problems, largest = [], 0.0
    for what, names, stored, found, limits in compared:
        errors = np.nan_to_num(np.abs(stored - found) / np.maximum(limits, 1e-280), nan=np.inf)
        largest = max(largest, float(errors.max()))
        if errors.max() > 1:
            at = row, column = np.unravel_index(errors.argmax(), errors.shape)
            problems.append(
                f"repricing contradicts the P&L of the {what} {listing(names[(errors > 1).any(axis=1)])}:"
                f" {names[row]} in scenario {labels[column]} is stored as {stored[at]:.12g} and comes to"
                f" {found[at]:.12g}, where {limits[at]:.3g} is allowed"
            )
    if (lower := (priced.cube + allowed < run.file["worst_pnl"][:, None]).any(axis=1)).any():
        problems.append(f"the sample has a P&L below the stored worst_pnl of {listing(ids[lower])}")
    return problems, largest
