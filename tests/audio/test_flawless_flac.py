"""Our own FLAC decoder gives libsndfile's samples, or it gives up."""

import io
import itertools
import random
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import SAMPLES, check, encoded, errors, manifest, noise, put, tool

from corpuslint.audio.containers.flac import read_flac
from corpuslint.audio.decoders import DecodeError
from corpuslint.audio.flawless import FlawlessFlac
from corpuslint.schema.facts import AudioFault
from corpuslint.storage.blob import Blob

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


def ours(data):
    """None where it gives up."""
    blob = Blob(memoryview(data), len(data), lambda: None)
    try:
        header = read_flac(blob, 0)
        samples = np.concatenate([block.copy() for block in FlawlessFlac(blob, header).blocks()])
    except (DecodeError, AudioFault):
        return None
    return samples if len(samples) == header.samples * header.channels else None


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


@pytest.mark.parametrize(
    "options", ["-0", "-5", "-8 -M", "-l 32 -b 1000 -r 0,3 -e", "-l 3 -b 16", "-b 65535"]
)
def test_every_kind_of_frame(options):
    for name, samples in SIGNALS.items():
        assert np.array_equal(ours(by_flac(samples, *options.split())), samples.ravel()), name


@pytest.mark.parametrize("rate", [8000, 44100, 11025, 12000, 88210])
def test_every_way_to_state_a_rate(rate):
    assert np.array_equal(ours(by_flac(SPEECH, rate=rate)), SPEECH)


def test_a_stream_longer_than_the_buffers():
    samples = np.resize(WHITE[:, 0], 1_300_000)
    assert np.array_equal(ours(encoded(samples, format="FLAC")), samples)


def test_published_files(corpora):
    decoded = 0
    for path in [*corpora.glob("formats-flac/**/*.flac"), *corpora.glob("librispeech-test-other/**/*.flac")][
        :150
    ]:
        if (data := path.read_bytes()).startswith(b"fLaC") and (samples := ours(data)) is not None:
            assert np.array_equal(samples, soundfile.read(path, dtype="int16")[0].ravel()), path
            decoded += 1
    assert decoded > 10


def in_frames(samples, *options):
    data = by_flac(samples, *options)
    lines = tool("flac", "-a", "-s", "-c", "in.flac").decode().splitlines()
    starts = [int(line.split()[1].removeprefix("offset=")) for line in lines if line.startswith("frame=")]
    return [data[start:end] for start, end in itertools.pairwise([0, *starts, len(data)])]


def damaged_streams():
    head, first, second, *rest = in_frames(SPEECH)
    data = b"".join([head, first, second, *rest])
    return data, {
        "cut": data[: len(data) // 2],
        "cut between frames": head + first + second,
        "hole": data[:5000] + bytes(600) + data[5600:],
        "one bit": data[:5000] + bytes([data[5000] ^ 1]) + data[5001:],
        "lost frame": b"".join([head, first, *rest]),
        "swapped frames": b"".join([head, second, first, *rest]),
        "repeated frame": b"".join([head, first, first, *rest]),
        "zeros between frames": b"".join([head, first, bytes(64), second, *rest]),
        "junk at the end": data + b"junk" * 50,
        "joined": data + data,
    }


def test_it_gives_up_on_any_damage():
    assert [name for name, data in damaged_streams()[1].items() if ours(data) is not None] == []


def with_checksum(frame):
    total = 0
    for byte in frame:
        total ^= byte << 8
        for _ in range(8):
            total = (total << 1 ^ 0x8005 * (total >> 15)) & 0xFFFF
    return bytes(frame) + total.to_bytes(2)


@pytest.mark.parametrize("name", ["speech", "stereo", "inverted", "wasted bits", "clicks"])
def test_nonsense_with_a_true_checksum(name):
    chance, accepted = random.Random(name), 0
    head, frame = in_frames(SIGNALS[name][2950:3046], "-8")
    for _ in range(1500):
        changed = bytearray(frame[:-2])
        for _ in range(chance.choice([1, 1, 3])):
            changed[min(int(chance.expovariate(1 / 25)), len(changed) - 1)] ^= 1 << chance.randrange(8)
        if (samples := ours(data := head + with_checksum(changed))) is not None:
            assert np.array_equal(samples, soundfile.read(io.BytesIO(data), dtype="int16")[0].ravel())
            accepted += 1
    assert 0 < accepted < 1500


def test_no_verdict_depends_on_how_much_flac_came_before():
    sound, damaged = damaged_streams()
    rows = [(put(f"{name}.flac", data), "a") for name, data in (damaged | {"sound": sound}).items()]
    much = (put("much.flac", encoded(noise(9 << 20), format="FLAC")), "a")
    alone, after = (
        check(manifest(f"{name}.csv", each), name, profile="wav2vec2", ignore="corpus", workers=1)
        for name, each in (("alone", rows), ("after", [much, *rows]))
    )
    assert errors(alone)[:3] == [["truncated-audio"], ["truncated-audio"], ["unreadable-audio"]]
    assert errors(alone)[-1] == []
    assert errors(after)[1:] == errors(alone)
    columns = ["samples", "audio_hash", "peak"]
    assert after.utterances[columns][1:].reset_index(drop=True).equals(alone.utterances[columns])
