"""The rows that an export draws from, as fixed-width keys. The rows themselves wait on disk."""

import os
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from numpy.typing import NDArray

from corpuslint.engine.batch import Batch
from corpuslint.engine.corpus import corpus_keys
from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.schema.arrays import Array, Keys, Mask, Numbers, Positions, flat, integers, mask, only
from corpuslint.schema.keys import firsts, keys, mix, positions_in

_LONGEST_STEM = 60
# The end of a path, or the number of a row in its shard, which changes as a dataset grows.
_NOT_OF_THE_NAME = rf"^.*/|(-\d+-of-\d+)?\.\w+:\d+$|{AUDIO_FILE}"
_RESPELLINGS = (
    (r"^sp\d\.\d+-", ""),  # Kaldi's speed perturbation
    (r"^'?0*(\d+)(?:[.,]0+)?$", r"\1"),  # 0019 after a spreadsheet, and after pandas
    (r"[^\pL\pN\pM]+", "_"),
    (r"(^|\D)_|_(\D|$)", r"\1\2"),  # only 1-23 and 12-3 need their marks
)
_LONGEST_LEAD, _SAMPLED_BYTES = 2, 1 << 14  # seconds that are trimmed off a clip; at each of four places


class Pool(NamedTuple):
    """Each field has a value for each row. A key of 0 is shared with no other row."""

    row: Positions  # in the report
    input: NDArray[np.int32]
    given: NDArray[np.int16]  # the part that its input has it in
    seconds: Numbers
    identity: Keys  # of its samples or, if those are unknown, of its place. It outlasts a move and an edit
    stem: Keys
    speaker: Keys
    has_speaker: Mask  # Kaldi makes each utterance its own speaker where none is known
    recording: Keys
    content: Keys  # of the bytes of its file, if it is only a piece of that
    is_in_shard: Mask  # so its `recording` is an offset, which a new release gives to another clip
    start: Numbers
    end: Numbers
    sound: Keys  # the hash of the samples before any fix
    hash: Keys
    text: Keys
    is_sentence: Mask
    characters: NDArray[np.int32]
    language: Keys

    def narrowed(self, rows: Mask) -> "Pool":
        return self if rows.all() else Pool._make(column[rows] for column in self)

    def with_copies_as_one_recording(self) -> "Pool":
        """Other pieces of a recording may be cut from a copy of its file, or through a link to it."""
        pieces = np.flatnonzero(self.content)
        own = self.recording[pieces]
        first = np.append(own[firsts(self.content[pieces])], np.uint64(0))[positions_in(own, self.recording)]
        return self._replace(recording=np.where(first != 0, first, self.recording))


def stems_of(batch: Batch) -> pa.Array:
    """Returns each row's own name, in characters that every format allows in an id."""
    names = pc.replace_substring_regex(
        pc.coalesce(batch["explicit_id"], batch["id"], ""), _NOT_OF_THE_NAME, ""
    )
    names = pc.replace_substring_regex(names, r"[^\pL\pN_-]", "_")
    names = pc.utf8_ltrim(pc.utf8_slice_codeunits(names, -_LONGEST_STEM), "_-")
    return flat(pc.if_else(pc.equal(names, ""), "clip", names))


def name_keys(names: Array) -> Keys:
    """Takes Ann Lee and ann_lee for one name, and so 0019 and 19.0. To err that way leaks nothing."""
    encoded = pc.dictionary_encode(flat(names))
    plain = pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim_whitespace(encoded.dictionary), "NFKC"))
    for pattern, replacement in _RESPELLINGS:
        plain = pc.replace_substring_regex(plain, pattern, replacement)
    return np.append(keys(plain), np.uint64(0))[integers(encoded.indices, -1)]


def _content_keys(batch: Batch, start: Numbers) -> Keys:
    """Opens only files that the check has opened, and no whole clips: their samples are known."""
    whole = batch.number("recording_duration")
    is_piece = (
        (start > _LONGEST_LEAD) | (batch.number("length_seconds") < 0.75 * whole) | batch.has("channel")
    )
    paths = only(is_piece & batch.has("file_stamp"), pc.coalesce(batch["original_audio"], batch["audio"]))
    encoded = pc.dictionary_encode(flat(paths))
    known = np.array([*map(_content_key, encoded.dictionary.to_pylist()), 0], np.uint64)
    return known[integers(encoded.indices, -1)]


def _content_key(path: str) -> int:
    if not os.path.isfile(path):  # such as a URL
        return 0
    with open(path, "rb") as file:
        digest = xxhash.xxh3_64(seed=(size := os.path.getsize(path)))
        for quarter in range(4):
            file.seek(size * quarter // 4)
            digest.update(file.read(_SAMPLED_BYTES))
    return digest.intdigest()


def has_speaker(batch: Batch) -> Mask:
    return mask(pc.not_equal(batch["speaker"], pc.fill_null(batch["id"], "")))


def pool_of(batch: Batch, input: int, given: NDArray[Any], stems: pa.Array) -> Pool:
    found = corpus_keys(batch).columns

    def key(name: str, kind: Any = np.uint64) -> NDArray[Any]:
        return found.get(name, np.zeros(len(batch))).astype(kind)

    start, end, origin = key("start", float), key("end", float), integers(batch["source_key"])
    place = mix(origin, start, end, integers(batch["channel"], -1), key("variant"))
    return Pool(
        row=integers(batch["row"]),
        input=np.full(len(batch), input, np.int32),
        given=given.astype(np.int16),
        seconds=batch.number("length_seconds"),
        identity=np.where(key("source_hash") != 0, key("source_hash"), place),
        stem=keys(stems),
        speaker=name_keys(batch["speaker"]),
        has_speaker=has_speaker(batch),
        recording=integers(batch["source_file"]) * (origin != 0),
        content=_content_keys(batch, start),
        is_in_shard=batch.has("byte_offset") | batch.has("member"),
        start=start,
        end=end,
        sound=key("source_hash"),
        hash=key("hash"),
        text=key("text_key"),
        is_sentence=key("is_sentence", bool),
        characters=key("characters", np.int32),
        language=name_keys(batch["language"]),
    )


def lots(key: Keys, seed: int) -> Numbers:
    """Draws a number from 0 to 1 for each key. It depends on nothing else, such as the order of the rows."""
    zero = np.zeros(1, np.uint64)
    return (mix(key, zero + np.uint64(seed), zero, key, zero, zero) >> np.uint64(11)) / 2.0**53


def sums_before(values: Numbers, groups: NDArray[Any], *ranks: NDArray[Any]) -> Numbers:
    """Adds up, for each value, those of its group that rank before it. The first rank counts most."""
    order = np.lexsort((*ranks[::-1], groups))
    before, ordered = np.cumsum(values[order]) - values[order], groups[order]
    sums = np.empty(len(values))
    sums[order] = before - before[np.searchsorted(ordered, ordered)]
    return sums
