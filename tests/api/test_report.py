"""The Python API: exploring, what-ifs and custom rules."""

import inspect
import shutil
from pathlib import Path

import pandas as pd
import pytest
from builders import (
    SAMPLES,
    check,
    check_texts,
    cli,
    clip,
    errors,
    manifest,
    put,
    read_csv,
    rules_by_row,
    spoken,
    table,
)
from kaldi_validator import is_valid

import corpuslint
from corpuslint import BrokenRuleError, UsageError
from corpuslint.settings.options import Options

pytestmark = pytest.mark.slow


@pytest.fixture
def english():
    shutil.copytree(SAMPLES / "en", "en")
    return check(
        ["en/train.csv", "en/dev.csv"],
        alphabet=shutil.copy(SAMPLES.parent.parent / "rules/alphabets/en.txt", "letters.txt"),
    )


def test_the_public_names_are_deliberate():
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert public(corpuslint) == {
        "BrokenRuleError",
        "Comparison",
        "CorpuslintError",
        "Export",
        "Report",
        "RunError",
        "UsageError",
        "check",
        "load_report",
        "rule",
        "segment",
        "Segments",
    }
    assert public(corpuslint.Report) == {
        "apply_decisions",
        "by_folder",
        "by_speaker",
        "compare",
        "decide",
        "explore",
        "export",
        "findings",
        "plot",
        "rejudge",
        "show",
        "to_dask",
        "utterances",
        "words",
        "worst",
        "write_clean",
    }
    assert list(inspect.signature(corpuslint.check).parameters) == [
        "inputs",
        "output",
        "rules",
        "client",
        "options",
    ]


def test_every_option_but_replacements_has_a_flag():
    from corpuslint.cli.check import check_command as command

    assert Options().flat().keys() - {"replacements"} == {each.name for each in command.params} - {"inputs"}


def test_the_worst_rows_come_first():
    report = check(spoken("m.csv", ["ab" * 55, "ok", "ab" * 90, "ab" * 70]))
    assert list(report.worst("ctc-infeasible").row) == [2, 3, 0]
    assert list(report.worst("ctc-infeasible", 1).transcript) == ["ab" * 90]
    assert report.worst("mojibake").empty
    with pytest.raises(UsageError, match="Did you mean"):
        report.worst("ctc-infeasable")


def test_an_utterance_is_shown_with_its_audio_or_the_reason(english):
    html = english.show("clips/en_03.wav")._repr_html_()
    assert "<mark>W</mark>e missed" in html
    assert "data:audio/wav" in html
    assert "an HTML page" in english.show(7)._repr_html_()
    assert "data:audio/wav" in check(SAMPLES / "kaldi/data/train").show("bob-2")._repr_html_()


def test_corpus_text_stays_text_in_a_notebook():
    report = check(manifest("m.csv", [("<img src=x>.wav", "<script>x</script>\u202e $a$")]), alphabet="en")
    for html in (report._repr_html_(), report.show(0)._repr_html_()):
        assert not any(markup in html for markup in ("<script", "<img src=x", "\u202e"))
    assert report.plot("characters")._repr_png_().startswith(b"\x89PNG")


def test_a_copied_report_works_with_everything_else_gone(english):
    shutil.copytree("out", "copy")
    for folder in ("out", "en"):
        shutil.rmtree(folder)
    Path("letters.txt").unlink()
    report = corpuslint.load_report("copy")
    assert "utterances" not in vars(report)
    assert "no such file" in report.show(0)._repr_html_()
    for kind in ("durations", "sample_rates", "characters", "hours_lost", "ctc"):
        assert report.plot(kind).axes[0].has_data()
    assert report.by_folder().loc[str(Path("en/clips").resolve()), "missing-audio"] == 1
    assert report.to_dask().kept.sum().compute() == report.summary["kept"]["utterances"]
    assert list(report.to_dask().compute().rules.iloc[2]) == ["truncated-audio"]
    pd.testing.assert_frame_equal(report.rejudge().findings, report.findings)


@pytest.mark.parametrize(
    "options",
    [
        {"profile": "nemo-fastconformer"},
        {"alphabet": "ru"},
        {"bytes": True, "threshold": {"quiet-audio": 0.6}},
    ],
)
def test_judging_again_equals_a_new_run(english, options):
    expected = check(["en/train.csv", "en/dev.csv"], "fresh", **{"alphabet": "letters.txt"} | options)
    shutil.rmtree("en/clips")
    again = english.rejudge(**options)
    pd.testing.assert_frame_equal(again.utterances, expected.utterances)
    pd.testing.assert_frame_equal(again.findings, expected.findings)


def test_what_needs_new_evidence_is_refused(english):
    with pytest.raises(UsageError, match="new check"):
        english.rejudge(audio_root=".")


def test_runs_are_compared_by_row_not_by_position():
    a, b, c = (clip(f"{name}.wav") for name in "abc")
    before = check(manifest("m.csv", [(a, ""), (b, "ok"), (c, "x ")]), "before")
    change = before.compare(check(manifest("m.csv", [(c, "x "), (b, ""), (a, "ok")]), "after"))
    assert [list(frame.id) for frame in (change.new, change.resolved, change.unchanged)] == [
        ["b.wav"],
        ["a.wav"],
        ["c.wav"],
    ]
    assert (list(change.dropped.id), list(change.recovered.id), change.hours_dropped) == (
        ["b.wav"],
        ["a.wav"],
        1 / 3600,
    )
    assert change.by_rule.loc["empty-transcript", "new"] == 1


def test_any_choice_of_rows_can_be_written():
    report = check(spoken("m.csv", ["One", "", "three", "four"]), alphabet="en", fix=True)
    wanted = "three"  # noqa: F841
    (path,) = report.write_clean("transcript != @wanted", "chosen")
    assert [(row["wav_filename"], row["transcript"]) for row in read_csv(path)] == [
        ("../m0.wav", "one"),
        ("../m3.wav", "four"),
    ]
    assert (
        len(read_csv(report.write_clean(report.utterances.row < 2, "with errors", keep_errors=True)[0])) == 2
    )
    for where, output, words in (
        ("kept", "chosen", "exists already"),
        ("kept", ".", "exists already"),
        ([True], "x", "one boolean"),
        ("nonsense", "x", "query"),
    ):
        with pytest.raises(UsageError, match=words):
            report.write_clean(where, output)
    put("m.csv", Path("m.csv").read_text().replace("four", "fore"))
    with pytest.raises(UsageError, match="has changed"):
        report.write_clean("kept", "late")


def test_a_kaldi_subset_is_valid():
    report = check(SAMPLES / "kaldi/data/train")
    assert report.by_speaker().loc["bob", "invalid-segment"] == 1
    (folder,) = report.write_clean("speaker == 'bob'", "bob")
    assert is_valid(folder)
    assert list(table(folder / "wav.scp")) == ["bob_day1"]


def test_a_custom_rule_is_one_function():
    @corpuslint.rule(severity="error")
    def has_digit(utterances):
        """The transcript has a digit."""
        return utterances.transcript.str.contains(r"\d")

    def shouting(utterances):
        return utterances.transcript.where(utterances.transcript.str.isupper()) + " is loud"

    report = check_texts(["a", "5", "NO"], rules=[has_digit, shouting])
    assert (rules_by_row(report), errors(report)) == (
        [[], ["has-digit"], ["shouting"]],
        [[], ["has-digit"], []],
    )
    assert list(report.findings.message) == ["The transcript has a digit.", "NO is loud"]
    assert list(report.rejudge(drop="shouting").utterances.kept) == [True, False, False]


@pytest.mark.parametrize(
    "body",
    [
        lambda rows: rows.nothing,
        lambda rows: None,
        lambda rows: [True],
        lambda rows: rows.row,
        lambda rows: Path("x/y").read_text(),
    ],
)
def test_a_broken_rule_is_never_bad_data(body):
    with pytest.raises(BrokenRuleError, match="'mine' is broken"):
        check_texts(["a", "b"], rules=[corpuslint.rule(body, name="mine")])
    assert not Path("out/summary.json").exists()


def test_rules_load_from_entry_points():
    put(
        "site/plug.py",
        "def inverse(utterances):\n    return utterances.transcript.map(lambda text: 1 / int(text) > 0)\n",
    )
    put("site/plug-1.dist-info/METADATA", "Name: plug\nVersion: 1\n")
    put("site/plug-1.dist-info/entry_points.txt", "[corpuslint.rules]\ninverse = plug:inverse\n")
    environment = {"PYTHONPATH": "site"}
    assert "warning inverse" in cli("check", spoken("m.csv", ["1"]), env=environment).stdout
    result = cli("check", spoken("m.csv", ["0"]), env=environment)
    assert (result.returncode, "'inverse' is broken: ZeroDivisionError" in result.stderr) == (2, True)


def test_a_report_from_the_future_is_refused(english):
    put("out/summary.json", '{"format_version": 99}')
    with pytest.raises(UsageError, match="Upgrade"):
        corpuslint.load_report("out")


def test_a_rule_may_mix_its_answers_and_is_missed_when_absent():
    mixed = corpuslint.rule(lambda rows: [False, "odd", None, True], name="mixed")
    assert list(check_texts(list("abcd"), rules=iter([mixed])).findings.row) == [1, 3]
    assert "mixed" in corpuslint.load_report("out").rejudge().summary["notes"][0]
    assert len(corpuslint.load_report("out").rejudge().to_dask().compute()) == 4
