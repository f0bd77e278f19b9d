"""Corpora without a manifest: the LibriSpeech tree, and clips beside their text files."""

import os
import shutil
from pathlib import Path

import pytest
import soundfile
from builders import (
    ORACLES,
    STRICT,
    about_files,
    check,
    clip,
    errors,
    everything_in,
    put,
    read_csv,
    read_only,
)
from lhotse_records import RULES

from corpuslint import UsageError

pytestmark = pytest.mark.slow


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in everything_in(folder))


def chapter(folder, texts, **options):
    stem = "-".join(Path(folder).parts[-2:])
    for index in range(len(texts)):
        clip(f"{folder}/{stem}-{index}.flac", **options)
    return put(
        f"{folder}/{stem}.trans.txt", "".join(f"{stem}-{at} {text}\n" for at, text in enumerate(texts))
    )


def beside(audio, text, ending=".txt", **options):
    return put(clip(audio, **options).with_suffix(ending), text)


@pytest.mark.parametrize("name", ["librispeech", "sidecar"])
def test_the_true_verdicts_and_a_copy_of_the_same_kind(name):
    truth = read_csv(ORACLES / "stores" / name / "truth.csv")
    shutil.copytree(ORACLES / "stores" / name, name, ignore=shutil.ignore_patterns("truth.csv"))
    before = everything_in(name)
    report = check(name, profile=STRICT)
    rows = report.utterances
    assert list(rows.id) == [row["id"] for row in truth]
    assert list(rows.transcript) == [row["text"] for row in truth]
    assert errors(report) == [[RULES[row["faulty"]]] if row["faulty"] else [] for row in truth]
    assert list(rows.samples[rows.kept]) == [int(row["samples"]) for row in truth if not row["faulty"]]
    assert rows.speaker.nunique() == 2
    again = check(f"out/clean/{name}", "again", profile=STRICT).utterances
    assert again.kept.all() and list(again.audio_hash) == list(rows.audio_hash[rows.kept])
    assert not any(map(os.path.samefile, again.audio, rows.audio[rows.kept]))
    check(name, profile=STRICT, unsafe_fixes=True, normalize="upper")
    fixed = check(f"out/clean/{name}", "again", profile=STRICT).utterances
    assert list(fixed.transcript[fixed.kept]) == [
        row["text"].upper() for row in truth if row["faulty"] in ("", "sample_rate_8000")
    ]
    assert everything_in(name) == before


def test_each_split_of_librispeech_is_an_input_with_its_role():
    chapter("LS/train-clean-100/1/2", ["ONE", "TWO"])
    chapter("LS/dev-clean/3/4", ["THREE"])
    shutil.copy("LS/dev-clean/3/4/3-4-0.flac", "LS/train-clean-100/1/2/1-2-0.flac")
    put("LS/SPEAKERS.TXT", "1 | F")
    report = check("LS")
    assert list(report.utterances.split) == ["dev-clean", "train-clean-100", "train-clean-100"]
    assert errors(report) == [[], ["leaked-audio"], []]
    assert names_in("out/clean/LS") == [
        "SPEAKERS.TXT",
        "dev-clean/3/4/3-4-0.flac",
        "dev-clean/3/4/3-4.trans.txt",
        "train-clean-100/1/2/1-2-1.flac",
        "train-clean-100/1/2/1-2.trans.txt",
    ]
    assert Path("out/clean/LS/train-clean-100/1/2/1-2.trans.txt").read_text() == "1-2-1 TWO\n"
    for inner in ("LS/dev-clean/", "LS/dev-clean/3/4"):
        assert list(read_only(inner).utterances.id) == ["3-4-0"]
        assert os.listdir("out/clean") == [Path(inner).name]


def test_lines_and_clips_of_a_chapter_that_disagree():
    chapter("LS/1/2", ["A", "B"])
    put("LS/1/2/1-2.trans.txt", "\ufeff1-2-0 A\r\n\r\n1-2-9 GONE\r\n../../../x UP\r\n1-2-0 AGAIN")
    chapter("LS/1/3", ["C"]).write_bytes(b"\1\2\3" * 99)
    clip("x.flac")
    report = read_only("LS")
    expected = ["missing-audio", "missing-audio", "duplicate-id", "missing-transcript", "missing-transcript"]
    assert errors(report) == [[], *([rule] for rule in expected)]
    assert about_files(report) == [("damaged-shard", "error")]
    assert list(report.findings.line[report.findings.rule == "missing-audio"]) == [3, 4]
    assert names_in("out/clean") == ["LS/1/2/1-2-0.flac", "LS/1/2/1-2.trans.txt"]


@pytest.mark.parametrize(("profile", "name"), [(STRICT, "1-2-0.flac"), ("deepspeech", "1-2-0.wav")])
def test_converted_flac_keeps_its_name_if_the_trainer_reads_it(profile, name):
    chapter("LS/1/2", ["a"], rate=32000, count=32000)
    check("LS", profile=profile, fix=True)
    assert names_in("out/clean/LS/1/2") == [name, "1-2.trans.txt"]
    info = soundfile.info(f"out/clean/LS/1/2/{name}")
    assert (info.samplerate, info.frames, info.format) == (16000, 16000, Path(name).suffix[1:].upper())


def test_a_file_without_its_partner():
    (
        beside("c/ann/a.wav", "yes\n"),
        clip("c/ann/b.wav"),
        put("c/ann/c.lab", "no"),
        put("c/README.txt", "Hello"),
    )
    (
        put("c/ann/a.TextGrid", "x"),
        put("c/ann/b.TextGrid", "x"),
        put("c/ann/._a.wav", "x"),
        put("c/.DS_Store", ""),
    )
    put("private", "x"), os.symlink("../private", "c/link")
    report = read_only("c")
    assert errors(report) == [[], ["missing-transcript"], ["missing-audio"]]
    assert list(report.findings.file) == ["c/ann/b.wav", "c/ann/c.lab"]
    assert names_in("out/clean/c") == ["README.txt", "ann/a.TextGrid", "ann/a.txt", "ann/a.wav"]
    assert not os.path.samefile("c/ann/a.txt", "out/clean/c/ann/a.txt")


def test_texts_as_people_save_them():
    text = "café au lait"
    beside("c/a.WAV", text.encode("utf-8-sig") + b"\r\n\r\n", ".TXT")
    beside("c/b.flac", text.encode("utf-16"), ".lab")
    beside("c/c.1.wav", "café au\nlait\n", ".wav.txt")
    beside("c/d.wav", text, ".normalized.txt"), put("c/d.original.txt", "Café au lait!")
    beside("c/e.wav", text.encode("cp1252"))
    assert errors(read_only("c")) == [[], [], [], [], ["invalid-encoding"]]
    assert list(read_only("c", encoding="cp1252").utterances.transcript) == [text] * 5
    assert list(read_only("out/clean/c", output="again").utterances.transcript) == [text] * 5


def test_files_that_cannot_be_read_cost_one_row_each():
    beside("c/a.wav", "yes"), beside("c/b.wav", "x" * (17 << 20)), clip("c/c.wav"), os.mkfifo("c/c.txt")
    put(os.fsdecode(b"c/d\xff.wav"), b""), put(os.fsdecode(b"c/d\xff.txt"), "yes")
    assert errors(read_only("c")) == [[], ["malformed-row"], ["missing-transcript"], ["invalid-encoding"]]


def test_folders_give_speakers_and_splits():
    for path in ("c/train/ann/wavs/1.wav", "c/train/val/1.wav", "c/test/2.wav"):
        beside(path, path)
    rows = read_only("c").utterances.fillna({"speaker": ""})
    assert list(rows.id) == ["2", "train/ann/wavs/1", "train/val/1"]
    assert list(zip(rows.split, rows.speaker, strict=True)) == [
        ("test", ""),
        ("train", "ann"),
        ("train", "val"),
    ]
    assert read_only("c/train").utterances.split.isna().all()


def test_a_report_inside_the_corpus_is_no_part_of_it():
    beside("ann/a.wav", "yes")
    for _ in range(2):
        assert list(read_only(".").utterances.id) == ["a"]
    with pytest.raises(UsageError, match="would replace"):
        read_only(f"out/clean/{Path.cwd().name}/ann")


def test_clips_without_any_text_are_no_corpus():
    clip("c/a.wav"), put("c/README.txt", "Hello")
    with pytest.raises(UsageError, match=r"beside \.txt or \.lab"):
        check("c")


@pytest.mark.parametrize(
    "texts",
    [
        {"a.wav": "a.wav.txt", "a.flac": "a.flac.txt", "a.ogg": "a.ogg.lab"},
        {"a.wav": "a.wav.lab", "a.ogg": "a.ogg.txt"},
        {"a.wav": "a.wav.lab", "a.ogg": "a.txt", "a.ogg.wav": "a.ogg.wav.txt"},
    ],
)
@pytest.mark.parametrize("link", [False, True])
def test_a_converted_clip_takes_the_place_of_no_other_file(texts, link):
    put("c/a.wav.txt", "a companion")
    words = dict(zip(texts, ("one", "two", "three"), strict=False))
    for number, (audio, text) in enumerate(texts.items(), 1):
        clip(f"c/{audio}", 32000 * number, rate=32000), put(f"c/{text}", words[audio])
    before = everything_in("c")
    assert check("c", profile="deepspeech", fix=True, link=link).utterances.kept.all()
    rows = check("out/clean/c", "again", profile="deepspeech").utterances
    assert sorted(zip(rows.duration, rows.transcript, rows.kept, strict=True)) == [
        (number, word, True) for number, word in enumerate(words.values(), 1)
    ]
    assert everything_in("c") == before


def test_sample_numbers_before_a_text_are_its_span():
    clip("c/a.wav", 64000, rate=32000), put("c/a.TXT", "16000 48000 The red boat.\n")
    clip("c/b.wav"), put("c/b.TXT", "0 16000 A warm stone.\n")
    expected = [[0.5, 1.5, "the red boat."], [0, 1, "a warm stone."]]
    report = check("c", fix=True, profile="deepspeech", normalize="lower")
    assert report.utterances[["start", "end", "transcript"]].values.tolist() == expected
    assert Path("out/clean/c/a.TXT").read_text() == "8000 24000 the red boat.\n"
    assert (
        check("out/clean/c", "again").utterances[["start", "end", "transcript"]].values.tolist() == expected
    )


@pytest.mark.parametrize("link", [False, True])
def test_the_samples_of_words_and_phones_follow_a_new_rate(link):
    clip("c/a.wav", 64000, rate=32000), put("c/a.TXT", "0 64000 red boat\n")
    put("c/a.WRD", "4000 20000 red\r\n20000 60000 boat\r\n"), put("c/a.phn", "0 4000 h#")
    clip("c/b.wav"), put("c/b.TXT", "0 16000 stone\n"), put("c/b.WRD", "100 15000 stone\n")
    before = everything_in("c")
    check("c", fix=True, profile="deepspeech", link=link)
    assert [Path("out/clean/c", name).read_bytes() for name in ("a.WRD", "a.phn", "b.WRD")] == [
        b"2000 10000 red\r\n10000 30000 boat\r\n",
        b"0 2000 h#",
        b"100 15000 stone\n",
    ]
    assert everything_in("c") == before


@pytest.mark.parametrize(
    ("name", "header", "line"),
    [
        ("info.csv", "\ufeffclip,age\r\n", '"ann/{stem}{ending}",31\r\n'),
        ("info.csv", "", "31;c\\ann\\{stem}{ending}\n"),
        ("all.lst", "", "./ann/{stem}{ending}\n"),
        ("all.list", "", "{stem}{ending} yes\n"),
        ("all.scp", "", "{stem} ann/{stem}{ending}\n"),
        ("all.lst", "", "/data/c/ann/{stem}{old}\n"),
        ("info.jsonl", "", '{{"age": 31, "clip": "ann/{stem}{ending}"}}\n'),
        ("ann/ann.trans.tsv", "", "{stem}\tYes!\tyes\n"),
    ],
)
def test_a_list_beside_the_clips_names_only_those_of_the_copy(name, header, line):
    beside("c/ann/u1.wav", "yes"), beside("c/ann/u3.ogg", "yes")
    put(beside("c/ann/u2.wav", "yes").with_suffix(".wav"), b"")

    def listed(*clips):
        return header + "".join(line.format(stem=stem, old=old, ending=new) for stem, old, new in clips)

    put(f"c/{name}", listed(("u1", ".wav", ".wav"), ("u2", ".wav", ".wav"), ("u3", ".ogg", ".ogg")))
    before = everything_in("c")
    report = check("c", fix=True, profile="deepspeech", link=True)
    assert list(report.utterances.kept) == [True, False, True]
    expected = listed(("u1", ".wav", ".wav"), ("u3", ".ogg", ".wav"))
    assert Path("out/clean/c", name).read_bytes() == expected.encode()
    assert everything_in("c") == before


@pytest.mark.parametrize("scheme", ["", "local://"])
def test_a_list_means_the_clips_of_its_own_folder(scheme):
    for path in ("c/ann/1.wav", "c/ann/2.wav", "c/bob/1.wav"):
        beside(path, "yes")
    put("c/ann/1.wav", b""), put("c/ann/all.lst", "1.wav\n2.wav\n")
    check(scheme + os.path.abspath("c"))
    assert Path("out/clean/c/ann/all.lst").read_text() == "2.wav\n"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("speakers.csv", "1,F\n2,M\n"),
        ("archive.tar", "2.wav\0\0\0\n\1\2\n1.wav\0\0\n"),
        ("noises.lst", "noise/rain.wav\nnoise/wind.wav\n"),
        ("README", "1.wav\n2.wav\nare the best clips.\n"),
        ("info.json", '["1.wav", "2.wav"]'),
        ("info.json", '{\n "1.wav": 1,\n "2.wav": 2\n}\n'),
        ("info.json", '[{"clip": "1.wav"},\n{"clip": "2.wav"}]'),
        ("info.csv", '2.wav,"two\nlines"\n1.wav,fine\n'),
    ],
)
def test_other_files_beside_the_clips_stay_whole(name, content):
    beside("c/1.wav", "yes"), put("c/2.wav", b""), put("c/2.txt", "no"), put(f"c/{name}", content)
    assert list(check("c").utterances.kept) == [True, False]
    assert Path("out/clean/c", name).read_text() == content


@pytest.mark.parametrize("text", ["1 2 3", "10 2000 30", "20 30 people came"])
def test_numbers_that_are_spoken_are_no_span(text):
    beside("c/a.wav", text)
    assert list(read_only("c").utterances.transcript) == [text]


def test_a_folder_converts_to_a_manifest():
    beside("c/ann/a.wav", "yes")
    check("c", to="nemo", depth="header")
    rows = check("out/clean/c.jsonl", "again", depth="header").utterances
    assert (list(rows.transcript), list(rows.speaker), list(rows.samples)) == (["yes"], ["ann"], [16000])


@pytest.mark.parametrize("name", ["librispeech", "sidecar"])
def test_a_folder_behind_a_url_gives_the_same_copy(name):
    folder = shutil.copytree(ORACLES / "stores" / name, Path(name).resolve())
    near, far = read_only(folder, output="near"), read_only(f"local://{folder}", output="far")
    assert errors(far) == errors(near) and names_in("far/clean") == names_in("near/clean")
    assert sorted(everything_in("far/clean").values()) == sorted(everything_in("near/clean").values())
