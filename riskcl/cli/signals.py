"""Ctrl-C and SIGTERM as an exception that libraries cannot lose."""

from __future__ import annotations

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import ClassVar
from weakref import WeakSet

_CHECK_SECONDS = 0.2


class _Stopped(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has left an `exec`, `python -m` ends by SIGINT, even if it is caught."""

    in_flight: ClassVar[WeakSet[_Stopped]] = WeakSet()

    def __init__(self, *args: object) -> None:
        super().__init__(*args)
        self.in_flight.add(self)


def _stop(*signal_and_frame: object) -> None:
    signal.setitimer(signal.ITIMER_REAL, _CHECK_SECONDS, _CHECK_SECONDS)
    sys.unraisablehook = lambda swallowed: None  # it would print a traceback
    raise _Stopped


def _stop_again_if_swallowed(*signal_and_frame: object) -> None:
    """Compiled modules and callbacks discard exceptions. One that still exists is being cleaned up after."""
    if not _Stopped.in_flight:
        raise _Stopped


def is_stopping() -> bool:
    return signal.getitimer(signal.ITIMER_REAL)[1] > 0


@contextmanager
def stop_on_signals() -> Iterator[None]:
    signal.signal(signal.SIGALRM, _stop_again_if_swallowed)
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
