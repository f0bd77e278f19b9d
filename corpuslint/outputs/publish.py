"""The output dir: outputs are staged, then published together.

A ledger lists the files that earlier runs wrote, and only those are ever replaced or removed.
"""

import contextlib
import functools
import json
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from corpuslint.errors import UsageError
from corpuslint.formats.plan import splits_folder
from corpuslint.formats.registry import all_formats
from corpuslint.formats.writers.receipts import Receipts
from corpuslint.outputs.names import (
    CLEAN,
    EVIDENCE,
    EXPORT_STATE,
    SEGMENT_FILES,
    STAGING,
    SUMMARY,
    TOP_FILES,
    our_places,
)
from corpuslint.outputs.swap import finish_swap, locked, swap

LEDGER = f"{EVIDENCE}/outputs.json"
RECEIPTS = f"{EVIDENCE}/receipts"
MOST_RENAMES = 256  # while they are done, the output dir has no report


def files_under(folder: Path) -> list[str]:
    """Lists the files under a folder. Symbolic links count as files, and are not followed."""
    found, pending = [], [""] if folder.is_dir() else []
    for prefix in pending:
        with os.scandir(folder / prefix) as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    pending.append(f"{prefix}{entry.name}/")
                else:
                    found.append(prefix + entry.name)
    return sorted(found)


def folders_of(names: set[str] | list[str]) -> list[str]:
    """Returns all the folders on the way to these files, each before those inside it."""
    found: set[str] = set()
    for name in {name.rpartition("/")[0] for name in names}:
        while name and name not in found:
            found.add(name)
            name = name.rpartition("/")[0]
    return sorted(found)


def _written_earlier(folder: Path) -> set[str]:
    try:
        return set(our_places(folder, json.loads((folder / LEDGER).read_bytes())))
    except (OSError, ValueError, TypeError, RecursionError):
        pass
    # The evidence may have been deleted to save space.
    if (copies := _copies_in_summary(folder)) is None:
        return set()
    copies = our_places(folder, copies)
    inner = [
        f"{name}/{file}"
        for name in [*copies, *map(splits_folder, copies), EVIDENCE]
        if not (folder / name).is_symlink()
        for file in files_under(folder / name)
    ]
    links = {link for format in all_formats().values() for link in format.links}
    beside = [f"{name.rpartition('/')[0]}/{link}" for name in copies for link in links]
    beside = [name for name in beside if (folder / name).is_symlink()]
    return set(our_places(folder, [*TOP_FILES, *copies, *inner, *beside]))


def _copies_in_summary(folder: Path) -> list[str] | None:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        return (
            [each["clean"] for each in summary["by_input"].values()]
            if summary["corpuslint_version"]
            else None
        )
    except (OSError, ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return None


class OutputDir:
    ledger = LEDGER
    copies_in = f"{CLEAN}/"  # or "", if they lie anywhere in it

    def __init__(self, given: str) -> None:
        self.given = given
        self.path = Path(os.path.realpath(given))
        run = uuid.uuid4().hex[:8]  # a cluster's worker may still be writing for a run that has ended
        self.staged = self.path / STAGING / f"outputs-{run}"
        self.scratch = self.path / STAGING / f"scratch-{run}"
        self._receipts = Receipts()

    @contextlib.contextmanager
    def opened(self) -> Iterator["OutputDir"]:
        is_new = not self.path.exists()
        with contextlib.ExitStack() as stack:
            try:
                self.path.mkdir(parents=True, exist_ok=True)
            except (FileExistsError, NotADirectoryError):
                raise UsageError(f"--output: {self.given} is not a folder.") from None
            if is_new:
                stack.callback(_remove_if_empty, self.path)
            stack.enter_context(locked(self.path))
            self.refuse_links(STAGING)
            self._clear_staging()  # of a run that was killed
            stack.callback(self._clear_staging)
            self.staged.mkdir(parents=True)
            self.scratch.mkdir()
            yield self

    def _clear_staging(self) -> None:
        finish_swap(self.path, anywhere=not self.copies_in)
        shutil.rmtree(self.path / STAGING, ignore_errors=True)

    @functools.cached_property
    def written_earlier(self) -> set[str]:
        return _written_earlier(self.path)

    def open_receipts(self, version: Callable[[], str], trusts_earlier: bool) -> Receipts:
        """Gives what lets the copies' unchanged files stay. `version` gives that of the code."""
        is_there = trusts_earlier and our_places(self.path, [RECEIPTS]) and (self.path / RECEIPTS).is_file()
        earlier = (self.path / RECEIPTS).read_bytes() if is_there else b""
        self._receipts = Receipts(self.staged / CLEAN, self.path / CLEAN, earlier, version)
        return self._receipts

    def refuse_links(self, name: str) -> None:
        """Refuses a link in place of a folder that is written in place, or of one of its subfolders."""
        folder = self.path / name
        inner = folder.iterdir() if _is_real_folder(folder) else ()
        for path in (folder, *inner):
            if path.is_symlink():
                raise UsageError(
                    f"{os.path.join(self.given, path.relative_to(self.path))} is a symbolic link, and"
                    " corpuslint writes through none. Remove it, or choose another --output."
                )

    def replaced_by(self, copies: Iterable[str]) -> set[str]:
        """Returns the real paths that a run with these copies replaces or removes."""
        names = (*_planned(copies), *self.written_earlier)
        return {str(self.path), *(f"{self.path}/{name}" for name in names)}

    def refuse_foreign(self, copies: Iterable[str]) -> None:
        """Refuses early the foreign files that `publish` would refuse."""
        files = [name for name in _planned(copies) if not (self.path / name).is_dir()]
        self._refuse_foreign(files, self.written_earlier)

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
            raise self._not_ours(foreign[0])

    def _not_ours(self, name: str, writer: str = "corpuslint") -> UsageError:
        return UsageError(
            f"{os.path.join(self.given, name)} was not written by {writer}, and would be replaced. Move it,"
            " or choose another --output."
        )

    def has_copies(self) -> bool:
        return any(name.startswith(self.copies_in) for name in self.written_earlier)

    def publish(self, with_copies: bool, keeps_old_copies: bool = False) -> None:
        """Publishes the staged files. `summary.json` is there only while the rest is whole and of one run."""
        if not keeps_old_copies and (issued := self._receipts.issued()):
            (self.staged / RECEIPTS).write_bytes(issued)
        vars(self).pop("written_earlier", None)  # a link may have been put in its way since
        new, old = files_under(self.staged), self.written_earlier
        if keeps_old_copies:
            staying = {name for name in old if name.startswith(f"{CLEAN}/")}
        else:
            staying = {f"{CLEAN}/{name}" for name in self._receipts.staying}.difference(new)
        # Files may seem to stay behind a link, from where no dropped one would be removed.
        self._refuse_foreign([*new, *staying], old)
        (self.staged / self.ledger).write_text(
            json.dumps(sorted({*new, *staying}), separators=(",\n", ":")), "utf-8"
        )
        leaving, arriving = self._renames(old, staying, with_copies)
        if not keeps_old_copies and staying and len(leaving) + len(arriving) > MOST_RENAMES:
            leaving, arriving = self._renames(old, staying - set(self._linked(staying)), with_copies)
        swap(self.path, self.staged, leaving, arriving, not self.copies_in)

    def _linked(self, names: set[str]) -> Iterator[str]:
        """Stages published files by links, where the disk has those, so that whole folders can be swapped."""
        for folder in folders_of(names):
            (self.staged / folder).mkdir(exist_ok=True)
        with contextlib.suppress(OSError):
            for name in names:
                os.link(f"{self.path}/{name}", f"{self.staged}/{name}")
                yield name

    def _renames(self, old: set[str], staying: set[str], with_copies: bool) -> tuple[list[str], list[str]]:
        """Returns what must leave, and what must arrive."""
        for folder, _, _ in os.walk(self.staged, topdown=False):
            _remove_if_empty(folder)
        if with_copies:
            (self.staged / CLEAN).mkdir(exist_ok=True)
        going = {*old, self.ledger} - staying
        leaving = _ours_in(self.path, "", going, {CLEAN, *folders_of(going)})[0]
        return leaving, list(self._arriving("", set(leaving)))

    def _arriving(self, prefix: str, leaving: set[str]) -> Iterator[str]:
        """Yields what must be moved in: whole folders, but for those that are there already and stay."""
        for entry in os.listdir(self.staged / prefix):
            if (name := prefix + entry) in leaving or not os.path.lexists(self.path / name):
                yield name
            elif _is_real_folder(self.path / name) and _is_real_folder(self.staged / name):
                yield from self._arriving(f"{name}/", leaving)
            else:
                raise self._not_ours(name)


class SegmentsDir(OutputDir):
    """The output dir of `segment` has files of fixed names. Its summary tells that they are ours."""

    def replaced_by(self, copies: Iterable[str]) -> set[str]:
        return {str(self.path), *(f"{self.path}/{name}" for name in SEGMENT_FILES)}

    def refuse_foreign(self, copies: Iterable[str] = ()) -> None:
        try:
            is_ours = json.loads((self.path / SUMMARY).read_bytes())["command"] == "segment"
        except (OSError, ValueError, TypeError, KeyError, RecursionError):
            is_ours = False
        for name in SEGMENT_FILES:
            if os.path.lexists(self.path / name) and (not is_ours or (self.path / name).is_dir()):
                raise self._not_ours(name, "corpuslint segment")

    def has_copies(self) -> bool:
        return False

    def publish_tables(self) -> None:
        self.refuse_foreign()
        swap(self.path, self.staged, list(SEGMENT_FILES), list(SEGMENT_FILES))


class ExportDir(OutputDir):
    """The output dir of `export` must be new, empty, or that of an earlier export."""

    ledger = f"{EXPORT_STATE}/outputs.json"
    copies_in = ""

    @functools.cached_property
    def written_earlier(self) -> set[str]:
        try:
            return set(our_places(self.path, json.loads((self.path / self.ledger).read_bytes()), True))
        except (OSError, ValueError, TypeError, RecursionError):
            return set()

    def replaced_by(self, copies: Iterable[str]) -> set[str]:
        return {str(self.path), *(f"{self.path}/{name}" for name in self.written_earlier)}

    def refuse_foreign(self, copies: Iterable[str] = ()) -> None:
        self.refuse_links(EXPORT_STATE)
        if not self.written_earlier and any(name[0] != "." for name in os.listdir(self.path)):
            raise UsageError(f"{self.given} holds files, and no export. Choose a new or an empty folder.")


def _planned(copies: Iterable[str]) -> list[str]:
    return [*TOP_FILES, *(f"{CLEAN}/{name}" for name in copies)]


def _is_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _remove_if_empty(folder: str | Path) -> None:
    with contextlib.suppress(OSError):
        os.rmdir(folder)


def _ours_in(top: Path, prefix: str, files: set[str], folders: set[str]) -> tuple[list[str], bool]:
    """Returns our files, with a folder that holds nothing else as one name, and whether that is all."""
    found, is_all = list[str](), True
    with os.scandir(top / prefix) as entries:
        kinds = {prefix + entry.name: entry.is_dir(follow_symlinks=False) for entry in entries}
    for name, is_folder in kinds.items():
        if name not in (folders if is_folder else files):
            is_all = False
        elif not is_folder or (inside := _ours_in(top, f"{name}/", files, folders))[1]:
            found.append(name)
        else:
            found += inside[0]
            is_all = False
    return found, is_all
