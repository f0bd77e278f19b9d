"""A profile keeps just the unusual files that its trainer's own decoder loads whole."""

import os
import warnings

import datasets
import librosa
import numpy as np
import pytest
from builders import check, clip, encoded, jsonl, put
from odd_audio import SIGNAL, seconds_of, sound_files


def by_datasets(path):
    return datasets.Audio(16000).decode_example({"path": path, "bytes": None})["array"]


def by_librosa(path):
    with warnings.catch_warnings(action="ignore"):
        return librosa.load(path, sr=16000)[0]


def loads_whole(decoder, path, name):
    try:
        samples = decoder(path)
    except Exception:
        return False
    return len(samples) / 16000 > seconds_of(name) - 0.1 and 0.5 < samples.std() * 32768 / SIGNAL.std() < 2


def listed(names):
    return jsonl("m.jsonl", [{"audio": os.path.abspath(name), "text": "a"} for name in names])


# librosa's fallback is the program ffmpeg, which forgives a tag at the end.
@pytest.mark.parametrize(
    ("profile", "decoder", "needlessly"),
    [("whisper", by_datasets, set()), ("qwen3-asr", by_librosa, {"ape-plain.wv", "id3v1-plain.wv"})],
)
def test_the_verdicts_are_the_decoders_and_a_fix_saves_every_file(profile, decoder, needlessly):
    files = sound_files() | {
        "big-endian.wav": encoded(SIGNAL, endian="BIG"),
        "a.htk": encoded(SIGNAL, format="HTK"),
    }
    path = listed(put(name, data) for name, data in files.items())
    kept = check(path, profile=profile, ignore="corpus").utterances.kept
    loading = {name for name in files if loads_whole(decoder, name, name)}
    assert {name for name, is_kept in zip(files, kept, strict=True) if is_kept} == loading - needlessly
    assert len(loading) < len(files)
    fixed = check(path, profile=profile, ignore="corpus", fix=True).utterances
    assert fixed.kept.all()
    assert all(loads_whole(decoder, path, name) for name, path in zip(files, fixed.audio, strict=True))


@pytest.mark.parametrize("profile", ["whisper", "wav2vec2"])
def test_datasets_resamples_and_mixes_what_is_kept(profile):
    shapes = [(8000, 1), (22050, 2), (44100, 1), (48000, 2)]
    paths = [clip(f"{rate}.wav", rate + 77, rate=rate, channels=channels) for rate, channels in shapes]
    rows = check(listed(paths), profile=profile, to="huggingface").utterances
    assert rows.kept.all()
    dataset = datasets.load_dataset("out/clean/m", split="train", cache_dir="cache")
    arrays = [row["audio"]["array"] for row in dataset.cast_column("audio", datasets.Audio(16000))]
    assert [each.shape for each in arrays] == [
        (pytest.approx(16000 * seconds, abs=1),) for seconds in rows.duration
    ]
    if profile == "wav2vec2":
        assert list(rows.frames) == [1 + (len(each) - 400) // 320 for each in map(np.asarray, arrays)]


def test_without_a_profile_a_copy_for_datasets_has_only_what_it_loads():
    names = ["plain.flac", "ape-plain.flac", "twice.mp3"]
    path = listed(put(name, sound_files()[name]) for name in names)
    assert check(path, "own").utterances.kept.all()
    for fix in (False, True):
        assert list(check(path, f"{fix}", to="huggingface", fix=fix).utterances.kept) == [True, fix, fix]
        dataset = datasets.load_dataset(f"{fix}/clean/m", split="train", cache_dir=f"cache-{fix}")
        assert [round(len(row["audio"]["array"]) / 16000) for row in dataset] == [3, 3, 6][: 3 if fix else 1]
