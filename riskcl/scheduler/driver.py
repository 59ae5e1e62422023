"""The driver's loop: every tile priced once, on whichever workers there are. It runs on the client's loop."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from distributed import Future

from riskcl.errors import InputError, RunError
from riskcl.io.results.checkpoint import Checkpoint
from riskcl.job.loading import Job
from riskcl.kernels.device.runtime import DeviceError
from riskcl.pricing.pricer import NotFinite
from riskcl.scheduler import culprits, tasks
from riskcl.scheduler.board import Attempt, Board
from riskcl.scheduler.crew import POLL_SECONDS, Crew
from riskcl.scheduler.dashboard import ProgressMarks
from riskcl.scheduler.member import Key, Member, task_key
from riskcl.scheduler.progress import Progress
from riskcl.timing import Timings

Result = TypeVar("Result")
_MOST_STRIKES = 6  # against a tile whose instruments all pass their trials
_TILES_IN_MEMORY = 6  # on their way to or from workers
_SEARCHER_SECONDS = 15  # to wait for an outside worker on which to look for failing instruments


class _Final(Exception):
    """Its cause ends the run, since it is no worker's fault."""


@dataclass(frozen=True)
class _Session:
    key: Key
    access: tasks.Access
    lease: Future  # the worker keeps the book while this is held, and so never after the driver has gone


class Driver:
    """Each worker is kept supplied with a few tiles, so a faster worker simply takes more."""

    def __init__(
        self, job: Job, crew: Crew, checkpoint: Checkpoint, progress: Progress, timings: Timings
    ) -> None:
        self._job, self._crew, self._checkpoint = job, crew, checkpoint
        self._progress, self._timings = progress, timings
        self._tiling = checkpoint.blocks.places.tiling
        book, compute = job.portfolio.book, job.config.compute
        self._inputs = tasks.Inputs(
            book,
            job.coverage.layout,
            job.groups,
            job.cube,
            compute.settings,
            self._tiling,
            compute.tile_timeout,
        )
        self._subject = f"{len(book):,} instruments of {job.config.path.stem}"
        self._board = Board(tile for tile in range(len(self._tiling)) if tile not in checkpoint.checksums)
        self._done = sum(stop - start for start, stop in map(self._tiling.bounds, checkpoint.checksums))
        self._sessions: dict[Member, _Session] = {}
        self._accused: dict[int, Member] = {}  # tiles with a new strike, and the worker that failed
        self._searched: set[int] = set()
        self._memory = asyncio.Semaphore(_TILES_IN_MEMORY)
        self._threads = ThreadPoolExecutor(_TILES_IN_MEMORY + 2)
        self._closed = threading.Event()

    async def run(self) -> None:
        """When it returns, no worker is writing: each that could has either delivered, or been killed."""
        crew, total = self._crew, self._tiling.scenarios
        self._progress.begin(total, self._done, len(self._inputs.book))
        marks = ProgressMarks(crew, self._job.config.path.stem)
        employed: set[Member] = set()
        try:
            while self._done < total:
                while self._accused:
                    await self._investigate(*self._accused.popitem())
                for member in set(crew.admitted) - employed:
                    employed.add(member)
                    crew.spawn(self._employ(member))
                ready, size = self._ready(), len(crew.admitted)
                for member in ready:
                    while attempt := self._board.assign(member, ready, size):
                        crew.spawn(self._attempt(attempt, self._sessions[member]))
                self._progress.show(self._done)
                marks.show(self._done / total)
                await crew.pause()
        except _Final as final:
            assert final.__cause__
            raise final.__cause__ from None
        finally:
            marks.close()
            for session in self._sessions.values():
                session.lease.release()
        self._progress.show(total)

    def close(self) -> None:
        """After this the driver writes nothing more."""
        self._closed.set()
        self._threads.shutdown(cancel_futures=True)

    def _ready(self) -> list[Member]:
        for member in [member for member in self._sessions if member.is_gone]:
            self._sessions.pop(member).lease.release()
        return list(self._sessions)

    async def _in_thread(self, function: Callable[..., Result], *arguments: Any) -> Result:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, function, *arguments)
        except Exception as error:
            raise _Final from error

    def _access(self, member: Member) -> tasks.Access:
        source = self._job.scenarios
        can_read = source.readable_by == "anyone" or (source.readable_by == "host" and member.is_local)
        output = self._checkpoint.path, self._checkpoint.blocks.places
        return tasks.Access(
            replace(source, labels=None) if can_read else None, output if member.is_local else None
        )

    async def _employ(self, member: Member) -> None:
        key, access, failures = task_key(f"load {self._subject}"), self._access(member), self._board.failures
        try:
            sent = await member.send(self._inputs)
            try:
                lease = await member.compute(key, tasks.load_book, key, member.device, access, sent=sent)
            finally:
                sent.release()
            self._sessions[member] = _Session(key, access, lease)
            self._crew.wake()
            self._add_seconds({"prepare": await member.fetch(lease)})
        except Exception as error:
            await self._give_up(member, error)
            if self._board.failures == failures:  # workers that fail together count once
                self._accuse(self._board.fail_loading(member, self._ready()), member)

    async def _attempt(self, attempt: Attempt, session: _Session) -> None:
        try:
            future = await self._price(attempt, session)
            try:
                if attempt.writes:
                    await self._accept(attempt, await attempt.member.fetch(future))
                else:
                    async with self._memory:
                        await self._accept(attempt, await attempt.member.fetch(future))
            finally:
                future.release()
        except Exception as error:
            await self._give_up(attempt.member, error)
            self._accuse(self._board.fail(attempt), attempt.member)
        else:
            self._board.finish(attempt)
            self._crew.credit(attempt.member)

    async def _price(self, attempt: Attempt, session: _Session) -> Future:
        member, (start, stop), sent = attempt.member, self._tiling.bounds(attempt.tile), None
        if session.access.scenarios is None:
            async with self._memory:
                sent = await member.send(await self._in_thread(self._job.scenarios.block, start, stop))
        key = task_key(f"price {self._subject}", f"scenarios {start:,} to {stop - 1:,}")
        try:
            return await member.compute(
                key, tasks.price_tile, session.key, attempt.tile, attempt.writes, sent=sent
            )
        finally:
            if sent:
                sent.release()

    async def _accept(self, attempt: Attempt, priced: tasks.PricedTile) -> None:
        if not self._board.claim(attempt):
            return
        for rival in self._board.attempts_at(attempt.tile):
            if rival.writes and rival is not attempt:
                self._crew.dismiss(rival.member, "was overtaken by another")
                await rival.member.silenced.wait()
        await self._in_thread(self._store, attempt, priced)
        start, stop = self._tiling.bounds(attempt.tile)
        self._done += stop - start
        self._add_seconds(priced.seconds)

    def _store(self, attempt: Attempt, priced: tasks.PricedTile) -> None:
        checksum, kind = priced.checksum, attempt.member.device.kind
        if checksum is None:
            assert priced.sums is not None and priced.cube is not None
            checksum = self._checkpoint.blocks.write(attempt.tile, priced.sums, priced.cube)
        self._checkpoint.record(attempt.tile, checksum, kind, priced.worst, priced.warnings)

    async def _give_up(self, member: Member, error: Exception) -> None:
        """Raises an error that any worker would meet. Otherwise returns once the worker cannot write."""
        if isinstance(error, NotFinite):
            raise NotFinite(error.ids, error.scenario, self._job.scenarios.label(error.scenario))
        if isinstance(error, _Final | InputError | RunError) and not isinstance(error, DeviceError):
            raise error
        self._crew.blame(member, error)
        await member.silenced.wait()

    def _accuse(self, tile: int | None, member: Member) -> None:
        if tile is not None:
            self._accused[tile] = member

    async def _investigate(self, tile: int, failed: Member) -> None:
        """No tile is handed out meanwhile, since the same instruments may bring down every worker."""
        start, stop = self._tiling.bounds(tile)
        strikes, scenarios = self._board.strikes[tile], self._job.scenarios
        what = f"scenarios {scenarios.label(start)} to {scenarios.label(stop - 1)}"
        failure = f"{what} keep failing: worker {failed} {failed.fault}."
        if strikes >= _MOST_STRIKES:
            raise RunError(f"{failure}\n{culprits.none_found(self._inputs.book)}")
        if tile not in self._searched:
            self._searched.add(tile)
            self._progress.say(f"The tile of {what} has failed twice; trying its instruments in turn")
            shocks = await self._in_thread(scenarios.block, start, stop)
            case = culprits.Case(self._inputs, shocks, failed.is_overdue)
            if finding := await self._search(case, failed):
                raise RunError(f"{failure}\n{finding}")

    async def _search(self, case: culprits.Case, failed: Member) -> str:
        """On an outside worker's machine if there is one, since the fault may need its kind of device."""
        deadline = time.monotonic() + _SEARCHER_SECONDS
        while not failed.is_local and not self._crew.admitted and time.monotonic() < deadline:
            await asyncio.sleep(POLL_SECONDS)
        for member in [] if failed.is_local else self._crew.admitted[:1]:
            try:
                options: dict[str, Any] = {"sent": await member.send(case), "limit": case.longest_search}
                return await member.call(
                    f"try {self._subject}", culprits.search, member.device, None, **options
                )
            except Exception as error:
                self._crew.blame(member, error)
        return await self._in_thread(
            culprits.search, failed.device if failed.is_local else None, self._closed, case
        )

    def _add_seconds(self, seconds: dict[str, float]) -> None:
        for stage, spent in seconds.items():
            self._timings.seconds[stage] += spent
