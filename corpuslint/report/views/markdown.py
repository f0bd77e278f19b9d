"""Markdown in which text from a corpus stays text."""

import re
from collections.abc import Iterable, Sequence

from corpuslint.text.characters import visible

_LONGEST_VALUE = 80
_MARKUP = re.compile(r"[\\`*_\[\]<>&~$]")
_LINK = re.compile(r"(\S*(?:://|@|www\.)\S*)")


def code(value: str) -> str:
    """Makes a code span, since nothing else keeps every renderer from making links, formulas and emoji."""
    shown = visible(value[:_LONGEST_VALUE] + ("…" if len(value) > _LONGEST_VALUE else ""))
    fence = "`" * (1 + max(map(len, re.findall("`+", shown)), default=0))
    pad = " " if not shown or shown[0] in "` " or shown[-1] in "` " else ""
    return f"{fence}{pad}{shown}{pad}{fence}"


def prose(text: str) -> str:
    """Escapes a sentence that may quote a corpus, for anywhere but the start of a line."""
    pieces = _LINK.split(visible(text))
    return "".join(code(each) if at % 2 else _MARKUP.sub(r"\\\g<0>", each) for at, each in enumerate(pieces))


def table(header: Sequence[str], rows: Iterable[Sequence[str]], text_columns: Sequence[int] = (0,)) -> str:
    """Makes a table whose other columns hold figures. Cells are padded, so the source reads as one too."""
    lines = [[cell.replace("|", r"\|") for cell in line] for line in (header, *rows)]
    widths = [max(4, *map(len, column)) for column in zip(*lines, strict=True)]
    rule = ["-" * (width - 1) + ("-" if at in text_columns else ":") for at, width in enumerate(widths)]

    def written(line: Sequence[str]) -> str:
        cells = (
            cell.ljust(width) if at in text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(line, widths, strict=True))
        )
        return f"| {' | '.join(cells)} |"

    return "\n".join(map(written, [lines[0], rule, *lines[1:]]))
