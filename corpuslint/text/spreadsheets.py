"""Keeping a cell from acting as a formula, and knowing one whose formula has failed."""

import re

UNSAFE = r"[\p{Cc}\x{202A}-\x{202E}\x{2066}-\x{2069}]"  # for Arrow: what a terminal or a sheet would obey
# As Excel writes them in English, German, French, Spanish, Portuguese and Russian.
ERROR_VALUES = (
    "#N/A", "#REF!", "#DIV/0!", "#VALUE!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
    "#BEZUG!", "#WERT!", "#ZAHL!", "#VALEUR!", "#NOM?", "#NOMBRE!",
    "#N/D", "#¡REF!", "#¡DIV/0!", "#¡VALOR!", "#¿NOMBRE?", "#¡NUM!", "#VALOR!", "#NOME?", "#NÚM!",
    "#Н/Д", "#ССЫЛКА!", "#ДЕЛ/0!", "#ЗНАЧ!", "#ИМЯ?", "#ЧИСЛО!",
)  # fmt: skip
# A spreadsheet set to semicolons starts a new cell after one, quotes or not.
_FORMULA = r"(?=[\s']*+[=+\-@＝＋－＠])"
_UNGUARDED, _GUARDED = re.compile(f"(^|;){_FORMULA}"), re.compile(f"(^|;)'{_FORMULA}")


def guarded(text: str) -> str:
    """Puts an apostrophe where a formula could start. `unguarded` gives the text back."""
    may_start_one = text and (";" in text or not text[0].isalnum())
    return _UNGUARDED.sub(r"\1'", text) if may_start_one else text


def unguarded(cell: str) -> str:
    return _GUARDED.sub(r"\1", cell) if "'" in cell else cell
