"""Lhotse's importer, which reads `clips/` + `path` as the others do, loads a clean Common Voice release."""

import pytest
from builders import STRICT, check, clip, put

recipes = pytest.importorskip("lhotse.recipes")

COLUMNS = ["client_id", "path", "sentence", "up_votes", "age", "gender", "accents", "variant"]


@pytest.mark.parametrize("separator", ["\t", ";"])
def test_kept_and_converted_clips_are_imported(separator):
    clip("cv/xx/clips/a.wav", 8000), clip("cv/xx/clips/b.flac", 48000, rate=48000)
    rows = [
        COLUMNS,
        *(["s", name, name[0], "2", "", "", "", ""] for name in ("a.wav", "absent.wav", "b.flac")),
    ]
    put("cv/xx/train.tsv", "".join(separator.join(row) + "\n" for row in rows))
    check("cv/xx", profile=STRICT, fix=True)
    imported = recipes.prepare_commonvoice("out", "manifests", languages=["clean"], splits=["train"])
    recordings, supervisions = (imported["clean"]["train"][kind] for kind in ("recordings", "supervisions"))
    by_id = {each.id: each for each in recordings}  # a lazy set cannot be asked for an id
    heard = {each.text: by_id[each.recording_id].load_audio().shape for each in supervisions}
    assert heard == {"a": (1, 8000), "b": (1, 16000)}
