"""A table as a notebook shows it."""

from __future__ import annotations

from collections.abc import Sequence
from html import escape

import pandas as pd

_MOST_ROWS, _MOST_COLUMNS, _MOST_WARNINGS = 30, 14, 5


def notebook_table(title: str, table: pd.DataFrame, warnings: Sequence[str]) -> str:
    """Users' text stays text. The classes keep a notebook from reading it as mathematics between two $."""
    cells = table.to_html(
        max_rows=_MOST_ROWS, max_cols=_MOST_COLUMNS, float_format="{:,.2f}".format, na_rep="", escape=True
    )
    lines = [f"Warning: {warning}" for warning in warnings[:_MOST_WARNINGS]]
    lines += [f"and {len(warnings) - len(lines):,} more"] * (len(warnings) > len(lines))
    below = "".join(f"<p>{escape(line)}</p>" for line in lines)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{escape(title)}</b></p>{cells}{below}</div>'
