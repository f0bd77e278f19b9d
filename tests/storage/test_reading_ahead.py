"""Round trips overlap only where they are slow, and change no result."""

import threading
import time
from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from builders import check, clip, manifest, put

from corpuslint.storage.ahead import Ahead

pytestmark = pytest.mark.slow


def test_quick_calls_start_no_thread():
    ahead = Ahead(lambda key: threading.current_thread(), slow=60)
    ahead.expect(range(50))
    assert set(map(ahead, range(50))) == {threading.current_thread()}


def test_slow_calls_overlap_and_keep_their_answers_and_errors():
    asked, together = [], threading.Barrier(10, timeout=60)

    def ask(key):
        asked.append(key)
        time.sleep(0.001)
        if 20 <= key < 30:
            together.wait()  # only ten calls at once get past this
        if key == 40:
            raise OSError(key)
        return -key

    ahead = Ahead(ask, slow=0.0001)
    ahead.expect(range(50))
    assert [ahead(key) for key in range(40)] == [-key for key in range(40)]
    with pytest.raises(OSError, match="40"):
        ahead(40)
    assert [ahead(key) for key in range(41, 50)] == [-key for key in range(41, 50)]
    assert sorted(asked) == list(range(50))


def test_slow_calls_are_answered_where_no_thread_may_start(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", mock.Mock(side_effect=RuntimeError))
    ahead = Ahead(str, slow=0)
    ahead.expect(range(50))
    assert list(map(ahead, range(50))) == list(map(str, range(50)))


@pytest.mark.parametrize("depth", ["header", "decode"])
def test_a_slow_mount_gives_the_same_report(sabotage, monkeypatch, depth):
    names = [clip(f"{index}.wav", 4000 + index) for index in range(90)]
    names[50:50] = [
        "absent.wav",
        put("junk.wav", "<html>"),
        clip("denied.wav"),
        clip("long.wav", 600_000),
        "7.wav",
    ]
    local = check(manifest("m.csv", [(name, "a") for name in names]), "local", depth=depth)
    monkeypatch.setenv("ROUND_TRIP", "0.002")
    slow = check("m.csv", depth=depth)
    assert "Thread" in Path("threads.log").read_text()
    assert list(slow.utterances.samples[:50]) == list(range(4000, 4050))
    pd.testing.assert_frame_equal(slow.utterances, local.utterances)
    pd.testing.assert_frame_equal(slow.findings, local.findings)
