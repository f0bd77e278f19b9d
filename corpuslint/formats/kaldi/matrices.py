"""Kaldi matrices in archives: binary, compressed and text, with ranges."""

import io
import re
import struct

import numpy as np
from numpy.typing import NDArray

from corpuslint.schema.facts import AudioFault, Fault, MatrixFacts
from corpuslint.schema.jobs import Worker
from corpuslint.schema.locations import COMMAND, Job, job_of
from corpuslint.storage import open_location
from corpuslint.storage.blob import Blob

_RANGE_PART = re.compile(r":|([0-9]{1,15}):([0-9]{1,15})")
_ROW_OVERSHOOT = 3  # Kaldi clips a range that ends this far past the last row
_FLOAT_WIDTHS = {b"FM": 4, b"DM": 8}
_TEXT_STEP = 1 << 16
_MAX_TEXT_BYTES = 1 << 26


def _unreadable(detail: str) -> AudioFault:
    return AudioFault(Fault.UNREADABLE, detail)


class MatrixReader(Worker):
    """A view's `part` is the entry's range, such as `0:9,0:4`."""

    def work(self, item: str | Job) -> list[MatrixFacts]:
        job = job_of(item)
        cacheable = job.location.storage != COMMAND
        try:
            with open_location(job.location, self._beat, prefetch=64) as blob:
                matrix = _read_matrix(blob)
        except AudioFault as problem:
            cacheable &= problem.cacheable
            facts = MatrixFacts(fault=problem.fault.value, detail=problem.detail, cacheable=cacheable)
            return [facts] * len(job.views)
        return [_describe(matrix, view.part, cacheable) for view in job.views]


def _describe(matrix: NDArray[np.floating], ranges: str | None, cacheable: bool) -> MatrixFacts:
    parts = ranges.split(",") if ranges else []
    cuts = [slice(None), slice(None)]
    for axis, part in enumerate(parts):
        match = _RANGE_PART.fullmatch(part) if axis < 2 else None
        if match and match[1]:
            first, last = int(match[1]), int(match[2])
            size = matrix.shape[axis]
            fits = first <= last and first < size and last < size + (0 if axis else _ROW_OVERSHOOT)
            cuts[axis] = slice(first, last + 1)
        if not match or (match[1] and not fits):
            detail = f"the range [{ranges}] does not fit its {matrix.shape[0]} x {matrix.shape[1]} matrix"
            return MatrixFacts(fault=Fault.UNREADABLE.value, detail=detail, cacheable=cacheable)
    used = matrix[cuts[0], cuts[1]]
    if used.strides == (0, 0):  # a compressed matrix: all finite, or none
        non_finite = 0 if not used.size or np.isfinite(used[0, 0]) else used.size
    else:
        non_finite = used.size - int(np.isfinite(used).sum())
    return MatrixFacts(used.shape[0], used.shape[1], non_finite, cacheable=cacheable)


def _read_matrix(blob: Blob) -> NDArray[np.floating]:
    head = blob.read(0, 32)
    if not head:
        raise _unreadable("the offset lies past the end of the archive")
    if head.lstrip().startswith(b"["):
        return _read_text(blob)
    tag, _, rest = head[2:].partition(b" ")
    start = len(tag) + 3
    if head.startswith(b"\0B") and tag in _FLOAT_WIDTHS and len(rest) >= 10:
        _, rows, _, columns = struct.unpack_from("<bibi", rest)
        size = _body_size(blob, start + 10, rows, columns, rows * columns * _FLOAT_WIDTHS[tag])
        return np.frombuffer(blob.read(start + 10, size), f"<f{_FLOAT_WIDTHS[tag]}").reshape(rows, columns)
    if head.startswith(b"\0B") and tag in (b"CM", b"CM2", b"CM3") and len(rest) >= 16:
        low, span, rows, columns = struct.unpack_from("<ffii", rest)
        size = {b"CM": (8 + rows) * columns, b"CM2": 2 * rows * columns, b"CM3": rows * columns}[tag]
        blob.view(start + 16, _body_size(blob, start + 16, rows, columns, size))
        # Every value is low + span * fraction, so these two decide whether all are finite.
        return np.broadcast_to(np.float64(low + span), (rows, columns))
    raise _unreadable(
        f"the offset does not point at a Kaldi matrix (the bytes there are {head[:6].hex(' ')})"
    )


def _body_size(blob: Blob, start: int, rows: int, columns: int, size: int) -> int:
    if rows > 0 and not columns:
        raise _unreadable(f"its matrix has {rows} rows and no columns")
    if rows < 0 or columns < 0 or start + size > blob.size:
        raise _unreadable(f"the archive ends inside its {rows} x {columns} matrix")
    return size


def _read_text(blob: Blob) -> NDArray[np.floating]:
    pieces: list[bytes] = []
    while not pieces or b"]" not in pieces[-1]:
        position = len(pieces) * _TEXT_STEP
        if position >= min(blob.size, _MAX_TEXT_BYTES):
            raise _unreadable(
                f"its text matrix has no closing ] within {min(blob.size, _MAX_TEXT_BYTES):,} bytes"
            )
        pieces.append(blob.read(position, _TEXT_STEP))
    body = b"".join(pieces).partition(b"[")[2].partition(b"]")[0]
    try:
        return np.loadtxt(io.BytesIO(body), comments=None, ndmin=2) if body.strip() else np.empty((0, 0))
    except ValueError:
        raise _unreadable("its text matrix has ragged rows or a value that is not a number") from None
