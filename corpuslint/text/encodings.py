"""Naming the encoding of bytes that are not UTF-8."""

import codecs

# With these in the running, English with Windows' curly quotes is taken for one of them.
_LONG_OUT_OF_USE = ("mac-cyrillic", "mac-greek", "mac-iceland", "mac-latin2", "mac-turkish")


def is_utf8(data: bytes) -> bool:
    return data.isascii() or len(data.decode("utf-8", "ignore").encode()) == len(data)


def is_wide(head: bytes) -> bool:
    """Whether a file that starts so may be UTF-16 or UTF-32."""
    return b"\0" in head[:8] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def detected_encoding(data: bytes) -> str:
    """Python's name for it. Bytes that are no text in any encoding stay UTF-8, with their faults."""
    import chardet

    # Its confidence can be 0.1 when it is right, so that is not looked at.
    name = chardet.detect(data, exclude_encodings=_LONG_OUT_OF_USE)["encoding"]
    return "utf-8" if name in (None, "ascii", "UTF-8-SIG") else codecs.lookup(name).name


def encoding_label(encoding: str) -> str:
    return "Shift-JIS (cp932)" if encoding == "cp932" else encoding
