"""Data for workers, packed so that Dask can hold and copy it without riskcl.

A parcel is the argument of a task, and is never scattered. So it needs no worker yet, and outlives any.
"""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any

from riskcl.io.spool import Spool

Parcel = bytes | tuple[str, int]  # a pickle, or the file and offset of one
Parcels = dict[str, Parcel]
_LARGEST_BY_VALUE = 1 << 16  # bytes, where workers can read a file instead


class Packer:
    """With a `folder`, whose files the workers can read, large parcels wait there and pass by Dask."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._spool: Spool | None = None

    def packed(self, content: object) -> Parcel:
        arrays: list[pickle.PickleBuffer] = []
        size = len(pickle.dumps(content, 5, buffer_callback=arrays.append))
        if self._folder is None or size + sum(each.raw().nbytes for each in arrays) <= _LARGEST_BY_VALUE:
            return pickle.dumps(content, 5)
        self._spool = spool = self._spool or Spool(self._folder)
        offset = spool.file.tell()
        pickle.dump(content, spool.file, 5)
        spool.file.flush()
        return str(spool.path), offset

    def close(self) -> None:
        if self._spool:
            self._spool.remove()


def unpacked(parcel: Parcel) -> Any:
    if isinstance(parcel, bytes):
        return pickle.loads(parcel)
    with open(parcel[0], "rb") as file:
        file.seek(parcel[1])
        return pickle.load(file)
