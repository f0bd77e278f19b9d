"""Bytes in memory as a file for libsndfile, through compiled callbacks.

It reads an mp3 file in two calls for each frame. From a descriptor, those cost a tenth of the decoding.
"""

import os
from typing import Any

import numba
import numpy as np
import soundfile
from numba.types import CPointer, ExternalFunction, int32, int64, intp

from corpuslint.audio.decoders import ForwardOnly
from corpuslint.audio.kernels import compiled
from corpuslint.storage.blob import Blob, BlobFile

_ADDRESS, _SIZE, _POSITION = range(3)
_STATE = CPointer(int64)
_memcpy = ExternalFunction("memcpy", intp(intp, intp, intp))


def _get_filelen(state: Any) -> int:
    return state[_SIZE]


def _tell(state: Any) -> int:
    return state[_POSITION]


def _seek(offset: int, whence: int, state: Any) -> int:
    position = offset + (0 if whence == os.SEEK_SET else state[_POSITION if whence == os.SEEK_CUR else _SIZE])
    if position < 0:
        return -1
    state[_POSITION] = position
    return position


def _read(target: int, count: int, state: Any) -> int:
    count = max(min(count, state[_SIZE] - state[_POSITION]), 0)
    _memcpy(target, state[_ADDRESS] + state[_POSITION], count)
    state[_POSITION] += count
    return count


_CALLBACKS = {
    function.__name__[1:]: compiled(numba.cfunc, int64(*arguments, _STATE), function)
    for function, arguments in (
        (_get_filelen, ()),
        (_tell, ()),
        (_seek, (int64, int32)),
        (_read, (intp, int64)),
    )
}


class MemoryFile(ForwardOnly):
    """Of a blob that is whole in its `head`.

    soundfile has no public way to pass callbacks. Should it drop `_open`, it reads the BlobFile instead.
    """

    def __init__(self, blob: Blob) -> None:
        self._bytes = np.frombuffer(blob.head, np.uint8, blob.size)
        self._state = np.array([self._bytes.ctypes.data, blob.size, 0], np.int64)
        super().__init__(BlobFile(blob))

    def _open(self, _file: BlobFile, mode: int, _closefd: bool) -> Any:
        ffi, library = soundfile._ffi, soundfile._snd
        callbacks = {name: ffi.cast("void *", each.address) for name, each in _CALLBACKS.items()}
        opened = library.sf_open_virtual(
            ffi.new("SF_VIRTUAL_IO *", callbacks), mode, self._info, ffi.from_buffer(self._state)
        )
        if not opened:
            raise soundfile.LibsndfileError(library.sf_error(opened))
        return opened
