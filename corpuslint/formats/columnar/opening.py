"""Telling Parquet and Arrow files from others, and opening either."""

import os

from corpuslint.audio.containers.impostors import describe_content, known_impostor
from corpuslint.formats.columnar.arrow import ArrowShard
from corpuslint.formats.columnar.parquet import ParquetShard
from corpuslint.formats.columnar.shard import Shard
from corpuslint.storage import files
from corpuslint.storage.arrow import FILE_MAGIC, STREAM_MAGIC
from corpuslint.storage.parquet import MAGIC

SUFFIXES = (".parquet", ".arrow")
_MAGICS = (MAGIC, FILE_MAGIC, STREAM_MAGIC)
_HEAD_BYTES = 64


def has_suffix(path: str) -> bool:
    return files.name_of(path).lower().endswith(SUFFIXES)


def _head(path: str) -> bytes:
    return files.read_range(path, 0, _HEAD_BYTES)


def is_columnar(path: str) -> bool:
    """A damaged one is known by its name. A text manifest under such a name is none."""
    if not has_suffix(path):
        head = _head(path) if os.path.isfile(path) and os.access(path, os.R_OK) else b""
        return head.startswith(_MAGICS) and b"\0" in head
    if not files.is_file(path):
        return False
    head = _head(path)
    return bool(known_impostor(head)) or describe_content(head) not in ("plain text", "JSON text")


def open_shard(path: str) -> Shard:
    """Raises ValueError, which says what is wrong with it."""
    is_parquet = (
        files.name_of(path).lower().endswith(".parquet") if has_suffix(path) else MAGIC in _head(path)
    )
    try:
        return ParquetShard(path) if is_parquet else ArrowShard(path)
    except ValueError as error:
        head = _head(path)
        if head.startswith(MAGIC if is_parquet else _MAGICS[1:]):
            raise
        raise ValueError(f"it is {describe_content(head)}" if head else "it is empty") from error
