"""Answering a request for every row: each file is looked at once, and opened only if the cache lacks it."""

import contextlib
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from corpuslint.execute.answers import Answers, ColumnGroup, column_groups
from corpuslint.execute.planning import plan_tasks
from corpuslint.execute.requests import Requests
from corpuslint.execute.runners import LocalRunner
from corpuslint.execute.tasks import Task
from corpuslint.execute.versions import survey_version
from corpuslint.model.arrays import (
    Keys,
    Mask,
    Numbers,
    Positions,
    by_name,
    conform,
    groups,
    integers,
    is_blank,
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
from corpuslint.settings.options import Running
from corpuslint.store.spool import Spool, read_table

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

    def answer(self, survey: Survey, batches: Iterable[pa.Table]) -> Answers:
        """`batches` have the schema REQUESTS."""
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            folder = Path(name)
            folder.chmod(0o755)  # cluster workers read it
            requests = Requests(folder, batches)
            files = self._look(requests, folder)
            by_probe = column_groups(survey, self._cache_folder)
            stamped = mix(requests.units, files.stamps)
            wanted = (requests.recordings != 0) & ~files.faulty
            for group in by_probe.values():
                group.look_up(stamped, wanted, like=by_probe[None])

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
                columns = by_name(answers) | {
                    "unit": pa.array(requests.units[rows]),
                    "key": pa.array(stamped[rows]),
                }
                for probe, group in by_probe.items():
                    if probe is None or probe in narrowed[number].probes:
                        group.add(rows, columns)
                    else:
                        group.index[rows[present(answers["fault"])]] = -1

            self._run(narrowed, requests, plan, folder, keep)
        unanswered = {"unit": 0, "key": 0, "cacheable": False} | by_name(files.faults)
        by_probe[None].add(np.flatnonzero(files.faulty), unanswered)
        for group in by_probe.values():
            group.index[missed] = group.index[missed[first]][same_as]
            group.close()
        opened = _distinct(requests.recordings[new])
        return Answers(
            list(by_probe.values()), files.sizes, opened, _distinct(requests.recordings[wanted]) - opened
        )

    def _look(self, requests: Requests, folder: Path) -> _Files:
        first, path_of_row = groups(requests.paths)
        has_path = requests.paths[first] != 0
        rows = first[has_path]
        plan = np.split(rows, range(_PATHS_IN_TASK, len(rows), _PATHS_IN_TASK)) if len(rows) else []
        # One row of nulls at the end stands for the rows without a path.
        found = [conform(schema_of(columns_of(Status)), 1, {})] * (len(plan) + 1)
        self._run([FILE_STATUS] * len(plan), requests, plan, folder, found.__setitem__)
        status = pa.concat_tables(found)
        place = np.where(has_path, np.cumsum(has_path) - 1, len(rows))[path_of_row]
        faulty = present(status["fault"])[place]
        stamps = mix(integers(status["size"]).view(np.uint64), integers(status["modified_ns"]))
        faults = status.select(["fault", "detail"]).take(place[faulty])
        return _Files(numbers(status["size"])[place], stamps[place], faulty, faults)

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
        on_screen = sys.stderr.isatty() or "ipykernel" in sys.modules
        return tqdm(
            total=files,
            desc=survey.activity,
            unit=" files",
            disable=self._options.no_progress,
            smoothing=0.1,
            delay=2 if survey == FILE_STATUS else 0,
            leave=not on_screen,
            mininterval=0.1 if on_screen else 10,
        )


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
