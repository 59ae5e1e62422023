import numpy as np
import pytest

from riskcl.io.results.blocks import BlockFile, Contents, Places, Tiling, checksum


@pytest.mark.parametrize("count", [1, 40, 499, 1001])
def test_a_row_read_in_blocks_gives_its_checksum_and_its_lowest_values(tmp_path, monkeypatch, count):
    monkeypatch.setattr("riskcl.io.results.blocks.BLOCK", 64)
    drawn = np.random.default_rng(0).normal(size=1001)
    rows = np.array([drawn, drawn.round(), np.sort(drawn), -np.sort(drawn), np.zeros(len(drawn))])
    rows.tofile(tmp_path / "rows")
    contents = Contents(Tiling(len(drawn), 512), len(rows) - 1, 0, "<f4")
    file = BlockFile(tmp_path / "rows", Places(contents, rows.strides[0] * np.arange(len(rows)), np.zeros(0)))
    for number, row in enumerate(rows):
        own, worst = file.worst_of_row(number, count)
        assert own == checksum(row)
        assert np.array_equal(np.sort(worst)[:count], np.sort(row)[:count])
