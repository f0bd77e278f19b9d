"""The fixed-width keys that are held for the whole corpus, and matching on them without comparing pairs."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.formats.reading import HELD_OUT, TRAIN
from corpuslint.formats.roles import DEV, TEST, parts_of, purpose_of, roles_in
from corpuslint.schema.arrays import (
    Keys,
    Mask,
    Numbers,
    Positions,
    flat,
    integers,
    is_blank,
    map_distinct,
    mask,
)
from corpuslint.schema.keys import firsts, keys, mix, positions_in
from corpuslint.text.captions import repeated_words
from corpuslint.text.characters import JOINERS, is_punctuation
from corpuslint.text.variants import folded

LONGEST_SECONDS = 1e6
_HASHED = ("id_key", "id_scope", "text_key", "speaker_key", "hash", "source_hash", "place", "variant", "file")
CORPUS_KEY_TYPES = dict.fromkeys((*_HASHED, "effects"), "u8") | {
    "line": "i4", "characters": "i4", "repeated_words": "u2", "start": "f4", "end": "f4",
    "role": "i1", "purpose": "i1", "decoded": "?", "is_sentence": "?",
}  # fmt: skip
_SILENT = JOINERS + "\u0640"  # the tatweel only stretches a word
_ROLES, _PURPOSES = (None, TRAIN, HELD_OUT), (None, DEV, TEST)
# Shorter texts, such as "thank you", recur in real speech. A byte count is fairer to Chinese.
_SENTENCE_CHARACTERS, _SENTENCE_BYTES = 18, 33


class Matches(NamedTuple):
    """These are rows in ascending order, each with the row that it clashes with: {other} in the message."""

    rows: Positions
    others: Positions
    message: str
    values: dict[str, NDArray[Any]] | None = None  # for further fields of the message, one for each row
    severity: str | None = None  # None: the rule's own
    only_warns: bool = False  # even under --drop

    def narrowed(self, wanted: Mask | slice) -> "Matches":
        rows, others = self.rows[wanted], self.others[wanted]
        values = {field: column[wanted] for field, column in (self.values or {}).items()}
        return self._replace(rows=rows, others=others, values=values)


class BatchKeys(NamedTuple):
    columns: dict[str, NDArray[Any]]  # but for those that are all zeros, which then take no memory
    edges: list[str]  # the first and the last text, to compare with those of the neighbouring batches
    files: pa.DictionaryArray | None  # where its input has several


def _purposes(batch: Batch) -> NDArray[Any]:
    """Says of each held-out row whether it is for tuning or for testing, where a name shows that."""
    input = batch.input
    if HELD_OUT not in roles_in(input) or not (input.named or input.splits):
        return batch.none()
    purposes = map_distinct(parts_of(input, batch["split"]), purpose_of).cast(pa.string())
    return integers(pc.index_in(purposes, pa.array(_PURPOSES)), 0)


def bare_texts(batch: Batch) -> pa.Array:
    """Returns the transcripts, with case, punctuation, joiners and the variants of letters aside."""
    census = batch.census
    census = census.translated({each: folded(each) for each in census.counts})
    texts = census.without(lambda each: is_punctuation(each) or each in _SILENT)
    return pc.utf8_lower(texts) if batch.census.has(str.isupper) else texts


def corpus_keys(batch: Batch) -> BatchKeys:
    texts = bare_texts(batch)
    channel = np.where(
        batch.has("source_start"), integers(batch["source_channel"], -1), integers(batch["channel"], -1)
    )
    # Where the samples come from, so that a clip matches itself even if it is absent or perturbed.
    origin = integers(batch["source_key"])
    says_nothing = mask(batch["constant"]) | (batch.number("samples") == 0) | batch.equals("fault", "empty")
    start = batch.number_or("source_start", np.nan_to_num(batch.number("start")))
    end = batch.number_or("source_end", np.fmin(batch.number("end"), LONGEST_SECONDS))
    is_sentence = mask(pc.greater_equal(pc.utf8_length(texts), _SENTENCE_CHARACTERS))
    columns = {
        "id_key": keys(batch["explicit_id"]),
        "text_key": keys(texts) * (integers(pc.binary_length(texts)) > 0),
        "speaker_key": keys(batch["speaker"]),
        "hash": integers(batch["audio_hash"]),
        "source_hash": integers(batch["source_hash"]),
        "place": mix(origin, channel.astype(np.int64)) * ((origin != 0) & ~says_nothing),
        "variant": np.where(
            batch.has("speed"), np.nan_to_num(batch.number("speed")).view(np.uint64), keys(batch["effects"])
        ),
        "line": integers(batch.context.format.lines_of(batch.input, batch.table, "transcript")),
        "characters": integers(batch["characters"]),
        "start": np.clip(start, 0, LONGEST_SECONDS),
        "end": np.clip(end, 0, LONGEST_SECONDS),
        "decoded": batch.has("peak"),
        "role": batch.with_role(TRAIN) + 2 * batch.with_role(HELD_OUT),
        "purpose": _purposes(batch),
        "is_sentence": is_sentence | (integers(pc.binary_length(texts)) >= _SENTENCE_BYTES),
        "repeated_words": np.append(0, repeated_words(texts)),
    }
    if not is_blank(batch["translated_into"]):  # a translation is another use of its audio
        columns["variant"] = columns["variant"] ^ keys(batch["translated_into"])
    if batch.context.format.ids_restart:
        columns["id_scope"] = keys(batch["file"])
    if batch.options.reading.listens:
        columns |= {"file": integers(batch["source_file"]), "effects": keys(batch["source_effects"])}
    files = None if is_blank(batch["file"]) else flat(batch["file"]).dictionary_encode()
    filled = {name: values for name, values in columns.items() if values.any()}
    return BatchKeys(filled, [texts[0].as_py(), texts[-1].as_py()], files)


class Corpus:
    """A corpus rule gets the keys of all rows. `standing` marks those that no rule so far has dropped."""

    def __init__(self, contexts: Sequence[Context], tables: Mapping[str, pa.Table]) -> None:
        self.contexts = contexts
        self.tables = tables  # of the analyses that store one for the whole corpus, and have run
        self.sizes = np.array([context.input.rows for context in contexts])
        self.input = np.repeat(np.arange(len(contexts), dtype=np.int32), self.sizes)
        self.standing = np.ones(len(self.input), bool)
        self.notes: list[str] = []
        self.unchecked: list[tuple[str, str, int]] = []  # rule, reason, rows
        self.found: dict[str, Mask] = {}  # by the corpus rules that have run
        # By rule, the rows that a person has kept although they repeat another.
        self.known_duplicates = defaultdict[str, Mask](functools.partial(np.zeros_like, self.standing))
        self._last_text = ""
        self._files: list[tuple[int, pa.DictionaryArray]] = []  # from each of these rows on
        self._keys = {name: np.zeros(len(self.input), kind) for name, kind in CORPUS_KEY_TYPES.items()}

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self._keys[name]

    def fill(self, rows: slice, standing: Mask, batch: BatchKeys) -> None:
        """Adds the keys of a batch. Batches must come in order."""
        self.standing[rows] = standing
        for name, values in batch.columns.items():
            self._keys[name][rows] = values
        if batch.files is not None:
            self._files.append((rows.start, batch.files))
        first, last = batch.edges
        if rows.start and self.input[rows.start - 1] == self.input[rows.start]:
            (self["repeated_words"][rows.start],) = repeated_words(pa.array([self._last_text, first]))
        self._last_text = last

    def files_of(self, rows: Positions) -> pa.Array:
        """Returns each row's file, or null where its input is one file."""
        if not self._files:
            return pa.nulls(len(rows), pa.string())
        found = np.full(len(rows), None, object)
        for start, files in self._files:
            if (inside := (rows >= start) & (rows < start + len(files))).any():
                found[inside] = files.take(rows[inside] - start).to_pylist()
        return pa.array(found, pa.string())

    def reported(self, *rules: str) -> Mask:
        """Marks the rows with a finding from any of these corpus rules."""
        return np.any([self.found.get(name, np.zeros_like(self.standing)) for name in rules], axis=0)

    def threshold(self, rule: str) -> float:
        return self.contexts[0].policy.threshold(rule)

    @functools.cached_property
    def is_span(self) -> Mask:
        """Marks the rows of a recording that is cut into several."""
        return positions_in(self["place"][(self["start"] > 0) & (self["place"] != 0)], self["place"]) >= 0

    def audio_key(self) -> tuple[Keys, Mask]:
        """Returns a key of the decoded samples, or else of the location, and the kept rows that have one."""
        span = (self[name].astype(np.float64) for name in ("start", "end"))
        key = np.where(self["decoded"], self["hash"], mix(self["place"], *span) * (self["place"] != 0))
        return mix(key, self["variant"]), (key != 0) & self.standing

    def with_role(self, role: str | None) -> Mask:
        return self["role"] == _ROLES.index(role)

    def originals_first(self, rule: str) -> NDArray[np.int8]:
        """Returns ranks for `repeats`. A duplicate that was kept as one stays so, wherever it has moved."""
        rank = ~self.with_role(HELD_OUT) * np.int8(2)
        return rank + self.known_duplicates[rule] if rule in self.known_duplicates else rank

    def held_out_pairs(self) -> Iterator[tuple[Mask, Mask]]:
        """Pairs each held-out set with all after it: dev, each input that names no purpose, then test."""
        held_out, purpose = self.with_role(HELD_OUT), self["purpose"]
        order = np.select(
            [purpose == _PURPOSES.index(each) for each in (DEV, TEST)], [-1, len(self.sizes)], self.input
        )
        for own in np.unique(order[held_out])[:-1]:
            yield held_out & (order == own), held_out & (order > own)

    def forget_keys(self) -> None:
        """Frees all keys but those that the messages need."""
        self._keys = {"line": self._keys["line"]}
        self.found, self.tables = {}, {}


def matches(others: Positions, message: str, only_warns: bool = False) -> Matches:
    """Builds matches from each row's partner, which is -1 where it has none."""
    rows = np.flatnonzero(others >= 0)
    return Matches(rows, others[rows], message, only_warns=only_warns)


def furthest_so_far(ends: Numbers) -> Positions:
    """Returns, for each span, which of those up to it ends last. Of equals, the latest counts."""
    return np.maximum.accumulate(np.where(ends == np.maximum.accumulate(ends), np.arange(len(ends)), 0))


def first_with_same(key: Keys, rows: Positions) -> Positions:
    """Returns, for each of the rows, the first of them that has its key."""
    return rows[firsts(key[rows])]


def repeats(key: Keys, among: Mask, message: str, ranks: NDArray[Any] | None = None) -> Matches:
    """Matches every row but the first of each key. Rows of a lower rank count as coming earlier."""
    rows = np.flatnonzero(among)
    if ranks is not None:
        rows = rows[np.argsort(ranks[rows], kind="stable")]
    others = np.arange(len(key))
    others[rows] = first_with_same(key, rows)
    later = np.flatnonzero(others != np.arange(len(key)))
    return Matches(later, others[later], message)


def partners(key: Keys, among: Mask, other_key: Keys, others: Mask) -> Positions:
    """Finds for each row `among` the first of `others` with its key, or -1. Key 0 matches nothing."""
    found = np.full(len(key), -1)
    candidates = np.flatnonzero(others & (other_key != 0))
    if len(candidates):
        rows = np.flatnonzero(among)
        at = positions_in(other_key[candidates], key[rows])
        found[rows] = np.where(at >= 0, candidates[at], -1)
    return found
