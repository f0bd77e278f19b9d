"""Bringing the tables and the evidence of an earlier release up to date, when its report is opened.

The stored files never change. What must be rewritten goes to a temporary folder, once for each process.
"""

import functools
import json
import os
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import RunError, is_disk_full
from corpuslint.outputs.names import ACCEPTED_FILE, EVIDENCE, FINDINGS_FILE, MARKS_FILE, UTTERANCES_FILE
from corpuslint.outputs.schemas import FINDINGS, PRIVATE, UTTERANCES
from corpuslint.outputs.spool import read_table, write_table
from corpuslint.schema.arrays import (
    Array,
    by_name,
    conform,
    flat,
    integers,
    is_blank,
    mask,
    only,
    with_columns,
)
from corpuslint.schema.findings import WARNING
from corpuslint.schema.locations import COMMAND

_OPENER = "opener"
_COLUMN = re.compile(r"\bcolumn (\d+)\b(?! of the line)")
_ABOUT_EQUAL_AUDIO = pa.array(["leaked-audio", "duplicate-audio", "conflicting-transcripts"])

_rewritten: dict[tuple[Any, ...], Path] = {}
_rewriting = threading.Lock()


@functools.cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="corpuslint-", ignore_cleanup_errors=True)


def _once(name: str, source: Path, write: Callable[[Path], object]) -> Path:
    """Gives the path that `write` has filled for this version of `source`."""
    status = source.stat()
    key = name, os.path.realpath(source), status.st_ino, status.st_mtime_ns
    with _rewriting:
        if key not in _rewritten:
            try:
                write(path := Path(tempfile.mkdtemp(dir=_scratch().name), name))
            except OSError as error:
                if not is_disk_full(error):
                    raise
                raise RunError(f"Opening an older report needs room in {tempfile.gettempdir()}.") from error
            _rewritten[key] = path
        return _rewritten[key]


def upgraded_evidence(folder: Path) -> Path:
    """Gives a copy of evidence of version 1, which kept locations as text."""

    def write(copy: Path) -> None:
        shutil.copytree(folder, copy, copy_function=shutil.copyfile)
        copy.chmod(0o755)
        for path in copy.glob("rows-*.arrow"):
            write_table(path, _with_locations(read_table(path)), compressed=True)

    return _once(EVIDENCE, folder / "run.json", write)


def _with_locations(rows: pa.Table) -> pa.Table:
    """Turns each `opener` column, which held JSON, into the columns of a Location and a Decoding."""
    columns: dict[str, Any] = {}
    for name, column in by_name(rows).items():
        if name.endswith(_OPENER) and not is_blank(column):
            fields = [_fields(json.loads(text or "{}")) for text in column.to_pylist()]
            prefix = name.removesuffix(_OPENER)
            columns |= {prefix + field: pa.array([each[field] for each in fields]) for field in fields[0]}
    return with_columns(rows, columns) if columns else rows


def _fields(opener: dict[str, Any]) -> dict[str, Any]:
    raw = zip(
        ("raw_codec", "raw_rate", "raw_channels", "raw_big_endian"),
        opener.get("raw", [None] * 4),
        strict=True,
    )
    return dict(raw) | {
        "storage": COMMAND if "shell" in opener else None,
        "byte_offset": opener.get("offset"),
        "address": opener.get("shell"),
        "address_root": opener.get("cwd"),
        "by_ffmpeg": opener.get("ffmpeg"),
    }


class TablePaths(NamedTuple):
    utterances: Path
    findings: Path
    marks: Path  # the private columns of each finding
    accepted: Path  # the warnings that decisions have settled


def upgraded_tables(folder: Path, dropped: Callable[[], Collection[str]]) -> TablePaths:
    """Gives tables that have every column of today, also where the evidence has been deleted.

    `dropped` names the rules whose warnings --drop made errors.
    """
    utterances, findings = folder / UTTERANCES_FILE, folder / FINDINGS_FILE
    marks, accepted = folder / EVIDENCE / MARKS_FILE, folder / EVIDENCE / ACCEPTED_FILE
    if not marks.is_file():
        marks = _once(MARKS_FILE, findings, lambda path: _write_marks(path, utterances, findings, dropped()))
    if not accepted.is_file():
        accepted = _once(ACCEPTED_FILE, findings, lambda path: _write(path, FINDINGS, ()))
    paths, schemas = (utterances, findings, marks, accepted), (UTTERANCES, FINDINGS, PRIVATE, FINDINGS)
    return TablePaths(*map(_completed, paths, schemas))


def _completed(path: Path, schema: pa.Schema) -> Path:
    """Gives the file with a column of nulls for each that was added later."""
    stored = pq.read_schema(path)
    if not (lacking := [field for field in schema if field.name not in stored.names]):
        return path
    whole = pa.schema([*stored, *lacking], stored.metadata)
    parts = (conform(whole, len(batch), by_name(batch)) for batch in pq.ParquetFile(path).iter_batches())
    return _once(path.name, path, lambda copy: _write(copy, whole, parts))


def _write(path: Path, schema: pa.Schema, parts: Iterable[pa.Table]) -> None:
    with pq.ParquetWriter(path, schema) as writer:
        for part in parts:
            writer.write_table(part)


def _write_marks(path: Path, utterances: Path, findings: Path, dropped: Collection[str]) -> None:
    """Works the private columns out from the public ones, as far as they tell."""
    hashes = flat(pq.ParquetFile(utterances).read(["audio_hash"])["audio_hash"])
    first = pc.index_in(hashes, hashes, skip_nulls=True)
    last = pc.subtract(len(hashes) - 1, pc.index_in(hashes, hashes[::-1], skip_nulls=True))

    def private(found: pa.RecordBatch) -> pa.Table:
        messages = only(~mask(found["fixed"]), found["message"]).to_pylist()
        rows: Array = only(mask(pc.is_in(found["rule"], _ABOUT_EQUAL_AUDIO)), found["row"])
        other = pc.if_else(pc.equal(first.take(rows), rows), last.take(rows), first.take(rows))
        is_dropped = pc.is_in(found["rule"], pa.array(dropped, pa.string()))
        columns = {
            "marks": [list(map(int, _COLUMN.findall(each or ""))) for each in messages],
            "partner": only(integers(other) != integers(rows), other),
            "acceptable": pc.or_(pc.equal(found["severity"], WARNING), is_dropped),
        }
        return conform(PRIVATE, len(found), columns)

    _write(path, PRIVATE, map(private, pq.ParquetFile(findings).iter_batches()))
