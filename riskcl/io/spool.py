"""A temporary file that other processes can read by name, and that a killed run does not leave for long."""

from __future__ import annotations

import errno
import fcntl
import os
import secrets
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from riskcl.errors import RunError
from riskcl.io import access

_PREFIX, _SUFFIX = ".riskcl-", ".spool"


class Spool:
    """Its maker holds a lock on it, so an unlocked one is an orphan, which the next maker removes."""

    def __init__(self, folder: Path, output: Path | None = None) -> None:
        """It goes in `folder`, or the nearest above it that exists; failing that, the system's.

        It is private, unless it is to replace an `output`.
        """
        folder = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.is_dir())
        folder = folder if os.access(folder, os.W_OK) else Path(tempfile.gettempdir())
        remove_orphans(folder)
        self.path = folder / f"{_PREFIX}{secrets.token_hex(8)}{_SUFFIX}"
        self.file = os.fdopen(access.open_like(self.path, output), "wb")
        with suppress(OSError):  # some cluster file systems have no locks; there, orphans stay
            fcntl.flock(self.file, fcntl.LOCK_EX)
        self.remove = weakref.finalize(self, _remove, self.path, self.file, os.getpid())


@contextmanager
def drafting(output: Path) -> Iterator[Spool]:
    """A draft that replaces the output, or the file that it links to, once it is whole."""
    target = output.resolve()
    draft = Spool(target.parent, target)
    try:
        yield draft
        draft.file.flush()
        access.replace(target, draft.path)
    except OSError as error:
        cause = "the disk is full" if error.errno == errno.ENOSPC else error.strerror or error
        raise RunError(f"{output}: cannot be written: {cause}") from None
    finally:
        draft.remove()


def remove_orphans(folder: Path) -> None:
    for path in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        with suppress(OSError), path.open("r+b") as file:
            if path.stat().st_size:  # an empty one may be new, and not locked yet
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


def _remove(path: Path, file: BinaryIO, maker: int) -> None:
    if os.getpid() == maker:
        path.unlink(missing_ok=True)
        with suppress(OSError):  # a full disk fails the last flush too
            file.close()
