"""The workers of a run: who is there, and which of them can price. All of it runs on the client's loop."""

from __future__ import annotations

import asyncio
import itertools
import time
from collections import Counter
from collections.abc import Collection, Coroutine
from contextlib import suppress
from typing import Any

from distributed import Client

from riskcl import __version__
from riskcl.config.compute import ComputeConfig
from riskcl.errors import InputError, RunError
from riskcl.scheduler import tasks
from riskcl.scheduler.member import Lost, Member, Overdue
from riskcl.scheduler.processes import WorkerPool
from riskcl.scheduler.progress import Progress

POLL_SECONDS = 0.1
_FIRST_POLL_SECONDS = 0.02  # while the driver's own workers start
_SILENT_SECONDS = 30  # without a heartbeat
_SCHEDULER_SECONDS = 60  # without an answer
_STARTING_SECONDS = 900  # for self-tests at every width, on a busy machine
_REST_SECONDS = 4 * tasks.WATCH_SECONDS  # before a worker that failed is tried again; it may be restarting
_MOST_SETBACKS = 3  # of an outside worker, with no tile finished between them


class Crew:
    def __init__(
        self, client: Client, pool: WorkerPool | None, compute: ComputeConfig, progress: Progress
    ) -> None:
        self.client, self.pool, self._compute, self._progress = client, pool, compute, progress
        self._members: dict[tuple[str, str], Member] = {}  # by address and name: an address may be reused
        self._setbacks: Counter[tuple[str, str]] = Counter()
        self._troubles: list[str] = []
        self._unstaffed_since: float | None = None
        self._has_said_so = False
        self._tasks: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._error: BaseException | None = None

    @property
    def admitted(self) -> list[Member]:
        return [member for member in self._members.values() if member.is_admitted and not member.is_gone]

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run it in the background until the crew is closed. If it raises, so does the next `pause`."""

        def ended(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._error = self._error or error
            self.wake()

        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(ended)
        return task

    def wake(self) -> None:
        self._changed.set()

    async def pause(self) -> None:
        """Wait for anything to happen, but not for long."""
        timer = asyncio.get_running_loop().call_later(POLL_SECONDS, self.wake)
        await self._changed.wait()
        self._changed.clear()
        timer.cancel()
        if self.client.status != "running":
            raise RunError("lost the connection to the Dask scheduler")
        if self._error:
            raise self._error

    async def assemble(self, wanted_kinds: Collection[str]) -> set[str]:
        """Gives the kinds of device, once there is a worker: of a wanted kind, if one is on its way."""
        self.spawn(self._watch())
        while True:
            kinds = {member.device.kind for member in self.admitted}
            pending = any(not (member.is_admitted or member.is_gone) for member in self._members.values())
            if kinds and not (pending and wanted_kinds and kinds.isdisjoint(wanted_kinds)):
                return kinds
            await self.pause()

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)

    async def _watch(self) -> None:
        while True:
            if self.pool:
                self.pool.raise_if_failed()
            try:
                assert self.client.scheduler
                async with asyncio.timeout(_SCHEDULER_SECONDS):
                    present = (await self.client.scheduler.identity(n_workers=-1))["workers"]
            except (OSError, AssertionError):
                raise RunError("lost the connection to the Dask scheduler") from None
            self._call_roll({(address, str(about["name"])): about for address, about in present.items()})
            await asyncio.sleep(0)  # so that who has left is said first
            self._require_workers()
            await asyncio.sleep(_FIRST_POLL_SECONDS if self.pool and not self._members else POLL_SECONDS)

    def _call_roll(self, present: dict[tuple[str, str], Any]) -> None:
        now, limit = time.monotonic(), self._compute.tile_timeout
        for key in self._members.keys() - present.keys():
            self._setbacks.pop(key, None)
            self.dismiss(self._members.pop(key), "left")
        for (address, name), about in sorted(present.items()):
            member = self._members.get((address, name))
            if member is None:
                member = Member(self.client, address, name, bool(self.pool and self.pool.owns(name)), limit)
                taken = {other.number for other in self._members.values() if other.host == about["host"]}
                member.host, member.number = (
                    about["host"],
                    next(n for n in itertools.count() if n not in taken),
                )
                self._members[address, name] = member
                self.spawn(self._admit(member))
            if about["last_seen"] != member.heartbeat:
                member.heartbeat, member.heard = about["last_seen"], now
            elif now - member.heard > _SILENT_SECONDS and member.is_testing:
                self.dismiss(member, f"sent no heartbeat for {_SILENT_SECONDS} s")

    def _require_workers(self) -> None:
        if self.admitted:
            self._unstaffed_since, self._has_said_so = None, False
            return
        now, wait = time.monotonic(), self._compute.worker_wait
        self._unstaffed_since = self._unstaffed_since or now
        pending = [member for member in self._members.values() if not member.is_gone]
        waited = now - self._unstaffed_since
        if self.pool or any(member.is_testing for member in pending):
            wait = max(wait, _STARTING_SECONDS)
        elif not self._has_said_so and (not pending or waited > min(wait / 2, 2)):
            self._has_said_so = True
            self._progress.say(f"There is no usable worker; waiting up to {wait:g} s for one (worker_wait)")
        if waited > wait:
            troubles = self._troubles[-10:] + [f"worker {member} does not answer" for member in pending]
            reasons = "".join(f"\n  {trouble}" for trouble in dict.fromkeys(troubles))
            raise RunError(
                f"there was no usable worker for {wait:g} s; start one with `riskcl worker ADDRESS`,"
                f" or raise [compute] worker_wait{reasons}"
            )

    async def _admit(self, member: Member) -> None:
        compute = self._compute
        try:
            if not member.is_local:
                # Built-ins alone, since another version may not have this one's functions.
                version = await member.call("check version", eval, "__import__('riskcl').__version__")
                if version != __version__:
                    raise RunError(f"it has riskcl {version}, and this run has {__version__}")
            member.is_testing = True
            choice = compute.device, compute.precision, member.number
            member.device = await member.call(
                "test device", tasks.choose_device, *choice, limit=_STARTING_SECONDS
            )
        except (InputError, RunError, ImportError) as error:
            self.dismiss(member, f"was refused: {error}", for_good=True)
        except Exception as error:
            self.blame(member, error)
        else:
            member.is_admitted = True
            if member.device.problem:
                self._progress.say(f"warning: worker {member}: {member.device.problem}")

    def blame(self, member: Member, error: Exception) -> None:
        if isinstance(error, Overdue):
            member.is_overdue = True
            self.dismiss(member, f"finished nothing for {member.limit:g} s (tile_timeout)")
        elif not isinstance(error, Lost):
            self.dismiss(member, f"failed ({type(error).__name__}: {error})")

    def credit(self, member: Member) -> None:
        self._setbacks.pop((member.address, member.name), None)

    def dismiss(self, member: Member, why: str, for_good: bool = False) -> None:
        """Give a worker no more work. One of the driver's own is replaced, and any other is tried again."""
        if not member.is_gone:
            member.is_gone, member.fault = True, why
            member.dismissal.set_result(None)
            self.spawn(self._see_off(member, for_good))

    async def _see_off(self, member: Member, for_good: bool) -> None:
        key = member.address, member.name
        if self.pool and member.is_local:
            ending = await asyncio.wrap_future(self.pool.replace(member.name))
            if member.fault == "left" or ending != "Killed":
                member.fault = f"died ({ending})"
        elif self._members.get(key) is member:
            self._setbacks[key] += 1
            for_good |= self._setbacks[key] >= _MOST_SETBACKS
        member.silenced.set()
        self._troubles.append(f"worker {member} {member.fault}")
        sequel = "; starting another" if member.is_local else "; it gets no more work" if for_good else ""
        self._progress.say(f"Worker {member} {member.fault}{sequel if member.is_admitted else ''}")
        if not for_good and not member.is_local:
            await asyncio.sleep(_REST_SECONDS)
            with suppress(KeyError):
                if self._members[key] is member:
                    del self._members[key]  # so that the next roll call takes it for a newcomer
