"""The batch run and its results, and what runs over a history."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskcl.config.extends import merged_keys, read_layers
from riskcl.scheduler.cluster.processes import local_cluster_for, workers_by_cores
from riskcl.timing import Timings

if TYPE_CHECKING:
    import pandas as pd

    from riskcl.backtesting.findings import Backtest
    from riskcl.backtesting.schedule import Day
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
    compute = _compute_keys(path, workers=workers, device=device, scheduler=scheduler)
    overrides = {"compute": compute, "output": {"file": output and Path(output).absolute()}}
    # The cluster starts first, so that its imports run beside the driver's.
    with local_cluster_for(compute, needed=client is None) as cluster:
        with timings.stage("import"):
            from riskcl.config.root import load_config
            from riskcl.exposure.sources import is_on_paths
            from riskcl.io.scenarios.stored_scenarios import flush_open_files
            from riskcl.scheduler.batch import Request, run_batch

        with timings.stage("read"):
            loaded = load_config(path, overrides)
            flush_open_files(loaded.inputs)  # before they are hashed
        report = Path(performance_report) if performance_report else None
        request = Request(loaded, cluster, client, fresh, report, strict)
        if is_on_paths(loaded):
            if cluster:
                cluster.workers.run_early("riskcl.scheduler.path_tasks")
            with timings.stage("import"):
                from riskcl.scheduler.paths import run_paths
            run_paths(request, timings)
        else:
            run_batch(request, timings)
    return open_results(loaded.output.file), timings


def _compute_keys(config: Path, **given: object) -> dict[str, Any]:
    written = merged_keys(read_layers(config)).get("compute")
    own = {key: value for key, value in given.items() if value is not None}
    return (written if isinstance(written, dict) else {}) | own


def backtest(
    config: PathName,
    *,
    start: Day,
    end: Day,
    output: PathName | Sequence[PathName] | None = None,
    pnl: PathName | pd.DataFrame | pd.Series | None = None,
    move: int | str | None = None,
    workers: int | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    client: Any = None,
    strict: bool = False,
) -> Backtest:
    """Run a job on each date of its history, as `riskcl backtest` does.

    Gives the table, as a DataFrame that also has `statistics`, `exceptions`, `missing` and `warnings`.
    Without an `output` it writes nothing, and so cannot resume.
    """
    path, named = Path(config), [output] if isinstance(output, str | os.PathLike) else output or ()
    compute = _compute_keys(path, workers=workers, device=device, scheduler=scheduler)
    with local_cluster_for({"workers": workers_by_cores()} | compute, needed=client is None) as cluster:
        if cluster:
            cluster.workers.run_early("riskcl.scheduler.date_tasks")
        from riskcl.backtesting.loading import load_study
        from riskcl.backtesting.schedule import day_of
        from riskcl.backtesting.writing import destinations
        from riskcl.config.root import load_config
        from riskcl.io.hashes import InputFiles
        from riskcl.scheduler.backtest import run_backtest
        from riskcl.scheduler.batch import Request

        loaded = load_config(path, {"compute": compute})
        own_pnl = Path(pnl) if isinstance(pnl, str | os.PathLike) else pnl
        outputs = destinations(list(map(Path, named)), loaded, own_pnl if isinstance(own_pnl, Path) else None)
        inputs = InputFiles(loaded.inputs, path.parent)
        study = load_study(loaded, day_of("start", start), day_of("end", end), own_pnl, move)
        return run_backtest(Request(loaded, cluster, client, fresh, None, strict), study, inputs, outputs)


def worst_windows(
    config: PathName,
    *,
    length: int | str,
    measure: str = "value_at_risk",
    confidence: float | None = None,
    group: str = "total",
    start: Day | None = None,
    end: Day | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Every window of the history of so many moves, or of a period, with today's book's worst first.

    `measure` may also be "expected_shortfall". The default confidence is the job's highest.
    """
    from riskcl.backtesting.schedule import day_of
    from riskcl.backtesting.worst_window import ranked_windows
    from riskcl.config.root import load_config

    loaded = load_config(Path(config), {"compute": {"device": device}})
    first = None if start is None else day_of("start", start)
    last = None if end is None else day_of("end", end)
    return ranked_windows(loaded, length, measure, confidence, group, first, last)


def open_results(path: PathName, *, device: str | None = None) -> Results:
    """Open the results file of a finished run. Analyses reprice on `device`, or else the run's own kind."""
    from riskcl.results import Results

    return Results(path, device)
