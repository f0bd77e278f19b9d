"""What a row rule gets: some rows of one input, as columns, and what they are judged by."""

import copy
import functools
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.context import Context
from corpuslint.engine.norms import Counts
from corpuslint.formats.reading import HELD_OUT
from corpuslint.formats.roles import with_role
from corpuslint.outputs.schemas import BATCH_COLUMNS, UTTERANCE_COLUMNS, UTTERANCES
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Numbers,
    Positions,
    by_name,
    conform,
    declared,
    flat,
    hexadecimal,
    is_blank,
    map_distinct,
    mask,
    mask_at,
    numbers,
    only,
    present,
    value_counts,
)
from corpuslint.schema.effects import Declared, unpacked
from corpuslint.schema.locations import MIX, REMOTE, UNOPENED
from corpuslint.schema.urls import SCHEME
from corpuslint.text.census import Census
from corpuslint.text.scripts import count_scripts, count_words

_ILLEGIBLE = ("oversized-transcript", "invalid-encoding", "mojibake", "empty-transcript")

_HASHES = [column.name for column in UTTERANCE_COLUMNS if column.type != column.public_type]


class UnknownWords(NamedTuple):
    """This holds each word that the lexicon lacks, with its row; and the number of all words."""

    words: pa.Array
    rows: Positions
    total: int


class Batch:
    """A batch is some rows of one input. `outputs.schemas.BATCH_COLUMNS` lists its columns."""

    def __init__(self, table: pa.Table, context: Context, characters: dict[str, int] | None = None) -> None:
        self.table, self.context = table, context
        self.input, self.options, self.profile = context.input, context.options, context.profile
        self.labels, self.policy, self.norms = context.labels, context.policy, context.norms
        self.errors: dict[str, Mask] = {}  # of the rules that have run
        self.found: dict[str, list[Positions]] = {}  # likewise, with warnings
        self.needs_messages = True
        self._characters = characters

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, name: str) -> Array:
        return self.table[name]

    def number(self, name: str) -> Numbers:
        """Returns a column as floats. Null becomes NaN, so that every comparison is false there."""
        column = self.table[name]
        return np.full(len(self), np.nan) if is_blank(column) else numbers(column)

    def number_or(self, name: str, fallback: Numbers) -> Numbers:
        """Returns a column as floats, with the fallback's where it is null."""
        return np.where(self.has(name), self.number(name), fallback)

    def has(self, name: str) -> Mask:
        return present(self.table[name])

    def equals(self, name: str, *values: str) -> Mask:
        column = self.table[name]
        return self.none() if is_blank(column) else mask(pc.is_in(column, pa.array(values, pa.string())))

    def none(self) -> Mask:
        return np.zeros(len(self), bool)

    def all_if(self, condition: object) -> Mask:
        return np.full(len(self), bool(condition))

    def changed(self, values: Mapping[str, Any]) -> "Batch":
        """Returns the same rows with other values in some columns, before any rule has run."""
        batch = Batch(declared(BATCH_COLUMNS, len(self), by_name(self.table) | dict(values)), self.context)
        if "census" in vars(self) and "transcript" not in values:
            batch.census = self.census
        return batch

    def for_verdicts(self) -> "Batch":
        """Returns a copy for a caller who asks only which rows are at fault, so a rule may leave out why."""
        batch = copy.copy(self)
        batch.census, batch.needs_messages = self.census, False
        return batch

    def failed(self, *rules: str) -> Mask:
        """Marks the rows with an error from these rules. Later rules skip them: one cause, one error."""
        rows = self.none()
        for name in rules:
            self.policy.require(name)
            rows |= self.errors.get(name, False)
        return rows

    def reported(self, *rules: str) -> Mask:
        """Marks the rows with an error or a warning from any of these rules."""
        warned = (each for name in rules for each in self.found.get(name, ()))
        return self.failed(*rules) | mask_at(len(self), *warned)

    def threshold(self, rule: str) -> float:
        return self.policy.threshold(rule)

    def with_role(self, role: str | None) -> Mask:
        return with_role(self.input, self["split"], role)

    def speeds(self) -> Numbers:
        """Returns each row's speed factor. Held-out rows are never perturbed."""
        return np.where(self.with_role(HELD_OUT), 1.0, self.options.trainer.speed)

    @functools.cached_property
    def oversized(self) -> Mask:
        texts, limit = self["transcript"], self.threshold("oversized-transcript")
        rows = mask(pc.greater(pc.binary_length(texts), limit))
        return mask(pc.greater(pc.utf8_length(texts), limit)) if rows.any() else rows

    @property
    def skipped(self) -> Mask:
        """Marks transcripts dropped for their size. They count as empty, so no rule spends time on them."""
        return self.oversized & self.policy.drops("oversized-transcript")

    @functools.cached_property
    def census(self) -> Census:
        return Census(only(~self.skipped, self["transcript"]), self._characters)

    @functools.cached_property
    def words(self) -> Numbers:
        return count_words(self.census)

    def texts(self, among: Mask) -> Iterator[tuple[int, str]]:
        """Yields rows with their transcripts, for slow work on those that a column test has picked."""
        rows = np.flatnonzero(among)
        return zip(rows.tolist(), self.census.texts.take(rows).to_pylist(), strict=True)

    @functools.cached_property
    def unknown_words(self) -> UnknownWords:
        """Finds the words that the lexicon lacks. There must be a lexicon."""
        split = flat(pc.ascii_split_whitespace(self.census.texts))
        real = mask(pc.not_equal(split.values, ""))
        unknown = real & ~mask(pc.is_in(split.values, self.context.lexicon))
        return UnknownWords(
            split.values.filter(unknown), pc.list_parent_indices(split).to_numpy()[unknown], int(real.sum())
        )

    @functools.cached_property
    def intact(self) -> Mask:
        """Marks the rows with nothing known against their audio file."""
        return ~self.has("fault") | self.equals("fault", "unchecked")

    def legible(self) -> Mask:
        """Marks the rows whose transcript is worth a closer look."""
        return self.has("transcript") & ~self.failed(*_ILLEGIBLE)

    def has_no_file(self) -> Mask:
        """Marks the rows whose audio comes from a command, an archive or some other storage."""
        is_elsewhere = self.has("storage")
        if is_elsewhere.any():
            is_url = mask(pc.match_substring_regex(self["audio"], SCHEME))
            is_elsewhere = is_elsewhere & ~(is_url & self.equals("storage", REMOTE, UNOPENED))
        return self._is_made() | is_elsewhere | self.has("byte_offset")

    def _is_made(self) -> Mask:
        """Marks the audio that a command or transforms make. A step that only checks the file makes none."""

        def if_changing(effects: str) -> str | None:
            return None if all(isinstance(step, Declared) for step in unpacked(effects)) else effects

        return self.has("command") | present(map_distinct(self["effects"], if_changing))

    def has_no_bytes(self) -> Mask:
        """Marks the rows whose audio is not some stored bytes that any decoder could open as they are."""
        is_made = self._is_made() | mask(self["has_more_files"])
        return is_made | self.has("raw_codec") | self.equals("storage", UNOPENED, MIX)

    def needs_own_clip(self) -> Mask:
        """Marks the rows that the format of --to can only hold as a file of their own."""
        target = self.context.copy_format
        if not self.context.is_converted:
            return self.none()
        is_whole = (self.number("samples") == self.number("recording_samples")) | ~self.has("start")
        is_one_channel = self.has("channel") & (self.number("channels") != 1)
        is_out_of_reach = self.has_no_bytes() if target.embeds_audio else self.has_no_file()
        if target.containers:
            is_out_of_reach |= self.has("container") & ~self.equals("container", *target.containers)
        if self.context.source:  # a check with --to refuses such a row as it reads it
            is_out_of_reach |= mask(self["has_more_files"])
        return self.intact & ((~is_whole & (not target.holds_spans)) | is_out_of_reach | is_one_channel)

    def counts(self) -> Counts:
        paces = np.array([self.number("characters"), self.number("length_seconds"), self.words], np.float32)
        widths = value_counts(self["feature_columns"])
        return Counts(
            Counter(self.census.counts),
            Counter(value_counts(self["sample_rate"])),
            Counter(value_counts(self["channels"])),
            Counter({width: count for width, count in widths.items() if width}),
            [paces[:, (paces > 0).all(axis=0) & ~self.has("translated_into")]],
            count_scripts(self.census),
        )


def utterance_columns(batch: Batch, **verdict: object) -> pa.Table:
    columns = by_name(batch.table) | {name: hexadecimal(batch[name]) for name in _HASHES}
    columns |= {
        "manifest": batch.input.given,
        "end": batch.number_or("end", batch.number("start") + batch.number("duration")),
        "audio_checked": pc.fill_null(batch["audio_checked"], "none"),
    }
    return conform(UTTERANCES, len(batch), columns | verdict)
