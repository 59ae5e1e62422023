"""The layout of an unfinished file, and tiles written into it without HDF5."""

import h5py
import numpy as np
import pytest

from riskcl.io.results.blocks import BlockFile, Contents, Tiling
from riskcl.io.results.skeleton import lay_out


@pytest.mark.parametrize(
    ("scenarios", "width", "groups", "rows"),
    [(1, 1, 0, 0), (1000, 64, 3, 0), (5000, 2048, 2, 70), (7, 7, 0, 1)],
)
def test_tiles_in_any_order_read_back_through_hdf5(tmp_path, scenarios, width, groups, rows):
    random, tiling, path = np.random.default_rng(1), Tiling(scenarios, width), tmp_path / "partial"
    sums, cube = random.random((groups + 1, scenarios)), random.random((rows, scenarios), np.float32)
    path.touch()
    blocks, written = BlockFile(path, lay_out(path, Contents(tiling, groups, rows, "<f4"))), {}
    for tile in random.permutation(len(tiling)):
        part = slice(*tiling.bounds(tile))
        written[tile] = blocks.write(tile, sums[:, part], cube[:, part])[0]

    with path.open("r+b") as file:
        file.write(bytes(100))  # HDF5's header, which a resumed run writes again around the data
    blocks = BlockFile(path, lay_out(path, Contents(tiling, groups, rows, "<f4")))
    assert {tile: blocks.stored_checksum(tile) for tile in written} == written
    assert np.array_equal(blocks.sum_row(groups), sums[-1])
    with h5py.File(path) as file:
        found = {name: file[name][()].tolist() for name in file}
    expected = {"total_pnl": sums[-1], "group_pnl": sums[:-1], "pnl": cube}
    assert found == {name: values.tolist() for name, values in expected.items() if values.size}
