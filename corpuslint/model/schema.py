"""The columns of everything that is stored."""

import pyarrow as pa

from corpuslint.version import FORMAT_VERSION

ERROR, WARNING = "error", "warning"
BATCH_ROWS = 32_768

_text, _int, _float, _bool = pa.string(), pa.int64(), pa.float64(), pa.bool_()
_VERSIONED = {"corpuslint.format_version": str(FORMAT_VERSION)}

UTTERANCES = pa.schema(
    {
        "row": _int,
        "manifest": _text,
        "line": _int,
        "id": _text,
        "speaker": _text,
        "audio": _text,
        "start": _float,
        "end": _float,
        "transcript": _text,
        "container": _text,
        "codec": _text,
        "sample_rate": _int,
        "channels": _int,
        "samples": _int,
        "duration": _float,
        "frames": _int,
        "labels": _int,
        "frames_needed": _int,
        "peak": _float,
        "rms_db": _float,
        "clipped_fraction": _float,
        "bandwidth_hz": _float,
        "audio_hash": _text,
        "audio_checked": _text,
        "kept": _bool,
        "rules": pa.list_(_text),
        "original_transcript": _text,
        "original_audio": _text,
    },
    metadata=_VERSIONED,
)

FINDINGS = pa.schema(
    {
        "row": _int,
        "id": _text,
        "rule": _text,
        "severity": _text,
        "manifest": _text,
        "file": _text,
        "line": _int,
        "message": _text,
        "found": _text,
        "expected": _text,
        "fixed": _bool,
    },
    metadata=_VERSIONED,
)

# What a reader makes of a record, whatever the format.
ROWS = pa.schema(
    {
        "line": _int,
        "id": _text,
        "explicit_id": _text,
        "speaker": _text,
        "transcript": _text,
        "audio": _text,  # absolute; null where there is nothing to open
        "relative": _bool,  # whether the manifest's path was
        "command": _text,  # a wav.scp value that is not a plain path
        "opener": _text,
        "effects": _text,
        "start": _float,
        "end": _float,
        "length": _float,
        "channel": _int,
        "cut": _float,  # seconds after which the trainer stops reading a whole file
        "declared_size": _int,
        "declared_duration": _float,
        "declared_recording_duration": _float,
        "declared_rate": _int,
        "declared_frames": _int,
        "features": _text,
        "features_opener": _text,
        "features_range": _text,
        "cmvn": _text,
        "cmvn_opener": _text,
        "cells": pa.list_(_text),  # the record, for the writer; null if no manifest could hold it
        "cell_lines": pa.list_(_int),  # Kaldi: each cell's line in its own table
    }
)

# What a reader found wrong. `position` counts within the batch, and is null for a whole file.
FAULTS = pa.schema(
    {
        "position": _int,
        "rule": _text,
        "severity": _text,
        "file": _text,
        "line": _int,
        "message": _text,
        "found": _text,
        "expected": _text,
    }
)
# A fault's severity when it is an error only for the trainer that reads this format.
TRAINER_ERROR = "trainer"

# These three follow the tuples in measure/facts.py, field by field.
STATUS = pa.schema({"size": _int, "modified_ns": _int, "fault": _text, "detail": _text})
MEASUREMENTS = pa.schema(
    {
        "container": _text,
        "codec": _text,
        "sample_rate": pa.uint32(),
        "channels": pa.int32(),
        "quirks": pa.int32(),
        "samples": _int,
        "recording_samples": _int,
        "source_start": _float,
        "source_end": _float,
        "source_channel": pa.int32(),
        "speed": _float,
        "audio_checked": _text,
        "fault": _text,
        "detail": _text,
        "cacheable": _bool,
        "peak": _float,
        "rms_db": _float,
        "clipped_fraction": _float,
        "non_finite": _int,
        "constant": _bool,
        "first_channel_constant": _bool,
        "audio_hash": pa.uint64(),
        "bandwidth_hz": _float,
    }
)
FEATURES = pa.schema(
    {"rows": _int, "columns": _int, "non_finite": _int, "fault": _text, "detail": _text, "cacheable": _bool}
)
