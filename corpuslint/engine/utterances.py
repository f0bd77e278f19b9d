"""The public columns of a batch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.model.arrays import Array, conform, integers, only, present
from corpuslint.model.schema import UTTERANCES

_HEX_DIGITS = 16


def _hex(hashes: Array) -> pa.Array:
    digits = integers(hashes).astype(">u8").tobytes().hex().encode()
    offsets = np.arange(len(hashes) + 1, dtype=np.int32) * _HEX_DIGITS
    return only(
        present(hashes), pa.StringArray.from_buffers(len(hashes), pa.py_buffer(offsets), pa.py_buffer(digits))
    )


def utterance_columns(batch: Batch, **verdicts: Array) -> pa.Table:
    columns = {name: batch[name] for name in UTTERANCES.names if name in batch.table.column_names}
    columns |= {
        "manifest": batch.context.source.given,
        "end": np.where(
            batch.has("end"), batch.number("end"), batch.number("start") + batch.number("duration")
        ),
        "audio_hash": _hex(batch["audio_hash"]),
        "audio_checked": pc.fill_null(batch["audio_checked"], "none"),
    }
    return conform(UTTERANCES, len(batch), columns | verdicts)
