"""The public columns of a batch."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.outputs.schemas import UTTERANCE_COLUMNS, UTTERANCES
from corpuslint.schema.arrays import by_name, conform, hexadecimal

_HASHES = [column.name for column in UTTERANCE_COLUMNS if column.type != column.public_type]


def utterance_columns(batch: Batch, **verdict: object) -> pa.Table:
    columns = by_name(batch.table) | {name: hexadecimal(batch[name]) for name in _HASHES}
    columns |= {
        "manifest": batch.input.given,
        "end": np.where(
            batch.has("end"), batch.number("end"), batch.number("start") + batch.number("duration")
        ),
        "audio_checked": pc.fill_null(batch["audio_checked"], "none"),
    }
    return conform(UTTERANCES, len(batch), columns | verdict)
