"""The stage that converts audio for `--fix`, and measures what it wrote."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from corpuslint.engine.batch import Batch, Context
from corpuslint.errors import RunError
from corpuslint.execute.measuring import Measurer
from corpuslint.execute.tasks import REQUESTS
from corpuslint.fixes import as_measured
from corpuslint.fixes.audio import plan_conversions
from corpuslint.fixes.declared import with_true_declarations
from corpuslint.model.arrays import conform, is_blank, only, present, replace_at, with_columns
from corpuslint.stages.measure import AUDIO_REQUEST
from corpuslint.store.evidence import CONVERTED, Evidence, Piece
from corpuslint.store.spool import Spool

_BYTES_BESIDE_SAMPLES = 4096  # a header, and the file system's rounding
_HEADER_BYTES, _ROUNDING_BYTES = 44, 16
_SPARE_BYTES = 16 << 20


class Conversions:
    """Converted files are named after their source and settings, so a later run finds and reuses them."""

    def __init__(self, evidence: Evidence, contexts: list[Context], folder: Path, scratch: Path) -> None:
        self._evidence, self._contexts, self._folder = evidence, contexts, folder
        self._to_convert, self._to_measure = (
            Spool(scratch, "to-convert", REQUESTS),
            Spool(scratch, "to-measure", REQUESTS),
        )
        self._bytes_needed: dict[int, float] = {}
        self._planned = 0

    def run(self, measurer: Measurer) -> None:
        pieces = self._evidence.pieces
        for piece in pieces:
            self._plan(piece)
        if not self._planned:
            return
        self._require_room()
        measurer.answer("convert", (self._to_convert.read(piece.number) for piece in pieces))
        answers = measurer.answer("decode", (self._to_measure.read(piece.number) for piece in pieces))
        for piece in pieces:
            paths = self._to_measure.read(piece.number, ["path"])["path"]
            if not is_blank(paths):
                table = with_columns(answers.of_rows(piece.first_row, piece.rows), {"audio": paths})
                self._evidence.converted.write(piece.number, table.select(CONVERTED.names))

    def _plan(self, piece: Piece) -> None:
        context = self._contexts[piece.source]
        batch = Batch(
            with_true_declarations(Batch(as_measured(self._evidence.table(piece), context), context), []),
            context,
        )
        plan = plan_conversions(batch)
        columns = {field: batch[name] for field, name in AUDIO_REQUEST.items()}
        spans = {name: columns[name] for name in ("start", "end", "length")}
        columns |= {name: only(plan.clips, column) for name, column in spans.items()}
        columns |= {"sample_rate": plan.rates, "first_channel": context.profile.audio.channels == "first"}
        requests = conform(REQUESTS, len(batch), columns)

        rows = np.flatnonzero(plan.rows)
        pairs = zip(requests.take(rows).to_pylist(), batch["audio_hash"].take(rows).to_pylist(), strict=True)
        targets = [self._target(request, _version(request, audio_hash)) for request, audio_hash in pairs]
        seconds = np.where(
            plan.clips,
            batch.number("duration"),
            np.where(
                batch.has("recording_duration"), batch.number("recording_duration"), batch.number("end")
            ),
        )
        is_new = batch.none()
        for row, target, size in zip(
            rows, targets, np.nan_to_num(2 * seconds * plan.rates)[rows], strict=True
        ):
            if not _is_whole(target, size):
                is_new[row] = True
                self._bytes_needed[hash(target)] = size + _BYTES_BESIDE_SAMPLES
        self._planned += len(rows)
        paths = replace_at(pa.nulls(len(batch), pa.string()), rows, targets)
        requests = with_columns(requests, {"target": paths})
        self._to_convert.write(piece.number, requests.take(pa.array(np.arange(len(batch)), mask=~is_new)))
        remeasured = {name: only(present(paths) & ~plan.clips, column) for name, column in spans.items()}
        self._to_measure.write(piece.number, conform(REQUESTS, len(batch), remeasured | {"path": paths}))

    def _target(self, request: dict[str, Any], version: object) -> str:
        digest = xxhash.xxh3_64_hexdigest(json.dumps([request, version]).encode())
        stem = re.sub(r"[^\w.-]", "_", Path(request["path"] or "command").stem)[:48]
        return f"{self._folder}/{digest[:2]}/{stem}-{digest}.wav"

    def _require_room(self) -> None:
        needed, free = sum(self._bytes_needed.values()), shutil.disk_usage(self._folder.parent).free
        if needed and needed + _SPARE_BYTES > free:
            raise RunError(
                f"The converted audio needs {needed / 1e6:,.0f} MB, and the disk of {self._folder.parent} has"
                f" {free / 1e6:,.0f} MB free. Make room, or choose another --output."
            )


def _version(request: dict[str, Any], audio_hash: int | None) -> object:
    """What changes when the source does. A command's output has no size or time, only its samples."""
    if request["path"] is None:
        return audio_hash
    status = os.stat(request["path"])
    return status.st_size, status.st_mtime_ns


def _is_whole(path: str, sample_bytes: float) -> bool:
    """A file of another size was damaged since an earlier run wrote it."""
    return (
        os.path.exists(path) and abs(os.path.getsize(path) - _HEADER_BYTES - sample_bytes) <= _ROUNDING_BYTES
    )
