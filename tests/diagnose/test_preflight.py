import json
import shlex
from pathlib import Path

import pytest
from builders import cli, put, spoken

from corpuslint.diagnose.preflight import preflight

BASE = "python -u DeepSpeech.py --train_files a.csv,b.csv --dev_files=c.csv --alphabet_config_path abc.txt"


@pytest.fixture(autouse=True)
def _files():
    for name in "abc":
        spoken(f"{name}.csv", [name, name * 2])
    put("abc.txt", " \na\nb\nc\n")
    put("DeepSpeech.py", "open('ran', 'w')")


def run(words, **options):
    return preflight(
        shlex.split(words) if isinstance(words, str) else words,
        {"output": "out", "depth": "manifest", "no_html": True} | options,
    )


def test_the_last_line_is_the_command_on_the_clean_manifests():
    result = cli("preflight", "-o", "my out", "--", *BASE.split(), "--export_description", "$(x) it's")
    assert result.returncode == 0
    assert shlex.split(result.stdout.splitlines()[-1]) == [
        "python",
        "-u",
        "DeepSpeech.py",
        "--train_files",
        "my out/clean/a.csv,my out/clean/b.csv",
        "--dev_files=my out/clean/c.csv",
        "--alphabet_config_path",
        "abc.txt",
        "--export_description",
        "$(x) it's",
    ]
    assert [
        entry["role"] for entry in json.loads(Path("my out/summary.json").read_text())["by_input"].values()
    ] == ["train", "train", "held-out"]
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("words", "release", "labels"),
    [
        (BASE, "DeepSpeech 0.9", "alphabet abc.txt"),
        (BASE + " --utf8=true", "DeepSpeech 0.7", "UTF-8 bytes"),
        (BASE + " -utf8 --noutf8", "DeepSpeech 0.7", "alphabet abc.txt"),
        (BASE + " --utf8 --reverse_train", "DeepSpeech 0.8", "UTF-8 bytes"),
        ("docker run --gpus all image " + BASE + " --bytes_output_mode", "DeepSpeech 0.9", "UTF-8 bytes"),
        (
            "python -m coqui_stt_training.train --train_files a.csv b.csv --bytes_output_mode true",
            "Coqui STT 1.4",
            "UTF-8 bytes",
        ),
    ],
)
def test_the_release_and_labels_are_inferred(words, release, labels):
    result = run(words)
    assert (result.release, result.report.summary["by_input"]["b.csv"]["labels"], result.exit_status) == (
        release,
        labels,
        0,
    )
    assert any("nothing to do with file encoding" in remark.message for remark in result.remarks) == (
        labels == "UTF-8 bytes"
    )


@pytest.mark.parametrize(
    ("more", "words"),
    [
        (["--scorer_path", "gone.scorer"], "gone.scorer does not exist"),
        (["--test_files", "gone.csv"], "gone.csv does not exist"),
        (["--alphabet_config_path=gone.txt"], "gone.txt does not exist"),
        (["--test_files", "c.csv,"], "trailing comma"),
        (["--test_files", "a.csv"], "in both"),
        (["--use_cudnn_rnn"], "no flag --use_cudnn_rnn. Did you mean '--train_cudnn'"),
        (["--epocs", "3"], "Did you mean '--epochs'"),
        ([" --epochs", "3"], "stray backslash"),
        (["--epochs", "3 --n_hidden", "9"], "stray backslash"),
        (["--audio_sample_rate", "22050"], "705.6 samples, not a whole number"),
        (["--train_batch_size", "5"], "4 usable rows, fewer than one batch"),
    ],
)
def test_faults_of_the_command(more, words):
    result = run(BASE.split() + more)
    assert any(words in remark.message and remark.severity == "error" for remark in result.remarks), (
        result.remarks
    )
    assert result.exit_status == 1


def test_a_version_file_settles_the_release():
    put("VERSION", "0.9.3\n")
    assert "Did you mean '--bytes_output_mode'" in run(BASE + " --utf8").remarks[0].message


def test_a_flag_file_sets_the_window_and_is_overridden_at_the_end():
    put(
        "flags.txt",
        "# settings\n--train_files=a.csv\n--feature_win_step=40\n--alphabet_config_path=abc.txt\n",
    )
    result = run("./DeepSpeech.py --flagfile flags.txt", depth="decode")
    assert result.report.utterances.frames[0] == 1 + (32000 - 512) // 640
    assert result.command == [
        "./DeepSpeech.py",
        "--flagfile",
        "flags.txt",
        "--train_files",
        "out/clean/a.csv",
    ]


@pytest.mark.parametrize(
    ("options", "checked"),
    [
        ({"train": ["b.csv"]}, ["b.csv", "c.csv"]),
        ({"held_out": ["d.csv"]}, ["a.csv", "b.csv", "d.csv"]),
        ({"no_clean": True}, ["a.csv", "b.csv", "c.csv"]),
        ({"to": "nemo", "depth": "decode"}, ["a.csv", "b.csv", "c.csv"]),
    ],
)
def test_no_command_is_offered_unless_each_of_its_files_has_a_copy_that_it_reads(options, checked):
    spoken("d.csv", ["a"])
    result = run(BASE, **options)
    assert (list(result.report.summary["by_input"]), result.command) == (checked, None)
