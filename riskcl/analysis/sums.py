"""The P&L of a run's groups: read where the file holds it, and otherwise priced again.

A row is a group's position, and the one after the last group is the total's.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from riskcl.analysis.run import BLOCK_CELLS, Run
from riskcl.arrays import Floats, Ints, in_threads
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.outputs import NOTHING, Wanted
from riskcl.risk.measures import worst_scenarios
from riskcl.risk.tails import Measures, Ranking
from riskcl.risk.windows import Tally, Windows, sampled, windowed_measures
from riskcl.risk.worst import WorstSoFar

HELD_CELLS = 1 << 27  # of groups' P&L: more are reduced on the device


def holds_sums(run: Run) -> bool:
    return run.file.holds_group_sums or not run.group_count


def sum_row(run: Run, row: int) -> Floats:
    return run.file["total_pnl"] if row == run.group_count else sum_rows(run, np.array([row]))[0]


def sum_rows(run: Run, groups: Ints) -> Floats:
    """Group x every scenario. The groups ascend."""
    pnl = np.empty((len(groups), run.count))
    if holds_sums(run):
        for at, row in enumerate(groups.tolist()):
            pnl[at] = run.file.tiled.sum_row(row)
    elif len(groups):
        for part, priced in run.repriced(np.arange(run.count), Wanted(groups=groups)):
            pnl[:, part] = priced.sums[:-1]
    return pnl


def sums_in(run: Run, scenarios: Ints) -> Floats:
    """Every row x some scenarios, which ascend."""
    if holds_sums(run):
        return run.file.tiled.sums(scenarios)
    return np.hstack([priced.sums for _, priced in run.repriced(scenarios, Wanted())])


def sums_by_block(run: Run, scenarios: Ints) -> Iterator[tuple[slice, Floats]]:
    """The same, for a part of the scenarios at a time."""
    length = max(BLOCK_CELLS // (run.group_count + 1), 1)
    for part in (slice(start, start + length) for start in range(0, len(scenarios), length)):
        yield part, sums_in(run, scenarios[part])


def ranked_rows(run: Run, rows: Ints, count: int) -> Iterator[tuple[Ints, Floats]]:
    """Each row's `count` worst scenarios and their P&L, worst first. The rows ascend."""
    groups = NOTHING if holds_sums(run) else rows[rows < run.group_count]
    if len(groups):
        worst = WorstSoFar(len(groups), min(count, run.count))
        for part, priced in run.repriced(np.arange(run.count), Wanted(groups=groups)):
            worst.add(priced.sums[:-1], part.start)
        yield from map(worst.ranked, range(len(groups)))
    for row in rows[len(groups) :].tolist():
        scenarios = worst_scenarios(pnl := sum_row(run, row), count)
        yield scenarios, pnl[scenarios]


def measured(run: Run, confidences: Sequence[float], level: float) -> Measures:
    """Of every row, afresh."""
    ranking = Ranking(run.count, confidences, run.tail_rule, level)

    def tally(stride: int, windows: Windows) -> Tally:
        priced = run.repriced(sampled(stride, 0, run.count // stride), Wanted(NOTHING, NOTHING, windows))
        return Tally.added([each.tally for _, each in priced if each.tally])

    if holds_sums(run):
        rows = in_threads(lambda row: ranking.of(sum_row(run, row)), range(run.group_count + 1))
    else:
        rows = [windowed_measures(run.group_count, ranking, tally), ranking.of(run.file["total_pnl"])]
    return Measures(*map(np.vstack, zip(*rows, strict=True)))


def measured_book(
    run: Run, book: Book, layout: ShockLayout, groups: Groups, confidences: Sequence[float]
) -> Measures:
    """Of another book under the run's scenarios: a row for each of its groups, and then the total."""
    ranking = Ranking(run.count, confidences, run.tail_rule)
    if len(groups) * run.count <= HELD_CELLS:
        rows = in_threads(ranking.of, run.sums(book, layout, groups, np.arange(len(groups))))
    else:
        pricer = run.pricer_of(book, layout, groups)

        def tally(stride: int, windows: Windows) -> Tally:
            blocks, wanted = (
                run.blocks(sampled(stride, 0, run.count // stride)),
                Wanted(NOTHING, NOTHING, windows),
            )
            return Tally.added(
                [found for _, shocks in blocks if (found := pricer.reduce(shocks, wanted).tally)]
            )

        rows = [windowed_measures(len(groups), ranking, tally), ranking.of(run.sums(book, layout)[0])]
    return Measures(*map(np.vstack, zip(*rows, strict=True)))
