"""Long and hostile transcripts. Quadratic work on any of these would take many minutes."""

import json
import unicodedata

import pytest
from builders import check_long_texts, put, rules_by_row
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.text.forms import nfc


def test_a_talk_of_hours_passes_and_a_longer_text_gets_one_finding():
    talk = "and so the ferry left at dawn " * 16_000 + "again"
    report = check_long_texts([talk, talk + " <i>x  " * 4000], alphabet="en", unsafe_fixes=True)
    assert rules_by_row(report) == [[], ["oversized-transcript"]]
    assert not report.findings.fixed.any()


@pytest.mark.parametrize(
    ("text", "mended"),
    [
        ("м\u006fлоко " * 27_000 + "да", "молоко " * 27_000 + "да"),
        ("q" + "\u0301\u0316" * 200_000, "q" + "\u0316" * 200_000 + "\u0301" * 200_000),
        ("ཀ" + "\u0f73" * 100_000, "ཀ" + "\u0f71" * 100_000 + "\u0f72" * 100_000),
        ("Ð´Ð° " * 50_000 + "a", "да " * 50_000 + "a"),
        ("a" + "(<'" * 30_000, "a" + " <" * 30_000),
    ],
    ids=["look-alikes", "marks", "marks in one code point", "mojibake", "open brackets"],
)
def test_fixes_get_through(text, mended):
    report = check_long_texts([text], unsafe_fixes=True, normalize="punctuation")
    assert report.utterances.transcript[0] == mended


def test_a_vocabulary_gets_through_a_run_of_spaces():
    vocabulary = put("vocab.json", json.dumps({"|": 0, "a": 1, "[UNK]": 2, "ch": 3}))
    report = check_long_texts(["a" + " " * 400_000 + "a", "a   ch   a"], tokenizer=vocabulary)
    assert list(report.utterances.labels) == [400_002, 3]


@given(
    st.lists(
        st.text("a\u0301\u0316\u0f73\u0344\u0bc6\u0bbe.", min_size=1, max_size=5), min_size=1, max_size=4
    )
)
def test_long_runs_of_marks_get_the_standard_form(pieces):
    text = "".join(piece * 170 for piece in pieces)
    assert nfc(text) == unicodedata.normalize("NFC", text)
