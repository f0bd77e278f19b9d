"""Writing segments.csv and left-out.csv, in the order of the inputs' rows."""

import codecs
import math
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.workspace import Workspace
from corpuslint.formats.paths import relative_to
from corpuslint.formats.reading import Input
from corpuslint.formats.writers.base import as_lines, csv_quoted
from corpuslint.formats.writers.exporter import UniqueIds
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.names import LEFT_OUT_FILE, SEGMENTS_FILE
from corpuslint.outputs.publish import OutputDir
from corpuslint.outputs.spool import Spool
from corpuslint.pipeline.write import CELL_CHARACTERS, safe_cell
from corpuslint.schema.arrays import (
    Array,
    as_text,
    by_name,
    conform,
    flat,
    is_blank,
    mask,
    numbers,
    only,
    present,
    with_columns,
)
from corpuslint.segmenting import Durations, Outcome, Passage, Piece, Reason, Recording
from corpuslint.segmenting.command.cache import fetched, read_record
from corpuslint.segmenting.command.rows import ROWS, milliseconds
from corpuslint.segmenting.command.sources import Row, Source
from corpuslint.segmenting.command.summary import Tally, place_of

_PIECES = pa.schema([*ROWS, ("mismatch", pa.float64()), ("position", pa.int64())])
_WHERE_STATED = ("speaker", "language", "split", "channel")
_ROUNDING = 0.002  # what whole milliseconds and then whole samples may add to a segment, or take from it
_NO_LETTERS = "no-letters"
_WHY_NOTHING = {
    Reason.WRONG_TEXT: "None of its text was found in it. The text may be that of another recording.",
    Reason.UNSPOKEN: "No speech was found in it, or its text has no spoken words.",
    Reason.NO_PAUSE: "It has no pauses that suit the limits. Raise --max-duration, or lower --min-duration.",
    _NO_LETTERS: "Its text has no letters to align.",
}
_CELL = re.compile(rf".{{1,{CELL_CHARACTERS // 2}}}(?: |$)|.{{{CELL_CHARACTERS // 2}}}")


def before_rounding(shortest: float, longest: float) -> Durations:
    """Returns the limits for the aligner, which leave room for writing the times down."""
    return Durations(shortest + _ROUNDING, longest - _ROUNDING)


class _Rendered(NamedTuple):
    ids: Array  # as they are wished for
    segments: Array  # the rest of each line
    left_out: bytes
    tally: Tally


def write_tables(workspace: Workspace, rows: Spool, sources: list[Source], output: OutputDir) -> Tally:
    batches = (rows.read(each.number, list(_WHERE_STATED)) for each in workspace.evidence.extents)
    stated = {name for batch in batches for name in _WHERE_STATED if not is_blank(batch[name])}
    further = [name for name in _WHERE_STATED if name in stated]
    of_segments = ["path", "start", "end", "text", "mismatch", *further]
    of_left_out = ["path", "start", "end", "text", "reason", *{"channel"}.intersection(further)]
    tally, ids, starts = Tally(), UniqueIds(), np.array([each.row for each in sources], np.intp)

    def own_sources(extent: Extent) -> list[Source]:
        return sources[extent.part_of(starts)]

    with (
        (output.staged / SEGMENTS_FILE).open("wb") as segments,
        (output.staged / LEFT_OUT_FILE).open("wb") as left_out,
    ):
        segments.write(f"id,{','.join(of_segments)}\n".encode())
        left_out.write(codecs.BOM_UTF8 + f"{','.join(of_left_out)}\n".encode())  # for Excel

        def merge(rendered: _Rendered) -> None:
            unique = pa.array(map(ids.take, rendered.ids.to_pylist()), pa.string())
            segments.write(as_lines(",", unique, rendered.segments))
            left_out.write(rendered.left_out)
            tally.merge(rendered.tally)

        render = partial(_render, rows=rows, folder=output.path, names=(of_segments, of_left_out))
        workspace.each_batch(render, merge, own_sources)
    return tally


def _render(
    workspace: Workspace,
    extent: Extent,
    sources: list[Source],
    rows: Spool,
    folder: Path,
    names: tuple[list[str], list[str]],
) -> _Rendered:
    input, tally = workspace.evidence.inputs[extent.input], Tally()
    table = rows.read(extent.number)
    records = [
        record
        for source in sources
        for record in _records(source, table, source.row - extent.first_row, input, tally)
    ]
    own = _as_they_are(table)
    tally.add_rows(own, input)
    pieces = pa.concat_tables([own, pa.Table.from_pylist(records, _PIECES)]).sort_by("position")
    pieces = _in_cells(pieces.combine_chunks())
    tally.add_pieces(pieces)
    paths = relative_to(flat(pc.fill_null(pieces["path"], "")), str(folder), input.root)
    paths = pc.replace_substring_regex(paths, r"^([\s=+\-@])", r"./\1")
    cells = by_name(pieces) | {"path": paths}
    cells |= {name: as_text(pc.round(pieces[name], 6)) for name in ("start", "end", "mismatch", "channel")}
    is_kept = ~present(pieces["reason"])
    kept, lost = (pa.table(cells).filter(each) for each in (is_kept, ~is_kept))
    segments = pc.binary_join_element_wise(*(csv_quoted(flat(kept[name]), ",") for name in names[0]), ",")
    lost_cells = (
        safe_cell(lost[name]) if name in ("path", "text") else pc.fill_null(lost[name], "")
        for name in names[1]
    )
    return _Rendered(kept["name"], segments, as_lines(",", *lost_cells) if len(lost) else b"", tally)


def _as_they_are(table: pa.Table) -> pa.Table:
    """Returns the rows that are not cut. A whole lossy file gets no times, as its header's are rough."""
    start, seconds, is_cue = numbers(table["start"]), numbers(table["seconds"]), present(table["cue_of"])
    is_whole = (
        np.isnan(start) & ~is_cue & (seconds > 0) & (mask(table["is_exact"]) | present(table["reason"]))
    )
    changes = {
        "start": np.where(is_whole, 0, start),
        "end": np.where(is_whole, seconds, numbers(table["end"])),
        "seconds": np.where(is_cue, np.nan, seconds),
        "position": np.arange(len(table)),
    }
    return conform(_PIECES, len(table), by_name(table) | changes).filter(~mask(table["is_cut"]))


def _outcome(source: Source, passages: Sequence[Passage]) -> Outcome:
    if source.pieces:
        return msgspec.msgpack.decode(fetched(source.pieces), type=Outcome)
    seconds, text = source.audio.seconds, " ".join(each.text for each in passages)
    reason = cast(Reason, source.audio.reason or _NO_LETTERS)
    return Outcome([Piece(seconds and 0.0, seconds, text, None, reason=reason)])


def _tally_source(source: Source, outcome: Outcome, row: Row, input: Input, tally: Tally) -> None:
    audio, path = source.audio, source.request["path"]
    name = input.shown(path) if path else row["source"]
    tally.seconds += audio.seconds or 0
    if not all(piece.reason for piece in outcome.pieces):
        tally.recordings += 1
        if outcome.timing:
            tally.add_timing(row["source"], name, outcome.timing, audio.seconds or 0)
    elif outcome.pieces:
        reason = str(max(outcome.pieces, key=lambda piece: len(piece.text)).reason)
        why = audio.message or _WHY_NOTHING.get(reason, "No part of it could be kept.")
        tally.add_loss(reason, name if source.request.get("start") is None else place_of(row), why)


def _records(source: Source, table: pa.Table, position: int, input: Input, tally: Tally) -> Iterator[Row]:
    row = table.slice(position, 1).select(["source", "line", "language", "split"]).to_pylist()[0]
    passages = read_record(source.recording, Recording).passages
    outcome, audio = _outcome(source, passages), source.audio
    _tally_source(source, outcome, row, input, tally)
    # Rounding must not take a segment out of its row's span, or past the end of its file.
    first = math.ceil(1000 * audio.start - 1e-6) / 1000
    last = math.floor(1000 * (audio.start + (audio.seconds or 0)) + 1e-6) / 1000
    times = np.array([piece[:2] for piece in outcome.pieces], float).reshape(-1, 2) + audio.start
    times = times.round(3).clip(first, last)
    suffixes = milliseconds(times[:, 0]).to_pylist()
    for piece, (start, end), suffix in zip(outcome.pieces, times.tolist(), suffixes, strict=True):
        yield row | {
            "name": f"{source.name}-{suffix}",
            "path": source.request["path"],
            "channel": source.request["channel"],
            "text": piece.text,
            "speaker": passages[piece.passage or 0].speaker if passages else None,
            "mismatch": piece.mismatch,
            "reason": piece.reason and str(piece.reason),
            "position": position,
            **({} if piece.start is None else {"start": start, "end": end, "seconds": end - start}),
        }


def _in_cells(pieces: pa.Table) -> pa.Table:
    """Puts what is left out on one line, and a text that no spreadsheet's cell holds into several rows."""
    if not (is_lost := present(pieces["reason"])).any():
        return pieces
    cells = [[text] for text in pc.fill_null(pieces["text"], "").to_pylist()]
    for row in np.flatnonzero(is_lost).tolist():
        cells[row] = [each.strip() for each in _CELL.findall(" ".join(cells[row][0].split()))] or [""]
    texts = pa.array(cells)
    owners = pc.list_parent_indices(texts).to_numpy()
    pieces = pieces.drop_columns("text").take(owners)  # or each cell would bring a copy of the whole book
    changes = {
        name: only(np.diff(owners, prepend=-1) > 0, pieces[name]) for name in ("start", "end", "seconds")
    }
    return with_columns(pieces, changes | {"text": texts.values})
