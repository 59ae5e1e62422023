"""Full revaluation of large portfolios under millions of scenarios."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from riskcl.errors import InputError, RunError

if TYPE_CHECKING:
    from riskcl.api import backtest, open_results, run, worst_windows
    from riskcl.engine import Engine
    from riskcl.results import Results

__version__ = "0.2.0"
__all__ = ["Engine", "InputError", "Results", "RunError", "backtest", "open_results", "run", "worst_windows"]

# Imported on first use, so that `riskcl --help` and each worker start quickly.
_HOMES = {"Engine": "engine", "Results": "results"}
_HOMES |= dict.fromkeys(("backtest", "open_results", "run", "worst_windows"), "api")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'riskcl' has no attribute {name!r}")
    return getattr(importlib.import_module(f"riskcl.{_HOMES[name]}"), name)
