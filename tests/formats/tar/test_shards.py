"""WebDataset and WeNet shards: their rows, their faults and their copies."""

import filecmp
import gzip
import io
import json
import os
import random
import tarfile
from collections import namedtuple
from pathlib import Path

import pytest
import soundfile
from builders import (
    STRICT,
    about_files,
    check,
    cli,
    encoded,
    errors,
    everything_in,
    message,
    noise,
    oracle,
    put,
    read_only,
    spoken,
)
from tars import as_bytes, packed, played, samples, shard, sound, unpacked

import corpuslint

pytestmark = pytest.mark.slow

DAMAGED = [("damaged-shard", "error")]
SAMPLE_BYTES = len(packed(samples([0]), ended=False))


def clean_shards(folder="out/clean"):
    return sorted(path for path in Path(folder).rglob("*") if path.name.endswith((".tar", "gz")))


@pytest.mark.parametrize("name", ["webdataset", "webdataset_mp3_json", "wenet_shards"])
def test_the_oracles_verdicts_and_a_copy_of_their_sound_samples(name):
    truth = oracle(name)
    before = everything_in(name)
    rows = check(name, profile=STRICT).utterances
    assert list(rows.id) == [row["id"] for row in truth]
    assert list(rows.kept) == [not row["faulty"] for row in truth]
    assert list(rows.samples[rows.kept]) == [int(row["samples"]) for row in truth if not row["faulty"]]
    kept = {row["id"] for row in truth if not row["faulty"]}
    originals = unpacked(*clean_shards(name))
    assert unpacked(*clean_shards()) == [each for each in originals if each[0].partition(".")[0] in kept]
    assert everything_in(name) == before
    again = check(f"out/clean/{name}", "again", profile=STRICT)
    assert (len(again.utterances), len(again.findings)) == (len(kept), 0)


@pytest.mark.parametrize("given", [["d"], ["d/train-{0..2}.tar"], ["d/*.tar"], ["d/train-_OP_0..2_CL_.tar"],
                                   ["d/train-2.tar", "d/train-0.tar", "d/train-1.tar"]])  # fmt: skip
def test_the_shards_of_a_series_are_one_input_however_they_are_named(given):
    for number in range(3):
        shard(f"d/train-{number}.tar", samples([number]))
    rows = read_only(given).utterances
    assert (list(rows.id), rows.manifest.nunique(), set(rows.split)) == (["u0", "u1", "u2"], 1, {"train"})
    assert [path.as_posix() for path in clean_shards()] == [f"out/clean/d/train-{n}.tar" for n in range(3)]


def test_splits_in_subfolders_have_roles():
    shard("d/train/0.tar", samples([0, 1]))
    shard("d/test/0.tar", samples([1]))
    report = check("d")
    assert report.utterances[["split", "id"]].values.tolist() == [
        ["test", "u1"],
        ["train", "u0"],
        ["train", "u1"],
    ]
    assert errors(report) == [[], [], ["leaked-audio"]]


@pytest.mark.parametrize("format", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT, tarfile.USTAR_FORMAT])
def test_long_names_in_each_dialect_of_tar(format):
    key = "é" * 40 + "/" + "b" * 90
    members = [(f"{key}.WAV", sound(0)), (f"{key}.TXT", "\ufeffyes\r\n"), ("c.wav", b""), ("c.txt", "no")]
    rows = check(shard("s.tar", members, format=format)).utterances
    assert rows[["id", "transcript", "kept"]].values.tolist() == [[key, "yes", True], ["c", "no", False]]
    assert unpacked("out/clean/s.tar") == as_bytes(members[:2])


@pytest.mark.parametrize("name", ["s.tar", "s.tar.gz"])
def test_a_packed_folder_is_read_whatever_its_order_and_copied_in_order(name):
    members = samples(range(4))
    folder = tarfile.TarInfo("x")
    folder.type = tarfile.DIRTYPE
    others = [("._u0.wav", b"\0\5\26\7"), ("README.txt", "about"), ("__meta__", "{}")]
    report = check(shard(name, [(folder, b""), *others, *members[1::2], *members[::2]]))
    assert (list(report.utterances.kept), about_files(report)) == (
        [True] * 4,
        [("manifest-dialect", "error")],
    )
    copy = unpacked(f"out/clean/{name}")
    assert sorted(copy) == sorted(as_bytes(others[1:] + members))
    assert [each[0][:2] for each in copy[2:]] == ["u0", "u0", "u1", "u1", "u2", "u2", "u3", "u3"]


def test_names_with_dots_are_paired_by_the_last():
    members = [
        (f"talk.{n}.{ending}", content)
        for n in range(2)
        for ending, content in (("wav", sound(n)), ("txt", "a"))
    ]
    assert list(read_only(shard("s.tar", members)).utterances.id) == ["talk.0", "talk.1"]


def test_a_sample_that_lacks_a_part_or_repeats_a_key():
    link = tarfile.TarInfo("l.wav")
    link.type, link.linkname = tarfile.SYMTYPE, "/etc/passwd"
    members = [
        *samples([0]), ("t.txt", "yes"), ("a.wav", sound(1)), ("u0.wav", sound(2)), ("u0.txt", "no"),
        (link, b""), ("l.txt", "yes"), ("e.wav", sound(3)), ("e.txt", b"caf\xe9"),
        ("j.wav", sound(4)), ("j.json", "{"), ("k.wav", sound(5)), ("k.json", '{"speaker": 1}'),
    ]  # fmt: skip
    assert errors(check(shard("s.tar", members))) == [
        [], ["missing-audio"], ["missing-transcript"], ["duplicate-id"], ["missing-audio"],
        ["invalid-encoding"], ["malformed-row"], ["missing-transcript"],
    ]  # fmt: skip
    assert unpacked("out/clean/s.tar") == as_bytes(samples([0]))


def test_flags_choose_among_members_and_keys():
    record = {"Text": "one", "meta": {"said": "two"}, "spk": 7, "words": [{"word": "x" * 9000}]}
    members = [("a.noisy.wav", sound(0)), ("a.clean.wav", sound(1, 24000)), ("a.json", json.dumps(record))]
    shard("s.tar", [*members, ("a.fr", "un")])
    for options, expected in (
        ({}, ["one", 16000, "7"]),
        ({"audio_column": "clean.wav", "text_column": "meta.said"}, ["two", 24000, "7"]),
        ({"text_column": "fr"}, ["un", 16000, "7"]),
    ):
        assert check("s.tar", **options).utterances[["transcript", "samples", "speaker"]].values.tolist() == [
            expected
        ]


def test_shards_without_any_transcript_are_refused_with_what_they_hold():
    shard("s.tar", [("a.wav", sound(0)), ("a.json", '{"caption": "x"}')])
    result = cli("check", "s.tar", "--depth", "manifest")
    assert result.returncode == 2
    assert "'caption'" in result.stderr and "--text-column" in result.stderr


@pytest.mark.parametrize(
    ("damage", "kept", "words"),
    [
        (lambda data: data[: 2 * SAMPLE_BYTES], [0, 1], "cut off after u1.txt"),
        (lambda data: data[: 2 * SAMPLE_BYTES + 100], [0, 1], "cut off after u1.txt"),
        (lambda data: data[: 2 * SAMPLE_BYTES + 5000], [0, 1], "cut off inside u2.wav"),
        (lambda data: data[:SAMPLE_BYTES] + b"?" + data[SAMPLE_BYTES + 1 :], [0, 2, 3], "a damaged header"),
        (lambda data: data[:SAMPLE_BYTES] + bytes(10240) + data[SAMPLE_BYTES:], [0, 1, 2, 3], "an end mark"),
        (lambda data: gzip.compress(data, 0)[: 2 * SAMPLE_BYTES + 20000], [0, 1], "gzip stream is cut off"),
        (lambda data: gzip.compress(data)[:-8] + bytes(8), [0, 1, 2, 3], "cannot be unpacked"),
        (lambda data: b"", [], "empty"),
        (lambda data: b"<html>" * 200, [], "not a tar"),
    ],
)
def test_a_damaged_shard_is_named_and_what_can_be_read_is_saved(damage, kept, words):
    put("d/s-0.tar", damage(packed(samples(range(4)))))
    shard("d/s-1.tar", samples([4]))
    report = check("d")
    assert about_files(report) == DAMAGED
    (finding,) = report.findings[report.findings.row.isna()].itertuples()
    assert finding.file == "d/s-0.tar" and words in finding.message
    assert unpacked(*clean_shards()) == as_bytes(samples([*kept, 4]))
    assert not len(check("out/clean/d", "again").findings)


def test_no_cut_or_changed_byte_goes_unnoticed_or_keeps_a_damaged_sample():
    members = [each for n in range(3) for each in ((f"u{n}.wav", sound(n, 300)), (f"u{n}.txt", "yes"))]
    data, chance = packed(members, ended=False), random.Random(0)
    headers = [at for at in range(0, len(data), 512) if data[at + 257 : at + 262] == b"ustar"]
    for number in range(60):
        at = chance.choice(headers) + chance.randrange(148)
        damaged = (
            data[: chance.randrange(len(data))]
            if number % 2
            else data[:at] + b"\xff" + data[at + 1 :] + bytes(1024)
        )
        put(f"d/{number}x/s.tar", damaged)
    report = read_only("d")
    assert report.findings.file[report.findings.rule == "damaged-shard"].nunique() == 60
    assert set(unpacked(*clean_shards())) <= set(as_bytes(members))


def test_a_gzip_bomb_is_left_unread():
    header = tarfile.TarInfo("b.wav")
    header.size = 1 << 40
    put("s.tar.gz", gzip.compress(packed(samples([0]), ended=False) + header.tobuf() + bytes(1 << 20)))
    report = check("s.tar.gz")
    assert list(report.utterances.kept) == [True, False]
    assert any("over 200 times its size" in each for each in report.findings.message)


def test_the_copy_has_untouched_shards_and_closes_gaps():
    shard("d/s-000.tar", samples([0], text=""))
    shard("d/s-001.tar", samples([1]))
    shard("d/s-003.tar", samples([2]) + samples([3], text=""))
    report = check("d/s-{000..003}.tar")
    assert about_files(report) == [("missing-shard", "error")]
    assert [path.name for path in clean_shards()] == ["s-000.tar", "s-001.tar"]
    assert filecmp.cmp("out/clean/d/s-000.tar", "d/s-001.tar")
    assert unpacked("out/clean/d/s-001.tar") == as_bytes(samples([2]))
    before = everything_in("d")
    check("d", fix=True, normalize=["upper"])
    assert everything_in("d") == before


@pytest.mark.parametrize("name", ["s.tar", "s.tgz"])
def test_fixes_are_made_inside_shards(name):
    record = {"text": "a  b", "sample_rate": 48000, "duration": 9, "more": [1, "é"]}
    members = [
        ("a.flac", sound(0, 48000, 48000, "FLAC")), ("a.json", json.dumps(record)), ("a.npy", b"\1\2"),
        ("b.flac", sound(1, format="FLAC")), ("b.txt", "c  d\n"), ("b.json", '{"x":   1}'),
    ]  # fmt: skip
    assert check(shard(name, members), profile=STRICT, fix=True).utterances.kept.all()
    copy = dict(unpacked(f"out/clean/{name}"))
    assert list(copy) == [each[0] for each in members]
    audio = soundfile.info(io.BytesIO(copy.pop("a.flac")))
    assert (audio.format, audio.samplerate, audio.frames) == ("FLAC", 16000, 16000)
    assert json.loads(copy.pop("a.json")) == record | {"text": "a b", "sample_rate": 16000, "duration": 1}
    assert copy == dict(as_bytes(members[2:])) | {"b.txt": b"c d\n"}


def test_a_members_name_is_never_a_path_to_write_to(tmp_path):
    keys = ["../../up", f"{tmp_path}/absolute"]
    members = [(f"{key}.{ending}", content) for n, key in enumerate(keys)
               for ending, content in (("wav", sound(n, 48000, 48000)), ("txt", "yes"))]  # fmt: skip
    shard("a/b/s.tar", members)
    for to in (None, "webdataset", "nemo"):
        assert check("a/b/s.tar", "a/b/out", profile=STRICT, fix=True, to=to).utterances.kept.all()
    assert not [path for path in tmp_path.rglob("*") if path.stem in ("up", "absolute")]


def test_a_full_disk_is_refused_before_any_shard_is_written(monkeypatch):
    shard("s.tar", samples([0]) + samples([1], text=""))
    monkeypatch.setattr("shutil.disk_usage", lambda _: namedtuple("Usage", "free")(1000))
    with pytest.raises(corpuslint.RunError, match="--no-clean"):
        check("s.tar")
    assert len(check("s.tar", no_clean=True).utterances) == 2
    assert not Path("out/clean").exists()


@pytest.mark.parametrize("ending", ["tar", "tar.gz"])
def test_only_a_changed_shard_is_decoded_again(ending):
    for number in range(2):
        shard(f"d/s-{number}.{ending}", samples([2 * number, 2 * number + 1]))

    def opened(**options):
        summary = check("d", **options).summary
        return summary["decoded"], summary["cached"]

    assert [opened(), opened()] == [(4, 0), (0, 4)]
    shard(f"d/s-1.{ending}", samples([5]))
    assert [opened(), opened(no_cache=True)] == [(1, 2), (3, 0)]
    assert list(check("d", depth="header").utterances.samples) == [16000] * 3


def test_a_member_that_crashes_the_decoder_costs_only_itself(sabotage, monkeypatch):
    fatal = sound(9, 12345)
    monkeypatch.setenv("CRASH_AT_SIZE", str(len(fatal)))
    report = check(shard("s.tar.gz", [*samples([0]), ("x.wav", fatal), ("x.txt", "no"), *samples([1])]))
    assert (errors(report), about_files(report)) == ([[], ["unreadable-audio"], []], [])
    assert "crashes" in message(report, "unreadable-audio")


def test_a_lone_large_shard_is_shared_among_the_workers_with_the_same_result(monkeypatch):
    shard("s.tar", samples(range(5)))
    in_one_pass = check("s.tar").utterances
    monkeypatch.setattr("corpuslint.measure.tar_index._WORTH_SHARING_BYTES", 1000)
    assert check("s.tar", "shared", workers=2).utterances.equals(in_one_pass)


@pytest.mark.parametrize("name", ["s.tar", "s.tar.gz"])
def test_audio_inside_a_shard_is_shown_and_played(name):
    report = check(
        shard(name, samples([0]) + samples([1], text="yes " * 99 + "no")), no_html=False, profile=STRICT
    )
    assert "data:audio/" in Path("out/report.html").read_text("utf-8")
    assert list(played(report, "u1")) == list(noise(16000, 1))


def test_a_wenet_list_with_absent_repeated_and_distant_shards():
    shard("far/shards_000000000.tar", samples([0]))
    shard("far/shards_000000002.tar", samples([1]) + samples([2], text=""))
    lines = [os.path.abspath(f"far/shards_00000000{n}.tar") for n in (0, 1, 2, 0)]
    report = check(put("data/train/data.list", "\r\n".join(lines) + "\r\n\r\n"))
    assert sorted(about_files(report)) == [("manifest-dialect", "warning"), ("missing-shard", "error")]
    assert unpacked(*Path("out/clean/data.list").read_text().splitlines()) == as_bytes(samples([0, 1]))


def test_urls_in_a_wenet_list_need_permission():
    with pytest.raises(corpuslint.UsageError, match="--allow-remote"):
        check(put("data.list", "http://127.0.0.1:9/shards_0.tar\n"))


def test_converting_gives_each_row_a_key_of_its_own():
    for folder in "ab":
        spoken(f"{folder}/x.1.csv", [f"in {folder}"])
    put("m.csv", "path,text,split\na/x.10.wav,one,train\nb/x.10.wav,two,train\n")
    report = check("m.csv", to="webdataset")
    copy = unpacked(*clean_shards())
    assert [name.count(".") for name, _ in copy] == [1] * 6 and len(dict(copy)) == 6
    assert [content for name, content in copy if not name.endswith("json")] == [
        Path("a/x.10.wav").read_bytes(), b"one", Path("b/x.10.wav").read_bytes(), b"two",
    ]  # fmt: skip
    again = check(Path("out", report.summary["by_input"]["m.csv"]["train_on"]), "again")
    assert list(again.utterances.audio_hash) == list(report.utterances.audio_hash)


def test_wenet_takes_only_its_seven_extensions_for_audio():
    members = [
        member
        for at, (extension, format) in enumerate([("wav", "WAV"), ("WAV", "WAV"), ("aiff", "AIFF")])
        for member in [(f"{at}.{extension}", encoded(noise(seed=at), format=format)), (f"{at}.txt", "a")]
    ]
    path = shard("s.tar", members)
    assert errors(check(path, profile="wenet")) == [[], ["wrong-audio-format"], ["wrong-audio-format"]]
    assert check(path, profile="wenet", fix=True).utterances.kept.all()
    assert errors(check("out/clean/s.tar", "again", profile="wenet")) == [[], [], []]
