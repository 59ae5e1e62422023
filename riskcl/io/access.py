"""Files that will replace another, and so take its permissions."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path

PRIVATE = stat.S_IRUSR | stat.S_IWUSR
_ACCESS_LIST = "system.posix_acl_access"


def open_like(path: Path, output: Path | None) -> int:
    """A descriptor of `path`, made if need be, and no more open than `output`. With none it is private."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, PRIVATE if not output or output.exists() else 0o666)
    if output:
        copy_access(output, path, PRIVATE)
    return descriptor


def copy_access(output: Path, path: Path, more: int = 0) -> None:
    """Give `path` the owner, group and permissions of `output`, where that exists and the system allows."""
    with suppress(OSError):
        wanted = output.stat()
        for owner in (wanted.st_uid, -1):
            with suppress(OSError):
                os.chown(path, owner, wanted.st_gid)
                break
        mode = stat.S_IMODE(wanted.st_mode) | more
        if path.stat().st_gid != wanted.st_gid:
            mode &= ~stat.S_IRWXG  # they were meant for another group
        elif hasattr(os, "getxattr"):
            with suppress(OSError):  # with a list, the group's bits are only its mask
                os.setxattr(path, _ACCESS_LIST, os.getxattr(output, _ACCESS_LIST))
        path.chmod(mode)


def replace(output: Path, finished: Path) -> None:
    """Put a finished file under the output's name, atomically and durably. `output` must not be a link."""
    copy_access(output, finished)
    sync(finished)
    finished.replace(output)
    with suppress(OSError):  # some file systems cannot sync a folder, and the output is in place
        sync(output.parent)


def sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
