"""Listening: a model that the corpus itself has taught aligns each transcript with its speech."""

from enum import StrEnum
from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Hash
from corpuslint.schema.plugins import Analysis

FRAMES_A_SECOND = 50
LONGEST_SECONDS, LONGEST_CHARACTERS = 120, 4000  # the work on a row grows with the product of the two
LONGEST_MINUTES = 10  # for the faults of the audio alone. A decoder holds the bands of many clips at once
LOWEST_RATE = 4000
THRESHOLD = 3.0  # `mismatch` and `word_mismatch` are scaled to it
NETWORKS = 4  # each learns from three quarters of the sample, and judges the rest
OFFSETS = (1, -1, 2, -2, 3, -3, 4, -4, 5, -5, 6, -6, 7, -7, 8, -8)  # at which a clip's own text is looked for


class Misfit(StrEnum):
    """This says what seems wrong. The values are stored in reports."""

    NOWHERE = "nowhere"
    STRETCHES = "stretches"  # the rest fits
    NO_SPEECH = "no speech"
    SPEECH_AFTER = "speech after"
    SPEECH_BEFORE = "speech before"
    TEXT_AFTER = "text after"
    TEXT_BEFORE = "text before"


class SkipReason(StrEnum):
    """This says why a row has no `mismatch`, as the summary says it."""

    TOO_LITTLE = "there is too little speech in their language and script to learn from"
    NOT_LEARNT = "the model cannot tell their texts from shuffled ones, as the note says"
    TOO_LONG = f"listening stops at {LONGEST_SECONDS} s and at {LONGEST_CHARACTERS:,} characters"
    TOO_SHORT = f"listening needs a tenth of a second, at {LOWEST_RATE:,} Hz or more"
    UNSUITABLE = "too few of their clips are speech of under a minute with a text in letters, to learn from"
    FEW_LETTERS = "digits, signs or tags stand for much of the speech"
    NO_LETTERS = "the transcript has no letters"
    TRANSLATED = "the text is a translation"
    EDITED = "the transcript is not the one that was listened to; a new check listens to it"


class Sampled(NamedTuple):
    """This holds the features of a clip to train on."""

    speech: Annotated[bytes | None, "As `Features` packs it."] = None
    speech_key: Annotated[Hash | None, "A hash of its samples."] = None
    fault: Annotated[str | None, "The kind of fault, one of `Fault`."] = None
    detail: Annotated[str | None, "The fault in words."] = None
    cacheable: Annotated[bool, "False where the answer may change although the file does not."] = True


class Example(NamedTuple):
    speech: bytes
    text: str
    neighbours: list[str | None]  # the text at each of OFFSETS


class NetworkToTrain(NamedTuple):
    examples: str  # the path of their file
    teacher: bytes
    fold: int
    progress: str  # the path of a file that gets a byte for each percent


class NetworksToTest(NamedTuple):
    examples: str
    networks: list[bytes]  # one for each fold


class TrainedModel(NamedTuple):
    model: Annotated[bytes | None, "Null if it cannot be trusted."] = None
    clips: Annotated[int, "How many it learnt from."] = 0
    seconds: Annotated[float, "Their length."] = 0.0
    unsuitable: Annotated[bool, "Whether it was given enough clips, but could use too few."] = False
    fitting: Annotated[float | None, "The share of them that their texts seem to fit."] = None
    shuffled: Annotated[bytes | None, "Their `mismatch` with other rows' texts, as 32-bit floats."] = None
    words_planted: Annotated[int, "How many of their texts got one wrong, missing or extra word."] = 0
    words_caught: Annotated[int, "How many of those were flagged."] = 0
    can_teach: Annotated[bool, "Whether there is enough speech for networks to do better."] = False
    is_network: Annotated[bool, "Whether it consists of networks, and not of Gaussians."] = False
    fault: Annotated[str | None, "The kind of fault, one of `Fault`."] = None
    detail: Annotated[str | None, "The fault in words."] = None
    cacheable: Annotated[bool, "Never."] = False


class Stored(NamedTuple):
    """This is what only the step can know of a row. The probe has the rest."""

    unlearnt: Annotated[str, "Why no model judged it, one of `SkipReason`."]
    shift: Annotated[int, "In a run of shifted rows: how many rows on its audio's own text is."]
    shift_rows: Annotated[int, "The rows of that run."]
    shift_first: Annotated[int, "The line of the first of them."]
    shift_last: Annotated[int, "The line of the last."]
    listened_edit: Annotated[str, "The text of a decision, where that was listened to."]


class Derived(NamedTuple):
    """Once a text is edited, its old fit says nothing of it, but still something of the audio."""

    outdated_mismatch: Annotated[float, "The `mismatch` of the text before the edit."]
    outdated_word_frames: Annotated[bytes, "Its `word_frames`."]


ANALYSIS = Analysis(Stored, Derived, position=10, code=("text/markers.py",), file_name="listened")
