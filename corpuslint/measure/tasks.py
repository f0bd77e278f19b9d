"""The task that decodes: a table of requests on disk in, and their answers out."""

import functools
import itertools
import operator
import os
import socket
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import RunError
from corpuslint.measure.children import Children
from corpuslint.measure.results import ResultSink, SavedResults
from corpuslint.measure.supervise import Supervisor
from corpuslint.measure.versions import job_version
from corpuslint.outputs.spool import read_table
from corpuslint.probes import all_probes
from corpuslint.schema.arrays import (
    by_name,
    conform,
    from_tuples,
    is_blank,
    map_distinct,
    mask,
    present,
    schema_of,
    taken,
    with_columns,
)
from corpuslint.schema.columns import columns_of, joined
from corpuslint.schema.facts import Fault, Member
from corpuslint.schema.jobs import CONVERTING, FILE_STATUS, ColumnAnswers, JobKind
from corpuslint.schema.locations import (
    WHOLE,
    Conversion,
    Decoding,
    Job,
    Location,
    Reference,
    Target,
    View,
    job_of,
)
from corpuslint.schema.urls import SCHEME, Secrets, has_secrets, openable, using_secrets
from corpuslint.storage.fetched import Fetched
from corpuslint.storage.files import Known

# One row for each view. The rows of one recording are neighbours.
REQUESTS = schema_of(joined(*map(columns_of, (Location, Decoding, View, Target, Reference))))
SIZE = "size"  # a further column, once the files have been looked at

_CROSS_CHECKS = 3


class Task(NamedTuple):
    kind: JobKind
    requests: str
    timeout: float
    versions: str
    sink: ResultSink | None  # without one, the answers come back as they are
    secrets: Secrets  # of its URLs. A file would keep them after a killed run
    kept: Fetched = Fetched()


class Done(NamedTuple):
    answers: SavedResults | pa.Table
    suspects: pa.Table | None


def run_task(task: Task, children: Children) -> Done:
    if task.versions != (own := job_version(task.kind)):
        raise RunError(f"The worker on {socket.gethostname()} has {own}, but this is {task.versions}.")
    require_shared(task.requests)
    requests = read_table(task.requests)
    with using_secrets(task.secrets):
        answers = answer(task.kind, requests, task.timeout, children, task.kept)
    is_harmless = task.kind != CONVERTING and not task.kind.lists_members  # to try again elsewhere
    return Done(
        task.sink.save(answers) if task.sink else answers,
        suspects(requests, answers) if is_harmless else None,
    )


def require_shared(path: str) -> None:
    if not os.path.exists(path):
        raise RunError(
            f"The worker on {socket.gethostname()} cannot see {path}. Workers must share the output dir."
        )


def secrets_of(requests: pa.Table) -> Secrets:
    paths = pc.unique(requests["path"]).drop_null().to_pylist() if has_secrets() else ()
    return {path: openable(path) for path in paths if openable(path) != path}


def _with_secrets(requests: pa.Table) -> pa.Table:
    if not has_secrets():
        return requests
    return with_columns(requests, {"path": map_distinct(requests["path"], openable)})


def _sizes_of_urls(requests: pa.Table) -> dict[str, int]:
    if SIZE not in requests.column_names or pc.all(pc.starts_with(requests["path"], "/")).as_py():
        return {}
    urls = requests.filter(pc.match_substring_regex(requests["path"], SCHEME))
    return dict(zip(urls["path"].to_pylist(), urls[SIZE].to_pylist(), strict=True))


def suspects(requests: pa.Table, answers: pa.Table) -> pa.Table | None:
    """Picks a few of the requests whose faults may be the worker's own."""
    suspect = present(answers["fault"]) & present(requests["path"])
    if "cacheable" in answers.column_names:
        suspect &= ~mask(answers["cacheable"])
    rows = np.flatnonzero(suspect)
    return requests.take(rows[:: -(-len(rows) // _CROSS_CHECKS)]) if len(rows) else None


def answer_schema(kind: JobKind) -> pa.Schema:
    probed = joined(*(all_probes()[name].columns() for name in kind.probes))
    return schema_of(columns_of(kind.answer) + probed)


def answer(
    kind: JobKind, requests: pa.Table, timeout: float, children: Children, kept: Fetched | None = None
) -> pa.Table:
    """Returns one row for each request, or for each member of the one shard that is asked about."""
    schema, requests = answer_schema(kind), _with_secrets(requests)

    def blame(item: Any, why: str) -> list[Any]:
        failed = kind.answer(fault=Fault.UNREADABLE.value, detail=why, cacheable=False)
        answers = [failed + (None,) * (len(schema) - len(failed))] * len(job_of(item).views)
        return (
            [[Member(damage=f"It cannot be read: {why}.")], [None], [answers]]
            if kind.lists_members
            else answers
        )

    supervisor = Supervisor(
        children, kind, timeout, blame, Known(_sizes_of_urls(requests), kept or Fetched())
    )
    if kind.lists_members:
        return _of_members(schema, *supervisor.run(_items(requests))[0])
    if kind == FILE_STATUS:
        return from_tuples(schema, supervisor.run(requests["path"].to_pylist()))
    return table_of(schema, supervisor.run(_items(requests)))


def table_of(schema: pa.Schema, results: list[Any]) -> pa.Table:
    """Builds a table from what a worker gives for each item."""
    singles: list[Any] = []
    column_answers: dict[int, ColumnAnswers] = {}
    sources: list[int] = []  # for each row: the identity of its ColumnAnswers, or 0
    for result in results:
        if type(result) is ColumnAnswers:
            column_answers[id(result)] = result
            sources.append(id(result))
        else:
            singles += result
            sources += [0] * len(result)
    if not column_answers:
        return from_tuples(schema, singles)
    tables = [
        conform(schema, length, dict(zip(schema.names, columns, strict=True)))
        for _, (length, columns) in sorted(column_answers.items())
    ]
    by_source = pa.concat_tables([from_tuples(schema, singles), *tables]).combine_chunks()
    order = np.argsort(sources, kind="stable")
    return taken(by_source, np.argsort(order)) if (np.diff(order) < 0).any() else by_source


def _of_members(schema: pa.Schema, members: list[Any], offsets: list[int], answers: list[Any]) -> pa.Table:
    """Joins a shard's members to their answers, which are null for a member that was not measured."""
    table = from_tuples(schema_of(columns_of(Member)), members)
    places = pc.index_in(table["offset"], pa.array(offsets, pa.int64()))
    return pa.table(by_name(table) | by_name(table_of(schema, answers).take(places)))


def _items(requests: pa.Table) -> list[Any]:
    names = (name for name in requests.column_names if name != SIZE)
    used = {name: requests[name].to_pylist() for name in names if not is_blank(requests[name])}
    if used.keys() == {"path"}:
        return used["path"]

    def records(record: Any) -> Iterable[Any]:
        if used.keys().isdisjoint(record._fields):
            return itertools.repeat(record(*[None] * len(record._fields)), len(requests))
        # Equal records are one object, which is pickled once.
        make = record if record is Location else functools.cache(record)
        return map(make, *(used.get(name, itertools.repeat(None)) for name in record._fields))

    rows = zip(*map(records, (Location, Decoding, View, Target, Reference)), strict=True)
    items: list[Any] = []
    for (location, decoding), group in itertools.groupby(rows, key=operator.itemgetter(0, 1)):
        _, _, views, targets, references = zip(*group, strict=True)
        job = Job(
            location, decoding, WHOLE if views == WHOLE else views, references if "model" in used else ()
        )
        items.append(Conversion(job, targets) if "wav_path" in used else job)
    return items
