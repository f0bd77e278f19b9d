"""Alphabets, encodings and scripts."""

import pytest
from builders import about_files, check_texts, cli, errors, manifest, message, put, rules_by_row

RUSSIAN = "бедняга ребят на его месте должен был быть я"


def test_cells_are_strings_and_pandas_words_get_a_warning():
    report = check_texts(["null", "nan", "007", "1e5", "True"])
    assert list(report.utterances.transcript) == ["null", "nan", "007", "1e5", "True"]
    assert rules_by_row(report, "warning") == [["na-like-transcript"]] * 2 + [[]] * 3


def test_bytes_count_cyrillic_double_and_ignore_the_alphabet():
    rows = check_texts(["да", "нн", "丸", "aa"], bytes=True, alphabet="en").utterances
    assert list(zip(rows.labels, rows.frames_needed, rows.kept, strict=True)) == [
        (4, 4, True),
        (4, 4, True),
        (3, 4, True),
        (2, 3, True),
    ]


def test_a_repeat_does_not_cross_rows():
    assert list(check_texts(["ab", "ba", "", "a", "aaa"]).utterances.frames_needed) == [2, 2, 0, 1, 5]


def test_missing_characters_are_named_and_counted():
    report = check_texts(
        ["fine", "say Hello", "H é H", "привет", "u\u0308ber"],
        alphabet=put("a.txt", "".join(f"{c}\n" for c in " abefhilnorsuyü")),
    )
    assert errors(report) == [[]] + [["out-of-alphabet"]] * 4
    messages = list(report.findings.message[report.findings.rule == "out-of-alphabet"])
    assert "'H' (U+0048 LATIN CAPITAL LETTER H) at column 5" in messages[0]
    for text, hint in zip(messages, ["Lower-casing", "(U+00E9", "Nothing is left", "NFC"], strict=True):
        assert hint in text
    first = report.summary["missing_characters"][0]
    assert (first["character"], first["count"], first["line"]) == ("H", 3, 3)


def test_no_alphabet_is_said_to_be_unchecked():
    assert {"rule": "out-of-alphabet", "reason": "no --alphabet was given", "utterances": 1} in check_texts(
        ["É"]
    ).summary["unchecked"]


@pytest.mark.parametrize(
    ("content", "profile", "fault", "kept"),
    [
        (b" \na\nb\n", "deepspeech", None, True),
        (b"# comment\r\n \r\n\r\na\r\nb\r\n\\#\r\n", "deepspeech", None, True),
        (b" \ra\rb", "deepspeech", None, True),
        (b" \na\nb", "deepspeech-0.7", "error", False),
        (b" \n\na\nb\n", "deepspeech-0.7", "warning", True),
        (b"\xef\xbb\xbfa\n \nb\n", "deepspeech", "error", False),
        (b"\xef\xbb\xbf# comment\n \na\nb\n", "deepspeech", "error", True),
        (b" \na\nb\na\n", "deepspeech", "warning", True),
        (b" \na\nb\na\n", "coqui", "error", True),
        (b" \na\nb\nch\n", "deepspeech", "warning", True),
        (b" \na \nb\n", "deepspeech", "warning", False),
        (b" \na\nb\n\xff\n", "deepspeech", "warning", True),
        (b"a\nb\n", "deepspeech", "warning", False),
        (" \na\nb\n".encode("utf-16"), "deepspeech", "error", True),
    ],
)
def test_the_alphabet_is_read_as_the_trainer_reads_it(content, profile, fault, kept):
    report = check_texts(["a b"], alphabet=put("a.txt", content), profile=profile)
    assert about_files(report) == ([("faulty-alphabet", fault)] if fault else [])
    assert report.utterances.kept[0] == kept


@pytest.mark.parametrize(("encoding", "stated"), [("cp1251", None), ("koi8-r", "koi8-r")])
def test_a_legacy_alphabet_is_reported_once_and_used(encoding, stated):
    alphabet = put("a.txt", "\n".join(" абвгдеёжзийклмнопрстуфхцчшщъыьэюя").encode(encoding))
    report = check_texts([RUSSIAN], alphabet=alphabet, encoding=stated)
    assert about_files(report) == [("faulty-alphabet", "error")]
    assert report.utterances.kept[0]


MANGLED = [
    *(text.encode().decode(codec, "replace") for text in (RUSSIAN, "да") for codec in ("latin-1", "cp1251")),
    "привет".encode().decode("cp1252"),
    RUSSIAN.encode("cp1251").decode("latin-1"),
    "café au lait".encode().decode("latin-1"),
    "it’s".encode().decode("cp1252"),
    "não".encode().decode("latin-1").encode().decode("latin-1"),
    "日本語です".encode().decode("latin-1"),
    "ok же cafÃ© crÃ¨me",
]
SOUND = [
    "NÃO",
    "SÃO PAULO É LÁ",
    "«IRMÃ»",
    "AMANHÃ…",
    "à l'été déjà",
    "það á að þýða",
    "jäääär öö",
    "„Spaß“ macht's",
    "Ø på Å",
    "Её всё ещё нет",
    "«её»",
    "«СССР»",
    "Рівне і Сіль",
    "Сёстры",
    "Рёв",
    "Сі",
    "это iPhone",
    "Ђорђе и Сјај",
    "今日はiPhoneでTシャツを買った",
    "می\u200cخواهم",
    "क्\u200dष",
    "ශ්\u200dරී",
    "5 μm",
    "Tiếng Việt",
    "ɛna ɔno",
]


def test_mojibake_is_one_error():
    assert errors(check_texts(MANGLED, alphabet="ru")) == [["mojibake"]] * len(MANGLED)


def test_sound_text_in_any_script_passes():
    assert dict(zip(SOUND, rules_by_row(check_texts(SOUND)), strict=True)) == {text: [] for text in SOUND}


@pytest.mark.parametrize(
    ("text", "rule", "words"),
    [
        ("a\u200bb", "invisible-character", "U+200B ZERO WIDTH SPACE at column 2"),
        ("a\u200db", "invisible-character", "U+200D"),
        ("a\x07", "invisible-character", "U+0007"),
        ("a\xa0b", "stray-whitespace", "U+00A0 NO-BREAK SPACE at column 2"),
        ("a\tb", "stray-whitespace", "U+0009"),
    ],
)
def test_hidden_characters_are_errors_only_where_the_labels_lack_them(text, rule, words):
    assert rules_by_row(check_texts([text]), "warning") == [[rule]]
    report = check_texts([text, text + "X"], alphabet="en")
    assert errors(report) == [[rule], sorted([rule, "out-of-alphabet"])]
    assert words in message(report, rule)
    assert errors(check_texts([text], alphabet="en", ignore=rule)) == [["out-of-alphabet"]]


def test_the_alphabet_command_writes_what_every_release_loads():
    texts = ["да #1", "нет\\"]
    manifest("words.csv", [("a.wav", texts[0] + "\u200b"), ("b.wav", texts[1])])
    result = cli("alphabet", "words.csv", "-o", "made.txt")
    assert "U+0434" in result.stdout
    for profile in ("deepspeech-0.7", "coqui"):
        assert check_texts(texts, alphabet="made.txt", profile=profile).findings.empty
    assert cli("alphabet", "words.csv", "-o", "words.csv").returncode == 2
