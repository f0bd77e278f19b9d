"""Faults of the audio, planted in speech whose words and times are known."""

import contextlib
import re

import numpy as np
import pytest
import soundfile
import soxr
from builders import check, encoded, jsonl, noise, put, read_csv
from toy_speech import LETTER_SECONDS, RATE, corpus, seconds_until_end_of, sentence, speech, with_noise

pytestmark = pytest.mark.slow

NOISY, NO_SPEECH, SILENCE, CUT = "noisy-audio", "no-speech", "long-silence", "cut-off-speech"
TEXT, PACE = "mismatched-transcript", "implausible-speech-rate"
TIMES = np.arange(4 * RATE) / RATE


def said(row):
    return speech(sentence(row))


def end_of(row, words):
    return seconds_until_end_of(" ".join(sentence(row).split()[:words]))


def cut_after(row, words):
    """It ends inside the vowel that ends this word."""
    return said(row)[: round((end_of(row, words) - LETTER_SECONDS / 3) * RATE)]


def tune(length):
    """Plucked notes, four to a second, that ring on."""
    notes = np.zeros(length + len(TIMES))
    for start in range(0, length, RATE // 4):
        hertz = 220 * 2 ** (np.random.default_rng(start).integers(12) / 12)
        partials = sum(np.sin(2 * np.pi * each * hertz * TIMES) / each for each in range(1, 6))
        notes[start : start + len(TIMES)] += partials * np.exp(-3 * TIMES)
    return notes[:length] / notes[:length].std()


HUSH = np.random.default_rng(0).normal(0, 30, 10 * RATE).astype(np.int16)
PLANTED = {
    1: (with_noise(said(1), 0), {NOISY}),
    2: (with_noise(said(2), 6), {NOISY}),
    3: (with_noise(said(3), 20), set()),
    4: ((said(4) + said(4).std() * tune(len(said(4)))).astype(np.int16), {NOISY}),
    5: (noise(3 * RATE), {NO_SPEECH}),
    6: ((3000 * np.sin(2 * np.pi * 120 * TIMES)).astype(np.int16), {NO_SPEECH}),
    7: ((2000 * tune(3 * RATE)).astype(np.int16), {NO_SPEECH}),
    8: (np.zeros(3 * RATE, np.int16), {"silent-audio"}),
    9: (np.concatenate([0 * HUSH, said(9)]), {SILENCE}),
    10: (np.concatenate([said(10), HUSH]), {SILENCE}),
    11: (np.insert(said(11), round(end_of(11, 3) * RATE) + 500, HUSH), {SILENCE}),
    12: (cut_after(12, 6), {CUT}),
    13: (cut_after(13, 3), {CUT}),
    14: (said(14)[round((end_of(14, 3) - LETTER_SECONDS * 0.8) * RATE) :], {CUT}),
    15: (np.concatenate([said(15), HUSH[: RATE // 2], noise(RATE // 20) // 8]), set()),  # the stop button
    # These have a wrong text as well.
    16: (with_noise(said(16), 10), {NOISY, TEXT}),
    17: (cut_after(17, 6), {CUT, TEXT}),
    18: (np.concatenate([said(18), HUSH]), {SILENCE, TEXT}),
}
TEXTS = {16: sentence(900), 17: f"{sentence(901, 4)} {sentence(17)}", 18: sentence(902)}


def rules_of(report):
    return {row: set(rules) for row, rules in report.utterances.rules.items() if len(rules)}


def excused(report):
    counts = (each for each in report.summary["unchecked"] if each["rule"] == TEXT)
    return sum(each["utterances"] for each in counts if "fault of the audio" in each["reason"])


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    with contextlib.chdir(tmp_path_factory.mktemp("planted")):
        corpus("m.csv", 80, texts=TEXTS, audio={row: audio for row, (audio, _) in PLANTED.items()})
        return check("m.csv", depth="listen", profile="whisper")


def test_each_fault_has_its_own_name_and_no_other(planted):
    assert rules_of(planted) == {row: rules for row, (_, rules) in PLANTED.items() if rules}


def test_snr_db_is_that_of_the_mix(planted):
    assert list(planted.utterances.snr_db[[1, 2, 3]]) == pytest.approx([0, 6, 20], abs=1)
    assert planted.worst(NOISY).row.iloc[0] == 1


def test_findings_say_where(planted):
    messages = dict(zip(planted.findings.row, planted.findings.message, strict=True))
    for row, (words, seconds) in {
        9: ("starts with 10.2 s of silence. Trim it up to", 10.2),
        10: ("ends with 10.2 s of silence. Trim it from", end_of(10, 6)),
        11: ("of silence from", end_of(11, 3)),
        12: ("ends inside a word, at", end_of(12, 6)),
    }.items():
        assert float(re.search(rf"{words} ([\d.]+) s", messages[row])[1]) == pytest.approx(seconds, abs=0.1)
    assert "starts inside a word" in messages[14]


def test_an_excused_text_is_unchecked_and_comes_back_without_the_excuse(planted):
    rows = planted.utterances
    misfits = set(rows.index[rows.mismatch > 3]) - {8}
    assert misfits >= {5, 6, 7, 13, 14}
    assert excused(planted) == len(misfits - TEXTS.keys())
    alone = planted.rejudge(ignore=[NOISY, NO_SPEECH, SILENCE, CUT])
    assert {row for row, rules in rules_of(alone).items() if TEXT in rules} == misfits
    assert (excused(alone), rules_of(alone)[9], rules_of(alone)[10]) == (0, {PACE}, {PACE})


def test_a_warning_does_not_stand_in_for_an_error(planted):
    rows = planted.rejudge(drop=[TEXT, PACE]).utterances
    assert not rows.kept[[5, 6, 7, 9, 10, 13, 14]].any()
    assert rows.kept[[1, 2, 4]].all()  # their texts are right, and whole


def test_a_row_without_speech_is_still_found_by_the_rules_that_run_or_drop(planted):
    assert NOISY in rules_of(planted.rejudge(ignore=NO_SPEECH))[5]
    assert not planted.rejudge(drop=NOISY).utterances.kept[[1, 5]].any()


def test_an_edit_of_the_text_raises_no_finding_about_the_audio():
    click = np.concatenate([said(15), HUSH[:6600], noise(1400) // 3])
    report = check(corpus("m.csv", audio={15: click}), depth="listen", select="listening")
    assert rules_of(report) == {}
    again = report.rejudge(decisions=report.decide(15, "edit", transcript=f"{sentence(15).capitalize()}."))
    assert (rules_of(again), np.isnan(again.utterances.mismatch[15])) == ({}, True)


def test_thresholds_apply_without_the_audio(planted):
    found = rules_of(planted.rejudge(threshold={NOISY: 3, SILENCE: 11}))
    assert [rule in found.get(row, ()) for row, rule in ((1, NOISY), (2, NOISY), (9, SILENCE))] == [1, 0, 0]


def test_they_need_no_model_no_text_and_no_treble():
    rows = [1, 3, 4, 5, 7, 10, 12]
    for row in rows:
        put(f"{row}.wav", encoded(soxr.resample(PLANTED[row][0], RATE, 8000), 8000))
    long = np.concatenate([*map(said, range(100, 145)), HUSH, said(99)])
    put("long.wav", encoded(long))
    put("longer.wav", encoded(np.resize(long, 601 * 4000), 4000))
    records = [{"path": f"{name}.wav", "text": ""} for name in (*rows, "long", "longer")]
    report = check(jsonl("m.jsonl", records), depth="listen", select="listening")
    assert len(long) > 120 * RATE
    assert [set(each) for each in report.utterances.rules] == [
        *(PLANTED[row][1] for row in rows),
        {SILENCE},
        set(),
    ]
    (lacking,) = [each for each in report.summary["unchecked"] if each["rule"] == NOISY]
    assert (lacking["utterances"], "10 minutes" in lacking["reason"]) == (1, True)


def test_a_sentence_is_heard_after_minutes_of_music():
    music = (2000 * tune(100 * RATE)).astype(np.int16)
    put("a.wav", encoded(music))
    put("b.wav", encoded(np.concatenate([music, said(1)])))
    records = [{"path": f"{name}.wav", "text": ""} for name in "ab"]
    assert rules_of(check(jsonl("m.jsonl", records), depth="listen", select=NO_SPEECH)) == {0: {NO_SPEECH}}


def test_noise_that_every_clip_has_excuses_no_text():
    audio = {row: with_noise(said(row), 6) for row in range(40)}
    report = check(corpus("m.csv", texts={4: sentence(900)}, audio=audio), depth="listen", select="listening")
    assert rules_of(report) == {row: {NOISY} for row in audio} | {4: {NOISY, TEXT}}


def test_trimmed_clips_are_not_taken_for_cut_or_noisy(corpora):
    inputs = [corpora / name / "manifest.csv" for name in ("ljspeech", "fsdd")]
    rows = check(inputs, depth="listen", select=[NOISY, NO_SPEECH, SILENCE, CUT]).utterances
    is_flagged = rows.rules.map(len) > 0
    assert (is_flagged[:8].sum(), is_flagged.mean() <= 0.02) == (0, True)


def test_real_music_behind_real_speech_and_alone(corpora):
    folder, records = corpora / "librispeech-test-other", []
    pieces = [soundfile.read(path)[0] for path in sorted(corpora.glob("noise/*.opus"))]
    for number, row in enumerate(read_csv(folder / "manifest.csv")):
        voice = soundfile.read(folder / row["wav_filename"])[0]
        behind = pieces[number % len(pieces)][5 * RATE + number * 4000 :][: len(voice)]
        mixed = number % 2 * voice + behind * voice.std() / behind.std()
        put(f"{number}.wav", encoded(mixed / abs(mixed).max() / 2))
        records.append({"path": f"{number}.wav", "text": ""})
    rules = check(jsonl("m.jsonl", records), depth="listen", select="listening").utterances.rules
    assert np.mean([list(each) == [NOISY if row % 2 else NO_SPEECH] for row, each in rules.items()]) >= 0.9
