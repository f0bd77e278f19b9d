"""`datasets` loads the clean copies of Parquet and Arrow datasets, and what --to huggingface writes."""

import os

import pytest
from builders import STRICT, check, clip, jsonl, oracle
from datasets_built import two_languages, utterances

datasets = pytest.importorskip("datasets")


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def loaded(folder, *config):
    return datasets.load_dataset(os.path.abspath(folder), *config, cache_dir="cache")


def heard(splits):
    return {
        name: [(row["text"], row["audio"].get_all_samples().data.shape[1]) for row in split]
        for name, split in splits.items()
    }


@pytest.mark.parametrize(("fixture", "load"), [("hf_parquet", loaded), ("hf_arrow", datasets.load_from_disk)])
def test_a_copy_has_the_kept_rows_and_the_converted_audio(fixture, load):
    truth = oracle(fixture)
    check(fixture, profile=STRICT, unsafe_fixes=True)
    scale = {"": 1, "sample_rate_8000": 2}
    assert heard(load(f"out/clean/{fixture}")) == {
        "train": [
            (row["text"], scale[row["faulty"]] * int(row["samples"]))
            for row in truth
            if row["faulty"] in scale
        ]
    }


def test_every_config_loads_after_shards_and_a_split_have_gone():
    two_languages()
    check("set")

    def ids(config, column="id"):
        return {name: list(split[column]) for name, split in loaded("out/clean/set", config).items()}

    assert ids("en") == {"train": ["u0", "u1", "u4"], "test": ["u5"]}
    assert ids("de") == {"train": ["u6"]}
    assert ids("all") == {"train": ["u6", "u0", "u1", "u4"]}
    assert ids("words", "word") == {"train": ["a", "b"]}


def test_a_loaded_dataset_that_was_saved_with_a_split_that_is_lost():
    oracle("hf_parquet")
    whole = loaded("hf_parquet")["train"]
    datasets.DatasetDict(train=whole.select([0, 1, 2]), test=whole.select([7])).save_to_disk("saved")
    check("saved")
    copy = datasets.load_from_disk("out/clean/saved")
    assert {name: list(split["id"]) for name, split in copy.items()} == {"train": ["utt0", "utt2"]}
    assert copy["train"].info.splits["train"].num_examples == 2


def test_the_copies_of_what_polars_duckdb_and_datasets_wrote():
    import duckdb
    import polars

    table = utterances(range(3), empty=[1])
    for name in ("polars", "duckdb", "datasets"):
        os.mkdir(name)
    polars.from_arrow(table).write_ipc("polars/a.arrow", compression="zstd")
    duckdb.from_arrow(table).query("t", "COPY t TO 'duckdb/a.parquet' (PARQUET_VERSION V2)")
    datasets.Dataset(table).cast_column("audio", datasets.Audio()).to_parquet("datasets/a.parquet")
    check(["polars", "duckdb", "datasets"], ignore="corpus")
    for name in ("polars", "duckdb", "datasets"):
        rows = loaded(f"out/clean/{name}")["train"].with_format("arrow")[:]
        assert rows.to_pylist() == table.take([0, 2]).to_pylist()


def test_to_huggingface():
    clip("a.flac", 32000), clip("b.mp3", 48000, rate=48000)
    records = [
        {"audio": "a.flac", "text": "one", "offset": 1, "duration": 0.5, "split": "train", "speaker": "x"},
        {"audio": "b.mp3", "text": "two", "split": "test"},
    ]
    check(jsonl("m.jsonl", records), to="huggingface")
    assert heard(loaded("out/clean/m")) == {"train": [("one", 8000)], "test": [("two", 48000)]}
