"""NIST's segment time marks: `recording channel speaker start end <labels> words`."""

import re

from corpuslint.formats.json_records import Malformed, number_in
from corpuslint.formats.timed.cues import Annotations, Cue, Tier

# A tag such as <unk> stands there in a file without labels.
_LABELS = re.compile(r"(?i)^<(?:[^\s<>,\d]*[,\d][^\s<>]*+|\w{0,2}|male|female)>\s*")
# TED-LIUM numbers pronunciations, as in the(2), and its first release ends each line with an id.
_NOT_SPOKEN = re.compile(r"(?<=\w)\(\d\)(?!\S)|(?<!\S)\([^\s()]{1,99}\.\d{1,3}-[^\s()]{1,99}\)\s*$")
_UNSCORED = "ignore_time_segment_in_scoring"
_GAPS = ("inter_segment_gap", "excluded_region")
_CHANNELS = {"A": 0, "B": 1}
_NOT_A_SEGMENT = "It is not a recording, a channel, a speaker, a start and an end in seconds, and words."


def parse_stm(text: str) -> Annotations:
    records = [
        (number, line.split(None, 5))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.lstrip().startswith(";")
    ]
    from_zero = any(fields[1:2] == ["0"] for _, fields in records)
    cues, notes = [], set()
    for number, fields in records:
        recording, channel, speaker, *times, words = fields + [""] * (6 - len(fields))
        start, end = map(number_in, times)
        words = _NOT_SPOKEN.sub("", _LABELS.sub("", words)).strip()
        if start is None or end is None:
            cues.append(Cue(number, text=" ".join(fields), problem=Malformed(_NOT_A_SEGMENT)))
        elif words.lower() == _UNSCORED or (not words and speaker.lower() in _GAPS):
            notes.add(f"gaps and segments marked {_UNSCORED} are no rows.")
        else:
            is_number = channel.isdecimal() and len(channel) < 3
            index = int(channel) - (not from_zero) if is_number else _CHANNELS.get(channel.upper())
            cues.append(Cue(number, start, end, words, speaker, recording=recording, channel=index))
    return Annotations([Tier(cues)], notes=list(notes))
