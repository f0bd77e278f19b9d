"""Manifests past the limits, just under them, and damaged at random."""

import gzip
import random

import pytest
from builders import clip, jsonl, put, read_only, rules_by_row
from mangling import MANIFESTS, mangled

from corpuslint import UsageError
from corpuslint.formats import textfile
from corpuslint.formats.plan import name_copies
from corpuslint.formats.reading import Input

pytestmark = pytest.mark.slow

CSV, JSON = b"path,text\na.wav,a\n", b'{"audio": "a.wav", "text": "a"}\n'


@pytest.mark.parametrize("line", [b"\n", b"a.wav,a\n"])
def test_a_gzip_bomb_is_refused(line):
    # Members of one gzip file may follow each other.
    bomb = gzip.compress(CSV) + gzip.compress(line * 1_000_000) * 2000
    with pytest.raises(UsageError, match="the limit for"):
        read_only(put("m.csv.gz", bomb))


def test_the_limit_on_lines(monkeypatch):
    monkeypatch.setattr(textfile, "MAX_LINES", 10)
    assert len(read_only(put("m.csv", CSV + b"b.wav,b\n" * 8)).utterances) == 9
    with pytest.raises(UsageError, match="over 10 lines"):
        read_only(put("m.csv", CSV + b"b.wav,b\n" * 9))


@pytest.mark.parametrize(
    ("name", "head", "blank", "row"),
    [
        ("m.csv.gz", CSV, b"\n", b"b.wav,b"),
        ("m.csv.gz", CSV, b" ,\n", b"b.wav,b"),
        ("m.jsonl.gz", JSON, b" \n", JSON.replace(b"a.wav", b"b.wav")),
    ],
)
def test_rows_keep_their_lines_among_millions_of_blank_ones(name, head, blank, row):
    report = read_only(put(name, gzip.compress(head + blank * 2_000_000 + row)))
    first = head.count(b"\n")
    assert list(report.utterances.line) == [first, first + 2_000_001]


@pytest.mark.parametrize(
    ("name", "head", "row", "cell"),
    [("m.csv", "path,text", "a.wav,a", ",start"), ("m.txt", "", "a.wav|s|EN|a b", "|1")],
)
def test_the_limit_on_columns(name, head, row, cell):
    def table(further):
        return put(name, "".join(f"{line}{cell * further}\n" for line in (head, row) if line))

    assert list(read_only(table(16_380)).utterances.kept) == [True]
    with pytest.raises(UsageError, match="over 16,384 columns"):
        read_only(table(100_000))


def test_a_run_of_open_quotes_costs_only_its_own_rows():
    report = read_only(put("m.csv", CSV + b'x","\n' * 20_000 + b"b.wav,b\n"))
    assert list(report.utterances.id[report.utterances.kept]) == ["a.wav", "b.wav"]
    assert len(report.utterances) == 20_002


def test_records_with_very_many_keys():
    records = [
        {"audio": f"{row}.wav", "text": "a"} | {f"{row}{key}": 0 for key in range(30_000)} for row in range(3)
    ]
    assert rules_by_row(read_only(jsonl("m.jsonl", records))) == [[], [], []]


def test_very_many_inputs_of_one_name():
    inputs = [Input("", f"/corpus/{index}/train.csv", format="deepspeech") for index in range(30_000)]
    name_copies(inputs, None)
    assert [input.name for input in inputs] == [f"{index}/train.csv" for index in range(30_000)]


def test_a_table_whose_row_starts_with_a_brace_is_no_json():
    assert list(read_only(put("m.csv", "text,path\n{noise} yes,a.wav\n")).utterances.id) == ["a.wav"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("name", MANIFESTS)
def test_the_copy_of_a_damaged_manifest_holds_just_the_kept_rows(name):
    for path in ("a.wav", "b.wav", "clips/a.mp3", "audios/a.wav", "wavs/a.wav"):
        clip(path)
    put("a.txt", "yes")
    compared = 0
    for seed in range(15):
        try:
            report = read_only(put(name, mangled(MANIFESTS[name].encode(), random.Random(seed))))
        except UsageError:
            continue
        if copy := report.summary["by_input"][name]["clean"]:
            kept = report.utterances[report.utterances.kept]
            again = read_only(f"out/{copy}", output="again").utterances
            # Without the rows that showed it, a TSV's quotes may be taken for quoting.
            read, written = (rows.transcript.str.replace('"', "") for rows in (again[again.kept], kept))
            assert list(read) == list(written), seed
            compared += 1
    assert compared
