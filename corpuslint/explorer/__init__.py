"""The local web app over a finished report. Nothing heavy is imported until it is started."""

import importlib.util
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpuslint.errors import UsageError

if TYPE_CHECKING:
    from corpuslint.explorer.server import Explorer

_PACKAGES = ("duckdb", "flask", "waitress")


def start(
    folder: Path,
    *,
    port: int = 0,
    decisions: str | None = None,
    rules: Iterable[Any] = (),
    browser: bool = False,
    allow_remote: bool = False,
) -> "Explorer":
    """Serves the report in `folder` from a background thread. Port 0 means any free one."""
    if absent := " ".join(each for each in _PACKAGES if not importlib.util.find_spec(each)):
        raise UsageError(f"explore needs the `explore` extra. Run: pip install {absent}")
    if not isinstance(port, int) or not 0 <= port < 1 << 16:
        raise UsageError(f"--port must be a number from 0 to 65535, not {port!r}.")

    from corpuslint.explorer.server import Explorer
    from corpuslint.explorer.session import Session

    return Explorer(Session(Path(folder), decisions, tuple(rules), allow_remote), port, browser)
