"""The run itself: supervision, the cache, resuming, locking and publishing."""

import contextlib
import errno
import functools
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from builders import (
    check,
    cli,
    clip,
    command,
    data_dir,
    errors,
    everything_in,
    manifest,
    message,
    put,
    spoken,
)
from long_runs import many_clips, opened, wait_for

from corpuslint import RunError, UsageError, load_report
from corpuslint.measure.children import Child, default_workers
from corpuslint.measure.measurer import plan_tasks

pytestmark = pytest.mark.slow


def with_one(name):
    return manifest("m.csv", [(clip(file), "a") for file in ("a.wav", name, "b.wav")])


def contents(folder):
    return {path: data for path, data in everything_in(folder).items() if ".cache" not in path.parts}


@pytest.mark.parametrize(
    ("name", "words"), [("crash.wav", "crashes"), ("stall.wav", "stalls"), ("denied.wav", "permission")]
)
def test_a_failing_file_costs_only_itself_and_is_not_cached(sabotage, name, words):
    report = check(with_one(name), timeout=1)
    assert errors(report) == [[], ["unreadable-audio"], []]
    assert name in message(report, "unreadable-audio")
    assert words in message(report, "unreadable-audio")
    put("mended", "")
    summary = check("m.csv").summary
    assert (summary["errors"], summary["decoded"], summary["cached"]) == (0, 1, 2)


@pytest.mark.parametrize("name", ["eio.wav", "deadmount.wav"])
def test_a_failing_mount_ends_the_run_and_blames_no_row(sabotage, name):
    result = cli("check", with_one(name), "-o", "out", "--timeout", "0.5")
    assert result.returncode == 2
    assert name in result.stderr
    assert not Path("out/summary.json").exists()


def test_a_passing_io_error_is_retried(sabotage):
    assert check(with_one("blip.wav")).findings.empty


def test_only_what_is_new_is_decoded(sabotage):
    rows = [(clip(f"{index}.wav"), "a") for index in range(4)]
    first = check(manifest("m.csv", rows))
    utterances = first.utterances
    os.remove("opened.log")
    pd.testing.assert_frame_equal(
        check("m.csv", alphabet="en", threshold={"quiet-audio": 0}).utterances, utterances
    )
    assert opened() == []
    clip("1.wav", seed=99)
    summary = check(manifest("m.csv", [(clip("new.wav"), "b"), *rows[::-1]])).summary
    assert (sorted(opened()), summary["decoded"], summary["cached"]) == (["1.wav", "new.wav"], 2, 3)
    assert check("m.csv", no_cache=True).summary["cached"] == 0


def test_a_recording_is_opened_once_for_all_its_variants(sabotage):
    clip("r.wav", 48000)
    audio = {"r": "r.wav", "sp": "sox r.wav -t wav - speed 0.9 |"}
    check(data_dir("d", audio, {"a": "r 0 1", "b": "sp 0 1", "c": "r 1 2"}))
    assert opened() == ["r.wav"]


def test_one_long_recording_beside_its_tables_needs_one_child(monkeypatch):
    started, start = [], Child.__init__
    monkeypatch.setattr(Child, "__init__", lambda child: started.append(start(child)))
    folder = data_dir("d", {"r": "d/r.wav"}, {"a": "r 0 1", "b": "r 1 2"})
    clip("d/r.wav", 60 * 16000)
    assert check(folder, workers=2).summary["decoded"] == 1
    assert len(started) == 1


def test_a_damaged_cache_is_rebuilt():
    utterances = check(spoken("m.csv", ["a", "b"])).utterances
    for path in Path("out/.cache").iterdir():
        data = bytearray(path.read_bytes())
        data[len(data) // 2] ^= 1
        path.write_bytes(data)
    again = check("m.csv")
    assert again.summary["decoded"] == 2
    pd.testing.assert_frame_equal(again.utterances, utterances)


@pytest.mark.parametrize(
    ("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGKILL, -9)]
)
def test_a_stopped_run_leaves_no_child_and_resumes(sabotage, stop, status):
    arguments = command("check", many_clips("stall.wav"), "-o", "out", "--workers", 1)
    # Tests that a shell runs in the background would pass an ignored SIGINT on.
    as_in_a_terminal = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal) as run:
        wait_for(lambda: "stall.wav" in opened() and list(Path("out/.cache").glob("*.arrow")))
        children = psutil.Process(run.pid).children(recursive=True)
        with pytest.raises(UsageError, match="Another run"):
            check("m.csv")
        run.send_signal(stop)
        assert "Traceback" not in run.stderr.read()
    assert run.returncode == status

    def is_gone(child):
        with contextlib.suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    wait_for(lambda: all(map(is_gone, children)))
    put("mended", "")
    resumed = check("m.csv")
    assert 0 < resumed.summary["decoded"] < 2501
    pd.testing.assert_frame_equal(resumed.utterances, check("m.csv", "whole", workers=3).utterances)
    assert sorted(os.listdir("out")) == sorted(os.listdir("whole"))


def test_a_lock_from_another_node_blocks_only_while_it_is_renewed(monkeypatch):
    monkeypatch.setattr("corpuslint.outputs.swap.LEASE_SECONDS", 2.0)
    spoken("m.csv", ["a"])
    os.mkdir("out")
    holder = (
        "import socket; socket.gethostname = lambda: 'node7'; import filelock;"
        " lease = filelock.SoftFileLease('out/.corpuslint-lock', lease_duration=2.0, heartbeat_interval=0.1);"
        " lease.acquire(); print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", holder], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as node:
        node.stdout.readline()
        with pytest.raises(UsageError, match=f"{node.pid} on node7"):
            check("m.csv")
        node.kill()
    assert Path("out/.corpuslint-lock").exists()
    assert check("m.csv").findings.empty


def test_a_full_disk_leaves_the_last_report_whole(monkeypatch):
    check(spoken("m.csv", ["a"]))
    before = contents("out")

    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("corpuslint.pipeline.write.rejected_lines", fail)
    with pytest.raises(RunError, match="no space left"):
        check(spoken("other.csv", ["b"]))
    assert contents("out") == before


def test_only_our_own_files_are_replaced():
    check([spoken("old.csv", ["a"]), data_dir("d", {"a": "old0.wav"})], no_html=False)
    put("out/clean/mine.txt", "keep")
    check(spoken("new.csv", ["b"]))
    assert sorted(os.listdir("out/clean")) == ["mine.txt", "new.csv"]
    assert not Path("out/report.html").exists()
    put("other/rejected.csv", "mine")
    with pytest.raises(UsageError, match="not written by corpuslint"):
        check("new.csv", "other")
    assert contents("other") == {Path("other/rejected.csv"): b"mine"}


def test_an_input_is_never_replaced():
    check(spoken("m.csv", ["a"]))
    put("corpus/clean/m.csv", Path("m.csv").read_bytes())
    before = contents(".")
    for inputs, output in (("out/clean/m.csv", "out"), ("corpus/clean/m.csv", "corpus")):
        with pytest.raises(UsageError, match="would replace the input"):
            check(inputs, output)
    assert contents(".") == before
    assert load_report("out").summary["kept"]["utterances"] == 1


def test_a_long_recording_goes_first_in_a_task_of_its_own():
    recordings = np.array([*range(1, 3001), 9999, 9999], np.uint64)
    sizes = np.array([160e3] * 3000 + [400e6] * 2)
    batches = plan_tasks(recordings, sizes, 2)
    assert list(batches[0]) == [3000, 3001]
    assert list(np.concatenate(batches[1:])) == list(range(3000))


@pytest.mark.parametrize(
    ("membership", "files", "most"),
    [
        ("0::/job/step", {"job/cpu.max": "100000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("0::/job", {"job/memory.max": str(1 << 30)}, 1),
        (
            "3:cpu,cpuacct:/job",
            {"cpu/job/cpu.cfs_quota_us": "250000", "cpu/job/cpu.cfs_period_us": "100000"},
            3,
        ),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 4),
    ],
)
def test_the_worker_count_respects_affinity_and_cgroups(monkeypatch, membership, files, most):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1, 2, 3}, raising=False)
    for name, content in files.items():
        put(f"cgroup/{name}", content)
    assert default_workers(Path("cgroup"), put("membership", membership)) == most


def test_an_output_dir_may_have_the_name_of_a_built_in_alphabet():
    assert check(spoken("m.csv", ["yes"]), "en", alphabet="en").summary["kept"]["utterances"] == 1
