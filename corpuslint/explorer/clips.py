"""The audio of the rows that were last played, as WAV files that any browser can seek in."""

import tempfile
import threading
from pathlib import Path
from typing import Any

import soundfile

from corpuslint.errors import CorpuslintError
from corpuslint.measure.children import Children
from corpuslint.report.views.player import Player, playing_rate

LONGEST_SECONDS = 4 * 3600
_TIMEOUT_SECONDS = 20
_DECODERS = 2  # a duplicate plays beside its original, and one stalled file must not silence the rest
_MOST_CLIPS, _MOST_BYTES, _FEWEST_CLIPS = 64, 1 << 30, 4


class Unplayable(CorpuslintError):
    pass


class Clips:
    def __init__(self, folder: Path, scratch: Path, children: Children, allow_remote: bool) -> None:
        self._player = Player(folder, children, _TIMEOUT_SECONDS, allow_remote=allow_remote)
        self._folder = Path(tempfile.mkdtemp(dir=scratch))
        self._decoders, self._lock = threading.Semaphore(_DECODERS), threading.Lock()
        self._sizes: dict[Path, int] = {}  # the latest used comes last
        self._changed: set[Path] = set()

    def _path(self, utterance: dict[str, Any]) -> Path:
        return self._folder / f"{utterance['row']:d}.wav"

    def change_in(self, utterance: dict[str, Any]) -> str:
        """Returns a warning if a row's audio is no longer what was checked. It is then decoded anew."""
        change, path = self._player.change_in(utterance), self._path(utterance)
        with self._lock:
            if change or path in self._changed:
                path.unlink(missing_ok=True)
                self._sizes.pop(path, None)
                self._changed.add(path)
        return change

    def wav(self, utterance: dict[str, Any]) -> Path:
        path = self._path(utterance)
        if not path.exists():
            with self._decoders, tempfile.TemporaryDirectory(dir=self._folder) as own:
                staged = Path(own, path.name)  # another tab may be asking for the same row
                if why := self._player.write(utterance, playing_rate(utterance), LONGEST_SECONDS, staged):
                    raise Unplayable(why)
                staged.replace(path)
        with self._lock:
            self._sizes[path] = self._sizes.pop(path, 0) or path.stat().st_size
            most = _MOST_CLIPS if sum(self._sizes.values()) < _MOST_BYTES else _FEWEST_CLIPS
            while len(self._sizes) > most:
                oldest = next(iter(self._sizes))
                oldest.unlink()
                del self._sizes[oldest]
        if not soundfile.info(path).frames:
            raise Unplayable("it has no samples")
        return path
