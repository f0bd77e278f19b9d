"""Naming the encoding of bytes that are not UTF-8."""

import codecs

# What editors and spreadsheets save. chardet knows twice as many, and takes short files for the rare ones.
_IN_USE = (
    "ascii utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256"
    " cp1257 cp1258 cp874 cp850 cp866 koi8-r koi8-u mac-roman iso8859-2 iso8859-5 iso8859-6 iso8859-7"
    " iso8859-8 iso8859-13 iso8859-15 cp932 euc-jp gb18030 big5 cp949 euc-kr"
)
WINDOWS_LATIN = ("cp1250", "cp1252", "cp1254", "cp1257")


def is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode("utf-8", "ignore").encode()) == len(data)


def is_wide(head: bytes) -> bool:
    """Whether a file that starts so may be UTF-16 or UTF-32."""
    return b"\0" in head[:8] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def detected_encoding(data: bytes) -> str:
    """Python's name for it. Bytes that are no text in any encoding stay UTF-8, with their faults."""
    import chardet

    # Its confidence can be 0.1 when it is right, so that is not looked at.
    name = chardet.detect(data, include_encodings=_IN_USE.split())["encoding"]
    return "utf-8" if name in (None, "ascii", "UTF-8-SIG") else codecs.lookup(name).name


def encoding_label(encoding: str) -> str:
    return "Shift-JIS (cp932)" if encoding == "cp932" else encoding
