"""The caches on disk, of compiled kernels and passed self-tests. Losing or damaging them costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
import uuid
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import platformdirs

_RUNTIMES = {"POCL_CACHE_DIR": "pocl", "CUDA_CACHE_PATH": "nvidia"}  # each one's setting, and its folder
_POCL_FILES = {
    ".so": (b"\x7fELF", b"\xcf\xfa\xed\xfe"),
    ".bc": (b"BC\xc0\xde", b"\xde\xc0\x17\x0b"),
}  # begin so
_seen: set[Path] = set()


def _folder() -> Path:
    return _writable(os.environ.get("RISKCL_CACHE_DIR") or platformdirs.user_cache_dir("riskcl"))


@cache
def _writable(wanted: str) -> Path:
    """That folder, or else a temporary one."""
    with contextlib.suppress(OSError):
        Path(wanted).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=wanted):
            return Path(wanted).absolute()
    spare = Path(tempfile.gettempdir()) / f"riskcl-cache-{os.getuid()}"
    with contextlib.suppress(OSError):
        spare.mkdir(0o700, exist_ok=True)
        found = spare.lstat()
        # It holds code that will be run, so no other user may have put any there.
        if found.st_uid == os.getuid() and stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o077:
            return spare
    return Path(tempfile.mkdtemp(prefix="riskcl-cache-"))


def _path(key: str) -> Path:
    return _folder() / hashlib.sha256(key.encode()).hexdigest()


def load(key: str) -> bytes | None:
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    digest, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == digest else None


def store(key: str, content: bytes) -> None:
    with contextlib.suppress(OSError):
        _write(_path(key), hashlib.sha256(content).digest() + content)


def _write(path: Path, content: bytes) -> None:
    """Renames into place, so that no lock is needed and a killed process leaves none behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(path)


@cache
def _runtime_folder(setting: str) -> Path:
    """A runtime reads its setting once in a process."""
    return _writable(os.environ.get(setting) or str(_folder() / _RUNTIMES[setting]))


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
    _write(path.with_suffix(".sha256"), hashlib.sha256(path.read_bytes()).digest())
    _seen.add(path)


def _unseen_pocl_files() -> set[Path]:
    found = [
        Path(folder, name)
        for folder, _, names in os.walk(_runtime_folder("POCL_CACHE_DIR"))
        for name in names
        if name[-3:] in _POCL_FILES
    ]
    # The rest are drafts, which another process may be writing.
    return {path for path in found if path.name in ("program.bc", f"{path.parent.parent.name}.so")} - _seen
