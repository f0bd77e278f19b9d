"""Stores beside each other, and beside a report: no copy gets in the way of another, or of an input."""

import os
from pathlib import Path

import pytest
from builders import STRICT, about_files, check, clip, everything_in, jsonl, put, read_only
from datasets_built import shard as table_file
from datasets_built import utterances
from tars import samples, shard, sound, unpacked

pytestmark = pytest.mark.slow


def tar_of(path, numbers, empty=()):
    shard(f"{path}.tar", [each for n in numbers for each in samples([n], "" if n in empty else "yes")])


def parquet_of(path, numbers, empty=()):
    table_file(f"{path}.parquet", utterances(numbers, empty))


def ids_in_copies(report):
    """As a check of each input's copy alone finds them."""
    copies = (
        Path("out", entry["train_on"] or entry["clean"]) for entry in report.summary["by_input"].values()
    )
    return [list(read_only(copy, output="again").utterances.id) for copy in copies]


@pytest.mark.parametrize(("one", "other"), [(tar_of, tar_of), (parquet_of, parquet_of), (tar_of, parquet_of)])
def test_folders_of_one_name_get_copies_of_their_own(one, other):
    for number in range(2):
        one(f"in/en/data/000{number}", [number])
    for number in range(3):
        other(f"in/de/data/000{number}", [10 + number, 20 + number], empty=[20 + number])
    before = everything_in("in")
    report = read_only(["in/en/data", "in/de/data"])
    assert ids_in_copies(report) == [["u0", "u1"], ["u10", "u11", "u12"]]
    assert sorted(os.listdir("out/clean")) == ["de", "en"]
    assert everything_in("in") == before


@pytest.mark.parametrize("form", [tar_of, parquet_of])
@pytest.mark.parametrize("total", ["", "-of-4"])
def test_one_series_may_be_split_between_the_roles(form, total):
    for number in range(4):
        form(f"d/s-{number}{total}", [number])
    report = read_only([], train=["d/s-[023]*"], held_out=["d/s-{1,1}*"])
    assert ids_in_copies(report) == [["u0", "u2", "u3"], ["u1"]]
    report = read_only([], train=["d/s-[02]*"], held_out=["d/s-[13]*"])
    assert ids_in_copies(report) == [["u0", "u2"], ["u1", "u3"]]


def test_two_tarred_manifests_each_keep_their_shards():
    for number, name in enumerate(("train", "dev")):
        shard(f"{name}/audio_0.tar", [(f"u{number}.wav", sound(number))])
        record = {"audio_filepath": f"u{number}.wav", "duration": 1, "text": "yes", "shard_id": 0}
        jsonl(f"{name}/{name}.json", [record])
    assert ids_in_copies(read_only(["train/train.json", "dev/dev.json"])) == [["u0"], ["u1"]]


@pytest.mark.parametrize("form", [tar_of, parquet_of])
@pytest.mark.parametrize("output", ["d/lint", "d"])
def test_a_report_inside_the_corpus_is_no_part_of_it(form, output):
    form("d/other/s-0", [0])
    form("d/other/utterances", [1])
    for _ in range(2):
        assert sorted(read_only("d", output=output).utterances.id) == ["u0", "u1"]


def test_what_a_folder_holds_beside_its_shards_is_not_passed_over_in_silence():
    tar_of("d/s-0", [0])
    shard("d/s-1.tar", [("a.npy", b"1"), ("b.npy", b"2")])
    shard("d/s-2.tar", [("c.npy", b"1"), ("c.json", "{}"), ("license.wav", sound(1)), ("license.txt", "")])
    clip("d/sample.wav"), put("d/sample.txt", "yes"), parquet_of("d/hf/train", [5])
    assert "d/s-0.tar and 2 more such files went unchecked" in " ".join(check("d").summary["notes"])
    Path("d/hf/train.parquet").unlink()
    report = check("d")
    assert report.utterances[["id", "kept"]].values.tolist() == [
        ["u0", True],
        ["c", False],
        ["license", False],
    ]
    assert about_files(report) == [("empty-manifest", "warning")]


def test_a_converted_member_never_takes_the_name_of_another():
    members = [("a.aiff", sound(0, 48000, 48000, "AIFF")), ("a.wav", sound(1)), ("a.txt", "yes")]
    assert check(shard("s.tar", members), profile=STRICT, fix=True).utterances.kept.all()
    assert [name for name, _ in unpacked("out/clean/s.tar")] == ["a.aiff", "a.wav", "a.txt"]


def test_clips_that_differ_only_in_extension_keep_their_own_texts():
    for seed, ending in enumerate(("wav", "flac")):
        clip(f"d/c.{ending}", seed=seed), put(f"d/c.{ending}.txt", f"in {ending}")
    rows = check("d").utterances
    assert rows[["id", "transcript", "kept"]].values.tolist() == [
        ["c.flac", "in flac", True],
        ["c.wav", "in wav", True],
    ]
    assert sorted(os.listdir("out/clean/d")) == sorted(os.listdir("d"))
