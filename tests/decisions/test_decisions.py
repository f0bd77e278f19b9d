"""What keep, drop and edit do to a run, and how they find their rows a week later."""

import os
import shutil
from pathlib import Path

import pytest
from builders import (
    ORACLES,
    check,
    check_texts,
    cli,
    clip,
    data_dir,
    errors,
    jsonl,
    manifest,
    message,
    oracle,
    put,
    read_csv,
    read_only,
    rules_by_row,
    spoken,
)
from toy_speech import corpus, sentence

from corpuslint import UsageError

pytestmark = pytest.mark.slow

FILE, UNAPPLIED = "corpuslint-decisions.csv", "unapplied-decision"


def decided(*lines, header="id,action,transcript,rule"):
    return put(FILE, "\n".join([header, *lines, ""]))


def actions(report):
    return list(report.utterances.decision.fillna(""))


def unapplied(report):
    found = report.findings[report.findings.rule == UNAPPLIED]
    return dict(zip(found.line, found.message, strict=True))


def test_a_drop_rejects_its_row_and_does_not_fail_the_run():
    spoken("m.csv", ["yes", "no", ""])
    decided("m1.wav,drop,sung", "m2.wav,drop,", header="id,action,note")
    result = cli("check", "m.csv", "-o", "out", "--fail-on", "warning", "--no-html")
    assert result.returncode == 0
    assert f"Decisions in {FILE}: 2 rows dropped with 1 error.\n0 errors, 0 warnings." in result.stdout
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")] == ["yes"]
    sung, empty = read_csv("out/rejected.csv")
    assert (sung["rules"], "sung" in sung["reason"]) == ("dropped-by-review", True)
    assert "empty-transcript" in empty["rules"]


def test_dropped_rows_do_not_count_against_the_gate():
    decided(*(f"{row}.wav,drop" for row in range(5)))
    assert check_texts(["a"] * 9 + [""], max_dropped=10).summary["exit_status"] == 0
    assert check_texts(["a"] * 8 + [""] * 2, max_dropped=10).summary["exit_status"] == 1


def test_an_edit_is_judged_and_fixed_like_any_text():
    decided("0.wav,edit,mended", "1.wav,edit,spoilt 7", "2.wav,edit,Upper case")
    report = check_texts(["", "fine", "fine", "fine"], alphabet="en", fix=True)
    assert errors(report) == [[], ["out-of-alphabet"], [], []]
    assert actions(report) == ["edit", "edit", "edit", ""]
    assert list(report.utterances.original_transcript.fillna("-")) == ["", "fine", "fine", "-"]
    assert [row["transcript"] for row in read_csv("out/clean/m.csv")] == ["mended", "upper case", "fine"]


def test_an_edit_may_be_too_long_for_its_audio():
    decided(f"m0.wav,edit,{'ab ' * 60}a")
    assert errors(check(spoken("m.csv", ["yes"]))) == [["ctc-infeasible"]]


@pytest.mark.parametrize("store", sorted(path.name for path in (ORACLES / "stores").iterdir()))
def test_every_stored_form_takes_an_edit_and_a_drop(store):
    oracle(store)
    report = check(f"{store}/train.csv" if store == "speechbrain" else store, "before", profile="generic")
    before = report.utterances
    edited, dropped = before.row[before.kept][:2]
    report.decide(edited, "edit", transcript='new, "odd" wörds')
    report.decide(dropped, "drop")
    report.apply_decisions()
    rows = before[before.kept & (before.row != dropped)]
    texts = rows.transcript.mask(rows.row == edited, 'new, "odd" wörds')
    copies = [Path("before", each["clean"]) for each in report.summary["by_input"].values() if each["clean"]]
    again = read_only(copies, profile="generic", decisions=os.devnull)
    assert sorted(again.utterances.transcript) == sorted(texts)


def test_an_edit_reaches_a_data_dir():
    data_dir("d", {name: clip(f"{name}.wav") for name in "abc"})
    decided("a,edit,well then", "c,drop")
    check("d")
    assert Path("out/clean/d/text").read_text() == "a well then\nb yes\n"


@pytest.mark.parametrize("drop", [(), ("stray-whitespace", "leftover-markup")])
def test_a_keep_accepts_all_warnings_or_one_rules(drop):
    decided("0.wav,keep", "1.wav,keep,,stray-whitespace", "2.wav,keep,,text")
    report = check_texts(["a  <i>b</i>"] * 4, drop=drop)
    assert rules_by_row(report) == [[], ["leftover-markup"], [], ["leftover-markup", "stray-whitespace"]]
    assert list(report.utterances.kept) == [True, not drop, True, not drop]
    assert actions(report) == ["keep", "keep", "keep", ""]


def test_a_keep_holds_against_dropping_duplicates_and_a_drop_ends_them():
    for name in "abcd":
        clip(f"{name}.wav", seed=name in "ab")
    decided("b.wav,keep", "c.wav,drop")
    report = check(manifest("m.csv", [(f"{name}.wav", "yes") for name in "abcd"]), drop="duplicate-audio")
    assert rules_by_row(report) == [[], [], ["dropped-by-review"], []]


def test_a_keep_cannot_keep_an_error_and_says_so():
    decided("0.wav,keep")
    report = check_texts(["no 7", "yes"], alphabet="en")
    assert (list(report.utterances.kept), actions(report)) == ([False, True], ["", ""])
    assert "'0.wav' cannot be kept: out-of-alphabet is an error" in unapplied(report)[2]
    assert report.summary["exit_status"] == 1


@pytest.mark.parametrize(
    ("lines", "kept", "complaints"),
    [
        (["0.wav,keep", "0.wav,drop"], False, {2: "Line 3 decides otherwise"}),
        (["0.wav,drop", "0.wav,keep"], True, {2: "Line 3 decides otherwise"}),
        (["0.wav,edit,b", "0.wav,edit,c"], True, {2: "Line 3 decides otherwise"}),
        (["0.wav,edit,b", "0.wav,keep"], True, {}),
        (["0.wav,drop", "0.wav,keep,,quiet-audio"], False, {}),
        (["0.wav,keep,,quiet-adio"], True, {2: "quiet-audio"}),
        (["1.wav,drop", ",drop"], True, {2: "No row has the id '1.wav'", 3: "no id"}),
    ],
)
def test_lines_that_have_no_effect_are_reported(lines, kept, complaints):
    before = decided(*lines).read_bytes()
    report = check_texts(["a"])
    found = unapplied(report)
    assert (report.utterances.kept[0], found.keys()) == (kept, complaints.keys())
    assert all(words in found[line] for line, words in complaints.items())
    assert (report.summary["decisions"]["unapplied"], Path(FILE).read_bytes()) == (len(complaints), before)


SPANS = [{"audio_filepath": "a.wav", "offset": at / 3, "duration": 0.3, "text": "yes"} for at in range(4)]


def test_decisions_follow_their_rows_through_reordering_growth_and_renaming():
    clip("a.wav", 48000)
    report = check(jsonl("m.json", SPANS[:3]))
    report.decide(0, "drop")
    report.decide(2, "edit", transcript="no")
    later = check(jsonl("week2.json", SPANS[::-1]))
    assert (actions(later), unapplied(later)) == (["", "edit", "", "drop"], {})


def test_an_id_that_is_not_enough_needs_a_start_or_a_manifest():
    inputs = [jsonl("one.json", SPANS[:3]), jsonl("sub/two.json", SPANS[:1])]
    decided("a.wav,drop,,", "a.wav,drop,,0.33", "a.wav,keep,two.json,0", header="id,action,manifest,start")
    report = read_only(inputs, ignore="corpus")
    assert actions(report) == ["", "drop", "", "keep"]
    assert "4 rows have the id 'a.wav'" in unapplied(report)[2]


def test_an_end_alone_must_be_that_of_a_row():
    decided("a.wav,drop,9", "a.wav,drop,1", header="id,action,end")
    spans = [{"audio_filepath": "a.wav", "offset": at, "duration": 1, "text": "a"} for at in range(2)]
    report = read_only(jsonl("m.json", spans))
    assert (actions(report), list(unapplied(report))) == (["drop", ""], [2])


@pytest.mark.parametrize("names", [("train.csv", "dev.csv"), ("train/m.csv", "dev/m.csv")])
def test_a_drop_does_not_pass_to_the_twin_in_another_input(names):
    leak, other = ((str(clip(f"{name}.wav").resolve()), name) for name in "ab")
    check([manifest(name, [leak]) for name in names]).decide(0, "drop")
    moved = check([manifest(f"moved/{name}", [leak]) for name in names[::-1]])
    assert (actions(moved), unapplied(moved)) == (["", "drop"], {})
    mended = check([manifest(names[0], [other]), names[1]])
    assert actions(mended) == ["", ""]
    assert "not for its twin" in unapplied(mended)[2]


def test_a_drop_follows_a_row_that_moves_to_another_input():
    one, other = ((str(clip(f"{name}.wav")), name) for name in "ab")
    check([manifest("train.csv", [one]), manifest("dev.csv", [other])]).decide(0, "drop")
    assert actions(check([manifest("train.csv", [other]), manifest("dev.csv", [one])])) == ["", "drop"]


def test_one_of_two_identical_rows_can_be_dropped():
    clip("a.wav")
    check(manifest("m.csv", [("a.wav", "yes")] * 2)).decide(1, "drop")
    assert actions(check("m.csv")) == ["", "drop"]


@pytest.mark.parametrize(("action", "text"), [("keep", None), ("drop", None), ("edit", "maybe")])
def test_a_row_that_has_changed_is_reported_and_left_alone(action, text):
    check(spoken("m.csv", ["yes"] * 3)).decide([0, 1, 2], action, transcript=text)
    clip("m0.wav", 32001)
    report = check(manifest("m.csv", [("m0.wav", "yes"), ("m1.wav", "no"), ("m2.wav", "yes")]))
    assert actions(report) == ["", "", action]
    assert [each.split(" of ")[0] for each in unapplied(report).values()] == ["The audio", "The text"]
    assert list(report.utterances.transcript[:2]) == ["yes", "no"]


def test_an_edit_that_the_manifest_has_taken_over_still_holds():
    check_texts(["yes"]).decide(0, "edit", transcript="no")
    assert unapplied(check_texts(["no"])) == {}


def test_audio_that_was_restored_is_not_dropped_for_having_been_missing():
    check(manifest("m.csv", [("a.wav", "yes")])).decide(0, "drop")
    clip("a.wav")
    report = check(manifest("m.csv", [("a.wav", "yes")]))
    assert (report.utterances.kept[0], "audio" in message(report, UNAPPLIED)) == (True, True)


def test_a_decision_outlasts_other_settings_and_a_moved_corpus():
    clip("here/a.wav", rate=22050)
    check(manifest("here/m.csv", [("a.wav", "Yes")]), alphabet="en", fix=True).decide(0, "drop")
    shutil.move("here", "there")
    for options in ({}, {"normalize": "upper"}, {"depth": "header"}):
        assert actions(check("there/m.csv", **options)) == ["drop"]


def test_audio_that_could_not_be_compared_is_listed_as_unchecked():
    check(spoken("m.csv", ["yes", "no"])).decide(0, "drop")
    unchecked = check("m.csv", depth="header").summary["unchecked"]
    assert [each["utterances"] for each in unchecked if each["rule"] == UNAPPLIED] == [1]


def test_the_edited_text_is_what_listening_hears():
    corpus("m.csv", 150, texts={1: sentence(900), 2: sentence(901)})
    listen = {"depth": "listen", "select": "listening"}
    report = check("m.csv", **listen)
    assert list(report.findings.row) == [1, 2]
    report.decide(1, "edit", transcript=sentence(1))
    report.decide(3, "edit", transcript=sentence(902))
    report.apply_decisions()
    assert list(report.findings.row) == [2]
    assert {each["utterances"] for each in report.summary["unchecked"] if "listened" in each["reason"]} == {2}
    assert list(check("m.csv", **listen).findings.row) == [2, 3]


def test_the_file_is_named_by_flag_or_config_or_left_out():
    decided("0.wav,drop")
    put("other.csv", "id,action\n1.wav,drop\n")
    assert actions(check_texts("ab", decisions="other.csv")) == ["", "drop"]
    assert actions(check_texts("ab", decisions=os.devnull)) == ["", ""]
    put("corpuslint.toml", 'decisions = "other.csv"')
    assert actions(check_texts("ab")) == ["", "drop"]
    with pytest.raises(UsageError, match=r"absent\.csv"):
        check_texts("ab", decisions="absent.csv")


def test_a_what_if_keeps_the_decisions_of_its_run_unless_it_names_others():
    decided("0.wav,drop")
    report = check_texts("ab")
    decided("1.wav,drop")
    assert actions(report.rejudge(alphabet="en")) == ["drop", ""]
    assert actions(report.rejudge(decisions=FILE)) == ["", "drop"]


def test_preflight_warns_that_the_command_as_given_lacks_the_decisions():
    spoken("m.csv", ["yes", ""])
    decided("m1.wav,drop")
    result = cli("preflight", "--alphabet", "en", "--", "DeepSpeech.py", "--train_files", "m.csv")
    assert (result.returncode, "in the clean manifests alone" in result.stdout) == (1, True)


CLEAN = "id,action,transcript\n0.wav,drop,\n1.wav,edit,ça va\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        "Review of May\n\n ID , Action ,Transcript,Who\n,,,\n0.wav , DROP,,me\n\n1.wav,Edit,ça va\n",
        'transcript,action,id\n,drop,0.wav\n"ça\nva",edit,1.wav',
        "\ufeffid,action\n0.wav,drop\n\ufeffid,transcript,action\n1.wav,ça va,edit\n",
        'id,action,note\n0.wav,drop,"a\nid,action"\n"id";"action";"transcript"\n1.wav;edit;ça va\n',
        "Say keep or drop, please\n" + CLEAN,
    ],
    ids=["semicolons", "unicode text", "typed", "other order", "joined", "mixed", "advice"],
)
def test_the_file_as_people_save_it(content):
    put(FILE, content)
    report = check_texts("abc")
    assert (actions(report), report.utterances.transcript[1]) == (["drop", "edit", ""], "ça va")


def test_an_id_that_lost_its_zeros_in_a_spreadsheet_is_found():
    decided("7,drop", "08,drop")
    assert actions(read_only(data_dir("d", dict.fromkeys(["007", "008", "08"], "a.wav")))) == [
        "drop",
        "",
        "drop",
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,action\n0.wav,dorp\n", ":2: the action must be"),
        ("id,action\n0.wav,edit\n", ":2: an edit needs"),
        ("id,action,transcript\n0.wav,edit,yes, sir\n", ":2: it has more cells"),
        ("id,action,start\n0.wav,drop,soon\n", ":2: start must be a number"),
        ('id,action,note\n0.wav,keep,"open\n1.wav,drop,\n', ":2: this is not valid CSV"),
        ("id,action\n<<<<<<< HEAD\n0.wav,drop\n=======\n>>>>>>> theirs\n", ":2: a merge conflict"),
        ("0.wav,drop\nid,action\n1.wav,drop\n", ":1: a decision stands above"),
        ("id,action\n0.wav,drop\n1.wav;drop\n", ":3: its cells are not parted by ','"),
        ("name,verdict\n0.wav,drop\n", "id and action"),
        (CLEAN.encode("cp1252"), ":3: the file is not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_understood_stops_the_run(content, words):
    put(FILE, content)
    with pytest.raises(UsageError, match=words):
        check_texts("ab")
    assert not Path("out").exists()


def test_a_file_past_the_limit_is_refused():
    os.truncate(decided(), (256 << 20) + 1)
    with pytest.raises(UsageError, match="256 MiB"):
        check_texts("a")


def test_a_glob_may_take_in_the_file_of_decisions():
    spoken("m.csv", ["one", "two"])
    put("corpuslint-decisions.csv", "id,action\nm0.wav,drop\n")
    assert list(check(sorted(Path().glob("*.csv"))).utterances.kept) == [False, True]
