"""The language and a recogniser's text, from every form that can state them."""

import json
from pathlib import Path

import datasets_built
import lhotse_records
import openpyxl
import pyarrow as pa
import pytest
import tars
from builders import clip, data_dir, jsonl, put, read_only

from corpuslint.outputs.evidence import Evidence

LANGUAGES, PREDICTIONS = ["de", "pt-BR", None], ["ja", None, "yes"]
RECORDS = [
    {"path": f"{number}.wav", "text": "yes", "lang": language, "pred_text": prediction}
    for number, (language, prediction) in enumerate(zip(LANGUAGES, PREDICTIONS, strict=True))
]


def stated(input, **options):
    read_only(input, **options)
    evidence = Evidence.load(Path("out/evidence"))
    rows = pa.concat_tables(evidence.rows.read(extent.number) for extent in evidence.extents)
    return rows["language"].to_pylist(), rows["pred_text"].to_pylist()


def delimited(name, header, delimiter=","):
    rows = [header, *([value or "" for value in record.values()] for record in RECORDS)]
    return put(name, "".join(delimiter.join(row) + "\n" for row in rows))


def workbook():
    book = openpyxl.Workbook()
    for row in [list(RECORDS[0]), *(list(record.values()) for record in RECORDS)]:
        book.active.append(row)
    book.save("m.xlsx")
    return "m.xlsx"


def nemo(key):
    renamed = {"path": "audio_filepath", "lang": key}
    return jsonl(
        "m.json", [{renamed.get(k, k): v for k, v in each.items()} | {"duration": 1} for each in RECORDS]
    )


def tar():
    members = [
        member
        for number, record in enumerate(RECORDS)
        for member in ((f"{number}.wav", tars.sound(number)), (f"{number}.json", json.dumps(record)))
    ]
    return tars.shard("m.tar", members)


def supervisions():
    recording = lhotse_records.recording("a.wav")
    return recording, [
        lhotse_records.supervision(
            f"u{number}", recording, language=each["lang"], custom={"pred_text": each["pred_text"]}
        )
        for number, each in enumerate(RECORDS)
    ]


def cuts():
    recording, said = supervisions()
    return jsonl(
        "cuts.jsonl", [lhotse_records.cut(each["id"], recording, supervisions=[each]) for each in said]
    )


def pair():
    recording, said = supervisions()
    jsonl("recordings.jsonl", [recording])
    return jsonl("supervisions.jsonl", said)


def parquet():
    table = datasets_built.utterances(range(3), language=LANGUAGES, pred_text=PREDICTIONS)
    datasets_built.shard("m.parquet", table)
    return "m.parquet"


FORMS = {
    "csv": lambda: delimited("m.csv", ["path", "text", "Language", "Pred Text"]),
    "tsv": lambda: delimited("m.tsv", ["path", "text", "language-code", "pred_text"], "\t"),
    "common voice": lambda: put(
        "train.tsv",
        "client_id\tpath\tsentence\tlocale\tpred_text\n"
        + "".join("c\t" + "\t".join(value or "" for value in each.values()) + "\n" for each in RECORDS),
    ),
    "xlsx": workbook,
    "json lines": lambda: jsonl("m.jsonl", RECORDS),
    "json array": lambda: put("m.json", json.dumps(RECORDS, indent=1)),
    "nemo": lambda: nemo("Language"),
    "nemo multitask": lambda: nemo("source_lang"),
    "tar": tar,
    "cuts": cuts,
    "supervisions": pair,
    "parquet": parquet,
}


@pytest.mark.parametrize("form", FORMS)
def test_both_are_read(form):
    assert stated(FORMS[form]()) == (LANGUAGES, PREDICTIONS)


def test_a_class_label_is_read_as_its_number():
    datasets_built.shard("m.parquet", datasets_built.utterances(range(2), lang_id=[0, 19]))
    assert stated("m.parquet")[0] == ["0", "19"]


def test_a_data_dir_states_languages_in_a_table():
    audio = {name: clip(f"{name}.wav") for name in "ab"}
    assert stated(data_dir("data", audio, utt2lang={"a": "en", "b": "fr"}))[0] == ["en", "fr"]


@pytest.mark.parametrize(("third", "expected"), [("ZH", "ZH"), ("English", "English"), ("neutral", None)])
def test_a_list_has_its_language_after_the_speaker(third, expected):
    lines = "".join(f"{number}.wav|ann|{third}|the words of row {number}\n" for number in range(3))
    assert stated(put("m.list", lines))[0] == [expected] * 3


def test_a_cut_joins_what_its_supervisions_state():
    recording = lhotse_records.recording("a.wav")
    said = [
        lhotse_records.supervision(
            text, recording, text, start=start, duration=0.5, language="en", custom={"pred_text": text}
        )
        for start, text in ((0.5, "two"), (0, "one"))
    ]
    cut = lhotse_records.cut("both", recording, supervisions=said)
    assert stated(jsonl("cuts.jsonl", [cut])) == (["en"], ["one two"])


@pytest.mark.parametrize("form", ["csv", "json lines", "tar"])
def test_a_prediction_that_is_the_transcript_is_no_second_opinion(form):
    assert stated(FORMS[form](), text_column="pred_text")[1] == [None] * 3


def test_values_that_are_no_text_are_passed_over():
    assert stated(jsonl("m.jsonl", [RECORDS[0] | {"lang": ["en"], "pred_text": 7}])) == ([None], [None])
