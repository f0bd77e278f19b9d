"""Part of repairing: converting audio for `--fix`, and measuring what was written.

A converted file is named after its source and settings, so a later run finds and reuses it.
"""

import contextlib
import json
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.engine.fixes.audio import SPAN
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import UsageError
from corpuslint.formats.writers.disk import require_room
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.requests import Pending
from corpuslint.measure.tasks import REQUESTS
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.spool import Spool
from corpuslint.pipeline.measure import audio_job_kind
from corpuslint.pipeline.repair import Planned, planned, store_plan
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.schema.arrays import (
    Array,
    Mask,
    by_name,
    conform,
    is_blank,
    nulls,
    only,
    present,
    replace_at,
    schema_of,
    taken,
)
from corpuslint.schema.columns import columns_of
from corpuslint.schema.facts import Converted
from corpuslint.schema.jobs import CONVERTING
from corpuslint.schema.locations import AUDIO_JOB, COMMAND
from corpuslint.storage import files

_BYTES_BESIDE_SAMPLES = 4096  # a header, and the file system's rounding
WAV_HEADER_BYTES, _ROUNDING_BYTES = 44, 16
CONVERTED_NAME = r"[0-9a-f]{2}/[^/]*-[0-9a-f]{16}\.wav"  # as `converted_path` gives it


def convert(
    workspace: Workspace,
    measurer: Measurer,
    folder: Path,
    watcher: Watcher | None = None,
    earlier: Path | None = None,
) -> None:
    """Converts the planned audio. With a `watcher` the check is over, and only the rest is converted.

    `earlier` is a folder that this one will replace. What that holds already is linked.
    """
    sizes: dict[int, float] = {}
    workspace.each_batch(partial(_plan_batch, folder=folder, watcher=watcher, earlier=earlier), sizes.update)
    if not sizes:
        return
    require_room(
        sum(sizes.values()), folder.parent, "The converted audio", " Make room, or choose another --output."
    )
    evidence, outcomes = workspace.evidence, workspace.spool("outcomes", schema_of(columns_of(Converted)))
    to_convert, to_measure = (workspace.spool(name, REQUESTS) for name in ("to-convert", "to-measure"))

    def pending(requests: Spool) -> list[Pending]:
        return [Pending(extent.rows, partial(requests.read, extent.number)) for extent in evidence.extents]

    measurer.answer_each(CONVERTING, pending(to_convert), outcomes.write_answers)
    store = partial(_store, to_measure, outcomes, evidence.converted)
    measurer.answer_each(audio_job_kind("decode"), pending(to_measure), store)


def _store(
    requests: Spool, outcomes: Spool, converted: Spool, number: int, answers: dict[str, Array]
) -> None:
    if not is_blank(paths := requests.read(number, ["path"])["path"]):
        outcome = outcomes.read(number)
        faults = {name: pc.coalesce(outcome[name], answers[name]) for name in ("fault", "detail")}
        columns = answers | faults | {"audio": paths}
        if (earlier := converted.get(number)) is not None:
            new = by_name(conform(earlier.schema, len(earlier), columns))
            columns = {name: pc.if_else(present(paths), new[name], earlier[name]) for name in new}
        converted.write_answers(number, columns)


def _left_to_convert(evidence: Evidence, extent: Extent, start: Planned, watcher: Watcher) -> Mask:
    """Marks the rows still to convert. No command is among them: a stored report is no consent to run one."""
    rows = start.plan.rows & ~start.batch.equals("storage", COMMAND)
    if (earlier := evidence.converted.get(extent.number)) is not None:
        rows &= ~present(earlier["audio"])
    if rows.any() and (path := watcher.changed_audio(evidence, extent, rows)):
        shown = evidence.inputs[extent.input].shown(path)
        raise UsageError(f"{shown} has changed since this report was made. Run the check again.")
    return rows


def _plan_batch(
    workspace: Workspace, extent: Extent, folder: Path, watcher: Watcher | None, earlier: Path | None
) -> dict[int, float]:
    """Writes the batch's requests. Returns, by a hash of each target, the bytes that it still needs."""
    if not workspace.contexts[extent.input].converts_audio:
        for name in ("to-convert", "to-measure"):
            workspace.spool(name, REQUESTS).write_columns(extent.number, extent.rows, {})
        return {}
    start = planned(workspace.as_measured(extent))
    store_plan(workspace, extent, start)
    batch, plan = start.batch, start.plan
    if watcher:
        plan = plan._replace(rows=_left_to_convert(workspace.evidence, extent, start, watcher))
    columns = {field: batch[name] for field, name in AUDIO_JOB.items()}
    columns |= {name: only(plan.clips, batch[name]) for name in SPAN}
    columns |= {"wav_rate": plan.rates, "first_channel": batch.profile.audio.channels == "first"}
    requests = conform(REQUESTS, len(batch), columns)

    rows = np.flatnonzero(plan.rows)
    # The spans of a recording share its converted file, and each has only the hash of its own samples.
    is_shared = ~plan.clips & (batch.has("start") | batch.has("end")) & batch.has("audio")
    hashes = only(~is_shared, batch["audio_hash"]).take(rows)
    pairs = zip(requests.take(rows).to_pylist(), hashes.to_pylist(), strict=True)
    targets = [converted_path(folder, request, audio_hash) for request, audio_hash in pairs]
    of_recording = np.where(
        batch.has("recording_duration"), batch.number("recording_duration"), batch.number("end")
    )
    sample_bytes = np.nan_to_num(
        2 * plan.rates * np.where(plan.clips, batch.number("duration"), of_recording)
    )
    for target, size in zip(targets, sample_bytes[rows], strict=True) if earlier else ():
        if _is_whole(old := f"{earlier}{target.removeprefix(str(folder))}", size):
            with contextlib.suppress(OSError):
                os.makedirs(os.path.dirname(target), exist_ok=True)
                os.link(old, target)
    is_new = batch.none()
    is_new[rows] = [
        not _is_whole(target, size) for target, size in zip(targets, sample_bytes[rows], strict=True)
    ]
    is_new |= plan.rows & is_shared & batch.options.running.no_cache

    paths = replace_at(nulls(len(batch), pa.string()), rows, targets)
    requests = conform(REQUESTS, len(batch), by_name(requests) | {"wav_path": paths})
    workspace.spool("to-convert", REQUESTS).write(
        extent.number, taken(requests, pa.array(np.arange(len(batch)), mask=~is_new))
    )
    remeasured = {name: only(present(paths) & ~plan.clips, batch[name]) for name in SPAN} | {"path": paths}
    workspace.spool("to-measure", REQUESTS).write_columns(extent.number, len(batch), remeasured)
    needed = np.where(is_new, sample_bytes + _BYTES_BESIDE_SAMPLES, 0)[rows]
    return {
        xxhash.xxh3_64_intdigest(target.encode()): size
        for target, size in zip(targets, needed.tolist(), strict=True)
    }


def converted_path(folder: Path, request: dict[str, Any], audio_hash: int | None) -> str:
    """Names a converted file after its source's samples too, since size and time miss some changes."""
    stamp = request["path"] and files.stamp(request["path"])
    stated = {name: value for name, value in request.items() if value is not None}
    digest = xxhash.xxh3_64_hexdigest(json.dumps([stated, stamp, audio_hash], sort_keys=True).encode())
    stem = re.sub(r"[^\w.-]", "_", Path(files.name_of(request["path"] or "command")).stem)[:48]
    return f"{folder}/{digest[:2]}/{stem}-{digest}.wav"


def _is_whole(path: str, sample_bytes: float) -> bool:
    """Tells whether an earlier run's file is whole. One of another size has been damaged since."""
    return (
        os.path.exists(path)
        and abs(os.path.getsize(path) - WAV_HEADER_BYTES - sample_bytes) <= _ROUNDING_BYTES
    )
