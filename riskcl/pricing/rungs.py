"""The program for each rung of the ladder, built when a scenario first needs it."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Callable, Sequence

import numpy as np

from riskcl.arrays import Ints, Result, distinct_sorted, in_threads
from riskcl.book.credit_layout import CreditLayout
from riskcl.book.legs import Claims, Formulas, Legs, Payments, Projections
from riskcl.kernels.credit import DeviceCredit
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes.ladder import BOUNDS, rungs
from riskcl.kernels.nodes.payment_nodes import PaymentNodes
from riskcl.kernels.nodes.projection_nodes import ProjectionNodes
from riskcl.kernels.passes.base import Pass
from riskcl.kernels.passes.binding import Binding
from riskcl.kernels.passes.block_kernels import BlockKernels, Chosen, DeviceShocks
from riskcl.kernels.passes.claim_pass import ClaimPass
from riskcl.kernels.passes.formula_pass import FormulaPass
from riskcl.kernels.passes.node_pass import NodePass
from riskcl.kernels.passes.payment_pass import PaymentPass
from riskcl.kernels.passes.program import Program
from riskcl.kernels.passes.projection_pass import ProjectionPass
from riskcl.kernels.passes.rows import DeviceRows, Rows
from riskcl.kernels.passes.summing import Summing

TOP = len(BOUNDS)  # past the ladder. The rungs then repeat, for each tier of formulas in float64
_LARGE_BOOK = 2_000  # instruments: enough for threads to repay their contention


class RungPrograms:
    def __init__(self, kernels: BlockKernels, binding: Binding, summing: Summing, use_nodes: bool) -> None:
        self._kernels, self._binding, self._summing, self._use_nodes = kernels, binding, summing, use_nodes
        self._runtime, self._precision = kernels.runtime, kernels.precision
        layout, self.column_count = binding.layout, len(binding.columns)
        gatherer = (DeviceCredit(kernels, layout) if isinstance(layout, CreditLayout) else kernels).gatherer
        self.gather = gatherer(binding.columns)
        self._is_large = len(binding.book) >= _LARGE_BOOK
        self._passes: dict[tuple[int, Precision], Pass] = {}
        checks = Rows(), Rows(), Rows(), Rows()
        severities, node_guards, *formula_guards = checks
        self._shared: list[PaymentNodes | ProjectionNodes] = []
        self._rest: list[Legs] = []
        for nodes, left in self._side_by_side(self._lay_out, binding.book.legs):
            self._rest += [left] if len(left) else []
            if nodes:
                self._shared.append(nodes)
                severities.extend(nodes.checks)
                node_guards.extend(nodes.guards)
        rest = self._passes_of(self._rest, 0)
        self._make_ready(rest)
        for tier, exponents in (guarded for each in rest for guarded in each.guarded):
            formula_guards[tier].add_sizes(exponents)
        self._node_passes: dict[int, list[Pass]] = {}
        self._checks: list[DeviceRows] = []
        if any(checks):
            checked = distinct_sorted(np.concatenate([rows.columns() for rows in checks]))
            if 2 * len(checked) < len(binding.columns):
                self._gather_checked = gatherer(checked)
            else:  # so that one gathering may serve the pricing too
                checked, self._gather_checked = binding.columns, self.gather
            self._checks = [DeviceRows(self._runtime, rows, checked) for rows in checks]
        self.built: dict[int, Program] = {}

    def _side_by_side(self, work: Callable[[Legs], Result], legs: Sequence[Legs]) -> list[Result]:
        """A thread for each layout. The kinds of formula share one: small arrays would only contend."""
        layouts = [
            [at for at, own in enumerate(legs) if type(own) is kind]
            for kind in dict.fromkeys(map(type, legs))
        ]
        parts = in_threads(lambda alike: {at: work(legs[at]) for at in alike}, layouts, self._is_large)
        done = ChainMap(*parts)
        return [done[at] for at in range(len(legs))]

    def _lay_out(self, legs: Legs) -> tuple[PaymentNodes | ProjectionNodes | None, Legs]:
        """Those of the legs that go on shared nodes; and the rest, whose pass is made."""
        nodes: PaymentNodes | ProjectionNodes | None = None
        if self._use_nodes and isinstance(legs, Payments):
            nodes = PaymentNodes(self._binding, legs, self._precision)
        elif self._use_nodes and isinstance(legs, Projections):
            nodes = ProjectionNodes(self._binding, legs, self._precision)
        if len(rest := nodes.rest if nodes else legs):
            self._pass(rest, self._precision)
        return nodes, rest

    def rungs(self, shocks: DeviceShocks) -> tuple[dict[int, Ints], Chosen | None]:
        """Each program's scenarios, and the whole block if that has gathered all its columns."""
        if not self._checks:
            return {0: np.arange(shocks.count)}, None
        chosen = self._gather_checked(shocks, None)
        largest = [
            rows.largest(f"checks {at}", chosen, self._precision) for at, rows in enumerate(self._checks)
        ]
        numbers = self._kernels.choose_rungs(chosen, largest, np.array(BOUNDS))
        return dict(rungs(numbers)), chosen if self._gather_checked is self.gather else None

    def lay_out_nodes(self, numbers: Sequence[int]) -> None:
        rungs = sorted({number % (TOP + 1) for number in numbers} - {TOP, *self._node_passes})
        self._node_passes.update(zip(rungs, in_threads(self._node_pass, rungs, self._is_large), strict=True))

    def build(self, numbers: Sequence[int]) -> None:
        self.lay_out_nodes(numbers)
        for number in numbers:
            tiers, rung = divmod(number, TOP + 1)
            others = self._binding.book.legs if rung == TOP else self._rest
            passes = [*self._passes_of(others, tiers), *self._node_passes.get(rung, [])]
            passes.sort(key=lambda each: isinstance(each, ClaimPass))
            self._make_ready(passes)
            self.built[number] = Program(self._kernels, passes, self._summing)

    def _make_ready(self, passes: Sequence[Pass]) -> None:
        with self._runtime.in_use():
            self._runtime.compile_ahead(each.recipe for each in passes)
            for each in passes:
                each.make_ready()

    def _node_pass(self, rung: int) -> list[Pass]:
        """Empty if the book has nothing on shared nodes."""
        rows = Rows()
        terms = [part for each in self._shared for part in each.terms(rows, rung)]
        return [NodePass(self._runtime, self._precision, self._binding, rows, terms)] if terms else []

    def _passes_of(self, legs: Sequence[Legs], tiers: int) -> list[Pass]:
        """Formulas of the first few `tiers` are in the device's widest precision."""

        def pass_of(own: Legs) -> Pass:
            usual = self._pass(own, self._precision)
            widens = any(tier < tiers for tier, _ in usual.guarded)
            return self._pass(own, self._runtime.device.widest) if widens else usual

        return self._side_by_side(pass_of, legs)

    def _pass(self, legs: Legs, precision: Precision) -> Pass:
        """Programs share their passes. Only formulas heed `precision`: payments widen where they must."""
        runtime, binding = self._runtime, self._binding
        widens_itself = not isinstance(legs, Formulas) or legs.kind.needs_double
        key = id(legs), self._precision if widens_itself else precision
        if key not in self._passes:
            made: Pass
            if isinstance(legs, Payments):
                made = PaymentPass(runtime, self._precision, binding, legs, self._use_nodes)
            elif isinstance(legs, Projections):
                made = ProjectionPass(runtime, self._precision, binding, legs, self._use_nodes)
            elif isinstance(legs, Claims):
                made = ClaimPass(runtime, self._precision, binding, legs)
            else:
                assert isinstance(legs, Formulas)
                made = FormulaPass(runtime, precision, self._precision, binding, legs)
            self._passes[key] = made
        return self._passes[key]
