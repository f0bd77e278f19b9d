"""Decoder children that outlive their check, as on a cluster. Starting one is most of a small check."""

import atexit
import os

from corpuslint.measure import children

_MOST_SPARE = 2
_spare = []
_Child = children.Child


def _environment():
    return {key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}


def _child():
    """Gives a spare child only if it was started in the present environment."""
    while _spare:
        if (child := _spare.pop()).started_in == _environment():
            return child
        child.close()
    child = _Child()
    child.started_in = _environment()
    return child


def _release_idle(self):
    with self._lock:
        idle, self._idle = self._idle, []
    for child in idle:
        if len(_spare) < _MOST_SPARE and hasattr(child, "started_in"):
            _spare.append(child)
        else:
            child.close()


def keep_warm(monkeypatch):
    monkeypatch.setattr(children, "Child", _child)
    monkeypatch.setattr(children.Children, "release_idle", _release_idle)


@atexit.register
def close_spare():
    while _spare:
        _spare.pop().close()
