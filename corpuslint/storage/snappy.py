"""Unpacking Snappy piece by piece. Its libraries need all the input and all the output in memory.

Compressors work on blocks of 64 KiB that refer to nothing outside them, so a run of whole blocks is a stream
of its own once it has a length in front.
"""

import functools
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpuslint.storage.thrift import varint

_BLOCK = 1 << 16
_PIECE_BYTES = 1 << 20
_LENGTH_BYTES = 5


def _whole_blocks(packed: NDArray[np.uint8], wanted: int) -> tuple[int, int]:
    """The packed and unpacked size of the whole blocks at the start. The last ends after `wanted` bytes."""
    position = unpacked = 0
    found = (0, 0)
    while position < len(packed) and found[1] < 8 * _PIECE_BYTES:
        tag = int(np.int64(packed[position]))
        kind, count = tag & 3, (tag >> 2) + 1
        position += 1
        if kind == 1:
            position, count = position + 1, ((tag >> 2) & 7) + 4
        elif kind:
            position += 2 if kind == 2 else 4
        else:
            if count > 60:
                width, count = count - 60, 1
                for place in range(min(width, len(packed) - position)):
                    count += int(np.int64(packed[position + place])) << (8 * place)
                position += width
            position += count
        unpacked += count
        if position <= len(packed) and (unpacked % _BLOCK == 0 or unpacked == wanted):
            found = (position, unpacked)
    return found


@functools.cache
def _compiled() -> Callable[[NDArray[np.uint8], int], tuple[int, int]]:
    import numba

    try:
        return numba.njit(cache=True, nogil=True)(_whole_blocks)
    except RuntimeError:  # nowhere to cache
        return numba.njit(nogil=True)(_whole_blocks)


def _length(count: int) -> bytes:
    return bytes((count >> 7 * place) & 0x7F | 0x80 * (place < _LENGTH_BYTES - 1) for place in range(5))


def pieces(file: io.BufferedIOBase, packed_size: int, size: int) -> Iterator[Any]:
    """The stream at the file's position. It ends early where it is damaged, or not made of such blocks."""
    end = file.tell() + packed_size
    if varint(lambda count: file.read(count) or b"\0") != size:
        return
    buffer, held, codec = np.empty(_LENGTH_BYTES + _PIECE_BYTES, np.uint8), 0, pa.Codec("snappy")
    packed = buffer[_LENGTH_BYTES:]
    while size > 0:
        held += file.readinto(packed[held : held + max(end - file.tell(), 0)].data)
        used, count = _compiled()(packed[:held], size)
        if not used:
            return
        buffer[:_LENGTH_BYTES] = memoryview(_length(count))
        try:
            piece = codec.decompress(buffer[: _LENGTH_BYTES + used], count)
        except OSError:
            return
        yield piece
        packed[: held - used] = packed[used:held]
        held, size = held - used, size - count
