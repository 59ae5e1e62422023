"""Effects: the P&L, fully revalued, if only one factor, one curve or one module of a scenario had moved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from riskcl.analysis.capital.alone import modules_alone, pnl_alone
from riskcl.analysis.run import BLOCK_CELLS, Run
from riskcl.arrays import Floats, Ints
from riskcl.market.factors import CREDIT
from riskcl.pricing.outputs import NOTHING, Wanted


def column_effects(run: Run, shocks: Floats, instruments: Ints) -> Floats:
    """Scenario x column, on the sum of some instruments, which ascend."""
    return _effects(run, shocks, [[column] for column in range(shocks.shape[1])], instruments)


def curve_effects(run: Run, shocks: Floats, instruments: Ints) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Scenario x name: its largest shock, and the effect of all its columns, on its borrowers too."""
    columns = defaultdict(list)
    for column, factor in enumerate(run.model.layout.factors):
        if factor is not None:
            columns[factor.name].append(column)
    every, largest = np.arange(len(shocks)), np.zeros((len(shocks), len(columns)))
    for place, own in enumerate(shocks[:, each] for each in columns.values()):
        largest[:, place] = own[every, np.abs(own).argmax(axis=1)]
    effects = _effects(run, shocks, list(columns.values()), instruments)
    return pd.DataFrame(largest, columns=list(columns)), pd.DataFrame(effects, columns=list(columns))


def module_effects(run: Run, scenarios: Ints, shocks: Floats, row: int) -> pd.DataFrame:
    """Scenario x module, on a row of the sums."""
    layout = run.model.layout
    columns = {
        module: sorted({column for name in names for column in layout.columns_of(name)})
        for module, names in run.shocked_names.items()
    }
    every = [column for own in columns.values() for column in own]
    # A module whose columns say it all needs no book of its own to be laid out.
    is_lent_across = len(set(every)) < len(every)
    apart = {
        module: names for module, names in run.shocked_names.items() if is_lent_across or CREDIT in names
    }
    sets = [[] if module in apart else own for module, own in columns.items()]
    effects = pd.DataFrame(_effects(run, shocks, sets, run.groups.instruments_in(row)), columns=list(columns))
    for module, pnl in effects_of(run, scenarios, row, apart).items():
        effects[module] = pnl
    return effects


def effects_of(run: Run, scenarios: Ints, row: int, names: Mapping[str, Sequence[str]]) -> dict[str, Floats]:
    """Of each set of names that moves the row, in distinct scenarios of the run."""
    ascending, order = np.unique(scenarios, return_inverse=True)
    pnl = pnl_alone(run, modules_alone(run, np.array([row]), names), ascending)
    return {key: own[order] for key, own in pnl.items()}


def _effects(run: Run, shocks: Floats, sets: Sequence[Sequence[int]], instruments: Ints) -> Floats:
    """Scenario x set of columns. No column is in two sets.

    Sets that move no instrument in common share a *trial*, in which they all are shocked. So thousands of
    issuers' curves take no more trials than one does.
    """
    is_shocked = np.count_nonzero(shocks, axis=0) > 0
    users = _users(run, [[column for column in own if is_shocked[column]] for own in sets], instruments)
    trials, first_free = defaultdict[int, list[int]](list), np.zeros(len(instruments), np.int64)
    for number in sorted(range(len(sets)), key=lambda number: -len(users[number])):
        if len(own := users[number]):
            trial = int(first_free[own].max())
            first_free[own] = trial + 1
            trials[trial].append(number)

    def cube(block: Floats) -> Floats:
        """Instrument x trial x scenario."""
        priced = run.pricer.reduce(block.reshape(-1, shocks.shape[1]), Wanted(instruments, NOTHING))
        return priced.cube.reshape(len(instruments), *block.shape[:2])

    effects, width = np.zeros((len(shocks), len(sets))), max(len(instruments), shocks.shape[1])
    of_time = cube(np.zeros((1, 1, shocks.shape[1]))) if trials and run.model.book.today is not None else 0
    count = min(max(BLOCK_CELLS // width, 1), len(shocks))
    length = max(BLOCK_CELLS // (width * count), 1)
    for part in (slice(first, first + count) for first in range(0, len(shocks), count)):
        for start in range(0, len(trials), length):
            tried = [trials[trial] for trial in range(start, min(start + length, len(trials)))]
            block = np.zeros((len(tried), *shocks[part].shape))
            for trial_shocks, numbers in zip(block, tried, strict=True):
                columns = [column for number in numbers for column in sets[number]]
                trial_shocks[:, columns] = shocks[part, columns]
            pnl = cube(block) - of_time
            for place, numbers in enumerate(tried):
                for number in numbers:
                    effects[part, number] = pnl[users[number], place].sum(axis=0, dtype=np.float64)
    return effects


def _users(run: Run, sets: Sequence[Sequence[int]], instruments: Ints) -> list[Ints]:
    """For each set of columns, the positions among `instruments` of those that it moves."""
    position, moved = np.full(len(run.model.book), -1), defaultdict(list)
    position[instruments] = np.arange(len(instruments))
    for name in run.dependents:
        for column in run.model.layout.columns_of(name):
            moved[column].append(name)
    keys = [frozenset(name for column in own for name in moved[column]) for own in sets]
    found = {}
    for names in set(keys):
        own = np.unique(position[np.concatenate([NOTHING, *(run.dependents[name] for name in names)])])
        found[names] = own[own >= 0]
    return [found[names] for names in keys]
