"""Real scheduler and worker processes, on loopback."""

import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import distributed
import pandas as pd
import pytest
from builders import SAMPLES, check, cli, put, spoken
from test_run import many_clips, opened, wait_for

from corpuslint import RunError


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

    def _start(self, role, *arguments, **environment):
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
            subprocess.Popen(command, env=os.environ | environment, stderr=subprocess.DEVNULL)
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
