"""The choices that fix a P&L's bits, besides the book and the kind of device."""

from __future__ import annotations

from dataclasses import dataclass

from riskcl.kernels.device.description import Precision


@dataclass(frozen=True)
class Settings:
    precision: Precision = "single"
    shared_nodes: bool = True  # false prices every payment point by point
