import numpy as np
import scipy.signal
import soundfile
import soxr
from builders import SAMPLES, check, clip, encoded, manifest, put, rules_by_row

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
