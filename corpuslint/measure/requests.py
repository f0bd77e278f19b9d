"""A request for every row: on disk, with only its keys in memory."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from corpuslint.measure.looking import Looked, Pending
from corpuslint.measure.tasks import REQUESTS, SIZE
from corpuslint.outputs.spool import Spool
from corpuslint.schema.arrays import Positions, nullable
from corpuslint.schema.keys import firsts

_ROWS_GATHERED_AT_ONCE = 1 << 18


class Requests:
    """Rows with the same key in `paths`, `recordings` or `units` have the same file, recording or view.

    The recording's key is 0 for a row that asks for nothing. `runs` is that key too, but for a storage that
    can only go forwards: there it is shared by all that lies at one address of one file. `texts` and
    `models` are the keys of the claims. All are known once each of `pending` has been looked at.
    """

    def __init__(self, folder: Path, batches: Iterable[pa.Table | Pending]) -> None:
        self.spool = Spool(folder, "requests", REQUESTS)
        self.pending = [self._as_pending(number, batch) for number, batch in enumerate(batches)]
        bounds = np.cumsum([0, *(batch.rows for batch in self.pending)])
        self.starts, length, self._filled = bounds[:-1], bounds[-1], 0
        self.paths, self.recordings, self.units, self.stamps, self.texts, self.models = (
            np.zeros(length, np.uint64) for _ in range(6)
        )
        self.sizes, self.faulty = np.zeros(length), np.zeros(length, bool)
        self.wavs = 0
        self.runs, self._offsets = self.recordings, np.zeros(0, np.int64)

    def _as_pending(self, number: int, batch: pa.Table | Pending) -> Pending:
        if isinstance(batch, Pending):
            return batch
        self.spool.write(number, batch)
        return Pending(len(batch), partial(self.spool.read, number))

    def fill(self, looked: Looked) -> None:
        """Batches come in order."""
        span = slice(self._filled, self._filled + len(looked.paths))
        self._filled = span.stop
        for name in ("paths", "recordings", "units", "stamps", "sizes", "faulty"):
            getattr(self, name)[span] = getattr(looked, name)
        self.wavs += looked.wavs
        if looked.claims:
            self.texts[span], self.models[span] = looked.claims
        if looked.forwards and self.runs is self.recordings:
            self.runs, self._offsets = self.recordings.copy(), np.zeros(len(self.runs), np.int64)
        self.runs[span] = looked.recordings
        if looked.forwards:
            rows, runs, offsets = looked.forwards
            self.runs[span.start + rows], self._offsets[span.start + rows] = runs, offsets

    def in_stored_order(self, rows: Positions) -> Positions:
        """The same rows, with those of each run in the order of their offsets."""
        if not len(self._offsets):
            return rows
        return rows[np.lexsort((self.recordings[rows], self._offsets[rows], firsts(self.runs[rows])))]

    def tables(self, plan: list[Positions]) -> Iterator[pa.Table]:
        """The requests of each task's rows. Many are gathered at once, to read the spool seldom."""
        ends = np.cumsum([len(rows) for rows in plan]) // _ROWS_GATHERED_AT_ONCE
        for group in np.split(np.arange(len(plan)), np.flatnonzero(np.diff(ends)) + 1) if plan else ():
            wanted = np.concatenate([plan[index] for index in group])
            gathered, start = self.spool.rows_at(self.starts, wanted), 0
            gathered = gathered.append_column(SIZE, nullable(self.sizes[wanted], pa.int64()))
            for index in group:
                yield gathered.slice(start, len(plan[index]))
                start += len(plan[index])
