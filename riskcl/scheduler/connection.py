"""The Dask client of a run."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from distributed import Client
from distributed.comm import get_address_host

from riskcl.errors import InputError, RunError
from riskcl.scheduler.processes import OwnCluster, result_of

Result = TypeVar("Result")


@contextmanager
def connected(given: Client | None, cluster: OwnCluster | None, scheduler: str | None) -> Iterator[Client]:
    """A user's own client is left open."""
    if given is not None:
        if not isinstance(given, Client) or given.asynchronous or given.status != "running":
            raise InputError(
                f"client must be an open distributed.Client, and not asynchronous; it is {given!r}"
            )
        yield given
        return
    address = cluster.address if cluster else scheduler
    try:
        get_address_host(address or "")  # a client that fails on a bad address hangs its process at exit
        client = Client(address, set_as_default=False, direct_to_workers=bool(cluster))
    except OSError as error:
        raise RunError(
            f"cannot reach the Dask scheduler at {address}: {error.__cause__ or error}\n"
            "Check that it is running, and, if it uses TLS, the tls:// address and this client's certificate."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the scheduler address {address!r} cannot be used: {error}") from None
    _loop_of(client).set_exception_handler(_unless_a_lost_connection)
    try:
        yield client
    finally:
        with suppress(Exception):  # the scheduler has gone, or does not answer
            client.close(timeout=1)


def _loop_of(client: Client) -> asyncio.AbstractEventLoop:
    return client.loop.asyncio_loop  # type: ignore[union-attr]


def _unless_a_lost_connection(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Dask leaves transfers to a dead worker to fail unobserved, and the run has reported that worker."""
    if not isinstance(context.get("exception"), OSError):
        loop.default_exception_handler(context)


def on_loop(client: Client, work: Coroutine[Any, Any, Result]) -> Result:
    """Run it on the client's own thread, and wait. An interruption cancels it."""
    future = asyncio.run_coroutine_threadsafe(work, _loop_of(client))
    try:
        return result_of(future)
    finally:
        future.cancel()
