"""Submitting riskcl's functions to Dask, and hearing of their results on the driver's thread."""

from __future__ import annotations

import pickle
import queue
import threading
import uuid
import warnings
from collections.abc import Callable, Sequence
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any, NamedTuple

from riskcl import __version__
from riskcl.identity import code_digest

if TYPE_CHECKING:
    from distributed import Client, Future

Key = tuple[str, ...]


class Call(NamedTuple):
    name: Key  # the dashboard groups tasks by its first part
    function: Callable[..., Any]
    arguments: tuple[object, ...] = ()
    inputs: Sequence[object] = ()  # the last arguments: futures, or plain data


def _invoker(expected: tuple[str, str] | None) -> Callable[..., object]:
    # Nested, so that it is pickled by value: a scheduler then needs no riskcl, and a worker may have any.
    def invoke(call: bytes, *inputs: object) -> object:
        from distributed import get_worker

        is_refusal = True
        try:
            if expected:
                import riskcl

                if riskcl.__version__ != expected[0]:
                    raise RuntimeError(f"it has riskcl {riskcl.__version__}, and this run has {expected[0]}")
                try:
                    from riskcl.identity import code_digest
                except ImportError:
                    code_digest = str  # type: ignore[assignment]
                if code_digest() != expected[1]:
                    raise RuntimeError(f"it has riskcl {expected[0]} with other code than this run's")
            is_refusal = False
            function, arguments, count = pickle.loads(call)
            return function(*arguments, *inputs[:count])
        except Exception as error:
            # An OpenCL error behind it cannot be pickled, and Dask would then lose this one's type.
            error.__context__ = error.__cause__ = None
            vars(error).setdefault("is_refusal", is_refusal)
            vars(error)["worker"] = get_worker().address
            raise

    return invoke


class Caller:
    """A task's error has the address of its `worker`, and says whether it `is_refusal` of that worker."""

    def __init__(self, client: Client, checks_code: bool) -> None:
        self.client, self._invoke = client, _invoker((__version__, code_digest()) if checks_code else None)
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._gathering: dict[Callable[[], None], bool] = {}

    def submit(self, calls: Sequence[Call], **options: Any) -> list[Future]:
        """Dask starts them in order."""
        pickled = [pickle.dumps((call.function, call.arguments, len(call.inputs)), 5) for call in calls]
        # Padded, and each an argument of its own: Dask 2025.4 does not look for futures inside a list.
        inputs = map(list, zip_longest(*(call.inputs for call in calls)))
        return self.map(self._invoke, [call.name for call in calls], pickled, *inputs, **options)

    def map(
        self, function: Callable[..., Any], names: Sequence[Key], *arguments: list, **options: Any
    ) -> list[Future]:
        batch = uuid.uuid4().hex[:8]
        keys = [(*name, f"{batch}.{number}") for number, name in enumerate(names)]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.map(function, *arguments, key=keys, pure=False, **options)

    def post(self, work: Callable[[], None]) -> None:
        """From any thread."""
        self._inbox.put(work)

    def fetch(self, future: Future, receive: Callable[[Any], None]) -> None:
        """`receive` gets its result or its error, in a later `wait`."""

        def gather() -> None:
            try:
                result = future.result()
            except BaseException as error:
                result = error
            if self._gathering.pop(gather, None):  # the first of its attempts to end
                self.post(partial(receive, result))

        def start(_: Future) -> None:
            self._gathering[gather] = True
            # A thread for each, so that a worker that has stopped holds up no other's results.
            threading.Thread(target=gather, daemon=True).start()

        future.add_done_callback(start)

    def fetch_again(self) -> None:
        """When a worker has gone: Dask would go on asking it for its results for 30 s."""
        for gather in list(self._gathering):
            threading.Thread(target=gather, daemon=True).start()

    def wait(self, seconds: float) -> bool:
        """Do what has been posted, waiting this long for the first of it. Says whether there was any."""
        try:
            first = self._inbox.get(timeout=seconds)
        except queue.Empty:
            return False
        first()
        for _ in range(self._inbox.qsize()):
            self._inbox.get()()
        return True
