"""Rows that have their transcript where the audio's path belongs, and the path in its place."""

import shlex

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.schema.arrays import Array, Mask, holds_any, mask

# Without a space, or with a folder: a sentence may end in the name of a file.
_PATH_ALONE = r"^\s*(\S+|.*[/\\].*)$"


def swapped_rows(paths: Array, transcripts: Array) -> Mask:
    texts = pc.fill_null(transcripts, "")
    rows = np.zeros(len(texts), bool)
    if holds_any(texts, "."):
        ends = pc.binary_slice(texts.cast(pa.binary()), -6)
        rows = mask(pc.match_substring_regex(ends, AUDIO_FILE))
    if rows.any():
        rows = rows & mask(pc.match_substring_regex(texts, _PATH_ALONE))
        rows &= ~mask(pc.match_substring_regex(paths, AUDIO_FILE))
    return rows


def swapped_message(audio: str, text: str, has_names: bool = True) -> str:
    flags = f" If all rows are so, pass --audio-column {shlex.quote(text)} --text-column {shlex.quote(audio)}"
    return f"Its audio and text columns are swapped: '{text}' holds the path.{flags * has_names}"
