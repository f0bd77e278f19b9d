"""Answering a request for every row: each file is looked at, and opened only if the cache lacks it."""

import contextlib
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from corpuslint.measure.answers import Delivery, Lookup, column_groups
from corpuslint.measure.filing import Entries, Filed, Filing
from corpuslint.measure.looking import STATUS, Looked, Looker, Pending, keys_of_requests, stamps_of
from corpuslint.measure.planning import plan_tasks, shares_of, with_twins
from corpuslint.measure.progress import progress_bar
from corpuslint.measure.requests import Requests
from corpuslint.measure.runners import LocalRunner
from corpuslint.measure.tasks import Done, Task, secrets_of
from corpuslint.measure.versions import survey_version
from corpuslint.outputs.parcels import Post
from corpuslint.outputs.spool import Spool
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import Array, Keys, Mask, Positions, by_name, from_tuples, is_blank
from corpuslint.schema.facts import Status
from corpuslint.schema.keys import count_distinct, firsts, keys, mix
from corpuslint.schema.surveys import DECODING, FILE_STATUS, HEADERS, Survey
from corpuslint.settings.options import Running

Batches = Iterable[pa.Table | Pending]  # of the schema REQUESTS
Use = Callable[[int, dict[str, Array]], None]  # gets a batch's number and its answers
_LARGER_FOR_WAV = 4  # such tasks still end within a second, and so keep the progress bar moving


class Opened(NamedTuple):
    opened: int  # how many recordings were
    cached: int  # how many were not, thanks to the cache


class Answers(NamedTuple):
    table: pa.Table
    opened: int


class _Answered(NamedTuple):
    deliveries: list[Delivery]
    schemas: list[pa.Schema]
    files: Opened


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
        stamp = stamps_of(from_tuples(STATUS, [self._known[int(paths[0])]]))
        for group in column_groups(survey, self._cache_folder).values():
            group.add(by_name(answers) | {"unit": units, "key": mix(units, stamp)})
        self._primed.append(recordings)

    def ask_each(self, survey: Survey, requests: pa.Table, keep: Callable[[int, pa.Table], None]) -> None:
        """One task for each request, and no cache."""
        with self._folder() as folder:
            count = len(requests)
            self._run(
                [survey] * count, (requests[at : at + 1] for at in range(count)), [1] * count, folder, keep
            )

    def answer(self, survey: Survey, batches: Batches) -> Answers:
        """In memory. There must be a batch."""
        with self._folder() as folder:
            deliveries, schemas, files = self._answered(survey, Requests(folder, batches), folder)
            return Answers(
                pa.concat_tables(pa.table(each.columns(schemas)) for each in deliveries), files.opened
            )

    def answer_each(self, survey: Survey, batches: Batches, use: Use) -> Opened:
        """For a whole corpus. `use` may run on any worker, so it can only write its batch's files."""
        with self._folder() as folder:
            deliveries, schemas, files = self._answered(survey, Requests(folder, batches), folder)
            self._runner.map_and_merge(partial(_deliver, use, schemas), deliveries, lambda _: None, folder)
        return files

    @contextlib.contextmanager
    def _folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(dir=self._scratch, ignore_cleanup_errors=True) as name:
            Path(name).chmod(0o755)  # cluster workers read it
            yield Path(name)

    def _answered(self, survey: Survey, requests: Requests, folder: Path) -> _Answered:
        statuses, post = self._look(requests, folder), Post(folder, requests.starts)
        by_probe = column_groups(survey, self._cache_folder)
        wanted = (requests.recordings != 0) & ~requests.faulty
        stamped = plain = mix(requests.units, requests.stamps)
        if claiming := [name for name in survey.probes if all_probes()[name].reads_claim]:
            # The model is no part of the unit, so what a new one says takes the place of the old.
            stamped = mix(plain, requests.texts, requests.models)
        find = Lookup(wanted)
        known = {
            probe: group.look_up(stamped if probe in claiming else plain, find, post.send)
            for probe, group in by_probe.items()
        }
        del find

        missed = np.flatnonzero(wanted & ~np.logical_and.reduce(list(known.values())))
        first_twins = missed[firsts(stamped[missed])]  # rows that ask the same are answered once
        new = requests.in_stored_order(missed[first_twins == missed])
        plan = self._plan(survey, requests, new)
        narrowed, recipients = (
            [_lacking(survey, known, rows) for rows in plan],
            with_twins(plan, missed, first_twins),
        )

        def filing(number: int) -> Filing:
            rows = plan[number]
            usual = requests.units[rows], plain[rows]  # one copy serves all, also in a pickle
            claimed = (mix(usual[0], requests.texts[rows]), stamped[rows]) if claiming else usual
            entries = [
                Entries(by_probe[probe], claimed if probe in claiming else usual, ~known[probe][rows])
                for probe in (None, *narrowed[number].probes)
            ]
            return Filing(folder, entries, *recipients(number), requests.starts)

        def keep(number: int, filed: Filed) -> None:
            for probe, draft in zip((None, *narrowed[number].probes), filed.drafts, strict=True):
                by_probe[probe].adopt(draft)
            post.add(filed.parcels)

        files = [1 + int(np.count_nonzero(np.diff(requests.recordings[rows]))) for rows in plan]
        self._run(narrowed, requests.tables(plan), files, folder, keep, filing)
        for group in by_probe.values():
            group.close(was_primed=len(self._primed) > 1)
        deliveries = [Delivery(at, str(statuses.path(at)), each) for at, each in enumerate(post.for_batch)]
        schemas = [group.schema for group in by_probe.values()]
        return _Answered(deliveries, schemas, self._counted(requests.recordings, new, wanted))

    def _plan(self, survey: Survey, requests: Requests, rows: Positions) -> list[Positions]:
        is_light = survey.name in (HEADERS.name, DECODING.name) and not requests.models.any()
        scale = self._runner.scale * (
            _LARGER_FOR_WAV if is_light and requests.wavs >= 0.9 * len(requests.paths) else 1
        )
        shares = shares_of(requests.paths[rows], requests.runs[rows], requests.sizes[rows])
        return [rows[each] for each in plan_tasks(requests.runs[rows], shares, self.workers, scale)]

    def _counted(self, recordings: Keys, new: Positions, wanted: Mask) -> Opened:
        primed = np.concatenate(self._primed)
        primed = primed[np.isin(primed, recordings)] if len(primed) else primed
        opened = count_distinct(np.concatenate([recordings[new], primed]))
        return Opened(opened, count_distinct(recordings[wanted]) - opened)

    def _look(self, requests: Requests, folder: Path) -> Spool:
        runner, statuses, timeout = self._runner, Spool(folder, "status"), self._options.timeout
        looker = Looker(requests.spool, statuses, self._known, timeout, runner.children)
        with self._progress(FILE_STATUS, len(requests.paths)) as bar:

            def merge(looked: Looked) -> None:
                runner.cross_check(FILE_STATUS, looked.suspects, timeout)
                requests.fill(looked)
                bar.update(len(looked.paths))

            runner.map_and_merge(looker, list(enumerate(requests.pending)), merge, folder)
        return statuses

    def _run(
        self,
        surveys: list[Survey],
        tables: Iterable[pa.Table],
        files: list[int],
        folder: Path,
        keep: Callable[[int, Any], None],
        filing: Callable[[int], Filing | None] = lambda number: None,
    ) -> None:
        """One task for each of `tables`. `keep` gets its number and its answers as soon as it ends."""
        if not surveys:
            return
        asked, timeout = Spool(folder, "asked"), self._options.timeout

        def tasks() -> Iterator[Task]:
            for number, (survey, table) in enumerate(zip(surveys, tables, strict=True)):
                used = [name for name in table.column_names[1:] if not is_blank(table[name])]
                asked.write(number, table.select(["path", *used]))
                path, version = str(asked.path(number)), survey_version(survey)
                yield Task(survey, path, timeout, version, filing(number), secrets_of(table))

        with self._progress(surveys[0], sum(files)) as bar:

            def done(number: int, result: Done) -> None:
                self._runner.cross_check(surveys[number], result.suspects, timeout)
                keep(number, result.answers)
                bar.update(files[number])

            self._runner.run(tasks(), len(surveys), done)

    def _progress(self, survey: Survey, files: int) -> contextlib.AbstractContextManager[Any]:
        unit, delay = "shards" if survey.lists_members else survey.unit, 2 if survey == FILE_STATUS else 0
        return progress_bar(files, survey.activity, unit, hidden=self._options.no_progress, delay=delay)


def _deliver(use: Use, schemas: list[pa.Schema], delivery: Delivery) -> None:
    use(delivery.number, delivery.columns(schemas))


def _lacking(survey: Survey, known: dict[str | None, Mask], rows: Positions) -> Survey:
    """With only the probes that the cache lacks for some of these rows."""
    return survey._replace(probes=tuple(name for name in survey.probes if not known[name][rows].all()))
