"""The OpenCL source files."""

from __future__ import annotations

from functools import cache
from importlib.resources import files


@cache
def kernel_source(*names: str) -> str:
    """The text of files in kernels/cl, joined."""
    return "\n".join((files("riskcl.kernels") / "cl" / name).read_text("utf-8") for name in names)
