"""Lists as toolkits write them: without a header, or with keys of their own."""

import json
import os
import shlex
from pathlib import Path

import pytest
from builders import STRICT, about_files, check, cli, clip, errors, jsonl, message, put, read_only

from corpuslint import UsageError

pytestmark = pytest.mark.slow

TEXTS = ["the red boat", "well, a warm stone", "two old maps"]


def listed(template, texts=TEXTS):
    return "".join(
        template.format(path=f"wav/{index}.wav", text=text) + "\n" for index, text in enumerate(texts)
    )


@pytest.mark.parametrize(
    ("template", "speaker"),
    [
        ("{path},{text}", None),
        ('"{path}","{text}"', None),
        ("{path}, {text}", None),
        ("{path};{text}", None),
        ("{path}\t{text}", None),
        ("{path}\tann\t{text}", "ann"),
        ("u\t{path}\t16000\t{text}", None),
        ("{path}|{text}", None),
        ("{text}|{path}", None),
        ("{path}|7|{text}", "7"),
        ("{path}|ann|{text}", "ann"),
        ('"{path}"|"ann"|"EN"|"{text}"', "ann"),
        ("{path}|{text}|7", "7"),
        ("{path}|ann|EN|{text}", "ann"),
        ("{path}|7|0|en|{text}", "7"),
        ("{path}|ann|EN|{text}|1 0 2", "ann"),
    ],
)
@pytest.mark.parametrize("place", ["val.txt", "filelists/val.txt"])
def test_a_list_without_a_header_needs_no_flag(template, speaker, place):
    clips = [clip(f"wav/{index}.wav", 32000).resolve() for index in range(3)]
    report = check(put(place, listed(template)))
    assert report.findings.empty
    assert list(report.utterances.transcript) == TEXTS
    assert list(report.utterances.speaker.fillna("none")) == [speaker or "none"] * 3
    again = check("out/clean/val.txt", "again").utterances
    assert list(again.transcript) == TEXTS
    assert list(map(Path, again.audio)) == clips


def test_a_list_for_vits_loads_from_any_working_directory():
    clips = [clip(f"wav/{index}.wav", 32000).resolve() for index in range(3)]
    check(put("filelists/val.txt", listed("{path}|7|{text}")))
    rows = [line.strip().split("|") for line in Path("out/clean/val.txt").read_text().splitlines()]
    assert rows == [[str(path), "7", text] for path, text in zip(clips, TEXTS, strict=True)]


def test_a_converted_clip_is_found_as_ljspeech_loaders_look_for_it():
    clip("lj/wavs/a.wav")
    clip("lj/wavs/b.wav", 22050, rate=22050)
    check(put("lj/metadata.csv", "a|one\nb|two\n"), profile=STRICT, fix=True)
    ids = [line.split("|")[0] for line in Path("out/clean/metadata.csv").read_text().splitlines()]
    assert [os.path.getsize(f"out/clean/wavs/{name}.wav") for name in ids] == [32044, 32044]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("My corpus\n\n" + listed("{path},{text}"), TEXTS),
        (listed("{path},{text},,"), TEXTS),
        (listed("{path},{text}", ["one, two", "three, four, five"]), ["one, two", "three, four, five"]),
        (listed("{path}|ann|ZH|{text}", ["你好", "再见"]), ["你好", "再见"]),
        (listed("{path}|ann|{text}", ["yes", "no"]), ["yes", "no"]),
        (listed("{path}|派蒙|EN|{text}", ["yes", "no"]), ["yes", "no"]),
        (listed("{path}|{text}|Anna Smith"), TEXTS),
        (listed("{path}|7|{text}|Anna Smith"), TEXTS),
        (listed("{path}|ann|EN|{text}|_ {text} _|0 1 0"), TEXTS),
        (listed("7\t{path}\t{text}\ta | {text} |\t16000\tMALE"), TEXTS),
        ("a.wav|ann|EN|yes\nb.wav|bob|EN|yes\n", ["yes", "yes"]),
        (listed("{path}|{text}|"), TEXTS),
        ("a|7|seven\nb|8|eight\n", ["seven", "eight"]),
    ],
    ids=range(13),
)
def test_the_transcript_is_told_from_the_rest(content, texts):
    assert list(read_only(put("m.txt", content)).utterances.transcript) == texts


def test_another_column_is_chosen_by_its_number():
    put("m.txt", "a.wav|ann|EN|the red boat|dh ah r eh d\n")
    assert "--text-column NUMBER" in read_only("m.txt").summary["notes"][0]
    assert list(read_only("m.txt", text_column="4").utterances.transcript) == ["the red boat"]


def test_a_list_that_spaces_part_is_told_what_to_change():
    with pytest.raises(UsageError, match="put a tab"):
        read_only(put("m.txt", listed("{path} {text}")))


def test_a_list_of_text_files_is_not_taken_for_transcripts():
    with pytest.raises(UsageError, match="names text files"):
        read_only(put("m.csv", "a.wav,a.txt\nb.wav,b.txt\n"))


@pytest.mark.parametrize(
    ("id", "audio", "text"), [("key", "wav", "txt"), ("key", "source", "target"), ("utt", "feat", "text")]
)
def test_the_json_lines_of_a_toolkit_need_no_flag(id, audio, text):
    clips = [clip(f"wav/{index}.wav") for index in range(3)]
    report = check(
        jsonl(
            "data/data.list",
            [{id: key, audio: str(path), text: "a"} for key, path in zip("aba", clips, strict=True)],
        )
    )
    assert errors(report) == [[], [], ["duplicate-id"]]
    copied = [json.loads(line) for line in Path("out/clean/data.list").read_text().splitlines()]
    assert copied == [
        {id: key, audio: str(path.resolve()), text: "a"} for key, path in zip("ab", clips, strict=False)
    ]


def test_keys_in_another_case_and_a_nested_path_are_read():
    report = check(
        jsonl("m.jsonl", [{"Audio": {"path": str(clip("a.wav")), "bytes": None}, "Sentence": "yes"}])
    )
    assert report.findings.empty
    assert json.loads(Path("out/clean/m.jsonl").read_text())["Audio"] == {
        "path": "../../a.wav",
        "bytes": None,
    }


@pytest.mark.parametrize(
    "content",
    [
        "path,text\nthe red boat,a.wav\n",
        "wav_filename,wav_filesize,transcript\nyes,32044,a.wav\n",
        '{"audio_filepath": "the red boat", "duration": 1, "text": "a.wav"}\n',
    ],
)
def test_swapped_columns_are_named_and_the_flags_read_them(content):
    clip("a.wav")
    report = check(put("m.txt", content))
    assert errors(report) == [["malformed-row"]]
    assert "swapped" in (said := message(report, "malformed-row"))
    assert "Kept 1 of 1" in cli("check", "m.txt", *shlex.split(said.partition(", pass ")[2])).stdout


def test_a_sentence_may_end_in_the_name_of_a_file():
    report = read_only(put("m.csv", "path,text\nabc123,now play song.mp3\nb.wav,song.mp3\n"))
    assert (errors(report), about_files(report)) == ([[], []], [])


def test_relative_paths_of_a_toolkit_start_at_the_working_directory():
    check(
        jsonl("data/data.list", [{"key": "a", "wav": str(clip("wav/a.wav")), "txt": "a"}]),
        output_paths="relative",
    )
    assert json.loads(Path("out/clean/data.list").read_text())["wav"] == "wav/a.wav"


def test_a_guess_among_three_columns_is_said_and_can_be_overridden():
    put("m.txt", "a.wav|yes|anna\n")
    assert "column 3 of 3" in read_only("m.txt").summary["notes"][0]
    assert list(read_only("m.txt", text_column="2").utterances.transcript) == ["yes"]
