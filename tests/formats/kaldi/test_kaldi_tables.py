"""Data dirs, against the verdicts of Kaldi's own scripts."""

import csv
from pathlib import Path

import pytest
from builders import (
    ORACLES,
    about_files,
    check,
    clip,
    data_dir,
    errors,
    message,
    put,
    read_only,
    rules_by_row,
    table,
)
from kaldi_validator import is_valid

pytestmark = pytest.mark.slow

RECIPE = ORACLES / "kaldi"
with open(RECIPE / "verdicts.tsv", encoding="utf-8") as file:
    CASES = {row["case"]: row for row in csv.DictReader(file, delimiter="\t")}
ONLY_WARN = (
    "bad-segments-channel-field",
    "bad-segments-end-minus-1",
    "miss-text-zero-width",
    "miss-utt2dur-stale",
)
NO_COPY = ("bad-speaker-order", "bad-speaker-prefix-trap", "bad-text-empty", "bad-wav-absent")
LOSE_ONE = (
    "bad-segments-lacks-utt",
    "bad-text-bos",
    "bad-text-hash0",
    "bad-text-lacks-utt",
    "bad-utt2spk-3-fields",
    "bad-wav-tilde",
    "ok-empty-transcript",
    *(name for name in CASES if name.startswith("miss-") and name not in ONLY_WARN),
)


@pytest.mark.parametrize("case", CASES)
def test_oracle_case(case):
    folder = RECIPE / "data" / case
    assert is_valid(folder) == (CASES[case]["kaldi_valid"] == "yes")
    report = check(folder)
    assert report.findings.empty == (
        case.startswith("ok-")
        and case not in ("ok-channel-1", "ok-empty-transcript", "ok-segments-small-overshoot")
    )
    assert bool(report.summary["errors"]) == (
        case == "ok-empty-transcript" or not (case.startswith("ok-") or case in ONLY_WARN)
    )
    kept = (
        0 if case in NO_COPY else 2 if case == "bad-segments-unknown-reco" else 3 if case in LOSE_ONE else 4
    )
    assert report.summary["kept"]["utterances"] == kept
    copy = Path("out/clean", case)
    assert copy.exists() == bool(kept)
    if kept:
        assert is_valid(copy)
        again = check(copy, "again", audio_root=RECIPE, cache_dir="out/.cache").summary
        assert (again["errors"], again["kept"]["utterances"]) == (0, kept)


def test_a_sound_dir_is_copied_byte_for_byte():
    check(RECIPE / "data/ok-all-optional")
    original, copy = (
        {path.name: path.read_bytes() for path in folder.iterdir()}
        for folder in (RECIPE / "data/ok-all-optional", Path("out/clean/ok-all-optional"))
    )
    assert copy == original


def test_the_speaker_order_trap_shows_the_pair_and_the_remedy():
    text = message(check(RECIPE / "data/bad-speaker-prefix-trap"), "speaker-order")
    assert "s10_2 sorts before s1_1" in text
    assert "Rename" in text


def test_all_faults_are_found_in_one_pass_and_every_table_is_filtered():
    folder = data_dir(
        "data/train",
        {name: clip(f"{name}.wav") for name in ("a-1", "a-2", "b-1")},
        utt2spk={"a-1": "a", "a-2": "a", "b-1": "b"},
        utt2mood={"a-1": "x y", "a-2": "z", "b-1": "z"},
        spk2age={"a": 3, "b": 4},
        utt2dur={"a-1": "abc", "b-1": 1},
        reco2room={"a-1": "hall"},
    )
    put(folder / "text", "a-2 two\r\na-1 one\r\n\r\nb-1 <s> three")
    put(folder / "frame_shift", "0.01\n")
    put(folder / "conf/pitch.conf", "--x\n")
    findings = check(folder).findings
    places = {
        (Path(file).name, line, rule)
        for file, line, rule in zip(findings.file, findings.line, findings.rule, strict=True)
    }
    assert places == {
        ("text", 1, "invalid-table"),
        ("text", 2, "unsorted-table"),
        ("text", 3, "invalid-table"),
        ("text", 4, "invalid-table"),
        ("text", 4, "reserved-symbol"),
        ("utt2dur", 1, "invalid-table"),
        ("utt2dur", 2, "unmatched-id"),
        ("reco2room", 2, "unmatched-id"),
    }
    copy = Path("out/clean/train")
    assert is_valid(copy)
    assert (table(copy / "utt2mood"), table(copy / "spk2age")) == ({"a-1": "x y", "a-2": "z"}, {"a": "3"})
    assert table(copy / "utt2dur") == {"a-1": "1", "a-2": "1"}
    assert [(copy / name).exists() for name in ("reco2room", "frame_shift", "conf/pitch.conf")] == [
        False,
        True,
        True,
    ]


def test_swapped_columns_are_named_and_cost_nothing():
    folder = data_dir(
        "d", {name: clip(f"{name}.wav") for name in "xy"}, utt2spk={"x": "global", "y": "global"}
    )
    put(folder / "utt2spk", "global x\nglobal y\n")
    report = check(folder)
    assert about_files(report) == [("invalid-table", "error")]
    assert "swapped" in message(report, "invalid-table")
    assert table("out/clean/d/utt2spk") == {"x": "global", "y": "global"}


def test_kaldis_rules_for_text():
    cases = {
        "<s>, a": "reserved-symbol",
        "#0.": "reserved-symbol",
        "a<s>b #01 #1 <S> <eps>": None,
        "a\tb  c": None,
        "日本語": None,
        "a\xa0b": "stray-whitespace",
        "a\u3000b": "stray-whitespace",
        "a\x01": "invisible-character",
        "a\u0378": "invisible-character",
    }
    folder = data_dir(
        "d",
        {f"u{index}": "a.wav" for index in range(len(cases))},
        text={f"u{index}": text for index, text in enumerate(cases)},
    )
    assert errors(read_only(folder)) == [[rule] if rule else [] for rule in cases.values()]


def test_legacy_text_is_written_as_utf8():
    folder = data_dir("d", {"a": "a.wav", "b": "b.wav"})
    put(folder / "text", "a доброе утро\nb хорошая погода\n".encode("cp1251"))
    assert about_files(read_only(folder)) == [("invalid-encoding", "error")]
    assert table("out/clean/d/text")["a"] == "доброе утро"


def test_no_text_skips_the_transcripts():
    assert check(data_dir("d", {"a": clip("a.wav")}, text=None), no_text=True).findings.empty
    assert check(data_dir("d", {"a": "a.wav"}, text={"a": "<s>"}), no_text=True).findings.empty
    assert table("out/clean/d/text") == {"a": "<s>"}


def test_one_root_is_chosen_and_named():
    clip("egs/s5/audio/a.wav")
    folder = data_dir("egs/s5/data/train", {"a": "audio/a.wav"})
    assert f"start at {Path('egs/s5').resolve()}." in check(folder).summary["notes"][0]
    assert table("out/clean/train/wav.scp") == {"a": "audio/a.wav"}
    clip("audio/a.wav")
    assert check(folder).utterances.audio[0] == str(Path("audio/a.wav").resolve())
    assert check(folder, audio_root="egs/s5").utterances.audio[0] == str(Path("egs/s5/audio/a.wav").resolve())


def test_feature_settings_come_from_the_dir_then_the_recipe():
    folder = data_dir("data/d", {"a": clip("a.wav", 8000, rate=8000), "b": clip("b.wav")})
    assert errors(check(folder)) == [["wrong-sample-rate"], []]
    put("conf/mfcc.conf", "--sample-frequency=8000 # telephone\n# --snip-edges=false\n")
    report = check(folder)
    assert (errors(report), report.utterances.frames[0]) == ([[], ["wrong-sample-rate"]], 98)
    put(folder / "conf/fbank.conf", "--sample_frequency=8000\n--allow_downsample=true\n--snip-edges=false\n")
    report = check(folder)
    assert (errors(report), list(report.utterances.frames)) == ([[], []], [100, 100])
    assert any("fbank.conf" in note for note in report.summary["notes"])


def test_unknown_words_are_counted():
    put("lang/words.txt", "<eps> 0\nyes 1\n")
    report = read_only(
        data_dir("d", {"a": "a.wav", "b": "b.wav"}, text={"a": "yes", "b": "Yes yes Yes"}), lang="lang"
    )
    assert rules_by_row(report) == [[], ["out-of-vocabulary"]]
    assert report.summary["out_of_vocabulary"] == {
        "words": 4,
        "unknown": 2,
        "rate": 0.5,
        "most_common": {"Yes": 2},
    }
