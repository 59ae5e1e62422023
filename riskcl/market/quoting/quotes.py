"""From tables of quotes to a market."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from riskcl.arrays import Floats
from riskcl.errors import Faults
from riskcl.market.curves import Curve, Surface
from riskcl.market.factors import Factor, inverse_pair, kind_of, name_of, parse_factor
from riskcl.market.market import Market
from riskcl.market.pillars import factor_text
from riskcl.market.plausible.levels import (
    ZERO_FOR_MISSING,
    check_tenor,
    checked_quotes,
    is_curve_origin,
    odd_zero_quotes,
)
from riskcl.market.quoting.bootstrap import to_levels
from riskcl.market.quoting.conventions import BOOTSTRAPPED, CDS_QUOTES, Convention, Conventions, Quotes
from riskcl.market.quoting.spot import carry_curves, today_over_spot
from riskcl.tabular.table import Table

_STAND_IN = 0.01  # for a bad value: its name is kept, lest more faults follow


@dataclass(frozen=True)
class _Cell:
    table: Table
    position: int
    factor_column: str
    value_column: str
    factor: str
    value: float

    def row(self, seen_from: _Cell) -> str:
        other_file = "" if self.table is seen_from.table else f" of {self.table.name}"
        return f"row {self.table.frame.index[self.position]}{other_file}"


def build_market(table: Table, valuation_date: np.datetime64) -> Market:
    """The market of one table of zero rates and prices. Faults go to the table's collector."""
    return market_of(
        table_quotes([table], valuation_date, lambda name: Convention()), valuation_date, table.faults
    )


def table_quotes(
    tables: Sequence[Table], valuation_date: np.datetime64, convention_of: Conventions
) -> dict[str, Quotes]:
    """Each table has the columns factor and value, or else tenor and a column for each curve."""
    cells: dict[str, dict[Factor, _Cell]] = defaultdict(dict)
    convention_of = cache(convention_of)
    for table in tables:
        for cell in _cells_by_tenor(table) if "tenor" in table and "factor" not in table else _cells(table):
            try:
                convention = convention_of(name_of(cell.factor))
                factor = parse_factor(cell.factor, valuation_date, convention.quotes_in_years)
                if is_curve_origin(factor, convention) and cell.value == 1:
                    continue
                _check_fits(factor, cell, cells)
                cells[factor.name][factor] = cell
                check_tenor(factor, convention, valuation_date)
            except ValueError as error:
                table.reject(np.array([cell.position]), cell.factor_column, str(error))
    return {name: _quotes(own, convention_of(name)) for name, own in cells.items()}


def _cells(table: Table) -> Iterator[_Cell]:
    if not table.require_columns("factor", "value"):
        table.faults.raise_if_any()
    table.require_filled("value")
    for position, (text, value) in enumerate(zip(table.texts("factor"), table.numbers("value"), strict=True)):
        yield _Cell(table, position, "factor", "value", text, value)


def _cells_by_tenor(table: Table) -> Iterator[_Cell]:
    """Columns that are not named like factors are other curves of the same sheet, and are not read."""
    names = [column for column in table.columns if column.count("/") == 1]
    if not names:
        table.faults.add(
            f'{table.name}: no column is a curve; map one, as in columns = {{ "rate/EUR" = "Euro" }}'
        )
    tenors = [_as_tenor(text) for text in table.texts("tenor")]
    for name in names:
        values = table.numbers(name)
        if not table.filled(name).any():
            table.faults.add(f"{table.name}, column {name!r}: has no values")
        for position in np.flatnonzero(table.filled(name)).tolist():
            yield _Cell(table, position, "tenor", name, f"{name}/{tenors[position]}", values[position])


def _as_tenor(text: str) -> str:
    """A bare number counts years."""
    if not re.fullmatch(r"\d{1,3}(\.\d+)?", text):
        return text
    months = 12 * float(text)
    return f"{round(months)}M" if abs(months - round(months)) < 0.01 else f"{round(365 * float(text))}D"


def _check_fits(factor: Factor, cell: _Cell, cells: Mapping[str, dict[Factor, _Cell]]) -> None:
    siblings = cells.get(factor.name, {})
    if factor in siblings:
        raise ValueError(f"repeats {siblings[factor].row(cell)}; keep one of them")
    if kind_of(factor.name) == "fx" and inverse_pair(factor.name) in cells:
        raise ValueError(f"is also given as {inverse_pair(factor.name)}; keep one direction")
    other = next(iter(siblings), factor)
    if (other.time is None, other.second is None) != (factor.time is None, factor.second is None):
        row = siblings[other].row(cell)
        raise ValueError(f"has other axes than {row}; give {factor.name} flat or by tenor, not both")


def _quotes(cells: dict[Factor, _Cell], convention: Convention) -> Quotes:
    by_column: dict[tuple[int, str, bool], list[Factor]] = defaultdict(list)
    for factor, cell in cells.items():
        by_column[id(cell.table), cell.value_column, factor.is_future].append(factor)
    values: dict[Factor, Floats] = {}
    for (_, column, _), factors in by_column.items():
        rows = np.array([cells[factor].position for factor in factors])
        read = np.array([cells[factor].value for factor in factors])
        checked = checked_quotes(cells[factors[0]].table, column, rows, read, factors[0], convention)
        values |= dict(zip(factors, checked[:, None], strict=True))
    quotes = Quotes.of(values, convention)
    for cell in (cells[factor] for factor in odd_zero_quotes(quotes)):
        if cell.table.take(np.array([cell.position])).unitless(cell.value_column)[0]:
            cell.table.faults.warn(
                f"{cell.table.locate(cell.position, cell.value_column)} puts {cell.factor} at exactly zero."
                f" {ZERO_FOR_MISSING}; if it is meant, write 0%",
                topic=f"{cell.table.name}: zeros",
            )
    has_terms = convention.quotes == "zero_rate" or quotes.times.all()
    if has_terms and not np.isnan(quotes.values).any():
        return quotes
    return Quotes(quotes.factors, np.full_like(quotes.values, _STAND_IN), Convention())


def market_of(quotes: Mapping[str, Quotes], valuation_date: np.datetime64, faults: Faults) -> Market:
    """`quotes` have one date."""
    levels = {}
    for name, curves in to_levels(quotes, Market(valuation_date), faults).items():
        times, values = curves.times, curves.values[:, 0]
        if problem := _curve_problem(quotes[name], times, values, valuation_date):
            faults.add(f"[market] {name}: {problem}; check its quotes, their units and its settings")
        levels[name] = _level(quotes[name], times, np.where(np.isfinite(values), values, _STAND_IN))
    for name, own in quotes.items():
        if kind_of(name) == "fx" and own.convention.spot_days:
            if missing := [curve for curve, _ in carry_curves(name) if curve not in levels]:
                faults.add(
                    f"[market] {name}: spot_days needs {' and '.join(missing)}, which the market lacks"
                )
            carry = today_over_spot(name, own.convention.spot_time(valuation_date), levels)
            levels[name] = Curve(own.times, own.values[0] * carry)
    in_years = frozenset(name for name, own in quotes.items() if own.convention.tenors == "years")
    stated = {
        name: own
        for name, own in quotes.items()
        if kind_of(name) == "fx"
        or own.convention.quotes in BOOTSTRAPPED
        or own.convention.compounding != "continuous"
    }
    return Market(valuation_date, levels, in_years, quotes=stated)


def _curve_problem(quotes: Quotes, times: Floats, rates: Floats, valuation_date: np.datetime64) -> str | None:
    kind = quotes.convention.quotes
    if not np.isfinite(rates).all():
        return f"no curve fits these {kind} quotes"
    if kind in CDS_QUOTES and (rising := np.diff(rates * times) < -1e-10).any():
        factor = factor_text(quotes.factors[int(np.argmax(rising)) + 1], valuation_date)
        what = "spreads" if kind == "cds" else "upfronts"
        return f"the {what} fall so fast that the chance of survival would rise before {factor}"
    if kind == "discount_factor" and (large := np.abs(rates) > 1).any():
        factor = factor_text(
            quotes.factors[int(np.argmax(large))], valuation_date, quotes.convention.quotes_in_years
        )
        return f"the discount factor at {factor} stands for a rate of {rates[np.argmax(large)]:.0%}"
    if kind == "forward_points" and (np.abs(rates) > 1).any():
        return f"at a pip of {quotes.convention.pip_size:g} the points stand for a rate above 100%"
    return None


def _level(quotes: Quotes, times: Floats, values: Floats) -> Curve | Surface:
    if quotes.factors[0].second is not None:
        return Surface.from_points(times, np.array([factor.second for factor in quotes.factors]), values)
    return quotes.convention.curve(times, values)
