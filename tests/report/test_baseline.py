"""The weekly run: `--baseline` fails on new findings alone, and `compare` prints what changed."""

import json
import shutil

import pytest
from builders import check, cli, clip, manifest, put, read_csv, read_only

from corpuslint import UsageError

pytestmark = pytest.mark.slow

OLD = [("a.wav", "yes"), ("b.wav", ""), ("c.wav", "no ")]


def week(rows, name="m.csv", **options):
    return read_only(manifest(name, rows), **options).summary


def news(summary):
    return summary["baseline"]["by_rule"], summary["exit_status"]


@pytest.mark.parametrize("baseline", ["old", "out"])
def test_only_new_findings_fail_the_run_and_all_errors_drop(baseline):
    week(OLD, output=baseline)
    assert news(week([("d.wav", "so"), *OLD[::-1]], "new.csv", baseline=baseline, fail_on="warning")) == (
        {},
        0,
    )
    assert [row["transcript"] for row in read_csv("out/clean/new.csv")] == ["so", "no ", "yes"]
    summary = week([*OLD, ("e.wav", "")], baseline=baseline)
    assert (news(summary), summary["errors"]) == (({"empty-transcript": 1}, 1), 2)
    assert [(each["id"], each["line"]) for each in summary["baseline"]["examples"]] == [("e.wav", 5)]


@pytest.mark.parametrize(("level", "status"), [("error", 0), ("warning", 1)])
def test_a_new_warning_fails_at_its_level(level, status):
    week(OLD)
    assert news(week([*OLD, ("d.wav", " so")], baseline="out", fail_on=level)) == (
        {"stray-whitespace": 1},
        status,
    )


def test_one_fault_mended_does_not_hide_another_that_is_new():
    week(OLD)
    assert news(week([("a.wav", ""), ("b.wav", "yes")], baseline="out")) == ({"empty-transcript": 1}, 1)


def test_a_warning_that_has_become_an_error_is_new():
    week(OLD)
    assert news(week(OLD, baseline="out", drop="stray-whitespace")) == ({"stray-whitespace": 1}, 1)


def test_a_new_fault_that_a_decision_drops_is_settled_and_a_new_idle_line_is_not():
    put("corpuslint-decisions.csv", "id,action\nx.wav,drop\n")
    week(OLD)
    put("corpuslint-decisions.csv", "id,action\ny.wav,drop\nd.wav,drop\n")
    assert news(week([*OLD, ("d.wav", "")], baseline="out")) == ({"unapplied-decision": 1}, 0)


def test_copies_that_change_places_are_not_new_but_a_further_copy_is():
    def run(names, **options):
        return check(manifest("m.csv", [(f"{name}.wav", "yes") for name in names]), **options)

    for name in "abcd":
        clip(f"{name}.wav", seed=1)
    first = run("abc", output="old")
    turned = run("cba", baseline="old")
    assert (turned.summary["baseline"]["warnings"], len(first.compare(turned).unchanged)) == (0, 2)
    assert run("dabc", baseline="old").summary["baseline"]["warnings"] == 1


def test_the_first_run_has_no_baseline_and_says_so():
    summary = week(OLD, baseline="out")
    assert (summary["baseline"], summary["exit_status"]) == (None, 1)
    assert "holds no report yet" in summary["notes"][-1]
    with pytest.raises(UsageError, match="--baseline: typo holds no finished report"):
        week(OLD, baseline="typo")


def test_applying_decisions_says_that_it_leaves_the_baseline_aside():
    week(OLD, output="old")
    report = read_only("m.csv", baseline="old")
    report.decide(0, "drop")
    summary = report.apply_decisions().summary
    assert (summary["baseline"], summary["exit_status"]) == (None, 1)
    assert "baseline was not compared" in " ".join(summary["notes"])


def test_a_baseline_needs_no_evidence():
    week(OLD, output="old")
    shutil.rmtree("old/evidence")
    assert news(week(OLD[::-1], baseline="old")) == ({}, 0)


def test_the_terminal_names_what_is_new():
    week(OLD)
    manifest("m.csv", [*OLD, ("d.wav", "")])
    result = cli("check", "m.csv", "--depth", "manifest", "-o", "out", "--baseline", "out")
    assert result.returncode == 1
    assert (
        "Against the baseline out: 1 new error, 0 new warnings.\n  m.csv:5: empty-transcript" in result.stdout
    )


def test_compare_prints_what_changed():
    week(OLD, output="old")
    week([("a.wav", ""), ("b.wav", "so"), OLD[2]], output="new")
    text = cli("compare", "old", "new")
    assert (text.returncode, text.stdout.splitlines()[0]) == (0, "New")
    assert "Findings: 1 new, 1 resolved, 1 unchanged. Newly dropped: 1 row. Recovered: 1 row." in text.stdout
    document = json.loads(cli("compare", "old", "new", "--format", "json").stdout, parse_constant=pytest.fail)
    ids = {
        name: [each["id"] for each in value] for name, value in document.items() if isinstance(value, list)
    }
    assert ids == {
        "new": ["a.wav"],
        "resolved": ["b.wav"],
        "unchanged": ["c.wav"],
        "dropped": ["a.wav"],
        "recovered": ["b.wav"],
    }
    assert document["by_rule"]["empty-transcript"] == {"new": 1, "resolved": 1, "unchanged": 0}


def test_compare_without_findings_or_without_a_report():
    week(OLD[:1])
    assert cli("compare", "out", "out").stdout.startswith("Findings: 0 new")
    assert json.loads(cli("compare", "out", "out", "--format", "json").stdout)["new"] == []
    result = cli("compare", "out", "absent")
    assert (result.returncode, "absent holds no finished report" in result.stderr) == (2, True)
