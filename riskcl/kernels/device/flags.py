"""Flags that kernels raise for the host to read."""

from __future__ import annotations

import numpy as np

from riskcl.arrays import Mask
from riskcl.kernels.device.runtime import Buffer, Runtime


class Flags:
    """A byte for each. Every queue has its own, so that a tile reports just what its own launches raised."""

    def __init__(self, runtime: Runtime, count: int) -> None:
        self._runtime, self._lowered = runtime, np.zeros(count, np.uint8)
        self._buffers = [runtime.upload(self._lowered) for _ in runtime.queues.all]

    @property
    def buffer(self) -> Buffer:
        return self._buffers[self._runtime.queues.own.number]

    def take(self) -> Mask:
        """Those raised since the last call."""
        raised = self._runtime.download(self.buffer, self._lowered.shape, np.uint8).astype(bool)
        if raised.any():
            self._runtime.fill(self.buffer, self._lowered)
        return raised
