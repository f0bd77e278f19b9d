"""An mp3 file that is decoded from memory gives what one decoded from its descriptor gives."""

import io
import random

import numpy as np
import pytest
import soundfile
from builders import SAMPLES, check, encoded, errors, manifest, noise, put

from corpuslint.audio.memory_file import MemoryFile
from corpuslint.storage.blob import Blob

SPEECH = soundfile.read(SAMPLES / "ru/clips/ru_00.wav", dtype="int16")[0]
SOUND = encoded(SPEECH, format="MP3")
LEADING_TAG, TRAILING_TAG = b"ID3\x04\0\0\0\0\x01\0" + bytes(128), b"TAG" + bytes(125)
UNDAMAGED = {
    "sound": SOUND,
    "stereo": encoded(np.stack([SPEECH, SPEECH // 2], axis=1), 48000, "MP3"),
    "tiny": encoded(SPEECH[5000:5001], format="MP3"),
    "tag in front": LEADING_TAG + SOUND,
    "tag behind": SOUND + TRAILING_TAG,
}


def from_memory(data):
    # The buffer of a blob goes on after its end, with the bytes of an earlier file.
    return MemoryFile(Blob(memoryview(data + SOUND), len(data), lambda: None))


@pytest.mark.parametrize("name", UNDAMAGED)
def test_the_samples_are_those_of_soundfile(name):
    expected = soundfile.read(io.BytesIO(UNDAMAGED[name]), dtype="float32")[0]
    with from_memory(UNDAMAGED[name]) as file:
        assert file.frames == len(expected)
        np.testing.assert_allclose(file.read(file.frames + 9999, "float32"), expected, atol=1e-6)


def test_what_libsndfile_cannot_open_raises_its_error():
    with pytest.raises(soundfile.LibsndfileError):
        from_memory(b"not audio at all")


def spoiled(chance):
    at, length = chance.randrange(len(SOUND)), chance.choice([1, 30, 700])
    return SOUND[:at] + chance.choice([b"", bytes(length), chance.randbytes(length)]) + SOUND[at + length :]


def assert_alike_after_much_mp3(paths):
    rows = [(path, "a") for path in paths]
    clip = encoded(noise(48000 * 30), 48000, "MP3")
    much = [(put(f"much/{number}.mp3", clip), "a") for number in range((9 << 20) // len(clip) + 1)]
    alone, after = (
        check(manifest(f"{name}.csv", each), name, profile="generic", ignore="corpus", workers=1)
        for name, each in (("alone", rows), ("after", much + rows))
    )
    assert errors(after)[len(much) :] == errors(alone)
    columns = ["rules", "samples", "sample_rate", "channels", "audio_hash", "peak"]
    later = after.utterances[columns][len(much) :].reset_index(drop=True)
    assert later.to_json() == alone.utterances[columns].to_json()
    return errors(alone)


def test_no_verdict_depends_on_how_much_mp3_came_before():
    chance = random.Random(0)
    files = {"cut": SOUND[: len(SOUND) // 2], **UNDAMAGED, "joined": SOUND + SOUND}
    files |= {"junk behind": SOUND + b"junk" * 50, "junk in front": b"junk" * 50 + SOUND}
    files |= {f"spoiled {number}": spoiled(chance) for number in range(60)}
    found = assert_alike_after_much_mp3(put(f"{name}.mp3", data) for name, data in files.items())
    assert found[:2] == [["truncated-audio"], []]


def test_published_files(corpora):
    paths = sorted(path for path in corpora.rglob("*.mp3") if path.stat().st_size < 100_000)[::3]
    assert assert_alike_after_much_mp3(paths).count([]) > 10
