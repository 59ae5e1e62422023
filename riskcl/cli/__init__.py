"""The command line. Each module here that defines `command` is a subcommand.

They import what is slow inside their functions, so that `--help` answers at once.
"""

from __future__ import annotations

import gc
import importlib
import pkgutil
import signal
import sys
from typing import Any

import click

from riskcl import __version__
from riskcl.errors import InputError, RunError


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [
            module.name for module in pkgutil.iter_modules(__path__) if self.get_command(ctx, module.name)
        ]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in {module.name for module in pkgutil.iter_modules(__path__)}:
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), "command", None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has had enough
        except (InputError, RunError, OSError) as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt as stop:
            click.echo(" ".join(["Stopped.", *getattr(stop, "__notes__", [])]), err=True)
            sys.exit(1)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="riskcl")
def riskcl() -> None:
    """Fully revalue a portfolio under market scenarios.

    Exit status: 0 done, 2 bad input, 1 the run failed.
    """


class _Stopped(KeyboardInterrupt):
    """Once a plain KeyboardInterrupt has left an `exec`, `python -m` ends by SIGINT, even if it is caught."""


def _stop(*signal_and_frame: object) -> None:
    raise _Stopped


def main() -> None:
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, _stop)
    # The libraries' objects live to the end. Sweeping them while importing, and at exit, takes 0.5 s.
    gc.set_threshold(100_000)
    try:
        riskcl()
    finally:
        gc.freeze()
