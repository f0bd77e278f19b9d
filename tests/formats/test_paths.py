import os
import shlex
import unicodedata
from pathlib import Path

import pytest
from builders import check, cli, clip, manifest, read_csv

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("prefix", ["", "/mnt/docker/data/", "C:\\Users\\me\\data\\"])
def test_the_suggested_flag_finds_the_audio(prefix):
    for index in range(4):
        clip(f"corpus/audio files/wav/{index}.wav")
    manifest("corpus/lists/m.csv", [(f"{prefix}wav/{index}.wav", "a") for index in range(4)])
    (alert,) = check("corpus/lists/m.csv").summary["alerts"]
    flag = shlex.split(alert.partition("Pass ")[2])
    assert flag[0] == ("--map-path" if prefix else "--audio-root")
    assert "Kept 4 of 4" in cli("check", "corpus/lists/m.csv", *flag, "-o", "out").stdout
    assert all(Path("out/clean", row["wav_filename"]).is_file() for row in read_csv("out/clean/m.csv"))


def test_a_near_name_is_pointed_out():
    for name in ("Clips/A.wav", unicodedata.normalize("NFD", "й.wav"), "b.flac", "c.mp3"):
        clip(name)
    report = check(manifest("m.csv", [(name, "a") for name in ("clips/a.wav", "й.wav", "b.wav", "c")]))
    assert [text.rpartition("only in ")[2] for text in report.findings.message] == [
        "case.",
        "Unicode form.",
        "extension.",
        "extension.",
    ]


@pytest.mark.parametrize(
    ("style", "absolute"), [("keep", [False, True]), ("relative", [False] * 2), ("absolute", [True] * 2)]
)
def test_copies_resolve_from_where_they_lie(style, absolute):
    os.makedirs("deep/down/here")
    os.symlink("deep/down/here", "link")
    files = [clip("corpus/a.wav").resolve(), clip("other/b.wav").resolve()]
    check(
        manifest("corpus/lists/m.csv", [("../a.wav", "a"), (files[1], "b")]), "link/out", output_paths=style
    )
    written = [row["wav_filename"] for row in read_csv("link/out/clean/m.csv")]
    assert list(map(os.path.isabs, written)) == absolute
    assert [Path("link/out/clean", path).resolve() for path in written] == files


def test_a_link_is_followed_anew_in_each_run():
    path = manifest("m.csv", [("latest/../a.wav", "a")])
    for release in ("v1", "v2"):
        os.makedirs(f"{release}/lists")
        audio = clip(f"{release}/a.wav").resolve()
        os.symlink(f"{release}/lists", "latest")
        assert list(check(path).utterances.audio) == [str(audio)]
        os.unlink("latest")


def test_colliding_names_get_their_parent_folders():
    inputs = [
        manifest(path, []) for path in ("x/en/train.csv", "x/ru/train.csv", "y/ru/train.csv", "x/dev.csv")
    ]
    copies = [entry["clean"] for entry in check(inputs).summary["by_input"].values()]
    assert copies == ["clean/en/train.csv", "clean/x/ru/train.csv", "clean/y/ru/train.csv", "clean/dev.csv"]
