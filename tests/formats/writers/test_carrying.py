"""--to takes an input's other columns along, and names those that it cannot."""

import json
from pathlib import Path

import pytest
import tars
from builders import check, clip, data_dir, jsonl, put, read_csv, table
from datasets_built import shard, stored, utterances
from lhotse_records import cut, loaded, recording
from split_corpora import TARGETS
from typed_columns import TYPED, typed_records

pytestmark = pytest.mark.slow


def records_in_copy(report):
    """What the copy states of each row, by name."""
    (entry,) = report.summary["by_input"].values()
    path, to = Path("out", entry["clean"]), report.summary["settings"]["to"]
    if to == "kaldi":
        tables = {each.name.removeprefix("utt2"): table(each) for each in path.glob("utt2*")}
        ids = sorted(tables["spk"], key=lambda id: id[-8:])
        return [{name: values[id] for name, values in tables.items()} for id in ids]
    if to == "huggingface":
        return stored(next(path.rglob("*.parquet"))).to_pylist()
    if to == "webdataset":
        return [
            json.loads(data) for name, data in tars.unpacked(*path.glob("*.tar")) if name.endswith(".json")
        ]
    if to == "lhotse":
        return [each["supervisions"][0] | each.get("custom", {}) for each in loaded(path)]
    return read_csv(path) if to in ("csv", "deepspeech") else loaded(path)


def as_table():
    clip("a.wav"), clip("b.wav")
    return put("m.csv", 'path,topic,text\na.wav,"news, old",yes\nb.wav,é,no\n')


def as_records():
    return jsonl(
        "m.jsonl",
        [{"audio": str(clip(f"{at}.wav")), "text": "yes", "topic": each} for at, each in enumerate(TOPICS)],
    )


def as_data_dir():
    audio = {name: clip(f"{name}.wav").resolve() for name in "ab"}
    return data_dir("d", audio, utt2topic=dict(zip("ab", TOPICS, strict=True)))


def as_cuts():
    cuts = (
        cut(f"u{at}", recording(f"{at}.wav")) | {"custom": {"topic": each}} for at, each in enumerate(TOPICS)
    )
    return jsonl("cuts.jsonl", cuts)


def as_dataset():
    shard("d.parquet", utterances([0, 1], topic=TOPICS))
    return "d.parquet"


def as_shard():
    first, second = (tars.samples([number]) for number in range(2))
    return tars.shard(
        "s.tar", [*first, ("u0.json", json.dumps({"topic": TOPICS[0]})), *second, ("u1.topic", TOPICS[1])]
    )


TOPICS = ["news, old", "é"]


@pytest.mark.parametrize(
    ("build", "to"),
    [
        *((as_table, to) for to in TARGETS),
        (as_records, "kaldi"), (as_data_dir, "deepspeech"), (as_cuts, "huggingface"),
        (as_dataset, "webdataset"), (as_shard, "nemo"),
    ],
)  # fmt: skip
def test_every_target_gets_a_column_and_every_source_gives_it(build, to):
    report = check(build(), to=to, fix=True)
    assert [record["topic"] for record in records_in_copy(report)] == TOPICS
    again = check(f"out/{report.summary['train_on'][0]}", "again")
    assert again.findings[again.findings.severity == "error"].empty
    assert list(again.utterances.transcript) == list(report.utterances.transcript)


@pytest.mark.parametrize("to", ["nemo", "lhotse", "webdataset"])
@pytest.mark.parametrize("batch_rows", [1, 100])
def test_json_keeps_its_types(to, batch_rows, monkeypatch):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", batch_rows)
    records = records_in_copy(check(typed_records(), to=to))
    assert [{name: record[name] for name in TYPED[1] if name in record} for record in records] == TYPED


def test_parquet_keeps_the_types_that_a_column_can_have():
    first, second = records_in_copy(check(typed_records(), to="huggingface"))
    assert [first[name] for name in TYPED[1]] == [3, 0.5, True, ["a"], {"room": 1, "mic": None}, "1", None]
    assert (second["odd"], second["late"]) == ('"one"', "x")


@pytest.mark.parametrize(("to", "name"), [("nemo", "text"), ("huggingface", "sentence")])
def test_a_column_that_the_trainer_would_take_for_its_own_is_renamed(to, name):
    clip("a.wav"), put("m.csv", f"path,transcript,{name}\na.wav,yes,Yes!\n")
    report = check("m.csv", to=to)
    (record,) = records_in_copy(report)
    assert (record["text"], record[f"original_{name}"]) == ("yes", "Yes!")
    assert f"{name} is original_{name}" in " ".join(report.summary["notes"])


def test_what_a_fix_makes_untrue_is_not_carried_as_it_was():
    clip("a.wav", 64000, rate=32000), put("m.csv", "path,text,start,end,sample_rate\na.wav,yes,1,2,32000\n")
    (record,) = records_in_copy(check("m.csv", to="deepspeech", fix=True))
    assert (list(record), record["sample_rate"]) == (
        ["wav_filename", "wav_filesize", "transcript", "sample_rate"],
        "16000",
    )


def test_what_the_target_cannot_hold_is_named():
    shard("d.parquet", utterances([0, 1], photo=[b"\xff", b"\xfe"], topic=["news", None]))
    notes = " ".join(check("d.parquet", to="kaldi", fix=True).summary["notes"])
    assert "the copy lacks photo," in notes and "the copy lacks topic," in notes


@pytest.mark.parametrize("to", TARGETS)
def test_recordings_that_share_the_id_of_a_sentence_are_all_kept(to):
    clip("a.wav"), clip("b.wav"), put("m.csv", "id,path,text\n7,a.wav,yes\n7,b.wav,yes\n")
    report = check("m.csv", to=to)
    assert check(f"out/{report.summary['train_on'][0]}", "again").utterances.kept.tolist() == [True, True]
    assert list(check("m.csv", profile="kaldi").utterances.kept) == [True, False]


def test_the_keys_of_shards_may_start_again_in_each():
    for number, text in enumerate(("yes", "no")):
        tars.shard(f"d/s-{number}.tar", [("0.wav", tars.sound(number)), ("0.txt", text)])
    report = check("d")
    assert (list(report.utterances.kept), list(report.findings.severity)) == ([True, True], ["warning"])


def test_a_folder_s_partition_is_a_column():
    shard("d/lang=tw/part-0.parquet", utterances([0]))
    assert records_in_copy(check("d", to="nemo", fix=True))[0]["lang"] == "tw"
