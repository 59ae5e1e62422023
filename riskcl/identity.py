"""Which code this is. Two checkouts of one version may differ, and would not give the same numbers."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import xxhash


@cache
def code_digest() -> str:
    """Of the package's Python and OpenCL source, as it stood at the first call."""
    package, digest = Path(__file__).parent, xxhash.xxh3_64()
    for path in sorted(path for pattern in ("*.py", "*.cl") for path in package.rglob(pattern)):
        digest.update(path.read_bytes())
    return digest.hexdigest()
