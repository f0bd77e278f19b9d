"""Rules about how a transcript is encoded."""

import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.rule import BY_PROFILE, Hits, rule
from corpuslint.model.arrays import Mask, fill, map_distinct, mask
from corpuslint.model.schema import ERROR, WARNING
from corpuslint.text import lookalikes
from corpuslint.text.census import Occurrences
from corpuslint.text.characters import (
    JOINERS,
    REPLACEMENT,
    code_point,
    describe,
    is_invisible,
    is_unprintable,
    may_be_unnormalized,
    script,
    uses_joiners,
)
from corpuslint.text.mojibake import SUSPECT, is_suspect_character, undo_mojibake

_NEEDS = (needs.transcript,)
_SHOWN_CHARACTERS = 60


def character_hits(found: Occurrences, template: str, severity: str | None = None, **values: Any) -> Hits:
    """The template may use {character} and {column}, of each row's first occurrence."""
    if not len(found.rows):
        return Hits(found.rows, "")
    names = map_distinct(found.codes, lambda code: describe(chr(code)))
    message = fill(template, character=names, column=found.columns, **values)
    return Hits(
        found.rows, message, map_distinct(found.codes, lambda code: code_point(chr(code))), severity=severity
    )


def marked_texts(batch: Batch, marked: Mask) -> Iterator[tuple[int, str]]:
    """For slow work, on only the rows that a column test has marked."""
    rows = np.flatnonzero(marked)
    return zip(rows.tolist(), batch.census.texts.take(rows).to_pylist(), strict=True)


def row_hits(found: list[tuple[int, str, str, str]]) -> Hits:
    """From (row, message, found, expected)."""
    rows = np.array([each[0] for each in found], np.intp)
    return Hits(rows, *(pa.array([each[index] for each in found], pa.string()) for index in (1, 2, 3)))


@rule("encoding", ERROR, needs=_NEEDS)
def invalid_encoding(batch: Batch) -> Iterator[Hits]:
    """Text is not valid UTF-8, or holds U+FFFD where an earlier tool met such text.

    One bad byte stops DeepSpeech and NeMo. A whole file in a legacy encoding is reported once and
    loses no row; a stray row in a UTF-8 file is dropped.

    Train on the clean copy, which is UTF-8, and retype the stray rows.
    """
    found = batch.census.find(REPLACEMENT.__eq__, ~batch.failed("invalid-encoding"))
    yield character_hits(
        found, "{character} at column {column} marks text that an earlier tool could not decode. Retype it."
    )


@rule("encoding", ERROR, needs=_NEEDS)
def mojibake(batch: Batch) -> Iterator[Hits]:
    """Text was decoded with the wrong codec: Ð´Ð° or РґР° for да.

    The model learns to spell nonsense, and in bytes mode nothing complains.

    --unsafe-fixes restores it; better, export the manifest again.
    """
    if batch.census.has(is_suspect_character):
        suspect = mask(pc.match_substring_regex(batch.census.texts, SUSPECT)) & ~batch.failed(
            "invalid-encoding"
        )
        pairs = ((row, text, undo_mojibake(text)) for row, text in marked_texts(batch, suspect))
        message = "It was decoded with the wrong codec, and probably reads '{}'. --unsafe-fixes restores it."
        yield row_hits(
            [
                (row, message.format(meant[:_SHOWN_CHARACTERS]), text, meant)
                for row, text, meant in pairs
                if meant != text
            ]
        )


def is_fatal_invisible(batch: Batch) -> Callable[[str], bool]:
    context = batch.context
    if batch.profile.manifest == "deepspeech" or context.output_format == "deepspeech":
        return lambda character: character == "\0" or context.lacks(character)
    return lambda character: (context.for_kaldi and is_unprintable(character)) or context.lacks(character)


@rule("encoding", BY_PROFILE, needs=_NEEDS)
def invisible_character(batch: Batch) -> Iterator[Hits]:
    """A transcript holds a control, zero-width, private or unassigned character.

    It splits one word into two that look alike. It is an error where the labels lack it or the
    trainer refuses it. ZWNJ and ZWJ pass in the scripts that need them, such as Persian and Hindi.

    --fix removes it.
    """
    census, is_fatal = batch.census, is_fatal_invisible(batch)
    pending = batch.legible()
    for severity, test in ((ERROR, is_fatal), (WARNING, lambda character: True)):
        positions = census.positions(lambda character, test=test: is_invisible(character) and test(character))  # type: ignore[misc]
        if len(positions) and census.has(JOINERS.__contains__):
            spelling = census.holds(uses_joiners)[census.rows_of(positions)]
            positions = positions[~(spelling & np.isin(census.codes[positions], list(map(ord, JOINERS))))]
        found = census.occurrences(positions, pending)
        pending[found.rows] = False
        yield character_hits(
            found, "{character} at column {column} cannot be seen. --fix removes it.", severity
        )


@rule("encoding", WARNING, needs=_NEEDS)
def unnormalized_text(batch: Batch) -> Iterator[Hits]:
    """A transcript is not in Unicode form NFC.

    Trainers compare code points, so й as one code point and й as two are different labels.

    --fix normalises it.
    """
    found = []
    for row, text in marked_texts(batch, batch.census.holds(may_be_unnormalized) & batch.legible()):
        if not unicodedata.is_normalized("NFC", text):
            normal = unicodedata.normalize("NFC", text)
            at = next(
                (index for index, pair in enumerate(zip(text, normal, strict=False)) if pair[0] != pair[1]), 0
            )
            points = " ".join(map(code_point, text[at : at + 2]))
            found.append(
                (row, f"It is not in NFC: column {at + 1} has {points}. --fix normalises it.", text, normal)
            )
    yield row_hits(found)


@rule("encoding", WARNING, needs=_NEEDS)
def mixed_script(batch: Batch) -> Iterator[Hits]:
    """A word mixes Latin letters with Cyrillic or Greek ones.

    A Latin o in a Russian word looks right and is another label. Whole Latin words pass, and so do
    scripts that mix by nature, such as Japanese.

    --unsafe-fixes swaps the look-alikes.
    """
    census = batch.census
    if not census.has(lambda character: script(character) in ("CYRILLIC", "GREEK")):
        return
    rows = np.flatnonzero(census.holds(lambda character: script(character) == "LATIN") & batch.legible())
    suspect = batch.none()
    suspect[rows] = mask(pc.match_substring_regex(census.texts.take(rows), lookalikes.MIXED))
    found = []
    for row, text in marked_texts(batch, suspect):
        if intruder := lookalikes.first_intruder(text):
            word, letter, column = intruder
            message = (
                f"'{word[:_SHOWN_CHARACTERS]}' mixes scripts: column {column} is {describe(letter)}."
                " --unsafe-fixes swaps look-alikes."
            )
            found.append((row, message, word, lookalikes.swap_lookalikes(word)))
    yield row_hits(found)
