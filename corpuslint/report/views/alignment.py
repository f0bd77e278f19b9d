"""Where listening placed each word of a row."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from corpuslint.analyses.alignment import FRAMES_A_SECOND
from corpuslint.analyses.alignment.phones import pronunciation_of
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE


class Word(NamedTuple):
    text: str
    start: float
    end: float  # the same as the start, if it was left out


def aligned_words(folder: Path, utterance: dict[str, Any]) -> list[Word]:
    """Returns the words' times, or none if the row was not aligned or a later fix changed its words."""
    if utterance["mismatch"] is None:
        return []
    evidence, row, text = Evidence.load(folder / EVIDENCE), utterance["row"], utterance["transcript"]
    extent = evidence.extent_of(row)
    stored = evidence.measured.read(extent.number, ["word_frames"])["word_frames"][row - extent.first_row]
    seconds = np.frombuffer(stored.as_py() or b"", "<u2").reshape(-1, 2) / FRAMES_A_SECOND
    if len(seconds) != len(words := pronunciation_of(text).words):
        return []
    return [Word(text[slice(*word)], *times) for word, times in zip(words, seconds.tolist(), strict=True)]
