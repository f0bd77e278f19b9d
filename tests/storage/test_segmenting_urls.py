"""`segment` on recordings behind URLs."""

from pathlib import Path

import pytest
from builders import check, clip, put
from toy_talks import segment, talk

pytestmark = pytest.mark.slow


def test_urls_stay_where_they_are_unless_they_hold_a_secret(site):
    spoken = talk(0, 20)
    signed = f"{site.url}/{spoken.save('talk.wav')}?token=hunter2"
    put("m.csv", f"path,text\n{site.url}/{clip('a.wav')},yes\n{signed},{spoken.text}\n")
    result = segment("m.csv", allow_remote=True)
    first, *others = result.segments.path
    assert first == f"{site.url}/a.wav"
    assert others and all(path.startswith("audio/") for path in others)
    assert not [path for path in Path("cut").rglob("*") if path.is_file() and b"hunter2" in path.read_bytes()]
    assert result.summary["next"] == "corpuslint check cut/segments.csv --allow-remote"
    assert set(check(result.path, allow_remote=True).utterances.audio_checked) == {"decoded"}
