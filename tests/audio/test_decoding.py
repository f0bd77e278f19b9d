"""Every container gets its true verdict, whatever the decoders claim."""

import os
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import (
    check,
    clip,
    encoded,
    errors,
    fmt,
    manifest,
    message,
    noise,
    put,
    riff,
    rules_by_row,
    tool,
)
from hypothesis import given
from hypothesis import strategies as st

from corpuslint.measure.decoding import Decoder
from corpuslint.measure.tasks import answer_schema, table_of
from corpuslint.pipeline.measure import audio_job_kind
from corpuslint.probes import all_probes

pytestmark = pytest.mark.slow

COUNT = 93_094
SOUND = noise(COUNT)
LIBSNDFILE = {
    "wav": ("WAV",), "flac": ("FLAC",), "mp3": ("MP3",), "ogg": ("OGG", "VORBIS"), "opus": ("OGG", "OPUS"),
    "sph": ("NIST",), "aiff": ("AIFF",),
}  # fmt: skip


def cut(data):
    return data[: len(data) // 2]


def holed(data):
    return data[: len(data) // 2] + bytes(600) + data[len(data) // 2 + 600 :]


def verdicts(files, **options):
    for name, data in files.items():
        put(name, data)
    return check(
        manifest("m.csv", [(name, "a") for name in files]), profile="generic", ignore="corpus", **options
    )


def ffmpeg(*arguments, output):
    put("source.wav", encoded(SOUND))
    piped = tool("ffmpeg", "-v", "error", "-y", "-i", "source.wav", *arguments, output)
    return piped if output == "-" else Path(output).read_bytes()


@pytest.mark.parametrize("extension", LIBSNDFILE)
def test_whole_cut_and_holed_files(extension):
    data = encoded(SOUND, 16000, *LIBSNDFILE[extension])
    report = verdicts(
        {f"{name}.{extension}": change(data) for name, change in (("a", bytes), ("b", cut), ("c", holed))}
    )
    hole = [] if extension in ("wav", "sph", "aiff") else ["unreadable-audio"]  # zeros are valid PCM
    assert errors(report) == [[], ["truncated-audio"], hole]
    assert report.utterances.samples[0] == COUNT


@pytest.mark.parametrize("extension", ["m4a", "webm"])
def test_containers_that_only_ffmpeg_reads(extension):
    data = ffmpeg(output=f"made.{extension}")
    report = verdicts({f"a.{extension}": data, f"b.{extension}": cut(data), f"c.{extension}": holed(data)})
    assert errors(report) == [[], ["truncated-audio"], ["unreadable-audio"]]
    assert report.utterances.duration[0] == pytest.approx(COUNT / 16000, abs=0.1)


def test_streams_without_a_stored_length_are_sound():
    files = {
        "vbr.mp3": ffmpeg("-q:a", "2", "-write_xing", "0", output="made.mp3"),
        "piped.flac": ffmpeg("-f", "flac", output="-"),
        "piped.wav": ffmpeg("-f", "wav", output="-"),
        "live.webm": ffmpeg("-f", "webm", "-live", "1", output="-"),
        "piped.aiff": ffmpeg("-f", "aiff", output="-"),
        "indexed.m4a": ffmpeg("-movflags", "faststart", output="made.m4a"),
    }
    report = verdicts(files)
    assert errors(report) == [[]] * len(files)
    assert np.allclose(report.utterances.duration, COUNT / 16000, atol=0.15)
    damaged = verdicts(
        {name: cut(files[name]) for name in ("vbr.mp3", "piped.flac", "live.webm", "indexed.m4a")}
    )
    assert not damaged.utterances.kept.any()


def test_an_mp3_whose_first_frames_understate_its_length_is_decoded_to_its_end():
    put("loud_then_quiet.wav", encoded(np.concatenate([SOUND[:8000], SOUND // 2000])))
    tool("ffmpeg", "-i", "loud_then_quiet.wav", "-q:a", "0", "-write_xing", "0", "made.mp3")
    report = verdicts({"a.mp3": Path("made.mp3").read_bytes()})
    assert report.utterances.samples[0] >= 8000 + COUNT


def test_tags_around_an_mp3_and_joined_mp3s_are_sound():
    data = encoded(SOUND, 16000, "MP3")
    id3 = b"ID3\x03\0\0\0\0\0\x20" + bytes(32)
    report = verdicts({"tagged.mp3": id3 + data + b"TAG" + bytes(125), "joined.mp3": data + id3 + data})
    assert errors(report) == [[], []]
    assert report.utterances.samples[1] >= 2 * COUNT


@pytest.mark.parametrize(
    ("content", "rule", "words"),
    [
        (b"", "empty-audio", "no bytes"),
        (encoded(SOUND[:0]), "empty-audio", "no samples"),
        (b"<HTML><body>404</body></HTML>", "unreadable-audio", "an HTML page"),
        (
            b"version https://git-lfs.github.com/spec/v1\noid sha256:00\n",
            "unreadable-audio",
            "a Git LFS pointer",
        ),
        (bytes(5000), "unreadable-audio", "zero bytes"),
        (SOUND.tobytes(), "unreadable-audio", "binary data"),
        (encoded(SOUND)[:30], "truncated-audio", "inside the WAV header"),
    ],
    ids=range(7),
)
def test_what_is_no_audio_is_described(content, rule, words):
    report = verdicts({"a.wav": content})
    assert errors(report) == [[rule]]
    assert words in message(report, rule)


def test_odd_paths_are_findings_and_never_hang():
    os.mkfifo("fifo.wav")
    os.mkdir("folder.wav")
    os.symlink("loop.wav", "loop.wav")
    os.symlink("nowhere.wav", "dangling.wav")
    names = ["fifo.wav", "folder.wav", "loop.wav", "/dev/zero", "dangling.wav", "absent.wav", "x" * 300]
    put("m.csv", "wav_filename,transcript\n" + "".join(f"{name},a\n" for name in names))
    assert errors(check("m.csv")) == [["unreadable-audio"]] * 4 + [["missing-audio"]] * 3


def test_shorten_coded_sphere_is_unchecked_not_corrupt():
    fields = (
        "sample_rate -i 8000\nchannel_count -i 1\nsample_n_bytes -i 2\nsample_count -i 24000\nsample_coding"
        " -s26 pcm,embedded-shorten-v2.00\nend_head\n"
    )
    report = verdicts({"a.sph": f"NIST_1A\n   1024\n{fields}".encode().ljust(1024) + b"ajkg\x02" + bytes(99)})
    assert rules_by_row(report) == [["unchecked-audio"]]
    assert "sph2pipe" in message(report, "unchecked-audio")
    assert (report.utterances.duration[0], report.utterances.audio_checked[0]) == (3.0, "header")
    assert errors(check("m.csv", sample_rate=8000)) == [["wrong-audio-format"]]
    assert check("m.csv", profile="generic", fail_on_unchecked=True).summary["exit_status"] == 1


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF, 0x7FFFF000])
def test_unfinished_sizes_use_the_bytes_present(size):
    report = verdicts({"a.wav": riff(fmt(), b"data" + struct.pack("<I", size) + SOUND.tobytes())})
    assert rules_by_row(report) == [["unfinished-header"]]
    assert report.utterances.samples[0] == COUNT


def test_levels_agree_with_numpy_in_every_encoding():
    long = noise(1_300_001)  # several blocks
    kinds = [
        ("WAV", "PCM_16"),
        ("FLAC", "PCM_16"),
        ("WAV", "PCM_24"),
        ("WAV", "PCM_32"),
        ("AIFF", "PCM_16"),
        ("WAV", "DOUBLE"),
        ("NIST", "PCM_16"),
    ]
    files = {
        f"{index}.x": encoded(long / 32768 if kind[1] == "DOUBLE" else long, 16000, *kind)
        for index, kind in enumerate(kinds)
    }
    rows = verdicts(files | {"mu.x": encoded(long, 16000, "WAV", "ULAW")}).utterances
    for row, samples in ((rows[:-1], long / 32768), (rows[-1:], soundfile.read("mu.x")[0])):
        assert np.allclose(row.peak, np.abs(samples).max())
        assert np.allclose(row.rms_db, 10 * np.log10(np.mean(samples**2)))
        assert row.audio_hash.nunique() == 1
    assert rows.audio_hash.nunique() == 2


def test_depths_say_what_they_skipped():
    clip("a.wav")
    put("b.flac", holed(encoded(SOUND, 16000, "FLAC")))
    manifest("m.csv", [("a.wav", "a"), ("b.flac", "b"), ("c.wav", "c")])
    header = check("m.csv", profile="generic", depth="header")
    assert list(header.utterances.audio_checked) == ["header", "header", "none"]
    assert list(header.utterances.samples[:2]) == [16000, COUNT]
    assert {
        "rule": "unreadable-audio",
        "reason": "--depth header skips it",
        "utterances": 2,
    } in header.summary["unchecked"]
    unchecked = check("m.csv", depth="manifest").summary["unchecked"]
    assert {"rule": "missing-audio", "reason": "--depth manifest skips it", "utterances": 3} in unchecked


WHOLE_FILES = [encoded(SOUND[:9000], 16000, *kind) for kind in LIBSNDFILE.values()]


@given(
    st.sampled_from(WHOLE_FILES),
    st.lists(st.tuples(st.integers(0, 120), st.binary(min_size=1, max_size=4)), max_size=4),
    st.integers(0, 20_000),
)
def test_any_damage_gives_a_measurement_or_a_fault(data, edits, length):
    damaged = bytearray(data)
    for position, patch in edits:
        damaged[position : position + len(patch)] = patch
    measurer = Decoder(lambda: None, *all_probes())
    answers = measurer.finish([measurer.work(str(put("a", bytes(damaged[:length]))))])
    (result,) = table_of(answer_schema(audio_job_kind("listen")), answers).to_pylist()
    assert result["fault"] or result["samples"] > 0
