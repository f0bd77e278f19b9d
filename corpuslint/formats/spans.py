"""Columns that look as if they select a part of the audio."""

import functools
import re
from typing import Any

import pyarrow as pa

from corpuslint.formats.fields import plain_name
from corpuslint.schema.arrays import Mask, present

_SELECTING = re.compile(
    r"(((seg|segment|audio|utt|utterance|clip|speech|time|timestamp|sample|frame|t)_?)?"
    r"(start|begin|beg|onset|offset|from|end|stop|to)"
    # Any other prefix will do, unless it counts places in a text.
    r"|(?!(answer|char|line|page|text|token|word)s?_)[a-z]+_(start|begin|onset|offset|end|stop))"
    r"(_?(time|timestamp|ts|s|secs?|seconds?|ms|msec|millis(econds)?|samples?|frames?|idx|index|pos|offset|in))"
    r"{0,2}|[tx]_?(min|max)|t[01]|[se]_?time"
    r"|(audio_)?channel(_(selector|id|idx|index))?"
)
_OF_BOTH_ENDS = re.compile(r"(time_?)?(stamps?|segment|span|interval|range|bounds)|times?|offsets?")
CLOCK = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[\d.]+)")
NO_END = (
    "It starts at {start:g} s but has no {what}, so the rest of the file would be taken for its audio."
    " Fill that in."
)
NO_START = "It ends at {end:g} s but has no start, so it may take in other rows' speech. Fill that in."
CHANNEL = "channel"
BAD_CHANNEL = "Its channel is {value!r}, which is not a whole number counted from 0."
_SIDE = re.compile(r"(?i)[ablr]|left|right|(ch|channel)[ _-]?[0-9]+")
MOST_CHANNELS = 1024


@functools.lru_cache(maxsize=1024)
def may_select_audio(name: str) -> bool:
    return bool(_SELECTING.fullmatch(re.sub(r"[()\[\]]", "", plain_name(name))))


@functools.lru_cache(maxsize=1024)
def may_hold_span(name: str) -> bool:
    return bool(_OF_BOTH_ENDS.fullmatch(plain_name(name)))


def are_channels(values: Any) -> Any:
    return (values >= 0) & (values < MOST_CHANNELS) & (values % 1 == 0)


def are_extracted(rows: pa.Table) -> Mask:
    """The rows whose channel a fix has written to a mono file, in which it is channel 0."""
    return present(rows["channel"]) & present(rows["original_audio"])


def names_a_channel(value: Any) -> bool:
    """As `A` and `left` do, which say nothing sure about its number."""
    return isinstance(value, str) and bool(_SIDE.fullmatch(value.strip()))


def is_span(value: Any) -> bool:
    """A JSON value such as [1.5, 3] or {"start": 1.5, "end": 3}."""
    if isinstance(value, dict):
        value = [each for key, each in value.items() if may_select_audio(key)]
    return isinstance(value, list) and len(value) == 2 and all(type(each) in (int, float) for each in value)
