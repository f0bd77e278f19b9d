"""Answering a request for every row: each file is looked at, and opened only if the cache lacks it.

The work is cut into tasks that keep every core busy to the end.
"""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.measure.requests import (
    STATUS,
    FileStats,
    Pending,
    Requests,
    StatTask,
    keys_of_requests,
    stamps_of,
)
from corpuslint.measure.results import (
    BatchResults,
    CacheEntries,
    Lookup,
    ResultRouter,
    ResultSink,
    SavedResults,
    column_groups,
)
from corpuslint.measure.runner import LocalRunner, progress_bar
from corpuslint.measure.tasks import Done, Task, secrets_of
from corpuslint.measure.versions import job_version
from corpuslint.outputs.spool import Spool
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import Array, Keys, Mask, Numbers, Positions, by_name, from_tuples, is_blank
from corpuslint.schema.facts import Status
from corpuslint.schema.jobs import DECODING, FILE_STATUS, HEADERS, JobKind
from corpuslint.schema.keys import are_first, count_distinct, firsts, keys, mix
from corpuslint.settings.options import Running
from corpuslint.storage import fetched

_MAX_FILES = 1000
_MAX_BYTES = 256 << 20
_MIN_BYTES = 4 << 20  # less is not worth starting another child for
_BYTES_FOR_OPENING = 20_000
_BYTES_OF_A_COMMAND = 1e6
_TASKS_AHEAD = 2  # for each worker, in the work that is left

Batches = Iterable[pa.Table | Pending]  # of the schema REQUESTS
Use = Callable[[int, dict[str, Array]], None]  # gets a batch's number and its answers
_LARGER_FOR_WAV = 4  # such tasks still end within a second, and so keep the progress bar moving


def shares_of(paths: Keys, runs: Keys, sizes: Numbers) -> Numbers:
    """Returns the bytes of each row's run. An archive's are shared out among the runs in it."""
    shares = np.nan_to_num(sizes, nan=_BYTES_OF_A_COMMAND)
    if count_distinct(paths) < count_distinct(runs):
        path, starts_run = firsts(paths), are_first(runs)
        shares /= np.bincount(path[starts_run])[path]
    return shares


def plan_tasks(recordings: Keys, sizes: Numbers, workers: int, scale: int = 1) -> list[Positions]:
    """Splits the positions in `recordings` into tasks, which shrink towards the end.

    A recording is never split. Long ones go first, and the rest keep their order, for a cold disk.
    """

    def share_of(left: float) -> float:
        return min(max(left / (workers * _TASKS_AHEAD), _MIN_BYTES), _MAX_BYTES * scale)

    first = firsts(recordings)
    is_first = first == np.arange(len(first))
    cost = (sizes + _BYTES_FOR_OPENING) * is_first
    is_long = cost > min(share_of(cost.sum()), _MAX_BYTES) / 2
    is_in_order = not is_long.any() and is_first.all()
    rows = first if is_in_order else np.lexsort((first, -(cost * is_long)[first]))
    row_starts = np.flatnonzero(is_first[rows])
    cost_ends = np.cumsum(cost[rows[row_starts]])
    cuts, start = [], 0
    while start < len(cost_ends):
        cuts.append(row_starts[start])
        spent = cost_ends[start - 1] if start else 0
        end = int(np.searchsorted(cost_ends, spent + share_of(cost_ends[-1] - spent), "right"))
        start = min(max(end, start + 1), start + _MAX_FILES * scale)
    return np.split(rows, cuts[1:]) if cuts else []


def with_twins(
    plan: list[Positions], rows: Positions, first_twins: Positions
) -> Callable[[int], tuple[Positions, Positions]]:
    """Maps a task's number to the places among its answers, and the row that each goes to.

    The plan has only the first twin of each of `rows`.
    """
    if np.array_equal(rows, first_twins):
        return lambda number: (np.arange(len(plan[number])), plan[number])
    starts, places = np.cumsum([0, *map(len, plan)]), np.empty(rows[-1] + 1, np.intp)
    places[np.concatenate(plan)] = np.arange(starts[-1])
    order = np.argsort(places[first_twins], kind="stable")
    places, rows = places[first_twins[order]], rows[order]
    cuts = np.searchsorted(places, starts)
    return lambda number: (
        places[cuts[number] : cuts[number + 1]] - starts[number],
        rows[cuts[number] : cuts[number + 1]],
    )


class Opened(NamedTuple):
    opened: int  # how many recordings were
    cached: int  # how many were not, thanks to the cache


class Answers(NamedTuple):
    table: pa.Table
    opened: int


class _Answered(NamedTuple):
    batches: list[BatchResults]
    schemas: list[pa.Schema]
    files: Opened


class Measurer:
    def __init__(
        self, runner: LocalRunner, scratch: Path, cache_folder: Path | None, options: Running
    ) -> None:
        self.runner, self.scratch = runner, scratch
        self.cache_folder, self._options = cache_folder, options
        self._answers_in = cache_folder  # answers that are primed need a cache even under --no-cache
        self.workers = runner.workers
        self._known: dict[int, Status] = {}  # by the key of the path
        self._primed: list[Keys] = [np.empty(0, np.uint64)]  # recordings

    def know(self, path: str, stamp: list[int | None]) -> None:
        """Notes the status of a file that was seen already. Without a version, no other run matches it."""
        self._known[int(keys(pa.array([path]))[0])] = Status(stamp[0], stamp[1] or time.time_ns())

    def prime(self, kind: JobKind, requests: pa.Table, answers: pa.Table) -> None:
        """Takes answers about one known file, so that `answer` need not open it."""
        if not len(requests):
            return
        self._answers_in = self._answers_in or self.scratch / "cache"
        paths, recordings, units = keys_of_requests(requests)
        stamp = stamps_of(from_tuples(STATUS, [self._known[int(paths[0])]]))
        for group in column_groups(kind, self._answers_in).values():
            group.add(by_name(answers) | {"unit": units, "key": mix(units, stamp)})
        self._primed.append(recordings)

    def ask_each(
        self,
        kind: JobKind,
        requests: pa.Table,
        keep: Callable[[int, pa.Table], None],
        plan: list[Positions] | None = None,
    ) -> None:
        """Runs one task for each part of the plan, or else for each request, without the cache."""
        plan = list(np.arange(len(requests))[:, None]) if plan is None else plan
        with self._folder() as folder:
            self._run([kind] * len(plan), map(requests.take, plan), list(map(len, plan)), folder, keep)

    def answer(self, kind: JobKind, batches: Batches) -> Answers:
        """Answers the requests in memory. There must be at least one batch."""
        with self._folder() as folder:
            batches, schemas, files = self._answered(kind, Requests(folder, batches), folder)
            return Answers(
                pa.concat_tables(pa.table(each.columns(schemas)) for each in batches), files.opened
            )

    def answer_each(self, kind: JobKind, batches: Batches, use: Use) -> Opened:
        """Answers a whole corpus. `use` may run on any worker, so it can only write its batch's files."""
        with self._folder() as folder:
            batches, schemas, files = self._answered(kind, Requests(folder, batches), folder)
            self.runner.map_and_merge(partial(_hand_over, use, schemas), batches, lambda _: None, folder)
        return files

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self.scratch, ignore_cleanup_errors=True) as name:
            Path(name).chmod(0o755)  # cluster workers read it
            yield Path(name)

    def _answered(self, kind: JobKind, requests: Requests, folder: Path) -> _Answered:
        statuses, router = self._stat_files(requests, folder), ResultRouter(folder, requests.starts)
        by_probe = column_groups(kind, self._answers_in)
        wanted = (requests.recordings != 0) & ~requests.faulty
        stamped = plain = mix(requests.units, requests.stamps)
        if by_reference := [name for name in kind.probes if all_probes()[name].reads_reference]:
            # The model is no part of the unit, so what a new one says takes the place of the old.
            stamped = mix(plain, requests.texts, requests.models)
        find = Lookup(wanted)
        known = {
            probe: group.look_up(stamped if probe in by_reference else plain, find, router.send)
            for probe, group in by_probe.items()
        }
        del find

        missed = np.flatnonzero(wanted & ~np.logical_and.reduce(list(known.values())))
        first_twins = missed[firsts(stamped[missed])]  # rows that ask the same are answered once
        new = requests.in_stored_order(missed[first_twins == missed])
        plan = self._plan(kind, requests, new)
        narrowed = [_lacking(kind, known, rows) for rows in plan]
        recipients = with_twins(plan, missed, first_twins)

        def sink(number: int) -> ResultSink:
            rows = plan[number]
            usual = requests.units[rows], plain[rows]  # one copy serves all, also in a pickle
            with_reference = (mix(usual[0], requests.texts[rows]), stamped[rows]) if by_reference else usual
            entries = [
                CacheEntries(
                    by_probe[probe], with_reference if probe in by_reference else usual, ~known[probe][rows]
                )
                for probe in (None, *narrowed[number].probes)
            ]
            return ResultSink(folder, entries, *recipients(number), requests.starts)

        def keep(number: int, saved: SavedResults) -> None:
            for probe, file in zip((None, *narrowed[number].probes), saved.files, strict=True):
                by_probe[probe].adopt(file)
            router.add(saved.chunks)

        files = [1 + int(np.count_nonzero(np.diff(requests.recordings[rows]))) for rows in plan]
        self._run(narrowed, requests.tables(plan), files, folder, keep, sink)
        for group in by_probe.values():
            group.close(was_primed=len(self._primed) > 1)
        batches = [BatchResults(at, str(statuses.path(at)), each) for at, each in enumerate(router.for_batch)]
        schemas = [group.schema for group in by_probe.values()]
        return _Answered(batches, schemas, self._counted(requests.recordings, new, wanted))

    def _plan(self, kind: JobKind, requests: Requests, rows: Positions) -> list[Positions]:
        is_light = kind.name in (HEADERS.name, DECODING.name) and not requests.models.any()
        scale = self.runner.scale * (
            _LARGER_FOR_WAV if is_light and requests.wavs >= 0.9 * len(requests.paths) else 1
        )
        shares = shares_of(requests.paths[rows], requests.runs[rows], requests.sizes[rows])
        return [rows[each] for each in plan_tasks(requests.runs[rows], shares, self.workers, scale)]

    def _counted(self, recordings: Keys, new: Positions, wanted: Mask) -> Opened:
        primed = np.concatenate(self._primed)
        primed = primed[np.isin(primed, recordings)] if len(primed) else primed
        opened = count_distinct(np.concatenate([recordings[new], primed]))
        return Opened(opened, count_distinct(recordings[wanted]) - opened)

    def _stat_files(self, requests: Requests, folder: Path) -> Spool:
        runner, statuses, timeout = self.runner, Spool(folder, "status"), self._options.timeout
        stat_task = StatTask(requests.spool, statuses, self._known, timeout, runner.children)
        with self._progress(FILE_STATUS, len(requests.paths)) as bar:

            def merge(stats: FileStats) -> None:
                runner.cross_check(FILE_STATUS, stats.suspects, timeout)
                requests.fill(stats)
                bar.update(len(stats.paths))

            runner.map_and_merge(stat_task, list(enumerate(requests.pending)), merge, folder)
        return statuses

    def _run(
        self,
        kinds: list[JobKind],
        tables: Iterable[pa.Table],
        files: list[int],
        folder: Path,
        keep: Callable[[int, Any], None],
        sink: Callable[[int], ResultSink | None] = lambda number: None,
    ) -> None:
        """Runs one task for each of `tables`. `keep` gets its number and its answers as soon as it ends."""
        if not kinds:
            return
        asked, timeout = Spool(folder, "asked"), self._options.timeout

        def tasks() -> Iterator[Task]:
            for number, (kind, table) in enumerate(zip(kinds, tables, strict=True)):
                used = [name for name in table.column_names[1:] if not is_blank(table[name])]
                asked.write(number, table.select(["path", *used]))
                path, version = str(asked.path(number)), job_version(kind)
                yield Task(kind, path, timeout, version, sink(number), secrets_of(table), fetched.current)

        with self._progress(kinds[0], sum(files)) as bar:

            def done(number: int, result: Done) -> None:
                self.runner.cross_check(kinds[number], result.suspects, timeout)
                keep(number, result.answers)
                bar.update(files[number])

            self.runner.run(tasks(), len(kinds), done)

    def _progress(self, kind: JobKind, files: int) -> contextlib.AbstractContextManager[Any]:
        unit, delay = "shards" if kind.lists_members else kind.unit, 2 if kind == FILE_STATUS else 0
        return progress_bar(files, kind.activity, unit, hidden=self._options.no_progress, delay=delay)


def _hand_over(use: Use, schemas: list[pa.Schema], results: BatchResults) -> None:
    use(results.number, results.columns(schemas))


def _lacking(kind: JobKind, known: dict[str | None, Mask], rows: Positions) -> JobKind:
    """Narrows a job to the probes that the cache lacks for some of these rows."""
    return kind._replace(probes=tuple(name for name in kind.probes if not known[name][rows].all()))
