"""Of the files that lack their last milliseconds, a profile keeps those that its decoder loads."""

import pytest
import soundfile
from builders import check, manifest, put
from short_ends import WITH_A_PAUSE, harmlessly_short

decoders = pytest.importorskip("torchcodec.decoders")

LOADERS = {
    "whisper": lambda path: decoders.AudioDecoder(path).get_all_samples().data[0],
    "nemo-conformer": lambda path: soundfile.read(path)[0],
}


@pytest.mark.parametrize("profile", LOADERS)
def test_only_what_does_not_load_is_converted(profile):
    def loads(path):
        try:
            return len(LOADERS[profile](path)) > len(WITH_A_PAUSE) - 1200
        except RuntimeError:
            return False

    files = harmlessly_short()
    rows = [(put(name, data), "a") for name, data in files.items()]
    rows = check(manifest("m.csv", rows), profile=profile, select="audio", fix=True).utterances
    assert rows.kept.all() and all(map(loads, rows.audio))
    assert list(rows.original_audio.isna()) == list(map(loads, files))
