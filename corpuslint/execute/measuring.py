"""Answering a request for every row: each file is looked at once, and opened only if the cache lacks it."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from corpuslint.execute.planning import plan_batches
from corpuslint.execute.runners import LocalRunner
from corpuslint.execute.tasks import ANSWERS, REQUESTS, Task
from corpuslint.model.arrays import (
    Array,
    Keys,
    Numbers,
    Positions,
    conform,
    groups,
    integers,
    is_blank,
    keys,
    mask,
    mix,
    nullable,
    numbers,
    present,
    with_columns,
)
from corpuslint.settings.options import Running
from corpuslint.store.cache import KEYS, Cache, measuring_versions
from corpuslint.store.spool import Spool, read_table

_PATHS_IN_TASK = 8192
_BYTES_OF_A_COMMAND = 1e6
_ROWS_GATHERED_AT_ONCE = 1 << 18
_ACTIVITIES = {
    "status": "finding",
    "decode": "decoding",
    "header": "headers",
    "features": "features",
    "convert": "converting",
}


@dataclass
class Answers:
    """`table` has one row for each distinct request; `index` gives each row's place in it, or -1."""

    table: pa.Table
    index: Positions
    sizes: Numbers
    opened: int
    cached: int

    def of_rows(self, start: int, count: int) -> pa.Table:
        index = self.index[start : start + count]
        sizes = nullable(self.sizes[start : start + count], pa.int64())
        return with_columns(self.table.take(pa.array(index, mask=index < 0)), {"file_size": sizes})


class _Files(NamedTuple):
    sizes: Numbers
    stamps: Keys  # of size and time
    faults: pa.Table  # of the paths that are no file
    fault_index: Positions  # each row's place in `faults`, or -1


class _Requests:
    """Requests on disk, and their keys in memory. A row with no path and no opener asks for nothing."""

    def __init__(self, folder: Path, batches: Iterable[pa.Table]) -> None:
        self._spool = Spool(folder, "requests", REQUESTS)
        starts, paths, recordings, units = [0], *([np.empty(0, np.uint64)] for _ in range(3))
        for number, batch in enumerate(batches):
            self._spool.write(number, batch)
            starts.append(starts[-1] + len(batch))
            paths.append(keys(batch["path"]))
            recordings.append(mix(paths[-1], keys(batch["opener"])))
            span = (
                np.nan_to_num(numbers(batch[name]), nan=-1.0)
                for name in ("start", "end", "length", "channel")
            )
            units.append(mix(recordings[-1], *span, keys(batch["effects"]), keys(batch["target"])))
        self._starts = np.array(starts[:-1], np.intp)
        self.paths, self.recordings, self.units = map(np.concatenate, (paths, recordings, units))

    def tables(self, batches: list[Positions]) -> Iterator[pa.Table]:
        """The requests of each batch of rows. Many are gathered at once, to read the spool seldom."""
        ends = np.cumsum([len(batch) for batch in batches]) // _ROWS_GATHERED_AT_ONCE
        for group in np.split(np.arange(len(batches)), np.flatnonzero(np.diff(ends)) + 1) if batches else ():
            places, tables = zip(
                *self._spool.gather(self._starts, np.concatenate([batches[i] for i in group])), strict=True
            )
            gathered, order, start = pa.concat_tables(tables), np.concatenate(places), 0
            if (np.diff(order) < 0).any():
                gathered = gathered.take(np.argsort(order))
            for index in group:
                yield gathered.slice(start, len(batches[index]))
                start += len(batches[index])


class Measurer:
    def __init__(
        self, runner: LocalRunner, scratch: Path, cache_folder: Path | None, options: Running
    ) -> None:
        self._runner, self._scratch, self._cache_folder, self._options = (
            runner,
            scratch,
            cache_folder,
            options,
        )

    def answer(self, kind: str, batches: Iterable[pa.Table]) -> Answers:
        """`batches` have the schema REQUESTS."""
        schema = pa.unify_schemas([KEYS, ANSWERS[kind]])
        cache = Cache(self._cache_folder, kind, schema) if self._cache_folder and kind != "convert" else None
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            folder.chmod(0o755)  # cluster workers read it
            requests = _Requests(folder, batches)
            files = self._look(requests, folder)
            known = cache.load() if cache else schema.empty_table()
            stamped = mix(requests.units, files.stamps)
            wanted = (requests.recordings != 0) & (files.fault_index < 0)
            index = np.where(wanted, _positions_in(known["key"], stamped), -1)

            missed = np.flatnonzero(wanted & (index < 0))
            first, same_as = groups(stamped[missed])
            new = missed[first]
            shares = _shares(requests, files.sizes, new)
            plan = [
                new[batch] for batch in plan_batches(requests.recordings[new], shares, self._runner.workers)
            ]
            index[np.concatenate([new[:0], *plan])] = len(known) + np.arange(len(new))
            index[missed] = index[new][same_as]

            def keyed(rows: Positions, answers: pa.Table) -> pa.Table:
                table = pa.table([requests.units[rows], stamped[rows], *answers.columns], schema=schema)
                if cache:
                    cache.add(table.filter(mask(table["cacheable"])))
                return table

            table = pa.concat_tables([known, *self._run(kind, requests, plan, folder, keyed)])
        index[files.fault_index >= 0] = len(table) + files.fault_index[files.fault_index >= 0]
        unanswered = {"unit": 0, "key": 0, "cacheable": False} | {
            name: files.faults[name] for name in ("fault", "detail")
        }
        table = pa.concat_tables([table, conform(schema, len(files.faults), unanswered)]).combine_chunks()
        if cache:
            cache.compact(table)
        opened = _distinct(requests.recordings[new])
        cached = _distinct(requests.recordings[wanted]) - opened
        return Answers(table.drop_columns(KEYS.names), index, files.sizes, opened, cached)

    def _look(self, requests: _Requests, folder: Path) -> _Files:
        first, path_of_row = groups(requests.paths)
        has_path = requests.paths[first] != 0
        rows = first[has_path]
        plan = np.split(rows, range(_PATHS_IN_TASK, len(rows), _PATHS_IN_TASK)) if len(rows) else []
        found = self._run("status", requests, plan, folder, lambda _, answers: answers)
        # One row of nulls at the end stands for the rows without a path.
        status = pa.concat_tables([*found, conform(ANSWERS["status"], 1, {})])
        place = np.where(has_path, np.cumsum(has_path) - 1, len(rows))[path_of_row]
        faulty = present(status["fault"])
        stamps = mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))
        fault_index = np.where(faulty, np.cumsum(faulty) - 1, -1)
        return _Files(
            numbers(status["size"])[place], stamps[place], status.filter(faulty), fault_index[place]
        )

    def _run(
        self,
        kind: str,
        requests: _Requests,
        plan: list[Positions],
        folder: Path,
        keep: Callable[[Positions, pa.Table], pa.Table],
    ) -> list[pa.Table]:
        if not plan:
            return []
        asked, answered = Spool(folder, f"{kind}-asked"), Spool(folder, f"{kind}-answered")
        tasks = []
        for number, (rows, table) in enumerate(zip(plan, requests.tables(plan), strict=True)):
            asked.write(
                number,
                table.select(
                    [
                        name
                        for name in table.column_names
                        if name == "path" or (kind != "status" and not is_blank(table[name]))
                    ]
                ),
            )
            files = 1 + int(np.count_nonzero(np.diff(requests.recordings[rows])))
            tasks.append(
                Task(
                    kind,
                    str(asked.path(number)),
                    str(answered.path(number)),
                    files,
                    self._options.timeout,
                    measuring_versions(),
                )
            )
        tables: list[Any] = [None] * len(tasks)
        with self._progress(kind, sum(task.files for task in tasks)) as bar:

            def done(number: int) -> None:
                tables[number] = keep(plan[number], read_table(tasks[number].answers))
                bar.update(tasks[number].files)

            self._runner.run(tasks, done)
        return tables

    def _progress(self, kind: str, files: int) -> contextlib.AbstractContextManager[Any]:
        on_screen = sys.stderr.isatty() or "ipykernel" in sys.modules
        return tqdm(
            total=files,
            desc=_ACTIVITIES[kind],
            unit=" files",
            disable=self._options.no_progress,
            smoothing=0.1,
            delay=2 if kind == "status" else 0,
            leave=not on_screen,
            mininterval=0.1 if on_screen else 10,
        )


def _positions_in(known: Array, wanted: Keys) -> Positions:
    if len(known) == len(wanted) and np.array_equal(known.to_numpy(), wanted):
        return np.arange(len(wanted))  # the usual rerun
    return integers(pc.index_in(pa.array(wanted), known), -1).astype(np.intp)


def _distinct(values: Keys) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + bool(len(values))


def _shares(requests: _Requests, sizes: Numbers, rows: Positions) -> Numbers:
    """Each recording's bytes: an archive's are shared out among the recordings in it."""
    shares = np.nan_to_num(sizes[rows], nan=_BYTES_OF_A_COMMAND)
    if _distinct(requests.paths[rows]) < _distinct(requests.recordings[rows]):
        (_, path), (first, _) = groups(requests.paths[rows]), groups(requests.recordings[rows])
        shares /= np.bincount(path[first])[path]
    return shares
