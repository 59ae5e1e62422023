from contextlib import closing

import pytest
from distributed import Client

import riskcl
from tests.scheduler.runs import PATIENCE, Processes, copy_job, write_long_job


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The results of the long job's unbroken run, on one local worker."""
    config = write_long_job(tmp_path_factory.mktemp("reference"))
    with riskcl.run(config, workers=1) as results:
        return results.path


@pytest.fixture
def job(reference, tmp_path):
    return copy_job(reference.with_name("job.toml"), tmp_path / "job")


@pytest.fixture
def output(job):
    return job.with_name("results.h5")


@pytest.fixture
def processes(tmp_path_factory):
    with closing(Processes(tmp_path_factory.mktemp("logs"))) as started:
        yield started


@pytest.fixture(scope="package")
def _outside(tmp_path_factory):
    with closing(Processes(tmp_path_factory.mktemp("cluster"))) as started:
        _, address = started.scheduler()
        for _ in range(2):
            started.worker(address)
        with Client(address, set_as_default=False) as client:
            yield client


@pytest.fixture
def client(_outside):
    """Of an outside `dask scheduler` with two `riskcl worker`s, which tests must leave running."""
    _outside.wait_for_workers(2, PATIENCE)
    return _outside


@pytest.fixture(scope="session")
def cpu():
    """Kernels that crash or never end, and limits on memory, are tried on no shared GPU."""
    from riskcl.kernels.device.choice import choose_devices

    return choose_devices("cpu")[0]
