import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # at Python's 700, sweeps take a twentieth of the tests' time
if "PYTEST_XDIST_WORKER" in os.environ:  # idle BLAS threads spin, on cores that the other processes need
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share a process, and so their fixtures. The scheduler's all share their clusters."""
    for item in items:
        folder = item.path.parent.name
        item.add_marker(
            pytest.mark.xdist_group(folder if folder == "scheduler" else f"{folder}/{item.path.stem}")
        )


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(params=["single", "double"])
def precision(request):
    return request.param


@pytest.fixture(scope="session")
def shared():
    """The folder of reference cases and public data, which is not part of the project."""
    folder = os.environ.get("RISKCL_TEST_DATA")
    if not folder:
        pytest.skip("RISKCL_TEST_DATA does not name a folder of reference data")
    assert Path(folder).is_dir(), f"RISKCL_TEST_DATA names {folder}, which is not a folder"
    return Path(folder).resolve()


@pytest.fixture(scope="module")
def threads():
    from tests.jobs import cluster_in_threads

    with cluster_in_threads() as client:
        yield client
