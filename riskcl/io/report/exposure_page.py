"""The page of a run on paths: its adjustments and its profiles."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from riskcl.book.groups import TOTAL, shown_group
from riskcl.io.report.charts import over_time
from riskcl.io.report.content import Unit, with_minus
from riskcl.io.report.filling import filled

_MOST_CHARTS, _MOST_ROWS = 12, 2000  # of each level
_TITLES = {
    "netting_set": "Netting set",
    "base_value": "Value",
    "epe": "EPE",
    "effective_epe": "Effective EPE",
    "cva": "CVA",
    "cva_error": "CVA's error",
    "dva": "DVA",
    "expected_exposure": "Expected exposure",
    "discounted_exposure": "Discounted",
    "discounted_negative_exposure": "Theirs, discounted",
    "expected_value": "Mean",
    "last expected_value": "Last mean",
}


class Level(NamedTuple):
    summary: pd.DataFrame  # with the total last
    profiles: pd.DataFrame


def _title(name: str) -> str:
    return _TITLES.get(name, name[:1].upper() + name[1:])


def render(
    levels: Sequence[Level],
    calibration: pd.DataFrame,
    repricing: pd.DataFrame,
    facts: Mapping[str, Any],
    provenance: Sequence[tuple[str, str]],
) -> str:
    """`repricing` has each check's worst date."""
    first = levels[0].summary
    sizes = first["cva" if "cva" in first else "base_value"].to_numpy()
    unit = Unit.suiting(np.abs(first.fillna(0).to_numpy()).max(), facts["currency"]).showing(sizes)
    return filled(
        "exposure.html",
        facts=facts,
        last_date=levels[0].profiles.index[-1][1],
        money=lambda amount: "" if pd.isna(amount) else unit(amount),
        unit=unit,
        figure=lambda value, spec: with_minus(format(value, spec)),
        total=first.iloc[-1].to_dict(),
        levels=[_shown(level, unit) for level in levels],
        calibration=calibration.reset_index().to_dict("records"),
        repricing=repricing.to_dict("records"),
        provenance=provenance,
    )


def _shown(level: Level, unit: Unit) -> dict[str, Any]:
    """Its largest rows first."""
    table, kind = level.summary.drop(columns="dva_error", errors="ignore"), str(level.summary.index.name)
    sizes = table["cva" if "cva" in table else "base_value"].abs().iloc[:-1]
    names = sizes.sort_values(ascending=False, kind="stable").index.tolist()
    drawn = [name for name in level.profiles if not name.endswith("_error") and name != "discounted_value"]

    def shown(name: str) -> str:
        return "Total" if name == TOTAL else shown_group(name) if kind == "group" else name

    def chart(name: str) -> Any:
        own = level.profiles.loc[name]
        lines = {_title(column): own[column].to_numpy() for column in drawn}
        return over_time(own.index.to_numpy().astype("datetime64[D]"), lines, unit)

    listed = [*names[:_MOST_ROWS], TOTAL]
    return {
        "kind": kind,
        "noun": _title(kind).lower(),
        "count": len(names),
        "headings": [_title(name) for name in (kind, *table.columns)],
        "rows": list(zip(map(shown, listed), table.loc[listed].to_numpy(), strict=True)),
        "charts": [
            (shown(name), chart(name)) for name in [*[TOTAL] * (kind == "group"), *names][:_MOST_CHARTS]
        ],
    }
