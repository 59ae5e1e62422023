from contextlib import closing

import numpy as np
import pytest

from riskcl.errors import RunError
from riskcl.io.results.journal import Entry, Journal


def entry(tile):
    return Entry(
        tile, 2**63 + tile, "Abacus", np.array([tile]), np.array([-0.1 * tile]), {"odd": np.array([2])}
    )


@pytest.fixture
def path(tmp_path):
    with closing_journal(tmp_path / "journal") as journal:
        journal.restart({"config": "a"})
        for tile in range(3):
            journal.add(entry(tile))
    return tmp_path / "journal"


def closing_journal(path):
    journal = Journal(path, path.with_name("out.h5"))
    close = journal.close
    journal.close = lambda: close(remove=False)
    return closing(journal)


def read(path):
    with closing_journal(path) as journal:
        return journal.read()


def test_entries_come_back_exactly(path):
    fingerprint, entries = read(path)
    assert fingerprint == {"config": "a"}
    assert [(each.tile, each.checksum, each.worst[0]) for each in entries] == [
        (tile, 2**63 + tile, -0.1 * tile) for tile in range(3)
    ]


def test_any_damaged_byte_loses_at_most_its_own_entry_and_changes_none(path):
    whole = path.read_bytes()
    for at in range(whole.index(b"\n", 1) + 1, len(whole)):
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        entries = read(path)[1]
        assert 1 <= len(entries) <= 2
        assert all(each.worst[0] == -0.1 * each.tile for each in entries)


def test_an_entry_after_a_torn_one_counts(path):
    path.write_bytes(path.read_bytes()[:-5])
    with closing_journal(path) as journal:
        journal.add(entry(7))
    assert [each.tile for each in read(path)[1]] == [0, 1, 7]


def test_it_is_the_lock_on_the_output(path):
    with closing_journal(path), pytest.raises(RunError, match=r"another run is writing .*out\.h5"):
        closing_journal(path)
