"""No line of a file of decisions is ever gone, and a keep accepts what was seen and no more."""

import json
import os
import random
from pathlib import Path

import pytest
from builders import check, check_texts, cli, clip, manifest, put, read_csv, rules_by_row

from corpuslint import UsageError
from corpuslint.decisions.file import read_sheet
from corpuslint.report.review import Review, Seen

pytestmark = pytest.mark.slow

FILE, HISTORY = "corpuslint-decisions.csv", Path("corpuslint-decisions.csv.history")
_TYPED = [("drop", "", ""), ("keep", "", ""), ("keep", "", "no-rule"), ("edit", "new", ""), ("", "", "")]


def recorded(*columns):
    return [tuple(row[name] for name in columns or ("id", "action")) for row in read_csv(FILE)]


def changes():
    return [json.loads(line) for line in HISTORY.read_bytes().splitlines()]


def test_the_history_has_every_line_that_was_replaced():
    put(FILE, "id,action,transcript\n0.wav,edit,typed\n")
    report = check_texts("ab")
    report.decide(0, "edit", transcript="déjà", note="sure")
    put(FILE, "id,action\n")
    report.decide(1, "drop")
    assert [
        (
            each["action"],
            [[line.get("transcript") for line in each.get(side, [])] for side in ("removed", "added")],
        )
        for each in changes()
    ] == [
        ("outside", [[], ["typed"]]),
        ("edit", [["typed"], ["déjà"]]),
        ("outside", [["déjà"], []]),
        ("drop", [[], [None]]),
    ]


def test_a_note_with_the_line_break_of_a_mac_survives_the_next_decision():
    put(FILE, b'id,action,note\n0.wav,drop,"one\rtwo"\n')
    check_texts("ab").decide(1, "drop")
    assert [each.cells.get("note") for each in read_sheet(FILE).entries] == ["one\rtwo", None]


def test_a_history_that_is_cut_or_spoilt_stops_nothing(explore):
    report = check_texts("abc")
    report.decide(0, "drop")
    spoilt = changes()[0] | {"id": "x", "added": [{"id": "1.wav", "action": "dorp"}]}
    put(HISTORY, HISTORY.read_bytes() + b"\xff\n[]\n" + json.dumps(spoilt).encode() + b'\n{"version":1,"id')
    client = explore(report)
    client.decide(2, "drop")
    assert [client.undo()["row"] for _ in range(2)] == [2, 0]
    assert recorded() == []


def test_a_decision_is_not_made_if_its_history_cannot_be_written():
    report = check_texts("a")
    HISTORY.symlink_to(target := put("precious", "mine"))
    with pytest.raises(UsageError, match="must be a plain file"):
        report.decide(0, "drop")
    assert (target.read_text(), Path(FILE).exists()) == ("mine", False)


def test_a_spreadsheet_that_saves_in_the_same_moment_loses_nothing(monkeypatch):
    report, fsync = check_texts("ab"), os.fsync
    report.decide(0, "drop")
    before = HISTORY.read_bytes()
    monkeypatch.setattr(os, "fsync", lambda file: (fsync(file), put(FILE, "id,action\n1.wav,keep\n")))
    with pytest.raises(UsageError, match="another program"):
        report.decide(1, "drop")
    assert (recorded(), HISTORY.read_bytes()) == ([("1.wav", "keep")], before)


def test_a_glob_may_take_in_the_history():
    check_texts("ab", output=".out").decide(0, "drop")
    assert list(check(sorted(Path().glob("[!.]*")), ".out", depth="manifest").utterances.kept) == [
        False,
        True,
    ]


def test_deciding_again_keeps_the_note_and_the_users_own_columns():
    put(FILE, "id,action,note,who\n0.wav,drop,a cough,Ann\n")
    report = check_texts("a")
    for action, more in [("keep", {}), ("edit", {"transcript": "b"}), ("drop", {})]:
        report.decide(0, action, **more)
        assert recorded("action", "note", "who") == [(action, "a cough", "Ann")]
    report.decide(0, "keep", note="no, a word")
    assert recorded("note", "who") == [("no, a word", "Ann")]


def test_of_many_rows_those_with_another_decision_are_left_alone():
    report = check_texts("abc")
    report.decide(0, "edit", transcript="mine")
    for _ in range(2):  # as a notebook's cell is run again
        with pytest.warns(UserWarning, match="1 row with another decision.*replace=True"):
            report.decide(report.utterances, "drop")
    assert recorded("action") == [("edit",), ("drop",), ("drop",)]
    report.decide([0, 1], "keep", replace=True)
    assert recorded("action") == [("edit",), ("keep",), ("keep",), ("drop",)]


def test_an_edit_that_has_no_effect_for_now_is_left_alone_too():
    check_texts("a").decide(0, "edit", transcript="mine")
    with pytest.warns(UserWarning, match="another decision"):
        check_texts("b").decide([0], "drop")
    assert recorded("transcript") == [("mine",)]


@pytest.mark.parametrize("text", ["see the columns, id, action, later", "x|id|action|y"])
def test_a_text_that_looks_like_a_header_is_read_back(text):
    report = check_texts("a")
    report.decide(0, "edit", transcript=text, note=text)
    assert report.apply_decisions().utterances.transcript[0] == text


def test_an_edit_of_case_and_punctuation_mends_no_conflict(explore):
    client = explore(check(manifest("m.csv", [(clip("a.wav"), text) for text in ("yes sir", "no sir")])))
    assert client.decide(0, "edit", transcript="Yes, sir")["left"] == [["conflicting-transcripts", True]]
    assert client.decide(0, "edit", transcript="sir")["left"] == []


def test_what_an_undo_in_the_report_of_one_input_has_left_can_still_be_undone(explore):
    inputs = [manifest(f"{name}.csv", [(f"{name}.wav", name)]) for name in ("train", "test")]
    whole = check(inputs, depth="manifest")
    whole.decide([0, 1], "drop")
    explore(check(inputs[1], "part", depth="manifest")).undo()
    assert recorded("id") == [("train.wav",)]
    explore(whole).undo()
    assert recorded() == []


def test_a_keep_of_many_rows_adds_to_what_each_has_accepted():
    report = check_texts(["a  <i>b</i>", "c <i>d</i>"])
    report.decide(0, "keep", rule="stray-whitespace", note="mine")
    report.decide([0, 1], "keep", note="all")
    assert recorded("note") == [("mine",), ("all",)]
    assert rules_by_row(report.apply_decisions()) == [[], []]


@pytest.mark.parametrize("text", ["a <i>b</i>", "a b"])
def test_a_keep_accepts_only_the_warnings_that_were_seen(text):
    check_texts([text + " "], ignore="stray-whitespace").decide(0, "keep")
    report = check_texts([text + " "])
    assert rules_by_row(report) == [["stray-whitespace"]]
    report.decide(0, "keep")
    assert rules_by_row(check_texts([text + " "])) == [[]]


def test_keeping_again_under_other_settings_forgets_no_warning():
    texts = ["a  <i>b</i>"]
    for ignored in ("stray-whitespace", "leftover-markup"):
        check_texts(texts, ignore=ignored).decide(0, "keep")
    assert rules_by_row(check_texts(texts)) == [[]]


def test_a_line_of_the_sheet_without_its_rule_accepts_the_warnings_of_that_run():
    check_texts(texts := ["a  <i>b</i> \ufb01"], ignore="compatibility-letter")
    printed = cli("report", "out", "--rule", "stray-whitespace", "--format", "csv").stdout
    put(FILE, printed.replace("0.wav,,", "0.wav,keep,").replace(",stray-whitespace,", ",,"))
    assert rules_by_row(check_texts(texts)) == [["compatibility-letter"]]


def test_a_kept_row_that_gets_an_error_is_reported():
    check_texts(["déjà"]).decide(0, "keep")
    report = check_texts(["déjà"], alphabet="en")
    assert (rules_by_row(report), report.summary["decisions"]["keep"]) == (
        [["out-of-alphabet", "unapplied-decision"]],
        0,
    )


def test_an_edit_leaves_what_was_accepted_of_the_audio_and_not_of_the_text():
    report = check(manifest("m.csv", [(clip(name, seed=1), "a <i>b</i>") for name in ("a.wav", "b.wav")]))
    report.decide(1, "keep")
    report.decide(1, "edit", transcript="a <i>b</i>.")
    assert rules_by_row(report.apply_decisions())[1] == ["leftover-markup"]


def test_the_erased_decisions_are_offered_to_an_explorer_that_starts_later(explore):
    report = check_texts("abcd")
    report.decide([0, 1, 2], "drop")
    opened = Path(FILE).read_text("utf-8-sig")
    report.decide(0, "edit", transcript="new")
    report.decide(3, "keep")
    # Its owner has given every line a new column, and has changed their mind about one row.
    saved = opened.replace("1.wav,drop", "1.wav,keep").replace("\n", ",Ann\n").replace("seen,Ann", "seen,who")
    put(FILE, saved)
    client = explore(report)
    overview = client.get("report")
    assert "about 2 rows" in overview["offer"]
    assert "changed again" in client.post("erased/restore", digest="older")["error"]
    client.post("erased/restore", digest=overview["digest"])
    assert recorded("action", "who") == [("edit", "Ann"), ("keep", "Ann"), ("drop", "Ann"), ("keep", "")]


def test_a_file_that_is_saved_again_or_comes_back_gives_no_offer(explore):
    client = explore(check_texts("ab"))
    client.decide(0, "drop", note="a cough")
    whole = Path(FILE).read_text("utf-8-sig")
    put(FILE, "")
    assert client.get("report")["offer"]
    for saved in (whole.replace(",", ";").replace("drop", "DROP"), whole.replace("a cough", "a laugh")):
        put(FILE, saved)
        assert client.get("report")["offer"] == ""


def test_a_cleared_decision_that_a_spreadsheet_brings_back_is_noticed(explore):
    client = explore(check_texts("a"))
    client.decide(0, "drop")
    opened = Path(FILE).read_bytes()
    client.decide(0, "withdraw")
    put(FILE, opened)
    client.post("erased/restore", digest=client.get("report")["digest"])
    assert recorded() == []


def test_undoing_on_a_typed_line_for_several_rows_gives_each_its_own_back(explore):
    put(FILE, "id,action\na.wav,drop\n")
    report = check(manifest("m.csv", [("a.wav", "b")] * 2), depth="manifest")
    client = explore(report)
    client.decide(0, "edit", transcript="c")
    client.undo()
    assert (client.rows(decision="drop", sort="row"), len(recorded())) == ([0, 1], 2)


@pytest.mark.parametrize("seed", range(3))
def test_any_review_is_undone_step_by_step_and_its_queue_is_what_a_check_leaves(explore, seed):
    dice, texts = random.Random(seed), ["fine", "two  spaces", "déjà", "a [noise] b  c", ""]
    options = {
        "alphabet": put("letters.txt", "\n".join(" []abcdefghijklmnopqrstuvwxyz") + "\n"),
        "select": "text",
    }
    client, states = explore(check_texts(texts, **options)), [[]]
    for _ in range(14):
        row, action = dice.randrange(len(texts)), dice.choice(["keep", "drop", "edit", "edit", "withdraw"])
        client.decide(row, action, **({"transcript": dice.choice(texts[:-1])} if action == "edit" else {}))
        if Path(FILE).exists() and (lines := read_csv(FILE)) != states[-1]:
            states.append(lines)
        if dice.random() < 0.3:
            client.post("apply")
        rows = check("m.csv", "oracle", depth="manifest", **options).utterances
        left = rows.row[(rows.rules.map(len) > 0) & (rows.decision != "drop")]
        assert client.rows(decision="unsettled", sort="row") == list(left)
    for state in reversed(states[:-1]):
        client.undo()
        assert read_csv(FILE) == state
    assert client.get("report")["undo"] is None


@pytest.mark.parametrize("seed", range(6))
def test_what_a_review_remembers_of_its_file_is_what_reading_it_gives(seed):
    dice, names = random.Random(seed), [*"abcdef", "a", "a", "=g"]  # one line may be about three rows
    for name in set(names):
        clip(f"{name}.wav", seed=ord(name[-1]))
    report = check(manifest("m.csv", [(f"{name}.wav", "some words") for name in names]), no_html=True)
    typed = [
        [f"{dice.choice([*names, 'nobody'])}.wav", *dice.choice(_TYPED), dice.choice(["", '" two\nlines"'])]
        for _ in range(14)
    ]
    header = ["id", "action", "transcript", "rule", "mine"]
    put(FILE, "A title\n" + "".join(f"{',;'[seed % 2].join(cells)}\n\n" for cells in [header, *typed]))
    review = Review(report.directory, FILE)
    for step in range(25):
        rows, action = dice.sample(range(len(names)), dice.choice([1, 1, 3])), dice.choice(_TYPED)[0]
        if action:
            review.record(rows, action, transcript=f'-"{step}"' if action == "edit" else None)
        else:
            review.withdraw(rows, Seen())
        remembered, read = review.state(), Review(report.directory, FILE).state()
        for one, other in zip(remembered.sheet.entries, read.sheet.entries, strict=True):
            assert (one.line, one.cells, one.decision) == (other.line, other.cells, other.decision)
        assert remembered.settled.rows.to_pylist() == read.settled.rows.to_pylist()
        assert remembered.settled.unapplied == read.settled.unapplied
        assert remembered.settled.links.tolist() == read.settled.links.tolist()
