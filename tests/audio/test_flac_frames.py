"""FLAC streams as the reference encoder writes them, and with their frames damaged."""

import itertools
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import SAMPLES, check, encoded, errors, jsonl, manifest, put, tool

pytestmark = pytest.mark.slow

SPEECH = soundfile.read(SAMPLES / "ru/clips/ru_00.wav", dtype="int16")[0]
WHITE = np.random.default_rng(0).integers(-32768, 32768, (9000, 2)).astype(np.int16)
CLICKS = np.where(np.arange(20000) % 1500, 0, 32767).astype(np.int16)
SIGNALS = {
    "speech": SPEECH,
    "stereo": np.stack([SPEECH, np.roll(SPEECH, 1) // 2], axis=1),
    "louder on the right": np.stack([SPEECH // 9, SPEECH], axis=1),
    "inverted": np.stack([WHITE[:, 0], ~WHITE[:, 0]], axis=1),
    "six channels": np.stack([np.roll(SPEECH, 99 * channel) for channel in range(6)], axis=1),
    "full scale": WHITE,
    "wasted bits": SPEECH & ~63,
    "constant": np.full(9000, -5, np.int16),
    "clicks": CLICKS,
    "one sample": SPEECH[5000:5001],
}


def hashes(files):
    rows = [(put(f"{number}.{ending}", data), "a") for number, (ending, data) in enumerate(files)]
    report = check(manifest("m.csv", rows), profile="generic", no_cache=True)
    return report.utterances[["samples", "peak", "audio_hash"]].fillna("").values.tolist()


def by_flac(samples, *options, rate=16000):
    put("in.wav", encoded(samples, rate))
    tool(
        "flac",
        "-s",
        "-f",
        "--lax",
        "--no-padding",
        "--no-seektable",
        "--channel-map=none",
        *options,
        "in.wav",
    )
    return Path("in.flac").read_bytes()


@pytest.mark.parametrize("options", ["-0", "-8 -M", "-l 32 -b 1000 -r 0,3 -e", "-b 65535"])
def test_every_kind_of_frame(options):
    as_wav = [("wav", encoded(samples)) for samples in SIGNALS.values()]
    found = hashes(as_wav + [("flac", by_flac(samples, *options.split())) for samples in SIGNALS.values()])
    assert found[len(as_wav) :] == found[: len(as_wav)]
    assert [samples for samples, *_ in found] == list(map(len, SIGNALS.values())) * 2


def in_frames(samples, *options):
    data = by_flac(samples, *options)
    lines = tool("flac", "-a", "-s", "-c", "in.flac").decode().splitlines()
    starts = [int(line.split()[1].removeprefix("offset=")) for line in lines if line.startswith("frame=")]
    return [data[start:end] for start, end in itertools.pairwise([0, *starts, len(data)])]


def damaged_streams():
    head, first, second, *rest = in_frames(SPEECH)
    data = b"".join([head, first, second, *rest])
    short = in_frames(SPEECH, "-b", "192")  # libsndfile fills in at most 50 frames
    return data, {
        "cut": data[: len(data) // 2],
        "cut between frames": head + first + second,
        "hole": data[:5000] + bytes(600) + data[5600:],
        "one bit": data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
        "lost frame": b"".join([head, first, *rest]),
        "lost frames": b"".join(short[:3] + short[63:]),
        "swapped frames": b"".join([head, second, first, *rest]),
        "repeated frame": b"".join([head, first, first, *rest]),
        "zeros between frames": b"".join([head, first, bytes(64), second, *rest]),
        "junk at the end": data + b"junk" * 50,
        "joined": data + data,
    }


def test_damaged_frames_cost_the_row():
    sound, damaged = damaged_streams()
    files = damaged | {"sound": sound, "digital silence": by_flac(np.insert(SPEECH, 5000, np.zeros(20000)))}
    rows = [(put(f"{name}.flac", data), "a") for name, data in files.items()]
    found = dict(
        zip(files, errors(check(manifest("m.csv", rows), profile="wav2vec2", ignore="corpus")), strict=True)
    )
    assert found["cut"] == found["cut between frames"] == ["truncated-audio"]
    assert found["hole"] == found["one bit"] == ["unreadable-audio"]
    for name in ("lost frame", "lost frames", "repeated frame"):
        assert found[name] == ["unreadable-audio"], name
    assert found["sound"] == found["digital silence"] == []


def test_segments_before_a_lost_frame_are_kept():
    put("a.flac", damaged_streams()[1]["lost frame"])
    spans = [{"audio": "a.flac", "text": "a", "offset": start, "duration": 0.25} for start in (0, 0.25, 1)]
    assert errors(check(jsonl("m.jsonl", spans))) == [[], ["unreadable-audio"], ["unreadable-audio"]]
