"""NeMo's tarred datasets, whose manifest and shards must agree."""

import filecmp
import io
import json
from pathlib import Path

import pytest
import soundfile
import yaml
from builders import STRICT, about_files, check, errors, everything_in, jsonl, oracle, put, read_only
from tars import shard, sound, unpacked

import corpuslint

pytestmark = pytest.mark.slow

MANIFEST = "tarred_audio_manifest.json"


def record(name, shard_id, **more):
    return {"audio_filepath": name, "duration": 1.0, "text": "yes", "shard_id": shard_id} | more


def records_in(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def by_shard(folder):
    """The copy's members, once it is sure that its manifest names exactly those."""
    shards = [unpacked(path) for path in sorted(Path(folder).glob("audio_*.tar"))]
    listed = [(row["shard_id"], row["audio_filepath"]) for row in records_in(Path(folder, MANIFEST))]
    assert listed == [(number, name) for number, members in enumerate(shards) for name, _ in members]
    return shards


@pytest.mark.parametrize(
    ("given", "copy"), [("nemo_tarred", "out/clean/nemo_tarred"), (f"nemo_tarred/{MANIFEST}", "out/clean")]
)
def test_the_oracles_verdicts_and_a_copy_with_even_shards(given, copy):
    truth = oracle("nemo_tarred")
    before, stored = everything_in("nemo_tarred"), dict(unpacked(*Path("nemo_tarred").glob("*.tar")))
    rows = check(given, profile=STRICT).utterances
    assert rows[["id", "kept"]].values.tolist() == [[row["id"], not row["faulty"]] for row in truth]
    names = [f"{row['id']}.wav" for row in truth if not row["faulty"]]
    assert by_shard(copy) == [[(name, stored[name])] for name in names]
    parts = [row for n in range(4) for row in records_in(f"{copy}/sharded_manifests/manifest_{n}.json")]
    assert parts == records_in(f"{copy}/{MANIFEST}")
    stated = yaml.safe_load(Path("nemo_tarred/metadata.yaml").read_text())
    assert yaml.safe_load(Path(copy, "metadata.yaml").read_text()) == stated | {"num_samples_per_shard": 1}
    assert everything_in("nemo_tarred") == before
    assert not len(check(copy, "again", profile=STRICT).findings)


def test_a_sound_dataset_keeps_its_shards():
    for number in range(2):
        shard(f"d/audio_{number}.tar", [(f"{number}.wav", sound(number))])
    jsonl(f"d/{MANIFEST}", [record("0.wav", 0), record("1.wav", 1)])
    check("d")
    assert all(filecmp.cmp(f"d/audio_{n}.tar", f"out/clean/d/audio_{n}.tar") for n in range(2))
    assert Path(f"out/clean/d/{MANIFEST}").read_bytes() == Path(f"d/{MANIFEST}").read_bytes()


def test_a_manifest_and_shards_that_disagree():
    shard("d/audio_0.tar", [("a.wav", sound(0)), ("extra.wav", sound(1)), ("b.wav", sound(2))])
    put("d/audio_1.tar", shard("whole", [("c.wav", sound(3)), ("d.wav", sound(4))]).read_bytes()[:40000])
    rows = [("a.wav", 0), ("b.wav", 0), ("gone.wav", 0), ("c.wav", 1), ("d.wav", 1), ("e.wav", 2)]
    put(f"d/{MANIFEST}", jsonl("m", [record(*row) for row in rows]).read_text() + "{\n")
    put("d/metadata.yaml", "dataset_config:\n  num_shards: 9\n")
    report = check("d")
    assert errors(report) == [
        [],
        [],
        ["missing-audio"],
        [],
        ["damaged-shard"],
        ["missing-audio"],
        ["malformed-row"],
    ]
    assert sorted(about_files(report)) == [
        ("damaged-shard", "error"), ("missing-shard", "error"), ("stale-metadata", "error"),
        ("unlisted-audio", "warning"),
    ]  # fmt: skip
    assert by_shard("out/clean/d") == [[("a.wav", sound(0))], [("b.wav", sound(2))], [("c.wav", sound(3))]]
    assert not len(check("out/clean/d", "again").findings)


def test_spans_of_one_member_stay_together_through_a_fix():
    shard("d/audio_0.tar", [("a.mp3", sound(0, 96000, 48000)), ("b.wav", sound(1))])
    spans = [record("a.mp3", 0, offset=0), record("a-sub1.mp3", 0, offset=1, text="no  no", lang="en")]
    jsonl(f"d/{MANIFEST}", [*spans, record("b.wav", 0)])
    rows = check("d", profile=STRICT, fix=True).utterances
    assert rows[["id", "samples", "kept"]].values.tolist() == [
        [id, 16000, True] for id in ("a", "a-sub1", "b")
    ]
    assert records_in(f"out/clean/d/{MANIFEST}")[1] == spans[1] | {
        "audio_filepath": "a-sub1.wav",
        "text": "no no",
    }
    (name, converted), untouched = unpacked("out/clean/d/audio_0.tar")
    assert (name, soundfile.info(io.BytesIO(converted)).frames, untouched) == (
        "a.wav",
        32000,
        ("b.wav", sound(1)),
    )


def test_buckets_are_inputs_of_one_copy():
    for number in (1, 2):
        shard(f"d/bucket{number}/audio_0.tar", [("a.wav", sound(number))])
        jsonl(f"d/bucket{number}/{MANIFEST}", [record("a.wav", 0)])
    assert check("d").utterances.kept.sum() == 2
    assert [by_shard(f"out/clean/d/bucket{n}") for n in (1, 2)] == [[[("a.wav", sound(n))]] for n in (1, 2)]


@pytest.mark.parametrize("part", ["audio_{0..3}.tar", "sharded_manifests/manifest_0.json"])
def test_a_part_of_a_dataset_names_the_whole(part):
    oracle("nemo_tarred")
    with pytest.raises(corpuslint.UsageError, match=r"Name nemo_tarred(\.|/tarred_audio_manifest)"):
        read_only(f"nemo_tarred/{part}")


def test_a_row_that_would_get_the_audio_of_a_namesake_is_dropped():
    shard("d/audio_0.tar", [("a.wav", sound(1)), ("a.flac", sound(2, format="FLAC"))])
    records = [
        {"audio_filepath": name, "duration": 1, "text": text, "shard_id": 0}
        for name, text in (("a.wav", "yes"), ("a.flac", "no"))
    ]
    jsonl("d/tarred_audio_manifest.json", records)
    assert errors(check("d")) == [[], ["duplicate-id"]]
