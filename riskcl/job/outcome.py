"""From finished tiles to a run's measures and warnings."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Ints, in_threads
from riskcl.instruments.fit_ranges import Outside
from riskcl.io.results.blocks import checksum
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job
from riskcl.risk.measures import tail_length, tail_measures, worst_scenarios
from riskcl.risk.tails import Measures, Ranking
from riskcl.scenarios.monte_carlo import DrawnScenarios

_KEPT_SHOCKS = 4_000_000  # a smaller set of scenarios is kept whole in the results
_BEYOND_TAIL = 100  # scenarios kept past the VaR, to show those around it


@dataclass(frozen=True)
class Outcome:
    """What is known only once every tile is in."""

    measures: dict[str, Floats]  # by the dataset's name: (each group, and then the total) x confidence
    row_checksums: Array  # of each stored row of sums
    warnings: list[str]
    kept_scenarios: Ints  # whose shocks the file holds, ascending
    kept_shocks: Array | None
    outside: Outside | None  # if any proxy states the range of its fit


def warnings_of(job: Job, in_scenarios: Mapping[str, Ints]) -> list[str]:
    return [*job.portfolio.warning_lines(in_scenarios), *job.warnings]


def ranking_of(job: Job) -> Ranking:
    return Ranking(job.scenarios.count, job.config.output.confidence, job.config.output.tail_rule)


def outcome_of(
    job: Job, checkpoint: Checkpoint, of_groups: Measures | None, outside: Outside | None
) -> Outcome:
    """`of_groups` are the groups' measures, where their P&L is not stored."""
    output, scenarios, blocks = job.config.output, job.scenarios, checkpoint.blocks
    longest = max(
        (tail_length(scenarios.count, each, output.tail_rule) for each in output.confidence), default=1
    )

    def measured(row: int) -> tuple[int, tuple[Floats, ...]]:
        if output.keep == "measures":
            pnl = blocks.sum_row(row)
            return checksum(pnl), ranking_of(job).of(pnl)
        own, worst = blocks.worst_of_row(row, longest)
        return own, tail_measures(worst, output.confidence, output.tail_rule, scenarios.count)

    checksums, rows = zip(*in_threads(measured, range(blocks.contents.groups + 1)), strict=True)
    by_measure = zip(*[of_groups] * (of_groups is not None), *rows, strict=True)
    measures = {name: np.vstack(figures) for name, figures in zip(Measures._fields, by_measure, strict=False)}
    kept, shocks = np.zeros(0, np.int64), None
    if not isinstance(scenarios, DrawnScenarios):
        if scenarios.count * len(scenarios.columns) <= _KEPT_SHOCKS:
            kept = np.arange(scenarios.count)
        else:
            length = tail_length(scenarios.count, min(output.confidence)) + _BEYOND_TAIL
            kept = np.sort(worst_scenarios(blocks.sum_row(-1), length))
        shocks = np.asarray(scenarios.take(kept))
    warnings = warnings_of(job, checkpoint.warnings)
    return Outcome(measures, np.array(checksums, np.uint64), warnings, kept, shocks, outside)
