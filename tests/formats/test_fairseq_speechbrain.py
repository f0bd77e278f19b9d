"""The manifests of fairseq and SpeechBrain, which count in samples."""

import json
import os
from pathlib import Path

import pytest
import soundfile
from builders import (
    STRICT,
    about_files,
    check,
    clip,
    errors,
    everything_in,
    oracle,
    put,
    read_csv,
    read_only,
    rules_by_row,
)

from corpuslint import UsageError

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("fixture", "input", "format"),
    [
        ("fairseq", "fairseq", "fairseq"),
        ("speechbrain", "speechbrain/train.csv", "speechbrain-csv"),
        ("speechbrain", "speechbrain/train.json", "speechbrain-json"),
    ],
)
def test_a_fixture_gets_its_true_verdicts_and_a_sound_copy(fixture, input, format):
    truth = oracle(fixture)
    before = everything_in(fixture)
    report = check(input, profile=STRICT)
    rows, (entry,) = report.utterances, report.summary["by_input"].values()
    assert [(Path(id).stem, *row) for id, *row in zip(rows.id, rows.transcript, rows.kept, strict=True)] == [
        (row["id"], row["text"], not row["faulty"]) for row in truth
    ]
    assert (entry["format"], report.summary["warnings"]) == (format, 0)
    again = check(f"out/{entry['clean']}", "again", profile=STRICT)
    assert again.findings.empty
    assert list(again.utterances.samples) == [int(row["samples"]) for row in truth if not row["faulty"]]
    assert everything_in(fixture) == before


def fairseq(rows, root="audio", **labels):
    put("set/train.tsv", "".join(f"{line}\n" for line in (root, *rows)))
    for kind, lines in labels.items():
        put(f"set/train.{kind}", "".join(f"{line}\n" for line in lines))
    return "set/train.tsv"


def test_fairseq_keeps_all_its_files_in_step_and_true():
    clip("set/audio/a.wav", 48000, rate=48000), clip("set/audio/c.wav"), put("set/dict.ltr.txt", "| 3\n")
    labels = {"wrd": ["a  b", "c", "d"], "ltr": ["a | b |", "c |", "d |"], "phn": ["A B", "C", "D"]}
    report = check(fairseq(["a.wav\t48000", "b.wav\t9", "c.wav\t20000"], **labels), profile=STRICT, fix=True)
    found = report.findings.set_index("rule")
    assert (found.file["stray-whitespace"], found.line["stray-whitespace"]) == ("set/train.wrd", 1)
    assert (found.file["missing-audio"], found.line["missing-audio"]) == ("set/train.tsv", 3)
    root, *rows = Path("out/clean/train.tsv").read_text().splitlines()
    for name, samples in map(str.split, rows):
        assert soundfile.info(os.path.join(root, name)).frames == int(samples) == 16000
    assert {kind: Path(f"out/clean/train.{kind}").read_text() for kind in labels} == {
        "wrd": "a b\nd\n",
        "ltr": "a | b |\nd |\n",
        "phn": "A B\nD\n",
    }
    assert Path("out/clean/dict.ltr.txt").read_text() == "| 3\n"


def test_fairseq_letters_alone_give_the_text_and_the_root_can_be_moved():
    clip("here/a.wav")
    path = fairseq(["a.wav\t16000"], root="/gone/audio", ltr=["h i | y o u |"])
    for options in ({"audio_root": "here"}, {"map_path": ["/gone/audio=here"]}):
        rows = read_only(path, **options).utterances
        assert (rows.transcript[0], rows.audio[0]) == ("hi you", os.path.abspath("here/a.wav"))


THREE = ["a.wav\t16000", "b.wav\t16000", "c.wav\t16000"]
LABELS = {"wrd": ["a", "b", "c"], "ltr": ["a |", "b |", "c |"], "phn": ["A", "B", "C"]}


def test_fairseq_files_that_disagree():
    rows = ["a.wav\t16000", "b.wav", "c.wav\t16000", "d.wav\t16000"]
    report = read_only(fairseq(rows, wrd=["a", "b", "c", "d"], ltr=["a |", "b |", "C |", "c |"]))
    assert rules_by_row(report) == [[], ["malformed-row"], ["malformed-row"], ["malformed-row"]]
    assert list(report.utterances.kept) == [True, False, True, False]


@pytest.mark.parametrize("words", [["b", "c"], ["x", "a", "b", "c"], ["b", "c", "", ""], []], ids=str)
def test_fairseq_keeps_no_row_whose_line_is_unknown(words):
    report = read_only(fairseq(THREE, wrd=words, phn=LABELS["phn"]))
    assert errors(report) == [["missing-transcript"]] * 3
    assert report.utterances.transcript.isna().all()
    assert about_files(report) == [("stale-metadata", "error")]


@pytest.mark.parametrize("kind", LABELS)
def test_fairseq_uses_only_the_files_that_are_in_step(kind):
    report = read_only(fairseq(THREE, **LABELS | {kind: LABELS[kind][1:]}))
    assert (list(report.utterances.transcript), report.utterances.kept.all()) == (LABELS["wrd"], True)
    assert list(report.findings.file) == [f"set/train.{kind}"]
    copies = {path.suffix[1:]: path.read_text().splitlines() for path in Path("out/clean").glob("train.*")}
    del copies["tsv"]
    assert copies == {each: lines for each, lines in LABELS.items() if (each, kind) != ("phn", "phn")}


def test_fairseq_blank_lines_at_the_end_are_no_labels():
    assert read_only(fairseq([*THREE, ""], wrd=["a", "b", "c", "", " "])).findings.empty


def test_fairseq_without_labels_is_named():
    with pytest.raises(UsageError, match=r"no \.wrd or \.ltr"):
        read_only(fairseq(["a.wav\t16000"], root="/data"))


def test_speechbrain_spans_are_samples_at_each_files_own_rate():
    clip("set/a.wav", 96000, rate=48000), clip("set/b.wav", 32000)
    lines = [
        "ID,duration,wav,start,stop,wrd",
        "one,0.5,$data_root/a.wav,48000,72000,a",
        "two,2.0,$data_root/b.wav,0,0,b",
        "three,1.5,$data_root/b.wav,8000,8000,c",
        "four,0.5,$data_root/b.wav,64000,72000,d",
        "five,0.5,$data_root/b.wav,0.5,1,e",
    ]
    report = check(put("set/save/m.csv", "\n".join(lines)), profile=STRICT, fix=True)
    assert errors(report) == [[], [], [], ["invalid-segment"], ["malformed-row"]]
    assert list(report.utterances.samples[:3]) == [8000, 32000, 24000]
    copy = read_csv("out/clean/m.csv")
    assert [(row["start"], row["stop"]) for row in copy] == [("16000", "24000"), ("0", "0"), ("8000", "8000")]
    assert soundfile.info(copy[0]["wav"]).samplerate == 16000


def test_speechbrain_columns_may_start_with_the_duration():
    clip("a.wav", 32000)
    report = check(put("m.csv", "duration,ID,wav,start,stop,wrd\n1.0,one,a.wav,8000,24000,yes\n"))
    assert list(report.utterances.samples) == [24000 - 8000]
    assert about_files(report) == []


def test_speechbrain_seconds_under_the_same_names_are_not_taken_for_samples():
    report = read_only(put("m.csv", "ID,duration,wav,start,stop,wrd\na,1.5,$data_root/a.wav,1.25,2.75,yes\n"))
    assert about_files(report) == [("unread-column", "warning")]


def test_speechbrain_json_with_spans_bad_records_and_a_repeated_key():
    clip("data/a.wav", 96000, rate=48000)
    record = {
        "wav": {"file": "{data_root}/a.wav", "start": 24000, "stop": 72000},
        "length": 7,
        "words": " a",
        "x": [1],
    }
    text = json.dumps(
        {"one": record, "two": 5, "three": {"wav": "a.wav", "words": 5}, "four": record}, indent=1
    )
    path = put("m.json", text.replace('"four"', '"one"'))
    report = check(path, profile=STRICT, fix=True, audio_root="data", ignore=["duplicate-audio"])
    assert errors(report) == [[], ["malformed-row"], ["malformed-row"], ["duplicate-id"]]
    copy = json.loads(Path("out/clean/m.json").read_bytes())
    assert soundfile.info(copy["one"]["wav"].pop("file")).samplerate == 16000
    assert copy == {"one": {"wav": {"start": 8000, "stop": 24000}, "length": 1, "words": "a", "x": [1]}}
