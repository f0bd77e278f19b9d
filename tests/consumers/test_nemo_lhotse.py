"""NeMo's Lhotse loader gives each kept row, as the classic one does, and Canary can prompt with it."""

import contextlib
import json
from pathlib import Path

import pytest
from builders import about_files, check, clip, encoded, jsonl, noise, put
from nemo.collections.common.data.lhotse.nemo_adapters import LazyNeMoIterator, LazyNeMoTarredIterator
from nemo.collections.common.parts.preprocessing.manifest import item_iter
from tars import packed

PLAIN = {"audio_filepath": "a.wav", "duration": 2, "text": "one"}
# Each with the samples that it stands for.
MISREAD = {
    "audio_filename": ({"audio_filename": "a.wav", "duration": 2, "text": "one"}, 32000),
    "normalized_text": ({"audio_filepath": "a.wav", "duration": 2, "normalized_text": "one"}, 32000),
    "text_filepath": ({"audio_filepath": "a.wav", "duration": 2, "text_filepath": "a.txt"}, 32000),
    "a list": (PLAIN | {"audio_filepath": ["a.wav"]}, 32000),
    "to the end": (PLAIN | {"offset": 0.5, "duration": 0}, 24000),
    "a quoted offset": (PLAIN | {"offset": "0.5", "duration": 1}, 16000),
    "a rate and an offset": (PLAIN | {"offset": 0.5, "duration": 1, "sample_rate": 16000}, 16000),
    "a quoted rate": (PLAIN | {"sample_rate": "16000"}, 32000),
    "a wrong rate": (PLAIN | {"sampling_rate": 8000}, 32000),
    "a rate and a wrong duration": (PLAIN | {"duration": 4, "sample_rate": 16000}, 32000),
}


def loaded(cuts):
    return [(cut.supervisions[0].text, cut.load_audio().shape[1]) for cut in cuts]


def loaded_or_none(make):
    with contextlib.suppress(Exception):
        return loaded(make())


@pytest.mark.parametrize("name", MISREAD)
def test_what_it_refuses_or_misreads_is_an_error_and_the_copy_loads(name):
    record, samples = MISREAD[name]
    clip("a.wav", 32000), put("a.txt", "one")
    report = check(jsonl("m.json", [record]), profile="nemo-transducer")
    assert loaded_or_none(lambda: LazyNeMoIterator("m.json")) != [("one", samples)]
    assert ("manifest-dialect", "error") in about_files(report)
    assert loaded(LazyNeMoIterator("out/clean/m.json")) == [("one", samples)]
    assert [item["text"] for item in item_iter("out/clean/m.json")] == ["one"]
    assert not about_files(check("out/clean/m.json", "again", profile="nemo-transducer"))


def test_a_first_span_without_an_offset_gets_one():
    clip("a.wav", 32000)
    report = check(jsonl("m.json", [PLAIN | {"duration": 1}, PLAIN | {"offset": 1, "duration": 1}]))
    assert loaded(LazyNeMoIterator("m.json")) == [("one", 32000), ("one", 16000)]
    assert about_files(report) == [("manifest-dialect", "warning")]
    assert loaded(LazyNeMoIterator("out/clean/m.json")) == [("one", 16000)] * 2


def test_it_skips_the_rows_that_are_dropped_as_skipped():
    marks = [False, 0, "", None, True, 1, "too noisy"]
    rows = [
        PLAIN | {"audio_filepath": str(clip(f"{at}.wav", 32000)), "text": "abcdefg"[at], "_skipme": mark}
        for at, mark in enumerate(marks)
    ]
    kept = check(jsonl("m.json", rows)).utterances.query("kept").transcript
    assert [text for text, _ in loaded(LazyNeMoIterator("m.json"))] == list(kept) == list("abcd")


def test_spans_that_are_exported_with_their_rate():
    put("m.csv", f"path,text,start,end,sample_rate\n{clip('a.wav', 32000)},one,0.5,1.5,16000\n")
    check("m.csv", to="nemo")
    assert loaded(LazyNeMoIterator("out/clean/m.jsonl")) == [("one", 16000)]


@pytest.mark.parametrize(
    ("members", "record"),
    [
        (["a.wav", "b.wav"], PLAIN | {"shard_id": 0}),
        (["a.wav"], PLAIN),
        (["a.flac"], PLAIN | {"shard_id": 0}),
    ],
)
def test_a_tarred_dataset_that_it_refuses(members, record):
    def cuts(folder):
        return LazyNeMoTarredIterator(f"{folder}/tarred_audio_manifest.json", f"{folder}/audio_0.tar")

    put("d/audio_0.tar", packed([(name, encoded(noise(32000), format=name[2:].upper())) for name in members]))
    jsonl("d/tarred_audio_manifest.json", [record])
    report = check("d", profile="nemo-conformer")
    assert loaded_or_none(lambda: cuts("d")) is None
    assert [severity for _, severity in about_files(report)] == ["error"]
    assert loaded(cuts("out/clean/d")) == [("one", 32000)]
    assert report.summary["train_on"]


def test_canary_takes_an_export_and_refuses_a_row_without_its_languages():
    from nemo.collections.common.prompts.canary2 import canary2

    class Prompted(Exception):
        pass

    class Formatter:
        PROMPT_LANGUAGE_SLOT = "prompt_language"

        def encode_dialog(self, turns):
            raise Prompted(turns[0]["slots"]["target_lang"], turns[1]["slots"]["text"])

    put("m.csv", f"path,text,language\n{clip('a.wav', 32000)},eins,de\n")
    check("m.csv", profile="nemo-canary", to="nemo")
    with pytest.raises(Prompted, match="'de', 'eins'"):
        canary2(next(iter(LazyNeMoIterator("out/clean/m.jsonl"))), Formatter())
    record = json.loads(Path("out/clean/m.jsonl").read_text()) | {"audio_filepath": "a.wav"}
    del record["target_lang"]
    assert not check(jsonl("n.json", [record]), "other", profile="nemo-canary").utterances.kept[0]
    with pytest.raises(RuntimeError, match="target_lang"):
        canary2(next(iter(LazyNeMoIterator("n.json"))), Formatter())
