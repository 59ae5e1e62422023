"""A description of a device, which needs no OpenCL to hold or to send."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

Precision = Literal["single", "double"]
DTYPES: dict[Precision, type[np.floating]] = {"single": np.float32, "double": np.float64}


@dataclass(frozen=True)
class Device:
    index: int  # in `opencl_devices`
    name: str
    platform: str
    driver: str
    is_gpu: bool
    has_double: bool
    memory: int  # bytes
    width: int  # float32 scenarios for each work-item
    problem: str = ""  # why its self-test set it aside, or narrowed it
    usable: bool = True
    local_memory: int = 32_768  # bytes for each work-group; OpenCL promises this much
    is_integrated: bool = False  # a GPU that shares the host's memory

    def __str__(self) -> str:
        return f"{self.name} ({self.platform}, driver {self.driver})"

    @property
    def kind(self) -> str:
        """Devices of one kind give identical bits."""
        return f"{self}, width {self.width}"

    @property
    def queues(self) -> int:
        """Threads that may price on it at once. On a CPU they would only take each other's cores."""
        return 3 if self.is_gpu else 1

    @property
    def widest(self) -> Precision:
        return "double" if self.has_double else "single"

    def width_in(self, precision: Precision) -> int:
        return self.width if precision == "single" else max(self.width // 2, 1)
