"""What to train on: paths that give their loader every kept training row, and no other."""

from collections.abc import Iterator
from typing import NamedTuple

from corpuslint.engine.context import Context
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.writers.base import Written
from corpuslint.outputs.names import CLEAN
from corpuslint.pipeline.outputs.notes import format_note
from corpuslint.pipeline.outputs.tally import InputTally
from corpuslint.schema.wording import count


class _Copy(NamedTuple):
    written: Written
    training_rows: int
    other_rows: int
    loads: bool

    @property
    def path(self) -> str:
        """That of the folder of all copies is empty."""
        return (self.written.for_training or self.written.name).strip("/")

    @property
    def is_mixed(self) -> bool:
        return bool(self.other_rows) and not self.written.has_splits_apart


class Training:
    def __init__(self, contexts: list[Context], tallies: list[InputTally], copies: list[Written]) -> None:
        self._contexts, self._copies = contexts, []
        has_splits = len({split for context in contexts for split in context.input.splits or [""]}) > 1
        has_others = has_splits or any(context.input.role for context in contexts)
        for context, tally, copy in zip(contexts, tallies, copies, strict=True):
            # A split whose name says nothing stays apart, unless there is nothing else.
            is_apart = context.input.splits and has_others
            rows = tally.kept_by_role[TRAIN] + tally.kept_by_role[None] * (not is_apart)
            loads = copy.usable and copy.loads and not any(format_note(context))
            self._copies.append(_Copy(copy, rows, tally.kept_by_role.total() - rows, loads))
        self.by_input = [
            f"{CLEAN}/{each.path}".rstrip("/") if self._is_true(each) else None for each in self._copies
        ]

    def _is_true(self, copy: _Copy) -> bool:
        """A loader that is given a folder also finds the other copies in it."""
        found = (
            each
            for each in self._copies
            if each is copy
            or (each.written.usable and f"{each.written.name}/".startswith(f"{copy.path}/".lstrip("/")))
        )
        return bool(copy.training_rows) and all(
            each.loads and each.path == copy.path and not each.is_mixed for each in found
        )

    def paths(self) -> list[str]:
        """There are none unless they cover all training rows."""
        paths = [path for path, each in zip(self.by_input, self._copies, strict=True) if each.training_rows]
        return list(dict.fromkeys(filter(None, paths))) if all(paths) else []

    def notes(self) -> Iterator[str]:
        for context, copy, path in zip(self._contexts, self._copies, self.by_input, strict=True):
            if path or not (copy.loads and copy.training_rows):
                continue
            if copy.is_mixed:
                rows = count(copy.other_rows, "row")
                cause = f"its copy also has {rows} of other splits. --to writes each split apart"
            else:
                cause = "its loader would also find the other copies beside its own. --to writes each apart"
            yield f"{context.input.given}: {cause}."
        unknown = [split for each in self._contexts if not each.input.role for split in each.input.splits]
        if unknown and not any(each.training_rows for each in self._copies):
            names = ", ".join(list(dict.fromkeys(unknown))[:5])
            yield f"No kept row is of a training split ({names}). --train says that an input is for training."
