"""Runs on the cluster that riskcl starts."""

import os
import re
import resource
import shutil
import signal
import subprocess
import sys
import urllib.request
from contextlib import suppress
from pathlib import Path

import h5py
import numpy as np
import psutil
import pytest
from distributed import Client, Security

import riskcl
from riskcl.scheduler import tasks
from riskcl.scheduler.cluster.roster import Roster
from tests.jobs import assert_same_bits
from tests.scheduler.runs import TILE, TILES, is_alive, saved_tiles, set_compute, succeeds, wait_until


def written_by(worker):
    return worker.io_counters().write_count


def start_together(processes, job, output, count):
    """A frozen run, all of whose workers will be at work as soon as it goes on."""
    gate = job.with_name("gate")
    gate.touch()
    run = processes.run(job, "--workers", count, GATE=str(gate))

    def has_joined(worker):
        return {psutil.CONN_LISTEN, psutil.CONN_ESTABLISHED} <= {
            each.status for each in worker.net_connections()
        }

    run.until(lambda: len(run.workers()) == count and all(map(has_joined, run.workers())))
    workers = run.workers()
    gate.unlink()
    run.freeze_at(output, 1)
    return run, workers


@pytest.mark.parametrize("count", [2, 3])
def test_any_number_of_workers_gives_the_same_bits(processes, job, output, reference, count):
    run, _ = start_together(processes, job, output, count)
    run.thaw()
    assert "Worker" not in run.ends_with(0)
    assert_same_bits(output, reference)


def test_it_admits_no_stranger_and_replaces_a_killed_worker(processes, job, output, reference):
    # The run must not wait for Dask to give up on the dead worker's results.
    run = processes.run(job, "--workers", 1, DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT="1h")
    run.freeze_at(output, 5)
    sockets = [each for process in [run.process, *run.family()] for each in process.net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    dashboard = re.search(r"Dashboard: (http://127.0.0.1:\d+)/status", run.said())[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    about = direct.open(f"{dashboard}/info/main/workers.html").read().decode()
    address = re.search(r"Scheduler (tls://[\d.:]+)", about)[1]
    for stranger in (
        {"address": address.replace("tls", "tcp")},
        {"address": address, "security": Security.temporary()},
    ):
        with pytest.raises(OSError):
            Client(**stranger, set_as_default=False, timeout=0.3)

    run.workers()[0].kill()
    run.thaw()
    said = run.ends_with(0)
    assert "starting another" in said
    assert "failed twice" not in said
    assert_same_bits(output, reference)


def test_the_run_does_not_wait_for_a_stopped_worker(processes, job, output, reference):
    set_compute(job, tile_timeout=10)
    run, workers = start_together(processes, job, output, 2)
    stopped = max(workers, key=written_by)
    run.thaw(but=stopped)
    assert re.search(rf"pid {stopped.pid} sent no heartbeat", run.ends_with(0))
    assert not is_alive(stopped)
    assert_same_bits(output, reference)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_keeps_the_work_and_leaves_no_process(processes, job, output, stop):
    run = processes.run(job, "--workers", 1)
    run.freeze_at(output, 5)
    family = run.family()
    os.killpg(run.process.pid, stop)
    run.process.resume()
    said = run.ends_with(1)
    assert "Stopped. The finished work is kept" in said
    assert "Traceback" not in said
    assert not any(map(is_alive, family))
    assert saved_tiles(output) >= 5
    assert not output.exists()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_self_test_ends_with_its_run(processes, job, tmp_path, stop):
    run = processes.run(job, RISKCL_CACHE_DIR=str(tmp_path / "cold"))

    def find():
        with suppress(psutil.NoSuchProcess):
            return [each for each in run.family() if "riskcl.kernels.device.selftest" in each.cmdline()]

    self_test = run.until(find)[0]
    self_test.suspend()  # so that it cannot simply finish
    run.process.send_signal(stop)
    run.ends_with(1 if stop == signal.SIGTERM else -stop)
    wait_until(lambda: not is_alive(self_test))


@pytest.fixture
def small_disk(tmp_path):
    """A folder of 3 MB, or None where mounting is not permitted."""
    folder = tmp_path / "disk"
    folder.mkdir()
    is_mounted = succeeds("mount", "-t", "tmpfs", "-o", "size=3m", "tmpfs", folder)
    yield folder if is_mounted else None
    if is_mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)


def test_a_full_disk_ends_the_run_until_there_is_room(processes, job, reference, small_disk, client, capsys):
    output = (small_disk or job.parent) / "results.h5"
    run = processes.run(job, "--output", output, "--workers", 1)
    run.freeze_at(output, 5)
    filler = output.with_name("filler")
    filler.touch()
    if small_disk:  # more than fits: the worker may still be writing, so the free space is not known
        with pytest.raises(OSError, match="No space left"):
            filler.write_bytes(bytes(shutil.disk_usage(small_disk).total))
    else:
        run.workers()[0].rlimit(resource.RLIMIT_FSIZE, (4096, 4096))
    run.thaw()
    said = run.ends_with(1)
    assert f"cannot write {output}: {'No space left on device' if small_disk else 'File too large'}" in said
    assert "Traceback" not in said
    assert not output.exists()
    if small_disk:
        with pytest.raises(riskcl.RunError, match="not enough disk space"):
            riskcl.run(job, output=output, client=client)

    filler.unlink()
    riskcl.run(job, output=output, client=client).close()
    assert "Resuming: kept" in capsys.readouterr().err
    assert_same_bits(output, reference)


def test_a_bad_value_late_in_the_scenarios_exits_2(processes, job, output):
    output.write_text("earlier")
    with h5py.File(job.with_name("scenarios.h5"), "r+") as file:
        file["shock"][(TILES - 1) * TILE, 1] = np.nan
    said = processes.run(job).ends_with(2)
    assert re.search(r"scenarios.h5, row 377[67].*'rate/USD/20Y'.*nan", said)
    assert output.read_text() == "earlier"
    assert list(job.parent.glob("results*")) == [output]


def test_a_script_needs_no_guard_and_may_have_a_running_loop(processes, job, output, reference):
    script, report = job.with_name("script.py"), job.with_name("report.html")
    script.write_text(
        "import asyncio, riskcl\n"
        "print('the script began')\n"
        f"async def cell(): riskcl.run({str(job)!r}, performance_report={str(report)!r})\n"
        "asyncio.run(cell())\n"
    )
    assert processes.start(sys.executable, script).ends_with(0).count("the script began") == 1
    assert_same_bits(output, reference)
    assert "Dask Performance Report" in report.read_text()
    assert "price 23 instruments of job" in report.read_text()


def test_a_worker_prepares_the_book_before_dask_gives_it_a_task(job, output, client, monkeypatch):
    set_compute(job, instruments_per_task=12)
    with riskcl.run(job, output=job.with_name("outside.h5"), client=client) as results:
        expected = results.path

    def prepared():
        return [shard for run in tasks.resident_of().runs.values() for shard in run.prepared]

    def later(caller, *arguments):
        wait_until(lambda: list(caller.client.run(prepared).values()) == [[0, 1]])
        return Roster(caller, *arguments)

    monkeypatch.setattr("riskcl.scheduler.batch.Roster", later)
    monkeypatch.setattr("riskcl.scheduler.batch._LARGE_BOOK", 0)  # a large book's ways give the same bits
    monkeypatch.setattr("riskcl.scheduler.parcels._LEAST_STRIPED", 4)
    riskcl.run(job, workers=1).close()
    assert_same_bits(output, expected)


def test_a_device_that_is_not_there_is_refused_without_waiting(job):
    set_compute(job, worker_wait=3600)
    with pytest.raises(riskcl.InputError, match="no OpenCL device matches 'abacus'"):
        riskcl.run(job, device="abacus")


def test_random_kills_change_no_bit():
    script = Path(__file__).parents[2] / "scripts" / "kill-test"
    options = "--count 2 --seed 1 --parallel 2 --device auto --no-timing"
    done = subprocess.run([sys.executable, script, *options.split()], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "2 of 2 runs are identical" in done.stdout
