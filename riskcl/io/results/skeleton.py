"""Laying out the datasets that tiles fill, and opening an unfinished file through HDF5.

The layout depends on the job alone. A resumed run writes it again around the data that is already there, so
no HDF5 metadata has to survive a kill.
"""

from __future__ import annotations

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from riskcl.io.results.blocks import Contents, Places, Tiling

_LIBRARY_VERSIONS = ("earliest", "v110")  # so that HDF5 1.10 reads the file


class _Storage(io.FileIO):
    """The file as HDF5 sees it. A write's error is kept for later: HDF5 cannot close cleanly after one."""

    def __init__(self, path: Path, length: int) -> None:
        super().__init__(path, "r+")
        self.length = length
        self.error: OSError | None = None

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return super().seek(self.length + offset) if whence == os.SEEK_END else super().seek(offset, whence)

    def write(self, content: Any) -> int:
        remaining = memoryview(content).cast("B")
        size = len(remaining)
        self.length = max(self.length, self.tell() + size)
        try:
            while remaining and not self.error:
                remaining = remaining[super().write(remaining) :]
        except OSError as error:
            self.error = error
        return size

    def truncate(self, size: int | None = None) -> int:
        self.length = size or 0
        return self.length


@contextmanager
def editing(path: Path, *, afresh: bool = False) -> Iterator[h5py.File]:
    """With `afresh`, HDF5 takes the file for empty, but only the bytes that it writes are lost."""
    with _Storage(path, 0 if afresh else path.stat().st_size) as storage:
        try:
            with h5py.File(storage, "w" if afresh else "r+", libver=_LIBRARY_VERSIONS) as file:
                yield file
        finally:
            if storage.error:
                raise storage.error
        os.ftruncate(storage.fileno(), storage.length)


def lay_out(path: Path, contents: Contents) -> Places:
    tiling, groups, scenarios = contents.tiling, contents.groups, contents.tiling.scenarios
    chunks = np.zeros((len(tiling), 0), np.int64)
    with editing(path, afresh=True) as file:
        rows = [_allocate(file, "total_pnl", (scenarios,), "<f8").id.get_offset()]
        if groups:
            first = _allocate(file, "group_pnl", (groups, scenarios), "<f8").id.get_offset()
            rows = [*range(first, first + 8 * groups * scenarios, 8 * scenarios), *rows]
        if contents.cube_rows:
            chunks = _allocate_cube(
                file, tiling, contents.cube_rows, contents.chunk_rows, contents.cube_dtype
            )
    return Places(contents, np.array(rows), chunks)


def _allocate(
    file: h5py.File, name: str, shape: tuple[int, ...], dtype: str, **options: object
) -> h5py.Dataset:
    properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
    properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
    return file.create_dataset(name, shape, dtype, dcpl=properties, fill_time="never", **options)


def _allocate_cube(file: h5py.File, tiling: Tiling, rows: int, chunk_rows: int, dtype: str) -> np.ndarray:
    """Grown a tile at a time, so that each tile's chunks lie together and its write is sequential."""
    shape = {"maxshape": (rows, tiling.scenarios), "chunks": (chunk_rows, tiling.width)}
    cube = _allocate(file, "pnl", (rows, tiling.width), dtype, **shape)
    for tile in range(1, len(tiling)):
        cube.resize(tiling.bounds(tile)[1], axis=1)
    offsets = np.zeros((len(tiling), -(-rows // chunk_rows)), np.int64)

    def note(chunk: Any) -> None:
        offsets[chunk.chunk_offset[1] // tiling.width, chunk.chunk_offset[0] // chunk_rows] = (
            chunk.byte_offset
        )

    cube.id.chunk_iter(note)
    assert offsets.all(), "HDF5 left chunks unallocated"
    return offsets
