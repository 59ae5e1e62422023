"""DataFrames on their way out."""

from __future__ import annotations

import pandas as pd


def flattened(frame: pd.DataFrame) -> pd.DataFrame:
    """With the index as columns, and distinct names: a user's group may be called `scenario`."""
    frame, names = frame.reset_index(allow_duplicates=True), dict[str, None]()
    for name in map(str, frame.columns):
        while name in names:
            name += "_"
        names[name] = None
    return frame.set_axis(list(names), axis=1)
