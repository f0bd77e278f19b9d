"""A Python exception in a decoder child is our fault or a library's, and never the data's."""

from pathlib import Path

import pytest
from builders import check, cli, clip, manifest, put, tool

from corpuslint import RunError

pytestmark = pytest.mark.slow


@pytest.fixture
def corpus():
    clip("a.wav", rate=48000)
    put("piped.flac", tool("ffmpeg", "-i", clip("b.wav"), "-f", "flac", "-"))
    return manifest("m.csv", [(name, "a") for name in ("a.wav", "piped.flac", clip("c.ogg"))])


@pytest.mark.parametrize(
    ("call", "error", "options"),
    [
        ("av.open", "TypeError", {}),
        ("av.open", "ValueError", {"depth": "header"}),
        ("av.open", "ImportError", {}),
        ("soundfile.SoundFile.buffer_read_into", "AttributeError", {}),
        ("soxr.ResampleStream", "TypeError", {"fix": True}),
        ("soundfile.SoundFile.write", "RuntimeError", {"fix": True}),
        ("numba.njit", "SystemExit", {}),
        ("xxhash.xxh3_64", "KeyError", {}),
    ],
)
def test_an_exception_ends_the_run_and_is_not_remembered(sabotage, monkeypatch, corpus, call, error, options):
    monkeypatch.setenv("BROKEN_CALL", f"{call} {error}")
    with pytest.raises(RunError, match=f"{error}: '?sabotaged"):
        check(corpus, **options)
    assert not Path("out/summary.json").exists()
    monkeypatch.delenv("BROKEN_CALL")
    assert check(corpus, profile="generic", **options).utterances.kept.all()


def test_the_command_exits_with_2_and_says_whose_fault_it_is(sabotage, corpus):
    result = cli("check", corpus, env={"BROKEN_CALL": "av.open TypeError"})
    assert result.returncode == 2
    assert "not of the data" in " ".join(result.stderr.split())


@pytest.mark.parametrize("muxer", ["flac", "matroska", "ipod"])
def test_tags_that_are_not_utf8_do_no_harm(muxer):
    tool("ffmpeg", "-i", clip("a.wav"), "-metadata", "title=XXXX", "-f", muxer, "made")
    data = Path("made").read_bytes()
    if muxer == "flac":  # without its length, so that FFmpeg gets it
        data = data[:22] + bytes(4) + data[26:]
    put("a", data.replace(b"XXXX", b"\xe4\xff\xfe\xe4"))
    rows = check(manifest("m.csv", [("a", "a")]), profile="generic").utterances
    assert rows.kept[0]
    assert rows.duration[0] == pytest.approx(1, abs=0.05)
