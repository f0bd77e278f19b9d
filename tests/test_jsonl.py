import gzip
import json
from pathlib import Path

from builders import about_files, check, clip, errors, jsonl, put, read_only, rules_by_row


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


def test_hugging_face_metadata_is_written_back_in_kind():
    clip("train/a.wav")
    put("train/metadata.jsonl.gz", gzip.compress(b'{"file_name": "a.wav", "transcription": "yes"}\n'))
    put("test/metadata.csv", f"file_name,transcription\n{clip('test/b.wav').name},no\n")
    report = check(["train/metadata.jsonl.gz", "test"])
    described = [(entry["format"], entry["role"]) for entry in report.summary["by_input"].values()]
    assert described == [("huggingface-jsonl", "train"), ("huggingface-csv", "held-out")]
    assert json.loads(gzip.decompress(Path("out/clean/metadata.jsonl.gz").read_bytes())) == {
        "file_name": "../../train/a.wav",
        "transcription": "yes",
    }
