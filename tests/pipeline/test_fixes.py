import json
import shutil
import unicodedata
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import (
    check,
    check_texts,
    clip,
    data_dir,
    encoded,
    errors,
    jsonl,
    manifest,
    noise,
    put,
    read_csv,
    spoken,
    table,
)
from hypothesis import given
from hypothesis import strategies as st
from kaldi_validator import is_valid

from corpuslint import RunError, UsageError

pytestmark = pytest.mark.slow


def outcomes(report):
    return [
        text if kept else None
        for text, kept in zip(report.utterances.transcript, report.utterances.kept, strict=True)
    ]


# The text, what --fix makes of it, and what --unsafe-fixes does; None where the row is dropped.
RUSSIAN = [
    (" два  слова\xa0", "два слова", "два слова"),
    ("сло\u200bво", "слово", "слово"),
    (unicodedata.normalize("NFD", "Мой"), "мой", "мой"),
    ("«Привет», мир!", None, "привет мир"),
    ("материально-технические — да", None, "материально технические да"),
    ("мoлоко", None, "молоко"),
    ("Привет".encode().decode("latin-1"), None, "привет"),
    ("дом 5", None, None),
    ("сто %", None, None),
    ("это iPhone", None, None),
    ("...", None, None),
]


@pytest.mark.parametrize(("level", "column"), [("fix", 1), ("unsafe_fixes", 2)])
def test_text_fixes(level, column):
    texts, expected = [case[0] for case in RUSSIAN], [case[column] for case in RUSSIAN]
    before = check_texts(texts, alphabet="ru").summary
    assert (
        before["fixable"][level]["utterances"]
        == sum(text is not None for text in expected) - before["kept"]["utterances"]
    )
    report = check_texts(texts, alphabet="ru", **{level: True})
    assert outcomes(report) == expected
    fixed = report.findings[report.findings.fixed & (report.findings.row == 1)]
    assert (fixed.rule.item(), fixed.found.item(), fixed.expected.item()) == (
        "invisible-character",
        texts[1],
        "слово",
    )
    assert report.utterances.original_transcript[1] == texts[1]


def test_typography_and_case_follow_the_alphabet():
    assert outcomes(check_texts(["It’s", "a–b"], alphabet="en", fix=True)) == ["it's", None]
    assert outcomes(check_texts(["a–b"], alphabet=put("a.txt", " \nA\nB\n-\n"), fix=True)) == ["A-B"]
    assert (
        outcomes(check_texts(["É", "e\u0301"], alphabet=put("a.txt", " \ne\n\u0301\n"), fix=True))
        == ["e\u0301"] * 2
    )
    assert outcomes(check_texts(["It’s", "می\u200cخواهم"], unsafe_fixes=True)) == ["It’s", "می\u200cخواهم"]


def test_replacements_come_from_the_config():
    put("corpuslint.toml", '[replacements]\n"ё" = "е"\n')
    put("a.txt", " \nе\nж\n")
    assert outcomes(check_texts(["ёж", "Ёж"], alphabet="a.txt")) == [None, None]
    assert outcomes(check_texts(["ёж", "Ёж"], alphabet="a.txt", fix=True)) == ["еж", "еж"]


@given(
    st.lists(st.text("abAB'’ ,.-—«\t\xa0\u200b\u0301éÃ©5о", min_size=1, max_size=9), min_size=1, max_size=20),
    st.sampled_from(["en", None]),
)
def test_a_second_run_changes_nothing_and_no_digit_is_lost(texts, alphabet):
    first = check_texts(texts, alphabet=alphabet, unsafe_fixes=True)
    assert [text.count("5") for text in first.utterances.transcript] == [text.count("5") for text in texts]
    kept = [text for text in outcomes(first) if text]
    second = check_texts(kept, alphabet=alphabet, unsafe_fixes=True)
    assert outcomes(second) == kept
    assert not second.findings.fixed.any()


def test_rows_are_judged_as_fixed():
    spoken("m.csv", ["a    b", "Aa bc"], count=512 + 4 * 320)  # five frames
    assert errors(check("m.csv", alphabet="en", fix=True)) == [[], ["ctc-infeasible"]]


def test_audio_is_converted_to_what_the_profile_needs():
    tone = 0.5 * np.sin(2 * np.pi * 440 * np.arange(48000) / 48000)
    square = np.sign(tone) * 0.999  # resampling overshoots full scale
    files = {
        "x/a.flac": encoded(np.stack([tone, tone], 1), 48000, "FLAC"),
        "y/a.flac": encoded(square, 48000, "FLAC"),
        "low.wav": encoded(noise(8000), 8000),
        "fine.wav": encoded(noise()),
    }
    manifest("m.csv", [(put(name, data), "a") for name, data in files.items()])
    assert [entry["utterances"] for entry in check("m.csv").summary["fixable"].values()] == [2, 3]
    report = check("m.csv", fix=True)
    assert errors(report) == [[], [], ["wrong-sample-rate"], []]
    rows = read_csv("out/clean/m.csv")
    paths = [Path("out/clean", row["wav_filename"]) for row in rows]
    assert (
        [int(row["wav_filesize"]) for row in rows] == [path.stat().st_size for path in paths] == [32044] * 3
    )
    assert np.allclose(soundfile.read(paths[0])[0][100:-100], tone[::3][100:-100], atol=1e-3)
    assert np.abs(soundfile.read(paths[1])[0]).max() < 0.999
    assert list(report.utterances.original_audio.notna()) == [True, True, False, False]
    assert not check("out/clean/m.csv", "again", fix=True).findings.fixed.any()

    written = paths[0].stat().st_mtime_ns
    assert check("m.csv", unsafe_fixes=True).utterances.kept.all()
    check("m.csv")
    assert paths[0].stat().st_mtime_ns == written  # reused, and never deleted


def test_conversion_checks_for_room_first(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(RunError, match="Make room"):
        check(manifest("m.csv", [(clip("a.flac"), "a")]), fix=True)
    assert not Path("out/audio").exists()


def test_declared_values_are_corrected():
    clip("a.wav", 20001)
    check(put("m.csv", "wav_filename,wav_filesize,transcript\na.wav,7,a\n"), fix=True)
    assert read_csv("out/clean/m.csv")[0]["wav_filesize"] == "40046"
    report = check(
        jsonl("m.json", [{"audio_filepath": "a.wav", "duration": 0.05, "text": "many letters"}]), fix=True
    )
    assert report.utterances.kept[0]
    assert int(json.loads(Path("out/clean/m.json").read_text())["duration"] * 16000) == 20001


def test_a_kaldi_fix_converts_recordings_and_leaves_stale_features_out():
    audio = {"r": clip("r.wav", 96000, rate=48000, channels=2)}
    folder = data_dir(
        "d",
        audio,
        {"a": "r 0 1 0", "b": "r 1 2.3 1", "c": "r 0 0.5 1"},
        feats_scp=dict.fromkeys("abc", "gone.ark:2"),
    )
    report = check(folder, fix=True)
    assert list(report.utterances.samples[report.utterances.kept]) == [16000, 16000, 8000]
    assert is_valid("out/clean/d")
    assert table("out/clean/d/segments")["b"] == "r-ch1 1 2"
    assert len(table("out/clean/d/wav.scp")) == 2
    assert not Path("out/clean/d/feats.scp").exists()
    assert check("out/clean/d", "again").findings.empty


def test_segments_become_clips_only_under_fix():
    samples = noise(48000)
    put("r.wav", encoded(samples))
    folder = data_dir(
        "d",
        {"r": "r.wav", "s": "sox r.wav -t wav - speed 0.9 |"},
        {"a": "r 0.5 1.5", "b": "r 0 3", "c": "s 0 2"},
    )
    with pytest.raises(UsageError, match="Pass --fix"):
        check(folder, to="deepspeech")
    check(folder, to="deepspeech", fix=True)
    clips = [
        soundfile.read(Path("out/clean", row["wav_filename"]), dtype="int16")[0]
        for row in read_csv("out/clean/d.csv")
    ]
    assert list(map(len, clips)) == [16000, 48000, 32000]
    assert (clips[0] == samples[8000:24000]).all()


def test_a_round_trip_through_every_format_keeps_the_audio():
    clip("long one.wav", 64000)
    spans = [("s1", 0.0, 1.25), ("s10", 1.25, 1.0), ("s1-x", 2.5, 1.5)]
    first = check(
        jsonl(
            "m.json",
            [
                {
                    "audio_filepath": "long one.wav",
                    "offset": start,
                    "duration": length,
                    "text": "a b",
                    "speaker": speaker,
                }
                for speaker, start, length in spans
            ],
        ),
        "1",
        to="kaldi",
    )
    assert is_valid("1/clean/m")
    check("1/clean/m", "2", to="nemo")
    check("2/clean/m.jsonl", "3", to="deepspeech", fix=True)
    last = check("3/clean/m.csv", "4")
    assert last.findings.empty
    assert set(last.utterances.audio_hash) == set(first.utterances.audio_hash)


@pytest.mark.parametrize(
    ("text", "letters", "safe", "unsafe"),
    [
        ("IŞIK İki", " ışki", "ışık iki", "ışık iki"),
        ("ΣΟΣ ΟΣ", " σος", "σος ος", "σος ος"),
        ("a\x92b", "ab'", None, "a'b"),
        ("a\x1fb", " ab", "a b", "a b"),
        ("[ab] -5", " ab5", None, None),
        ("a -5", " a5", None, None),
    ],
)
def test_fixes_keep_the_words(text, letters, safe, unsafe):
    put("a.txt", "\n".join(letters))
    assert [
        outcomes(check_texts([text], alphabet="a.txt", **{level: True}))[0]
        for level in ("fix", "unsafe_fixes")
    ] == [safe, unsafe]


def test_conversion_does_not_disguise_silence():
    put("a.wav", encoded(np.full(48000, 0.1), 48000))
    assert "silent-audio" in errors(check(manifest("m.csv", [("a.wav", "a")]), fix=True))[0]


def test_a_damaged_converted_clip_is_made_again():
    converted = Path(check(manifest("m.csv", [(clip("a.flac"), "a")]), fix=True).utterances.audio[0])
    whole = converted.read_bytes()
    converted.write_bytes(whole[:999])
    assert check("m.csv", fix=True).utterances.kept[0]
    assert converted.read_bytes() == whole
