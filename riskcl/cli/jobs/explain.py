from __future__ import annotations

from pathlib import Path

import click

from riskcl.cli.output import json_option, print_json, print_table, print_warnings

_TITLES = {
    "legs": "Legs",
    "payments": "Payments",
    "projections": "Amounts that move with a projection curve",
    "curve_points": "Curves as the formulas read them, before any constant spread",
    "factors": "Factors",
}
_PATH_TITLES = {"path": "Along the path", "path_market": "The market along the path"}
_FACTORS = ("discount_factor", "growth", "scenario_discount_factor", "scenario_growth")
_QUOTES = ("spread", "conversion", "scenario_conversion", "strike_or_tenor", "level", "shock")
_FORMATS = {"time": ".6f", **dict.fromkeys(_FACTORS, ".10f"), **dict.fromkeys(_QUOTES, ".10g")}


@click.command("explain", short_help="Show how one instrument is valued.")
@click.argument("config", type=click.Path(path_type=Path))
@click.argument("instrument", metavar="ID")
@click.option("--scenario", metavar="LABEL_OR_NUMBER", help="Also show this scenario. Numbers count from 0.")
@json_option
def command(config: Path, instrument: str, scenario: str | None, as_json: bool) -> None:
    """Show how one instrument is valued: its payments, discount factors and factors."""
    from riskcl.explain import explain

    found = explain(config, instrument, scenario)
    print_warnings(found["input_warnings"])
    titles = dict(_TITLES)
    if "horizon_date" in found:
        titles |= {f"horizon_{name}": f"{title}, at the horizon" for name, title in _TITLES.items()}
    titles |= {name: title for name, title in _PATH_TITLES.items() if name in found}
    if as_json:
        print_json(found | {name: found[name].to_dict("records") for name in titles})
        return
    for warning in found["warnings"]:
        click.echo(f"warning: it is among the instruments that are {warning}", err=True)
    money = {"value": found["value"]}
    heading = f"{found['id']} on {found['valuation_date']}, in {found['currency']}"
    if "horizon_date" in found:
        heading += f", aged to {found['horizon_date']} with {found['horizon_curves']} curves"
        money["P&L of time"] = found["time_pnl"]
    if scenario is not None:
        heading += f", scenario {found['scenario']} (number {found['scenario_number']})"
    if "pnl" in found:
        money |= {"scenario value": found["scenario_value"], "P&L": found["pnl"]}
    _print_pairs(heading, {name: f"{amount:,.2f}" for name, amount in money.items()})
    for name in ("terms", "figures", "credit"):
        if found.get(name):
            _print_pairs(f"\n{name.capitalize()}", found[name])
    for name, title in titles.items():
        if len(found[name]):
            formats = dict.fromkeys(found[name].columns, ".8g") if name == "path_market" else _FORMATS
            print_table(found[name].dropna(axis=1, how="all"), f"\n{title}", formats)


def _print_pairs(title: str, pairs: dict[str, object]) -> None:
    click.echo(title)
    width = max(map(len, pairs))
    for name, value in pairs.items():
        click.echo(f"  {name:{width}}  {format(value, '.12g') if isinstance(value, float) else value}")
