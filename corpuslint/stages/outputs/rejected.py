"""rejected.csv: the dropped rows and why, safe to open in a spreadsheet."""

import codecs
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.base import holds_any, write_lines
from corpuslint.model.arrays import Array, as_text, flat, integers, map_where, mask, present
from corpuslint.model.schema import ERROR
from corpuslint.text.characters import visible

_COLUMNS = ("row", "manifest", "line", "id", "audio", "duration", "transcript", "rules", "reason")
_CELL_CHARACTERS = 30_000  # a spreadsheet holds 32,767
_UNSAFE = r"[\p{Cc}\x{202A}-\x{202E}\x{2066}-\x{2069}]"
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]"
# A spreadsheet set to semicolons starts a new cell there, quotes or not.
_FORMULA_AFTER_SEMICOLON = r"(;\s*)([=+\-@])"


def _inert(column: Array) -> Array:
    texts = flat(pc.fill_null(column, ""))
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > _CELL_CHARACTERS:
        texts = pc.utf8_slice_codeunits(texts, 0, _CELL_CHARACTERS)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, _UNSAFE)), visible)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, _FORMULA)), "'".__add__)
    if holds_any(texts, ";"):
        texts = pc.replace_substring_regex(texts, _FORMULA_AFTER_SEMICOLON, r"\1'\2")
    return pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")


class RejectedWriter:
    def __init__(self, path: Path) -> None:
        self._file = path.open("wb")
        # Without the mark, Excel takes the file for a legacy encoding.
        self._file.write(codecs.BOM_UTF8 + ",".join(_COLUMNS).encode() + b"\n")

    def add(self, utterances: pa.Table, findings: pa.Table) -> None:
        dropped = utterances.filter(pc.invert(utterances["kept"]))
        if not len(dropped):
            return
        errors = findings.filter(
            present(findings["row"]) & mask(pc.equal(findings["severity"], ERROR)) & ~mask(findings["fixed"])
        )
        offsets = np.append(
            np.searchsorted(integers(errors["row"]), integers(dropped["row"])), len(errors)
        ).astype(np.int32)

        def joined(name: str) -> Array:
            return pc.binary_join(pa.ListArray.from_arrays(offsets, flat(errors[name])), " ")

        columns = {name: dropped[name] for name in _COLUMNS[:-2]} | {
            "rules": joined("rule"),
            "reason": joined("message"),
        }
        columns["duration"] = pc.round(dropped["duration"], 3)
        cells = (
            _inert(column) if column.type == pa.string() else pc.fill_null(as_text(column), "")
            for column in columns.values()
        )
        write_lines(self._file, ",", *cells)

    def close(self) -> None:
        self._file.close()
