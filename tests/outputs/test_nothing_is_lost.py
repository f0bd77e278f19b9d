"""No run costs a file: not by deleting it, by sharing it, by a change that it missed, or by being killed."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import soundfile
import split_corpora
import tars
from builders import (
    STRICT,
    check,
    cli,
    clip,
    data_dir,
    everything_in,
    manifest,
    noise,
    put,
    read_csv,
    spoken,
    while_judging,
)
from datasets_built import shard, utterances

from corpuslint import CorpuslintError, UsageError, load_report

pytestmark = pytest.mark.slow

HOLDING_AUDIO = [
    split_corpora.clips_in_split_folders,
    split_corpora.audio_folder_of_splits,
    split_corpora.dataset_of_splits,
    split_corpora.shards_of_splits,
]


def folder_of_clips(words=("yes", "no")):
    for word in words:
        clip(f"c/{word}.wav"), put(f"c/{word}.txt", word)
    return "c"


def published():
    return {
        path: data for path, data in everything_in("out").items() if path.parts[1] not in (".cache", "audio")
    }


def link(path, target):
    Path(path).symlink_to(target)
    return path


@pytest.mark.parametrize(
    "route",
    [
        lambda: "out/clean/c/yes.wav",
        lambda: link("own.wav", "out/clean/c/yes.wav"),
        lambda: link("own", "out/clean") + "/c/../c/yes.wav",
    ],
)
@pytest.mark.parametrize("options", [{}, {"depth": "manifest", "no_clean": True}])
def test_a_run_that_would_delete_a_clip_of_its_rows_is_refused(route, options):
    check(folder_of_clips())
    before = published()
    with pytest.raises(UsageError, match="which a row uses"):
        check(manifest("m.csv", [(route(), "yes")]), **options)
    assert published() == before


def test_so_is_one_that_would_delete_a_link_on_the_way_to_it():
    clip("cv/clips/a.wav"), put("cv/train.tsv", "client_id\tpath\tsentence\nx\ta.wav\tyes\n")
    check("cv")
    with pytest.raises(UsageError, match="which a row uses"):
        check(manifest("m.csv", [("out/clean/clips/a.wav", "yes")]))


def test_so_is_one_that_would_delete_what_a_command_reads():
    check(folder_of_clips())
    command = f"sox -m {clip('a.wav').resolve()} {os.path.abspath('out/clean/c/no.wav')} -t wav - |"
    with pytest.raises(UsageError, match=r"no\.wav, which a row uses"):
        check(data_dir("d", {"u": command}))


def test_clips_that_no_run_wrote_may_lie_in_the_output_dir():
    clip("out/clean/mine/a.wav")
    for _ in range(2):
        assert check(manifest("m.csv", [("out/clean/mine/a.wav", "yes")])).utterances.kept.all()


@pytest.mark.parametrize("build", HOLDING_AUDIO)
def test_writing_to_a_copy_changes_no_input(build):
    check(build())
    before = everything_in("c")
    for path in everything_in("out/clean"):
        path.write_bytes(b"changed")
    assert everything_in("c") == before


@pytest.mark.parametrize("build", HOLDING_AUDIO)
def test_links_are_made_on_request_and_need_no_room(build, monkeypatch):
    usage = shutil.disk_usage(".")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))
    check(build(), link=True)
    audio = [path for path in everything_in("c") if path.suffix in (".wav", ".tar", ".parquet")]
    assert audio and all(path.samefile("out/clean" / path) for path in audio)


def test_no_file_asks_for_links():
    put("corpuslint.toml", "link = true\n")
    with pytest.raises(UsageError, match="'link' cannot be set in a file"):
        check(folder_of_clips())


@pytest.mark.parametrize("build", HOLDING_AUDIO)
def test_without_room_for_the_copy_there_is_a_report_and_the_last_copy_stays(build, monkeypatch):
    check(build())
    before, usage = everything_in("out/clean"), shutil.disk_usage(".")
    with (
        monkeypatch.context() as patch,
        pytest.raises(CorpuslintError, match=r"--link.*--no-clean.*earlier run"),
    ):
        patch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
        check("c", sample_rate=16000, no_cache=True)  # so that the copy is written again
    summary = load_report("out").summary
    assert (summary["settings"]["sample_rate"], summary["kept"]["utterances"], summary["train_on"]) == (
        16000,
        4,
        [],
    )
    assert everything_in("out/clean") == before
    check(spoken("m.csv", ["yes"]))
    assert os.listdir("out/clean") == ["m.csv"]


def tar_of(numbers):
    return tars.shard("c/s-000.tar", tars.samples(numbers)).parent


def parquet_of(numbers):
    shard("c/s.parquet", utterances(numbers))
    return "c/s.parquet"


def table_of_clips():
    return spoken("c/m.csv", ["yes", "no"])


CHANGES = {
    "a touched shard": (
        lambda: parquet_of([0, 1]),
        lambda: os.utime("c/s.parquet", (1, 1)),
        "s.parquet has changed",
    ),
    "another Parquet shard": (
        lambda: parquet_of([0, 1]),
        lambda: parquet_of([1, 0]),
        "s.parquet has changed",
    ),
    "another tar": (lambda: tar_of([0, 1]), lambda: tar_of([1, 0]), "s-000.tar has changed"),
    "a cut tar": (lambda: tar_of([0, 1]), lambda: os.truncate("c/s-000.tar", 999), "s-000.tar has changed"),
    "a cut clip": (table_of_clips, lambda: os.truncate("c/m1.wav", 999), "m1.wav has changed"),
    "a deleted clip": (table_of_clips, lambda: os.remove("c/m1.wav"), "m1.wav has gone"),
    "an edited manifest": (
        table_of_clips,
        lambda: manifest("c/m.csv", [("m0.wav", "no")]),
        "m.csv has changed",
    ),
    "an edited text": (folder_of_clips, lambda: put("c/no.txt", "maybe"), "no.txt has changed"),
    "a clip gone from a folder": (folder_of_clips, lambda: os.remove("c/no.wav"), "no.wav has gone"),
}


@pytest.mark.parametrize("to", [None, "huggingface"])
@pytest.mark.parametrize(("build", "change", "said"), CHANGES.values(), ids=CHANGES)
def test_an_input_that_changes_ends_the_run_and_leaves_the_last_report(build, change, said, to):
    check(path := build(), to=to)
    before = published()
    with pytest.raises(CorpuslintError, match=f"{said} during the run"):
        check(path, to=to, rules=while_judging(change))
    assert published() == before


def test_a_manifest_that_is_only_touched_has_not_changed():
    report = check(table_of_clips(), rules=while_judging(lambda: os.utime("c/m.csv", (1, 1))))
    assert report.utterances.kept.all()


def test_a_later_copy_takes_in_no_clip_that_has_changed():
    report = check(folder_of_clips())
    clip("c/no.wav", 8000)
    with pytest.raises(UsageError, match=r"no\.wav has changed since"):
        report.write_clean(report.utterances.kept, "chosen")
    again = report.rejudge("again")
    assert again.summary["by_input"]["c"]["clean"] is None
    assert "no.wav has changed" in " ".join(again.summary["notes"])


@pytest.mark.parametrize("span", ["", ",0,0.5"])
def test_without_the_cache_audio_is_converted_from_the_file_as_it_is_now(span):
    put("m.csv", f"path,text{',start,end' * bool(span)}\na.wav,yes{span}\n")
    for level in (1000, 2000):
        soundfile.write("a.wav", noise(32000) // 10 + level, 32000)
        os.utime("a.wav", (1, 1))
        check("m.csv", fix=True, profile=STRICT, no_cache=True)
        path = Path("out/clean", read_csv("out/clean/m.csv")[0]["path"])
        assert not path.samefile("a.wav")
        converted = soundfile.read(path, dtype="int16")[0]
        assert converted.mean() == pytest.approx(level, abs=50)


KILLED_AT_A_RENAME = """
import os, sys
from corpuslint.cli import main
left = int(sys.argv.pop(1))
def hook(event, arguments):
    global left
    if event == "os.rename" and any(name in f"{arguments}" for name in ("swap.json", "arriving", "leaving")):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(hook)
main()
"""


@pytest.mark.parametrize("renames", [1, 2, 5, 9, 13])
def test_a_run_that_is_killed_while_it_publishes_leaves_one_whole_report(renames):
    check(folder_of_clips(["yes"]))
    put("out/clean/mine.txt", "notes")
    folder_of_clips(["no"])
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT_A_RENAME, str(renames), "check", "c", "-o", "out", "--no-html"]
    )
    assert killed.returncode == -9
    words = ["yes"] if renames == 1 else ["no", "yes"]
    assert f"Kept {len(words)} of {len(words)}" in cli("report", "out").stdout
    assert list(load_report("out").utterances.transcript) == words
    assert sorted(path.stem for path in Path("out/clean/c").glob("*.wav")) == words
    assert Path("out/clean/mine.txt").read_text() == "notes"


def test_the_renames_of_publishing_do_not_grow_with_the_copy(monkeypatch):
    renames, rename = [], os.rename
    monkeypatch.setattr(os, "rename", lambda *paths: (renames[-1].append(paths), rename(*paths)))
    for count in (1, 200, 600):
        renames.append([])
        check(folder_of_clips([f"w{number}" for number in range(count)]), depth="manifest")
        assert len(everything_in("out/clean")) == 2 * count
    assert len(renames[1]) == len(renames[2]) > 0
