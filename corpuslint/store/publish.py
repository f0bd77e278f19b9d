"""The output dir: outputs are staged, then published together, replacing only what corpuslint wrote."""

import contextlib
import json
import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from corpuslint.errors import UsageError
from corpuslint.formats.registry import all_formats
from corpuslint.store.lock import locked
from corpuslint.store.reports import FINDINGS_FILE, PAGE_FILE, REJECTED_FILE, SUMMARY, UTTERANCES_FILE

_LEDGER = "evidence/outputs.json"
_TOP_FILES = (SUMMARY, UTTERANCES_FILE, FINDINGS_FILE, REJECTED_FILE, PAGE_FILE)


def _link_names() -> set[str]:
    """Replacing one of these leaves the folder that it points to alone."""
    return {link for format in all_formats().values() for link in format.links}


def files_under(folder: Path) -> list[str]:
    """Symbolic links count as files, and are not followed."""
    found = []
    for parent, folders, files in os.walk(folder):
        links = [name for name in folders if os.path.islink(os.path.join(parent, name))]
        found += [os.path.relpath(os.path.join(parent, name), folder) for name in files + links]
    return sorted(found)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Ctrl-C and SIGTERM take effect afterwards."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        number: signal.signal(number, lambda number, _: caught.append(number))
        for number in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


class OutputDir:
    def __init__(self, given: str) -> None:
        self.given = given
        self.path = Path(os.path.realpath(given))
        self.staged = self.path / ".staging" / "outputs"
        self.scratch = self.path / ".staging" / "scratch"

    @contextlib.contextmanager
    def opened(self) -> Iterator["OutputDir"]:
        is_new = not self.path.exists()
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
                if is_new:
                    stack.callback(self._remove_if_empty, self.path)
                stack.enter_context(locked(self.path))
            except (FileExistsError, NotADirectoryError):
                raise UsageError(f"--output: {self.given} is not a folder.") from None
            except PermissionError:
                raise UsageError(f"--output: permission to write to {self.given} is denied.") from None
            shutil.rmtree(self.staged.parent, ignore_errors=True)  # of a run that was killed
            stack.callback(shutil.rmtree, self.staged.parent, ignore_errors=True)
            self.staged.mkdir(parents=True)
            self.scratch.mkdir()
            yield self

    @staticmethod
    def _remove_if_empty(folder: Path) -> None:
        with contextlib.suppress(OSError):
            folder.rmdir()

    def _ours(self) -> set[str]:
        """What earlier runs wrote. A ledger may come from a stranger, so it can only name our own places."""
        try:
            names = [name for name in json.loads((self.path / _LEDGER).read_bytes()) if isinstance(name, str)]
        except (OSError, ValueError, TypeError):
            names = self._ours_by_summary()
        inside = (name for name in names if name in _TOP_FILES or name.startswith(("clean/", "evidence/")))
        return {name for name in inside if ".." not in name.split("/") and self._is_direct(name)}

    def _ours_by_summary(self) -> list[str]:
        """For a report whose evidence was deleted to save space."""
        try:
            copies = [
                each["clean"] for each in json.loads((self.path / SUMMARY).read_bytes())["by_input"].values()
            ]
        except (OSError, ValueError, TypeError, KeyError, AttributeError):
            return []
        inner = [
            f"{name}/{file}"
            for name in [*filter(None, copies), "evidence"]
            for file in files_under(self.path / name)
        ]
        return [
            *_TOP_FILES,
            *filter(None, copies),
            *inner,
            *(f"clean/{link}" for link in _link_names() if (self.path / "clean" / link).is_symlink()),
        ]

    def _is_direct(self, name: str) -> bool:
        parent = (self.path / name).parent
        return "\0" not in name and Path(os.path.realpath(parent)) == parent

    def protect(self, inputs: Iterable[str], copies: Iterable[str]) -> None:
        """Refuse a run that would replace a file that it reads, or one that is somebody else's."""
        planned = [*_TOP_FILES, *(f"clean/{name}" for name in copies)]
        ours, links = self._ours(), _link_names()
        doomed = {
            os.path.realpath(self.path / name)
            for name in [*planned, *ours]
            if name.rpartition("/")[2] not in links
        }
        for path in inputs:
            if os.path.realpath(path) in doomed or os.path.realpath(path) == str(self.path):
                raise UsageError(
                    f"Writing to {self.given} would replace the input {path}. Choose another --output."
                )
        self._refuse_foreign([name for name in planned if not (self.path / name).is_dir()], ours)

    def _refuse_foreign(self, names: Iterable[str], ours: set[str]) -> None:
        for name in names:
            in_the_way = [str(parent) for parent in PurePosixPath(name).parents if self._blocks(parent)]
            if os.path.lexists(self.path / name) and not any(own.startswith(name + "/") for own in ours):
                in_the_way.append(name)
            if foreign := [each for each in in_the_way if each not in ours]:
                raise UsageError(
                    f"{os.path.join(self.given, foreign[0])} was not written by corpuslint, and would be"
                    " replaced. Move it, or choose another --output."
                )

    def _blocks(self, folder: PurePosixPath) -> bool:
        return (self.path / folder).is_symlink() or (self.path / folder).is_file()

    def publish(self) -> None:
        """A dir has `summary.json` only while all the rest is whole and of the same run."""
        new, old = files_under(self.staged), self._ours()
        self._refuse_foreign(new, old)
        # Both ledgers are written first, so that a full disk stops us while the last report is whole.
        for name, listed in (("during", old | set(new)), ("after", set(new))):
            (self.scratch / name).write_text(json.dumps(sorted(listed), indent=0), "utf-8")
        with _uninterrupted():
            (self.path / _LEDGER).parent.mkdir(exist_ok=True)
            os.replace(self.scratch / "during", self.path / _LEDGER)
            for name in sorted(old - {_LEDGER}, key=lambda name: name != SUMMARY):
                with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                    (self.path / name).unlink()
                for parent in PurePosixPath(name).parents[:-1]:
                    self._remove_if_empty(self.path / parent)
            (self.path / "clean").mkdir(exist_ok=True)
            for name in sorted(new, key=lambda name: name == SUMMARY):
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(self.staged / name, self.path / name)
            os.replace(self.scratch / "after", self.path / _LEDGER)
