"""Reading and writing whole datasets, each with a checksum of its content."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

import h5py
import numpy as np
import xxhash

from riskcl.arrays import Array
from riskcl.errors import InputError

CHECKSUM = "xxh3_64"  # the attribute that holds it
HDF5_ERRORS = (OSError, RuntimeError, ValueError, TypeError)  # what h5py raises on a damaged file


class Damaged(InputError):
    def __init__(self, group: h5py.Group, name: str, problem: str) -> None:
        self.problem = f"{f'{group.name}/{name}'.lstrip('/')} {problem}"
        super().__init__(
            f"{group.file.filename}: is damaged: {self.problem}; restore it, or run the job again"
        )


def content_checksum(array: Array) -> str:
    if array.dtype == object:
        return xxhash.xxh3_64_hexdigest("\0".join(array.ravel()).encode())
    return xxhash.xxh3_64_hexdigest(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)


def put(
    group: h5py.Group, name: str, values: Array | Sequence[str], axes: Sequence[str] = ()
) -> h5py.Dataset:
    """A sequence that is not an array is text. `axes` names the dimension scales."""
    array = (
        values if isinstance(values, np.ndarray) and values.dtype.kind != "U" else np.array(values, object)
    )
    dataset = group.create_dataset(
        name, data=array, dtype=h5py.string_dtype() if array.dtype == object else None
    )
    dataset.attrs[CHECKSUM] = content_checksum(array)
    attach(dataset, axes)
    return dataset


def put_axis(file: h5py.File, name: str, values: Array | list[str]) -> None:
    put(file, name, values).make_scale(name)


def attach(dataset: h5py.Dataset, axes: Sequence[str]) -> None:
    for dimension, axis in zip(dataset.dims, axes, strict=False):
        dimension.attach_scale(dataset.file[axis])


def get(group: h5py.Group, name: str) -> Array:
    """Raises `Damaged` if the content does not match its checksum."""
    try:
        dataset = group[name]
        array = dataset.asstr()[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]
        checksum = dataset.attrs.get(CHECKSUM)
    except (KeyError, *HDF5_ERRORS):
        raise Damaged(group, name, "is missing or cannot be read") from None
    if checksum is not None and checksum != content_checksum(array):
        raise Damaged(group, name, "does not match its checksum")
    return array


def put_json(group: h5py.Group, name: str, content: object) -> None:
    put(group, name, [json.dumps(content)])


def get_json(group: h5py.Group, name: str) -> Any:
    return json.loads(get(group, name)[0])
