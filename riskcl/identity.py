"""Which code this is. Two checkouts of one version may differ, and would not give the same numbers."""

from __future__ import annotations

import os
from functools import cache

import xxhash


@cache
def code_digest() -> str:
    """Of the package's Python and OpenCL source, as it stood at the first call."""
    digest = xxhash.xxh3_64()
    for folder, _, names in sorted(os.walk(os.path.dirname(__file__))):  # pathlib takes three times as long
        for name in sorted(name for name in names if name.endswith((".py", ".cl"))):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                digest.update(file.read())
    return digest.hexdigest()
