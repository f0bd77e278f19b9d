"""`datasets` loads each clean audio folder, with the transcripts and the audio of the kept rows."""

import os

import pandas as pd
import pytest
import soundfile
from builders import STRICT, check, clip, put
from partly_loaded import FOLDERS, build

datasets = pytest.importorskip("datasets")

WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "parquet": lambda frame, path: frame.to_parquet(path),
}
each_kind = pytest.mark.parametrize("kind", WRITERS)


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def metadata(folder, kind, **columns):
    os.makedirs(folder, exist_ok=True)
    WRITERS[kind](pd.DataFrame(columns), f"{folder}/metadata.{kind}")


def loaded(folder, *columns):
    """By split: each row's text, and the samples of its clips."""

    def rows(split):
        for column in columns:
            split = split.cast_column(column, datasets.Audio(decode=False))
        return [
            (row["text"], *(soundfile.info(row[each]["path"]).frames for each in columns)) for row in split
        ]

    both = [
        {
            name: rows(split)
            for name, split in datasets.load_dataset(*path, cache_dir="cache", **options).items()
        }
        for path, options in ((["audiofolder"], {"data_dir": str(folder)}), ([os.path.abspath(folder)], {}))
    ]
    assert both[0] == both[1]
    return both[0]


@each_kind
def test_every_way_of_naming_a_clip(kind):
    counts = {
        "set/a.wav": 8000,
        "set/sub/b.wav": 8001,
        "c.wav": 8002,
        "far/test/a.wav": 8003,
        "set/my_test_1.wav": 8004,
    }
    for name, count in counts.items():
        clip(name, count)
    clip("set/fast.flac", 3 * 8005, rate=48000)
    names = [
        "a.wav",
        "sub/b.wav",
        "absent.wav",
        "../c.wav",
        os.path.abspath("far/test/a.wav"),
        "my_test_1.wav",
        "fast.flac",
    ]
    metadata("set", kind, file_name=names, text=list("abxcdef"))
    (entry,) = check("set", profile=STRICT, fix=True).summary["by_input"].values()
    assert loaded(os.path.dirname(f"out/{entry['clean']}"), "audio") == {
        "train": list(zip("abcdef", range(8000, 8006), strict=True))
    }


@each_kind
def test_a_folder_of_splits(kind):
    for split, count in (("train", 8000), ("test", 8001)):
        metadata(f"set/{split}", kind, file_name=[clip(f"set/{split}/a.wav", count).name], text=[split])
    metadata("set/dev", kind, file_name=["absent.wav"], text=["dev"])
    check("set")
    assert loaded("out/clean/set", "audio") == {"train": [("train", 8000)], "test": [("test", 8001)]}


@each_kind
def test_one_metadata_file_above_its_splits(kind):
    clip("set/data/train/a.wav", 8000), clip("set/data/test/b.wav", 8001)
    metadata("set", kind, file_name=["data/train/a.wav", "data/test/b.wav"], text=["one", "two"])
    (entry,) = check("set").summary["by_input"].values()
    folder = os.path.dirname(f"out/{entry['clean']}")
    assert loaded(folder, "audio") == {"train": [("one", 8000)], "test": [("two", 8001)]}


@each_kind
def test_several_columns_of_files(kind):
    clip("set/a.wav", 8000), clip("b.wav", 8001)
    metadata("set", kind, noise_file_name=["../b.wav"], speech_file_name=["a.wav"], text=["one"])
    report = check("set")
    assert report.utterances.samples[0] == 8000
    (entry,) = report.summary["by_input"].values()
    assert loaded(os.path.dirname(f"out/{entry['clean']}"), "speech", "noise") == {
        "train": [("one", 8000, 8001)]
    }


def test_metadata_that_a_spreadsheet_saved():
    clip("set/a.wav", 8000)
    put("set/metadata.csv", "My set;\r\nFile_Name;text\r\na.wav;one, two\r\n;\r\n".encode("utf-16"))
    check("set")
    assert loaded("out/clean", "audio") == {"train": [("one, two", 8000)]}


@pytest.mark.parametrize("kinds", [("csv", "csv"), ("csv", "jsonl"), ("jsonl", "jsonl")], ids="-".join)
def test_dropping_rows_leaves_the_splits_with_one_set_of_column_types(kinds):
    for name, count in (("train/a.wav", 8000), ("train/dev/b.wav", 8001), ("test/c.wav", 8002)):
        clip(f"set/{name}", count)
    train = {"accent": [None, None, "us"], "votes": [1, 2, None], "text": ["007", "12", "x"]}
    metadata("set/train", kinds[0], file_name=["a.wav", "dev/b.wav", "gone.wav"], **train)
    metadata("set/test", kinds[1], file_name=["c.wav"], accent=["uk"], votes=[2.5], text=["yes"])
    report = check("set")
    assert "Train on out/clean/set " in repr(report)
    assert all(os.path.isfile(f"out/{each['clean']}") for each in report.summary["by_input"].values())
    assert loaded("out/clean/set", "audio") == {
        "train": [("007", 8000), ("12", 8001)],
        "test": [("yes", 8002)],
    }
    assert list(check("out/clean/set", "again").utterances.kept) == [True] * 3


def test_the_configs_of_a_dataset_card_load_from_the_copy():
    for language, count in (("en", 8000), ("de", 8001)):
        clip(f"set/{language}/train/a.wav", count)
        metadata(f"set/{language}/train", "csv", file_name=["a.wav", "gone.wav"], text=[language, "x"])
    configs = "".join(f"- config_name: {each}\n  data_dir: {each}\n" for each in ("en", "de"))
    put("set/README.md", f"---\nlicense: cc0-1.0\nconfigs:\n{configs}size_categories:\n- n<1K\n---\n")
    check("set")
    german = datasets.load_dataset(os.path.abspath("out/clean/set"), "de", cache_dir="cache")
    assert list(german["train"]["text"]) == ["de"]


@pytest.mark.parametrize("folder", FOLDERS.values(), ids=FOLDERS)
def test_a_folder_that_loads_in_part_has_a_copy_that_loads_whole(folder):
    def texts(path):
        splits = datasets.load_dataset(os.path.abspath(path), cache_dir="cache")
        with_text = {name: rows for name, rows in splits.items() if "text" in rows.column_names}
        return sorted((name, text) for name, rows in with_text.items() for text in rows["text"])

    def splits_in(names):
        return sorted((split, split) for name in names for split in folder.rows[name].values())

    (train_on,) = check(build(folder), depth="manifest").summary["train_on"]
    assert texts("set") == splits_in(folder.rows.keys() - folder.skipped)
    assert texts(f"out/{train_on}") == splits_in(folder.rows)
