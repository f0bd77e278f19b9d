"""Rules about whether a transcript is what its audio says."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow.compute as pc

from corpuslint.analyses.alignment import THRESHOLD, Misfit, SkipReason
from corpuslint.analyses.alignment.audio_rules import LISTENING, audio_explains, unexcused
from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.review import accepting, can_stand_in, standing_in
from corpuslint.engine.rule import rule
from corpuslint.schema.arrays import Mask, is_blank, map_distinct, only
from corpuslint.schema.findings import WARNING

_WORDS = "mismatched-words"
_NEAR_AN_END = 0.3  # seconds
_QUOTED_CHARACTERS = 80
_MESSAGES = {
    Misfit.NOWHERE: "Its text fits nowhere in the speech",
    Misfit.STRETCHES: "Parts of its text and its speech disagree, worst at {at:1} s",
    Misfit.NO_SPEECH: "There is no speech in its audio",
    Misfit.SPEECH_AFTER: "Speech goes on after its text ends at {at:1} s",
    Misfit.SPEECH_BEFORE: "Speech comes before its text starts at {at:1} s",
    Misfit.TEXT_AFTER: "Its last words are not spoken: '{words}'",
    Misfit.TEXT_BEFORE: "Its first words are not spoken: '{words}'",
}


# Each gives the rows on which other evidence, such as a recogniser's text, has the last word for a rule.
OVERRULING: list[Callable[[Batch, str], Mask]] = []


def _overruled(batch: Batch, rule: str = "mismatched-transcript") -> Mask:
    return np.any([batch.none(), *(rows_of(batch, rule) for rows_of in OVERRULING)], axis=0)


def flagged(batch: Batch) -> Mask:
    return batch.number("mismatch") > batch.threshold("mismatched-transcript")


def _heard(batch: Batch) -> needs.Lacks:
    yield from needs.listening(batch)
    yield from needs.transcript(batch)
    for reason in SkipReason:
        yield reason.value, batch.equals("unlearnt", reason) | batch.equals("unheard", reason)
    yield "it was switched off when the audio was decoded", ~batch.has("mismatch")


def unexplained(batch: Batch) -> Mask:
    return batch.legible() & ~batch.failed("silent-audio", "invalid-segment", "non-finite-audio")


def blames_audio(batch: Batch) -> Mask:
    at_start = batch.equals("misfit", Misfit.TEXT_BEFORE)
    at_end = batch.equals("misfit", Misfit.TEXT_AFTER)
    return audio_explains(batch, "mismatched-transcript", at_start, at_end)


def _excused(batch: Batch) -> Mask:
    return blames_audio(batch) & ~(batch.number("mismatch") <= batch.threshold("mismatched-transcript"))


def words_flagged(batch: Batch) -> Mask:
    return batch.number("word_mismatch") > batch.threshold(_WORDS)


def _words_overruled(batch: Batch) -> Mask:
    return _overruled(batch, _WORDS)


def _words_heard(batch: Batch) -> needs.Lacks:
    yield from _heard(batch)
    yield "no speech was found to hold the words to", batch.equals("misfit", Misfit.NO_SPEECH)
    yield "the report is older than this rule", ~batch.has("word_mismatch")


def _words_excused(batch: Batch) -> Mask:
    if not (rows := words_flagged(batch)).any():
        return rows
    at_start = batch.number("stretch_start") < _NEAR_AN_END
    at_end = batch.number("stretch_end") > batch.number("duration") - _NEAR_AN_END
    return rows & audio_explains(batch, _WORDS, at_start, at_end)


def _left_to_words(batch: Batch) -> Mask:
    """Marks the rows on which mismatched-words says more, unless only the other rule would drop them."""
    if not can_stand_in(batch, "mismatched-transcript", _WORDS):
        return batch.none()
    return batch.equals("misfit", Misfit.STRETCHES) & words_flagged(batch) & ~_words_excused(batch)


def left_to_transcript(batch: Batch) -> Mask:
    """Marks the rows whose whole text has been reported, unless only mismatched-words would drop them."""
    whole = "mismatched-transcript"
    return standing_in(batch, _WORDS, whole) | (batch.reported(whole) & accepting(batch, whole))


def shortened(words: str) -> str:
    half = _QUOTED_CHARACTERS // 2
    return words if len(words) <= _QUOTED_CHARACTERS else f"{words[:half]}…{words[-half:]}"


@rule(
    LISTENING,
    WARNING,
    needs=(needs.unless(_overruled, _heard), unexcused(_excused)),
    threshold=THRESHOLD,
    badness=lambda column: np.where(np.isnan(column("mismatch")), column("cer"), column("mismatch")),
    if_nearly_all="The transcripts may be shifted.",
    compares_text=True,
)
def mismatched_transcript(batch: Batch) -> Iterator[Hits]:
    """The transcript does not fit the speech.

    A wrong transcript crashes nothing, and quietly costs accuracy. At --depth listen, a sample of the
    corpus teaches a small model, which then judges every row. It finds another row's text and missing
    or extra words at either end. A text that mostly fits is left to mismatched-words. --asr or a
    manifest's pred_text gives a second opinion.

    Listen to the worst and correct them, or pass --drop mismatched-transcript.
    """
    if not (rows := flagged(batch)).any():
        return
    rows &= unexplained(batch) & ~_overruled(batch) & ~_excused(batch) & ~_left_to_words(batch)
    words = map_distinct(only(rows, batch["unspoken"]), shortened)
    named = batch.number("misfit_seconds")
    times = {
        Misfit.STRETCHES: batch.number("stretch_start"),
        Misfit.SPEECH_AFTER: named,
        Misfit.SPEECH_BEFORE: named,
        Misfit.TEXT_AFTER: batch.number("duration"),
    }
    for misfit, message in _MESSAGES.items():
        yield hits(
            rows & batch.equals("misfit", misfit),
            message + " (mismatch {found:1}). Listen, and correct it.",
            at=times.get(misfit),
            words=words,
            found=batch.number("mismatch"),
        )


@rule(
    LISTENING,
    WARNING,
    needs=(needs.unless(_words_overruled, _words_heard), unexcused(_words_excused)),
    threshold=THRESHOLD,
    badness=lambda column: np.fmax(column("word_mismatch"), column("asr_mismatch")),
    if_nearly_all="The transcripts may have been typed in haste, or may not be verbatim.",
    compares_text=True,
)
def mismatched_words(batch: Batch) -> Iterator[Hits]:
    """Most of the transcript fits the speech, but some words do not, or some speech has no words.

    These are the errors that people really make, and missing words harm training most. The finding
    names the worst stretch, and the column word_mismatch says how bad it is. The rule needs --depth listen,
    and finds far more in a corpus of half an hour or more. Short words and near misses often pass.
    The model of --asr gives a second opinion on each word.

    Listen at the time given and correct the text, or pass --drop mismatched-words.
    """
    if not words_flagged(batch).any():
        return
    rows = words_flagged(batch) & unexplained(batch) & ~_words_overruled(batch) & ~_words_excused(batch)
    rows &= ~left_to_transcript(batch)
    words, after = (
        map_distinct(only(rows, batch[f"stretch_{each}"]), shortened) for each in ("text", "after")
    )
    start, end = batch.number("stretch_start"), batch.number("stretch_end")
    has_no_text, is_first = batch.equals("stretch_text", ""), batch.equals("stretch_after", "")
    is_lost = rows & flagged(batch) & batch.equals("misfit", Misfit.NOWHERE)
    yield hits(is_lost, "Most of its text does not fit the speech. Listen, and correct it.", found=words)
    rows &= ~is_lost
    is_instant = np.round(start, 1) == np.round(end, 1)
    for where, message in (
        (~has_no_text & ~is_instant, "'{found}' does not fit the speech at {at:1}-{end:1} s."),
        (~has_no_text & is_instant, "'{found}' does not fit the speech at {at:1} s, and may not be spoken."),
        (has_no_text & ~is_first, "Speech at {at:1}-{end:1} s, after '{after}', has no text."),
        (has_no_text & is_first, "Speech at {at:1}-{end:1} s, before the first word, has no text."),
    ):
        yield hits(
            rows & where, f"{message} Listen, and correct it.", found=words, after=after, at=start, end=end
        )


@rule(
    LISTENING,
    WARNING,
    needs=(_heard,),
    badness=lambda column: column("mismatch"),
    if_nearly_all="A line was probably lost near the top.",
    compares_text=True,
)
def shifted_transcripts(batch: Batch) -> Iterator[Hits]:
    """A run of rows has the transcripts of its neighbours.

    One lost or doubled line in a list of texts spoils every row after it. The finding names the run
    and the offset, which is positive where each clip's own text is further down. It needs --depth
    listen, three rows in a run and an offset of at most 8.

    Look for a lost or extra line where the run starts, and move the texts back.
    """
    if is_blank(batch["shift"]):
        return
    offsets = batch.number("shift")
    for rows, direction in ((offsets > 0, "down"), (offsets < 0, "up")):
        yield hits(
            rows,
            "The {rows} rows from line {first} to {last} are shifted: each clip's own text is {distance}"
            " {noun} further {direction} (offset {found}). Look for a lost or extra line at the start.",
            rows=batch["shift_rows"],
            first=batch["shift_first"],
            last=batch["shift_last"],
            distance=abs(offsets),
            noun=pc.if_else(abs(offsets) == 1, "row", "rows"),
            direction=direction,
            found=batch["shift"],
        )
