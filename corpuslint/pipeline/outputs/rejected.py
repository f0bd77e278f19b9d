"""rejected.csv: the dropped rows and why, safe to open in a spreadsheet."""

import codecs

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.verdict import open_errors
from corpuslint.formats.writers.base import as_lines
from corpuslint.schema.arrays import Array, as_text, flat, holds_any, integers, map_where, mask, present
from corpuslint.text.characters import visible
from corpuslint.text.spreadsheets import UNSAFE

_COLUMNS = ("row", "manifest", "line", "id", "audio", "duration", "transcript", "rules", "reason")
# Without the mark, Excel takes the file for a legacy encoding.
HEADER = codecs.BOM_UTF8 + ",".join(_COLUMNS).encode() + b"\n"
_CELL_CHARACTERS = 30_000  # a spreadsheet holds 32,767
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]"
# A spreadsheet set to semicolons starts a new cell there, quotes or not.
_FORMULA_AFTER_SEMICOLON = r"(;\s*)([=+\-@])"


def _inert(column: Array) -> Array:
    texts = flat(pc.fill_null(column, ""))
    if (pc.max(pc.binary_length(texts)).as_py() or 0) > _CELL_CHARACTERS:
        texts = pc.utf8_slice_codeunits(texts, 0, _CELL_CHARACTERS)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, UNSAFE)), visible)
    texts = map_where(texts, mask(pc.match_substring_regex(texts, _FORMULA)), "'".__add__)
    if holds_any(texts, ";"):
        texts = pc.replace_substring_regex(texts, _FORMULA_AFTER_SEMICOLON, r"\1'\2")
    return pc.binary_join_element_wise('"', pc.replace_substring(texts, '"', '""'), '"', "")


def lines(utterances: pa.Table, findings: pa.Table) -> bytes:
    dropped = utterances.filter(pc.invert(utterances["kept"]))
    if not len(dropped):
        return b""
    errors = findings.filter(present(findings["row"]) & open_errors(findings))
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
    return as_lines(",", *cells)
