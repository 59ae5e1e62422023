"""What runs on a Dask worker."""

from __future__ import annotations

import asyncio
import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from distributed import Worker, get_worker

from riskcl.arrays import Array, Floats, Ints
from riskcl.book.groups import Groups
from riskcl.book.legs import Book
from riskcl.errors import RunError
from riskcl.io.results.blocks import BlockFile, Places, Tiling
from riskcl.kernels.device.choice import choose_devices, is_wanted
from riskcl.kernels.device.description import Device, Precision
from riskcl.kernels.device.runtime import DeviceError, DeviceMemoryError
from riskcl.market.shocks import ShockLayout
from riskcl.pricing.pricer import NotFinite, Pricer, Shocks
from riskcl.pricing.settings import Settings
from riskcl.scenarios.source import ScenarioSource

WATCH_SECONDS = 0.5
_IDLE_SECONDS = 30  # after its last tile, a worker's rate shows as zero

own_device: Device | None = None  # set in the workers that riskcl starts; any other chooses for each run


class CannotWrite(RunError):
    """The results file would not take a tile. Another worker would do no better."""


@dataclass(frozen=True)
class Inputs:
    """What a worker is sent once for each run."""

    book: Book
    layout: ShockLayout
    groups: Groups
    cube: Ints
    settings: Settings
    tiling: Tiling
    tile_timeout: float


@dataclass(frozen=True)
class Access:
    """What a worker can do for itself, so that it need not pass through Dask."""

    scenarios: ScenarioSource | None = None
    output: tuple[Path, Places] | None = None


@dataclass(frozen=True)
class PricedTile:
    worst: Floats
    warnings: dict[str, Ints]
    seconds: dict[str, float]
    checksum: int | None = None  # where the worker has written the numbers itself
    sums: Floats | None = None
    cube: Array | None = None


class Meter:
    """A worker's recent rate, which its heartbeats carry to the dashboard."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, float]] = deque(maxlen=12)  # each tile's valuations and seconds
        self._last = 0.0

    def add(self, valuations: int, started: float) -> None:
        now = time.monotonic()
        self._recent.append((valuations, now - max(started, self._last)))
        self._last = now

    def __call__(self, worker: Worker) -> int:
        if not self._recent or (not worker.state.executing and time.monotonic() - self._last > _IDLE_SECONDS):
            return 0
        valuations, seconds = map(sum, zip(*self._recent.copy(), strict=True))
        return int(float(f"{valuations / seconds:.3g}"))


def meter_of(worker: Worker, device: Device) -> Meter:
    meter = worker.metrics.get("valuations/s")
    meter = meter if isinstance(meter, Meter) else Meter()
    # A new dict, since a heartbeat may be reading the old one.
    worker.metrics = {**worker.metrics, "valuations/s": meter, "device": lambda _: device.name}
    return meter


class _Session:
    """One run's book on one worker. It lasts while the driver holds the future of the task that loaded it."""

    pricer: Pricer

    def __init__(self, worker: Worker, device: Device, inputs: Inputs, access: Access) -> None:
        self.inputs, self.scenarios, self.meter = inputs, access.scenarios, meter_of(worker, device)
        self.blocks = BlockFile(*access.output) if access.output else None
        self._worker = worker
        self._busy: dict[int, float] = {}  # each thread at work, and since when
        self._last_finish = 0.0
        self._fault = ""

    @contextmanager
    def working(self) -> Iterator[None]:
        self._busy[threading.get_ident()] = time.monotonic()
        try:
            yield
        except DeviceError as error:
            if not isinstance(error, DeviceMemoryError):
                self._fault = f"has lost its device ({error})"
            raise
        finally:
            self._last_finish = time.monotonic()
            del self._busy[threading.get_ident()]

    async def watch(self, key: tuple[str, ...]) -> None:
        """Only a new process frees a hung or lost device, so a worker that will be replaced ends itself."""
        is_replaceable, limit = own_device is not None or self._worker.nanny, self.inputs.tile_timeout
        while key in self._worker.state.tasks or self._busy:
            await asyncio.sleep(WATCH_SECONDS)
            since = min(self._busy.copy().values(), default=None)
            if since is not None and time.monotonic() - max(since, self._last_finish) > limit:
                self._fault = f"has finished nothing for {limit:g} s"
            # The driver's own workers are replaced by the driver.
            if self._fault and is_replaceable and self.blocks is None:
                await asyncio.sleep(WATCH_SECONDS)  # for the error to reach the driver
                print(
                    f"riskcl: worker {self._worker.name} {self._fault}; restarting",
                    file=sys.stderr,
                    flush=True,
                )
                os._exit(1)
        _sessions.pop(key, None)


_sessions: dict[tuple[str, ...], _Session] = {}  # several runs may share a worker, or workers a process
_choosing = threading.Lock()


def choose_device(wanted: str, precision: Precision, number: int) -> Device:
    """`number` counts the workers of one host, so that each takes another of its devices."""
    if own_device is None:
        with _choosing:
            devices = choose_devices(wanted, precision)
        device = devices[number % len(devices)]
    elif not is_wanted(own_device, wanted.lower()):
        raise RunError(f"it has {own_device}, and the job asks for the device {wanted!r}")
    elif precision == "double" and not own_device.has_double:
        raise RunError(f"{own_device} has no float64")
    else:
        device = own_device
    meter_of(get_worker(), device)
    return device


def load_book(key: tuple[str, ...], device: Device, access: Access, inputs: Inputs) -> float:
    """`key` is this task's own, and names the session. Gives the seconds that it took."""
    started, worker = time.perf_counter(), get_worker()
    session = _sessions[key] = _Session(worker, device, inputs, access)
    with session.working():
        worker.loop.add_callback(session.watch, key)
        session.pricer = Pricer(device, inputs.book, inputs.layout, inputs.groups, inputs.settings)
    return time.perf_counter() - started


def price_tile(session: tuple[str, ...], tile: int, writes: bool, shocks: Shocks | None = None) -> PricedTile:
    """Running it twice, even at once, is harmless: it writes the same bytes to the same places."""
    own, started = _sessions[session], time.monotonic()
    start, stop = own.inputs.tiling.bounds(tile)
    with own.working():
        if shocks is None:
            assert own.scenarios is not None
            shocks = own.scenarios.block(start, stop)
        try:
            priced = own.pricer.price(shocks, own.inputs.cube, reuse=writes)
        except NotFinite as error:
            raise NotFinite(error.ids, start + error.scenario) from None
    own.meter.add(len(own.inputs.book) * (stop - start), started)
    seconds = {"device": priced.device_seconds, "prepare": priced.prepare_seconds}
    if not writes:
        return PricedTile(priced.worst, priced.warnings, seconds, sums=priced.sums, cube=priced.cube)
    assert own.blocks is not None
    try:
        checksum = own.blocks.write(tile, priced.sums, priced.cube)
    except OSError as error:
        raise CannotWrite(error.strerror) from None
    return PricedTile(priced.worst, priced.warnings, seconds, checksum)
