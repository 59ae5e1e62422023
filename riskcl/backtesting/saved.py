"""The finished dates of an unfinished backtest."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from riskcl.backtesting.dated_job import DateResult
from riskcl.io.results.checkpoint import partial_path
from riskcl.io.results.journal import Journal, Record

_FIGURES, _WARNING = ("measures", "pnl"), "warning "


class SavedDates:
    """Holds the lock on an output until `close`. With no output, nothing is saved.

    The journal's first record is the fingerprint, and each other one is a date.
    """

    def __init__(self, output: Path | None) -> None:
        self._journal = Journal(partial_path(output).with_suffix(".journal"), output) if output else None
        self.lock_problem = self._journal.lock_problem if self._journal else ""
        first, *others = (self._journal.read() if self._journal else []) or [Record({}, {})]
        self._fingerprint = first.facts.get("fingerprint", {})
        self.results = {record.facts.pop("date"): _result(record) for record in others}

    @property
    def devices(self) -> set[str]:
        return {result.device for result in self.results.values()}

    def changes(self, fingerprint: dict[str, Any]) -> list[str]:
        return [part for part in fingerprint if self._fingerprint.get(part) != fingerprint[part]]

    def start(self, fingerprint: dict[str, Any], devices: Collection[str], fresh: bool) -> str:
        """Keep an interrupted backtest's dates if they are this one's. Gives the reason for dropping them."""
        changed = self.changes(fingerprint) or ["device"] * self.devices.isdisjoint(devices)
        if self.results and not (fresh or changed):
            return ""
        reason = "as asked" if fresh else f"since the interrupted run differs in: {', '.join(changed)}"
        if not self._fingerprint:
            reason = "since the interrupted run's journal is damaged"
        reason = reason if self.results else ""
        self.results = {}
        if self._journal:
            self._journal.clear()
            self._journal.add(Record({"fingerprint": fingerprint}, {}))
        return reason

    def add(self, date: str, result: DateResult) -> None:
        self.results[date] = result
        if self._journal:
            facts = {"problem": result.problem, "warnings": result.warnings, "device": result.device}
            arrays = {name: figures for name in _FIGURES if (figures := getattr(result, name)) is not None}
            arrays |= {_WARNING + what: instruments for what, instruments in result.flagged.items()}
            self._journal.add(Record({"date": date, **facts}, arrays))

    def discard(self) -> None:
        self.results = {}

    def close(self) -> None:
        if self._journal:
            self._journal.close(remove=not self.results)


def _result(record: Record) -> DateResult:
    arrays = dict(record.arrays)
    measures, pnl = (arrays.pop(name, None) for name in _FIGURES)
    flagged = {name.removeprefix(_WARNING): instruments for name, instruments in arrays.items()}
    return DateResult(measures=measures, pnl=pnl, flagged=flagged, **record.facts)
