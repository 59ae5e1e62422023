"""What a run says on stderr while it works."""

from __future__ import annotations

import sys
import time
from contextlib import suppress

_BAR = 24  # characters
_DRAW_INTERVAL = 0.1  # seconds
_LOG_INTERVAL = 5.0  # seconds between lines, where stderr is not a terminal


class Progress:
    """A bar that redraws itself on a terminal, and is a line every few seconds in a log."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._bar_is_open = False
        self._started = self._shown = time.monotonic()
        self._total = self._kept = self._done = self._instruments = 0

    def say(self, message: str) -> None:
        _write("\r\033[K" * self._bar_is_open + message + "\n")
        self._bar_is_open = False

    def begin(self, total: int, kept: int, instruments: int) -> None:
        """`total` and `kept` count scenarios."""
        self._total, self._kept, self._done, self._instruments = total, kept, kept, instruments
        self._started = self._shown = time.monotonic()

    def advance(self, scenarios: int) -> None:
        self._done += scenarios

    def show(self, under_way: int) -> None:
        """`under_way` is the scenarios' worth of work that is done in unfinished tiles."""
        now, done, finished = time.monotonic(), self._done + under_way, self._done == self._total
        if not finished and now - self._shown < (_DRAW_INTERVAL if self._is_terminal else _LOG_INTERVAL):
            return
        self._shown = now
        rate = (done - self._kept) / max(now - self._started, 1e-6)
        left = f"{_clock((self._total - done) / rate)} left" if rate else "starting"
        filled = _BAR * done // self._total
        line = (
            f"[{'#' * filled:.<{_BAR}}] {100 * done // self._total:3}%"
            f"  {rate * self._instruments:.3g} valuations/s  {left}"
        )
        if self._is_terminal and not finished:
            _write(f"\r\033[K{line}")
            self._bar_is_open = True
        else:
            self.say(line)

    def close(self) -> None:
        if self._bar_is_open:
            self.say("")


def _write(text: str) -> None:
    with suppress(OSError):  # a closed terminal, or a log on a full disk, is no reason to end a run
        print(text, end="", file=sys.stderr, flush=True)


def _clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
