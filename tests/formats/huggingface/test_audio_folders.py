"""Hugging Face audio folders, as inputs. consumers/test_datasets.py loads their copies."""

import gzip
import json
import os
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from builders import about_files, check, clip, errors, message, put, read_csv, read_only
from partly_loaded import FOLDERS, Folder, build

from corpuslint import UsageError

pytestmark = pytest.mark.slow


def test_metadata_is_written_back_in_kind_and_no_two_clips_get_one_name():
    first, second = clip("train/a.wav", seed=1), clip("test/a.wav", seed=2)
    put("train/metadata.jsonl.gz", gzip.compress(b'{"file_name": "a.wav", "transcription": "yes"}\n'))
    put("test/metadata.csv", "file_name,transcription\na.wav,no\n")
    report = check(["train/metadata.jsonl.gz", "test"])
    described = [(entry["format"], entry["role"]) for entry in report.summary["by_input"].values()]
    assert described == [("huggingface-jsonl", "train"), ("huggingface-csv", "held-out")]
    rows = [json.loads(gzip.decompress(Path("out/clean/metadata.jsonl.gz").read_bytes()))]
    rows += read_csv("out/clean/metadata.csv")
    copies = [Path("out/clean", row["file_name"]).read_bytes() for row in rows]
    assert copies == [first.read_bytes(), second.read_bytes()]


@pytest.mark.parametrize("name", ["../a.wav", "./../a.wav", "..\\a.wav", "{here}/a.wav"])
def test_a_name_that_datasets_refuses_is_reported_once(name):
    clip("a.wav"), clip("set/b.wav")
    put("set/metadata.csv", f"file_name,text\nb.wav,one\n{name.format(here=os.getcwd())},two\n")
    report = check("set")
    assert list(zip(report.findings.rule, report.findings.line, strict=True)) == [("manifest-dialect", 3)]
    assert "datasets refuses" in message(report, "manifest-dialect")
    again = check("out/clean", "again")
    assert (again.findings.empty, len(again.utterances)) == (True, 2)


def test_a_folder_of_splits_has_roles_and_keeps_its_layout():
    for split, seeds in (("train", (1, 2)), ("test", (2,))):
        names = [clip(f"set/data/{split}/{seed}.wav", seed=seed).name for seed in seeds]
        put(
            f"set/data/{split}/metadata.csv",
            "audio_file_name,text\n" + "".join(f"{name},{split}\n" for name in names),
        )
    for _ in range(2):  # the second run finds the first one's copies inside the folder
        report = check("set", "set/out")
        assert list(zip(report.utterances.split, errors(report), strict=True)) == [
            ("test", []), ("train", []), ("train", ["leaked-audio"]),
        ]  # fmt: skip
    assert sorted(os.listdir("set/out/clean/set/data/train")) == ["1.wav", "metadata.csv"]


def test_links_go_with_their_rows_and_the_clips_stay():
    put("set/metadata.csv", "file_name,text\nwav/a.wav,one\nwav/b.wav,two\n")
    clips = {clip(f"set/wav/{name}.wav", count): count for name, count in (("a", 16000), ("b", 32000))}
    check("set")
    check("set", max_duration=1.5)
    assert os.listdir("out/clean/wav") == ["a.wav"]
    assert all(path.stat().st_size == 44 + 2 * count for path, count in clips.items())


def test_absolute_names_are_written_when_they_are_asked_for():
    put("metadata.csv", f"file_name,text\n{clip('a.wav')},one\n")
    assert "datasets refuses" in check("metadata.csv", output_paths="absolute").summary["notes"][0]
    assert read_csv("out/clean/metadata.csv")[0]["file_name"] == os.path.abspath("a.wav")


def typed_metadata():
    clip("set/a.wav"), clip("set/c.wav")
    columns = {
        "file_name": ["a.wav", "absent.wav", "c.wav", None],
        "text": pa.array([" one", "two", "three", "four"], pa.large_string()),
        "duration": pa.array([5, 1, 1, 1], pa.float32()),
        "speaker": pa.array(["x", "y", "x", None]).dictionary_encode(),
        "words": [[{"at": 0.5}], [], None, []],
        "votes": pa.array([1, 2, None, 4], pa.int8()),
    }
    pq.write_table(table := pa.table(columns), "set/metadata.parquet")
    return table


def test_parquet_metadata_keeps_its_types():
    table = typed_metadata()
    report = check("set", fix=True)
    assert errors(report) == [[], ["missing-audio"], [], ["malformed-row"]]
    copy, kept = pq.read_table("out/clean/set/metadata.parquet"), table.take([0, 2]).to_pylist()
    assert copy.schema == pq.read_schema("set/metadata.parquet")
    assert copy.to_pylist() == [kept[0] | {"text": "one", "duration": 1}, kept[1]]


def test_parquet_metadata_that_has_gone_is_judged_again_without_a_copy():
    typed_metadata()
    report = check("set")
    os.remove("set/metadata.parquet")
    again = report.rejudge()
    assert [entry["clean"] for entry in again.summary["by_input"].values()] == [None]
    assert (errors(again), about_files(again)) == (errors(report), [])


def test_parquet_metadata_that_cannot_be_read_is_named():
    typed_metadata()
    put("set/metadata.parquet", Path("set/metadata.parquet").read_bytes()[:-20])
    with pytest.raises(UsageError, match="damaged or incomplete Parquet"):
        check("set")
    pq.write_table(pa.table({"name": ["a"], "text": ["a"]}), "set/metadata.parquet")
    with pytest.raises(UsageError, match="no audio column"):
        check("set")
    one_long_text = pa.DictionaryArray.from_arrays([0] * 30_000, ["a" * 10**6])
    pq.write_table(
        pa.table({"file_name": one_long_text, "text": one_long_text}),
        "set/metadata.parquet",
        store_schema=False,
    )
    with pytest.raises(UsageError, match="limit"):
        check("set")


def test_two_folders_of_one_name_each_stay_whole():
    for split in ("a/set/train", "a/set/test", "b/set/train"):
        put(f"{split}/metadata.csv", f"file_name,text\n{clip(f'{split}/x.wav').name},{split[-4:]}\n")
    put("a/set/README.md", "---\nconfigs:\n- config_name: all\nlicense: cc0-1.0\n---\nconfigs: none\n")
    copies = [entry["clean"] for entry in check(["a/set", "b/set"]).summary["by_input"].values()]
    assert copies == [f"clean/{each}/metadata.csv" for each in ("a/set/test", "a/set/train", "b/set/train")]
    assert Path("out/clean/a/set/README.md").read_text() == "---\nconfigs:\n- config_name: all\n---\n"


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_metadata_that_datasets_skips_gets_a_warning_and_its_copy_none(folder):
    report = read_only(build(folder))
    assert list(report.findings.file) == [f"set/{name}" for name in folder.skipped]
    assert about_files(report) == [("manifest-dialect", "warning")] * len(folder.skipped)
    (train_on,) = report.summary["train_on"]
    again = check(f"out/{train_on}", "again", depth="manifest")
    assert (again.findings.empty, len(again.utterances)) == (True, len(report.utterances))


def test_metadata_of_other_clips_below_the_top_one_is_said_to_be_unchecked():
    rows = {
        "metadata.csv": {"a/b.wav": "a"},
        "a/metadata.csv": {"b.wav": "a"},
        "more/metadata.csv": {"c.wav": "a"},
    }
    (note,) = read_only(build(Folder(rows, []))).summary["notes"]
    assert note.endswith("only if you name it too: more/metadata.csv.")
