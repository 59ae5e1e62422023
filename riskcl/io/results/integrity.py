"""The checksums of a finished results file."""

from __future__ import annotations

from collections.abc import Iterator

import h5py
import xxhash

from riskcl.errors import listing
from riskcl.io.results.datasets import HDF5_ERRORS, Damaged, get, get_json, put_json
from riskcl.io.results.tiled import TILED, TiledDatasets

_MANIFEST = "model/manifest"


def _attribute_checksums(file: h5py.File) -> dict[str, str]:
    return {name: xxhash.xxh3_64_hexdigest(str(value).encode()) for name, value in file.attrs.items()}


def write_manifest(file: h5py.File) -> None:
    """Last of all, so that a dataset that goes missing or an edited attribute is noticed."""
    names: list[str] = []
    file.visititems(lambda name, item: names.append(name) if isinstance(item, h5py.Dataset) else None)
    put_json(file, _MANIFEST, {"datasets": names, "attributes": _attribute_checksums(file)})


def _edited_attributes(file: h5py.File) -> list[str]:
    found = _attribute_checksums(file)
    return [
        name
        for name, written in get_json(file, _MANIFEST)["attributes"].items()
        if found.get(name) != written
    ]


def require_described(file: h5py.File) -> None:
    """Raises `Damaged` for an edited attribute or a missing dataset. P&L that is gone can be priced again."""
    for name in get_json(file, _MANIFEST)["datasets"]:
        if name not in TILED and name not in file:
            raise Damaged(file, name, "is missing")
    for name in _edited_attributes(file):
        raise Damaged(file, name, "is an attribute that does not match its checksum")


def damage(file: h5py.File) -> Iterator[str]:
    """Reads the whole file, and describes each part that differs from what the run wrote."""
    try:
        manifest = get_json(file, _MANIFEST)
        yield from (f"the attribute {name} does not match its checksum" for name in _edited_attributes(file))
        for name in manifest["datasets"]:
            try:
                if name not in TILED or name not in file:
                    get(file, name)
            except Damaged as error:
                yield error.problem
        yield from _damaged_tiles(file, [name for name in TILED if name in manifest["datasets"]])
    except Damaged as error:
        yield error.problem
    except (KeyError, *HDF5_ERRORS) as error:
        yield f"the file's structure cannot be read: {error}"


def _damaged_tiles(file: h5py.File, names: list[str]) -> Iterator[str]:
    if not (names and all(name in file for name in names)):
        return
    tiled = TiledDatasets(file)
    spans = (tiled.tiling.bounds(tile) for tile in range(len(tiled.tiling)) if not tiled.is_sound(tile))
    damaged = [f"{start} to {stop - 1}" for start, stop in spans]
    if damaged:
        yield f"{' or '.join(names)} does not match its checksum in the scenarios {listing(damaged)}"
