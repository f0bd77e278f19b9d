"""A span that is decoded for playing has the samples that decoding the whole file gives."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import encoded, noise, put, tool

from corpuslint.audio.convert import Converter
from corpuslint.audio.excerpts import Excerpter
from corpuslint.schema.locations import Conversion, Job, Location, Target, View

RATE, SECONDS = 16000, 150
SAMPLES = noise(SECONDS * RATE)


def converted(worker, path, start, end):
    """Returns the samples, and how often the worker showed progress, which it does for each block."""
    beats = []
    job = Job(Location(str(Path(path).absolute())), views=(View(start=start, end=end),))
    (outcome,) = worker(lambda: beats.append(1)).work(Conversion(job, (Target("out/span.wav", RATE),)))
    assert outcome.fault is None
    return soundfile.read("out/span.wav", dtype="int16")[0].astype(int), len(beats)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "AIFF"])
@pytest.mark.parametrize(("start", "end"), [(0, 1), (0.5, 2), (70.25, 72), (148, 150)])
def test_a_lossless_span_is_exact_and_the_rest_is_not_decoded(format, start, end):
    path = put("a.audio", encoded(SAMPLES, RATE, format))
    samples, beats = converted(Excerpter, path, start, end)
    assert np.array_equal(samples, SAMPLES[int(start * RATE) : end * RATE])
    assert beats < converted(Converter, path, start, end)[1] / 2


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus", "a.m4a"])
def test_a_lossy_span_differs_only_by_rounding(name):
    tool("ffmpeg", "-i", put("a.wav", encoded(SAMPLES[: 50 * RATE])), name)
    (samples, beats), (expected, all_beats) = (
        converted(each, name, 7.3, 9) for each in (Excerpter, Converter)
    )
    assert len(samples) == len(expected) == 1.7 * RATE
    assert abs(samples - expected).max() <= 1 and beats < all_beats


@pytest.mark.parametrize("format", ["WAV", "FLAC"])
@pytest.mark.parametrize(("start", "end"), [(4, 6), (7, 9), (9, 99), (3, None)])
def test_a_span_goes_on_into_a_file_that_was_appended(format, start, end):
    halves = np.split(SAMPLES[: 10 * RATE], 2)
    path = put("a.audio", b"".join(encoded(half, RATE, format) for half in halves))
    expected = SAMPLES[start * RATE : min(end or 10, 10) * RATE]
    assert np.array_equal(converted(Excerpter, path, start, end)[0], expected)


@pytest.mark.parametrize("format", ["WAV", "FLAC", "OGG"])
def test_a_span_that_a_cut_reaches_has_what_is_left(format):
    data = encoded(SAMPLES[: 10 * RATE], RATE, format)
    path = put("a.audio", data[: len(data) // 2])
    samples, expected = (converted(each, path, 2, 8)[0] for each in (Excerpter, Converter))
    assert 0 < len(samples) < 4 * RATE and np.array_equal(samples, expected)
