"""A backtest, from a config to its files."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from riskcl.backtesting.findings import Backtest, findings
from riskcl.backtesting.loading import Study
from riskcl.backtesting.saved import SavedDates
from riskcl.backtesting.writing import write_backtest
from riskcl.errors import InputError, RunError, refuse_warnings
from riskcl.io.hashes import InputFiles
from riskcl.job.fingerprint import input_fingerprint
from riskcl.scheduler.batch import Request
from riskcl.scheduler.date_tasks import PackedStudy
from riskcl.scheduler.saved_runs import keeping, price_unsaved
from riskcl.scheduler.tasks import Tile


def run_backtest(request: Request, study: Study, inputs: InputFiles, outputs: Sequence[Path]) -> Backtest:
    """Finished dates are saved beside the first output, until all the outputs are written."""
    if request.strict:
        refuse_warnings([*study.job.portfolio.warning_lines({}), *study.warnings])
    for output in outputs:
        output.parent.mkdir(parents=True, exist_ok=True)
    saved, job = SavedDates(outputs[0] if outputs else None), study.job
    with keeping(saved, inputs, bool(outputs)):
        hashes = inputs.hashes()
        inputs.require_unchanged()  # or the saved dates would not be those of these hashes
        moves = repr((study.schedule.sampling.horizon, study.own_pnl is None))
        own = input_fingerprint(job.config, hashes, {"file"}) | {"the P&L's source or horizon": moves}
        tiles = {str(date): Tile(at, at, at + 1) for at, date in enumerate(study.schedule.dates)}
        valuations = len(job.portfolio.book) * job.scenarios.count
        price_unsaved(request, saved, own, partial(PackedStudy, study), tiles, saved.add_date, valuations)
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
    return backtest
