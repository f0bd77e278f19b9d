"""Lines of CSV, JSON and wav.scp are parsed as a library, or each line by itself, would have them."""

import csv
import io
import json
import os
import random
import re
from pathlib import Path
from unittest.mock import Mock

import pyarrow as pa
import pytest
from builders import read_only
from hypothesis import given, settings
from hypothesis import strategies as st

from corpuslint.formats.commands import template_of, with_source
from corpuslint.formats.json_records import parse_json
from corpuslint.formats.kaldi.entries import _wav_entry, wav_entries
from corpuslint.formats.tables.csv_splitter import Layout, Quoting, RecordSplitter, detect_quoting
from corpuslint.formats.textfile import Lines, TextFile

pytestmark = pytest.mark.slow

chances = st.integers().map(random.Random)


def sliced(texts):
    return pa.array(['"before"', *texts], pa.string())[1:]


def invented_cells(chance, delimiter, width):
    def cell():
        text = "".join(
            chance.choices(("я", "a", " ", '"', delimiter), (5, 5, 2, 2, 1), k=chance.randrange(5))
        )
        quoted = '"' + text.replace('"', '""') + '"'
        if chance.random() < 0.05:
            return chance.choice((text, quoted + " ", quoted + "x", "\xa0", "\xa0Path", "\x1a"))
        return quoted if chance.random() < 0.3 or {'"', delimiter} & set(text) else text

    return delimiter.join(cell() for _ in range(width))


def split(lines, delimiter=",", size=1000):
    splitter = RecordSplitter(Layout(("path", "text"), 0, 1, 1, delimiter=delimiter), Mock())
    blocks = (Lines(2 + at, sliced(lines[at : at + size]), {}) for at in range(0, len(lines), size))
    return [
        (line, cells, records.faults.get(at))
        for records in splitter.split(blocks)
        for at, (line, cells) in enumerate(zip(records.lines, records.cells.to_pylist(), strict=True))
    ]


@given(st.lists(st.text('я ",\t\n', max_size=6), max_size=20), st.sampled_from(",\t"))
def test_what_the_standard_library_writes_is_read_back(texts, delimiter):
    rows, file = [[f"{number}.wav", text] for number, text in enumerate(texts)], io.StringIO()
    csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    assert [cells for _, cells, _ in split(file.getvalue().split("\n"), delimiter)] == rows


@given(chances)
def test_odd_lines_give_the_same_records_in_blocks_of_any_size(chance):
    lines = [invented_cells(chance, ",", chance.choice((0, 1, 2, 2, 2, 2, 3))) for _ in range(150)]
    assert split(lines) == split(lines, size=1) == split(lines, size=7)


def quoting_line_by_line(lines, default):
    is_whole = re.compile(r'"(?:[^"]|"")*"').fullmatch
    escapes = strays = swallowed = 0
    opened = first = None
    for number, line in enumerate(lines, 1):
        for column, cell in enumerate(cells := line.split("\t")):
            if is_whole(cell):
                escapes += '""' in cell[1:-1] or column == 1
            elif '"' in cell:
                strays += not (default and (is_whole(cell + '"') or is_whole('"' + cell)))
        if opened and '"' in line.replace('""', ""):
            swallowed, opened = swallowed + number - opened, None
        elif not opened and any('"' in cell and is_whole(cell + '"') for cell in cells):
            opened, first = number, first or number
    if escapes > strays or (default and not strays):
        return Quoting(True)
    return Quoting(False, swallowed + (len(lines) - opened if opened else 0), first)


@given(st.lists(st.text('"я\t', max_size=7), min_size=1, max_size=6), st.booleans())
@settings(max_examples=200)
def test_quoting_is_detected(lines, default):
    Path("m.tsv").write_text("".join(f"{line}\n" for line in lines), "utf-8")
    assert detect_quoting(TextFile("m.tsv", "m.tsv"), "\t", 1, default) == quoting_line_by_line(
        lines, default
    )


COMMANDS = ("sox {} -t wav -r 16000 - |", "flac -c -d -s {} |", "cat {}|sox -t wav - -t wav - speed 0.9 |",
            'sox -v 0.9 "{}" -t wav - |', "ffmpeg -i '{}' -f wav - |", "ffmpeg -v a.wav -i {} -f wav - |",
            "ffmpeg -v {} -i b.wav -f wav - |", "ffmpeg -v 'a'.wav -i {} -f wav - |", "wav-copy {}:12 - |",
            "sox -r 8k -b 16 -e signed {} -t wav - |", "cat 'x {} y' |", "cat x\\ {} |", "cat '{} |",
            "cat {}", "/v2.5/sph2pipe -f wav -c 1 {} |", "unknown {} |", "{}", "{}:5")  # fmt: skip
STEMS = ("a", "b", "ab", "/d/ab", "d.x/ab", "дом/яя", "-ab", "d/", "d/.", "..", "a b", "a\xa0b", "a\x85b",
         "ark:ab", "$ab", "~/ab", "a=b,cd", "a\\b", "")  # fmt: skip


def invented_commands(chance):
    shapes = chance.sample(COMMANDS, 3)
    extensions = chance.sample((".wav", ".flac", ".raw", ".WAV", ".a.mp3", ""), 2)
    paths = [chance.choice(STEMS) + chance.choice(extensions) for _ in range(150)]
    return [None if chance.random() < 0.05 else chance.choice(shapes).format(path) for path in paths]


@given(chances)
def test_commands_are_read(chance):
    values = [*invented_commands(chance), "cat a.wav |"]
    columns = {name: each.to_pylist() for name, each in wav_entries(sliced(values), lambda *_: None).items()}
    for row, value in enumerate(values):
        if value is None:
            assert not any(column[row] for column in columns.values())
            continue
        entry = _wav_entry(value)
        expected = {"audio": entry.audio, "byte_offset": entry.byte_offset, "effects": entry.effects}
        expected |= entry.decoding._asdict()
        assert {name: columns[name][row] for name in expected} == expected


@given(chances)
def test_a_command_reads_its_new_source_in_the_same_way(chance):
    for command in filter(None, invented_commands(chance)):
        entry = _wav_entry(command)
        is_plain = re.fullmatch(r"[^-].*\w\.\w+", entry.audio or "") and not command.startswith("ffmpeg -v")
        if command.endswith("|") and is_plain:
            assert with_source(command, entry.audio) == command
            path = chance.choice(("/new/a b", "it's", "x")) + os.path.splitext(entry.audio)[1]
            assert _wav_entry(with_source(command, path)) == entry._replace(audio=path)


def test_usual_commands_share_their_templates():
    files = [f"/clips/{row}-a.flac" for row in range(10) for _ in range(5)]
    templates, found = zip(*map(template_of, map(str.format, COMMANDS[:5] * 10, files)), strict=True)
    assert (len(set(templates)), list(found)) == (5, files)


json_texts = st.text() | st.text('я"\\,:{}[]\n')
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | json_texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


STYLES = ({}, {"ensure_ascii": False}, {"separators": (",", ":")}, {"separators": (" ,\t", " : ")})


@given(json_values, st.sampled_from(STYLES))
def test_values_are_parsed_as_the_standard_library_does(value, style):
    text = json.dumps(value, **style)
    assert repr(parse_json(text)) == repr(json.loads(text))


@given(chances)
def test_numbers_are_parsed_as_the_standard_library_does(chance):
    def digits(most):
        return "".join(chance.choices("0001234567899", k=chance.randint(1, most)))

    def number():
        sign, whole = chance.choice(("", "-")), int(digits(chance.choice((1, 13))))
        fraction = chance.choice(("", f".{digits(3)}", f".{digits(20)}"))
        return f"{sign}{whole}{fraction}" + f"e-{digits(2)}" * (chance.random() < 0.1)

    numbers = f"[{', '.join(number() for _ in range(300))}]"
    assert repr(parse_json(numbers)) == repr(json.loads(numbers))


ODD_VALUES = ("null", "true", '""', '"1.5"', "0", "-0", "-1", "7", "1e-5", "1e13", "NaN", "1" * 30, "[1, 2]",
              '["a.wav"]', '{"path": "p.wav"}', '"a\\\\b.wav"', '"\\ud800"', '"\\u0414\\n"',
              f'"{"x" * 260}"')  # fmt: skip
USUAL_VALUES = {"duration": "2.5", "offset": "1", "start": "0.5", "end": "2", "speaker": '"s"', "id": "3",
                "lang": '"ru"', "pred_text": '"да"', "sample_rate": "16000", "split": '"train"',
                "channel": "null", "span": '"x"', "rttm_filepath": '"r"', "normalized_text": '"n"',
                'a\\"b': "[{}]", "more": "1.50"}  # fmt: skip


def invented_json(chance, audio, text):
    usual = dict(chance.sample(sorted(USUAL_VALUES.items()), chance.randrange(6)))
    usual |= {"duration": "2.50"} if chance.random() < 0.7 else {}

    def line(row):
        values = {audio: f'"{row}.wav"', text: chance.choice(('"да"', '"Да, \\"нет\\"!"'))} | usual
        if row and chance.random() < 0.4:
            key = chance.choice([*values, *values, *USUAL_VALUES])
            values[key] = chance.choice(ODD_VALUES)
            if chance.random() < 0.2:
                del values[key]
        whole = (
            "{" + chance.choice((",", ", ")).join(f'"{key}": {value}' for key, value in values.items()) + "}"
        )
        return (
            chance.choice(("", " ", whole[:-1], whole + whole, "[]"))
            if row > 1 and chance.random() < 0.05
            else whole
        )

    return "".join(f"{line(row)}\n" for row in range(80))


@pytest.mark.parametrize("keys", [("audio_filepath", "text"), ("path", "sentence")])
@given(chance=chances)
@settings(max_examples=10)
def test_json_lines_give_the_same_in_small_batches_and_by_the_standard_library(keys, chance):
    Path("m.jsonl").write_text(invented_json(chance, *keys), "utf-8")
    paths = chance.choice(("keep", "absolute"))

    def outcome():
        report = read_only("m.jsonl", alphabet="ru", unsafe_fixes=True, output_paths=paths)
        tables = (each.to_json() for each in (report.findings, report.utterances))
        return *tables, Path("out/clean/m.jsonl").read_bytes()

    at_once = outcome()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpuslint.schema.rows._BATCH_ROWS", 11)
        patch.setattr("msgspec.json.decode", json.loads)
        patch.setattr("corpuslint.formats.json_records._decode_record", Mock(side_effect=ValueError))
        assert at_once == outcome()
