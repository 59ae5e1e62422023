"""Tiles' numbers, written straight to their places in an unfinished results file, without HDF5."""

from __future__ import annotations

import os
import weakref
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xxhash

from riskcl.arrays import BLOCK, Array, Floats, Ints

_CHUNK_BYTES = 1 << 18  # reading a row of the cube fetches one such chunk from each tile


@dataclass(frozen=True)
class Tiling:
    """The scenarios cut into equal runs, the last of which may be short."""

    scenarios: int
    width: int

    def __len__(self) -> int:
        return -(-self.scenarios // self.width)

    def bounds(self, tile: int) -> tuple[int, int]:
        return tile * self.width, min((tile + 1) * self.width, self.scenarios)


@dataclass(frozen=True)
class Contents:
    """The datasets that tiles fill: the total's P&L, with any groups' and any cube."""

    tiling: Tiling
    groups: int
    cube_rows: int
    cube_dtype: str

    @property
    def scenario_bytes(self) -> int:
        return 8 * (self.groups + 1) + np.dtype(self.cube_dtype).itemsize * self.cube_rows

    @property
    def chunk_rows(self) -> int:
        """A chunk of the cube is this many instruments by a tile's width."""
        row_bytes = self.tiling.width * np.dtype(self.cube_dtype).itemsize
        return max(min(_CHUNK_BYTES // row_bytes, self.cube_rows), 1)


@dataclass(frozen=True)
class Places:
    """Byte offsets of those datasets."""

    contents: Contents
    sum_rows: Ints  # each group's row, and then the total's
    cube_chunks: Ints  # tile x chunk


def checksum(*arrays: Array) -> int:
    digest = xxhash.xxh3_64()
    for array in arrays:
        digest.update(array.ravel().view(np.uint8).data)
    return digest.intdigest()


class BlockFile:
    """Several processes may write at once, since no two tiles share a byte."""

    def __init__(self, path: Path, places: Places) -> None:
        self.places, self.contents = places, places.contents
        self._file = os.open(path, os.O_RDWR)
        weakref.finalize(self, os.close, self._file)

    def _pieces(self, tile: int, sums: Floats, full_width_cube: Array) -> Iterator[tuple[int, memoryview]]:
        places, chunk_rows = self.places, self.contents.chunk_rows
        for offset, row in zip(places.sum_rows + 8 * self.contents.tiling.bounds(tile)[0], sums, strict=True):
            yield int(offset), row.data.cast("B")
        if not self.contents.cube_rows:
            return
        # Chunks that follow each other in the file are one piece.
        offsets, chunk_bytes = places.cube_chunks[tile], chunk_rows * full_width_cube[0].nbytes
        breaks = [0, *(np.flatnonzero(np.diff(offsets) != chunk_bytes) + 1), len(offsets)]
        for first, stop in zip(breaks, breaks[1:], strict=False):  # noqa: RUF007
            rows = full_width_cube[first * chunk_rows : stop * chunk_rows]
            yield int(offsets[first]), rows.data.cast("B")

    def write(self, tile: int, sums: Floats, cube: Array) -> Array:
        """Gives the checksums of the whole tile, of its sums, and of each chunk of its cube."""
        short = self.contents.tiling.width - cube.shape[1]
        padded = np.pad(cube, ((0, 0), (0, short))) if short else np.ascontiguousarray(cube)
        for offset, piece in self._pieces(tile, np.ascontiguousarray(sums), padded):
            written = 0
            while written < len(piece):
                written += os.pwrite(self._file, piece[written:], offset + written)
            if len(piece) >= 1 << 18 and hasattr(os, "posix_fadvise"):
                # Starts the write to disk now, beside the pricing, and not all at the end.
                os.posix_fadvise(self._file, offset, len(piece), os.POSIX_FADV_DONTNEED)
        chunks = (
            cube[row : row + self.contents.chunk_rows]
            for row in range(0, len(cube), self.contents.chunk_rows)
        )
        return np.array([checksum(sums, cube), checksum(sums), *map(checksum, chunks)], np.uint64)

    def stored_checksum(self, tile: int) -> int:
        contents, (start, stop) = self.contents, self.contents.tiling.bounds(tile)
        sums = np.zeros((contents.groups + 1, stop - start))
        cube = np.zeros((contents.cube_rows, contents.tiling.width), contents.cube_dtype)
        for offset, piece in self._pieces(tile, sums, cube):
            self._read(offset, piece)
        return checksum(sums, cube[:, : stop - start])

    def sum_row(self, row: int) -> Floats:
        values = np.zeros(self.contents.tiling.scenarios)
        self._read(int(self.places.sum_rows[row]), values.data.cast("B"))
        return values

    def worst_of_row(self, row: int, count: int) -> tuple[int, Floats]:
        """Its checksum, and some of its values, among which are the `count` lowest.

        It passes through the cache a block at a time, since fresh memory for it all takes longer than that.
        """
        scenarios, first = self.contents.tiling.scenarios, int(self.places.sum_rows[row])
        digest, buffer = xxhash.xxh3_64(), np.zeros(min(BLOCK, scenarios))
        kept, limit = list[Floats](), np.inf
        for start in range(0, scenarios, BLOCK):
            block = buffer[: scenarios - start]
            self._read(first + 8 * start, block.data.cast("B"))
            digest.update(block.data.cast("B"))
            kept.append(block.compress(block < limit))
            if sum(map(len, kept)) > 2 * count:
                kept = [np.partition(np.concatenate(kept), count - 1)[:count]]
                limit = kept[0][-1]
        return digest.intdigest(), np.concatenate(kept)

    def _read(self, offset: int, into: memoryview) -> None:
        done = 0
        while done < len(into) and (count := os.preadv(self._file, [into[done:]], offset + done)):
            done += count
        into[done:] = bytes(len(into) - done)  # past the file's end
