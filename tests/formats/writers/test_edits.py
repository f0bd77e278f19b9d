"""What a fix changed reaches the copy, or the report says that it could not."""

from pathlib import Path

import numpy as np
import pytest
from builders import check, clip, data_dir, put

from corpuslint.engine.fixes.values import Correction, ValueFix
from corpuslint.engine.hits import hits
from corpuslint.formats.writers.base import Writer
from corpuslint.formats.writers.edits import SPAN
from corpuslint.rules.kaldi import invalid_segment


@pytest.fixture
def later_starts():
    """A fix that no release has: it trims the first quarter of a second off each span."""

    def trim(batch):
        start = batch.number("start")
        found = hits(~np.isnan(start), "", found=start, expected=start + 0.25)
        yield Correction(found, "start", {"start": start[found.rows] + 0.25})

    invalid_segment.fixes.append(ValueFix(trim))
    yield
    invalid_segment.fixes.pop()


def test_a_writer_expresses_no_span_unless_it_says_so():
    assert SPAN in Writer.cannot_express


def test_a_data_dir_gets_a_moved_start(later_starts):
    data_dir("d", {"r": clip("r.wav", 48000)}, segments={"u": "r 1.0 2.0"}, utt2dur={"u": "1.0"})
    report = check("d", fix=True)
    assert list(report.utterances.start) == [1.25]
    assert Path("out/clean/d/segments").read_text() == "u r 1.25 2\n"
    assert Path("out/clean/d/utt2dur").read_text() == "u 0.75\n"
    assert report.summary["train_on"] == ["clean/d"]


def test_a_copy_that_cannot_hold_a_moved_start_says_so(later_starts):
    data_dir("d", {"r": clip("r.wav", 48000)}, segments={"u": "r 1.0 2.0"})
    check("d", "cuts", to="lhotse")
    report = check("cuts/clean/d.jsonl.gz", fix=True)
    assert any("the span of 1 row, which its copy cannot express" in n for n in report.summary["notes"])
    assert report.summary["train_on"] == []


def test_a_moved_start_is_never_lost_in_a_table(later_starts):
    put("m.csv", f"path,start,end,text\n{clip('r.wav', 48000)},1.0,2.0,a\n")
    summary = check("m.csv", fix=True).summary
    is_applied = "1.25" in Path("out/clean/m.csv").read_text()
    assert is_applied != any("cannot express" in note for note in summary["notes"])
    assert is_applied == bool(summary["train_on"])


def test_an_end_that_was_only_clipped_selects_the_same_audio():
    put("m.csv", f"path,start,end,text\n{clip('r.wav', 48000)},1.0,3.2,a\n")
    report = check("m.csv", fix=True)
    assert list(report.utterances.end) == [3.0]
    assert report.summary["train_on"] == ["clean/m.csv"]
