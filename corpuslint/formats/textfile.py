"""The one place where a manifest's bytes become numbered lines of UTF-8 text, and what is odd in them."""

import codecs
import gzip
import itertools
import os
import re
import stat
import zlib
from collections.abc import Iterator
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.reading import Problems
from corpuslint.formats.sniffing import count_byte, legacy_encoding, refuse_binary
from corpuslint.schema.arrays import Positions
from corpuslint.schema.findings import TRAINER_ERROR
from corpuslint.schema.rows import batch_rows
from corpuslint.storage import files
from corpuslint.text.encodings import encoding_label, wide_encoding

MAX_RECORD_BYTES = 1 << 20
MAX_LINES = 100_000_000
# Real manifests shrink 3 to 30 times. A small file may be as regular as it likes.
_MAX_EXPANSION, _FREE_BYTES = 200, 16 << 20
_CHUNK_BYTES = 1 << 22
_SAMPLED_LINES = 300
_CRLF = re.compile(rb"\r+\n")


class Lines(NamedTuple):
    first: int  # the number of the first line
    texts: pa.Array
    invalid: dict[int, str]  # by line number: where it stops being UTF-8


class TextFile:
    """`bom`, `crlf_lines` and `final_newline` are known once `blocks` has run to its end.

    With `salvages`, a damaged gzip file gives the lines before the `damage`, and raises nothing.
    """

    def __init__(
        self,
        path: str,
        shown: str,
        encoding: str | None = None,
        max_line: int = MAX_RECORD_BYTES,
        salvages: bool = False,
        kind: str = "manifest",
    ) -> None:
        self._salvages = salvages
        self.damage: str | None = None
        self.path, self.shown, self._max_line = path, shown, max_line
        self.bom, self.crlf_lines, self.final_newline = False, 0, True
        self.encoding = "utf-8"
        self.legacy_sample = ""
        self._head: list[str] | None = None
        self._stored = files.local_copy(path) if files.is_file(path) else path
        try:
            if not stat.S_ISREG(os.stat(self._stored).st_mode):
                raise UsageError(f"{shown} is not a regular file. Save the {kind} to one first.")
            with open(self._stored, "rb") as file:
                self.gzipped = file.read(2) == b"\x1f\x8b"
        except OSError as error:
            raise UsageError(f"Cannot read {shown}: {error.strerror}.") from None
        head = next(self._raw_chunks(1 << 16), b"")
        if found := wide_encoding(head):
            self.encoding = encoding if encoding in ("utf-16-le", "utf-16-be") else found
        sample = head.decode(self.encoding, "replace")
        returns, feeds = sample.count("\r"), sample.count("\n")
        self.cr_only = returns > (2 * feeds + 1 if feeds else 0)
        if self.encoding == "utf-8":
            refuse_binary(head, path, shown, kind)
        self._refuse_too_large()
        if self.encoding == "utf-8" and (legacy := legacy_encoding(self._byte_blocks(), encoding, shown)):
            self.encoding, self.legacy_sample = legacy

    @property
    def is_legacy(self) -> bool:
        return not self.encoding.startswith("utf")

    def legacy_message(self) -> str:
        return (
            f"The file is saved as {encoding_label(self.encoding)}, not UTF-8, and reads"
            f" '{self.legacy_sample}'. The clean copy is UTF-8. If that text looks wrong, pass --encoding."
        )

    def _raw_chunks(self, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
        pieces, room = list[bytes](), size
        try:
            with gzip.open(self._stored) if self.gzipped else open(self._stored, "rb") as file:
                while piece := file.read1(room):  # `read` drops what it has when it fails
                    pieces.append(piece)
                    if not (room := room - len(piece)):
                        yield b"".join(pieces)
                        pieces, room = [], size
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            if not self._salvages:
                raise UsageError(f"{self.shown} is a damaged or incomplete gzip file: {error}.") from None
            self.damage = str(error)
        if pieces:
            yield b"".join(pieces)

    def _refuse_too_large(self) -> None:
        """Counting is a hundred times as fast as reading rows, so it is done before any is read."""
        stored, size, lines = os.path.getsize(self._stored), 0, 0
        for chunk in self._raw_chunks() if self.gzipped or stored > MAX_LINES else ():
            size, lines = size + len(chunk), lines + count_byte(chunk, "\r" if self.cr_only else "\n")
            if size > max(_FREE_BYTES, _MAX_EXPANSION * stored):
                raise UsageError(
                    f"{self.shown} unpacks to over {_MAX_EXPANSION} times its size, the limit for a gzipped"
                    " manifest. If it is a real one, unpack it first."
                )
            if lines > MAX_LINES:
                raise UsageError(
                    f"{self.shown} has over {MAX_LINES:,} lines, the limit for one input. Split it."
                )

    def _utf8_chunks(self) -> Iterator[bytes]:
        if self.encoding == "utf-8":
            yield from self._raw_chunks()
            return
        try:
            chunks = self._raw_chunks()
            first = next(chunks, b"").removeprefix(codecs.BOM_UTF8)
            for text in codecs.iterdecode(itertools.chain([first], chunks), self.encoding, "replace"):
                yield text.encode("utf-8", "replace")
        except UnicodeError as error:
            raise UsageError(f"{self.shown} cannot be read as {self.encoding}: {error}.") from None

    def _byte_blocks(self) -> Iterator[bytes]:
        """Yields whole lines, joined by LF, with none at the end."""
        self.crlf_lines, rest, line = 0, b"", 1
        for chunk in self._utf8_chunks():
            data = rest + chunk
            if self.cr_only:
                held = b"\r" if data.endswith(b"\r") else b""  # its LF may come with the next chunk
                data = data.removesuffix(held).replace(b"\r\n", b"\n").replace(b"\r", b"\n") + held
            block, newline, rest = data.rpartition(b"\n")
            if newline:
                yield self._tidied(block)
                line += count_byte(block, "\n") + 1
            if len(rest) > self._max_line:
                raise self._too_long(line, rest)
        self.final_newline = not rest
        if rest:
            yield self._tidied(rest)

    def _tidied(self, block: bytes) -> bytes:
        if b"\r" in block:
            block, count = _CRLF.subn(b"\n", block + b"\n")
            block = block[:-1]
            self.crlf_lines += count
        if b"\xef" in block and (block.startswith(codecs.BOM_UTF8) or b"\n" + codecs.BOM_UTF8 in block):
            block = self._without_boms(block)
        return block

    def _without_boms(self, block: bytes) -> bytes:
        """`cat` leaves one in front of each file that it joins. One inside a quoted cell is text."""
        first, *pieces = (b"\n" + block).split(b"\n" + codecs.BOM_UTF8)
        kept, quotes = [first], first.count(b'"')
        for piece in pieces:
            self.bom |= not quotes % 2
            kept.append(codecs.BOM_UTF8 + piece if quotes % 2 else piece)
            quotes += piece.count(b'"')
        return b"\n".join(kept)[1:]

    def _too_long(self, line: int, start: bytes) -> UsageError:
        message = (
            f"{self.shown}:{line}: this line is over {self._max_line >> 20} MiB, the limit for a record."
        )
        if start.startswith(b"["):
            message += " It looks like one JSON array; write one object on each line."
        return UsageError(message)

    def blocks(self) -> Iterator[Lines]:
        first, size, held = 1, batch_rows(), pa.array([], pa.binary())
        for block in self._byte_blocks():
            lines = pc.split_pattern(pa.array([block], pa.binary()), b"\n").values
            lines = pa.concat_arrays([held, lines]) if len(held) else lines
            if len(block) > self._max_line:
                longest = pc.index(pc.greater(pc.binary_length(lines), self._max_line), True).as_py()
                if longest >= 0:
                    raise self._too_long(first + longest, lines[longest].as_py())
            # What is left after full batches joins the next block, since even a tiny batch costs time.
            used = len(lines) - len(lines) % size or len(lines)
            for start in range(0, used, size):
                yield _decoded(first + start, lines.slice(start, size))
            first, held = first + used, lines[used:]
        if len(held):
            yield _decoded(first, held)

    def source_lines(self, numbers: Positions) -> Positions:
        """Returns the lines of the file on which some lines of `blocks` start."""
        return numbers

    def head(self, count: int) -> list[str]:
        if self._head is None:
            self._head = []
            for lines in self.blocks():
                self._head += lines.texts[: _SAMPLED_LINES - len(self._head)].to_pylist()
                if len(self._head) == _SAMPLED_LINES:
                    break
        return self._head[:count]


def _decoded(first: int, lines: pa.Array) -> Lines:
    try:
        return Lines(first, lines.cast(pa.string()), {})
    except pa.ArrowInvalid:
        texts, invalid = [], {}
        for number, line in enumerate(lines.to_pylist(), first):
            try:
                texts.append(line.decode())
            except UnicodeDecodeError as error:
                texts.append(line.decode(errors="backslashreplace"))
                column = len(line[: error.start].decode()) + 1
                invalid[number] = (
                    f"Byte 0x{line[error.start]:02X} at column {column} of the line is not UTF-8."
                    " Retype the row, or pass --encoding if the whole file is in another encoding."
                )
        return Lines(first, pa.array(texts, pa.string()), invalid)


class Oddities:
    """Collects what is forgiven here but stops the format's own trainer. All of it makes one finding."""

    def __init__(self) -> None:
        self._first_lines: dict[str, int | None] = {}

    def add(self, what: str, line: int | None = None) -> None:
        self._first_lines.setdefault(what, line)

    def report(self, file: TextFile, problems: Problems, trainer: str | None) -> None:
        if file.is_legacy:
            problems.add("invalid-encoding", file.legacy_message(), found=file.encoding, expected="utf-8")
        elif file.encoding != "utf-8":
            self.add(file.encoding[:6].upper())
        if trainer and self._first_lines:
            in_order = sorted(self._first_lines.items(), key=lambda item: (item[1] or 0, item[0]))
            found = ", ".join(what + (f" (line {line})" if line else "") for what, line in in_order)
            first_line = min(filter(None, self._first_lines.values()), default=1)
            message = f"{trainer} cannot read this file as it is: {found}. Train on the clean copy."
            problems.add("manifest-dialect", message, severity=TRAINER_ERROR, line=first_line, found=found)
