"""How a long text is read: its words, what is set aside, and where it may be parted."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpuslint.segmenting import Passage
from corpuslint.segmenting.layout import Break
from corpuslint.segmenting.transcript import Transcript


def read(*texts):
    return Transcript([Passage(text) for text in texts])


def asides(transcript):
    return [transcript.text[start:end].strip() for start, end in transcript.asides]


def parts(transcript, least=Break.SYLLABLE):
    bounds = [place for place, kind in enumerate(transcript.breaks) if kind >= least]
    return list(itertools.starmap(transcript.quoted, itertools.pairwise(bounds)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('"Well-known," she said—at 3.5%. (Yes!)', ['"Well-known,"', "she", "said—at", "3.5%.", "(Yes!)"]),
        ("Quoi ? « Non ! » — dit-il.", ["Quoi ?", "« Non ! »", "— dit-il."]),
        ("„Ja“, sagte er. ¿Qué?", ["„Ja“,", "sagte", "er.", "¿Qué?"]),
        ("هل لديك ورق ؟ نعم", ["هل", "لديك", "ورق ؟", "نعم"]),
        ("an exam-\nple", ["an", "exam- ple"]),
        ("你好。「再见」", ["你", "好。", "「再", "见」"]),
        ("きょうは、コーヒー", ["きょ", "う", "は、", "コー", "ヒー"]),
        ("ผมไปโรงเรียนครับ", ["ผม", "ไป", "โรง", "เรียน", "ครับ"]),
        ("ሰላም፡ለዓለም።", ["ሰላም፡", "ለዓለም።"]),
    ],
)
def test_punctuation_stays_with_its_word_and_no_word_is_parted(text, expected):
    assert parts(read(text)) == expected


@pytest.mark.parametrize(
    ("text", "set_aside", "turns"),
    [
        ("It was\n\n- 12 -\n\nlate.\n* * *\nXIV.\nSo", ["- 12 -", "* * *", "XIV."], ["It was late. So"]),
        (
            "A <i>big</i> meal[1] at.² [00:12] Noon",
            ["<i>", "</i>", "[1]", "²", "[00:12]"],
            ["A big meal at. Noon"],
        ),
        ("So [inaudible] we ♪ left", ["[inaudible]", "♪"], ["So", "we", "left"]),
        (
            "ANNA: Hi.\nDr. Li (0:05): Yes?\nANNA: No.",
            ["ANNA:", "Dr. Li (0:05):", "ANNA:"],
            ["Hi.", "Yes?", "No."],
        ),
        (
            "Speaker 1  0:10\nHi.\n\nSpeaker 2  0:15\nNo.\nSpeaker 2  0:19\nWhy?",
            ["Speaker 1  0:10", "Speaker 2  0:15", "Speaker 2  0:19"],
            ["Hi.", "No. Why?"],
        ),
        (
            "राम: एक\nसीता: दो\nराम: तीन\nराम: चार",
            ["राम:", "सीता:", "राम:", "राम:"],
            ["एक", "दो", "तीन चार"],
        ),
        ("LEAR.\nBlow, you winds.\n" * 3, ["LEAR."] * 3, ["Blow, you winds."] * 3),
        ("so it went\nTHE SEA 7\n" * 3, ["THE SEA 7"] * 3, ["so it went so it went so it went"]),
        ("0:01 one\n0:02 two\n0:03 three", ["0:01", "0:02", "0:03"], ["one two three"]),
        ("Warning: hot.\nHe said: no.\nHe said: no.", [], ["Warning: hot. He said: no. He said: no."]),
        ("10:30 it was, R&amp;D said", [], ["10:30 it was, R&amp;D said"]),
        ("THANK YOU\n" * 3, [], ["THANK YOU THANK YOU THANK YOU"]),
    ],
)
def test_what_nobody_speaks_is_set_aside(text, set_aside, turns):
    assert asides(transcript := read(text)) == set_aside
    assert parts(transcript, Break.TURN) == turns


def test_breaks_rank_from_a_space_to_another_speaker():
    passages = [
        Passage("a b, c\nd. e\r\n\r\nf", speaker="A"),
        Passage("g", speaker="A"),
        Passage("h", speaker="B"),
    ]
    names = [Break(each).name for each in Transcript(passages).breaks]
    assert names == ["TURN", "WORD", "CLAUSE", "LINE", "SENTENCE", "PARAGRAPH", "LINE", "TURN", "TURN"]


def test_wrapped_chinese_joins_directly_but_cues_and_thai_lines_do_not():
    assert parts(read("你好\n世界", "再见", "ไป\nมา"), Break.TURN) == ["你好世界 再见 ไป มา"]


def test_an_endless_word_has_short_parts_and_no_cut():
    transcript = read("ab" * 5000)
    assert max(transcript.words[:, 1] - transcript.words[:, 0]) <= 200
    assert parts(transcript) == ["ab" * 5000]


PIECES = [*"aB1 \n\r.,:-«»[]()♪²İß好きゃเกรั ", "\u200b", "ANNA: ", "0:12", "<i>", "[music]", "&amp;", "XIV"]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=25).map("".join), min_size=1, max_size=3))
def test_each_character_is_in_one_word_or_one_aside(texts):
    transcript = read(*texts)
    if len(transcript):
        found = [transcript.quoted(word, word + 1) for word in range(len(transcript))] + asides(transcript)
        assert sorted("".join("".join(found).split())) == sorted("".join("".join(texts).split()))
