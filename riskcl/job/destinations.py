"""Whether a job's files can be written where it asks."""

from __future__ import annotations

import errno
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from riskcl.config.root import Config
from riskcl.errors import InputError, RunError
from riskcl.io.results.checkpoint import partial_path
from riskcl.units import byte_size


def check_destinations(config: Config, report: Path | None) -> None:
    output = config.output.file
    for path in filter(None, (output, report)):
        check_writable(path, (config.path, *config.inputs))
    if report and (not report.parent.is_dir() or report.resolve() == output.resolve()):
        raise InputError(f"{report}: the performance report needs a file of its own, in a folder that exists")


def check_writable(path: Path, inputs: Sequence[Path]) -> None:
    try:
        if path.exists() and (not path.is_file() or any(map(path.samefile, filter(Path.exists, inputs)))):
            raise InputError(f"{path}: is a folder or one of the job's inputs; choose another file")
        partial_path(path).is_symlink()  # raises if the name is too long
        tempfile.TemporaryFile(dir=_nearest_folder(path)).close()
    except (OSError, RuntimeError) as error:  # the second, for links in a loop
        cause = getattr(error, "strerror", None) or error
        kind = RunError if getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) else InputError
        raise kind(f"{path}: cannot be written: {cause}; choose another output") from None


def _nearest_folder(path: Path) -> Path:
    return next(folder for folder in path.resolve().parents if folder.exists())


def free_disk(output: Path, needed: int) -> int:
    """The bytes free for the output. Raises if they are too few."""
    folder, partial = _nearest_folder(output), partial_path(output)
    usage, unfinished = shutil.disk_usage(folder), (partial, partial.with_suffix(".journal"))
    free = usage.free + sum(512 * path.stat().st_blocks for path in unfinished if path.exists())
    if needed > free:
        # A job that no clearing of the disk would fit is bad input; otherwise the disk is just too full.
        raise (InputError if needed > usage.total else RunError)(
            f"not enough disk space: the results need {byte_size(needed)}, and {folder} has"
            f" {byte_size(free)} free. Make room, choose another output, or keep less: no cube, part of one,"
            ' or keep = "measures"'
        )
    return free
