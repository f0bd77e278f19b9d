"""Whether the quotes in a tab- or pipe-separated file are syntax or text.

Common Voice wrote CSV quoting in its older releases and raw sentences in its newer ones.
"""

import re
from typing import NamedTuple

import pyarrow.compute as pc

from corpuslint.formats.textfile import TextFile
from corpuslint.model.arrays import holds_any

_WELL_QUOTED = re.compile(r'"(?:[^"]++|"")*+"')


class Quoting(NamedTuple):
    quoted: bool
    swallowed_rows: int = 0  # what a quoting reader would lose of a raw file
    first_open_line: int | None = None


def detect_quoting(file: TextFile, delimiter: str, audio: int, default: bool) -> Quoting:
    escapes = strays = swallowed = last_line = 0
    opened: int | None = None
    first_opened: int | None = None
    for block in file.blocks():
        last_line = block.first + len(block.texts) - 1
        if not holds_any(block.texts, '"'):
            continue
        for index in pc.indices_nonzero(pc.match_substring(block.texts, '"')).to_pylist():
            line, text = block.first + index, block.texts[index].as_py()
            cells = text.split(delimiter)
            for column, cell in enumerate(cells):
                if _WELL_QUOTED.fullmatch(cell):
                    escapes += '""' in cell[1:-1] or column == audio
                elif '"' in cell:
                    # An open or closed half may be a quoted newline or delimiter: it counts for neither.
                    half = _WELL_QUOTED.fullmatch(cell + '"') or _WELL_QUOTED.fullmatch('"' + cell)
                    strays += not (half and default)
            if opened is not None:
                if '"' in text.replace('""', ""):
                    swallowed, opened = swallowed + line - opened, None
            elif any(_WELL_QUOTED.fullmatch(cell + '"') for cell in cells):
                opened, first_opened = line, first_opened or line
    if escapes > strays or (default and not strays):
        return Quoting(True)
    return Quoting(False, swallowed + (last_line - opened if opened else 0), first_opened)
