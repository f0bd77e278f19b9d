"""The one function that Dask runs: a batch of requests on disk in, a table of answers on disk out."""

import itertools
import os
import socket
import uuid
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.errors import RunError
from corpuslint.execute.children import Children
from corpuslint.execute.supervise import Supervisor, job_of
from corpuslint.model.arrays import from_tuples, is_blank
from corpuslint.model.facts import WHOLE, Conversion, Fault, Features, Job, Measurement, Target, View
from corpuslint.model.schema import FEATURES, MEASUREMENTS, STATUS
from corpuslint.store.cache import measuring_versions
from corpuslint.store.spool import read_table, write_table

_TEXT, _NUMBER = pa.string(), pa.float64()
# Rows of one recording are neighbours. The last three columns are for conversions.
REQUESTS = pa.schema(
    {
        "path": _TEXT,
        "opener": _TEXT,
        "start": _NUMBER,
        "end": _NUMBER,
        "length": _NUMBER,
        "channel": pa.int64(),
        "effects": _TEXT,
        "target": _TEXT,
        "sample_rate": pa.int64(),
        "first_channel": pa.bool_(),
    }
)
ANSWERS = {
    "status": STATUS,
    "header": MEASUREMENTS,
    "decode": MEASUREMENTS,
    "features": FEATURES,
    "convert": pa.schema({"detail": _TEXT}),
}

# On a cluster, each worker process keeps its children from task to task.
_worker_children = Children()


class Task(NamedTuple):
    kind: str
    requests: str
    answers: str
    files: int
    timeout: float
    versions: str


def run_task(task: Task, children: Children | None = None) -> None:
    if task.versions != measuring_versions():
        raise RunError(
            f"The worker on {socket.gethostname()} has {measuring_versions()}, but this is {task.versions}."
        )
    if not os.path.exists(task.requests):
        raise RunError(
            f"The worker on {socket.gethostname()} cannot see {task.requests}. Workers must share the output"
            " dir."
        )
    answers = answer(task.kind, read_table(task.requests), task.timeout, children or _worker_children)
    draft = f"{task.answers}.{uuid.uuid4().hex}"  # a cluster may run a task twice
    write_table(draft, answers)
    os.replace(draft, task.answers)


def release_worker_children() -> None:
    _worker_children.release_idle()


def answer(kind: str, requests: pa.Table, timeout: float, children: Children) -> pa.Table:
    """One row for each request."""

    def blame(item: Any, why: str) -> list[Any]:
        failed = {"fault": Fault.UNREADABLE.value, "detail": why, "cacheable": False}
        result = why if kind == "convert" else (Features if kind == "features" else Measurement)(**failed)  # type: ignore[arg-type]
        return [result] * len(job_of(item).views)

    items = requests["path"].to_pylist() if kind == "status" else _items(requests)
    results = Supervisor(children, kind, timeout, blame).run(items)
    if kind != "status":
        results = list(itertools.chain.from_iterable(results))
    return from_tuples(ANSWERS[kind], [(result,) for result in results] if kind == "convert" else results)


def _items(requests: pa.Table) -> list[Any]:
    used = {
        name: requests[name].to_pylist() for name in requests.column_names if not is_blank(requests[name])
    }
    if used.keys() & set(REQUESTS.names) == {"path"}:
        return used["path"]
    rows = zip(
        *(used.get(name, itertools.repeat(None, len(requests))) for name in REQUESTS.names), strict=True
    )
    items: list[Any] = []
    for (path, opener), grouped in itertools.groupby(rows, key=lambda row: row[:2]):
        group = list(grouped)
        views = tuple(View(*row[2:7]) for row in group)
        job = Job(path or "", opener, WHOLE if views == WHOLE else views)
        items.append(Conversion(job, tuple(Target(*row[7:]) for row in group)) if "target" in used else job)
    return items
