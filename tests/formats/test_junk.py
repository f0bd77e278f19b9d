"""An input in which nothing parses is refused, before its lines have each cost a finding."""

import gzip
from pathlib import Path

import pytest
from builders import errors, put, read_only

from corpuslint import UsageError

RECORDING = '{"id": "a", "sources": [], "sampling_rate": 16000, "num_samples": 1, "duration": 1}\n'


@pytest.mark.parametrize(
    ("name", "start", "junk"),
    [
        ("m.csv.gz", "path,text\n", "x\n"),
        ("m.jsonl.gz", '{"audio": "a.wav", "text": "a"}\n', '{"offset"\n'),
        ("m.json.gz", '[{"audio": "a.wav", "text": "a"}\n', ",1\n"),
        ("d/recordings.jsonl.gz", RECORDING, "x\n"),
        ("d/wav.scp", "", "x\n"),
        ("d/1-2.trans.txt", "", "x\n"),
        ("data.list", "a.tar\n" * 20, "x\n"),
        ("talk.stm.gz", "", "x\n"),
        ("talk.srt", "", "1: -->\n"),
    ],
)
def test_every_kind_of_reader_stops_early(name, start, junk):
    content = (start + junk * 1_000_000).encode()
    put(name, gzip.compress(content, 1) if name.endswith(".gz") else content)
    if start == RECORDING:
        put("d/supervisions.jsonl", '{"id": "a", "recording_id": "a", "start": 0, "duration": 1}\n')
    with pytest.raises(UsageError, match="over 50,000 records that cannot be read"):
        read_only(name.partition("/")[0])
    assert not Path("out/findings.parquet").exists()


def test_one_sound_row_or_few_rows_still_get_a_report():
    with pytest.raises(
        UsageError, match=r"None of the 101 records of m\.csv can be read\. m\.csv:2: It has 1 field"
    ):
        read_only(put("m.csv", "path,text\n" + "x\n" * 101))
    assert errors(read_only(put("m.csv", "path,text\n" + "x\n" * 100))) == [["malformed-row"]] * 100
    assert read_only(put("m.csv", "path,text\n" + "x\n" * 500 + "a.wav,yes\n")).utterances.kept.sum() == 1
