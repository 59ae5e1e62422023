"""Checking a results file: its checksums, its measures, and a sample of its P&L."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from riskcl.analysis.drill import cube_rows
from riskcl.analysis.measures import stored
from riskcl.analysis.run import Run
from riskcl.analysis.selection import check_count, group_names
from riskcl.analysis.sums import holds_sums, measured
from riskcl.arrays import Floats, Ints
from riskcl.book.legs import Book, Payments
from riskcl.errors import InputError, RunError, listing
from riskcl.io.results.datasets import Damaged
from riskcl.io.results.reader import ResultsFile
from riskcl.kernels.device.description import DTYPES
from riskcl.market.factors import Factor, is_relative, kind_of
from riskcl.risk.tails import STORED_LEVEL, Measures, Ranking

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


def verify_checksums(file: ResultsFile, sample: int, seed: int | None) -> Verification:
    """The first step for any kind of run. It also checks the options, and chooses a seed if none is given."""
    check_count("sample", sample, 0)
    seed = int(np.random.default_rng().integers(2**31)) if seed is None else seed
    check_count("seed", seed, 0)
    return Verification(seed, list(file.damage()))


def verify(run: Run, sample: int, seed: int | None) -> Verification:
    outcome = verify_checksums(run.file, sample, seed)
    if outcome.problems:
        return outcome  # a damaged model is not fit to run
    try:
        outcome.problems += _wrong_base_values(run)
        if sample:
            _reprice(run, _sample(run, sample, outcome), outcome)
        if not run.is_stress:
            outcome.problems += _wrong_measures(run, bool(sample) and not outcome.problems, outcome.notes)
    except Damaged as error:
        outcome.problems.append(error.problem)
    return outcome


def _wrong_base_values(run: Run) -> Iterator[str]:
    names, book = np.array(group_names(run), object), run.model.book
    error = np.abs(stored(run, "base_value") - run.groups.sums(book.base_values()))
    if (wrong := ~(error <= 1e-12 * run.groups.sums(book.gross_sizes()))).any():
        yield f"the base value of {listing(names[wrong])} is not that of the stored book"


def _wrong_measures(run: Run, may_price: bool, notes: list[str]) -> Iterator[str]:
    """Groups whose P&L is not stored are priced again in every scenario."""
    levels, names = run.file["confidence"].tolist(), np.array(group_names(run), object)
    share, found = np.full((len(names), 1), 1e-12), None
    try:
        if holds_sums(run) or may_price:
            found = measured(run, levels, STORED_LEVEL)
            share[: 0 if holds_sums(run) else -1] = 2 * ACCURACY[run.facts["precision"]]
        why = 'keep = "measures" does not store their P&L, and nothing was priced again'
    except RunError as error:
        yield str(error)
        return
    except InputError as error:
        if isinstance(error, Damaged):
            raise
        why = str(error)
    if found is None:
        notes.append(
            f"the groups' VaR, shortfall and bounds could not be checked, but for their checksums: {why}"
        )
        found = Measures(
            *np.array(Ranking(run.count, levels, run.tail_rule).of(run.file["total_pnl"]))[:, None]
        )
    rows = slice(-len(found.value_at_risk), None)
    gross, wrong = run.groups.sums(run.model.book.gross_sizes())[rows, None], np.zeros(len(names), bool)
    for name, figures in found._asdict().items():
        if name in run.file:
            slack = share[rows] * (gross + np.abs(np.nan_to_num(figures, posinf=0, neginf=0)))
            wrong[rows] |= ~np.isclose(figures, stored(run, name)[rows], rtol=0, atol=slack).all(axis=1)
    if wrong.any():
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
    return replace(book, legs=payments, today=None)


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
            jumps = _jumps(run, pricer, chosen)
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


def _multiplied_level(run: Run, factor: Factor | None) -> float:
    """The level that a formula rounds along with its shock, in the units of that shock."""
    market = run.model.market
    if factor is None or not is_relative(factor.name):
        return 0.0
    if market.shock_rules.is_ordinary(factor.name):
        return 1.0
    return 0.0 if kind_of(factor.name) == "vol" else float(market.level_at(factor.name, np.zeros(1))[0])


def _jumps(run: Run, pricer: Pricer, scenarios: Ints) -> Floats:
    """How far each P&L moves when the shocks move by their rounding in the run's precision."""
    shocks, everything = run.shock_values(scenarios), np.arange(len(run.model.book))
    pnl = pricer.price(shocks, everything).cube  # like the nudged ones, with no issuer's move
    sizes = np.array([_multiplied_level(run, factor) for factor in run.model.layout.factors])
    rounding = np.finfo(DTYPES[run.facts["precision"]]).eps * (np.abs(shocks) + sizes)
    # Uneven steps, or those of two factors that offset each other would cancel.
    steps = np.random.default_rng(0).uniform(2, 16, (2, len(sizes)))
    nudged = [
        np.maximum(shocks + rounding * step, np.where(sizes, -sizes, -np.inf)) for step in (*steps, *-steps)
    ]
    return np.max([np.abs(pricer.price(each, everything).cube - pnl) for each in nudged], axis=0)


def _contradictions(run: Run, scenarios: Ints, priced: Priced, allowed: Floats) -> tuple[list[str], float]:
    """With the largest error, as a share of that allowed. `allowed` is instrument x scenario."""
    ids, labels, groups = run.file["instrument"], run.labels(scenarios), np.array(group_names(run), object)
    allowed_sums = np.array([run.groups.sums(column) for column in allowed.T]).T
    rows = slice(None if holds_sums(run) else -1, None)
    compared = [
        ("group", groups[rows], run.file.tiled.sums(scenarios), priced.sums[rows], allowed_sums[rows])
    ]
    if len(kept := cube_rows(run)):
        cube = run.file.tiled.cube(np.arange(len(kept)), scenarios)
        compared.append(("instrument", ids[kept], cube, priced.cube[kept], allowed[kept]))
    problems, largest = [], 0.0
    for what, names, written, found, limits in compared:
        errors = np.nan_to_num(np.abs(written - found) / np.maximum(limits, 1e-280), nan=np.inf)
        largest = max(largest, float(errors.max()))
        if errors.max() > 1:
            at = row, column = np.unravel_index(errors.argmax(), errors.shape)
            problems.append(
                f"repricing contradicts the P&L of the {what} {listing(names[(errors > 1).any(axis=1)])}:"
                f" {names[row]} in scenario {labels[column]} is stored as {written[at]:.12g} and comes to"
                f" {found[at]:.12g}, where {limits[at]:.3g} is allowed"
            )
    if (lower := (priced.cube + allowed < run.file["worst_pnl"][:, None]).any(axis=1)).any():
        problems.append(f"the sample has a P&L below the stored worst_pnl of {listing(ids[lower])}")
    return problems, largest
