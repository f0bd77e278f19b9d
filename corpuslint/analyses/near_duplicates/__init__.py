"""Near duplicates: clips whose fingerprints meet are opened again, and their waveforms are compared."""

from typing import Annotated, NamedTuple

import numpy as np

from corpuslint.schema.columns import Hash
from corpuslint.schema.plugins import Analysis

LOW_RATE = 4000  # every codec and rate of speech keeps what lies below half of this
MOST_COMPARED = 30 * 60 * LOW_RATE  # samples of a clip

LANDMARKS = 8
UNUSED = -1  # the time of a place that no landmark took
FINGERPRINT = np.dtype([("bits", "<u8", (LANDMARKS, 4)), ("milliseconds", "<i4", LANDMARKS)])


class Reduced(NamedTuple):
    """This is a view's sound, reduced to what comparing needs."""

    sound: Annotated[bytes | None, "16-bit mono samples at LOW_RATE, scaled to fill that range."] = None
    fault: Annotated[str | None, "Why there are none."] = None
    detail: Annotated[str | None, "The same in words."] = None
    cacheable: Annotated[bool, "Never, since only the outcome of comparing is kept."] = False


class Comparison(NamedTuple):
    """This compares two clips, laid over each other where they fit best. Silence counts for no seconds."""

    delay: Annotated[float, "How many seconds later the same sound comes in the second clip."]
    likeness: Annotated[float, "How well the waveforms of the shared sound agree, from 0 to 1."]
    shared: Annotated[float, "The seconds of sound that are the same in both."]
    clashing: Annotated[float, "The seconds in which each has a sound of its own."]
    only_first: Annotated[float, "The seconds of the first clip's sound that the second lacks."]
    only_second: Annotated[float, "The reverse."]


class DuplicatePair(NamedTuple):
    """These two clips were confirmed to be one recording. Every row with the same samples is meant."""

    first: Annotated[Hash, "The `audio_hash` of one."]
    second: Annotated[Hash, "That of the other."]
    delay: Annotated[float, "How many seconds later the same sound comes in the second."]


ANALYSIS = Analysis(DuplicatePair, by_row=False, position=30, file_name="copies")
