"""Each trade's share of its netting set's CVA. On each exposed path, that is its share of the set's value."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import pandas as pd

from riskcl.analysis.paths.run import PathRun
from riskcl.analysis.selection import By, Grouping
from riskcl.arrays import Ints
from riskcl.book.groups import TOTAL
from riskcl.exposure.problem import Figures, Netted, Problem, Work
from riskcl.kernels.paths import VALUE
from riskcl.paths.pricer import PathPricer
from riskcl.paths.sheet import Sheet

_CELLS = 150_000  # trades x dates in one tile


@dataclass(frozen=True)
class _Shares(Work):
    trades: Ints

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        assert problem.netting is not None
        sets, which = np.unique(problem.set_of[self.trades], return_inverse=True)
        sheet, paths = Sheet(problem.book), problem.book.paths
        weights = Netted.on(sheet, problem, sets, weighs=True).weight[which]
        series = sheet.series(sheet.values(list(self.trades[:, None]), paths.days), weights, VALUE)
        losses = problem.netting.losses(sets, paths)[which, :, 0]
        return {"cva": (pricer.fill(sheet).means[series, 1] * losses).sum(axis=1)}


def shares(run: PathRun, by: By, netting_set: str) -> pd.DataFrame:
    run.require_netting("CVA to share out")
    chosen = np.flatnonzero(
        run.set_of >= 0 if netting_set == TOTAL else run.set_of == run.sets_named(netting_set)[0]
    )
    grouping, order = Grouping(run, by, chosen), np.argsort(run.set_of[chosen], kind="stable")
    step, cva = max(_CELLS // len(run.file["date"]), 1), np.zeros(len(chosen))
    for own in (order[first : first + step] for first in range(0, len(order), step)):
        cva[own] = run.priced([_Shares(chosen[own])])[0]["cva"]
    figures = grouping.sums(np.stack([run.file["base_value"][chosen], cva]))
    return pd.DataFrame(figures.T, grouping.index, ["base_value", "cva"])
