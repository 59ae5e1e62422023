"""Filling the report's template. Every text from a user's files is escaped."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from typing import Any

import jinja2
import numpy as np
from bokeh.embed import components
from bokeh.resources import Resources

from riskcl.book.horizon import over_horizon
from riskcl.errors import counted
from riskcl.io.report.charts import distribution, stress_bars
from riskcl.io.report.content import Content, Unit
from riskcl.market.factors import CURVE_KINDS, kind_of
from riskcl.market.shock_rules import ShockRules
from riskcl.risk.measures import percent

_MOST_STRESS_COLUMNS = 6
_LISTED, _HEDGES = 10, 3  # instruments


def _move(rules: ShockRules, factor: str, shock: float) -> str:
    if rules.of(factor).is_relative:
        text = f"{shock:+,.1%}"
    elif kind_of(factor.lower()) in CURVE_KINDS:
        text = f"{1e4 * shock:+,.{0 if abs(shock) >= 1e-3 else 1}f}bp"
    else:
        text = f"{shock:+.3g}"
    return text.replace("-", "\N{MINUS SIGN}")


def render(content: Content) -> str:
    figures, names = content.summary.to_numpy(), content.summary.columns[1:].tolist()
    unit = Unit.suiting(np.abs(figures[-1, 1:]).max(), content.facts["currency"])
    if content.confidences:
        columns, names = np.arange(len(names)), [name + over_horizon(content.facts) for name in names]
        value_at_risk = dict(zip(names[::2], figures[-1, 1::2], strict=True))
        chart = distribution(content.pnl, value_at_risk, unit)
    else:
        columns, chart = (
            np.argsort(content.pnl, kind="stable")[:_MOST_STRESS_COLUMNS],
            stress_bars(names, content.pnl, unit),
        )
    children = defaultdict(list)
    for row, (parent, _, _) in sorted(enumerate(content.tree), key=lambda item: item[1][2]):
        children[parent].append(row)
    ranked = content.contributors
    others = ranked.iloc[_LISTED:]
    is_hedge = others["share"] < 0 if content.confidences else others["share"] > 0
    listed = ranked.loc[[*ranked.index[:_LISTED], *others.index[is_hedge][-_HEDGES:]]]
    script, chart_html = components(chart)
    return filled(
        "page.html",
        **vars(content),
        money=unit,
        move=partial(_move, content.shock_rules),
        percent=percent,
        is_stress=not content.confidences,
        groups=content.summary.index.tolist(),
        children=children,
        base_values=figures[:, 0],
        headings=[names[column] for column in columns],
        figures=figures[:, 1 + columns],
        listed=listed,
        unlisted=ranked.drop(listed.index),
        chart=chart_html,
        script=script,
    )


def filled(template: str, **values: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("riskcl.io", "report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    library = Resources("inline", components=["bokeh"], log_level="warn").render_js()
    return environment.get_template(template).render(values, library=library, counted=counted)
