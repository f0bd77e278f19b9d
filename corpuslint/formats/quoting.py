"""Whether the quotes in a tab- or pipe-separated file are syntax or text.

Common Voice wrote CSV quoting in its older releases and raw sentences in its newer ones.
"""

from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from corpuslint.formats.records import holds_quote
from corpuslint.formats.textfile import TextFile
from corpuslint.schema.arrays import holds_any, mask, mask_at

_INSIDE = '(?:[^"]|"")*'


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
        rows = np.flatnonzero(holds_quote(block.texts))
        split = pc.split_pattern(texts := block.texts.take(rows), delimiter)
        at = np.flatnonzero(holds_quote(split.values))
        cells, owners = split.values.take(at), pc.list_parent_indices(split).to_numpy()[at]
        whole, opening, closing = (
            mask(pc.match_substring_regex(cells, f"^{each}$"))
            for each in (f'"{_INSIDE}"', f'"{_INSIDE}', f'{_INSIDE}"')
        )
        is_audio = at - split.offsets.to_numpy()[owners] == audio
        escapes += int(
            np.count_nonzero(whole & (is_audio | mask(pc.greater(pc.count_substring(cells, '"'), 2))))
        )
        # An open or closed half may be a quoted newline or delimiter: it counts for neither.
        strays += int(np.count_nonzero(~whole & ~((opening | closing) & default)))
        opens = mask_at(len(rows), owners[opening])
        closes = holds_quote(pc.replace_substring(texts, '""', ""))
        for line, does_open, does_close in zip((block.first + rows).tolist(), opens, closes, strict=True):
            if opened is not None:
                if does_close:
                    swallowed, opened = swallowed + line - opened, None
            elif does_open:
                opened, first_opened = line, first_opened or line
    if escapes > strays or (default and not strays):
        return Quoting(True)
    return Quoting(False, swallowed + (last_line - opened if opened else 0), first_opened)
