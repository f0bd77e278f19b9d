"""What `segment` reads, refuses and passes through. Nothing here is long enough to be aligned."""

import io
import os
from pathlib import Path

import msgspec
import numpy as np
import pytest
import soundfile
from builders import check, clip, encoded, everything_in, jsonl, manifest, noise, put, read_csv, spoken
from stored_forms import every_form, made
from toy_talks import segment, subtitles

from corpuslint import UsageError, load_report
from corpuslint.segmenting import Recording
from corpuslint.segmenting.command import run


@pytest.fixture
def given(monkeypatch):
    """Gives the passages that the aligner would get, by the name of their recording."""

    def passages(inputs, **options):
        found = {}

        def note(sources, *_):
            for each in sources.to_cut:
                recording = msgspec.msgpack.decode(each.recording.read_bytes(), type=Recording)
                found.setdefault(os.path.relpath(each.request["path"]), []).append(recording.passages)
            return {}

        monkeypatch.setattr(run, "align", note)
        segment(inputs, **{"max_duration": 0.5, "min_duration": 0} | options)
        return found

    return passages


def texts(found):
    return {path: ["|".join(each.text for each in own) for own in lists] for path, lists in found.items()}


@pytest.mark.parametrize(
    ("named", "expected"),
    [
        ("d", {"a": "plain\n\ntext", "b": "one|two", "c": "one|two", "e": "one|two"}),
        ("d/*", {"a": "plain\n\ntext", "b": "one|two", "c": "one|two", "e": "one|two"}),
        ("d/a.wav", {"a": "plain\n\ntext"}),
        ("d/a.txt d/a.wav d/b.wav", {"a": "plain\n\ntext", "b": "one|two"}),
        ("d/c.wav", {"c": "one|two"}),
        ("d/c.txt", {"c": "whole"}),
        ("d/b.en.srt d/b.wav", {"b": "one|two"}),
        ("d/e.wav subs/e.srt --audio-root", {"e": "three"}),
    ],
)
def test_recordings_and_texts_find_each_other(given, named, expected):
    for name in "abce":
        clip(f"d/{name}.wav")
    put("d/a.flac", "the same recording in another form")
    put("d/a.txt", "plain\r\n\r\ntext".encode("utf-16"))
    put("d/c.txt", "whole")
    put("d/README.txt", "No transcript.")
    for name in ("b.en", "c", "e"):
        put(f"d/{name}.srt", subtitles([(1, 2, "one"), (3, 4, "two")]))
    put("subs/e.srt", subtitles([(1, 2, "three")]))
    paths = named.removesuffix("--audio-root").split()
    found = given(paths, audio_root="d" if "--audio-root" in named else None)
    assert texts(found) == {f"d/{name}.wav": [text] for name, text in expected.items()}


def test_recordings_of_one_name_may_have_texts_of_two_kinds(given):
    put(clip("d/book/01.wav").with_suffix(".txt"), "plain")
    put(clip("d/course/01.wav").with_suffix(".srt"), subtitles([(1, 2, "one"), (3, 4, "two")]))
    assert texts(given("d")) == {"d/book/01.wav": ["plain"], "d/course/01.wav": ["one|two"]}


def test_subtitles_without_their_recording_are_one_loss():
    result = segment(put("talk.srt", subtitles([(1, 2, "one"), (None, 4, "two"), (5, 6, "three")])))
    assert result.left_out[["text", "reason"]].values.tolist() == [["one two three", "missing-audio"]]
    assert list(result.summary["lost"]["missing-audio"]["named"]) == ["talk.srt"]
    assert (result.summary["next"], result.summary["exit_status"]) == (None, 1)
    with pytest.raises(UsageError, match="holds segments, and no report"):
        load_report("cut")


def test_a_plain_text_without_its_recording_keeps_its_words():
    put(clip("d/a.wav").with_suffix(".txt"), "yes")
    put("d/b.txt", "one\ntwo")
    assert segment("d").left_out[["text", "reason"]].values.tolist() == [["one two", "missing-audio"]]


def test_a_named_recording_is_not_read_as_the_folder_that_it_lies_in(given):
    put("wav.scp", "u absent.wav\n")
    put("text", "u no\n")
    put("metadata.csv", "file_name,text\nmy test.mkv,no\n")
    Path(clip("my test.wav")).rename("my test.mkv")
    text = "Это старая книга, которую сохранили в Блокноте много лет тому назад.\n" * 40
    put("my test.txt", text.encode("cp1251"))
    assert texts(given("my test.mkv", encoding="cp1251")) == {"my test.mkv": [text]}
    assert "split" not in Path("cut/segments.csv").read_text()


def test_cues_are_gathered_by_recording_and_channel(given):
    clip("t/call.wav", channels=2)
    clip("t/talk.wav")
    rolling = [f"talk 1 cy {at} {at + 1} word{at} word{at + 1} word{at + 2}\n" for at in range(5)]
    lines = [
        "call A ann 5.0 6.0 third\n",
        "call B bob 2.0 3.0 second\n",
        *rolling,
        "call A ann 1.0 0.5 first\n",
    ]
    found = given(put("t/all.stm", "".join(lines)))
    assert texts(found) == {
        "t/call.wav": ["first|third", "second"],
        "t/talk.wav": ["word0 word1 word2|word3|word4|word5|word6"],
    }
    assert found["t/call.wav"][1][0][1:] == (2, "bob")


@pytest.mark.slow
def test_every_stored_form_gives_check_the_same_samples():
    faults = [None, "cut", "junk", "no text", None]
    rows = [made(at, 20_000 + at, f"text {'abcde'[at]}", fault, "flac") for at, fault in enumerate(faults)]
    inputs = every_form(rows)
    result = segment(inputs)
    assert result.segments.id.is_unique
    sound = {row.text: soundfile.read(io.BytesIO(row.audio), dtype="int16")[0] for row in (rows[0], rows[4])}
    report = check(result.path, select="audio,invalid-segment")
    kept = report.utterances[report.utterances.kept]
    assert sorted(kept.transcript) == sorted([*sound] * len(inputs))
    for row in kept.itertuples():
        assert np.array_equal(soundfile.read(row.audio, dtype="int16")[0], sound[row.transcript])
        assert row.samples == len(sound[row.transcript])
    assert len(result.segments) + len(result.left_out) == len(rows) * len(inputs)
    unpacked = {path: path.stat().st_mtime_ns for path in Path("cut/audio").rglob("*.wav")}
    assert segment(inputs).segments.equals(result.segments)
    assert {path: path.stat().st_mtime_ns for path in unpacked} == unpacked


def test_rows_that_cannot_be_used_keep_their_text():
    clip("=a.wav", 32000)
    row = {"audio_filepath": "=a.wav", "duration": 2}
    records = [
        row | {"text": '=SUM(1), "null"\n007'},
        row | {"text": "null"},
        row | {"text": " "},
        row | {"text": "bonjour", "source_lang": "en", "target_lang": "fr"},
        row | {"text": "skipped", "_skipme": True},
        row | {"text": "gone", "audio_filepath": "b.wav"},
        row | {"text": "remote", "audio_filepath": "http://me:secret@127.0.0.1:9/a.wav"},
    ]
    put("m.jsonl", Path(jsonl("m.jsonl", records)).read_text() + '{"text": "broken\n')
    result = segment("m.jsonl", ".")
    assert result.segments[["id", "path", "text"]].values.tolist() == [
        ["_a", "./=a.wav", records[0]["text"]],
        ["_a-2", "./=a.wav", "null"],
    ]
    assert result.left_out[["text", "reason"]].values.tolist() == [
        ["", "empty-transcript"],
        ["bonjour", "translated-text"],
        ["skipped", "skipped-row"],
        ["gone", "missing-audio"],
        ["remote", "unchecked-audio"],
        ['{"text": "broken', "malformed-row"],
    ]
    assert result.summary["lost"].keys() == set(result.left_out.reason) - {"translated-text", "skipped-row"}
    assert "secret" not in Path("summary.json").read_text() + Path("left-out.csv").read_text()
    assert list(check(result.path).utterances.transcript) == list(result.segments.text)


@pytest.mark.parametrize("batch_rows", [500, 32_768])
def test_a_book_in_a_cell_keeps_its_lines(given, monkeypatch, batch_rows):
    """It is over the limits of DeepSpeech's reader, and of `oversized-transcript`."""
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", batch_rows)
    book = "\n".join(f'Line {number}, "quoted"{" and so on" * 30}' for number in range(2000))
    manifest("m.csv", [(str(clip("a.wav")), book), (str(clip("b.wav")), "next")])
    assert texts(given("m.csv")) == {"a.wav": [book], "b.wav": ["next"]}


@pytest.mark.parametrize("batch_rows", [7, 32_768])
def test_spans_that_fill_up_the_sample_come_from_few_files(monkeypatch, batch_rows):
    samples = []
    monkeypatch.setattr("corpuslint.schema.rows._BATCH_ROWS", batch_rows)
    monkeypatch.setattr("corpuslint.segmenting.command.sources.LEARNT_SECONDS", 14)
    monkeypatch.setattr(run, "align", lambda sources, *_: samples.extend(sources.samples) or {})
    paths = [clip(f"{number}.wav", 80_000) for number in range(9)]
    spans = [f"{path},{start},{start + 1},some words\n" for start in range(5) for path in paths]
    segment(put("m.csv", "".join(["path,start,end,text\n0.wav,0,4,some words\n", *spans])), max_duration=2)
    ((*fillers, long),) = samples
    assert (long.seconds, len(fillers), len({each.request["path"] for each in fillers})) == (4, 10, 2)


def test_a_malformed_row_keeps_all_its_text():
    long = " ".join(["word"] * 200)
    put("m.csv", f"text,path,start,end\n{long},{clip('a.wav')},0,soon\n{long},a.wav\nyes,a.wav,0,1\n")
    assert list(segment("m.csv").left_out.text) == [long, f"{long},a.wav"]


def test_a_short_clip_whose_header_has_no_length_passes_through():
    data = bytearray(encoded(noise(24_000), format="FLAC"))
    data[22:26] = bytes(4)  # the count of samples, which an encoder that writes to a pipe cannot fill in
    put("d/a.flac", bytes(data))
    put("d/a.txt", "yes")
    assert segment("d").segments[["end", "text"]].values.tolist() == [[1.5, "yes"]]


def test_a_stale_duration_is_not_taken_for_a_span(given):
    rows = [
        {"audio_filepath": str(clip(f"{text}.wav", samples)), "duration": 0.25, "text": text}
        for text, samples in (("short", 6400), ("long", 16_000))
    ]
    assert texts(given(jsonl("m.jsonl", rows))) == {"long.wav": ["long"]}
    assert [(row["end"], row["text"]) for row in read_csv("cut/segments.csv")] == [("0.4", "short")]


def test_a_text_of_megabytes_can_be_left_out():
    put("talks/book.txt", "word " * 1_300_000)
    put("talks/book.mp3", "<html>" * 99)
    assert segment("talks").left_out.text.str.count("word").sum() == 1_300_000


def test_a_plain_text_beside_a_video_does_not_displace_its_cues():
    Path(clip("d/a.wav")).rename("d/a.mkv")
    put("d/a.txt", "A description")
    put("d/a.stm", "a 1 ann 0 0.5 yes\n")
    for wanted, text in ((None, "yes"), ("txt", "A description")):
        assert list(check("d", depth="manifest", text_column=wanted).utterances.transcript) == [text]


def test_a_test_set_stays_one():
    put("both.csv", f"path,text,split\n{clip('a.wav')},a,validation\n{clip('b.wav')},b,\n")
    result = segment(
        [spoken("test.csv", ["c"]), "both.csv", spoken("m.csv", ["d"])], held_out=spoken("x.csv", ["e"])
    )
    assert list(result.segments.split) == ["test", "validation", "train", "train", "test"]
    assert result.summary["exit_status"] == 0


def test_the_next_command_works_beside_a_config_for_other_inputs():
    put("clips.csv", f"where,what\n{os.path.basename(clip('clips/a.wav'))},yes\n")
    put(
        "corpuslint.toml",
        'audio-root = "clips"\naudio-column = "where"\ntext-column = "what"\nmin-duration = 5',
    )
    words = segment("clips.csv").summary["next"].split()
    flags = {flag[2:].replace("-", "_"): value for flag, value in zip(words[3::2], words[4::2], strict=True)}
    assert list(
        check(words[2], **flags | {"min_duration": float(flags["min_duration"])}).utterances.kept
    ) == [True]


@pytest.mark.parametrize(
    ("inputs", "options", "words"),
    [
        ([], {}, "Name at least one recording"),
        ("m.csv", {"min_duration": 21}, "above --max-duration"),
        ("m.csv", {"profile": "whisper"}, "unknown key 'profile'"),
        ("d", {"output": "d"}, "would replace the input"),
        ("cut/segments.csv", {}, "would replace the input"),
        ("m.csv", {"output": "m.csv"}, "not a folder"),
        ("m.csv", {"output": "mine"}, "mine/segments.csv was not written by corpuslint segment"),
        ("m.csv", {"output": "out"}, "out/summary.json was not written by corpuslint segment"),
        ("m0.wav", {}, "m0.wav has no text beside it"),
        ("talk.txt", {}, "Talk.wav has no text beside it. Add Talk.txt"),
        ("prose.txt", {}, "No recording of its name lies beside prose.txt"),
        ("spans.csv", {}, "its column 'start_ms' may select"),
    ],
)
def test_bad_usage_changes_nothing(inputs, options, words):
    segment(spoken("m.csv", ["yes"]))
    put("out/summary.json", '{"corpuslint_version": "1"}')
    put("prose.txt", "Once upon a time.")
    clip("Talk.wav"), put("talk.txt", "yes")
    put("mine/segments.csv", "mine")
    put(clip("d/a.wav").with_suffix(".txt"), "yes")
    put("spans.csv", "path,start_ms,text\nm0.wav,0,a\nm0.wav,900,b\n")
    before = everything_in(".")
    with pytest.raises(UsageError, match=words):
        segment(inputs, **options)
    assert everything_in(".") == before


def test_an_output_inside_the_input_is_not_read_again():
    put(clip("a.wav").with_suffix(".txt"), "yes")
    first = segment(".", None)
    assert first.path == Path("corpuslint-segments/segments.csv").absolute()
    assert segment(".", None).summary == first.summary
