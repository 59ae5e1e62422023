"""A backtest, from a config to its files."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from riskcl.backtesting.findings import Backtest, findings
from riskcl.backtesting.loading import Study
from riskcl.backtesting.saved import SavedDates
from riskcl.backtesting.writing import write_backtest
from riskcl.errors import InputError, RunError, refuse_warnings
from riskcl.io.hashes import InputFiles
from riskcl.job.fingerprint import input_fingerprint
from riskcl.pricing.outputs import Wanted
from riskcl.scheduler.batch import KEPT, Request, joined
from riskcl.scheduler.date_tasks import PackedStudy
from riskcl.scheduler.driver import Driver
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import Tile


def run_backtest(request: Request, study: Study, inputs: InputFiles, outputs: Sequence[Path]) -> Backtest:
    """Finished dates are saved beside the first output, until all the outputs are written."""
    if request.strict:
        refuse_warnings([*study.job.portfolio.warning_lines({}), *study.warnings])
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
    with closing(SavedDates(outputs[0] if outputs else None)) as saved:
        try:
            hashes = inputs.hashes()
            inputs.require_unchanged()  # or the saved dates would not be those of these hashes
            _price(request, study, hashes, saved)
            try:
                inputs.require_unchanged()
                backtest = findings(study, saved.results)
            except (InputError, RunError):
                saved.discard()  # the inputs have changed, or must, so this work can never be resumed
                raise
            backtest.facts |= {"input_hashes": hashes, "outputs": list(map(str, outputs))}
            if request.strict:
                refuse_warnings(backtest.warnings)
            for output in outputs:
                write_backtest(backtest, output)
        except KeyboardInterrupt as error:
            if outputs and saved.results:
                error.add_note(KEPT)
            raise
        except (RunError, OSError) as error:
            raise RunError(f"{error}\n{KEPT}" if outputs and saved.results else str(error)) from None
        saved.discard()
    return backtest


def _price(request: Request, study: Study, hashes: dict[str, str], saved: SavedDates) -> None:
    config, dates = study.job.config, study.schedule.dates.astype(str).tolist()
    moves = repr((study.schedule.sampling.horizon, study.own_pnl is None))
    own = input_fingerprint(config, hashes, {"file"}) | {"the P&L's source or horizon": moves}
    with ExitStack() as stack:
        progress = stack.enter_context(closing(Progress()))
        if saved.lock_problem:
            progress.say(f"warning: the output cannot be locked ({saved.lock_problem})")
        roster = stack.enter_context(joined(request, progress))
        devices = saved.devices
        if devices and not (request.fresh or saved.changes(own)):
            devices = roster.device_kinds(devices)
        if reason := saved.start(own, devices, request.fresh):
            progress.say(f"Starting afresh, {reason}")
        tiles = [Tile(at, at, at + 1) for at, date in enumerate(dates) if date not in saved.results]
        if kept := len(dates) - len(tiles):
            progress.say(f"Resuming: kept {kept:,} of {len(dates):,} dates")
        folder = config.output.file.parent if roster.pool else None
        packed = stack.enter_context(closing(PackedStudy(study, folder)))
        roster.wait_for_own_workers(everyone=False)
        progress.begin(len(dates), kept, len(study.job.portfolio.book) * study.job.scenarios.count)
        with closing(Driver(packed, roster, progress)) as driver:
            driver.price(tiles, Wanted(), lambda tile, result: saved.add(dates[tile.number], result))
        if roster.pool:
            roster.pool.kill()  # now, so that they release their devices while the files are written
