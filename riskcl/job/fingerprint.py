"""What a tile's numbers depend on, besides the device. A run resumes only where all of it is the same."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import xxhash

from riskcl import __version__
from riskcl.config.root import Config
from riskcl.config.toml import parse_toml
from riskcl.identity import code_digest
from riskcl.job.loading import Job
from riskcl.job.plan import Plan
from riskcl.kernels.draws import Draws

_SAMPLED_SCENARIOS = 256  # the inputs' hashes cover the rest


def input_fingerprint(config: Config, input_hashes: Mapping[str, str], unused: set[str]) -> dict[str, Any]:
    """Each key names its part in the message that says what has changed. `unused` are keys of [output]."""
    keys = parse_toml(config.text)
    keys["compute"], keys["output"] = (
        vars(config.compute.settings),
        config.output.model_dump(exclude={"modules", *unused}),
    )
    # A section's keys may come in any order, but not those of a table within it, which may be patterns.
    ordered = {
        name: sorted(own.items()) if isinstance(own, dict) else own for name, own in sorted(keys.items())
    }
    return {
        "riskcl's version": __version__,
        "riskcl's code": code_digest(),
        "the config": _digest(json.dumps(ordered, default=str)),
        **{f"the content of {name}": digest for name, digest in input_hashes.items()},
    }


def fingerprint(job: Job, plan: Plan, input_hashes: Mapping[str, str]) -> dict[str, Any]:
    book, source, layout = job.portfolio.book, job.scenarios, job.coverage.layout
    unused = {"file"} if plan.is_tallied else {"file", "confidence", "tail_rule"}
    sample = source.take(np.unique(np.linspace(0, source.count - 1, _SAMPLED_SCENARIOS).astype(np.int64)))
    return {
        **input_fingerprint(job.config, input_hashes, unused),
        "the resolved book": _digest(book.ids, book.signals, *book.legs, book.today, job.groups, job.cube),
        "the meaning of the scenarios' columns": _digest(layout, layout.scaling and layout.scaling.scales),
        "the curves' extrapolation": _digest(*(layout.scaling.refits if layout.scaling else ())),
        "the scenarios": _digest(source.columns, sample.generator if isinstance(sample, Draws) else sample),
        "the issuers": _digest(book.credit),
        "the plan": _digest(plan.contents, plan.shard),
    }


def _digest(*parts: object) -> str:
    digest = xxhash.xxh3_128()
    for part in parts:
        if is_dataclass(part):
            own = (getattr(part, field.name) for field in fields(part) if field.compare)
            digest.update(_digest(*own).encode())
        elif isinstance(part, np.ndarray) and part.dtype != object:
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(part.ravel().view(np.uint8).data)
        else:
            plain = sorted(part) if isinstance(part, frozenset | set) else part
            digest.update(repr(plain.tolist() if isinstance(plain, np.ndarray) else plain).encode())
    return digest.hexdigest()
