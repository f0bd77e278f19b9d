"""Making decisions: from Python, and by filling in the sheet that `report` prints."""

import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from builders import (
    check,
    check_texts,
    cli,
    clip,
    everything_in,
    jsonl,
    manifest,
    put,
    read_csv,
    spoken,
    tool,
)
from hypothesis import given
from hypothesis import strategies as st

import corpuslint
from corpuslint import UsageError, load_report
from corpuslint.text.spreadsheets import guarded, unguarded

pytestmark = pytest.mark.slow

FILE = "corpuslint-decisions.csv"


def recorded(path=FILE):
    return [(row["id"], row["action"], row["transcript"] or row["rule"]) for row in read_csv(path)]


@pytest.mark.parametrize(
    "choice",
    [
        lambda report: 1,
        lambda report: "1.wav",
        lambda report: ["1.wav", 1],
        lambda report: report.utterances.transcript == "b ",
        lambda report: report.utterances.id[1:2],
        lambda report: report.findings.row,
        lambda report: report.worst("stray-whitespace"),
    ],
)
def test_the_ways_to_name_rows(choice):
    report = check_texts(["a", "b ", "c"])
    assert report.decide(choice(report), "drop") == Path(FILE).resolve()
    assert recorded() == [("1.wav", "drop", "")]


@pytest.mark.parametrize(
    ("rows", "action", "more", "words"),
    [
        (2, "drop", {}, "no row 2"),
        ("x.wav", "drop", {}, "x.wav"),
        (None, "drop", {}, "None"),
        ([True], "drop", {}, "one boolean for each"),
        (0, "remove", {}, "keep, drop or edit"),
        (0, "edit", {"transcript": " "}, "needs the new transcript"),
        (0, "keep", {"transcript": "b"}, "no other action"),
        (0, "keep", {"rule": "quiet-adio"}, "quiet-audio"),
        (1, "keep", {}, "cannot be kept: empty-transcript"),
        (0, "drop", {"decisions": "m.csv"}, "no file of decisions"),
        (0, "drop", {"decisions": "absent/d.csv"}, "folder that exists"),
    ],
)
def test_a_wrong_decision_is_refused_and_changes_nothing(rows, action, more, words):
    report = check_texts(["a", ""])
    before = everything_in(".")
    with pytest.raises(UsageError, match=words):
        report.decide(rows, action, **more)
    assert everything_in(".") == before


@pytest.mark.parametrize("texts", [["a", "b", "c "], ["a", " B\u200b"]])
def test_a_mask_over_the_findings_is_not_taken_for_rows(texts):
    report = check_texts(texts)
    with pytest.raises(UsageError, match=r"findings\[mask\]"):
        report.decide(report.findings.rule == "stray-whitespace", "drop")


def test_rows_that_cannot_be_kept_are_named_and_the_others_recorded():
    with pytest.warns(UserWarning, match="1 row. '1.wav' cannot be kept"):
        check_texts(["a ", ""], drop="stray-whitespace").decide([0, 1], "keep")
    assert recorded() == [("0.wav", "keep", "")]


def test_a_new_decision_replaces_those_that_it_contradicts():
    report, edit = check_texts("a"), ("0.wav", "edit", "b")
    for action, more, expected in [
        ("drop", {}, [("0.wav", "drop", "")]),
        ("edit", {"transcript": "b"}, [edit]),
        ("keep", {"rule": "text"}, [edit, ("0.wav", "keep", "text")]),
        ("keep", {"rule": "text"}, [edit, ("0.wav", "keep", "text")]),
        ("keep", {}, [edit, ("0.wav", "keep", "")]),
        ("drop", {}, [("0.wav", "drop", "")]),
    ]:
        report.decide(0, action, **more)
        assert recorded() == expected


def test_what_others_wrote_in_the_file_is_not_lost():
    put(FILE, "id;action;who\ngone.wav;drop;Ann\n0.wav;;Bo\na.wav;drop;Cy\n")
    report = check(manifest("m.csv", [("0.wav", "a"), ("a.wav", "b"), ("a.wav", "b")]), depth="manifest")
    report.decide(1, "keep")
    assert [(row["id"], row["who"]) for row in read_csv(FILE)][:3] == [
        ("gone.wav", "Ann"),
        ("0.wav", "Bo"),
        ("a.wav", "Cy"),
    ]
    assert list(report.apply_decisions().utterances.decision.fillna("")) == ["", "keep", "drop"]


def test_git_merges_the_decisions_of_two_people():
    report = check_texts("abcdefghi")
    report.decide([2, 4, 6], "keep", decisions="base.csv")
    for name, row in (("ours.csv", 7), ("theirs.csv", 1)):
        report.decide(row, "drop", decisions=shutil.copy("base.csv", name))
    tool("git", "merge-file", "ours.csv", "base.csv", "theirs.csv")
    assert list(report.apply_decisions("ours.csv").utterances.query("not kept").row) == [1, 7]


def test_two_processes_lose_none_of_each_others_decisions():
    check_texts(["a"] * 30)
    script = "import corpuslint as c; [c.load_report('out').decide(n, 'drop') for n in range({}, 30, 2)]"
    children = [subprocess.Popen([sys.executable, "-c", script.format(first)]) for first in (0, 1)]
    assert [child.wait() for child in children] == [0, 0]
    assert {row["id"] for row in read_csv(FILE)} == {f"{row}.wav" for row in range(30)}
    assert sorted(os.listdir()) == [FILE, f"{FILE}.history", "m.csv", "out"]


def test_a_config_file_cannot_have_a_file_made_elsewhere(monkeypatch):
    folder = check_texts("a").directory
    monkeypatch.chdir(put("work/corpuslint.toml", 'decisions = "../planted.csv"').parent)
    with pytest.raises(UsageError, match="outside the working directory"):
        load_report(folder).decide(0, "drop")
    assert not Path("../planted.csv").exists()


def test_decisions_go_to_the_file_that_the_run_used(monkeypatch):
    used = put("team.csv", "id,action\n").resolve()
    folder = check_texts("a", decisions=used).directory
    monkeypatch.chdir(folder)
    assert load_report(folder).decide(0, "drop") == used


def test_applying_gives_what_a_check_would_and_measures_no_audio():
    clip("fast.wav", rate=22050)
    spoken("m.csv", ["yes", "no 7", "a  b", "so"])
    rows = [(row["wav_filename"], row["transcript"]) for row in read_csv("m.csv")]
    options = {"alphabet": "en", "fix": True, "no_html": False}
    report = check(manifest("m.csv", [*rows, ("fast.wav", "fast")]), **options)
    report.decide(1, "edit", transcript="no seven")
    report.decide(3, "drop")
    assert report.apply_decisions() is report
    assert (report.summary["decoded"], list(report.utterances.kept)) == (0, [True, True, True, False, True])
    applied = (report.utterances, report.findings, everything_in("out/clean"))
    assert "dropped-by-review" in Path("out/report.html").read_text("utf-8")
    checked = check("m.csv", **options)
    assert applied[0].equals(checked.utterances)
    assert applied[1].equals(checked.findings)
    assert applied[2] == everything_in("out/clean")


def test_applying_is_refused_where_it_would_not_give_that():
    @corpuslint.rule(severity="error")
    def short(utterances):
        """It is short."""
        return utterances.transcript.str.len() < 2

    report = check_texts(["a", "bc"], rules=[short])
    with pytest.raises(UsageError, match="custom rule short"):
        load_report("out").apply_decisions()
    put("m.csv", "path,text\n")
    with pytest.raises(UsageError, match="has changed"):
        report.apply_decisions()
    check_texts("abc")
    with pytest.raises(UsageError, match="A later run"):
        report.decide(0, "drop")


def test_a_rules_findings_come_with_ids_and_transcripts():
    check_texts(["a", "b \x1b[2J"], alphabet="en")
    (line,) = cli("report", "out", "--rule", "out-of-alphabet").stdout.splitlines()
    assert line.split("\t")[1:] == ["1.wav", "b <U+001B>[2J"]
    (finding,) = json.loads(cli("report", "out", "--rule", "out-of-alphabet", "--format", "json").stdout)
    assert (finding["id"], finding["transcript"]) == ("1.wav", "b \x1b[2J")


def test_the_sheet_reads_back_as_decisions_and_holds_no_formula():
    clip("=a.wav", 64000)
    texts = ["=1+1 ", "-x; @y ", "so ", "left "]
    spans = [{"audio_filepath": "=a.wav", "offset": at, "duration": 1, "text": texts[at]} for at in range(4)]
    check(jsonl("m.json", spans))
    printed = cli("report", "out", "--rule", "stray-whitespace", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed.removeprefix("\ufeff"))))
    assert [row["transcript"] for row in rows] == ["'=1+1 ", "'-x;' @y ", "so ", "left "]
    assert {(row["id"], row["action"]) for row in rows} == {("'=a.wav", "")}
    with open(FILE, "w", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(
            row | {"action": action} for row, action in zip(rows, ["keep", "edit", "drop", ""], strict=True)
        )
    report = check("m.json", select="stray-whitespace")
    assert list(report.utterances.transcript[:2]) == ["=1+1 ", "-x; @y"]
    assert list(zip(report.findings.row, report.findings.rule, strict=True)) == [
        (2, "dropped-by-review"),
        (3, "stray-whitespace"),
    ]


def test_what_the_sheet_spells_out_is_read_back():
    check_texts([text := "\u200fone soft\xadly <U+0041> "])
    printed = cli("report", "out", "--rule", "stray-whitespace", "--format", "csv").stdout
    assert "\u200f" not in printed
    put(FILE, printed.replace("0.wav,,", "0.wav,edit,").replace("one", "two"))
    assert check_texts([text]).utterances.transcript[0] == text.replace("one", "two").strip()


def test_the_sheet_says_what_it_leaves_out():
    put(FILE, "id,action\ngone.wav,drop\n")
    check_texts(["a ", ""])
    result = cli("report", "out", "--format", "csv")
    assert [line.split(",")[0] for line in result.stdout.splitlines()[1:]] == ["0.wav", "1.wav"]
    assert "Left out: 1 finding" in result.stderr


@given(st.text("'=+-@; a\t"))
def test_a_guarded_cell_is_no_formula_and_gives_its_text_back(text):
    assert unguarded(guarded(text)) == text
    assert not any(part.strip().startswith(tuple("=+-@")) for part in guarded(text).split(";"))


@pytest.mark.parametrize(
    ("name", "header", "between"), [("m.txt", "", "|"), ("m.txt", "", "\t"), ("m.csv", "audio;text\n", ";")]
)
def test_no_edit_can_break_the_cells_of_a_copy(name, header, between):
    put(name, header + "".join(f"{clip(f'{at}.wav')}{between}yes\n" for at in range(3)))
    put(FILE, "id,action,transcript\n0.wav,edit,a\tb\n1.wav,edit,c|d; e\n")
    report = check(name)
    again = check(f"out/clean/{name}", "again", decisions=os.devnull).utterances
    assert list(again.transcript) == ["a b", "yes" if between == "|" else "c|d; e", "yes"]
    if between == "|":
        assert "cannot hold '|'" in report.findings.set_index("rule").message["unapplied-decision"]
        with pytest.raises(UsageError, match=r"cannot hold '\|'"):
            report.decide(2, "edit", transcript="f|g")
