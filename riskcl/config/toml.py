"""The config's text and keys, before validation. It imports little, so that workers can start early."""

from __future__ import annotations

import tomllib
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
