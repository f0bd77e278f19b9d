"""Channels that hold different speech are never mixed, and a `channel` column selects one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import soundfile
from builders import (
    SAMPLES,
    STRICT,
    about_files,
    check,
    clip,
    data_dir,
    encoded,
    errors,
    jsonl,
    message,
    noise,
    put,
    rules_by_row,
)
from datasets_built import shard

from corpuslint import UsageError, load_report
from corpuslint.audio.channels import ChannelComparison

pytestmark = pytest.mark.slow

ANN, BOB = (soundfile.read(SAMPLES / f"en/clips/en_0{number}.wav")[0] / 2 for number in (1, 2))
FIRST, SECOND = np.append(ANN, 0 * BOB), np.append(0 * ANN, BOB)
HISS = noise(len(FIRST)) / 3000 * FIRST.std()
# It dies away by 60 dB in half a second.
ROOM = noise(8000, 1) * np.logspace(0, -3, 8000)
ECHO = np.convolve(FIRST, ROOM / np.linalg.norm(ROOM))[: len(FIRST)] / 2

SAME = [FIRST, FIRST / 10, -FIRST, np.roll(FIRST, 2000), ECHO, FIRST + HISS, 0 * FIRST, HISS / 3]
DISTINCT = [
    (FIRST, SECOND),
    (FIRST, SECOND / 10),
    (FIRST + SECOND / 10, SECOND + FIRST / 10),
    (FIRST + HISS / 10, SECOND + HISS[::-1] / 10),
    (ANN, np.resize(BOB, len(ANN))),
    (FIRST, -FIRST, SECOND),
]


def stereo(path, channels=(FIRST, SECOND), rate=16000):
    return str(put(path, encoded(np.repeat(np.stack(channels, axis=1), rate // 16000, axis=0), rate)))


def listed(recordings):
    paths = [stereo(f"{index}.wav", each) for index, each in enumerate(recordings)]
    return put("m.csv", "path,text\n" + "".join(f"{path},some words are said\n" for path in paths))


def holds(path, speech):
    return np.corrcoef(soundfile.read(path)[0], speech)[0, 1] > 0.95


def test_channels_with_the_same_speech_are_mixed():
    path = listed((FIRST, other) for other in SAME)
    assert "distinct-channels" not in set(check(path).findings.rule)
    rows = check(path, profile=STRICT, fix=True, ignore="corpus").utterances
    assert (rows.kept.all(), set(rows.channels)) == (True, {1})


def test_padding_does_not_make_speech_of_hiss():
    path = listed([[np.append(each, np.zeros(16000)) for each in (FIRST, HISS / 3)]])
    assert "distinct-channels" not in set(check(path).findings.rule)


@pytest.mark.parametrize("ignore", ["corpus", "corpus,distinct-channels"])
def test_channels_with_different_speech_are_reported_and_not_mixed(ignore):
    path = listed(DISTINCT)
    assert all("distinct-channels" in rules for rules in rules_by_row(check(path), "warning"))
    report = check(path, profile=STRICT, unsafe_fixes=True, ignore=ignore)
    assert errors(report) == [["wrong-channel-count"]] * len(DISTINCT)
    assert "different speech" in message(report, "wrong-channel-count")
    assert list(Path("out/audio").rglob("*.wav")) == []


def test_the_threshold_allows_a_mix_for_a_text_of_both_speakers():
    report = check(listed(DISTINCT[:1]), profile=STRICT, fix=True, threshold={"distinct-channels": 1})
    assert holds(report.utterances.audio[0], FIRST + SECOND)


def test_a_command_that_mixes_a_call_is_reported():
    stereo("a.wav")
    folder = data_dir("d", {"a": "sox a.wav -c 1 -t wav - |", "b": "sox a.wav -t wav - remix 2 |"})
    assert ["distinct-channels" in rules for rules in rules_by_row(check(folder))] == [True, False]


def test_a_long_call_gives_one_result_however_it_is_cut_into_blocks():
    samples = (
        (np.stack([np.repeat([1, 0], 40), np.repeat([0, 1], 40)], 1)[:, None] * ANN[:, None] * 32767)
        .astype(np.int16)
        .reshape(-1, 2)
    )
    found = []
    for size in (1000, 77_777, len(samples)):
        comparison = ChannelComparison(2, 16000)
        for start in range(0, len(samples), size):
            comparison.add(samples[start : start + size].ravel())
        found.append(comparison.difference())
    assert found == [1.0] * 3


def test_evidence_without_the_measurement_has_not_passed():
    check(listed(DISTINCT[:1]))
    for path in Path("out/evidence").glob("measured-*.arrow"):
        table = pa.ipc.open_file(path.read_bytes()).read_all().drop_columns("channel_difference")
        with pa.ipc.new_file(path, table.schema) as file:
            file.write_table(table)
    unchecked = load_report("out").rejudge(output="again").summary["unchecked"]
    assert any("channel_difference was not measured" in each["reason"] for each in unchecked)


TABLES = {
    "m.csv": (lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
    "m.xlsx": (lambda frame, path: frame.to_excel(path, index=False), pd.read_excel),
    "m.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "metadata.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "m.json": (lambda frame, path: frame.to_json(path, orient="records"), pd.read_json),
    "m.jsonl": (
        lambda frame, path: frame.to_json(path, orient="records", lines=True),
        lambda path: pd.read_json(path, lines=True),
    ),
}


def call(name, channels=(0, 1), rate=16000):
    audio = "file_name" if name.startswith("metadata") else "path"
    texts = [f"the words of side {side}" for side in range(len(channels))]
    frame = pd.DataFrame({audio: stereo("call.wav", rate=rate), "text": texts, "channel": channels})
    TABLES[name][0](frame, name)
    return name


@pytest.mark.parametrize("name", [name for name in TABLES if name.startswith("m.")])
def test_two_sides_of_a_call_are_two_sound_rows(name):
    report = check(call(name), profile=STRICT)
    assert report.findings.empty
    assert list(TABLES[name][1](f"out/clean/{name}").channel) == [0, 1]


@pytest.mark.parametrize("name", TABLES)
def test_a_channel_that_a_fix_extracts_is_channel_zero_in_the_copy(name):
    report = check(call(name, rate=48000), profile=STRICT, fix=True)
    (entry,) = report.summary["by_input"].values()
    (copy,) = Path("out/clean").rglob(name)
    assert list(TABLES[name][1](copy).channel) == [0, 0]
    again = check(f"out/{entry['clean']}", "again", profile=STRICT)
    assert again.findings.empty
    assert list(map(holds, again.utterances.audio, (FIRST, SECOND))) == [True, True]


@pytest.mark.parametrize("name", ["m.csv", "m.jsonl"])
def test_a_channel_that_is_none_or_is_not_there(name):
    report = check(call(name, [1, 2, -1, 0.5, "left"], rate=48000), profile=STRICT, fix=True)
    assert [rules[0] for rules in errors(report)[1:]] == ["invalid-segment", *["malformed-row"] * 3]
    assert list(report.utterances.kept) == [True, False, False, False, False]


def test_names_of_broadcasters_select_nothing():
    records = [{"audio": str(clip("a.wav")), "text": "a", "channel": "BBC Four"}]
    assert check(jsonl("m.jsonl", records)).findings.empty
    records[0]["channel"] = "left"
    assert about_files(check(jsonl("m.jsonl", records))) == [("unread-column", "warning")]


def test_a_channel_that_the_loader_would_not_heed_is_extracted():
    record = {"audio_filepath": stereo("a.wav"), "duration": len(FIRST) / 16000, "text": "a", "channel": 1}
    path = jsonl("m.json", [record])
    assert rules_by_row(check(path), "warning") == [["wrong-channel-count"]]
    assert errors(check(path, profile="nemo-conformer")) == [["wrong-channel-count"]]
    check(path, profile="nemo-conformer", fix=True)
    copy = json.loads(Path("out/clean/m.json").read_bytes())
    assert (holds(Path("out/clean", copy["audio_filepath"]), SECOND), copy["channel"]) == (True, 0)


def test_the_channel_of_a_cell():
    cells = [{"bytes": Path(path).read_bytes(), "path": None} for path in (stereo("a.wav"), clip("b.wav"))]
    path = shard("a.parquet", pa.table({"audio": cells, "text": ["a", "b"], "channel": [1, 1]}))
    report = check(path, profile=STRICT, fix=True)
    assert holds(report.utterances.audio[0], SECOND)
    assert list(pd.read_parquet("out/clean/a.parquet").channel) == [0, 1]


@pytest.mark.parametrize("target", ["nemo", "deepspeech", "lhotse", "huggingface", "webdataset"])
def test_no_other_format_loses_the_channel(target):
    if target in ("nemo", "deepspeech"):
        with pytest.raises(UsageError, match="--fix"):
            check(call("m.csv"), to=target)
    report = check(call("m.csv"), to=target, fix=True)
    assert list(map(holds, report.utterances.audio, (FIRST, SECOND))) == [True, True]
    (entry,) = report.summary["by_input"].values()
    again = check(f"out/{entry['clean']}", "again").utterances
    assert (list(again.channels), list(again.kept)) == ([1, 1], [True, True])
