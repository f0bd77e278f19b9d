"""What a recogniser's text adds to the rules of listening."""

from collections.abc import Iterator

import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.opinion import recognisers, verdicts_on
from corpuslint.model.arrays import is_blank, mask, only
from corpuslint.rules.listening import mismatched_transcript

_QUOTED_CHARACTERS = 200


@mismatched_transcript.also
def _heard_otherwise(batch: Batch) -> Iterator[Hits]:
    if is_blank(batch["heard"]):
        return
    _, confirmed, raised = verdicts_on(batch)
    rows = (confirmed | raised) & batch.legible() & ~batch.failed("silent-audio", "invalid-segment")
    heard, who = pc.utf8_trim_whitespace(only(rows, batch["heard"])), recognisers(batch)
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
        percent=100 * batch.number("cer"),
    )
