"""The rows of a run as decisions know them: by their key, and by what a person saw and heard."""

import functools
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.formats.registry import all_formats
from corpuslint.formats.series import unnumbered
from corpuslint.outputs.evidence import Evidence, Extent
from corpuslint.schema.arrays import Array, Keys, Positions, flat, integers, map_where, mask, present
from corpuslint.schema.facts import LOSSY_CODECS
from corpuslint.schema.keys import ROW_KEY_COLUMNS, keys, mix
from corpuslint.schema.urls import is_url
from corpuslint.text.characters import visible
from corpuslint.text.spreadsheets import UNSAFE

_MEASURED = ["audio_hash", "audio_checked", "fault", "codec", "samples", "rms_db"]
_SAME_DECIBELS = 0.01
_TEXT_DIGITS, _AUDIO_DIGITS = 10, 12  # of a hash, in a stamp
_NO_SOUND = "none"
_MOST_DUPLICATES = 100  # of more rows that are exactly alike, only their places tell one from another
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
        """Says why this cannot become its transcript, or nothing."""
        name = f"'{(self.id or '')[-SHOWN_CHARACTERS:]}'"
        if not self.is_editable:
            return f"The record of {name} is damaged or has no text to replace. Mend it in its input."
        if self.separator and self.separator in text:
            return f"The text of {name} cannot hold '{self.separator}', which parts its manifest's cells."
        return ""


class Content(NamedTuple):
    """These are a row's stamps. Its number in its shard stands in for audio that cannot be compared."""

    text: str
    audio: str
    line: int | None


class _Index:
    """An index finds rows by a key."""

    def __init__(self, keys: Keys) -> None:
        self._rows = np.argsort(keys, kind="stable")
        self._keys = keys[self._rows]

    def rows_with(self, wanted: Keys) -> list[Positions]:
        starts, stops = (np.searchsorted(self._keys, wanted, side).tolist() for side in ("left", "right"))
        return [self._rows[start:stop] for start, stop in zip(starts, stops, strict=True)]


class _Contents(NamedTuple):
    by_text: _Index
    by_sound: _Index  # with the text, as is the next
    by_line: _Index
    sounds: Keys  # of each row, as `_stamp_keys` gives them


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
    """Tells whether an audio stamp can tell one clip from another."""
    return stamp not in ("", _NO_SOUND)


def _stamp_keys(stamps: Iterable[str]) -> Keys:
    """Makes keys that are equal for stamps that may match, and 0 for a stamp that says nothing."""
    digits = (re.match("[0-9a-f]{1,15}", stamp) for stamp in stamps)
    return np.fromiter((int(each[0], 16) if each else 0 for each in digits), np.uint64)


def is_same_audio(one: str, other: str) -> bool:
    """Compares two audio stamps. What was not decoded is not known to differ."""
    if not one or not other or one == other:
        return True
    (samples, _, level), (other_samples, _, other_level) = one.partition("/"), other.partition("/")
    try:
        return samples == other_samples and abs(float(level) - float(other_level)) <= _SAME_DECIBELS
    except ValueError:
        return False


def _loose_keys(ids: Array) -> Keys:
    """Makes keys that are equal for an id and for what a spreadsheet leaves of it."""
    ids = pc.utf8_trim_whitespace(flat(ids))
    ids = map_where(ids, mask(pc.match_substring_regex(ids, UNSAFE)), visible)
    return keys(pc.if_else(pc.ascii_is_decimal(ids), pc.ascii_ltrim(ids, "0"), ids))


class Subjects:
    """These are the rows of a run. With `is_guessing`, a text that only one row has is enough to find it."""

    def __init__(self, evidence: Evidence, is_guessing: bool = False) -> None:
        self._evidence, self._is_guessing = evidence, is_guessing
        self.has_input = functools.cache(self._has_input)
        self.is_other_input = functools.cache(self._is_other_input)

    def _from_run(self, manifest: str) -> str:
        return manifest if is_url(manifest) else os.path.join(self._evidence.working_directory, manifest)

    def _has_input(self, manifest: str) -> bool:
        """Tells whether the run has read what a line's `manifest` names."""
        own = (self._from_run(visible(input.given)) for input in self._evidence.inputs)
        wanted, *known = (unnumbered(os.path.abspath(each)) for each in (self._from_run(manifest), *own))
        return wanted in known

    def is_gone(self, manifest: str) -> bool:
        return not self.has_input(manifest) and not self.is_other_input(manifest)

    def _is_other_input(self, manifest: str) -> bool:
        """Tells whether the run has left an input out. One that is gone may only have been renamed."""
        if not manifest or self.has_input(manifest):
            return False
        path = self._from_run(manifest)
        if is_url(path) or os.path.exists(path):
            return True
        folder, name = os.path.split(unnumbered(path))
        try:
            return name in map(unnumbered, os.listdir(folder or "."))
        except (OSError, ValueError):
            return False

    @functools.cached_property
    def _ids(self) -> _Index:
        parts = (self._evidence.rows.read(each.number, ["id"])["id"] for each in self._evidence.extents)
        return _Index(np.concatenate([np.empty(0, np.uint64), *map(_loose_keys, parts)]))

    def called(self, ids: Iterable[str], known: dict[int, Subject] | None = None) -> dict[str, list[Subject]]:
        """Finds the rows with each id, or failing that, those that a spreadsheet would give that id.

        The `known` rows need not be read again.
        """
        if not (names := list(set(ids))):
            return {}
        found = [each.tolist() for each in self._ids.rows_with(_loose_keys(pa.array(names, pa.string())))]
        known = known or {}
        subjects = known | self.at(row for each in found for row in each if row not in known)
        alike = ([subjects[row] for row in each] for each in found)
        return {
            name: [each for each in candidates if each.id == name] or candidates
            for name, candidates in zip(names, alike, strict=True)
        }

    @functools.cached_property
    def _contents(self) -> _Contents:
        texts, sounds, lines = np.zeros((3, self._evidence.row_count), np.uint64)
        for extent in self._evidence.extents:
            rows = self._evidence.rows.read(extent.number, ["transcript", "line"])
            texts[extent.span] = keys(pc.fill_null(rows["transcript"], "")) >> np.uint64(
                64 - 4 * _TEXT_DIGITS
            )
            sounds[extent.span] = _stamp_keys(self._audio_stamps(extent, np.arange(extent.rows)))
            lines[extent.span] = integers(rows["line"])
        return _Contents(_Index(texts), _Index(mix(texts, sounds)), _Index(mix(texts, lines)), sounds)

    def is_only_text(self, stamp: str) -> bool:
        return len(self._contents.by_text.rows_with(_stamp_keys([stamp]))[0]) == 1

    def holding(self, contents: Iterable[Content]) -> dict[Content, list[Subject]]:
        """Finds the rows that have each of these pairs of text and audio."""
        if not (wanted := list(set(contents))):
            return {}
        found = dict(zip(wanted, self._rows_holding(wanted), strict=True))
        subjects = self.at(row for rows in found.values() for row in rows)
        return {
            content: [subjects[row] for row in rows if is_same_audio(content.audio, subjects[row].audio)]
            for content, rows in found.items()
        }

    def _rows_holding(self, wanted: list[Content]) -> Iterator[list[int]]:
        known, lines = self._contents, np.array([each.line or 0 for each in wanted], np.uint64)
        texts, sounds = _stamp_keys(each.text for each in wanted), _stamp_keys(each.audio for each in wanted)
        for sound, same_text, same_sound, in_place in zip(
            sounds,
            known.by_text.rows_with(texts),
            known.by_sound.rows_with(mix(texts, sounds)),
            known.by_line.rows_with(mix(texts, lines)),
            strict=True,
        ):
            if self._is_guessing and len(same_text) == 1:
                yield same_text.tolist()
            elif sound and 0 < len(same_sound) <= _MOST_DUPLICATES:
                yield same_sound.tolist()
            else:
                yield in_place[np.isin(known.sounds[in_place], (0, sound)) | (not sound)].tolist()

    def at(self, rows: Iterable[int]) -> dict[int, Subject]:
        wanted, subjects = np.unique(np.fromiter(rows, np.intp)), dict[int, Subject]()
        for extent in self._evidence.extents:
            own = wanted[extent.part_of(wanted)]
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
        separator = all_formats()[input.format].bare_separator(input)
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
                separator=separator,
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
