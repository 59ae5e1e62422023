"""A cache on disk for compiled kernels and passed self-tests. Losing it costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
import uuid
from pathlib import Path

import platformdirs


def _path(key: str) -> Path:
    folder = os.environ.get("RISKCL_CACHE_DIR") or platformdirs.user_cache_dir("riskcl")
    return Path(folder) / hashlib.sha256(key.encode()).hexdigest()


def load(key: str) -> bytes | None:
    try:
        stored = _path(key).read_bytes()
    except OSError:
        return None
    digest, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == digest else None


def store(key: str, content: bytes) -> None:
    """Renames into place, so that no lock is needed and a killed process leaves none behind."""
    path = _path(key)
    with contextlib.suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{uuid.uuid4().hex}")
        draft.write_bytes(hashlib.sha256(content).digest() + content)
        draft.replace(path)
