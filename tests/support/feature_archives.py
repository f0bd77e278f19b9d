"""Kaldi archives of feature matrices."""

import struct

import numpy as np
from builders import put


def archive(path, matrices):
    """Binary float matrices, and their scp entries."""
    data, entries = b"", {}
    for name, matrix in matrices.items():
        data += f"{name} ".encode()
        entries[name] = f"{path}:{len(data)}"
        data += (
            b"\0BFM "
            + struct.pack("<bibi", 4, len(matrix), 4, matrix.shape[1])
            + matrix.astype("<f4").tobytes()
        )
    put(path, data)
    return entries


def features(rows=98, columns=13):
    return np.random.default_rng(rows).normal(size=(rows, columns))
