"""Reading parts of the datasets that tiles fill, each checked against a checksum that covers it.

Early files have only a checksum for each whole tile, so in those a read takes in every tile that it touches.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import h5py
import numpy as np

from riskcl.arrays import Array, Floats, Ints, members
from riskcl.io.results.blocks import Tiling, checksum
from riskcl.io.results.datasets import HDF5_ERRORS, Damaged, get

GROUP_SUMS = ("group_pnl", "model/stress_pnl")  # the second, for named stresses with keep = "measures"
TILED = (*GROUP_SUMS, "total_pnl", "pnl")
TILE_CHECKSUMS, PART_CHECKSUMS, ROW_CHECKSUMS = (
    f"model/{name}_checksums" for name in ("tile", "part", "row")
)


class TiledDatasets:
    """Each method raises `Damaged` where what it reads is not what the run wrote."""

    def __init__(self, file: h5py.File) -> None:
        self._file, self._sound_tiles = file, set[int]()
        self._checksums = get(file, TILE_CHECKSUMS)
        self.tiling = Tiling(len(file["scenario"]), int(file[TILE_CHECKSUMS].attrs["tile_width"]))
        self._sum_names = [name for name in TILED[:-1] if name in file]

    @cached_property
    def _finer(self) -> tuple[Array, Array] | None:
        """By tile, of its sums and of each chunk of its cube; and of each row of the sums."""
        if ROW_CHECKSUMS not in self._file:
            return None
        return get(self._file, PART_CHECKSUMS), get(self._file, ROW_CHECKSUMS)

    def _read(self, name: str, *where: int | slice) -> Array:
        try:
            return self._file[name][where]
        except (KeyError, *HDF5_ERRORS):
            raise Damaged(self._file, name, "is missing or cannot be read") from None

    def _span(self, tile: int) -> slice:
        return slice(*self.tiling.bounds(tile))

    def _sums(self, tile: int) -> Floats:
        parts = [
            self._read(name, *[slice(None)] * (name in GROUP_SUMS), self._span(tile))
            for name in self._sum_names
        ]
        return np.vstack(parts)

    def is_sound(self, tile: int) -> bool:
        if tile not in self._sound_tiles:
            cube = [self._read("pnl", slice(None), self._span(tile))] if "pnl" in self._file else []
            if checksum(self._sums(tile), *cube) == self._checksums[tile]:
                self._sound_tiles.add(tile)
        return tile in self._sound_tiles

    def _require(self, name: str, values: Array, written: int | None, tiles: Iterable[int]) -> Array:
        if not (all(map(self.is_sound, tiles)) if written is None else checksum(values) == written):
            raise Damaged(self._file, name, "does not match its checksum")
        return values

    def sum_row(self, row: int) -> Floats:
        """A stored group's P&L in every scenario, or with -1 the total's."""
        name, where = ("total_pnl", ()) if row < 0 else (self._sum_names[0], (row,))
        written = self._finer[1][row] if self._finer else None
        return self._require(name, self._read(name, *where), written, range(len(self.tiling)))

    def sums(self, scenarios: Ints) -> Floats:
        """(Each stored group, and then the total) x scenario. Scenarios ascend."""
        parts = []
        for tile, at in members(scenarios // self.tiling.width):
            written = self._finer[0][tile, 0] if self._finer else None
            sums = self._require(" or ".join(self._sum_names), self._sums(tile), written, [tile])
            parts.append(sums[:, scenarios[at] % self.tiling.width])
        return np.hstack(parts)

    def cube(self, rows: Ints, scenarios: Ints) -> Array:
        """Row x scenario. Both ascend."""
        cube = self._file["pnl"]
        found, height = np.empty((len(rows), len(scenarios)), cube.dtype), cube.chunks[0]
        chunks = list(members(rows // height))
        for tile, at in members(scenarios // self.tiling.width):
            columns = scenarios[at] % self.tiling.width
            for chunk, own in chunks:
                values = self._read("pnl", slice(chunk * height, (chunk + 1) * height), self._span(tile))
                self._require("pnl", values, self._finer[0][tile, 1 + chunk] if self._finer else None, [tile])
                found[own[0] : own[-1] + 1, at[0] : at[-1] + 1] = values[rows[own] % height][:, columns]
        return found
