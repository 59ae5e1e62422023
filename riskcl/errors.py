"""The two errors that users see, and the collector that lets one error list many faults."""

from __future__ import annotations

import difflib
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

SCREENFUL = 40  # lines


class InputError(ValueError):
    """The inputs are wrong. The message says where, and what to do."""


class RunError(RuntimeError):
    """The inputs are fine, but the run could not finish."""


class Faults:
    """Collects faults in the inputs, so that they are all reported at once, and warnings beside them."""

    def __init__(self) -> None:
        self._kinds: list[list[str]] = []
        self._count = 0
        self._raised: InputError | None = None
        self._said: set[str] = set()
        self._causes: dict[str, None] = {}
        self._warnings: dict[str, tuple[str, int]] = {}  # by topic: the first, and how many there are

    def __bool__(self) -> bool:
        return self._count > 0

    def add(self, message: str) -> None:
        self.add_many([message], 1)

    def add_once(self, message: str) -> None:
        if message not in self._said:
            self._said.add(message)
            self.add(message)

    @property
    def is_full(self) -> bool:
        """Whether further faults are unlikely to be shown, so that costly advice can be spared."""
        return len(self._kinds) >= SCREENFUL

    def warn(self, message: str | Callable[[], str], topic: str | None = None) -> None:
        """Record input that is doubtful, but possible. Of a `topic`, only the first is put into words."""
        if topic not in self._warnings:
            text = message if isinstance(message, str) else message()
            self._warnings[topic or text] = text, 1
        else:
            text, count = self._warnings[topic]
            self._warnings[topic] = text, count + 1

    @property
    def warnings(self) -> list[str]:
        return [
            text + (f" ({count - 1:,} more like this)" if count > 1 else "")
            for text, count in self._warnings.values()
        ]

    def suspect(self, message: str) -> None:
        """Record what is no fault in itself, but heads the list of any others, as their likely cause."""
        self._causes[message] = None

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
        self._raised = InputError("\n  ".join([*heading, *self._causes, *lines]))
        raise self._raised


def refuse_warnings(warnings: Sequence[str]) -> None:
    """What `--strict` does."""
    if warnings:
        count = "is 1" if len(warnings) == 1 else f"are {len(warnings):,}"
        raise InputError("\n  ".join([f"--strict allows no warning; there {count}:", *warnings]))


def closest(word: str, known: Iterable[str]) -> str | None:
    """What a word is likely a misspelling of."""
    spellings = {name.lower(): name for name in known}
    close = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0.7)
    return spellings[close[0]] if close else None


def suggestion(word: str, known: Iterable[str]) -> str:
    """A 'did you mean' clause for a likely misspelling, or nothing."""
    return "" if (meant := closest(word, known)) is None else f" (did you mean {meant!r}?)"


def counted(count: int, noun: str) -> str:
    """1 tile, 1,200 tiles, 2 stresses or 2 volatilities."""
    plural = f"{noun}es" if noun.endswith("s") else re.sub("(?<=t)y$", "ie", noun) + "s"
    return f"{count:,} {noun if count == 1 else plural}"


def listing(names: Iterable[object], most: int = 8) -> str:
    """The first few names, and how many more there are."""
    names = list(names)
    shown = ", ".join(str(name) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
