"""Writing the clean copies of a run. A disk too full for them does not cost the report."""

import contextlib
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.errors import NoRoomError, is_disk_full
from corpuslint.formats.splits import SplitWriter
from corpuslint.formats.writers.base import Destination, NeedsTheClient, Writer, Written, close_all
from corpuslint.formats.writers.carrying import Carried
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.carry import carrying_notes, plan_carrying, with_carried
from corpuslint.pipeline.repair import edits_of
from corpuslint.pipeline.urls import with_secrets
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import Mask, taken
from corpuslint.schema.wording import count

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
