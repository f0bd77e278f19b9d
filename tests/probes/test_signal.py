import numpy as np
import pytest
import scipy.signal
import soundfile
import soxr
from builders import SAMPLES, check, clip, encoded, jsonl, manifest, put, read_csv, read_only, rules_by_row

pytestmark = pytest.mark.slow

SPEECH = soundfile.read(SAMPLES / "en/clips/en_01.wav")[0]


def verdicts(*files, **options):
    names = [put(f"{index}.wav", data) for index, data in enumerate(files)]
    return check(
        manifest("m.csv", [(name, "a") for name in names]),
        **{"profile": "generic", "select": "signal"} | options,
    )


def test_an_edge_is_judged_against_the_trainers_band():
    narrow = soxr.resample(SPEECH, 16000, 8000)
    dull = scipy.signal.lfilter(*scipy.signal.butter(2, 1000, fs=16000), SPEECH)
    files = [
        encoded(soxr.resample(narrow, 8000, 16000)),
        encoded(soxr.resample(narrow, 8000, 48000), 48000),
        encoded(narrow, 8000),
        encoded(soxr.resample(SPEECH, 16000, 48000), 48000),
        encoded(dull),
        encoded(SPEECH / 20),
    ]
    report = verdicts(*files)
    assert rules_by_row(report) == [["upsampled-audio"]] * 2 + [[]] * 4
    assert np.allclose(report.utterances.bandwidth_hz[:4], [4000, 4000, 4000, 8000], rtol=0.1)
    assert verdicts(*files, sample_rate=8000).findings.empty
    assert rules_by_row(verdicts(*files, sample_rate=48000))[3] == ["upsampled-audio"]


def narrowed(samples):
    return soxr.resample(soxr.resample(samples, 16000, 8000), 8000, 16000)


def with_hiss(samples):
    return samples + np.random.default_rng(0).normal(0, 2 / 32768, len(samples))


def test_an_edge_is_found_where_noise_hides_most_of_the_fall():
    """Noise that is 25 dB under the treble leaves the top of a cliff, and of a dull microphone's slope."""
    wide = np.random.default_rng(1).normal(0, 36 / 32768, 32000)
    dull = scipy.signal.lfilter(*scipy.signal.butter(3, 3000, fs=16000), wide)
    report = verdicts(*(encoded(with_hiss(each)) for each in (narrowed(wide), dull, wide)))
    assert ["upsampled-audio" in rules for rules in rules_by_row(report)] == [True, False, False]
    assert report.utterances.bandwidth_hz[0] == pytest.approx(4000, rel=0.1)


@pytest.mark.parametrize("spoil", [with_hiss, lambda samples: samples / 30], ids=["noisy", "quiet"])
def test_upsampling_is_found_in_quiet_noisy_speech(corpora, spoil):
    rows = read_csv(corpora / "an4/manifest.csv")
    clips = [soundfile.read(corpora / "an4" / row["wav_filename"])[0] for row in rows]
    report = verdicts(*(encoded(spoil(each)) for each in [*map(narrowed, clips), *clips]))
    found, alarms = np.reshape(["upsampled-audio" in rules for rules in report.utterances.rules], (2, -1))
    assert found.mean() >= 0.95
    assert alarms.mean() < 0.02


@pytest.mark.parametrize("between", [np.float64, np.int16])
def test_upsampling_is_found_behind_a_gentle_filter(corpora, between):
    def gently(row):
        samples = soundfile.read(corpora / "an4" / row["wav_filename"], dtype="int16")[0]
        for up, down, kind in ((1, 2, between), (2, 1, np.int16)):
            samples = scipy.signal.resample_poly(samples / 1, up, down, window=("kaiser", 10)).astype(kind)
        return encoded(samples)

    report = verdicts(*map(gently, read_csv(corpora / "an4/manifest.csv")))
    assert np.mean(["upsampled-audio" in rules for rules in report.utterances.rules]) >= 0.95


def odd_paces(usual, others):
    """Which of `others` are flagged among 60 rows like those of `usual`. Each is a text and its seconds."""
    rows = [
        (text, seconds * (0.9 + turn / 100)) for turn in range(60 // len(usual)) for text, seconds in usual
    ]
    records = [
        {"audio_filepath": f"{number}.wav", "text": text, "duration": seconds}
        for number, (text, seconds) in enumerate([*others, *rows])
    ]
    findings = read_only(jsonl("m.json", records), select="implausible-speech-rate").findings
    return [others[row] for row in findings.row.astype(int)]


SENTENCES = [("some more words " * count, 1 + count) for count in (2, 4, 7)]


@pytest.mark.parametrize(
    ("usual", "ordinary", "odd"),
    [
        (
            SENTENCES,
            [("no", 3), ("seven", 0.25), ("yes I think so", 4)],
            [("no", 20), ("yes I think so", 12), ("unquestionably extraordinary", 0.5), ("a b c d e", 4)],
        ),
        ([("one", 0.3), ("six", 0.4), ("two", 0.6)], [("seventeen", 0.7), ("six", 3)], [("six", 20)]),
        (
            [("年均降雪量" * count, 1 + 1.2 * count) for count in (2, 3, 5)],
            [("五", 3)],
            [("五", 20), ("雪" * 12, 14)],
        ),
    ],
    ids=["among sentences", "among single words", "without spaces"],
)
def test_a_few_words_may_be_cut_tight_or_lie_in_some_silence(usual, ordinary, odd):
    assert odd_paces(usual, ordinary + odd) == odd


def test_speech_rate_is_judged_by_each_inputs_own_pace():
    random = np.random.default_rng(0)
    for name, pace in (("fast", 15), ("slow", 4)):
        seconds = random.uniform(2, 6, 40)
        lengths = (seconds * pace * random.uniform(0.85, 1.15, 40) * ([2.5, 0.3] + [1] * 38)).astype(int)
        manifest(
            f"{name}.csv",
            [
                (clip(f"{name}{i}.wav", int(16000 * seconds[i])), ("ab" * 200)[: lengths[i]])
                for i in range(40)
            ],
        )
    assert list(check(["fast.csv", "slow.csv"], select="implausible-speech-rate").findings.row) == [
        0,
        1,
        40,
        41,
    ]
