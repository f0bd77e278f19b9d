"""Wrong transcripts, planted in speech whose words and times are known."""

import contextlib
import json
import re
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pytest
import soxr
from builders import SAMPLES, check, cli, data_dir, encoded, jsonl, manifest, noise, put, read_csv
from tars import shard
from toy_speech import CYRILLIC, RATE, corpus, seconds_until_end_of, sentence, speech

import corpuslint

pytestmark = pytest.mark.slow

RULE, SHIFTED = "mismatched-transcript", "shifted-transcripts"


def listen(inputs, output="out", **options):
    return check(inputs, output, **{"depth": "listen", "select": "listening"} | options)


def flagged(report, rule=RULE):
    found = report.findings[report.findings.rule == rule]
    return dict(zip(found.row.astype(int), found.message, strict=True))


def unchecked(report):
    return {
        each["reason"]: each["utterances"] for each in report.summary["unchecked"] if each["rule"] == RULE
    }


def models(report):
    return [entry["listening"] for entry in report.summary["by_input"].values()]


def words(row, start=None, stop=None):
    return " ".join(sentence(row).split()[start:stop])


def said_in(rows):
    return " ".join(map(sentence, rows))


def joined(rows, gains=(1,)):
    return np.concatenate([speech(sentence(row)) // gains[row % len(gains)] for row in rows])


WRONG = {
    1: sentence(900),
    3: words(3, stop=3),
    5: words(5, start=3),
    7: f"{sentence(7)} {words(901, stop=4)}",
    9: f"{words(902, stop=4)} {sentence(9)}",
}
NO_SPEECH = {11: noise(48000), 13: np.zeros(48000, np.int16)}
SOUND_TEXTS = {
    20: f"{words(20, stop=2)} 42 {words(20, start=3)}",
    21: f"[noise] {words(21, stop=3)} <laugh> {words(21, start=3)} (music)",
    22: f"{words(22, stop=4)} <unk> {words(22, start=5)}",
    23: f"«{sentence(23).upper().replace(' ', ', ', 1)}!»",
    24: f"<i>{words(24, stop=5)}</i> 5 %",
    25: unicodedata.normalize("NFD", sentence(25).replace("a", "á")),
    26: said_in(range(100, 125)),
    27: said_in(range(130, 140)),
}
SOUND_AUDIO = {
    26: joined(range(100, 125)),
    27: joined(range(130, 140), gains=(1, 12, 3)),
    28: np.pad(speech(sentence(28)), 20 * RATE),
    29: speech(sentence(29)) // 40,
    30: np.stack([speech(sentence(30)), -speech(sentence(30))], axis=1),
}
UNHEARD_TEXTS = {40: "1984", 41: f"1,250,000 {words(41, stop=1)}", 42: sentence(42) * 200}
UNHEARD_TEXTS[45] = f"{words(45, stop=2)} [noise]"  # the tag may or may not stand for the rest
UNHEARD_AUDIO = {43: joined(range(200, 260)), 44: speech(sentence(44))[3200:4000]}


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("planted")):
        texts, audio = WRONG | SOUND_TEXTS | UNHEARD_TEXTS, NO_SPEECH | SOUND_AUDIO | UNHEARD_AUDIO
        corpus("m.csv", 70, texts=texts, audio=audio)
        for row, rate in ((31, 8000), (32, 44100), (33, 48000), (34, 11025)):
            put(f"clips/m.csv-{row}.wav", encoded(soxr.resample(speech(sentence(row)), RATE, rate), rate))
        report = listen("m.csv")
        shutil.rmtree("clips")
        return report


def test_the_wrong_rows_are_flagged_and_no_others(planted):
    assert flagged(planted).keys() == WRONG.keys()
    assert set(planted.findings.severity) == {"warning"}
    assert planted.utterances.kept.all()
    scores = planted.utterances.mismatch
    assert set(scores.index[scores > 3]) == WRONG.keys() | NO_SPEECH.keys()
    assert abs(scores.median()) < 0.5


def test_a_finding_says_what_is_wrong_and_where(planted):
    said = flagged(planted)
    assert "fits nowhere" in said[1]
    ends = re.search(r"goes on after its text ends at ([\d.]+) s", said[3])
    assert float(ends[1]) == pytest.approx(seconds_until_end_of(WRONG[3]), abs=0.15)
    starts = re.search(r"comes before its text starts at ([\d.]+) s", said[5])
    assert float(starts[1]) == pytest.approx(seconds_until_end_of(words(5, stop=3) + " "), abs=0.15)
    assert f"last words are not spoken: '{words(901, stop=4)}'" in said[7]
    assert f"first words are not spoken: '{words(902, stop=4)}'" in said[9]
    assert flagged(planted, "no-speech").keys() >= NO_SPEECH.keys()


def test_what_could_not_be_heard_is_unchecked_with_its_reason(planted):
    scores = planted.utterances.mismatch
    assert set(scores.index[scores.isna()]) == UNHEARD_TEXTS.keys() | UNHEARD_AUDIO.keys()
    counts = {
        re.search("no letters|digits|stops at|a tenth|fault", reason)[0]: rows
        for reason, rows in unchecked(planted).items()
    }
    assert counts == {"no letters": 1, "digits": 2, "stops at": 2, "a tenth": 1, "fault": 2}


def test_judging_again_needs_no_audio(planted):
    dropped = planted.rejudge(drop=RULE).utterances
    assert set(dropped.index[~dropped.kept]) == WRONG.keys() | NO_SPEECH.keys()
    assert not flagged(planted.rejudge(threshold={RULE: 1000}))
    strict = planted.rejudge(threshold={RULE: 0}, ignore="mismatched-words")
    assert len(flagged(strict)) == (planted.utterances.mismatch > 0).sum() - len(NO_SPEECH) > 20
    assert (strict.summary["notes"], models(strict)) == (planted.summary["notes"], models(planted))


def test_the_summary_has_the_scores_of_shuffled_texts(planted):
    ((model,),) = models(planted)
    assert (model["trusted"], model["script"], len(model["shuffled_mismatch"])) == (True, "Latin", 100)
    assert np.median(model["shuffled_mismatch"]) > 3
    assert planted.plot("mismatch")._repr_png_().startswith(b"\x89PNG")
    assert list(planted.worst(RULE).mismatch) == sorted(planted.utterances.mismatch[list(WRONG)])[::-1]


def test_the_default_depth_says_in_one_line_what_listening_adds():
    printed = cli("check", corpus("m.csv", 3, texts={1: sentence(9)}), "--no-html").stdout
    (line,) = [each for each in printed.splitlines() if "--depth listen" in each]
    assert "wrong transcripts" in line
    report = corpuslint.load_report("corpuslint-out")
    assert report.utterances.mismatch.isna().all()
    with pytest.raises(corpuslint.UsageError, match="--depth listen"):
        report.plot("mismatch")


@pytest.mark.parametrize(
    ("count", "texts", "reason"),
    [
        (8, {}, "too little speech"),
        (50, {row: sentence(500 + row) for row in range(50)}, "cannot tell"),
        (60, {row: sentence(500 + row) for row in range(60) if row % 4}, "cannot tell"),
        (30, dict.fromkeys(range(30), "one and the same text"), "cannot tell"),
    ],
    ids=["few rows", "all wrong", "most wrong", "one text"],
)
def test_a_model_that_learnt_nothing_flags_nothing_and_says_so(count, texts, reason):
    report = listen(corpus("m.csv", count, texts=texts))
    ((given, rows),) = unchecked(report).items()
    assert (reason in given, rows, len(report.findings)) == (True, count, 0)
    assert report.utterances.mismatch.isna().all()


def test_a_third_of_the_rows_may_be_wrong():
    wrong = {row: sentence(500 + row) for row in range(0, 60, 3)}
    report = listen(corpus("m.csv", 60, texts=wrong))
    assert (flagged(report).keys(), flagged(report, SHIFTED)) == (wrong.keys(), {})


def test_runs_of_shifted_rows_are_named_with_their_offsets():
    texts = {row: sentence(row + 1) for row in range(10, 16)} | {
        row: sentence(row - 3) for row in range(40, 50)
    }
    texts |= {row: sentence(500 + row) for row in range(25, 30)}  # wrong, but nobody's
    report = listen(corpus("m.csv", 80, texts=texts))
    said = flagged(report, SHIFTED)
    assert (said.keys(), flagged(report).keys()) == ({*range(10, 16), *range(40, 50)}, texts.keys())
    assert "6 rows from line 12 to 17" in said[10] and "1 row further up (offset -1)" in said[10]
    assert "10 rows from line 42 to 51" in said[49] and "3 rows further down (offset 3)" in said[49]


def test_a_line_lost_near_the_top_is_found_although_most_rows_are_then_wrong():
    report = listen(corpus("m.csv", 90, texts={row: sentence(row + 1) for row in range(8, 90)}))
    assert flagged(report, SHIFTED).keys() == set(range(8, 90))
    assert set(report.findings.found[report.findings.rule == SHIFTED]) == {"-1"}


def test_a_run_stays_inside_its_input():
    corpus("a.csv", 40, texts={row: sentence(row + 1) for row in range(35, 40)})
    corpus("b.csv", 20, first=40, texts={0: sentence(700)})
    report = listen(["a.csv", "b.csv"])
    assert flagged(report, SHIFTED).keys() == set(range(35, 40))
    assert flagged(report).keys() == set(range(35, 41))


def test_a_small_input_shares_the_model_of_its_language_and_no_other():
    corpus("train.csv", 40)
    corpus("test.csv", 4, first=100, texts={2: sentence(900)})
    foreign = "why would every child who fed the big dog give"
    corpus("other.csv", 6, first=200, texts=dict.fromkeys(range(6), foreign))
    report = listen(["train.csv", "test.csv", "other.csv"])
    assert flagged(report).keys() == {42}
    assert list(unchecked(report).values()) == [6]
    train, test, other = models(report)
    assert (train == test, train[0]["sample"]["utterances"], other) == (True, 44, [])


@pytest.mark.parametrize("told_by", ["script", "column"])
def test_each_language_is_learnt_apart(told_by):
    swapped = str.maketrans("aeiouklmnpstr", "uaeiotskrlnmp")
    records = []
    for row in range(80):
        text = sentence(900 if row in (10, 11) else row)
        text = text.translate(CYRILLIC if told_by == "script" else swapped) if row % 2 else text
        put(f"{row}.wav", encoded(speech(sentence(row))))
        language = {"language": "xy"[row % 2]} if told_by == "column" else {}
        records.append({"audio": f"{row}.wav", "text": text} | language)
    report = listen(jsonl("m.jsonl", records))
    assert (flagged(report).keys(), unchecked(report)) == ({10, 11}, {})
    assert [model["sample"]["utterances"] for model in models(report)[0]] == [40, 40]


def test_no_score_depends_on_the_workers_the_batches_or_the_store(monkeypatch):
    texts = [sentence(900 if row == 4 else row) for row in range(40)]
    clips = [speech(sentence(row)) for row in range(40)]
    expected = listen(corpus("m.csv", texts=dict(enumerate(texts)))).utterances.mismatch
    assert list(expected.index[expected > 3]) == [4]

    members = [(f"{row:02}.flac", encoded(clips[row], format="FLAC")) for row in range(40)]
    shard("s.tar", sorted(members + [(f"{row:02}.txt", text) for row, text in enumerate(texts)]))
    put("long.wav", encoded(np.concatenate(clips)))
    ends = np.cumsum([0, *map(len, clips)]) / RATE
    segments = {f"u{row:02}": f"long {ends[row]} {ends[row + 1]}" for row in range(40)}
    data_dir("d", {"long": "long.wav"}, segments, text=dict(zip(segments, texts, strict=True)))
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 7)
    for input in ("m.csv", "s.tar", "d"):
        assert listen(input, workers=2, no_cache=True).utterances.mismatch.equals(expected), input


def test_a_rerun_scores_only_what_changed():
    first = listen(corpus("m.csv", 60, texts={4: sentence(900)})).utterances.mismatch
    rows = [(row["wav_filename"], row["transcript"]) for row in read_csv("m.csv")]
    rows[4], rows[9] = (rows[4][0], sentence(4)), (rows[9][0], sentence(901))
    put("new.wav", encoded(speech(sentence(60))))
    again = listen(manifest("m.csv", [*rows, ("new.wav", sentence(60))]))
    assert (flagged(again).keys(), again.summary["decoded"], again.summary["cached"]) == ({9}, 3, 58)
    assert again.utterances.mismatch.drop([4, 9, 60]).equals(first.drop([4, 9]))
    assert check("m.csv").summary["decoded"] == 0


def test_a_corpus_that_was_mended_is_learnt_anew():
    assert unchecked(listen(corpus("m.csv", texts={row: sentence(500 + row) for row in range(40)})))
    assert flagged(listen(corpus("m.csv", texts={4: sentence(900)}))).keys() == {4}


def test_altered_copies_are_learnt_from_once():
    copies = {row: speech(sentence(row % 30)) // (2 + row // 30) for row in range(90)}
    texts = {row: sentence(900 if row % 30 == 4 else row % 30) for row in copies}
    report = listen(corpus("m.csv", 45, texts=texts, audio=copies))
    assert (flagged(report).keys(), models(report)[0][0]["sample"]["utterances"]) == ({4, 34}, 30)


def test_a_new_input_is_learnt_from_although_the_cache_has_a_model():
    listen(corpus("train.csv", 60))
    report = listen(["train.csv", corpus("test.csv", 3, first=100)])
    assert models(report)[1][0]["sample"]["utterances"] == 63


def test_clips_that_are_too_long_to_learn_from_are_not_called_too_few():
    rows = {row: range(40 * row, 40 * row + 36) for row in range(20)}
    texts, audio = ({row: make(each) for row, each in rows.items()} for make in (said_in, joined))
    ((reason, count),) = unchecked(listen(corpus("m.csv", 20, texts=texts, audio=audio))).items()
    assert ("under a minute" in reason, count) == (True, 20)


def test_spoken_digits_raise_few_false_alarms(corpora):
    report = listen(corpora / "fsdd/manifest.csv")
    assert (len(flagged(report)) <= 6, unchecked(report)) == (True, {})


def test_one_clip_is_judged_against_each_of_its_texts():
    rows = [(row["wav_filename"], row["transcript"]) for row in read_csv(corpus("m.csv"))]
    report = listen(manifest("m.csv", [*rows, (rows[3][0], sentence(900)), rows[5]]))
    assert flagged(report).keys() == {40}


def test_listening_goes_with_damaged_audio_fixes_and_the_other_rules():
    garbled = {row: sentence(900 if row == 4 else row).translate(CYRILLIC) for row in range(40)}
    garbled[6] = garbled[6].encode().decode("cp1251")
    garbled[8] = " ".join([garbled[8]] * 3)
    corpus("m.csv", texts=garbled, audio={10: np.zeros(48000, np.int16)})
    put("clips/m.csv-4.wav", encoded(soxr.resample(speech(sentence(4)), RATE, 48000), 48000))
    put("clips/m.csv-12.wav", b"<html>")
    Path("clips/m.csv-14.wav").unlink()
    report = check(
        "m.csv",
        depth="listen",
        unsafe_fixes=True,
        profile="whisper",
        drop="wrong-sample-rate,wrong-channel-count",
    )
    assert flagged(report).keys() == {4, 8}
    assert report.utterances.original_audio.notna()[4] and report.utterances.mismatch[6] < 3
    assert unchecked(report) == {"the audio is missing or damaged": 2}
    assert "implausible-speech-rate" not in set(report.findings.rule)


def test_listening_loses_no_finding_of_the_default_depth():
    hush = noise(10 * RATE) // 100
    audio = {
        3: np.concatenate([speech(sentence(3)), hush]),
        7: np.concatenate([np.zeros(10 * RATE, np.int16), speech(sentence(7))]),
    }
    corpus("m.csv", audio=audio)
    shallow, deep = check("m.csv", "shallow"), check("m.csv", depth="listen")
    assert flagged(shallow, "implausible-speech-rate").keys() == {3, 7}
    assert list(zip(deep.findings.row, deep.findings.rule, strict=True)) == [
        (3, "long-silence"),
        (7, "long-silence"),
    ]


def test_a_copied_pred_text_does_not_clear_noise_or_another_text():
    rows = read_csv(corpus("m.csv", texts={1: sentence(900)}, audio={11: noise(48000)}))
    records = [
        {"path": row["wav_filename"], **dict.fromkeys(("text", "pred_text"), row["transcript"])}
        for row in rows
    ]
    report = listen(jsonl("m.jsonl", records))
    assert (flagged(report).keys(), flagged(report, "no-speech").keys()) == ({1}, {11})
    assert "Real errors are often smaller" in " ".join(report.summary["notes"])


def test_the_sample_corpus_gives_what_was_planted():
    result = cli("check", SAMPLES / "listen/train.csv", "--depth", "listen", "--format", "json", "-o", "out")
    assert (result.returncode, json.loads(result.stdout)["errors"]) == (0, 0)
    found = corpuslint.load_report("out").findings
    expected = {
        (row["id"], row["rule"]) for row in read_csv(SAMPLES / "planted.csv") if row["corpus"] == "listen"
    }
    assert set(zip(found.id, found.rule, strict=True)) == expected


@pytest.mark.parametrize("language", ["tr", "zh-CN"])
def test_real_speech(language, corpora):
    rows = check(corpora / f"common-voice-6.1/{language}/validated.tsv", depth="manifest").utterances
    texts = list(rows.transcript)
    by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    wrong = {row: texts[by_length[by_length.index(row) - 1]] for row in by_length[5::20]}
    wrong |= {row: texts[row][: len(texts[row]) // 2] for row in by_length[12::30]}
    wrong |= {row: f"{texts[row]} {texts[row - 1]}" for row in by_length[18::30]}
    found = flagged(
        listen(manifest("m.csv", zip(rows.audio, (dict(enumerate(texts)) | wrong).values(), strict=True)))
    )
    assert len(wrong.keys() - found) <= 1
    assert len(found.keys() - wrong) <= 4
