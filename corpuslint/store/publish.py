"""The output dir: outputs are staged, then published together, replacing only what corpuslint wrote."""

import contextlib
import json
import os
import shutil
import signal
import threading
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpuslint.errors import UsageError
from corpuslint.store.ledger import LEDGER, TOP_FILES, files_under, folders_of, written_earlier
from corpuslint.store.lock import locked
from corpuslint.store.reports import SUMMARY

CACHE, CONVERTED_AUDIO = ".cache", "audio"
_STAGING = ".corpuslint-staging"  # a name that nobody else uses, since a leftover is removed unseen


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
        run = uuid.uuid4().hex[:8]  # a cluster's worker may still be writing for a run that has ended
        self.staged = self.path / _STAGING / f"outputs-{run}"
        self.scratch = self.path / _STAGING / f"scratch-{run}"

    @contextlib.contextmanager
    def opened(self) -> Iterator["OutputDir"]:
        is_new = not self.path.exists()
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise UsageError(f"--output: {self.given} is not a folder.") from None
            if is_new:
                stack.callback(self._remove_if_empty, self.path)
            stack.enter_context(locked(self.path))
            self.refuse_links(_STAGING)
            shutil.rmtree(self.staged.parent, ignore_errors=True)  # of a run that was killed
            stack.callback(shutil.rmtree, self.staged.parent, ignore_errors=True)
            self.staged.mkdir(parents=True)
            self.scratch.mkdir()
            yield self

    @staticmethod
    def _remove_if_empty(folder: Path) -> None:
        with contextlib.suppress(OSError):
            folder.rmdir()

    def refuse_links(self, name: str) -> None:
        """For a folder that is written in place, with its subfolders."""
        folder = self.path / name
        inner = folder.iterdir() if folder.is_dir() and not folder.is_symlink() else ()
        for path in (folder, *inner):
            if path.is_symlink():
                raise UsageError(
                    f"{os.path.join(self.given, path.relative_to(self.path))} is a symbolic link, and"
                    " corpuslint writes through none. Remove it, or choose another --output."
                )

    def protect(self, inputs: Iterable[str], copies: Iterable[str]) -> None:
        """Refuse a run that would replace a file that it reads, or one that is somebody else's."""
        planned = [*TOP_FILES, *(f"clean/{name}" for name in copies)]
        ours = written_earlier(self.path)
        for path in inputs:
            for real in (os.path.realpath(path), os.path.abspath(path)):
                if (name := os.path.relpath(real, self.path)) in (".", *planned) or name in ours:
                    raise UsageError(
                        f"Writing to {self.given} would replace the input {path}. Choose another --output."
                    )
        self._refuse_foreign([name for name in planned if not (self.path / name).is_dir()], ours)

    def _refuse_foreign(self, names: list[str], ours: set[str]) -> None:
        top, our_folders = f"{self.path}/", set(folders_of(ours))
        not_folders = [
            name for name in folders_of(names) if os.path.islink(top + name) or os.path.isfile(top + name)
        ]
        # What seems to lie behind a link of ours goes with that link.
        behind = tuple(f"{name}/" for name in not_folders)
        taken = (
            name
            for name in names
            if name not in ours
            and name not in our_folders
            and not name.startswith(behind)
            and os.path.lexists(top + name)
        )
        if foreign := [name for name in not_folders if name not in ours] or list(taken):
            raise UsageError(
                f"{os.path.join(self.given, foreign[0])} was not written by corpuslint, and would be"
                " replaced. Move it, or choose another --output."
            )

    def publish(self, with_copies: bool) -> None:
        """A dir has `summary.json` only while all the rest is whole and of the same run."""
        new, old, top = files_under(self.staged), written_earlier(self.path), f"{self.path}/"
        self._refuse_foreign(new, old)
        # Both ledgers are written first, so that a full disk stops us while the last report is whole.
        for name, listed in (("during", old | set(new)), ("after", set(new))):
            (self.scratch / name).write_text(json.dumps(sorted(listed), indent=0), "utf-8")
        with _uninterrupted():
            (self.path / LEDGER).parent.mkdir(exist_ok=True)
            os.replace(self.scratch / "during", self.path / LEDGER)
            for name in sorted(old - {LEDGER}, key=lambda name: name != SUMMARY):
                with contextlib.suppress(FileNotFoundError, IsADirectoryError, NotADirectoryError):
                    os.unlink(top + name)
            for name in reversed(folders_of(old)):
                self._remove_if_empty(self.path / name)
            for name in (*["clean"] * with_copies, *folders_of(new)):
                (self.path / name).mkdir(exist_ok=True)
            for name in sorted(new, key=lambda name: name == SUMMARY):
                os.replace(f"{self.staged}/{name}", top + name)
            os.replace(self.scratch / "after", self.path / LEDGER)
