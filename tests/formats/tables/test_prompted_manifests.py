"""The manifests of Qwen3-ASR and Canary, whose records hold a prompt beside the transcript."""

import json
import os
from pathlib import Path

import pytest
from builders import check, clip, errors, jsonl, put, read_csv

PREFIXED = ["language English<asr_text>The red  boat.", "language None<asr_text>A stone!", "Old maps"]


def records(path):
    return list(map(json.loads, Path(path).read_text("utf-8").splitlines()))


def qwen(texts=PREFIXED):
    return jsonl(
        "m.jsonl", [{"audio": str(clip(f"{at}.wav")), "text": text} for at, text in enumerate(texts)]
    )


@pytest.mark.parametrize("profile", [None, "qwen3-asr"])
def test_the_prefix_survives_fixes_and_the_paths_lead_from_anywhere(profile):
    report = check(qwen(), profile=profile, fix=True, normalize="lower,punctuation")
    assert list(report.utterances.transcript) == ["the red boat", "a stone", "old maps"]
    assert report.findings.fixed.all()
    texts = ["language English<asr_text>the red boat", "language None<asr_text>a stone", "old maps"]
    assert records("out/clean/m.jsonl") == [
        {"audio": os.path.abspath(f"{at}.wav"), "text": text} for at, text in enumerate(texts)
    ]


def test_an_edit_keeps_the_prefix_unless_it_has_one():
    put("d.csv", "id,action,transcript\n0.wav,edit,a boat\n1.wav,edit,language Dutch<asr_text>A stone!\n")
    check(qwen(), decisions="d.csv")
    assert [each["text"] for each in records("out/clean/m.jsonl")] == [
        "language English<asr_text>a boat", "language Dutch<asr_text>A stone!", "Old maps",
    ]  # fmt: skip


def test_a_prefix_alone_is_no_transcript_and_another_trainer_would_learn_it():
    path = qwen(["language English<asr_text>", "language English<asr_text>a boat"])
    assert errors(check(path)) == [["empty-transcript"], []]
    found = check(path, profile="whisper").findings
    assert list(found.found[(found.rule == "leftover-markup") & (found.row == 1)]) == [
        "language English<asr_text>"
    ]


def test_a_table_keeps_its_prefixes_and_becomes_qwens_format():
    put("m.csv", f"path,text\n{clip('a.wav')},{PREFIXED[1]}\n")
    assert "--to qwen3-asr" in check("m.csv", profile="qwen3-asr").summary["notes"][0]
    assert read_csv("out/clean/m.csv")[0]["text"] == PREFIXED[1]
    check("m.csv", profile="qwen3-asr", to="qwen3-asr")
    assert records("out/clean/m.jsonl") == [
        {"audio": os.path.abspath("a.wav"), "text": PREFIXED[1], "prompt": ""}
    ]
    assert not check("out/clean/m.jsonl", "again", profile="qwen3-asr").summary["notes"]


@pytest.mark.parametrize(("profile", "text"), [(None, "A stone!"), ("qwen3-asr", PREFIXED[1])])
def test_a_copy_for_another_tool_has_the_prefix_only_if_the_profile_asks(profile, text):
    check(qwen(), profile=profile, to="nemo")
    assert records("out/clean/m.jsonl")[1]["text"] == text


def canary(path, answer, target="en", **more):
    keys = {"source_lang": "en", "target_lang": target, "taskname": "asr" if target == "en" else "ast"}
    return {"audio_filepath": str(path), "duration": 1, "answer": answer} | keys | more


def test_a_translation_is_not_held_to_its_speech_or_to_the_transcript():
    words = ["red boat", "warm stone", "old maps", "green tea", "tall pine"]
    rows = [canary(clip(f"{at}.wav"), text, pred_text=text) for at, text in enumerate(words)]
    rows += [
        canary("0.wav", "красная лодка", "ru", pred_text="red boat"),
        canary("0.wav", "rotes boot", "de"),
    ]
    rows += [canary("0.wav", "ein boot", "de")]
    report = check(
        jsonl("m.json", rows), profile="nemo-canary", depth="listen", ignore="no-speech,noisy-audio"
    )
    assert sorted(zip(report.findings.row, report.findings.rule, strict=True)) == [
        (6, "conflicting-transcripts"), (7, "conflicting-transcripts"), (7, "duplicate-audio"),
    ]  # fmt: skip
    assert 3 in [
        each["utterances"] for each in report.summary["unchecked"] if "translation" in each["reason"]
    ]
    assert list(report.utterances.cer.isna()) == [False] * 5 + [True] * 3


def test_a_fix_goes_to_the_answer_and_to_a_text_that_repeats_it():
    rows = [canary(clip("a.wav"), "a  b", text="a  b"), canary(clip("b.wav"), "c  d", "de", text="e  f")]
    check(jsonl("m.json", rows), profile="nemo-canary", fix=True)
    assert [(each["answer"], each["text"]) for each in records("out/clean/m.json")] == [
        ("a b", "a b"),
        ("c d", "e  f"),
    ]


def test_canary_needs_both_languages_which_an_export_takes_from_a_column():
    rows = [canary(clip("a.wav"), "a"), canary(clip("b.wav"), "b", target=None)]
    assert errors(check(jsonl("m.json", rows), profile="nemo-canary")) == [[], ["manifest-dialect"]]
    put("m.csv", "path,text,locale\na.wav,a,de\nb.wav,b,\n")
    assert errors(check("m.csv", "to", profile="nemo-canary", to="nemo")) == [[], ["manifest-dialect"]]
    assert [(each["source_lang"], each["target_lang"]) for each in records("to/clean/m.jsonl")] == [
        ("de", "de")
    ]


def test_only_the_classic_loader_stops_at_a_duration_without_an_offset():
    path = jsonl("m.json", [canary(clip("a.wav", 48000), "a")])
    assert check(path, profile="nemo-canary").utterances.duration[0] == 3
    either = check(path, profile="nemo-transducer", max_duration=2)
    assert (either.utterances.duration[0], errors(either)) == (1, [["too-long"]])


def test_a_transducer_has_no_bound_on_its_labels():
    path = jsonl(
        "m.json", [{"audio_filepath": str(clip("a.wav")), "duration": 1, "text": "one two three four"}]
    )
    assert errors(check(path, profile="nemo-fastconformer", alphabet="en")) == [["ctc-infeasible"]]
    assert errors(check(path, profile="nemo-transducer", alphabet="en")) == [[]]
