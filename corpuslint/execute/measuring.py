"""Answering a request for every row: each file is looked at once, and opened only if the cache lacks it."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from tqdm import tqdm

from corpuslint.columns import Keys, Numbers, Positions, conform, integers, is_blank, keys, mask, mix, nullable, numbers, present, with_columns
from corpuslint.execute.batching import plan_batches
from corpuslint.execute.runners import LocalRunner
from corpuslint.execute.tasks import ANSWERS, REQUESTS, Task
from corpuslint.settings.options import Options
from corpuslint.store.cache import KEYS, Cache, measuring_versions
from corpuslint.store.spool import Spool, read_table

_PATHS_IN_TASK = 8192
_ROWS_GATHERED_AT_ONCE = 1 << 18
_ACTIVITIES = {"status": "finding", "decode": "decoding", "header": "headers", "features": "features", "convert": "converting"}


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
            span = (np.nan_to_num(numbers(batch[name]), nan=-1.0) for name in ("start", "end", "length", "channel"))
            units.append(mix(recordings[-1], *span, keys(batch["effects"]), keys(batch["target"])))
        self._starts = np.array(starts[:-1], np.intp)
        self.paths, self.recordings, self.units = map(np.concatenate, (paths, recordings, units))

    def tables(self, batches: list[Positions]) -> Iterator[pa.Table]:
        """The requests of each batch of rows. Many are gathered at once, as each gathering reads the spool."""
        ends = np.cumsum([len(batch) for batch in batches]) // _ROWS_GATHERED_AT_ONCE
        for group in np.split(np.arange(len(batches)), np.flatnonzero(np.diff(ends)) + 1) if batches else ():
            places, tables = zip(*self._spool.gather(self._starts, np.concatenate([batches[i] for i in group])), strict=True)
            gathered, start = pa.concat_tables(tables).take(np.argsort(np.concatenate(places))), 0
            for index in group:
                yield gathered.slice(start, len(batches[index]))
                start += len(batches[index])


class Measurer:
    def __init__(self, runner: LocalRunner, scratch: Path, cache_folder: Path | None, options: Options) -> None:
        self._runner, self._scratch, self._cache_folder, self._options = runner, scratch, cache_folder, options

    def answer(self, kind: str, batches: Iterable[pa.Table]) -> Answers:
        """`batches` have the schema REQUESTS."""
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            folder.chmod(0o755)
            requests = _Requests(folder, batches)
            sizes, stamps, path_faults, fault_index = self._look(requests, folder)
            cache = Cache(self._cache_folder, kind, ANSWERS[kind]) if self._cache_folder and kind != "convert" else None
            tables = [cache.load()] if cache else []
            stamped = mix(requests.units, stamps)
            index = _positions_in(tables[0]["key"].to_numpy(), stamped) if tables else np.full(len(stamped), -1)
            wanted = (requests.recordings != 0) & (fault_index < 0)
            index[~wanted] = -1
            missed = np.flatnonzero(wanted & (index < 0))
            _, first, same_as = np.unique(stamped[missed], return_index=True, return_inverse=True)
            order = np.argsort(first)
            new = missed[first[order]]
            plan = [new[batch] for batch in plan_batches(requests.recordings[new], _shares(requests, sizes, new), self._runner.workers)]
            index[np.concatenate([new[:0], *plan])] = sum(map(len, tables)) + np.arange(len(new))
            index[missed] = index[missed[first]][same_as]

            def keyed(rows: Positions, answers: pa.Table) -> pa.Table:
                table = pa.table([requests.units[rows], stamped[rows], *answers.columns], schema=pa.unify_schemas([KEYS, answers.schema]))
                if cache:
                    cache.add(table.filter(mask(table["cacheable"])))
                return table

            tables += self._run(kind, requests, plan, folder, keyed)
        schema = pa.unify_schemas([KEYS, ANSWERS[kind]])
        index[fault_index >= 0] = sum(map(len, tables)) + fault_index[fault_index >= 0]
        unanswered = {"unit": 0, "key": 0, "cacheable": False, "fault": path_faults["fault"], "detail": path_faults["detail"]}
        table = pa.concat_tables([*tables, conform(schema, len(path_faults), unanswered)]).combine_chunks()
        tables.clear()
        if cache:
            cache.compact(table)
        opened = len(np.unique(requests.recordings[new]))
        cached = len(np.unique(requests.recordings[wanted])) - opened
        return Answers(table.drop_columns(KEYS.names), index, sizes, opened, cached)

    def _look(self, requests: _Requests, folder: Path) -> tuple[Numbers, Keys, pa.Table, Positions]:
        """Each row's file size and a stamp of its size and time; then what is no file, and each row's place in that."""
        distinct, first, path_of_row = np.unique(requests.paths, return_index=True, return_inverse=True)
        rows = np.sort(first[distinct != 0])
        plan = np.split(rows, range(_PATHS_IN_TASK, len(rows), _PATHS_IN_TASK)) if len(rows) else []
        found = self._run("status", requests, plan, folder, lambda _, answers: answers)
        # One row of nulls at the end stands for the rows without a path.
        status = pa.concat_tables([*found, conform(ANSWERS["status"], 1, {})])
        place = np.where(distinct != 0, np.searchsorted(rows, first), len(rows))[path_of_row]
        faulty = present(status["fault"])
        stamps = mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))
        fault_index = np.where(faulty, np.cumsum(faulty) - 1, -1)
        return numbers(status["size"])[place], stamps[place], status.filter(faulty), fault_index[place]

    def _run(
        self, kind: str, requests: _Requests, plan: list[Positions], folder: Path, keep: Callable[[Positions, pa.Table], pa.Table]
    ) -> list[pa.Table]:
        if not plan:
            return []
        asked, answered = Spool(folder, f"{kind}-asked"), Spool(folder, f"{kind}-answered")
        tasks = []
        for number, (rows, table) in enumerate(zip(plan, requests.tables(plan), strict=True)):
            asked.write(number, table.select([name for name in table.column_names if name == "path" or (kind != "status" and not is_blank(table[name]))]))
            files = 1 + int(np.count_nonzero(np.diff(requests.recordings[rows])))
            tasks.append(Task(kind, str(asked.path(number)), str(answered.path(number)), files, self._options.timeout, measuring_versions()))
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
            total=files, desc=_ACTIVITIES[kind], unit=" files", disable=self._options.no_progress, smoothing=0.1,
            delay=2 if kind == "status" else 0, leave=not on_screen, mininterval=0.1 if on_screen else 10,
        )  # fmt: skip


def _positions_in(known: Keys, wanted: Keys) -> Positions:
    if not len(known):
        return np.full(len(wanted), -1)
    return integers(pc.index_in(pa.array(wanted), pa.array(known)), -1).astype(np.intp)


def _shares(requests: _Requests, sizes: Numbers, rows: Positions) -> Numbers:
    """Each recording's bytes: an archive's are shared out among the recordings in it."""
    _, path = np.unique(requests.paths[rows], return_inverse=True)
    _, first = np.unique(requests.recordings[rows], return_index=True)
    return np.nan_to_num(sizes[rows], nan=1e6) / np.bincount(path[first])[path] if len(rows) else sizes[rows]
