"""[market]"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from riskcl.config.file_list import FileList, Files
from riskcl.config.section import InputPath, Section, WithUnit
from riskcl.config.table_file import HistoryFile, as_list
from riskcl.errors import suggestion
from riskcl.market.calendars import calendar_parts
from riskcl.market.compounding import Compounding
from riskcl.market.dates import parse_period
from riskcl.market.daycount import DAY_COUNTS
from riskcl.market.extrapolation.long_end import Method
from riskcl.market.quoting.conventions import PIPS, Convention, QuoteKind, entry_for, keys_for
from riskcl.market.quoting.isda_cds import DAYS_IN_YEAR


def _calendar(name: str) -> str:
    return "+".join(calendar_parts(name))


def _day_count(name: str) -> str:
    spelt = {each.upper(): each for each in DAY_COUNTS}
    if name.upper() not in spelt:
        raise ValueError(
            f"is not a day count{suggestion(name, DAY_COUNTS)}; use one of {', '.join(DAY_COUNTS)}"
        )
    return spelt[name.upper()]


def _pair(text: str) -> str:
    pair = text.replace("/", "").upper()
    if len(pair) != 6 or pair[:3] == pair[3:]:
        raise ValueError('is not a currency pair; write it like "USDJPY"')
    return pair


def checked_period(text: str) -> str:
    if not any(parse_period(text) or ()):
        raise ValueError('is not a period; write it like "6M" or "10Y"')
    return text


def _adjustment(value: float) -> float:
    if abs(value) >= 0.05:
        raise ValueError('is likely in percent or basis points; give the unit, as in "10bp"')
    return value


CalendarName = Annotated[str, AfterValidator(_calendar)]
DayCount = Annotated[str, AfterValidator(_day_count)]
Frequency = Literal[1, 2, 4, 12]

_DEPOSIT_KEYS = {"day_count", "calendar", "spot_days"}
_PAR_KEYS = {*_DEPOSIT_KEYS, "frequency", "equal_coupons", "deposits_to", "deposit_day_count"}
_FUTURES_KEYS = {"futures", "futures_volatility"}
_CDS_KEYS = {"day_count", "calendar", "frequency", "discount_curve", "recovery", "cds_model", "coupon"}
# The keys that each kind of quote reads, besides `quotes` and `interpolation`. FX rates count as the first.
_KEYS_READ = {
    "zero_rate": {"compounding", "calendar", "spot_days"},
    "discount_factor": set(),
    "deposit": {*_DEPOSIT_KEYS, *_FUTURES_KEYS},
    "par_yield": _PAR_KEYS,
    "swap": {*_PAR_KEYS, *_FUTURES_KEYS, "discount_curve", "float_frequency"},
    "cds": _CDS_KEYS,
    "cds_upfront": _CDS_KEYS,
    "forward_points": {"pair", "discount_curve", "currency", "pip"},
}
# The keys that a kind of quote needs, each with an example.
_KEYS_NEEDED = {
    "cds": {"discount_curve": "USD"},
    "cds_upfront": {"discount_curve": "USD", "coupon": "100bp"},
    "forward_points": {"pair": "USDJPY", "discount_curve": "USD"},
}
# They say nothing of the quotes, so an entry with no other key adds to the entry that does.
_ADDED_KEYS = {"tenors", "follows", "extrapolation"}
Period = Annotated[str, BeforeValidator(str), AfterValidator(checked_period)]
Adjustment = Annotated[WithUnit, AfterValidator(_adjustment)]


class ExtrapolationSettings(Section):
    """The fields of `Extrapolation`."""

    method: Method
    last_liquid_point: Period = Field(
        validation_alias=AliasChoices("last_liquid_point", "first_smoothing_point")
    )
    ultimate_forward_rate: WithUnit
    alpha: WithUnit | None = None
    convergence_period: Period | None = None
    weights: dict[Period, Annotated[WithUnit, Field(ge=0)]] = Field(default_factory=dict)
    credit_risk_adjustment: Adjustment = 0.0
    volatility_adjustment: Adjustment = 0.0

    @model_validator(mode="after")
    def _is_sound(self) -> Self:
        if not -0.02 < self.ultimate_forward_rate < 0.2:
            raise ValueError('ultimate_forward_rate is likely in percent; give the unit, as in "3.3%"')
        if self.alpha is not None and not 0.01 <= self.alpha <= 2:
            raise ValueError("alpha must lie between 0.01 and 2; it is usually near 0.1")
        is_2027 = self.method == "solvency2_2027"
        others = {"convergence_period"} if is_2027 else {"weights", "volatility_adjustment"}
        if unread := self.model_fields_set & others:
            raise ValueError(f'method = "{self.method}" takes no {", ".join(sorted(unread))}')
        start, *weighted = (parse_period(at) or (0, 0) for at in (self.last_liquid_point, *self.weights))
        if not (12, 0) <= start <= (1200, 0):
            raise ValueError('last_liquid_point must lie between "1Y" and "100Y"')
        if min(weighted, default=start) < start or len(set(weighted)) < len(weighted):
            raise ValueError(f"weights are for distinct tenors from {self.last_liquid_point} on")
        if self.weights and abs((total := sum(self.weights.values())) - 1) > 1e-6:
            raise ValueError(f"weights sum to {total:g}; make them sum to 1")
        return self


class FactorSettings(Section):
    """The fields of `Convention`, which has their defaults."""

    quotes: QuoteKind = "zero_rate"
    compounding: Compounding | None = None
    interpolation: Literal["linear", "log_linear"] | None = None
    frequency: Frequency | None = None
    day_count: DayCount | None = None
    float_frequency: Frequency | None = None
    deposits_to: Period | None = None
    deposit_day_count: DayCount | None = None
    futures: Literal["term", "overnight"] | None = None
    futures_volatility: Annotated[WithUnit, Field(ge=0, lt=0.05)] | None = None
    discount_curve: str | None = None
    recovery: float | None = Field(default=None, ge=0, lt=1)
    calendar: CalendarName | None = None
    spot_days: int | None = Field(default=None, ge=0, le=10)
    tenors: Literal["dates", "years"] | None = None
    follows: str | None = None
    extrapolation: ExtrapolationSettings | None = None
    equal_coupons: bool | None = None
    cds_model: Literal["midpoint", "isda"] | None = None
    coupon: Annotated[WithUnit, Field(ge=0, lt=1)] | None = None
    pair: Annotated[str, AfterValidator(_pair)] | None = None
    currency: str | None = None
    pip: float | None = Field(default=None, gt=0, le=1)

    @model_validator(mode="after")
    def _every_key_is_read(self) -> Self:
        if (
            unread := self.model_fields_set
            - _KEYS_READ[self.quotes]
            - {"quotes", "interpolation", *_ADDED_KEYS}
        ):
            raise ValueError(f'quotes = "{self.quotes}" takes no {", ".join(sorted(unread))}')
        for key, example in _KEYS_NEEDED.get(self.quotes, {}).items():
            if getattr(self, key) is None:
                raise ValueError(f'quotes = "{self.quotes}" needs a {key}, such as "{example}"')
        if self.deposit_day_count and not (self.deposits_to or self.futures):
            raise ValueError("deposit_day_count needs deposits_to, or futures")
        return self

    @model_validator(mode="after")
    def _suits_its_model(self) -> Self:
        if self.coupon is not None and self.cds_model != "isda":
            raise ValueError('a coupon is that of a standard contract; add cds_model = "isda"')
        if self.cds_model == "isda" and (
            self.frequency not in (None, 4) or self.day_count not in (None, *DAYS_IN_YEAR)
        ):
            raise ValueError(f'cds_model = "isda" has quarterly premiums, on {" or ".join(DAYS_IN_YEAR)}')
        if self.pair:
            currencies = self.pair[:3], self.pair[3:]
            if self.currency not in (None, *currencies):
                raise ValueError(f"currency must be {' or '.join(currencies)}, the one that the curve is of")
            if self.pip is None and not all(each in PIPS for each in currencies):
                raise ValueError(f"{self.pair} needs a pip, the size of one point, such as 0.0001")
        return self

    @property
    def convention(self) -> Convention:
        keys = self.model_dump(exclude_none=True, exclude={"extrapolation"})
        if self.extrapolation and self.extrapolation.method == "solvency2_2027":
            keys = {"interpolation": "log_linear", **keys}
        if self.cds_model == "isda":  # its hazard rates are constant between pillars, and beyond
            keys = {"interpolation": "log_linear", "flat_forward": True, **keys}
        return Convention(**keys)


_DEFAULT_SETTINGS = FactorSettings()


def settings_for(name: str, entries: Mapping[str, FactorSettings]) -> FactorSettings | None:
    """The entry that says how a name is quoted, with what the others add. None if no entry matches."""
    entries = {key: entries[key] for key in keys_for(name, entries)}
    adding = {key: each for key, each in entries.items() if set() < each.model_fields_set <= _ADDED_KEYS}
    settings = entry_for(name, {key: each for key, each in entries.items() if key not in adding}, None)
    for added in _ADDED_KEYS if adding else ():
        # Of the entries that set it, the name's own comes before a pattern.
        setting = {key: each for key, each in entries.items() if key in adding or each is settings}
        if found := entry_for(
            name, {key: each for key, each in setting.items() if getattr(each, added)}, None
        ):
            settings = (settings or found).model_copy(update={added: getattr(found, added)})
    return settings


class HistoryConfig(HistoryFile):
    factors: dict[str, FactorSettings] = Field(default_factory=dict)  # each replaces the market's entry
    ore_simulation: InputPath | None = None  # it makes the table one of ORE's, and gives its tenors


class MarketConfig(FileList):
    file: Files = ()
    history: Annotated[tuple[HistoryConfig, ...], BeforeValidator(as_list)] = ()
    factors: dict[str, FactorSettings] = Field(default_factory=dict)  # by name or pattern

    def settings(self, name: str) -> FactorSettings:
        return settings_for(name, self.factors) or _DEFAULT_SETTINGS

    @model_validator(mode="after")
    def _has_a_table(self) -> Self:
        if not self.file and not self.history:
            raise ValueError("give a `file` of quotes, or a [[market.history]]")
        if not self.file and self.options_set:
            raise ValueError(f"{', '.join(sorted(self.options_set))} needs a `file`; a history has its own")
        return self
