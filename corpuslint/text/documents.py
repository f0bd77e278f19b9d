"""Reading the TOML and JSON files that a user names, with one clear error if that fails."""

import json
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError


def _parsed(path: Path, language: str, parse: Callable[[], Any]) -> Any:
    try:
        return parse()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid {language}: {error}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    return _parsed(path, "TOML", lambda: tomllib.loads(path.read_text("utf-8-sig")))


def read_json(path: Path) -> dict[str, Any]:
    document = _parsed(path, "JSON", lambda: json.loads(path.read_bytes()))
    if not isinstance(document, dict):
        raise UsageError(f"{path} must hold a JSON object.")
    return document


def read_optional_json(path: Path) -> dict[str, Any]:
    return read_json(path) if path.is_file() else {}
