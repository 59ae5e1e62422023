"""The command line. Each module here that defines `command` is a subcommand.

They import what is slow inside their functions, so that `--help` answers at once.
"""

from __future__ import annotations

import gc
import importlib
import pkgutil
import sys
from typing import Any, NoReturn

import click

from riskcl import __version__
from riskcl.cli.output import settle_streams
from riskcl.cli.signals import is_stopping, stop_on_signals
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
        except (RunError, OSError) as error:
            _exit(1, f"error: {error}")
        except (KeyboardInterrupt, Exception) as error:
            # A library may have turned the interrupt into an error of its own.
            if isinstance(error, KeyboardInterrupt) or is_stopping():
                _exit(1, " ".join(["Stopped.", *getattr(error, "__notes__", [])]))
            if isinstance(error, InputError):
                _exit(2, f"error: {error}")
            raise


def _exit(status: int, message: str) -> NoReturn:
    click.echo(message, err=True)
    sys.exit(status)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="riskcl")
def riskcl() -> None:
    """Fully revalue a portfolio under market scenarios.

    Exit status: 0 done, 2 bad input, 1 the run failed.
    """


def main() -> None:
    # The libraries' objects live to the end. Sweeping them while importing, and at exit, takes 0.5 s.
    gc.set_threshold(1_000_000)
    settle_streams()
    try:
        with stop_on_signals():
            riskcl()
    finally:
        gc.freeze()
