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


def test_icefall_gets_one_text_for_each_kept_cut():
    recordings = [lhotse.Recording.from_file(clip(f"{name}.wav", 64000)) for name in "abc"]
    cuts = [each.to_cut() for each in recordings]
    for cut, spans in zip(cuts, [[(0, 4)], [(0, 2), (2, 2)], [(3, 1)]], strict=True):
        cut.supervisions = [
            lhotse.SupervisionSegment(f"{cut.id}-{start}", cut.recording_id, start, length, text="a")
            for start, length in spans
        ]
    lhotse.CutSet.from_cuts(cuts).to_file("cuts.jsonl")

    def batch(path):
        dataset = lhotse.dataset.K2SpeechRecognitionDataset(
            input_strategy=lhotse.dataset.OnTheFlyFeatures(lhotse.Fbank())
        )
        loaded = dataset[lhotse.load_manifest(path).to_eager()]
        return tuple(loaded["inputs"].shape[:2]), sorted(loaded["supervisions"]["num_frames"].tolist())

    assert batch("cuts.jsonl") == ((3, 400), [100, 200, 200, 400])
    check("cuts.jsonl", profile="zipformer")
    assert batch("out/clean/cuts.jsonl") == ((1, 400), [400])
