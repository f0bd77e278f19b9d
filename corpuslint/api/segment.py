"""`segment`, and what it returns."""

import functools
import json
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corpuslint.api.check import PathLike, paths_in, started
from corpuslint.errors import UsageError
from corpuslint.measure.children import default_workers
from corpuslint.outputs.names import LEFT_OUT_FILE, SEGMENTS_FILE, SUMMARY
from corpuslint.settings.config import segment_options
from corpuslint.text.spreadsheets import unguarded

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = {"start": "float64", "end": "float64", "mismatch": "float64", "channel": "Int64"}


class Segments:
    """Made by `segment`. `summary` is summary.json, and `path` is segments.csv, which `check` reads."""

    def __init__(self, directory: PathLike) -> None:
        self.directory, self._shown_as = Path(directory).absolute(), os.fspath(directory)
        self.path, self.left_out_path = self.directory / SEGMENTS_FILE, self.directory / LEFT_OUT_FILE
        self.summary: dict[str, Any] = self._stored_summary()

    def _stored_summary(self) -> dict[str, Any]:
        return json.loads((self.directory / SUMMARY).read_bytes())

    def _frame(self, path: Path) -> "pd.DataFrame":
        import pandas as pd

        if self._stored_summary() != self.summary:
            raise UsageError(f"A later run has replaced the segments in {self._shown_as}.")
        # A transcript may well be "null" or "007".
        blanks = {name: [""] for name in _NUMBERS}
        types = defaultdict[str, Any](lambda: str, _NUMBERS)
        return pd.read_csv(path, dtype=types, keep_default_na=False, na_values=blanks)

    @functools.cached_property
    def segments(self) -> "pd.DataFrame":
        """One row for each segment, as in segments.csv. Relative paths start in `directory`."""
        return self._frame(self.path)

    @functools.cached_property
    def left_out(self) -> "pd.DataFrame":
        """The speech and the text that are in no segment, each with its reason."""
        frame = self._frame(self.left_out_path)
        return frame.assign(text=frame["text"].map(unguarded))

    def __repr__(self) -> str:
        from corpuslint.report.views.segments import segment_lines

        return "\n".join(line.plain for line in segment_lines(self.summary, self._shown_as))


def segment(
    inputs: PathLike | Iterable[PathLike] = (),
    output: PathLike | None = None,
    *,
    client: Any = None,
    **options: Any,
) -> Segments:
    """Cut long recordings into rows that fit their text, and write segments.csv and left-out.csv to `output`.

    `options` are those of `corpuslint segment` in snake case. `client` runs the work on a `dask.distributed`
    cluster.

    What cannot be used is left out, with its reason. Raises UsageError for a bad option or an unusable
    input, and RunError when the machine fails.
    """
    options = {"output": output, **options}
    settled = segment_options(options)
    chosen = [name for name, value in options.items() if value is not None]
    paths, workers = paths_in(inputs), settled.running.workers or default_workers()
    with started(settled, client) as children:
        from corpuslint.segmenting.command.run import run_segment

        run_segment(paths, settled, chosen, children, workers, client)
    return Segments(settled.running.output)
