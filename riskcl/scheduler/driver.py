"""The driver's loop: it gives Dask the tiles, takes in their results, and steps in where Dask cannot.

Dask runs again what a dead worker held. A failure that gets past that withdraws every task. A few *suspect*
tiles are then priced one at a time, so that a second failure shows which is at fault, and then the rest.
"""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from riskcl.errors import InputError, RunError
from riskcl.kernels.device.errors import DeviceError
from riskcl.pricing.outputs import NotFinite, Wanted
from riskcl.scheduler import culprits
from riskcl.scheduler.calls import Call
from riskcl.scheduler.cluster.processes import WORKER_THREADS
from riskcl.scheduler.cluster.roster import POLL_SECONDS, Roster
from riskcl.scheduler.cluster.watchdog import OVERDUE
from riskcl.scheduler.graph import Graph, Packed
from riskcl.scheduler.progress import Progress
from riskcl.scheduler.tasks import Tile

if TYPE_CHECKING:
    from distributed import Future

_SUSPECTS = WORKER_THREADS + 1  # the earliest unfinished tiles: what one worker holds
_MOST_STRIKES = 6  # against a tile whose instruments all pass their trials
_SEARCHER_SECONDS = 15  # to wait for an outside worker on which to look for failing instruments
_BYTES_AHEAD, _TASKS_AHEAD = 1e9, 50_000  # submitted, and not yet taken in
_FEWEST_AHEAD = 2 * WORKER_THREADS  # tiles
_BYTES_SHOWN = 250e6  # of finished results that stay on the workers, where the dashboard counts them as done


class Driver:
    def __init__(self, packed: Packed, roster: Roster, progress: Progress) -> None:
        self._packed, self._roster, self._progress = packed, roster, progress
        self._graph: Graph | None = None
        self._unfinished: dict[int, Tile] = {}
        self._submitted: dict[int, Future] = {}
        self._tasks_done: Counter[int] = Counter()  # in each submitted tile of a cut book
        self._shown: list[Future] = []
        self._shown_bytes = self._departures = 0
        self._suspects: list[int] = []
        self._strikes: Counter[Tile] = Counter()
        self._most_ahead = 0  # tiles
        self._failure: tuple[int, BaseException] | None = None

    def price(self, tiles: Sequence[Tile], wanted: Wanted, accept: Callable[[Tile, Any], None]) -> None:
        """`accept` is called once for each tile, on this thread."""
        self._unfinished, self._suspects, self._accept = {tile.number: tile for tile in tiles}, [], accept
        shards, width = len(self._packed.parcels), max(map(len, tiles), default=1)
        ahead = min(
            max(_BYTES_AHEAD / (1 + width * self._packed.scenario_bytes), _FEWEST_AHEAD),
            _TASKS_AHEAD / shards,
        )
        self._most_ahead = max(int(ahead), 2)
        while self._unfinished:
            has_submitted = self._submit(wanted)
            self._roster.wait(0 if has_submitted else POLL_SECONDS)
            self._recover()
            self._progress.show(
                sum(len(self._unfinished[n]) * done // shards for n, done in self._tasks_done.items())
            )

    def _open(self) -> Graph | None:
        """Send the book, unless no worker may be used."""
        roster = self._roster
        if self._graph is None and roster.only != []:
            at_once = 1 if self._packed.sends_shocks else min(self._most_ahead, self._packed.tiles)
            self._graph = self._packed.graph(roster.caller, roster.usable, roster.only, at_once)
        return self._graph

    def close(self) -> None:
        """Withdraw every task."""
        if self._graph:
            self._graph.close()
        self._graph, self._submitted, self._shown, self._shown_bytes = None, {}, [], 0
        self._tasks_done.clear()

    def _submit(self, wanted: Wanted) -> bool:
        room = 1 if self._suspects else self._most_ahead
        if len(self._submitted) >= min(room, len(self._unfinished)) or not (graph := self._open()):
            return False
        waiting = self._suspects[:1] or (
            number for number in self._unfinished if number not in self._submitted
        )
        count = 1 if self._packed.sends_shocks else room - len(self._submitted)
        tiles = [self._unfinished[number] for number in islice(waiting, count)]
        caller = self._roster.caller
        futures = graph.submit(
            tiles, wanted, lambda tile: caller.post(partial(self._count_task, graph, tile))
        )
        for tile, future in zip(tiles, futures, strict=True):
            self._submitted[tile.number] = future
            caller.fetch(future, partial(self._receive, graph, tile))
        return True

    def _count_task(self, graph: Graph, tile: Tile) -> None:
        if graph is self._graph and self._unfinished.get(tile.number) is tile:
            self._tasks_done[tile.number] += 1

    def _receive(self, graph: Graph, tile: Tile, result: object) -> None:
        from dask.sizeof import sizeof

        if graph is not self._graph:
            return
        if isinstance(result, BaseException):
            self._failure = self._failure or (tile.number, result)
            return
        future = self._submitted.pop(tile.number)
        self._shown_bytes += sizeof(result) + len(tile) * self._packed.scenario_bytes
        if self._shown_bytes < _BYTES_SHOWN:
            self._shown.append(future)
        else:
            graph.release(future)
        self._accept(tile, result)
        self._progress.advance(len(tile))
        del self._unfinished[tile.number], self._tasks_done[tile.number]
        self._suspects = [number for number in self._suspects if number != tile.number]

    def _recover(self) -> None:
        roster, failure, self._failure = self._roster, self._failure, None
        faults, roster.faults, tiles = roster.faults, [], list(islice(self._unfinished, _SUSPECTS))
        if self._graph and roster.departures > self._departures:
            while self._shown:  # or Dask would price those that were lost again
                self._graph.release(self._shown.pop())
        self._departures = roster.departures
        if failure:
            number, error = failure
            is_refusal = getattr(error, "is_refusal", False)
            if isinstance(error, NotFinite):
                raise NotFinite(error.ids, error.scenario, self._packed.label(error.scenario))
            if isinstance(error, InputError | RunError) and not (
                is_refusal or isinstance(error, DeviceError)
            ):
                raise error  # any worker would meet it
            described, tiles = roster.blame(error), sorted({number, *tiles})
            faults = faults if is_refusal else [*faults, described]
        if failure or faults or (self._graph and self._graph.only != roster.only):
            was_alone = bool(self._suspects and self._submitted)
            self.close()
            if faults and was_alone:
                self._investigate(self._unfinished[self._suspects[0]], faults[0])
            elif faults:
                self._suspects = self._suspects or tiles

    def _investigate(self, tile: Tile, fault: str) -> None:
        """No task runs meanwhile, since the same instruments may bring down every worker."""
        what, case = self._packed.described(tile), partial(self._packed.case, tile, OVERDUE in fault)
        failure = f"{what} keep failing: worker {fault}."
        self._strikes[tile] += 1
        if self._strikes[tile] >= _MOST_STRIKES:
            raise RunError(f"{failure}\n{culprits.none_found(case().book)}")
        if self._strikes[tile] == 1:
            self._progress.say(f"The tile of {what} has failed twice; trying its instruments in turn")
            finding = self._search(case())
            # An outside worker that cannot price at all says nothing of the others.
            if finding.text and (finding.blames_instruments or self._roster.pool):
                raise RunError(f"{failure}\n{finding.text}")
            if finding.text:
                self._progress.say(finding.text)

    def _search(self, case: culprits.Case) -> culprits.Finding:
        """On an outside worker's machine if there is one, since the fault may need its kind of device."""
        roster, results = self._roster, list[object]()
        deadline = time.monotonic() + _SEARCHER_SECONDS
        while not roster.pool and not roster.usable and time.monotonic() < deadline:
            roster.wait()
        if not roster.pool and roster.usable:
            call = Call((f"try {self._packed.subject}",), culprits.search_on_worker, (case,))
            [future] = roster.caller.submit([call], workers=roster.only)
            roster.caller.fetch(future, results.append)
            deadline = time.monotonic() + case.longest_search
            try:
                while not results and time.monotonic() < deadline:
                    roster.wait()
            finally:
                future.release()
        return (
            results[0]
            if results and isinstance(results[0], culprits.Finding)
            else culprits.search(case, None)
        )
