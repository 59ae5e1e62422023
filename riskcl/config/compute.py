"""[compute]"""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from riskcl.config.section import Section
from riskcl.pricing.settings import Settings


class ComputeConfig(Section):
    device: str = "auto"
    precision: Literal["single", "double"] = "single"
    workers: int | None = Field(None, gt=0, le=64, strict=True)
    scheduler: str | None = None
    dashboard: str = "127.0.0.1:8787"  # of a local cluster; another port is taken if this one is in use
    worker_wait: float = Field(120, gt=0)  # seconds without a usable worker before the run ends
    # Seconds in which a worker that has work must finish some. A tile takes a CPU core about ten.
    tile_timeout: float = Field(300, gt=0, allow_inf_nan=False)
    instruments_per_task: int | None = Field(None, gt=0, strict=True)  # else the plan chooses
    shared_nodes: bool = True  # false prices every payment point by point

    @property
    def settings(self) -> Settings:
        return Settings(self.precision, self.shared_nodes)
