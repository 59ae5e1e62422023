"""The record of an unfinished run. It is also the lock on the run's output."""

from __future__ import annotations

import fcntl
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xxhash

from riskcl.arrays import Array
from riskcl.errors import RunError
from riskcl.io.access import open_like

_HEAD = re.compile(rb"\n([0-9a-f]{16}) (\d{1,12}) (\{[^\n]*\})\n")  # checksum, bytes of arrays, JSON


@dataclass(frozen=True)
class Record:
    facts: dict[str, Any]  # as JSON holds them
    arrays: dict[str, Array]


class Journal:
    """Each record has its own checksum, so one that is torn or damaged loses no other."""

    def __init__(self, path: Path, output: Path) -> None:
        self._path, self.lock_problem = path, ""
        while True:
            self._file = os.fdopen(open_like(path, output), "r+b", buffering=0)
            try:
                fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                self._file.close()
                raise RunError(
                    f"another run is writing {output}; wait for it, or choose another output"
                ) from None
            except OSError as error:  # some Lustre and NFS mounts
                self.lock_problem = error.strerror or str(error)
            # The last holder may have finished, and removed this file, between the open and the lock.
            if os.fstat(self._file.fileno()).st_nlink:
                return
            self._file.close()

    def read(self) -> list[Record]:
        self._file.seek(0)
        content, records, at = self._file.readall(), [], 0
        while head := _HEAD.search(content, at):
            payload = memoryview(content)[head.end() : head.end() + int(head[2])]
            if len(payload) < int(head[2]) or _digest(head[3], [payload]) != head[1]:
                at = head.start() + 1
                continue
            facts, arrays, at = json.loads(head[3]), {}, head.end()
            for name, (dtype, shape) in facts.pop("arrays").items():
                arrays[name] = np.frombuffer(content, dtype, int(np.prod(shape)), at).reshape(shape)
                at += arrays[name].nbytes
            records.append(Record(facts, arrays))
        return records

    def clear(self) -> None:
        self._file.truncate(0)

    def add(self, record: Record) -> None:
        shapes = {name: (array.dtype.str, array.shape) for name, array in record.arrays.items()}
        text = json.dumps({**record.facts, "arrays": shapes}).encode()
        pieces = [array.ravel().view(np.uint8).data for array in record.arrays.values()]
        head = b"\n%s %d %s\n" % (_digest(text, pieces), sum(map(len, pieces)), text)
        self._file.seek(0, os.SEEK_END)
        for piece in (memoryview(head), *pieces):
            while piece:
                piece = piece[self._file.write(piece) :]

    def close(self, remove: bool = False) -> None:
        if remove:
            self._path.unlink(missing_ok=True)
        self._file.close()


def _digest(text: bytes, pieces: list[memoryview]) -> bytes:
    digest = xxhash.xxh3_64(text)
    for piece in pieces:
        digest.update(piece)
    return digest.hexdigest().encode()
