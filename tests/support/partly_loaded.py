"""Audio folders that `datasets` loads only in part. Each transcript is the split that its row belongs to."""

from typing import NamedTuple

from builders import clip, put


class Folder(NamedTuple):
    rows: dict[str, dict[str, str]]  # by metadata file: the split of each clip
    skipped: list[str]  # the metadata files that `datasets` does not read
    others: tuple[tuple[str, str], ...] = ()  # further files


def _card(*patterns):
    paths = ", ".join(map(repr, patterns))
    return ("README.md", f"---\nconfigs:\n- config_name: default\n  data_files: [{paths}]\n---\n")


_TOP, _TRAIN, _TEST = "metadata.csv", "train/metadata.csv", "test/metadata.csv"
FOLDERS = {
    "a word in a clip's name": Folder({_TOP: {"d/a.wav": "train", "d/my_dev_2.wav": "train"}}, [_TOP]),
    "a word in a folder's name": Folder(
        {_TOP: {"d/market/a.wav": "train", "d/train_station/a.wav": "train"}}, [_TOP]
    ),
    "a word in a neighbour's name": Folder(
        {_TOP: {"a.wav": "train"}}, [_TOP], (("train.csv", "name\na.wav\n"),)
    ),
    "metadata above the splits": Folder({_TOP: {"d/train/a.wav": "train", "d/test/a.wav": "test"}}, [_TOP]),
    "clips beside a split": Folder({_TOP: {"clips/a.wav": "train", "test/a.wav": "test"}}, [_TOP]),
    "clips beside all splits": Folder(
        {_TOP: {"a.wav": "unassigned", "train/val/a.wav": "train", "dev/a.wav": "validation"}}, [_TOP]
    ),
    "an unusual split": Folder(
        {
            "extra [1]/metadata.csv": {"a.wav": "extra_1"},
            _TEST: {"test_1.wav": "test"},
            _TRAIN: {"train_1.wav": "train"},
        },
        ["extra [1]/metadata.csv"],
    ),
    "a card without the metadata": Folder({_TOP: {"d/a.wav": "train"}}, [_TOP], (_card("d/*.wav"),)),
    "a card without a split": Folder(
        {_TEST: {"a.wav": "test"}, _TRAIN: {"a.wav": "train"}}, [_TEST], (_card("train/*"),)
    ),
    "a card with all": Folder({_TOP: {"d/test_1.wav": "train"}}, [], (_card("d/*.wav", _TOP),)),
    "words that name no split": Folder({_TOP: {"Train/latest.wav": "train", "trains.wav": "train"}}, []),
}


def build(folder, top="set"):
    for metadata, rows in folder.rows.items():
        lines = "".join(f"{name},{split}\n" for name, split in rows.items())
        path = put(f"{top}/{metadata}", f"file_name,text\n{lines}")
        for name in rows:
            clip(path.parent / name)
    for name, content in folder.others:
        put(f"{top}/{name}", content)
    return top
