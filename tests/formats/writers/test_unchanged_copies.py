"""A file of a copy is written again just when it would differ, so the copy is that of a first run."""

import os
import shutil
from pathlib import Path

import pytest
import split_corpora
import stored_forms
import tars
from builders import check, clip, everything_in, put

from corpuslint import UsageError
from corpuslint.formats.writers.disk import place_files
from corpuslint.formats.writers.receipts import Receipts

pytestmark = pytest.mark.slow

_OF_AUDIO = (".wav", ".flac", ".tar", ".parquet", ".arrow")


def copy_in(output):
    return {path.relative_to(output): data for path, data in everything_in(f"{output}/clean").items()}


def inodes():
    """A second link to each file keeps its inode from being used again."""
    found = {path: path.stat().st_ino for path in everything_in("out/clean") if not path.is_symlink()}
    for path, inode in found.items():
        if not Path(f"held-{inode}").exists():
            os.link(path, f"held-{inode}")
    return found


def written_again(inputs, **options):
    """Checks again, holds the copy to that of a first run, and returns the files that are new."""
    before = inodes()
    check(inputs, **options)
    shutil.rmtree("new", ignore_errors=True)
    check(inputs, "new", **options)
    assert copy_in("out") == {path: data.replace(b"/new/", b"/out/") for path, data in copy_in("new").items()}
    return {
        str(path.relative_to("out/clean")) for path, inode in inodes().items() if before.get(path) != inode
    }


def test_no_audio_of_any_form_is_written_again_unless_its_rows_change():
    faults = [None, "no text", None, "junk", None]
    rows = [
        stored_forms.made(at, 8000 + at, f"say {'a' * (at + 1)}", each, "wav")
        for at, each in enumerate(faults)
    ]
    for input in stored_forms.every_form(rows):
        shutil.rmtree("out", ignore_errors=True)
        check(input)
        assert not [name for name in written_again(input) if name.endswith(_OF_AUDIO)], input
        written_again(input, max_duration=8003 / 16000)
        written_again(input, normalize="upper")


@pytest.mark.parametrize(
    "build", [*split_corpora.MIXED, split_corpora.dataset_of_splits, split_corpora.audio_folder_of_splits]
)
def test_nor_is_that_of_a_corpus_with_splits(build):
    check(inputs := build())
    written_again(inputs)
    written_again(inputs, max_duration=8002 / 16000)


def folder():
    for word in ("yes", "no", "stop"):
        clip(f"c/{word}/1.wav", seed=len(word)), put(f"c/{word}/1.txt", word)
    check("c")
    return "c"


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda: None, set()),
        (lambda: put("c/no/1.txt", "on"), {"c/no/1.txt"}),
        (lambda: clip("c/no/1.wav", seed=9), {"c/no/1.wav"}),
        (lambda: put("c/no/1.txt", ""), set()),
        (lambda: (clip("c/go/1.wav", seed=9), put("c/go/1.txt", "go")), {"c/go/1.wav", "c/go/1.txt"}),
        (lambda: clip("out/clean/c/no/1.wav", seed=9), {"c/no/1.wav"}),
        (lambda: put("out/clean/c/no/1.txt", "on"), {"c/no/1.txt"}),
        (lambda: shutil.rmtree("out/clean/c/no"), {"c/no/1.wav", "c/no/1.txt"}),
    ],
)
@pytest.mark.parametrize("swaps_folders", [False, True])
def test_only_what_has_changed_on_either_side_is_written(change, expected, swaps_folders, monkeypatch):
    if swaps_folders:
        monkeypatch.setattr("corpuslint.outputs.publish.MOST_RENAMES", 0)
    input = folder()
    change()
    assert written_again(input) == expected
    assert written_again(input) == set()


@pytest.mark.parametrize("cause", ["no_cache", "lost", "damaged"])
def test_everything_is_written_without_the_cache_or_the_receipts(cause):
    input, receipts = folder(), Path("out/evidence/receipts")
    if cause == "lost":
        receipts.unlink()
    elif cause == "damaged":
        receipts.write_bytes(b"\0" * 13)
    assert len(written_again(input, no_cache=cause == "no_cache")) == 6


def test_links_become_copies_once_they_are_no_longer_asked_for():
    input = folder()
    for link in (True, False):
        check(input, link=link)
        assert Path("c/no/1.wav").samefile("out/clean/c/no/1.wav") == link


def test_a_run_without_copies_removes_those_that_had_stayed():
    check(input := folder())
    check(input, no_clean=True)
    assert not Path("out/clean").exists()


def dated_alike(*paths):
    """As an archive leaves its files."""
    for path in paths:
        os.utime(path, (1e9, 1e9))


@pytest.mark.parametrize(("replace", "link"), [(os.replace, True), (shutil.copy2, False)])
def test_a_clip_is_written_again_if_another_of_its_size_and_time_takes_its_place(replace, link):
    put("c/1.txt", "yes")
    dated_alike(clip("c/1.wav", seed=1), right := clip("right.wav", seed=2))
    expected = right.read_bytes()
    check("c", link=link)
    replace(right, "c/1.wav")
    check("c", link=link)
    assert Path("out/clean/c/1.wav").read_bytes() == expected


def test_so_is_a_shard_that_loses_a_row():
    for seed in (1, 2):
        kept = [("a.wav", tars.sound(seed)), ("a.txt", "yes")]
        dated_alike(tars.shard("s.tar", [*kept, ("b.wav", tars.sound(3)), ("b.txt", "")]))
        check("s.tar")
        assert tars.unpacked("out/clean/s.tar") == tars.as_bytes(kept)


def test_a_copy_that_was_moved_behind_a_link_is_refused_since_no_dropped_clip_would_leave_it():
    input = folder()
    os.rename("out/clean/c", "moved")
    os.symlink("../../moved", "out/clean/c")
    put("c/no/1.txt", "")
    with pytest.raises(UsageError, match="out/clean/c was not written by corpuslint"):
        check(input)


def test_the_last_of_two_inputs_fills_a_place_that_they_share_in_every_run():
    earlier = b""
    for staged in map(Path, ("final", "staged")):
        receipts = Receipts(staged, Path("final"), earlier)
        for content in (b"first", b"the last"):
            place_files({f"{staged}/a": content}, staged, False, receipts=receipts)
        earlier = receipts.issued()
        assert (staged / "a").read_bytes() == b"the last"
