"""What the audio rules advise works, and they advise nothing that does not."""

import re

import numpy as np
import pytest
import scipy.signal
from builders import about_files, check, clip, data_dir, encoded, manifest, message, noise, put, rules_by_row
from odd_audio import wav_declaring

pytestmark = pytest.mark.slow

with_nan = np.append(noise() / 32768, np.nan)
FILES = {
    "fast.wav": encoded(noise(48000), 48000),
    "slow.wav": encoded(noise(8000), 8000),
    "stereo.wav": encoded(noise(channels=2)),
    "slow-stereo.flac": encoded(noise(8000, channels=2), 8000, "FLAC"),
    "cancelling.wav": encoded(noise()[:, None] * np.int16([1, -1])),
    "deep.wav": encoded(noise(), subtype="PCM_24"),
    "slow-deep.wav": encoded(noise(8000), 8000, subtype="PCM_24"),
    "a.mp3": encoded(noise(), format="MP3"),
    "twice.mp3": encoded(noise(), format="MP3") * 2,
    "misnamed.dat": encoded(noise()),
    "extensible.wav": encoded(noise(), format="WAVEX"),
    "stale.wav": wav_declaring(32000),
    "nan.wav": encoded(with_nan, 48000, subtype="FLOAT"),
    "silent.wav": encoded(0 * noise(48000), 48000),
}


def flags_by_row(report):
    found = report.findings[~report.findings.fixed]
    return [
        set(re.findall(r"--[a-z-]+", " ".join(found.message[found.row == row]))) for row in range(len(FILES))
    ]


@pytest.mark.parametrize("profile", ["deepspeech", "coqui", "kaldi", "nemo-conformer"])
def test_a_row_names_exactly_the_flag_that_mends_it(profile):
    path = manifest("m.csv", [(put(name, data), "a") for name, data in FILES.items()])
    options = {"profile": profile, "ignore": "corpus"}
    plain, fixed, unsafe = (
        check(path, output, **options, **flags)
        for output, flags in (("a", {}), ("b", {"fix": True}), ("c", {"unsafe_fixes": True}))
    )
    kept = zip(*(report.utterances.kept for report in (plain, fixed, unsafe)), strict=True)
    needed = [set() if a else {"--fix"} if b else {"--unsafe-fixes"} if c else set() for a, b, c in kept]
    assert {"--fix"} in needed
    assert dict(zip(FILES, flags_by_row(plain), strict=True)) == dict(zip(FILES, needed, strict=True))
    assert flags_by_row(fixed) == [flags - {"--fix"} for flags in needed]
    assert not re.search(r"\b(\w+)/\1\b", " ".join([*plain.findings.message, *fixed.findings.message]))


def test_without_decoding_the_advice_names_the_depth():
    path = manifest("m.csv", [(clip("a.wav", 48000, rate=48000), "a")])
    assert "--fix at --depth decode" in message(check(path, depth="header"), "wrong-sample-rate")
    assert check(path, fix=True, depth="decode").utterances.kept.all()


def test_the_flags_that_the_signal_rules_name_do_what_they_say():
    clipped = noise()
    clipped[:17] = 32767  # 0.106%, against a limit of 0.1%
    narrow = scipy.signal.resample(noise(8000) / 32768, 16000)
    files = {"clipped-audio": clipped, "quiet-audio": noise() // 100, "upsampled-audio": narrow}
    path = manifest("m.csv", [(put(f"{name}.wav", encoded(data)), "a") for name, data in files.items()])
    report = check(path)
    assert rules_by_row(report) == [[name] for name in files]
    for name in files:
        assert list(report.rejudge(name, drop=name).utterances.kept) == [other != name for other in files]
    assert not report.rejudge("raised", threshold={"clipped-audio": 0.002}).utterances.rules[0].size


def test_figures_that_differ_are_shown_to_differ():
    clipped = noise(160_000)
    clipped[:161] = 32767
    report = check(manifest("m.csv", [(put("a.wav", encoded(clipped)), "a")]))
    assert re.findall(r"[\d.]+%", message(report, "clipped-audio")) == ["0.101%", "0.100%"]


def test_the_flags_that_kaldi_findings_name_do_what_they_say():
    clip("a.wav", 8000, rate=8000)
    folder = data_dir("d", {"r": "a.wav", "s": "cat a.w*v |"}, {"a": "r 0 1.2", "b": "s 0 0.5"})
    report = check(folder, sample_rate=8000)
    assert rules_by_row(report) == [["invalid-segment"], ["unchecked-audio"]]
    assert "--fix" in message(report, "invalid-segment")
    assert "--run-commands" in message(report, "unchecked-audio")
    assert rules_by_row(check(folder, sample_rate=8000, fix=True, run_commands=True)) == [[], []]


def at_rates(name, rates):
    clips = [clip(f"{name}{index}.wav", rate, rate=rate) for index, rate in enumerate(rates)]
    return manifest(f"{name}.csv", [(path, "a") for path in clips])


def test_the_flags_that_the_rules_name_for_a_wrong_profile_do_what_they_say():
    path = at_rates("m", [8000, 8000, 22050])
    assert list(check(path, sample_rate=8000, ignore="corpus").utterances.kept) == [True, True, False]
    assert check(path, profile="generic", ignore="corpus").utterances.kept.all()
    options = {"profile": "generic", "ignore": "corpus", "drop": "wrong-sample-rate", "fix": True}
    assert list(check(path, **options).utterances.kept) == [True, True, False]
    rows = check(path, sample_rate=8000, **options).utterances
    assert list(rows.sample_rate[rows.kept]) == [8000] * 3


def test_a_corpus_at_one_rate_that_the_trainer_resamples_gets_one_line(monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 2)
    path = at_rates("m", [48000] * 5 + [16000, 22050])
    report = check(path, profile="coqui", ignore="corpus")
    assert about_files(report) == [("wrong-sample-rate", "warning")]
    assert rules_by_row(report) == [[]] * 6 + [["wrong-sample-rate"]]
    assert "5 of its 7 clips are at 48000 Hz" in message(report, "wrong-sample-rate")
    assert "--fix" not in " ".join(report.findings.message)

    dropped = report.rejudge("dropped", drop="wrong-sample-rate")
    assert list(dropped.utterances.kept) == [False] * 5 + [True, False]
    assert about_files(dropped) == []
    fixed = check(path, profile="coqui", ignore="corpus", drop="wrong-sample-rate", fix=True).utterances
    assert list(fixed.sample_rate[fixed.kept]) == [16000] * 7


def test_each_input_has_its_own_usual_rate():
    inputs = [at_rates("a", [48000] * 4), at_rates("b", [8000] * 3), at_rates("c", [48000, 16000, 16000])]
    found = check(inputs, profile="coqui", select="wrong-sample-rate").findings
    assert list(zip(found.manifest, found.found, found.row.isna(), strict=True)) == [
        ("a.csv", "48000", True),
        ("b.csv", "8000", True),
        ("c.csv", "48000", False),
    ]
