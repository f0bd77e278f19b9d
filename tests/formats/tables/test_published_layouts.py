"""Manifests in the shapes that corpora and toolkits publish, which need no flags."""

import json
import os
import tarfile
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import check, clip, encoded, errors, everything_in, jsonl, noise, put, read_only

from corpuslint import UsageError

FIXING = {"profile": "deepspeech", "fix": True, "normalize": ["lower"]}


def turns(asked, answer, role="role", content="content", **more):
    return [{role: "user", content: asked, **more}, {role: "assistant", content: answer}]


def conversations(path, text):
    words = [{"type": "text", "text": text}]
    return [
        {"messages": turns(f"Write it: <|startofspeech|>!{path}<|endofspeech|>", text), "text_length": 3},
        {"messages": turns("<audio>Write it.", text), "audios": [path]},
        {"messages": turns(f"Audio 1: <audio>{path}</audio>", text)},
        {"messages": turns([{"type": "audio", "audio": path}, {"type": "text", "text": "Write it."}], words)},
        {"messages": turns([{"type": "audio", "audio_url": path}], text), "audios": [path]},
        {"messages": turns([{"type": "audio_url", "audio_url": {"url": path}}], text)},
        {"messages": turns([{"type": "audio", "path": path}], words)},
        {"messages": turns("<|audio_bos|><|AUDIO|><|audio_eos|>", text, audio=path)},
        {"conversation": turns(path, text, message_type="audio")},
        {"conversations": turns(path, text, "from", "value", type="audio")},
        {
            "conversations": [{"from": "human", "value": "<audio>"}, {"from": "gpt", "value": text}],
            "audio": path,
        },
    ]


@pytest.mark.parametrize("is_array", [False, True])
def test_conversations_keep_their_shape_and_take_fixes(is_array):
    faulty = [
        {"messages": turns("<audio><audio>", "yes"), "audios": ["a.wav", "b.wav"]},
        {"messages": turns("<audio>", "yes")[:1], "audios": ["a.wav"]},
        {"messages": turns("Say yes.", "yes")},
        {"messages": "yes"},
    ]
    records = conversations("a.wav", "The Red Boat") + faulty
    put("m.json", json.dumps(records, indent=1)) if is_array else jsonl("m.json", records)
    report = read_only("m.json", normalize=["lower"], ignore=["corpus"])
    assert errors(report)[-5:] == [[], ["malformed-row"], ["missing-transcript"], *[["malformed-row"]] * 2]
    copy = Path("out/clean/m.json").read_text()
    written = json.loads(copy) if is_array else list(map(json.loads, copy.splitlines()))
    assert written == conversations(os.path.realpath("a.wav"), "the red boat")


def test_a_record_of_one_turn_needs_no_messages():
    for name, key in (("swift.jsonl", "response"), ("alpaca.json", "output")):
        record = {"query": "<audio>Write it.", key: "The Boat", "audios": [os.path.realpath("a.wav")]}
        put(name, json.dumps([record] if key == "output" else record))
        assert list(read_only(name, normalize=["lower"]).utterances.transcript) == ["the boat"]
        assert json.loads(Path("out/clean", name).read_text().strip("[]\n")) == record | {key: "the boat"}


@pytest.mark.parametrize(
    "keys", [("start_time", "end_time"), ("start", "end"), ("offset", "duration"), ("start", "duration")]
)
def test_a_span_beside_the_path_selects_audio_and_is_corrected_there(keys):
    def record(start, end):
        span = dict(zip(keys, (start, round(end - start * ("duration" in keys), 3)), strict=True))
        return {"audio": {"path": "a.wav", **span}, "sentence": "yes"}

    clip("a.wav", 64000)
    jsonl(
        "m.jsonl", [record(0, 1), record(2, 4.2), {"audio": {"path": "a.wav", keys[0]: 1}, "sentence": "no"}]
    )
    report = check("m.jsonl", fix=True)
    assert errors(report) == [[], [], ["malformed-row"]]
    assert list(report.utterances.duration[:2]) == [1, 2]
    copy = Path("out/clean/m.jsonl").read_text().replace("../../", "")
    assert list(map(json.loads, copy.splitlines())) == [record(0, 1), record(2, 4)]


@pytest.mark.parametrize(
    ("name", "line", "route", "speaker"),
    [
        ("line_index.tsv", "{id}\t{text}", "{id}.wav", "abf_001"),
        ("line_index_female.tsv", "{id}\t\t{text}", "wavs/{id}.wav", "abf_001"),
        ("line_index.csv", "EN0001, {id}, {text}", "female/{id}.wav", "abf_001"),
        ("line_index.csv", "{id};{text}", "{id}.wav", "abf_001"),
        ("line_index.tsv", "{id}\t{text}\tfine", "{id}.wav", "abf_001"),
        ("utt_spk_text.tsv", "{id}\tann\t{text}", "data/ab/{id}.flac", "ann"),
        ("transcripts.txt", "{id}\t{text}", "{id}.wav", "abf_001"),
    ],
)
def test_openslr_lists_find_their_clips_and_so_do_their_copies(name, line, route, speaker):
    texts = {"abf_001_1": '"Well", Yes', "abf_001_2": "", "abf_001_3": "no"}
    put(f"c/{name}", "".join(line.format(id=id, text=text) + "\n" for id, text in texts.items()))
    for id in texts:
        put(f"c/{route.format(id=id)}", id)
    report = read_only(f"c/{name}", normalize=["lower"])
    assert errors(report) == [[], ["empty-transcript"], []]
    assert set(report.utterances.speaker) == {speaker}
    again = read_only(f"out/clean/{name}", output="again").utterances
    assert list(again.transcript) == ['"well", yes', "no"]
    assert [Path(path).read_text() for path in again.audio] == ["abf_001_1", "abf_001_3"]
    assert again.audio[0] == os.path.realpath(f"out/clean/{route.format(id='abf_001_1')}")


def test_two_lists_cannot_give_one_place_to_two_clips():
    for folder in "ab":
        put(f"{folder}/line_index_{folder}.tsv", "1a\tyes\n")
        put(f"{folder}/1a.wav", folder)
    with pytest.raises(UsageError, match=r"both have a 1a\.wav"):
        read_only(["a/line_index_a.tsv", "b/line_index_b.tsv"])
    assert Path(read_only(["a", "b"]).utterances.audio[1]).read_text() == "b"


def test_fleurs_takes_fixes_in_every_column_that_they_touch():
    clip("xx/audio/train/1.wav", 48000, rate=48000)
    clip("xx/audio/dev/2.wav")
    put("xx/train.tsv", '7\t1.wav\t"Oh" no.\tOh no\tO h | n o |\t48000\tMALE\n')
    put("xx/dev.tsv", "8\t2.wav\tYes.\tyes\ty e s |\t999\tFEMALE\n")
    before = everything_in("xx")
    assert errors(check("xx", **FIXING)) == [[], []]
    assert Path("out/clean/train.tsv").read_text() == '7\t1.wav\t"Oh" no.\toh no\to h | n o |\t16000\tMALE\n'
    assert Path("out/clean/dev.tsv").read_text() == "8\t2.wav\tYes.\tyes\ty e s |\t16000\tFEMALE\n"
    assert soundfile.info("out/clean/audio/train/1.wav").samplerate == 16000
    assert everything_in("xx") == before
    assert list(read_only("xx/dev.tsv", text_column="3").utterances.transcript) == ["Yes."]


def test_fairseq_rows_may_name_bytes_of_a_zip_file():
    clips = [encoded(noise(rate, rate), rate) for rate in (16000, 32000)]
    with zipfile.ZipFile("a.zip", "w") as archive:
        for number, data in enumerate(clips):
            archive.writestr(f"{number}.wav", data)
    names = [f"a.zip:{Path('a.zip').read_bytes().index(data)}:{len(data)}" for data in clips] + ["a.zip:7:99"]
    rows = [f"{name}\t{count}" for name, count in zip(names, (16000, 32000, 16000), strict=True)]
    put("train.tsv", "\n".join([os.getcwd(), *rows]))
    put("train.wrd", "yes\nno\nmaybe\n")
    put(
        "s2t.tsv",
        "id\taudio\tn_frames\ttgt_text\n" + "".join(f"u{at}\t{row}\tyes\n" for at, row in enumerate(rows)),
    )
    assert (
        errors(check(["train.tsv", "s2t.tsv"], ignore=["corpus"], **FIXING))
        == [[], [], ["unreadable-audio"]] * 2
    )
    for name, cells in (("train.tsv", slice(2)), ("s2t.tsv", slice(1, 3))):
        same, converted = (
            line.split("\t")[cells] for line in Path("out/clean", name).read_text().splitlines()[1:]
        )
        assert same[0].endswith(names[0])
        assert soundfile.info(converted[0]).frames == int(converted[1]) == 16000


@pytest.mark.parametrize(
    ("name", "content", "advice", "never"),
    [
        (
            "m.csv",
            "n,Take,text\n1,a.wav,yes\n",
            "'Take' holds paths, so name it with --audio-column",
            "nearest",
        ),
        ("m.csv", "audio_id,text\n17,yes\n", "Add one with the path", "--audio-column"),
        ("m.txt", "a1\tyes\na2\tno\n", "Add one with the path", "--audio-column"),
        ("m.jsonl", '{"audio_len": 3, "text": "yes"}\n', "Add one with the path", "--audio-column"),
        (
            "m.jsonl",
            '{"audio_filepath": "a.wav", "pred_text": "yes", "duration": 1}\n',
            "recogniser",
            "--text-column",
        ),
        ("m.csv", "path,asr_transcript\na.wav,yes\n", "recogniser", "--text-column"),
        (
            "m.csv",
            "path,whisper_transcript,sentences\na.wav,yes,yes\n",
            "--text-column 'sentences'",
            "'whisper_transcript':",
        ),
    ],
)
def test_only_a_column_that_would_do_is_advised(name, content, advice, never):
    with pytest.raises(UsageError, match=advice) as error:
        read_only(put(name, content))
    assert never not in str(error.value)


@pytest.mark.parametrize(
    ("content", "flags"),
    [
        ({"id": ["1"], "audio_len": [3], "text": ["yes"]}, []),
        ({"audio": [[0.5]], "text": ["yes"]}, []),
        ({"blob": [b"RIFF"], "text": ["yes"]}, ["--audio-column"]),
        ({"audio": [{"bytes": b"RIFF", "path": "a"}], "whisper_transcript": ["yes"], "n": [1]}, []),
        (("a.npy", "a.txt"), []),
        (("a.bin", "a.txt"), ["--audio-column"]),
        (("a.wav", "a.json"), []),
    ],
)
def test_shards_are_advised_only_a_flag_that_may_help(content, flags):
    if isinstance(content, dict):
        pq.write_table(pa.table(content), name := "x.parquet")
    else:
        with tarfile.open(name := "x.tar", "w") as archive:
            for member in content:
                archive.add(put(member, '{"pred_text": "yes"}'))
    with pytest.raises(UsageError) as error:
        read_only(name)
    assert [flag for flag in ("--audio-column", "--text-column") if flag in str(error.value)] == flags
