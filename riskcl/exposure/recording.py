"""The results file of a job on paths."""

from __future__ import annotations

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from riskcl.arrays import Array
from riskcl.exposure.loading import PathJob, last_times
from riskcl.exposure.outcome import basel_figures, gathered, row_axis, totals
from riskcl.exposure.plan import PathPlan
from riskcl.exposure.problem import Figures
from riskcl.exposure.repricing import Repricing, verdicts
from riskcl.io.results import FORMAT_VERSION
from riskcl.io.results.datasets import put, put_axis, put_json
from riskcl.io.results.flows import write_flows
from riskcl.io.results.integrity import write_manifest
from riskcl.io.results.model import Model, write_model
from riskcl.io.results.reader import PATHS
from riskcl.io.results.skeleton import editing
from riskcl.io.spool import drafting
from riskcl.job.recording import run_attributes
from riskcl.market.shocks import ShockLayout
from riskcl.paths.sources.drawn import DrawnPaths

_ON_EVERY_PATH = ("value", "netting_set_value", "collateral")


@dataclass(frozen=True)
class PathOutcome:
    axes: dict[str, Array | list[str]]
    datasets: dict[str, tuple[Array, Sequence[str]]]  # each with its axes
    notes: list[str]
    warnings: list[str]


def outcome_of(job: PathJob, plan: PathPlan, tiles: Sequence[Figures]) -> PathOutcome:
    paths, book, netting, groups = job.paths, job.portfolio.book, job.problem.netting, job.groups
    [repricing] = (tile for tile in plan.tiles if isinstance(tile, Repricing))
    axes: dict[str, Any] = {
        "instrument": list(book.ids),
        "scenario": np.arange(paths.count) if paths.labels is None else paths.labels,
        "date": paths.dates.astype(str).tolist(),
        "confidence": np.array(job.config.output.confidence),
        "repriced": list(repricing.names),
        "group": list(groups.names),
        "cube_instrument": [book.ids[at] for at in job.cube.tolist()],
    }
    if netting:
        axes |= {"netting_set": netting.netting_set, "counterparty": netting.parties[0]}
        axes["cube_netting_set"] = netting.netting_set[plan.cube_sets]
    lengths = {name: len(each) + (name == "group") for name, each in axes.items()}
    whole, base_values = gathered(tiles, lengths), book.base_values()
    datasets: dict[str, tuple[Array, Sequence[str]]] = {"base_value": (base_values, ["instrument"])}
    if netting:
        datasets |= {name: (figure, []) for name, figure in totals(whole, paths.count).items()}
        for name, figures in basel_figures(
            whole["expected_exposure"], last_times(book), job.problem.set_of, paths
        ).items():
            whole |= {name: figures, f"counterparty_{name}": np.bincount(netting.parties[1], figures)}
        whole["netting_set_base_value"] = np.bincount(job.problem.set_of, base_values, len(netting))
        whole["netting_set_counterparty"] = netting.counterparty
    for name, rows in whole.items():
        own = [row_axis(name), "date", "scenario" if name in _ON_EVERY_PATH else "confidence"][: rows.ndim]
        if own[0] == "group":  # its last row is the total
            datasets[name.removeprefix("group_")], rows = (rows[-1], own[1:]), rows[:-1]
        datasets[name] = rows, own
    described = {
        "parent": groups.parents,
        "label": groups.labels,
        "base_value": groups.sums(base_values)[:-1],
    }
    datasets |= {f"group_{name}": (each, ["group"]) for name, each in described.items()}  # type: ignore[misc]
    notes, warnings = verdicts(repricing.names, whole["repricing"], whole["repricing_error"], paths)
    return PathOutcome(
        {name: each for name, each in axes.items() if len(each)},
        {name: (rows, own) for name, (rows, own) in datasets.items() if all(len(axes[axis]) for axis in own)},
        [*paths.notes, *notes],
        [*job.warnings, *warnings],
    )


def write_results(
    output: Path, job: PathJob, outcome: PathOutcome, hashes: Mapping[str, str], devices: Collection[str]
) -> None:
    """The file appears whole, or not at all."""
    paths, portfolio, netting = job.paths, job.portfolio, job.problem.netting
    lists = {
        "unshocked": job.unshocked,
        "notes": outcome.notes,
        "warnings": outcome.warnings,
        "devices": sorted(devices),
    }
    description: dict[str, Any] = {
        "currencies": dict(paths.currencies),
        "netting": netting and {name: np.asarray(each).tolist() for name, each in vars(netting).items()},
        "fits": [
            {
                "name": fit.model.name,
                "days": fit.days.tolist(),
                "quoted": fit.quoted.tolist(),
                "fitted": fit.fitted.tolist(),
                "volatilities": fit.model.volatilities,
            }
            for fit in job.fits
        ],
    }
    if isinstance(paths, DrawnPaths):
        description["drawn"] = {
            "seed": paths.seed,
            "models": [asdict(model) for model in paths.models.models],
            "correlation": paths.models.correlation.tolist(),
            "fixed_pairs": paths.fixed_pairs,
            "unshocked": job.config.scenarios.unshocked,
        }
    with drafting(output) as draft, editing(draft.path, afresh=True) as file:
        file.attrs.update(
            run_attributes(job.config, hashes), format_version=FORMAT_VERSION, ignored="[]", lent="{}"
        )
        file.attrs.update({name: json.dumps(each) for name, each in lists.items()})
        for name, axis in outcome.axes.items():
            put_axis(file, name, axis)
        for name, (rows, axes) in outcome.datasets.items():
            put(file, name, rows, axes)
        write_model(file, Model(portfolio.book, portfolio.labels, paths.market, [], ShockLayout([]), None))
        write_flows(file, portfolio.contracts)
        put_json(file, PATHS, description)
        write_manifest(file)
