"""Finding the instruments that make a tile fail.

Parts of the book are priced in a subprocess, which may crash or hang at no cost to any worker. A trial that
fails costs a new process or a time limit, and one that passes costs little, so the book is cut into many
parts at each step, and not into halves.
"""

from __future__ import annotations

import os
import pickle
import socket
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any, NamedTuple

import numpy as np

from riskcl.arrays import Ints
from riskcl.book.legs import Book, Formulas, LegKind, Payments
from riskcl.errors import InputError, RunError, listing
from riskcl.job.loading import Job
from riskcl.kernels.device.description import Device
from riskcl.kernels.device.errors import DeviceMemoryError
from riskcl.kernels.draws import Shocks
from riskcl.market.shocks import ShockLayout
from riskcl.market.signals import Signal
from riskcl.pricing.outputs import NotFinite
from riskcl.pricing.settings import Settings
from riskcl.scheduler.cluster.child import Child
from riskcl.scheduler.tasks import test_device

_PLAIN = "(plain)"
_PARTS = 32
_MOST_CULPRITS = 10
_SEARCH_SECONDS = 300  # after which no more trials start
_START_SECONDS = 200  # of the subprocess, with any self-test


@dataclass(frozen=True)
class Case:
    """The tile that fails."""

    book: Book
    layout: ShockLayout
    shocks: Shocks
    settings: Settings
    device: str  # as the job asks for it
    tile_timeout: float
    hangs: bool

    @classmethod
    def of(cls, job: Job, shocks: Shocks, hangs: bool) -> Case:
        book, compute = job.portfolio.book, job.config.compute
        return cls(
            book, job.coverage.layout, shocks, compute.settings, compute.device, compute.tile_timeout, hangs
        )

    def price(self, device: Device, book: Book) -> None:
        from riskcl.pricing.pricer import Pricer

        Pricer(device, book, self.layout, None, self.settings).price(self.shocks)

    def price_part(self, device: Device, part: Ints) -> None:
        self.price(device, self.book.take(part))

    @property
    def trial_limit(self) -> float:
        """Seconds. A part is far smaller than a tile, so a search for a hang need not wait as long."""
        limit = self.tile_timeout
        return min(limit, max(limit / 8, 10)) if self.hangs else limit

    @property
    def longest_search(self) -> float:
        return _SEARCH_SECONDS + _START_SECONDS + 2 * self.tile_timeout


class Finding(NamedTuple):
    text: str  # empty if nothing failed
    blames_instruments: bool = True


class _PlainFails(Exception):
    """The search's process cannot price even a plain instrument."""


class _Trials:
    def __init__(self, file: IO[bytes], limit: float) -> None:
        self._descriptor, self._limit = file.fileno(), limit
        self._child: Child | None = None

    def start(self) -> Child:
        """Each process prices a plain instrument first, or its failures would say nothing of the others."""
        if self._child is None:
            self._child = Child("trials", {"descriptor": self._descriptor}, descriptors=[self._descriptor])
            if failure := self._failure(_START_SECONDS):
                raise _PlainFails(failure)
        return self._child

    def failure_of(self, instruments: Ints) -> str:
        """How pricing them fails, or nothing."""
        self.start().tell(instruments.tolist())
        return self._failure(self._limit)

    def _failure(self, limit: float) -> str:
        child, deadline = self._child, time.monotonic() + limit
        assert child
        while not child.has_answered(0.1):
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


def search_on_worker(case: Case) -> Finding:
    return search(case, test_device(case.device, case.settings.precision))


def search(case: Case, device: Device | None) -> Finding:
    """The default device is this machine's."""
    book, deadline = case.book, time.monotonic() + _SEARCH_SECONDS
    untried = [part for kind in _by_kind(book) for part in _cut(kind)]
    guilty: dict[int, str] = {}
    narrowest = None  # the smallest part that has failed
    with tempfile.TemporaryFile() as file:
        pickle.dump((case, device), file)
        file.flush()
        trials = _Trials(file, case.trial_limit)
        try:
            while untried and len(guilty) < _MOST_CULPRITS and time.monotonic() < deadline:
                part = untried.pop()
                if not (failure := trials.failure_of(part)):
                    continue
                if len(part) == 1:
                    guilty[int(part[0])] = failure
                else:
                    narrowest = part, failure
                    untried += _cut(part)
        except _PlainFails as error:
            return Finding(
                f"No instrument is at fault: on {socket.gethostname()} even a plain one {error}."
                " Check that machine's free memory and its OpenCL driver.",
                blames_instruments=False,
            )
        finally:
            trials.close()
    if guilty:
        lines = [f"\n  {_described(book, instrument)} {failure}" for instrument, failure in guilty.items()]
        rest = f"\n  {sum(map(len, untried)):,} other instruments were not tried" if untried else ""
        return Finding(
            f"These instruments fail even when priced alone; correct or remove them:{''.join(lines)}{rest}"
        )
    if narrowest and untried:
        ids = listing((book.ids[instrument] for instrument in narrowest[0]), _PARTS)
        return Finding(f"There was no time to tell which, but one of these instruments {narrowest[1]}: {ids}")
    return Finding("")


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
    from riskcl.kernels.device.choice import choose_devices

    with os.fdopen(descriptor, "rb") as file:
        file.seek(0)
        case, device = pickle.load(file)
    device, part = device or choose_devices(case.device, case.settings.precision)[0], None
    while True:
        try:
            case.price(device, _plain(case.book)) if part is None else case.price_part(device, part)
        except (DeviceMemoryError, MemoryError, NotFinite) as error:  # no sign of what brings a worker down
            if part is None and not isinstance(error, NotFinite):
                raise RunError("out of memory") from None
        except Exception as error:
            raise RunError(f"{type(error).__name__}: {error}") from None
        answer({"ready": True})
        part = np.array(listen())


def _plain(book: Book) -> Book:
    """One payment and one constant, which between them need what every kind of leg does."""
    signals = [
        Signal.of("ratio", []),
        next(
            (each for each in book.without_credit().signals if each.form == "curve"), Signal.of("curve", [])
        ),
    ]
    first, one, ends = np.zeros(1, np.int64), np.ones(1), np.arange(2)
    kind = LegKind("plain", "static vreal leg_value(const Leg leg) { return 1; }")
    constant = Formulas(first, first, kind, one, one, ends, one, 0 * ends, first[:0], one[:0], one[:0])
    return Book([_PLAIN], signals, [Payments(first, first, first + 1, ends, one, one), constant])
