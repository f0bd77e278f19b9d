"""Altered copies are found at `--depth listen`, and nothing else is taken for one."""

import itertools
import tracemalloc
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import soxr
from batch_sizes import assert_independent
from builders import SAMPLES, check, data_dir, encoded, errors, jsonl, manifest, message, put
from datasets_built import shard as parquet_shard
from lhotse_records import cut, mixed, padding, recording, saved
from tars import shard as tar_shard
from voices import ALTERATIONS, RATE, as_pcm, mp3, opus, padded, trimmed, voice, wav

import corpuslint
from corpuslint import RunError
from corpuslint.analyses.near_duplicates import FINGERPRINT, LANDMARKS, LOW_RATE, MOST_COMPARED
from corpuslint.analyses.near_duplicates.compare import are_duplicates, compare
from corpuslint.analyses.near_duplicates.jobs import Reducer
from corpuslint.analyses.near_duplicates.probe import Landmarks
from corpuslint.analyses.near_duplicates.rules import ConfirmedPairs
from corpuslint.analyses.near_duplicates.search import Candidates, candidates
from corpuslint.analyses.near_duplicates.step import REDUCING
from corpuslint.engine.needs import NOT_LISTENED
from corpuslint.measure.measurer import Measurer
from corpuslint.probes import Clip

pytestmark = pytest.mark.slow

NEAR = "near-duplicate-audio"
OPTIONS = {"depth": "listen", "profile": "generic", "ignore": ["listening"]}


def listen(inputs, **options):
    return check(inputs, **OPTIONS | options)


def listed(name, files):
    for path, content in files.items():
        put(path, content)
    return manifest(name, [(path, "yes") for path in files])


def pairs(report, rule=NEAR):
    """For each reported row, the row that its finding names. Both are given by their id."""
    rows, findings = report.utterances, report.findings[report.findings.rule == rule]
    ids = dict(zip(rows.manifest + ":" + rows.line.astype(str), rows.id, strict=True))
    return dict(zip(findings.id, findings.found.map(ids), strict=True))


def flagged(report, rule=NEAR):
    return list(report.findings.id[report.findings.rule == rule])


def unchecked(report):
    return {
        each["reason"]: each["utterances"] for each in report.summary["unchecked"] if each["rule"] == NEAR
    }


@pytest.fixture
def opened_again(monkeypatch):
    """How many files each round of confirming opened."""
    counts, answer = [], Measurer.answer

    def counting(self, kind, *arguments, **options):
        answers = answer(self, kind, *arguments, **options)
        counts.extend([answers.opened] * (kind == REDUCING))
        return answers

    monkeypatch.setattr(Measurer, "answer", counting)
    return counts


def test_each_kind_of_copy_is_paired_with_its_original():
    originals = {f"{seed}.wav": wav(voice(seed)) for seed in range(len(ALTERATIONS) + 10)}
    copies = {name: alter(voice(seed)) for seed, (name, alter) in enumerate(ALTERATIONS.items())}
    report = listen(listed("m.csv", originals | copies))
    assert pairs(report) == dict(zip(copies, originals, strict=False))
    assert (report.utterances.kept.all(), unchecked(report)) == (True, {})
    said = report.findings[report.findings.rule == NEAR].set_index("id").message
    assert "comes 0.50 s later here" in said["padded.wav"]
    assert "comes 0.33 s earlier here" in said["trimmed.wav"]
    assert said["vorbis.ogg"] == "Its audio is an altered copy of that at m.csv:4. Keep one of them."


def test_a_leak_drops_the_training_row_and_drop_keeps_one_of_each_group():
    leaked, copied, held = voice(1), voice(2), voice(3)
    train = {"leak.mp3": mp3(leaked), "leak-again.mp3": mp3(leaked), "a.wav": wav(copied)}
    train |= {"exact.wav": wav(copied), "b.wav": wav(padded(copied)), "c.opus": opus(copied)}
    test = {"test.wav": wav(leaked), "held.wav": wav(held)}
    inputs = [
        listed("other.csv", {"other.mp3": mp3(held)}),
        listed("train.csv", train),
        listed("test.csv", test),
    ]
    report = listen(inputs)
    leaks = {"other.mp3": "held.wav", "leak.mp3": "test.wav", "leak-again.mp3": "test.wav"}
    assert pairs(report, "leaked-audio") == leaks
    assert "altered copy of what is held out at test.csv:3" in message(report, "leaked-audio")
    assert pairs(report, "duplicate-audio") == {"exact.wav": "a.wav"}
    assert pairs(report) == {"b.wav": "a.wav", "c.opus": "a.wav"}

    for path in ("other.mp3", *train, *test):
        Path(path).unlink()
    rows = report.rejudge("again", drop=[NEAR]).utterances
    assert list(rows.id[rows.kept]) == ["a.wav", "exact.wav", "test.wav", "held.wav"]


def test_the_copy_that_stays_is_one_that_survives():
    listed("m.csv", {"a.wav": wav(voice(1)), "b.mp3": mp3(voice(1)), "c.opus": opus(voice(1))})
    report = listen(manifest("m.csv", [("a.wav", ""), ("b.mp3", "yes"), ("c.opus", "yes")]), drop=[NEAR])
    assert errors(report) == [["empty-transcript"], [], [NEAR]]


def test_what_was_not_fingerprinted_is_unchecked():
    click = np.zeros(RATE)
    click[RATE // 2] = 0.5
    files = {"a.wav": wav(voice(1)), "click.wav": wav(click), "few.wav": wav(voice(2)[:3])}
    files |= {"brief.wav": wav(voice(3, 0.1)), "silence.wav": wav(np.zeros(RATE)), "broken.wav": b"RIFF"}
    assert unchecked(listen(listed("m.csv", files))) == {
        "the audio is missing or damaged": 1,
        "the audio is too short or too plain to fingerprint": 3,
    }
    assert unchecked(listen("m.csv", depth="decode")) == {NOT_LISTENED: 6}


def test_a_run_may_have_no_fingerprint_at_all():
    inputs = [manifest("train.csv", [("gone.wav", "yes")]), manifest("test.csv", [])]
    assert errors(listen(inputs)) == [["missing-audio"]]


@pytest.mark.parametrize("delay", [-360_000, 360_000])
def test_clips_that_meet_only_after_hours_are_not_laid_out_in_memory(delay):
    assert compare(as_pcm(voice(1)), as_pcm(voice(1)), delay).shared == 0


@pytest.mark.parametrize(("count", "seconds"), [(4, 10), (60, 4)])
def test_a_loud_jingle_makes_no_copy_and_hides_none(count, seconds):
    jingle = 8 * voice(1000, seconds)
    clips = [np.concatenate([jingle, voice(seed, 2)][:: 1 if seed % 4 else -1]) for seed in range(count)]
    files = {"jingle.wav": wav(jingle)} | {f"{seed}.wav": wav(clip) for seed, clip in enumerate(clips)}
    files |= {"copy.mp3": mp3(clips[-1]), "cut.wav": wav(clips[-2][3001:] / 2), "copy.opus": opus(clips[0])}
    assert pairs(listen(listed("m.csv", files))) == {
        "copy.mp3": f"{count - 1}.wav",
        "cut.wav": f"{count - 2}.wav",
        "copy.opus": "0.wav",
    }


def test_a_crowd_of_copies_is_one_group():
    sound = voice(1, 2)
    files = {f"{step}.wav": wav(sound[step * 13 :] * (1 + step / 50)) for step in range(80)}
    assert pairs(listen(listed("m.csv", files))) == dict.fromkeys(list(files)[1:], "0.wav")


def test_spans_match_by_their_own_sound():
    talk = voice(1, 20)
    put("talk.wav", wav(talk))
    put("talk.mp3", mp3(talk))
    put("clip.opus", opus(talk[6 * RATE : 9 * RATE]))
    spans = [("talk.wav", 0), ("talk.wav", 3), ("talk.wav", 5.5), ("talk.wav", 12), ("talk.wav", 13)]
    spans += [("talk.mp3", 3), ("talk.mp3", 16)]
    records = [{"audio_filepath": path, "offset": at, "duration": 3.5, "text": "yes"} for path, at in spans]
    report = listen(
        jsonl("m.json", [*records, {"audio_filepath": "clip.opus", "duration": 3, "text": "yes"}])
    )
    findings = report.findings[report.findings.rule == NEAR]
    assert dict(zip(findings.line, findings.found, strict=True)) == {6: "m.json:2", 8: "m.json:3"}


def test_a_copy_that_is_too_long_to_compare_whole_is_found():
    random, count = np.random.default_rng(0), MOST_COMPARED + 60 * LOW_RATE
    talk = random.normal(0, 0.1, count) * random.random(count // 1000).repeat(1000)
    files = {"a.wav": talk, "b.wav": talk[7 * LOW_RATE :] / 2}
    files = {name: encoded(as_pcm(samples), LOW_RATE) for name, samples in files.items()}
    assert "comes 7.00 s earlier" in message(listen(listed("m.csv", files)), NEAR)


@pytest.mark.parametrize("fix", [False, True])
def test_declared_variants_are_not_reported_within_one_input(fix):
    put("a.wav", wav(voice(1, 5)))
    put("b.wav", wav(voice(1, 5) / 2))
    audio = {"a": "a.wav", "b": "b.wav"}
    audio |= {"slow": "sox a.wav -t wav - speed 0.9 |", "soft": "sox a.wav -t wav - vol 0.5 |"}
    segments = {"a": "a 1 4", "b": "b 1 4", "slow": "slow 1.11 4.44", "soft": "soft 1.01 4"}
    assert flagged(listen(data_dir("train", audio, segments), fix=fix, to="nemo" if fix else None)) == ["b"]


def test_a_declared_mix_is_a_variant_but_can_leak():
    for name in "ab":
        put(f"{name}.wav", wav(voice(ord(name))))
    own, held = cut("own", recording("a.wav")), cut("held", recording("b.wav"))
    train = [
        own,
        mixed("padded", own, (padding(1), {"offset": 3})),
        mixed("leak", held, (padding(1), {"offset": 3})),
    ]
    report = listen([saved("cuts_train.jsonl", train), saved("cuts_test.jsonl", [held])])
    assert (flagged(report), flagged(report, "leaked-audio")) == ([], ["leak"])


def test_copies_are_found_across_stores_and_commands():
    sounds = [voice(seed) for seed in range(4)]
    members = [
        (f"t{n}.{kind}", data) for n in (0, 1) for kind, data in (("wav", wav(sounds[n])), ("txt", "yes"))
    ]
    cells = [{"bytes": data, "path": None} for data in (wav(sounds[2]), mp3(sounds[1]), wav(sounds[3]))]
    put("c.wav", wav(trimmed(sounds[3])))
    inputs = [
        tar_shard("a.tar.gz", members),
        parquet_shard("b.parquet", pa.table({"id": ["p2", "p1", "p3"], "audio": cells, "text": ["yes"] * 3})),
        data_dir("d", {"piped": "cat c.wav | head -c 9999999 |"}),
    ]
    assert flagged(listen(inputs, run_commands=True)) == ["p1", "piped"]


def test_converted_rows_are_judged_by_their_sources():
    train = listed(
        "train.csv", {"a.wav": wav(voice(1), 44100), "b.mp3": mp3(voice(2)), "c.opus": opus(voice(2))}
    )
    report = listen([train, listed("dev.csv", {"d.wav": wav(voice(1))})], profile="deepspeech", fix=True)
    assert report.utterances.original_audio.notna().tolist() == [True, True, True, False]
    assert (pairs(report, "leaked-audio"), pairs(report)) == ({"a.wav": "d.wav"}, {"c.opus": "b.mp3"})


def test_a_rerun_confirms_only_what_is_new(opened_again):
    files = {f"{seed}.wav": wav(voice(seed)) for seed in range(4)} | {"0.mp3": mp3(voice(0))}
    runs = [listen(listed("m.csv", files)) and pairs(listen("m.csv"))]
    runs.append(pairs(listen(listed("m.csv", {"1.mp3": mp3(voice(1))} | files))))
    assert runs == [{"0.mp3": "0.wav"}, {"0.mp3": "0.wav", "1.wav": "1.mp3"}]
    assert opened_again == [2, 2]


def test_no_result_depends_on_batches_workers_or_rounds(monkeypatch, opened_again):
    files = {
        f"{seed}{name}": ALTERATIONS[name](voice(seed)) for name in list(ALTERATIONS)[:3] for seed in range(3)
    }
    inputs = [listed("train.csv", files), listed("test.csv", {"t.wav": wav(voice(2))})]
    whole = listen(inputs, no_cache=True).findings
    assert (whole.rule == NEAR).sum() == 4
    monkeypatch.setattr("corpuslint.analyses.near_duplicates.step._SECONDS_HELD", 20)
    assert_independent(inputs, 2, **OPTIONS, workers=2)
    assert len(opened_again) > 2
    assert corpuslint.load_report("out").findings.equals(whole)


def test_a_file_that_goes_between_the_two_looks_ends_the_run_and_is_not_cached(monkeypatch):
    def vanishing(prints):
        Path("b.mp3").unlink()
        return candidates(prints)

    path = listed("m.csv", {"a.wav": wav(voice(1)), "b.mp3": mp3(voice(1))})
    with monkeypatch.context() as patch:
        patch.setattr("corpuslint.analyses.near_duplicates.step.candidates", vanishing)
        with pytest.raises(RunError, match=r"b\.mp3 has gone during the run"):
            listen(path)
    put("b.mp3", mp3(voice(1)))
    assert flagged(listen(path)) == ["b.mp3"]


def test_a_synthetic_voice_repeats_sounds_but_is_no_copy():
    assert flagged(listen([SAMPLES / "en/train.csv", SAMPLES / "ru/train.csv"])) == []


@pytest.fixture(scope="module")
def fingerprint():
    def of_blocks(blocks, rate, channels=1):
        probe = Landmarks(Clip(rate, channels, None, None))
        for block in blocks:
            probe.add(block.ravel(), None)
        return probe.result().fingerprint

    return of_blocks


@pytest.mark.parametrize(("rate", "channels"), [(1000, 1), (8000, 2), (11025, 3), (16000, 1), (44100, 2)])
def test_a_fingerprint_does_not_depend_on_the_blocks(fingerprint, rate, channels):
    samples = np.tile(as_pcm(soxr.resample(np.tile(voice(1, 9), 5), RATE, rate))[:, None], channels)
    cuts = np.sort([1, 2, 3, *np.random.default_rng(0).choice(np.arange(4, len(samples)), 50, replace=False)])
    assert fingerprint(np.split(samples, cuts), rate, channels) == fingerprint([samples], rate, channels)


def test_a_fingerprint_holds_little_of_a_long_clip(fingerprint):
    block = as_pcm(voice(1, 10))
    tracemalloc.start()
    fingerprint([block] * 720, RATE)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * block.nbytes


def test_the_search_stays_linear_in_a_crowd_and_finds_the_pair_inside():
    random, count = np.random.default_rng(0), 20_000
    prints = np.zeros(count, FINGERPRINT)
    prints["bits"] = random.integers(0, 2**64, (count, LANDMARKS, 4), np.uint64)
    prints["milliseconds"] = 500 * np.arange(LANDMARKS)
    prints["bits"][:, :-1] = prints["bits"][0, :-1]
    prints[15_000] = prints[5000]
    prints["milliseconds"][15_000] += 70
    found = candidates(prints)
    assert len(found.first) <= 2 * count
    assert (5000, 15_000, 70) in zip(*found, strict=True)


def test_a_chain_of_pairs_is_one_group():
    chain = np.random.default_rng(0).permutation(np.arange(1, 1001, dtype=np.uint64))
    links = np.delete(np.arange(999), 499)
    copies = ConfirmedPairs(
        pa.table({"first": chain[links], "second": chain[links + 1], "delay": links * 0.0})
    )
    groups = copies.groups(np.append(chain, np.uint64(5000)))
    assert [len(set(part)) for part in (groups[:500], groups[500:-1], groups)] == [1, 1, 3]
    assert groups[-1] == 0


def test_real_clips_are_no_copies_but_those_published_twice(corpora):
    folders = ["an4", "fsdd", "librispeech-test-other", "kaldi-yesno", "common-voice-6.1/ja", "ljspeech"]
    paths = [
        path
        for name in folders
        for path in sorted((corpora / name).rglob("*"))
        if path.suffix in (".wav", ".flac", ".mp3")
    ]
    found = pairs(listen(manifest("m.csv", [(path, "yes") for path in paths])))
    assert len(found) == 8
    assert all(Path(one).stem == Path(other).stem and "ljspeech" in one for one, other in found.items())


def test_two_readings_by_one_speaker_fail_the_comparison_at_their_best_delay(corpora):
    """The search would not even suggest them, but among millions of clips it will suggest some."""
    paths, reducer = sorted((corpora / "fsdd").rglob("*.wav")), Reducer(lambda: None)
    sounds = {path.stem: np.frombuffer(reducer.work(str(path))[0].sound, "<i2") for path in paths}
    compared = []
    for (name, one), (other_name, other) in itertools.combinations(sounds.items(), 2):
        if name[:-1] == other_name[:-1]:
            lag = np.abs(np.correlate(other / 1.0, one / 1.0, "full")).argmax() - len(one) + 1
            compared.append(compare(one, other, lag / LOW_RATE)._asdict())
    assert len(compared) == 600
    assert not are_duplicates(
        Candidates(*np.arange(1800).reshape(3, -1)), pa.Table.from_pylist(compared)
    ).any()
