"""Data for workers, packed so that Dask can hold and copy it without riskcl.

A parcel is the argument of a task, and is never scattered. So it needs no worker yet, and outlives any.
"""

from __future__ import annotations

import pickle
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from riskcl.arrays import Array
from riskcl.io.spool import Spool

Parcel = bytes | Array | tuple[str, int]  # a pickle, or the file and offset of one
Parcels = dict[str, Parcel]
_LARGEST_SMALL = 1 << 16  # bytes


class Packer:
    """With a `folder`, whose files the workers can read, large parcels wait there and pass by Dask."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._spool: Spool | None = None

    def packed(self, content: object) -> Parcel:
        """Thread-safe."""
        pieces = _pickled(content)
        if sum(map(len, pieces)) <= _LARGEST_SMALL:
            return b"".join(piece.data for piece in pieces)
        # Dask sends an array as it is, and copies bytes several times.
        return self._spooled(pieces) if self._folder else np.concatenate(pieces)

    def spooled(self, content: object) -> tuple[str, int]:
        """In the folder, whatever its size."""
        return self._spooled(_pickled(content))

    def _spooled(self, pieces: list[Array]) -> tuple[str, int]:
        assert self._folder
        with self._lock:
            self._spool = spool = self._spool or Spool(self._folder)
            offset = spool.file.tell()
            spool.file.writelines(piece.data for piece in pieces)
            spool.file.flush()
        return str(spool.path), offset

    def close(self) -> None:
        if self._spool:
            self._spool.remove()


def _pickled(content: object) -> list[Array]:
    """In pieces, of which the large ones are views of its arrays. `dumps` would copy those, on one core."""
    pieces: list[Any] = []
    pickle.dump(content, SimpleNamespace(write=pieces.append), 5)
    return [np.frombuffer(pickle.PickleBuffer(piece).raw(), np.uint8) for piece in pieces]


def unpacked(parcel: Parcel) -> Any:
    if not isinstance(parcel, tuple | list):
        return pickle.loads(memoryview(parcel))  # type: ignore[arg-type]
    with open(parcel[0], "rb") as file:
        file.seek(parcel[1])
        return pickle.load(file)


class LocalFiles:
    """Copies of the driver's files, where this machine lacks them. They last as long as this does."""

    def __init__(self, files: Mapping[Path, bytes]) -> None:
        self._folders, self.copies = list[tempfile.TemporaryDirectory](), dict[Path, Path]()
        for path, content in files.items():
            if path.is_file() and path.read_bytes() == content:  # a plugin may read the files beside it
                continue
            self._folders.append(tempfile.TemporaryDirectory(prefix="riskcl-"))
            self.copies[path] = Path(self._folders[-1].name, path.name)
            self.copies[path].write_bytes(content)
