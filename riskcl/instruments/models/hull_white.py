"""The value of calls and puts on fixed payments under one-factor Hull-White. hull_white.cl is its twin.

In units of the zero-coupon bond of the last payment, the model's state is a Brownian motion on a clock that
depends on the mean reversion alone. A flow is then worth its present value times a geometric sequence across
a uniform grid, and a step back in time is a convolution. Neither depends on the curve, so a scenario refits
the model merely by changing the present values.

The walk goes back from the last exercise date in *stages*. A stage is an exercise date, or a point at which
the state's deviation has halved, so that the grid can zoom in on its middle half.
"""

from __future__ import annotations

from dataclasses import dataclass, fields
from functools import cache, cached_property

import numpy as np

from riskcl.arrays import Array, Floats, Ints, members, owners, places, starts_of_owners, take_lists

PAYMENT, PUT, CALL = 0, 1, -1
REACH = 4.0  # deviations that the grid covers, beyond the drift


@dataclass(frozen=True)
class Flows:
    """Payments, and the amounts paid on exercise, in ascending order of `owner`."""

    owner: Ints
    role: Ints  # PAYMENT, PUT or CALL
    time: Floats  # of payment, in years
    decided: Floats  # a right's own exercise time; for a payment, the last exercise time that forgoes it
    amount: Floats

    def of(self, bonds: Ints, count: int) -> Flows:
        """The flows of the chosen bonds, out of `count`."""
        starts, points = take_lists(starts_of_owners(self.owner, count), bonds)
        return Flows(owners(starts), *(getattr(self, field.name)[points] for field in fields(self)[1:]))


def _decayed(rate: Floats, time: Floats) -> Floats:
    """The integral of exp(-rate x t) up to the time."""
    exponent = np.maximum(rate * time, 1e-100)
    return time * -np.expm1(-exponent) / exponent


def tilts(flows: Flows, reversion: Floats, volatility: Floats) -> Floats:
    """The rise in the log of each flow's value for one deviation of the state, when it is decided."""
    last = np.zeros(len(reversion))
    np.maximum.at(last, flows.owner, flows.time)
    rate = reversion[flows.owner]
    duration = _decayed(rate, last[flows.owner] - flows.time) * np.exp(rate * (flows.decided - flows.time))
    return duration * volatility[flows.owner] * np.sqrt(_decayed(2 * rate, flows.decided))


@dataclass(frozen=True)
class Lattice:
    """The walks of many bonds, each of which has a right. Lengths are in cells of the current grid."""

    nodes: int
    deviation: Floats  # by bond: of the state on the first exercise date

    bond: Ints  # by stage, in the order of the walk
    steps: Floats  # convolutions that lead to the stage
    near: Floats  # their weight on each next node
    far: Floats  # and on each next but one
    zooms: Array  # whether the grid then zooms in
    rounding: Floats  # how much of the correction for a kink applies, from 0 to 1

    stage: Ints  # by flow, in the caller's order
    role: Ints
    lowest: Floats  # the flow's value at the first node, for a present value of one
    ratio: Floats  # from node to node

    @classmethod
    def plan(cls, nodes: int, flows: Flows, reversion: Floats, volatility: Floats) -> Lattice:
        count, owner, middle = len(reversion), flows.owner, nodes // 2
        first_flow = starts_of_owners(owner, count)[:-1]
        tilt = tilts(flows, reversion, volatility)
        widest = middle / (REACH + np.maximum.reduceat(tilt, first_flow))

        # Depth counts how often the deviation has halved since the last exercise date.
        exponent = 2 * reversion[owner] * flows.decided
        clock = (exponent + np.log(_decayed(2 * reversion[owner], flows.decided))) / np.log(4)
        flow_depth = np.maximum.reduceat(clock, first_flow)[owner] - clock
        zoom_counts = np.maximum.reduceat(flow_depth, first_flow).astype(np.int64)
        events = np.concatenate(
            [
                np.repeat(np.arange(count), zoom_counts) + 1j * (places(zoom_counts) + 1),
                owner + 1j * flow_depth,
            ]
        )
        distinct, stage = np.unique(events, return_inverse=True)  # complex numbers sort as pairs
        bond, depth = distinct.real.astype(np.int64), distinct.imag
        stage = stage[zoom_counts.sum() :]

        before = np.where(depth > 0, np.roll(depth, 1), 0)
        level, deviation = np.floor(before), widest[bond] * 2 ** (np.floor(depth) - depth)
        variance = widest[bond] ** 2 * (4 ** (level - before) - 4 ** (level - depth))
        steps = np.ceil(variance)
        each = variance / np.maximum(steps, 1)
        # The five weights match a normal distribution's moments up to the fifth.
        near, far = each * (4 - 3 * each) / 6, each * (3 * each - 1) / 24

        # Correcting a kink takes a smooth function: the last kink must have spread over half a cell.
        exercises = np.unique(stage)
        gap = np.where(depth[exercises] > 0, np.diff(depth[exercises], prepend=0), np.inf)
        rounding = np.zeros(len(bond))
        rounding[exercises] = np.minimum(4 * deviation[exercises] ** 2 * np.expm1(gap * np.log(4)), 1)

        slope = tilt / deviation[stage]
        last_stage = starts_of_owners(bond, count)[1:] - 1
        stages = bond, steps, near, far, np.floor(depth) > level, rounding
        lowest = np.exp(-slope * middle - tilt**2 / 2)
        return cls(nodes, deviation[last_stage], *stages, stage, flows.role, lowest, np.exp(slope))

    def stage_numbers(self) -> list[Array]:
        """What hull_white.cl reads of each stage."""
        is_payment = self.role == PAYMENT
        counts = [np.bincount(self.stage, own, len(self.bond)) for own in (is_payment, ~is_payment)]
        return [self.steps, self.near, self.far, self.zooms, self.rounding, *counts]

    def option_values(self, present_values: Floats) -> Floats:
        """What each bond's rights add to the present values of its payments."""

        def spread_out(role: int) -> Floats:
            """By stage: the sum of its flows of that role, at each node."""
            sums = np.zeros((len(self.bond), self.nodes))
            for layer, (chosen, shapes) in enumerate(self._layers[role]):
                values, stages = shapes * present_values[chosen, None], self.stage[chosen]
                sums[stages] = sums[stages] + values if layer else values
            return sums

        paid, strikes = spread_out(PAYMENT), {role: spread_out(role) for role in (PUT, CALL)}
        modes, zoom = _modes(self.nodes)[1], _zoom(self.nodes)
        values = np.zeros((len(self.deviation), self.nodes))
        for stages, damping, rights in self._rounds:
            held = (values[self.bond[stages]] @ modes * damping) @ modes.T
            if (zooms := self.zooms[stages]).any():
                held[zooms] = held[zooms] @ zoom
            held += paid[stages]
            after = held.copy()
            for role, rows in rights:
                gain = role * (strikes[role][stages[rows]] - held[rows])
                after[rows] += role * _positive_part(gain, self.rounding[stages[rows]])
            values[self.bond[stages]] = after
        density = np.exp(-0.5 * ((np.arange(self.nodes) - self.nodes // 2) / self.deviation[:, None]) ** 2)
        straight = np.bincount(self.bond[self.stage], present_values * (self.role == PAYMENT), len(values))
        return (values * density).sum(axis=1) / density.sum(axis=1) - straight

    @cached_property
    def _layers(self) -> dict[int, list[tuple[Ints, Floats]]]:
        """By role: every stage's first flow, then every second, and so on, with their values at the nodes."""
        order, found = np.argsort(self.stage, kind="stable"), {}
        for role in (PAYMENT, PUT, CALL):
            own = order[self.role[order] == role]
            layers = (own[at] for _, at in members(places(np.bincount(self.stage[own]))))
            found[role] = [
                (at, self.lowest[at, None] * np.exp(np.log(self.ratio[at, None]) * np.arange(self.nodes)))
                for at in layers
            ]
        return found

    @cached_property
    def _rounds(self) -> list[tuple[Ints, Floats, list[tuple[int, Ints]]]]:
        """Every bond's first stage, then every second, and so on.

        With them come what their convolutions do to each mode, and which of them have each right.
        """
        angle = _modes(self.nodes)[0]
        once = 1 - 2 * (np.outer(self.near, 1 - np.cos(angle)) + np.outer(self.far, 1 - np.cos(2 * angle)))
        damping = once ** self.steps[:, None]
        has = {role: np.isin(np.arange(len(once)), self.stage[self.role == role]) for role in (PUT, CALL)}
        rounds = []
        for _, stages in members(places(np.bincount(self.bond))):
            rights = [(role, np.flatnonzero(has[role][stages])) for role in has if has[role][stages].any()]
            rounds.append((stages, damping[stages], rights))
        return rounds


@cache
def _modes(nodes: int) -> tuple[Floats, Floats]:
    """The frequencies and the orthonormal cosines that a convolution with mirrored ends only scales."""
    angle = np.pi * np.arange(nodes) / nodes
    cosines = np.cos(np.outer(np.arange(nodes) + 0.5, angle))
    return angle, cosines / np.linalg.norm(cosines, axis=0)


@cache
def _zoom(nodes: int) -> Floats:
    """The matrix that spreads the middle half of a grid over the whole, by quintic interpolation."""
    matrix, node = np.zeros((nodes, nodes)), np.arange(nodes)
    below = nodes // 4 + node // 2
    matrix[below[::2], node[::2]] = 1
    for offset, weight in enumerate((3, -25, 150, 150, -25, 3), -2):
        matrix[below[1::2] + offset, node[1::2]] = weight / 256
    return matrix


def _positive_part(gain: Floats, rounding: Floats) -> Floats:
    """max(gain, 0), with the Euler-Maclaurin terms that a sum over the grid would miss at each kink.

    Without them the value would ripple as a shock moves the exercise boundary across the nodes.
    """
    positive, exercised = np.maximum(gain, 0), gain > 0
    row, cell = np.nonzero(exercised[:, 1:-2] != exercised[:, 2:-1])
    before, low, high, after = (gain[row, cell + offset] for offset in range(4))
    rise, early, late = high - low, (high - before) / 2, (after - low) / 2
    linear = -low / rise
    bend = 2 * ((rise - early) * (1 - linear) + (late - rise) * linear)
    # The kink leaves one cell at the speed at which it enters the next, or the value's slope would jump.
    leaving, arriving = (1 / np.maximum(own / rise, 1 / 3) - 1 for own in (early, late))
    place = linear + linear * (1 - linear) * (leaving * (1 - linear) - arriving * linear)
    rest = 1 - place
    slope, product = np.abs(early * rest + late * place), place * rest
    third = product * (0.5 - place) / 3
    mass = (slope * (1 / 6 - product) - np.sign(rise) * bend * third) / 2
    # Catmull-Rom weights put the mass, and a dipole, at the kink.
    outer, upper = (mass * product - slope * third) / 2, mass * place**2 * (3 - 2 * place)
    first, last = -outer * rest, (-slope * third - outer) * place
    for offset, share in enumerate((first, mass - upper - last, upper - first, last)):
        positive[row, cell + offset] += rounding[row] * share
    return positive
