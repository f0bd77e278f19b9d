"""SubRip and WebVTT.

pysubs2 reads the times and the SubStation codes. The cues are cut apart here, because it adds a comment, a
cue's name or a whole cue with a mistyped time to the words of the cue before.
"""

import html
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from corpuslint.formats.json_records import Malformed
from corpuslint.formats.timed.cues import Annotations, Cue, Tier, on_one_line

_TIME = r"(?:(\d{1,4}):)?(\d{1,4}):([0-5]?\d)(?:[.,](\d{1,3})\d*)?"
_TIMING = re.compile(rf"\s*{_TIME}\s*[-–—]+\s*>\s*{_TIME}(?:\s|$)")
_LIKE_A_TIMING = re.compile(r"\s*(-?\d+:\S*\s*-+\s*>|\S*\s*-->\s*-?\d+:|\d+:\d+:\d+[.,]\d+\W+\d+:\d+:\d)")
_NO_CUE = re.compile(r"(WEBVTT|NOTE|STYLE|REGION)(\s|$)")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
# Any other tag, such as <unk>, is the annotator's own, and leftover-markup reports it.
_MARKUP = re.compile(
    r"(?i)<rt>[^<]*|</?(?:[biusvcp]|em|strong|font|span|lang|ruby|rt)(?:[.\s][^<>]*)?>|<\d[\d:.,]*>|[\u200e\u200f]"
)
_BREAK = re.compile(r"(?i)<br ?/?>|>>+")  # broadcasters mark a new speaker so
_TURN = re.compile(r"(?m)^[-‐–—](?: |(?=[^\d\s-]))")  # and subtitlers so
_ENTITY = re.compile(r"&#?\w{1,10};")
_LABEL = re.compile(r"\[?([^\W\d][^:\[\]]{0,60})\]?: (.+)")
_NUMBERED_SPEAKER = re.compile(r"(?i)speaker[ _]?\d+")
_FLASH_SECONDS = 0.05


class _Block(NamedTuple):
    line: int
    timing: str | None
    lines: list[str]


def parse_subtitles(text: str) -> Annotations:
    is_vtt = text.lstrip().startswith("WEBVTT")
    if not (blocks := list(_blocks(text.split("\n"), is_vtt))) and not is_vtt:
        raise Malformed("It has no line of times, such as 00:01:02,500 --> 00:01:04,000.")
    unrolled = _unrolled(cues := list(_whole_cues(blocks)))
    cues = [cue._replace(text=cue.text and on_one_line(cue.text)) for cue in unrolled or cues]
    note = "captions roll, so the lines that a cue repeats from the one before were left out."
    return Annotations([Tier(_with_labels(cues))], notes=[note] if unrolled else [])


def _blocks(lines: list[str], is_vtt: bool) -> Iterator[_Block]:
    """Yields each timing line with its words, and the words of any cue that has lost that line."""
    timings = [at for at, line in enumerate(lines) if _TIMING.match(line) or _LIKE_A_TIMING.match(line[:200])]
    number = ""
    for at, following in itertools.pairwise([-1, *timings, len(lines)]):
        # YouTube starts a cue with a line of one space, which does not end it.
        body = [lines[each].strip() if each > at + 1 else lines[each] for each in range(at + 1, following)]
        if body and following < len(lines):
            name, is_apart = body[-1].strip(), at < 0 if len(body) < 2 else not body[-2].strip()
            is_next = number.isdecimal() and name == str(int(number[-9:]) + 1)
            if is_next or (is_apart and (is_vtt or name.isdecimal())):
                number = body.pop().strip()
        own: list[str] = []
        strays, line = [], at + 2
        for is_filled, group in itertools.groupby(body, key=bool):
            first, *others = paragraph = list(group)
            is_late = at < 0 or any(map(str.strip, own))  # too late to be the first words of the cue
            if line == at + 2 and at >= 0:
                own += paragraph
            elif not is_filled or not first.strip() or (is_vtt and _NO_CUE.match(first)):
                pass
            elif first.strip().isdecimal() and (others or is_late):
                strays += [_Block(line, None, others)] if others else []
            elif is_vtt and is_late:
                strays.append(_Block(line, None, paragraph))
            else:
                own += paragraph
            line += len(paragraph)
        if at >= 0:
            yield _Block(at + 1, lines[at], own)
        yield from strays


def _cue(block: _Block) -> Cue:
    from pysubs2 import SSAEvent
    from pysubs2.time import timestamp_to_ms

    marked = "\n".join(block.lines)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", marked))
    text = _BREAK.sub("\n", _MARKUP.sub("", text))  # some tools escape their tags
    if "\\" in text:
        text = SSAEvent(text=text).plaintext
    text = "\n".join(" ".join(line.split()) for line in text.rstrip().split("\n"))
    text = _TURN.sub("", text)
    if block.timing is None:
        return Cue(block.line, text=text, problem=Malformed("No line of times stands above it. Add one."))
    if not (found := _TIMING.match(block.timing)):
        message = f"Its times are {block.timing.strip()[:80]!r}, and not like 00:01:02.500 --> 00:01:04.000."
        return Cue(block.line, text=text, problem=Malformed(message))
    start, end = (timestamp_to_ms(found.groups("0")[at : at + 4]) / 1000 for at in (0, 4))
    voices = {html.unescape(name).strip() for name in _VOICE.findall(marked)}
    return Cue(block.line, start, end, text, voices.pop() or None if len(voices) == 1 else None)


def _whole_cues(blocks: list[_Block]) -> Iterator[Cue]:
    """Whisper and stable-ts can show a sentence anew for each word, with that word highlighted."""
    for _, group in itertools.groupby(zip(map(_cue, blocks), blocks, strict=True), lambda each: each[0].text):
        cues, own = zip(*group, strict=True)
        marked = {tuple(block.lines) for block in own if cues[1:] and _MARKUP.search("".join(block.lines))}
        is_joined = len(marked) > 1 and not any(cue.problem for cue in cues)
        if is_joined and all(0 <= b.start - a.end < _FLASH_SECONDS for a, b in itertools.pairwise(cues)):
            yield cues[0]._replace(end=cues[-1].end)
        else:
            yield from cues


def _unrolled(cues: list[Cue]) -> list[Cue] | None:
    """Returns each line once, if the captions roll: YouTube's show it again above the next one."""
    shown = [cue.text.split("\n") if cue.text else [] for cue in cues]
    repeats = [0, *map(_repeated_lines, shown, shown[1:])]
    rolls = [bool(count) for lines, count in zip(shown, repeats, strict=False) if lines[1:] and lines[0]]
    has_flashes = any(
        count and cue.start and cue.end and 0 < cue.end - cue.start < _FLASH_SECONDS
        for cue, count in zip(cues, repeats, strict=False)
    )
    if not (has_flashes or sum(rolls) > 1) or 2 * sum(rolls) < len(rolls):
        return None
    return [
        cue._replace(text="\n".join(lines[count:]))
        for cue, lines, count in zip(cues, shown, repeats, strict=True)
        if lines[count:] or cue.problem
    ]


def _repeated_lines(before: list[str], lines: list[str]) -> int:
    return next((count for count in (3, 2, 1) if len(lines) >= count and lines[:count] == before[-count:]), 0)


def _with_labels(cues: list[Cue]) -> list[Cue]:
    """Zoom and WhisperX start every cue with its speaker's name and a colon."""
    labels = [None if cue.speaker else _LABEL.fullmatch(cue.text or "") for cue in cues]
    names = [each[1] for each in labels if each and each[1][0] == each[1][0].upper()]
    are_usual = len(names) >= 0.9 * len(cues) and len(set(names)) < len(names)
    speakers = {name for name in set(names) if are_usual or _NUMBERED_SPEAKER.fullmatch(name)}
    return [
        cue._replace(speaker=label[1], text=label[2]) if label and label[1] in speakers else cue
        for cue, label in zip(cues, labels, strict=True)
    ]
