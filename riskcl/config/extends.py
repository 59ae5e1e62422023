"""A config that `extends` another. It imports little, so that workers can start early."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from riskcl.config.toml import read_toml
from riskcl.errors import InputError

# In these tables a job's new entries go last: a later pattern of units wins, and stresses are only listed.
_NEW_ENTRIES_LAST = ("units", "factor_units", "stresses")
# Ways of saying one thing in [scenarios]. A job that takes one inherits none of the others.
_ALTERNATIVES = (({"start"}, {"window"}), ({"covariance"}, {"volatilities", "correlations"}, {"history"}))


@dataclass(frozen=True)
class Layer:
    """One file of a job, with the keys that the job takes from it."""

    path: Path
    folder: Path  # its own, as seen from the job's
    text: str
    keys: dict[str, Any]

    def rebased(self, is_path: Callable[[tuple[str, ...]], bool]) -> list[Path]:
        """Restates its paths as seen from the job's folder, and gives them."""
        paths = []

        def moved(value: Any, key: tuple[str, ...]) -> Any:
            if isinstance(value, dict):
                return {name: moved(each, (*key, name)) for name, each in value.items()}
            if isinstance(value, list):
                return [moved(each, key) for each in value]
            if not isinstance(value, str) or not is_path(key):
                return value
            paths.append(Path(value) if value.startswith("~") else self.folder / value)
            return str(paths[-1])

        self.keys.update(moved(self.keys, ()))
        return paths


def read_layers(job: Path) -> list[Layer]:
    """The job's own file, then its base, then that one's base."""
    layers = [Layer(job, Path(), *read_toml(job))]
    while (base := layers[-1].keys.pop("extends", None)) is not None:
        place = f"{layers[-1].path}, extends = {base!r}"
        if not isinstance(base, str):
            raise InputError(f'{place}: give one path in quotes, such as "base.toml"')
        named = layers[-1].folder / Path(base).expanduser()
        if not (path := job.parent / named).is_file():
            raise InputError(f"{place}: there is no file {path}; a path is relative to the file that has it")
        if any(path.samefile(layer.path) for layer in layers):
            chain = " extends ".join(str(each) for each in (*(layer.path for layer in layers), path))
            raise InputError(f"{place}: goes in a circle: {chain}; remove one `extends`")
        layers.append(Layer(path, named.parent, *read_toml(path)))
    _drop_what_is_not_inherited(layers)
    return layers


def _drop_what_is_not_inherited(layers: Sequence[Layer]) -> None:
    """A job must not replace its base's results, and one source's keys mean nothing to another."""
    source, has_changed, replaced = None, False, set[str]()
    for layer in layers:
        if layer is not layers[0] and isinstance(output := layer.keys.get("output"), dict):
            output.pop("file", None)
        if isinstance(scenarios := layer.keys.get("scenarios"), dict):
            for key in replaced:
                scenarios.pop(key, None)
            for ways in _ALTERNATIVES:
                if any(way & scenarios.keys() for way in ways):
                    replaced.update(*(way for way in ways if not way & scenarios.keys()))
            own = scenarios.get("source", "file" if "file" in scenarios else None)
            source = source or own
            if has_changed := has_changed or own not in (None, source):
                del layer.keys["scenarios"]


def merged_keys(layers: Sequence[Layer]) -> dict[str, Any]:
    return dict(reduce(_merged, (layer.keys for layer in reversed(layers))))


def _merged(base: Any, own: Any, name: str = "") -> Any:
    if not (isinstance(base, dict) and isinstance(own, dict)):
        return own
    step = -1 if name in _NEW_ENTRIES_LAST else 1
    order = _interleaved(list(base)[::step], list(own)[::step])[::step]
    return {key: _merged(base.get(key), own[key], key) if key in own else base[key] for key in order}


def _interleaved(base: list[str], own: list[str]) -> list[str]:
    """Keys may be patterns, of which the first that matches counts.

    So each file's order is kept, the job's where the two differ, and a new key comes as early as that allows.
    """
    runs: list[list[str]] = [[]]  # each but the first starts with a key that the base has too
    inherited, restated = set(base), set(own)
    for key in own:
        if key in inherited:
            runs.append([])
        runs[-1].append(key)
    later = iter(runs[1:])
    return runs[0] + [each for key in base for each in (next(later) if key in restated else [key])]


def stating(layers: Sequence[Layer], key: Sequence[object]) -> list[Path]:
    """The file whose value a key has, or those that make up a table. For a missing key, its table's."""
    found: list[tuple[Path, Any]] = [(layer.path, layer.keys) for layer in layers]
    for part in key:
        if inner := [(path, at[part]) for path, at in found if isinstance(at, dict) and part in at]:
            found = inner if isinstance(inner[0][1], dict) else inner[:1]
    return [path for path, _ in found]
