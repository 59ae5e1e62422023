"""A finished run on paths, able to price any part of itself again."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from riskcl.analysis.run import Run
from riskcl.analysis.selection import Names, as_texts
from riskcl.arrays import Ints
from riskcl.errors import Faults, InputError, listing, suggestion
from riskcl.market.dates import days_between
from riskcl.pricing.settings import Settings
from riskcl.risk.measures import tail_length

# OpenCL and the config's models are imported on demand: many answers need neither.
if TYPE_CHECKING:
    from riskcl.book.legs import Book
    from riskcl.exposure.netting import NettingSets
    from riskcl.exposure.problem import Figures, Problem, Work
    from riskcl.instruments.contracts import Contracts
    from riskcl.paths.sources.base import Paths


class PathRun(Run):
    @cached_property
    def description(self) -> dict[str, Any]:
        return self.file.paths()

    @cached_property
    def netting(self) -> NettingSets | None:
        from riskcl.exposure.netting import NettingSets

        if (stored := self.description["netting"]) is None:
            return None
        arrays = {name: np.array(each) for name, each in stored.items() if isinstance(each, list)}
        texts = {name: each.astype(object) for name, each in arrays.items() if each.dtype.kind == "U"}
        return NettingSets(**stored | arrays | texts)

    def require_netting(self, answer: str) -> None:
        if "netting_set" not in self.file:
            raise InputError(
                f"{self.file.path}: has no netting sets, and so no {answer}; run the job with [exposure]"
            )

    def sets_named(self, names: Names) -> Ints:
        known = self.file["netting_set"]
        found = pd.Index(known, dtype=object).get_indexer(wanted := as_texts(names))
        for name in np.array(wanted, object)[found < 0][:1]:
            raise InputError(
                f"{self.file.path}: there is no netting set {name!r}{suggestion(name, known)}; they are"
                f" {listing(known)}"
            )
        return found

    def paths_for(self, book: Book, currencies: Mapping[str, str]) -> Paths:
        """The run's paths, for any book. Those from a file need that file, unchanged."""
        from riskcl.exposure.sources import check_models, given_paths, needs_of
        from riskcl.paths.sources.drawn import DrawnPaths
        from riskcl.paths.sources.models import Model, Models

        market, faults, needs = self.model.market, Faults(), needs_of(book, self.model.market)
        if (drawn := self.description.get("drawn")) is None:
            return given_paths(self.originals.with_scenarios(), market, needs, currencies, faults)[0]
        days = days_between(market.valuation_date, self.file["date"].astype("datetime64[D]"))
        paths = DrawnPaths(
            market=market,
            currency=self.facts["currency"].strip().upper(),
            days=days,
            count=self.count,
            seed=drawn["seed"],
            currencies=currencies,
            models=Models(
                [Model(**each) for each in drawn["models"]], np.array(drawn["correlation"]), int(days[-1])
            ),
            fixed_pairs=drawn["fixed_pairs"],
        )
        check_models(paths, needs, drawn["unshocked"], faults)
        faults.raise_if_any()
        return paths

    @cached_property
    def paths(self) -> Paths:
        return self.paths_for(self.model.book, self.description["currencies"])

    def problem_of(self, contracts: Contracts, book: Book, paths: Paths, set_of: Ints) -> Problem:
        from riskcl.exposure.loading import path_book
        from riskcl.exposure.problem import Problem

        settings = Settings(self.facts["precision"], bool(self.facts["shared_nodes"]))
        ranks = [tail_length(self.count, each, self.tail_rule) for each in self.file["confidence"].tolist()]
        return Problem(path_book(contracts, book, paths, self.netting, settings), ranks, self.netting, set_of)

    @cached_property
    def set_of(self) -> Ints:
        """By instrument."""
        if "netting_set" not in self.file:
            return np.full(self.facts["instruments"], -1)
        return self.sets_named(self.model.labels["netting_set"])

    @cached_property
    def problem(self) -> Problem:
        assert self.contracts is not None
        if self.contracts.unknown_types:
            self.originals.load_plugins()  # which says why it cannot
        return self.problem_of(self.contracts, self.model.book, self.paths, self.set_of)

    def priced(self, tiles: Sequence[Work], problem: Problem | None = None) -> list[Figures]:
        from riskcl.paths.pricer import PathPricer

        return [tile.figures(problem or self.problem, PathPricer(self.device)) for tile in tiles]
