"""What is wrong with a config, in its user's words."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args, get_origin

from riskcl.config.section import Section
from riskcl.config.table_file import TableFile
from riskcl.errors import listing, suggestion

_ANY_NAME = "NAME"  # stands for a key that the user chooses


class _Key(NamedTuple):
    name: str
    tables: tuple[str, ...]
    source: str | None  # the only `source` of [scenarios] that has it
    takes_path: bool


def _takes_path(kind: Any) -> bool:
    if get_origin(kind):
        return get_origin(kind) not in (dict, Mapping) and any(map(_takes_path, get_args(kind)))
    return isinstance(kind, type) and issubclass(kind, Path | TableFile)


def _keys(kind: Any, tables: tuple[str, ...] = (), source: str | None = None) -> Iterator[_Key]:
    if get_origin(kind) in (dict, Mapping):
        yield from _keys(get_args(kind)[1], (*tables, _ANY_NAME), source)
    elif get_origin(kind) or not (isinstance(kind, type) and issubclass(kind, Section)):
        for each in get_args(kind):
            yield from _keys(each, tables, source)
    else:
        if tables == ("scenarios",):
            (source,) = get_args(kind.model_fields["source"].annotation)
        for name, field in kind.model_fields.items():
            yield _Key(name, tables, source, _takes_path(field.annotation))
            yield from _keys(field.annotation, (*tables, name), source)


def path_test(root: type[Section]) -> Callable[[tuple[str, ...]], bool]:
    """Says whether a text under this key, after the tables that hold it, is a path."""
    known = {(*key.tables, key.name) for key in _keys(root) if key.takes_path}
    return lambda key: any(
        len(each) == len(key) and all(own in (part, _ANY_NAME) for own, part in zip(each, key, strict=True))
        for each in known
    )


def problems(
    root: type[Section], given: Mapping[str, Any], details: Sequence[Mapping[str, Any]]
) -> list[tuple[Sequence[object], str]]:
    """Each with its key."""
    keys, scenarios = list(_keys(root)), given.get("scenarios")
    scenarios = scenarios if isinstance(scenarios, dict) else {}
    found: list[tuple[Sequence[object], str]] = []
    if source := _forgotten_source(keys, scenarios):
        found = [(["scenarios"], f'[scenarios] source: is missing; these keys need source = "{source}"')]
        details = [
            each for each in details if each["loc"][:1] != ("scenarios",) or each["loc"][-1] == "extends"
        ]
    # A list whose only entry is refused is not also too short.
    details = [each for each in details if not (each["type"] == "too_short" and each["input"])]
    return found + [
        (each["loc"], _described(each, keys, scenarios.get("source", "file"))) for each in details
    ]


def _forgotten_source(keys: Sequence[_Key], scenarios: Mapping[str, Any]) -> str | None:
    """The source that has most of the keys given, where the default one cannot be meant."""
    if scenarios.keys() & {"source", "file"}:
        return None
    having = [key.source for key in keys if key.tables == ("scenarios",) and key.name in scenarios]
    best = max(["file", *having], key=having.count)
    return None if best == "file" else best


def _described(detail: Mapping[str, Any], keys: Sequence[_Key], source: object) -> str:
    # Tags of unions, such as <file> or list[str], are no part of a key's name.
    *tables, key = [
        part for part in detail["loc"] if isinstance(part, str) and not set(part) & set("<[")
    ] or [""]
    place = f"[{'.'.join(tables)}] {key}" if tables else key
    if detail["type"] == "extra_forbidden":
        return f"{place}: is not a key here{_whereabouts(key, tuple(tables), keys, source)}"
    if detail["type"] == "missing":
        return f"{place}: is missing; add it"
    value = "" if isinstance(detail["input"], dict) else f" = {detail['input']!r}"
    if detail["type"] == "tuple_type":
        return f"{place}{value}: must be a list; put it in square brackets"
    if detail["type"] == "date_type":
        return f"{place}{value}: write the date like 2024-09-05, with no quotes"
    return f"{place}{value}: {detail['msg'].removeprefix('Value error, ')}"


def _whereabouts(name: str, tables: tuple[str, ...], keys: Sequence[_Key], source: object) -> str:
    """Where an unknown key belongs, nearest first, or else what it may be a misspelling of."""

    def is_within(key: _Key) -> bool:
        pairs = zip(key.tables, tables, strict=False)
        return len(key.tables) >= len(tables) and all(own in (each, _ANY_NAME) for own, each in pairs)

    usable = [key for key in keys if key.source in (None, source)]
    here = [key for key in keys if is_within(key) and len(key.tables) == len(tables)]
    homes = [key for key in usable if key.name == name and key not in here]
    inner = [key for key in homes if tables and is_within(key)]
    sources = [f'"{key.source}"' for key in here if key.name == name and key not in usable]
    if sources and not inner:
        return f"; it goes with source = {' or '.join(sources)}"
    hint = suggestion(name, {key.name for key in here if key in usable} - {name})
    if not homes:
        return f"{hint or suggestion(name, {key.name for key in usable} - {name})}; correct or remove it"
    depth = min(len(key.tables) for key in inner or homes)
    if not depth:
        return f"{hint}; it belongs at the top, before any section"
    places = dict.fromkeys(f"[{'.'.join(key.tables)}]" for key in inner or homes if len(key.tables) == depth)
    return f"{hint}; it belongs in {'one of ' * (len(places) > 1)}{listing(places, 4)}"
