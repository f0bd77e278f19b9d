"""Real scheduler and worker processes, on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import distributed
import pandas as pd
import pytest
from builders import SAMPLES, check, cli, clip, everything_in, jsonl, put, spoken
from long_runs import many_clips, opened, wait_for
from stored_forms import every_form, made

import corpuslint
from corpuslint import RunError

pytestmark = pytest.mark.slow


class Cluster:
    def __init__(self):
        self.processes = []
        self._start(
            "scheduler",
            "--port",
            "0",
            "--scheduler-file",
            "scheduler.json",
            "--dashboard-address",
            "127.0.0.1:0",
        )
        wait_for(
            lambda: (
                Path("scheduler.json").exists() and Path("scheduler.json").read_text().rstrip().endswith("}")
            )
        )
        self.address = json.loads(Path("scheduler.json").read_text())["address"]
        self.client = distributed.Client(self.address, set_as_default=False)

    def _start(self, role, *arguments, folder=".", **environment):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{role}",
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            *arguments,
        ]
        self.processes.append(
            subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=subprocess.DEVNULL)
        )
        return self.processes[-1]

    def add_worker(self, **environment):
        count = len(self.client.nthreads())
        worker = self._start(
            "worker",
            self.address,
            "--nthreads",
            "1",
            "--no-nanny",
            "--dashboard-address",
            "127.0.0.1:0",
            **environment,
        )
        self.client.wait_for_workers(count + 1, timeout=120)
        return worker


@pytest.fixture
def cluster(sabotage):
    made = Cluster()
    yield made
    made.client.close()
    for process in made.processes:
        process.kill()
        process.wait()


def test_the_report_equals_the_local_one(cluster):
    cluster.add_worker()
    inputs = [SAMPLES / "en/train.csv", SAMPLES / "kaldi/data/train", SAMPLES / "shards", SAMPLES / "hf"]
    local = check(inputs, "local", fix=True)
    os.rename("local", "first")
    result = cli("check", *inputs, "--fix", "--scheduler", cluster.address, "-o", "local")
    assert "decoding" in result.stderr
    for name in ("utterances", "findings"):
        pd.testing.assert_frame_equal(
            pd.read_parquet(f"local/{name}.parquet"), pd.read_parquet(f"first/{name}.parquet")
        )
    assert result.returncode == local.summary["exit_status"] == 1


def test_a_killed_worker_loses_nothing(cluster):
    doomed = cluster.add_worker()

    def replace_it():
        wait_for(lambda: "stall.wav" in opened())
        put("mended", "")
        cluster.add_worker()
        doomed.kill()

    thread = threading.Thread(target=replace_it)
    thread.start()
    report = check(many_clips("stall.wav"), client=cluster.client)
    thread.join()
    pd.testing.assert_frame_equal(report.utterances, check("m.csv", "local").utterances)


def outputs(report):
    """All that a run writes for its user. A gzip header holds the time."""
    files = {path: data for path, data in everything_in("out/clean").items() if path.suffix != ".gz"}
    summary = {key: value for key, value in report.summary.items() if key not in ("decoded", "cached")}
    tables = [
        Path("out", name).read_bytes() for name in ("utterances.parquet", "findings.parquet", "rejected.csv")
    ]
    return files, summary, tables


@pytest.mark.parametrize("to", [None, "kaldi", "nemo", "lhotse"])
def test_workers_in_another_folder_judge_and_render_every_form(cluster, monkeypatch, to):
    os.mkdir("elsewhere")
    cluster.add_worker(folder="elsewhere")
    faults = [None, "cut", "rate", "no text", None]
    inputs = every_form([made(at, 16000 + at, "Ab, c", fault, "wav") for at, fault in enumerate(faults)])
    options = {
        "alphabet": "en",
        "unsafe_fixes": True,
        "output_paths": "relative",
        "profile": "wav2vec2",
        "to": to,
    }
    local = outputs(check(inputs, **options))
    for name in ("repair.with_labels", "judge.run_row_rules", "write.decide"):
        monkeypatch.setattr(f"corpuslint.pipeline.{name}", None)  # so this process can do none of it
    assert outputs(check(inputs, client=cluster.client, no_cache=True, **options)) == local


def test_only_a_run_with_a_password_is_judged_on_the_client(cluster, monkeypatch):
    cluster.add_worker()
    url = "http://me:SECRET@host/a.wav"
    check(put("urls.csv", f"path,text\n{url},yes\n"), client=cluster.client, depth="manifest")
    assert url in Path("out/clean/urls.csv").read_text()
    monkeypatch.setattr("corpuslint.pipeline.write.decide", None)
    assert list(check(spoken("m.csv", ["a", ""]), client=cluster.client).utterances.kept) == [True, False]


def test_paths_beside_a_manifest_are_found_though_a_worker_cannot_see_them(cluster):
    cluster.add_worker(NO_MOUNT_OF="a.rttm")
    put("meta/a.rttm", "")
    record = {"audio_filepath": os.path.abspath(clip("a.wav")), "duration": 1, "text": "a"}
    check(jsonl("meta/m.json", [record | {"rttm_filepath": "a.rttm"}]), client=cluster.client)
    assert json.loads(Path("out/clean/m.json").read_text())["rttm_filepath"] == "../../meta/a.rttm"


def test_tokenizers_and_listening_reach_the_workers(cluster):
    cluster.add_worker()
    put(
        "vocab.json", json.dumps({token: id for id, token in enumerate(["<pad>", "<unk>", "|", *"abcdefgh"])})
    )
    arguments = spoken("m.csv", ["abc", "xyz", "a b"]), "out"
    options = {"tokenizer": "vocab.json", "profile": "wav2vec2", "depth": "listen"}
    report = check(*arguments, client=cluster.client, **options)
    assert list(report.utterances.kept) == [True, False, True]
    assert outputs(report) == outputs(check(*arguments, **options))


def test_a_custom_rule_runs_where_it_was_written(cluster):
    cluster.add_worker()
    seen = []

    @corpuslint.rule(severity="warning")
    def watched(rows):
        """It says b."""
        seen.append(threading.Lock())
        return rows.transcript == "b"

    report = check(spoken("m.csv", ["a", "b"]), client=cluster.client, rules=[watched])
    assert ["watched" in rules for rules in report.utterances.rules] == [False, True]
    assert seen


@pytest.mark.parametrize("file", ["measured-00001", "repaired-00002", "drafts-00001", "rejected"])
def test_a_worker_killed_while_judging_or_writing_loses_nothing(cluster, monkeypatch, file):
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", 2)
    workers = [cluster.add_worker(DIE_WRITING=file) for _ in range(2)]
    path = spoken("m.csv", ["a", "B", "", "c  d", "e", "f 1", "g"])
    survived = outputs(check(path, client=cluster.client, alphabet="en", fix=True))
    assert sorted(worker.poll() or 0 for worker in workers) == [-signal.SIGKILL, 0]
    assert not list(Path("out").rglob("*.part"))
    assert survived == outputs(check(path, alphabet="en", fix=True))


def test_a_worker_that_cannot_see_the_corpus_is_an_error(cluster):
    cluster.add_worker(NO_MOUNT="1")
    with pytest.raises(RunError, match="cannot see"):
        check(spoken("m.csv", ["a", "b"]), client=cluster.client)


def test_a_worker_of_another_version_is_an_error(cluster):
    put("old/corpuslint/__init__.py", '__version__ = "0.0.1"')
    cluster.add_worker(PYTHONPATH=os.path.abspath("old"))
    with pytest.raises(RunError, match=r"has corpuslint 0\.0\.1"):
        check(spoken("m.csv", ["a"]), client=cluster.client)


def test_a_cluster_without_workers_is_an_error(cluster):
    with pytest.raises(RunError, match="no workers"):
        check(spoken("m.csv", ["a"]), client=cluster.client, timeout=0.5)
