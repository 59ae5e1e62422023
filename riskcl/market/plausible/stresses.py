"""The entries of named stresses."""

from __future__ import annotations

from riskcl.market.factors import is_relative, kind_of, name_of
from riskcl.market.market import Market
from riskcl.market.plausible.limits import (
    NO_LIMITS,
    amount,
    likely_unit,
    shock_limits,
)

_MOST_PERCENT_STRESS = 20


def is_bare_stress_refused(factor: str, shock: float, market: Market) -> bool:
    least, most = shock_limits(factor, market).stress
    return not least <= shock <= most


def bare_stress_advice(factor: str, shock: float, market: Market) -> str:
    """How to write a refused entry."""
    if likely_unit(factor, abs(shock), market) == "percent":
        return f'"{shock:g}%"'
    return f'"{shock:g}bp"' + f' or "{shock:g}%"' * (abs(shock) <= _MOST_PERCENT_STRESS)


def basis_points_doubt(factor: str, shock: float) -> str:
    """Words that can follow a shock in basis points to a relative factor."""
    return (
        f"is in basis points, but these {kind_of(factor.lower())}/ shocks are relative: it multiplies the"
        f" level by {1 + shock:.10g}, and does not add {shock:.10g} to it. If that is meant, write it as"
        f' {100 * shock:.10g}%. To add points, set factors."{name_of(factor)}".shocks = "absolute" in'
        " [scenarios]"
    )


def stress_doubt(factor: str, shock: float, unit: str, market: Market) -> str | None:
    """Words that can follow a stress's entry, whose unit is "%", "bp" or empty."""
    limits, rules = shock_limits(factor, market), market.shock_rules
    if rules.of(factor).is_relative:
        return basis_points_doubt(factor, shock) if unit == "bp" and shock else None
    if is_relative(factor):
        is_percent_of_price = unit == "%" and shock and kind_of(factor) != "vol"
        if is_percent_of_price or (not unit and abs(shock) > limits.jump):
            return f"is priced as {amount(factor, shock, rules)}, since {factor} takes absolute shocks"
        return None
    if abs(shock) > (0.5 if unit and limits is not NO_LIMITS else limits.jump):
        remedy = (
            "check its unit" if unit else f'write "{shock:g}%" or "{100 * shock:g}%" to say which is meant'
        )
        return f"moves the curve by {1e4 * shock:+,.0f}bp; {remedy}"
    return None
