"""The same clips and text, written in every stored form."""

import json
import os
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from builders import encoded, jsonl, manifest, noise, put
from datasets_built import shard as table_file
from lhotse_records import cut, supervision
from tars import shard


class Row(NamedTuple):
    key: str
    text: str
    audio: bytes
    ending: str
    samples: int
    rate: int
    fault: str | None

    @property
    def name(self):
        return f"{self.key}.{self.ending}"

    def recording(self, source):
        stated = {
            "sampling_rate": self.rate,
            "num_samples": self.samples,
            "duration": self.samples / self.rate,
        }
        return {"id": self.key, "sources": [{"channels": [0], **source}], "channel_ids": [0]} | stated


def made(number, count, text, fault, ending):
    rate = 8000 if fault == "rate" else 16000
    data = encoded(noise(count, number), rate, ending.upper())
    data = {"cut": data[: len(data) // 3], "junk": b"<html>" * 99}.get(fault, data)
    text = {"no text": "", "long text": "ab " * 99 + "c"}.get(fault, text)
    return Row(f"1-2-{number:04}", text, data, ending, count, rate, fault)


def members(rows):
    return [each for row in rows for each in ((row.name, row.audio), (f"{row.key}.txt", row.text))]


def embedded(rows):
    audio = [{"bytes": row.audio, "path": row.name} for row in rows]
    return pa.table({"audio": audio, "text": [row.text for row in rows]})


def every_form(rows):
    """Writes them, and returns the inputs."""
    for row in rows:
        for folder in ("clips", "sidecar", "libri/1/2"):
            put(f"{folder}/{row.name}", row.audio)
        put(f"sidecar/{row.key}.lab", row.text)
    put("libri/1/2/1-2.trans.txt", "".join(f"{row.key} {row.text}\n" for row in rows))
    paths = [os.path.abspath(f"clips/{row.name}") for row in rows]
    plain = [{"path": path, "text": row.text} for path, row in zip(paths, rows, strict=True)]
    pq.write_table(pa.Table.from_pylist(plain), "paths.parquet")
    for number, half in enumerate((rows[::2], rows[1::2])):
        shard(f"wds/s-{number}.tar", members(half))
    shard("wenet/s.tar.gz", members(rows))
    shard("nemo/audio_0.tar", [(row.name, row.audio) for row in rows])
    tarred = [
        {"audio_filepath": row.name, "duration": row.samples / row.rate, "text": row.text, "shard_id": 0}
        for row in rows
    ]
    jsonl("nemo/tarred_audio_manifest.json", tarred)
    recordings = [
        row.recording({"type": "file", "source": path}) for path, row in zip(paths, rows, strict=True)
    ]
    jsonl("lhotse/recordings.jsonl", recordings)
    jsonl(
        "lhotse/supervisions.jsonl",
        [supervision(row.key, of, row.text) for row, of in zip(rows, recordings, strict=True)],
    )
    in_shar = [row.recording({"type": "shar", "source": ""}) for row in rows]
    jsonl(
        "shar/cuts.000000.jsonl", [cut(row.key, of, row.text) for row, of in zip(rows, in_shar, strict=True)]
    )
    shard("shar/recording.000000.tar", [each for row, of in zip(rows, in_shar, strict=True)
          for each in ((row.name, row.audio), (f"{row.key}.json", json.dumps(of)))])  # fmt: skip
    put("fair.wrd", "".join(f"{row.text}\n" for row in rows))
    brain = {row.key: {"wav": f"{{data_root}}/clips/{row.name}", "words": row.text} for row in rows}
    return [
        manifest("m.csv", [(path, row.text) for path, row in zip(paths, rows, strict=True)]),
        "sidecar", "libri", "paths.parquet", "wds", "nemo", "lhotse", "shar",
        put("array.json", json.dumps(plain, indent=1)),
        put("wenet/data.list", "s.tar.gz\n"),
        table_file("hf.parquet", embedded(rows), 2),
        table_file("hf.arrow", embedded(rows), 3),
        jsonl("cuts.jsonl", [cut(row.key, of, row.text) for row, of in zip(rows, recordings, strict=True)]),
        put("fair.tsv", "clips\n" + "".join(f"{row.name}\t{row.samples}\n" for row in rows)),
        put("brain.json", json.dumps(brain, indent=1)),
    ]  # fmt: skip
