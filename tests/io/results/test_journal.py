from contextlib import closing

import numpy as np
import pytest

from riskcl.errors import RunError
from riskcl.io.results.journal import Journal, Record


def record(tile):
    """Its second array looks like the start of a record."""
    decoy = np.frombuffer(b'\n0123456789abcdef 0 {"tile": 9}\n', np.uint8)
    return Record(
        {"tile": tile}, {"worst": np.array([[-0.1 * tile]]), "decoy": decoy, "none": np.zeros((0, 2))}
    )


def closing_journal(path):
    return closing(Journal(path, path.with_name("out.h5")))


@pytest.fixture
def path(tmp_path):
    with closing_journal(tmp_path / "journal") as journal:
        for tile in range(3):
            journal.add(record(tile))
    return tmp_path / "journal"


def tiles(path):
    with closing_journal(path) as journal:
        records = journal.read()
    for found in records:
        np.testing.assert_equal(vars(found), vars(record(found.facts["tile"])))
    return [found.facts["tile"] for found in records]


def test_records_come_back_exactly(path):
    assert tiles(path) == [0, 1, 2]


def test_any_damaged_byte_loses_its_own_record_alone(path):
    whole = path.read_bytes()
    for at in range(len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        assert len(tiles(path)) == 2


@pytest.mark.parametrize("torn", [1, 5, 60])
def test_a_record_after_a_torn_one_counts(path, torn):
    path.write_bytes(path.read_bytes()[: -torn - 1])
    with closing_journal(path) as journal:
        journal.add(record(7))
    assert tiles(path) == [0, 1, 7]


def test_it_is_the_lock_on_the_output(path):
    with closing_journal(path), pytest.raises(RunError, match=r"another run is writing .*out\.h5"):
        closing_journal(path)
