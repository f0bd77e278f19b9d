"""What the layout of a written text tells: what nobody speaks, and what stands between two words."""

import functools
import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from corpuslint.text.characters import Translation, is_unspaced
from corpuslint.text.markers import CELL_ERROR, PLACEHOLDER, markers_in


class Break(IntEnum):
    """This says what stands at a boundary, which is the place before a word or after the last."""

    NONE = 0  # a hyphen or the like, at which nothing is cut
    SYLLABLE = 1  # in a script without spaces
    WORD = 2
    CLAUSE = 3
    LINE = 4  # or the end of a cue
    SENTENCE = 5
    PARAGRAPH = 6
    TURN = 7  # another speaker, a tag or an end of the text, which no segment spans


class Aside(NamedTuple):
    start: int
    end: int
    is_turn: bool


_FULL_STOP = re.compile("[.!?…。！？｡؟۔।॥።፧։။។᠃།]")
_OPENING = re.escape("([{«‹“‘„‚「『（《〈【¿¡")
# What hangs on the word before, and then any marks that stand alone after it, as French writes them.
_CLOSING = re.compile(rf"(?:\S*(?=\s)|[^{_OPENING}]*)(?:\s+[^\w\s{_OPENING}\"'–—-]+(?=\s))*")
_CJK = "[\u3005\u3041-\u30ff\u3400-\u9fff]"
_WRAPPING = re.compile(f"(?<={_CJK})\n(?={_CJK})")

_TIME = r"[(\[]?\d{1,2}(?::\d\d){1,2}(?:[.,]\d{1,3})?[)\]]?"
_TIME_STAMP = re.compile(rf"(?m)^[^\S\n]*{_TIME}(?=\s)")
_NAME = r"[^\W\d][^\s:：,，、。!?]{0,20}(?: [^\s:：,!?(\[]{1,20}){0,2}?"
_LABEL = re.compile(
    rf"(?m)^[^\S\n]*(?:(?:>>|[-–—]|{_TIME})[^\S\n]*)?({_NAME})[^\S\n]*+"
    rf"(?:(?:{_TIME})?(?::(?=\s)|：)|{_TIME} *$)"
)
_SHORT_LINE = re.compile(r"(?m)^.{1,80}$")
_FEWEST_STAMPS, _FEWEST_TURNS, _FEWEST_TURNS_WITHOUT_CASE, _FEWEST_HEADS = 3, 2, 3, 3
_FOOTNOTE = re.compile(r"(?<=[.,;:!?”»])[⁰¹²³⁴-⁹]+")
_NO_WORDS = re.compile(r"(?m)^(?=.*\S)(?:[^\w\n]|[\d_])*+(?:[IVXLC]{2,7}(?:[^\w\n]|[\d_])*+)?$")

# In a text whose characters have become their kinds. Each kana is a syllable. In Thai and its neighbours one
# starts with a vowel that is written first, or with a letter that carries a sign and ends no cluster.
_SYLLABLE = re.compile(r"(?<=[km])(?=k)|(?<=[lrm])(?=e|[lr]r?m)(?<!l(?=r))")
_ENDLESS_WORD = re.compile(r"\S{200}(?=\S)")  # the search tries whole words, and only so many letters


def asides_in(text: str) -> list[Aside]:
    """Finds tags, markup, speakers' names, time stamps, and lines without a word, such as page numbers."""
    asides: list[Aside] = []
    for aside in sorted([*_markers(text), *_labels(text), *_heads(text), *_numbering(text)]):
        if asides and aside.start <= (last := asides[-1]).end:
            asides[-1] = Aside(last.start, max(aside.end, last.end), aside.is_turn or last.is_turn)
        else:
            asides.append(aside)
    return asides


def _markers(text: str) -> Iterator[Aside]:
    """A tag may stand for speech, as [inaudible] does. Markup, a time and the number of a footnote do not."""
    for kind, marker, start in markers_in(text):
        if not marker.startswith(("&", "\\")):  # those are characters of the text
            is_tag = kind in (PLACEHOLDER, CELL_ERROR) and not re.fullmatch(r".\d[\d:.]*.", marker)
            yield Aside(start, start + len(marker), is_tag or marker[0] in ">♪♫")


def _labels(text: str) -> list[Aside]:
    """A name and a colon at the start of a line are a speaker's, in a text in which one of them recurs."""
    labels = [
        each for each in _LABEL.finditer(text) if not any(word[0].islower() for word in each[1].split())
    ]
    turns = Counter(each[1] for each in labels).items()
    is_dialogue = any(
        times >= (_FEWEST_TURNS if name[0].isupper() else _FEWEST_TURNS_WITHOUT_CASE) for name, times in turns
    )
    changes = (before != name for before, name in itertools.pairwise(["", *(each[1] for each in labels)]))
    return [
        Aside(each.start(), each.end(), is_turn)
        for each, is_turn in zip(labels, changes, strict=True)
        if is_dialogue
    ]


def _heads(text: str) -> list[Aside]:
    """A line in capitals that recurs is a speaker's name in a play or, with a number, the head of a page."""
    lines = [
        (each, re.sub(r"[\W\d]", "", each[0])) for each in _SHORT_LINE.finditer(text) if each[0].isupper()
    ]
    if 2 * sum(len(line[0]) for line, _ in lines) > len(text):
        return []
    times = Counter(letters for _, letters in lines)
    return [
        Aside(line.start(), line.end(), not any(map(str.isdigit, line[0])))
        for line, letters in lines
        if times[letters] >= _FEWEST_HEADS
    ]


def _numbering(text: str) -> list[Aside]:
    stamps = list(_TIME_STAMP.finditer(text))
    found = [
        *_NO_WORDS.finditer(text),
        *_FOOTNOTE.finditer(text),
        *(stamps if len(stamps) >= _FEWEST_STAMPS else ()),
    ]
    return [Aside(each.start(), each.end(), False) for each in found]


def syllable_starts(text: str) -> list[int]:
    """Parts endless words, and the phrases of a script without spaces, in which a pause may lie."""
    kinds = "" if text.isascii() else text.translate(_KINDS)
    return sorted({each.end() for each in (*_SYLLABLE.finditer(kinds), *_ENDLESS_WORD.finditer(text))})


def _kind(character: str) -> str:
    """Tells kana, early vowels, signs, letters that may end a cluster, other letters, and stacking signs."""
    if "ぁ" <= character <= "ー" and character.isalpha():
        return "m" if character in "ゃゅょぁぃぅぇぉャュョァィゥェォっッー" else "k"
    if not is_unspaced(character) or unicodedata.east_asian_width(character) == "W":
        return " "
    kinds = (("e", "เแโใไເແໂໃໄ"), ("m", "ะาำະາຳ"), ("r", "รลวຣລວ"), ("s", "\u17d2\u1039"))
    usual = "m" if unicodedata.category(character)[0] == "M" else "l"
    return next((kind for kind, members in kinds if character in members), usual)


_KINDS = Translation(_kind)


@functools.lru_cache(maxsize=4096)
def break_of(between: str, lacks_spaces: bool) -> tuple[Break, int]:
    """Reads what stands between two words, and counts the characters of it that belong to the first."""
    marks, lines = "".join(between.split()), between.count("\n")
    closing = between.index("\n") if lines else len((_CLOSING.match(between) or [""])[0])
    # Ethiopic and Tibetan part their words with a sign.
    is_parted = marks != between or any(
        each > "\u0800" and unicodedata.category(each) == "Po" for each in marks
    )
    kinds = (
        (Break.NONE, between == "-\n" or not (is_parted or lacks_spaces)),
        (Break.PARAGRAPH, lines > 1),
        (Break.SENTENCE, _FULL_STOP.search(marks)),
        (Break.LINE, lines),
        (Break.CLAUSE, marks or (between and lacks_spaces)),
        (Break.WORD, between),
    )
    return next((kind for kind, holds in kinds if holds), Break.SYLLABLE), closing


def unwrapped(text: str) -> str:
    """Puts a text on one line. Chinese and Japanese are wrapped anywhere, so their lines join directly."""
    return " ".join(_WRAPPING.sub("", text).split())
