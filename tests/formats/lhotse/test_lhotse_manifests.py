"""Lhotse's cuts, and its recordings with supervisions. The real Lhotse is in tests/consumers."""

import gzip
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from builders import (
    ORACLES,
    STRICT,
    about_files,
    check,
    cli,
    clip,
    encoded,
    errors,
    everything_in,
    jsonl,
    manifest,
    message,
    noise,
    put,
    read_csv,
    read_only,
    rules_by_row,
)
from lhotse_records import RULES, cut, loaded, mixed, padding, recording, saved, supervision

from corpuslint import UsageError

pytestmark = pytest.mark.slow


def hash_of(samples):
    """As a plain file in a CSV gives it."""
    put("plain.wav", encoded(samples))
    return check(manifest("plain.csv", [("plain.wav", "yes")]), "plain").utterances.audio_hash[0]


def pair(folder=".", split="train"):
    recordings = [recording(f"{split}{index}.wav") for index in range(2)]
    return (
        saved(f"{folder}/x_recordings_{split}.jsonl.gz", recordings),
        saved(
            f"{folder}/x_supervisions_{split}.jsonl.gz",
            [supervision(f"s-{each['id']}", each, f"yes {each['id']}") for each in recordings],
        ),
    )


@pytest.mark.parametrize("name", ["lhotse_manifests", "lhotse_cuts", "lhotse_cuts_mixed"])
def test_what_lhotse_wrote(name):
    truth = read_csv(ORACLES / "stores" / name / "truth.csv")
    shutil.copytree(ORACLES / "stores" / name, name, ignore=shutil.ignore_patterns("truth.csv"))
    before = everything_in(name)
    options = {"profile": STRICT, "ignore": ["wrong-channel-count", "silent-audio"]}
    report = check(name, **options)
    rows = report.utterances
    assert list(rows.id) == [row["id"] for row in truth]
    assert list(rows.transcript) == [row["text"] for row in truth]
    assert errors(report) == [[RULES[row["faulty"]]] if row["faulty"] else [] for row in truth]
    for row, samples in zip(truth, rows.samples, strict=True):
        assert row["faulty"] == "truncated_audio" or samples == int(row["samples"])
    again = check(f"out/clean/{name}", "again", **options).utterances
    assert again.kept.all() and list(again.audio_hash) == list(rows.audio_hash[rows.kept])
    assert everything_in(name) == before


def test_spans_and_channels_hear_what_plain_files_do():
    both = noise(32000, 1, channels=2)
    two = recording(put("two.flac", encoded(both, format="FLAC")))
    files = [recording(put(f"{side}.wav", encoded(both[:, side]))) for side in (0, 1)]
    apart = two | {"sources": [files[side]["sources"][0] | {"channels": [side]} for side in (0, 1)]}
    cuts = [
        cut("span", files[0], start=0.25, duration=1.0),
        cut("right", two, channel=1),
        cut("right-file", apart, channel=1),
        cut("both", two, channel=[0, 1]),
        cut("both-files", apart, channel=[0, 1]),
    ]
    rows = check(saved("cuts.jsonl", cuts)).utterances
    expected = [both[4000:20000, 0], both[:, 1], both[:, 1], both, both]
    assert list(rows.audio_hash) == list(map(hash_of, expected))
    assert list(rows.samples) == list(map(len, expected))


def test_a_mix_is_measured_as_the_sum_of_its_tracks():
    a, b = (soundfile.read(clip(name), dtype="int16")[0] for name in ("a.wav", "b.wav"))
    first, second = cut("a", recording("a.wav"), "one"), cut("b", recording("b.wav"), "two")
    cuts = [
        mixed("padded", padding(0.5), (first, {"offset": 0.5})),
        mixed("appended", (second, {"offset": 1.0}), first),
        mixed("overlaid", first, second),
        mixed("muted", first, (second, {"mute": True})),
    ]
    rows = check(saved("cuts.jsonl", cuts)).utterances
    expected = [np.concatenate([np.zeros(8000, np.int16), a]), np.concatenate([a, b]), a + b, a]
    assert list(rows.audio_hash) == list(map(hash_of, expected))
    assert list(rows.transcript) == ["one", "one two", "one two", "one"]


def test_a_mix_depends_on_each_of_its_files():
    hiss = cut("n", recording("hiss.wav"), supervisions=[])
    cuts = saved("cuts.jsonl", [mixed("m", cut("a", recording("a.wav")), (hiss, {"snr": 10}))])
    assert errors(check(cuts)) == [[]]
    put("hiss.wav", Path("hiss.wav").read_bytes()[:9000])
    assert errors(check(cuts)) == [["truncated-audio"]]
    os.remove("hiss.wav")
    report = check(cuts)
    assert errors(report) == [["missing-audio"]] and "hiss.wav" in message(report, "missing-audio")


def test_what_cannot_be_known_is_kept_as_unchecked():
    reverb = [{"name": "ReverbWithImpulseResponse", "kwargs": {}}]
    url = f"local://{Path.cwd()}/b.wav"  # fsspec's way to the disk
    far = recording("b.wav", sources=[{"type": "url", "channels": [0], "source": url}])
    features_only = {key: value for key, value in cut("f", recording("a.wav")).items() if key != "recording"}
    cuts = [
        cut("r", recording("a.wav", transforms=reverb)),
        features_only,
        cut("u", far),
        mixed("m", cut("a", recording("a.wav")), cut("u", far)),
        mixed("huge", cut("a", recording("a.wav")), padding(1e6)),
    ]
    report = check(saved("cuts.jsonl", cuts), select=["audio"])
    assert rules_by_row(report) == [["unchecked-audio"]] * len(cuts) and report.utterances.kept.all()
    assert "ReverbWithImpulseResponse" in message(report, "unchecked-audio")
    assert report.utterances.samples.isna().all()
    allowed = check("cuts.jsonl", allow_remote=True).utterances
    assert list(allowed.samples.notna()) == [False, False, True, True, False]


def test_commands_are_interpreted_and_never_run_unasked():
    def by(command):
        return recording("a.flac", sources=[{"type": "command", "channels": [0], "source": command}])

    cuts = [cut("known", by("flac -cds a.flac")), cut("shell", by("touch ran; cat b.wav"))]
    clip("b.wav")
    report = check(saved("cuts.jsonl", cuts))
    assert rules_by_row(report) == [[], ["unchecked-audio"]] and not Path("ran").exists()
    assert report.utterances.samples[0] == 16000
    sources = [each["recording"]["sources"][0]["source"] for each in loaded("out/clean/cuts.jsonl")]
    assert sources == [f"flac -cds {Path.cwd()}/a.flac", "touch ran; cat b.wav"]
    assert list(check("cuts.jsonl", run_commands=True).utterances.samples) == [16000, 16000]


def test_a_bad_record_costs_only_its_row():
    sound = recording("a.wav")
    cases = [
        (cut("fine", sound), []),
        (cut("point", recording("c.wav", sampling_rate=16000.0, num_samples=16000.0)), []),
        (cut("backwards", sound, duration=-1), ["invalid-segment"]),
        (cut("late", sound, start=5, duration=0.5), ["invalid-segment"]),
        (cut("channel", sound, channel=3), ["invalid-segment"]),
        (cut("beyond", sound, supervisions=[supervision("s", sound, duration=3)]), ["invalid-segment"]),
        (cut("typed", sound, start="soon"), ["malformed-row"]),
        (cut("number", sound, text=7), ["malformed-row"]),
        (cut("nan", sound, start=float("nan")), ["malformed-row"]),
        (cut("fine", recording("b.wav")), ["duplicate-id"]),
        (mixed("rates", cut("a", sound), padding(1, 8000)), ["malformed-row"]),
        (mixed("nothing"), ["malformed-row"]),
        ([1], ["malformed-row"]),
    ]
    report = check(saved("cuts.jsonl", [record for record, _ in cases]))
    assert errors(report) == [expected for _, expected in cases]
    assert [each["id"] for each in loaded("out/clean/cuts.jsonl")] == ["fine", "point"]


def test_the_copy_keeps_every_other_field_and_finds_its_files_from_anywhere():
    features = {"type": "fbank", "storage_type": "lilcom_chunky", "storage_path": "data/feats.lca"}
    put("data/feats.lca", "")
    cuts = [
        cut("a", recording("a.wav"), custom={"é": [1, None]}),
        cut("b", recording("b.wav"), features=features),
    ]
    check(saved("data/manifests/cuts.jsonl.gz", cuts))
    for each in cuts:
        each["recording"]["sources"][0]["source"] = str(Path.cwd() / f"{each['id']}.wav")
    features["storage_path"] = str(Path.cwd() / "data/feats.lca")
    assert loaded("out/clean/cuts.jsonl.gz") == cuts


def test_the_copy_of_a_manifest_behind_a_url_has_url_sources():
    url = f"local://{saved('cuts.jsonl', [cut('a', recording('a.wav'))]).resolve()}"
    assert errors(check(url, depth="header")) == [[]]
    (source,) = loaded("out/clean/cuts.jsonl")[0]["recording"]["sources"]
    assert (source["type"], source["source"]) == ("url", f"local://{Path.cwd()}/a.wav")


def test_paths_start_at_the_recipe_from_any_working_directory(monkeypatch):
    saved("data/manifests/cuts.jsonl", [cut("a", recording("download/a.wav"))])
    cuts = Path("data/manifests/cuts.jsonl").resolve()
    monkeypatch.chdir("download")
    assert errors(check(cuts)) == [[]]


def test_a_fix_gives_each_supervision_its_own_words():
    talk = recording(clip("a.wav", 48000))
    texts = ["Good  Morning,", "- Well -", "ALL of you!"]
    said = [supervision(f"s{at}", talk, text, start=at, duration=1) for at, text in enumerate(texts)]
    check(
        saved("cuts.jsonl", [cut("c", talk, supervisions=said[::-1])]),
        fix=True,
        normalize="lower,punctuation",
    )
    (copy,) = loaded("out/clean/cuts.jsonl")
    assert [each["text"] for each in copy["supervisions"]] == ["all of you", "well", "good morning"]


def test_a_fix_converts_recordings_and_mixes():
    fast = recording(clip("fast.wav", 64000, rate=32000))
    cuts = [
        cut("span", fast, start=0.5, duration=1.0),
        mixed("padded", padding(0.5, 32000), (cut("p", fast), {"offset": 0.5})),
        cut("stereo", recording(clip("two.wav", channels=2)), channel=[0, 1]),
    ]
    assert check(saved("cuts.jsonl", cuts), profile=STRICT, fix=True).utterances.kept.all()
    again = check("out/clean/cuts.jsonl", "again", profile=STRICT)
    assert errors(again) == [[]] * 3 and list(again.utterances.samples) == [16000, 40000, 16000]
    assert loaded("out/clean/cuts.jsonl")[1]["supervisions"][0]["start"] == 0.5


def test_wrong_declarations_are_reported_and_the_copy_has_the_truth():
    wrong = recording("a.wav", num_samples=48000, duration=3.0)
    late = recording("b.wav")
    cuts = [cut("a", wrong), cut("b", late, supervisions=[supervision("s", late, start=0.2, duration=0.9)])]
    assert rules_by_row(check(saved("cuts.jsonl", cuts))) == [["wrong-declared-value"], ["invalid-segment"]]
    assert rules_by_row(check("out/clean/cuts.jsonl", "again")) == [[], []]


@pytest.mark.parametrize("named", [[0], [1], [0, 1], [1, 0]])
def test_either_file_of_a_pair_stands_for_both(named):
    both = pair()
    pair(split="dev")
    assert list(check([both[at] for at in named]).utterances.id) == ["s-train0", "s-train1"]
    assert sorted(os.listdir("out/clean")) == [each.name for each in both]


def test_a_pair_of_any_names_in_two_folders():
    both = [
        shutil.move(old, put(new, ""))
        for old, new in zip(pair(), ("a/r.jsonl.gz", "b/s.jsonl.gz"), strict=True)
    ]
    assert check(both).utterances.kept.all()
    assert len(check("out/clean/s.jsonl.gz", "again").utterances) == 2
    for alone in both:
        with pytest.raises(UsageError, match="Name both files"):
            check(alone)


def test_a_pair_that_disagrees():
    a, b = recording("a.wav"), recording("b.wav")
    saved("recordings.jsonl", [a, b, a])
    report = check(saved("supervisions.jsonl", [supervision("s", a), supervision("t", a | {"id": "gone"})]))
    assert errors(report) == [[], ["missing-audio"]]
    assert sorted(about_files(report)) == [("duplicate-id", "error"), ("unlisted-audio", "warning")]
    assert [each["id"] for each in loaded("out/clean/recordings.jsonl")] == ["a"]


def test_supervisions_never_take_the_recordings_of_another_split():
    pair("m"), os.remove(pair("m", "dev")[0])
    with pytest.raises(UsageError, match=r"x_supervisions_dev.*no manifest of their recordings"):
        check("m")


def test_splits_that_share_their_recordings():
    a, b = recording("a.wav"), recording("b.wav")
    saved("m/recordings.jsonl", [a, b])
    saved("m/supervisions_train.jsonl", [supervision("s", a, "one")])
    saved("m/supervisions_dev.jsonl", [supervision("t", b, "two")])
    assert check("m").findings.empty
    assert list(check("out/clean/m", "again").utterances.id) == ["t", "s"]


def test_a_folder_stands_for_its_cuts_and_for_the_pairs_without_any():
    pair("m"), pair("m", "dev")
    saved("m/x_cuts_train.jsonl.gz", [cut("c", recording("dev0.wav"))])
    saved("m/musan_cuts.jsonl.gz", [cut("n", recording("hiss.wav"), supervisions=[])])
    put("m/._x_cuts_train.jsonl.gz", b"\0\5\x16\7")
    result = cli("check", "m", "--no-html")
    assert "leaked-audio" in result.stdout and "musan_cuts.jsonl.gz" in result.stdout
    assert list(check("m").utterances.id) == ["c", "s-dev0", "s-dev1"]


@pytest.mark.parametrize(
    ("name", "encode"),
    [
        ("cuts.json", lambda cuts: json.dumps(cuts, indent=2).encode()),
        ("cuts.json.gz", lambda cuts: gzip.compress(json.dumps(cuts).encode())),
        ("cuts.JSONL", lambda cuts: "\r\n\r\n".join(map(json.dumps, cuts)).encode("utf-8-sig")),
        (
            "cuts.jsonl",
            lambda cuts: "\n".join(json.dumps(each, separators=",:") for each in cuts).encode("utf-16"),
        ),
    ],
)
def test_other_ways_to_save_cuts(name, encode):
    cuts = [
        cut(each, recording(f"{each}.wav"), text) for each, text in zip("abc", ("é", "", "no"), strict=True)
    ]
    assert errors(check(put(name, encode(cuts)))) == [[], ["empty-transcript"], []]
    again = check(f"out/clean/{name}", "again")
    assert list(again.utterances.transcript) == ["é", "no"] and not about_files(again)


def test_a_cut_gzip_file_gives_the_records_before_the_cut():
    sound = recording("a.wav")
    whole = saved("cuts.jsonl.gz", [cut(f"c{index}", sound) for index in range(400)]).read_bytes()
    report = read_only(put("cuts.jsonl.gz", whole[: len(whole) // 2]))
    assert ("damaged-shard", "error") in about_files(report)
    assert 100 < len(loaded("out/clean/cuts.jsonl.gz")) < 300


def test_deep_nesting_is_refused():
    line = json.dumps(cut("a", recording("a.wav"), custom="DEEP")).replace('"DEEP"', "[" * 9999 + "]" * 9999)
    with pytest.raises(UsageError, match="nested over 64"):
        check(put("cuts.jsonl", line))


def test_lines_with_an_audio_key_stay_plain_json_lines():
    record = supervision("s", recording("a.wav"), audio="a.wav")
    assert (
        check(jsonl("supervisions.jsonl", [record])).summary["by_input"]["supervisions.jsonl"]["format"]
        == "jsonl"
    )


def test_any_form_converts_to_cuts():
    clip("x/a.wav"), clip("y/a.flac", channels=2), clip("talk.wav", 48000)
    rows = [
        {"audio_filepath": "x/a.wav", "text": "one", "duration": 1.0, "speaker": "ann"},
        {"audio_filepath": "y/a.flac", "text": "two", "duration": 1.0},
        {"audio_filepath": "talk.wav", "text": "three", "duration": 1.0, "offset": 1.5},
    ]
    first = check(jsonl("m.json", rows), to="lhotse").utterances
    again = check("out/clean/m.jsonl.gz", "again").utterances
    assert list(again.id) == ["a", "a-2", "talk"]
    for column in ("transcript", "speaker", "samples", "audio_hash"):
        assert again[column].equals(first[column])
    assert read_only("m.json", to="lhotse").summary["by_input"]["m.json"]["clean"] is None


@pytest.mark.parametrize("made_by", ["mixing", "a transform"])
def test_audio_that_is_made_becomes_a_clip_in_other_formats(made_by):
    slower = {
        "num_samples": 20000,
        "duration": 1.25,
        "transforms": [{"name": "Speed", "kwargs": {"factor": 0.8}}],
    }
    made = {
        "mixing": mixed("m", cut("a", recording("a.wav")), padding(1.25)),
        "a transform": cut("a", recording("a.wav", **slower)),
    }
    stereo = cut("two", recording(clip("two.wav", channels=2)), channel=[0, 1])
    cuts = saved("cuts.jsonl", [made[made_by], stereo])
    with pytest.raises(UsageError, match="--fix"):
        check(cuts, to="nemo")
    check(cuts, to="nemo", fix=True)
    rows = check("out/clean/cuts.jsonl", "again", depth="header").utterances
    assert (list(rows.samples), list(rows.channels)) == ([20000, 16000], [1, 2])
