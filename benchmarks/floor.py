"""What no engine on these libraries could avoid: python -m benchmarks.floor DEVICE FILE BYTES.

It imports them, starts a worker with its device meanwhile, and writes and syncs a file of the result's size.
"""

from __future__ import annotations

import gc
import importlib
import os
import sys
from pathlib import Path

from riskcl.scheduler.cluster.processes import local_cluster_for

_LIBRARIES = ("click", "numpy", "pandas", "pyarrow.csv", "pydantic", "h5py", "distributed")


def write_and_sync(path: Path, size: int) -> None:
    """The disk's plain sequential write."""
    block = memoryview(os.urandom(1 << 20) * 16)
    with path.open("wb", buffering=0) as file:
        for offset in range(0, size, len(block)):
            file.write(block[: size - offset])
        os.fsync(file.fileno())


def main(device: str, path: str, size: str) -> None:
    gc.set_threshold(100_000)  # as the first release's command line did
    with local_cluster_for({"device": device}, needed=True) as cluster:
        assert cluster is not None
        *_, distributed = map(importlib.import_module, _LIBRARIES)
        address, credentials = cluster.contact
        with distributed.Client(address, security=distributed.Security(**credentials)) as client:
            client.submit(int).result()
        cluster.workers.kill()
        write_and_sync(Path(path), int(size))
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
