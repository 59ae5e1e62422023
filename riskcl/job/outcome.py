"""From finished tiles to a run's measures and warnings."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from riskcl.arrays import Floats, Ints, in_threads
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job
from riskcl.job.recording import Outcome
from riskcl.risk.measures import tail_length, tail_measures, worst_scenarios
from riskcl.scenarios.monte_carlo import DrawnScenarios

_KEPT_SHOCKS = 4_000_000  # a smaller set of scenarios is kept whole in the results
_BEYOND_TAIL = 100  # scenarios kept past the VaR, to show those around it


def warnings_of(job: Job, in_scenarios: Mapping[str, Ints]) -> list[str]:
    return [*job.portfolio.warning_lines(in_scenarios), *job.warnings]


def outcome_of(job: Job, checkpoint: Checkpoint) -> Outcome:
    output, scenarios, total = job.config.output, job.scenarios, len(job.groups)

    def measures(row: int) -> tuple[Floats, Floats]:
        return tail_measures(checkpoint.blocks.sum_row(row), output.confidence, output.tail_rule)

    value_at_risk, shortfall = map(np.array, zip(*in_threads(measures, range(total + 1)), strict=True))
    kept, shocks = np.zeros(0, np.int64), None
    if not isinstance(scenarios, DrawnScenarios):
        if scenarios.count * len(scenarios.columns) <= _KEPT_SHOCKS:
            kept = np.arange(scenarios.count)
        else:
            length = tail_length(scenarios.count, min(output.confidence)) + _BEYOND_TAIL
            kept = np.sort(worst_scenarios(checkpoint.blocks.sum_row(total), length))
        shocks = np.asarray(scenarios.take(kept))
    return Outcome(value_at_risk, shortfall, warnings_of(job, checkpoint.warnings), kept, shocks)
