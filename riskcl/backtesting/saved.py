"""The finished dates of an unfinished backtest."""

from __future__ import annotations

from riskcl.backtesting.dated_job import DateResult
from riskcl.io.results.journal import Record
from riskcl.io.results.saved import SavedTasks

_FIGURES, _WARNING = ("measures", "pnl"), "warning "


class SavedDates(SavedTasks):
    NOUN = "date"

    @property
    def results(self) -> dict[str, DateResult]:
        return {date: _result(record) for date, record in self.records.items()}

    def add_date(self, date: str, result: DateResult) -> None:
        facts = {"problem": result.problem, "warnings": result.warnings, "device": result.device}
        arrays = {name: figures for name in _FIGURES if (figures := getattr(result, name)) is not None}
        arrays |= {_WARNING + what: instruments for what, instruments in result.flagged.items()}
        self.add(date, Record(facts, arrays))


def _result(record: Record) -> DateResult:
    arrays = dict(record.arrays)
    measures, pnl = (arrays.pop(name, None) for name in _FIGURES)
    flagged = {name.removeprefix(_WARNING): instruments for name, instruments in arrays.items()}
    return DateResult(measures=measures, pnl=pnl, flagged=flagged, **record.facts)
