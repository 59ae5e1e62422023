"""The cache on disk, of kernels, passed self-tests and holidays. Losing or damaging it costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import stat
import tempfile
import uuid
from functools import cache
from pathlib import Path

import platformdirs


def folder() -> Path:
    return writable(os.environ.get("RISKCL_CACHE_DIR") or platformdirs.user_cache_dir("riskcl"))


@cache
def writable(wanted: str) -> Path:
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
    return folder() / hashlib.sha256(key.encode()).hexdigest()


def holds(key: str) -> bool:
    return os.path.exists(_path(key))


def load(key: str) -> bytes | None:
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    digest, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == digest else None


def store(key: str, content: bytes) -> None:
    with contextlib.suppress(OSError):
        write_whole(_path(key), hashlib.sha256(content).digest() + content)


def write_whole(path: Path, content: bytes) -> None:
    """Renames into place, so that no lock is needed and a killed process leaves none behind."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_bytes(content)
    draft.replace(path)
