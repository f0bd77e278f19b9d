"""--normalize, and the stripping of punctuation that it shares with --unsafe-fixes."""

import unicodedata
from pathlib import Path

import pytest
from builders import check, check_texts, cli, clip, data_dir, manifest, put, read_csv, read_only
from hypothesis import given, settings
from hypothesis import strategies as st

from corpuslint import UsageError
from corpuslint.text.normalizing import Normalizer

pytestmark = pytest.mark.slow

# The text, and what is left of it without punctuation.
STRIPPED = {
    "Hello, world!": "Hello world",
    "one,two;three...four/five": "one two three four five",
    "It ends.Then more": "It ends Then more",
    "well-known — yes": "well known yes",
    "¿Qué? «Sí»": "Qué Sí",
    "mot\xa0!": "mot",
    'he said"yes"': "he said yes",
    "с «Газпром»ом": "с Газпромом",
    "'Hello,' she said, ‘twice’.": "Hello she said twice",
    "l’home, it's.": "l'home it's",
    "'tis, so.": "'tis so",
    "the dogs' bowls, po’.": "the dogs' bowls po'",
    "Les pel·lícules.": "Les pel·lícules",
    "Se på tv:n, EU:s: nu.": "Se på tv:n EU:s nu",
    "the U.S.A., at example.com.": "the U.S.A at example.com",
    "Lehrer(innen) (alle)": "Lehrer(innen) alle",
    "Schüler:Innen, so:Innenraum": "Schüler:Innen so Innenraum",
    "'서울'은 \"부산\"이, 'K'가 「책」을.": "서울은 부산이 K가 책을",
    "第1，2名": "第1 2名",
    "ό,τι θες, ναι;": "ό,τι θες ναι",
    'ג׳ורג׳, צה״ל, צה"ל.': 'ג׳ורג׳ צה״ל צה"ל',
    "Ինչո՞ւ, այո՛։": "Ինչու այո",
    "བོད་སྐད།ཡིན།": "བོད་སྐད ཡིན",
    "ሰላም፡ነው።": "ሰላም ነው",
    "घर चलो। ठीक,है": "घर चलो ठीक है",
    "من،تو؟": "من تو",
    "3.5, 1,000.25; 10:30 (1/2) 3-5.": "3.5 1,000.25 10:30 1/2 3-5",
    "-5, (-7) .5 -.5 COVID-19": "-5 -7 .5 -.5 COVID 19",
    "50%, you & me, f***!": "50% you & me f***",
    "[noise], (laughs) <i>so</i> &amp; no.": "[noise] (laughs) <i>so</i> &amp; no",
    "你好，世界。“再见”！": "你好世界再见",
    "约翰·史密斯，用iPhone，3.5元": "约翰史密斯用iPhone 3.5元",
    "はい、「コーヒー」・紅茶…です。": "はいコーヒー紅茶です",
    "ไปไหน?กลับบ้าน ดี.": "ไปไหนกลับบ้าน ดี",
    "ကျွန်တော်၏၊အိမ်။": "ကျွန်တော်၏အိမ်",
    "...": "...",
}


def normalized(texts, steps, **options):
    return list(check_texts(texts, normalize=steps, **options).utterances.transcript)


def test_punctuation_goes_and_words_stay():
    assert dict(zip(STRIPPED, normalized(STRIPPED, "punctuation"), strict=True)) == STRIPPED


@pytest.mark.parametrize("options", [{"unsafe_fixes": True}, {"normalize": "punctuation"}], ids=str)
def test_a_mark_that_cannot_go_drops_its_row_and_is_named(options):
    texts = {"pel·lícules, no.": "·", "tv:n, nu.": ":", "l'home, no.": "'", "3.5, no.": "."}
    letters = put("a.txt", "\n".join(" 35cehlímnopstuv你好"))
    report = check_texts([*texts, "'no', tu'.", "你，好。"], alphabet=letters, **options)
    assert list(report.utterances.transcript[report.utterances.kept]) == ["no tu", "你好"]
    errors = report.findings[(report.findings.rule == "out-of-alphabet") & ~report.findings.fixed]
    assert list(errors.found) == list(texts.values())
    assert errors.message.str.contains("from inside a word").all()


@pytest.mark.parametrize(
    ("texts", "lower", "upper"),
    [
        (["Işık yandı", "Irak", "İki"], ["ışık yandı", "ırak", "iki"], ["IŞIK YANDI", "IRAK", "İKİ"]),
        (["Qız bir", "ILIQ"], ["qız bir", "ılıq"], ["QIZ BİR", "ILIQ"]),
        (["kısa kış", "I think"], ["kısa kış", "i think"], ["KISA KIŞ", "I THINK"]),
        (
            ["It is in İzmir", "Iris lies in it"],
            ["it is in izmir", "iris lies in it"],
            ["IT IS IN İZMIR", "IRIS LIES IN IT"],
        ),
        (["ΟΔΟΣ ΣΟΦΙΑΣ.", "ως"], ["οδος σοφιας.", "ως"], ["ΟΔΟΣ ΣΟΦΙΑΣ.", "ΩΣ"]),
        (["Straße", "GROẞ"], ["straße", "groß"], ["STRASSE", "GROẞ"]),
    ],
)
def test_case_follows_the_language(texts, lower, upper, monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 1)
    assert [normalized(texts, step) for step in ("lower", "upper")] == [lower, upper]
    cli("alphabet", "m.csv", "--normalize", "lower", "-o", "a.txt")
    assert set(Path("a.txt").read_text("utf-8")) == {*"".join(lower), "\n", " "}


def test_one_turkish_name_in_the_alphabet_does_not_change_english():
    texts = ["It is in Iris's list, is it"] * 20
    report = check_texts(texts, alphabet=put("a.txt", "\n".join(" ',ıilnrst")), fix=True)
    assert set(report.utterances.transcript) == {texts[0].lower()}


@settings(max_examples=1500)
@given(
    st.text("aAIİıßΣ好ไא5 ,.-'’\"«»()[]<>·:&;་՞\u0301\u200c", max_size=10),
    st.sampled_from([["punctuation"], ["lower", "punctuation"], ["upper", "punctuation"]]),
    st.booleans(),
)
def test_it_is_idempotent_and_loses_no_letter(text, steps, turkic):
    normalize = Normalizer(steps, turkic)
    assert normalize(normalize(text)) == normalize(text)

    def written(text):
        return [each for each in text if unicodedata.category(each)[0] in "LMN"]

    assert written(Normalizer(["punctuation"])(text)) == written(text)


def test_changed_rows_are_recorded_whichever_rules_run():
    report = check_texts(["Yes, sir.", "no"], normalize=["lower", "punctuation"], select="empty-transcript")
    assert report.findings[["row", "fixed", "found", "expected"]].values.tolist() == [
        [0, True, "Yes, sir.", "yes sir"]
    ]
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")] == ["yes sir", "no"]
    assert (report.summary["fixed"], report.summary["exit_status"]) == (1, 0)


def test_it_turns_on_no_other_fix():
    texts = ["A\u200bb", "Мoлоко", "CafÃ©!", "Yes."]
    manifest("m.csv", [(clip(f"{at}.wav", rate=22050, seed=at), text) for at, text in enumerate(texts)])
    rows = check("m.csv", normalize="lower,punctuation").utterances
    assert list(rows.transcript) == ["a\u200bb", "мoлоко", "CafÃ©!", "yes"]
    assert rows.original_audio.isna().all()
    assert not rows.kept.any()


def test_it_comes_from_the_config_and_can_be_judged_again():
    put("corpuslint.toml", 'normalize = "upper,punctuation"')
    report = check_texts(["Yes, sir."])
    assert list(report.utterances.transcript) == ["YES SIR"]
    assert list(report.rejudge(normalize="lower").utterances.transcript) == ["yes, sir."]
    assert list(report.rejudge(normalize="").utterances.transcript) == ["Yes, sir."]
    assert list(report.rejudge(alphabet="en").utterances.kept) == [False]


def test_the_tags_of_a_lexicon_keep_their_case():
    put("lang/words.txt", "<unk> 1\n[noise] 2\nYES 3\n")
    folder = data_dir("d", {"a": "a.wav"}, text={"a": "[noise] yes, <unk>."})
    report = read_only(folder, lang="lang", normalize="upper,punctuation")
    assert list(report.utterances.transcript) == ["[noise] YES <unk>"]
    assert report.findings.fixed.all()


@pytest.mark.parametrize("steps", ["lower,upper", "title", True])
def test_other_steps_are_refused(steps):
    with pytest.raises(UsageError, match="normalize"):
        check_texts(["a"], normalize=steps)


def test_every_common_voice_language_fits_its_own_alphabet(corpora):
    from corpuslint.diagnose.alphabet import count_characters, is_label
    from corpuslint.settings.options import Options

    options = {"normalize": "lower,punctuation"}
    paths = sorted(corpora.glob("common-voice*/**/validated.tsv"))
    assert len(paths) >= 20
    for path in paths:
        labels = {" ", *filter(is_label, count_characters([str(path)], Options().changed(options))[0])}
        assert not labels & set("?!,;“”«»。，؟،।"), path
        assert "".join(labels) == "".join(labels).lower(), path
        options_of_check = options | {"alphabet": put("a.txt", "\n".join(labels)), "fix": True}
        report = read_only(path, **options_of_check)
        assert report.utterances.kept.all(), path
        again = read_only("out/clean/validated.tsv", output="again", **options_of_check)
        assert (again.summary["errors"], again.summary["fixed"]) == (0, 0), path
