"""The promises, over generated input."""

import csv
import io
import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from builders import check, clip, data_dir, encoded, manifest, noise, put, read_csv, read_only
from hypothesis import given, settings
from hypothesis import strategies as st

from corpuslint import UsageError

pytestmark = pytest.mark.slow

AWKWARD = "ab я\",;|\t\n\\'#=é\xa0\u2028"


def delimited(header, delimiter, row):
    def write(texts):
        file = io.StringIO()
        csv.writer(file, delimiter=delimiter).writerows(
            [header, *(row(f"{index}.wav", text) for index, text in enumerate(texts))]
        )
        return file.getvalue()

    return write


def lines(line, head=""):
    return lambda texts: head + "".join(line(f"{index}.wav", text) + "\n" for index, text in enumerate(texts))


# The file's name, its writer, and the characters that the format cannot hold.
FORMATS = {
    "deepspeech": (
        "m.csv",
        delimited(["transcript", "wav_filename", "more"], ",", lambda path, text: [text, path, text]),
        "",
    ),
    "table": ("m.csv", delimited(["path", "text"], ";", lambda path, text: [path, text]), ""),
    "huggingface": (
        "metadata.csv",
        delimited(["file_name", "sentence"], ",", lambda path, text: [path, text]),
        "",
    ),
    "old common voice": (
        "m.tsv",
        delimited(["client_id", "path", "sentence"], "\t", lambda path, text: ["s", path, text]),
        "\t\n",
    ),
    "new common voice": (
        "m.tsv",
        lines(lambda path, text: f"s\t{path}\tid\t{text}", "client_id\tpath\tsentence_id\tsentence\n"),
        "\t\n",
    ),
    "ljspeech": ("metadata.csv", lines(lambda path, text: f"{path[:-4]}|raw|{text}"), "|\n"),
    "nemo": (
        "m.json",
        lines(lambda path, text: json.dumps({"audio_filepath": path, "duration": 9, "text": text})),
        "",
    ),
}


def kept(report):
    rows = report.utterances[report.utterances.kept]
    return list(zip(map(os.path.realpath, rows.audio), rows.transcript, strict=True))


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=25)
@given(st.data())
def test_read_write_read_keeps_every_kept_row(name, data):
    file, write, barred = FORMATS[name]
    texts = data.draw(
        st.lists(
            st.text([each for each in AWKWARD if each not in barred], max_size=8), min_size=1, max_size=8
        )
    )
    Path("wavs").mkdir(exist_ok=True)
    for index in range(len(texts)):
        put(f"wavs/{index}.wav" if name == "ljspeech" else f"{index}.wav", "")
    first = read_only(put(file, write(texts)))
    assert list(first.utterances.transcript) == texts
    again = kept(read_only(f"out/clean/{file}", output="again"))
    # An audio folder's copy has clips of its own.
    assert [
        (path.replace("/out/clean/", "/") if name == "huggingface" else path, text) for path, text in again
    ] == kept(first)


@settings(max_examples=25)
@given(st.lists(st.text(AWKWARD.replace("\n", "") + "<s>", max_size=8), min_size=1, max_size=8))
def test_read_write_read_keeps_every_kept_utterance(texts):
    names = [f"u{index}" for index in range(len(texts))]
    first = read_only(
        data_dir("d", {name: f"/{name}.wav" for name in names}, text=dict(zip(names, texts, strict=True)))
    )
    assert list(first.utterances.transcript) == [text.strip(" \t") for text in texts]
    assert not kept(first) or kept(read_only("out/clean/d", output="again")) == kept(first)


PIECES = [
    b"a.wav",
    b",",
    b"\t",
    b";",
    b"|",
    b'"',
    b"\n",
    b"\r",
    b"\0",
    b"\xff",
    b"\xd0\xb4",
    b"\xef\xbb\xbf",
    b" ",
    b"1",
    b"-1",
    b"1e999",
    b"u1",
    b"{",
    b"}",
    b'"text":',
    b"../",
    b":5",
    b"[0:1]",
    b"sox ",
    b"nan",
]
BYTES = st.lists(st.sampled_from(PIECES) | st.binary(max_size=3), max_size=30).map(b"".join)
# Random bytes are seldom UTF-8, and so would seldom reach the parsers.
JUNK = BYTES | BYTES.map(lambda data: data.decode(errors="ignore").encode())
HEADS = [
    b"",
    b"wav_filename,wav_filesize,transcript\n",
    b"client_id\tpath\tsentence\n",
    b"path;text;start;end\n",
    b'{"audio_filepath": "a", "text": "b"}\n',
    b"a|b|c\n",
    b"\xff\xfe",
    b"\x1f\x8b",
]


REFUSALS = "|".join(
    [
        r"has no (audio|transcript) (column|key)",
        r"has two columns called",
        r"not JSON Lines",
        r"not a manifest",
        r"damaged or incomplete gzip file",
    ]
)
ENCODING_REFUSALS = r"--encoding|cannot be read as"


def is_utf8(data):
    return data.decode(errors="ignore").encode() == data


def assert_accounted_for(name, contents, outcomes):
    """Counts outcomes only for UTF-8, since what becomes of other bytes is a matter of guessing."""
    shutil.rmtree("out", ignore_errors=True)
    is_text = all(map(is_utf8, contents))
    try:
        report = read_only(name, unsafe_fixes=True, alphabet="en")
    except UsageError as error:
        assert re.search(REFUSALS if is_text else f"{REFUSALS}|{ENCODING_REFUSALS}", str(error))
        assert re.match(rf"{re.escape(name)}[ /:]", str(error))
        assert not list(Path("out").glob("[!.]*"))
        outcomes["refused"] += is_text
        return
    outcomes["judged"] += is_text
    errors = report.findings[(report.findings.severity == "error") & ~report.findings.fixed]
    dropped = set(report.utterances.row[~report.utterances.kept])
    assert dropped == set(errors.row.dropna()) == {int(row["row"]) for row in read_csv("out/rejected.csv")}


def test_arbitrary_bytes_give_findings_or_one_clear_error():
    outcomes = Counter()

    @settings(max_examples=150)
    @given(st.sampled_from(HEADS), JUNK)
    def attempt(head, body):
        put("m.csv", head + body)
        assert_accounted_for("m.csv", [head + body], outcomes)

    attempt()
    # Only junk without a header has cause to be refused.
    assert outcomes["judged"] >= max(30, outcomes["refused"])


def test_arbitrary_tables_give_findings_or_one_clear_error():
    names = ["text", "wav.scp", "utt2spk", "spk2utt", "segments", "feats.scp", "cmvn.scp", "utt2dur"]
    outcomes = Counter()

    @settings(max_examples=100)
    @given(st.dictionaries(st.sampled_from(names), JUNK | JUNK.map(b"u1 ".__add__), max_size=3))
    def attempt(tables):
        shutil.rmtree("d", ignore_errors=True)
        data_dir("d", {"u1": "a.wav", "u2": "b.wav"})
        for name, content in tables.items():
            put(f"d/{name}", content)
        assert_accounted_for("d", tables.values(), outcomes)

    attempt()
    assert outcomes["judged"] >= max(20, outcomes["refused"])


AUDIO = ["ok.wav", "other.wav", "ok.flac", "tiny.wav", "fast.wav", "stereo.wav", "cut.wav", "gone.wav"]
ROWS = st.lists(
    st.tuples(
        st.sampled_from(AUDIO), st.sampled_from(["yes", "Yes!", "", "a\u200bb", "aa" * 20, "да", "no "])
    ),
    max_size=8,
)
OPTIONS = st.fixed_dictionaries(
    {
        "profile": st.sampled_from(["deepspeech", "coqui", "kaldi", "generic"]),
        "alphabet": st.sampled_from(["en", None]),
    }
)


@settings(max_examples=12)
@given(ROWS, ROWS, OPTIONS, st.sampled_from([{}, {"fix": True}, {"unsafe_fixes": True}]))
def test_clean_manifests_checked_again_give_no_error(train, dev, options, fixes):
    for name, seed, more in (
        ("ok.wav", 1, {}),
        ("ok.flac", 1, {}),
        ("other.wav", 2, {}),
        ("tiny.wav", 3, {"count": 300}),
        ("fast.wav", 4, {"rate": 22050}),
        ("stereo.wav", 5, {"channels": 2}),
    ):
        clip(name, seed=seed, **more)
    put("cut.wav", encoded(noise())[:5000])
    first = check([manifest("train.csv", train), manifest("dev.csv", dev)], **options, **fixes).summary
    again = check(["out/clean/train.csv", "out/clean/dev.csv"], "again", **options).summary
    assert (again["errors"], again["total"]) == (0, first["kept"])
