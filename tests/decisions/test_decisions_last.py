"""Decisions hold when the corpus is resharded, reordered or checked in part."""

import os
import re
import shutil
from pathlib import Path

import pyarrow as pa
import pytest
import soundfile
import tars
from builders import check, cli, clip, data_dir, encoded, everything_in, manifest, put, read_csv, rules_by_row
from datasets_built import shard, wav
from toy_speech import sentence, speech

from corpuslint import UsageError

pytestmark = pytest.mark.slow

FILE, UNAPPLIED = "corpuslint-decisions.csv", "unapplied-decision"


def dataset(name="{split}-{at:05}-of-{total:05}.parquet", text=lambda number: "yes", **splits):
    """Without ids or paths. Each split is a list of shards, and each shard a list of clips."""
    shutil.rmtree("set", ignore_errors=True)
    for split, shards in splits.items():
        for at, numbers in enumerate(shards):
            audio = pa.array(
                [{"bytes": wav(each), "path": None} for each in numbers],
                pa.struct({"bytes": pa.binary(), "path": pa.string()}),
            )
            path = "set/data/" + name.format(split=split, at=at, total=len(shards))
            shard(path, pa.table({"audio": audio, "text": list(map(text, numbers))}))
    return "set"


def decided(report):
    """By the number of the clip."""
    rows = report.utterances.dropna(subset="decision")
    return sorted(zip(rows.samples - 8000, rows.decision, strict=True))


def complaints(report):
    return list(report.findings.query("rule == @UNAPPLIED").message)


def as_released():
    """The last release noted no `copy` for a row whose id was the only one of its name."""
    put(FILE, re.sub(r" (copy|input|warnings):[^ \n]*", "", Path(FILE).read_text("utf-8-sig")))


@pytest.mark.parametrize("name", ["{split}-{at:05}-of-{total:05}.parquet", "{split}/{at:04}.parquet"])
@pytest.mark.parametrize("is_released", [False, True])
def test_rows_without_ids_keep_their_decisions_when_a_shard_is_added(name, is_released):
    report = check(dataset(name, train=[[0, 1, 2]]))
    for row, action in enumerate(["drop", "keep", "edit"]):
        report.decide(row, action, transcript="no" if action == "edit" else None)
    if is_released:
        as_released()
    report = check(dataset(name, train=[[3, 4, 5], [0, 1, 2]]))
    assert (decided(report), complaints(report)) == ([(0, "drop"), (1, "keep"), (2, "edit")], [])
    report.decide(3, "keep")
    assert len(read_csv(FILE)) == 3


def test_they_keep_them_when_the_rows_are_dealt_out_anew():
    check(dataset(train=[[0, 1], [2, 3]])).decide([1, 2], "drop")
    report = check(dataset(train=[[3], [4, 0, 1]], test=[[5, 2]]))
    assert (decided(report), complaints(report)) == ([(1, "drop"), (2, "drop")], [])


def test_a_run_that_decodes_nothing_finds_them_by_a_text_of_their_own():
    check(dataset(text=str, train=[[0, 1]])).decide(1, "drop")
    assert decided(check(dataset(text=str, train=[[2, 3], [0, 1]]), depth="header")) == [(1, "drop")]


@pytest.mark.parametrize("name", ["{split}-{at:05}-of-{total:05}.parquet", "{split}/{at:04}.parquet"])
def test_it_does_not_guess_among_rows_of_one_text(name):
    report = check(dataset(name, train=[[0, 1]], test=[[2, 3]]))
    report.decide(report.utterances.samples == 8001, "drop")
    assert decided(check("set", depth="header")) == [(1, "drop")]
    for train in ([[0], [1]], [[4, 5], [0, 1]]):
        report = check(dataset(name, train=train, test=[[2, 3]]), depth="header")
        assert (decided(report), len(complaints(report))) == ([], 1)


def test_they_keep_them_when_the_shards_are_renamed_or_a_new_one_has_a_copy():
    check(dataset(data=[[0, 1], [2, 3]])).decide(1, "drop")
    report = check(dataset(train=[[0, 1], [2, 3], [5, 1]]))
    assert (list(report.utterances.query("not kept").row), complaints(report)) == ([1], [])


def test_listening_hears_the_edit_of_a_row_that_has_moved():
    def built(numbers):
        audio = [{"bytes": encoded(speech(sentence(each))), "path": ""} for each in numbers]
        return shard("set/train.parquet", pa.table({"audio": audio, "text": list(map(sentence, numbers))}))

    check(built(range(1, 150))).decide(0, "edit", transcript=sentence(900))
    assert list(check(built(range(150)), depth="listen", select="listening").findings.row) == [1]


@pytest.mark.parametrize("is_released", [False, True])
def test_the_drop_of_a_copy_never_passes_to_the_row_that_stays(is_released):
    check(dataset(train=[[0, 1, 0]])).decide(2, "drop")
    if is_released:
        as_released()
    assert list(check(dataset(train=[[0, 1, 0], [2]])).utterances.kept) == [True, True, False, True]
    report = check(dataset(train=[[0, 1], [2]]))
    assert (decided(report), len(complaints(report))) == ([], 1)


@pytest.mark.parametrize("is_released", [False, True])
def test_the_drop_of_a_leak_never_passes_to_the_held_out_row(is_released):
    report = check(dataset(train=[[0, 1]], test=[[0]]))
    report.decide(report.worst("leaked-audio"), "drop")
    if is_released:
        as_released()
    grown = check(dataset(train=[[0, 1], [2]], test=[[0], [3]])).utterances
    assert list(grown.query("decision == 'drop'").split) == ["train"]
    assert decided(check(dataset(train=[[4, 1]], test=[[0]]))) == []


def test_a_leak_between_tar_shards_stays_dropped_when_a_shard_is_added():
    for name in ("train-000", "test-000"):
        tars.shard(f"set/{name}.tar", tars.samples([0]))
    report = check("set")
    report.decide(report.worst("leaked-audio"), "drop")
    tars.shard("set/train-001.tar", tars.samples([1]))
    report = check("set")
    assert (report.summary["decisions"]["drop"], complaints(report), report.summary["exit_status"]) == (
        1,
        [],
        0,
    )


@pytest.mark.parametrize("form", [manifest, data_dir])
def test_the_lines_of_an_input_that_is_not_checked_are_counted_and_not_blamed(form):
    def built(name, clips):
        paths = {each: str(clip(f"{each}.wav")) for each in clips}
        return (
            data_dir(name, paths)
            if form is data_dir
            else manifest(name, [(p, "yes") for p in paths.values()])
        )

    train, test = built("train", "ab"), built("test", "bc")
    check([train, test]).decide([0, 1], "drop")
    result = cli("check", test, "-o", "out", "--select", UNAPPLIED, "--fail-on", "warning", "--no-html")
    assert (result.returncode, "2 lines for inputs that were not checked." in result.stdout) == (0, True)
    os.rename(train, "gone")
    assert len(complaints(check(test))) == 2


def test_a_row_that_has_only_another_name_is_pointed_to():
    check(manifest("m.csv", [(clip("a.wav"), "yes")])).decide(0, "drop")
    (complaint,) = complaints(check(manifest("copy.csv", [("./a.wav", "yes")])))
    assert "'./a.wav' has its audio and text" in complaint


@pytest.mark.parametrize(("line", "drop"), [(None, ()), (None, "duplicate-audio"), ("b.wav,keep", ())])
def test_a_kept_duplicate_stays_settled_in_any_order(line, drop):
    rows = [(clip(f"{name}.wav", seed=1), "yes") for name in "abc"]
    report = check(manifest("m.csv", rows[:2]), drop=drop)
    if line:
        put(FILE, f"id,action\n{line}\n")
    else:
        report.decide(1, "keep")
    assert rules_by_row(check(manifest("m.csv", rows[1::-1]), drop=drop)) == [[], []]
    assert rules_by_row(check(manifest("m.csv", [rows[1], rows[0], rows[2]]), drop=drop)) == [
        [],
        [],
        ["duplicate-audio"],
    ]


@pytest.mark.parametrize("is_released", [False, True])
def test_a_keep_hides_no_copy_that_comes_later(is_released):
    rows = [(clip(f"{name}.wav", seed=1), "yes") for name in "ab"]
    check(manifest("m.csv", rows[:1])).decide(0, "keep")
    if is_released:
        as_released()
    assert rules_by_row(check(manifest("m.csv", rows))) == [[], ["duplicate-audio"]]


def test_the_last_copy_leaves_the_queue_with_the_drop_of_the_others(explore):
    client = explore(check(manifest("m.csv", [(clip(f"{name}.wav", seed=1), "yes") for name in "abc"])))
    for dropped, left in ((0, [2]), (1, [])):
        client.decide(dropped, "drop")
        assert client.rows(decision="unsettled") == left


def test_keeping_the_original_does_not_save_its_copy():
    manifest("m.csv", [(clip(f"{name}.wav", seed=1), "yes") for name in "ab"])
    put(FILE, "id,action\na.wav,keep\n")
    assert list(check("m.csv", drop="duplicate-audio").utterances.kept) == [True, False]


FIXING = {"profile": "deepspeech", "alphabet": "en", "fix": True}


def with_a_digit():
    rows = [(clip(f"{at}.wav", 44100, rate=22050), text) for at, text in enumerate(["yes", "no 7", "so"])]
    return manifest("m.csv", rows)


def test_applying_converts_the_audio_of_a_row_that_an_edit_or_a_cleared_drop_has_saved(explore):
    put(FILE, "id,action\n2.wav,drop\n")
    client = explore(report := check(with_a_digit(), **FIXING))
    assert list(report.utterances.kept) == [True, False, False]
    assert client.decide(1, "edit", transcript="no seven")["left"] == []
    client.decide(2, "withdraw")
    client.post("apply")
    applied = read_csv("out/clean/m.csv")
    assert [soundfile.info(Path("out/clean", row["wav_filename"])).samplerate for row in applied] == [
        16000
    ] * 3
    check("m.csv", **FIXING)
    assert read_csv("out/clean/m.csv") == applied


def test_applying_converts_no_audio_that_has_changed_since_it_was_heard():
    report = check(with_a_digit(), **FIXING)
    report.decide(1, "edit", transcript="no seven")
    clip("1.wav", 44100, seed=9, rate=22050)
    before = everything_in("out")
    with pytest.raises(UsageError, match=r"1\.wav has changed"):
        report.apply_decisions()
    assert everything_in("out") == before


def test_applying_runs_no_command():
    command = f"echo >> ran; cat {clip('a.wav', 44100, rate=22050).resolve()} |"
    report = check(data_dir("d", {"a": command}, text={"a": "7"}), run_commands=True, **FIXING)
    report.decide(0, "edit", transcript="seven")
    ran = Path("ran").read_text()
    assert "run it again" in " ".join(report.apply_decisions().findings.message)
    assert Path("ran").read_text() == ran
