"""What the inputs are called in an export, and which of them are the splits of one corpus."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from copy import deepcopy
from typing import NamedTuple

import pyarrow as pa

from corpuslint.engine.workspace import Workspace
from corpuslint.formats.paths import route_in
from corpuslint.formats.registry import read_input
from corpuslint.formats.roles import split_name
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.spool import Spool
from corpuslint.pipeline.urls import guarded
from corpuslint.schema.urls import is_url, without_query
from corpuslint.settings.options import Reading


class Sources(NamedTuple):
    names: list[str]  # of each input, for the column `source`
    corpus: list[int]  # of each input
    corpora: list[str]  # their names


def sources_of(evidence: Evidence) -> Sources:
    given = [input.given for input in evidence.inputs]
    names = _names(evidence)
    members: dict[tuple[str, ...], list[int]] = {}
    for number, each in enumerate(given):
        members.setdefault(tuple(_without_splits(each)), []).append(number)
    corpus = {number: at for at, inputs in enumerate(members.values()) for number in inputs}
    corpora = [
        os.path.commonpath([names[each].lstrip("/") for each in inputs]) or names[inputs[0]]
        for inputs in members.values()
    ]
    return Sources(names, [corpus[number] for number in range(len(given))], corpora)


def _names(evidence: Evidence) -> list[str]:
    """A dataset gets passed on, so of a path from elsewhere it keeps only an end that tells it apart."""
    routes, depths = [], []
    for input in evidence.inputs:
        path = without_query(input.given) if is_url(input.given) else os.path.normpath(input.given)
        path = path.removeprefix(f"{evidence.working_directory}/") if evidence.working_directory else path
        routes.append(path.strip("/").split("/"))
        from_named_folder = len(route_in(input.folder, input.path) or ()) + 1
        depths.append(max(2, from_named_folder) if os.path.isabs(path) or is_url(path) else len(routes[-1]))
    while True:
        names = ["/".join(route[-depth:]) for route, depth in zip(routes, depths, strict=True)]
        uses = Counter(names)
        alike = [at for at, name in enumerate(names) if uses[name] > 1 and depths[at] < len(routes[at])]
        if not alike:
            return names
        for at in alike:
            depths[at] += 1


def _without_splits(given: str) -> Iterator[str]:
    for name in os.path.normpath(given).split("/"):
        words = re.findall(r"[^\W\d_]+|\d+", name)
        if split_name(name):
            words = [
                each for each in words if not (split_name(each) or re.fullmatch(r"\d+|clean|other", each))
            ]
        yield from words


def read_other_columns(workspace: Workspace, reading: Reading) -> Spool:
    """Reads those inputs again whose other columns the check skipped. Each batch gets its `record`."""
    records = workspace.spool("records", pa.schema({"record": pa.string()}))
    for number, context in enumerate(workspace.contexts):
        if not context.format.skips_other_columns or context.options.reading.to:
            continue
        again, waiting = deepcopy(context.input), pa.array([], pa.string())
        batches = (guarded(each, again, reading).rows["record"] for each in read_input(again, reading))
        for extent in (each for each in workspace.evidence.extents if each.input == number):
            while len(waiting) < extent.rows:
                waiting = pa.concat_arrays([waiting, *next(batches).chunks])
            records.write_columns(extent.number, extent.rows, {"record": waiting[: extent.rows]})
            waiting = waiting[extent.rows :]
        context.input.uncarried = again.uncarried
    return records
