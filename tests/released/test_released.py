"""Reports that earlier releases wrote still open and still work: see README.md."""

import base64
import io
import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import soundfile
from builders import check, cli

from corpuslint import UsageError, load_report

pytestmark = pytest.mark.slow

RELEASED = Path(__file__).parent
MADE_IN = "/tmp/corpus"
# The inputs and options of make.py.
RUNS = {
    "deepspeech": (["ds/train.csv", "ds/dev.csv"], {"alphabet": "ds/alphabet.txt"}),
    "kaldi": (["recipe/data/train"], {}),
    "fixed": (["fix/all.csv"], {"alphabet": "en", "fix": True}),
    "nemo": (["nemo/spans.json"], {"profile": "nemo-quartznet"}),
    "listening": (["heard/all.jsonl"], {"depth": "listen"}),
    "shards": (
        [f"forms/{name}" for name in ("wds", "nemo", "shar", "wenet/data.list", "hf.parquet", "hf.arrow")],
        # With the step that CHANGELOG.md gives for a trainer that does not resample.
        {
            "profile": "wav2vec2",
            "fix": True,
            "ignore": "duplicate-audio,duplicate-id",
            "drop": "wrong-sample-rate",
        },
    ),
    "decided": (
        ["ds/train.csv", "ds/dev.csv"],
        {"alphabet": "ds/alphabet.txt", "decisions": "ds/decisions.csv"},
    ),
}
MODIFIED = 1_700_000_000
# Sentences, whose wording may change.
WORDING = {"message", "summary", "explanation", "remedy", "reason", "example", "notes", "alerts"}


def moved(value, home):
    if isinstance(value, dict):
        return {moved(key, home): moved(each, home) for key, each in value.items()}
    if isinstance(value, list):
        return [moved(each, home) for each in value]
    return value.replace(MADE_IN, home) if isinstance(value, str) else value


def relocate(path, home):
    def moved_table(table):
        return pa.Table.from_pydict(moved(table.to_pydict(), home), table.schema)

    if "clean" in path.parts:
        return
    if path.suffix == ".json":
        path.write_text(json.dumps(moved(json.loads(path.read_bytes()), home)), "utf-8")
    elif path.suffix == ".parquet":
        pq.write_table(moved_table(pq.read_table(path)), path)
    elif path.suffix == ".arrow":
        table = moved_table(pa.ipc.open_file(path.read_bytes()).read_all())
        options = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_file(str(path), table.schema, options=options) as writer:
            writer.write_table(table)


def of_runs(*cases, names=""):
    """Runs a test on every release that has the run. A case is a run, followed by values for `names`."""
    cases = [case if isinstance(case, tuple) else (case,) for case in cases]
    found = [
        (path.parts[-3], *case) for case in cases for path in sorted(RELEASED.glob(f"v*/reports/{case[0]}"))
    ]
    return pytest.mark.parametrize(["release", "run", *names.split()], found)


each_run = of_runs(*RUNS)


@pytest.fixture
def report(release, run):
    shutil.copytree(RELEASED / release, ".", dirs_exist_ok=True)
    for path in Path().rglob("*"):
        os.utime(path, (MODIFIED, MODIFIED))
    for path in Path("reports", run).rglob("*"):
        relocate(path, str(Path.cwd()))
    return load_report(f"reports/{run}")


def stored(report, table):
    return pq.read_table(report.directory / f"{table}.parquet")


def records(frame, columns):
    def plain(value):
        if pd.api.types.is_list_like(value):
            return sorted(value)
        return None if pd.isna(value) else value

    return [{name: plain(row[name]) for name in columns} for row in frame.to_dict("records")]


def verdicts(report, released):
    """What `report` says in the columns that `released` has."""
    rows, findings = (
        records(getattr(report, table), sorted(set(stored(released, table).column_names) - WORDING))
        for table in ("utterances", "findings")
    )
    return rows, sorted(findings, key=repr)


def assert_holds(new, old, where="summary"):
    """Later releases may add keys."""
    if isinstance(old, dict):
        for key in old.keys() - WORDING:
            assert key in new, where
            assert_holds(new[key], old[key], f"{where}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for ours, theirs in zip(new, old, strict=True):
            assert_holds(ours, theirs, where)
    else:
        assert new == (pytest.approx(old) if isinstance(old, float) else old), where


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@each_run
def test_it_opens_whole(report):
    assert_holds(report.summary, json.loads((report.directory / "summary.json").read_bytes()))
    for table in ("utterances", "findings"):
        written = stored(report, table).to_pandas()
        assert records(getattr(report, table), written.columns) == records(written, written.columns)
        assert len(report.to_dask(table).compute()) == len(written)
    assert len(report.utterances) == report.summary["total"]["utterances"]
    for rule, count in report.findings.rule.value_counts().items():
        assert list(report.worst(rule).rule) == [rule] * count
        assert rule in repr(report)
        assert rule in report._repr_html_()
    assert not report.by_folder().empty
    for kind in ("durations", "sample_rates", "characters", "hours_lost", "ctc"):
        report.plot(kind).savefig(io.BytesIO(), format="png", dpi=20)


@each_run
def test_the_report_command_prints_it(report):
    printed = cli("report", report.directory)
    assert printed.returncode == 0
    assert all(rule in printed.stdout for rule in report.summary["by_rule"])
    assert_holds(json.loads(cli("report", report.directory, "--format", "json").stdout), report.summary)
    last = report.findings.iloc[-1]
    assert f"{last.file}:{last.line:.0f}" in cli("report", report.directory, "--rule", last.rule).stdout


def test_its_summary_shortens_a_path_as_the_release_did():
    printed = cli("report", RELEASED / "v1/reports/deepspeech")
    assert "train.csv:11: absent.wav: no such file." in printed.stdout


@of_runs(
    # The seconds that the player holds, and what is marked.
    ("deepspeech", {"clips/capital.wav": (0.25, ["H"]), "clips/absent.wav": (None, [])}),
    ("deepspeech", {"clips/spaced.wav": (0.25, [" "]), "clips/mixed.wav": (0.25, ["a"])}),
    ("kaldi", {"ann-ark": (0.25, []), "ann-raw": (0.25, []), "ann-shell": (None, [])}),
    ("kaldi", {"ann-ffmpeg": (0.25, []), "ann-speed": (0.25, []), "bob-longer": (0.5, [])}),
    ("fixed", {"fast.flac": (0.5, []), "digit.wav": (0.25, ["4"])}),
    ("nemo", {1: (0.5, [])}),
    ("shards", {row: (0.25, []) for row in range(0, 24, 4)}),
    names="shown",
)
def test_show_plays_and_marks(report, shown):
    for utterance, (seconds, marks) in shown.items():
        html = report.show(utterance)._repr_html_()
        player = re.search(r'<audio[^>]* src="data:audio/wav;base64,([^"]+)"', html)
        played = player and soundfile.info(io.BytesIO(base64.b64decode(player[1]))).duration
        assert played == pytest.approx(seconds, abs=0.001), utterance
        assert re.findall(r"<mark[^>]*>(.*?)</mark>", html) == marks, utterance


@of_runs("kaldi")
def test_the_player_applies_a_stored_command(report):
    def played(report):
        return re.search(r"data:audio/wav;base64,[^\"]+", report.show("ann-speed")._repr_html_())[0]

    assert played(report) == played(check(RUNS["kaldi"][0]))


@each_run
def test_it_is_judged_again_to_the_same_verdicts(report):
    again = report.rejudge(report.directory.with_name("again"))
    assert verdicts(again, report) == verdicts(report, report)
    about_the_run = {"format_version", "corpuslint_version", "decoded", "cached", "unchecked"}
    if report.summary.get("baseline"):  # only a check compares with one
        about_the_run |= {"baseline", "exit_status", "settings"}
    expected = {key: report.summary[key] for key in report.summary.keys() - about_the_run}
    for entry in expected["by_input"].values():
        if entry["role"] == "held-out":  # the release offered these for training: see CHANGELOG.md
            entry["train_on"] = None
    assert_holds(again.summary, expected)
    assert again.summary["by_rule"].keys() == report.summary["by_rule"].keys()
    old, new = (
        {(each["rule"], each["utterances"]) for each in r.summary["unchecked"]} for r in (report, again)
    )
    assert old <= new


@of_runs(("deepspeech", "go on"), ("kaldi", "longer"), ("fixed", "it's so"), ("nemo", "two"), names="longer")
def test_it_is_judged_again_under_another_limit(report, longer):
    """Each run has one kept row of 0.5 s, and the others are of 0.25 s."""
    change = report.compare(report.rejudge(max_duration=0.4))
    assert list(change.dropped.transcript) == [longer]
    assert change.hours_dropped == pytest.approx(0.5 / 3600)
    assert "too-long" in set(change.new.rule)
    assert change.recovered.empty


@of_runs("deepspeech")
def test_it_is_judged_again_with_fixes_and_without_its_inputs(report):
    shutil.rmtree("ds")
    assert list(report.compare(report.rejudge(fix=True)).recovered.transcript) == ["say hi"]
    assert list(report.compare(report.rejudge(profile="coqui")).recovered.transcript) == ["slow"]


@each_run
def test_a_fresh_check_finds_nothing_new_and_resolves_nothing(report, run):
    inputs, options = RUNS[run]
    change = report.compare(check(inputs, **options))
    assert [len(each) for each in (change.new, change.resolved, change.dropped, change.recovered)] == [0] * 4
    assert len(change.unchanged) == report.summary["errors"] + report.summary["warnings"]


@each_run
def test_it_writes_the_same_clean_copies(report, run):
    # Beside the stored copies, so that relative paths come out the same.
    again = report.directory / "again"
    assert len(report.write_clean("kept", again)) == len(report.summary["by_input"])
    # A list of WeNet's shards has their absolute paths.
    old, new = (f"{MADE_IN}/reports/{run}/clean".encode(), bytes(again.absolute()))
    assert files(again) == {
        name: data.replace(old, new) for name, data in files(report.directory / "clean").items()
    }


@of_runs("nemo")
def test_it_still_notices_a_changed_input(report):
    with open("nemo/spans.json", "a") as file:
        file.write("\n")
    with pytest.raises(UsageError, match=r"spans\.json"):
        report.write_clean("kept", "chosen")


@each_run
def test_it_serves_as_a_baseline_and_takes_decisions(report, run):
    inputs, options = RUNS[run]
    today = check(inputs, baseline=report.directory, **options)
    assert today.summary["baseline"]["errors"] == 0
    row = report.utterances.query("kept").iloc[0]
    dropped = [row.id, *report.findings.id[report.findings.rule == "dropped-by-review"]]
    report.decide(row.row, "drop")
    for each in (report.apply_decisions(), check(inputs, **options)):
        assert list(each.utterances.query("decision == 'drop'").id) == dropped


@each_run
def test_it_can_be_explored(report, explore):
    client, rows = explore(report), report.utterances
    assert client.rows(verdict="dropped", sort="row") == list(rows.row[~rows.kept])
    assert sum(count for *_, count in client.get("facets")["counts"]["verdict"]) == len(rows)
    for row, rules in zip(rows.row, rows.rules, strict=True):
        shown = {each["rule"] for each in client.get(f"rows/{row}")["findings"]}
        accepted = {"quiet-audio"} if "decision" in rows and rows.decision[row] == "keep" else set()
        assert shown == set(rules) | accepted
    kept = rows[rows.kept].iloc[0]
    assert len(client.samples(kept.row)[0]) == pytest.approx(kept.samples, abs=1)


@of_runs("listening")
def test_what_was_heard_is_still_known(report):
    for each in (report, report.rejudge()):
        found = each.findings.groupby("rule").row.apply(set)
        assert found["mismatched-transcript"] >= {1, 3}
        assert found["near-duplicate-audio"] == {40}
        assert each.utterances.heard.notna().all()
        assert each.utterances.mismatch.notna().all()


@of_runs("decided")
def test_its_decisions_still_apply(report, run):
    inputs, options = RUNS[run]
    for each in (report, report.rejudge(), check(inputs, **options)):
        rows = each.utterances.dropna(subset="decision")
        assert rows[["id", "decision", "kept", "transcript"]].values.tolist() == [
            ["clips/capital.wav", "edit", True, "say hi"],
            ["clips/longer.wav", "drop", False, "go on"],
            ["clips/quiet.wav", "keep", True, "hush"],
        ]
        assert "quiet-audio" not in set(each.findings.rule)
