"""Manifests that have no lines of their own: workbooks and JSON arrays."""

import datetime
import gzip
import json
from pathlib import Path

import openpyxl
import pytest
from builders import errors, put, read_only, rules_by_row

from corpuslint import UsageError


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.iter_rows() for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    book.save(path)
    return path


def test_a_workbook_as_people_lay_it_out():
    day = datetime.datetime(2020, 1, 2)
    header = [None, "File Path", " TEXT", "Speaker", "recorded"]
    rows = [["My corpus"], [], header, [None, "a.wav", "=1+1", 7, day], [], header, [None, "b.wav", None, 7]]
    rows += [[None, "c.wav", 42, 8], [None, None, "lost"], [None, "d.wav", " a_x005F_x0041_b", 8]]
    report = read_only(workbook("m.xlsx", notes=[["read me"]], data=rows), fix=True)
    found = report.utterances
    assert list(found.line) == [4, 7, 8, 9, 10]
    assert list(found.kept) == [True, False, True, False, True]
    assert (list(found.transcript[found.kept]), found.speaker[0]) == (["=1+1", "42", "a_x0041_b"], "7")
    assert "only the sheet 'data'" in report.summary["notes"][0]
    copy = openpyxl.load_workbook("out/clean/m.xlsx")["data"]
    assert [list(row) for row in copy.values][:3] == [
        header,
        [None, "../../a.wav", "=1+1", 7, day],
        [None, "../../c.wav", 42, 8, None],
    ]
    assert copy["C2"].data_type == "s"
    again = read_only("out/clean/m.xlsx", output="again").utterances
    assert list(again.transcript) == list(found.transcript[found.kept])


def test_a_workbook_may_give_spans_as_times():
    rows = [["path", "text", "start", "end"], ["a.wav", "a", datetime.time(0, 1, 2), 63.5]]
    found = read_only(workbook("m.xlsx", data=rows)).utterances
    assert (found.start[0], found.end[0]) == (62, 63.5)


def test_an_error_cell_is_no_empty_one():
    rows = [
        ["path", "text", "start", "end", "speaker", "score"],
        ["a.wav", "a", "#N/A", 2, "ann", 1],
        ["b.wav", "b", "#REF!", "#REF!", "ann", 1],
        ["c.wav", "#DIV/0!", 0, 2, "ann", 1],
        ["d.wav", "d", 0, 2, "#N/A", 1],
        ["e.wav", "e", 0, 2, "ann", "#DIV/0!"],
        ["#REF!", "#REF!", None, None, None, None],
        ["f.wav", "f", None, None, "ann", 1],
    ]
    report = read_only(workbook("m.xlsx", data=rows))
    assert rules_by_row(report) == [
        *[["malformed-row"]] * 2,
        ["leftover-markup"],
        *[["malformed-row"]] * 3,
        [],
    ]
    assert list(report.utterances.kept) == [False, False, False, True, True, False, True]
    assert list(report.utterances.speaker.isna()[3:5]) == [True, False]
    cell = openpyxl.load_workbook("out/clean/m.xlsx")["data"]["F3"]
    assert (cell.value, cell.data_type) == ("#DIV/0!", "e")


def test_every_sheet_with_a_header_is_read_and_copied():
    train = [["path", "text", "age"], ["a.wav", "a  a", 30], ["b.wav", None, 40]]
    test = [["A title"], ["sentence", "note", "file"], [None, None, "c.wav"], ["d  d", "x", "d.wav"]]
    report = read_only(workbook("m.xlsx", train=train, notes=[["read me"]], test=test), fix=True)
    rows = report.utterances
    assert list(zip(rows.id, rows.split, rows.kept, strict=True)) == [
        ("a.wav", "train", True),
        ("b.wav", "train", False),
        ("c.wav", "test", False),
        ("d.wav", "test", True),
    ]
    empty = report.findings[report.findings.rule == "empty-transcript"]
    assert list(zip(empty.file, empty.line, strict=True)) == [("m.xlsx[train]", 3), ("m.xlsx[test]", 3)]
    assert {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook("out/clean/m.xlsx")} == {
        "train": [("path", "text", "age"), ("../../a.wav", "a a", 30)],
        "test": [("sentence", "note", "file"), ("d d", "x", "../../d.wav")],
    }


def test_workbooks_that_cannot_be_read_are_named():
    with pytest.raises(UsageError, match="--text-column 'txet'"):
        read_only(workbook("m.xlsx", data=[["A title"], ["path", "txet"], ["a.wav", "a"]]))
    with pytest.raises(UsageError, match="damaged or incomplete Excel workbook"):
        read_only(put("m.xlsx", Path("m.xlsx").read_bytes()[:-200]))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1000000"] = "a"
    book.save("m.xlsx")
    with pytest.raises(UsageError, match="over the limit"):
        read_only("m.xlsx")


RECORDS = [
    {"audio": "a.wav", "text": " é", "x": [1]},
    7,
    {"audio": "b.wav", "text": "b", "offset": 1, "duration": 2},
]


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("m.json", json.dumps(RECORDS).encode(), [1, 2, 3]),
        ("m.json", json.dumps(RECORDS, indent=2).replace("\n", "\r\n").encode("utf-16"), [2, 9, 10]),
        ("m.json.gz", gzip.compress(json.dumps(RECORDS).encode()[:-1] + b",]"), [1, 2, 3]),
    ],
    ids=["one line", "indented", "gzipped"],
)
def test_a_json_array_and_its_copy(name, content, lines):
    report = read_only(put(name, content), fix=True)
    assert (errors(report), list(report.utterances.line)) == ([[], ["malformed-row"], []], lines)
    assert report.findings.set_index("rule").line["malformed-row"] == lines[1]
    assert report.utterances.end[2] == 3
    with (gzip.open if name.endswith(".gz") else open)(f"out/clean/{name}", "rb") as file:
        assert json.load(file) == [
            RECORDS[0] | {"audio": "../../a.wav", "text": "é"},
            RECORDS[2] | {"audio": "../../b.wav"},
        ]


def test_a_json_array_on_one_long_line():
    records = [{"audio": f"{number}.wav", "text": "a" * 400} for number in range(3000)]
    assert len(read_only(put("m.json", json.dumps(records))).utterances) == 3000


def test_bad_bytes_in_a_json_array_cost_one_row():
    records = [{"audio": f"{number}.wav", "text": "é" * bool(number) + "x"} for number in range(4)]
    content = json.dumps(records, ensure_ascii=False, indent=1).encode().replace(b'"x"', b'"\xff"')
    assert errors(read_only(put("m.json", content))) == [["invalid-encoding"], [], [], []]


def test_a_json_array_that_was_cut_is_named():
    with pytest.raises(UsageError, match=r"m\.json:3: this is not valid JSON"):
        read_only(put("m.json", '[\n{"audio": "a.wav", "text": "a"},\n{"audio": "b'))
