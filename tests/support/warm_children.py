"""A decoder child that outlives its check, as on a cluster. Starting one is most of a small check."""

import atexit
import os

from corpuslint.measure.children import Children

_spare = []  # at most one child, with the environment that it was started in


def _environment():
    return {key: value for key, value in os.environ.items() if key != "PYTEST_CURRENT_TEST"}


class WarmChildren(Children):
    def __init__(self):
        super().__init__()
        self._started_in = _environment()
        if _spare and _spare[0][0] == self._started_in:
            self._idle.append(_spare.pop()[1])

    def start_one(self, kind):
        if not self._idle:
            super().start_one(kind)

    def release_idle(self):
        if self._idle:
            close_spare()
            _spare.append((self._started_in, self._idle.pop()))
        super().release_idle()


@atexit.register
def close_spare():
    while _spare:
        _spare.pop()[1].close()
