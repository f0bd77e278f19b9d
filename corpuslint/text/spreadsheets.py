"""Keeping a cell from acting as a formula."""

import re

UNSAFE = r"[\p{Cc}\x{202A}-\x{202E}\x{2066}-\x{2069}]"  # for Arrow: what a terminal or a sheet would obey
# A spreadsheet set to semicolons starts a new cell after one, quotes or not.
_FORMULA = r"(?=[\s']*+[=+\-@＝＋－＠])"
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_FORMULA}"), re.compile(f"(^|;)'{_FORMULA}")


def guarded(text: str) -> str:
    """With an apostrophe where a formula could start. `unguarded` gives the text back."""
    may_start_one = text and (";" in text or not text[0].isalnum())
    return _UNGUARDED.sub(r"\1'", text) if may_start_one else text


def unguarded(cell: str) -> str:
    return _GUARDED.sub(r"\1", cell) if "'" in cell else cell
