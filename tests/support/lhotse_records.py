"""Lhotse's records as its own writer lays them out, made without it."""

import gzip
import json
from pathlib import Path

import soundfile
from builders import clip, put

# For each fault that the fixtures of oracles/stores were given, its error under the strict profile.
RULES = {
    "truncated_audio": "truncated-audio",
    "sample_rate_8000": "wrong-sample-rate",
    "text_too_long": "ctc-infeasible",
    "empty_text": "empty-transcript",
}


def recording(path, name=None, **changes):
    """Of a clip that is made here, unless it exists."""
    info = soundfile.info(path if Path(path).exists() else clip(path))
    channels = list(range(info.channels))
    return {
        "id": name or Path(path).stem,
        "sources": [{"type": "file", "channels": channels, "source": str(path)}],
        "sampling_rate": info.samplerate,
        "num_samples": info.frames,
        "duration": info.duration,
        "channel_ids": channels,
    } | changes


def supervision(name, of, text="yes", **changes):
    own = {"id": name, "recording_id": of["id"], "start": 0, "duration": of["duration"], "channel": 0}
    return own | {"text": text} | changes


def cut(name, of, text="yes", **changes):
    span = {"start": 0, "duration": of["duration"], "channel": 0} | changes
    said = supervision(name, of, text, duration=span["duration"], channel=span["channel"])
    kind = "MultiCut" if isinstance(span["channel"], list) else "MonoCut"
    return {"id": name, "supervisions": [said], "recording": of, "type": kind} | span


def mixed(name, *tracks):
    """Each track is a cut, or a cut with the track's own fields."""
    pairs = [each if isinstance(each, tuple) else (each, {}) for each in tracks]
    return {
        "id": name,
        "tracks": [{"cut": each, "type": each["type"], "offset": 0.0} | own for each, own in pairs],
        "type": "MixedCut",
    }


def padding(seconds, rate=16000):
    lengths = {"duration": seconds, "sampling_rate": rate, "num_samples": round(seconds * rate)}
    return {"id": "pad", **lengths, "feat_value": -23.0, "type": "PaddingCut"}


def saved(path, records):
    data = "".join(json.dumps(each, ensure_ascii=False) + "\n" for each in records).encode()
    return put(path, gzip.compress(data) if str(path).endswith(".gz") else data)


def loaded(path):
    with (gzip.open if str(path).endswith(".gz") else open)(path, "rt", encoding="utf-8") as file:
        return [json.loads(line) for line in file]
