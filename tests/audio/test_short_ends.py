"""A file that lacks its last milliseconds is kept. consumers/test_short_ends_load.py loads those."""

import pytest
import soundfile
from builders import check, manifest, put, rules_by_row
from short_ends import WITH_A_PAUSE, cut, harmlessly_short

pytestmark = pytest.mark.slow

SHORT, CUT = harmlessly_short(), cut()


def checked(files, **options):
    return check(
        manifest("m.csv", [(put(name, data), "a") for name, data in files.items()]), select="audio", **options
    )


def test_it_is_a_warning_unless_speech_may_be_lost():
    report = checked(SHORT | CUT, profile="generic")
    assert rules_by_row(report) == [["truncated-audio"]] * len(SHORT | CUT)
    assert list(report.utterances.kept) == [True] * len(SHORT) + [False] * len(CUT)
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
