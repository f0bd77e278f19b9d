"""Whether a path is a file, and what was probably meant when it is not."""

import itertools
import os
import stat
import unicodedata

from corpuslint.schema.facts import Fault, Status
from corpuslint.schema.jobs import Worker
from corpuslint.schema.urls import is_url
from corpuslint.storage.ahead import Ahead
from corpuslint.storage.blob import Heartbeat
from corpuslint.storage.buckets import entry_at
from corpuslint.storage.file import irregular_file, path_fault

_MAX_LISTED_NAMES = 200_000
_MIN_LISTING_COST = 50
AUDIO_EXTENSIONS = (".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph", ".m4a", ".webm", ".aiff")


def _fold(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Neighbours:
    """Finds a name that differs from a missing one only in case, Unicode form or extension."""

    def __init__(self) -> None:
        self._listings: dict[str, dict[str, str]] = {}
        self._folders: dict[str, str | None] = {}
        self._budget = _MAX_LISTED_NAMES

    def hint(self, path: str) -> str:
        folder, name = os.path.split(path)
        found_folder = self._folder(folder)
        if found_folder is None:
            return ""
        names = self._listing(found_folder)
        if not names:
            return ""
        folded = _fold(name)
        if folded in names:
            found = os.path.join(found_folder, names[folded])
            if found == path:
                return ": it is a symbolic link to nothing"
            same_letters = unicodedata.normalize("NFC", found) == unicodedata.normalize("NFC", path)
            return f", but {found} differs only in {'Unicode form' if same_letters else 'case'}"
        for stem in (os.path.splitext(folded)[0], folded):
            for extension in AUDIO_EXTENSIONS:
                if other := names.get(stem + extension):
                    return f", but {os.path.join(found_folder, other)} differs only in extension"
        return ""

    def _folder(self, folder: str) -> str | None:
        if folder not in self._folders:
            parent, name = os.path.split(folder)
            found: str | None = None
            if os.path.isdir(folder):
                found = folder
            elif name and folder.count("/") < 64 and (found_parent := self._folder(parent)):
                other = self._listing(found_parent).get(_fold(name))
                found = other and os.path.join(found_parent, other)
            self._folders[folder] = found
        return self._folders[folder]

    def _listing(self, folder: str) -> dict[str, str]:
        if folder not in self._listings:
            try:
                with os.scandir(folder) as entries:
                    names = sorted(entry.name for entry in itertools.islice(entries, max(self._budget, 0)))
            except OSError:
                names = []
            self._budget -= max(len(names), _MIN_LISTING_COST)
            self._listings[folder] = {_fold(name): name for name in names if name.isprintable()}
        return self._listings[folder]


def _of_object(url: str) -> Status:
    try:
        entry = entry_at(url)
    except FileNotFoundError:
        return Status(fault=Fault.MISSING.value, detail="no such file")
    if entry.is_folder:
        return Status(fault=Fault.UNREADABLE.value, detail="it is a directory, not a file")
    return Status(entry.size, entry.version)


_of_objects = Ahead(_of_object, slow=0, most=64)
_of_files: Ahead[str, os.stat_result] = Ahead(os.stat, slow=100e-6, most=128)


class Finder(Worker):
    def __init__(self, beat: Heartbeat) -> None:
        self._neighbours = Neighbours()

    def expect(self, items: list[str]) -> None:
        # One listing answers for a whole folder of the Hub, and threads would each ask for it.
        _of_objects.expect(path for path in items if not path.startswith(("/", "hf://")) and is_url(path))
        _of_files.expect(itertools.filterfalse(is_url, items))

    def work(self, path: str) -> tuple[object, ...]:
        """Returns a `Status`. The usual answer is a bare tuple, as this runs for every row of a rerun."""
        if path[:1] != "/" and is_url(path):
            return _of_objects(path)
        try:
            found = _of_files(path)
        except ValueError:
            return Status(fault=Fault.MISSING.value, detail="the path holds a NUL character")
        except OSError as error:
            problem = path_fault(error)
            hint = self._neighbours.hint(path) if isinstance(error, FileNotFoundError) else ""
            return Status(fault=problem.fault.value, detail=problem.detail + hint)
        if stat.S_ISREG(found.st_mode):
            return (found.st_size, found.st_mtime_ns, None, None)
        problem = irregular_file(found.st_mode)
        return Status(fault=problem.fault.value, detail=problem.detail)
