"""The two errors that users see, and the collector that lets one error list many faults."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

SCREENFUL = 40  # lines


class InputError(ValueError):
    """The inputs are wrong. The message says where, and what to do."""


class RunError(RuntimeError):
    """The inputs are fine, but the run could not finish."""


class Faults:
    """Collects faults in the inputs, so that they are all reported at once."""

    def __init__(self) -> None:
        self._kinds: list[list[str]] = []
        self._count = 0
        self._raised: InputError | None = None

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, message: str) -> None:
        self.add_many([message], 1)

    def add_many(self, messages: Iterable[str], count: int) -> None:
        """Record `count` faults of one kind. At most a screenful of `messages` is consumed."""
        if count:
            self._kinds.append(list(islice(messages, SCREENFUL)))
            self._count += count

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Record an InputError as one more fault, so that the other inputs are still checked."""
        try:
            yield
        except InputError as error:
            if error is not self._raised:
                self.add(str(error))

    def raise_if_any(self) -> None:
        if not self:
            return
        # Each kind gets an equal share of the screen, so that a common fault cannot hide a rare one.
        share = SCREENFUL
        while share > 1 and sum(min(len(kind), share) for kind in self._kinds) > SCREENFUL:
            share -= 1
        lines = [line for kind in self._kinds for line in kind[:share]][:SCREENFUL]
        if self._count > len(lines):
            lines.append(f"... and {self._count - len(lines):,} more")
        heading = [f"{self._count:,} faults in the inputs:"] if self._count > 1 else []
        self._raised = InputError("\n  ".join([*heading, *lines]))
        raise self._raised


def refuse_warnings(warnings: Sequence[str]) -> None:
    """What `--strict` does."""
    if warnings:
        raise InputError(
            "\n  ".join([f"--strict allows no warning; there are {len(warnings):,}:", *warnings])
        )


def suggestion(word: str, known: Iterable[str]) -> str:
    """A 'did you mean' clause for a likely misspelling, or nothing."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return f" (did you mean {spellings[close[0]]!r}?)" if close else ""


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
