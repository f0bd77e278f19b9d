"""Finding rows by name or words, in a folded copy of their text."""

import glob
import re
import threading

import pyarrow as pa
import pyarrow.parquet as pq

from corpuslint.errors import UsageError
from corpuslint.explorer.folding import folded, folded_column
from corpuslint.explorer.tables import Tables
from corpuslint.model.arrays import Mask

_SEARCHED = ("id", "speaker", "transcript", "original_transcript", "heard")
_TERM = re.compile(r'"([^"]+)"|(\S+)')
_FOLDED = pa.schema({"row": pa.int64(), "text": pa.string()})
_MOST_CHARACTERS = 500
_ROWS_AT_ONCE = 1 << 13


def terms_of(query: str) -> tuple[str, ...]:
    """Its words and quoted phrases."""
    if len(query) > _MOST_CHARACTERS:
        raise UsageError(f"A search may have up to {_MOST_CHARACTERS} characters.")
    return tuple(dict.fromkeys(phrase or word for phrase, word in _TERM.findall(folded(query))))


class Search:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self._lock = threading.Lock()
        self._is_ready = self._is_abandoned = False

    def prepare(self) -> None:
        """It takes seconds for a million rows, so it is started ahead of need."""
        columns = ", ".join(name for name in _SEARCHED if name in self._tables.columns)
        with self._lock, self._tables.cursor() as cursor:
            if self._is_ready:
                return
            texts = cursor.sql(f"SELECT row, concat_ws(' | ', {columns}) AS text FROM utterances")
            # On the disk, it costs a search little more than in memory, and no memory.
            with pq.ParquetWriter(
                self._tables.folded, _FOLDED, compression="none", use_dictionary=False
            ) as file:
                for batch in texts.to_arrow_reader(_ROWS_AT_ONCE):
                    if self._is_abandoned:
                        raise UsageError("The report was closed.")
                    file.write(pa.table([batch["row"], folded_column(batch["text"])], schema=_FOLDED))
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
        return self._tables.mask("folded", " AND ".join(["contains(text, ?)"] * len(terms)), *terms)
