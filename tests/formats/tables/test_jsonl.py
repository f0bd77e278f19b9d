import json
import os
from pathlib import Path

import pytest
from builders import about_files, check, clip, data_dir, errors, jsonl, manifest, put, read_only, rules_by_row

pytestmark = pytest.mark.slow


def records(path):
    return [json.loads(line) for line in Path(path).read_text("utf-8").splitlines()]


def test_offset_and_duration_select_the_audio():
    clip("long.wav", 80000)
    cases = [
        ({"audio_filepath": str(clip("a.wav")), "duration": 1.0}, 16000, []),
        ({"audio_filepath": str(clip("b.wav")), "duration": 0}, 16000, []),
        (
            {"audio_filepath": str(clip("c.wav")), "duration": 0.07},
            1120,
            ["ctc-infeasible", "wrong-declared-value"],
        ),
        ({"audio_filepath": str(clip("d.wav")), "duration": 5.0}, 16000, ["wrong-declared-value"]),
        ({"audio_filepath": "long.wav", "duration": 1.5}, 24000, []),
        ({"audio_filepath": "long.wav", "offset": 2, "duration": 1.5}, 24000, []),
        ({"audio_filepath": "long.wav", "offset": 6, "duration": 1}, 0, ["invalid-segment"]),
    ]
    report = check(jsonl("m.json", [record | {"text": "some words"} for record, _, _ in cases]))
    assert list(report.utterances.samples) == [samples for _, samples, _ in cases]
    assert rules_by_row(report) == [rules for _, _, rules in cases]


@pytest.mark.parametrize("key", ["start", "start_time", "begin_time"])
def test_a_nested_start_of_0_without_an_end_is_the_whole_file_unless_a_later_span_follows(key):
    clip("a.wav", 32000), clip("b.wav", 32000)
    spans = [{"path": "a.wav", key: 0}, {"path": "b.wav", key: 0}, {"path": "b.wav", key: 1, "duration": 0.5}]
    report = check(jsonl("m.jsonl", [{"audio": span, "text": "yes"} for span in spans]))
    assert errors(report) == [[], ["malformed-row"], []]
    assert list(report.utterances.samples[::2]) == [32000, 8000]


def test_every_bad_line_is_reported_by_number():
    good = '{"audio_filepath": "/a.wav",   "duration": 1, "text": "да", "extra": [1]}'
    lines = [
        good,
        "",
        good + good,
        "{broken",
        "[1]",
        '{"text": "a"}',
        good.replace("да", "\\ud800"),
        good.replace('"да"', "null"),
        good.replace('"да"', "7"),
    ]
    report = read_only(put("m.jsonl", "\n".join(lines)))
    assert list(report.utterances.line) == [1, 3, 4, 5, 6, 7, 8, 9]
    assert errors(report) == [
        [],
        *[["malformed-row"]] * 4,
        ["invalid-encoding"],
        ["empty-transcript"],
        ["malformed-row"],
    ]
    assert Path("out/clean/m.jsonl").read_text("utf-8") == good + "\n"


def test_what_nemo_chokes_on_is_one_finding_and_a_right_copy():
    rows = [
        {"audio_filename": str(clip("a.wav")), "normalized_text": "a"},
        {"audio_filepath": str(clip("b.wav")), "text": "b", "duration": "1.0"},
    ]
    put("m.json", b"\xef\xbb\xbf" + jsonl("m.json", rows).read_bytes())
    assert about_files(check("m.json", profile="nemo-quartznet")) == [("manifest-dialect", "error")]
    assert [record["duration"] for record in records("out/clean/m.json")] == [1.0, 1.0]
    assert check("out/clean/m.json", "again", profile="nemo-quartznet").findings.empty


def test_nemo_prefers_audio_filename_and_expands_a_tilde(monkeypatch):
    monkeypatch.setenv("HOME", str(clip("home/a.wav").parent.resolve()))
    record = {"audio_filepath": "absent.wav", "audio_filename": "~/a.wav", "duration": 1, "text": "a"}
    report = check(jsonl("m.json", [record]))
    assert (errors(report), report.utterances.audio[0]) == ([[]], os.path.abspath("home/a.wav"))


def test_each_row_may_start_at_the_manifest_or_the_working_directory():
    paths = [
        clip(name) for name in ("lists/wav/a.wav", "lists/wav/b.wav", "wav/c.wav", "d.wav", "lists/e.wav")
    ]
    clip("wav/a.wav")
    rows = [
        {"audio_filepath": str(path).removeprefix("lists/"), "duration": 1, "text": "a"} for path in paths
    ]
    assert list(check(jsonl("lists/m.json", rows)).utterances.audio) == list(map(os.path.abspath, paths))


def test_a_text_file_that_nemo_cannot_read_costs_its_row():
    for name, content in (("good", "one\n"), ("latin", b"caf\xe9"), ("huge", "a" * 2**20 + "a")):
        put(name, content)
    names = ["good", "latin", "huge", "absent", ".", "/dev/zero", 7]
    report = read_only(
        jsonl(
            "m.json",
            [{"audio_filepath": f"{name}.wav", "duration": 1, "text_filepath": name} for name in names],
        )
    )
    assert errors(report) == [[], ["invalid-encoding"], *[["malformed-row"]] * 5]
    assert report.utterances.transcript[0] == "one"


def test_a_list_of_channels_is_checked_as_far_as_it_can_be():
    lists = [
        [clip("a.wav")],
        [clip("b.wav"), clip("c.wav")],
        [clip("d.wav"), "absent.wav"],
        [],
        [clip("e.m4a.wav"), 7],
    ]
    jsonl(
        "m.json",
        [
            {
                "audio_filepath": [each if each == 7 else str(each) for each in paths],
                "duration": 1,
                "text": "a",
            }
            for paths in lists
        ],
    )
    report = check("m.json")
    assert rules_by_row(report) == [[], ["unchecked-audio"], ["missing-audio"], *[["malformed-row"]] * 2]
    assert list(check("m.json", to="deepspeech").utterances.kept) == [True, *[False] * 4]


def test_an_unknown_duration_is_never_written_as_zero():
    manifest("m.csv", [(clip("a.wav"), "a")])
    report = read_only("m.csv", to="nemo")
    assert "duration" not in records("out/clean/m.jsonl")[0]
    assert report.summary["by_input"]["m.csv"]["clean"] is None
    assert "--depth header" in report.summary["notes"][-1]
    check("m.csv", to="nemo", depth="header")
    assert records("out/clean/m.jsonl")[0]["duration"] == 1


def test_a_row_that_cannot_be_timed_does_not_spoil_the_copy():
    data_dir("d", {"a": clip("a.wav"), "b": "unknown-program |"})
    report = check("d", to="nemo", fix=True)
    assert list(report.utterances.kept) == [True, False]
    assert [record["duration"] for record in records("out/clean/d.jsonl")] == [1]
