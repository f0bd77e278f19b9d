"""The same clips and text give the same verdicts in every stored form, and in the copies that --to writes."""

import os
import tempfile
from pathlib import Path

import pytest
from builders import STRICT, check
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from stored_forms import every_form, made

pytestmark = pytest.mark.slow


def verdicts(report):
    """Of each input, in an order that no form changes."""
    rows = report.utterances.assign(text=report.utterances.transcript.fillna("")).astype({"samples": float})
    return [
        sorted(map(str, each[["text", "kept", "samples", "audio_hash"]].values.tolist()))
        for _, each in rows.groupby("manifest")
    ]


FAULTS = st.sampled_from([None, None, None, "cut", "junk", "rate", "no text", "long text"])
WORDS = st.lists(st.text("abcd'", min_size=1, max_size=4), min_size=1, max_size=3).map(" ".join)
ROWS = st.lists(st.tuples(st.integers(12000, 40000), WORDS, FAULTS), min_size=3, max_size=8)
# Every form holds the same clips.
OPTIONS = {"profile": STRICT, "ignore": "duplicate-audio,duplicate-id", "no_cache": True}


@pytest.mark.parametrize("to", ["webdataset", "huggingface", "lhotse"])
@settings(max_examples=2, phases=[Phase.generate])
@given(drawn=ROWS, ending=st.sampled_from(["wav", "flac"]))
def test_every_form_gives_the_same_verdicts(to, drawn, ending):
    os.chdir(tempfile.mkdtemp(dir="."))
    rows = [made(number, *each, ending) for number, each in enumerate([*drawn, (16000, "a", None)])]
    inputs = every_form(rows)
    report = check(inputs, to=to, **OPTIONS)
    first, *others = verdicts(report)
    assert others == [first] * (len(inputs) - 1)
    in_csv = report.utterances[report.utterances.manifest == "m.csv"]
    assert list(in_csv.kept) == [not row.fault for row in rows]
    assert list(in_csv.samples[in_csv.kept]) == [row.samples for row in rows if not row.fault]
    copies = [Path("out", each["clean"]) for each in report.summary["by_input"].values()]
    assert verdicts(check(copies, "again", **OPTIONS)) == [[row for row in first if "True" in row]] * len(
        inputs
    )
