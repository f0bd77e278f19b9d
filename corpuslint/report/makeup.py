"""What the kept rows of a report are made of. Batches are reduced to fixed-width columns as they are read."""

import itertools
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.traits import TRAITS
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.report.files import ReportFiles
from corpuslint.schema.arrays import Array, by_name, conform, flat, mask, only, present, value_counts
from corpuslint.schema.keys import keys
from corpuslint.schema.rows import batch_rows
from corpuslint.text.census import Census
from corpuslint.text.characters import is_unspaced

_WORD_SEPARATORS = "\u0f0b\u1361\u200b"  # Tibetan's tsheg, Ethiopic's wordspace, the zero-width space
_SCHEMA = pa.schema({"word": pa.string(), "times": pa.int64()})
_UNMERGED_WORDS = 200_000

_READ = pa.schema(
    map(
        UTTERANCES.field,
        ["manifest", "split", "kept", "rules", "speaker", "transcript", "duration", "sample_rate", "channels",
         "codec"],
    )
)  # fmt: skip
_CATEGORY = pa.dictionary(pa.int32(), pa.string())
KEPT = pa.schema(
    {"part": pa.int32(), "speaker": pa.uint64(), "seconds": pa.float64(), "characters": pa.float32(),
     "sample_rate": pa.float32(), "channels": pa.float32(), "codec": _CATEGORY}
)  # fmt: skip
STATED = pa.schema(dict.fromkeys(TRAITS, _CATEGORY))
_MOST_SPLITS = 20  # of one input. A column with more values is not about training and testing


class Vocabulary:
    """A word is what lies between spaces, with case, Unicode form and the punctuation around it aside."""

    def __init__(self) -> None:
        self.characters: Counter[str] = Counter()
        self._tables = [_SCHEMA.empty_table()]

    def add(self, transcripts: Array) -> None:
        census = Census(transcripts)
        self.characters.update(census.counts)
        texts = census.texts
        if breaks := [each for each in census.counts if is_unspaced(each) or each in _WORD_SEPARATORS]:
            texts = pc.replace_substring_regex(texts, f"[{''.join(breaks)}]+", " ")
        counted = pc.value_counts(pc.list_flatten(pc.utf8_split_whitespace(texts)))
        marks = "".join(each for each in census.counts if unicodedata.category(each)[0] not in "LMN")
        words = pc.utf8_lower(pc.utf8_normalize(pc.utf8_trim(counted.field("values"), marks), "NFD"))
        self._take(pa.table([words, counted.field("counts")], _SCHEMA).filter(pc.not_equal(words, "")))

    def merge(self, other: "Vocabulary") -> None:
        self.characters.update(other.characters)
        self._take(other.words)

    def _take(self, table: pa.Table) -> None:
        self._tables.append(table)
        if sum(map(len, self._tables[1:])) > max(len(self._tables[0]), _UNMERGED_WORDS):
            self._tables = [self.words]

    @property
    def words(self) -> pa.Table:
        """Returns each `word` once, with the `times` that it occurs."""
        if len(self._tables) > 1:
            summed = pa.concat_tables(self._tables).group_by("word").aggregate([("times", "sum")])
            self._tables = [pa.table([summed["word"], summed["times_sum"]], _SCHEMA)]
        return self._tables[0]

    @property
    def word_count(self) -> int:
        return pc.sum(self.words["times"]).as_py() or 0

    @property
    def unspaced(self) -> Counter[str]:
        return Counter({each: times for each, times in self.characters.items() if is_unspaced(each)})

    def most_common(self, count: int) -> list[tuple[str, int]]:
        order = [("times", "descending"), ("word", "ascending")]
        top = (
            self.words.take(pc.select_k_unstable(self.words, count, order)) if len(self.words) else self.words
        )
        return [(unicodedata.normalize("NFC", each["word"]), each["times"]) for each in top.to_pylist()]

    def words_outside(self, other: "Vocabulary") -> int:
        """Counts the running words that the other vocabulary lacks."""
        is_known = pc.is_in(self.words["word"], other.words["word"].combine_chunks())
        return pc.sum(self.words["times"].filter(pc.invert(is_known))).as_py() or 0


@dataclass
class Part:
    """A part is an input, or one of its splits."""

    manifest: str
    split: str | None
    dropped: int = 0
    vocabulary: Vocabulary = field(default_factory=Vocabulary)


@dataclass
class Makeup:
    parts: list[Part]
    # One for each kept row, with the columns of `KEPT` and `STATED`. A `speaker` is a hash, or 0 for none.
    rows: pd.DataFrame
    knows_traits: bool
    measured_drops: Counter[str]  # by rule, the dropped rows that have its finding and a known length


def makeup_of(folder: Path, summary: dict[str, Any]) -> Makeup:
    file = ReportFiles(folder).utterances
    try:
        parts = _parts(file, summary)
        numbers = {(part.manifest, part.split): number for number, part in enumerate(parts)}
        tables, kept, measured_drops = [KEPT.empty_table()], [np.empty(0, bool)], Counter[str]()
        for batch in _batches(file, _READ):
            kept.append(mask(batch["kept"]))
            measured = batch["rules"].filter(~kept[-1] & present(batch["duration"]))
            measured_drops.update(value_counts(pc.list_flatten(measured)))
            part = _part_numbers(batch, numbers)
            for number in np.unique(part).tolist():
                parts[number].dropped += int((~kept[-1] & (part == number)).sum())
                parts[number].vocabulary.add(batch["transcript"].filter(kept[-1] & (part == number)))
            tables.append(reduced(batch.filter(kept[-1]), part[kept[-1]]))
    except (OSError, pa.ArrowException) as error:
        raise UsageError(f"The report in {folder} is damaged: {error}") from None
    table = pa.concat_tables(tables)
    stated = _stated(folder / EVIDENCE, np.concatenate(kept))
    columns = by_name(table) | by_name(conform(STATED, len(table), {}) if stated is None else stated)
    return Makeup(parts, pa.table(columns).to_pandas(), stated is not None, measured_drops)


def _batches(file: pq.ParquetFile, schema: pa.Schema) -> Iterator[pa.Table]:
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(batch_rows(), [group], schema.names):
            yield conform(schema, len(batch), by_name(batch))


def _parts(file: pq.ParquetFile, summary: dict[str, Any]) -> list[Part]:
    splits: defaultdict[str, dict[str | None, None]] = defaultdict(dict)
    for batch in _batches(file, pa.schema([_READ.field("manifest"), _READ.field("split")])):
        for pair in batch.group_by(["manifest", "split"], use_threads=False).aggregate([]).to_pylist():
            if len(own := splits[pair["manifest"]]) <= _MOST_SPLITS:
                own[pair["split"]] = None
    return [
        Part(manifest, split)
        for manifest in summary["by_input"]
        for split in (splits[manifest] if 0 < len(splits[manifest]) <= _MOST_SPLITS else [None])
    ]


def _part_numbers(batch: pa.Table, numbers: dict[tuple[str, str | None], int]) -> np.ndarray:
    manifests, splits = (
        pc.dictionary_encode(flat(batch[name]), null_encoding="encode") for name in ("manifest", "split")
    )
    pairs = itertools.product(manifests.dictionary.to_pylist(), splits.dictionary.to_pylist())
    known = np.array([numbers.get(pair, numbers.get((pair[0], None), -1)) for pair in pairs], np.int32)
    return known[manifests.indices.to_numpy() * len(splits.dictionary) + splits.indices.to_numpy()]


def reduced(rows: pa.Table, part: np.ndarray) -> pa.Table:
    columns = {
        "part": part,
        "speaker": keys(rows["speaker"]),
        "seconds": rows["duration"],
        "characters": pc.utf8_length(rows["transcript"]),
        "codec": _category(rows["codec"]),
    }
    own = {name: pc.cast(rows[name], pa.float32(), safe=False) for name in ("sample_rate", "channels")}
    return conform(KEPT, len(rows), columns | own)


def _category(values: Array) -> Array:
    trimmed = pc.utf8_trim_whitespace(flat(values))
    return pc.dictionary_encode(only(mask(pc.not_equal(trimmed, "")), trimmed))


def traits_of(input: Input, rows: pa.Table) -> pa.Table:
    traits = all_formats()[input.format].traits(input, rows)
    if rows["language"].null_count < len(rows):
        traits["language"] = pc.coalesce(traits.get("language", rows["language"]), rows["language"])
    return conform(STATED, len(rows), {name: _category(each) for name, each in traits.items()})


def _stated(folder: Path, kept: np.ndarray) -> pa.Table | None:
    """Returns the speaker traits that the kept rows state, or None if the report lacks its evidence."""
    tables = [STATED.empty_table()]
    try:
        evidence = Evidence.load(folder)
        for extent in evidence.extents:
            if kept[extent.span].any():
                input = evidence.inputs[extent.input]
                rows = evidence.rows.read(extent.number, ["cells", "traits", "language"])
                rows = rows.filter(kept[extent.span])
                tables.append(traits_of(input, rows))
    except (UsageError, OSError, pa.ArrowInvalid):
        return None
    return pa.concat_tables(tables) if evidence.row_count == len(kept) else None
