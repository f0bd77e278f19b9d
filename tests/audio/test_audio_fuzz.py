"""Whatever the damage, the parsers give findings. CORPUSLINT_FUZZ multiplies the number of cases."""

import os
import random
import struct
from pathlib import Path

import fuzzing
import pytest
from builders import check, clip, data_dir, encoded, errors, manifest, message, noise, put
from kaldi_validator import is_valid
from odd_audio import sound_files

pytestmark = pytest.mark.slow

SCALE = int(os.environ.get("CORPUSLINT_FUZZ", "1"))
SEEDS = range(SCALE)


def assert_all_are_accounted_for(report, count):
    rows = report.utterances
    assert len(rows) == count
    assert [bool(rules) for rules in errors(report)] == list(~rows.kept)
    assert 0 < rows.kept.sum() < count
    assert not report.findings.message.str.contains("the decoder (?:crashes|stalls) on it").any()


@pytest.mark.parametrize("seed", SEEDS)
def test_containers(seed):
    chance, whole = random.Random(seed), list(sound_files().values())
    names = [put(f"{n}.wav", fuzzing.corrupted(chance.choice(whole), chance)) for n in range(200)]
    report = check(manifest("m.csv", [(name, "a") for name in names]), unsafe_fixes=True, ignore="corpus")
    assert_all_are_accounted_for(report, len(names))
    assert check("out/clean/m.csv", "again", ignore="corpus").utterances.kept.all()


@pytest.mark.parametrize("seed", SEEDS)
def test_commands_and_matrices(seed):
    chance, ids = random.Random(seed), [f"u{n:03}" for n in range(400)]
    clip("a.wav"), clip("a.flac"), put("a.sph", encoded(noise(), format="NIST"))
    commands = data_dir("c", {id: fuzzing.command(chance) for id in ids})
    assert_all_are_accounted_for(check(commands, unsafe_fixes=True, ignore="corpus"), len(ids))
    assert is_valid("out/clean/c")

    matrices = {id: put(f"m/{id}", fuzzing.corrupted(chance.choice(fuzzing.MATRICES), chance)) for id in ids}
    ranges = ("", "", "[0:1]", "[:,0:1]", "[1:0]", "[0:999999999999999]")
    entries = {id: f"{path}:0{chance.choice(ranges)}" for id, path in matrices.items()}
    features = data_dir("f", dict.fromkeys(ids), wav_scp=None, feats_scp=entries)
    assert_all_are_accounted_for(check(features, "out2", no_wav=True, select="kaldi"), len(ids))


@pytest.mark.parametrize("seed", SEEDS)
def test_kaldi_tables(seed):
    chance, folders = random.Random(seed), [f"d{n}" for n in range(12)]
    clip("a.wav")
    for name, data in fuzzing.ARCHIVES.items():
        put(name, data)
    for folder in folders:
        for name, data in fuzzing.tables(chance).items():
            put(Path(folder, name), data)
    check(folders, fix=bool(seed % 2), ignore="corpus")
    written = [path.parent for path in Path("out/clean").glob("*/text") if path.with_name("wav.scp").exists()]
    assert written
    assert [folder for folder in written if not is_valid(folder)] == []


def test_what_longer_runs_found():
    put("fast.wav", encoded(noise(), 1_523_328))  # so fast that a band of its spectrum had no bins
    put("m", b"\0BCM3 " + struct.pack("<ffii", 0, 1, 2**31 - 1, 0))
    audio = {"a": "fast.wav", "b": f"cat '{'a' * 900_000}' |"}  # splitting that word took quadratic time
    report = check(data_dir("d", audio, feats_scp={"a": "m:0", "b": "m:0"}), profile="generic")
    assert report.utterances.bandwidth_hz[0] == 1_523_328 / 2
    assert "unchecked-audio" in report.utterances.rules[1]
    assert "no columns" in message(report, "unreadable-features")
