"""The real NeMo loads a clean copy of unusual files whole."""

import os

import pytest
from builders import check, jsonl, put
from odd_audio import seconds_of, sound_files

parser = pytest.importorskip("nemo.collections.common.parts.preprocessing.manifest")
segment = pytest.importorskip("nemo.collections.asr.parts.preprocessing.segment")


@pytest.mark.parametrize("fix", [False, True])
def test_every_kept_file_loads_whole(fix):
    files = sound_files()
    rows = [
        {"audio_filepath": str(put(name, data)), "duration": seconds_of(name), "text": "a", "name": name}
        for name, data in files.items()
    ]
    kept = check(jsonl("m.json", rows), profile="nemo-conformer", ignore="corpus", fix=fix).utterances.kept
    names = [name for name, is_kept in zip(files, kept, strict=True) if is_kept]
    assert "plain.mp3" in names
    assert (names == list(files)) == fix
    for name, item in zip(names, parser.item_iter(os.path.abspath("out/clean/m.json")), strict=True):
        loaded = segment.AudioSegment.from_file(item["audio_file"], 16000, duration=item["duration"])
        assert loaded.duration > seconds_of(name) - 0.1, name
        assert loaded.samples.ndim == 1
