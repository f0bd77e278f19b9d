"""Answering a request for every row: each file is looked at once, and opened only if the cache lacks it."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.execute.answers import Answers, ColumnGroup, column_groups
from corpuslint.execute.planning import plan_tasks
from corpuslint.execute.progress import progress_bar
from corpuslint.execute.requests import Requests, keys_of_requests
from corpuslint.execute.runners import LocalRunner
from corpuslint.execute.tasks import Task
from corpuslint.execute.versions import survey_version
from corpuslint.model.arrays import (
    Keys,
    Mask,
    Numbers,
    Positions,
    by_name,
    from_tuples,
    groups,
    integers,
    is_blank,
    keys,
    map_distinct,
    mix,
    numbers,
    present,
    schema_of,
    with_columns,
)
from corpuslint.model.columns import columns_of
from corpuslint.model.facts import Status
from corpuslint.model.surveys import FILE_STATUS, Survey
from corpuslint.model.urls import has_secrets, openable
from corpuslint.probes import all_probes
from corpuslint.settings.options import Running
from corpuslint.store.spool import Spool, read_table

_STATUS = schema_of(columns_of(Status))
_PATHS_IN_TASK = 8192
_BYTES_OF_A_COMMAND = 1e6


class _Files(NamedTuple):
    """What `stat` says of each row's path."""

    sizes: Numbers
    stamps: Keys  # of size and time
    faulty: Mask  # the path is no file
    faults: pa.Table  # for each of those rows


class Measurer:
    def __init__(
        self, runner: LocalRunner, scratch: Path, cache_folder: Path | None, options: Running
    ) -> None:
        self._runner, self._scratch = runner, scratch
        self._cache_folder, self._options = cache_folder, options
        self.workers = runner.workers
        self._known: dict[int, Status] = {}  # by the key of the path
        self._primed: list[Keys] = [np.empty(0, np.uint64)]  # recordings

    def know(self, path: str, stamp: list[int | None]) -> None:
        """Of a file that was looked at already. Without a version, it is not the same in any other run."""
        self._known[int(keys(pa.array([path]))[0])] = Status(stamp[0], stamp[1] or time.time_ns())

    def prime(self, survey: Survey, requests: pa.Table, answers: pa.Table) -> None:
        """Takes answers about one known file, so that `answer` need not open it."""
        if not len(requests):
            return
        self._cache_folder = self._cache_folder or self._scratch / "cache"
        paths, recordings, units = keys_of_requests(requests)
        stamp = _stamps(from_tuples(_STATUS, [self._known[int(paths[0])]]))
        for group in column_groups(survey, self._cache_folder).values():
            group.prime(by_name(answers) | {"unit": pa.array(units), "key": pa.array(mix(units, stamp))})
        self._primed.append(recordings)

    def ask_each(self, survey: Survey, requests: pa.Table, keep: Callable[[int, pa.Table], None]) -> None:
        """One task for each request, and no cache."""
        with self._folder() as folder:
            plan = list(np.arange(len(requests))[:, None])
            self._run([survey] * len(plan), Requests(folder, [requests]), plan, folder, keep)

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            Path(name).chmod(0o755)  # cluster workers read it
            yield Path(name)

    def answer(self, survey: Survey, batches: Iterable[pa.Table]) -> Answers:
        """`batches` have the schema REQUESTS."""
        with self._folder() as folder:
            requests = Requests(folder, batches)
            files = self._look(requests, folder)
            by_probe = column_groups(survey, self._cache_folder)
            stamped = mix(requests.units, files.stamps)
            wanted = (requests.recordings != 0) & ~files.faulty
            identities = dict.fromkeys(by_probe, (requests.units, stamped))
            for name in (name for name in survey.probes if all_probes()[name].reads_claim):
                # The model is no part of the unit, so what a new one says takes the place of the old.
                finest = mix(requests.units, files.stamps, requests.texts, requests.models)
                identities[name], stamped = (mix(requests.units, requests.texts), finest), finest
            for probe, group in by_probe.items():
                group.look_up(identities[probe][1], wanted, like=by_probe[None])

            missed = np.flatnonzero(
                wanted & np.logical_or.reduce([group.index < 0 for group in by_probe.values()])
            )
            first, same_as = groups(stamped[missed])
            new = requests.in_stored_order(missed[first])
            shares = _shares(requests, files.sizes, new)
            plan = [new[rows] for rows in plan_tasks(requests.runs[new], shares, self._runner.workers)]
            narrowed = [_for_lacking_probes(survey, by_probe, rows) for rows in plan]

            def keep(number: int, answers: pa.Table) -> None:
                rows = plan[number]
                for probe, group in by_probe.items():
                    if probe is None or probe in narrowed[number].probes:
                        unit, key = (pa.array(each[rows]) for each in identities[probe])
                        group.add(rows, by_name(answers) | {"unit": unit, "key": key})
                    else:
                        group.index[rows[present(answers["fault"])]] = -1

            self._run(narrowed, requests, plan, folder, keep)
        unanswered = {"unit": 0, "key": 0, "cacheable": False} | by_name(files.faults)
        by_probe[None].add(np.flatnonzero(files.faulty), unanswered)
        for group in by_probe.values():
            group.index[missed] = group.index[missed[first]][same_as]
            group.close()
        primed = np.concatenate(self._primed)
        primed = primed[np.isin(primed, requests.recordings)] if len(primed) else primed
        opened = _distinct(np.concatenate([requests.recordings[new], primed]))
        return Answers(
            list(by_probe.values()), files.sizes, opened, _distinct(requests.recordings[wanted]) - opened
        )

    def _look(self, requests: Requests, folder: Path) -> _Files:
        first, path_of_row = groups(requests.paths)
        known = integers(pc.index_in(requests.paths[first], pa.array(self._known, pa.uint64())), -1)
        has_path = (requests.paths[first] != 0) & (known < 0)
        rows = first[has_path]
        plan = np.split(rows, range(_PATHS_IN_TASK, len(rows), _PATHS_IN_TASK)) if len(rows) else []
        # After those asked about come a row of nulls, for the rows without a path, and those known.
        found = [from_tuples(_STATUS, [Status(), *self._known.values()])] * (len(plan) + 1)
        self._run([FILE_STATUS] * len(plan), requests, plan, folder, found.__setitem__)
        status = pa.concat_tables(found)
        place = np.where(has_path, np.cumsum(has_path) - 1, len(rows) + 1 + known)[path_of_row]
        faulty = present(status["fault"])[place]
        faults = status.select(["fault", "detail"]).take(place[faulty])
        return _Files(numbers(status["size"])[place], _stamps(status)[place], faulty, faults)

    def _run(
        self,
        surveys: list[Survey],
        requests: Requests,
        plan: list[Positions],
        folder: Path,
        keep: Callable[[int, pa.Table], None],
    ) -> None:
        """One task for each of `plan`. `keep` gets its number and its answers as soon as it ends."""
        if not plan:
            return
        asked, answered = (Spool(folder, f"{surveys[0].name}-{side}") for side in ("asked", "answered"))
        tasks = []
        for number, (survey, rows, table) in enumerate(
            zip(surveys, plan, requests.tables(plan), strict=True)
        ):
            used = (
                []
                if survey == FILE_STATUS
                else [name for name in table.column_names[1:] if not is_blank(table[name])]
            )
            asked.write(number, _with_secrets(table.select(["path", *used])))
            files = 1 + int(np.count_nonzero(np.diff(requests.recordings[rows])))
            paths = str(asked.path(number)), str(answered.path(number))
            tasks.append(Task(survey, *paths, files, self._options.timeout, survey_version(survey)))
        with self._progress(surveys[0], sum(task.files for task in tasks)) as bar:

            def done(number: int) -> None:
                keep(number, read_table(tasks[number].answers))
                bar.update(tasks[number].files)

            self._runner.run(tasks, done)

    def _progress(self, survey: Survey, files: int) -> contextlib.AbstractContextManager[Any]:
        unit, delay = "shards" if survey.lists_members else survey.unit, 2 if survey == FILE_STATUS else 0
        return progress_bar(files, survey.activity, unit, hidden=self._options.no_progress, delay=delay)


def _stamps(status: pa.Table) -> Keys:
    return mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))


def _with_secrets(requests: pa.Table) -> pa.Table:
    if not has_secrets():
        return requests
    return with_columns(requests, {"path": map_distinct(requests["path"], openable)})


def _for_lacking_probes(survey: Survey, by_probe: dict[str | None, ColumnGroup], rows: Positions) -> Survey:
    return survey._replace(
        probes=tuple(name for name in survey.probes if (by_probe[name].index[rows] < 0).any())
    )


def _distinct(values: Keys) -> int:
    return int(np.count_nonzero(np.diff(np.sort(values)))) + bool(len(values))


def _shares(requests: Requests, sizes: Numbers, rows: Positions) -> Numbers:
    """The bytes of each row's run: an archive's are shared out among the runs in it."""
    shares = np.nan_to_num(sizes[rows], nan=_BYTES_OF_A_COMMAND)
    if _distinct(requests.paths[rows]) < _distinct(requests.runs[rows]):
        (_, path), (first, _) = groups(requests.paths[rows]), groups(requests.runs[rows])
        shares /= np.bincount(path[first])[path]
    return shares
