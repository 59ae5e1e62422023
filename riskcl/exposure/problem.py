"""What a job on paths computes, a tile at a time. A tile gives some rows of some datasets."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from riskcl.arrays import Array, Floats, Ints, starts_of
from riskcl.errors import InputError, listing
from riskcl.exposure.netting import NettingSets
from riskcl.kernels.paths import EXPOSURE, NEGATED, NO_ROW, VALUE
from riskcl.paths.pricer import Filled, PathPricer
from riskcl.paths.sheet import PathBook, Sheet

Figures = dict[str, Array]  # by dataset. Under an axis's own name are the positions of the rows on it
PROFILES = ("expected_exposure", "discounted_exposure", "discounted_negative_exposure")
ADJUSTMENTS = ("cva", "dva")
PATH_ADJUSTMENTS, _MOST_PATHS_KEPT = "path_adjustments", 1 << 16  # which give the totals' errors


@dataclass(frozen=True)
class Problem:
    book: PathBook
    ranks: Sequence[int]  # of each confidence's quantile, where 1 is the highest
    netting: NettingSets | None
    set_of: Ints  # by instrument; negative for none

    @cached_property
    def members(self) -> list[Ints]:
        """Each netting set's instruments."""
        order = np.argsort(self.set_of, kind="stable")
        edges = np.searchsorted(self.set_of[order], np.arange(len(self.netting or ()) + 1))
        return [order[first:stop] for first, stop in zip(edges, edges[1:], strict=False)]  # noqa: RUF007

    @cached_property
    def party_of(self) -> Ints:
        """Each netting set's counterparty."""
        assert self.netting is not None
        return self.netting.parties[1]

    def instruments_of(self, sets: Ints) -> Ints:
        return np.concatenate([np.zeros(0, np.int64), *(self.members[each] for each in sets)])


@dataclass(frozen=True)
class Netted:
    """The cells of some netting sets. The first three are set x date."""

    value: Ints
    net: Ints  # of collateral
    weight: Ints  # exposure over value, discounted
    adjustments: Ints  # set x (CVA, DVA)
    deflators: Ints

    @classmethod
    def on(cls, sheet: Sheet, problem: Problem, sets: Ints, *, weighs: bool = False) -> Netted:
        netting, paths = problem.netting, problem.book.paths
        assert netting is not None
        called, has_terms = netting.call_days(sets, paths), ~np.isnan(netting.threshold[sets])
        days, each = np.union1d(paths.days, called), np.arange(len(sets))[:, None]
        on_grid, on_call = np.searchsorted(days, paths.days), np.searchsorted(days, called)
        is_wanted = np.zeros((len(sets), len(days)), bool)
        is_wanted[:, on_grid] = is_wanted[each, on_call] = True
        cells, deflators = (
            sheet.values([problem.members[at] for at in sets], days, is_wanted),
            sheet.deflators(),
        )
        value, net = cells[:, on_grid], cells[:, on_grid]
        net[has_terms] = sheet.new(has_terms.sum(), len(on_grid))
        weight = sheet.new(*value.shape) if weighs else np.full(value.shape, NO_ROW)
        dates = np.stack(
            [value, np.where(has_terms[:, None], cells[each, on_call], NO_ROW), net, weight], axis=2
        )
        terms = np.stack(
            [netting.threshold, netting.minimum_transfer, netting.independent_amount, netting.recovery],
            axis=1,
        )
        adjustments = sheet.net(deflators, dates, np.nan_to_num(terms[sets]), netting.losses(sets, paths))
        return cls(value, net, weight, adjustments, deflators)


def with_errors(name: str, filled: Filled, series: Ints, figure: int = 0) -> Figures:
    return {name: filled.means[series, figure], f"{name}_error": filled.errors[series, figure]}


def require_finite(values: Floats, names: Sequence[str] | Array, problem: Problem) -> None:
    """Of values by row and date."""
    if (is_bad := ~np.asarray(np.isfinite(values).reshape(*values.shape[:2], -1).all(axis=2))).any():
        raise InputError(
            f"the value of {listing(np.asarray(names, object)[is_bad.any(axis=1)])} is not finite on some"
            f" paths, from {problem.book.paths.dates[is_bad.any(axis=0)][0]}; check the paths' volatilities"
            " or shocks, and their units"
        )


class Work:
    """One tile."""

    def instruments(self, problem: Problem) -> Ints:
        """Those that it values."""
        return np.zeros(0, np.int64)

    def described(self, problem: Problem) -> str:
        """In the plural."""
        raise NotImplementedError

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        raise NotImplementedError


@dataclass(frozen=True)
class Exposures(Work):
    sets: Ints  # all those of some counterparties, in order of counterparty

    def instruments(self, problem: Problem) -> Ints:
        return problem.instruments_of(self.sets)

    def described(self, problem: Problem) -> str:
        assert problem.netting is not None
        return f"netting sets {listing(problem.netting.netting_set[self.sets], 3)}"

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        sheet, netting = Sheet(problem.book, problem.ranks), problem.netting
        assert netting is not None
        netted = Netted.on(sheet, problem, self.sets)
        parties, sizes = np.unique(problem.party_of[self.sets], return_counts=True)
        # A counterparty with one set has that set's figures.
        first, is_sum, is_summed = starts_of(sizes)[:-1], sizes > 1, np.repeat(sizes > 1, sizes)

        def series(cells: Ints, deflators: Ints | int, kind: int) -> tuple[Ints, Ints]:
            own = sheet.series(cells, deflators, kind, ranked=kind == EXPOSURE)
            theirs = own[first]
            theirs[is_sum] = sheet.series(
                cells[is_summed], deflators, kind, sizes[is_sum], ranked=kind == EXPOSURE
            )
            return own, theirs

        profiles, adjustments = (
            series(netted.net, netted.deflators, EXPOSURE),
            series(netted.adjustments, NO_ROW, VALUE),
        )
        sheet.keep(netted.adjustments.T)
        filled = pricer.fill(sheet)
        require_finite(filled.errors[profiles[0]], netting.netting_set[self.sets], problem)
        found = {
            "netting_set": self.sets,
            "counterparty": parties,
            PATH_ADJUSTMENTS: filled.kept[:, :_MOST_PATHS_KEPT],
        }
        for prefix, profile, adjustment in zip(("", "counterparty_"), profiles, adjustments, strict=True):
            found[f"{prefix}potential_exposure"] = filled.quantiles[profile]
            for figure, name in enumerate(PROFILES):
                found |= with_errors(prefix + name, filled, profile, figure)
            for side, name in enumerate(ADJUSTMENTS[: 1 + bool(netting.own_name)]):
                found |= with_errors(prefix + name, filled, adjustment[:, side])
        return found


@dataclass(frozen=True)
class GroupValues(Work):
    rows: Ints  # among the groups, with the total last
    names: Sequence[str]
    members: Sequence[Ints]  # no two share an instrument

    def instruments(self, problem: Problem) -> Ints:
        return np.concatenate(self.members)

    def described(self, problem: Problem) -> str:
        return f"values of {listing(self.names, 3)}"

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        sheet = Sheet(problem.book, problem.ranks)
        cells, deflators = sheet.values(self.members, problem.book.paths.days), sheet.deflators()
        high, low = (sheet.series(cells, deflators, kind, ranked=True) for kind in (VALUE, NEGATED))
        filled = pricer.fill(sheet)
        require_finite(filled.errors[high], self.names, problem)
        return {
            "group": self.rows,
            **with_errors("group_expected_value", filled, high),
            **with_errors("group_discounted_value", filled, high, 1),
            "group_low_value": 0.0 - filled.quantiles[low],
            "group_high_value": filled.quantiles[high],
        }


@dataclass(frozen=True)
class TradeValues(Work):
    """On every path, or on the `chosen` ones."""

    rows: Ints  # in the cube
    trades: Ints
    chosen: Ints | None = None

    def instruments(self, problem: Problem) -> Ints:
        return self.trades

    def described(self, problem: Problem) -> str:
        return f"values of {listing(problem.book.contracts.ids[self.trades], 3)}"

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        sheet = Sheet(problem.book)
        cells = sheet.values(list(self.trades[:, None]), problem.book.paths.days)
        sheet.keep(cells.reshape(-1, 1))
        values = pricer.fill(sheet, self.chosen).kept.reshape(*cells.shape, -1)
        require_finite(values, problem.book.contracts.ids[self.trades], problem)
        return {"cube_instrument": self.rows, "value": values}


@dataclass(frozen=True)
class SetValues(Work):
    """Likewise, with the collateral that we hold."""

    rows: Ints
    sets: Ints
    chosen: Ints | None = None

    def instruments(self, problem: Problem) -> Ints:
        return problem.instruments_of(self.sets)

    def described(self, problem: Problem) -> str:
        return f"values of {Exposures(self.sets).described(problem)}"

    def figures(self, problem: Problem, pricer: PathPricer) -> Figures:
        sheet = Sheet(problem.book)
        netted = Netted.on(sheet, problem, self.sets)
        sheet.keep(np.stack([netted.value, netted.net]).reshape(-1, 1))
        value, net = pricer.fill(sheet, self.chosen).kept.reshape(2, *netted.net.shape, -1)
        return {"cube_netting_set": self.rows, "netting_set_value": value, "collateral": value - net}
