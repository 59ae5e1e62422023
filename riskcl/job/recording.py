"""Everything in a results file that tiles do not fill."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from riskcl import __version__
from riskcl.arrays import Array, Floats, Ints
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.io.results.datasets import attach, put, put_axis
from riskcl.io.results.integrity import write_manifest
from riskcl.io.results.model import Model, write_model
from riskcl.io.results.skeleton import editing
from riskcl.job.loading import Job
from riskcl.scenarios.monte_carlo import DrawnScenarios


@dataclass(frozen=True)
class Outcome:
    """What is known only once every tile is in. Measures have a row for each group, and then the total."""

    value_at_risk: Floats
    expected_shortfall: Floats
    warnings: list[str]
    kept_scenarios: Ints  # whose shocks the file holds, ascending
    kept_shocks: Array | None


def write_description(checkpoint: Checkpoint, job: Job, input_hashes: Mapping[str, str]) -> None:
    """What is known before pricing. Workers may write tiles meanwhile."""
    book, groups, scenarios, config = job.portfolio.book, job.groups, job.scenarios, job.config
    generator = scenarios.generator if isinstance(scenarios, DrawnScenarios) else None
    model = Model(book, job.portfolio.labels, job.market, scenarios.columns, job.coverage.layout, generator)
    with editing(checkpoint.path) as file:
        file.attrs.update(
            format_version=model.format_version,
            riskcl_version=__version__,
            config=config.text,
            config_path=str(config.path.absolute()),
            input_hashes=json.dumps(input_hashes),
            valuation_date=str(config.valuation_date),
            currency=config.currency,
            precision=config.compute.precision,
            shared_nodes=int(config.compute.shared_nodes),
            tail_rule=config.output.tail_rule,
            group_by=json.dumps(config.output.group_by),
            ignored=json.dumps(job.coverage.ignored),
            unshocked=json.dumps(job.coverage.unshocked),
            lent=json.dumps(job.coverage.layout.lent),
            notes=json.dumps(scenarios.notes),
        )
        put_axis(file, "instrument", list(book.ids))
        put_axis(
            file, "scenario", np.arange(scenarios.count) if scenarios.labels is None else scenarios.labels
        )
        base_values = book.base_values()
        put(file, "base_value", base_values, ["instrument"])
        attach(file["total_pnl"], ["scenario"])
        if len(groups):
            put_axis(file, "group", list(groups.names))
            put(file, "group_parent", groups.parents, ["group"])
            put(file, "group_label", groups.labels, ["group"])
            put(file, "group_base_value", groups.sums(base_values)[:-1], ["group"])
            attach(file["group_pnl"], ["group", "scenario"])
        if 0 < len(job.cube) < len(book):
            put_axis(file, "cube_instrument", [book.ids[index] for index in job.cube.tolist()])
        if len(job.cube):
            attach(
                file["pnl"], ["cube_instrument" if "cube_instrument" in file else "instrument", "scenario"]
            )
        write_model(file, model)


def write_outcome(checkpoint: Checkpoint, job: Job, outcome: Outcome) -> None:
    tiling = checkpoint.blocks.places.tiling
    with editing(checkpoint.path) as file:
        file.attrs.update(
            devices=json.dumps(sorted(checkpoint.devices)), warnings=json.dumps(outcome.warnings)
        )
        put(file, "worst_pnl", checkpoint.worst, ["instrument"])
        if not job.scenarios.is_stress:
            put_axis(file, "confidence", np.array(job.config.output.confidence))
            for name in ("value_at_risk", "expected_shortfall"):
                put(file, name, getattr(outcome, name)[-1], ["confidence"])
                if len(job.groups):
                    put(file, f"group_{name}", getattr(outcome, name)[:-1], ["group", "confidence"])
        checksums = np.array([checkpoint.checksums[tile] for tile in range(len(tiling))], np.uint64)
        put(file, "model/tile_checksums", checksums).attrs["tile_width"] = tiling.width
        if outcome.kept_shocks is not None:
            put(file, "model/kept_scenarios", outcome.kept_scenarios)
            put(file, "model/kept_shocks", outcome.kept_shocks)
        write_manifest(file)
