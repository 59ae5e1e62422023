"""Threads that share a device. Each has a queue of its own, so one's kernels fill the gaps in another's."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

import pyopencl as cl


@dataclass
class Queue:
    number: int
    commands: cl.CommandQueue
    scratch: dict[str, cl.Buffer] = field(default_factory=dict)
    copies: list[cl.Event] = field(default_factory=list)  # in flight: dropping one would wait for it
    is_sharing: bool = False


class Queues:
    """Only the thread whose *turn* it is may launch, build, or change what threads share."""

    def __init__(self, context: cl.Context, count: int) -> None:
        self.all = [Queue(number, cl.CommandQueue(context)) for number in range(count)]
        self._free = [*self.all]  # a stack, so that only threads that overlap need a second queue's memory
        self._places, self._turn = threading.Semaphore(count), threading.RLock()
        self._thread = threading.local()
        self._seconds, self._last_read = 0.0, time.perf_counter()

    @property
    def own(self) -> Queue:
        return self._thread.queue

    @property
    def is_taken(self) -> bool:
        """By this thread."""
        return hasattr(self._thread, "queue")

    @contextmanager
    def taken(self, is_sharing: bool) -> Iterator[None]:
        """A queue and the turn, which a thread that `is_sharing` gives up while it waits. It may nest."""
        with nullcontext() if self.is_taken else self._taking():
            was_sharing, self.own.is_sharing = self.own.is_sharing, is_sharing
            try:
                yield
            finally:
                self.own.is_sharing = was_sharing

    @contextmanager
    def _taking(self) -> Iterator[None]:
        with self._places, self._turn:
            self.clock()
            self._thread.queue = self._free.pop()
            try:
                yield
            finally:
                self.clock()
                self._free.append(self.own)
                del self._thread.queue

    def make_way(self) -> None:
        """Before a blocking copy, during which NVIDIA's driver would hold up every queue."""
        if self.own.is_sharing and len(self.all) > 1:
            self._turn.release()
            try:
                self.own.commands.finish()
            finally:
                self._turn.acquire()

    def clock(self) -> float:
        """Seconds that the taken queues share equally, so that their spans add up to the device's time."""
        now = time.perf_counter()
        self._seconds += (now - self._last_read) / max(len(self.all) - len(self._free), 1)
        self._last_read = now
        return self._seconds
