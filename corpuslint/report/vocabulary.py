"""Counting the words of transcripts, batch by batch, and the characters where a script has no spaces."""

import unicodedata
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Array
from corpuslint.text.census import Census
from corpuslint.text.characters import is_unspaced

_WORD_SEPARATORS = "\u0f0b\u1361\u200b"  # Tibetan's tsheg, Ethiopic's wordspace, the zero-width space
_SCHEMA = pa.schema({"word": pa.string(), "times": pa.int64()})
_UNMERGED_WORDS = 200_000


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
        """Each `word` once, with the `times` that it occurs."""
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
        """How many of the running words the other lacks."""
        is_known = pc.is_in(self.words["word"], other.words["word"].combine_chunks())
        return pc.sum(self.words["times"].filter(pc.invert(is_known))).as_py() or 0
