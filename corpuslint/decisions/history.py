"""The history of a file of decisions: each line that came into it or left it, one change to a JSON line.

It is only ever added to. Nothing is decided by it, so a record that is damaged is passed over.
"""

import contextlib
import datetime
import os
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import msgspec

from corpuslint.decisions.sheet import Cells
from corpuslint.errors import UsageError
from corpuslint.schema.decisions import HISTORY_SUFFIX
from corpuslint.version import HISTORY_VERSION

# What a change does, beside the actions of a decision. OUTSIDE is whatever another program has done.
WITHDRAW, UNDO, RESTORE, DECLINE, OUTSIDE = "withdraw", "undo", "restore", "decline", "outside"


class Change(msgspec.Struct, omit_defaults=True):
    version: int
    id: str
    time: str
    action: str
    digest: str  # of the file afterwards
    removed: list[Cells] = []
    added: list[Cells] = []
    declined: list[Cells] = []  # lines of the rows that are to stay as another program has left them
    undoes: str = ""
    tab: str = ""  # of the explorer

    @classmethod
    def now(cls, action: str, digest: str, **fields: Any) -> "Change":
        time = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return cls(HISTORY_VERSION, secrets.token_hex(8), time, action, digest, **fields)


def _key(cells: Cells) -> tuple[tuple[str, str], ...]:
    return tuple(sorted(cells.items()))


def without(lines: Iterable[Cells], others: Iterable[Cells]) -> list[Cells]:
    """Each of the others takes one equal line away."""
    left, result = Counter(map(_key, others)), []
    for cells in lines:
        if left[key := _key(cells)]:
            left[key] -= 1
        else:
            result.append(cells)
    return result


class History:
    """Whoever uses it holds the lock of the file of decisions."""

    def __init__(self, decisions: Path) -> None:
        self.path = decisions.with_name(decisions.name + HISTORY_SUFFIX)
        self.changes: list[Change] = []
        self._read_to, self._first_record = 0, b""

    def _opened(self, mode: str) -> BinaryIO:
        # A downloaded corpus may bring a link of this name.
        if self.path.is_symlink() or (self.path.exists() and not self.path.is_file()):
            raise UsageError(f"{self.path} must be a plain file, to hold the history of the decisions.")
        return self.path.open(mode)  # type: ignore[return-value]

    def read(self) -> None:
        """Takes in what has been added. `changes` becomes a new list if the file is no longer the same."""
        if not os.path.lexists(self.path):
            self._start_anew()
            return
        with self._opened("rb") as file:
            if file.read(len(self._first_record)) != self._first_record or _size(file) < self._read_to:
                self._start_anew()
            file.seek(self._read_to)
            for record in file:
                self._first_record = self._first_record or record[:100]
                with contextlib.suppress(msgspec.DecodeError, UnicodeDecodeError):
                    self.changes.append(self._known(msgspec.json.decode(record, type=Change)))
            self._read_to = file.tell()

    def _start_anew(self) -> None:
        self.changes, self._read_to, self._first_record = [], 0, b""

    def _known(self, change: Change) -> Change:
        if change.version > HISTORY_VERSION:
            raise UsageError(f"{self.path} was written by a newer corpuslint. Upgrade to open it.")
        return change

    def has_news(self) -> bool:
        return (self.path.stat().st_size if self.path.is_file() else 0) != self._read_to

    @property
    def digest(self) -> str:
        return self.changes[-1].digest if self.changes else ""

    def lines(self) -> list[Cells]:
        """What the file of decisions held after the last change."""
        removed = (cells for change in self.changes for cells in change.removed)
        return without((cells for change in self.changes for cells in change.added), removed)

    @contextlib.contextmanager
    def adding(self, change: Change, like: Path) -> Iterator[None]:
        """The record is on the disk before the change is made, and is taken back if that fails."""
        is_new = not os.path.lexists(self.path)
        with self._opened("ab+") as file:
            if is_new and like.exists():
                self.path.chmod(like.stat().st_mode)
            size = _size(file)
            is_cut = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
            try:
                file.write((b"\n" if is_cut else b"") + msgspec.json.encode(change) + b"\n")
                file.flush()
                os.fsync(file.fileno())
                yield
            except Exception:
                os.ftruncate(file.fileno(), size)
                raise
        self.read()


def _size(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size
