"""A conversion keeps the speech or is not made, and no small file costs much memory or disk."""

import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import (
    SAMPLES,
    STRICT,
    check,
    chunk,
    data_dir,
    encoded,
    errors,
    manifest,
    message,
    noise,
    put,
    riff,
)

pytestmark = pytest.mark.slow

SPEECH = soundfile.read(SAMPLES / "en/clips/en_01.wav")[0]
SPEECH *= 0.5 / abs(SPEECH).max()
HISS = noise(len(SPEECH), channels=2) / 32768 / 100


def listed(files):
    return manifest("m.csv", [(put(f"{index}.wav", data), "a") for index, data in enumerate(files)])


def of_channels(*channels, **options):
    return encoded(np.stack(channels, axis=1), **options)


def share_of(speech, path):
    """How much of the speech the file holds in its weaker half, whatever its sign there."""
    halves = zip(np.array_split(speech, 2), np.array_split(soundfile.read(path)[0], 2), strict=True)
    return min(abs(ours @ theirs) / (ours @ ours) for ours, theirs in halves)


def converted_files():
    return list(Path("out/audio").rglob("*.wav"))


CANCELLING = [
    of_channels(SPEECH, -SPEECH),
    of_channels(SPEECH + HISS[:, 0], HISS[:, 1] - SPEECH),
    of_channels(SPEECH, -0.8 * SPEECH, subtype="FLOAT"),
    of_channels(SPEECH, -np.roll(SPEECH, 1), format="FLAC"),
    of_channels(SPEECH, SPEECH * np.where(np.arange(len(SPEECH)) < len(SPEECH) / 2, 1, -1)),
    of_channels(SPEECH, -SPEECH, SPEECH, -SPEECH),
    of_channels(0 * SPEECH, SPEECH, -SPEECH),
]


@pytest.mark.parametrize("profile", [STRICT, "coqui"])
def test_of_channels_that_cancel_one_is_kept(profile):
    options = {"profile": profile, "ignore": ["corpus", "wrong-audio-format"]}
    assert errors(check(listed(CANCELLING), **options)) == [["wrong-channel-count"]] * len(CANCELLING)
    rows = check("m.csv", fix=True, **options).utterances
    assert rows.kept.all()
    assert [share_of(SPEECH, path) > 0.7 for path in rows.audio] == [True] * len(CANCELLING)


def test_channels_that_do_not_cancel_are_averaged():
    files = [of_channels(SPEECH, SPEECH / 2), of_channels(0 * SPEECH, SPEECH)]
    paths = check(listed(files), profile=STRICT, fix=True, ignore="corpus").utterances.audio
    assert [share_of(SPEECH, path) for path in paths] == pytest.approx([0.75, 0.5], abs=0.01)


def test_a_command_that_averages_cancelling_channels_is_mended():
    put("a.wav", CANCELLING[1])
    folder = data_dir("d", {"a": "sox a.wav -c 1 -t wav - |", "b": "sox a.wav -t wav - remix 2 |"})
    assert errors(check(folder)) == [["wrong-channel-count"], []]
    assert share_of(SPEECH, check(folder, fix=True).utterances.audio[0]) > 0.9


def spiked(value, count=1):
    samples = SPEECH.copy()
    samples[5000 : 5000 + count] = value
    return encoded(samples, subtype="FLOAT")


def test_wild_samples_are_errors_and_nothing_is_scaled_away():
    files = [spiked(3e29), spiked(-3e38), spiked(1e6, 20), spiked(500)]
    assert errors(check(listed(files), profile=STRICT)) == [["non-finite-audio"]] * len(files)
    assert not check("m.csv", unsafe_fixes=True).utterances.kept.any()
    assert not check("m.csv", unsafe_fixes=True, ignore="signal").utterances.kept.any()
    assert converted_files() == []


def test_floats_on_another_scale_keep_their_speech():
    files = [encoded(SPEECH * scale, subtype="FLOAT") for scale in (32768, 3, 1e-4)] + [
        spiked(1.5),
        spiked(20),
    ]
    rows = check(listed(files), fix=True, ignore="corpus").utterances
    assert rows.kept.all()
    for path in rows.audio:
        heard = soundfile.read(path)[0]
        assert np.corrcoef(heard[5001:], SPEECH[5001:])[0, 1] > 0.99


def wav_claiming(rate, channels=1):
    layout = struct.pack("<HHIIHH", 1, channels, rate, 2 * channels * rate % 2**32, 2 * channels, 16)
    return riff(chunk(b"fmt ", layout), chunk(b"data", noise(32768).tobytes()))


def test_an_absurd_header_is_its_rows_error():
    flac = bytearray(encoded(noise(), format="FLAC"))
    flac[21:26] = bytes([flac[21] | 15]) + b"\xff" * 4  # 2**36 samples
    files = [wav_claiming(1), wav_claiming(999), wav_claiming(2**31), wav_claiming(16000, 4096), bytes(flac)]
    files += [encoded(noise(), 1, format) for format in ("AU", "AIFF", "FLAC", "NIST")]
    report = check(listed([*files, wav_claiming(8000)]), unsafe_fixes=True)
    assert errors(report) == [["unreadable-audio"]] * len(files) + [[]]
    assert "a rate of 1 Hz" in message(report, "unreadable-audio")
    assert len(converted_files()) == 1


def test_a_command_cannot_stretch_a_file_without_limit():
    put("a.wav", encoded(noise()))
    slower = " sox -t wav - -t wav - speed 0.02 |"
    folder = data_dir("d", {"a": "sox a.wav -r 1 -t wav - |", "b": "cat a.wav |" + slower * 4})
    assert errors(check(folder, unsafe_fixes=True)) == [["unreadable-audio"]] * 2
    assert converted_files() == []


def test_nothing_is_converted_for_a_row_that_is_dropped_anyway():
    names = [put(f"{n}.wav", encoded(noise(n * 48000, seed=n), 48000)) for n in (1, 2, 3, 9)]
    path = manifest("m.csv", zip(names, ["a", "b", "7", "c"], strict=True))
    report = check(path, fix=True, alphabet="en", min_duration=1.5, max_duration=5)
    assert errors(report) == [["too-short"], [], ["out-of-alphabet"], ["too-long"]]
    assert [soundfile.info(path).frames for path in converted_files()] == [32000]
    assert check(path, fix=True).utterances.kept.all()
