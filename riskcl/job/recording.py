"""Everything in a results file that tiles do not fill."""

from __future__ import annotations

import json
from collections.abc import Mapping

import numpy as np

from riskcl import __version__
from riskcl.config.root import Config
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.io.results.datasets import attach, put, put_axis
from riskcl.io.results.flows import write_flows
from riskcl.io.results.integrity import write_manifest
from riskcl.io.results.model import Model, write_model
from riskcl.io.results.skeleton import editing
from riskcl.io.results.tiled import GROUP_SUMS, PART_CHECKSUMS, ROW_CHECKSUMS, TILE_CHECKSUMS
from riskcl.job.loading import Job
from riskcl.job.outcome import Outcome
from riskcl.job.plan import Plan
from riskcl.scenarios.monte_carlo import DrawnScenarios


def run_attributes(config: Config, input_hashes: Mapping[str, str]) -> dict[str, object]:
    """Those that every results file has."""
    output = config.output
    return {
        "riskcl_version": __version__,
        "config": config.text,
        "config_path": str(config.path.absolute()),
        "input_hashes": json.dumps(input_hashes),
        "valuation_date": str(config.valuation_date),
        "currency": config.currency,
        "precision": config.compute.precision,
        "shared_nodes": int(config.compute.shared_nodes),
        "tail_rule": output.tail_rule,
        "group_by": json.dumps(output.group_by),
        "also_by": json.dumps(output.also_by),
    }


def write_description(checkpoint: Checkpoint, job: Job, plan: Plan, input_hashes: Mapping[str, str]) -> None:
    """What is known before pricing. Workers may write tiles meanwhile."""
    book, groups, scenarios, config = job.portfolio.book, job.groups, job.scenarios, job.config
    generator = scenarios.generator if isinstance(scenarios, DrawnScenarios) else None
    model = Model(book, job.portfolio.labels, job.market, scenarios.columns, job.coverage.layout, generator)
    output, horizon = config.output, job.portfolio.horizon
    # A reader of format 1 would look for group_pnl, sum the wrong groups, take another rank, or
    # miss the P&L of time.
    is_new = (output.keep == "measures" and len(groups)) or bool(output.also_by) or output.tail_rule == "ore"
    with editing(checkpoint.path) as file:
        file.attrs.update(
            run_attributes(config, input_hashes),
            format_version=max(model.format_version, 2 if is_new or horizon else 1),
            keep=output.keep,
            modules=json.dumps(output.modules),
            ignored=json.dumps(job.coverage.ignored),
            unshocked=json.dumps(job.coverage.unshocked),
            lent=json.dumps(job.coverage.layout.lent),
            notes=json.dumps(scenarios.notes),
        )
        if config.horizon and horizon:
            file.attrs.update(
                horizon=config.horizon.period, horizon_date=str(horizon.date), horizon_curves=horizon.curves
            )
        if issuers := book.held_issuers():
            file.attrs["issuers"] = len(issuers)
        put_axis(file, "instrument", list(book.ids))
        put_axis(
            file, "scenario", np.arange(scenarios.count) if scenarios.labels is None else scenarios.labels
        )
        base_values = book.base_values()
        put(file, "base_value", base_values, ["instrument"])
        if horizon:
            put(file, "time_pnl", book.time_pnl(), ["instrument"])
        attach(file["total_pnl"], ["scenario"])
        if len(groups):
            put_axis(file, "group", list(groups.names))
            put(file, "group_parent", groups.parents, ["group"])
            put(file, "group_label", groups.labels, ["group"])
            put(file, "group_base_value", groups.sums(base_values)[:-1], ["group"])
            if output.keep == "pnl":
                attach(file["group_pnl"], ["group", "scenario"])
            elif scenarios.is_stress:
                file.move(*GROUP_SUMS)
        if 0 < len(job.cube) < len(book):
            put_axis(file, "cube_instrument", [book.ids[index] for index in job.cube.tolist()])
        if len(job.cube):
            attach(
                file["pnl"], ["cube_instrument" if "cube_instrument" in file else "instrument", "scenario"]
            )
        write_model(file, model)
        write_flows(file, job.portfolio.contracts)
        if plan.shards > 1:
            put(file, "model/shard", plan.shard)


def write_outcome(checkpoint: Checkpoint, job: Job, outcome: Outcome) -> None:
    tiling = checkpoint.blocks.contents.tiling
    with editing(checkpoint.path) as file:
        file.attrs.update(
            devices=json.dumps(sorted(checkpoint.devices)), warnings=json.dumps(outcome.warnings)
        )
        put(file, "worst_pnl", checkpoint.worst, ["instrument"])
        if not job.scenarios.is_stress:
            put_axis(file, "confidence", np.array(job.config.output.confidence))
            for name, figures in outcome.measures.items():
                put(file, name, figures[-1], ["confidence"])
                if len(job.groups):
                    put(file, f"group_{name}", figures[:-1], ["group", "confidence"])
        if outside := outcome.outside:
            put_axis(file, "proxy", outside.ids)
            put(file, "proxy_factor_outside", outside.factors, ["proxy"])
            put(file, "proxy_outside_fit", outside.counts[:-1, 0], ["proxy"])
            put(file, "outside_fit", np.array(outside.counts[-1, 0]))
            if not job.scenarios.is_stress:
                put(file, "proxy_tail_outside_fit", outside.counts[:-1, 1:], ["proxy", "confidence"])
                put(file, "tail_outside_fit", outside.counts[-1, 1:], ["confidence"])
        checksums = np.array([checkpoint.checksums[tile] for tile in range(len(tiling))], np.uint64)
        put(file, TILE_CHECKSUMS, checksums[:, 0]).attrs["tile_width"] = tiling.width
        put(file, PART_CHECKSUMS, checksums[:, 1:])
        put(file, ROW_CHECKSUMS, outcome.row_checksums)
        if outcome.kept_shocks is not None:
            put(file, "model/kept_scenarios", outcome.kept_scenarios)
            put(file, "model/kept_shocks", outcome.kept_shocks)
        write_manifest(file)
