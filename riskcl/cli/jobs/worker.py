from __future__ import annotations

from contextlib import suppress

import click


@click.command("worker", short_help="Join a Dask cluster with this machine's devices.")
@click.argument("address")
@click.option("--device", default="auto", help="auto, gpu, cpu, or part of a device's name.")
@click.option("--workers", type=click.IntRange(1, 64), help="Default: one for each GPU, else one.")
@click.option(
    "--wait",
    type=click.FloatRange(0, min_open=True),
    default=600,
    show_default=True,
    metavar="SECONDS",
    help="How long to keep trying a scheduler that cannot be reached.",
)
def command(address: str, device: str, workers: int | None, wait: float) -> None:
    """Join a Dask scheduler, with one worker for each device.

    It serves until the scheduler closes or retires it, or until Ctrl-C or SIGTERM.
    """
    from riskcl.scheduler.cluster.processes import WorkerPool

    with suppress(KeyboardInterrupt), WorkerPool(device, "single", workers, wait) as pool:
        pool.join(address)
        pool.wait()
