"""The one function that Dask runs: a table of requests on disk in, a table of answers on disk out."""

import itertools
import os
import socket
import uuid
from collections.abc import Iterable
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import RunError
from corpuslint.execute.children import Children
from corpuslint.execute.supervise import Supervisor
from corpuslint.execute.versions import survey_version
from corpuslint.model.arrays import by_name, from_tuples, is_blank, schema_of
from corpuslint.model.columns import columns_of, joined
from corpuslint.model.facts import Fault
from corpuslint.model.listening import Claim
from corpuslint.model.locations import WHOLE, Conversion, Decoding, Job, Location, Target, View, job_of
from corpuslint.model.shards import Member
from corpuslint.model.surveys import FILE_STATUS, Survey
from corpuslint.probes import all_probes
from corpuslint.store.spool import read_table, write_table

# One row for each view. The rows of one recording are neighbours.
REQUESTS = schema_of(joined(*map(columns_of, (Location, Decoding, View, Target, Claim))))

# On a cluster, each worker process keeps its children from task to task.
_worker_children = Children()


class Task(NamedTuple):
    survey: Survey
    requests: str
    answers: str
    files: int
    timeout: float
    versions: str


def run_task(task: Task, children: Children | None = None) -> None:
    if task.versions != (own := survey_version(task.survey)):
        raise RunError(f"The worker on {socket.gethostname()} has {own}, but this is {task.versions}.")
    if not os.path.exists(task.requests):
        raise RunError(
            f"The worker on {socket.gethostname()} cannot see {task.requests}. Workers must share the output"
            " dir."
        )
    answers = answer(task.survey, read_table(task.requests), task.timeout, children or _worker_children)
    draft = f"{task.answers}.{uuid.uuid4().hex}"  # a cluster may run a task twice
    write_table(draft, answers)
    os.replace(draft, task.answers)


def release_worker_children() -> None:
    _worker_children.release_idle()


def answer(survey: Survey, requests: pa.Table, timeout: float, children: Children) -> pa.Table:
    """One row for each request, or for each member of the one shard that is asked about."""
    probed = joined(*(all_probes()[name].columns() for name in survey.probes))

    def blame(item: Any, why: str) -> list[Any]:
        failed = survey.answer(fault=Fault.UNREADABLE.value, detail=why, cacheable=False)
        answers = [failed + (None,) * len(probed)] * len(job_of(item).views)
        return (
            [[Member(damage=f"It cannot be read: {why}.")], [None], answers]
            if survey.lists_members
            else answers
        )

    supervisor = Supervisor(children, survey, timeout, blame)
    schema = schema_of(columns_of(survey.answer) + probed)
    if survey.lists_members:
        return _of_members(schema, *supervisor.run(_items(requests))[0])
    if survey == FILE_STATUS:
        results = supervisor.run(requests["path"].to_pylist())
    else:
        results = list(itertools.chain.from_iterable(supervisor.run(_items(requests))))
    return from_tuples(schema, results)


def _of_members(schema: pa.Schema, members: list[Any], offsets: list[int], answers: list[Any]) -> pa.Table:
    """The answers are null for a member that was not measured."""
    table = from_tuples(schema_of(columns_of(Member)), members)
    places = pc.index_in(table["offset"], pa.array(offsets, pa.int64()))
    return pa.table(by_name(table) | by_name(from_tuples(schema, answers).take(places)))


def _items(requests: pa.Table) -> list[Any]:
    used = {
        name: requests[name].to_pylist() for name in requests.column_names if not is_blank(requests[name])
    }
    if used.keys() == {"path"}:
        return used["path"]

    def records(record: Any) -> Iterable[Any]:
        if used.keys().isdisjoint(record._fields):
            return itertools.repeat(record(*[None] * len(record._fields)), len(requests))
        return map(record, *(used.get(name, itertools.repeat(None)) for name in record._fields))

    rows = zip(*map(records, (Location, Decoding, View, Target, Claim)), strict=True)
    items: list[Any] = []
    for (location, decoding), group in itertools.groupby(rows, key=lambda row: row[:2]):
        _, _, views, targets, claims = zip(*group, strict=True)
        job = Job(location, decoding, WHOLE if views == WHOLE else views, claims if "model" in used else ())
        items.append(Conversion(job, targets) if "wav_path" in used else job)
    return items
