"""What the explorer plays, against the samples that the corpus was built from."""

import io
import os
import select
import socket

import numpy as np
import pytest
from builders import check, clip, data_dir, encoded, jsonl, manifest, noise, put, read_only, tool
from PIL import Image
from tars import shard

pytestmark = pytest.mark.slow


def tone(hertz, seconds, rate=16000):
    return (8000 * np.sin(2 * np.pi * hertz * np.arange(seconds * rate) / rate)).astype(np.int16)


def of_file(path):
    return check(jsonl("m.jsonl", [{"audio": str(path), "text": "yes"}]))


def test_a_long_clip_plays_whole_and_can_be_sought_in(explore):
    samples = noise(200 * 22050)
    client = explore(of_file(put("a.flac", encoded(samples, 22050, "FLAC"))))
    played, rate = client.samples(0)
    assert rate == 22050
    assert np.array_equal(played, samples)
    status, part, _ = client.raw(client.target("rows/0/audio.wav"), Range="bytes=-2000")
    assert (status, part) == (206, samples[-1000:].tobytes())


@pytest.mark.parametrize("name", ["a.mp3", "a.opus", "a.m4a", "a.wma", "a.aiff"])
def test_any_codec_plays(explore, name):
    tool("ffmpeg", "-i", put("tone.wav", encoded(tone(440, 2))), name)
    played, rate = explore(of_file(name)).samples(0)
    assert len(played) / rate == pytest.approx(2, abs=0.1)
    assert np.abs(np.fft.rfft(played, 2 * rate)).argmax() == 2 * 440


def test_a_span_plays_alone(explore):
    samples = noise(5 * 16000)
    folder = data_dir("d", {"r": put("r.wav", encoded(samples))}, {"u1": "r 0 1.5", "u2": "r 2.25 4"})
    assert np.array_equal(explore(check(folder)).samples(1)[0], samples[36000:64000])


@pytest.mark.parametrize("name", ["s.tar", "s.tar.gz"])
def test_a_clip_plays_from_inside_a_shard(explore, name):
    members = {}
    for seed in range(3):
        members |= {f"{seed}.flac": encoded(noise(16000, seed), format="FLAC"), f"{seed}.txt": b"yes"}
    assert np.array_equal(explore(check(shard(name, members.items()))).samples(2)[0], noise(16000, 2))


def test_the_pictures_show_the_level_and_the_pitch(explore):
    client = explore(of_file(put("a.wav", encoded(np.concatenate([tone(6000, 1), tone(2000, 1) // 2])))))
    wave = client.get("rows/0/waveform")
    assert (wave["seconds"], wave["rate"]) == (2, 16000)
    assert [wave["peaks"][0][at] for at in (100, 900)] == pytest.approx(
        [8000 / 32768, 4000 / 32768], abs=1e-3
    )
    image = np.array(Image.open(io.BytesIO(client.raw(client.target("rows/0/spectrogram.png"))[1])))
    pitches = 8000 * (1 - image[:, [100, 900]].argmax(axis=0) / len(image))
    assert list(pitches) == pytest.approx([6000, 2000], abs=60)


def test_what_cannot_be_played_says_why(explore):
    paths = ["gone.wav", put("page.wav", "<html>a secret</html>"), clip("empty.wav", 0), clip("a.wav")]
    client = explore(check(manifest("m.csv", [(path, "yes") for path in paths])))
    assert [bool(client.get(f"rows/{row}/waveform").get("unplayable")) for row in range(4)] == [1, 1, 1, 0]
    status, body, _ = client.raw(client.target("rows/1/audio.wav"))
    assert status == 404
    assert b"secret" not in body


def test_a_command_is_never_run(explore):
    client = explore(read_only(data_dir("d", {"u": "touch ran; cat a.wav |"})))
    assert client.get("rows/0/waveform")["unplayable"]
    assert not os.path.exists("ran")


def test_a_url_is_opened_only_with_consent(explore):
    with socket.create_server(("127.0.0.1", 0)) as server:
        record = {"audio": f"http://127.0.0.1:{server.getsockname()[1]}/a.wav", "text": "yes"}
        client = explore(read_only(jsonl("m.jsonl", [record]), allow_remote=True))
        assert "--allow-remote" in client.get("rows/0/waveform")["unplayable"]
        assert not select.select([server], [], [], 0)[0]
