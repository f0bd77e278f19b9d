"""Unusual and damaged audio files, all made from one signal of known length."""

import functools
import struct
import tempfile
from pathlib import Path

import numpy as np
from builders import chunk, encoded, fmt, noise, riff, tool

SECONDS = 3
# It turns quiet, so that the first frames of a VBR mp3 understate its length.
SIGNAL = (noise(SECONDS * 16000) * np.repeat([1, 0.02, 0.02], 16000)).astype(np.int16)
PCM = SIGNAL.tobytes()

ID3V2 = b"ID3\x03\0\0\0\0\0\x20" + bytes(32)
ID3V1 = b"TAG" + b"title".ljust(125, b"\0")
_ITEM = struct.pack("<II", 3, 0) + b"Title\0abc"
APE = _ITEM + b"APETAGEX" + struct.pack("<IIII", 2000, len(_ITEM) + 32, 1, 0) + bytes(8)

_PLAIN = ("flac", "mp3", "ogg", "oga", "m4a", "mov", "avi", "w64", "caf", "au", "aiff", "voc", "wv", "aac")
_BY_FFMPEG = {f"plain.{extension}": "" for extension in _PLAIN} | {
    "other.ogg": "",
    "plain.wma": "",
    "plain.flv": "-c:a aac",
    "pcm.avi": "-c:a pcm_s16le",
    "pcm.mov": "-c:a pcm_s16le",
    "g722.wav": "-c:a g722",
    "mp3.wav": "-c:a libmp3lame",
    "adpcm.wav": "-c:a adpcm_ima_wav",
    "rf64.wav": "-rf64 always",
    "untagged.mp3": "-q:a 0 -write_xing 0 -id3v2_version 0",
    "steady.mp3": "-write_xing 0 -id3v2_version 0",
    "piped.flac": "-seekable 0",
    "live.mka": "-live 1",
}


@functools.cache
def _by_ffmpeg():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "source").write_bytes(encoded(SIGNAL))
        outputs = [word for name, options in _BY_FFMPEG.items() for word in (*options.split(), name)]
        tool("ffmpeg", "-v", "error", "-i", "source", *outputs, cwd=folder)
        return {name: Path(folder, name).read_bytes() for name in _BY_FFMPEG}


def wav_declaring(size):
    return riff(fmt(), b"data" + struct.pack("<I", size) + PCM, size=min(size + 36, 2**32 - 1))


def _with_vbri_tag(steady):
    """Fraunhofer's tag, in the place of the first frame's audio. A frame has 108 bytes."""
    tag = b"VBRI" + struct.pack(">HHHII", 1, 0, 75, len(steady), len(steady) // 108)
    return (steady[:4] + bytes(32) + tag).ljust(108, b"\0") + steady


def sound_files():
    """Those whose names start with `twice` hold the signal twice."""
    made, wav = _by_ffmpeg(), encoded(SIGNAL)
    files = made | {
        "plain.wav": wav,
        "plain.sf": encoded(SIGNAL, format="IRCAM"),
        "plain.svx": encoded(SIGNAL, format="SVX"),
        "vbri.mp3": _with_vbri_tag(made["steady.mp3"]),
        "gstreamer.wav": wav_declaring(0x7FFF0000),
        "stale.wav": wav_declaring(32000),
        "padded.wav": riff(fmt(), chunk(b"bext", b"odd"), chunk(b"data", PCM)),
        "unpadded.wav": riff(fmt(), chunk(b"bext", b"odd", pad=False), chunk(b"data", PCM)),
        "short-list.wav": riff(fmt(), chunk(b"LIST", b""), chunk(b"data", PCM)),
        "short-bext.wav": riff(fmt(), chunk(b"data", PCM), chunk(b"bext", b"ab")),
        "half-sample.wav": riff(fmt(), chunk(b"data", PCM + b"\0")),
        "zeros-after.flac": made["plain.flac"] + bytes(500),
        "junk-after.flac": made["plain.flac"] + b"hello world!",
        "byte-after.flac": made["plain.flac"] + b"\n",
        "zeros-after.mp3": made["plain.mp3"] + bytes(500),
        "mp3-named.wav": made["plain.mp3"],
        "flac-named.wav": made["plain.flac"],
        "tagged-flac-named.wav": ID3V2 + made["plain.flac"],
        "mid-frame.mp3": made["steady.mp3"][50:],
        "id3v2-after-live.mka": made["live.mka"] + ID3V2,
        "twice-chained.ogg": made["plain.ogg"] + made["other.ogg"],
    }
    for extension in ("wav", "flac", "mp3", "ogg"):
        files[f"twice.{extension}"] = files[f"plain.{extension}"] * 2
    for name in ("wav", "flac", "mp3", "m4a", "wv"):
        files[f"id3v2.{name}"] = ID3V2 + files[f"plain.{name}"]
    for name in ("plain.wav", "plain.flac", "untagged.mp3", "plain.m4a", "plain.flv", "plain.wv", "live.mka"):
        files |= {f"id3v1-{name}": files[name] + ID3V1, f"ape-{name}": files[name] + APE + ID3V1}
    return files


def seconds_of(name):
    return SECONDS * (2 if name.startswith("twice") else 1)


def damaged_files():
    sound = sound_files()
    cut = ("mp3.wav", "g722.wav", "adpcm.wav", "rf64.wav", "pcm.avi", "pcm.mov", "id3v2.wav", "piped.flac")
    cut += tuple(f"plain.{extension}" for extension in (*_PLAIN, "flv", "svx", "wma"))
    files = {f"cut-{name}": sound[name][: len(sound[name]) * 3 // 5 + 1] for name in cut}
    files["cut-between-frames-vbri.mp3"] = sound["vbri.mp3"][: 108 * 40]
    files["stale.au"] = sound["plain.au"][:8] + struct.pack(">I", 32000) + sound["plain.au"][12:]
    before, _, after = sound["plain.aiff"].partition(b"SSND")
    files["stale.aiff"] = before + b"SSND" + struct.pack(">I", 32008) + after[4:]
    for name in ("plain.mp3", "untagged.mp3", "steady.mp3", "mp3.wav", "plain.aac", "piped.flac"):
        half = len(sound[name]) // 2
        junk = np.random.default_rng(0).bytes(len(sound[name]) - half)
        files[f"junk-{name}"] = sound[name][:half] + junk
        files[f"zeros-{name}"] = sound[name][:half] + bytes(len(junk))
        files[f"junk-first-{name}"] = sound[name][:200] + junk + sound[name][200 + len(junk) :]
    return files
