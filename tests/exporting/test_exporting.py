"""Choosing rows, the card, and what an export may replace."""

import json
import os
import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest
import soundfile
from builders import check, cli, clip, everything_in, put, read_only
from talkers import Said, checked, crowd, export, notes, parts_in, places, sizes, table

from corpuslint import RunError, UsageError, load_report
from corpuslint.exporting.request import Share, shares_in, written

pytestmark = pytest.mark.slow

SPLIT = "train=80,dev=10,test=10"


def files_in(folder):
    return {str(path.relative_to(folder)): content for path, content in everything_in(folder).items()}


@pytest.mark.parametrize(
    "value",
    [
        "train=90,test=10",
        " Train = 90% ; TEST: 10 % ",
        "training=0.9 test=0.1,dev=0",
        {"train": 90, "test": "10"},
    ],
)
def test_shares_as_people_type_them(value):
    assert shares_in(value) == {"train": Share(90, False), "test": Share(10, False)}


def test_shares_in_time():
    assert shares_in("dev=1.5 h,test=30min") == {"dev": Share(5400, True), "test": Share(1800, True)}
    stored = "train=100h,dev=20min,test=0.1s,more=0.00001"
    assert written(shares_in(stored)) == stored


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("90,5,5", "names with their shares"),
        ("", "names with their shares"),
        ("train=90,dev=-5", "not 'dev=-5'"),
        ("../up=5", "names with their shares"),
        ("train=90,dev=20", "add up to 110"),
        ("train=80,dev=5", "add up to 85"),
        ("dev=5,dev=5", "'dev' twice"),
        ("trian=90,dev=10", "nothing to train on"),
        ("test_clean=5", "no part can be called"),
        ("audio=5", "no part can be called"),
    ],
)
def test_bad_shares(value, said):
    with pytest.raises(UsageError, match=said):
        shares_in(value)


def test_a_split_that_holds_nothing_out_is_no_part_of_the_cards_command():
    report = checked(a=[Said("ann", 0), Said("bob", 1)])
    assert export(report, split="dev=0").summary["made_by"] == "corpuslint export out -o DIR --to csv"


def test_where_sees_the_report_and_the_inputs_own_columns():
    ours = [Said("ann", at, 0.5 + at / 10, more={"Loss": at * 3, "mismatch": 9 - at}) for at in range(6)]
    report = checked(a=ours, b=[Said("bob", 100)], test=[Said("eve", 200)])

    def chosen(where):
        return [int(row["n"]) for row in parts_in(export(report, where=where))["train"]]

    assert chosen("loss < 10 and duration > 0.55") == [1, 2, 3]
    assert "the rows of b.csv, test.csv have no loss" in Path("set/README.md").read_text()
    assert chosen("mismatch > 7 or source == 'b.csv' or text == 'fo'") == [0, 1, 5, 100]
    assert sizes(export(report, where="split != 'test'")) == {"train": 7}
    assert chosen(report.utterances.speaker == "bob") == [100]
    for where, said in (
        ("los < 3", "Did you mean 'loss'"),
        ("speaker == ann", "needs quotes"),
        ("loss > 99", "No kept"),
    ):
        with pytest.raises(UsageError, match=said):
            chosen(where)
    assert len(Path("set/train.csv").read_text().splitlines()) == 2


def test_a_sample_spreads_over_speakers_and_sources_and_avoids_warnings():
    star = [Said("star", 1000 + at) for at in range(30)]
    warned = [Said(f"s{at}", 2000 + at, text="a  b" + "c" * at) for at in range(10)]  # two spaces
    report = checked(a=star + warned + crowd(10, 1), b=crowd(10, 2, 100, "b"), test=[Said("t", 500)])
    assert report.summary["warnings"] >= 10
    dataset = export(report, hours=15 * 0.5 / 3600)
    rows = parts_in(dataset)["train"]
    assert sizes(dataset) == {"train": 15, "test": 1}
    assert Counter(row["source"] for row in rows) == {"a.csv": 10, "b.csv": 5}
    assert len({row["speaker"] for row in rows}) == 15
    assert all(int(row["n"]) < 2000 for row in rows)
    smaller = set(places(dataset))
    assert smaller < set(places(export(report, split="train=15s,test=0.5s")))
    assert smaller != set(places(export(report, "other", hours=15 * 0.5 / 3600, seed=1)))
    assert "has all the training rows" in notes(export(report, "all", hours=1))
    with pytest.raises(UsageError, match=r"holds out 1\.0 h, and there are only 35\.0 s"):
        export(report, "much", split="dev=1h")


def test_without_lengths_the_shares_are_of_rows():
    report = read_only(table("a.csv", crowd(10)))
    dataset = export(report, split=SPLIT)
    assert sizes(dataset) == {"train": 16, "dev": 2, "test": 2}
    assert (
        dataset.summary["caveats"][0]
        == "Copies of a clip may be in two parts, since the check decoded no audio."
    )
    with pytest.raises(UsageError, match="hours are unknown"):
        export(report, hours=1)


def test_the_flags_that_it_names_even_the_sources_out():
    table("a.csv", [Said("ann", 1, text="Yes, sir."), Said("ann", 2, text="No!")])
    clip("b.wav", 24000, rate=48000)
    put("b.csv", "path,text\nb.wav,maybe\n")
    said = notes(export(check(["a.csv", "b.csv"], profile="whisper", no_clean=True)))
    assert "mixed case in a.csv; lower case in b.csv. check --normalize lower" in said
    assert "punctuation in a.csv; none in b.csv. check --normalize punctuation" in said
    assert "16000 Hz in a.csv; 48000 Hz in b.csv. export --sample-rate 16000" in said

    report = check(["a.csv", "b.csv"], profile="whisper", no_clean=True, normalize="lower,punctuation")
    dataset = export(report, sample_rate=16000)
    rows = parts_in(dataset)["train"]
    assert [row["text"] for row in rows] == ["yes sir", "no", "maybe"]
    assert [soundfile.info(Path("set", row["path"])).frames for row in rows] == [8000] * 3
    assert "differ" not in notes(dataset)


def test_the_command_of_the_card_gives_the_same_bytes_and_ids_last():
    hostile = "x`<img src=x>\x1b[31m"
    rows = [*crowd(10), Said("s1", 0, more={"path": f"{hostile}.wav"})]
    shutil.copy(put("a-s0-0.wav", clip("seed.wav", 8000, 0).read_bytes()), f"{hostile}.wav")
    first = export(checked(a=rows), split=SPLIT, where=f"speaker != {hostile!r}", seed=3)
    # Users store ids, so no release may change how they are made.
    assert {row["id"] for part in parts_in(first).values() for row in part if row["n"] == "0"} == {
        "a-s0-0_576febd1b90a",
        "x__img_src_x___31m_fe1e3bba352d",
    }
    first_bytes, card = files_in("set"), Path("set/README.md").read_text()
    assert re.search(r"\| `dev` +\| `dev.csv` +\| +2 \| +1.0 s \| +9.5% \| +1 \|", card)
    assert "\x1b" not in card

    command = shlex.split(re.search("^    corpuslint (.*)", card, re.MULTILINE)[1])
    result = cli(*command)
    assert (result.returncode, files_in("DIR")) == (0, first_bytes)
    assert "Train on DIR/train.csv" in result.stdout
    export(load_report("out"), split=SPLIT, where=f"speaker != {hostile!r}", seed=3)
    assert files_in("set") == first_bytes
    assert places(export(load_report("out"), "other", split=SPLIT, seed=4)) != places(first)


def test_it_replaces_an_earlier_export_and_nothing_else(monkeypatch):
    report = checked(a=crowd(5))
    put("mine/notes.txt", "mine")
    for folder in ("mine", "out", "."):
        with pytest.raises(UsageError, match="holds files, and no export"):
            export(report, folder)
    assert os.listdir("mine") == ["notes.txt"]

    export(report, split="train=60,dev=20,test=20")
    put("set/notes.txt", "mine")
    export(report, to="nemo")
    ours = {".corpuslint-export", "README.md", "summary.json", "train.jsonl", "dev.jsonl", "test.jsonl"}
    assert set(os.listdir("set")) == {*ours, "notes.txt"}

    def refused(said, report=report, error=UsageError, **options):
        before = files_in("set")
        with pytest.raises(error, match=said):
            export(report, **options)
        assert files_in("set") == before

    put("set/dev.csv", "mine")
    refused("dev.csv was not written by corpuslint")
    os.remove("set/dev.csv")
    refused("would replace the input .*train.jsonl", check("set/train.jsonl", "again", no_clean=True))
    with monkeypatch.context() as patch:
        patch.setattr("corpuslint.exporting.run.dataset_card", lambda *_: Path("/dev/full").write_text("."))
        refused("no space left", error=RunError)
        with pytest.raises(RunError):
            export(report, "new")
        assert not os.path.exists("new")
    put("set/README.md", "my own words")
    refused("README.md was edited")
    os.remove("set/README.md")
    put("set/.corpuslint-export/rows", "junk")
    refused("record of the split in set is damaged")
    put("set/.corpuslint-export/state.json", json.dumps({"version": 99}))
    refused("newer corpuslint")
    with pytest.raises(UsageError, match="holds an exported dataset"):
        load_report("set")


def test_it_has_the_reports_fixes_and_decisions_and_refuses_what_changed():
    table("a.csv", [Said("ann", 0, text="a  b"), *crowd(3, 1, 1)])
    clip("a-s2-3.wav", 24000, rate=48000)
    report = check("a.csv", profile="deepspeech", fix=True, no_clean=True)
    report.decide(1, "drop")
    report.decide(2, "edit", transcript="new")
    with pytest.raises(UsageError, match="csv has decisions that this report lacks"):
        export(report)
    rows = parts_in(export(report.apply_decisions()))["train"]
    assert [row["text"] for row in rows] == ["a b", "new", "do"]

    for path, how in (
        (Path("out", rows[2]["path"]), "gone"),
        (Path("a-ann-0.wav"), "changed"),
        (Path("a.csv"), "changed"),
    ):
        path.unlink() if how == "gone" else put(path, path.read_bytes() + b"\n")
        with pytest.raises(UsageError, match=f"{path.name} has {how} since this report was made"):
            export(report, "later")
    assert not os.path.exists("later")


def test_rows_that_the_format_cannot_hold_are_listed_and_fail_the_run():
    table("a.csv", [Said("ann", 0), Said("ann", 1, 0.1, "=far more than fits into it")])
    check("a.csv", profile="whisper", no_clean=True)
    result = cli("export", "out", "-o", "set", "--to", "deepspeech", "--format", "json")
    assert (result.returncode, list(json.loads(result.stdout)["left_out"])) == (1, ["ctc-infeasible"])
    assert '"\'=far more than fits into it"\tctc-infeasible' in Path("set/left-out.tsv").read_text("utf-8")
    for options, said in (
        ({"to": "deepspeech", "where": "row == 1"}, "can hold none of the rows. a.csv:3: 0.1"),
        ({"to": "excel"}, "--to must be one of csv, "),
        ({"hours": 0}, "--hours must be a number above 0"),
        ({"seed": -1}, "--seed must be a whole number"),
        ({"sead": 1}, "^export has no option 'sead'. Did you mean 'seed'"),
        ({"output": "memory://set"}, "a folder on this machine"),
    ):
        with pytest.raises(UsageError, match=said):
            export(load_report("out"), **options)
