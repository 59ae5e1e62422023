"""The finished tasks of an unfinished run, where a journal holds them whole."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import Path
from typing import Any

from riskcl.io.results.checkpoint import partial_path
from riskcl.io.results.journal import Journal, Record


class SavedTasks:
    """Holds the lock on an output until `close`. With no output, nothing is saved.

    The journal's first record is the fingerprint. Each other one is a task, and names its `device`.
    """

    NOUN = "tile"  # what a task is called

    def __init__(self, output: Path | None) -> None:
        self._journal = Journal(partial_path(output).with_suffix(".journal"), output) if output else None
        self.lock_problem = self._journal.lock_problem if self._journal else ""
        first, *others = (self._journal.read() if self._journal else []) or [Record({}, {})]
        self._fingerprint = first.facts.get("fingerprint", {})
        self.records = {record.facts.pop(self.NOUN): record for record in others if self.NOUN in record.facts}

    @property
    def devices(self) -> set[str]:
        return {record.facts["device"] for record in self.records.values()}

    def changes(self, fingerprint: dict[str, Any]) -> list[str]:
        return [part for part in fingerprint if self._fingerprint.get(part) != fingerprint[part]]

    def start(self, fingerprint: dict[str, Any], devices: Collection[str], fresh: bool) -> str:
        """Keep an interrupted run's tasks if they are this one's. Gives the reason for dropping them."""
        changed = self.changes(fingerprint) or ["device"] * self.devices.isdisjoint(devices)
        if self.records and not (fresh or changed):
            return ""
        reason = "as asked" if fresh else f"since the interrupted run differs in: {', '.join(changed)}"
        if not self._fingerprint:
            reason = "since the interrupted run's journal is damaged"
        reason = reason if self.records else ""
        self.records = {}
        if self._journal:
            self._journal.clear()
            self._journal.add(Record({"fingerprint": fingerprint}, {}))
        return reason

    def add(self, task: str, record: Record) -> None:
        self.records[task] = record
        if self._journal:
            self._journal.add(Record({self.NOUN: task, **record.facts}, record.arrays))

    def discard(self) -> None:
        self.records = {}

    def close(self) -> None:
        if self._journal:
            self._journal.close(remove=not self.records)
