"""Finding rows by name or words, in a folded copy of their text."""

import re
import threading

import pyarrow as pa

from corpuslint.errors import UsageError
from corpuslint.explorer.folding import folded, folded_column
from corpuslint.explorer.tables import Tables
from corpuslint.model.arrays import Mask

_SEARCHED = ("id", "speaker", "transcript", "original_transcript", "heard")
_TERM = re.compile(r'"([^"]+)"|(\S+)')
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
        with self._lock, self._tables.cursor() as reading, self._tables.cursor() as writing:
            if self._is_ready:
                return
            writing.execute("CREATE OR REPLACE TABLE folded (row INTEGER, text VARCHAR)")
            texts = reading.sql(f"SELECT row, concat_ws(' | ', {columns}) AS text FROM utterances")
            for batch in texts.to_arrow_reader(_ROWS_AT_ONCE):
                if self._is_abandoned:
                    raise UsageError("The report was closed.")
                rows = pa.table({"row": batch["row"], "text": folded_column(batch["text"])})
                writing.from_arrow(rows).insert_into("folded")
            self._is_ready = True

    def abandon(self) -> None:
        self._is_abandoned = True
        with self._lock:
            pass

    def rows_with(self, terms: tuple[str, ...]) -> Mask:
        self.prepare()
        return self._tables.mask("folded", " AND ".join(["contains(text, ?)"] * len(terms)), *terms)
