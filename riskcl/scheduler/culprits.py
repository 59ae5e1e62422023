"""Finding the instruments that make a tile fail.

Parts of the book are priced in a subprocess, which may crash or hang at no cost to any worker. A trial that
fails costs a new process or a time limit, and one that passes costs little, so the book is cut into many
parts at each step, and not into halves.
"""

from __future__ import annotations

import os
import pickle
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from riskcl.arrays import Ints
from riskcl.book.legs import Book, Formulas
from riskcl.errors import InputError, RunError, listing
from riskcl.kernels.device.choice import choose_devices
from riskcl.kernels.device.description import Device
from riskcl.kernels.device.runtime import DeviceMemoryError, runtime_of
from riskcl.pricing.pricer import Pricer, Shocks
from riskcl.scheduler.child import Child

if TYPE_CHECKING:
    from riskcl.scheduler.tasks import Inputs

_PARTS = 32
_MOST_CULPRITS = 10
_SEARCH_SECONDS = 300  # after which no more trials start
_START_SECONDS = 200  # of the subprocess, with any self-test


@dataclass(frozen=True)
class Case:
    """The tile that fails."""

    inputs: Inputs
    shocks: Shocks
    hangs: bool

    @property
    def trial_limit(self) -> float:
        """Seconds. A part is far smaller than a tile, so a search for a hang need not wait as long."""
        limit = self.inputs.tile_timeout
        return min(limit, max(limit / 8, 10)) if self.hangs else limit

    @property
    def longest_search(self) -> float:
        return _SEARCH_SECONDS + _START_SECONDS + 2 * self.inputs.tile_timeout


class _NoVerdict(Exception):
    """The search was stopped, or its process cannot use a device."""


class _Trials:
    def __init__(self, file: IO[bytes], limit: float, stopped: threading.Event) -> None:
        self._descriptor, self._limit, self._stopped = file.fileno(), limit, stopped
        self._child: Child | None = None

    def failure_of(self, instruments: Ints) -> str:
        """How pricing them fails, or nothing."""
        if self._child is None:
            self._child = Child("trials", {"descriptor": self._descriptor}, descriptors=[self._descriptor])
            if self._failure(_START_SECONDS):
                raise _NoVerdict
        self._child.tell(instruments.tolist())
        return self._failure(self._limit)

    def _failure(self, limit: float) -> str:
        child, deadline = self._child, time.monotonic() + limit
        assert child
        while not child.has_answered(0.1):
            if self._stopped.is_set():
                raise _NoVerdict
            if time.monotonic() > deadline:
                self.close()
                return f"does not finish in {limit:g} s"
        try:
            return "" if child.answer() else f"crashes its process ({self.close()})"
        except (InputError, RunError) as error:
            self.close()
            return f"fails ({error})"

    def close(self) -> str:
        child, self._child = self._child, None
        return child.close() if child else ""


def search(device: Device | None, stopped: threading.Event | None, case: Case) -> str:
    """A message that names the failing instruments, or nothing. The default device is this machine's."""
    book, deadline = case.inputs.book, time.monotonic() + _SEARCH_SECONDS
    untried = [part for kind in _by_kind(book) for part in _cut(kind)]
    guilty: dict[int, str] = {}
    narrowest = None  # the smallest part that has failed
    with tempfile.TemporaryFile() as file:
        pickle.dump((device, book, case.inputs.layout, case.inputs.settings), file)
        pickle.dump(case.shocks, file)
        file.flush()
        trials = _Trials(file, case.trial_limit, stopped or threading.Event())
        with closing(trials), suppress(_NoVerdict):
            while untried and len(guilty) < _MOST_CULPRITS and time.monotonic() < deadline:
                part = untried.pop()
                if not (failure := trials.failure_of(part)):
                    continue
                if len(part) == 1:
                    guilty[int(part[0])] = failure
                else:
                    narrowest = part, failure
                    untried += _cut(part)
    if guilty:
        lines = [f"\n  {_described(book, instrument)} {failure}" for instrument, failure in guilty.items()]
        rest = f"\n  {sum(map(len, untried)):,} other instruments were not tried" if untried else ""
        return f"These instruments fail even when priced alone; correct or remove them:{''.join(lines)}{rest}"
    if narrowest and untried:
        ids = listing((book.ids[instrument] for instrument in narrowest[0]), _PARTS)
        return f"There was no time to tell which, but one of these instruments {narrowest[1]}: {ids}"
    return ""


def none_found(book: Book) -> str:
    return (
        f"The tile holds {listing(book.ids)}, and none of them was seen to fail alone."
        " Check the workers and their memory, or raise [compute] tile_timeout."
    )


def _by_kind(book: Book) -> list[Ints]:
    """The instruments, by their last kind of leg. Formulas come last, and so are tried first."""
    kind = np.zeros(len(book), np.int64)
    for number, legs in enumerate(book.legs):
        if isinstance(legs, Formulas):
            kind[legs.instrument] = number + 1
    return [np.flatnonzero(kind == number) for number in np.unique(kind)]


def _cut(instruments: Ints) -> list[Ints]:
    return np.array_split(instruments, min(_PARTS, len(instruments)))[::-1]


def _described(book: Book, instrument: int) -> str:
    formulas = (legs for legs in book.legs if isinstance(legs, Formulas) and instrument in legs.instrument)
    kinds = listing(repr(legs.kind.name) for legs in formulas)
    return f"{book.ids[instrument]}{kinds and f', with the leg kind {kinds},'}"


def serve_trials(
    answer: Callable[[dict[str, Any]], None], listen: Callable[[], Any], descriptor: int
) -> None:
    """The subprocess. It answers when it is ready, and after each trial that passes."""
    with os.fdopen(descriptor, "rb") as file:
        file.seek(0)
        (device, book, layout, settings), shocks = pickle.load(file), pickle.load(file)
    device = device or choose_devices("auto", settings.precision)[0]
    runtime_of(device)
    while True:
        answer({"ready": True})
        with suppress(DeviceMemoryError):  # says nothing about these instruments
            Pricer(device, book.take(np.array(listen())), layout, None, settings).price(shocks)
