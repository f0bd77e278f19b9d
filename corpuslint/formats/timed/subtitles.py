"""SubRip and WebVTT.

pysubs2 reads the times and the SubStation codes. The cues are cut apart here, because it adds a comment, a
cue's name or a whole cue with a mistyped time to the words of the cue before.
"""

import html
import itertools
import operator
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
_MAY_BE_MARKED = re.compile(r"[<>&\\\u200e\u200f]")  # all markup holds one of these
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
    cues = list(_whole_cues(blocks))
    unrolled = _unrolled(cues)
    cues = [
        cue._replace(text=on_one_line(cue.text)) if cue.text and "\n" in cue.text else cue
        for cue in unrolled or cues
    ]
    note = "captions roll, so the lines that a cue repeats from the one before were left out."
    return Annotations([Tier(_with_labels(cues))], notes=[note] if unrolled else [])


def _is_timing(line: str) -> bool:
    return bool(_LIKE_A_TIMING.match(line[:200]) or _TIMING.match(line))


def _blocks(lines: list[str], is_vtt: bool) -> Iterator[_Block]:
    """Yields each timing line with its words, and the words of any cue that has lost that line."""
    timings = [at for at, line in enumerate(lines) if ":" in line and _is_timing(line)]
    stripped, number = list(map(str.strip, lines)), ""
    for at, following in itertools.pairwise([-1, *timings, len(lines)]):
        if body := stripped[at + 1 : following]:
            body[0] = lines[at + 1]  # YouTube starts a cue with a line of one space, which does not end it
        if body and following < len(lines):
            name = stripped[following - 1]
            is_apart = not stripped[following - 2] if len(body) > 1 else at < 0
            is_name = is_apart and (is_vtt or name.isdecimal())
            if is_name or (number.isdecimal() and name == str(int(number[-9:]) + 1)):
                number = body.pop().strip()
        paragraphs = [list(group) for _, group in itertools.groupby(body, bool)]
        own = paragraphs.pop(0) if paragraphs and at >= 0 else []
        strays, line = [], at + 2 + len(own)
        for paragraph in paragraphs:
            if (first := paragraph[0].strip()) and not (is_vtt and _NO_CUE.match(paragraph[0])):
                is_late = at < 0 or any(map(str.strip, own))  # too late to be the first words of the cue
                if first.isdecimal() and (paragraph[1:] or is_late):
                    strays += [_Block(line, None, paragraph[1:])] if paragraph[1:] else []
                elif is_vtt and is_late:
                    strays.append(_Block(line, None, paragraph))
                else:
                    own += paragraph
            line += len(paragraph)
        if at >= 0:
            yield _Block(at + 1, lines[at], own)
        yield from strays


def _without_markup(marked: str) -> tuple[str, str | None]:
    """Returns the words, and the speaker if the voice tags name just one."""
    from pysubs2 import SSAEvent

    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), _MARKUP.sub("", marked))
    text = _BREAK.sub("\n", _MARKUP.sub("", text))  # some tools escape their tags
    if "\\" in text:
        text = SSAEvent(text=text).plaintext
    voices = {html.unescape(name).strip() for name in _VOICE.findall(marked)}
    return text, voices.pop() or None if len(voices) == 1 else None


def _cues(blocks: list[_Block]) -> Iterator[Cue]:
    from pysubs2.time import timestamp_to_ms

    for line, timing, lines in blocks:
        text, speaker = "\n".join(lines), None
        if _MAY_BE_MARKED.search(text):
            text, speaker = _without_markup(text)
        text = _TURN.sub("", "\n".join([" ".join(each.split()) for each in text.rstrip().split("\n")]))
        if timing is None:
            yield Cue(line, text=text, problem=Malformed("No line of times stands above it. Add one."))
        elif found := _TIMING.match(timing):
            times = found.groups("0")
            yield Cue(
                line, timestamp_to_ms(times[:4]) / 1000, timestamp_to_ms(times[4:]) / 1000, text, speaker
            )
        else:
            message = f"Its times are {timing.strip()[:80]!r}, and not like 00:01:02.500 --> 00:01:04.000."
            yield Cue(line, text=text, problem=Malformed(message))


def _whole_cues(blocks: list[_Block]) -> Iterator[Cue]:
    """Whisper and stable-ts can show a sentence anew for each word, with that word highlighted."""
    done = 0
    for _, group in itertools.groupby(_cues(blocks), operator.attrgetter("text")):
        cues = list(group)
        if len(cues) > 1 and _are_highlights(cues, blocks[done : done + len(cues)]):
            yield cues[0]._replace(end=cues[-1].end)
        else:
            yield from cues
        done += len(cues)


def _are_highlights(cues: list[Cue], blocks: list[_Block]) -> bool:
    """Tells whether cues with one text are marked up differently, and follow each other without a pause."""
    marked = {tuple(block.lines) for block in blocks if _MARKUP.search("".join(block.lines))}
    return len(marked) > 1 and all(
        one.end is not None and other.start is not None and 0 <= other.start - one.end < _FLASH_SECONDS
        for one, other in itertools.pairwise(cues)
    )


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
    if not lines or lines[0] not in before:
        return 0
    return next((count for count in (3, 2, 1) if len(lines) >= count and lines[:count] == before[-count:]), 0)


def _with_labels(cues: list[Cue]) -> list[Cue]:
    """Zoom and WhisperX start every cue with its speaker's name and a colon."""
    labels = [
        _LABEL.fullmatch(cue.text) if cue.text and ": " in cue.text and not cue.speaker else None
        for cue in cues
    ]
    names = [each[1] for each in labels if each and each[1][0] == each[1][0].upper()]
    are_usual = len(names) >= 0.9 * len(cues) and len(set(names)) < len(names)
    speakers = {name for name in set(names) if are_usual or _NUMBERED_SPEAKER.fullmatch(name)}
    return [
        cue._replace(speaker=label[1], text=label[2]) if label and label[1] in speakers else cue
        for cue, label in zip(cues, labels, strict=True)
    ]
