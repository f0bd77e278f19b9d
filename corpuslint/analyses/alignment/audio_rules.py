"""Rules about audio that is at fault whatever its text says, and the poor fits that they explain."""

from collections.abc import Callable

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.rule import Family
from corpuslint.schema.arrays import Mask

LISTENING = Family("listening", position=65)


def audio_explains(batch: Batch, text_rule: str, at_start: Mask, at_end: Mask) -> Mask:
    """Marks the rows whose poor fit a finding about their audio explains, so `text_rule` leaves them.

    `at_start` and `at_end` mark the rows whose misfit lies at that end of the text. A cut explains no other.
    """
    return batch.none()


def unexcused(excused: Callable[[Batch], Mask]) -> needs.Need:
    """Makes the need by which a text that was excused counts as unchecked, and not as passed."""

    def need(batch: Batch) -> needs.Lacks:
        yield "a fault of the audio explains why the text fits badly", excused(batch)

    return need
