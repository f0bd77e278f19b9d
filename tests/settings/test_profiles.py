"""Profiles against what the real trainers were measured to do."""

import json
import struct

import numpy as np
import pytest
from builders import (
    ORACLES,
    check,
    chunk,
    cli,
    clip,
    encoded,
    errors,
    fmt,
    manifest,
    noise,
    put,
    read_csv,
    riff,
    rules_by_row,
)

from corpuslint import UsageError
from corpuslint.settings.builtin import profile_names
from corpuslint.settings.profile import load_profile

pytestmark = pytest.mark.slow

FRAMES = read_csv(ORACLES / "frames.csv")


@pytest.mark.parametrize("name", sorted({row["profile"] for row in FRAMES}))
def test_frames_match_the_trainer(name):
    geometry = load_profile(name).geometry
    for row in (row for row in FRAMES if row["profile"] == name):
        assert geometry.frames(np.array([float(row["num_samples"])]), int(row["sample_rate"]))[0] == int(
            row["frames"]
        ), row


@pytest.mark.parametrize(("name", "rate"), [("deepspeech", 16000), ("deepspeech", 8000), ("kaldi", 22050)])
def test_frames_reach_the_report(name, rate):
    rows = [row for row in FRAMES if (row["profile"], int(row["sample_rate"])) == (name, rate)]
    files = [
        (clip(f"{index}.wav", int(row["num_samples"]), rate=rate), "a") for index, row in enumerate(rows)
    ]
    report = check(manifest("m.csv", files), profile=name, sample_rate=rate)
    assert list(report.utterances.frames) == [int(row["frames"]) for row in rows]


def test_ctc_verdicts_match_the_real_losses():
    rows = read_csv(ORACLES / "ctc.csv")
    files = []
    for index, row in enumerate(rows):
        frames = int(row["frames"])
        text = "".join("abcdefghijklmnopqrstuvwxyz'"[int(label) - 1] for label in row["labels"].split())
        files.append((clip(f"{index}.wav", 512 + 320 * (frames - 1) if frames else 511), text))
    report = check(manifest("m.csv", files), alphabet="en")
    assert list(report.utterances.kept) == [row["tensorflow"] == "finite" for row in rows]
    assert ["ctc-infeasible" in found for found in errors(report)] == [
        bool(row["labels"]) and row["torch"] != "finite" for row in rows
    ]


S = noise()
DATA, WAV = chunk(b"data", S.tobytes()), encoded(S)
# Whether DeepSpeech, Coqui, Kaldi and NeMo can use the whole of it.
LOADS = {
    "rate.wav": (encoded(S, 22050), "-+-+"),
    "stereo.wav": (encoded(noise(channels=2)), "-++-"),
    "u8.wav": (encoded(S, subtype="PCM_U8"), "---+"),
    "s24.wav": (encoded(S, subtype="PCM_24"), "---+"),
    "s24.flac": (encoded(S, format="FLAC", subtype="PCM_24"), "---+"),
    "s32.wav": (encoded(S, subtype="PCM_32"), "++-+"),
    "float.wav": (encoded(S / 32768, subtype="FLOAT"), "---+"),
    "mulaw.wav": (encoded(S, subtype="ULAW"), "---+"),
    "rf64.wav": (encoded(S, format="RF64"), "---+"),
    "a.sph": (encoded(S, format="NIST"), "---+"),
    "extensible.wav": (encoded(S, format="WAVEX"), "--++"),
    "rifx.wav": (encoded(S, endian="BIG"), "--++"),
    "a.flac": (encoded(S, format="FLAC"), "-+-+"),
    "a.ogg": (encoded(S, format="OGG"), "-+-+"),
    "flac.wav": (encoded(S, format="FLAC"), "---+"),
    "a.mp3": (encoded(S, format="MP3"), "---+"),
    "no_extension": (WAV, "--++"),
    "cut.wav": (WAV[:9000], "----"),
    "cut_in_sample.wav": (WAV[:9001], "----"),
    "no_samples.wav": (riff(fmt(), chunk(b"data", b"")), "----"),
    "size_0.wav": (riff(fmt(), b"data\0\0\0\0" + S.tobytes()), "--+-"),
    "size_max.wav": (riff(fmt(), b"data\xff\xff\xff\xff" + S.tobytes(), size=0xFFFFFFFF), "++++"),
    "size_sox.wav": (
        riff(fmt(), b"data" + struct.pack("<I", 0x7FFFF000) + S.tobytes(), size=0x7FFFF024),
        "++++",
    ),
    "riff_small.wav": (riff(fmt(), DATA, size=9000), "--++"),
    "riff_0.wav": (riff(fmt(), DATA, size=0), "--++"),
    "byte_rate.wav": (riff(fmt(byte_rate=1), DATA), "++-+"),
    "odd_padded.wav": (riff(fmt(), chunk(b"LIST", b"abc"), DATA), "++-+"),
    "odd_unpadded.wav": (riff(fmt(), chunk(b"LIST", b"abc", pad=False), DATA), "--+-"),
    "junk.WAV": (riff(chunk(b"JUNK", b"ab"), fmt(extra=b"\0\0"), chunk(b"LIST", b"abcd"), DATA), "++++"),
    "empty.wav": (b"", "----"),
    "data_first.wav": (riff(DATA, fmt()), "----"),
}


@pytest.mark.parametrize(
    ("column", "name"), list(enumerate(["deepspeech", "coqui", "kaldi", "nemo-conformer"]))
)
def test_what_each_trainer_loads(column, name):
    files = [(put(file, data), "a") for file, (data, _) in LOADS.items()]
    report = check(manifest("m.csv", files), profile=name)
    assert dict(zip(LOADS, map(len, errors(report)), strict=True)) == {
        file: int(loads[column] == "-") for file, (_, loads) in LOADS.items()
    }


def test_frames_are_counted_after_resampling_only_where_the_trainer_resamples():
    manifest("m.csv", [(clip("a.wav", 48000, rate=48000), "a"), (clip("b.wav", 8000, rate=8000), "ab" * 15)])
    deepspeech = check("m.csv")
    assert list(deepspeech.utterances.frames) == [149, 24]
    assert errors(deepspeech) == [["wrong-sample-rate"]] * 2  # one cause, one error
    assert errors(check("m.csv", ignore="wrong-sample-rate")) == [[], ["ctc-infeasible"]]
    assert list(check("m.csv", profile="coqui").utterances.frames) == [49, 49]


def test_speed_shortens_training_rows_only():
    for name in ("train", "dev"):
        manifest(f"{name}.csv", [(clip(f"{name}.wav"), "ab" * 24)])
    report = check(["train.csv", "dev.csv"], speed=1.1)
    assert list(report.utterances.frames) == [1 + (round(16000 / 1.1) - 512) // 320, 49]
    assert errors(report) == [["ctc-infeasible"], []]


def test_limits_drop_training_rows_and_only_warn_on_held_out_ones():
    for name in ("train", "test"):
        manifest(
            f"{name}.csv",
            [(clip(f"{name}{count}.wav", count), name) for count in (15999, 16000, 32000, 32001)],
        )
    report = check(["train.csv", "test.csv"], min_duration=1, max_duration=2)
    assert rules_by_row(report) == [["too-short"], [], [], ["too-long"]] * 2
    assert list(report.utterances.kept) == [False, True, True, False] + [True] * 4


@pytest.mark.parametrize(
    ("name", "counts", "rule", "severity"),
    [
        ("wav2vec2", (3280, 3279), "too-short", "error"),
        ("nemo-transducer", (320, 319), "too-short", "error"),
        ("omnilingual", (32_000, 31_999), "too-short", "warning"),
        ("whisper", (480_000, 480_001), "too-long", "error"),
        ("kaldi-chain", (400 + 149 * 160, 399 + 149 * 160), "too-short", "warning"),
    ],
)
def test_a_trainers_own_limits(name, counts, rule, severity):
    report = check(manifest("m.csv", [(clip(f"{count}.wav", count), "ok") for count in counts]), profile=name)
    assert rules_by_row(report, severity) == [[], [rule]]


def test_a_profile_extends_another():
    put(
        "mine.toml",
        'extends = "wav2vec2"\n[frames]\nsubsampling = [{ stride = 4 }]\n[severity]\nctc-infeasible ='
        ' "warning"',
    )
    report = check(manifest("m.csv", [(clip("a.wav"), "ab" * 7)]), profile="mine.toml")
    assert report.utterances.frames[0] == 13  # 49 frames, by 4, rounded up
    assert rules_by_row(report, "warning") == [["ctc-infeasible"]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('extends = "kaldi"\n[frames]\nhop_msec = 10', "'frames.hop_msec'. Did you mean 'frames.hop_ms'"),
        (
            'extends = "kaldi"\n[frames]\nsubsampling = [{ stride = 0 }]',
            r"'frames.subsampling\[0\].stride' must be",
        ),
        ('extends = "kaldi"\naudio = 3', "'audio' must be a table"),
        ('extends = "kaldi"\n[severity]\ntoo-shrt = "error"', "'severity.too-shrt'"),
        ('extends = "kaldy"', "'extends' names no profile"),
        ('extends = "bad.toml"', "circle"),
        ("[audio]\nsample_rate = 8000", "'frames.hop_ms' is missing"),
        ("[audio", "not valid TOML"),
    ],
)
def test_a_faulty_profile_names_the_key(text, words):
    with pytest.raises(UsageError, match=words):
        check(manifest("m.csv", []), profile=put("bad.toml", text))


def test_a_model_folder_gives_geometry_rate_and_labels():
    kernels, strides = [10, 3, 3, 3, 3, 2, 2], [5, 2, 2, 2, 2, 2, 3]
    put(
        "model/config.json",
        json.dumps(
            {"conv_kernel": kernels, "conv_stride": strides, "add_adapter": True, "num_adapter_layers": 1}
        ),
    )
    put("model/preprocessor_config.json", '{"sampling_rate": 8000}')
    put("model/vocab.json", '{"<pad>": 0, "<unk>": 1, "|": 2, "a": 3}')
    report = check(
        manifest("m.csv", [(clip("a.wav", 12345, rate=8000), "a a"), (clip("b.wav", rate=8000), "b")]),
        profile="model",
    )
    frames = 12345
    for kernel, stride in [*zip(kernels, strides, strict=True), (1, 2)]:
        frames = (frames - kernel) // stride + 1
    assert report.utterances.frames[0] == frames
    assert errors(report) == [[], ["out-of-alphabet"]]


def test_each_run_asks_the_hub_once_about_a_model(monkeypatch):
    hub, asked = pytest.importorskip("huggingface_hub"), []
    monkeypatch.setattr(hub, "snapshot_download", lambda name, **_: asked.append(name) or "model")
    put("model/config.json", '{"conv_kernel": [10], "conv_stride": [5]}')
    put("model/vocab.json", '{"<pad>": 0, "<unk>": 1, "|": 2, "a": 3}')
    for runs in (1, 2):
        report = check(manifest("m.csv", [(clip("a.wav"), "b")]), profile="owner/name")
        assert (asked, errors(report)) == (["owner/name"] * runs, [["out-of-alphabet"]])


@pytest.mark.parametrize(("tokens", "special"), [(51864, 3), (51866, 5)])
def test_a_whisper_folder_gives_its_limits(tokens, special):
    put(
        "model/config.json",
        json.dumps({"model_type": "whisper", "vocab_size": tokens, "max_target_positions": 99}),
    )
    limits = load_profile("model").limits
    assert (limits.max_duration, limits.max_tokens, limits.special_tokens) == (30, 99, special)
    put("model/processor_config.json", '{"feature_extractor": {"chunk_length": 10}}')
    assert load_profile("model").limits.max_duration == 10


@pytest.mark.parametrize("name", ["whispr", "models/whisper", "absent/mine.toml", "./a/b", "a/b/c"])
def test_a_mistyped_path_is_not_looked_for_on_the_hub(name, monkeypatch):
    monkeypatch.delattr("corpuslint.settings.profile.model_folder")
    put("models/other.toml", "")
    with pytest.raises(UsageError, match="no profile or file"):
        load_profile(name)


def test_a_printed_profile_loads_as_the_same():
    assert set(profile_names()) == {line.split()[0] for line in cli("profiles").stdout.splitlines()}
    for name in ("coqui", "nemo-quartznet-v2.4"):
        assert (
            load_profile(str(put("copy.toml", cli("profiles", name).stdout))).document
            == load_profile(name).document
        )
