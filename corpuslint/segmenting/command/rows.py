"""Sorting the rows that were read: each passes through, is to be cut, or is left out with a reason.

From here on a row's audio is a plain file. Any other is unpacked into one, since a table can name no other.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.findings import drafted, joined_drafts, open_errors, run_rule
from corpuslint.engine.lengths import with_lengths
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.folders.reader import FolderCells
from corpuslint.formats.folders.sidecar import Sidecar
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import parts_of
from corpuslint.formats.timed.format import TimedText
from corpuslint.formats.writers.disk import require_room
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.requests import Pending, audio_requests
from corpuslint.measure.tasks import REQUESTS
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.outputs.names import CONVERTED_AUDIO
from corpuslint.outputs.publish import OutputDir
from corpuslint.outputs.spool import Spool
from corpuslint.pipeline.convert import WAV_HEADER_BYTES, converted_path
from corpuslint.pipeline.measure import measure
from corpuslint.schema.arrays import (
    Array,
    Mask,
    as_text,
    by_name,
    conform,
    map_distinct,
    mask,
    mask_at,
    nulls,
    only,
    present,
    replace_at,
    taken,
)
from corpuslint.schema.facts import LOSSY_CODECS, AudioFacts
from corpuslint.schema.jobs import DECODING
from corpuslint.schema.keys import keys_of
from corpuslint.schema.locations import COMMAND
from corpuslint.schema.urls import has_secrets, openable
from corpuslint.segmenting import Reason
from corpuslint.segmenting.command import UNPACKING

ROWS = pa.schema(
    {
        "name": pa.string(),  # with which the ids of its segments start
        "source": pa.string(),  # the file that holds its text, as the user would name it
        "line": pa.int64(),
        "path": pa.string(),
        "storage": pa.string(),
        "stamp": pa.uint64(),  # of that file's size and time
        "start": pa.float64(),  # null for all of the file. A cue has its own times here, which select nothing
        "end": pa.float64(),
        "channel": pa.int64(),
        "seconds": pa.float64(),  # of its audio. For a cue that is the whole recording
        "is_exact": pa.bool_(),  # whether a header gives that to the sample
        "text": pa.string(),
        "speaker": pa.string(),
        "language": pa.string(),
        "split": pa.string(),
        "cue_of": pa.uint64(),  # the same for all cues of one recording and channel
        "is_cut": pa.bool_(),
        "reason": pa.string(),  # a cue with one may still join the others of its file
        "message": pa.string(),
    }
)
# These say nothing against the corpus.
TRANSLATED, SKIPPED = "translated-text", "skipped-row"
_RULES = (
    "missing-audio", "empty-audio", "unreadable-audio", "truncated-audio", "damaged-shard", "invalid-segment",
    "empty-transcript", SKIPPED,
)  # fmt: skip
_HEADER_SLACK_SECONDS = 0.1


def reason_of(fault: str) -> str:
    """Names the rule of `check` that reports this kind of fault."""
    return "damaged-shard" if fault == "damaged" else f"{fault}-audio"


def measure_lengths(workspace: Workspace, measurer: Measurer) -> None:
    """Reads the headers. Audio whose header gives no length, such as FLAC from a pipe, is decoded."""
    measure(workspace, measurer, [])
    evidence = workspace.evidence
    if any(_lack_lengths(evidence, each).any() for each in evidence.extents):
        requests = [
            Pending(each.rows, partial(_without_lengths, evidence, each)) for each in evidence.extents
        ]
        measurer.answer_each(DECODING, requests, partial(_note_lengths, evidence.measured))


def _lack_lengths(evidence: Evidence, extent: Extent) -> Mask:
    facts = evidence.measured.read(extent.number, ["sample_rate", "samples", "fault"])
    lacking = present(facts["sample_rate"]) & ~present(facts["samples"]) & ~present(facts["fault"])
    return lacking & (not isinstance(all_formats()[evidence.inputs[extent.input].format], TimedText))


def _without_lengths(evidence: Evidence, extent: Extent) -> pa.Table:
    return _only_rows(audio_requests(evidence, extent), _lack_lengths(evidence, extent))


def _only_rows(requests: pa.Table, rows: Mask) -> pa.Table:
    return taken(requests, pa.array(np.arange(len(requests)), mask=~rows))


def _note_lengths(measured: Spool, number: int, answers: dict[str, Array]) -> None:
    is_new, old = present(answers["audio_checked"]), by_name(measured.read(number))
    new = {name: pc.if_else(is_new, answers[name], old[name]) for name in AudioFacts._fields}
    measured.write_answers(number, old | new)


def sort_rows(workspace: Workspace, measurer: Measurer, output: OutputDir) -> Spool:
    rows, to_unpack = workspace.spool("sorted", ROWS), workspace.spool("to-unpack", REQUESTS)
    sizes, folder = dict[str, float](), output.path / CONVERTED_AUDIO
    workspace.each_batch(partial(_sort_batch, rows=rows, to_unpack=to_unpack, folder=folder), sizes.update)
    if sizes:
        output.refuse_links(CONVERTED_AUDIO)
        advice = " Make room, or choose another --output."
        require_room(sum(sizes.values()), output.path, "The unpacked audio", advice)
        pending = [
            Pending(each.rows, partial(to_unpack.read, each.number)) for each in workspace.evidence.extents
        ]
        measurer.answer_each(UNPACKING, pending, partial(_note_unpacking, rows, to_unpack))
    return rows


def _sort_batch(
    workspace: Workspace, extent: Extent, rows: Spool, to_unpack: Spool, folder: Path
) -> dict[str, float]:
    """Returns the bytes of each file that is still to be unpacked."""
    # A duration without an offset selects no span. If it is stale, the text is still that of the whole file.
    batch = with_lengths(workspace.as_measured(extent).changed({"cut": None}))
    is_timed = isinstance(batch.context.format, TimedText)
    problems = joined_drafts(list(filter(None, [workspace.evidence.problems.get(extent.number)])))
    problems = conform(problems.schema, len(problems), by_name(problems) | {"fixed": False})
    columns = _of_cues(batch, problems) if is_timed else _of_rows(batch, problems)
    is_open, seconds = ~present(columns["reason"]), columns["seconds"]
    is_cut = columns["is_cut"] if is_timed else is_open & _is_long(batch)
    is_short = is_open & ~is_cut & (seconds < (batch.options.trainer.min_duration or 0) - 1e-9)
    columns |= {
        "name": _names(batch, is_timed),
        "source": pc.fill_null(batch["file"], batch.input.given),
        "line": batch["line"],
        "path": batch["audio"],
        "storage": batch["storage"],
        "stamp": batch["file_stamp"],
        "channel": only(batch.number("channels") != 1, batch["channel"]),
        "is_exact": ~(batch.equals("codec", *LOSSY_CODECS) | batch.has("effects")),
        "speaker": batch["speaker"],
        "language": batch["language"],
        "split": _splits(batch),
        "is_cut": is_cut,
        "reason": pc.if_else(is_short, Reason.TOO_SHORT.value, columns["reason"]),
    }
    requests = audio_requests(workspace.evidence, extent)
    if is_timed:
        requests = requests.drop_columns(["start", "end"])
    requests, sizes = _plan_unpacking(batch, is_open & ~is_short, requests, columns, folder)
    rows.write_columns(extent.number, extent.rows, columns)
    to_unpack.write(extent.number, requests)
    return sizes


def _is_long(batch: Batch) -> Mask:
    return ~(batch.number("duration") <= (batch.options.trainer.max_duration or 0) + 1e-9)


def _first_errors(drafts: pa.Table, length: int) -> pa.Table:
    """Returns a draft for each row, which is null if it has no error."""
    drafts = drafts.filter(open_errors(drafts) & present(drafts["position"]))
    places = pc.index_in(np.arange(length), drafts["position"].combine_chunks())
    return drafts.select(["rule", "message", "found", "whole_text"]).take(places)


def _of_rows(batch: Batch, problems: pa.Table) -> dict[str, Array]:
    """A row is left out for what `check` would drop it for, in reading it or in opening its audio."""
    found = [drafted(batch, name, each) for name in _RULES for each in run_rule(batch, name)]
    errors = _first_errors(joined_drafts([problems, *found]), len(batch))
    reasons, messages = errors["rule"], errors["message"]
    unopened = pc.binary_join_element_wise(pc.coalesce(batch["audio"], batch["id"]), batch["detail"], ": ")
    is_not_run = batch.has("command") & ~batch.has("sample_rate")
    for rows, reason, message in (
        (~batch.has("transcript"), "missing-transcript", "It has no transcript."),
        (batch.has("translated_into"), TRANSLATED, "Its text is not in the language that is spoken."),
        (batch.has("fault"), "unchecked-audio", unopened),
        (mask(batch["has_more_files"]), "unchecked-audio", "It lists several files. Join them into one."),
        (is_not_run, "unchecked-audio", "Its command was not run. Pass --run-commands if you trust it."),
        (~batch.has("sample_rate"), "missing-audio", "It names no audio."),
    ):
        rows = rows & ~present(reasons)
        reasons, messages = pc.if_else(rows, reason, reasons), pc.if_else(rows, message, messages)
    texts = batch["transcript"]
    if type(batch.context.format) is Sidecar:  # its line breaks tell headings and paragraphs
        written = pc.list_element(batch["cells"], FolderCells._fields.index("written"))
        written = pc.replace_substring_regex(only(_is_long(batch), written), r"\r+\n|\r", "\n")
        texts = pc.coalesce(written, texts)
    is_malformed = mask(pc.equal(reasons, "malformed-row"))
    start, seconds = batch.number("start"), batch.number("duration")
    end = np.where(
        batch.number("end") <= batch.number("recording_duration"), batch.number("end"), start + seconds
    )
    return {
        "text": pc.coalesce(texts, errors["whole_text"], only(is_malformed, errors["found"])),
        "start": start,
        "end": np.where(present(reasons), batch.number("end"), end),
        "seconds": seconds,
        "reason": reasons,
        "message": messages,
    }


def _of_cues(batch: Batch, problems: pa.Table) -> dict[str, Array]:
    """Whatever is wrong with a cue's times, its words count. Decoding will tell the recording's faults."""
    errors = _first_errors(problems, len(batch))
    is_illegible = mask(pc.equal(errors["rule"], "invalid-encoding"))
    return {
        "text": batch["transcript"],
        "start": batch["start"],
        "end": batch["end"],
        "seconds": batch.number("recording_duration"),
        "cue_of": keys_of(len(batch), [batch["file"], batch["id"], batch["channel"]]),
        "is_cut": ~present(errors["rule"]) | (batch.has("transcript") & ~is_illegible),
        "reason": errors["rule"],
        "message": errors["message"],
    }


def _names(batch: Batch, is_timed: bool) -> Array:
    """Names a row after its id or else its file, with whatever tells it from the others of that file."""
    ids = pc.fill_null(batch["id"], "row")
    if not batch.context.format.unique_ids:
        ids = pc.replace_substring_regex(ids, r"^(/|\w+:).*[/\\]|\.\w{2,8}$", "")
        parts = [ids, only(~batch.has("explicit_id") & (batch.number("channels") > 1), batch["channel"])]
        if not is_timed:
            parts.append(milliseconds(batch.number("start")))
        ids = pc.binary_join_element_wise(
            *(each.cast(pa.string()) for each in parts), "-", null_handling="skip"
        )
    return pc.replace_substring_regex(pc.coalesce(batch["explicit_id"], ids), r"^-|[^\pL\pM\pN_.-]+", "_")


def milliseconds(seconds: np.ndarray) -> Array:
    """Pads them, so that ids sort by time."""
    return pc.ascii_lpad(as_text(1000 * seconds), 8, "0")


def _splits(batch: Batch) -> Array | None:
    """States in each row what the input's name, folder or flag said, so that a test set stays one."""
    input = batch.input
    if input.roles_by_split:
        return pc.fill_null(batch["split"], pa.scalar(input.blank_split, pa.string()))
    return parts_of(input, batch["split"]) if input.role else batch["split"]


def _plan_unpacking(
    batch: Batch, among: Mask, requests: pa.Table, columns: dict[str, Array], folder: Path
) -> tuple[pa.Table, dict[str, float]]:
    """Points `columns` at a WAV file for each row that has no plain one, and asks for those that are new."""
    is_packed = batch.has_no_file() | batch.has_no_bytes()
    if has_secrets():  # segments.csv is to hold none
        is_packed |= present(
            map_distinct(batch["audio"], lambda path: path if openable(path) != path else None)
        )
    rows = np.flatnonzero(is_packed & among & batch.has("sample_rate") & batch.has("audio_checked"))
    if not len(rows):
        return conform(REQUESTS, len(batch), {}), {}
    requests = conform(REQUESTS, len(batch), by_name(requests) | {"wav_rate": batch["sample_rate"]})
    targets = [converted_path(folder, request, None) for request in requests.take(rows).to_pylist()]
    paths = replace_at(nulls(len(batch), pa.string()), rows, targets)
    bytes_a_second = 2 * batch.number("sample_rate")[rows]
    sizes = np.nan_to_num(columns["seconds"][rows]) * bytes_a_second
    stored = np.array([os.path.getsize(each) if os.path.isfile(each) else np.nan for each in targets])
    is_new = ~(abs(stored - WAV_HEADER_BYTES - sizes) <= _HEADER_SLACK_SECONDS * bytes_a_second)
    is_new |= batch.equals("storage", COMMAND)[rows] | batch.options.running.no_cache
    is_kept = ~present(paths)
    columns |= {name: only(is_kept, columns[name]) for name in ("storage", "channel", "stamp")}
    columns["path"] = pc.coalesce(paths, batch["audio"])
    if "cue_of" not in columns:
        columns |= {name: np.where(is_kept, columns[name], np.nan) for name in ("start", "end")}
    requests = conform(REQUESTS, len(batch), by_name(requests) | {"wav_path": paths})
    asked = _only_rows(requests, mask_at(len(batch), rows[is_new]))
    return asked, {targets[at]: sizes[at] for at in np.flatnonzero(is_new)}


def _note_unpacking(rows: Spool, to_unpack: Spool, number: int, answers: dict[str, Array]) -> None:
    if (failed := present(answers["fault"])).any():
        table, asked = rows.read(number), to_unpack.read(number)
        changes = {name: pc.if_else(failed, asked[name], table[name]) for name in ("path", "channel")}
        changes |= {
            "is_cut": mask(table["is_cut"]) & ~failed,
            "reason": pc.coalesce(map_distinct(answers["fault"], reason_of), table["reason"]),
            "message": pc.coalesce(answers["detail"], table["message"]),
        }
        rows.write_columns(number, len(table), by_name(table) | changes)
