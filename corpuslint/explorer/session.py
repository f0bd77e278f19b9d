"""The report that the app shows. It follows the folder when decisions are applied or a later run ends."""

import contextlib
import os
import secrets
import shutil
import tempfile
import threading
from pathlib import Path
from typing import Any

import pyarrow as pa

from corpuslint.errors import CorpuslintError
from corpuslint.explorer.clips import Clips
from corpuslint.explorer.deciding import Desk
from corpuslint.explorer.facets import Facets
from corpuslint.explorer.origins import Origins
from corpuslint.explorer.search import Search
from corpuslint.explorer.selection import Findings, Selector
from corpuslint.explorer.tables import Tables
from corpuslint.measure.children import Children
from corpuslint.outputs.reports import read_summary, summary_stamp
from corpuslint.outputs.schemas import UTTERANCES
from corpuslint.schema.jobs import PLAYING


class Replaced(CorpuslintError):
    """A row's number may now mean another row."""

    def __init__(self) -> None:
        super().__init__("A later run has replaced the report, so nothing was done. This is the new one.")


class Opened:
    """These are the files of one run. `edition` is shared by the runs that number their rows alike."""

    def __init__(self, folder: Path, scratch: Path, clips: Clips, desk: Desk, edition: str) -> None:
        self.folder, self.clips, self.desk, self.edition = folder, clips, desk, edition
        self.stamp, self.summary = summary_stamp(folder), read_summary(folder)
        self._scratch = scratch
        self.tables = Tables(folder, scratch)
        self.origins = Origins(folder)
        self.search = Search(self.tables, self.origins)
        self.selector = Selector(
            self.tables, Findings(self.tables, list(self.summary["by_rule"])), self.search
        )
        self.facets = Facets(self.selector)
        self.measures = [name for name in self.tables.columns if _is_measure(name)]
        self._indexing = threading.Thread(target=self._index, name="corpuslint-search", daemon=True)
        self._indexing.start()

    def _index(self) -> None:
        """Prepares searching and deciding. Whatever fails here is met again by the request that needs it."""
        with contextlib.suppress(Exception):
            self.search.prepare()
            self.desk.review.prepare()

    def close(self) -> None:
        self.search.abandon()
        self._indexing.join()
        self.tables.close()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _is_measure(name: str) -> bool:
    return name not in ("row", "line") and UTTERANCES.field(name).type in (pa.int64(), pa.float64())


class Session:
    def __init__(
        self, folder: Path, decisions: str | None, rules: tuple[Any, ...], allow_remote: bool
    ) -> None:
        read_summary(folder)
        self._folder = Path(os.path.realpath(folder) if ".." in folder.parts else folder).absolute()
        self.name = str(folder) if folder.name not in ("", "..") else self._folder.name
        self._rules, self._allow_remote = rules, allow_remote
        self._lock = threading.RLock()
        desk = Desk(self._folder, decisions, rules)
        desk.require_readable()
        self.file, self.caution = desk.file, desk.caution
        with contextlib.ExitStack() as stack:
            self._scratch = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="corpuslint-", ignore_cleanup_errors=True)
            )
            self._children = stack.enter_context(contextlib.closing(Children()))
            self._children.start_one(PLAYING)
            self._opened = self._open(desk, secrets.token_hex(8))
            stack.callback(lambda: self._opened.close())
            self._stack = stack.pop_all()

    def _open(self, desk: Desk, edition: str) -> Opened:
        scratch = Path(tempfile.mkdtemp(dir=self._scratch))
        clips = Clips(self._folder, scratch, self._children, self._allow_remote)
        return Opened(self._folder, scratch, clips, desk, edition)

    def _replace(self, desk: Desk, edition: str) -> None:
        earlier, self._opened = self._opened, self._open(desk, edition)
        earlier.close()

    def current(self, edition: str | None = None) -> Opened:
        """Returns the current report. Whoever names rows by number must say of which edition."""
        with self._lock:
            if summary_stamp(self._folder) != self._opened.stamp:
                read_summary(self._folder)
                self._replace(Desk(self._folder, self._opened.desk.file, self._rules), secrets.token_hex(8))
            if edition not in (None, self._opened.edition):
                raise Replaced
            return self._opened

    def apply(self, edition: str) -> None:
        """Applies the decisions. Other requests wait, since the files change under them."""
        with self._lock:
            opened = self.current(edition)
            opened.desk.review.apply()
            self._replace(opened.desk, edition)

    def close(self) -> None:
        with self._lock:
            self._stack.close()
