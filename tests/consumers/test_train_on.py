"""Given to its real loader, the path after "Train on" yields the training rows and no others."""

import csv
import io
import itertools
import os
from pathlib import Path

import pandas as pd
import pytest
import soundfile
import split_corpora
from builders import check, table
from split_corpora import APART, MIXED, TARGETS, TRAINING, train_on
from typed_columns import TYPED, typed_records

datasets = pytest.importorskip("datasets")
lhotse = pytest.importorskip("lhotse")
webdataset = pytest.importorskip("webdataset")
nemo = pytest.importorskip("nemo.collections.common.parts.preprocessing.manifest")


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_HUB_OFFLINE", True)


def samples_of(audio):
    return soundfile.info(io.BytesIO(audio) if isinstance(audio, bytes) else audio).frames


def by_csv(path):
    with open(path, newline="") as file:
        rows = list(csv.DictReader(file))
    return [(samples_of(Path(path).parent / row["wav_filename"]), row["transcript"]) for row in rows]


def by_pandas(path):
    frame = {".csv": pd.read_csv, ".xlsx": pd.read_excel, ".parquet": pd.read_parquet}[Path(path).suffix](
        path
    )
    return [(samples_of(Path(path).parent / row.path), row.text) for row in frame.itertuples()]


def by_nemo(path):
    return [(samples_of(item["audio_file"]), item["text"]) for item in nemo.item_iter(os.path.abspath(path))]


def by_kaldi(path):
    recordings, supervisions, _ = lhotse.load_kaldi_data_dir(path, 16000)
    assert len(supervisions) == len(table(f"{path}/text"))
    return [(samples_of(recordings[each.recording_id].sources[0].source), each.text) for each in supervisions]


def by_lhotse(path):
    return [(cut.load_audio().shape[1], cut.supervisions[0].text) for cut in lhotse.load_manifest_lazy(path)]


def by_datasets(path):
    named = {"path": path} if os.path.isdir(path) else {"path": "parquet", "data_files": path}
    rows = datasets.load_dataset(**named, cache_dir="hf")["train"].with_format("arrow")[:].to_pylist()
    return [(samples_of(row["audio"]["bytes"] or row["audio"]["path"]), row["text"]) for row in rows]


def by_webdataset(path):
    return [
        (samples_of(each["wav"]), each["txt"].decode())
        for each in webdataset.WebDataset(path, shardshuffle=False)
    ]


def by_walking(path):
    return [(samples_of(each), each.with_suffix(".txt").read_text()) for each in Path(path).rglob("*.wav")]


LOADERS = {
    "deepspeech": by_csv, "nemo": by_nemo, "kaldi": by_kaldi, "lhotse": by_lhotse, "huggingface": by_datasets,
    "webdataset": by_webdataset, "huggingface-csv": by_datasets, "sidecar": by_walking, "table": by_pandas,
    "xlsx": by_pandas, "parquet": by_pandas, "csv": by_pandas,
}  # fmt: skip


@pytest.mark.parametrize("build", APART)
def test_a_copy_in_its_own_form(build):
    report = check(build())
    (format,) = {entry["format"] for entry in report.summary["by_input"].values()}
    assert sorted(LOADERS[format](train_on(report))) == TRAINING


@pytest.mark.parametrize(
    ("build", "to"),
    [
        *itertools.product([split_corpora.csv_with_unknown_splits, split_corpora.three_tables], TARGETS),
        *itertools.product(MIXED, ["huggingface", "webdataset"]),
        (split_corpora.clips_in_partitions, "lhotse"),
        (split_corpora.dataset_of_splits, "nemo"),
    ],
)
def test_a_converted_copy(build, to):
    assert sorted(LOADERS[to](train_on(check(build(), to=to, fix=True)))) == TRAINING


def test_the_loaders_take_carried_columns_of_any_type():
    check(typed_records(), to="huggingface")
    row = datasets.load_dataset("out/clean/m", cache_dir="hf")["train"].remove_columns("audio")[0]
    assert (row["votes"], row["tags"], row["meta"]) == (3, ["a"], {"room": 1, "mic": None})
    check("m.jsonl", to="lhotse")
    assert [cut.custom for cut in lhotse.load_manifest_lazy("out/clean/m.jsonl.gz")] == TYPED
