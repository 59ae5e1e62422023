"""What each factor's scenarios come to, beside what was asked for."""

from __future__ import annotations

import math
from contextlib import closing

import numpy as np
import pandas as pd

from riskcl.arrays import Array, Floats, in_threads
from riskcl.config.root import Config
from riskcl.errors import Faults
from riskcl.job.loading import Job, load_job
from riskcl.job.scenarios.export import shock_blocks, used_columns
from riskcl.scenarios.monte_carlo import DrawnScenarios

TAIL = 0.005  # the probability beyond each of the two quantiles
_HELD_CELLS = 1 << 26  # shocks kept at once. More factors than that allows are described in further passes
_LEAST_ROOM = 4096  # scenarios between two prunings
_FIGURES = ("mean", "deviation", "low", "high")


def describe_scenarios(config: Config, doubts: Faults | None = None) -> tuple[int, pd.DataFrame]:
    """The number of scenarios, and a row for each factor. Only drawn scenarios have targets.

    Quantiles are of the shock. The mean and the deviation are of what `moments_of` says.
    """
    job = load_job(config, doubts=doubts)
    with closing(job.scenarios) as source:
        used, rank = used_columns(job), math.ceil(TAIL * source.count)
        is_log = np.zeros(len(source.columns), bool)
        if isinstance(source, DrawnScenarios):
            is_log = source.generator.is_relative
        step = max(_HELD_CELLS // (2 * rank + _room(rank)), 1)
        passes = (used[at : at + step] for at in range(0, len(used), step))
        found = np.concatenate([_figures(job, own, is_log[own], rank) for own in passes])
    index = pd.Index([source.columns[at] for at in used], name="factor")
    frame = pd.DataFrame({"moments_of": np.where(is_log[used], "log return", "shock")}, index)
    if not isinstance(source, DrawnScenarios):
        return source.count, frame.assign(**dict(zip(_FIGURES, found.T, strict=True)))
    frame.insert(0, "distribution", [source.margins[at].distribution for at in used])
    means, deviations = source.moments()
    tails = [source.margins[at].shocks_at(np.array([TAIL, 1 - TAIL]), deviations[at]) for at in used]
    targets = np.column_stack([means[used], deviations[used], tails])
    for at, name in enumerate(_FIGURES):
        frame[name], frame[f"target_{name}"] = found[:, at], targets[:, at]
    return source.count, frame


def _room(rank: int) -> int:
    return max(2 * rank, _LEAST_ROOM)


def _figures(job: Job, columns: list[int], is_log: Array, rank: int) -> Floats:
    """Column x figure. The quantiles are exact: each is the shock that is `rank` from its end."""
    sums, origin, held, filled = np.zeros((2, len(columns))), np.zeros(0), np.zeros((0, 0)), 0
    for block in shock_blocks(job, columns):
        values = block.astype(np.float64)
        values[:, is_log] = np.log1p(values[:, is_log])
        if not len(origin):
            origin = values.mean(axis=0)  # so that a large mean does not swamp the variance
            held = np.empty((len(columns), 2 * rank + _room(rank)), block.dtype)
        values -= origin
        sums += values.sum(axis=0), np.einsum("sc,sc->c", values, values)
        while len(block):
            if filled == held.shape[1]:
                filled = _prune(held, rank)
            part, block = np.split(block, [held.shape[1] - filled])
            held[:, filled : filled + len(part)] = part.T
            filled += len(part)
    count, ends = job.scenarios.count, held[:, :filled]
    ends.sort(axis=1)
    variances = np.maximum(sums[1] - sums[0] ** 2 / count, 0) / max(count - 1, 1)
    return np.column_stack([origin + sums[0] / count, np.sqrt(variances), ends[:, rank - 1], ends[:, -rank]])


def _prune(held: Array, rank: int) -> int:
    """Moves each row's lowest and highest to its front, and gives their number."""
    in_threads(np.ndarray.sort, np.array_split(held, 16))
    held[:, rank : 2 * rank] = held[:, -rank:]
    return 2 * rank
