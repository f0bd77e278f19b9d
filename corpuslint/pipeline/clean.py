"""The one driver of the writers: it sends each batch's kept rows to the outputs that the plan names."""

import contextlib
import functools
import os
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.prefixes import with_prefixes
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError, is_disk_full
from corpuslint.formats.base import Format
from corpuslint.formats.fields import RATE_NAMES, SPEAKER_NAMES, find_name, plain_name
from corpuslint.formats.plan import Output, plan_outputs, splits_folder
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import partitions_in, parts_of
from corpuslint.formats.writers.base import Destination, NeedsTheClient, Writer, Written
from corpuslint.formats.writers.carrying import OTHERS, Carried, Values, as_struct, common_type, require_few
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.exporter import SPLIT, Exporter
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.repair import edits_of
from corpuslint.pipeline.urls import with_secrets
from corpuslint.schema.arrays import Array, Mask, is_blank, present, taken
from corpuslint.schema.wording import count

_SPAN_NAMES = ("start", "start_time", "offset", "end", "end_time", "stop")
# A fix may change these, so the copy gets what was measured.
_MEASURED = {"duration": ("duration", pa.float64())} | dict.fromkeys(RATE_NAMES, ("sample_rate", pa.int64()))
_WAYS_OUT = (
    "You can also pass --link to link the audio in place of copying it, or --no-clean to write no copy."
)
_NAMES_LISTED = 10
# No writer gets these, so none can work out for itself what a fix has changed.
_BEFORE_FIXES = ["original_transcript", "original_audio", "redeclared"]


class Chosen(NamedTuple):
    """These are the rows of one repaired batch that go into the copies."""

    batch: Batch
    rows: Mask
    more: Any = None  # whatever else the caller wants of the same pass


class _Unrendered(NamedTuple):
    rows: pa.Table


class _Part(NamedTuple):
    """This is one batch's part of one output."""

    rendered: Any
    unexpressed: Counter[str]  # the rows with each kind of edit that the writer cannot express


def refuse_inexpressible(workspace: Workspace) -> None:
    """Ends a run whose rows --to could only write as clips of their own, which nothing will cut."""
    for extent in workspace.evidence.extents:
        context = workspace.contexts[extent.input]
        if context.is_converted and not context.converts_audio:
            batch = workspace.as_measured(extent)
            if (rows := batch.needs_own_clip()).any():
                first, target = int(np.argmax(rows)), context.copy_format
                is_embedded = batch.has("member")[first] and not target.embeds_audio
                what = "inside a shard" if is_embedded else "a segment, a channel or the output of a command"
                raise UsageError(
                    f"{context.input.given}: {batch['id'][first]} is {what}, which a {target.name} manifest"
                    f" cannot express. Pass {'--depth decode' if target.cuts_clips else '--fix'} to cut"
                    " such rows into clips."
                )


def _render(
    workspace: Workspace,
    extent: Extent,
    *given: Any,
    choose: Callable[..., Chosen],
    writers: Mapping[Output, Writer],
) -> tuple[dict[Output, _Part], Any]:
    batch, chosen, more = choose(workspace, extent, *given)
    outputs = [output for output in writers if extent.input in output.inputs]
    if not (outputs and chosen.any()):
        return {}, more
    batch = with_prefixes(batch)
    rows = edits_of(workspace, extent, batch).added_to(batch.table.drop_columns(_BEFORE_FIXES))
    rows = with_secrets((rows if chosen.all() else taken(rows, chosen.nonzero()[0])).combine_chunks())
    rows = rows.append_column(SPLIT, parts_of(batch.input, rows["split"]))
    with_carried = functools.cache(partial(_with_carried, batch.context, rows=rows))
    parts = {}
    for output in outputs:
        own = with_carried(writers[output].destination.carried)
        own = own if output.split is None else own.filter(pc.equal(own[SPLIT], output.split))
        if len(own):
            parts[output] = _part(writers[output], own)
    return parts, more


def _part(writer: Writer, rows: pa.Table) -> _Part:
    edited = Edits.of(rows).by_kind()
    unexpressed = Counter({kind: int(edited[kind].sum()) for kind in writer.cannot_express})
    try:
        return _Part(writer.render(rows), unexpressed)
    except NeedsTheClient:
        return _Part(_Unrendered(rows), unexpressed)


class Copies:
    """These are the clean copies of a run. A disk that is too full for them does not cost the report."""

    def __init__(
        self, workspace: Workspace, staged: Path, final: Path, not_copied: Mapping[int, str]
    ) -> None:
        """Plans the copies. `staged` and `final` are their folder before and after publishing."""
        self._workspace, self._staged, self._final, self._not_copied = workspace, staged, final, not_copied
        self._unexpressed = defaultdict[Output, Counter[str]](Counter)
        self.no_room: str | None = None  # why there are none, if the disk is too full
        copied = {
            number: context.input
            for number, context in enumerate(workspace.contexts)
            if not context.options.outcome.no_clean and number not in not_copied
        }
        outputs = list(plan_outputs(copied, workspace.contexts[0].options.reading.to))
        writers = map(self._writer, outputs, _plan_carrying(workspace, outputs))
        self._writers = dict(zip(outputs, writers, strict=True))

    def _writer(self, output: Output, carried: tuple[Carried, ...]) -> Writer:
        first = self._workspace.contexts[output.inputs[0]]
        destination = Destination(
            replace(first.input, name=output.name, folder="" if output.split else first.input.folder),
            tuple(self._workspace.contexts[number].input for number in output.inputs),
            output.is_export,
            self._staged / output.name,
            str((self._final / output.name).parent),
            first.options,
            first.profile.audio.formats,
            carried,
            first.profile.required_keys,
        )
        writer = all_formats()[output.format].writer(destination)
        assert isinstance(writer, Exporter) or len(output.inputs) == 1, "a clean copy has one input"
        return writer

    def write(
        self,
        choose: Callable[..., Chosen],
        merge: Callable[[Any], object] = lambda more: None,
        given: Callable[[Extent], Any] | None = None,
    ) -> list[Written]:
        """Writes all the outputs, and returns the copy of each input.

        `choose` runs on each batch, as the work of `Workspace.each_batch` does. `merge` gets its `more`.
        """

        def append(result: tuple[dict[Output, _Part], Any]) -> None:
            parts, more = result
            merge(more)
            if not self.no_room:
                with self._while_there_is_room():
                    self._append(parts)

        self._workspace.each_batch(partial(_render, choose=choose, writers=self._writers), append, given)
        copies: dict[Output, Written] = {}
        if not self.no_room:
            with self._while_there_is_room():
                copies = self._close()
        return [self._copy_of(number, copies) for number in range(len(self._workspace.contexts))]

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

    def _append(self, parts: dict[Output, _Part]) -> None:
        for output, (rendered, unexpressed) in parts.items():
            writer = self._writers[output]
            writer.append(writer.render(rendered.rows) if isinstance(rendered, _Unrendered) else rendered)
            self._unexpressed[output] += unexpressed

    def _close(self) -> dict[Output, Written]:
        closed = {writer: writer.close() for writer in self._writers.values()}
        for kind in {type(writer) for writer in closed}:
            closed |= kind.close_together({each: copy for each, copy in closed.items() if type(each) is kind})
        copies = {}
        for output, writer in self._writers.items():
            copy = closed[writer]._replace(name=closed[writer].name or output.name)
            for edit, rows in self._unexpressed[output].items():
                note = f"a fix changed the {edit} of {count(rows, 'row')}, which its copy cannot express."
                copy = copy.noting(note)._replace(loads=False)
            copies[output] = copy
        return copies

    def _copy_of(self, input: int, copies: dict[Output, Written]) -> Written:
        """Returns the output that has all of an input's rows, and points at that of its training split."""
        own = {output.split: output for output in copies if input in output.inputs}
        if None not in own:
            return Written(False, (self._not_copied[input],) if input in self._not_copied else ())
        whole = own.pop(None)
        copy = copies[whole]
        splits = {split: copies[each] for split, each in own.items() if copies[each].usable}
        if splits:
            copy = copy.noting(
                f"each split also has a copy of its own, in clean/{splits_folder(whole.name)}."
            )
        if training := splits.get(TRAIN):
            copy = copy._replace(for_training=training.name, has_splits_apart=True, loads=training.loads)
        carried = self._writers[whole].destination.carried
        return copy.noting(*_carrying_notes(self._workspace.contexts[input], carried))


@dataclass
class _Found:
    """These are the other columns of some rows, which --to carries into the copy."""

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
    wanted = {"speaker": SPEAKER_NAMES} | ({"split": ("split",)} if context.input.roles_by_split else {})
    for name, names in wanted.items():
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


def _plan_carrying(workspace: Workspace, outputs: list[Output]) -> list[tuple[Carried, ...]]:
    """Returns the columns of each output. A header names those of all rows, so this takes a pass."""
    by_input = defaultdict[int, _Found](_Found)
    if any(output.is_export for output in outputs):
        workspace.each_batch(_found_in, lambda result: by_input[result[0]].merge(result[1]))
    planned = []
    for output in outputs:
        found = _Found()
        for number in output.inputs:
            found.merge(by_input[number])
        uncarried = {name for number in output.inputs for name in workspace.contexts[number].input.uncarried}
        planned.append(_named(all_formats()[output.format], found, uncarried))
    return planned


def _named(format: Format, found: _Found, uncarried: set[str]) -> tuple[Carried, ...]:
    own, carried = format.own_columns, dict[str, Carried]()
    for source, kind in found.types.items():
        plain = plain_name(source)
        is_written = plain in own and (plain in _MEASURED or (own[plain] and source not in found.differing))
        if kind == pa.null() or plain in found.used_up or is_written or source in uncarried:
            continue
        name = format.column_name(source)
        while plain_name(name) in own or name in carried or (name != source and name in found.types):
            name = f"original_{name}"
        carried[name] = Carried(source, name, _MEASURED[plain][1] if plain in _MEASURED else kind)
    return tuple(carried.values())


def _with_carried(context: Context, carried: tuple[Carried, ...], rows: pa.Table) -> pa.Table:
    if not carried:
        return rows
    values = _values(context, rows)
    for name in values:
        if measured := _MEASURED.get(plain_name(name)):
            stated = "declared_duration" if measured[0] == "duration" else "declared_rate"
            values[name] = pc.coalesce(*(rows[each].cast(measured[1]) for each in (measured[0], stated)))
    return rows.append_column(OTHERS, as_struct(values, carried, len(rows)))


def _carrying_notes(context: Context, carried: tuple[Carried, ...]) -> Iterator[str]:
    if context.is_converted and (lost := context.input.uncarried):
        yield f"the copy lacks {_listed(lost)}, which --to {context.copy_format.name} cannot hold."
    renamed = [each for each in carried if each.name.startswith("original_") and each.name != each.source]
    if renamed:
        yield f"in the copy, {_listed([f'{each.source} is {each.name}' for each in renamed])}."


def _listed(names: list[str]) -> str:
    shown = ", ".join(name[:80] for name in names[:_NAMES_LISTED])
    return f"{shown} and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else shown
