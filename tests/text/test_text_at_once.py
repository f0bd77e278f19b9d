"""Whatever is done to a whole column of text gives what its definition gives for each row."""

import random

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import MAX_PASSES, allowed_fixes, text_changes
from corpuslint.engine.policy import Policy
from corpuslint.formats.reading import Input
from corpuslint.rules import all_rules
from corpuslint.settings.options import Options
from corpuslint.settings.profile import load_profile
from corpuslint.text.census import Census
from corpuslint.text.characters import is_punctuation
from corpuslint.text.forms import may_differ_from_nfc, nfc
from corpuslint.text.labels.base import Labels
from corpuslint.text.mojibake import suspects, undo_mojibake
from corpuslint.text.punctuation import inner_marks, inseparable_marks, stripped, without_punctuation
from corpuslint.text.variants import Variants

pytestmark = pytest.mark.slow

WORDS = ("да", "Нет", "РС", "ёж", "в", "the", "I", "It", "Innen", "i", "İzmir", "ılık", "ΟΔΟΣ", "Σ", "ό",
         "τι", "ß", "ΐ", "e\u0301", "и\u0306", "I\u0307", "ﬁ", "Ａ", "мoре", "5", "²", "中文", "ไทย", "한국",
         "שלום", "हिन्दी", "ʼ", "𐐀", "Ð´Ð°", "РґР°", "вЂ”", "Ïðèâåò", "é", "Ã")  # fmt: skip
MARKS = (*",.!?:;-—'’\"«»…·/，。՞־−`‚)」𐄀", "...")
ODD = (*"(&_%[]$\t\n\xa0\u200b\u200c\x92\x85\0", "  ", "<unk>", "[noise]", "(sic)", "&amp;")
RUSSIAN, LATIN = "абвгдеёжзийклмнопрстуфхцчшщъыьэюя", "abcdefghijklmnopqrstuvwxyz"
OTHERS = "中文ไทย한국שלוםहिन्दीοδσςόιτé5"


def invented(seed):
    chance = random.Random(seed)
    # Some columns have few kinds of character, since a column test may stop at what is absent.
    kinds = [chance.sample(each, chance.randint(1, len(each))) for each in (WORDS, MARKS, ODD)]

    def piece():
        return chance.choice(chance.choices([*kinds, " "], (10, 5, 0.3, 5))[0])

    return ["".join(piece() for _ in range(chance.randrange(8))) for _ in range(chance.choice((1, 150)))]


columns = st.integers().map(invented) | st.lists(st.text(max_size=8), max_size=5)


def census_of(texts):
    return Census(pa.array(["before", *texts], pa.string())[1:])


class Letters(Labels):
    restricts = True
    tags = frozenset({"<unk>"})

    def __init__(self, letters):
        self._letters = letters

    def lacks(self, character):
        return character not in self._letters


def context_with(letters, turkic=False, spelling=None, **flags):
    options, profile = Options().replaced(**flags), load_profile("generic")
    policy = Policy(all_rules(), options.selection, profile)
    input = Input("m.csv", "m.csv", "m.csv", format="table")
    labels = Letters(letters) if letters else Labels()
    return Context(input, options, profile, labels, policy, turkic=turkic, **spelling or {})


def row_by_row(text, context):
    """By rule, the text before its first change and after its last; and the result."""
    by_rule, result = {}, text
    for _ in range(MAX_PASSES):
        changed = False
        for rule, fix in allowed_fixes(context):
            if (new := fix.change(result, context)) != result:
                by_rule[rule] = (by_rule.get(rule, (result,))[0], new)
                result, changed = new, True
        if not changed:
            break
    return (by_rule, result) if result.strip() else ({}, text)


def listed(changes):
    pairs = zip(changes.before.to_pylist(), changes.after.to_pylist(), strict=True)
    return dict(zip(changes.rows.tolist(), pairs, strict=True))


@pytest.mark.parametrize(
    "context",
    [
        context_with(f" {RUSSIAN}", fix=True),
        context_with(f" {RUSSIAN}{LATIN}{OTHERS}", unsafe_fixes=True),
        context_with(f" {RUSSIAN}{LATIN}{OTHERS}'-.", unsafe_fixes=True, replacements={"ё": "е", "да ": "д"}),
        context_with(f"{RUSSIAN}{LATIN}{OTHERS}", unsafe_fixes=True),
        context_with(f"{RUSSIAN}{LATIN}|", unsafe_fixes=True, replacements={" ": "|"}),
        context_with(f" {LATIN}ı", unsafe_fixes=True),
        context_with(f" {LATIN.upper()}İ", turkic=True, unsafe_fixes=True),
        context_with(None, normalize=["lower", "punctuation"]),
        context_with(
            None, spelling={"adopted": "o", "variants": Variants({"é": "e"}, "Simplified")}, unsafe_fixes=True
        ),
        context_with(f" {LATIN}’", turkic=True, normalize=["punctuation", "upper"]),
        context_with(f" {RUSSIAN}", fix=True, normalize=["lower", "punctuation"]),
    ],
)
@given(columns)
def test_mending(context, texts):
    changes, by_rule = text_changes(census_of(texts), context)
    expected = [row_by_row(text, context) for text in texts]
    assert listed(changes) == {
        row: (texts[row], result) for row, (_, result) in enumerate(expected) if result != texts[row]
    }
    assert {(rule, row): pair for rule, own in by_rule.items() for row, pair in listed(own).items()} == {
        (rule, row): pair for row, (own, _) in enumerate(expected) for rule, pair in own.items()
    }


@pytest.mark.parametrize("options", [{}, {"apostrophe": "’"}, {"unwanted": ",'-«。".__contains__}])
@given(columns)
def test_stripping(options, texts):
    census, unsure = stripped(census_of(texts), **options)
    for row in np.flatnonzero(~unsure):
        assert census.texts[row].as_py() == without_punctuation(texts[row], **options)


@given(columns)
def test_inner_marks(texts):
    census = census_of(texts)
    inner, unsure = inner_marks(census)
    for row in np.flatnonzero(~unsure):
        assert list(inner[census.rows_of(inner) == row] - census.offsets[row]) == inseparable_marks(
            texts[row]
        )


@given(columns)
def test_no_mojibake_escapes_the_column_test(texts):
    for row in np.flatnonzero(~suspects(census_of(texts))):
        assert undo_mojibake(texts[row]) == texts[row]


@given(st.integers().map(random.Random))
def test_no_unnormalized_text_escapes_the_column_test(chance):
    letters = "aeḋạ가\u1100\u1161\u11a8\u0301\u0307\u0323\u031b\u0344\u212bनড\u093c\u094d\u09c7\u09be\u0f73"
    texts = ["".join(chance.choices(letters, k=chance.randrange(5))) for _ in range(500)]
    for row in np.flatnonzero(~may_differ_from_nfc(census_of(texts))):
        assert nfc(texts[row]) == texts[row]


@given(columns)
def test_characters_are_taken_out(texts):
    expected = ["".join(each for each in text if not is_punctuation(each)) for text in texts]
    assert census_of(texts).without(is_punctuation).to_pylist() == expected


def test_everyday_sentences_need_no_closer_look():
    texts = [
        "Кто-то сказал: «Да, — и всё...»",
        "Don't, she said.",
        "你好，世界。",
        "هل أنت بخير؟",
        "यह घर है।",
    ]
    assert (
        None
        not in context_with(None, normalize=["lower", "punctuation"])
        .normalizer.at_once(census_of(texts))
        .to_pylist()
    )
    respeller = context_with(f" {RUSSIAN}", unsafe_fixes=True).respeller
    assert respeller.fitted_at_once(census_of(texts)).to_pylist() == ["кто то сказал да и всё", *texts[1:]]
