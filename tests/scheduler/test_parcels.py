import os
from contextlib import closing

import numpy as np
import pytest

from riskcl.scheduler.parcels import Packer, unpacked


@pytest.mark.parametrize("size", [4, 400, 1501])
@pytest.mark.parametrize("is_local", [False, True])
def test_a_parcel_gives_back_arrays_of_any_layout(tmp_path, size, is_local):
    square = np.random.default_rng(0).normal(size=(size, size))
    content = [
        "é" * size**2,
        square,
        square.T,
        square[::2, ::2],
        square[:0],
        square.astype("M8[D]"),
        square > 0,
    ]
    with closing(Packer(tmp_path if is_local else None)) as packer:
        parcel = packer.packed(content)
        packer.packed(content[::-1])
        for given, found in zip(content, unpacked(parcel), strict=True):
            np.testing.assert_array_equal(found, given, strict=True)
    assert not list(tmp_path.iterdir())


def test_a_parcel_whose_files_were_cut_short_is_refused(tmp_path):
    with closing(Packer(tmp_path)) as packer:
        parcel = packer.packed(np.ones(1 << 22))
        os.truncate(next(path for path in tmp_path.iterdir() if str(path) != parcel[0]), 100)
        with pytest.raises(EOFError):
            unpacked(parcel)
