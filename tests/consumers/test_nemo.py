"""NeMo's own parser and audio loader read each clean manifest, from any working directory."""

import os

import pytest
from builders import check, clip, jsonl, manifest, put

parser = pytest.importorskip("nemo.collections.common.parts.preprocessing.manifest")
segment = pytest.importorskip("nemo.collections.asr.parts.preprocessing.segment")


def loaded(path, monkeypatch):
    path = os.path.abspath(path)
    monkeypatch.chdir("/")
    items = list(parser.item_iter(path))
    for item in items:
        item["shape"] = segment.AudioSegment.from_file(
            item["audio_file"], 16000, offset=item["offset"] or 0, duration=item["duration"]
        ).samples.shape
    return items


def test_every_way_of_naming_audio_and_text(monkeypatch):
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    deep = "/".join(["d" * 80] * 3) + "/f.wav"
    for index, name in enumerate(
        ["set/a.wav", "b.wav", "home/c.wav", "set/d.wav", "set/e.wav", f"set/{deep}"]
    ):
        clip(name, 8000 + index)
    clip("set/e2.wav", 8004), put("words.txt", "fou\nr\n"), put("fix.txt", " five"), put("set/a.rttm", "")
    rows = [
        {"audio_filename": "a.wav", "audio_filepath": "d.wav", "text": "one", "rttm_filepath": "a.rttm"},
        {"audio_filepath": "b.wav", "normalized_text": "two", "duration": 0},
        {"audio_filepath": "~/c.wav", "text": "three"},
        {"audio_filepath": ["d.wav"], "text_filepath": "words.txt", "normalized_text": "no"},
        {"audio_filepath": ["e.wav", "e2.wav"], "text_filepath": "fix.txt"},
        {"audio_filepath": deep, "text": "six"},
    ]
    check(jsonl("set/m.json", rows), profile="nemo-conformer", fix=True)
    rttm = os.path.abspath("set/a.rttm")
    items = loaded("out/clean/m.json", monkeypatch)
    assert [item["text"] for item in items] == ["one", "two", "three", "four", "five", "six"]
    assert [item["shape"] for item in items] == [(8000,), (8001,), (8002,), (8003,), (8004, 2), (8005,)]
    assert all(item["duration"] > 0.4 for item in items)
    assert items[0]["rttm_file"] == rttm


def test_a_copy_of_another_format(monkeypatch):
    check(manifest("m.csv", [(clip("a.wav", 8001), "one"), ("absent.wav", "two")]), to="nemo")
    items = loaded("out/clean/m.jsonl", monkeypatch)
    assert [(item["text"], item["shape"]) for item in items] == [("one", (8001,))]
