"""Every kind of input goes into every format whole, and the dataset stands by itself."""

import contextlib
import os
import shutil
from pathlib import Path

import kaldi_validator
import numpy as np
import pytest
from builders import (
    check,
    clip,
    data_dir,
    encoded,
    everything_in,
    jsonl,
    noise,
    put,
    read_csv,
    read_only,
    spoken,
)
from datasets_built import shard, utterances
from exported import FORMATS, all_rows, rows_in
from lhotse_records import loaded
from mixed_corpus import RATE, mixed_corpus, without_prefix

from corpuslint import UsageError

SPLIT = "train=50,dev=25,test=25"


def export(report, to="csv", output="set", **options):
    return report.export(output, to, workers=1, no_progress=True, **options)


def errors_in(dataset):
    findings = check(list(dataset.parts.values()), "again", no_clean=True).findings
    return list(findings.message[findings.severity == "error"])


@pytest.fixture(scope="module")
def merged(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("merged")):
        inputs, truths = mixed_corpus()
        return check(inputs, no_clean=True), truths, everything_in(folder), folder


@pytest.mark.parametrize("to", FORMATS)
def test_each_row_arrives_once_with_all_that_it_had(merged, to):
    report, truths, files, folder = merged
    dataset = export(report, to, split=SPLIT)
    rows = all_rows(dataset)
    assert sorted(without_prefix(row["text"]) for row in rows) == sorted(truths)
    assert len({row["id"] for row in rows}) == len(rows)
    assert ("language English<asr_text>prefixed" in {row["text"] for row in rows}) == (to == "qwen3-asr")
    for row in rows:
        truth = truths[without_prefix(row["text"])]
        assert row["source"] == truth.source
        assert row.get("speaker") == (truth.speaker or (row["id"] if to == "kaldi" else None))
        assert len(row["samples"]) / row["rate"] == pytest.approx(truth.seconds, abs=0.001)
        if truth.rate == RATE and truth.samples.ndim == 1:
            assert np.array_equal(row["samples"], truth.samples), row["text"]
        for name, value in truth.columns.items() if to != "kaldi" else ():  # whose tables can have no gaps
            assert str(row.get(f"original_{name}", row.get(name))) == value, (row["text"], name)
    assert set(dataset.parts) == {"train", "dev", "test"}
    assert dataset.directory / dataset.summary["train_on"][0] in (dataset.parts["train"], dataset.directory)
    assert to != "kaldi" or all(map(kaldi_validator.is_valid, dataset.parts.values()))
    assert errors_in(dataset) == []
    assert everything_in(folder) == files


@pytest.mark.parametrize("to", ["lhotse", "webdataset"])
def test_another_export_has_the_same_bytes_and_converts_nothing_anew(merged, to):
    report, truths, *_ = merged
    rows = all_rows(export(report, to, sample_rate=8000))
    assert [(row["rate"], len(row["samples"])) for row in rows] == [(8000, 8000)] * len(truths)
    first = everything_in("set")
    shutil.copytree("set", "kept", copy_function=os.link)  # so that no new file can get an old one's inode
    export(report, to, sample_rate=8000)
    assert everything_in("set") == first
    converted = [path.relative_to("set") for path in first if path.suffix == ".wav"]
    assert bool(converted) == (to == "lhotse")  # the other holds its audio in shards
    assert all(Path("set", path).samefile(Path("kept", path)) for path in converted)


def test_qwen_gets_the_same_keys_and_types_in_every_record():
    records = [
        {"path": "a.wav", "text": "a", "votes": 1},
        {"path": "b.wav", "text": "b", "votes": 2, "loss": 0.5},
    ]
    read_only(jsonl("m.jsonl", records), to="qwen3-asr")
    assert [(each["votes"], each["loss"]) for each in loaded("out/clean/m.jsonl")] == [(1, ""), (2, "0.5")]


def test_the_card_counts_speakers_as_the_split_does():
    put("m.csv", "id,path,text,speaker\n1,a.wav,a,Ann\n2,b.wav,b,ann\n3,c.wav,c,Bob\n")
    assert export(read_only("m.csv")).summary["parts"]["train"]["speakers"] == 2
    assert "2 speakers" in Path("set/README.md").read_text("utf-8")


def test_fixes_and_decisions_go_along_and_the_report_may_then_go():
    clip("c/a.wav", 32000, rate=32000), clip("c/b.wav"), clip("c/c.wav")
    put("c/m.csv", "path,text\na.wav,Loud!\nb.wav,wrong\nc.wav,unwanted\n")
    report = check("c/m.csv", profile="deepspeech", fix=True, normalize="lower,punctuation")
    report.decide(1, "edit", transcript="right"), report.decide(2, "drop")
    export(report.apply_decisions())
    shutil.rmtree("out"), os.rename("set", "moved")
    rows = rows_in("moved/train.csv", "csv")
    assert [(row["text"], row["rate"], len(row["samples"])) for row in rows] == [
        ("loud", 16000, 16000),
        ("right", 16000, 16000),
    ]


def test_a_clip_that_conversion_makes_equal_to_a_held_out_one_is_left_out():
    mono = noise(seed=1)
    put("a.wav", encoded(np.stack([mono, mono], 1))), put("b.wav", encoded(mono)), clip("c.wav")
    put("m.csv", "path,text,split\na.wav,one,train\nb.wav,two,dev\nc.wav,three,train\n")
    dataset = export(check("m.csv"), "deepspeech")
    assert [(row["part"], row["text"]) for row in all_rows(dataset)] == [("train", "three"), ("dev", "two")]
    assert list(dataset.summary["left_out"]) == ["leaked-audio"]


@pytest.mark.parametrize(
    ("inputs", "to", "asked", "rate"),
    [
        (1, "kaldi", None, 8000),
        (1, "deepspeech", None, RATE),
        (2, "kaldi", None, RATE),
        (2, "kaldi", 8000, 8000),
    ],
)
def test_the_rate_of_a_kaldi_recipe_holds_only_for_its_own_dirs(inputs, to, asked, rate):
    put("recipe/conf/mfcc.conf", "--sample-frequency=8000\n")
    folder = data_dir("recipe/data/train", {"a": clip("a.wav", rate=8000).resolve()})
    dataset = export(check([folder, spoken("m.csv", ["no"])][:inputs]), to, sample_rate=asked)
    assert [row["rate"] for row in all_rows(dataset)] == [rate] * inputs
    assert errors_in(dataset) == []


def test_a_shard_gets_no_audio_under_an_extension_that_its_reader_would_skip():
    clip("a.w64"), put("m.csv", "path,text\na.w64,yes\n")
    assert errors_in(export(check("m.csv"), "webdataset")) == []


def test_only_a_check_runs_a_command():
    plain, piped = (clip(f"{name}.wav").resolve() for name in "ab")
    folder = data_dir("d", {"a": plain, "b": f"touch {Path('ran').absolute()}; cat {piped} |"})
    for run_commands in (False, True):
        report = check(folder, run_commands=run_commands)
        Path("ran").unlink(missing_ok=True)
        (left_out,) = export(report, "kaldi").summary["left_out"].values()
        assert left_out["utterances"] == 1 and "--run-commands --to csv" in left_out["example"]
        assert not Path("ran").exists()
    assert len(all_rows(export(check(folder, run_commands=True, to="csv"), "kaldi"))) == 2


def test_a_column_that_may_select_audio_is_not_passed_over():
    clip("a.wav"), put("m.csv", "path,text,begin_ms\na.wav,yes,500\n")
    with pytest.raises(UsageError, match=r"begin_ms.*check with --ignore unread-column"):
        export(read_only("m.csv"))
    assert all_rows(export(read_only("m.csv", ignore="unread-column")))[0]["begin_ms"] == "500"


@pytest.mark.parametrize(("to", "advice"), [("huggingface", "--depth decode"), ("csv", "--depth header")])
def test_rows_that_a_shallow_check_cannot_place_are_not_lost(to, advice):
    report = read_only(data_dir("d", {"a": clip("a.wav").resolve()}, {"u1": "a 0 0.5", "u2": "a 0.5 -1"}))
    with pytest.raises(UsageError, match=advice):
        export(report, to)
    assert not Path("set").exists()


def test_a_source_from_elsewhere_is_named_by_just_enough_of_its_path(monkeypatch):
    inputs = [
        jsonl(
            f"home/{name}/m.jsonl", [{"audio": str(clip(f"{at}.wav").absolute()), "text": "yes"}]
        ).absolute()
        for at, name in enumerate(("v1/en", "v2/en", "de"))
    ]
    inputs.append(Path("home/hub").absolute())
    shard("home/hub/data/train-00000-of-00001.parquet", utterances([0], photo=[b"\xff"]))
    os.mkdir("work"), monkeypatch.chdir("work")
    dataset = export(check(inputs))
    assert [row["source"] for row in all_rows(dataset)] == [
        "v1/en/m.jsonl", "v2/en/m.jsonl", "de/m.jsonl", "hub/data/train-00000-of-00001.parquet",
    ]  # fmt: skip
    assert "The dataset lacks photo, which --to csv cannot hold." in dataset.summary["notes"]


@pytest.mark.parametrize("to", ["csv", "kaldi"])
def test_check_converts_spans_beside_whole_files(merged, to):
    *_, folder = merged
    lines = ["long.wav,0.5,1.5,a span", "two.wav,,,wide"]
    put("m.csv", "path,start,end,text\n" + "".join(f"{folder}/t/{line}\n" for line in lines))
    (path,) = check("m.csv", to=to, fix=True).summary["train_on"]
    rows = rows_in(f"out/{path}", to)
    assert sorted((row["text"], len(row["samples"])) for row in rows) == [("a span", RATE), ("wide", RATE)]
    assert check(f"out/{path}", "again").summary["errors"] == 0


def test_check_writes_each_input_as_a_plain_table(merged, monkeypatch):
    report, truths, _, folder = merged
    output = Path("out").absolute()
    monkeypatch.chdir(folder)
    copies = check(list(dict.fromkeys(each.source for each in truths.values())), output, to="csv").summary
    paths = [output / entry["clean"] for entry in copies["by_input"].values()]
    rows = {row["text"]: row for path in paths for row in rows_in(path, "csv")}
    assert rows.keys() == truths.keys()
    for text, row in rows.items():
        assert np.array_equal(row["samples"], truths[text].samples), text
    assert list(read_csv(paths[0])[0]) == ["path", "start", "end", "text", "duration", "speaker", "Age"]
    again = check(paths, output.with_name("again"))
    assert again.summary["errors"] == 0
    assert list(again.utterances.speaker.fillna("")) == list(report.utterances.speaker.fillna(""))
