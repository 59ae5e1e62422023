"""The batch run, and its results."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskcl.config.toml import read_toml
from riskcl.scheduler.processes import local_cluster_for
from riskcl.timing import Timings

if TYPE_CHECKING:
    from riskcl.results import Results

PathName = str | os.PathLike[str]


def run(
    config: PathName,
    *,
    output: PathName | None = None,
    workers: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    client: Any = None,
    performance_report: PathName | None = None,
    strict: bool = False,
) -> Results:
    """Run a job, as `riskcl run` does. `client` is a Dask client to use in place of a local cluster.

    Raises `InputError` for bad input and `RunError` if the run fails. Either leaves the output as it was.
    With `strict`, a warning counts as bad input.
    """
    return timed_run(config, output, workers, device, scheduler, fresh, performance_report, client, strict)[0]


def timed_run(
    config: PathName,
    output: PathName | None,
    workers: int | None,
    device: str | None,
    scheduler: str | None,
    fresh: bool,
    performance_report: PathName | None,
    client: Any = None,
    strict: bool = False,
) -> tuple[Results, Timings]:
    timings, path = Timings(), Path(config)
    given = {"workers": workers, "device": device, "scheduler": scheduler}
    overrides: dict[str, dict[str, Any]] = {
        "compute": {key: value for key, value in given.items() if value is not None},
        "output": {"file": output and Path(output).absolute()},
    }
    written = read_toml(path)[1].get("compute")
    compute = {**(written if isinstance(written, dict) else {}), **overrides["compute"]}
    # The cluster starts first, so that its imports run beside the driver's.
    with local_cluster_for(compute, needed=client is None) as cluster:
        with timings.stage("import"):
            from riskcl.config.root import load_config
            from riskcl.io.scenarios.stored_scenarios import flush_open_files
            from riskcl.results import Results
            from riskcl.scheduler.batch import Request, run_batch

        with timings.stage("read"):
            loaded = load_config(path, overrides)
            flush_open_files(loaded.inputs)  # before they are hashed
        report = Path(performance_report) if performance_report else None
        run_batch(Request(loaded, cluster, client, fresh, report, strict), timings)
    return Results(loaded.output.file), timings


def open_results(path: PathName, *, device: str | None = None) -> Results:
    """Open the results file of a finished run. Analyses reprice on `device`, or else the run's own kind."""
    from riskcl.results import Results

    return Results(path, device)
