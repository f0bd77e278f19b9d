"""A column that selects a part of the audio is understood, or else reported."""

import math
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import STRICT, about_files, check, cli, clip, errors, jsonl, put, read_csv, rules_by_row
from datasets_built import shard

from corpuslint import UsageError

pytestmark = pytest.mark.slow

HALF = 24000


@pytest.fixture(autouse=True)
def _talk():
    clip("a.wav", 2 * HALF)


@pytest.mark.parametrize("audio", ["audio_filepath", "audio"])
@pytest.mark.parametrize("duration", [{"duration": None}, {}, {"duration": "n/a"}, {"duration": -1}], ids=str)
@pytest.mark.parametrize("offset", [0, 1.5])
def test_an_offset_without_a_duration_is_not_the_rest_of_the_file(audio, duration, offset):
    rows = [{"offset": offset} | duration, {"offset": 1.5 - offset, "duration": 1.5}]
    report = check(jsonl("m.json", [row | {audio: "a.wav", "text": "a"} for row in rows]), fix=True)
    assert rules_by_row(report, "error") == [["malformed-row"], []]
    assert report.utterances.samples[1] == HALF


def test_an_offset_of_zero_alone_is_the_whole_file():
    report = check(jsonl("m.json", [{"audio": "a.wav", "text": "a", "offset": 0, "duration": None}]))
    assert (report.findings.empty, report.utterances.samples[0]) == (True, 2 * HALF)


def test_nemo_is_asked_for_the_rest_of_a_file_by_a_duration_of_zero():
    report = check(jsonl("m.json", [{"audio_filepath": "a.wav", "text": "a", "offset": 1.5, "duration": 0}]))
    assert (rules_by_row(report, "warning"), report.utterances.samples[0]) == ([["malformed-row"]], HALF)


@pytest.mark.parametrize(
    ("columns", "cells", "samples"),
    [
        ("start,end", "1.5,", None),
        ("offset,duration", "1.5,", None),
        ("offset,duration", "1.5,0", None),
        ("start,end", ",1.5", None),
        ("start,end", "#N/A,1.5", None),
        ("start,end", "#REF!,#REF!", None),
        ("offset,duration", ",3", 2 * HALF),
        ("start,end", ",", 2 * HALF),
        ("start,end,duration", "1.5,,1.5", HALF),
    ],
)
def test_a_blank_cell_of_a_span(columns, cells, samples):
    whole = "0,1,1" if columns.count(",") == 2 else "0,1"
    report = check(put("m.csv", f"path,text,{columns}\na.wav,a,{cells}\n{clip('b.wav')},b,{whole}\n"))
    assert rules_by_row(report) == [[] if samples else ["malformed-row"], []]
    assert not samples or report.utterances.samples[0] == samples


@pytest.mark.parametrize(
    ("content", "unread"),
    [
        ("wav,wrd,duration,start,stop\na.wav,a,1.5,0,24000\n", "start,stop"),
        ("path,text,Start (ms),End (ms)\na.wav,a,0,1500\n", "End (ms),Start (ms)"),
        ("path,text,begin,duration\na.wav,a,0:01.5,1.5\n", "begin"),
        ("path,text,start\na.wav,a,1.5\n", "start"),
        ("path,text,channel\na.wav,a,B\n", "channel"),
        ("wav_filename,transcript,start,end\na.wav,a,0,1.5\n", "end,start"),
        ("path,text,tmin,tmax\na.wav,a,0,1.5\n", "tmax,tmin"),
        ("path,text,vad_start_millis,answer_start\na.wav,a,0,7\n", "vad_start_millis"),
        ('{"audio": "a.wav", "text": "a", "timestamp": [0, 1.5], "time": 1700000000}', "timestamp"),
        ('{"audio": "a.wav", "text": "a", "segment": {"start": 0, "end": 1.5}}', "segment"),
        ("a.wav|200|800|a b\n", "2,3"),
        ("a.wav|ann|0.5|1.5|a b\n", "3,4"),
        ('{"audio_filepath": "a.wav", "text": "a", "duration": 3, "start": 0, "end": 1.5}', "end,start"),
        ('{"audio": "a.wav", "text": "a", "start_time": 0, "end_time": 1.5}', "end_time,start_time"),
        ('{"audio": {"path": "a.wav", "start_ms": 1500}, "text": "a"}', "start_ms"),
        ('{"audio": "a.wav", "text": "a"}\n' * 300 + '{"audio": "a.wav", "text": "a", "end": 1}', "end"),
    ],
    ids=range(16),
)
def test_a_column_that_is_not_understood_is_reported(content, unread):
    report = check(put("m.txt", content), ignore="duplicate-audio")
    assert list(zip(report.findings.rule, report.findings.found, strict=True)) == [("unread-column", unread)]
    assert any(unread.split(",")[0] in each["reason"] for each in report.summary["unchecked"])


def test_an_empty_stop_column_does_not_hide_a_start_and_an_end():
    report = check(put("m.csv", "path,text,start,end,stop\na.wav,a,0,1.5,\n"), to="nemo")
    assert (about_files(report), report.utterances.samples[0]) == ([], HALF)


def test_other_columns_of_such_names_are_none_of_our_business():
    content = "path,text,start,channel,to\na.wav,a,2021-03-04,BBC Four,Ann\n"
    assert about_files(check(put("m.csv", content))) == []


def test_no_fix_and_no_other_format_loses_such_a_span():
    put("m.csv", f"wav,wrd,duration,start,stop\n{clip('b.wav', 96000, rate=48000)},a,1.0,0,48000\n")
    report = check("m.csv", profile=STRICT, fix=True)
    assert not report.findings.fixed.any()
    with pytest.raises(UsageError, match="--ignore unread-column"):
        check("m.csv", to="nemo")
    assert cli("check", "m.csv", "--to", "deepspeech", "--fix", "--ignore", "unread-column").returncode == 0
    assert len(read_csv("corpuslint-out/clean/m.csv")) == 1


def stored(name, records):
    if name.endswith(".parquet"):
        pq.write_table(pa.Table.from_pylist(records), name)
        return name
    return jsonl(name, records)


@pytest.mark.parametrize("name", ["m.jsonl", "m.parquet", "metadata.parquet"])
@pytest.mark.parametrize("lost", [None, math.nan])
def test_a_lost_start_is_not_zero_and_a_row_without_times_is_its_whole_file(name, lost):
    rows = [("a.wav", 0.0, 1.5), ("a.wav", lost, 3.0), (str(clip("b.wav")), lost, lost)]
    records = [{"file_name": path, "text": "a", "start": start, "end": end} for path, start, end in rows]
    report = check(stored(name, records))
    assert rules_by_row(report) == [[], ["malformed-row"], []]
    assert list(report.utterances.samples[[0, 2]]) == [HALF, 16000]


@pytest.mark.parametrize("start", [{}, {"start": ""}, {"start": "#REF!"}], ids=str)
def test_json_with_an_end_and_no_start(start):
    records = [
        {"audio": "a.wav", "text": "a"} | span for span in ({"start": 0, "end": 1}, start | {"end": 3})
    ]
    assert errors(check(jsonl("m.jsonl", records))) == [[], ["malformed-row"]]


def test_a_column_of_starts_that_is_all_empty():
    assert errors(check(put("m.csv", "path,text,start,end\na.wav,a,,1.5\n"))) == [["malformed-row"]]


@pytest.mark.parametrize("fix", [False, True])
@pytest.mark.parametrize(
    ("name", "audio"), [("m.jsonl", "audio"), ("m.jsonl", "audio_filepath"), ("m.parquet", "path")]
)
def test_a_duration_with_a_lost_offset_is_sound_only_for_a_whole_file(name, audio, fix):
    rows = [("a.wav", 0.0), ("a.wav", None), (str(clip("b.wav")), None)]
    records = [{audio: path, "text": "a", "offset": offset, "duration": 1.0} for path, offset in rows]
    assert errors(check(stored(name, records), fix=fix)) == [[], ["invalid-segment"], []]


def test_speechbrain_needs_both_ends_but_its_json_may_leave_one_out():
    lines = [
        "ID,duration,wav,start,stop,wrd",
        "a,1,a.wav,0,16000,a",
        "b,1,a.wav,,32000,b",
        "c,1,a.wav,32000,,c",
    ]
    assert errors(check(put("m.csv", "\n".join(lines)))) == [[], ["malformed-row"], ["malformed-row"]]
    spans = {"a": {"stop": HALF}, "b": {"start": HALF}, "c": {"start": None, "stop": 40000}}
    records = {key: {"wav": {"file": "a.wav"} | span, "words": key} for key, span in spans.items()}
    report = check(jsonl("m.json", [records]))
    assert errors(report) == [[], [], ["malformed-row"]]
    assert list(report.utterances.samples[:2]) == [HALF, HALF]


def test_a_cell_that_was_not_cut_to_its_span_is_not_kept():
    cells = [{"bytes": Path(clip(f"{name}.wav", 2 * HALF)).read_bytes(), "path": None} for name in "xyz"]
    table = pa.table({"audio": cells, "text": ["a"] * 3, "start": [0.5, 61.0, 0.3], "end": [1.5, 64.0, 2.7]})
    assert errors(check(shard("a.parquet", table))) == [["invalid-segment"], [], []]


@pytest.mark.parametrize("value", ["#N/A", "#REF!", "#DIV/0!", "#ЗНАЧ!"])
def test_a_failed_formula_that_was_exported_is_no_transcript(value):
    table = put("m.csv", f"path,text\na.wav,{value}\n{clip('b.wav')},#1 fan\n")
    records = jsonl("m.jsonl", [{"audio": "a.wav", "text": value}, {"audio": "b.wav", "text": "#1 fan"}])
    for path in (table, records):
        assert errors(check(path, normalize="lower,punctuation")) == [["leftover-markup"], []]


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet"])
def test_an_end_that_fix_corrects_is_corrected_in_the_copy(form):
    rows = [
        {"path": "a.wav", "start": 0.0, "end": 1.5, "text": "a"},
        {"path": "a.wav", "start": 1.5, "end": 3.2, "text": "b"},
    ]
    put("m.csv", "path,start,end,text\na.wav,0,1.5,a\na.wav,1.5,3.2,b\n")
    jsonl("m.jsonl", rows)
    pq.write_table(pa.Table.from_pylist(rows), "m.parquet")
    findings = check(f"m.{form}", fix=True).findings
    assert findings[["row", "fixed"]].values.tolist() == [[1, True]]
    again = check(f"out/clean/m.{form}", "again")
    assert (list(again.utterances.end), len(again.findings)) == ([1.5, 3.0], 0)
