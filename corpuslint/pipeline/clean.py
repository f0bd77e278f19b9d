"""Writing the clean copies of a run. A disk too full for them does not cost the report."""

import contextlib
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.errors import NoRoomError, is_disk_full
from corpuslint.formats.carrying import Carried
from corpuslint.formats.splits import SplitWriter
from corpuslint.formats.writing import Destination, NeedsTheClient, Writer, Written, close_all
from corpuslint.pipeline.carry import carrying_notes, plan_carrying, with_carried
from corpuslint.pipeline.urls import with_secrets
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import Mask, taken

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


def render_clean(writer: Writer | None, batch: Batch, chosen: Mask) -> Any:
    if not chosen.any() or writer is None:
        return None
    rows = batch.table if chosen.all() else taken(batch.table, chosen.nonzero()[0])
    rows = with_carried(batch.context, writer.destination.carried, with_secrets(rows.combine_chunks()))
    try:
        return writer.render(rows)
    except NeedsTheClient:
        return _Unrendered(rows)


class Copies:
    def __init__(
        self, workspace: Workspace, staged: Path, final: Path, not_copied: Mapping[int, str]
    ) -> None:
        """`staged` and `final` are the folder of all copies, before and after publishing."""
        self._staged, contexts, carried = staged, workspace.contexts, plan_carrying(workspace)
        self._not_copied = not_copied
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

    def append(self, input: int, rendered: Any) -> None:
        if rendered is not None and not self.no_room and (writer := self.writers[input]):
            with self._while_there_is_room():
                writer.append(writer.render(rendered.rows) if isinstance(rendered, _Unrendered) else rendered)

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
        return copy._replace(notes=(*copy.notes, *self._notes[input]))
