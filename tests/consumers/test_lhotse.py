"""Lhotse imports a clean Kaldi dir, and its validator accepts the ends of the segments."""

import pytest
from builders import check, clip, data_dir, jsonl

lhotse = pytest.importorskip("lhotse")

# Lengths on, just after and just before a whole millisecond, which Lhotse rounds down to.
COUNTS = {f"r{count}": count for count in (32000, 32001, 32008, 32015, 33333)}


def validated(folder):
    recordings, supervisions, _ = lhotse.load_kaldi_data_dir(folder, 16000)
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    return supervisions


@pytest.mark.parametrize("with_reco2dur", [False, True])
def test_mended_ends(with_reco2dur):
    audio = {name: clip(f"{name}.wav", count) for name, count in COUNTS.items()}
    segments = {
        f"{name}-{index}": f"{name} 0.{index}3 {end}"
        for name, count in COUNTS.items()
        for index, end in enumerate((-1, count / 16000 + 0.3, count / 16000 + 0.005, count / 16000))
    }
    reco2dur = {name: round(count / 16000, 2) for name, count in COUNTS.items()} if with_reco2dur else None
    folder = data_dir("d", audio, segments, reco2dur=reco2dur)
    with pytest.raises(AssertionError):
        validated(folder)
    check(folder, fix=True)
    supervisions = validated("out/clean/d")
    assert len(supervisions) == len(segments)
    for each in supervisions:
        assert each.end == pytest.approx(COUNTS[each.recording_id] / 16000, abs=0.002)


def test_spans_of_another_format():
    rows = [
        {"audio_filepath": str(clip(f"{name}.wav", count)), "offset": 0.5, "duration": count / 16000 - 0.5}
        for name, count in COUNTS.items()
    ]
    check(jsonl("m.json", [row | {"text": "a"} for row in rows]), to="kaldi")
    assert len(validated("out/clean/m")) == len(rows)
