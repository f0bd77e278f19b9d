"""A rule, a probe or a format is one file, and an analysis one folder. Each test adds them to a copy."""

import ast
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rule_names
import soundfile
from builders import ROOT, STRICT, check, cli, code_blocks, encoded, noise, put, read_csv, spoken

from corpuslint import load_report

pytestmark = pytest.mark.slow

EXAMPLES = {
    re.match(r"# (\S+)", block)[1]: block for block in code_blocks(ROOT / "docs/architecture.md", "python")
}
PROBE = "corpuslint/probes/offset.py"
IN_COPY = {"PYTHONPATH": "copy"}


@pytest.fixture(autouse=True)
def _copy_of_the_package():
    for folder in ("corpuslint", "rules"):
        shutil.copytree(ROOT / folder, f"copy/{folder}")


def add(files):
    for name, text in files.items():
        put(f"copy/{name}", text)


def run(*arguments):
    result = cli("check", *arguments, "-o", "out", env=IN_COPY)
    assert result.returncode in (0, 1), result.stderr
    return load_report("out")


def packed(clips):
    """One file that holds all the clips, and the list that finds them in it."""
    data, lines = b"junk", []
    for text, content in clips.items():
        lines.append(f"pack.bin {len(data)} {len(content)} {text}\n")
        data += content + b"more junk"
    put("pack.bin", data)
    return put("m.packlist", "".join(lines))


def test_the_worked_examples_work_together():
    add(EXAMPLES)
    shifted = noise(seed=1) + np.int16(8192)
    clips = {
        "one,,, two": encoded(noise(seed=2), format="FLAC"),
        "shifted": encoded(shifted),
        "cut": encoded(noise(seed=3))[:9000],
        "fast": encoded(noise(48000, seed=4), 48000),
    }
    report = run(packed(clips), "--profile", STRICT)
    assert [list(rules) for rules in report.utterances.rules] == [
        ["repeated-comma"],
        ["shifted-zero"],
        ["truncated-audio"],
        ["wrong-sample-rate"],
    ]
    assert report.utterances.dc_offset[1] == pytest.approx(shifted.mean() / 32768)
    assert list(report.utterances).index("dc_offset") > list(report.utterances).index("original_audio")
    assert report.summary["fixable"]["fix"]["utterances"] == 2
    assert "data:audio/wav" in Path("out/report.html").read_text("utf-8")

    run("m.packlist", "--profile", STRICT, "--fix")
    shutil.copytree("out", "fixed")
    again = run("fixed/clean/m.packlist", "--profile", STRICT)
    assert list(again.utterances.transcript) == ["one, two", "shifted", "fast"]
    assert (again.summary["errors"], list(again.utterances.samples)) == (0, [16000] * 3)

    run("m.packlist", "--to", "deepspeech", "--fix")
    clip = read_csv("out/clean/m.csv")[1]["wav_filename"]
    assert (soundfile.read(Path("out/clean", clip), dtype="int16")[0] == shifted).all()


def test_an_analysis_is_one_folder():
    add(EXAMPLES)
    gains = {"ann": [1, 1, 10], "bob": [10, 10, 10], "": [10]}
    rows = [(speaker, gain) for speaker, own in gains.items() for gain in own]
    for seed, (_, gain) in enumerate(rows):
        put(f"{seed}.wav", encoded(noise(seed=seed) // gain))
    lines = (f"{seed}.wav,yes,{speaker}\n" for seed, (speaker, _) in enumerate(rows))
    report = run(put("m.csv", "path,text,speaker\n" + "".join(lines)), "--depth", "listen")
    assert list(report.findings.query("rule == 'quiet-for-speaker'").row) == [2]
    below = report.utterances.below_speaker_db
    assert list(below) == pytest.approx([0, 0, 20, 0, 0, 0, np.nan], abs=0.3, nan_ok=True)
    unchecked = [each for each in report.summary["unchecked"] if each["rule"] == "quiet-for-speaker"]
    assert [each["utterances"] for each in unchecked] == [1]


def test_a_probe_has_a_cache_of_its_own():
    def cached(probe):
        return {path.name: path.stat().st_mtime_ns for path in Path("out/.cache").glob(f"decode.{probe}-*")}

    before = run(spoken("m.csv", ["a", "b"])).utterances
    levels = cached("level")
    add({PROBE: EXAMPLES[PROBE]})
    pd.testing.assert_frame_equal(run("m.csv").utterances.drop(columns="dc_offset"), before)
    assert run("m.csv").summary["decoded"] == 0
    offsets = cached("offset")
    add({PROBE: EXAMPLES[PROBE].replace("version = 1", "version = 2")})
    assert run("m.csv").summary["decoded"] == 2
    assert cached("offset").keys().isdisjoint(offsets)
    assert cached("level") == levels != {}


def test_a_report_from_before_a_probe_leaves_its_rule_unchecked():
    check(spoken("m.csv", ["a"]))
    add(EXAMPLES)
    code = "import corpuslint, json; print(json.dumps(corpuslint.load_report('../out').rejudge().summary))"
    summary = json.loads(subprocess.check_output([sys.executable, "-c", code], cwd="copy"))
    assert {"rule": "shifted-zero", "reason": "dc_offset was not measured", "utterances": 1} in summary[
        "unchecked"
    ]


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ('failed("mojibake")', 'failed("mojibak")', r"examples.py:\d+: 'mojibak' is no rule.*'mojibake'"),
        ('failed("mojibake")', 'failed("ctc-infeasible")', "no rule that runs before it"),
        ('failed("mojibake")', 'policy.runs("mojibak")', "'mojibak' is no rule"),
        ('batch["transcript"], ",,"', 'batch.table["text"], ",,"', "'text' is no column"),
        ("class Offset(", "class First(ClipProbe): ...\nclass Offset(", "offset declares two probes"),
        ('threshold("shifted-zero")', 'threshold("shifted")', "'shifted' is no rule"),
        ('batch["transcript"], ",,"', 'batch["text"], ",,"', "'text' is no column"),
        ('number("dc_offset")', 'number("dc_ofset")', "Did you mean 'dc_offset'"),
        ('value("dc_offset")', 'value("offset")', "'offset' is no column"),
        ("needs.transcript", "needs.transcrpt", "no attribute 'transcrpt'"),
        ("needs.transcript", '"transcript"', "needs 'transcript'"),
        ("text_fix(repeated_comma)", 'text_fix("repeated-comma")', "belongs to a row rule"),
        ("shifted_zero", "quiet_audio", "Two rules are called 'quiet-audio'"),
        ("dc_offset: ", "peak: ", "Two columns are called 'peak'"),
    ],
)
def test_a_wrong_name_is_caught_before_any_corpus_reaches_it(right, wrong, words):
    add({name: text.replace(right, wrong) for name, text in EXAMPLES.items()})
    shutil.copy(rule_names.__file__, "copy")
    code = "import rule_names; rule_names.check_all()"
    result = subprocess.run([sys.executable, "-c", code], cwd="copy", capture_output=True, text=True)
    assert re.search(words, result.stderr.splitlines()[-1])


def test_the_rules_name_only_what_exists():
    rule_names.check_all()


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("self._sum = self._count = 0", "unknown", "The probe 'offset' is broken: NameError"),
        ("+= len(samples)", "+= open('absent')", "The probe 'offset' is broken: FileNotFoundError"),
        ("/ 32768", "/ 0", "The probe 'offset' is broken: ZeroDivisionError"),
        ('failed("mojibake")', 'failed(str("mojibak"))', "no rule called 'mojibak'"),
        ('failed("mojibake")', 'policy.runs(str("mojibak"))', "no rule called 'mojibak'"),
        (
            "return Parsed(self.rows(len(fields), columns))",
            "from corpuslint.formats.reading import Problems; problems = Problems('m');"
            " problems.add('malformed-rwo', 'Bad.'); return Parsed(problems=problems.take())",
            "no rule called 'malformed-rwo'. Did you mean 'malformed-row'",
        ),
    ],
)
def test_a_mistake_in_the_code_ends_the_run_and_blames_no_row(right, wrong, words):
    add({name: text.replace(right, wrong) for name, text in EXAMPLES.items()})
    result = cli("check", packed({"one": encoded(noise())}), "-o", "out", env=IN_COPY)
    assert (result.returncode, result.stdout) == (2, "")
    assert words in result.stderr
    assert not Path("out/clean").exists()


def test_a_clip_in_an_archive_needs_no_file_extension():
    add(EXAMPLES)
    report = run(packed({"one": encoded(noise())}), "--profile", "deepspeech")
    assert "wrong-audio-format" not in set(report.findings.rule)
    assert list(report.utterances.kept) == [True]


def test_a_format_can_yield_a_batch_without_rows():
    add({name: text.replace("rows(len(fields), columns)", "rows(0, {})") for name, text in EXAMPLES.items()})
    assert list(run(packed({"one": b""})).findings.rule) == ["empty-manifest"]


def test_the_decoder_runs_the_copy_in_the_working_directory_if_its_parent_does():
    add({PROBE: EXAMPLES[PROBE]})
    spoken("m.csv", ["a"])
    subprocess.run(
        [sys.executable, "-m", "corpuslint", "check", "../m.csv", "-o", "../out"], cwd="copy", check=True
    )
    assert pd.read_parquet("out/utterances.parquet").dc_offset.notna().all()


def test_only_its_package_and_its_rules_know_kaldi():
    """Prose may name it as a trainer: docstrings, and the help of a flag."""
    for path in (ROOT / "corpuslint").rglob("*.py"):
        # PaddleSpeech borrows the name of one of its keys.
        if "kaldi" not in str(path.relative_to(ROOT)) and path.name != "jsonl.py":
            tree = ast.parse(path.read_text("utf-8"))
            for node in ast.walk(tree):
                if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                    node.value.value = ""
                elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "Flag":
                    node.args = []
            assert not re.findall(r"(?i).*(?:kaldi|\.scp|utt2|cmvn).*", ast.unparse(tree)), path
