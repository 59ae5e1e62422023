"""Data for workers, packed so that Dask can hold and copy it without riskcl.

A parcel is the argument of a task, and is never scattered. So it needs no worker yet, and outlives any.
"""

from __future__ import annotations

import pickle
import tempfile
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from riskcl.arrays import Array, in_threads
from riskcl.io.spool import Spool

Place = tuple[str, int]  # a file and an offset
Parcel = bytes | Array | Place  # a pickle, or the place of one
Parcels = dict[str, Parcel]
_LARGEST_SMALL = 1 << 16  # bytes
_LEAST_STRIPED = 1 << 24  # bytes of an array
_STRIPES = 8  # files, since one takes a single write at a time


class Packer:
    """With a `folder`, whose files the workers can read, large parcels wait there and pass by Dask."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._locks = folder, [threading.Lock() for _ in range(_STRIPES)]
        self._spools: dict[int, Spool] = {}

    def packed(self, content: object, always_spooled: bool = False) -> Parcel:
        """Thread-safe. In the folder, several cores write each large array, and read it back."""
        striped = []

        def stays(buffer: pickle.PickleBuffer) -> bool:
            if not self._folder or len(array := _bytes_of(buffer)) < _LEAST_STRIPED:
                return True
            parts = np.array_split(array, _STRIPES)
            striped.append((len(array), in_threads(lambda at: self._write(at, [parts[at]]), range(_STRIPES))))
            return False

        pieces = _pickled(content, stays)
        if sum(map(len, pieces)) <= _LARGEST_SMALL and not (striped or always_spooled):
            return b"".join(piece.data for piece in pieces)
        # Dask sends an array as it is, and copies bytes several times.
        return self._write(0, [*_pickled(striped), *pieces]) if self._folder else np.concatenate(pieces)

    def _write(self, stripe: int, pieces: list[Array]) -> Place:
        assert self._folder
        with self._locks[stripe]:
            self._spools[stripe] = spool = self._spools.get(stripe) or Spool(self._folder)
            offset = spool.file.tell()
            spool.file.writelines(piece.data for piece in pieces)
            spool.file.flush()
        return str(spool.path), offset

    def close(self) -> None:
        in_threads(lambda spool: spool.remove(), self._spools.values())


def _pickled(content: object, stays: Callable[[pickle.PickleBuffer], bool] | None = None) -> list[Array]:
    """In pieces, of which the large ones are views of its arrays. `dumps` would copy those, on one core."""
    pieces: list[Any] = []
    pickle.dump(content, SimpleNamespace(write=pieces.append), 5, buffer_callback=stays)
    return list(map(_bytes_of, pieces))


def _bytes_of(piece: Any) -> Array:
    return np.frombuffer(pickle.PickleBuffer(piece).raw(), np.uint8)


def unpacked(parcel: Parcel) -> Any:
    if not isinstance(parcel, tuple | list):
        return pickle.loads(memoryview(parcel))  # type: ignore[arg-type]
    with open(parcel[0], "rb") as file:
        file.seek(parcel[1])
        buffers = [_joined(size, places).data for size, places in pickle.load(file)]
        return pickle.load(file, buffers=buffers)


def _joined(size: int, places: list[Place]) -> Array:
    array = np.empty(size, np.uint8)
    parts = np.array_split(array, len(places))

    def read(at: int) -> None:
        with open(places[at][0], "rb") as file:
            file.seek(places[at][1])
            if file.readinto(parts[at].data) != len(parts[at]):
                raise EOFError(f"{file.name} was cut short")

    in_threads(read, range(len(places)))
    return array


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
