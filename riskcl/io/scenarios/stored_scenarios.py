"""Scenarios that stay on the disk, where any local process can read any block."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import h5py
import numpy as np

from riskcl.arrays import Array, Ints, Mask
from riskcl.errors import Faults, InputError
from riskcl.io.spool import Spool
from riskcl.market.shock_rules import ShockRules
from riskcl.scenarios.source import BELOW_ZERO, ScenarioSource, price_columns

_SLAB_BYTES = 8 << 20


def _opened(path: Path) -> h5py.File:
    """With no lock, unless this process has the file open: HDF5 then shares it, on the terms it has."""
    try:
        return h5py.File(path, locking=False)
    except OSError:
        return h5py.File(path)


def flush_open_files(paths: Sequence[Path]) -> None:
    """What the caller has written to any of these, and still has open, must reach the disk to be read."""
    for handle in h5py.h5f.get_obj_ids(types=h5py.h5f.OBJ_FILE):
        with suppress(OSError):  # a file in memory, or one that is missing
            if handle.get_intent() & h5py.h5f.ACC_RDWR and any(
                os.path.samefile(path, handle.name) for path in paths
            ):
                h5py.h5f.flush(handle)


@dataclass(frozen=True)
class RawRows:
    """A matrix that lies in a file row after row."""

    path: Path
    offset: int
    dtype: np.dtype
    width: int

    def block(self, start: int, stop: int) -> Array:
        return self._read([start], stop - start)

    def take(self, rows: Ints) -> Array:
        return self._read(np.asarray(rows).tolist(), 1)

    def _read(self, starts: list[int], length: int) -> Array:
        shocks = np.empty((len(starts) * length, self.width), self.dtype)
        target, row_bytes = shocks.reshape(-1).view(np.uint8).data, self.width * self.dtype.itemsize
        with self.path.open("rb", buffering=0) as file:
            for at, start in enumerate(starts):
                done, end = at * length * row_bytes, (at + 1) * length * row_bytes
                file.seek(self.offset + start * row_bytes)
                while done < end:
                    if not (count := file.readinto(target[done:end])):
                        raise OSError("it ends too soon")
                    done += count
        return shocks


@dataclass(frozen=True)
class Hdf5Rows:
    """The dataset `shock`, where it is chunked, compressed or virtual."""

    path: Path

    def block(self, start: int, stop: int) -> Array:
        with _opened(self.path) as file:
            return file["shock"][start:stop]

    def take(self, rows: Ints) -> Array:
        """By slabs, so that no chunk is unpacked twice; h5py's own indexing takes minutes over many rows."""
        with _opened(self.path) as file:
            shock = file["shock"]
            step = shock.chunks[0] if shock.chunks else 1
            slab = step * max(_SLAB_BYTES // (step * shock.shape[1] * shock.dtype.itemsize), 1)
            runs = np.split(rows, np.flatnonzero(np.diff(np.asarray(rows) // slab)) + 1)
            return np.concatenate(
                [shock[run[0] : run[-1] + 1][run - run[0]] if len(run) else shock[:0] for run in runs]
            )


@dataclass(kw_only=True)
class StoredScenarios(ScenarioSource):
    """Checked as they are read. Ignored columns read as zero."""

    readable_by: ClassVar = "host"
    rows: RawRows | Hdf5Rows
    is_used: Mask  # by column
    is_price: Mask  # likewise, as `price_columns` gives
    spool: Spool | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**self.__dict__, "spool": None}  # only its maker may remove it

    @property
    def is_quick_to_read(self) -> bool:
        return isinstance(self.rows, RawRows)

    def block(self, start: int, stop: int) -> Array:
        stop = min(stop, self.count)
        return self._checked(lambda: self.rows.block(start, max(stop, start)), range(start, stop))

    def take(self, scenarios: Ints) -> Array:
        return self._checked(lambda: self.rows.take(scenarios), scenarios)

    def close(self) -> None:
        if self.spool:
            self.spool.remove()

    def check_all(self, faults: Faults) -> None:
        self._find_faults(self._read(lambda: self.rows.block(0, self.count)), range(self.count), faults)

    def _read(self, read: Callable[[], Array]) -> Array:
        try:
            shocks = read()
        except (OSError, KeyError) as error:
            raise InputError(f"{self.name}: cannot be read: {error}") from None
        shocks = shocks.astype(np.float32 if shocks.dtype.itemsize <= 4 else np.float64, copy=False)
        shocks[:, ~self.is_used] = 0
        return shocks

    def _checked(self, read: Callable[[], Array], scenarios: range | Ints) -> Array:
        shocks, faults = self._read(read), Faults()
        self._find_faults(shocks, scenarios, faults)
        faults.raise_if_any()
        return shocks

    def _find_faults(self, shocks: Array, scenarios: range | Ints, faults: Faults) -> None:
        lowest, is_price = shocks.min(initial=0), self.is_price
        is_finite = np.isfinite(lowest) and np.isfinite(shocks.max(initial=0))  # a NaN spreads to both
        if is_finite and (lowest >= -1 or not ((shocks < -1) & is_price).any()):
            return
        for bad, problem in (
            (~np.isfinite(shocks), "is not a finite number"),
            (is_price & (shocks < -1) & np.isfinite(shocks), BELOW_ZERO),
        ):
            cells = np.argwhere(bad)
            messages = (
                f"{self.name}, row {scenarios[row]}, column {self.columns[column]!r}:"
                f" {shocks[row, column]!s} {problem}"
                for row, column in cells
            )
            faults.add_many(messages, len(cells))


def open_hdf5(path: Path, is_ignored: Callable[[str], bool], rules: ShockRules) -> StoredScenarios:
    flush_open_files([path])
    try:
        with _opened(path) as file:
            columns, labels = _contents(file, path)
            count, rows = len(file["shock"]), _rows(file["shock"], path.absolute())
    except (OSError, KeyError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read as HDF5: {error}") from None
    is_used = np.array([not is_ignored(column) for column in columns], bool)
    return StoredScenarios(
        name=str(path),
        columns=columns,
        count=count,
        labels=labels,
        rows=rows,
        is_used=is_used,
        is_price=price_columns(columns, rules),
    )


def _contents(file: h5py.File, path: Path) -> tuple[list[str], Array | None]:
    shock, factor, scenario = (file.get(name) for name in ("shock", "factor", "scenario"))
    problem = None
    if not isinstance(shock, h5py.Dataset) or not isinstance(factor, h5py.Dataset):
        problem = f"needs the datasets shock and factor; it has {', '.join(file) or 'none'}"
    elif factor.ndim != 1 or not h5py.check_string_dtype(factor.dtype):
        problem = "factor must be a list of strings, such as rate/USD/5Y"
    elif shock.dtype.kind != "f":
        problem = f"shock holds {shock.dtype}; store it as float32 or float64"
    elif shock.ndim != 2 or shock.shape[1] != len(factor):
        problem = (
            f"shock has the shape {shock.shape}; it must be scenario x factor, with {len(factor)} factors"
        )
    elif scenario is not None and getattr(scenario, "shape", None) != shock.shape[:1]:
        problem = f"scenario must have one label for each of the {len(shock):,} rows of shock"
    elif shock.is_virtual and (lost := _lost_sources(shock)):
        problem = f"shock is a virtual dataset, and its source {lost[0]} is missing; restore it"
    elif shock.size and not (shock.is_virtual or shock.external or shock.id.get_storage_size()):
        problem = "shock was created, but never written; write the file again"
    if problem:
        raise InputError(f"{path}: {problem}")
    return [name.strip() for name in _texts(factor)], None if scenario is None else _texts(scenario)


def _texts(dataset: h5py.Dataset) -> Array:
    return dataset.asstr("utf-8")[()] if h5py.check_string_dtype(dataset.dtype) else dataset[()]


def _lost_sources(shock: h5py.Dataset) -> list[str]:
    """HDF5 would read them as zeros, in silence."""
    folder = Path(shock.file.filename).parent
    names = [source.file_name for source in shock.virtual_sources() if source.file_name != "."]
    return [name for name in names if not (folder / name).exists() and not os.path.exists(name)]


def _rows(shock: h5py.Dataset, path: Path) -> RawRows | Hdf5Rows:
    offset = shock.id.get_offset()
    is_ieee = shock.id.get_type() == h5py.h5t.py_create(shock.dtype)
    if offset is None or shock.file.userblock_size or not is_ieee:
        return Hdf5Rows(path)
    return RawRows(Path(shock.file.filename).absolute(), offset, shock.dtype, shock.shape[1])
