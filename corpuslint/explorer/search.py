"""Finding rows by name or words, in a folded copy of their text."""

import contextlib
import functools
import glob
import re
import threading
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.explorer.origins import Origins
from corpuslint.explorer.tables import Tables
from corpuslint.schema.arrays import Array, Mask, flat, utf8_bytes
from corpuslint.text.census import Census
from corpuslint.text.characters import is_invisible

# Dotless i has the same capital as i. Arabic's stretch is mere layout, and its yeh and kaf have two codes.
_ALIKE = {"ı": "i", "’": "'", "ʼ": "'", "\u0640": "", "\u06cc": "\u064a", "\u06a9": "\u0643", "ٱ": "ا"}
_ALIKE |= {"‘": "'", "‚": "'"} | dict.fromkeys("“”„‟«»「」『』〝〞", '"')
# Unicode does not take these diacritics apart, as it does accents.
_WITH_DIACRITIC = re.compile(r"((?:LATIN|CYRILLIC) SMALL LETTER \w+) WITH ")
# The combining classes of vowels that are letters of their scripts: Telugu, Thai, Lao and Tibetan.
_VOWELS = (84, 91, 103, 118, 129, 130, 132)

_SEARCHED = ("id", "speaker", "transcript", "original_transcript", "heard")
_PATH = "coalesce(original_audio, audio)"
# Folding has made all double quotes straight. Single ones count only where they cannot be apostrophes.
_TERM = re.compile(r""""([^"]*)"?|'(\S.*?)'(?!\S)|([^\s"]+)""")
_FOLDED = pa.schema({"row": pa.int64(), "text": pa.string()})
_MOST_CHARACTERS = 500
_ROWS_AT_ONCE = 1 << 13


def _base(character: str) -> str:
    name = unicodedata.name(character, "")
    if character.isspace():
        return " "
    if unicodedata.combining(character) not in (0, *_VOWELS) or "VARIATION SELECTOR" in name:
        return ""
    if name and is_invisible(character):
        return ""
    if letter := _WITH_DIACRITIC.match(name):
        with contextlib.suppress(KeyError):
            return unicodedata.lookup(letter[1])
    return str(unicodedata.decimal(character)) if character.isdecimal() else _ALIKE.get(character, character)


@functools.cache
def _folded_character(character: str) -> str:
    apart = unicodedata.normalize("NFKD", character)
    # A mark goes before folding can make a letter of it, as it would of the Greek iota below.
    lower = "".join(map(_base, apart)).casefold()
    return "".join(map(_base, unicodedata.normalize("NFKD", lower)))


def folded(text: str) -> str:
    return "".join(map(_folded_character, text))


def folded_column(texts: Array) -> pa.Array:
    """Folds a column as `folded` does each text, but Python sees each distinct character only once."""
    census = Census(texts)
    distinct = np.flatnonzero(np.bincount(census.codes))
    places = np.zeros(distinct.max(initial=0) + 1, np.int32)
    places[distinct] = np.arange(len(distinct))
    pieces = pa.array([_folded_character(chr(code)) for code in distinct.tolist()], pa.string())
    data, offsets = utf8_bytes(pieces.take(places[census.codes]))
    return pa.StringArray.from_buffers(len(texts), pa.py_buffer(offsets[census.offsets]), pa.py_buffer(data))


def terms_of(query: str) -> tuple[str, ...]:
    """Splits a query into its words and quoted phrases."""
    if len(query) > _MOST_CHARACTERS:
        raise UsageError(f"A search may have up to {_MOST_CHARACTERS} characters.")
    terms = ("".join(groups).strip() for groups in _TERM.findall(folded(query)))
    return tuple(dict.fromkeys(filter(None, terms)))


class Search:
    def __init__(self, tables: Tables, origins: Origins) -> None:
        self._tables, self._origins = tables, origins
        self._lock = threading.Lock()
        self._is_ready = self._is_abandoned = False

    def prepare(self) -> None:
        """Builds the folded copy. That takes seconds for a million rows, so it starts ahead of need."""
        columns = ", ".join(_SEARCHED)
        file_name = f"CASE WHEN ends_with({_PATH}, '/' || id) THEN NULL ELSE parse_filename({_PATH}) END"
        with self._lock, self._tables.cursor() as cursor:
            if self._is_ready:
                return
            texts = cursor.sql(
                f"SELECT row, concat_ws(' | ', {columns}, {file_name}) AS text FROM utterances"
            )
            more, names = self._origins.names(self._tables.rows), pa.array([], pa.string())
            # On the disk, it costs a search little more than in memory, and no memory.
            with pq.ParquetWriter(
                self._tables.folded, _FOLDED, compression="none", use_dictionary=False
            ) as file:
                for batch in texts.to_arrow_reader(_ROWS_AT_ONCE):
                    if self._is_abandoned:
                        raise UsageError("The report was closed.")
                    while len(names) < len(batch):
                        names = pa.concat_arrays([names, flat(next(more))])
                    text = pc.binary_join_element_wise(batch["text"], names[: len(batch)], " | ")
                    names = names[len(batch) :]
                    file.write(pa.table([batch["row"], folded_column(text)], schema=_FOLDED))
            cursor.read_parquet(glob.escape(self._tables.folded), hive_partitioning=False).create_view(
                "folded"
            )
            self._is_ready = True

    def abandon(self) -> None:
        self._is_abandoned = True
        with self._lock:
            pass

    def rows_with(self, terms: tuple[str, ...]) -> Mask:
        self.prepare()
        rows = np.ones(self._tables.rows, bool)
        for term in terms:
            found = self._tables.mask("folded", "contains(text, ?)", term)
            # A word such as "other" also names a folder, so folders are searched last.
            rows &= found | self._in_paths(term) if "/" in term or not found.any() else found
        return rows

    def _in_paths(self, term: str) -> Mask:
        term = re.sub(r"^(\.\.?/)+", "", term)
        # Most paths are ASCII, and lowering those is far quicker than folding them.
        rows = self._tables.mask("utterances", f"contains(lower({_PATH}), ?)", term)
        others = self._tables.table(
            f"SELECT row, {_PATH} AS path FROM utterances WHERE strlen(path) > length(path)"
        )
        for part in others.to_batches(_ROWS_AT_ONCE):
            rows[part[0].filter(pc.match_substring(folded_column(part[1]), term)).to_numpy()] = True
        return rows
