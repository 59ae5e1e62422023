"""American options in float64, by the fixed-point method of Andersen, Lake and Offengenden.

american.cl takes the same steps, on the tables that `kernel_tables` gives it.

Everything is a put with a strike of one and an expiry of one: `rate` and `dividend` are already multiplied by
the time, and a call is the put with spot and strike swapped, and rate and dividend too. The put is exercised
below an upper boundary. Where dividend < rate < 0 there is a lower boundary as well, and it is exercised
between them until they meet. Each is solved alone, since a path cannot reach one through the other.

A boundary is held as its depth: the distance in log spot from where it starts, at expiry. The square of the
depth is nearly a polynomial in the root of the time left, so a few Chebyshev nodes describe it.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from riskcl.arrays import Array, Floats, Mask
from riskcl.instruments.models.black import black, normal_cdf

NODES = 6
BOUNDARY_POINTS, PREMIUM_POINTS = 6, 32
UPPER_SWEEPS, LOWER_SWEEPS = 10, 4  # fixed, so that the value is continuous in every input
RELAXATION = 1.5  # lengthens each step of the slow upper boundary, but the last
FADE = 0.05  # deviations into the exercise region over which the quadrature's residue is faded out
LEAST_DEVIATION = 1e-5
FAR = 30.0  # in log spot
TINY = 1e-18


def _quadrature(points: int) -> tuple[Floats, Floats, Floats]:
    """The roots of the time gone and of the time left, with weights. The integrands are smooth in both."""
    abscissas, weights = np.polynomial.legendre.leggauss(points)
    angle = (abscissas + 1) * np.pi / 4
    return np.sin(angle), np.cos(angle), weights * np.pi / 4 * np.sin(2 * angle)


def _interpolation(root_left: Floats) -> Floats:
    """The weight of each node, on a last axis, in the polynomial through the nodes and the origin."""
    return (root_left[..., None] ** _POWERS) @ np.linalg.inv(_NODE[:, None] ** _POWERS)


_POWERS = np.arange(1, NODES + 1)
_NODE = (1 - np.cos(_POWERS * np.pi / NODES)) / 2  # the root of the time left
_BOUNDARY_ROOT, _BOUNDARY_LEFT, _BOUNDARY_WEIGHT = _quadrature(BOUNDARY_POINTS)
_PREMIUM_ROOT, _PREMIUM_LEFT, _PREMIUM_WEIGHT = _quadrature(PREMIUM_POINTS)
_BOUNDARY_BASIS = _interpolation(_NODE[:, None] * _BOUNDARY_LEFT).reshape(-1, NODES)
_PREMIUM_BASIS = _interpolation(_PREMIUM_LEFT)


def kernel_tables() -> str:
    """The constants that american.cl needs before it."""
    counts = {
        "NODES": NODES,
        "BOUNDARY_POINTS": BOUNDARY_POINTS,
        "PREMIUM_POINTS": PREMIUM_POINTS,
        "UPPER_SWEEPS": UPPER_SWEEPS,
        "LOWER_SWEEPS": LOWER_SWEEPS,
    }
    scalars = {"RELAXATION": RELAXATION, "FADE": FADE, "LEAST_DEVIATION": LEAST_DEVIATION, "FAR": FAR}
    tables = {
        "NODE": _NODE,
        "BOUNDARY_ROOT": _BOUNDARY_ROOT,
        "BOUNDARY_WEIGHT": _BOUNDARY_WEIGHT,
        "BOUNDARY_BASIS": _BOUNDARY_BASIS,
        "PREMIUM_ROOT": _PREMIUM_ROOT,
        "PREMIUM_WEIGHT": _PREMIUM_WEIGHT,
        "PREMIUM_BASIS": _PREMIUM_BASIS,
    }
    lines = [f"#define {name} {count}" for name, count in counts.items()]
    lines += [f"#define {name} ((real){value!r})" for name, value in scalars.items()]
    for name, table in tables.items():
        # Rounding hides the last bits, in which LAPACK builds differ.
        entries = ", ".join(f"(real){value:.10f}" for value in table.flat)
        lines.append(f"constant real {name}[] = {{{entries}}};")
    return "\n".join([*lines, ""])


@dataclass(frozen=True)
class _Put:
    """Each array has one row for each option, and one column."""

    rate: Floats
    dividend: Floats
    deviation: Floats

    def __getitem__(self, chosen: Mask) -> _Put:
        return _Put(self.rate[chosen], self.dividend[chosen], self.deviation[chosen])

    @property
    def drift(self) -> Floats:
        return self.rate - self.dividend - self.deviation**2 / 2

    def claims(self, side: int, moneyness: Floats, root: Array) -> tuple[Floats, Floats]:
        """Cash and a unit of spot, paid after the time root^2 if the spot is then on one side of a level.

        `moneyness` is log(spot / level), and `side` is 1 for above it and -1 for below.
        """
        time, spread = root**2, self.deviation * root
        lower = (moneyness + self.drift * time) / spread
        cash = np.exp(-self.rate * time) * normal_cdf(side * lower)
        return cash, np.exp(-self.dividend * time) * normal_cdf(side * (lower + spread))


def _log_ratio(over: Floats, under: Floats) -> Floats:
    return np.log(np.maximum(over, TINY) / np.maximum(under, TINY))


def _depth_at(basis: Floats, depth: Floats) -> Floats:
    return np.sqrt(np.maximum(depth**2 @ basis.T, 0))


def _settle(put: _Put, side: int, start: Floats, depth: Floats, deepest: Floats) -> Floats:
    """Move each node to where holding is worth the same as exercising. `side` is 1 for the upper boundary."""
    sweeps = UPPER_SWEEPS if side > 0 else LOWER_SWEEPS
    root = np.outer(_NODE, _BOUNDARY_ROOT).ravel()
    weights = np.kron(np.diag(_NODE**2), _BOUNDARY_WEIGHT).T
    for sweep in range(sweeps):
        moneyness = side * (_depth_at(_BOUNDARY_BASIS, depth) - np.repeat(depth, BOUNDARY_POINTS, axis=1))
        cash, asset = put.claims(side, moneyness, root)
        level = start - side * depth
        spot = np.exp(level)
        interest, dividends = put.rate * (cash @ weights), put.dividend * spot * (asset @ weights)
        if side > 0:
            # Negative flows change sides, so that both sides of the equation stay positive.
            cash, asset = put.claims(side, level, _NODE)
            received = cash + np.maximum(interest, 0) - np.minimum(dividends, 0)
            given = spot * asset + np.maximum(dividends, 0) - np.minimum(interest, 0)
        else:
            received, given = -interest, -dividends
        step = RELAXATION if side > 0 and sweep < sweeps - 1 else 1
        depth = np.clip(depth - side * step * _log_ratio(received, given), 0, deepest)
    return depth


def _upper_depth(put: _Put, start: Floats, room: Floats) -> Floats:
    """Starts from the boundary's form near expiry, bent so that it stays above the perpetual option's."""
    rate, drift, variance = put.rate, put.drift, put.deviation**2
    discriminant = drift**2 + 2 * rate * variance
    root = np.sqrt(np.abs(discriminant))
    over = np.where(drift < 0, root - drift, variance)
    under = np.where(drift < 0, 2 * rate, drift + np.sign(discriminant) * root)
    deepest = np.clip(start + np.log1p(over / np.maximum(under, TINY)), 1e-7, np.maximum(room, 1e-7))

    spread = put.deviation * _NODE
    carry = 3 * _NODE**2 * (np.maximum(rate - put.dividend, 0) + 1.5 * np.abs(rate) * spread)
    depth = spread * np.sqrt(2 * np.log1p(spread / (carry + TINY))) + spread**2 / 2 + start
    depth = np.maximum(depth, 0.64 * spread)
    return _settle(put, 1, start, depth / (1 + (depth / deepest) ** 4) ** 0.25, deepest)


def _gain_below(put: _Put, spot: Floats, strike: Floats, moneyness: Floats) -> Floats:
    """The interest less the dividends that exercise earns while the spot is below a boundary."""
    cash, asset = put.claims(-1, moneyness, _PREMIUM_ROOT)
    return (put.rate * strike * cash - put.dividend * spot * asset) @ _PREMIUM_WEIGHT


def _premium(put: _Put, spot: Floats, strike: Floats) -> tuple[Floats, Floats]:
    """What early exercise adds, and how far in log spot the option lies inside the exercise region."""
    moneyness = _log_ratio(spot, strike)
    break_even = np.clip(_log_ratio(np.abs(put.rate), np.abs(put.dividend)), -FAR, 0)
    start = np.where(put.dividend > put.rate, break_even, 0)
    depth = _upper_depth(put, start, np.where(put.rate < 0, -break_even, FAR))
    upper = start - _depth_at(_PREMIUM_BASIS, depth)
    premium = _gain_below(put, spot, strike, moneyness - upper)
    inside = (start - moneyness)[:, 0] - depth[:, -1]

    if (two := put.rate[:, 0] < 0).any():
        put, start, moneyness = put[two], break_even[two], moneyness[two]
        depth = _settle(put, -1, start, np.minimum(0.64 * put.deviation * _NODE, -start), -start)
        lower = np.minimum(start + _depth_at(_PREMIUM_BASIS, depth), upper[two])
        premium[two] -= _gain_below(put, spot[two], strike[two], moneyness - lower)
        inside[two] = np.minimum(inside[two], (moneyness - start)[:, 0] - depth[:, -1])
    return premium, inside


def american(
    sign: Floats, spot: Floats, strike: Floats, rate: Floats, dividend: Floats, deviation: Floats
) -> Floats:
    """`sign` is 1 for a call and -1 for a put. `rate` and `dividend` are multiplied by the time to expiry."""
    value = black(sign, spot * np.exp(-dividend), strike * np.exp(-rate), deviation)
    spot, strike = np.where(sign > 0, [strike, spot], [spot, strike])
    rate, dividend = np.where(sign > 0, [dividend, rate], [rate, dividend])
    early = (rate > 0) | (dividend < rate)
    put = _Put(rate[early, None], dividend[early, None], np.maximum(deviation[early, None], LEAST_DEVIATION))
    premium, inside = _premium(put, spot[early, None], strike[early, None])
    european, exercised = value[early], (strike - spot)[early]
    kept = np.clip(1 - inside / (FADE * put.deviation[:, 0]), 0, 1)
    value[early] = np.maximum(exercised + kept * np.maximum(european + premium - exercised, 0), european)
    return value
