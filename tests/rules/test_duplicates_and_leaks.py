"""Duplicates and leaks."""

import numpy as np
import pytest
from builders import check, clip, data_dir, encoded, errors, manifest, put, read_only, rules_by_row

pytestmark = pytest.mark.slow


def test_copies_match_across_formats_and_the_first_survivor_stays():
    for name in ("a.wav", "b.flac", "c.wav"):
        clip(name, seed=1)
    for name in ("s1.wav", "s2.wav"):
        put(name, encoded(np.zeros(16000)))
    manifest(
        "m.csv",
        [
            ("a.wav", "Yes"),
            ("b.flac", "yes"),
            ("c.wav", "yes"),
            ("s1.wav", "x"),
            ("s2.wav", "y"),
            ("s2.wav", "z"),
        ],
    )
    assert rules_by_row(check("m.csv", profile="generic", ignore="silent-audio")) == [
        [],
        ["duplicate-audio"],
        ["duplicate-audio"],
        [],
        [],
        [],
    ]
    report = check("m.csv", profile="generic", alphabet="en", drop="duplicate-audio")
    assert errors(report)[:3] == [["out-of-alphabet"], [], ["duplicate-audio"]]
    assert report.findings.found[report.findings.rule == "duplicate-audio"].item() == "m.csv:3"


def test_conflicting_transcripts_name_every_row():
    manifest(
        "m.csv",
        [
            (clip(f"{index}.wav", seed=index // 3), text)
            for index, text in enumerate(["yes", "yes", "no", "a", "A."])
        ],
    )
    assert list(check("m.csv", select="conflicting-transcripts").findings.row) == [0, 1, 2]


def test_a_leak_leaves_the_training_side_whatever_the_order():
    put("test.csv", f"path,text,speaker\n{clip('t.flac', seed=1)},One two three.,ann\n")
    rows = f"{clip('a.wav', seed=1)},other,bob\n{clip('b.wav')},one two three,bob\n{clip('c.wav')},more,ann\n"
    put("train.csv", "path,text,speaker\n" + rows)
    assert rules_by_row(check(["test.csv", "train.csv"])) == [
        [],
        ["leaked-audio"],
        ["leaked-transcript"],
        ["leaked-speaker"],
    ]
    assert list(check(["test.csv", "train.csv"], drop="corpus").utterances.kept) == [
        True,
        False,
        False,
        False,
    ]
    assert errors(check(train="test.csv", held_out="train.csv")) == [["leaked-audio"], [], [], []]


def test_a_leak_is_named_though_the_audio_is_absent():
    inputs = [manifest(f"{name}.csv", [("gone.wav", name)]) for name in ("train", "dev")]
    assert errors(check(inputs)) == [["leaked-audio", "missing-audio"], ["missing-audio"]]


def test_perturbed_variants_are_leaks_but_not_duplicates():
    clip("r.wav", 96000)
    audio = {"r": "r.wav"} | {f"sp{speed}": f"sox r.wav -t wav - speed {speed} |" for speed in (0.9, 1.1)}
    segments = {
        f"{name}-{start}": f"{name} {start / speed:.2f} {(start + 2) / speed:.2f}"
        for name, speed in zip(audio, (1, 0.9, 1.1), strict=True)
        for start in (1, 3)
    }
    whole = data_dir("whole", audio)
    assert check(whole).findings.empty
    report = check([data_dir("train_sp", audio, segments), data_dir("dev", {"r": "r.wav"}, {"x": "r 1 3"})])
    assert list(report.utterances.id[~report.utterances.kept]) == ["r-1", "sp0.9-1", "sp1.1-1"]
    copy = manifest("test.csv", [(put("copy.wav", open("r.wav", "rb").read()), "no")])  # noqa: SIM115
    assert errors(check(copy, train=whole)) == [[]] + [["leaked-audio"]] * 3


def test_a_closed_vocabulary_gets_one_note():
    inputs = [
        manifest(
            f"{name}.csv", [(f"{name}{index}.wav", ["one", "two", "six"][index % 3]) for index in range(30)]
        )
        for name in ("train", "test")
    ]
    report = read_only(inputs)
    assert report.findings.empty
    assert ["closed vocabulary" in note for note in report.summary["notes"]] == [True]


@pytest.mark.parametrize(
    ("path", "role"),
    [
        ("train-clean-100.csv", "train"),
        ("data/train_dev", "held-out"),
        ("cv-valid-train.csv", "train"),
        ("eval92", "held-out"),
        ("validated.tsv", None),
        ("test/contest.csv", None),
        ("dev/metadata.csv", "held-out"),
        ("speech-test/metadata.csv", None),
        ("split=test/part/clips.csv", "held-out"),
        ("held_out.csv", "held-out"),
        ("callhomeTest.csv", "held-out"),
        ("split=test/subset=en/clips.csv", "held-out"),
    ],
)
def test_roles_come_from_names(path, role):
    (entry,) = read_only(manifest(path, [("a.wav", "a")])).summary["by_input"].values()
    assert entry["role"] == role


def test_leakage_without_roles_is_said_to_be_unchecked():
    unchecked = read_only(manifest("validated.csv", [("a.wav", "a")])).summary["unchecked"]
    assert any(
        entry["rule"] == "leaked-audio" and "no input is held out" in entry["reason"] for entry in unchecked
    )
