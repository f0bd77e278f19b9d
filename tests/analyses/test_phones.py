"""The sounds that listening expects of a text."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.analyses.alignment.phones import PHONES, pronunciation_of


@pytest.mark.parametrize(
    ("text", "sounds"),
    [
        ("Hello, World!", " helo world "),
        ("Привет", " privet "),
        ("don't", " dont "),
        ("in 1984 or 3.5%", " in * or * * "),
        ("the BBC said [noise] so", " the * said * so "),
        ("ALL IN CAPS", " al in caps "),
        ("b", " @b@ "),
        ("我们", " wo men "),
        ("きょう", " kyou "),
        ("山です", " ?@?@ desu "),
        ("كتب", " k@t@b@ "),
        ("नमक", " n@m@k@ "),
        ("เมา", " mea "),
        ("한국", " hangug "),
        ("…", " "),
    ],
)
def test_each_script_gives_its_sounds(text, sounds):
    assert "".join(PHONES[each] for each in pronunciation_of(text).phones) == sounds


@given(st.text(max_size=40) | st.text("a1.,<>[]()%&; 山ゃっーเ\u0301ﷺ½İ'", max_size=20))
def test_any_text_gives_words_between_single_pauses(text):
    spelling = pronunciation_of(text)
    words = "".join(PHONES[each] for each in spelling.phones).split(" ")
    assert words[0] == words[-1] == "" and all(words[1:-1])
    assert len(words) - 2 == len(spelling.words)
    bounds = [place for word in spelling.words for place in word]
    assert bounds == sorted(bounds) and all(0 <= place <= len(text) for place in bounds)
