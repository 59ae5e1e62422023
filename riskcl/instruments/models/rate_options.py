"""What caps, floors and swaptions share: options on forward rates, with normal or lognormal volatility."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from riskcl.arrays import Array, Floats, Ints, Mask
from riskcl.book.legs import LegKind, Role
from riskcl.errors import Faults
from riskcl.instruments.flows.daily_moves import Daily
from riskcl.instruments.models.black import black, normal_cdf
from riskcl.instruments.models.greeks import STEP, greeks
from riskcl.instruments.models.solve import solve
from riskcl.instruments.observables import Reads
from riskcl.instruments.terms.columns import Choice, Column, Interest, Rate, Text
from riskcl.instruments.trades import Trades
from riskcl.kernels.source import kernel_source
from riskcl.tabular.table import Table

INTRINSIC = (
    "rate options priced at intrinsic value, in the base case or in a scenario:"
    " the volatility is zero, or a lognormal forward is below minus its shift"
)
_VOLATILITY_TYPE = Choice(
    ("normal", "lognormal"),
    default="normal",
    aliases={"bachelier": "normal", "black": "lognormal", "shifted lognormal": "lognormal"},
)


class _Volatility(Rate):
    def _advice(self, table: Table, name: str, at: int, value: float) -> tuple[str, str]:
        """A normal one is mended in its cell, since the column may hold lognormal ones too."""
        row = replace(table, faults=Faults()).take(np.array([at]))
        if _VOLATILITY_TYPE.read(row, "volatility_type")[0][0] == "normal":
            return "in basis points", f"write {value / 1e4:.10g} or {value:.10g}bp"
        return super()._advice(table, name, at, value)


RATE_OPTION_TERMS: Mapping[str, Column] = {
    "discount_curve": Text(),
    "strike": Interest(required=True),
    "volatility_type": _VOLATILITY_TYPE,
    "shift": Rate(default=0.0, minimum=0),
    "volatility_surface": Text(),
    "volatility": _Volatility(minimum=0, plausible=5.0),
    "price": Rate(minimum=0),
}
# A surface does not say which type it holds, but the two types are of very different sizes.
_HIGHEST_NORMAL, _LOWEST_LOGNORMAL, _HIGHEST_LOGNORMAL = 0.1, 0.025, 20.0
_PRICE_ROUNDING = 1e-12  # of the notional
_LEAST_MOVE = 1e-7  # of a forward, for its greeks


def rate_option_kind(name: str, daily: Daily, is_expired: bool = False) -> LegKind:
    """A `daily` kind also reads `DailyMoves`."""
    source = kernel_source("products/black.cl", "products/rate_option.cl", f"products/{name}.cl")
    if is_expired:  # its value jumps where the decision turns, so the rounding of float32 would show
        name, source = f"expired_{name}", f"#define EXPIRED\n{source}"
    if daily:
        name, source = (
            f"{'rolled' if daily == Daily.ROLLED else 'overnight'}_{name}",
            f"#define DAILY\n{kernel_source('products/daily_moves.cl')}\n{source}",
        )
    return LegKind(
        name,
        source,
        cost=60,
        cost_per_read=25,
        needs_double=daily == Daily.BY_TERMS or is_expired,
        warning=INTRINSIC,
    )


def check_terms(trades: Trades) -> None:
    lognormal = trades["volatility_type"] == "lognormal"
    trades.reject(
        trades.given("price") & trades.given("volatility"), "volatility", "is given with a price; keep one"
    )
    trades.reject(
        ~lognormal & (trades["shift"] != 0),
        "shift",
        "needs the volatility_type lognormal; set it, or empty this",
    )
    trades.reject(
        lognormal & (trades["strike"] + trades["shift"] < 0),
        "strike",
        "is below minus the shift; raise the shift, or use the volatility_type normal",
    )


@dataclass(frozen=True)
class RateOptions:
    """Options on forward rates, any number for each trade. Values are for a notional of one."""

    trades: Trades
    sign: Floats  # by trade: 1 gains from high rates, -1 from low ones
    owner: Ints  # this and the rest are by option
    annuity: Floats  # the present value of one unit of rate
    forward: Floats
    variance_time: Floats  # years

    def values(self, volatility: Floats) -> Floats:
        """Each trade's, given each option's volatility."""
        trades, owner = self.trades, self.owner
        sign, strike, shift = self.sign[owner], trades["strike"][owner], trades["shift"][owner]
        deviation = volatility * np.sqrt(self.variance_time)
        gain, width = sign * (self.forward - strike), np.maximum(deviation, 1e-150)
        payoff = gain * normal_cdf(gain / width) + width * np.exp(-((gain / width) ** 2) / 2) / np.sqrt(
            2 * np.pi
        )
        if self._lognormal.any():
            shifted = black(sign, self.forward + shift, strike + shift, deviation)
            payoff = np.where(self._lognormal[owner], shifted, payoff)
        return self._by_trade(self.annuity * payoff)

    def volatilities(self, product: str, expiry: Floats, second: Floats) -> tuple[Floats, Reads]:
        """Each option's volatility (its trade's own or solved one, or else the market's), and what moves it.

        By default the surface is vol/<currency>-<product>. `second` is the place on its second axis.
        `expiry` counts from the horizon.
        """
        trades, owner, expiry = self.trades, self.owner, expiry + self.trades.carried
        self._check_forwards()
        quoted = np.isnan(trades["volatility"]) & (self._by_trade(self.variance_time) > 0)
        named = trades.given("volatility_surface")
        names = np.where(named, trades["volatility_surface"], trades["currency"] + f"-{product}")
        surfaces = trades.volatilities(names, "volatility_surface", needed=quoted)
        volatility = np.where(
            quoted[owner], surfaces.level(expiry, second, owner), trades["volatility"][owner]
        )
        volatility = np.nan_to_num(volatility)
        self._check_sizes(volatility, quoted)
        trades.warn(self._by_trade((volatility == 0) & (self.variance_time > 0)) > 0, INTRINSIC)
        volatility = np.maximum(volatility, trades.market.shock_rules.least_volatility)
        reads = surfaces.reads(expiry, second, owner, level=volatility)
        return volatility, replace(reads, role=np.where(quoted[owner], Role.QUOTED, Role.PLAIN))

    def figures(self, volatility: Floats, variance_after: Callable[[Floats], Floats]) -> dict[str, Floats]:
        """Each trade's greeks, with all its forwards or volatilities moved alike, and its annuities held.

        `variance_after` gives each option's `variance_time` once so many years have passed.
        """
        owner, count, is_open = self.owner, len(self.trades), self.variance_time > 0
        (lowest, first), highest, nothing = np.full((2, count), np.inf), np.zeros(count), np.zeros(count)
        np.minimum.at(lowest, owner[is_open], volatility[is_open])
        np.minimum.at(first, owner[is_open], self.variance_time[is_open])
        np.maximum.at(highest, owner, volatility)
        lowest, first = np.where(first < np.inf, [lowest, first], [highest, nothing])
        level = np.where(self._lognormal, self.trades["strike"] + self.trades["shift"], 1)

        def value_at(move: Floats = nothing, more: Floats = nothing, passed: Floats = nothing) -> Floats:
            time = variance_after(passed[owner]) * is_open
            moved = replace(self, forward=self.forward + move[owner], variance_time=time)
            return moved.values(np.maximum(volatility + more[owner], 0))

        move = np.maximum(STEP * level * lowest * np.sqrt(first), _LEAST_MOVE)
        figures = greeks(value_at, move, lowest, np.where(self._lognormal, 0.01, 1e-4), first)
        if (is_uneven := highest > lowest).any():
            figures["implied_volatility"] = np.where(is_uneven, self.implied(figures["price"]), lowest)
        return figures

    def numbers(self, periods: Ints) -> list[Array]:
        """What rate_option.cl reads. `periods` counts each trade's floating ones."""
        return [self.sign, self._lognormal, self.trades["strike"], self.trades["shift"], periods]

    @property
    def _lognormal(self) -> Mask:
        return np.asarray(self.trades["volatility_type"] == "lognormal")

    def _by_trade(self, values: Floats | Mask) -> Floats:
        return np.bincount(self.owner, values, len(self.trades)).astype(float)

    def implied(self, price: Floats) -> Floats:
        """Each trade's one volatility."""
        self._check_forwards()
        highest = np.where(self._lognormal, _HIGHEST_LOGNORMAL, _HIGHEST_NORMAL)
        implied = highest * solve(lambda share: self.values((highest * share)[self.owner]), price, 0.0, 1.0)
        intrinsic = self.values(np.zeros(len(self.owner)))
        # Once all its rates are fixed, no volatility matters to an option.
        is_fixed = self._by_trade(self.variance_time) == 0
        implied[is_fixed | (np.abs(price - intrinsic) <= _PRICE_ROUNDING)] = 0
        self.trades.reject(
            np.isnan(implied),
            "price",
            "cannot be reached by any volatility; it is a share of the notional, such as 0.0125 or 1.25%",
        )
        return implied

    def _check_forwards(self) -> None:
        trades, lowest = self.trades, np.full(len(self.trades), np.inf)
        np.minimum.at(lowest, self.owner, np.where(self.variance_time > 0, self.forward, np.inf))
        trades.reject(
            self._lognormal & (lowest + trades["shift"] <= 0),
            "shift",
            lambda at: (
                f"is too small for a forward of {lowest[at]:.4%}; raise it, or use the volatility_type normal"
            ),
        )

    def _check_sizes(self, volatility: Floats, quoted: Mask) -> None:
        trades, largest = self.trades, np.zeros(len(self.trades))
        np.maximum.at(largest, self.owner, volatility)
        trades.reject(
            ~self._lognormal & (largest > _HIGHEST_NORMAL),
            "volatility_type",
            lambda at: (
                f"stands for normal, but the volatility is {largest[at]:g};"
                " write lognormal, or give normal volatilities like 0.0085 or 85bp"
            ),
        )
        trades.reject(
            self._lognormal & quoted & (largest > 0) & (largest < _LOWEST_LOGNORMAL),
            "volatility_type",
            lambda at: (
                f"reads the volatility {largest[at]:g} from the market, which looks normal;"
                " write normal, or name another volatility_surface"
            ),
        )


def fading_expiries(fixing: Floats, end: Floats, overnight: Mask) -> tuple[Floats, Floats]:
    """When each rate becomes known, and the years of variance until then.

    A compounded rate's volatility fades linearly to zero over its period (Lyashenko and Mercurio, 2019).
    """
    begins = np.maximum(fixing, 0)
    fading = np.where(end > begins, (end - begins) ** 3 / (3 * (end - fixing) ** 2), 0)
    return np.where(overnight, end, begins), begins + np.where(overnight, fading, 0)
