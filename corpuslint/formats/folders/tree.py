"""The files of a folder, by the clip that each belongs to. A route is a path from that folder."""

import os
import re
from collections.abc import Iterable

from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.schema.urls import is_url
from corpuslint.storage import files

is_audio = re.compile(AUDIO_FILE).search


def stem_of(route: str) -> str:
    return os.path.splitext(route)[0]


def folders_above(route: str) -> list[str]:
    """From the top, which is the empty route."""
    names = route.split("/") if route else []
    return ["/".join(names[:count]) for count in range(len(names))]


def legible(route: str) -> str:
    """The same, unless the file system has it in bytes that are not UTF-8."""
    return os.fsencode(route).decode(errors="backslashreplace")


class Tree:
    """A file such as a.TextGrid is a companion of the clip a.wav. `stems` are those of all rows."""

    def __init__(self, folder: str, routes: Iterable[str], stems: set[str]) -> None:
        self._folder, self._stems = files.resolved_folder(folder), stems
        self._companions: dict[str | None, list[str]] = {}
        for route in routes:
            if not is_audio(route) and legible(route) == route:
                self._companions.setdefault(self._owner(route), []).append(route)

    def _owner(self, route: str) -> str | None:
        while (stem := stem_of(route)) != route:
            if (route := stem) in self._stems:
                return stem
        return None

    def companions(self, stem: str) -> list[str]:
        return [route for route in self._companions.get(stem, ()) if self._is_plain(route)]

    def others(self) -> list[str]:
        """Files such as a licence, beside the clips or above them."""
        folders = set(map(os.path.dirname, self._stems))
        near = folders.union(*map(folders_above, folders))
        routes = (route for route in self._companions.get(None, ()) if os.path.dirname(route) in near)
        return list(filter(self._is_plain, routes))

    def _is_plain(self, route: str) -> bool:
        """Nothing has looked at these files, and a link could bring any file of the machine into a copy."""
        path = os.path.join(self._folder, route)
        is_inside = os.path.realpath(path).startswith(f"{self._folder}/")
        return is_url(path) or (is_inside and os.path.isfile(path))
