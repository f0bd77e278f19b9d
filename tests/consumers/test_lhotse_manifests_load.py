"""corpuslint hears what Lhotse loads, and Lhotse loads and validates every clean copy."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from builders import ORACLES, STRICT, check, clip, data_dir, jsonl

lhotse = pytest.importorskip("lhotse")


def loaded_cuts(path):
    cuts = lhotse.load_manifest(path)
    lhotse.validate(cuts, read_data=True)
    return list(cuts)


def assert_holds(cuts, report):
    kept = report.utterances[report.utterances.kept]
    assert [each.load_audio().shape[1] for each in cuts] == list(kept.samples)
    said = [sorted(each.supervisions, key=lambda one: one.start) for each in cuts]
    assert [" ".join(one.text for one in each) for each in said] == list(kept.transcript)


def spoken_cut(name, count=24000, **options):
    made = lhotse.Recording.from_file(clip(f"{name}.flac", count, **options)).to_cut()
    made.supervisions = [lhotse.SupervisionSegment(name, name, 0, made.duration, made.channel, f"Say {name}")]
    return made


@pytest.mark.parametrize("fixes", [{}, {"unsafe_fixes": True, "normalize": "upper"}])
@pytest.mark.parametrize("name", ["lhotse_cuts", "lhotse_cuts_mixed"])
def test_cuts(name, fixes):
    shutil.copytree(ORACLES / "stores" / name, name)
    report = check(name, profile=STRICT, **fixes)
    assert_holds(loaded_cuts(f"out/clean/{name}/cuts.jsonl.gz"), report)


@pytest.mark.parametrize("fixes", [{}, {"unsafe_fixes": True, "normalize": "upper"}])
def test_recordings_with_supervisions(fixes):
    shutil.copytree(ORACLES / "stores/lhotse_manifests", "m")
    report = check("m", profile=STRICT, **fixes)
    recordings, supervisions = (
        lhotse.load_manifest(f"out/clean/m/demo_{kind}_train.jsonl.gz")
        for kind in ("recordings", "supervisions")
    )
    lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
    assert_holds(list(lhotse.CutSet.from_manifests(recordings, supervisions)), report)


@pytest.mark.parametrize("fixes", [{}, {"fix": True, "profile": STRICT, "sample_rate": 8000}])
def test_lengths_and_levels_are_those_that_lhotse_loads(fixes):
    a, b, two = spoken_cut("a", 24001), spoken_cut("b", 17777), spoken_cut("two", channels=2)
    hiss = spoken_cut("hiss", 160000).drop_supervisions().truncate(offset=3.3, duration=1.0)
    window = a.truncate(offset=0.123, duration=1.01).drop_supervisions().fill_supervision()
    window.supervisions[0].text = "Part"
    made = [
        a.perturb_speed(0.9), a.perturb_speed(1.1), window, window.perturb_speed(1.1), a.perturb_volume(0.5),
        a.resample(22050), a.pad(2.0, direction="both"), a.append(b), a.mix(hiss, 0.2, snr=3),
        a.perturb_speed(0.9).mix(hiss, snr=10).pad(3.0), two, two.pad(2.0), two.mix(hiss, snr=5),
        two.to_mono()[1],
    ]  # fmt: skip
    made = [each.with_id(f"c{index}") for index, each in enumerate(made)]
    lhotse.CutSet.from_cuts(made).to_file("cuts.jsonl.gz")
    report = check("cuts.jsonl.gz", select=["audio", "manifest"], **fixes)
    assert report.utterances.kept.all()
    cuts = loaded_cuts("out/clean/cuts.jsonl.gz")
    assert_holds(cuts, report)
    levels = [10 * np.log10(np.square(each.load_audio()).mean()) for each in cuts]
    assert list(report.utterances.rms_db) == pytest.approx(levels, abs=1)  # resampling dulls the noise


def test_wrong_declarations_are_mended():
    made = spoken_cut("a")
    made.recording.num_samples, made.recording.duration, made.duration = 48000, 3.0, 3.0
    lhotse.CutSet.from_cuts([made]).to_file("cuts.json")
    with pytest.raises(Exception, match="samples"):
        loaded_cuts("cuts.json")
    report = check("cuts.json")
    assert_holds(loaded_cuts("out/clean/cuts.json"), report)


def test_other_forms_convert():
    clip("a.wav"), clip("b.flac", channels=2), clip("talk.wav", 48001)
    rows = [{"audio_filepath": name, "text": "yes", "duration": 1.0} for name in ("a.wav", "b.flac")]
    jsonl("m.json", [*rows, {"audio_filepath": "talk.wav", "text": "no", "offset": 1.2345, "duration": 1.5}])
    data_dir("d", {"a": "sox a.wav -t wav - speed 0.9 |", "b": "talk.wav"}, {"u": "a 0.1 0.9", "v": "b 1 -1"})
    for given, copy in (("m.json", "m"), ("d", "d")):
        report = check(given, to="lhotse")
        assert report.utterances.kept.all()
        assert_holds(loaded_cuts(f"out/clean/{copy}.jsonl.gz"), report)


@pytest.mark.parametrize("fixes", [{}, {"unsafe_fixes": True, "normalize": "upper"}])
def test_shar(fixes):
    report = check(shutil.copytree(ORACLES / "stores/lhotse_shar/shar", "shar"), profile=STRICT, **fixes)
    assert_holds(list(lhotse.CutSet.from_shar(in_dir="out/clean/shar")), report)


@pytest.mark.parametrize("shard_size", [2, None])
def test_shar_with_other_fields(shard_size):
    made = [spoken_cut(name, rate=32000 if name == "fast" else 16000) for name in ("a", "b.1", "c", "fast")]
    made += [spoken_cut("two", channels=2).to_mono()[1], made[0].perturb_speed(1.1)]
    made[0].supervisions[0].text = ""
    for at, each in enumerate(made):
        made[at] = each.attach_tensor("vector", np.full(3, at, np.float32))
        made[at].mood = f"mood {at}"
    Path("shar").mkdir()
    lhotse.CutSet.from_cuts(made).to_shar(
        "shar", {"recording": "flac", "vector": "numpy", "mood": "jsonl"}, shard_size
    )
    report = check("shar", profile=STRICT, fix=True)
    cuts = list(lhotse.CutSet.from_shar(in_dir="out/clean/shar"))
    assert_holds(cuts, report)
    assert [(each.mood, each.load_vector()[0]) for each in cuts] == [(f"mood {at}", at) for at in range(1, 6)]
    assert {each.sampling_rate for each in cuts} == {16000}


def test_converted_cuts_lose_their_features_in_every_file():
    made = [spoken_cut("a"), spoken_cut("fast", rate=32000)]
    with lhotse.NumpyFilesWriter("features") as storage:
        extractors = (lhotse.Fbank(lhotse.FbankConfig(sampling_rate=each.sampling_rate)) for each in made)
        cuts = lhotse.CutSet.from_cuts(
            map(lhotse.MonoCut.compute_and_store_features, made, extractors, [storage] * 2)
        )
    cuts.to_file("cuts.jsonl")
    Path("shar").mkdir()
    cuts.to_shar("shar", {"recording": "wav", "features": "numpy"})
    check(["shar", "cuts.jsonl"], profile=STRICT, fix=True)
    for a, fast in (lhotse.CutSet.from_shar(in_dir="out/clean/shar"), loaded_cuts("out/clean/cuts.jsonl")):
        assert np.array_equal(a.load_features(), cuts[0].load_features()) and not fast.has_features
