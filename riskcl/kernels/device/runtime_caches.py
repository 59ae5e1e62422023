"""The OpenCL runtimes' own caches of compiled kernels: where they go, and whether PoCL's is sound."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from riskcl.cache import folder, writable, write_whole

_RUNTIMES = {"POCL_CACHE_DIR": "pocl", "CUDA_CACHE_PATH": "nvidia"}  # each one's setting, and its folder
_POCL_FILES = {
    ".so": (b"\x7fELF", b"\xcf\xfa\xed\xfe"),
    ".bc": (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"),
}  # begin so
_seen: set[Path] = set()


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
            content, noted = path.read_bytes(), path.with_suffix(".sha256")
            if not noted.exists() and content.startswith(_POCL_FILES[path.suffix]):
                _note(path)
            elif noted.exists() and noted.read_bytes() == hashlib.sha256(content).digest():
                _seen.add(path)
            else:
                noted.unlink(missing_ok=True)
                path.unlink()


def note_new_pocl_files() -> None:
    """Put a checksum beside each file that has been compiled since the check."""
    for path in _unseen_pocl_files():
        with contextlib.suppress(OSError):
            _note(path)


def _note(path: Path) -> None:
    write_whole(path.with_suffix(".sha256"), hashlib.sha256(path.read_bytes()).digest())
    _seen.add(path)


def _unseen_pocl_files() -> set[Path]:
    found = [
        Path(parent, name)
        for parent, _, names in os.walk(_runtime_folder("POCL_CACHE_DIR"))
        for name in names
        if name[-3:] in _POCL_FILES
    ]
    # The rest are drafts, which another process may be writing.
    return {path for path in found if path.name in ("program.bc", f"{path.parent.parent.name}.so")} - _seen
