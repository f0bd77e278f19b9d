"""The rows of a run as decisions know them: by their key, and by what a person saw and heard."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.formats.registry import all_formats
from corpuslint.model.arrays import Array, Keys, Positions, flat, map_where, mask, present
from corpuslint.model.facts import LOSSY_CODECS
from corpuslint.model.keys import keys
from corpuslint.model.row_keys import ROW_KEY_COLUMNS
from corpuslint.store.evidence import Evidence, Extent
from corpuslint.text.characters import visible
from corpuslint.text.spreadsheets import UNSAFE

_MEASURED = ["audio_hash", "audio_checked", "fault", "codec", "samples", "rms_db"]
_SAME_DECIBELS = 0.01
SHOWN_CHARACTERS = 200  # of an id


class Subject(NamedTuple):
    row: int
    manifest: str
    id: str | None
    start: float | None
    end: float | None
    channel: int | None
    has_own_id: bool  # so its span is no part of its key
    transcript: str | None  # as read
    is_editable: bool
    text: str  # a stamp
    audio: str  # a stamp, or nothing if the audio was not decoded
    separator: str  # of its manifest's cells, if that has no quoting

    def against_edit(self, text: str) -> str:
        """Why this cannot become its transcript, or nothing."""
        name = f"'{(self.id or '')[-SHOWN_CHARACTERS:]}'"
        if not self.is_editable:
            return f"The record of {name} is damaged or has no text to replace. Mend it in its input."
        if self.separator and self.separator in text:
            return f"The text of {name} cannot hold '{self.separator}', which parts its manifest's cells."
        return ""


def text_stamp(text: str | None) -> str:
    return xxhash.xxh3_64_hexdigest((text or "").encode())[:10]


def _audio_stamp(facts: dict[str, Any]) -> str:
    if facts["audio_hash"] is None:
        return (
            "none" if facts["audio_checked"] == "decoded" or facts["fault"] not in (None, "unchecked") else ""
        )
    # Decoders round lossy audio differently, and a colleague's machine must accept the same decisions.
    if facts["codec"] in LOSSY_CODECS and facts["rms_db"] is not None:
        return f"{facts['samples']}/{facts['rms_db']:.3f}"
    return f"{facts['audio_hash']:016x}"[:12]


def is_same_audio(one: str, other: str) -> bool:
    """What was not decoded is not known to differ."""
    if not one or not other or one == other:
        return True
    (samples, _, level), (other_samples, _, other_level) = one.partition("/"), other.partition("/")
    try:
        return samples == other_samples and abs(float(level) - float(other_level)) <= _SAME_DECIBELS
    except ValueError:
        return False


def _loose_keys(ids: Array) -> Keys:
    """Equal for an id and for what is left of it after a trip through a spreadsheet."""
    ids = pc.utf8_trim_whitespace(flat(ids))
    ids = map_where(ids, mask(pc.match_substring_regex(ids, UNSAFE)), visible)
    return keys(pc.if_else(pc.ascii_is_decimal(ids), pc.ascii_ltrim(ids, "0"), ids))


class Subjects:
    def __init__(self, evidence: Evidence) -> None:
        self._evidence = evidence

    @functools.cached_property
    def _ids(self) -> tuple[Keys, Positions]:
        """The keys of all ids in ascending order, and the row of each."""
        parts = (self._evidence.rows.read(each.number, ["id"])["id"] for each in self._evidence.extents)
        ids = np.concatenate([np.empty(0, np.uint64), *map(_loose_keys, parts)])
        order = np.argsort(ids, kind="stable")
        return ids[order], order

    def called(self, ids: Iterable[str]) -> dict[str, list[Subject]]:
        """For each id, the rows that have it; failing that, those that a spreadsheet would give it."""
        if not (names := list(set(ids))):
            return {}
        (known, rows), wanted = self._ids, _loose_keys(pa.array(names, pa.string()))
        spans = zip(
            *(np.searchsorted(known, wanted, side).tolist() for side in ("left", "right")), strict=True
        )
        found = [rows[start:stop].tolist() for start, stop in spans]
        subjects = self.at(row for each in found for row in each)
        alike = ([subjects[row] for row in each] for each in found)
        return {
            name: [each for each in candidates if each.id == name] or candidates
            for name, candidates in zip(names, alike, strict=True)
        }

    def at(self, rows: Iterable[int]) -> dict[int, Subject]:
        wanted, subjects = np.unique(np.fromiter(rows, np.intp)), dict[int, Subject]()
        for extent in self._evidence.extents:
            own = wanted[slice(*np.searchsorted(wanted, [extent.first_row, extent.span.stop]))]
            if len(own):
                subjects |= {each.row: each for each in self._of_batch(extent, own - extent.first_row)}
        return subjects

    def _of_batch(self, extent: Extent, positions: Positions) -> Iterable[Subject]:
        evidence, input = self._evidence, self._evidence.inputs[extent.input]
        rows = evidence.rows.read(extent.number, [*ROW_KEY_COLUMNS, "transcript", "cells"])
        is_editable = (present(rows["cells"]) & present(rows["transcript"]))[positions].tolist()
        stamps = [""] * len(positions)
        if evidence.measured.path(extent.number).exists():
            measured = evidence.measured.read(extent.number, _MEASURED).take(positions)
            stamps = list(map(_audio_stamp, measured.to_pylist()))
        has_own_id = all_formats()[input.format].unique_ids
        return (
            Subject(
                row=extent.first_row + position,
                manifest=input.given,
                has_own_id=has_own_id,
                is_editable=editable,
                text=text_stamp(values["transcript"]),
                audio=stamp,
                separator="" if input.dialect.get("quoted", True) else input.dialect["delimiter"],
                **values,
            )
            for position, values, editable, stamp in zip(
                positions.tolist(),
                rows.drop_columns("cells").take(positions).to_pylist(),
                is_editable,
                stamps,
                strict=True,
            )
        )
