"""Datasets behind a URL. fsspec's `local://` takes every path that a bucket does, without a server."""

import os
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from builders import STRICT, check, clip, errors, oracle, put
from datasets_built import names_in, shard, stored, utterances

from corpuslint import RunError

pytestmark = pytest.mark.slow


class Ranges(BaseHTTPRequestHandler):
    def do_HEAD(self):
        if not (path := self.server.folder / self.path[1:]).is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", path.stat().st_size)
        return self.end_headers()

    def do_GET(self):
        if "Range" not in self.headers:
            return self.send_error(404)
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        if first <= self.server.failing_byte <= last:
            return self.send_error(503)
        data = (self.server.folder / self.path[1:]).read_bytes()[first : last + 1]
        self.server.sent.append(len(data))
        self.send_response(206)
        self.send_header("Content-Length", len(data))
        self.end_headers()
        return self.wfile.write(data)

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.folder, server.sent, server.failing_byte = Path.cwd(), [], -1
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
def test_each_byte_is_fetched_about_once_and_no_clip_is_a_request(server, name):
    size = shard(name, utterances(range(100)), 25).stat().st_size
    report = check(f"{server.url}/{name}", no_clean=True)
    assert list(report.utterances.samples) == list(range(8000, 8100))
    assert 0.99 * size < sum(server.sent) < 1.02 * size
    assert len(server.sent) <= 20


@pytest.mark.parametrize("name", ["a.parquet", "a.arrow"])
@pytest.mark.parametrize("share", [0.3, 0.9999], ids=["audio", "end"])
def test_a_failed_request_is_no_damage(server, name, share):
    server.failing_byte = int(share * shard(name, utterances(range(4)), 2).stat().st_size)
    with pytest.raises(RunError, match="503"):
        check(f"{server.url}/{name}")


@pytest.mark.parametrize("fixture", ["hf_parquet", "hf_arrow"])
def test_a_dataset_folder_gives_what_it_does_on_disk(fixture):
    truth = oracle(fixture)
    report = check(f"local://{os.path.abspath(fixture)}", profile=STRICT)
    assert list(report.utterances.kept) == [not row["faulty"] for row in truth]
    shards = [name for name in names_in("out/clean") if name.endswith((".parquet", ".arrow"))]
    ids = [id for name in shards for id in stored(f"out/clean/{name}")["id"].to_pylist()]
    assert ids == [row["id"] for row in truth if not row["faulty"]]
    assert len(names_in("out/clean")) == len(shards) + (1 if fixture == "hf_parquet" else 3)


def test_two_colons_in_a_url_chain_no_further_file_system():
    path = shard(os.path.abspath("zip::set/a.parquet"), utterances([0]))
    assert errors(check(f"local://{path}", no_clean=True)) == [[]]


def test_the_copy_of_an_audio_folder_holds_its_clips():
    import pandas as pd

    clips = [clip("set/train/sub/a.wav"), clip("set/test/b.wav")]
    put("set/train/metadata.csv", "file_name,text\nsub/a.wav,yes\ngone.wav,no\n")
    pd.DataFrame({"file_name": ["b.wav"], "text": ["maybe"]}).to_parquet("set/test/metadata.parquet")
    put("set/README.md", "---\nconfigs:\n- config_name: default\n---\n")
    report = check(f"local://{os.path.abspath('set')}")
    assert errors(report) == [[], [], ["missing-audio"]]
    assert [Path("out/clean", each).read_bytes() for each in clips] == [each.read_bytes() for each in clips]
    assert Path("out/clean/set/README.md").is_file()
