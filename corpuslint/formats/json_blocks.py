"""Reading many lines of JSON at once, with msgspec. Any that `json` might read otherwise is left out."""

import functools
from collections.abc import Mapping
from operator import attrgetter
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import LARGEST_NUMBER, MAX_NESTING
from corpuslint.formats.spans import MOST_CHANNELS
from corpuslint.schema.arrays import Mask, Positions, count_in_rows, mask, only, utf8_bytes

NUMBER: Any = Annotated[float, msgspec.Meta(gt=-LARGEST_NUMBER, lt=LARGEST_NUMBER)]
CHANNEL_NUMBER: Any = Annotated[int, msgspec.Meta(ge=0, lt=MOST_CHANNELS)]
FILLED: Any = Annotated[str, msgspec.Meta(min_length=1)]
LABEL: Any = str | int | None
_UNNAMEABLE = {'"', "\\", *map(chr, range(32))}  # msgspec takes no such key for a field


class Key(NamedTuple):
    kind: Any
    required: bool = False


class Decoded:
    """The lines that are objects with no other keys than these, and with a value of its kind for each."""

    def __init__(self, lines: pa.Array, among: Mask, keys: Mapping[str, Key]) -> None:
        self._fields = {key: f"field{index}" for index, key in enumerate(keys)}
        decode = _decoder(tuple(keys.items())).decode
        self.rows: Positions = np.flatnonzero(among & _is_shallow(lines))
        self._records, refused = [], []
        for index, line in enumerate(self._chosen(lines).cast(pa.binary()).to_numpy(zero_copy_only=False)):
            try:
                self._records.append(decode(line))
            except msgspec.DecodeError:
                refused.append(index)
        self.rows = np.delete(self.rows, refused)
        self.lines = self._chosen(lines)

    def _chosen(self, lines: pa.Array) -> pa.Array:
        return lines if len(self.rows) == len(lines) else lines.take(self.rows)

    def column(self, key: str | None, kind: pa.DataType) -> pa.Array:
        if key not in self._fields:
            return pa.nulls(len(self.rows), kind)
        return pa.array(self._values(key), kind)

    def labels(self, key: str | None) -> pa.Array:
        """As `label_in` gives them."""
        try:
            labels = self.column(key, pa.string())
        except pa.ArrowTypeError:
            labels = pa.array([None if each is None else str(each) for each in self._values(str(key))])
        return only(~mask(pc.equal(labels, "")), labels)

    def _values(self, key: str) -> list[Any]:
        return list(map(attrgetter(self._fields[key]), self._records))


def can_name(key: str) -> bool:
    return _UNNAMEABLE.isdisjoint(key)


@functools.lru_cache(maxsize=16)
def _decoder(keys: tuple[tuple[str, Key], ...]) -> msgspec.json.Decoder[Any]:
    fields = [
        (
            f"field{index}",
            key.kind,
            msgspec.field(name=name, default=msgspec.NODEFAULT if key.required else None),
        )
        for index, (name, key) in enumerate(keys)
    ]
    return msgspec.json.Decoder(
        msgspec.defstruct("Line", fields, kw_only=True, forbid_unknown_fields=True, gc=False)
    )


def _is_shallow(lines: pa.Array) -> Mask:
    octets, offsets = utf8_bytes(lines)
    opens = octets | 0x20 == ord("{")  # and [
    return count_in_rows(opens, offsets) <= MAX_NESTING
