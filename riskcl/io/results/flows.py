"""A run's terms and dated flows in its results file, so that its book can be valued on another date.

A book has a thousand small arrays, so they lie end to end in one dataset, and a JSON tree says where.
A large array has a dataset of its own, which spares copying it, or shares one that holds the same bytes.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any

import h5py
import numpy as np
import pandas as pd

from riskcl.arrays import Array
from riskcl.instruments.contracts import Batch, Contracts
from riskcl.instruments.flows.rows import Rows
from riskcl.instruments.flows.schedule import Cycle, Schedule
from riskcl.instruments.terms.fixings import Fixings
from riskcl.io.results.datasets import CHECKSUM, content_checksum, get, get_json, put, put_json
from riskcl.market.calendars import Calendars

_CLASSES = {each.__name__: each for each in (Contracts, Batch, Schedule, Cycle, Calendars, Rows, Fixings)}
_SAMPLE = 4096  # items that decide whether an array is stored as runs of equal values
_LARGE = 1 << 22  # bytes


class _Packed:
    """`tree` describes the contracts, and `parts` and `large` hold their arrays."""

    def __init__(self, contracts: Contracts) -> None:
        self.parts: list[Array] = []
        self.large: list[Array] = []
        self.size = 0  # bytes of the parts
        self._arrays: dict[int, tuple[Array, dict[str, Any]]] = {}
        fixings = contracts.fixings
        known = replace(fixings, histories={index: fixings.history(index) for index in fixings.histories})
        self.tree = self._node(replace(contracts, fixings=known, ids=contracts.ids[:0], credit=None))

    def _node(self, value: Any) -> Any:
        if isinstance(value, np.ndarray):
            if id(value) not in self._arrays:
                self._arrays[id(value)] = value, self._array(value)
            return self._arrays[id(value)][1]
        if isinstance(value, np.datetime64):
            return {"date": str(value)}
        if type(value).__name__ in _CLASSES:
            own = {each.name: self._node(getattr(value, each.name)) for each in fields(value)}
            return {"class": type(value).__name__, "fields": own}
        if isinstance(value, Mapping):
            return {"items": {key: self._node(each) for key, each in value.items()}}
        return [self._node(each) for each in value] if isinstance(value, list | tuple) else value

    def _array(self, array: Array) -> dict[str, Any]:
        if array.dtype.kind in "OU":
            codes, texts = pd.factorize(array, use_na_sentinel=False)
            return {"texts": [str(text) for text in texts], "codes": self._array(codes)}
        bits = np.ascontiguousarray(array).view(f"i{array.itemsize}")
        node: dict[str, Any] = {"dtype": array.dtype.str}
        if 4 * np.count_nonzero(np.diff(bits[:_SAMPLE])) < len(bits[:_SAMPLE]):
            first = np.append(0, np.flatnonzero(bits[1:] != bits[:-1]) + 1)
            bits, node["repeats"] = bits[first], self._narrowed(np.diff(first, append=len(bits)))
        return node | {"bits": self._narrowed(bits)}

    def _narrowed(self, numbers: Array) -> list[Any]:
        """Their place and their type, which is as short as holds them: a date takes two bytes or four."""
        largest = max(int(numbers.max(initial=0)), -int(numbers.min(initial=0)))
        dtype = next((each for each in ("<i1", "<i2", "<i4") if largest <= np.iinfo(each).max), "<i8")
        numbers = numbers.astype(dtype, copy=False)
        if numbers.nbytes >= _LARGE:
            self.large.append(numbers)
            return [len(self.large) - 1, None, dtype]
        self.parts.append(numbers.view(np.uint8))
        self.size += len(self.parts[-1])
        return [self.size - len(self.parts[-1]), self.size, dtype]


def write_flows(file: h5py.File, contracts: Contracts) -> None:
    packed = _Packed(contracts)
    put_json(file, "model/flows/description", packed.tree)
    put(file, "model/flows/arrays", np.concatenate(packed.parts))
    # The times of listed cash flows are often the very times of their legs.
    stored = (each for legs in file.get("model/legs", {}).values() for each in legs.values())
    written = {(each.nbytes, each.attrs[CHECKSUM]): each.name for each in stored} if packed.large else {}
    for number, array in enumerate(packed.large):
        if same := written.get((array.nbytes, content_checksum(array))):
            file[f"model/flows/large/{number}"] = h5py.SoftLink(same)
        else:
            put(file, f"model/flows/large/{number}", array)


def read_flows(file: h5py.File) -> Contracts | None:
    """None for a file from a release that stored none."""
    if "model/flows" not in file:
        return None
    stored = get(file, "model/flows/arrays")

    def numbers(start: int, stop: int | None, dtype: str) -> Array:
        return (get(file, f"model/flows/large/{start}") if stop is None else stored[start:stop]).view(dtype)

    def value(node: Any) -> Any:
        if not isinstance(node, dict):
            return tuple(map(value, node)) if isinstance(node, list) else node
        if "class" in node:
            return _CLASSES[node["class"]](**{name: value(each) for name, each in node["fields"].items()})
        if "items" in node:
            return {key: value(each) for key, each in node["items"].items()}
        if "texts" in node:
            return np.array(node["texts"], object)[value(node["codes"])]
        if "date" in node:
            return np.datetime64(node["date"])
        dtype = np.dtype(node["dtype"])
        array = numbers(*node["bits"]).astype(f"i{dtype.itemsize}").view(dtype)
        return np.repeat(array, numbers(*node["repeats"])) if "repeats" in node else array

    contracts: Contracts = value(get_json(file, "model/flows/description"))
    return replace(contracts, ids=get(file, "instrument"))
