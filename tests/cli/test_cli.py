"""The command line, through real processes."""

import json
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from builders import SAMPLES, check, check_texts, cli, manifest, put, read_csv, read_only, spoken

from corpuslint import UsageError
from corpuslint.engine.rule import built_in_rules

pytestmark = pytest.mark.slow


def test_help_imports_nothing_heavy():
    trace = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "corpuslint", "check", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    assert not {"pandas", "dask", "librosa", "numpy", "pyarrow"} & {
        line.rpartition("|")[2].strip() for line in trace.splitlines()
    }


def test_a_check_never_imports_librosa():
    code = (
        f"import sys, corpuslint; corpuslint.check({str(SAMPLES / 'en/train.csv')!r}); print({{'librosa',"
        " 'matplotlib'} & set(sys.modules))"
    )
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "set()\n"
    )


def test_every_planted_fault_is_found_and_nothing_else_is_dropped():
    planted = read_csv(SAMPLES / "planted.csv")
    runs = {
        "en": (["en/train.csv", "en/dev.csv"], "en"),
        "ru": (["ru/train.csv"], "ru"),
        "kaldi": (["kaldi/data/train"], None),
        "hf": (["hf"], "en"),
        "shards": (["shards"], "en"),
    }
    for corpus, (inputs, alphabet) in runs.items():
        report = check([SAMPLES / name for name in inputs], alphabet=alphabet)
        expected = {(row["id"], row["rule"]) for row in planted if row["corpus"] == corpus}
        assert expected <= set(zip(report.findings.id.fillna(""), report.findings.rule, strict=True))
        assert set(report.utterances.id[~report.utterances.kept]) <= {name for name, _ in expected}
    assert sum(path.stat().st_size for path in SAMPLES.rglob("*")) < 3e6


def test_results_go_to_stdout_and_do_not_depend_on_the_locale():
    arguments = ("check", SAMPLES / "ru/train.csv", "--alphabet", "ru", "-o", "out")
    result = cli(*arguments)
    assert (result.returncode, "decoding" in result.stderr, "decoding" in result.stdout) == (1, True, False)
    assert "позвони мне днём" in result.stdout
    assert (
        cli(*arguments, env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}).stdout
        == result.stdout
    )
    assert cli("report", "out").stdout == result.stdout
    assert cli("report", "out", "--rule", "mojibake").stdout.startswith(
        f"{SAMPLES}/ru/train.csv:4: mojibake: "
    )
    assert json.loads(cli(*arguments, "--format", "json").stdout) == json.loads(
        Path("out/summary.json").read_bytes()
    )
    assert pq.read_schema("out/findings.parquet").metadata[b"corpuslint.format_version"] == b"1"


@pytest.mark.parametrize(
    ("texts", "options", "status"),
    [
        (["a"], {}, 0),
        (["a "], {}, 0),
        (["a "], {"fail_on": "warning"}, 1),
        (["a "], {"fail_on": "warning", "fix": True}, 0),
        (["a "], {"drop": "text"}, 1),
        ([""], {}, 1),
        ([""], {"fail_on": "never"}, 0),
        ([""], {"ignore": "empty-transcript"}, 0),
        ([""], {"select": "audio,fit"}, 0),
        (["", "a", "b", "c"], {"max_dropped": 25}, 0),
        (["", "a", "b", "c"], {"max_dropped": 24.9}, 1),
        (["a"], {"fail_on_unchecked": True}, 1),
    ],
)
def test_exit_status(texts, options, status):
    assert check_texts(texts, **options).summary["exit_status"] == status


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check", "at least one"),
        ("check nothing.csv", "no file or folder"),
        ("check .", "not a Kaldi data dir"),
        ("check m.csv --profile deepspech", "Did you mean 'deepspeech'"),
        ("check m.csv --select ctc", "no rule or family"),
        ("check m.csv --workers 0", "--workers must be"),
        ("check m.csv --speed nan", "--speed must be"),
        ("check m.csv --alphabet de", "no file called de"),
        ("check m.csv --map-path x", "OLD=NEW"),
        ("check m.csv --encoding rot13", "text encoding"),
        ("check m.csv --threshold mojibake=1", "no threshold"),
        ("check m.csv -o m.csv", "not a folder"),
        ("check m.csv --alfabet x", "--alphabet"),
        ("report .", "no finished report"),
        ("rules mojibak", "Did you mean 'mojibake'"),
        ("triage nothing.log", "nothing.log"),
    ],
)
def test_bad_usage_is_one_line_and_exit_2(arguments, words):
    manifest("m.csv", [])
    result = cli(*arguments.split())
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (2, "", 1)
    assert words in result.stderr
    assert not Path("corpuslint-out").exists()


def test_flags_override_the_config_file():
    put(
        "pyproject.toml",
        '[tool.corpuslint]\nalphabet = "ru"\nmin-duration = 5\nignore = ["too-short"]\noutput = "elsewhere"',
    )
    spoken("m.csv", ["a"])
    assert cli("check", "m.csv").returncode == 1
    assert cli("check", "m.csv", "--bytes").returncode == 0
    assert json.loads(Path("elsewhere/summary.json").read_bytes())["settings"]["min_duration"] == 5


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run-commands = true", "cannot be set in a file"),
        ("allow-remote = true", "cannot be set in a file"),
        ('scheduler = "x"', "cannot be set in a file"),
        ("sample-rat = 1", "Did you mean 'sample-rate'"),
        ('to = "nemoo"', "corpuslint.toml: 'to' must be one of csv, deepspeech, huggingface, kaldi"),
        (
            'profile = { extends = "generic", manifest = "table" }',
            "nemo, qwen3-asr, webdataset, any, not 'table'",
        ),
        ("profile = { audio = { extensions = { wav = 3 } } }", "must be a table"),
        ('fix = "yes"', "true or false"),
        ('replacements = { a = "aa" }', "itself replaced"),
    ],
)
def test_a_faulty_config_is_refused(line, words):
    put("corpuslint.toml", line)
    with pytest.raises(UsageError, match=words):
        check_texts(["a"])


def test_corpus_text_stays_text_in_a_terminal_and_a_spreadsheet():
    texts = ["=cmd|' /C calc'!A0", " +1", "@x", "-2;=3", "\x1b[2J[bold]x", "\u202egnp"]
    manifest("m.csv", [(f"={index}\x1b[31m.wav", text) for index, text in enumerate(texts)])
    printed = (
        cli("check", "m.csv", "--alphabet", "en", "-o", "out").stdout
        + cli("report", "out", "--rule", "missing-audio").stdout
    )
    assert not {"\x1b", "\u202e"} & set(printed)
    cells = [
        cell for row in read_csv("out/rejected.csv") for whole in row.values() for cell in whole.split(";")
    ]
    assert len(cells) > 50
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@"))]


def test_a_corpus_cannot_plant_code_in_the_decoder():
    put("soundfile.py", "open('pwned', 'w')")
    put("numba.py", "open('pwned', 'w')")
    subprocess.run(
        [Path(sys.executable).with_name("corpuslint"), "check", spoken("m.csv", ["a"])],
        check=True,
        capture_output=True,
    )
    assert not Path("pwned").exists()


def test_the_summary_fits_a_screen_however_many_inputs_fail():
    inputs = [
        manifest(f"dev{index}.csv", [("a.wav", chr(0x4E00 + index) * 500 + " \u200b")] * 3)
        for index in range(60)
    ]
    assert len(repr(read_only(inputs, alphabet="en")).splitlines()) <= 40


def test_every_rule_explains_itself():
    listing = cli("rules").stdout
    for rule in built_in_rules().values():
        assert rule.summary in listing
        assert rule.explanation, rule.name
        assert rule.remedy, rule.name
    assert "Not enough time" in " ".join(cli("rules", "ctc-infeasible").stdout.split())
