"""Reading a finished results file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5py
import numpy as np

from riskcl.arrays import Array, Ints
from riskcl.errors import InputError
from riskcl.io.results import FORMAT_VERSION
from riskcl.io.results.datasets import HDF5_ERRORS, get, get_json
from riskcl.io.results.integrity import damage, require_described
from riskcl.io.results.tiled import GROUP_SUMS, TiledDatasets

if TYPE_CHECKING:
    from riskcl.instruments.contracts import Contracts
    from riskcl.io.results.model import Model

PATHS = "model/paths"
_JSON_ATTRIBUTES = (
    "input_hashes",
    "devices",
    "group_by",
    "also_by",
    "modules",
    "ignored",
    "unshocked",
    "lent",
    "notes",
    "warnings",
)


class Unreadable(InputError):
    """The file is there, but is not a whole results file."""


class ResultsFile:
    """`file[name]` is a whole dataset, which is read once and checked against its checksum."""

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        self.path, self._arrays, self._is_checked = path, dict[str, Array](), False
        try:
            # No chunk cache: a row of the cube is then read alone, and not with all its chunks.
            # Not the usual driver, or HDF5 would hold these settings against a user's own h5py or xarray.
            self._open_file = h5py.File(path, driver="stdio", locking=False, rdcc_nbytes=0)
            self.facts = _read_facts(self._file, path)
        except InputError:
            raise
        except (KeyError, *HDF5_ERRORS) as error:
            raise Unreadable(f"{path}: is not a results file, or is damaged: {error}") from None

    @property
    def _file(self) -> h5py.File:
        if not self._open_file:
            raise InputError(f"{self.path}: these results are closed; open them again")
        return self._open_file

    @property
    def _checked_file(self) -> h5py.File:
        """Any answer rests on the attributes, and on which datasets there are."""
        if not self._is_checked:
            require_described(self._file)
            self._is_checked = True
        return self._file

    @property
    def is_open(self) -> bool:
        return bool(self._open_file)

    def close(self) -> None:
        self._open_file.close()

    @cached_property
    def names(self) -> list[str]:
        return [name for name in self._file if name != "model"]

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> Array:
        if name not in self._arrays:
            self._arrays[name] = self.read(name)
        return self._arrays[name]

    def read(self, name: str) -> Array:
        """A copy of the caller's own, so that sorting it cannot change later answers."""
        if name == "total_pnl":
            return self.tiled.sum_row(-1)
        if name == "group_pnl":
            pnl = np.empty(self._file[name].shape)
            for row in range(len(pnl)):
                pnl[row] = self.tiled.sum_row(row)
            return pnl
        return get(self._checked_file, name)

    @property
    def cube(self) -> h5py.Dataset:
        return self._file["pnl"]

    @property
    def has_scenario_labels(self) -> bool:
        return bool(h5py.check_string_dtype(self._file["scenario"].dtype))

    def model(self) -> Model:
        from riskcl.io.results.model import read_model

        return read_model(self._checked_file)

    def flows(self) -> Contracts | None:
        from riskcl.io.results.flows import read_flows

        return read_flows(self._checked_file)

    def paths(self) -> dict[str, Any]:
        """Of a run on paths: its models and its netting sets."""
        return get_json(self._checked_file, PATHS)

    def kept_shocks(self) -> tuple[Ints, Array]:
        """The scenarios whose shocks the file holds, in ascending order, and those shocks."""
        return self["model/kept_scenarios"], self["model/kept_shocks"]

    def shard(self) -> Ints:
        """Each instrument's, from zero."""
        return (
            self["model/shard"]
            if "model/shard" in self._file
            else np.zeros(self.facts["instruments"], np.int64)
        )

    @cached_property
    def _tiled(self) -> TiledDatasets:
        return TiledDatasets(self._checked_file)

    @property
    def tiled(self) -> TiledDatasets:
        self._file  # noqa: B018 (which raises once the file is closed)
        return self._tiled

    @property
    def holds_group_sums(self) -> bool:
        return any(name in self._file for name in GROUP_SUMS)

    def damage(self) -> Iterator[str]:
        return damage(self._file)


def _read_facts(file: h5py.File, path: Path) -> dict[str, Any]:
    """The file's attributes as plain values, with its counts of instruments and scenarios."""
    if "format_version" not in file.attrs or "devices" not in file.attrs:
        raise Unreadable(f"{path}: is not the results file of a finished run")
    if file.attrs["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path}: was written by riskcl {file.attrs['riskcl_version']}; upgrade to read it")
    facts = {name: value.item() if hasattr(value, "item") else value for name, value in file.attrs.items()}
    facts = {"also_by": "[]", "keep": "pnl", "modules": "{}", **facts}  # which early files lack
    facts |= {name: json.loads(facts[name]) for name in _JSON_ATTRIBUTES}
    counts = {"instruments": len(file["instrument"]), "scenarios": len(file["scenario"])}
    counts |= {"dates": len(file["date"]) - 1} if PATHS in file else {}
    return {**counts, "is_drawn": "model/generator" in file, **facts}
