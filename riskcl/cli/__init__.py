"""The command line. Each subcommand is the `command` of the module that has its name.

They import what is slow inside their functions, so that `--help` answers at once.
"""

from __future__ import annotations

import gc
import importlib
import sys
from typing import Any, NoReturn

import click

from riskcl import __version__
from riskcl.cli.output import settle_streams
from riskcl.cli.signals import is_stopping, stop_on_signals
from riskcl.errors import InputError, RunError

# Each heading of the help, with the folder of its commands and their names.
_BY_PURPOSE = {
    "Prepare a job": ("jobs", "example check scenarios explain analytics"),
    "Run it": ("jobs", "run worker devices"),
    "Run it over a history": ("jobs", "backtest window"),
    "Read its results": ("results", "show report export verify"),
    "Compare books and days": ("results", "whatif diff attribute"),
    "Find where the risk comes from": ("risk", "contributions tail classes sensitivities drill"),
    "Explain capital and its sampling error": ("risk", "capital biting convergence intervals"),
}
_FOLDERS = {name: folder for folder, names in _BY_PURPOSE.values() for name in names.split()}


def _command(name: str) -> click.Command:
    return importlib.import_module(f"{__name__}.{_FOLDERS[name]}.{name}").command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_FOLDERS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _command(cmd_name) if cmd_name in _FOLDERS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        width = max(map(len, _FOLDERS))
        for purpose, (_, names) in _BY_PURPOSE.items():
            with formatter.section(purpose):
                formatter.write_dl(
                    [(name.ljust(width), _command(name).short_help or "") for name in names.split()]
                )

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
