"""A job's summary, priced in this process with no cluster and no results file."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd

from riskcl.analysis.measures import measure_table
from riskcl.analysis.run import BLOCK_CELLS
from riskcl.analysis.sums import HELD_CELLS
from riskcl.arrays import Floats, Ints, in_threads
from riskcl.book.groups import TOTAL
from riskcl.job.loading import Job
from riskcl.job.outcome import warnings_of
from riskcl.job.plan import plan_job
from riskcl.kernels.device.description import Device
from riskcl.kernels.draws import numbered
from riskcl.pricing.outputs import NOTHING, NotFinite, Priced, Wanted
from riskcl.pricing.pricer import Pricer
from riskcl.pricing.settings import Settings
from riskcl.pricing.shards import ShardedPricer, cut_book
from riskcl.risk.tails import Ranking
from riskcl.risk.windows import Tally, Windows, sampled, windowed_measures
from riskcl.scenarios.monte_carlo import DrawnScenarios


def job_summary(job: Job, device: Device, settings: Settings) -> pd.DataFrame:
    """The book is cut as a run cuts it, which gives that run's bits."""
    book, groups, source, output = job.portfolio.book, job.groups, job.scenarios, job.config.output
    pricer = ShardedPricer(
        cut_book(
            book,
            groups,
            plan_job(job).shard,
            lambda shard: (shard, Pricer(device, shard.book, job.coverage.layout, shard.groups, settings)),
        )
    )
    columns = 16 if isinstance(source, DrawnScenarios) else len(source.columns)  # draws stay on the device
    length, flagged = max(BLOCK_CELLS // max(columns, len(groups), 1), 1), dict[str, Ints]()

    def priced(scenarios: Ints, wanted: Wanted) -> Iterator[Priced]:
        for part in np.split(scenarios, range(length, len(scenarios), length)):
            is_run = part[-1] - part[0] == len(part) - 1
            shocks = source.block(int(part[0]), int(part[-1]) + 1) if is_run else source.take(part)
            try:
                yield (found := pricer.reduce(numbered(shocks, part), wanted))
            except NotFinite as error:
                at = int(part[error.scenario])
                raise NotFinite(error.ids, at, source.label(at)) from None
            for what, instruments in found.warnings.items():
                flagged[what] = np.union1d(flagged.get(what, instruments), instruments)

    def sums(wanted: Wanted) -> Floats:
        return np.hstack([each.sums for each in priced(np.arange(source.count), wanted)])

    def tally(stride: int, windows: Windows) -> Tally:
        blocks = priced(sampled(stride, 0, source.count // stride), Wanted(NOTHING, NOTHING, windows))
        return Tally.added([each.tally for each in blocks if each.tally])

    index, base_values = pd.Index([*groups.names, TOTAL], name="group"), book.base_values()
    if source.is_stress:
        table = pd.DataFrame(sums(Wanted()), index, list(map(source.label, range(source.count))))
    else:
        ranking = Ranking(source.count, output.confidence, output.tail_rule)
        if len(groups) * source.count <= HELD_CELLS:
            rows = in_threads(ranking.of, sums(Wanted()))
        else:
            rows = [
                windowed_measures(len(groups), ranking, tally),
                ranking.of(sums(Wanted(groups=NOTHING))[0]),
            ]
        value_at_risk, shortfall, *_ = map(np.vstack, zip(*rows, strict=True))
        table = measure_table(index, output.confidence, value_at_risk, shortfall)
    table.insert(0, "base_value", [*groups.sums(base_values)[:-1], base_values.sum()], allow_duplicates=True)
    table.attrs["warnings"] = warnings_of(job, flagged)
    return table
