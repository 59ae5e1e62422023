"""Hashes of a job's inputs, for its provenance and to tell whether a run may resume."""

from __future__ import annotations

import hashlib
import os
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path

from riskcl.arrays import in_threads
from riskcl.errors import RunError, listing


def file_hash(path: Path, stopped: threading.Event | None = None) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            if stopped and stopped.is_set():
                raise CancelledError
            digest.update(piece)
    return f"sha256:{digest.hexdigest()}"


class InputFiles:
    """Files as they stood when a run began."""

    def __init__(self, paths: Sequence[Path], folder: Path) -> None:
        self._paths, self._folder = [path for path in paths if path.is_file()], folder
        self._stamps = [_stamp(path) for path in self._paths]
        self._stopped, self._hashes = threading.Event(), dict[Path, str]()

    def hashes(self) -> dict[str, str]:
        """By path, relative to the config's folder."""
        found = in_threads(partial(file_hash, stopped=self._stopped), self._paths)
        # Of a file that was written to meanwhile, it is not known that this is what the job read.
        each = zip(self._paths, self._stamps, found, strict=True)
        self._hashes = {path: digest for path, stamp, digest in each if _stamp(path) == stamp}
        return {
            os.path.relpath(path, self._folder): digest
            for path, digest in zip(self._paths, found, strict=True)
        }

    def stop_hashing(self) -> None:
        """A large file takes minutes, and a run that is ending must not wait for that."""
        self._stopped.set()

    def changed(self) -> list[Path]:
        """Those whose content differs. Only files that have been touched are read again."""
        touched = (
            path for path, stamp in zip(self._paths, self._stamps, strict=True) if _stamp(path) != stamp
        )
        return [
            path for path in touched if not (path.is_file() and file_hash(path) == self._hashes.get(path))
        ]

    def require_unchanged(self) -> None:
        if changed := self.changed():
            raise RunError(f"{listing(changed)} changed during the run; run it again")


def _stamp(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino
