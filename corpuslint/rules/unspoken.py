"""Rules about text that is no transcript, which no alphabet is needed to tell."""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hit, Hits, hits, one_by_one
from corpuslint.engine.rule import BY_PROFILE, rule
from corpuslint.rules.text import TEXT
from corpuslint.schema.arrays import Mask, mask
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.text import markers
from corpuslint.text.markers import Marker, between_markers, has_words, markers_in

_NEEDS = (needs.transcript,)
_SHOWN_CHARACTERS = 60
# What an export writes for each letter that its encoding lacks. One ??? is how annotators say "unclear".
_LOST_LETTERS = r"[?□]{4}|[?□]{2}\PL*\s\PL*[?□]|[?□]\PL*\s\PL*[?□]{2}|#{5}"
_MARKS_AMONG_LETTERS = 8


def _unexplained(batch: Batch) -> Mask:
    return batch.legible() & ~batch.failed("out-of-alphabet", "reserved-symbol")


@rule(TEXT, WARNING, needs=_NEEDS)
def special_token(batch: Batch) -> Iterator[Hits]:
    """A transcript holds the tokenizer's word separator or one of its special tokens.

    The tokenizer does not read it as text. A | typed for the danda trains as a space under a
    wav2vec2 vocabulary, and </s> ends the sentence.

    Remove it, or map it under [replacements] and pass --fix.
    """
    census, reserved = batch.census, batch.labels.reserved
    possible = sorted((each for each in reserved if set(each) <= census.counts.keys()), key=len, reverse=True)
    if not possible:
        return
    token = re.compile("|".join(map(re.escape, possible)))
    suspect = census.holds({each[0] for each in possible}.__contains__) & _unexplained(batch)
    message = "'{}' at column {} is {}, and does not train as text. Remove or replace it."
    yield one_by_one(
        Hit(
            row,
            message.format(match[0], match.start() + 1, reserved[match[0]]),
            match[0],
            None,
            _columns(*match.span()),
        )
        for row, text in batch.texts(suspect)
        if (match := token.search(text))
    )


def _columns(start: int, end: int) -> list[int]:
    return list(range(start + 1, end + 1))


def _is_meant(marker: Marker, batch: Batch) -> bool:
    """Tells whether a marker is a known tag. A data dir's noise words are checked by --lang instead."""
    context = batch.context
    return marker.text in context.tags or (context.splits_words and marker.is_tag)


@rule(TEXT, BY_PROFILE, needs=_NEEDS, if_nearly_all="The text may be in another column: see --text-column.")
def leftover_markup(batch: Batch) -> Iterator[Hits]:
    """A transcript holds HTML, subtitle markup, or a placeholder of a scorer or an annotator.

    Nobody said &amp;, <i> or [music], and a subword model learns to write them. It is an error
    where they are all that the transcript has. Tags that the tokenizer or the lexicon holds pass,
    and so do the noise words of a Kaldi dir.

    Remove the markup, or map it under [replacements] and pass --fix.
    """
    census = batch.census
    if not (suspect := census.holds(markers.CLUES.__contains__)).any():
        return
    suspect[suspect] = mask(
        pc.match_substring_regex(census.texts.filter(suspect), markers.SUSPECT, ignore_case=True)
    )
    found: dict[str, list[Hit]] = {ERROR: [], WARNING: []}
    for row, text in batch.texts(suspect & _unexplained(batch)):
        strays = [each for each in markers_in(text) if not _is_meant(each, batch)]
        if not strays or not has_words(text):
            continue
        kind, first, start = strays[0]
        if any(map(has_words, between_markers(text, strays))) or any(each.may_hold_speech for each in strays):
            severity, message = WARNING, f"'{first}' at column {start + 1} is {kind}. Remove it."
        else:
            severity = ERROR
            message = f"'{text[:_SHOWN_CHARACTERS]}' is only {kind}, which no one spoke. Transcribe the clip."
        found[severity].append(Hit(row, message, first, None, _columns(start, start + len(first))))
    for severity, each in found.items():
        yield one_by_one(each, severity)


@rule(
    TEXT,
    BY_PROFILE,
    needs=_NEEDS,
    if_nearly_all="The manifest was saved in an encoding that lacks its letters. Export it again as UTF-8.",
)
def wordless_transcript(batch: Batch) -> Iterator[Hits]:
    """A transcript has no letter or digit.

    Scoring normalises it to nothing, and the model learns to answer speech with punctuation. It is
    an error where an export has turned the letters into question marks, as in ?????? ???.

    Transcribe the clip, or export the manifest again as UTF-8.
    """
    census = batch.census
    pending = _unexplained(batch) & ~batch.reported("special-token", "leftover-markup")
    letterless, destroyed = ~census.matches_any(str.isalpha) & pending, batch.none()
    if census.counts.get("?", 0) >= _MARKS_AMONG_LETTERS:  # the export has spared Latin words
        destroyed = pending & (census.count("?".__eq__) >= _MARKS_AMONG_LETTERS)
        for row, text in batch.texts(destroyed):
            lost = [word for word in text.split() if not word.strip("?,.!")]
            marks = "".join(lost).count("?")
            is_most = marks >= max(_MARKS_AMONG_LETTERS, sum(map(str.isalpha, text)))
            destroyed[row] = "???" in text and len(lost) > 1 and is_most
    if not (letterless | destroyed).any():
        return
    letterless &= census.holds(lambda each: not each.isspace())  # blank ones are empty-transcript's
    rows, shown = np.flatnonzero(letterless), pc.utf8_slice_codeunits(census.texts, 0, _SHOWN_CHARACTERS)
    destroyed[rows] = mask(pc.match_substring_regex(census.texts.take(rows), _LOST_LETTERS))
    yield hits(
        destroyed,
        "'{found}' is what an export leaves of letters that it cannot write. Export it again as UTF-8.",
        ERROR,
        found=shown,
    )
    yield hits(
        letterless & ~destroyed & ~census.matches_any(str.isalnum),
        "'{found}' has no letter or digit. Transcribe the clip.",
        WARNING,
        found=shown,
    )
