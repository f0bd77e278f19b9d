"""Held-out rows stay out of training, whatever holds them. tests/consumers asks the real loaders too."""

import pytest
import split_corpora
from builders import check, clip, errors, manifest, put, read_csv, read_only, rules_by_row, spoken
from datasets_built import shard, stored, utterances
from split_corpora import APART, MIXED, TARGETS, TRAINING, train_on

pytestmark = pytest.mark.slow


def training_rows(path):
    """All of a copy's rows, unless its loader tells its splits apart."""
    report = check(path, "again", no_clean=True)
    rows = report.utterances
    if next(iter(report.summary["by_input"].values()))["format"].startswith("huggingface"):
        rows = rows[rows.split.fillna("train") == "train"]
    assert rows.kept.all()
    return sorted(zip(rows.samples, rows.transcript, strict=True))


@pytest.mark.parametrize("build", [*APART, split_corpora.dataset_of_tables_with_a_column])
def test_what_to_train_on_has_the_training_rows_and_no_others(build):
    report = check(build())
    assert report.utterances.kept.all()
    assert training_rows(train_on(report)) == TRAINING


@pytest.mark.parametrize("build", MIXED)
def test_a_copy_that_mixes_the_splits_is_not_offered(build):
    report = check(build())
    assert (train_on(report), report.summary["train_on"]) == (None, [])
    assert "2 rows of other splits" in " ".join(report.summary["notes"])


@pytest.mark.parametrize("to", TARGETS)
@pytest.mark.parametrize("build", [split_corpora.csv_with_unknown_splits, split_corpora.three_tables])
def test_every_target_keeps_them_apart(build, to):
    assert training_rows(train_on(check(build(), to=to))) == TRAINING


def test_an_export_keeps_an_unknown_split_and_its_column():
    check(split_corpora.csv_with_unknown_splits(), to="huggingface")
    shards = {
        name: stored(f"out/clean/train/data/{name}-00000-of-00001.parquet")
        for name in ("train", "holdout", "invalidated")
    }
    assert {name: table["split"].to_pylist() for name, table in shards.items()} == {
        "train": ["train", "train"],
        "holdout": ["Hold-out"],
        "invalidated": ["invalidated"],
    }


def test_several_training_copies_are_listed_and_none_is_called_the_one():
    inputs = [spoken(f"{name}.csv", [name]) for name in ("train", "more", "test")]
    report = check(inputs, to="huggingface")
    assert report.summary["train_on"] == ["clean/train", "clean/more"]
    assert train_on(report) is None
    assert "Training copies: out/clean/train, out/clean/more " in repr(report)


def test_held_out_rows_alone_are_nothing_to_train_on():
    report = check(spoken("test.csv", ["yes"]))
    assert (train_on(report), report.summary["by_input"]["test.csv"]["train_on"]) == (None, None)
    assert "Clean: out/clean/test.csv " in repr(report)


def test_a_training_input_without_a_copy_that_loads_leaves_nothing_to_train_on():
    clip("a.wav")
    put("more.json", '{"audio_filepath": "a.wav", "text": "no"}\n')
    assert read_only([spoken("train.csv", ["yes"]), "more.json"]).summary["train_on"] == []


def test_a_folder_that_holds_other_copies_is_not_offered():
    clip("set/a.wav"), put("set/metadata.csv", "file_name,text\na.wav,yes\n")
    assert train_on(check("set")) == "out/clean"
    assert train_on(check(["set", spoken("test.csv", ["no"])])) is None


def test_beside_a_held_out_input_one_without_a_role_is_for_training():
    clip("a.wav"), clip("b.wav")
    inputs = [
        manifest("validated.csv", [("a.wav", "yes"), ("b.wav", "no")]),
        manifest("test.csv", [("b.wav", "no")]),
    ]
    report = check(inputs)
    assert errors(report) == [[], ["leaked-audio"], []]
    assert [row["transcript"] for row in read_csv(train_on(report))] == ["yes"]
    assert check(inputs[1], held_out=["validated.csv"]).utterances.kept.all()


def test_a_store_s_unknown_split_loses_its_held_out_rows_and_stays_apart():
    for split, numbers in (("train", [0]), ("validated", [1, 2]), ("test", [2])):
        shard(f"c/data/{split}-00000-of-00001.parquet", utterances(numbers))
    report = check("c", to="webdataset")
    dropped = report.utterances[~report.utterances.kept]
    assert list(zip(dropped.split, dropped.id, strict=True)) == [("validated", "u2")]
    assert list(check(train_on(report), "again").utterances.id) == ["u0"]


def test_the_name_of_a_file_does_not_make_its_test_rows_training_rows():
    put("train.csv", "path,text,split\na.wav,yes,validated\nb.wav,no,test\n")
    assert train_on(read_only("train.csv")) is None


def test_splits_of_which_none_is_for_training_are_named():
    put("m.csv", "path,text,split\na.wav,yes,fold1\nb.wav,no,fold2\n")
    report = read_only("m.csv")
    assert train_on(report) is None
    assert "fold1, fold2" in " ".join(report.summary["notes"])
    assert train_on(read_only([], train=["m.csv"])) == "out/clean/m.csv"


@pytest.mark.parametrize(
    ("folders", "splits"),
    [
        (["Val", "Ann"], [None, None]),
        (["test", "Ann"], ["test", None]),
        (["wavs", "holdout"], [None, "holdout"]),
        (["a/b/wav/train", "a/b/wav/test_clean"], ["train", "test_clean"]),
        (["train", "extra"], ["train", "extra"]),
        (["Ann/train", "Ann/val"], ["train", "val"]),
    ],
)
def test_which_folders_of_clips_are_splits(folders, splits):
    for number, folder in enumerate(folders):
        clip(f"c/{folder}/{number}.wav"), put(f"c/{folder}/{number}.txt", "yes")
    rows = read_only("c").utterances.sort_values("id")
    assert [each if isinstance(each, str) else None for each in rows.split] == splits


@pytest.mark.parametrize(
    ("names", "flagged"),
    [(("test", "dev"), 1), (("one", "other"), 0), (("test-clean", "test-other"), None)],
)
def test_what_two_held_out_sets_share_is_reported_and_never_dropped(names, flagged):
    clip("a.wav")
    inputs = [put(f"{name}.csv", "path,text,speaker\na.wav,yes,ann\n").name for name in names]
    report = check([], held_out=inputs, ignore="duplicate-audio", drop="leaked-audio,leaked-speaker")
    assert rules_by_row(report, "warning") == [
        ["leaked-audio", "leaked-speaker"] * (at == flagged) for at in range(2)
    ]
    assert report.utterances.kept.all()
