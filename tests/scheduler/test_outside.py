"""Runs on clusters that riskcl did not start."""

import re
import socket
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster, get_task_stream

import riskcl
from riskcl.pricing.pricer import Pricer
from riskcl.scheduler import tasks
from tests.jobs import assert_same_bits
from tests.scheduler.runs import DASK, PATIENCE, TILES, copy_job, saved_tiles, set_compute, wait_until


def on_worker(client, address, code):
    """Run Python in a worker's process."""
    client.run(exec, code, {}, workers=[address])


def tiles_by_worker(stream):
    return Counter(task["worker"] for task in stream.data if task["key"][0].startswith("price"))


def run_on(client, job, **options):
    with riskcl.run(job, client=client, **options) as results:
        return results.path


def in_background(client, job):
    pool = ThreadPoolExecutor(1)
    running = pool.submit(run_on, client, job)
    pool.shutdown(wait=False)
    return running


@pytest.fixture
def slowed(client):
    """Makes each tile take a worker longer, as a slower device would."""

    def slow(address, seconds):
        on_worker(
            client,
            address,
            "import time; from riskcl.pricing.pricer import Pricer\n"
            "Pricer.plain = getattr(Pricer, 'plain', Pricer._price)\n"
            f"Pricer._price = lambda *arguments: (time.sleep({seconds}), Pricer.plain(*arguments))[1]",
        )

    yield slow
    for address in client.nthreads():
        slow(address, 0)


def test_workers_get_the_book_once_and_tasks_say_what_they_price(client, job, reference):
    with get_task_stream(client) as stream:
        assert_same_bits(run_on(client, job), reference)
    names = {task["key"][:3] for task in stream.data}
    spans = ("scenarios 0 to 63", "scenarios 3,776 to 3,832")
    assert {("price 23 instruments of job", span, "instruments B0 to T2") for span in spans} <= names
    assert sum(name[0].startswith("send") for name in names) == 2  # the book, and what all tasks share
    residents = "__import__('riskcl.scheduler.tasks').scheduler.tasks._residents.values()"
    count = f"sum(len(each.runs) for each in {residents})"
    wait_until(lambda: not any(client.run(eval, count).values()) and not client.who_has())
    assert client.status == "running"


def test_two_jobs_share_a_cluster(client, job, reference, tmp_path):
    other = copy_job(job, tmp_path / "other")
    portfolio = other.with_name("portfolio.csv")
    portfolio.write_text(portfolio.read_text().replace("Book 0,-9000", "Book 0,9000"))
    first, second = in_background(client, job), in_background(client, other)
    assert_same_bits(first.result(), reference)
    with riskcl.open_results(reference) as one, riskcl.open_results(second.result()) as two:
        assert (two.pnl[0] == -one.pnl[0]).all()
        assert (two.pnl[1:] == one.pnl[1:]).all()


def test_unequal_workers_all_work_and_the_dashboard_shows_it(client, job, reference, slowed):
    fast, slow = client.nthreads()
    slowed(fast, 0.06)
    slowed(slow, 0.4)

    def bar(dask_scheduler):
        """What the dashboard draws."""
        bars = {name: dict(prefix.states) for name, prefix in dask_scheduler.task_prefixes.items()}
        assert not any(states["no-worker"] or states["erred"] for states in bars.values())
        return bars.get("price 23 instruments of job", {})

    with get_task_stream(client) as stream:
        running = in_background(client, job)
        wait_until(lambda: saved_tiles(job.with_name("results.h5")) >= 20 or running.done())
        states = client.run_on_scheduler(bar)
        assert states["memory"] >= 20 and states["queued"] > 0
        assert states["memory"] + states["queued"] + states["processing"] == TILES
        assert_same_bits(running.result(), reference)
    tiles = tiles_by_worker(stream)
    assert tiles[fast] > tiles[slow] > 0
    for worker in client.scheduler_info()["workers"].values():
        assert worker["metrics"]["valuations/s"] > 0
        assert worker["name"].startswith(worker["metrics"]["device"])


@pytest.mark.parametrize("failures", [1, 2])
def test_an_exception_does_not_cost_a_worker(client, job, reference, slowed, capsys, failures):
    """Dask tries a task once more. Past that the driver does, and says so."""
    workers, tokens = set(client.nthreads()), [job.with_name(f"token{n}") for n in range(failures)]
    for token in tokens:
        token.touch()
    for address in workers:
        slowed(address, 0)
        on_worker(
            client,
            address,
            "import pathlib; from riskcl.pricing.pricer import Pricer\n"
            "def flaky(self, shocks, *rest):\n"
            f"    tokens = pathlib.Path({str(job.parent)!r}).glob('token*')\n"
            "    for token in tokens if shocks.shocks.max() > 5 else ():\n"
            "        raise KeyError(token.unlink())\n"
            "    return Pricer.plain(self, shocks, *rest)\n"
            "Pricer._price = flaky",
        )
    assert_same_bits(run_on(client, job), reference)
    assert not any(token.exists() for token in tokens)
    assert ("failed (KeyError" in capsys.readouterr().err) == (failures == 2)
    assert set(client.nthreads()) == workers


def test_an_input_that_is_only_touched_in_mid_run_changes_nothing(client, job, output, reference, slowed):
    for address in client.nthreads():
        slowed(address, 0.01)
    running = in_background(client, job)
    wait_until(lambda: saved_tiles(output) or running.done())
    job.with_name("scenarios.h5").touch()
    assert not running.done()
    assert_same_bits(running.result(), reference)


def test_an_input_that_changes_in_mid_run_gives_no_result(client, job, output, slowed):
    for address in client.nthreads():
        slowed(address, 0.01)
    running = in_background(client, job)
    wait_until(lambda: saved_tiles(output) or running.done())
    job.with_name("market.csv").write_text("factor,value")
    with pytest.raises(riskcl.RunError, match=r"market\.csv changed during the run"):
        running.result()
    assert not list(job.parent.glob("results*"))


def test_a_worker_that_loses_its_device_is_restarted(client, job, reference, capsys):
    broken = next(iter(client.nthreads()))
    # Its buffers and kernels now belong to another context than its queues, so OpenCL refuses every use.
    on_worker(
        client,
        broken,
        "import pyopencl as cl; from riskcl.kernels.device.runtime import runtime_of\n"
        "from riskcl.scheduler.cluster.worker_device import own_device\n"
        "runtime = runtime_of(own_device)\n"
        "runtime._uploads = cl.CommandQueue(cl.Context([runtime._device]))\n"
        "for queue in runtime.queues.all: queue.commands = runtime._uploads",
    )
    assert_same_bits(run_on(client, job), reference)
    assert re.search(r"failed \(DeviceError.*INVALID_CONTEXT", capsys.readouterr().err)
    wait_until(lambda: broken not in client.nthreads() and len(client.nthreads()) == 2)


def test_a_hung_worker_is_passed_by_and_then_restarts_itself(client, job, reference, slowed):
    hung = next(iter(client.nthreads()))
    slowed(hung, 3600)
    set_compute(job, tile_timeout=3)
    assert_same_bits(run_on(client, job), reference)
    wait_until(lambda: hung not in client.nthreads() and len(client.nthreads()) == 2)


def test_other_versions_and_other_devices_are_refused_by_name(client, job, output, capsys):
    (old, first), (_, second) = client.scheduler_info()["workers"].items()
    set_compute(job, worker_wait=3, device="abacus")
    # Nor need that version have this one's tasks.
    on_worker(
        client,
        old,
        "import riskcl, sys; riskcl.__version__ = '0.0.1'; sys.modules['riskcl.scheduler.tasks'] = None",
    )
    try:
        with pytest.raises(riskcl.RunError, match="there was no usable worker for 3 s") as error:
            run_on(client, job)
    finally:
        restore = (
            f"riskcl.__version__ = {riskcl.__version__!r}; sys.modules[{tasks.__name__!r}] = {tasks.__name__}"
        )
        on_worker(client, old, f"import riskcl, sys; {restore}")
    assert re.search(rf"{re.escape(first['name'])}.* refused: it has riskcl 0.0.1, and", str(error.value))
    assert re.search(rf"{re.escape(second['name'])}.* refused: .*device 'abacus'", str(error.value))
    assert "There is no usable worker; waiting up to 3 s" in capsys.readouterr().err
    assert not list(job.parent.glob("results*"))


def test_a_worker_with_other_code_is_refused_and_the_rest_do_its_share(client, job, reference, capsys):
    odd = next(iter(client.nthreads()))
    on_worker(
        client,
        odd,
        "from riskcl import identity as m; m.true, m.code_digest = m.code_digest, lambda: 'edited'",
    )
    try:
        with get_task_stream(client) as stream:
            assert_same_bits(run_on(client, job), reference)
    finally:
        on_worker(client, odd, "from riskcl import identity as m; m.code_digest = m.true")
    assert re.search(rf"{odd} was refused: it has riskcl \S+ with other code", capsys.readouterr().err)
    assert not [
        task
        for task in stream.data
        if task["worker"] == odd and task["status"] == "OK" and "price" in task["key"][0]
    ]


def test_an_adaptive_cluster_grows_from_no_workers(job, reference, monkeypatch):
    plain = Pricer._price
    monkeypatch.setattr(Pricer, "_price", lambda *arguments: (time.sleep(0.05), plain(*arguments))[1])
    options = {"threads_per_worker": 1, "dashboard_address": "127.0.0.1:0", "processes": False}
    with LocalCluster(n_workers=0, **options) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=3, interval="100ms", target_duration="200ms")
        with get_task_stream(client) as stream:
            assert_same_bits(run_on(client, job), reference)
        assert len(tiles_by_worker(stream)) >= 2


def test_a_failed_self_test_is_refused_by_name(processes, job, tmp_path, cpu):
    if "Portable" not in cpu.platform:
        pytest.skip("only PoCL can be made to miscompile")
    _, address = processes.scheduler()
    faulty = {"POCL_EXTRA_BUILD_FLAGS": "-cl-no-such-flag", "RISKCL_CACHE_DIR": str(tmp_path / "cache")}
    processes.start(
        *DASK,
        "worker",
        address,
        "--name",
        "faulty",
        "--no-nanny",
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        **faulty,
    )
    set_compute(job, worker_wait=2, device=str(cpu))
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, PATIENCE)
        client.submit(exec, "import riskcl").result()
        with pytest.raises(riskcl.RunError, match=r"(?s)worker faulty at \S+ was refused.*self-test failed"):
            run_on(client, job)


@pytest.mark.parametrize("processes_", [False, True], ids=["threads", "processes"])
def test_a_users_own_local_cluster(job, reference, processes_):
    options = {
        "threads_per_worker": 1,
        "dashboard_address": "127.0.0.1:0",
        "host": "127.0.0.1" if processes_ else None,
    }
    with (
        LocalCluster(n_workers=1 if processes_ else 2, processes=processes_, **options) as cluster,
        Client(cluster) as client,
    ):
        assert_same_bits(run_on(client, job), reference)
        assert client.submit(abs, -1).result() == 1
    with pytest.raises(riskcl.InputError, match="client must be an open"):
        run_on(client, job)


def test_a_worker_outlasts_its_scheduler_and_ends_with_a_closed_one(processes, job, output):
    with socket.socket() as reserved:  # refuses connections, and keeps the port from others
        reserved.bind(("127.0.0.1", 0))
        port = reserved.getsockname()[1]
        address = f"tcp://127.0.0.1:{port}"
        worker, impatient = processes.worker(address), processes.worker(address, "--wait", 0.5)
        assert f"error: could not join the Dask scheduler at {address} in 0.5 s" in impatient.ends_with(1)
    scheduler, _ = processes.scheduler(port=port)
    run = processes.run(job, "--scheduler", address)
    run.freeze_at(output, 1)
    scheduler.kill()
    run.process.resume()
    assert "error: lost the connection to the Dask scheduler\nThe finished work is kept" in run.ends_with(1)

    processes.scheduler(port=port)
    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(1, PATIENCE)
        client.shutdown()
    worker.ends_with(0)
