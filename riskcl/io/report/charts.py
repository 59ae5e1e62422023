"""The report's charts."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from bokeh.models import DatetimeTickFormatter, HoverTool, NumeralTickFormatter, PlainText
from bokeh.plotting import figure

from riskcl.arrays import Dates, Floats, Mask
from riskcl.io.report.content import Unit

_GAIN, _LOSS, _INK, _MUTED, _RULE = "#5b87b2", "#c2452d", "#16283c", "#5d6b7a", "#e3e8ee"
_DASHES = ("dashed", "solid", "dotted", "dashdot")
_FONT = "Helvetica, Arial, sans-serif"


def _chart(unit: Unit, height: int, **options: Any) -> figure:
    chart = figure(height=height, sizing_mode="stretch_width", toolbar_location=None, tools=[], **options)
    chart.outline_line_color = None
    for axis in chart.axis:
        axis.update(
            axis_line_color=_RULE,
            major_tick_line_color=None,
            minor_tick_line_color=None,
            major_label_text_color=_MUTED,
            major_label_text_font=_FONT,
            major_label_text_font_size="12px",
            axis_label_text_color=_MUTED,
            axis_label_text_font=_FONT,
            axis_label_text_font_style="normal",
        )
    chart.grid.grid_line_color = _RULE
    chart.xaxis.axis_label = PlainText(text=f"P&L, {unit.name}")
    chart.xaxis.formatter = NumeralTickFormatter(format="0,0.[0000]")
    return chart


def distribution(pnl: Floats, value_at_risk: Mapping[str, float], unit: Unit) -> figure:
    """A histogram with a line at each VaR. The smallest is on an edge, so that the tail's colour is true."""
    scaled, edge = pnl / unit.size, -min(value_at_risk.values()) / unit.size
    # A few far outliers would squeeze everything else into one bar, so the end bars take them.
    low, high = np.quantile(scaled, [1e-4, 1 - 1e-4], method="nearest")
    low = min(low, -max(value_at_risk.values()) / unit.size)
    width = (high - low) / int(np.clip(2 * np.sqrt(len(pnl)), 10, 90)) or 1.0
    steps = np.ceil((np.clip(scaled, low, high) - edge) / width).astype(np.int64)
    counts = np.bincount(steps - steps.min())
    step = steps.min() + np.arange(len(counts))
    bars = {
        "left": edge + (step - 1) * width,
        "right": edge + step * width,
        "count": counts,
        "color": np.where(step <= 0, _LOSS, _GAIN).tolist(),
    }
    chart, top = _chart(unit, 300), 1.05 * counts.max()
    drawn = chart.quad("left", "right", "count", 0, source=bars, fill_color="color", line_color="white")
    tips = [("P&L", "@left{0,0.00} to @right{0,0.00}"), ("Scenarios", "@count{0,0}")]
    chart.add_tools(HoverTool(renderers=[drawn], tooltips=tips))
    for (name, loss), dash in zip(value_at_risk.items(), itertools.cycle(_DASHES)):
        across, label = [-loss / unit.size] * 2, f"{name}: {unit(loss)}"
        chart.line(across, [0, top], line_color=_INK, line_width=1.5, line_dash=dash, legend_label=label)
    chart.legend[0].update(border_line_color=None, label_text_color=_INK, label_text_font=_FONT)
    chart.y_range.update(start=0, end=top)
    chart.xgrid.visible = False
    chart.yaxis[0].update(axis_label="Scenarios", formatter=NumeralTickFormatter(format="0,0.[0]"))
    return chart


def stress_bars(names: Sequence[str], pnl: Floats, unit: Unit) -> figure:
    """Worst first."""
    order = np.argsort(pnl, kind="stable")
    bars = {
        "place": -np.arange(len(order)),
        "name": [names[at] for at in order],
        "pnl": pnl[order] / unit.size,
        "color": np.where(pnl[order] < 0, _LOSS, _GAIN).tolist(),
    }
    chart = _chart(unit, min(70 + 32 * len(order), 4000))
    drawn = chart.hbar("place", 0.65, "pnl", source=bars, color="color")
    chart.add_tools(HoverTool(renderers=[drawn], tooltips=[("Stress", "@name"), ("P&L", "@pnl{0,0.00}")]))
    # PlainText, or a name between dollar signs would be set as mathematics.
    labels = {-place: PlainText(text=names[at]) for place, at in enumerate(order)}
    chart.yaxis[0].update(ticker=list(labels), major_label_overrides=labels, major_label_text_color=_INK)
    chart.ygrid.visible = False
    return chart


def pnl_against_var(
    dates: Dates, pnl: Floats, value_at_risk: Mapping[str, Floats], exceptions: Mask, unit: Unit, height: int
) -> figure:
    """Each VaR is a line below zero, and `exceptions` are red."""
    chart = _chart(unit, height, x_axis_type="datetime")
    chart.yaxis[0].update(axis_label=chart.xaxis[0].axis_label, formatter=chart.xaxis[0].formatter)
    days = DatetimeTickFormatter(days="%Y-%m-%d", months="%Y-%m", hours="%Y-%m-%d")
    chart.xaxis[0].update(axis_label=None, formatter=days)
    chart.xgrid.visible = False
    points = {
        "date": dates,
        "day": dates.astype(str).tolist(),
        "pnl": pnl / unit.size,
        "color": np.where(exceptions, _LOSS, _GAIN).tolist(),
        "size": np.where(exceptions, 9, 5),
    }
    tips = [("Date", "@day"), ("P&L", "@pnl{0,0.00}")]
    for at, ((name, loss), dash) in enumerate(zip(value_at_risk.items(), itertools.cycle(_DASHES))):
        points[f"var{at}"] = loss / unit.size
        tips.append((name, f"@var{at}{{0,0.00}}"))
        chart.line(
            dates, -loss / unit.size, line_color=_INK, line_width=1.5, line_dash=dash, legend_label=name
        )
    drawn = chart.scatter("date", "pnl", size="size", color="color", source=points)
    chart.add_tools(HoverTool(renderers=[drawn], tooltips=tips))
    legend = chart.legend[0]
    legend.update(border_line_color=None, label_text_color=_INK, label_text_font=_FONT)
    legend.update(orientation="horizontal", location="top_right", padding=0, margin=2, spacing=14)
    chart.add_layout(legend, "above")
    return chart
