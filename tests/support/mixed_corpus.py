"""Inputs of many forms whose columns get in each other's way, and the truth about each of their rows."""

import itertools
import json
import os
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import tars
from builders import data_dir, encoded, jsonl, noise, put
from exported import sound
from lhotse_records import cut, mixed, recording, saved

RATE = 16000


class Truth(NamedTuple):
    source: str
    speaker: str | None
    samples: np.ndarray
    rate: int
    columns: dict[str, str]

    @property
    def seconds(self):
        return len(self.samples) / self.rate


def mixed_corpus():
    """Writes the inputs. Returns them, and the truth by each row's text."""
    seeds, rows = itertools.count(), {}

    def audio(path, count=RATE, channels=1, rate=RATE):
        put(path, encoded(noise(count, next(seeds), channels), rate, path.rpartition(".")[2].upper()))
        return sound(path)["samples"]

    def row(source, text, speaker, samples, rate=RATE, **columns):
        rows[text] = Truth(source, speaker, samples, rate, columns)

    long, both = audio("t/long.wav", 64000), audio("t/call.wav", channels=2)
    put(
        "t/spans.csv",
        "path,start,end,text,speaker,Age\nlong.wav,0.5,1.5,a span,ann,20\nlong.wav,2,3,more,ann,21\n",
    )
    row("t/spans.csv", "a span", "ann", long[8000:24000], Age="20")
    row("t/spans.csv", "more", "ann", long[32000:48000], Age="21")
    put("t/call.csv", "path,channel,text,client_id,locale\ncall.wav,0,left,bob,en\ncall.wav,1,right,cy,en\n")
    row("t/call.csv", "left", "bob", both[:, 0], language="en")
    row("t/call.csv", "right", "cy", both[:, 1], language="en")

    odd = {"file": ["slow.wav", "fast.mp3", "two.wav"], "transcription": ['low, "slow"', "packed", "wide é"]}
    pd.DataFrame(odd | {"source": "web", "id": 7}).to_excel("t/odd.xlsx", index=False)
    own = {"original_source": "web", "original_id": "7"}
    row("t/odd.xlsx", 'low, "slow"', None, audio("t/slow.wav", 8000, rate=8000), 8000, **own)
    row("t/odd.xlsx", "packed", None, audio("t/fast.mp3", 44100, rate=44100), 44100, **own)
    row("t/odd.xlsx", "wide é", None, audio("t/two.wav", channels=2), **own)

    row("n/m.json", "an offset", "5", audio("n/a.wav", 48000)[16000:32000], Age="30", topic="news")
    stated = {"offset": 1, "duration": 1, "text": "an offset", "age": 30, "speaker": 5, "topic": "news"}
    jsonl("n/m.json", [{"audio_filepath": "a.wav"} | stated])

    row("q.jsonl", "prefixed", None, audio("q.wav"), language="English", prompt="names")
    jsonl("q.jsonl", [{"audio": "q.wav", "text": "language English<asr_text>prefixed", "prompt": "names"}])

    row("k", "piped", "dee", audio("k/a.flac", 48000)[16000:32000], language="fr")
    row("k", "to the end", "eve", audio("k/b.wav", 32000)[16000:], language="fr")
    data_dir(
        "k",
        {"a": f"flac -c -d -s {os.path.abspath('k/a.flac')} |", "b": os.path.abspath("k/b.wav")},
        {"u1": "a 1 2", "u2": "b 1 -1"},
        text={"u1": "piped", "u2": "to the end"},
        utt2spk={"u1": "dee", "u2": "eve"},
        utt2lang={"u1": "fr", "u2": "fr"},
    )

    halves = [audio(f"l/{name}.wav", 8000) for name in "ab"]
    first, second = (cut(name, recording(os.path.abspath(f"l/{name}.wav")), name * 2) for name in "ab")
    saved("l/cuts.jsonl.gz", [mixed("mix", first, (second, {"offset": 0.5}))])
    row("l/cuts.jsonl.gz", "aa bb", None, np.concatenate(halves), original_id="mix")

    row("hub.parquet", "embedded", "12", audio("hub.flac"), Age="old", votes="3")
    stated = {"sentence": "embedded", "speaker_id": 12, "age": "old", "votes": 3, "path": "/gone/0.flac"}
    with open("hub.flac", "rb") as file:
        cell = {"bytes": file.read(), "path": "0.flac"}
    pq.write_table(pa.Table.from_pylist([{"audio": cell} | stated]), "hub.parquet")

    # These say where the clip was cut from, so no copy may take them for its own span or path.
    origin = {"start": 100, "end": 101, "channel": 1, "wav": "talk.mp3", "file_name": "talk.mp3"}
    row("w.tar", "in a shard", "fay", audio("w.wav"), start="100", channel="1", wav="talk.mp3")
    with open("w.wav", "rb") as file:
        members = {"wav": file.read(), "txt": "in a shard", "json": json.dumps(origin | {"speaker": "fay"})}
    tars.shard("w.tar", [(f"x.{ending}", data) for ending, data in members.items()])
    return list(dict.fromkeys(truth.source for truth in rows.values())), rows


def without_prefix(text):
    return text.rpartition("<asr_text>")[2]
