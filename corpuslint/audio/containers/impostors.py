"""Naming what a file really is when it is not what its name says."""

import re

_SIGNATURES = {
    b"version https://git-lfs": "a Git LFS pointer (run `git lfs pull`)",
    b"/annex/objects/": "a git-annex pointer (run `git annex get`)",
    b"PK\x03\x04": "a zip archive",
    b"\x1f\x8b": "a gzip archive",
    b"BZh": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"\x28\xb5\x2f\xfd": "a zstd archive",
    b"7z\xbc\xaf": "a 7-Zip archive",
    b"Rar!": "a RAR archive",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a PNG image",
    b"\xff\xd8\xff": "a JPEG image",
    b"GIF8": "a GIF image",
    b"\x7fELF": "a program",
    b"PAR1": "a Parquet file",
    b"ARROW1": "an Arrow file",
    b"SQLite format": "an SQLite database",
    b"\x93NUMPY": "a NumPy array",
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls or .doc)",
    b"\x00\x05\x16\x07": "a macOS resource fork",
}
_TEXT_KINDS = (
    (re.compile(rb"<(!doctype html|html?|head|body)\b", re.IGNORECASE), "an HTML page"),
    (re.compile(rb"^\s*<"), "an XML document"),
    (re.compile(rb"^\s*[\[{]"), "JSON text"),
)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")


def known_impostor(head: bytes) -> str | None:
    return next((name for magic, name in _SIGNATURES.items() if head.startswith(magic)), None)


def may_be_audio(head: bytes) -> bool:
    """Rules out text and known impostors, so that no decoder gets to see a playlist."""
    return not known_impostor(head) and bool(head.strip(b"\0")) and bool(_BINARY.search(head))


def describe_content(head: bytes) -> str:
    if name := known_impostor(head):
        return name
    if not head.strip(b"\0"):
        return "filled with zero bytes"
    if _BINARY.search(head):
        return f"unknown binary data (it starts {head[:8].hex(' ')})"
    return next((name for pattern, name in _TEXT_KINDS if pattern.search(head)), "plain text")
