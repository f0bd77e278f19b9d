"""Columns that look as if they select a part of the audio."""

import functools
import re

from corpuslint.formats.fields import plain_name

_SELECTING = re.compile(
    r"((seg|segment|audio|utt|utterance|clip|speech|time|timestamp|sample|frame|t)_?)?"
    r"(start|begin|beg|onset|offset|from|end|stop|to)"
    r"(_?(time|timestamp|ts|s|sec|secs|second|seconds|ms|msec|samples?|frames?|idx|index|pos|offset|in)){0,2}"
    r"|(audio_)?channel(_(selector|id|idx|index))?"
)
CLOCK = re.compile(r"(?:(?P<hours>\d+):)?(?P<minutes>\d+):(?P<seconds>[\d.]+)")
NO_END = (
    "It starts at {start:g} s but has no {what}, so the rest of the file would be taken for its audio."
    " Fill that in."
)


@functools.lru_cache(maxsize=1024)
def may_select_audio(name: str) -> bool:
    return bool(_SELECTING.fullmatch(re.sub(r"[()\[\]]", "", plain_name(name))))
