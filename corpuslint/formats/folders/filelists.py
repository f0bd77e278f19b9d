"""Lists that lie beside a folder's clips and name one on each line, such as LibriTTS's trans.tsv."""

import functools
import os
import re
from collections.abc import Iterable

from corpuslint.formats.folders.tree import folders_above, is_audio, stem_of
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.storage import files

_SEPARATOR = re.compile(r'[\t,;|"\r\n\ufeff]')
# A bare number may be a speaker, and a bare word an entry of a lexicon.
_ID = re.compile(r"(?=.*\d)(?=.*\D)[\w./-]+")


class _Index:
    """Clips by the ends of their paths, since thousands of speakers may each have a 1.wav."""

    def __init__(self, clips: Iterable[str], with_extensions: bool) -> None:
        self._clips = list(clips)
        self._whole: dict[str, int] = {}
        self._ends: dict[tuple[str, str], int] = {}  # a bare name stands under each folder above it
        for position, clip in enumerate(self._clips):
            own = clip if with_extensions else stem_of(clip)
            *ends, name = _ends_of(own)
            self._whole.setdefault(own, position)
            for key in [*(("", end) for end in ends), *((folder, name) for folder in folders_above(own))]:
                self._ends.setdefault(key, position)

    def find(self, path: str, folder: str) -> str | None:
        """Lists start their paths at any folder, so it is enough that one path ends as the other does."""
        if "/" in path:
            found = [self._ends.get(("", path)), *map(self._whole.get, _ends_of(path))]
        else:
            found = [self._ends.get((folder, path))]
        positions = [each for each in found if each is not None]
        return self._clips[min(positions)] if positions else None


def _ends_of(path: str) -> list[str]:
    names = path.split("/")
    return ["/".join(names[start:]) for start in range(len(names))]


class FileLists:
    def __init__(self, folder: str, kept: dict[str, str]) -> None:
        """`kept` has the new route of each kept clip by its old one."""
        self._folder, self._kept = folder, kept
        self._index = functools.cache(functools.partial(_Index, kept))  # most folders have no list

    def filtered(self, route: str) -> bytes | None:
        """The lines of the kept clips. None if the file is no list of them."""
        with files.open_file(os.path.join(self._folder, route), in_order=True) as file:
            lines = iter(lambda: file.readline(MAX_RECORD_BYTES), b"")
            kept = self._lines((each.decode(errors="surrogateescape") for each in lines), route)
        return None if kept is None else "".join(kept).encode(errors="surrogateescape")

    def _lines(self, lines: Iterable[str], route: str) -> list[str] | None:
        kept: list[str] = []
        has_begun = names_ours = False
        for line in lines:
            names, bare = _clips_in(line), line.strip("\ufeff \t\r\n")
            is_document = route.lower().endswith(".json") and bare[:1] + bare[-1:] != "{}"
            if len(names) > 1 or (bare and (is_document or (has_begun and not names))):
                return None
            has_begun |= bool(bare)
            if not names:  # the header, or a blank line
                kept.append(line)
                continue
            name = names.pop()
            for each in (name, name.split()[-1]):  # an id and a space may come before the path
                if clip := self._clip_called(each, os.path.dirname(route)):
                    kept.append(line.replace(each, self._renamed(each, clip)))
                    names_ours = True
                    break
        return kept if names_ours else None

    def _clip_called(self, name: str, folder: str) -> str | None:
        path = re.sub(r"^(\.*/)+", "", re.sub(r"\\/|\\+", "/", name))
        return self._index(bool(is_audio(name))).find(path, folder)

    def _renamed(self, name: str, clip: str) -> str:
        if os.path.isabs(name) or not is_audio(name):  # an absolute path still leads to the input's clip
            return name
        return name.removesuffix(os.path.basename(clip)) + os.path.basename(self._kept[clip])


def _clips_in(line: str) -> set[str]:
    cells = [cell.strip() for cell in _SEPARATOR.split(line) if cell.strip()]
    words = cells[0].split() if cells else []
    found = set(filter(is_audio, cells)) or set(filter(is_audio, words[:2]))
    return found or set(filter(_ID.fullmatch, words[:1]))
