"""A subprocess of serve.py, as its parent sees it.

It is a plain subprocess: nothing forks after OpenCL has started, and a user's script needs no `__main__`
guard. It leads its own process group, so that a self-test or a linker that it has started ends with it. It
kills that group when its standard input closes, so nothing outlives a killed parent.
"""

from __future__ import annotations

import json
import os
import selectors
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from riskcl.errors import InputError, RunError

DYING_SECONDS = 3  # a process that is stuck in a device's driver may outlast SIGKILL, but it runs no more


class Child:
    """Each line to it, and each line from it, is JSON."""

    def __init__(
        self,
        role: str,
        settings: Mapping[str, Any],
        environment: Mapping[str, str] | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        # They use no BLAS, whose threads would only slow their start.
        defaults = {"OPENBLAS_NUM_THREADS": "1", **(environment or {})}
        self._telling = threading.Lock()
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "riskcl.scheduler.cluster.serve", role, json.dumps(settings)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env={**defaults, **os.environ, **_set_in_python()},
            pass_fds=descriptors,
            process_group=0,
        )

    def has_answered(self, seconds: float) -> bool:
        assert self.process.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self.process.stdout, selectors.EVENT_READ)
            return bool(selector.select(seconds))

    def answer(self) -> dict[str, Any] | None:
        """Its next answer, or None once it has ended. Raises the error that it reports."""
        assert self.process.stdout
        line = self.process.stdout.readline()
        answer = json.loads(line) if line.endswith("\n") else None
        if answer and "error" in answer:
            raise (InputError if answer["is_input"] else RunError)(answer["error"])
        return answer

    def tell(self, content: object, is_errand: bool = False) -> None:
        """Thread-safe. An errand has a queue of its own."""
        assert self.process.stdin
        with self._telling, suppress(OSError, ValueError):  # it has died, which `answer` will show
            print(json.dumps([is_errand, content]), file=self.process.stdin, flush=True)

    def kill(self) -> None:
        assert self.process.stdout
        if not self.process.stdout.closed:  # after that, its id may be another's
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)

    def close(self) -> str:
        """End it, and say how it ended."""
        assert self.process.stdin and self.process.stdout
        self.kill()
        self.process.stdout.close()
        with suppress(OSError):
            self.process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(DYING_SECONDS)
        status = self.process.returncode
        if status is None or status < 0:
            return signal.strsignal(-(status or -signal.SIGKILL)) or "a signal"
        return f"exit status {status}"


def _set_in_python() -> dict[str, str]:
    """What the parent may have set without the environment: its import path, and Dask's security."""
    environment = {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    config = getattr(sys.modules.get("dask"), "config", None)
    if config and (comm := config.get("distributed.comm", None)):
        environment["DASK_INTERNAL_INHERIT_CONFIG"] = config.serialize({"distributed": {"comm": comm}})
    return environment
