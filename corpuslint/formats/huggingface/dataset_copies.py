"""The copy of a dataset: its shards without the dropped rows, numbered without gaps, and true cards."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.columnar.columns import Chosen
from corpuslint.formats.columnar.opening import open_shard
from corpuslint.formats.columnar.rewriting import CLIP, LINE, PATH, TEXT, changes_nothing, rewrite
from corpuslint.formats.delimited import changed_cells
from corpuslint.formats.huggingface.card_copies import Copied, copy_cards
from corpuslint.formats.room import new_place, require_room
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.writing import Destination, Writer, Written
from corpuslint.model.arrays import integers, mask, only, present
from corpuslint.sources import files


class _Plan(NamedTuple):
    path: str
    edits: pa.Table
    rows_before: int | None  # None if it is damaged

    @property
    def is_untouched(self) -> bool:
        return len(self.edits) == self.rows_before and changes_nothing(self.edits)


class DatasetWriter(Writer):
    """Gathers the edits. Nothing is written until all of a run's copies are known to fit on the disk."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._edits: dict[int, list[pa.Table]] = defaultdict(list)

    def render(self, rows: pa.Table) -> dict[int, pa.Table]:
        shards, written = (pc.list_element(rows["cells"], index) for index in range(2))
        embedded = present(rows["member"])
        converted = embedded & present(rows["original_audio"])
        # A name that ends in .mp3 would mislead a loader about a cell that now holds WAV.
        renamed = only(converted, pc.replace_substring_regex(written, r"\.[0-9A-Za-z]{1,5}$", ".wav"))
        paths = renamed if embedded.all() else pc.if_else(embedded, renamed, self.audio_paths(rows))
        changes = changed_cells(rows, self.input.columns, 1)
        edits = pa.table(
            {
                LINE: rows["line"],
                PATH: only(mask(pc.not_equal(paths, written)), paths),
                CLIP: only(converted, rows["audio"]),
            }
            | {TEXT if index == 1 else self.input.columns[index]: each for index, each in changes.items()}
        )
        numbers, starts, counts = np.unique(integers(shards.cast(pa.int64())), True, return_counts=True)
        return {
            int(number): edits.slice(*span) for number, *span in zip(numbers, starts, counts, strict=True)
        }

    def append(self, rendered: dict[int, pa.Table]) -> None:
        for number, edits in rendered.items():
            self._edits[number].append(edits)

    def _plans(self) -> list[_Plan]:
        counts = self.input.dialect["counts"]
        return [
            _Plan(
                self.input.files[number], pa.concat_tables(edits, promote_options="default"), counts[number]
            )
            for number, edits in self._edits.items()
        ]

    def _changed_shard(self) -> str | None:
        stamps = self.input.stamps
        return next(
            (path for path in stamps if not files.is_file(path) or files.stamp(path) != stamps[path]), None
        )

    @classmethod
    def reconciled(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        by_folder = defaultdict(list)
        for writer in copies:
            by_folder[writer.destination.top, writer.input.folder].append(writer)
        stale = {writer: path for writer in copies if (path := writer._changed_shard())}
        plans = {writer: [] if writer in stale else writer._plans() for writer in copies}
        top = next(iter(copies)).destination.top
        there = next(folder for folder in (top, *top.parents) if folder.is_dir())
        require_room(sum(_room_for(plan, str(there)) for each in plans.values() for plan in each), there)
        for writers in by_folder.values():
            copies |= zip(writers, _write_folder(writers, [plans[each] for each in writers]), strict=True)
        for writer, path in stale.items():
            copies[writer] = Written(
                False, (f"{writer.input.shown(path)} has changed or gone, so it has no copy.",)
            )
        return copies

    def _write(self, plan: _Plan, new_path: str) -> Copied:
        target = new_place(self.destination.beside(new_path))
        if plan.is_untouched:
            files.link_or_copy(plan.path, target)
        else:
            try:
                rewrite(
                    open_shard(plan.path), Chosen.stored(self.input.dialect["chosen"]), plan.edits, target
                )
            except ValueError as error:
                raise UsageError(
                    f"{self.input.shown(plan.path)} is damaged where no rule looked, so it cannot be copied:"
                    f" {error}. Fetch it again, or pass --no-clean."
                ) from None
        return Copied(target, len(plan.edits), plan.is_untouched)


def _room_for(plan: _Plan, folder: str) -> float:
    if plan.is_untouched and files.can_link(plan.path, folder):
        return 0
    share = len(plan.edits) / (plan.rows_before or len(plan.edits))
    return share * files.size_of(plan.path) + sum(
        map(os.path.getsize, plan.edits[CLIP].drop_null().to_pylist())
    )


def _write_folder(writers: Sequence[DatasetWriter], plans: list[list[_Plan]]) -> Iterator[Written]:
    destination = writers[0].destination
    whole = [path for writer in writers for path in writer.input.files]
    kept = [plan.path for each in plans for plan in each]
    new_paths = dict(zip(kept, renumbered(kept, whole) if destination.input.folder else kept, strict=True))
    copied: dict[str, Copied | None] = dict.fromkeys(whole)
    for writer, own in zip(writers, plans, strict=True):
        copied |= {plan.path: writer._write(plan, new_paths[plan.path]) for plan in own}
    is_dataset = any(writer.input.dialect.get("is_dataset") for writer in writers)
    if is_dataset and kept:
        copy_cards(destination.input.folder, destination.top, copied)
    for own in plans:
        if not own:
            yield Written(False, ("no row is left, so it has no clean copy.",))
        elif is_dataset:
            yield Written(name=destination.top_name)
        else:
            names = [destination.name_of(each.target) for plan in own if (each := copied[plan.path])]
            yield Written(name=pattern_of(names))
