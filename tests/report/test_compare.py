"""`compare` finds the same rows in two runs, whatever their position and their manifest's name."""

import itertools
import json
import pickle
import shutil

import pytest
from builders import check, cli, clip, data_dir, jsonl, manifest, put, read_only

from corpuslint.cli.output import print_json

pytestmark = pytest.mark.slow

SPANS = [
    {"audio_filepath": "long.wav", "offset": offset, "duration": 1, "text": text}
    for offset, text in ((0, "fine"), (1, "spaced "), (2, ""))
]


def changes(before, after):
    change = before.compare(after)
    frames = (change.new, change.resolved, change.unchanged, change.dropped, change.recovered)
    return tuple(map(len, frames))


@pytest.mark.parametrize("order", list(itertools.permutations(SPANS))[1:], ids=range(5))
def test_reordering_the_spans_of_one_file_changes_nothing(order):
    before = read_only(jsonl("m.json", SPANS), output="before")
    assert changes(before, read_only(jsonl("m.json", order))) == (0, 0, 2, 0, 0)


def test_a_pickled_comparison_outlives_its_reports():
    before = read_only(jsonl("m.json", SPANS[:2]), output="before")
    change = before.compare(read_only(jsonl("m.json", SPANS), output="after"))
    stored = pickle.dumps(change)
    shutil.rmtree("after")
    loaded = pickle.loads(stored)
    assert (list(loaded.new.row), list(loaded.unchanged.row), len(loaded.resolved)) == ([2], [1], 0)
    assert (loaded.by_rule.new.sum(), loaded.hours_dropped, repr(loaded)) == (1, 0, repr(change))


def test_the_rules_of_a_comparison_without_findings_are_still_text():
    report = read_only(jsonl("m.json", SPANS[:1]))
    assert list(report.compare(report).by_rule.index.str.upper()) == []


def test_another_span_of_the_same_file_is_another_row():
    before = read_only(jsonl("m.json", SPANS), output="before")
    after = read_only(jsonl("m.json", [*SPANS[:2], SPANS[2] | {"offset": 5}]))
    assert changes(before, after) == (1, 1, 1, 0, 0)


@pytest.mark.parametrize("was", [{"offset": 0, "duration": 2}, {"duration": 1.9}])
def test_a_row_whose_duration_was_corrected_is_the_same_row(was):
    row = {"audio_filepath": "a.wav", "offset": 0, "duration": 1.9, "text": "yes"}
    before = read_only(jsonl("m.json", [{"audio_filepath": "a.wav", "text": ""} | was]), output="before")
    assert changes(before, read_only(jsonl("m.json", [row]))) == (0, 1, 0, 0, 1)


@pytest.mark.parametrize("evidence", ["kept", "deleted"])
def test_renaming_manifests_changes_nothing(evidence):
    def run(names, output):
        one = put(names[0], "wav_filename;transcript\na.wav;\nb.wav;yes\n")
        other = put(names[1], "wav_filename;transcript\na.wav;yes\nc.wav;no \n")
        return read_only(
            [one, other, manifest(names[2], [])][:: 1 if output == "before" else -1], output=output
        )

    before, after = (
        run(["x/1.csv", "y/2.csv", "3.csv"], "before"),
        run(["x/4.csv", "y/5.csv", "6.csv"], "after"),
    )
    if evidence == "deleted":
        shutil.rmtree("before/evidence")
    assert changes(before, after) == (0, 0, 5, 0, 0)


def test_the_input_breaks_a_tie():
    def run(train, dev, output):
        inputs = [manifest(f"{name}/m.csv", [("a.wav", text)]) for name, text in (("x", train), ("y", dev))]
        return read_only(inputs, output=output)

    change = run("", "yes", "before").compare(run("one", "", "after"))
    assert (list(change.dropped.manifest), list(change.recovered.manifest)) == (["y/m.csv"], ["x/m.csv"])


def test_a_row_that_is_listed_twice_is_told_apart_by_its_text():
    rows = [("a.wav", "one "), ("a.wav", "")]
    before = read_only(manifest("m.csv", rows), output="before")
    assert changes(before, read_only(manifest("m.csv", rows[::-1]))) == (0, 0, 2, 0, 0)


def test_a_renamed_data_dir_keeps_its_rows_when_a_segment_is_corrected():
    def run(name, times):
        folder = data_dir(name, {"r": "r.wav"}, {"a": f"r {times}", "b": "r 0 1"})
        put(folder / "text", "b yes\na yes\n")
        return read_only(folder, output=f"{name}-out")

    assert changes(run("old", "2 1"), run("new", "1 2")) == (0, 1, 1, 0, 1)


def test_cutting_spans_into_clips_keeps_their_identity():
    clip("long.wav", 48000)
    before = check(jsonl("m.json", SPANS), "before")
    after = check(jsonl("m.json", SPANS[::-1]), to="deepspeech", fix=True)
    assert changes(before, after) == (0, 1, 1, 0, 0)


def test_a_report_that_was_loaded_still_compares_after_a_later_run_replaced_it():
    before = read_only(jsonl("m.json", SPANS))
    assert len(before.utterances) + len(before.findings) == 5
    assert changes(before, read_only(jsonl("m.json", SPANS[:0:-1]))) == (0, 0, 2, 0, 0)


def test_whole_numbers_stay_whole_in_json_beside_a_row_that_lacks_them():
    clip("a.wav", 16000)
    check(manifest("m.csv", [("a.wav", "yes"), ("absent.wav", "no")]), "before")
    check("m.csv", "after", max_duration=0.5)
    (row,) = json.loads(cli("compare", "before", "after", "--format", "json").stdout)["dropped"]
    assert {type(row[name]) for name in ("samples", "frames", "labels", "frames_needed")} == {int}


@pytest.mark.parametrize("records", [[], [{"a": "é\n", "b": [1, {}]}], [{}, {"a": None}]])
def test_json_that_is_printed_in_parts_is_whole_and_has_a_line_for_each_record(records, capsys):
    for streamed, whole in (
        (iter(records), records),
        ({"n": {"m": 1}, "x": iter(records)}, {"n": {"m": 1}, "x": records}),
    ):
        print_json(streamed)
        printed = capsys.readouterr().out
        assert json.loads(printed) == whole and printed.isascii()
        assert {*map(json.dumps, records)} <= {line.strip(" ,") for line in printed.splitlines()}
