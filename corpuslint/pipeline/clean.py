"""The one driver of the writers: it sends each batch's kept rows to the outputs that the plan names."""

import contextlib
import functools
import shutil
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.prefixes import with_prefixes
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError, is_disk_full
from corpuslint.formats.plan import Output, plan_outputs, splits_folder
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import parts_of
from corpuslint.formats.writers.base import Destination, NeedsTheClient, Writer, Written
from corpuslint.formats.writers.carrying import Carried
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.exporter import SPLIT, Exporter
from corpuslint.formats.writers.receipts import Receipts
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.carried import carrying_notes, plan_carrying, with_carried_columns
from corpuslint.pipeline.repair import edits_of
from corpuslint.pipeline.urls import with_secrets
from corpuslint.schema.arrays import Mask, taken
from corpuslint.schema.wording import count

_WAYS_OUT = (
    " You can also pass --link to link the audio in place of copying it, or --no-clean to write no copy."
)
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
    with_carried = functools.cache(partial(with_carried_columns, batch.context, rows=rows))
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


def planned_copies(workspace: Workspace, not_copied: Container[int] = ()) -> list[Output]:
    copied = {
        number: context.input
        for number, context in enumerate(workspace.contexts)
        if not context.options.outcome.no_clean and number not in not_copied
    }
    return list(plan_outputs(copied, workspace.contexts[0].options.reading.to))


class Copies:
    """These are the clean copies of a run. A disk that is too full for them does not cost the report."""

    def __init__(
        self,
        workspace: Workspace,
        staged: Path,
        final: Path,
        outputs: list[Output],
        receipts: Receipts | None = None,
    ) -> None:
        """`staged` and `final` are their folder before and after publishing."""
        self._workspace, self._staged, self._final = workspace, staged, final
        self._receipts = receipts or Receipts()
        self._unexpressed = defaultdict[Output, Counter[str]](Counter)
        self._written: dict[Output, Written] = {}
        self.no_room: str | None = None  # why there are none, if the disk is too full
        writers = map(self._writer, outputs, plan_carrying(workspace, outputs))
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
            output.is_merged,
            self._receipts,
        )
        writer = all_formats()[output.format].writer(destination)
        assert isinstance(writer, Exporter) or len(output.inputs) == 1, "a clean copy has one input"
        return writer

    def write(
        self,
        choose: Callable[..., Chosen],
        merge: Callable[[Any], object] = lambda more: None,
        given: Callable[[Extent], Any] | None = None,
    ) -> dict[Output, Written]:
        """Writes all the outputs.

        `choose` runs on each batch, as the work of `Workspace.each_batch` does. `merge` gets its `more`.
        """

        def append(result: tuple[dict[Output, _Part], Any]) -> None:
            parts, more = result
            merge(more)
            if not self.no_room:
                with self._while_there_is_room():
                    self._append(parts)

        self._workspace.each_batch(partial(_render, choose=choose, writers=self._writers), append, given)
        if not self.no_room:
            with self._while_there_is_room():
                self._written = self._close()
        return self._written

    @contextlib.contextmanager
    def _while_there_is_room(self) -> Iterator[None]:
        try:
            yield
        except (NoRoomError, OSError) as error:
            if isinstance(error, OSError) and not is_disk_full(error):
                raise
            cause = error if isinstance(error, NoRoomError) else "The clean copy does not fit on the disk."
            self.no_room = f"{cause} Make room, or choose another --output."
            self.no_room += _WAYS_OUT * (not any(output.is_merged for output in self._writers))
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

    def carrying_notes(self, input: int, output: Output) -> list[str]:
        return list(
            carrying_notes(self._workspace.contexts[input], self._writers[output].destination.carried)
        )

    def copy_of(self, input: int) -> Written:
        """Returns the output that has all of an input's rows, and points at that of its training split."""
        copies = self._written
        own = {output.split: output for output in copies if input in output.inputs}
        if None not in own:
            return Written(usable=False)
        whole = own.pop(None)
        copy = copies[whole]
        splits = {split: copies[each] for split, each in own.items() if copies[each].usable}
        if splits:
            copy = copy.noting(
                f"each split also has a copy of its own, in clean/{splits_folder(whole.name)}."
            )
        if training := splits.get(TRAIN):
            copy = copy._replace(for_training=training.name, has_splits_apart=True, loads=training.loads)
        return copy.noting(*self.carrying_notes(input, whole))
