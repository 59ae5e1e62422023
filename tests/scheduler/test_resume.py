import re
from contextlib import closing

import h5py
import pytest

import riskcl
from riskcl.io.results.journal import Journal, Record
from tests.jobs import assert_same_bits
from tests.scheduler.runs import TILE, TILES, Processes, copy_job, is_alive, saved_tiles, wait_until

EARLIER = b"an earlier result"


@pytest.fixture(scope="module")
def killed(reference, tmp_path_factory):
    """A job whose driver got SIGKILL in mid-run, with what a second run had said, and its processes."""
    folder = tmp_path_factory.mktemp("killed")
    config = copy_job(reference.with_name("job.toml"), folder / "job")
    output = config.with_name("results.h5")
    output.write_bytes(EARLIER)
    with closing(Processes(folder)) as processes:
        run = processes.run(config, "--workers", 1)
        run.freeze_at(output, TILES // 3)
        with pytest.raises(riskcl.RunError) as refusal:
            riskcl.run(config, fresh=True)
        family = run.family()
        run.process.kill()  # its worker is stopped, and must still not outlive it
        run.process.wait()
    return config, str(refusal.value), family


@pytest.fixture
def job(killed, tmp_path):
    return copy_job(killed[0], tmp_path / "job")


@pytest.fixture
def resume(job, output, reference, client, capsys):
    """Runs the job again, checks its bits, and gives what it said."""

    def run(**options):
        riskcl.run(job, client=client, **options).close()
        assert_same_bits(output, reference)
        assert [path.name for path in job.parent.glob("results*")] == ["results.h5"]
        return capsys.readouterr().err

    return run


def kept(said):
    return int(re.search(rf"Resuming: kept (\d+) of {TILES} tiles", said)[1])


def test_a_killed_driver_leaves_no_process_and_the_earlier_result(killed):
    config, _, family = killed
    assert len(family) >= 2
    wait_until(lambda: not any(map(is_alive, family)))
    assert config.with_name("results.h5").read_bytes() == EARLIER


def test_a_second_run_is_refused_and_disturbs_nothing(killed):
    config, refusal, _ = killed
    assert "another run is writing" in refusal
    assert saved_tiles(config.with_name("results.h5")) >= TILES // 3


def test_only_the_missing_tiles_are_priced(resume, output, client):
    saved = saved_tiles(output)
    before = {task["key"] for task in client.get_task_stream()}
    assert kept(resume()) == saved
    priced = [t for t in client.get_task_stream() if t["key"] not in before and "price" in t["key"][0]]
    assert TILES - saved <= len({task["key"][1] for task in priced}) < TILES


def test_damaged_blocks_and_lines_are_priced_again(resume, output, reference):
    saved, partial, journal = (
        saved_tiles(output),
        *(output.with_suffix(f".h5.{s}") for s in ("partial", "journal")),
    )
    with h5py.File(reference) as file:
        in_total = file["total_pnl"].id.get_offset() + 8 * TILE
        in_cube = file["pnl"].id.get_chunk_info_by_coord((0, 2 * TILE)).byte_offset
    with partial.open("r+b") as file:
        for offset in (0, in_total, in_cube):  # HDF5's own header too
            file.seek(offset)
            file.write(b"damage")
    # The first tile holds most worst P&Ls.
    journal.write_bytes(journal.read_bytes().replace(b'"tile": 0,', b'"tile": 59,')[:-9])
    said = resume()
    assert kept(said) == saved - 4
    assert "damaged, and will be priced again: 2" in said


def test_a_file_cut_short_loses_only_the_tiles_that_were_cut(resume, output, reference):
    with h5py.File(reference) as file:
        length = file["pnl"].id.get_chunk_info_by_coord((0, 10 * TILE)).byte_offset
    with output.with_suffix(".h5.partial").open("r+b") as file:
        file.truncate(length)
    assert kept(resume()) == 10


def rewrite_journal(output, change):
    """As an earlier run elsewhere would have written it."""
    with closing(Journal(output.with_suffix(".h5.journal"), output)) as journal:
        records = journal.read()
        journal.clear()
        for record in records:
            journal.add(Record(change(record.facts), record.arrays))


def test_another_input_and_version_start_afresh(resume, job, monkeypatch):
    market = job.with_name("market.csv")
    market.write_text(market.read_text() + "spot/UNUSED,1\n")
    monkeypatch.setattr("riskcl.job.fingerprint.__version__", "9.9")
    said = resume()
    assert (
        "Starting afresh, since the interrupted run differs in: riskcl's version, the content of market.csv"
        in said
    )
    assert "Resuming" not in said


def test_another_device_starts_afresh(resume, output):
    rewrite_journal(
        output, lambda record: record | {"devices": ["Abacus"]} if "devices" in record else record
    )
    assert "Starting afresh, since the interrupted run differs in: device" in resume()
    with riskcl.open_results(output) as results:
        assert "Abacus" not in results.facts["devices"]


def test_fresh_starts_afresh(resume):
    said = resume(fresh=True)
    assert "Starting afresh, as asked" in said
    assert "Resuming" not in said


def test_a_journal_without_its_first_line_starts_afresh(resume, output):
    with output.with_suffix(".h5.journal").open("r+b") as file:
        file.write(bytes(30))
    assert "Starting afresh, since the interrupted run's journal is damaged" in resume()
