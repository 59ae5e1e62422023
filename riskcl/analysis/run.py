"""A finished run, able to price any part of itself again."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Texts
from riskcl.book.groups import Groups
from riskcl.errors import InputError, RunError
from riskcl.io.results.reader import ResultsFile
from riskcl.kernels.draws import Draws, Shocks, drawn, numbered
from riskcl.market.factors import CREDIT
from riskcl.pricing.outputs import NOTHING, Priced, Wanted
from riskcl.pricing.settings import Settings
from riskcl.pricing.shards import ShardedPricer, cut_book
from riskcl.risk.measures import FORMAT_1_ORE
from riskcl.risk.modules import RISK_CLASSES, Modules

# OpenCL and the config's models are imported on demand: many answers need neither.
if TYPE_CHECKING:
    from riskcl.book.horizon import Horizon
    from riskcl.book.legs import Book
    from riskcl.instruments.contracts import Contracts
    from riskcl.io.results.model import Model
    from riskcl.job.originals import Originals
    from riskcl.kernels.device.description import Device
    from riskcl.market.shocks import ShockLayout
    from riskcl.pricing.pricer import Pricer
    from riskcl.scenarios.source import ScenarioSource

BLOCK_CELLS = 1 << 24  # shocks or P&Ls of one block of scenarios
_MOST_SHARDS = 256
_ROUNDING = 5e-5  # ten times the accuracy of single precision, as a scenario may enlarge a gross size


class Run:
    """Everything is read, opened or built on first use, and then kept. Scenarios are given by position."""

    def __init__(self, file: ResultsFile, device: str | None) -> None:
        self.file, self.facts, self._wanted_device = file, file.facts, device
        self._opening: Future[Device] | None = None
        self.count: int = self.facts["scenarios"]
        self.is_stress = "confidence" not in file
        rule = self.facts["tail_rule"]
        self.tail_rule: str = FORMAT_1_ORE if (rule, self.facts["format_version"]) == ("ore", 1) else rule

    @property
    def group_count(self) -> int:
        return len(self.file["group"]) if "group" in self.file else 0

    @cached_property
    def modules(self) -> Modules:
        usual = {name: own for name, own in RISK_CLASSES.items() if name != CREDIT or name in self.dependents}
        return Modules(self.facts["modules"] or usual)

    def close(self) -> None:
        if source := self.__dict__.pop("_source", None):
            source.close()
        self.__dict__.pop("pricer", None)
        self.file.close()

    @cached_property
    def model(self) -> Model:
        return self.file.model()

    @cached_property
    def contracts(self) -> Contracts | None:
        """None if the file holds no flows. Loads the run's plugins, if it has types of its own."""
        contracts = self.file.flows()
        if contracts and contracts.unknown_types:
            with suppress(InputError):  # their trades are then named as not valued
                self.originals.load_plugins()
        return contracts and replace(contracts, credit=self.model.book.credit)

    @cached_property
    def dependents(self) -> dict[str, Ints]:
        return self.model.book.dependents()

    @cached_property
    def shocked_names(self) -> dict[str, list[str]]:
        """By module, in order: the names that the book depends on and the scenarios shock."""
        names: dict[str, list[str]] = {module: [] for module in self.modules.names}
        for name in self.dependents:
            if name == CREDIT or self.model.layout.shocks(name):
                names[self.modules.of(name)].append(name)
        return {module: own for module, own in names.items() if own}

    def horizon_on(self, date: np.datetime64) -> Horizon | None:
        """The run's horizon, had it been run on that date."""
        from riskcl.config.horizon import HorizonConfig

        if "horizon" not in self.facts:
            return None
        return HorizonConfig(period=self.facts["horizon"], curves=self.facts["horizon_curves"]).on(date)

    @cached_property
    def groups(self) -> Groups:
        return self.groups_of(self.model.labels, len(self.model.book))

    def groups_of(self, labels: Mapping[str, Texts], instruments: int) -> Groups:
        """The run's hierarchies, for any instruments."""
        return Groups.by(labels, instruments, self.facts["group_by"], self.facts["also_by"])

    @cached_property
    def originals(self) -> Originals:
        from riskcl.job.originals import Originals

        return Originals(self.facts, self.file.path)

    def open_device(self) -> Future[Device]:
        """In the background, since a GPU takes half a second."""
        if self._opening is None or (self._opening.done() and self._opening.exception()):
            background = ThreadPoolExecutor(1)
            self._opening = background.submit(self._open_device)
            background.shutdown(wait=False)
        return self._opening

    @cached_property
    def device(self) -> Device:
        """The kind that made the run, where this machine has it, since that gives the run's very bits."""
        opening = self.open_device()
        self.groups  # noqa: B018 (whoever needs the device needs the book, which is read meanwhile)
        return opening.result()

    def _open_device(self) -> Device:
        from riskcl.kernels.device.choice import choose_devices
        from riskcl.kernels.device.runtime import open_in_background

        precision = self.facts["precision"]
        try:
            own = self.facts["devices"][0].rpartition(", width")[0]
            device = choose_devices(self._wanted_device or own, precision)[0]
        except InputError:
            device = choose_devices(self._wanted_device or "auto", precision)[0]
        open_in_background(device)
        return device

    def pricer_of(
        self,
        book: Book,
        layout: ShockLayout | None = None,
        groups: Groups | None = None,
        scenarios: int = 0,
        **settings: Any,
    ) -> Pricer:
        """With the run's own `Settings`, except those given."""
        from riskcl.pricing.pricer import Pricer

        own = Settings(self.facts["precision"], bool(self.facts["shared_nodes"]))
        return Pricer(
            self.device, book, layout or self.model.layout, groups, replace(own, **settings), scenarios
        )

    @cached_property
    def pricer(self) -> ShardedPricer:
        """With the run's own shards, since that gives its very bits, unless they are too many to hold."""
        self.open_device()
        shard = self.file.shard()
        pairs = cut_book(
            self.model.book,
            self.groups,
            shard * (shard.max(initial=0) < _MOST_SHARDS),
            lambda each: (each, self.pricer_of(each.book, groups=each.groups)),
        )
        return ShardedPricer(pairs)

    def require_agreement(self, found: Floats, stored: Floats, members: Ints | slice = slice(None)) -> None:
        """Of sums over `members`. Another device differs by rounding; more, and these are not the run's."""
        excess = (np.abs(found - stored) - _ROUNDING * np.abs(stored)).max()
        if not (excess <= 0 or excess <= _ROUNDING * self.model.book.gross_sizes()[members].sum()):
            raise RunError(
                f"{self.file.path}: priced again on {self.device.name}, it does not give its stored P&L;"
                " check it with `riskcl verify`, or ask on the kind of device that made it"
            )

    def repriced(self, scenarios: Ints, wanted: Wanted) -> Iterator[tuple[slice, Priced]]:
        """Parts of `scenarios`, which ascend, each priced again and checked against the stored total."""
        groups = self.group_count if wanted.groups is None else len(wanted.groups)
        for part, shocks in self.blocks(scenarios, groups + len(wanted.kept)):
            priced = self.pricer.reduce(shocks, wanted)
            self.require_agreement(priced.sums[-1], self.file["total_pnl"][scenarios[part]])
            yield part, priced

    def labels(self, scenarios: Ints) -> Array:
        return self.file["scenario"][scenarios] if self.file.has_scenario_labels else scenarios

    @cached_property
    def _source(self) -> ScenarioSource:
        source = self.originals.scenarios(self.model.market)
        kept, shocks = self.file.kept_shocks()
        is_alike = list(source.columns) == list(self.model.columns) and source.count == self.count
        # Scenarios that are worked out from their files may round differently on another machine.
        if not (is_alike and np.allclose(np.asarray(source.take(kept)), shocks, rtol=1e-9, atol=1e-12)):
            source.close()
            raise InputError("the run's inputs no longer give the run's scenarios; run the job again")
        return source

    def shocks(self, scenarios: Ints) -> Array | Draws:
        """Of distinct scenarios in ascending order."""
        if self.model.generator is not None:
            return Draws(self.model.generator, scenarios)
        kept, shocks = self.file.kept_shocks()
        if np.isin(scenarios, kept).all():
            return shocks[np.searchsorted(kept, scenarios)]
        first, stop = int(scenarios[0]), int(scenarios[-1]) + 1
        return (
            self._source.block(first, stop)
            if stop - first == len(scenarios)
            else self._source.take(scenarios)
        )

    def shock_values(self, scenarios: Ints) -> Floats:
        """Scenario x column, for scenarios in any order."""
        from riskcl.kernels.device.runtime import runtime_of

        distinct, order = np.unique(scenarios, return_inverse=True)
        shocks = self.shocks(distinct)
        values = drawn(runtime_of(self.device), shocks) if isinstance(shocks, Draws) else shocks
        return values[order].astype(np.float64)

    def blocks(self, scenarios: Ints, rows: int = 0) -> Iterator[tuple[slice, Shocks]]:
        """Parts of `scenarios` with their shocks. `rows` is how many P&Ls each scenario will give."""
        columns = (
            len(self.model.columns) if self.model.generator is None else 16
        )  # drawn ones stay on the device
        length = max(BLOCK_CELLS // max(columns, rows, 1), 1)
        for start in range(0, len(scenarios), length):
            part = slice(start, start + length)
            yield part, numbered(self.shocks(scenarios[part]), scenarios[part])

    def sums(
        self, book: Book, layout: ShockLayout, groups: Groups | None = None, rows: Ints = NOTHING
    ) -> Floats:
        """(The groups at `rows`, and then the total) x every scenario, for another book."""
        pricer, everything = self.pricer_of(book, layout, groups, self.count), np.arange(self.count)
        sums = np.empty((len(rows) + 1, self.count))
        for part, shocks in self.blocks(everything, len(sums)):
            with self.naming(everything[part]):
                sums[:, part] = pricer.reduce(shocks, Wanted(groups=rows), reuse=True).sums
        return sums

    @contextmanager
    def naming(self, scenarios: Ints) -> Iterator[None]:
        """Around the pricing of these scenarios, so that a P&L that is not finite names the run's own."""
        from riskcl.pricing.outputs import NotFinite

        try:
            yield
        except NotFinite as error:
            at = scenarios[[error.scenario]]
            raise NotFinite(error.ids, int(at[0]), self.labels(at)[0]) from None
