"""The largest job that riskcl takes.

Devices index with 32 bits, and a tile must fit their memory. These limits keep well within both.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from riskcl.errors import Faults

_SPLIT = "split the book into several jobs"
_LEAVE_OUT = "leave out those that the book does not use"
LIMITS = {
    "instruments": (2_000_000, _SPLIT),
    "points": (500_000_000, _SPLIT),  # a projected payment is three reads on the device
    "scenarios": (1_000_000_000, "use fewer"),
    "factors": (10_000, f"{_LEAVE_OUT}, or draw most of them through [scenarios] loadings"),
    "factors with its loadings": (100_000, _LEAVE_OUT),
    "groups": (50_000, "use a coarser group_by"),
    "instruments in the cube": (1_000_000, "keep part of the book, with a filter in [output] cube"),
}


def require_within_limits(counts: dict[str, int]) -> None:
    """Raises InputError for each of the counts that is past its limit."""
    faults = Faults()
    for what, count in counts.items():
        most, advice = LIMITS[what]
        if count > most:
            faults.add(f"the job has {count:,} {what}, and the limit is {most:,}; {advice}")
    faults.raise_if_any()


def memory_limit() -> int:
    """Bytes, within any container's limit."""
    import psutil

    with suppress(OSError, ValueError):
        return min(int(Path("/sys/fs/cgroup/memory.max").read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total
