"""The cells of one Parquet column of bytes in one row group, read forwards in little memory.

Arrow unpacks a page whole, and its writer puts 1,024 clips in a page however large they are.
"""

import contextlib
import functools
import io
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from corpuslint.storage.cursors import is_arrows_own
from corpuslint.storage.ranges import open_ranges
from corpuslint.storage.thrift import Read, exactly, number_at, read_struct, varint

# By their numbers in parquet.thrift, those that this reads. The encodings are the plain and dictionary ones.
CODECS = {0: "", 1: "snappy", 2: "gzip", 4: "brotli", 6: "zstd"}
ENCODINGS = (0, 2, 3, 4, 8)

_DATA_PAGE, _DICTIONARY_PAGE, _DATA_PAGE_V2 = 0, 2, 3
# The field of a page's header that holds the rest of it. The numbers are those of parquet.thrift.
_OWN_HEADERS = {_DATA_PAGE: 5, _DICTIONARY_PAGE: 7, _DATA_PAGE_V2: 8}
_PLAIN, _BY_DICTIONARY = 0, (2, 8)
_SMALL_PAGE_BYTES = 8 << 20  # such a page is unpacked at once
_PIECE_BYTES, _HEADER_BYTES = 1 << 20, 64
_KEPT_BYTES = 128 << 20  # of a large dictionary's values that later rows repeat


class Chunk(NamedTuple):
    """What a file's footer says of one column in one row group."""

    start: int
    size: int
    rows: int
    codec: str  # a value of CODECS
    depth: int  # the definition level of a cell that is not null


class _Page(NamedTuple):
    kind: int
    start: int  # of what follows its header
    packed_size: int
    size: int
    cells: int
    encoding: int
    level_bytes: int  # in the second version, they come first and are never packed
    codec: str

    @property
    def end(self) -> int:
        return self.start + self.packed_size


def _pieces(file: Any, packed_size: int, size: int, codec: str) -> Iterator[Any]:
    import pyarrow as pa  # only here, as loading it costs more than checking a hundred clips

    from corpuslint.storage import snappy

    start, done = file.tell(), 0
    try:
        if size > _SMALL_PAGE_BYTES and codec != "snappy":
            stream = pa.CompressedInputStream(_Stretch(file, packed_size), codec)
            while done < size and (piece := stream.read_buffer(min(_PIECE_BYTES, size - done))):
                done += len(piece)
                yield piece
            return
        for piece in snappy.pieces(file, packed_size, size) if size > _SMALL_PAGE_BYTES else ():
            done += len(piece)
            yield piece
        if done < size:
            file.seek(start)
            yield pa.Codec(codec).decompress(exactly(file, packed_size), size)[done:]
    except OSError as error:
        if not is_arrows_own(error):
            raise
        raise ValueError("a page cannot be unpacked") from None


class _Stretch(io.RawIOBase):
    """The next bytes of a file, which stays open when this is closed."""

    def __init__(self, file: Any, size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def read(self, count: int = -1) -> bytes:
        data = self._file.read(min(count, self._left))
        self._left -= len(data)
        return data


class _Body:
    """The unpacked bytes of a page, from the file's position on."""

    def __init__(self, file: Any, page: _Page) -> None:
        self._file, self.left = file, page.size - page.level_bytes
        packed_size = page.packed_size - page.level_bytes
        self._pieces = _pieces(file, packed_size, self.left, page.codec) if page.codec else None
        self._piece = memoryview(b"")

    def _parts(self, count: int) -> Iterator[memoryview]:
        assert self._pieces
        while count > len(self._piece):
            count -= len(self._piece)
            yield self._piece
            if (piece := next(self._pieces, None)) is None:
                raise ValueError("a page ends too soon")
            self._piece = memoryview(piece)
        part, self._piece = self._piece[:count], self._piece[count:]
        yield part

    def read(self, count: int, keep: bool = True) -> bytes:
        if count > self.left:
            raise ValueError("a value runs past the end of its page")
        self.left -= count
        if self._pieces:
            return b"".join(part for part in self._parts(count) if keep)
        if keep:
            return exactly(self._file, count)
        self._file.seek(count, io.SEEK_CUR)
        return b""

    def value(self, keep: bool = True) -> bytes:
        return self.read(int.from_bytes(self.read(4), "little"), keep)


def _run_lengths(data: bytes, width: int, count: int) -> NDArray[np.int64]:
    """Numbers of `width` bits in Parquet's mix of repeated runs and packed groups."""
    file = io.BytesIO(data)
    read: Read = functools.partial(exactly, file)
    numbers, done = np.zeros(count, np.int64), 0
    while done < count and width:
        length, is_packed = divmod(varint(read), 2)
        length = min(8 * length if is_packed else length, count - done)
        if is_packed:
            bits = np.frombuffer(read((length * width + 7) // 8), np.uint8)
            digits = np.unpackbits(bits, count=length * width, bitorder="little").reshape(length, width)
            numbers[done : done + length] = digits @ (1 << np.arange(width))
        else:
            numbers[done : done + length] = int.from_bytes(read((width + 7) // 8), "little")
        done += length
    return numbers


class _Dictionary:
    """Writers list its values as rows first use them, so it too is read forwards."""

    def __init__(self, file: Any, page: _Page) -> None:
        self._file, self._page = file, page
        self._kept: dict[int, bytes] = {}
        self._kept_bytes = 0
        self._failure: tuple[int, ValueError] | None = None
        self._rewind()

    def _rewind(self) -> None:
        self._file.seek(self._page.start)
        self._body, self._next = _Body(self._file, self._page), 0

    def close(self) -> None:
        self._file.close()

    def value(self, index: int, uses: Counter[int]) -> bytes:
        """`uses` counts the rows of the page that are still to come, by their index."""
        if index in self._kept:
            return self._kept[index]
        if index >= self._page.cells:
            raise ValueError("a row refers to a value that its dictionary lacks")
        if self._failure and index >= self._failure[0]:
            raise self._failure[1]
        if index < self._next:
            self._kept = {each: value for each, value in self._kept.items() if uses[each]}
            self._kept_bytes = sum(map(len, self._kept.values()))
            self._rewind()
        while True:
            at, self._next = self._next, self._next + 1
            is_wanted = uses[at] > 0 or self._page.size <= _SMALL_PAGE_BYTES
            keeps = is_wanted and self._kept_bytes < _KEPT_BYTES
            try:
                value = self._body.value(keep=keeps or at == index)
            except ValueError as error:
                self._failure = (at, error)
                raise
            if keeps:
                self._kept[at] = value
                self._kept_bytes += len(value)
            if at == index:
                return value


class PagedCells:
    """Asking for rows in ascending order reads each byte once. Any damage raises ValueError."""

    def __init__(self, path: str, chunk: Chunk) -> None:
        self._path, self._chunk = path, chunk
        self._end = chunk.start + chunk.size
        # The first header may be that of a large dictionary, which is read apart.
        first_stop = [chunk.start + _HEADER_BYTES] if chunk.size > _SMALL_PAGE_BYTES else []
        self._file = open_ranges(path, [*first_stop, self._end])
        self._dictionary: _Dictionary | None = None
        self._rewind()

    def _rewind(self) -> None:
        self._position, self._first, self._wanted = self._chunk.start, 0, -1
        self._page: _Page | None = None
        self._values: Iterator[bytes | None] | None = None
        self._failure: ValueError | None = None  # of the current page

    def close(self) -> None:
        self._file.close()
        if self._dictionary:
            self._dictionary.close()

    def cell(self, row: int) -> bytes | None:
        if row <= self._wanted:
            self._rewind()
        self._wanted = row
        while not self._page or row >= self._first + self._page.cells:
            self._turn_page()
        if self._failure:
            raise self._failure
        try:
            self._values = self._values or self._values_of(self._page)
            return next(self._values)
        except ValueError as error:
            self._failure = error
            raise

    def filled(self) -> NDArray[np.bool_]:
        """Which cells are not null, from the start of each page. Damage is left for `cell` to report."""
        filled = np.ones(self._chunk.rows, bool)
        with contextlib.suppress(ValueError):
            while not self._page or self._first + self._page.cells < len(filled):
                page = self._turn_page()
                with contextlib.suppress(ValueError):
                    filled[self._first : self._first + page.cells] = self._opened(page)[0]
        return filled

    def _turn_page(self) -> _Page:
        """Moves to the next page of rows, and changes nothing if its header is damaged."""
        first = self._first + (self._page.cells if self._page else 0)
        while (page := self._header()).kind == _DICTIONARY_PAGE:
            if not self._dictionary:
                self._adopt_dictionary(page)
            self._position = page.end
        if first + page.cells > self._chunk.rows:
            raise ValueError("a page has more rows than its row group")
        self._position, self._page, self._first = page.end, page, first
        self._values = self._failure = None
        return page

    def _adopt_dictionary(self, page: _Page) -> None:
        if page.packed_size > _SMALL_PAGE_BYTES:
            file = open_ranges(self._path, [page.end])  # the rows' pages are read beside it
        else:
            file, page = io.BytesIO(exactly(self._file, page.packed_size)), page._replace(start=0)
        self._dictionary = _Dictionary(file, page)

    def _header(self) -> _Page:
        self._file.seek(self._position)
        header = read_struct(functools.partial(exactly, self._file))
        kind, size, packed_size = (number_at(header, field) for field in (1, 2, 3))
        own = header.get(_OWN_HEADERS.get(kind, 0), {})
        count, encoding, level_bytes, codec = number_at(own, 1), number_at(own, 2), 0, self._chunk.codec
        if kind == _DATA_PAGE_V2:
            encoding, level_bytes = number_at(own, 4), number_at(own, 5) + number_at(own, 6)
            codec = codec if own.get(7, True) else ""
        page = _Page(kind, self._file.tell(), packed_size, size, count, encoding, level_bytes, codec)
        if not level_bytes <= min(size, packed_size) or size >> 31 or page.end > self._end:
            raise ValueError("a page does not fit in its row group")
        return page

    def _opened(self, page: _Page) -> tuple[NDArray[np.bool_], _Body]:
        """Which of a page's cells are not null, and its values."""
        self._file.seek(page.start)
        levels, depth = exactly(self._file, page.level_bytes), self._chunk.depth
        body = _Body(self._file, page)
        if depth and page.kind == _DATA_PAGE:
            levels = body.value()
        return _run_lengths(levels, depth.bit_length(), page.cells) == depth, body

    def _values_of(self, page: _Page) -> Iterator[bytes | None]:
        """Yields the cell of `_wanted`, each time that has moved on."""
        filled, body = self._opened(page)
        if page.encoding == _PLAIN or not filled.any():
            for row, is_filled in enumerate(filled.tolist(), self._first):
                value = body.value(keep=row == self._wanted) if is_filled else None
                if row == self._wanted:
                    yield value
            return
        if page.encoding not in _BY_DICTIONARY or not self._dictionary or (width := body.read(1)[0]) > 32:
            raise ValueError("a page is not encoded as the footer says")
        indices = np.full(page.cells, -1)
        indices[filled] = _run_lengths(body.read(body.left), width, int(filled.sum()))
        uses = Counter(indices.tolist())
        for row, index in enumerate(indices.tolist(), self._first):
            uses[index] -= 1
            if row == self._wanted:
                yield None if index < 0 else self._dictionary.value(index, uses)
