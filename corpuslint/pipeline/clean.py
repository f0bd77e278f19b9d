"""Writing the clean copies of a run. A disk too full for them does not cost the report."""

import contextlib
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.errors import NoRoomError, is_disk_full
from corpuslint.formats.fields import RATE_NAMES, SPEAKER_NAMES, find_name, plain_name
from corpuslint.formats.plan import SplitWriter
from corpuslint.formats.roles import partitions_in
from corpuslint.formats.writers.base import Destination, NeedsTheClient, Writer, Written, close_all
from corpuslint.formats.writers.carrying import OTHERS, Carried, Values, as_struct, common_type, require_few
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.repair import edits_of
from corpuslint.pipeline.urls import with_secrets
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import Array, Mask, is_blank, present, taken
from corpuslint.schema.wording import count

_SPAN_NAMES = ("start", "start_time", "offset", "end", "end_time", "stop")
# A fix may change these, so the copy gets what was measured.
_MEASURED = {"duration": ("duration", pa.float64())} | dict.fromkeys(RATE_NAMES, ("sample_rate", pa.int64()))


@dataclass
class _Found:
    types: dict[str, pa.DataType] = field(default_factory=dict)
    differing: set[str] = field(default_factory=set)  # from what the target itself writes under that name
    used_up: set[str] = field(default_factory=lambda: {"wav_filesize"})  # plain names that locate the audio

    def merge(self, later: "_Found") -> None:
        for name, kind in later.types.items():
            self.types[name] = common_type(self.types.get(name, kind), kind)
        require_few(len(self.types))
        self.differing |= later.differing
        self.used_up |= later.used_up


def _values(context: Context, rows: pa.Table) -> Values:
    values = context.format.other_columns(context.input, rows)
    # These may come from the name of a folder.
    for name, value in partitions_in(os.path.dirname(context.input.path)).items():
        values.setdefault(name, pa.repeat(value, len(rows)))
    for name, names in (("speaker", SPEAKER_NAMES), *[("split", ("split",))] * context.input.roles_by_split):
        if find_name(list(values), names) is None and not is_blank(rows[name]):
            values[name] = rows[name]
    return values


def _found_in(workspace: Workspace, extent: Extent) -> tuple[int, _Found]:
    context, found = workspace.contexts[extent.input], _Found()
    if not context.is_converted or not extent.rows:
        return extent.input, found
    rows = workspace.evidence.rows.read(extent.number)
    rows = rows.filter(present(rows["cells"]))
    for name, column in _values(context, rows).items() if len(rows) else ():
        found.types[name] = column.type
        if (own := context.copy_format.own_columns.get(plain_name(name))) and not _are_same(
            column, rows[own]
        ):
            found.differing.add(name)
    if not is_blank(rows["start"]) or context.input.has_spans:
        found.used_up.update(_SPAN_NAMES)
    if not is_blank(rows["channel"]):
        found.used_up.add("channel")
    return extent.input, found


def _are_same(column: Array, own: Array) -> bool:
    if is_blank(column):
        return True
    if pa.types.is_nested(column.type):
        return False
    texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return bool(pc.all(pc.equal(texts, pc.fill_null(own, "")), min_count=0).as_py())


def plan_carrying(workspace: Workspace) -> list[tuple[Carried, ...]]:
    """For each input. It takes a pass of its own, since a header names the columns of all rows."""
    found = defaultdict[int, _Found](_Found)
    if workspace.contexts[0].options.reading.to:
        workspace.each_batch(_found_in, lambda result: found[result[0]].merge(result[1]))
    return [_named(context, found[number]) for number, context in enumerate(workspace.contexts)]


def _named(context: Context, found: _Found) -> tuple[Carried, ...]:
    own, carried = context.copy_format.own_columns, dict[str, Carried]()
    for source, kind in found.types.items():
        plain = plain_name(source)
        is_written = plain in own and (plain in _MEASURED or (own[plain] and source not in found.differing))
        if kind == pa.null() or plain in found.used_up or is_written or source in context.input.uncarried:
            continue
        name = context.copy_format.column_name(source)
        while plain_name(name) in own or name in carried or (name != source and name in found.types):
            name = f"original_{name}"
        carried[name] = Carried(source, name, _MEASURED[plain][1] if plain in _MEASURED else kind)
    return tuple(carried.values())


def with_carried(context: Context, carried: tuple[Carried, ...], rows: pa.Table) -> pa.Table:
    if not carried:
        return rows
    values = _values(context, rows)
    for name in values:
        if measured := _MEASURED.get(plain_name(name)):
            stated = "declared_duration" if measured[0] == "duration" else "declared_rate"
            values[name] = pc.coalesce(*(rows[each].cast(measured[1]) for each in (measured[0], stated)))
    return rows.append_column(OTHERS, as_struct(values, carried, len(rows)))


def carrying_notes(context: Context, carried: tuple[Carried, ...]) -> tuple[str, ...]:
    if not context.is_converted:
        return ()
    renamed = [
        f"{each.source} is {each.name}"
        for each in carried
        if each.name.startswith("original_") and each.name != each.source
    ]
    lost = context.input.uncarried
    return (
        *[f"the copy lacks {_listed(lost)}, which --to {context.copy_format.name} cannot hold."] * bool(lost),
        *[f"in the copy, {_listed(renamed)}."] * bool(renamed),
    )


def _listed(names: list[str], most: int = 10) -> str:
    return ", ".join(name[:80] for name in names[:most]) + f" and {len(names) - most:,} more" * (
        len(names) > most
    )


_WAYS_OUT = (
    "You can also pass --link to link the audio in place of copying it, or --no-clean to write no copy."
)


class _Unrendered(NamedTuple):
    rows: pa.Table


def _writer(context: Context, carried: tuple[Carried, ...], staged: Path, final: Path) -> Writer:
    name, format = context.input.name, context.copy_format
    destination = Destination(context.input, staged / name, str((final / name).parent), context.options)
    destination = destination._replace(audio_formats=context.profile.audio.formats, carried=carried)
    if context.input.roles_by_split and len(context.input.splits) > 1 and not format.holds_audio:
        return SplitWriter(format, destination)
    return format.writer(destination)


class Rendered(NamedTuple):
    part: Any
    unexpressed: Counter[str]  # the rows with each kind of edit that the writer cannot express


def render_clean(
    workspace: Workspace, extent: Extent, writer: Writer | None, batch: Batch, chosen: Mask
) -> Rendered | None:
    if not chosen.any() or writer is None:
        return None
    edits = edits_of(workspace, extent, batch)
    edited = edits.by_kind()
    unexpressed = Counter({kind: int((edited[kind] & chosen).sum()) for kind in writer.cannot_express})
    rows = edits.added_to(batch.table)
    rows = rows if chosen.all() else taken(rows, chosen.nonzero()[0])
    rows = with_carried(batch.context, writer.destination.carried, with_secrets(rows.combine_chunks()))
    try:
        return Rendered(writer.render(rows), unexpressed)
    except NeedsTheClient:
        return Rendered(_Unrendered(rows), unexpressed)


class Copies:
    def __init__(
        self, workspace: Workspace, staged: Path, final: Path, not_copied: Mapping[int, str]
    ) -> None:
        """`staged` and `final` are the folder of all copies, before and after publishing."""
        self._staged, contexts, carried = staged, workspace.contexts, plan_carrying(workspace)
        self._not_copied = not_copied
        self._unexpressed = [Counter[str]() for _ in contexts]
        self._notes = list(map(carrying_notes, contexts, carried))
        self.no_room: str | None = None  # why there are none, if the disk is too full
        self.writers: list[Writer | None] = [
            None
            if context.options.outcome.no_clean or number in not_copied
            else _writer(context, carried[number], staged, final)
            for number, context in enumerate(contexts)
        ]

    @contextlib.contextmanager
    def _while_there_is_room(self) -> Iterator[None]:
        try:
            yield
        except (NoRoomError, OSError) as error:
            if isinstance(error, OSError) and not is_disk_full(error):
                raise
            cause = error if isinstance(error, NoRoomError) else "The clean copy does not fit on the disk."
            self.no_room = f"{cause} Make room, or choose another --output. {_WAYS_OUT}"
            shutil.rmtree(self._staged, ignore_errors=True)

    def append(self, input: int, rendered: Rendered | None) -> None:
        if rendered is not None and not self.no_room and (writer := self.writers[input]):
            part = rendered.part
            self._unexpressed[input] += rendered.unexpressed
            with self._while_there_is_room():
                writer.append(writer.render(part.rows) if isinstance(part, _Unrendered) else part)

    def close(self) -> list[Written]:
        """One for each input."""
        copies: dict[Writer | None, Written] = {}
        if not self.no_room:
            with self._while_there_is_room():
                writers = list(filter(None, self.writers))
                copies.update(zip(writers, close_all(writers), strict=True))
        return [self._with_notes(number, copies.get(writer)) for number, writer in enumerate(self.writers)]

    def _with_notes(self, input: int, copy: Written | None) -> Written:
        if copy is None:
            return Written(False, (self._not_copied[input],) if input in self._not_copied else ())
        lost = [
            f"a fix changed the {kind} of {count(rows, 'row')}, which its copy cannot express."
            for kind, rows in self._unexpressed[input].items()
        ]
        return copy._replace(notes=(*copy.notes, *self._notes[input], *lost), loads=copy.loads and not lost)
