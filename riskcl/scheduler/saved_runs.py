"""Runs whose finished tiles are kept whole in a journal: a backtest, and a job on paths."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from riskcl.errors import InputError, RunError
from riskcl.io.hashes import InputFiles
from riskcl.io.results.saved import SavedTasks
from riskcl.pricing.outputs import Wanted
from riskcl.scheduler.batch import KEPT, Request, joined
from riskcl.scheduler.cluster.connection import reported
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.graph import Packed
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import Tile
from riskcl.timing import Timings


@contextmanager
def keeping(saved: SavedTasks, inputs: InputFiles, can_resume: bool = True) -> Iterator[None]:
    """Around a run and its writing. If it fails, it keeps any tiles that can be of use, and says so."""
    with closing(saved):
        try:
            yield
        except (KeyboardInterrupt, InputError, RunError, OSError) as error:
            if inputs.changed():
                saved.discard()
            is_kept = can_resume and saved.records
            if isinstance(error, RunError | OSError):
                raise RunError(f"{error}\n{KEPT}" if is_kept else str(error)) from None
            if is_kept and isinstance(error, KeyboardInterrupt):
                error.add_note(KEPT)
            raise
        saved.discard()


def price_unsaved(
    request: Request,
    saved: SavedTasks,
    fingerprint: dict[str, Any],
    pack: Callable[[Path | None], Packed],
    tiles: Mapping[str, Tile],
    accept: Callable[[str, Any], None],
    valuations: int,
    timings: Timings | None = None,
) -> None:
    """`accept` must add each tile to `saved`, by its name. A tile of length one has so many `valuations`."""
    timings, names = timings or Timings(), {tile.number: name for name, tile in tiles.items()}
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress()))
        if saved.lock_problem:
            progress.say(f"warning: the output cannot be locked ({saved.lock_problem})")
        roster, devices = stack.enter_context(joined(request, progress, timings)), saved.devices
        if devices and not (request.fresh or saved.changes(fingerprint)):
            with timings.stage("cluster"):
                devices = roster.device_kinds(devices)
        if reason := saved.start(fingerprint, devices, request.fresh):
            progress.say(f"Starting afresh, {reason}")
        missing = [tile for name, tile in tiles.items() if name not in saved.records]
        if kept := len(tiles) - len(missing):
            progress.say(f"Resuming: kept {kept:,} of {len(tiles):,} {saved.NOUN}s")
        packed = stack.enter_context(
            closing(pack(request.config.output.file.parent if roster.pool else None))
        )
        with timings.stage("cluster"):
            roster.wait_for_own_workers(everyone=False)
        whole = sum(map(len, tiles.values()))
        progress.begin(whole, whole - sum(map(len, missing)), valuations)
        with (
            timings.stage("price"),
            closing(Driver(packed, roster, progress)) as driver,
            reported(roster.caller.client, request.performance_report, progress),
        ):
            driver.price(missing, Wanted(), lambda tile, result: accept(names[tile.number], result))
        if roster.pool:
            roster.pool.kill()  # now, so that they release their devices while the files are written
