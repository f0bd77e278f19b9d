"""The copy of a dataset: its shards without the dropped rows, numbered without gaps, and true cards."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.columnar.columns import ShardColumns, ShardCounts
from corpuslint.formats.columnar.opening import open_shard
from corpuslint.formats.columnar.rewriting import CLIP, LINE, PATH, TEXT, changes_nothing, rewrite
from corpuslint.formats.delimited import changed_cells
from corpuslint.formats.huggingface.card_copies import Copied, copy_cards
from corpuslint.formats.huggingface.finding import DatasetPart
from corpuslint.formats.huggingface.layout import routes_matching
from corpuslint.formats.reading import TRAIN, Input
from corpuslint.formats.roles import role_of, roles_in
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import integers, mask, only, present
from corpuslint.storage import files


class _Plan(NamedTuple):
    path: str
    edits: pa.Table
    rows_before: int | None  # None if it is damaged

    @property
    def is_untouched(self) -> bool:
        return len(self.edits) == self.rows_before and changes_nothing(self.edits)


class DatasetWriter(Writer):
    """Gathers the edits. The inputs of one folder are written together, as they share its cards."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._edits: dict[int, list[pa.Table]] = defaultdict(list)

    def render(self, rows: pa.Table) -> dict[int, pa.Table]:
        shards, written = (pc.list_element(rows["cells"], index) for index in range(2))
        embedded = present(rows["member"])
        converted = embedded & present(Edits.of(rows).audio)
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
        counts = self.input.dialect_as(ShardCounts).counts
        return [
            _Plan(
                self.input.files[number], pa.concat_tables(edits, promote_options="default"), counts[number]
            )
            for number, edits in self._edits.items()
        ]

    @classmethod
    def reconciled(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        by_folder = defaultdict(list)
        for writer in copies:
            by_folder[writer.destination.top, writer.input.folder].append(writer)
        for writers in by_folder.values():
            copies |= zip(writers, _write_folder(writers, [each._plans() for each in writers]), strict=True)
        return copies

    def _rewrite(self, plan: _Plan, target: Path) -> None:
        chosen = self.input.dialect_as(ShardColumns).chosen
        assert chosen
        try:
            rewrite(open_shard(plan.path), chosen, plan.edits, target)
        except ValueError as error:
            raise UsageError(
                f"{self.input.shown(plan.path)} is damaged where no rule looked, so it cannot be copied:"
                f" {error}. Fetch it again, or pass --no-clean."
            ) from None


def _room_for(plan: _Plan) -> float:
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
    untouched, changed = dict[str, str](), list[tuple[DatasetWriter, _Plan, Path]]()
    for writer, own in zip(writers, plans, strict=True):
        for plan in own:
            (target := new_place(writer.destination.beside(new_paths[plan.path]))).touch()
            copied[plan.path] = Copied(target, len(plan.edits), plan.is_untouched)
            if plan.is_untouched:
                untouched[str(target)] = plan.path
            else:
                changed.append((writer, plan, target))
    destination.place(untouched, sum(_room_for(plan) for _, plan, _ in changed))
    for writer, plan, target in changed:
        writer._rewrite(plan, target)
    is_dataset = bool(destination.input.folder) and any(
        writer.input.dialect_as(DatasetPart).is_dataset for writer in writers
    )
    if is_dataset and kept:
        copy_cards(destination, copied)
    loads_whole = is_dataset and all(_loads_in_its_role(writer.input) for writer in writers)
    for own in plans:
        names = [destination.name_of(each.target) for plan in own if (each := copied[plan.path])]
        if not own:
            yield Written(False, ("no row is left, so it has no clean copy.",))
        elif loads_whole:
            yield Written(name=destination.top_name, has_splits_apart=True)
        else:
            everything = [destination.name_of(each.target) for each in copied.values() if each]
            path = _only(names, everything, is_dataset)
            name = destination.top_name if is_dataset else pattern_of(names)
            notes = () if path else ("no folder or pattern has just the shards of its copy.",)
            yield Written(name=name, for_training=path, loads=bool(path), notes=notes)


def _loads_in_its_role(input: Input) -> bool:
    """Whether `datasets`, given the whole folder, calls its rows training rows just if they are."""
    part, roles = input.dialect_as(DatasetPart), roles_in(input)
    if part.loaded_as is None:
        return TRAIN not in roles and bool(input.splits) and part.is_dataset
    is_for_training = roles == {TRAIN} or (roles == {None} and not input.splits)
    return is_for_training if role_of(part.loaded_as) == TRAIN else TRAIN not in roles


def _only(names: list[str], everything: list[str], may_be_folder: bool) -> str:
    """What names these shards and no others to `datasets`, which takes a * but no braces."""
    folder = os.path.commonpath(list(map(os.path.dirname, names)))
    if may_be_folder and sum(name.startswith(f"{folder}/") for name in everything) == len(names):
        return folder
    if len(names) == 1:
        return names[0]
    start, end = os.path.commonprefix(names), os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    pattern = f"{start}*{end[max(len(start) + len(end) - min(map(len, names)), 0) :]}"
    return pattern if sorted(routes_matching(pattern, everything)) == sorted(names) else ""
