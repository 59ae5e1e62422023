"""A run's issuers in its results file, with all that decides their ratings in a scenario."""

from __future__ import annotations

from typing import Any

import h5py
import numpy as np

from riskcl.book.credit import Copula, Credit
from riskcl.io.results.datasets import get, get_json, put, put_json


def write_credit(model: h5py.Group, credit: Credit) -> None:
    """The ratings' curves are the market's, and are not written again."""
    assert credit.copula is not None
    _write(model, "credit", credit, {"ratings": credit.ratings, "factors": credit.factors})
    scalars = {"seed": credit.copula.seed, "degrees_of_freedom": credit.copula.degrees_of_freedom}
    _write(model, "copula", credit.copula, scalars)


def read_credit(model: h5py.Group) -> Credit:
    return Credit(**_read(model, "credit"), copula=Copula(**_read(model, "copula")))


def _write(model: h5py.Group, name: str, part: Credit | Copula, described: dict[str, Any]) -> None:
    put_json(model, f"{name}/description", described)
    for key, value in vars(part).items():
        if isinstance(value, np.ndarray):
            put(model, f"{name}/{key}", value)


def _read(model: h5py.Group, name: str) -> dict[str, Any]:
    arrays = {key: get(model, f"{name}/{key}") for key in model[name] if key != "description"}
    return arrays | get_json(model, f"{name}/description")
