"""The program for each rung of the ladder, built when a scenario first needs it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from riskcl.arrays import Array, Floats, Ints, in_threads, members
from riskcl.book.legs import Formulas, Legs, Payments, Projections
from riskcl.kernels.device.description import Precision
from riskcl.kernels.nodes.ladder import BOUNDS, FORMULA_GUARD, PAYMENT_GUARD, add_guards
from riskcl.kernels.nodes.payment_nodes import PaymentNodes
from riskcl.kernels.nodes.projection_nodes import ProjectionNodes
from riskcl.kernels.passes.base import Binding, Pass, Shape
from riskcl.kernels.passes.block_kernels import BlockKernels, Chosen
from riskcl.kernels.passes.formula_pass import FormulaPass, as_formulas
from riskcl.kernels.passes.node_pass import NodePass
from riskcl.kernels.passes.payment_pass import PaymentPass
from riskcl.kernels.passes.program import Program, Summing
from riskcl.kernels.passes.rows import DeviceRows, Rows
from riskcl.pricing.settings import Settings


class NodePlan:
    """Which legs go on shared nodes, and which point by point. A device may open meanwhile."""

    def __init__(self, binding: Binding, settings: Settings) -> None:
        precision, use_nodes = settings.precision, settings.shared_nodes
        self.binding, self.checks = binding, Rows()
        self.families: list[PaymentNodes | ProjectionNodes] = []
        self.pointwise: list[Legs] = []
        for legs in binding.book.legs:
            if use_nodes and isinstance(legs, Payments):
                self.families.append(PaymentNodes(binding, legs, precision, self.checks))
            elif use_nodes and isinstance(legs, Projections):
                self.families.append(ProjectionNodes(binding, legs, precision, self.checks))
            else:
                self.pointwise.append(legs)
        self.pointwise += [family.rest for family in self.families if len(family.rest)]


class RungPrograms:
    def __init__(self, kernels: BlockKernels, plan: NodePlan, summing: Summing) -> None:
        self._kernels, self._binding, self._summing = kernels, plan.binding, summing
        self._runtime, self._precision, self._families = kernels.runtime, kernels.precision, plan.families
        self._checks = DeviceRows(self._runtime, plan.checks)
        self._guards = DeviceRows(self._runtime, self._guard_rows(plan.pointwise))
        self._pointwise = [self._pass(legs, self._precision) for legs in plan.pointwise]
        self.built: dict[int, Program] = {}

    def _guard_rows(self, pointwise: list[Legs]) -> Rows:
        """Guard the exponents that float32 must hold, and those that the projections' error bound assumes."""
        reads: list[tuple[Ints, Floats, float]] = []
        for legs in self._binding.book.legs:
            if isinstance(legs, Projections):
                curves = legs.curve, legs.time, FORMULA_GUARD
                reads += [_latest(legs, *curves), _latest(legs, legs.projection, legs.end, FORMULA_GUARD)]
        for legs in pointwise if self._precision != self._runtime.device.widest else []:
            if isinstance(legs, Payments):
                reads.append((legs.curve, legs.time[legs.starts[1:] - 1], PAYMENT_GUARD))
            elif isinstance(legs, Formulas) and not legs.kind.needs_double:
                reads.append((legs.read_signal, legs.read_time, FORMULA_GUARD))
        horizons: dict[tuple[int, float], float] = {}
        for signals, times, limit in reads:
            for signal, chosen in members(signals):
                horizons[signal, limit] = max(horizons.get((signal, limit), 0), times[chosen].max())
        guards = Rows()
        for (signal, limit), horizon in horizons.items():
            if self._binding.book.signals[signal].form == "curve":
                add_guards(guards, self._binding.curve(signal), horizon, limit)
        return guards

    def rungs(self, chosen: Chosen) -> Array:
        """The rung of each scenario; `len(BOUNDS)` is past the top."""
        if not self._checks.count and not self._guards.count:
            return np.zeros(chosen.count, np.uint8)
        severities = self._checks.largest("severities", chosen.columns, chosen.pitch, self._precision)
        guards = self._guards.largest("guards", chosen.columns, chosen.pitch, self._precision)
        return self._kernels.choose_rungs(chosen, severities, guards, np.array(BOUNDS))

    def build(self, rungs: Sequence[int]) -> None:
        on_nodes = [rung for rung in rungs if rung < len(BOUNDS)]
        passes = {
            rung: [*self._pointwise, *own]
            for rung, own in zip(on_nodes, in_threads(self._node_pass, on_nodes), strict=True)
        }
        if len(BOUNDS) in rungs:
            passes[len(BOUNDS)] = [
                self._pass(legs, self._runtime.device.widest) for legs in self._binding.book.legs
            ]
        for rung, own_passes in passes.items():
            for each in own_passes:
                each.build()
            self.built[rung] = Program(self._kernels, own_passes, self._summing)

    def _node_pass(self, rung: int) -> list[Pass]:
        """Empty if the book has nothing on nodes."""
        rows = Rows()
        terms = [part for family in self._families for part in family.terms(rows, rung)]
        return [NodePass(self._runtime, self._precision, self._binding, rows, terms)] if terms else []

    def _pass(self, legs: Legs, precision: Precision) -> Pass:
        if isinstance(legs, Payments):
            shape = Shape(precision, self._precision, self._runtime.device.width_in(precision))
            return PaymentPass(self._runtime, shape, self._binding, legs)
        formulas = as_formulas(legs) if isinstance(legs, Projections) else legs
        assert isinstance(formulas, Formulas)
        return FormulaPass(self._runtime, precision, self._precision, self._binding, formulas)


def _latest(legs: Projections, signal: Ints, time: Floats, limit: float) -> tuple[Ints, Floats, float]:
    """Each leg's signal and latest time."""
    return signal, np.maximum.reduceat(time, legs.starts[:-1]), limit
