"""The Dask client of a run, and Dask's performance report."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from riskcl.errors import InputError, RunError
from riskcl.scheduler.cluster.processes import OwnCluster
from riskcl.scheduler.progress import Progress

if TYPE_CHECKING:
    import asyncio

    from distributed import Client


@contextmanager
def connected(given: Client | None, cluster: OwnCluster | None, scheduler: str | None) -> Iterator[Client]:
    """A user's own client is left open."""
    from distributed import Client, Security
    from distributed.comm import get_address_host

    if given is not None:
        if not isinstance(given, Client) or given.asynchronous or given.status != "running":
            raise InputError(
                f"client must be an open distributed.Client, and not asynchronous; it is {given!r}"
            )
        yield given
        return
    address, credentials = cluster.contact if cluster else (scheduler, {})
    try:
        get_address_host(address or "")  # a client that fails on a bad address hangs its process at exit
        security = Security(**credentials) if credentials else None
        client = Client(address, set_as_default=False, direct_to_workers=bool(cluster), security=security)
    except OSError as error:
        raise RunError(
            f"cannot reach the Dask scheduler at {address}: {error.__cause__ or error}\n"
            "Check that it is running, and, if it uses TLS, the tls:// address and this client's certificate."
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"the scheduler address {address!r} cannot be used: {error}") from None
    client.loop.asyncio_loop.set_exception_handler(_unless_a_lost_connection)  # type: ignore[union-attr]
    try:
        yield client
    finally:
        with suppress(Exception):  # the scheduler has gone, or does not answer
            client.close(timeout=1)


def _unless_a_lost_connection(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """Dask leaves transfers to a dead worker to fail unobserved, and the run has reported that worker."""
    if not isinstance(context.get("exception"), OSError):
        loop.default_exception_handler(context)


@contextmanager
def reported(client: Client, path: Path | None, progress: Progress) -> Iterator[None]:
    """Save Dask's report of what runs inside. The results matter more, so failing to is only a warning."""
    from distributed import performance_report

    report = ExitStack()
    if path is not None:
        with client.as_current():
            report.enter_context(
                performance_report(str(path), mode="inline")
            )  # with its scripts, for offline
    yield
    try:
        with client.as_current():
            report.close()
    except Exception as error:
        progress.say(f"warning: the performance report {path} was not saved: {error!r}")
