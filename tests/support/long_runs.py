"""Watching a run that is still going."""

import os
import time
from pathlib import Path

from builders import (
    clip,
    manifest,
)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def opened():
    return Path("opened.log").read_text().split() if Path("opened.log").exists() else []


def many_clips(last):
    clip("0.wav", 4000)
    for index in range(1, 2500):
        os.link("0.wav", f"{index}.wav")
    return manifest("m.csv", [(f"{index}.wav", "a") for index in range(2500)] + [(clip(last, 4000), "a")])
