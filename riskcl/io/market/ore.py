"""The Open Source Risk Engine's historical scenario files: levels by date, with tenors in simulation.xml."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from xml.etree import ElementTree

from riskcl.errors import InputError, counted, listing
from riskcl.market.quoting.conventions import Convention

_YIELD_TENORS = "YieldCurves/Configuration/Tenors"
_DISCOUNT_FACTORS = Convention(quotes="discount_factor", interpolation="log_linear")
# For each of ORE's key types: our kind, the element of <Market> that lists its tenors, and its quotes.
_KEY_TYPES = {
    "DiscountCurve": ("rate", _YIELD_TENORS, _DISCOUNT_FACTORS),
    "IndexCurve": ("rate", _YIELD_TENORS, _DISCOUNT_FACTORS),
    "YieldCurve": ("rate", _YIELD_TENORS, _DISCOUNT_FACTORS),
    "SurvivalProbability": ("hazard", "DefaultCurves/Tenors", _DISCOUNT_FACTORS),
    "DividendYield": ("dividend", "Equities/DividendTenors", _DISCOUNT_FACTORS),
    "ZeroInflationCurve": ("inflation", "ZeroInflationIndexCurves/Tenors", Convention(compounding="annual")),
    "FXVolatility": ("vol", "FxVolatilities/Expiries", None),
    "EquityVolatility": ("vol", "EquityVolatilities/Expiries", None),
    "FXSpot": ("fx", None, None),
    "EquitySpot": ("spot", None, None),
}


@dataclass
class OreColumns:
    factors: dict[str, str] = field(default_factory=dict)  # by column
    conventions: dict[str, Convention] = field(default_factory=dict)  # by name
    notes: list[str] = field(default_factory=list)


def ore_columns(file: str, columns: Sequence[str], simulation: Path) -> OreColumns:
    """The factors of columns such as DiscountCurve/EUR/3."""
    market, found, left_out = _read_market(simulation), OreColumns(), []
    for (key_type, name), points in _by_key(columns).items():
        if key_type not in _KEY_TYPES:
            left_out.append(f"{key_type}/{name}")
            continue
        kind, path, convention = _KEY_TYPES[key_type]
        tenors = [""] if path is None else [f"/{tenor}" for tenor in _tenors(market, path, name)]
        if kind == "vol" and len(points) > len(tenors):
            left_out.append(f"{key_type}/{name} (a surface)")
            continue
        if sorted(points) != list(range(len(tenors))):
            raise InputError(
                f"{file}: has {counted(len(points), 'column')} of {key_type}/{name}, but {simulation} gives"
                f" it {counted(len(tenors), 'tenor')}; name the simulation.xml that the file was written with"
            )
        ours = f"{kind}/{name.replace('/', '-')}"
        found.factors |= {column: ours + tenors[index] for index, column in points.items()}
        if convention is _DISCOUNT_FACTORS:
            convention = _curve_convention(market, kind)
        if convention is not None:
            found.conventions[ours] = convention
    if not found.factors:
        raise InputError(f"{file}: has no column like DiscountCurve/EUR/0, so it is not one of ORE's")
    if left_out:
        found.notes.append(f"{file}: no factor stands for {listing(left_out)}, so these are not read")
    return found


def _curve_convention(market: ElementTree.Element, kind: str) -> Convention:
    """ORE reads these from the default configuration alone, and takes any other word for FlatFwd."""
    if kind == "hazard":
        interpolation, extrapolation = "", market.findtext("DefaultCurves/Extrapolation", "").strip()
    else:
        interpolation, extrapolation = (
            _yield_setting(market, "", tag) for tag in ("Interpolation", "Extrapolation")
        )
    return replace(
        _DISCOUNT_FACTORS,
        interpolation="linear" if interpolation == "LinearZero" else "log_linear",
        flat_forward=extrapolation != "FlatZero",
    )


def _read_market(simulation: Path) -> ElementTree.Element:
    try:
        market = ElementTree.parse(simulation).find("Market")
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"{simulation}: cannot be read as XML: {error}") from None
    if market is None:
        raise InputError(f"{simulation}: has no <Market>, so it is not ORE's simulation.xml")
    return market


def _by_key(columns: Sequence[str]) -> dict[tuple[str, str], dict[int, str]]:
    points: dict[tuple[str, str], dict[int, str]] = defaultdict(dict)
    for column in columns:
        key_type, _, rest = column.partition("/")
        name, _, index = rest.rpartition("/")
        if name and index.isdecimal():
            points[key_type, name][int(index)] = column
    return points


def _own_or_default(elements: list[ElementTree.Element], name: str) -> ElementTree.Element | None:
    """ORE marks a curve's own setting with an attribute, and the default with an empty one or none."""
    own = [element for element in elements if name in element.attrib.values()]
    default = [element for element in elements if not any(element.attrib.values())]
    return next(iter(own + default), None)


def _yield_setting(market: ElementTree.Element, name: str, tag: str) -> str:
    settings = [each for each in market.findall("YieldCurves/Configuration") if each.find(tag) is not None]
    chosen = _own_or_default(settings, name)
    return "" if chosen is None else chosen.findtext(tag, "").strip()


def _tenors(market: ElementTree.Element, path: str, name: str) -> list[str]:
    if path == _YIELD_TENORS:
        text = _yield_setting(market, name, "Tenors")
    else:
        element = _own_or_default(market.findall(path), name)
        text = "" if element is None else element.text or ""
    return text.replace(",", " ").split()
