"""Where the top-level `rules/` folder is: inside an installed wheel, or beside a checkout's package."""

import tomllib
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError

_PACKAGE = Path(__file__).resolve().parent.parent
RULES = _PACKAGE / "_rules" if (_PACKAGE / "_rules").is_dir() else _PACKAGE.parent / "rules"


def profile_names() -> list[str]:
    return sorted(path.stem for path in RULES.glob("*.toml"))


def alphabet_names() -> list[str]:
    return sorted(path.stem for path in (RULES / "alphabets").glob("*.txt"))


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.") from None
