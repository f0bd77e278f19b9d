"""What a recogniser's text adds to the rules of listening."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from corpuslint.analyses.alignment.rules import OVERRULING, blames_audio, mismatched_transcript
from corpuslint.analyses.second_opinion.opinions import STATED, decides, objections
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
    rows = (by_model | by_stated) & batch.legible() & ~batch.failed("silent-audio", "invalid-segment")
    rows &= ~blames_audio(batch)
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
