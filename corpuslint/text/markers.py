"""What stands in a transcript and was not spoken: HTML, subtitle codes and annotators' placeholders."""

import html.entities
import re
from collections.abc import Iterator
from typing import NamedTuple

from corpuslint.text.spreadsheets import ERROR_VALUES

HTML, SUBTITLE, PLACEHOLDER, CELL_ERROR = "HTML", "subtitle markup", "a placeholder", "a spreadsheet's error"

_HTML_TAGS = (
    "a|b|i|u|p|br|em|strong|span|div|font|sub|sup|small|ruby|rt|li|ul|td|tr|h[1-6]|img|speak|break|html|body"
)
_EVENTS = (
    r"music|applau|laugh|nois|sil(?:ence)?\b|inaudible|unintelligible|indistinct|incomprehensible|unclear"
    r"|unk\b|unknown|cough|breath|sigh(?:s|ing)?\b|crosstalk|overlap|foreign|blank(?:\b|_)|non?.?speech|no.audio|beep\b|chuckl"
    r"|cheering|vocali[sz]ed|spn\b|nsn\b|musik|musique|m[úu]sica|muziek|muzyka|müzik|aplaus|alkış|risas|risos"
    "|rires|gelächter|lachen|музыка|музика|аплодисменты|смех|шум|неразборчиво|音楽|音乐|音樂|拍手|掌声"
    r"|笑[い声聲]{0,2}\b|음악|박수|웃음|موسيقى|تصفيق|संगीत"
)
# Parentheses and stars are everyday punctuation, so only these words make a marker of them.
_ASIDES = (
    "(?:[a-z]{1,20} )?(?:music(?: playing)?|applau(?:se|ds|ding)|laugh(?:s|ter|ing)|cheering)|laugh|noise"
    "|silence|inaudible|unintelligible|indistinct|cough(?:s|ing)?|sighs?|crosstalk|chuckles"
    "|音乐|音樂|掌声|掌聲|笑声|笑聲|笑い|음악|박수|웃음|موسيقى|تصفيق|संगीत|musik|musique|m[úu]sica|applaus|aplausos"
    "|applaudissements|risas|risos|rires|gelächter|lachen|музыка|аплодисменты|смех|неразборчиво|音楽|拍手|笑"
)
PREFIX_END = "<asr_text>"
LANGUAGE_PREFIX = rf"^language [^<>]{{1,40}}{PREFIX_END}"  # Qwen3-ASR's
_TIME = r"(?:\d{1,2}:)?\d\d:\d\d[.,]\d{1,3}"
_PATTERNS = {
    HTML: (
        r"&(?:[a-z][a-z0-9]{1,9}|#\d{1,7}|#x[0-9a-f]{1,6});"
        rf"|</?(?:{_HTML_TAGS})(?: [^<>=]{{1,30}}=[^<>]{{0,200}})? ?/?>"
    ),
    SUBTITLE: (
        rf"{_TIME} ?--> ?{_TIME}|<{_TIME}>|</?[cv](?:[. ][^<>]{{0,80}})?>|\{{\\[^{{}}]{{1,200}}\}}|\\n"
        r"|>>+|[♪♫]+"
    ),
    CELL_ERROR: f"(?:{'|'.join(map(re.escape, ERROR_VALUES))})",
    PLACEHOLDER: (
        r"<[^\s<>=\d][^<>]{0,60}>|\[[^\[\]]{0,60}\]|\{[^{}]{1,60}\}|\(\([^()]{0,200}\)\)|\+\+[a-z_]{2,30}\+\+"
        rf"|[(（【*] ?(?:{_ASIDES})[.!]? ?[)）】*]|%hesitation"
        rf"|^\([^()]{{1,30}}\)$|{LANGUAGE_PREFIX}"
        r"|ignore_time_segment_in_scoring|inter_segment_gap|excluded_region"
    ),
}
_QUOTATION = "<<[^<>]{1,200}>>"  # typed for guillemets
# This and the patterns of events take milliseconds to compile, so `re` does that on their first use.
_MARKER = "(?i)" + "|".join([_QUOTATION, *(f"({each})" for each in _PATTERNS.values())])
# Every marker holds one of these, so most text needs no closer look.
CLUES = "&<>{[\\#♪♫*%_(（【+"
_CLUE = re.compile(f"[{re.escape(CLUES)}]")
# For RE2: the column test that picks the rows worth it. Its automaton would not hold the counted repeats.
SUSPECT = re.sub(r"\{\d+,\d{2,}\}", "*", "|".join(_PATTERNS.values()))
_EVENT = rf"(?i)(?:\b|_)(?:{_EVENTS})"
_ASIDE = rf"(?i)\W+(?:{_ASIDES})\W+"
_ENTITIES = {form for name in html.entities.html5 for form in (name, name.upper())}
_WORDS_OF_AN_EVENT = 3
_PUNCTUATION_TAG = re.compile("<(?:COMMA|PERIOD|QUESTIONMARK|EXCLAMATIONPOINT)>")  # GigaSpeech's
_ONE_WORD_TAG = re.compile(r"<[^\s<>]+>|\[[^\s\[\]]+\]|\{[^\s{}]+\}|\+\+\w+\+\+|%\w+")


class Marker(NamedTuple):
    kind: str
    text: str
    start: int

    @property
    def is_tag(self) -> bool:
        """Tells whether it could be a word of a lexicon, as <unk> and [noise] are."""
        is_one_word = self.kind == PLACEHOLDER and bool(_ONE_WORD_TAG.fullmatch(self.text))
        return is_one_word and not _PUNCTUATION_TAG.fullmatch(self.text)

    @property
    def may_hold_speech(self) -> bool:
        """Tells whether it may have been spoken: transcribers also bracket words that they are unsure of."""
        text = self.text
        is_code = text.startswith(("<", "+", "%")) and text.isascii() and " " not in text
        is_code &= not text.istitle()  # titles are bracketed too: <Parasite>, <기생충>
        bracketed = self.kind == PLACEHOLDER and not is_code and not text[0].isalpha()
        names_an_event = len(text.split()) <= _WORDS_OF_AN_EVENT and re.search(_EVENT, text)
        return bracketed and has_words(text) and not names_an_event and not re.fullmatch(_ASIDE, text)


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def may_have_markers(text: str) -> bool:
    return _CLUE.search(text) is not None


def markers_in(text: str) -> Iterator[Marker]:
    for match in re.finditer(_MARKER, text) if may_have_markers(text) else ():
        is_named_entity = match[0][0] == "&" and match[0][1] != "#"
        if match.lastindex and (not is_named_entity or match[0][1:] in _ENTITIES):
            yield Marker(list(_PATTERNS)[match.lastindex - 1], match[0], match.start())


def between_markers(text: str, markers: list[Marker]) -> list[str]:
    """Returns the text before, between and after the markers: one piece more than there are markers."""
    starts = [0, *(each.start + len(each.text) for each in markers)]
    ends = [*(each.start for each in markers), len(text)]
    return [text[start:end] for start, end in zip(starts, ends, strict=True)]
