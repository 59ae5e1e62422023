"""The config's text and keys, before validation. It imports little, so that workers can start early."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from riskcl.errors import InputError


def parse_toml(text: str) -> dict[str, Any]:
    return tomllib.loads(text)


def read_toml(path: Path) -> tuple[str, dict[str, Any]]:
    try:
        text = path.read_text("utf-8-sig")
        return text, parse_toml(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: is not valid TOML: {error}") from None


def toml_text(keys: dict[str, Any]) -> str:
    """Text that `parse_toml` reads as these keys."""
    return "".join(_lines(keys, []))


def _lines(table: dict[str, Any], path: list[str]) -> Iterator[str]:
    own = {key: value for key, value in table.items() if not isinstance(value, dict)}
    # The keys of a table may be patterns, whose order counts, so those within a section are never parted.
    own = table if own and len(path) > 1 else own
    if path and (own or not table):
        yield f"\n[{'.'.join(map(_key, path))}]\n"
    yield from (f"{_key(key)} = {_value(value)}\n" for key, value in own.items())
    for key in (key for key in table if key not in own):
        yield from _lines(table[key], [*path, key])


def _key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else _value(key)


def _value(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{_key(key)} = {_value(each)}" for key, each in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str | bool):
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
    return str(value)
