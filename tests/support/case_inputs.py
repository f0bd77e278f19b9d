"""From a case in rules/*.toml to files on disk. rules/README.md explains the words."""

import itertools
import struct
from pathlib import Path

import numpy as np
import pyarrow as pa
from builders import encoded, jsonl, manifest, noise, put
from datasets_built import shard
from tars import packed
from toy_speech import sentence, speech, with_noise

FORMATS = {".wav": "WAV", ".flac": "FLAC", ".ogg": "OGG", ".mp3": "MP3"}
MANIFESTS = (".csv", ".tsv", ".json", ".jsonl")
SOUND_DATA_DIR = {
    "wav.scp": "a a.wav\nb b.wav\n",
    "text": "a yes\nb no\n",
    "utt2spk": "a s\nb s\n",
    "spk2utt": "s a b\n",
}
SHORTEN = (
    b"NIST_1A\n   1024\nsample_count -i 16000\nsample_n_bytes -i 2\nchannel_count -i 1\n"
    b"sample_byte_format -s2 01\nsample_rate -i 16000\nsample_coding -s26 pcm,embedded-shorten-v2.00\n"
    b"end_head\n"
).ljust(1024) + b"ajkg\2"


def with_size(data, offset, size):
    return data[:offset] + struct.pack("<I", size) + data[offset + 4 :]


DAMAGE = {
    None: lambda data: data,
    "missing": lambda data: None,
    "no bytes": lambda data: b"",
    "web page": lambda data: b"<!DOCTYPE html><html><body>Not found</body></html>",
    "shorten": lambda data: SHORTEN + data,
    "second half lost": lambda data: data[: len(data) // 2],
    "last sample lost": lambda data: data[:-2],
    "hole": lambda data: data[: len(data) // 2] + bytes(200) + data[len(data) // 2 + 200 :],
    "bytes appended": lambda data: data + bytes(100),
    "data size 0": lambda data: with_size(data, 40, 0),
    "riff size 0": lambda data: with_size(data, 4, 0),
    "placeholder sizes": lambda data: with_size(with_size(data, 4, 2**32 - 1), 40, 2**32 - 1),
}


def write_audio(
    path, seed, samples=16000, rate=16000, channels=1, format=None, subtype=None,
    says=None, right=None, band=None, peak=None, first=None, damage=None, snr=None, margins=None,
):  # fmt: skip
    signal = (noise(samples, seed, channels) if says is None else speech(sentence(says))) / 32768
    if right is not None:
        other = np.resize(speech(sentence(right)), len(signal)) / 32768
        signal = np.stack([signal, other], axis=1)
    if margins:
        before, after = (round(seconds * rate) for seconds in margins)
        signal = np.pad(signal[max(-before, 0) : len(signal) + after], (max(before, 0), max(after, 0)))
    if snr is not None:
        signal = with_noise(signal, snr)
    if band:
        spectrum = np.fft.rfft(signal)
        spectrum[np.fft.rfftfreq(samples, 1 / rate) > band] = 0
        signal = np.fft.irfft(spectrum, samples)
    if peak:
        signal *= peak / np.abs(signal).max()
    if first:
        count, value = first
        signal[:count] = value
    if subtype != "FLOAT":  # so that every lossless format gets the same integers
        signal = np.clip(np.rint(signal * 32768), -32768, 32767).astype(np.int16)
    data = DAMAGE[damage](encoded(signal, rate, format or FORMATS[Path(path).suffix], subtype))
    if data is not None:
        put(path, data)


def archive(path, matrices):
    """Writes binary float matrices, and returns their scp table."""

    def matrix(rows, columns=13, first=1.0, damage=None):
        values = np.ones((rows, columns), "<f4")
        values.flat[:1] = first
        return DAMAGE[damage](b"\0BFM " + struct.pack("<bibi", 4, rows, 4, columns) + values.tobytes())

    data, lines = b"", ""
    for name, described in matrices.items():
        data += f"{name} ".encode()
        lines += f"{name} {path}:{len(data)}\n"
        data += matrix(**described)
    put(path, data)
    return lines


def later(row, step):
    """A repeated row that has a sentence goes on with the next ones."""
    if "sentence" not in row:
        return row
    audio = row["audio"] | {"says": row["audio"]["says"] + step}
    return row | {"text": sentence(row["sentence"] + step), "audio": audio}


def rows_of(case):
    if "rows" in case:
        return [later(row, step) for row in case["rows"] for step in range(row.get("times", 1))]
    return [case] if case.keys() & {"text", "audio", "seconds"} else []


def transcript(row):
    return row.get("text", "a") * row.get("repeat", 1)


def needs_decoding(case):
    tables = [*case.get("files", {}).values(), *case.get("kaldi", {}).values()]
    return any("audio" in row for row in rows_of(case)) or any(
        isinstance(each, dict) and "encoding" not in each for each in tables
    )


class Builder:
    """Writes into the working directory. Only clips of one case and one `seed` are alike."""

    def __init__(self):
        self._numbers = itertools.count(1000)

    def build(self, case):
        """Returns the inputs."""
        self._case = next(self._numbers)
        inputs = self._rows(rows_of(case))
        if "kaldi" in case:
            inputs.append(self._data_dir(case["kaldi"], needs_decoding(case)))
        for name, content in case.get("files", {}).items():
            self._file(name, content)
            inputs += [name] * name.endswith(MANIFESTS)
        return case.get("inputs", inputs)

    def _file(self, path, content):
        if isinstance(content, str):
            put(path, content)
        elif "members" in content:
            data = packed([(name, self._member(name)) for name in content["members"]], ended=False)
            put(path, data[: len(data) - content["lost"]] if "lost" in content else data + bytes(1024))
        elif "texts" in content:
            clips = [self._member("a.wav") for _ in content["texts"]]
            shard(path, pa.table({"audio": clips, "text": content["texts"]}))
        elif "encoding" in content:
            put(path, content["text"].encode(content["encoding"]))
        else:
            seed = (self._case, content.get("seed", next(self._numbers)))
            write_audio(path, **content | {"seed": seed})

    def _member(self, name):
        return "a" if name.endswith(".txt") else encoded(noise(16000, (self._case, next(self._numbers))))

    def _rows(self, rows):
        manifests = {}
        for row in rows:
            path = row.get("path") or f"{next(self._numbers)}.{row.get('extension', 'wav')}"
            if "audio" in row:
                self._file(path, row["audio"])
            name = row.get("input", "m.json" if "seconds" in row else "m.csv")
            manifests.setdefault(name, []).append((path, row))
        for name, listed in manifests.items():
            if name.endswith(".csv"):
                manifest(name, [(path, transcript(row)) for path, row in listed])
            else:
                jsonl(name, [self._record(path, row) for path, row in listed])
        return list(manifests)

    @staticmethod
    def _record(path, row):
        record = {"audio_filepath": path, "duration": row.get("seconds", 1), "text": transcript(row)}
        return record | {key: row[key] for key in ("offset", "speaker") if key in row} | row.get("keys", {})

    def _data_dir(self, tables, with_audio):
        for name in ("a.wav", "b.wav") * with_audio:
            self._file(name, {})
        for name, content in (SOUND_DATA_DIR | tables).items():
            if name in ("feats.scp", "cmvn.scp") and isinstance(content, dict):
                content = archive(name.replace(".scp", ".ark"), content)
            if content is not False:
                self._file(f"d/{name}", content)
        return "d"
