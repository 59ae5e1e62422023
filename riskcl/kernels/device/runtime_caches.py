"""The OpenCL runtimes' own caches of compiled kernels: where they go, and whether PoCL's is sound."""

from __future__ import annotations

import contextlib
import hashlib
import os
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from riskcl.cache import folder, writable, write_whole

_RUNTIMES = {"POCL_CACHE_DIR": "pocl", "CUDA_CACHE_PATH": "nvidia"}  # each one's setting, and its folder
_POCL_FILES = {
    ".so": (b"\x7fELF", b"\xcf\xfa\xed\xfe"),
    ".bc": (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"),
}  # begin so
_COARSEST_CLOCK = 2  # seconds, within which two changes to a folder may leave it one time
_seen: set[str] = set()
_listings: dict[str, tuple[float | None, list[str], list[str]]] = {}  # when each changed, and `_listed`


@cache
def _runtime_folder(setting: str) -> Path:
    """A runtime reads its setting once in a process."""
    return writable(os.environ.get(setting) or str(folder() / _RUNTIMES[setting]))


@contextlib.contextmanager
def runtimes_redirected() -> Iterator[None]:
    """While the runtimes start. Left set, these would override the RISKCL_CACHE_DIR of a child process."""
    before = {setting: os.environ.get(setting) for setting in _RUNTIMES}
    os.environ.update({setting: str(_runtime_folder(setting)) for setting in _RUNTIMES})
    try:
        yield
    finally:
        for setting, value in before.items():
            if value is None:
                del os.environ[setting]
            else:
                os.environ[setting] = value


def check_pocl_files() -> None:
    """Delete each file of PoCL's that fails its checksum, or has none and begins wrongly.

    PoCL checks nothing: it crashes on a damaged kernel, or runs it. One that is missing it compiles again.
    """
    for path in _unseen_pocl_files():
        with contextlib.suppress(OSError):
            content, noted = _read(path), _checksum_path(path)
            if not os.path.exists(noted):
                if content.startswith(_POCL_FILES[path[-3:]]):
                    _note(path)
                else:
                    os.unlink(path)
            elif _read(noted) == hashlib.sha256(content).digest():
                _seen.add(path)
            else:
                Path(noted).unlink(missing_ok=True)
                os.unlink(path)


def note_new_pocl_files() -> None:
    """Put a checksum beside each file that has been compiled since the check."""
    for path in _unseen_pocl_files():
        with contextlib.suppress(OSError):
            _note(path)


def _note(path: str) -> None:
    write_whole(Path(_checksum_path(path)), hashlib.sha256(_read(path)).digest())
    _seen.add(path)


def _checksum_path(path: str) -> str:
    return f"{path[:-3]}.sha256"


def _read(path: str) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.readall()


def _unseen_pocl_files() -> set[str]:
    """There are thousands, so paths are strings, and a folder is listed again only if it has changed."""
    found, folders = set(), [str(_runtime_folder("POCL_CACHE_DIR"))]
    for parent in folders:
        try:
            changed = os.stat(parent).st_mtime
            if (listing := _listings.get(parent)) is None or listing[0] != changed:
                is_settled = time.time() - changed > _COARSEST_CLOCK
                listing = _listings[parent] = changed if is_settled else None, *_listed(parent)
        except OSError:
            continue
        folders += listing[1]
        found.update(listing[2])
    return found - _seen


def _listed(parent: str) -> tuple[list[str], list[str]]:
    """Its folders and its compiled files. The rest are drafts, which another process may be writing."""
    names = "program.bc", f"{os.path.basename(os.path.dirname(parent))}.so"
    entries = list(os.scandir(parent))
    folders = [entry.path for entry in entries if entry.is_dir(follow_symlinks=False)]
    return folders, [entry.path for entry in entries if entry.name in names]
