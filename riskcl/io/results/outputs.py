"""Writing a file that is made from results."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from riskcl.errors import InputError
from riskcl.io.results.reader import ResultsFile
from riskcl.io.spool import drafting


@contextmanager
def writing(output: Path, *sources: ResultsFile) -> Iterator[BinaryIO]:
    """The file appears whole or not at all, and never in place of the results or of the run's inputs."""
    if output.is_dir() or not output.parent.is_dir() or not os.access(output.parent, os.W_OK):
        raise InputError(f"{output}: cannot be written; name a file in an existing, writable folder")
    own = [results.path for results in sources]
    for results in sources:
        config = Path(results.facts["config_path"])
        names = [config.name, *results.facts["input_hashes"]]
        own += [folder / name for folder in (config.parent, results.path.parent) for name in names]
    if output.exists() and any(os.path.exists(path) and output.samefile(path) for path in own):
        raise InputError(f"{output}: is the results file or one of the run's inputs; choose another output")
    with drafting(output) as draft:
        yield draft.file
