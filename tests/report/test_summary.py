"""What the text summary counts, and which example it shows."""

import re

import pytest
from builders import check, check_texts, clip, data_dir, manifest, put, read_only

pytestmark = pytest.mark.slow


def test_a_rule_that_fixes_some_rows_counts_only_the_others_as_errors():
    texts = ["Yes"] * 23 + ["When Church Yards 1", "2"]
    summary = repr(check_texts(texts, alphabet="en", fix=True))
    assert re.search(r"^error +out-of-alphabet +2 .* and 23 fixed$", summary, re.MULTILINE)
    assert "m.csv:25: The alphabet lacks '1'" in summary
    assert "2 errors, 0 warnings, 23 fixed." in summary


def test_a_fault_of_one_table_is_shown_before_one_that_all_have():
    folder = data_dir("train", {"a": "a.wav", "b": "b.wav"}, utt2spk={"a": "s", "b": "s"})
    put("train/utt2spk", "s a\ns b\n")
    for path in folder.iterdir():
        put(path, path.read_text().rstrip("\n"))
    entry = read_only(folder).summary["by_rule"]["invalid-table"]
    assert "swapped" in entry["example"]["message"]
    assert "no newline" in entry["further_examples"][0]["message"]


def test_only_a_chosen_trainer_is_said_not_to_read_the_copy():
    manifest("m.csv", [(clip("a.wav"), "yes")])
    for options, said in (({}, False), ({"profile": "deepspeech"}, True)):
        summary = repr(check("m.csv", to="nemo", **options))
        assert ("does not read this format" in summary, "Train on" not in summary) == (said, said)
