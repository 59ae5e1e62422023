"""A job on paths, from a config to its results file."""

from __future__ import annotations

from functools import partial

from riskcl.errors import InputError, refuse_warnings
from riskcl.exposure.loading import load_path_job
from riskcl.exposure.plan import plan_paths
from riskcl.exposure.recording import outcome_of, write_results
from riskcl.io.hashes import InputFiles
from riskcl.io.results.journal import Record
from riskcl.io.results.saved import SavedTasks
from riskcl.job.destinations import check_destinations, free_disk
from riskcl.job.fingerprint import input_fingerprint
from riskcl.scheduler.batch import Request, claimed
from riskcl.scheduler.path_tasks import PackedPaths, PricedPaths, import_early, tiles_of
from riskcl.scheduler.saved_runs import keeping, price_unsaved
from riskcl.timing import Timings

_TILES_EACH = 5  # at least, or a further worker would start too late to help


def run_paths(request: Request, timings: Timings) -> None:
    config, output = request.config, request.config.output.file
    inputs = InputFiles(config.inputs, config.path.parent)
    check_destinations(config, request.performance_report)
    if request.cluster:
        request.cluster.workers.run_early(import_early.__module__, import_early.__name__)
    job = load_path_job(config, timings)
    if request.strict:
        refuse_warnings(job.warnings)
    plan = plan_paths(job)
    saved, tiles = claimed(output, SavedTasks), tiles_of(job, plan)
    if request.cluster:  # laying out a tile takes the host longer than pricing it takes a GPU
        request.cluster.workers.share_gpus(len(tiles) // _TILES_EACH, plan.worker_memory)

    def accept(name: str, priced: PricedPaths) -> None:
        saved.add(name, Record({"device": priced.device}, priced.figures))
        timings.add(priced.seconds)

    with keeping(saved, inputs):
        free_disk(output, plan.disk)
        with timings.stage("read"):
            hashes = inputs.hashes()
            inputs.require_unchanged()  # or the saved tiles would not be those of these hashes
        own = input_fingerprint(config, hashes, {"file"}) | {"the plan": repr(list(map(len, tiles.values())))}
        valuations = job.paths.count * (len(job.paths.days) - 1)
        try:
            price_unsaved(
                request, saved, own, partial(PackedPaths, job, plan), tiles, accept, valuations, timings
            )
        except InputError:
            saved.discard()  # the inputs must change, so this work can never be resumed
            raise
        with timings.stage("merge"):
            outcome = outcome_of(job, plan, [saved.records[name].arrays for name in tiles])
        if request.strict:
            refuse_warnings(outcome.warnings)
        with timings.stage("write"):
            inputs.require_unchanged()
            write_results(output, job, outcome, hashes, saved.devices)
