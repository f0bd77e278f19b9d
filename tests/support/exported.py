"""The rows of an exported part, read without corpuslint: their columns, `text`, `samples` and `rate`."""

import glob
import io
import json
import re
import tarfile
from collections import defaultdict
from pathlib import Path

import pyarrow.parquet as pq
import soundfile
from builders import read_csv, table
from lhotse_records import loaded


def sound(audio, start=None, end=None):
    samples, rate = soundfile.read(io.BytesIO(audio) if isinstance(audio, bytes) else audio, dtype="int16")
    first, last = (round(float(each) * rate) if each else None for each in (start, end))
    return {"samples": samples[first:last], "rate": rate}


def _shards(pattern):
    return sorted(glob.glob(re.sub(r"\{.*\}", "*", str(pattern))))


def _csv(path):
    for row in read_csv(path):
        yield row | sound(path.parent / row["path"], row.get("start"), row.get("end"))


def _deepspeech(path):
    for row in read_csv(path):
        yield row | {"text": row["transcript"]} | sound(path.parent / row["wav_filename"])


def _kaldi(path):
    tables = {each.name: table(each) for each in path.iterdir() if each.is_file()}
    for id, text in tables["text"].items():
        recording, *span = tables.get("segments", {}).get(id, id).split()
        own = {name[4:]: values.get(id) for name, values in tables.items() if name.startswith("utt2")}
        audio = sound(tables["wav.scp"][recording], *span)
        yield {"id": id, "speaker": own["spk"]} | own | {"text": text} | audio


def _nemo(path):
    for row in loaded(path):
        span = (row["offset"], row["offset"] + row["duration"]) if "offset" in row else ()
        yield row | sound(path.parent / row["audio_filepath"], *span)


def _lhotse(path):
    for cut in loaded(path):
        audio = sound(cut["recording"]["sources"][0]["source"], cut["start"], cut["start"] + cut["duration"])
        yield cut["supervisions"][0] | cut.get("custom", {}) | audio


def _huggingface(path):
    for row in (row for shard in _shards(path) for row in pq.read_table(shard).to_pylist()):
        yield row | {"speaker": row["speaker_id"]} | sound(row["audio"]["bytes"])


def _qwen(path):
    return (row | sound(row["audio"]) for row in loaded(path))


def _webdataset(path):
    samples = defaultdict(dict)
    for shard in _shards(path):
        with tarfile.open(shard) as tar:
            for member in tar:
                key, _, ending = member.name.partition(".")
                samples[key][ending] = tar.extractfile(member).read()
    for sample in samples.values():
        yield json.loads(sample.pop("json")) | {"text": sample.pop("txt").decode()} | sound(*sample.values())


_READERS = {
    "csv": _csv, "deepspeech": _deepspeech, "kaldi": _kaldi, "nemo": _nemo, "lhotse": _lhotse,
    "huggingface": _huggingface, "qwen3-asr": _qwen, "webdataset": _webdataset,
}  # fmt: skip
FORMATS = list(_READERS)


def rows_in(path, format):
    """A blank cell is left out."""
    return [
        {name: value for name, value in row.items() if name == "samples" or value not in (None, "")}
        for row in _READERS[format](Path(path))
    ]


def all_rows(export):
    """Each also has its `part`."""
    format = export.summary["format"]
    return [row | {"part": name} for name, path in export.parts.items() for row in rows_in(path, format)]
