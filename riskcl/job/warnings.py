"""What is doubtful in a job, as far as that is known without pricing."""

from __future__ import annotations

from riskcl.config.root import Config
from riskcl.errors import Faults
from riskcl.risk.measures import tail_mass
from riskcl.scenarios.source import ScenarioSource

_BLOCK_CELLS = 1 << 22


def job_warnings(config: Config, scenarios: ScenarioSource, read_all: bool) -> list[str]:
    faults, step = Faults(), max(_BLOCK_CELLS // max(len(scenarios.columns), 1), 1)
    for start in range(0, scenarios.count if read_all and scenarios.readable_by != "anyone" else 0, step):
        with faults.collecting():
            scenarios.block(start, min(start + step, scenarios.count))
    faults.raise_if_any()
    return [*scenarios.warnings, *_thin_tails(config, scenarios)]


def _thin_tails(config: Config, scenarios: ScenarioSource) -> list[str]:
    return [
        f"the tail is too thin: a confidence of {confidence} needs more scenarios than {scenarios.count:,},"
        " so its VaR and shortfall are just the worst loss"
        for confidence in (() if scenarios.is_stress else config.output.confidence)
        if tail_mass(scenarios.count, confidence) < 1
    ]
