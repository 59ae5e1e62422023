"""The biting scenario: the mean of the scenarios around a VaR, scaled until it loses that VaR."""

from __future__ import annotations

import glob
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from riskcl.analysis.effects import column_effects
from riskcl.analysis.run import BLOCK_CELLS, Run
from riskcl.analysis.selection import around_var, group_row
from riskcl.analysis.sums import ranked_rows
from riskcl.arrays import Floats
from riskcl.config.toml import toml_text
from riskcl.errors import InputError
from riskcl.io.results.outputs import writing
from riskcl.market.factors import CREDIT, CURVE_KINDS, kind_of, name_of
from riskcl.market.market import Market
from riskcl.pricing.outputs import NOTHING, Wanted
from riskcl.risk.measures import percent, tail_length

_STEP, _STEPS = 1.25, 24  # the scale is sought as far as 200 times
_USUAL_SCALES = 2 / 3, 3 / 2


class NoBitingScenario(InputError):
    pass


def biting_scenario(
    run: Run, confidence: float | None, group: str, window: int | None, output: Path | None = None
) -> pd.DataFrame:
    if output and output.suffix.lower() != ".toml":
        raise InputError(f"{output}: end the name in .toml, since it is a job's config")
    confidence, window = around_var(run, "biting scenario", confidence, window)
    rank, row, model = tail_length(run.count, confidence, run.tail_rule), group_row(run, group), run.model
    ((scenarios, pnl),) = ranked_rows(run, np.array([row]), rank + window)
    near, value_at_risk = np.sort(scenarios[max(rank - 1 - window, 0) :]), 0.0 - float(pnl[rank - 1])
    parts = np.array_split(near, min(len(near) * len(model.columns) // BLOCK_CELLS + 1, len(near)))
    is_factor = np.array([factor is not None for factor in model.layout.factors], bool)
    mean = np.where(is_factor, sum(run.shock_values(part).sum(axis=0) for part in parts) / len(near), 0)
    lowest = np.array([model.market.lowest_shock(column) for column in model.columns])
    wanted = Wanted(groups=np.array([row]) if row < run.group_count else NOTHING)

    def scaled(scale: float) -> Floats:
        return np.maximum(scale * mean, lowest)[None]

    scale = _root(cache(lambda at: run.pricer.reduce(scaled(at), wanted).sums[0, 0] + value_at_risk))
    if scale is None:
        raise NoBitingScenario(
            f"{run.file.path}: no multiple of the mean of the scenarios around the VaR of {group} loses that"
            " VaR, so there is no biting scenario. They may lose through defaults, or through opposite moves;"
            " see `riskcl tail`"
        )
    instruments = run.groups.instruments_in(row)
    (effects,) = column_effects(run, scaled(scale), instruments)
    columns = {"mean": mean, "shock": scaled(scale)[0], "effect": effects}
    table = pd.DataFrame(columns, pd.Index(model.columns, name="factor"))[is_factor]
    table = table.sort_values("effect", key=lambda effect: -effect.abs(), kind="stable")
    warnings = []
    if np.isin(run.dependents.get(CREDIT, []), instruments).any():
        warnings.append("a stress holds no default or migration, so market moves alone make up the whole VaR")
    if not _USUAL_SCALES[0] <= scale <= _USUAL_SCALES[1]:
        warnings.append(
            f"the mean had to be scaled by {scale:.3g}, so the biting scenario is unlike those around the"
            " VaR; see `riskcl tail`"
        )
    table.attrs = {
        "confidence": confidence,
        "group": group,
        "window": window,
        "value_at_risk": value_at_risk,
        "scale": scale,
        "warnings": warnings,
    }
    if output:
        _write_job(run, table, output)
    return table


def _root(excess: Callable[[float], float]) -> float | None:
    """Near one. Steps are small, since a far larger shock may have no price."""
    from scipy.optimize import brentq

    if not excess(1.0):
        return 1.0
    up, down = _STEP ** np.arange(1, _STEPS + 1), np.append(_STEP ** -np.arange(1, _STEPS), 0)
    for scales in (up, down) if excess(1.0) > 0 else (down, up):
        for last, scale in zip([1.0, *scales], scales, strict=False):
            if excess(scale) * excess(1.0) <= 0:
                return float(brentq(excess, last, scale, xtol=1e-12, disp=False))
    return None


def _write_job(run: Run, biting: pd.DataFrame, path: Path) -> None:
    """The run's own job, with this stress as its only scenario."""
    market, keys, attrs = run.model.market, run.originals.keys_from(path.parent), biting.attrs
    rules = {name: market.shock_rules.of(name) for name in map(name_of, biting.index)}
    stress = {
        glob.escape(column): _written(column, shock, market) for column, shock in biting["shock"].items()
    }
    keys["scenarios"] = {
        "source": "stress",
        "trusted": ["*"],
        **{key: keys["scenarios"][key] for key in ("ignore", "shocks_from") if key in keys["scenarios"]},
        "factors": {
            name: {"shocks": "relative", "shift": f"{1e4 * rule.shift:.12g}bp"}
            if rule.is_relative
            else {"shocks": "absolute"}
            for name, rule in rules.items()
            if not market.shock_rules.is_ordinary(name)
        },
        "stresses": {f"biting {percent(attrs['confidence'])}": stress},
    }
    keys["scenarios"] = {key: value for key, value in keys["scenarios"].items() if value}
    # It must neither replace the run's results nor wait for its cluster.
    results = path.with_suffix(".h5")
    if results.resolve() == run.file.path.resolve():
        results = results.with_stem(f"{results.stem}-biting")
    keys["output"] = keys.get("output", {}) | {"file": results.name}
    keys["compute"] = {"precision": run.facts["precision"]}
    if keys.pop("credit", None):  # which made `issuer` a label
        keys["portfolio"]["labels"] = list(run.model.labels)
    with writing(path, run.file) as file:
        file.write(toml_text(keys).encode())


def _written(column: str, shock: float, market: Market) -> Any:
    """With its unit, since a job refuses a large bare number as a likely percentage."""
    kind = kind_of(name_of(column))
    if market.shock_rules.of(column).is_relative or kind == "vol":
        return f"{100 * shock:.12g}%"
    return f"{1e4 * shock:.12g}bp" if kind in CURVE_KINDS else shock
