"""The two Parquet files of a report, written a batch at a time."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

UTTERANCES_FILE, FINDINGS_FILE = "utterances.parquet", "findings.parquet"
_REPETITIVE = (
    "manifest",
    "speaker",
    "container",
    "codec",
    "sample_rate",
    "channels",
    "audio_checked",
    "rules.list.element",
    "rule",
    "severity",
    "file",
)


def parquet_writer(path: Path, schema: pa.Schema) -> pq.ParquetWriter:
    # Statistics on `row` and `rule` let a reader skip to what it wants.
    return pq.ParquetWriter(
        path, schema, use_dictionary=list(_REPETITIVE), write_statistics=["row", "rule"], compression="snappy"
    )
