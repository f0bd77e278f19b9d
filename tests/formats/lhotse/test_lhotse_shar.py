"""Lhotse Shar folders. The real Lhotse loads their copies in tests/consumers."""

import filecmp
import io
import json
import os
import shutil
import tarfile
from pathlib import Path

import pytest
from builders import ORACLES, STRICT, about_files, check, errors, everything_in, put, read_csv, read_only
from lhotse_records import RULES, cut, loaded, recording, saved

from corpuslint import UsageError

pytestmark = pytest.mark.slow


def members_in(path):
    with tarfile.open(path) as tar:
        return [(each.name, tar.extractfile(each).read()) for each in tar]


def packed(path, members):
    with tarfile.open(put(path, b""), "w") as tar:
        for name, content in members:
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))


def shar(folder, *shards, empty=()):
    """Each shard is a string of one-letter ids. Besides audio, it has one field in a tar and one in lines."""
    for number, names in enumerate(shards):
        cuts, audio, features = [], [], []
        for name in names:
            stored = recording(f"{name}.flac", sources=[{"type": "shar", "channels": [0], "source": ""}])
            cuts.append(cut(name, stored, "" if name in empty else f"say {name}"))
            audio += [(f"{name}.flac", Path(f"{name}.flac").read_bytes())]
            audio += [(f"{name}.json", json.dumps(stored).encode())]
            features += [(f"{name}.npy", name.encode()), (f"{name}.json", b"{}")]
        saved(f"{folder}/cuts.{number:06d}.jsonl.gz", cuts)
        saved(f"{folder}/mood.{number:06d}.jsonl.gz", [{"cut_id": name, "mood": name * 2} for name in names])
        packed(f"{folder}/recording.{number:06d}.tar", audio)
        packed(f"{folder}/features.{number:06d}.tar", features)
    return folder


def ids_in(folder):
    """By shard, provided that all its files agree."""
    shards = []
    for number in range(len(os.listdir(folder)) // 4):
        ids = [each["id"] for each in loaded(f"{folder}/cuts.{number:06d}.jsonl.gz")]
        assert [each["cut_id"] for each in loaded(f"{folder}/mood.{number:06d}.jsonl.gz")] == ids
        for field, ending in (("recording", "flac"), ("features", "npy")):
            names = [name for name, _ in members_in(f"{folder}/{field}.{number:06d}.tar")]
            assert names == [f"{name}.{each}" for name in ids for each in (ending, "json")]
        shards.append("".join(ids))
    return shards


def test_what_lhotse_wrote():
    truth = read_csv(ORACLES / "stores/lhotse_shar/truth.csv")
    before = everything_in(shutil.copytree(ORACLES / "stores/lhotse_shar/shar", "shar"))
    report = check("shar", profile=STRICT)
    rows = report.utterances
    assert list(zip(rows.id, rows.transcript, strict=True)) == [(row["id"], row["text"]) for row in truth]
    assert errors(report) == [[RULES[row["faulty"]]] if row["faulty"] else [] for row in truth]
    assert list(rows.samples[rows.kept]) == [int(row["samples"]) for row in truth if not row["faulty"]]
    assert not about_files(report)
    assert members_in("out/clean/shar/recording.000001.tar") == members_in("shar/recording.000001.tar")[4:6]
    fixed = check("shar", profile=STRICT, unsafe_fixes=True).utterances
    again = check("out/clean/shar", "again", profile=STRICT)
    assert again.findings.severity.ne("error").all() and fixed.kept.sum() == 5
    assert list(again.utterances.samples) == list(fixed.samples[fixed.kept])
    assert everything_in("shar") == before


def test_all_fields_are_filtered_in_step_and_no_shard_is_left_empty():
    read_only(shar("s", "abc", "d", "ef", empty="bd"))
    assert ids_in("out/clean/s") == ["ac", "ef"]
    assert filecmp.cmp("out/clean/s/recording.000001.tar", "s/recording.000002.tar")


def test_only_the_cuts_were_filtered():
    shar("s", "abc")
    saved("s/cuts.000000.jsonl.gz", loaded("s/cuts.000000.jsonl.gz")[1:])
    report = read_only("s")
    assert (
        sorted(about_files(report))
        == [("manifest-dialect", "error")] * 3 + [("unlisted-audio", "warning")] * 3
    )
    assert ids_in("out/clean/s") == ["bc"]


def test_a_tar_that_lacks_a_cut_or_has_them_in_another_order():
    audio = members_in(f"{shar('s', 'abcd')}/recording.000000.tar")
    packed("s/recording.000000.tar", [*audio[4:6], *audio[:2], audio[6]])
    report = read_only("s")
    assert errors(report) == [[], ["missing-audio"], [], ["malformed-row"]]
    assert about_files(report) == [("manifest-dialect", "error")]
    assert ids_in("out/clean/s") == ["ac"]


def test_damaged_and_missing_files():
    shar("s", "abc", "d", "e", "f", "g")
    with tarfile.open("s/recording.000000.tar") as tar:
        os.truncate("s/recording.000000.tar", tar.getmember("b.flac").offset_data + 100)
    os.remove("s/recording.000001.tar"), os.remove("s/cuts.000002.jsonl.gz")
    put("s/cuts.000003.jsonl.gz", b"\1\2\3" * 99)
    report = read_only("s")
    assert errors(report) == [[], ["damaged-shard"], ["missing-audio"], ["missing-audio"], []]
    assert sorted(rule for rule, _ in about_files(report)) == ["damaged-shard"] * 2 + ["missing-shard"] * 2
    assert ids_in("out/clean/s") == ["a", "g"]


def test_a_lost_tar_is_not_put_down_to_a_wrong_root():
    os.remove(f"{shar('s', 'a', 'bcd')}/recording.000001.tar")
    assert "--audio-root" not in str(read_only("s").summary["alerts"])


def test_what_may_be_named():
    shar("top/train", "ab", "c", "d"), shar("top/dev", "e")
    assert [each["role"] for each in read_only("top").summary["by_input"].values()] == ["held-out", "train"]
    assert ids_in("out/clean/top/dev") == ["e"]
    assert list(read_only("top/train/cuts.{000001..000002}.jsonl.gz").utterances.id) == ["c", "d"]
    assert len(os.listdir("out/clean/train")) == 8
    with pytest.raises(UsageError, match="Name its folder"):
        read_only("top/train/recording.*.tar")
    assert errors(read_only(shutil.copy("top/dev/cuts.000000.jsonl.gz", "."))) == [["missing-audio"]]


def test_features_alone_are_unchecked():
    os.remove(f"{shar('s', 'a')}/recording.000000.tar")
    report = check("s", depth="header")
    assert list(report.findings.rule) == ["unchecked-audio"] and report.utterances.kept.all()


def test_shards_convert_to_plain_cuts():
    first = check(shar("s", "ab"), to="lhotse").utterances
    again = check("out/clean/s.jsonl.gz", "again").utterances
    assert again[["id", "transcript", "audio_hash"]].equals(first[["id", "transcript", "audio_hash"]])
