"""Naming the encoding of bytes that are not UTF-8."""

import codecs
import re

from corpuslint.errors import UsageError

# What editors and spreadsheets save. chardet knows twice as many, and takes short files for the rare ones.
WINDOWS_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257")
_LATIN = (*WINDOWS_LATIN, "cp1258", "cp850", "mac-roman", "iso8859-2", "iso8859-13", "iso8859-15")
_OTHERS = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1251 cp1255 cp1256 cp874 cp866 iso8859-5"
    " iso8859-6 iso8859-8 cp932 euc-jp gb18030 big5 cp949 euc-kr"
)
# By its answer, a confidence that chardet does not reach where it misreads capitals. Greek capitals look
# like small letters in KOI8, and the other way round.
_SURE_FROM = dict.fromkeys(_LATIN, 0.08) | {"koi8-r": 0.55, "koi8-u": 0.55, "cp1253": 0.4, "iso8859-7": 0.4}
_USUALLY_SURE_FROM = 0.3
# Paths, keys and ids lower that confidence. A pipe may be the second byte of an East Asian character.
_BETWEEN_CELLS = re.compile(rb'[\0-\x1f",;]|(?<![\x80-\xff])\||^[!-~]*[0-9_][!-~]* ')
_READINGS_SHOWN, _SHOWN_CHARACTERS, _LINES_TRIED = 10, 50, 200


def is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode("utf-8", "ignore").encode()) == len(data)


def _ranked(data: bytes) -> list[tuple[str, float]]:
    """Ranks Python's codecs, the likeliest first. Bytes that are no text in any encoding stay UTF-8."""
    import chardet

    found = chardet.detect_all(data, ignore_threshold=True, include_encodings=[*_SURE_FROM, *_OTHERS.split()])
    return [
        ("utf-8" if name in (None, "ascii", "UTF-8-SIG") else codecs.lookup(name).name, each["confidence"])
        for each in found
        for name in [each["encoding"]]
    ]


def wide_encoding(head: bytes) -> str | None:
    """Returns the kind of UTF-16 or UTF-32 of a file that starts so, if it is either."""
    if b"\0" not in head[:8] and not head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return None
    name, _ = _ranked(head)[0]
    return name if name.startswith(("utf-16", "utf-32")) else None


class LegacyGuess:
    """This holds what chardet makes of some lines that are not UTF-8."""

    def __init__(self, lines: list[bytes]) -> None:
        self._cells = [cell for line in lines for cell in _BETWEEN_CELLS.split(line) if not cell.isascii()]
        ranked = _ranked(b" ".join(self._cells))
        name, confidence = ranked[0]
        self._is_sure = name == "utf-8" or confidence >= _SURE_FROM.get(name, _USUALLY_SURE_FROM)
        self.candidates = [name] if self._is_sure else [name for name, _ in ranked]

    def encoding(self, shown: str) -> str:
        """Returns the encoding. If unsure it raises UsageError, since a wrong guess writes gibberish."""
        if self._is_sure:
            return self.candidates[0]
        readings: dict[tuple[str, ...], str] = {}
        for name in self.candidates:
            lines = tuple(excerpt(cell.decode(name, "replace")) for cell in self._cells[:_LINES_TRIED])
            readings.setdefault(lines, name)
        names = list(readings.values())[:_READINGS_SHOWN]
        # The line that tells the likeliest ones apart.
        texts = max(
            zip(*list(readings)[:_READINGS_SHOWN], strict=True),
            key=lambda each: [text not in each[:at] for at, text in enumerate(each)],
        )
        listed = (f"\n  {name:<11}{text!r}" for name, text in zip(names, texts, strict=True))
        raise UsageError(
            f"{shown} is not UTF-8, and its encoding cannot be told for sure. Pass --encoding with the name"
            f" that reads it right, or save it as UTF-8.{''.join(listed)}"
        )


def excerpt(text: str) -> str:
    """Returns a piece that starts shortly before the first character that is not ASCII."""
    start = max(next((index for index, each in enumerate(text) if not each.isascii()), 0) - 10, 0)
    return text[start : start + _SHOWN_CHARACTERS].strip()


def encoding_label(encoding: str) -> str:
    return "Shift-JIS (cp932)" if encoding == "cp932" else encoding
