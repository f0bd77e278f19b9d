"""Fetched bytes that the run will want again. All its processes find them in its scratch folder."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple, Self

import xxhash

from corpuslint.schema.urls import has_ending

# Of what is free on the disk. Bytes that a clean copy will hold anyway may have most of it, and make way.
SMALL_SHARE, LARGE_SHARE = 0.1, 0.9


class Fetched(NamedTuple):
    """Each object has a folder, with a file for each piece. One that is lost or not kept is fetched again."""

    folder: Path | None = None
    endings: tuple[str, ...] = ()  # of the names of the objects that are kept
    free_at_first: int = 0
    share: float = SMALL_SHARE

    @classmethod
    def inside(cls, scratch: Path, endings: tuple[str, ...], share: float) -> Self:
        return cls(scratch / "fetched", endings, shutil.disk_usage(scratch).free, share)

    def make_way(self) -> bool:
        """Drops what is kept, if there is any, and keeps no more."""
        if not (self.folder and self.folder.is_dir()):
            return False
        shutil.rmtree(self.folder, ignore_errors=True)
        with contextlib.suppress(OSError):
            self.folder.touch()  # a file in its place tells the other processes too
        return True

    def _folder_of(self, url: str) -> Path | None:
        if self.folder and has_ending(url, self.endings):
            return self.folder / xxhash.xxh3_128_hexdigest(url.encode(errors="surrogatepass"))
        return None

    def find(self, url: str, start: int, end: int) -> tuple[bytes, int]:
        """Returns the first of these bytes if they are here, and otherwise where those that are not end."""
        if folder := self._folder_of(url):
            with contextlib.suppress(OSError):
                for first, last in (map(int, piece.name.split("-")) for piece in folder.glob("[0-9]*")):
                    if first <= start < last:
                        with open(folder / f"{first}-{last}", "rb") as file:
                            return os.pread(file.fileno(), min(end, last) - start, start - first), end
                    if start < first < end:
                        end = first
        return b"", end

    def keep(self, url: str, start: int, data: bytes) -> None:
        if folder := self._folder_of(url):
            with contextlib.suppress(OSError):
                for each in (folder.parent, folder):  # never the scratch folder, if the run has ended
                    each.mkdir(exist_ok=True)
                if shutil.disk_usage(folder).free - len(data) > self.free_at_first * (1 - self.share):
                    with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
                        file.write(data)
                    os.replace(file.name, folder / f"{start}-{start + len(data)}")


current = Fetched()  # of the run that this process works for
