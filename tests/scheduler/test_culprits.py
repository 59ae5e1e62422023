"""A user's own OpenCL that brings down whichever worker runs it."""

import re

import pytest

import riskcl
from tests.scheduler.runs import saved_tiles, set_compute, write_long_job


def named(error):
    return re.findall(r"^  (\w+), with the leg kind 'trap',", str(error.value), re.MULTILINE)


def test_instruments_that_crash_are_named(tmp_path, cpu):
    config = write_long_job(tmp_path, {7: "crashes", 60: "crashes"}, trap_count=70)
    with pytest.raises(
        riskcl.RunError, match=r"scenarios 192 to 255 keep failing.*Segmentation fault"
    ) as error:
        riskcl.run(config, device="cpu")
    assert named(error) == ["T7", "T60"]
    assert "crashes its process" in str(error.value)
    assert saved_tiles(tmp_path / "results.h5") >= 1
    assert not (tmp_path / "results.h5").exists()


def test_an_instrument_that_loops_for_ever_is_named(tmp_path, cpu, reference):
    # First, so that no time limit is spent on compiling.
    if riskcl.open_results(reference).facts["devices"] != [cpu.kind]:
        riskcl.run(write_long_job(tmp_path / "sound"), device="cpu").close()
    config = write_long_job(tmp_path, {1: "loops"})
    set_compute(config, tile_timeout=4)
    with pytest.raises(
        riskcl.RunError, match=r"keep failing.*finished nothing for 4 s \(tile_timeout\)"
    ) as error:
        riskcl.run(config, device="cpu")
    assert "T1" in named(error)
    assert "does not finish in 4 s" in str(error.value)


def test_a_crash_as_the_book_loads_is_traced_on_an_outside_worker(tmp_path, processes, cpu):
    config = write_long_job(tmp_path, {2: "crashes at once"})
    _, address = processes.scheduler()
    worker = processes.worker(address, "--device", "cpu")
    with pytest.raises(riskcl.RunError, match="keep failing") as error:
        riskcl.run(config, scheduler=address)
    assert named(error) == ["T2"]
    assert worker.process.poll() is None


def test_no_instrument_is_blamed_where_a_plain_one_fails_too(tmp_path, cpu, monkeypatch):
    """As on a machine that is out of memory, or whose driver is broken."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text(
        "import sys\n"
        "if 'worker' in sys.orig_argv or 'trials' in sys.orig_argv:\n"
        "    from riskcl.pricing.pricer import Pricer\n"
        "    Pricer._price = lambda *arguments: bytearray(1 << 60)\n"
    )
    monkeypatch.syspath_prepend(tmp_path / "site")
    with pytest.raises(
        riskcl.RunError, match=r"(?s)MemoryError.*No instrument is at fault.*out of memory"
    ) as error:
        riskcl.run(write_long_job(tmp_path), device="cpu")
    assert "correct or remove" not in str(error.value)
