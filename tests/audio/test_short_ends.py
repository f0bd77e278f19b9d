"""A file that lacks its last milliseconds is kept. consumers/test_short_ends_load.py loads those."""

import pytest
import soundfile
from builders import check, errors, jsonl, manifest, put, rules_by_row
from short_ends import WITH_A_PAUSE, cut, harmlessly_short

pytestmark = pytest.mark.slow

SHORT, CUT = harmlessly_short(), cut()


def checked(files, **options):
    return check(
        manifest("m.csv", [(put(name, data), "a") for name, data in files.items()]), select="audio", **options
    )


def test_it_is_a_warning_unless_speech_may_be_lost():
    report = checked(SHORT | CUT, profile="generic")
    assert rules_by_row(report, "warning") == [["truncated-audio"]] * len(SHORT) + [[]] * len(CUT)
    refused = [["wrong-audio-format"] * (name == "in a frame.flac") for name in SHORT]
    assert errors(report) == refused + [["truncated-audio"]] * len(CUT)
    assert report.findings.message.str.contains("ends in speech").sum() == 1


def test_headers_alone_drop_no_such_file():
    report = checked(
        {name: SHORT[name] for name in ("short.wav", "short.mp3")}, profile="generic", depth="header"
    )
    assert (rules_by_row(report, "warning"), report.utterances.kept.all()) == (
        [["truncated-audio"]] * 2,
        True,
    )


def test_a_fix_saves_what_the_trainer_refuses():
    assert list(checked(SHORT, profile="deepspeech").utterances.kept) == [
        name == "short.wav" for name in SHORT
    ]
    rows = checked(SHORT | CUT, profile="deepspeech", fix=True).utterances
    assert list(rows.kept) == [True] * len(SHORT) + [False] * len(CUT)
    for path in rows.audio[rows.kept]:
        assert soundfile.info(path).frames == pytest.approx(len(WITH_A_PAUSE), abs=1200)


@pytest.mark.parametrize("name", ["in a frame.flac", "between frames.flac"])
def test_a_segment_before_the_end_is_kept(name):
    row = {"audio_filepath": str(put(name, SHORT[name])), "text": "a"}
    spans = [{"offset": 1, "duration": 1}, {"offset": 2, "duration": 1.1}]
    report = check(jsonl("m.json", [row | span for span in spans]), profile="nemo-conformer", select="audio")
    assert errors(report) == [[], ["wrong-audio-format"]]
    assert len(soundfile.read(name, start=16000, stop=32000)[0]) == 16000
