"""The rows of a run as decisions know them: by their key, and by what a person saw and heard."""

import functools
import os
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.formats.registry import all_formats
from corpuslint.formats.series import unnumbered
from corpuslint.model.arrays import Array, Keys, Positions, flat, integers, map_where, mask, present
from corpuslint.model.facts import LOSSY_CODECS
from corpuslint.model.keys import keys
from corpuslint.model.row_keys import ROW_KEY_COLUMNS
from corpuslint.model.urls import is_url
from corpuslint.store.evidence import Evidence, Extent
from corpuslint.text.characters import visible
from corpuslint.text.spreadsheets import UNSAFE

_MEASURED = ["audio_hash", "audio_checked", "fault", "codec", "samples", "rms_db"]
_SAME_DECIBELS = 0.01
_TEXT_DIGITS, _AUDIO_DIGITS = 10, 12  # of a hash, in a stamp
_NO_SOUND = "none"
_MOST_COPIES = 100  # of more rows that are exactly alike, only their places tell one from another
SHOWN_CHARACTERS = 200  # of an id


class Subject(NamedTuple):
    row: int
    manifest: str
    series: str  # the same, whatever the number of its shards
    line: int | None
    id: str | None
    start: float | None
    end: float | None
    channel: int | None
    has_own_id: bool  # so its span is no part of its key
    is_numbered: bool  # it has no id but its place in its shard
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


class Content(NamedTuple):
    """The stamps of a row. Its number in its shard stands in for audio that cannot be compared."""

    text: str
    audio: str
    line: int | None


class _Contents(NamedTuple):
    """Those of all rows, in the order of `texts`."""

    texts: Keys
    sounds: Keys  # as `_stamp_key` gives them
    lines: Positions
    rows: Positions


def text_stamp(text: str | None) -> str:
    return xxhash.xxh3_64_hexdigest((text or "").encode())[:_TEXT_DIGITS]


def _audio_stamp(facts: dict[str, Any]) -> str:
    if facts["audio_hash"] is None:
        was_opened = facts["audio_checked"] == "decoded" or facts["fault"] not in (None, "unchecked")
        return _NO_SOUND if was_opened else ""
    # Decoders round lossy audio differently, and a colleague's machine must accept the same decisions.
    if facts["codec"] in LOSSY_CODECS and facts["rms_db"] is not None:
        return f"{facts['samples']}/{facts['rms_db']:.3f}"
    return f"{facts['audio_hash']:016x}"[:_AUDIO_DIGITS]


def is_heard(stamp: str) -> bool:
    """Whether it tells one clip from another."""
    return stamp not in ("", _NO_SOUND)


def _stamp_key(stamp: str) -> int:
    """Equal for stamps that may be of the same text or audio, and 0 for one that says nothing."""
    return int(found[0], 16) if (found := re.match("[0-9a-f]{1,15}", stamp)) else 0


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
        self.has_input = functools.cache(self._has_input)
        self.is_other_input = functools.cache(self._is_other_input)

    def _from_run(self, manifest: str) -> str:
        return manifest if is_url(manifest) else os.path.join(self._evidence.working_directory, manifest)

    def _has_input(self, manifest: str) -> bool:
        """Whether the run has read what a line's `manifest` names."""
        own = (self._from_run(visible(input.given)) for input in self._evidence.inputs)
        wanted, *known = (unnumbered(os.path.abspath(each)) for each in (self._from_run(manifest), *own))
        return wanted in known

    def _is_other_input(self, manifest: str) -> bool:
        """Whether the run has left it out. One that is gone may have been renamed to one of the run's."""
        if not manifest or self.has_input(manifest):
            return False
        path = self._from_run(manifest)
        is_series = unnumbered(path) != path
        return is_url(path) or os.path.exists(os.path.dirname(path) or "." if is_series else path)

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

    @functools.cached_property
    def _contents(self) -> _Contents:
        no_keys, no_rows = np.empty(0, np.uint64), np.empty(0, np.intp)
        parts = [_Contents(no_keys, no_keys, no_rows, no_rows)]
        for extent in self._evidence.extents:
            rows = self._evidence.rows.read(extent.number, ["transcript", "line"])
            texts = keys(pc.fill_null(rows["transcript"], "")) >> np.uint64(64 - 4 * _TEXT_DIGITS)
            stamps = self._audio_stamps(extent, np.arange(extent.rows))
            sounds = np.fromiter(map(_stamp_key, stamps), np.uint64, extent.rows)
            numbers = np.arange(extent.first_row, extent.span.stop)
            parts.append(_Contents(texts, sounds, integers(rows["line"], -1), numbers))
        whole = _Contents(*map(np.concatenate, zip(*parts, strict=True)))
        order = np.argsort(whole.texts, kind="stable")
        return _Contents._make(column[order] for column in whole)

    def holding(self, contents: Iterable[Content]) -> dict[Content, list[Subject]]:
        """For each, the rows that have its text and its audio."""
        found = {each: self._rows_holding(each) for each in set(contents)}
        subjects = self.at(row for rows in found.values() for row in rows)
        return {
            content: [subjects[row] for row in rows if is_same_audio(content.audio, subjects[row].audio)]
            for content, rows in found.items()
        }

    def _rows_holding(self, content: Content) -> list[int]:
        known, text, sound = self._contents, *(np.uint64(_stamp_key(each)) for each in content[:2])
        same = slice(np.searchsorted(known.texts, text), np.searchsorted(known.texts, text, "right"))
        sounds, is_in_place = known.sounds[same], known.lines[same] == content.line
        is_alike = np.where((sounds != 0) & (sound != 0), sounds == sound, is_in_place)
        if np.count_nonzero(is_alike) > _MOST_COPIES:
            is_alike &= is_in_place
        return known.rows[same][is_alike].tolist()

    def at(self, rows: Iterable[int]) -> dict[int, Subject]:
        wanted, subjects = np.unique(np.fromiter(rows, np.intp)), dict[int, Subject]()
        for extent in self._evidence.extents:
            own = wanted[slice(*np.searchsorted(wanted, [extent.first_row, extent.span.stop]))]
            if len(own):
                subjects |= {each.row: each for each in self._of_batch(extent, own - extent.first_row)}
        return subjects

    def _audio_stamps(self, extent: Extent, positions: Positions) -> list[str]:
        if not self._evidence.measured.path(extent.number).exists():
            return [""] * len(positions)
        measured = self._evidence.measured.read(extent.number, _MEASURED).take(positions)
        return list(map(_audio_stamp, measured.to_pylist()))

    def _of_batch(self, extent: Extent, positions: Positions) -> Iterable[Subject]:
        evidence, input = self._evidence, self._evidence.inputs[extent.input]
        rows = evidence.rows.read(extent.number, [*ROW_KEY_COLUMNS, "line", "transcript", "file", "cells"])
        is_editable = (present(rows["cells"]) & present(rows["transcript"]))[positions].tolist()
        has_own_id, series = all_formats()[input.format].unique_ids, unnumbered(os.path.normpath(input.given))
        return (
            Subject(
                row=extent.first_row + position,
                manifest=input.given,
                series=series,
                has_own_id=has_own_id,
                is_numbered=bool(file) and values["id"] == f"{os.path.basename(file)}:{values['line']}",
                is_editable=editable,
                text=text_stamp(values["transcript"]),
                audio=stamp,
                separator="" if input.dialect.get("quoted", True) else input.dialect["delimiter"],
                **values,
            )
            for position, values, file, editable, stamp in zip(
                positions.tolist(),
                rows.drop_columns(["file", "cells"]).take(positions).to_pylist(),
                rows["file"].take(positions).to_pylist(),
                is_editable,
                self._audio_stamps(extent, positions),
                strict=True,
            )
        )
