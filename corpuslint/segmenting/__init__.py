"""Segmenting: long recordings are aligned with their text, and cut into rows to train on."""

from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

LONGEST_HOURS = 24  # of a recording, whose bands are held in memory
LEARNT_SECONDS = 2400  # more speech than this teaches the model little
MOST_LEARNT_RECORDINGS = 400


class Passage(NamedTuple):
    """A passage is one cue, or all of a text that has no times. Its line breaks are as they were written."""

    text: str
    start: float | None = None  # by the text's own clock, which may be wrong
    speaker: str | None = None


class Recording(NamedTuple):
    features: str  # the path of the file that holds its `Speech`
    passages: Sequence[Passage]  # in the order in which they are spoken


class Durations(NamedTuple):
    """These are the limits of a segment, in seconds."""

    shortest: float
    longest: float


class Reason(StrEnum):
    """This says why the alignment leaves something out. The values stand in `left-out.csv`."""

    WRONG_TEXT = "wrong-text"  # none of the text is spoken in the recording
    UNWRITTEN = "unwritten-speech"  # or music
    UNSPOKEN = "unspoken-text"
    MISMATCHED = "mismatched-words"  # there is speech and there is text, but they differ
    DOUBTFUL = "doubtful"  # it seems to fit, but no sure cut parts it from what does not
    NO_PAUSE = "no-pause"
    TOO_SHORT = "too-short"


class Piece(NamedTuple):
    """A piece is a segment, unless it has a reason. Its seconds count from the first sample that was read."""

    start: float | None  # None for text that is not spoken
    end: float | None
    text: str  # on one line
    passage: int | None  # the place of the one in which it starts
    mismatch: float | None = None
    reason: Reason | None = None


class CueTiming(NamedTuple):
    """A cue that is spoken at t seconds is timed at t + offset + drift * t."""

    offset: float
    drift: float


class Outcome(NamedTuple):
    pieces: list[Piece]  # in order. They hold all the text and all the speech
    timing: CueTiming | None = None
