"""Delimited manifests as people really have them."""

import gzip
import io
import zipfile
from pathlib import Path

import pytest
from builders import HEADER, about_files, check, clip, errors, message, put, read_csv, read_only

from corpuslint import UsageError

pytestmark = pytest.mark.slow

ROWS = [
    ("clips/a.wav", "32044", "привет мир"),
    ("clips/b.wav", "32044", "как дела сегодня"),
    ("clips/c.wav", "32044", "хорошо спасибо"),
]
PLAIN = "".join(",".join(row) + "\n" for row in [HEADER, *ROWS])
HEAD, BODY = PLAIN.split("\n", 1)
DIALECT, ENCODING = ("manifest-dialect", "error"), ("invalid-encoding", "error")
TWINS = {
    "crlf": (PLAIN.replace("\n", "\r\n"), None),
    "cr": (PLAIN.replace("\n", "\r"), None),
    "cr-cr-lf": (PLAIN.replace("\n", "\r\r\n"), None),
    "no final newline": (PLAIN.rstrip(), None),
    "blank lines": (PLAIN.replace("\n", "\n\n"), None),
    "all quoted": ("".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in [HEADER, *ROWS]), None),
    "reordered": ("".join(",".join(row[::-1]) + "\n" for row in [HEADER, *ROWS]), None),
    "trailing commas": (PLAIN.replace("\n", ",,\n"), None),
    "gzip": (gzip.compress(PLAIN.encode()), None),
    "semicolons": (PLAIN.replace(",", ";"), DIALECT),
    "tabs": (PLAIN.replace(",", "\t"), DIALECT),
    "pipes": (PLAIN.replace(",", "|"), DIALECT),
    "padded": (PLAIN.replace(",", ", "), DIALECT),
    "bom": (PLAIN.encode("utf-8-sig"), DIALECT),
    "utf-16": (PLAIN.replace(",", "\t").encode("utf-16"), DIALECT),
    "utf-16 without a mark": (PLAIN.encode("utf-16-be"), DIALECT),
    "sep": ("sep=;\n" + PLAIN.replace(",", ";"), DIALECT),
    "title": ("My corpus, v2,\n,,\n" + PLAIN, DIALECT),
    "empty rows": (PLAIN + ",,\n  \n", DIALECT),
    "header case": (" WAV Filename,Wav_Filesize ,Transcript\n" + BODY, DIALECT),
    "joined": (PLAIN.replace("clips/c", "\ufeff" + HEAD + "\nclips/c"), DIALECT),
    "float sizes": (PLAIN.replace("32044", "32044.0"), DIALECT),
    "rounded sizes": (PLAIN.replace("32044", "3.20E+04"), DIALECT),
    "blank sizes": (PLAIN.replace("32044", ""), DIALECT),
    "backslashes": (PLAIN.replace("/", "\\"), DIALECT),
    "cp1251": (PLAIN.encode("cp1251"), ENCODING),
}


@pytest.mark.parametrize("name", TWINS)
def test_a_dialect_reads_as_its_clean_twin(name):
    content, finding = TWINS[name]
    for path, _, _ in ROWS:
        clip(path)
    report = check(put("m.csv", content), alphabet="ru")
    assert list(zip(report.findings.rule, report.findings.severity, strict=True)) == (
        [finding] if finding else []
    )
    copied = [tuple(row[column] for column in HEADER) for row in read_csv("out/clean/m.csv")]
    assert copied == [(f"../../{path}", size, text) for path, size, text in ROWS]


def test_a_dialect_only_warns_under_another_trainer():
    assert about_files(read_only(put("m.csv", TWINS["semicolons"][0]), profile="generic")) == [
        ("manifest-dialect", "warning")
    ]


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        (b"x.wav,1,one, two", "malformed-row"),
        (b"x.wav,1", "malformed-row"),
        (b",1,no path", "malformed-row"),
        (b'x.wav,1,"never closed', "malformed-row"),
        (b"x.wav,1,caf\xe9", "invalid-encoding"),
        ("x.wav,1,привет всем".encode("cp1251"), "invalid-encoding"),
        (b"x\0.wav,1,a", "malformed-row"),
    ],
)
def test_a_bad_row_costs_only_itself(line, rule):
    content = (
        f'{HEAD}\na.wav,1,"two\nlines"\n'.encode()
        + line
        + '\nb.wav,1,дом\nc.wav,1,ends with"\nd.wav,1,"x, y"\n'.encode()
    )
    report = read_only(put("m.csv", content))
    assert errors(report) == [[], [rule], [], [], []]
    assert list(report.utterances.line) == [2, 4, 5, 6, 7]
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")] == [
        "two\nlines",
        "дом",
        'ends with"',
        "x, y",
    ]
    assert [row["line"] for row in read_csv("out/rejected.csv")] == ["4"]
    assert errors(read_only("m.csv", select="fit"))[1] == [rule]  # nothing is lost unseen


def test_a_quoted_newline_may_straddle_two_batches():
    rows = [f"{index}.wav,1,a" for index in range(40_000)]
    rows[32_766] = 'x.wav,1,"one\ntwo"'
    report = read_only(put("m.csv", "\n".join([HEAD, *rows])))
    assert (len(report.utterances), report.utterances.transcript[32_766], report.utterances.line[39_999]) == (
        40_000,
        "one\ntwo",
        40_002,
    )


CV = "client_id\tpath\tsentence\tup_votes\n"


@pytest.mark.parametrize(
    ("cells", "sentences", "lost"),
    [
        (['"Open', "plain", 'closed"', "last"], ['"Open', "plain", 'closed"', "last"], "2"),
        (['"Whole."', 'He said "no"'], ['"Whole."', 'He said "no"'], None),
        (['"He said ""no"""', '"Wrapped"'], ['He said "no"', "Wrapped"], None),
    ],
)
def test_common_voice_quoting_is_told_apart(cells, sentences, lost):
    report = read_only(
        put("v.tsv", CV + "".join(f"s\t{index}.mp3\t{cell}\t2\n" for index, cell in enumerate(cells)))
    )
    assert list(report.utterances.transcript) == sentences
    assert list(report.findings.found) == ([lost] if lost else [])
    assert list(read_only("out/clean/v.tsv", output="again").utterances.transcript) == sentences


def test_a_release_folder_means_its_three_splits():
    for split in ("train", "dev", "test", "validated"):
        put(f"ru/{split}.tsv", f"{CV}{split}\t{clip(f'ru/clips/{split}.mp3').name}\t{split}\t2\n")
    report = check("ru")
    assert [
        (entry["role"], entry["kept"]["utterances"]) for entry in report.summary["by_input"].values()
    ] == [("train", 1), ("held-out", 1), ("held-out", 1)]
    assert check("out/clean", "again").summary["kept"]["utterances"] == 3


def test_ljspeech_keeps_its_ids_and_its_wavs_folder():
    clip("lj/wavs/LJ001-0001.wav")
    lines = 'LJ001-0001|"Dr. 2|"Doctor two\n'
    report = check(put("lj/metadata.csv", lines + "LJ001-0001|a|a\nLJ001-0002|b|b\n"))
    assert errors(report) == [[], ["duplicate-id"], ["missing-audio"]]
    assert report.utterances.transcript[0] == '"Doctor two'
    assert Path("out/clean/metadata.csv").read_text() == lines
    assert Path("out/clean/wavs/LJ001-0001.wav").is_file()
    assert check("lj/metadata.csv").summary["kept"]["utterances"] == 1  # the link is ours to replace


def test_any_table_is_read_through_its_columns():
    clip("a.wav", 48000)
    put("m.csv", "n;Clip Name;Said;start;end\n1;a.wav;yes;0,5;1,5\n")
    with pytest.raises(UsageError, match="--audio-column"):
        check("m.csv")
    report = check("m.csv", audio_column="clip name", text_column="Said")
    assert (report.utterances.samples[0], report.utterances.transcript[0]) == (16000, "yes")
    assert Path("out/clean/m.csv").read_text() == "n;Clip Name;Said;start;end\n1;../../a.wav;yes;0,5;1,5\n"


def workbook():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("[Content_Types].xml", "")
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            "wav_filename,wav_filesize,transcri\na.wav,1,a\n",
            "'wav_filesize', 'transcri'. The nearest is 'transcri': rename it to 'transcript'",
        ),
        ("a.wav,1,hello\n", "header seems to be missing"),
        (f"{HEAD},transcript\n", "two columns"),
        (workbook(), "Excel workbook"),
        (bytes(range(256)) * 9, "binary data"),
        (gzip.compress(PLAIN.encode())[:-9], "damaged or incomplete gzip"),
        ('[\n  {\n    "audio_filepath": "a.wav"\n  }\n]', "no transcript key"),
        ('{"text": ' + "[" * 9999 + "}", "nested over 64"),
        (f"{HEAD}\na.wav,1,{'a' * 2**20}\n", "m.csv:2: this line is over 1 MiB"),
    ],
    ids=range(9),
)
def test_what_cannot_be_read_is_named(content, words):
    with pytest.raises(UsageError, match=words):
        read_only(put("m.csv", content))


@pytest.mark.parametrize("content", ["", "\n", HEAD])
def test_an_empty_manifest_warns(content):
    report = check(put("m.csv", content), no_html=False)
    assert about_files(report) == [("empty-manifest", "warning")]
    assert "no rows" in message(report, "empty-manifest")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("path,speaker,text\na.wav,s,one\npath,text,speaker\nb.wav,two,s\n", ["one", "two"]),
        (
            "path,text\na.wav,one\ntext,path\ntwo,b.wav\npath,mood,text\nc.wav,x,y\npath,text\nd.wav,four\n",
            ["one", "two", None, "four"],
        ),
        ("wavs/a.wav|one two|0\nwavs/b.wav|three|1\n", ["one two", "three"]),
        ("path,text,speaker\na.wav,hello, world,\nb.wav,two,\n", [None, "two"]),
        ("path,text,\na.wav,one,x\nb.wav,two,y\n", ["one", "two"]),
        ('text,path\n"the year,1999\nwas good",a.wav\n', ["the year,1999\nwas good"]),
        ('path,text\na.wav,"we met in\n1999, in Rome"\n', ["we met in\n1999, in Rome"]),
        ('path,text\na,"open\nb,two\nc,closed"\n', [None, "two", 'closed"']),
        ('path|text\na.wav|"one | two"\n', ["one | two"]),
        ('path,text\na.wav,"one\n\ufefftwo"\n', ["one\n\ufefftwo"]),
        (
            "path,text\na.wav,bună ziua oraş\nb.wav,ţara mea şi a ta\n".encode("cp1250"),
            ["bună ziua oraş", "ţara mea şi a ta"],
        ),
        (
            '{"audio": "a.wav", "text": "one"}\n"text": "cut"}\n{"audio": "c.wav", "text": "two"}\n',
            ["one", None, "two"],
        ),
    ],
    ids=range(12),
)
def test_a_transcript_is_read_right_or_its_row_is_dropped(content, texts):
    rows = read_only(put("m.txt", content)).utterances
    assert [text if kept else None for text, kept in zip(rows.transcript, rows.kept, strict=True)] == texts


@pytest.mark.parametrize(
    "content",
    [
        "path,text,start,end\na.wav,a,00:00:00.5,0:01.5\n",
        '{"audio": "a.wav", "text": "a", "start": 0.5, "end": 1.5}',
    ],
)
def test_spans_in_other_spellings(content):
    clip("a.wav", 48000)
    assert check(put("m.txt", content)).utterances.samples[0] == 16000


def test_a_table_that_the_trainer_cannot_read_points_at_to():
    put("cv-valid-train.csv", "filename,text,up_votes\na.mp3,yes,1\n")
    assert "--to deepspeech" in read_only("cv-valid-train.csv", profile="deepspeech").summary["notes"][0]
    assert read_only("cv-valid-train.csv", to="deepspeech").summary["notes"] == []


def test_a_later_header_may_have_an_index_column():
    rows = read_only(put("m.csv", "path,text\na.wav,yes\n,path,text\n0,b.wav,no\n")).utterances
    assert rows[["id", "transcript"]].values.tolist() == [["a.wav", "yes"], ["b.wav", "no"]]


def test_a_stray_quote_under_a_reordered_header_swallows_no_row():
    rows = read_only(put("m.csv", 'path,text\nc.wav,yes\ntext,path\n"hello,a.wav\nbye",b.wav\n')).utterances
    assert list(rows.line) == [2, 4, 5]
    assert rows.transcript.iloc[-1] == 'bye"'
