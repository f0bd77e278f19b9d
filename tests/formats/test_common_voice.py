"""Common Voice releases, scripted and spontaneous, and the roles that a `split` column gives."""

import csv
import os
from pathlib import Path

import pytest
from builders import check, clip, errors, jsonl, put, read_csv, rules_by_row

pytestmark = pytest.mark.slow

HEADER = "client_id\tpath\tsentence\tup_votes\n"


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def release(folder, split):
    return put(
        f"{folder}/{split}.tsv", f"{HEADER}{split}\t{clip(f'{folder}/clips/a.mp3').name}\t{split}\t2\n"
    )


@pytest.mark.parametrize(
    ("style", "written"),
    [("keep", "a.mp3"), ("relative", "../../ru/clips/a.mp3"), ("absolute", "{}/ru/clips/a.mp3")],
)
def test_the_names_stay_unless_another_style_is_asked_for(style, written):
    release("ru", "train")
    for each in ("keep", style):
        check("ru", output_paths=each)
    assert rows_of("out/clean/train.tsv")[0]["path"] == written.format(os.getcwd())
    assert Path("out/clean/clips/a.mp3").is_file() == (style == "keep")
    assert Path("ru/clips/a.mp3").is_file()


def test_two_releases_may_share_the_folder_of_copies():
    check([release("ru", "train"), release("de", "dev")])
    for folder, split in (("ru", "train"), ("de", "dev")):
        assert os.path.samefile(
            "out/clean/clips/" + rows_of(f"out/clean/{split}.tsv")[0]["path"], f"{folder}/clips/a.mp3"
        )
        assert check(f"out/clean/{split}.tsv", "again").utterances.audio[0] == os.path.abspath(
            f"{folder}/clips/a.mp3"
        )


def test_an_early_release_names_its_clips_without_the_extension():
    clip("ru/clips/a.mp3")
    put("ru/train.tsv", f"{HEADER}s\ta\tyes\t2\n")
    assert errors(check("ru")) == [[]]
    assert rows_of("out/clean/train.tsv")[0]["path"] == "a.mp3"


SPLITS = ["train", "train", "dev", "test", "unassigned", ""]


def spontaneous():
    """The second training clip is the first held-out one."""
    lines = ["client_id\taudio_id\taudio_file\tduration_ms\tprompt\ttranscription\tsplit"]
    for index, (split, seed) in enumerate(zip(SPLITS, (0, 2, 2, 3, 4, 5), strict=True)):
        name = clip(f"sps/audios/{index}.wav", 32000, seed).name
        lines.append(f's{index}\t{index}\t{name}\t2000\tWhy?\t"so {"abcdef"[index]}" I said\t{split}')
    put("sps/ss-reported-audios-en.tsv", "client_id\taudio_file\treason\n")
    return put("sps/ss-corpus-en.tsv", "\n".join(lines) + "\n")


def test_a_spontaneous_speech_release():
    spontaneous()
    report = check("sps")
    assert list(report.utterances.split.fillna("")) == SPLITS
    assert rules_by_row(report) == [[], ["leaked-audio"], [], [], [], []]
    original, copy = rows_of("sps/ss-corpus-en.tsv"), rows_of("out/clean/sps/ss-corpus-en.tsv")
    assert copy == [original[0], *original[2:]]
    assert all(Path("out/clean/sps/audios", row["audio_file"]).is_file() for row in copy)
    unchecked = {each["rule"]: each["utterances"] for each in report.summary["unchecked"]}
    assert unchecked["leaked-audio"] == 2


def test_held_out_rows_are_spared_the_limits_and_the_speed():
    report = check(spontaneous(), max_duration=1, speed=2, ignore="corpus")
    assert list(report.utterances.kept) == [False, False, True, True, False, False]
    assert list(report.utterances.frames) == [50, 50, 100, 100, 50, 50]


def test_another_format_keeps_the_split_and_has_a_file_for_each():
    report = check(spontaneous(), to="deepspeech")
    assert [row["split"] for row in read_csv("out/clean/ss-corpus-en.csv")] == SPLITS[1:]
    assert "Train on out/clean/ss-corpus-en.csv.splits/train.csv " in repr(report)
    for split, clip_number in (("train", 0), ("dev", 2), ("test", 3)):
        rows = check(f"out/clean/ss-corpus-en.csv.splits/{split}.csv", "again").utterances
        assert list(rows.audio[rows.kept]) == [os.path.abspath(f"sps/audios/{clip_number}.wav")]


@pytest.mark.parametrize("to", ["nemo", "kaldi"])
def test_what_to_train_on_has_no_held_out_row(to):
    (entry,) = check(spontaneous(), to=to).summary["by_input"].values()
    assert list(check(f"out/{entry['train_on']}", "again").utterances.transcript) == ['"so a" I said']


@pytest.mark.parametrize(
    ("name", "splits", "options", "leaks"),
    [
        ("all", ["train", "validation"], {}, [0]),
        ("train", ["TEST", "Train"], {}, [1]),
        ("all", ["train", "test"], {"train": "all.jsonl"}, []),
        ("test", ["train", "train"], {"held_out": "other.jsonl"}, []),
        ("all", ["train", "train"], {"held_out": "other.jsonl"}, [0, 1]),
    ],
)
def test_a_flag_beats_the_column_and_a_name_beats_a_column_of_one_role(name, splits, options, leaks):
    row = {"audio": str(clip("a.wav")), "text": "a"}
    jsonl("other.jsonl", [row])
    report = check(jsonl(f"{name}.jsonl", [row | {"split": split} for split in splits]), **options)
    assert [at for at, rules in enumerate(errors(report)) if rules] == leaks
