"""What a server answers, and whether that is what it was asked for."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import xxhash

WEB_PAGE = "the server sent a web page in place of the file"
_CONTENT_RANGE = re.compile(r"bytes[ =](\d+)-(\d+)/(\d+|\*)")


class BadReply(Exception):
    """The server has reported success, and sent something else."""


class Entry(NamedTuple):
    is_folder: bool
    size: int = 0
    version: int | None = None  # changes with the content, if the server tells


def version_of(tag: object) -> int | None:
    return xxhash.xxh3_64_intdigest(str(tag).encode()) >> 1 if tag else None


def range_headers(start: int, end: int) -> dict[str, str]:
    return {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"}


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    @property
    def is_encoded(self) -> bool:
        """Then its headers count the packed bytes, and the body has been unpacked."""
        return self.headers.get("Content-Encoding", "") not in ("", "identity")

    @property
    def _range(self) -> re.Match[str] | None:
        return None if self.is_encoded else _CONTENT_RANGE.match(self.headers.get("Content-Range", ""))

    @property
    def size(self) -> int | None:
        """Of the whole object, if the headers tell."""
        stated = self._range[3] if self._range else self.headers.get("Content-Length", "")
        return int(stated) if stated.isdecimal() and not self.is_encoded else None

    def content(self, start: int, end: int, size: int) -> bytes:
        """The bytes from `start` to `end` or the first of them, or else the whole object of that size."""
        if not (stated := self._range):
            if len(self.body) == size or (self.status == 206 and len(self.body) == end - start):
                return self.body
        elif self.size not in (None, size):
            raise BadReply(f"the object had {size:,} bytes, and now has {self.size:,}")
        elif 0 < len(self.body) == int(stated[2]) + 1 - int(stated[1]):
            if int(stated[1]) == 0 and len(self.body) == size:
                return self.body
            if int(stated[1]) == start:
                return self.body[: end - start]
        raise BadReply(f"the server sent {len(self.body):,} bytes that are not the {end - start:,} asked for")
