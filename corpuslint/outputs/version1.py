"""Reading the evidence of version 1, which kept some typed values as text."""

import json
import re
from typing import Any

import pyarrow as pa

from corpuslint.schema.arrays import by_name, is_blank, with_columns
from corpuslint.schema.locations import COMMAND

_OPENER = "opener"
_COLUMN = re.compile(r"\bcolumn (\d+)\b(?! of the line)")


def with_locations(rows: pa.Table) -> pa.Table:
    """Each `opener` column, which held JSON, as the columns of a Location and a Decoding."""
    columns: dict[str, Any] = {}
    for name, column in by_name(rows).items():
        if name.endswith(_OPENER) and not is_blank(column):
            fields = [_fields(json.loads(text or "{}")) for text in column.to_pylist()]
            prefix = name.removesuffix(_OPENER)
            columns |= {prefix + field: pa.array([each[field] for each in fields]) for field in fields[0]}
    return with_columns(rows, columns) if columns else rows


def _fields(opener: dict[str, Any]) -> dict[str, Any]:
    raw = zip(
        ("raw_codec", "raw_rate", "raw_channels", "raw_big_endian"),
        opener.get("raw", [None] * 4),
        strict=True,
    )
    return dict(raw) | {
        "storage": COMMAND if "shell" in opener else None,
        "byte_offset": opener.get("offset"),
        "address": opener.get("shell"),
        "address_root": opener.get("cwd"),
        "by_ffmpeg": opener.get("ffmpeg"),
    }


def marks_in(message: str) -> list[int]:
    """The characters at fault, which only the message named."""
    return [int(column) for column in _COLUMN.findall(message)]


def path_in(message: str) -> str:
    """The file that a message starts with, which the summary's examples did not state."""
    return message.partition(": ")[0]
