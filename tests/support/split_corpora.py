"""One corpus with a training, a dev and a test split, in many forms. Each function returns its inputs."""

import json
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import tars
from builders import data_dir, jsonl, put
from datasets_built import card, config, shard, wav
from lhotse_records import cut, recording


class Row(NamedTuple):
    number: int
    split: str
    text: str

    @property
    def audio(self):
        return wav(self.number)


ROWS = [
    Row(0, "test", "a warm stone"),
    Row(1, "train", "the red boat"),
    Row(2, "dev", "two old maps"),
    Row(3, "train", "a long walk"),
]
SPLITS = ("train", "dev", "test")
# The length of a clip tells its number.
TRAINING = [(8000 + row.number, row.text) for row in ROWS if row.split == "train"]


def _of(split):
    return [row for row in ROWS if row.split == split]


def _frame(rows=ROWS, folder="c", path="path", name="{row.number}.wav"):
    names = [name.format(row=row) for row in rows]
    for row, each in zip(rows, names, strict=True):
        put(f"{folder}/{each}", row.audio)
    return pd.DataFrame(
        {path: names, "text": [row.text for row in rows], "split": [row.split for row in rows]}
    )


def _embedded(rows, **columns):
    audio = [{"bytes": row.audio, "path": f"{row.number}.wav"} for row in rows]
    return pa.table({"audio": audio, "text": [row.text for row in rows], **columns})


def csv_with_a_column():
    _frame().to_csv("c/all.csv", index=False)
    return "c/all.csv"


def csv_with_blanks_for_training():
    _frame().replace("train", "").to_csv("c/all.csv", index=False)
    return "c/all.csv"


def csv_with_unknown_splits():
    _frame().replace({"dev": "invalidated", "test": "Hold-out"}).to_csv("c/train.csv", index=False)
    return "c/train.csv"


def csv_with_a_subset():
    _frame().rename(columns={"split": "Subset"}).replace("train", "studio").to_csv("c/all.csv", index=False)
    return "c/all.csv"


def nemo_with_a_key():
    return jsonl("c/all.json", _frame(path="audio_filepath").assign(duration=0.51).to_dict("records"))


def workbook_with_a_column():
    _frame().to_excel("c/all.xlsx", index=False)
    return "c/all.xlsx"


def workbook_of_sheets():
    frames = {split: _frame(_of(split)).drop(columns="split") for split in SPLITS[::-1]}
    with pd.ExcelWriter("c/all.xlsx") as workbook:
        for split, frame in frames.items():
            frame.to_excel(workbook, sheet_name=split, index=False)
    return "c/all.xlsx"


def parquet_table_with_a_column():
    _frame().to_parquet("c/all.parquet")
    return "c/all.parquet"


def dataset_of_tables_with_a_column():
    frame = _frame().assign(path=lambda each: "../" + each.path)
    for name, rows in (
        ("train-00000-of-00002", [0, 1]),
        ("train-00001-of-00002", [3]),
        ("dev-00000-of-00001", [2]),
    ):
        shard(f"c/data/{name}.parquet", pa.Table.from_pandas(frame.loc[rows], preserve_index=False))
    return "c"


def three_tables():
    for split in SPLITS:
        _frame(_of(split)).drop(columns="split").to_csv(f"c/{split}.csv", index=False)
    return [f"c/{split}.csv" for split in SPLITS]


def tables_in_folders():
    for split in SPLITS:
        _frame(_of(split), f"c/{split}").drop(columns="split").to_csv(f"c/{split}/clips.csv", index=False)
    return [f"c/{split}/clips.csv" for split in SPLITS]


def kaldi_with_a_table():
    audio = {f"u{row.number}": str(put(f"c/{row.number}.wav", row.audio).resolve()) for row in ROWS}
    texts, splits = ({f"u{row.number}": getattr(row, name) for row in ROWS} for name in ("text", "split"))
    return data_dir("c/all", audio, text=texts, utt2split=splits)


def lhotse_with_a_key():
    paths = [str(put(f"c/{row.number}.wav", row.audio).resolve()) for row in ROWS]
    cuts = (
        cut(f"u{row.number}", recording(path), row.text) | {"custom": {"split": row.split}}
        for path, row in zip(paths, ROWS, strict=True)
    )
    return jsonl("c/cuts.jsonl", cuts)


def _beside(folder):
    for row in ROWS:
        put(f"c/{folder.format(row.split)}/ann{row.number}/{row.number}.wav", row.audio)
        put(f"c/{folder.format(row.split)}/ann{row.number}/{row.number}.txt", row.text)
    return "c"


def clips_in_split_folders():
    return _beside("wav/{}")


def clips_in_partitions():
    return _beside("split={}")


def audio_folder_of_splits():
    for split in SPLITS:
        frame = _frame(_of(split), f"c/{split}", "file_name").drop(columns="split")
        frame.to_csv(f"c/{split}/metadata.csv", index=False)
    return "c"


def audio_folder_of_partitions():
    for split in SPLITS:
        frame = _frame(_of(split), f"c/split={split}", "file_name").drop(columns="split")
        frame.to_csv(f"c/split={split}/metadata.csv", index=False)
    return "c"


def audio_folder_of_odd_splits():
    for split, name in zip(SPLITS, ("train", "train_dev", "invalidated"), strict=True):
        frame = _frame(_of(split), f"c/{name}", "file_name").drop(columns="split")
        frame.to_csv(f"c/{name}/metadata.csv", index=False)
    return "c"


def dataset_of_odd_names():
    for row, name in zip(ROWS, ("holdout-0", "train-0", "train_dev", "train-1"), strict=True):
        shard(f"c/{name}.parquet", _embedded([row]))
    return "c"


def shards_with_folders():
    tars.shard(
        "c/part-000.tar", [(f"{row.split}/{name}", data) for row in ROWS for name, data in _samples([row])]
    )
    return "c"


def audio_folder_above_its_splits():
    frame = _frame(path="file_name", name="{row.split}/{row.number}.wav")
    frame.drop(columns="split").to_csv("c/metadata.csv", index=False)
    return "c"


def audio_folder_with_a_column():
    _frame(path="file_name").to_csv("c/metadata.csv", index=False)
    return "c"


def dataset_of_splits():
    for split in SPLITS:
        shard(f"c/data/{split}-00000-of-00001.parquet", _embedded(_of(split)))
    return "c"


def dataset_of_partitions():
    for split in SPLITS:
        shard(f"c/split={split}/part-0.parquet", _embedded(_of(split)))
    return "c"


def dataset_of_configs():
    shard("c/en/train-00000-of-00001.parquet", _embedded(_of("train")))
    shard("c/de/test-00000-of-00001.parquet", _embedded(_of("test") + _of("dev")))
    card("c", configs=[config("de", test="de/test-*"), config("en", train="en/train-*")])
    return "c"


def dataset_with_a_column():
    shard("c/data/train-00000-of-00001.parquet", _embedded(ROWS, split=[row.split for row in ROWS]))
    return "c"


def _samples(rows, with_split=False):
    for row in rows:
        yield from ((f"{row.number}.wav", row.audio), (f"{row.number}.txt", row.text))
        yield from [(f"{row.number}.json", json.dumps({"split": row.split}))] * with_split


def shards_of_splits():
    for split in SPLITS:
        tars.shard(f"c/{split}-000.tar", _samples(_of(split)))
    return "c"


def shards_with_a_key():
    tars.shard("c/part-000.tar", _samples(ROWS, with_split=True))
    return "c"


# A copy of these would hold its audio twice if it had the splits apart, so there is nothing to train on.
MIXED = [audio_folder_with_a_column, dataset_with_a_column, shards_with_a_key, shards_with_folders]
APART = [
    csv_with_a_column, csv_with_blanks_for_training, csv_with_unknown_splits, nemo_with_a_key,
    workbook_with_a_column, parquet_table_with_a_column, three_tables, tables_in_folders, kaldi_with_a_table,
    lhotse_with_a_key, clips_in_split_folders, clips_in_partitions, audio_folder_of_splits,
    audio_folder_of_partitions, audio_folder_above_its_splits, dataset_of_splits, dataset_of_partitions,
    dataset_of_configs, shards_of_splits, workbook_of_sheets, csv_with_a_subset, audio_folder_of_odd_splits,
    dataset_of_odd_names,
]  # fmt: skip
TARGETS = ("csv", "deepspeech", "nemo", "kaldi", "lhotse", "huggingface", "webdataset")


def train_on(report):
    """The path that the summary prints, if it prints one."""
    _, said, rest = repr(report).partition("Train on out/")
    return f"out/{rest.split()[0]}" if said else None
