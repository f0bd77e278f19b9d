"""The command, who may ask it, and what becomes of decisions."""

import contextlib
import functools
import http.client
import json
import shutil
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest
from builders import check, check_texts, cli, command, everything_in, put, read_csv, spoken
from explorers import Client

from corpuslint import UsageError, load_report

pytestmark = pytest.mark.slow

FILE = "corpuslint-decisions.csv"


def recorded(path=FILE):
    return {row["id"]: row["action"] for row in read_csv(path)}


@contextlib.contextmanager
def running(*options, report="out"):
    arguments = command("explore", report, "--no-browser", *options)
    as_in_a_terminal = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, preexec_fn=as_in_a_terminal, **pipes) as process:
        try:
            yield process, Client(process.stdout.readline().strip())
        finally:
            process.kill()


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    (folder := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP])
def test_it_listens_on_the_loopback_alone_and_stops_cleanly(scratch, how):
    check(spoken("m.csv", ["yes"]))
    before = everything_in(".")
    with running() as (process, client):
        client.samples(0)
        sockets = psutil.Process(process.pid).net_connections()
        assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [
            ("127.0.0.1", client.port)
        ]
        process.send_signal(how)
        assert "Traceback" not in process.communicate(timeout=60)[1]
        assert process.returncode == 0
    assert everything_in(".") == before
    assert list(scratch.iterdir()) == []


def test_a_decision_survives_kill_9():
    check_texts(["one", "two"])
    with running("--decisions", "mine.csv") as (process, client):
        client.decide(1, "edit", transcript="three")
        process.kill()
    with running("--decisions", "mine.csv") as (_, client):
        assert client.rows(decision="edit") == client.rows(q="three") == [1]
    assert recorded("mine.csv") == {"1.wav": "edit"}


def test_bad_usage_gives_one_error():
    check_texts(["one"])
    put("bad.csv", "id,action\n0.wav,dorp\n")
    shutil.copytree("out", "cut")
    put("cut/findings.parquet", "cut short")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        causes = {
            ("nowhere",): "no finished report",
            ("cut",): "damaged",
            ("out", "--port", taken.getsockname()[1]): "already in use",
            ("out", "--port", 70000): "0 to 65535",
            ("out", "--decisions", "bad.csv"): "Did you mean 'drop'",
            ("out", "--decisions", "m.csv"): "no file of decisions",
        }
        for arguments, cause in causes.items():
            result = cli("explore", *arguments, "--no-browser")
            assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
            assert cause in result.stderr


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "duckdb", None)
    with pytest.raises(UsageError, match=r"`explore` extra.*pip install duckdb$"):
        check_texts(["one"]).explore()


def test_a_stranger_gets_nothing(explore):
    client = explore(check(spoken("m.csv", ["private"])))
    decision = json.dumps({"row": 0, "action": "drop"})
    asked = {
        "report": None,
        "rows": None,
        "rows/0": None,
        "rows/0/audio.wav": None,
        "decide": decision,
        "apply": "",
    }
    for path, body in asked.items():
        target = client.target(path, edition=client.edition)
        refused = [
            client.raw(target.replace(client.token, ""), body),
            client.raw(target.replace(client.token, "%C3%A9" * 16), body),
            client.raw(target, body, Host="rebound.example"),
            client.raw(target, body, Host="localhost.example"),
            client.raw(target, body, Origin="http://other.example"),
            client.raw(target, body, Origin=f"http://127.0.0.1:{client.port + 1}"),
            client.raw(target, body, Origin="null"),
        ]
        assert [status for status, *_ in refused] == [403] * len(refused)
    assert client.raw("/")[0] == 403
    for target in ("/static/../guard.py", "/static/%2e%2e/guard.py", client.target("rows/1/audio.wav")):
        assert client.raw(target)[0] == 404
    assert not Path(FILE).exists()


def test_a_tunnel_may_end_at_another_port(explore):
    client = explore(check_texts(["one"]))
    target = client.target("decide", edition=client.edition)
    body = json.dumps({"row": 0, "action": "drop", "stamp": client.get("rows/0")["stamp"]})
    assert client.raw(target, body, Host="localhost:9", Origin="http://localhost:9")[0] == 200
    assert recorded() == {"0.wav": "drop"}


@pytest.mark.parametrize(
    "body",
    [None, [], {}, {"row": 0, "action": "drop"}]
    + [{"action": "drop", "stamp": "", "row": row} for row in ("0", 0, 9, None)],
)
def test_a_malformed_decision_records_nothing(explore, body):
    assert explore(check_texts(["one"])).post("decide", body)["error"]
    assert not Path(FILE).exists()


def test_two_tabs_and_another_process_lose_nothing(explore):
    client = explore(check_texts([f"text {'a' * at}" for at in range(30)]))
    with running() as (_, other), ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda row: (client, client, other)[row % 3].decide(row, "drop"), range(30)))
    assert recorded() == {f"{row}.wav": "drop" for row in range(30)}


def test_undo_restores_what_was_there_unless_another_tab_has_decided_since(explore):
    client = explore(check_texts(["one", "two", "three"]))
    client.decide(0, "edit", transcript="won")
    client.decide_all("drop", replace=True)
    change = client.get("report")["undo"]["id"]
    client.decide(2, "keep")
    outcome = client.post(f"undo/{change}")
    assert (outcome["done"], outcome["refused"]) == (2, 1)
    assert recorded() == {"0.wav": "edit", "2.wav": "keep"}
    assert "undone already" in client.post(f"undo/{change}")["error"]


def test_a_whole_filter_is_decided_only_if_it_holds_what_was_seen(explore):
    client = explore(check_texts(["a cat", "a dog", "two cats", "cät"], alphabet="en"))
    as_many = {"action": "keep", "stamp": client.get("rows", verdict="kept")["stamp"]}
    assert "other rows, 3 in all" in client.post("decide", as_many, q="cat")["error"]
    outcome = client.decide_all("keep", q="cat")
    assert "out-of-alphabet is an error" in outcome["reason"]
    assert recorded() == {"0.wav": "keep", "2.wav": "keep"}


def test_no_decision_is_replaced_in_bulk_that_was_made_after_the_list_was_shown(explore):
    client = explore(check_texts(["one", "two"]))
    page = client.get("rows")
    client.decide(0, "edit", transcript="won")
    for action in ("drop", "withdraw"):
        asked = {"action": action, "stamp": page["stamp"], "replaces": page["digest"]}
        assert "have changed" in client.post("decide", asked)["error"]
    assert "allowed to replace" in client.decide_all("withdraw")["error"]
    assert recorded() == {"0.wav": "edit"}


@pytest.mark.parametrize("inside", ["", "clean"])
@pytest.mark.parametrize("output", ["out", "../elsewhere/out", "link"])
def test_inside_the_output_dir_decisions_go_where_the_check_looks(explore, monkeypatch, output, inside):
    monkeypatch.chdir(home := put("project/corpuslint.toml", "").parent.resolve())
    Path("link").symlink_to(put("../scratch/link/a.txt", "").parent)
    folder = check_texts(["one", "two"], output=output).directory.resolve()
    monkeypatch.chdir(folder / inside)
    client = explore(load_report(".." if inside else "."))
    client.decide(0, "drop")
    overview = client.post("apply")
    assert overview["caution"] == ""
    assert overview["copies"] == f"The clean copies are in {folder}/clean. Train on {folder}/clean/m.csv."
    monkeypatch.chdir(home)
    assert list(check_texts(["one", "two"], output=output).utterances.kept) == [False, True]


def test_in_another_directory_it_says_that_the_check_would_not_look_there(monkeypatch):
    home = check_texts(["one"]).directory.parent
    monkeypatch.chdir(put("notes/a.txt", "").parent)
    with running(report="../out") as (process, client):
        process.stderr.readline()
        told = process.stderr.readline()
        assert client.get("report")["caution"] in told
    file = home / "notes" / FILE
    assert (
        told
        == f"Decisions go to {file}. A check in {home} reads these decisions only with --decisions {file}.\n"
    )


def test_applying_writes_the_clean_copy_without_the_audio(explore):
    client = explore(check(spoken("m.csv", ["one", "two", "thrée"]), alphabet="en", no_html=False))
    client.decide(0, "drop")
    client.decide(2, "edit", transcript="three")
    assert not client.get("report")["applied"]
    assert client.get("rows/2")["decision"]["waits"]
    for path in Path().glob("*.wav"):
        path.write_bytes(b"")
    assert client.post("apply")["applied"]
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")] == ["two", "three"]
    assert client.rows(verdict="kept", edition=client.edition) == [1, 2]
    assert not client.get("rows/2")["decision"]["waits"]
    assert list(load_report("out").utterances.decision.fillna("")) == ["drop", "", "edit"]


def test_a_tab_cannot_decide_by_the_numbers_of_a_replaced_report(explore):
    client = explore(check_texts(["one", "two"]))
    check_texts(["new", "one", "two"])
    assert "replaced the report" in client.decide(0, "drop")["error"]
    assert not Path(FILE).exists()
    assert Client(client.url).rows(q="one") == [1]


def test_a_file_that_breaks_meanwhile_is_named_and_left_alone(explore):
    client = explore(check_texts(["one"]))
    put(FILE, broken := "id,action\n<<<<<<< HEAD\n")
    assert "merge conflict" in client.get("report")["problem"]
    assert "merge conflict" in client.decide(0, "drop")["error"]
    assert (client.rows(), Path(FILE).read_text()) == ([0], broken)


def test_it_stops_while_tabs_are_asking():
    explorer = check_texts(["one", "two"]).explore()
    client, answered = Client(explorer.url), threading.Semaphore(0)

    def ask():
        with contextlib.suppress(OSError, AssertionError, http.client.HTTPException):
            while True:
                client.get("facets")
                answered.release()

    with ThreadPoolExecutor(6) as pool:
        for _ in range(6):
            pool.submit(ask)
        assert all(answered.acquire(timeout=60) for _ in range(20))
        explorer.stop()
    with pytest.raises(ConnectionRefusedError):
        client.get("report")


def test_a_notebook_gets_a_link_and_can_stop_it():
    explorer = check_texts(["one"]).rejudge().explore()
    assert f'href="{explorer.url}"' in explorer._repr_html_()
    port = (client := Client(explorer.url)).port
    assert client.rows() == [0]
    explorer.stop()
    load_report("out").explore(port=port).stop()
