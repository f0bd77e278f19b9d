"""Finding rows by name or words, in a folded copy of their text."""

import glob
import re
import threading

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.explorer.folding import folded, folded_column
from corpuslint.explorer.origins import Origins
from corpuslint.explorer.tables import Tables
from corpuslint.schema.arrays import Mask, flat

_SEARCHED = ("id", "speaker", "transcript", "original_transcript", "heard")
_PATH = "coalesce(original_audio, audio)"
# Folding has made all double quotes straight. Single ones count only where they cannot be apostrophes.
_TERM = re.compile(r""""([^"]*)"?|'(\S.*?)'(?!\S)|([^\s"]+)""")
_FOLDED = pa.schema({"row": pa.int64(), "text": pa.string()})
_MOST_CHARACTERS = 500
_ROWS_AT_ONCE = 1 << 13


def terms_of(query: str) -> tuple[str, ...]:
    """Its words and quoted phrases."""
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
        """It takes seconds for a million rows, so it is started ahead of need."""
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
