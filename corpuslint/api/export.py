"""What `Report.export` returns."""

import json
import os
from pathlib import Path
from typing import Any

from corpuslint.outputs.names import SUMMARY


class Export:
    """Made by `Report.export`. `summary` is summary.json, and `parts` has the path of each part."""

    def __init__(self, directory: str | os.PathLike[str]) -> None:
        self.directory, self._shown_as = Path(directory).absolute(), os.fspath(directory)
        self.summary: dict[str, Any] = json.loads((self.directory / SUMMARY).read_bytes())
        self.parts = {name: self.directory / each["path"] for name, each in self.summary["parts"].items()}

    def __fspath__(self) -> str:
        return str(self.directory)

    def __repr__(self) -> str:
        from corpuslint.report.views.export import export_lines

        return "\n".join(line.plain for line in export_lines(self.summary, self._shown_as))
