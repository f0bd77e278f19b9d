"""Which recording a file of timed text belongs to."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from corpuslint.formats.fields import AUDIO_FILE, VIDEO_EXTENSIONS
from corpuslint.storage import files

# Where a talk is there in several forms, the first is taken.
_PREFERRED = (".wav", ".flac", ".sph", ".aiff", ".aif", ".opus", ".ogg", ".m4a", ".mp3")
_FOLDERS = ("wav", "wavs", "audio", "audios", "sph", "flac", "mp3", "media", "video", "videos", "recordings")
_QUALIFIER = re.compile(r"(.+)\.([A-Za-z]{2,}(?:[-_]\w+)*)")  # talk.en-US.forced.srt, but not talk.2.srt


def is_recording(path: str) -> bool:
    return bool(re.search(AUDIO_FILE, path)) or path.lower().endswith(VIDEO_EXTENSIONS)


def name_of(path: str) -> str:
    """Returns what a recording is called in any of its forms."""
    name = unicodedata.normalize("NFC", os.path.basename(path)).casefold()
    return os.path.splitext(name)[0] if is_recording(name) else name


def shorter_names(stem: str) -> Iterator[str]:
    """Yields a text's name without its extension, and then without a language and the like."""
    yield stem
    while found := _QUALIFIER.fullmatch(stem):
        yield (stem := found[1])


def recordings_near(folder: str, stem: str = "") -> list[str]:
    """Returns the files beside a text, and in any folder for audio that lies in or beside its own."""
    tops = dict.fromkeys([folder, files.resolved_folder(f"{folder}/..")])
    folders = [f"{top}/{name}" for top in tops for name in files.listing(top) if name.lower() in _FOLDERS]
    listed = [os.path.join(each, name) for each in (folder, *folders) for name in files.listing(each)]
    # A web server need not list anything.
    guessed = (
        f"{folder}/{name}{ending}" for name in shorter_names(stem) for ending in _PREFERRED + VIDEO_EXTENSIONS
    )
    return listed if listed or not stem else list(filter(files.is_file, guessed))


def preference(path: str) -> int:
    ending = os.path.splitext(path)[1].lower()
    if ending in _PREFERRED:
        return _PREFERRED.index(ending)
    return len(_PREFERRED) + (ending in VIDEO_EXTENSIONS)


class Recordings:
    """Those among some paths. One in a folder with texts belongs to no text of another folder."""

    def __init__(self, paths: Iterable[str], text_folders: Collection[str]) -> None:
        self._beside: dict[tuple[str, str], str] = {}
        self._apart = defaultdict[tuple[str, str], list[str]](list)
        self._called = set(map(os.path.basename, text_folders))
        self._paths = set(filter(is_recording, paths))
        for path in sorted(self._paths, key=lambda path: (preference(path), path)):
            folder, name = os.path.dirname(path), name_of(path)
            if self._beside.setdefault((folder, name), path) == path and folder not in text_folders:
                self._apart[name, self._twin(folder)].append(path)

    def _twin(self, folder: str) -> str:
        """The recordings in sound/ann are for the texts in text/ann alone."""
        return name if (name := os.path.basename(folder)) in self._called else ""

    def find(self, name: str, folder: str) -> str | None:
        """Looks beside the text, and then where the folders' names are most like its own."""
        if (path := os.path.join(folder, name)) in self._paths:
            return path
        if beside := self._beside.get((folder, name_of(name))):
            return beside
        own = set(folder.split("/"))
        stem = name_of(name)
        apart = self._apart.get((stem, self._twin(folder))) or self._apart.get((stem, ""), [])
        likeness = {path: len(own.intersection(path.split("/"))) for path in apart}
        most = max(likeness.values(), default=0)
        best = [path for path in likeness if likeness[path] == most]
        # wav/talk.wav and video/talk.mp4 are one talk, but nothing tells a/talk.wav from b/talk.wav.
        return best[0] if best and preference(best[0]) not in map(preference, best[1:]) else None

    def of_text(self, stem: str, folder: str) -> tuple[str | None, str]:
        """Finds the recording of a text, and what the text's name has beyond that of the recording."""
        for name in shorter_names(stem):
            if audio := self.find(name, folder):
                return audio, stem[len(name) + 1 :]
        return None, ""

    def others(self, used: Collection[str]) -> list[str]:
        """Returns those that are none of these, in any form."""
        places = {(os.path.dirname(path), name_of(path)) for path in used}
        names = {name for _, name in places}
        return sorted(
            path
            for (folder, name), path in self._beside.items()
            if (folder, name) not in places
            and not (name in names and os.path.basename(folder).lower() in _FOLDERS)
        )
