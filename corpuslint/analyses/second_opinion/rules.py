"""What a recogniser's text adds to the rules of listening."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from corpuslint.analyses.alignment.probe import word_times
from corpuslint.analyses.alignment.rules import (
    OVERRULING,
    blames_audio,
    left_to_transcript,
    mismatched_transcript,
    mismatched_words,
    shortened,
    unexplained,
)
from corpuslint.analyses.second_opinion.differences import Stretch, words_of
from corpuslint.analyses.second_opinion.opinions import STATED, decides, objections, word_objections
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.schema.arrays import is_blank, mask, only

_QUOTED_CHARACTERS = 200

OVERRULING.append(decides)


@mismatched_transcript.also
def _heard_otherwise(batch: Batch) -> Iterator[Hits]:
    if is_blank(batch["heard"]):
        return
    by_model, by_stated = objections(batch)
    rows = (by_model | by_stated) & unexplained(batch) & ~blames_audio(batch)
    heard = pc.utf8_trim_whitespace(only(rows, pc.if_else(by_model, batch["heard"], batch["pred_text"])))
    who = pc.if_else(by_model, batch.options.reading.asr or "", STATED)
    is_empty = mask(pc.equal(heard, ""))
    yield hits(rows & is_empty, "According to {who}, no words are spoken. Listen to it.", who=who)
    yield hits(
        rows & ~is_empty,
        "According to {who}, the speech is '{found}', a character error rate of {percent}%. Listen to it.",
        who=who,
        found=pc.if_else(
            pc.greater(pc.utf8_length(heard), _QUOTED_CHARACTERS),
            pc.utf8_replace_slice(heard, _QUOTED_CHARACTERS, 1 << 30, "…"),
            heard,
        ),
        percent=100 * np.where(by_model, batch.number("cer"), batch.number("stated_cer")),
    )


@mismatched_words.also
def _scored_otherwise(batch: Batch) -> Iterator[Hits]:
    if not (rows := word_objections(batch)).any():
        return
    rows &= unexplained(batch) & ~left_to_transcript(batch)
    columns = ["transcript", "asr_mismatch", "asr_first_word", "asr_end_word", "asr_instead", "word_frames"]
    records = batch.table.select(columns).filter(rows).to_pylist()
    if findings := [_objection(str(batch.options.reading.asr), *each.values()) for each in records]:
        messages, found, marks, seconds = map(list, zip(*findings, strict=True))
        yield Hits(np.flatnonzero(rows), messages, found, marks=marks, seconds=np.array(seconds))


def _objection(
    model: str, text: str, score: float, first: int, end: int, instead: str, frames: bytes | None
) -> tuple[str, str, list[int], float]:
    """Returns a finding's message, its words, their columns, and their time if listening has placed them."""
    written = Stretch(text, words_of(text)[0], first, end)
    times = word_times(frames)
    is_placed = len(times) == len(written.words) > 0
    at = times[min(first, len(times) - 1), int(first == len(times))] if is_placed else np.nan
    words, instead = shortened(written.quoted), shortened(instead)
    if written.is_empty:
        before = written._replace(first=max(first - 2, 0))
        place = f"after '{shortened(before.quoted)}'" if first else "at the start"
        fault = f"the speech '{instead}', {place}, has no text"
    else:
        fault = f"'{words}' is spoken as '{instead}'" if instead else f"'{words}' is not spoken"
    near = f" near {at:.1f} s" * is_placed
    message = f"According to {model}, {fault}{near} (mismatch {score:.1f}). Listen, and correct it."
    return message, words, [column + 1 for column in range(*written.span)], at
