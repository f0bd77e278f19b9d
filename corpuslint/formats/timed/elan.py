"""ELAN's annotation files."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import unquote
from xml.etree import ElementTree

from corpuslint.formats.json_records import Malformed, number_in
from corpuslint.formats.timed.cues import Annotations, Cue, Link, Tier, on_one_line

_ID = re.compile(r"""\bANNOTATION_ID\s*=\s*["']([^"']*)""")
_UNALIGNED = "It is not aligned with the recording. Give it a start and an end in ELAN."
_DEEPEST_TIER = 32


class _Annotation(NamedTuple):
    id: str
    slots: tuple[str | None, str | None]
    text: str


def parse_elan(text: str) -> Annotations:
    if "<!ENTITY" in text:
        raise Malformed("It declares XML entities, which ELAN never writes and which can fill the memory.")
    try:
        document = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise Malformed(f"It is not valid XML: {error}.") from None
    header = document.find("HEADER[@TIME_UNITS]")
    if header is not None and header.get("TIME_UNITS") != "milliseconds":
        raise Malformed("Its times are not in milliseconds. Save it again from ELAN.")
    times = {
        each.get("TIME_SLOT_ID"): _seconds(each.get("TIME_VALUE")) for each in document.iter("TIME_SLOT")
    }
    by_id = {each.get("ANNOTATION_ID"): each for each in document.iterfind("TIER/ANNOTATION/*")}
    lines, line, counted = {}, 1, 0
    for found in _ID.finditer(text):
        line, counted = line + text.count("\n", counted, found.start()), found.start()
        lines[found[1]] = line

    def annotation(element: ElementTree.Element) -> _Annotation:
        aligned = element
        for _ in range(_DEEPEST_TIER):  # a reference has the times of what it refers to
            if (parent := by_id.get(aligned.get("ANNOTATION_REF", ""))) is None:
                break
            aligned = parent
        slots = aligned.get("TIME_SLOT_REF1"), aligned.get("TIME_SLOT_REF2")
        return _Annotation(element.get("ANNOTATION_ID", ""), slots, element.findtext("ANNOTATION_VALUE", ""))

    def cues(tier: ElementTree.Element) -> Iterator[Cue]:
        for run in _runs(list(map(annotation, tier.iterfind("ANNOTATION/*"))), times):
            start, end = times.get(run[0].slots[0]), times.get(run[-1].slots[1])
            words = on_one_line("\n".join(each.text for each in run))
            problem = Malformed(_UNALIGNED) if start is None or end is None else None
            yield Cue(lines.get(run[0].id), start, end, words, problem=problem)

    tiers = [
        Tier(
            list(cues(tier)),
            tier.get("TIER_ID", ""),
            tier.get("PARTICIPANT", "").strip() or None,
            tier.get("LINGUISTIC_TYPE_REF", ""),
            tier.get("PARENT_REF"),
        )
        for tier in document.iterfind("TIER")
    ]
    media = sorted(
        document.iter("MEDIA_DESCRIPTOR"), key=lambda each: "audio" not in each.get("MIME_TYPE", "")
    )
    links = [
        Link(path, _seconds(each.get("TIME_ORIGIN")) or 0)
        for each, key in itertools.product(media, ("RELATIVE_MEDIA_URL", "MEDIA_URL"))
        if (url := re.sub("^file:(//)?", "", each.get(key, "")).replace("\\", "/"))
        for path in dict.fromkeys([url, unquote(url)])
    ]
    return Annotations(tiers, links)


def _seconds(milliseconds: str | None) -> float | None:
    return None if (number := number_in(milliseconds)) is None else number / 1000


def _runs(annotations: list[_Annotation], times: dict[str | None, float | None]) -> list[list[_Annotation]]:
    """Joins the parts of a subdivision that have no times of their own."""
    runs: list[list[_Annotation]] = []
    for each in annotations:
        last, start = runs[-1][-1].slots if runs else (None, None), each.slots[0]
        if start and (each.slots == last or (start == last[1] and times.get(start) is None)):
            runs[-1].append(each)
        else:
            runs.append([each])
    return runs
