"""An unfinished results file with its journal: what a run has done so far."""

from __future__ import annotations

import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np

from riskcl.arrays import Array, Ints, in_threads
from riskcl.io import access
from riskcl.io.results.blocks import BlockFile, Contents
from riskcl.io.results.journal import Journal, Record
from riskcl.io.results.skeleton import lay_out
from riskcl.pricing.outputs import Priced
from riskcl.risk.windows import Tally, Windows

_TALLY, _WARNING = "tally ", "warning "  # what the names of their arrays start with


def partial_path(output: Path) -> Path:
    output = output.resolve()
    return output.with_name(f"{output.name}.partial")


class Checkpoint:
    """Holds the lock on an output from its creation until `close`.

    The journal's first record is the job's fingerprint, with any windows. Each other one is a finished tile.
    """

    blocks: BlockFile

    def __init__(self, output: Path, instruments: int) -> None:
        self.output, self.path = output.resolve(), partial_path(output)
        self._journal = Journal(self.path.with_suffix(".journal"), self.output)
        self.lock_problem = self._journal.lock_problem
        records = self._journal.read()
        self._first = records[0] if records and "fingerprint" in records[0].facts else None
        self._saved = records[1:] if self._first else []
        self._has_tiles = bool(self._saved)
        self.checksums: dict[int, Array] = {}  # by finished tile
        self.tallies: dict[int, Tally] = {}
        self.worst = np.full(instruments, np.inf)
        self.warnings: dict[str, Ints] = {}
        self.devices: set[str] = set()

    @property
    def earlier_devices(self) -> set[str]:
        """The kinds of device that an interrupted run used."""
        return {device for record in self._saved for device in record.facts["devices"]}

    @property
    def windows(self) -> Windows | None:
        """Those that the finished tiles were tallied against."""
        return Windows(**self._first.arrays) if self._first and self._first.arrays else None

    def changes(self, fingerprint: dict[str, Any]) -> list[str]:
        """The parts in which an interrupted run's job differs."""
        earlier = self._first.facts["fingerprint"] if self._first else fingerprint
        return [part for part in fingerprint if earlier.get(part) != fingerprint[part]]

    def start(self, fingerprint: dict[str, Any], devices: Collection[str], fresh: bool) -> str:
        """Keep an interrupted run's work if it is this job's. Gives the reason where it is dropped."""
        changed, reason = self.changes(fingerprint), ""
        if self._saved and not changed and self.earlier_devices.isdisjoint(devices):
            changed = ["device"]
        if self._first and fresh:
            reason = "as asked"
        elif changed:
            reason = f"since the interrupted run differs in: {', '.join(changed)}"
        elif self._saved and not self.path.exists():
            reason = f"since {self.path.name} is gone"
        elif self._first is None and self.path.exists() and self.path.stat().st_size:
            reason = "since the interrupted run's journal is damaged or gone"
        if reason or not self._saved:
            # A new file, so that a worker left over from an earlier run cannot write to it.
            self.path.unlink(missing_ok=True)
            self._restart(Record({"fingerprint": fingerprint}, {}))
        os.close(access.open_like(self.path, self.output))
        return reason

    def use_windows(self, windows: Windows) -> None:
        """Tiles that were tallied against others are dropped."""
        assert self._first
        earlier = self.windows
        if not (earlier and (earlier.low == windows.low).all() and (earlier.high == windows.high).all()):
            self._restart(Record(self._first.facts, vars(windows)))

    def _restart(self, first: Record) -> None:
        self.discard()
        self._journal.add(first)
        self._first, self._saved = first, []
        self.checksums, self.tallies, self.warnings, self.devices = {}, {}, {}, set()
        self.worst.fill(np.inf)

    def lay_out(self, contents: Contents) -> int:
        """Lay out the file and check the saved tiles. Gives how many of them are damaged."""
        self.blocks = BlockFile(self.path, lay_out(self.path, contents))
        for record in self._saved:
            self._merge(record)
        return self.drop_damaged()

    def drop_damaged(self) -> int:
        """Forget the tiles whose bytes are not those that were recorded. Gives how many."""
        stored = in_threads(self.blocks.stored_checksum, self.checksums)
        damaged = [
            tile
            for tile, found in zip(self.checksums, stored, strict=True)
            if found != self.checksums[tile][0]
        ]
        for tile in damaged:
            del self.checksums[tile]
        return len(damaged)

    def record(self, tile: int, checksums: Array, priced: Priced) -> None:
        """Note a tile whose numbers are in the file. It holds only what earlier records had not reached."""
        lowered = np.flatnonzero(priced.worst < self.worst).astype(np.int32)
        arrays = {"checksums": checksums, "lowered": lowered, "worst": priced.worst[lowered]}
        for what, found in priced.warnings.items():
            arrays[_WARNING + what] = np.setdiff1d(found, self.warnings.get(what, []))
        if priced.tally:
            arrays |= {_TALLY + name: array for name, array in vars(priced.tally).items()}
        record = Record({"tile": tile, "devices": sorted(priced.devices)}, arrays)
        self._journal.add(record)
        self._merge(record)
        self._has_tiles = True

    def _merge(self, record: Record) -> None:
        tile, arrays = record.facts["tile"], record.arrays

        def named(start: str) -> dict[str, Array]:
            return {name.removeprefix(start): arrays[name] for name in arrays if name.startswith(start)}

        self.checksums[tile], lowered = arrays["checksums"], arrays["lowered"]
        self.worst[lowered] = np.minimum(self.worst[lowered], arrays["worst"])
        self.devices.update(record.facts["devices"])
        for what, instruments in named(_WARNING).items():
            self.warnings[what] = np.union1d(self.warnings.get(what, instruments), instruments)
        if tally := named(_TALLY):
            self.tallies[tile] = Tally(**tally)

    def sync(self) -> None:
        access.sync(self.path)

    def publish(self) -> None:
        access.replace(self.output, self.path)
        self.discard()

    def discard(self) -> None:
        self._journal.clear()
        self._has_tiles = False

    def close(self) -> None:
        """Release the lock. The files stay only if they hold finished tiles."""
        if not self._has_tiles:
            self.path.unlink(missing_ok=True)
        self._journal.close(remove=not self._has_tiles)
