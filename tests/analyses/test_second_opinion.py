"""The second opinion, from a manifest's pred_text and from a stand-in model that reads tones as words."""

import contextlib
import importlib.util
import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import tars
from builders import check, cli, data_dir, encoded, jsonl, message, put, read_only
from hypothesis import given
from hypothesis import strategies as st

import corpuslint
from corpuslint import UsageError
from corpuslint.analyses.alignment import Misfit
from corpuslint.analyses.second_opinion import step as opinion
from corpuslint.analyses.second_opinion.agreement import agreement
from corpuslint.analyses.second_opinion.languages import nearest
from corpuslint.analyses.second_opinion.pauses import chunks_of
from corpuslint.analyses.second_opinion.scoring import Hearing, scores
from corpuslint.outputs.evidence import Evidence
from corpuslint.schema.arrays import by_name

pytestmark = pytest.mark.slow

RULE, WORDS_RULE = "mismatched-transcript", "mismatched-words"
WORDS = "amber birch coral dunes ember fjord grove heath inlet jetty knoll lagoon marsh north oasis".split()  # noqa: SIM905
RUSSIAN = str.maketrans("abcdefghijklmnoprstuvy", "абцдефгхийклмнопрстувы")


def sentence(seed, length=6):
    return " ".join(np.random.default_rng(seed).choice(WORDS, length))


def found(report, rule=RULE):
    return report.findings.row[report.findings.rule == rule].astype(int).tolist()


def unchecked(report, rule=RULE):
    return sum(each["utterances"] for each in report.summary["unchecked"] if each["rule"] == rule)


def notes(report):
    return " ".join(report.summary["notes"])


def records(pairs, **more):
    return [
        {"audio_filepath": f"{number}.wav", "duration": 3, "text": text, "pred_text": heard} | more
        for number, (text, heard) in enumerate(pairs)
    ]


def agreeing(count=10):
    return [(sentence(seed), sentence(seed)) for seed in range(count)]


def with_predictions(pairs, **options):
    """They come before ten rows that show the recogniser to be good."""
    return read_only(jsonl("m.json", records([*pairs, *agreeing()])), **options)


def flag(evidence, rows, mismatch=50.0, others=0.0, misfit="nowhere", **more):
    """As listening would have."""
    for extent in evidence.extents:
        is_flagged = np.isin(np.arange(extent.first_row, extent.span.stop), rows)
        measured = evidence.measured.get(extent.number)
        scores = {"mismatch": np.where(is_flagged, mismatch, others), "misfit": misfit, "unheard": None}
        scores |= {"word_mismatch": others, "stretch_text": None, "unspoken": None} | more
        evidence.measured.write_columns(
            extent.number, extent.rows, (by_name(measured) if measured else {}) | scores
        )
        evidence.analysed["alignment"].write_columns(extent.number, extent.rows, {})


def edits(one, other):
    row = list(range(len(other) + 1))
    for at, letter in enumerate(one, 1):
        above, row = row, [at]
        for place, each in enumerate(other):
            row.append(min(above[place] + (letter != each), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


texts = st.lists(st.text("abcя語", min_size=1, max_size=6), min_size=1, max_size=6).map(" ".join)


@given(texts, texts)
def test_cer_is_the_edit_distance_for_each_character(text, heard):
    assert agreement([text], [heard]).cer[0] == pytest.approx(edits(text, heard) / len(text))


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("Don’t stop, well-known friend!", "DON'T STOP WELL KNOWN FRIEND"),
        ("Straße é 한글", unicodedata.normalize("NFD", "STRASSE É 한글")),
        ("IŞIK İzmir", "ışık izmir"),
        ("你好，世界。", "你好世界"),
        ("[noise] good <unk> morning", " Good  morning. (laughs)"),
    ],
)
def test_case_punctuation_form_and_tags_are_no_errors(text, heard):
    assert agreement([text], [heard]).cer[0] == 0


def test_pred_text_raises_a_finding_without_audio_or_listening():
    report = with_predictions(
        [("the cat sat on the mat", "nobody was home that day"), ("a b c d", "a b c e")]
    )
    assert found(report) == [0]
    assert "'nobody was home that day'" in message(report, RULE)
    assert list(report.utterances.heard[:2]) == ["nobody was home that day", "a b c e"]
    assert list(report.utterances.cer[1:3]) == pytest.approx([1 / 7, 0])
    assert (unchecked(report), report.summary["exit_status"]) == (0, 0)


def test_half_a_text_an_appended_text_and_no_words_are_raised():
    said = sentence(50, 8)
    report = with_predictions([(said[:23], said), (f"{said} {sentence(51, 8)}", said), (said, "")])
    assert found(report) == [0, 1, 2]
    assert "no words" in report.findings.message[report.findings.rule == RULE].iloc[2]


@pytest.mark.parametrize(
    ("text", "heard"),
    [
        ("in 1984 we paid $25", "IN NINETEEN EIGHTY FOUR WE PAID TWENTY FIVE DOLLARS"),
        ("four one two two six eight", "412-268"),
        ("777", "семьсот семьдесят семь"),
        ("٢٥ كتابا", "خمسة وعشرون كتابا"),
        ("r u b o u t", "Rubout."),
        ("كَتَبَ الوَلَدُ الدَّرْسَ", "كتب الولد الدرس"),
        ("yes ((that is what he said)) <unk>", "yes that is what he said Tom"),
        ("[laughter] [background noise] no", "no"),
        ("good morning", "good morning to you " * 12),
    ],
)
def test_another_way_to_write_the_same_speech_raises_nothing(text, heard):
    assert found(with_predictions([(text, heard)])) == []


def test_a_number_does_not_excuse_the_rest_of_a_text():
    pairs = [
        ("we met at 5 by the old mill", "nobody was home on that rainy day"),
        ("call 555123", "call 908070"),
        ("enter", "Enter 6 2 4 9."),
    ]
    assert found(with_predictions(pairs)) == [0, 1, 2]


def test_a_low_rate_clears_a_flag_and_a_high_one_confirms_it():
    said = sentence(50)
    pairs = [(said, said[:-1]), (said, sentence(51)), ("four one two two six", "98765"), *agreeing()]
    for number in range(len(pairs)):
        put(f"{number}.wav", tars.sound(number, 48000))
    report = check(jsonl("m.json", records(pairs)), depth="listen", ignore="no-speech,noisy-audio")
    flag(Evidence.load(Path("out/evidence")), [0, 1, 2])
    again = report.rejudge()
    assert found(again) == [1, 2]  # any number would agree with the last, so listening's verdict stands
    assert sentence(51) in message(again, RULE)
    assert "cleared 1 flagged row, and confirmed 1" in notes(again)


@pytest.mark.parametrize("language", [{}, {"lang": "ru"}])
def test_a_recogniser_is_not_believed_where_it_does_not_know_the_language(language):
    russian = [(sentence(seed).translate(RUSSIAN), sentence(seed)) for seed in range(20, 28)]
    rows = records([(sentence(50), sentence(51)), *agreeing()]) + records(russian, **language)
    report = read_only(jsonl("m.json", rows))
    assert (found(report), unchecked(report)) == ([0], 8)
    assert "Cyrillic script was not used for 8 rows" in notes(report)
    assert report.utterances.cer[11:].min() > 0.7


def test_languages_of_one_script_are_told_apart_by_their_column():
    garbled = [(sentence(seed), sentence(seed)[::-1]) for seed in range(20, 28)]
    report = read_only(jsonl("m.json", records(agreeing(), lang="en") + records(garbled, lang="de")))
    assert found(report) == []
    assert "de in Latin script was not used" in notes(report)


def test_half_the_rows_may_be_wrong():
    wrong = [(sentence(seed, 10), sentence(seed + 100, 10)) for seed in range(20, 30)]
    assert found(with_predictions(wrong)) == list(range(10))


def test_drop_threshold_and_fixes_apply():
    pairs = [("the cat sat on the mat", "nobody was home that day"), ("x y z", "the quick brown fox")]
    report = with_predictions(pairs, drop=RULE)
    assert list(report.utterances.kept[:3]) == [False, False, True]
    assert found(report.rejudge(threshold={RULE: 100})) == []
    fixed = report.rejudge(fix=True, replacements={"x y z": "the quick brown fox"})
    assert (found(fixed), fixed.utterances.cer[1]) == ([0], 0)


def test_speech_rate_gives_way_only_to_a_finding_that_is_as_severe():
    pace, rushed = "implausible-speech-rate", sentence(50, 18)
    rows = records([(rushed, rushed[:-1]), (rushed, sentence(51, 18)), (rushed, None), *agreeing()])
    report = read_only(jsonl("m.json", rows))
    assert (found(report), found(report, pace)) == ([1], [0, 2])
    assert found(report.rejudge(ignore=RULE), pace) == [0, 1, 2]
    assert list(report.rejudge(drop=pace).utterances.kept[:4]) == [False, False, False, True]
    flag(Evidence.load(Path("out/evidence")), [2], mismatch=0.0, others=np.nan)
    assert found(report.rejudge(), pace) == [0, 2]


@pytest.mark.parametrize("copied", [str, str.upper, lambda text: f"{text.replace(' ', ', ')}."])
def test_a_copy_of_the_transcript_clears_nothing_and_checks_nothing(copied):
    rows = records((text, copied(text)) for text, _ in agreeing(40))
    rows[1]["pred_text"] += "s"  # as after a light edit
    report = read_only(jsonl("m.json", rows))
    assert unchecked(report) == 40
    assert "taken for a copy of the transcript in 40 rows" in notes(report)
    flag(Evidence.load(Path("out/evidence")), [0, 1])
    assert found(report.rejudge()) == [0, 1]


def test_a_copy_clears_nothing_among_real_predictions_or_after_a_fix():
    real = [(text, text[:-1]) for text, _ in agreeing()]
    said, fixed = sentence(50), f"{sentence(51)} x"
    report = read_only(jsonl("m.json", records([(said, said), (fixed, fixed), *real])))
    flag(Evidence.load(Path("out/evidence")), [0, 1, 2])
    again = report.rejudge(fix=True, replacements={"x": "y"})
    assert (found(again), again.utterances.transcript[1][-1]) == ([0, 1], "y")
    assert "only repeats the transcript of 2 flagged rows" in notes(again)


def test_no_recogniser_clears_a_clip_without_speech():
    report = read_only(jsonl("m.json", records((text, text[:-1]) for text, _ in agreeing())))
    flag(Evidence.load(Path("out/evidence")), [0], misfit=Misfit.NO_SPEECH.value)
    assert list(report.rejudge().findings.rule) == ["no-speech"]
    assert found(report.rejudge(ignore="no-speech,noisy-audio")) == [0]


def test_a_recogniser_that_often_mishears_single_words_proves_nothing_by_one():
    pairs = [("two", "two"), ("six", "six"), ("two", "thank you"), ("eight", "hate")] * 5
    assert found(read_only(jsonl("m.json", records(pairs)))) == []
    pairs = [("two", "two"), ("six", "six")] * 10 + [("two", "seven")]
    assert found(read_only(jsonl("m.json", records(pairs)))) == [20]


def test_what_was_heard_stays_text():
    heard = "\x1b[2J<script>alert</script> =cmd " + "".join(sentence(seed) for seed in range(30))[:150]
    jsonl(
        "m.json",
        records([("good morning to all of you here today " * 3, heard + " and so on" * 3), *agreeing()]),
    )
    result = cli("check", "m.json", "--depth", "manifest", "--drop", RULE, "-o", "out")
    assert "<U+001B>[2J" in result.stdout
    assert "<script>alert" not in Path("out/report.html").read_text("utf-8")
    assert "\x1b" not in result.stdout + Path("out/rejected.csv").read_text("utf-8")


def tones(text, rate=16000):
    """Half a second for each word: its tone, and a pause."""
    times = np.arange(int(0.3 * rate)) / rate
    words = (np.sin(2 * np.pi * (300 + 200 * WORDS.index(word)) * times) for word in text.split())
    return (9000 * np.concatenate([np.pad(word, (0, int(0.2 * rate))) for word in words])).astype(np.int16)


def hearing(said, doubt=0.0, likely=()):
    """Each word that a text changes costs twice what tells, unless the text is a likely one."""
    return Hearing(
        said, lambda text: doubt + 20 * (text not in likely) * edits(said.split(), text.split()), 10
    )


@pytest.mark.parametrize(
    ("text", "said", "words", "instead"),
    [
        ("the fat sat", ["Well, the fat sat."], (0, 0), "Well"),
        ("Go home now!", ["GO NOW"], (1, 2), ""),
        ("she took the baptismal name", ["she took tebeptistom the"], (2, 5), "tebeptistom the"),
        ("one two zzz four", ["One, two,", "", "three four."], (2, 3), "three"),
        ("one two", ["One, two,", "three four."], (2, 2), "three four"),
        ("我们去北京", ["我們去上海。"], (3, 5), "上海"),
    ],
)
def test_the_worst_stretch_is_that_in_which_the_words_differ(text, said, words, instead):
    got = scores(text, list(map(hearing, said)))
    assert ((got.asr_first_word, got.asr_end_word), got.asr_instead) == (words, instead)
    assert got.asr_mismatch > 3 and not got.asr_supports
    assert list(np.flatnonzero(np.frombuffer(got.asr_word_scores, "<f2"))) == list(range(*words))


@pytest.mark.parametrize(
    ("text", "said", "is_supported"),
    [
        ("don’t go to-day [noise]", "Don't go today.", True),
        ("the colour he counselled", "the color he counseled", False),
        ("we paid $25 in 1984", "WE PAID TWENTY FIVE DOLLARS IN NINETEEN EIGHTY FOUR", False),
        ("salt and four eggs", "Salt & 4 eggs.", False),
        ("mister gray of saint paul", "Mr. Gray of St. Paul", False),
        ("Ask Prof. Li at the BBC today", "ASK PROFESSOR LI AT THE BEE BEE SEE TODAY", False),
        ("ask <unk> now", "ask Tom now", False),
    ],
)
def test_another_spelling_is_no_objection_but_vouches_only_if_it_is_likely(text, said, is_supported):
    got = scores(text, [hearing(said)])
    assert got.asr_mismatch < 3 and got.asr_supports == is_supported


def test_a_model_that_is_unsure_objects_less_and_supports_what_it_finds_as_likely():
    sure, unsure = (scores("a dog ran", [hearing("A cat ran.", doubt)]).asr_mismatch for doubt in (0, 3))
    assert (sure, unsure) == (6, 1.5)
    assert scores("a dog ran", [hearing("A cat ran.", likely=["A dog ran."])]).asr_supports


class ToneReader:
    """In the place of `transcriber.Model`."""

    version = "1"

    def __init__(self):
        self.loads, self.clips, self.languages = 0, [], set()

    def __call__(self, name, threads):
        self.name = name
        return self

    def load(self):
        self.loads += 1
        return 8000

    running = contextlib.nullcontext

    def hear(self, clips, language):
        self.clips += [len(clip) / 8000 for clip in clips]
        self.languages.add(language)
        return [[hearing(self.words_in(clip))] for clip in clips]

    def words_in(self, clip):
        is_loud = np.abs(clip[: len(clip) // 80 * 80]).reshape(-1, 80).max(axis=1) > 0.05
        spans = 80 * np.flatnonzero(np.diff(is_loud, prepend=False, append=False)).reshape(-1, 2)
        pitches = (np.abs(np.fft.rfft(clip[start:end], 8000)).argmax() for start, end in spans)
        return " ".join(WORDS[round((pitch - 300) / 200)] for pitch in pitches)


@pytest.fixture
def model(monkeypatch):
    monkeypatch.setattr(opinion, "Model", reader := ToneReader())
    return reader


@pytest.fixture
def flagged(monkeypatch):
    """The rows that are put into this list count as flagged by listening."""
    rows = []

    def run(step, workspace, real=opinion.SecondOpinion.run):
        flag(workspace.evidence, rows)
        real(step, workspace)

    monkeypatch.setattr(opinion.SecondOpinion, "run", run)
    return rows


def sung(count, texts=(), **more):
    """A manifest of sound rows, but for the first, which get `texts`."""
    texts = [*texts, *map(sentence, range(len(texts), count))]
    rows = [
        {"path": str(put(f"clips/{seed}.wav", encoded(tones(sentence(seed))))), "text": text} | more
        for seed, text in enumerate(texts)
    ]
    return jsonl("m.jsonl", rows)


def test_the_model_hears_the_flagged_rows_and_a_sample(model, flagged):
    flagged += [0, 1]
    report = check(sung(40, [sentence(90)], lang="en"), asr="tones")
    assert report.summary["settings"]["depth"] == "listen"
    assert report.utterances.heard.dropna().to_dict() == {0: sentence(0), 1: sentence(1)}
    assert (found(report), len(model.clips), model.languages) == ([0], 22, {"en"})
    assert f"According to tones, the speech is '{sentence(0)}'" in message(report, RULE)


def test_a_flag_is_cleared_only_if_the_model_supports_every_word(model, flagged):
    """Each text is within the errors that a recogniser may make by itself."""
    flagged += range(4)
    said = sentence(50, 20)
    texts = [said, said.rpartition(" ")[0], f"{said} amber", said.replace(said.split()[9], "zebra", 1)]
    manifest = sung(12, texts)
    for row in range(4):
        put(f"clips/{row}.wav", encoded(np.pad(tones(said), (0, row))))
    report = check(manifest, asr="tones")
    assert found(report) == [1, 2, 3]
    words = report.words([0, 2, 3, 4])
    assert list(words.word[words.asr_mismatch > 3]) == ["amber", "zebra"]
    assert words.asr_mismatch.isna().equals(words.row == 4)
    report.decide(2, "edit", transcript=f"{said} birch", decisions="d.csv")
    again = report.rejudge(decisions="d.csv", fix=True, replacements={"zebra": "Zebra"})
    assert list(again.utterances.asr_mismatch[:4].isna()) == [False, False, True, False]


def test_a_model_raises_single_words_by_itself(model):
    first, *rest = sentence(0).split()
    texts = [" ".join(["zebra", *rest]), sentence(1).rpartition(" ")[0], f"{sentence(2)} zebra", sentence(90)]
    report = check(sung(12, texts), asr="tones", asr_rows="all", depth="decode")
    assert (found(report), found(report, WORDS_RULE), unchecked(report, WORDS_RULE)) == ([3], [0, 1, 2], 0)
    findings, said = report.findings[report.findings.rule == WORDS_RULE], sentence(1).split()
    assert list(findings.found) == ["zebra", "", "zebra"]
    assert [each.partition(" (")[0] for each in findings.message] == [
        f"According to tones, 'zebra' is spoken as '{first}'",
        f"According to tones, the speech '{said[5]}', after '{said[3]} {said[4]}', has no text",
        "According to tones, 'zebra' is not spoken",
    ]
    assert report.worst(WORDS_RULE).row[0] == 1
    assert found(report.rejudge(threshold={WORDS_RULE: 7}), WORDS_RULE) == [1]
    assert found(report.rejudge(ignore=RULE), WORDS_RULE) == [0, 1, 2, 3]
    assert unchecked(with_predictions([]), WORDS_RULE) == 10


def test_doubtful_words_are_asked_about_and_cleared_confirmed_or_left(model, monkeypatch):
    def run(step, workspace, real=opinion.SecondOpinion.run):
        stretch = {"stretch_text": "amber", "stretch_start": 0.0, "stretch_end": 0.5, "stretch_after": ""}
        flag(workspace.evidence, [], word_mismatch=9.0 * (np.arange(12) < 3), **stretch)
        real(step, workspace)

    monkeypatch.setattr(opinion.SecondOpinion, "run", run)
    report = check(sung(12, [sentence(0), f"{sentence(1)} zebra", sentence(2)[:-1]]), asr="tones")
    assert (list(report.utterances.heard.dropna().index), found(report)) == ([0, 1, 2], [])
    findings = report.findings[report.findings.rule == WORDS_RULE]
    assert dict(zip(findings.row, findings.found, strict=True)) == {1: "zebra", 2: "amber"}
    assert "cleared 1 flagged row, and confirmed 1" in notes(report)


def test_a_text_that_listening_left_to_its_words_stays_with_them(model, monkeypatch):
    def run(step, workspace, real=opinion.SecondOpinion.run):
        flag(workspace.evidence, [0], misfit=Misfit.STRETCHES.value, word_mismatch=9.0 * (np.arange(8) < 1))
        real(step, workspace)

    monkeypatch.setattr(opinion.SecondOpinion, "run", run)
    report = check(sung(8, [f"{sentence(0)} zebra"]), asr="tones")
    assert (found(report), found(report, WORDS_RULE)) == ([], [0])


def test_pred_text_clears_no_flag_if_it_has_another_word():
    said = sentence(50, 20)
    heard = [said[:-1], said.rpartition(" ")[0], f"{said} a", said.replace(said.split()[9], "zebra", 1)]
    report = with_predictions((said, each) for each in heard)
    flag(Evidence.load(Path("out/evidence")), range(4))
    assert found(report.rejudge()) == [1, 2, 3]
    flag(Evidence.load(Path("out/evidence")), range(4), stretch_text=said.split()[-1])
    assert found(report.rejudge()) == [0, 1, 2, 3]


def test_a_model_of_another_language_settles_nothing(model, flagged):
    flagged += [0]
    report = check(sung(8, [sentence(seed).translate(RUSSIAN) for seed in range(8)]), asr="tones")
    assert found(report) == [0]
    assert "tones" not in message(report, RULE)
    assert "tones on Cyrillic script was not used for 1 row" in notes(report)


def test_the_model_and_pred_text_are_each_trusted_by_themselves(model, flagged):
    flagged += [0, 1]
    report = check(sung(30, [sentence(90)], pred_text="lorem ipsum"), asr="tones")
    assert found(report) == [0]
    assert "pred_text on Latin script was not used" in notes(report)


@pytest.mark.parametrize(("alphabet", "expected"), [({}, []), (RUSSIAN, [0])], ids=["believed", "not"])
def test_only_a_model_that_is_believed_refutes_pred_text(model, alphabet, expected):
    texts = [sentence(seed).translate(alphabet) for seed in range(12)]
    rows = [json.loads(line) for line in sung(12, texts).read_text("utf-8").splitlines()]
    heard = [sentence(90).translate(alphabet), *texts[1:]]
    jsonl("m.jsonl", [row | {"pred_text": each} for row, each in zip(rows, heard, strict=True)])
    assert found(check("m.jsonl")) == [0]
    report = check("m.jsonl", asr="tones", asr_rows="all", depth="decode")
    assert found(report) == expected
    assert all(heard[0] in each for each in report.findings.message[report.findings.rule == RULE])


def test_with_nothing_flagged_the_summary_says_so(model, flagged):
    report = check(sung(3), asr="tones")
    assert (model.clips, "--asr-rows all" in notes(report)) == ([], True)


def test_a_rerun_hears_only_new_audio_and_texts_and_rejudging_needs_none(model):
    options = {"asr": "tones", "asr_rows": "all", "depth": "decode"}
    assert found(check(sung(6, [sentence(90)]), **options)) == [0]
    model.loads, model.clips = 0, []
    assert found(check("m.jsonl", **options)) == [0]
    assert (model.loads, model.clips) == (0, [])
    assert list(check(sung(7), **options).utterances.asr_mismatch) == [0] * 7
    assert len(model.clips) == 2
    model.version = "2"
    check(sung(7, [sentence(90)]), **options)
    assert len(model.clips) == 9
    shutil.rmtree("clips")
    model.loads = 0
    again = corpuslint.load_report("out").rejudge(drop=RULE)
    assert (list(again.utterances.kept), model.loads) == ([False] + [True] * 6, 0)


def test_audio_is_reached_wherever_it_lies(model):
    left, right, long = sentence(1), sentence(2), sentence(3, 150)
    put("both.wav", encoded(np.stack([tones(left, 22050), tones(right, 22050)], axis=1), 22050))
    audio = {"a": "sox both.wav -t wav - remix 1 |", "b": "sox both.wav -t wav - remix 2 |"}
    data_dir("data", audio, {"u1": "a 0 3", "u2": "b 0 1", "u3": "b 1 3"})
    tars.shard("s.tar.gz", [("long.flac", encoded(tones(long), format="FLAC")), ("long.txt", long)])
    jsonl("gone.jsonl", [{"path": "gone.wav", "text": "amber"}])
    report = check(["data", "s.tar.gz", "gone.jsonl"], asr="tones", asr_rows="all", depth="decode")
    words = right.split()
    assert list(report.utterances.heard.fillna("")) == [
        left,
        " ".join(words[:2]),
        " ".join(words[2:]),
        long,
        "",
    ]
    assert max(model.clips) <= 30


@pytest.mark.parametrize("seconds", [0.5, 30, 30.5, 95])
def test_pieces_end_in_pauses_and_lose_nothing(seconds):
    samples = tones(sentence(0, int(2 * seconds)))
    pieces = list(chunks_of(str(put("a.wav", encoded(samples))), 30))
    assert np.array_equal(np.concatenate(pieces) * 32768, samples)
    assert all(min(seconds, 3) <= len(piece) / 16000 <= 30 and not piece[-800:].any() for piece in pieces)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"asr": "m", "depth": "header"}, "cannot go with --depth header"),
        ({"asr": "m", "depth": "decode"}, "--asr-rows all"),
        ({"asr_rows": "all"}, "Name a model"),
    ],
)
def test_options_that_cannot_work_are_refused(options, words):
    with pytest.raises(UsageError, match=words):
        check("m.jsonl", **options)


def test_no_file_can_name_a_model():
    put("corpuslint.toml", 'asr = "somebody/model"')
    result = cli("check", sung(1))
    assert (result.returncode, "'asr' cannot be set in a file" in result.stderr) == (2, True)


def test_a_missing_extra_is_named_before_any_input_is_read(monkeypatch):
    find = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "torch" else find(name))
    with pytest.raises(UsageError, match="`asr` extra"):
        check(put("m.csv", "no,known,columns\n"), asr="openai/whisper-tiny")


@pytest.mark.parametrize(
    ("code", "for_whisper", "for_mms"),
    [
        ("nb-NO", "no", "nob"),
        ("jv", "jw", "jav"),
        ("fil", "tl", "tgl"),
        ("cmn_Hans_CN", "zh", "cmn-script_simplified"),
        ("sr", "sr", "srp-script_cyrillic"),
        ("sr-Latn", "sr", "srp-script_latin"),
        ("xx-!", None, None),
        ("", None, None),
    ],
)
def test_a_language_gets_the_models_own_code(code, for_whisper, for_mms):
    mms = ["nob", "nno", "jav", "tgl", "cmn-script_simplified", "srp-script_latin", "srp-script_cyrillic"]
    assert (nearest(code, ["nn", "no", "jw", "tl", "zh", "sr"]), nearest(code, mms)) == (for_whisper, for_mms)
