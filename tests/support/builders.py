"""Small inputs, built so that the right answer is known."""

import csv
import functools
import io
import itertools
import json
import os
import re
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

import corpuslint

ROOT = Path(__file__).resolve().parents[2]
ORACLES = ROOT / "tests" / "oracles"
SAMPLES = ROOT / "data" / "samples"
STRICT = str(ROOT / "tests" / "support" / "strict.toml")
HEADER = ("wav_filename", "wav_filesize", "transcript")


def noise(count=16000, seed=0, channels=1):
    """Wide-band, and different for each seed."""
    shape = count if channels == 1 else (count, channels)
    return np.random.default_rng(seed).normal(0, 3000, shape).astype(np.int16)


def encoded(samples, rate=16000, format="WAV", subtype=None, **options):
    file = io.BytesIO()
    soundfile.write(file, samples, rate, subtype, format=format, **options)
    return file.getvalue()


def chunk(name, body, pad=True):
    return name + struct.pack("<I", len(body)) + body + b"\0" * (pad and len(body) % 2)


def riff(*chunks, size=None):
    body = b"WAVE" + b"".join(chunks)
    return b"RIFF" + struct.pack("<I", len(body) if size is None else size) + body


def fmt(byte_rate=32000, extra=b""):
    return chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 16000, byte_rate, 2, 16) + extra)


def put(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def clip(path, count=16000, seed=None, rate=16000, channels=1):
    seed = (
        sum(str(path).encode()) * 1009 + int.from_bytes(Path(path).stem.encode()[-3:])
        if seed is None
        else seed
    )
    return put(path, encoded(noise(count, seed, channels), rate, Path(path).suffix[1:].upper()))


def manifest(path, rows):
    """A DeepSpeech CSV of (audio path, transcript), with true sizes."""
    text = io.StringIO()
    folder = Path(path).parent
    sized = [
        (name, (folder / name).stat().st_size if (folder / name).is_file() else 0, words)
        for name, words in rows
    ]
    csv.writer(
        text, lineterminator="\n", quoting=csv.QUOTE_ALL if any("\r" in row[2] for row in sized) else 0
    ).writerows([HEADER, *sized])
    return put(path, text.getvalue())


def spoken(path, transcripts, count=32000):
    """A manifest with a sound clip for each transcript."""
    names = [f"{Path(path).stem}{index}.wav" for index in range(len(transcripts))]
    for name in names:
        clip(Path(path).parent / name, count)
    return manifest(path, zip(names, transcripts, strict=True))


def jsonl(path, records):
    return put(path, "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records))


def data_dir(path, audio, segments=None, **tables):
    """`audio` maps recordings to wav.scp values. Each utterance says "yes" and is its own speaker."""
    ids = sorted(segments or audio)
    tables = {
        "wav_scp": audio,
        "text": dict.fromkeys(ids, "yes"),
        "utt2spk": {name: name for name in ids},
        "segments": segments,
    } | tables
    speakers = tables["utt2spk"]
    tables["spk2utt"] = {
        s: " ".join(u for u in sorted(speakers) if speakers[u] == s) for s in speakers.values()
    }
    for name, lines in tables.items():
        if lines is not None:
            put(
                Path(path, name.replace("_scp", ".scp")),
                "".join(f"{key} {lines[key]}\n" for key in sorted(lines)),
            )
    return Path(path)


def table(path):
    return dict((*line.split(" ", 1), "")[:2] for line in Path(path).read_text("utf-8").splitlines())


def everything_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def oracle(name):
    """Copies a stored corpus into the working directory, and returns the truth about its rows."""
    shutil.copytree(ORACLES / "stores" / name, name, ignore=shutil.ignore_patterns("truth.csv"))
    return read_csv(ORACLES / "stores" / name / "truth.csv")


def check(inputs=(), output="out", **options):
    return corpuslint.check(inputs, output, **{"no_html": True, "no_progress": True, "workers": 1} | options)


def read_only(inputs, **options):
    return check(inputs, depth="manifest", **options)


def check_texts(transcripts, **options):
    return read_only(
        manifest("m.csv", [(f"{index}.wav", text) for index, text in enumerate(transcripts)]), **options
    )


def check_long_texts(transcripts, **options):
    """DeepSpeech's CSV reader has a limit of its own."""
    records = [{"audio": f"{index}.wav", "text": text} for index, text in enumerate(transcripts)]
    return read_only(jsonl("m.jsonl", records), **options)


def rules_by_row(report, severity=None):
    findings = report.findings[~report.findings.fixed]
    findings = findings[findings.severity == severity] if severity else findings
    return [sorted(findings.rule[findings.row == row]) for row in report.utterances.row]


def errors(report):
    return rules_by_row(report, "error")


def about_files(report):
    findings = report.findings[report.findings.row.isna()]
    return list(zip(findings.rule, findings.severity, strict=True))


def message(report, rule):
    return report.findings.message[report.findings.rule == rule].iloc[0]


def command(*arguments):
    return [sys.executable, "-m", "corpuslint", *map(str, arguments)]


def cli(*arguments, env=None, **options):
    result = subprocess.run(
        command(*arguments),
        capture_output=True,
        encoding="utf-8",
        env=os.environ | (env or {}),
        timeout=240,
        **options,
    )
    assert "Traceback" not in result.stderr
    assert "corpuslint itself failed" not in result.stderr
    return result


@functools.cache
def listed_rules():
    """Each rule's family, from `corpuslint rules`."""
    rules, family = {}, None
    for line in filter(str.strip, cli("rules").stdout.splitlines()):
        if line.startswith(" "):
            rules[line.split()[0]] = family
        else:
            family = line.strip()
    return rules


def tool(*arguments, **options):
    """Run a real program, or skip. CI has them all, so there a missing one fails."""
    if not shutil.which(arguments[0]):
        (pytest.fail if os.environ.get("CORPUSLINT_REQUIRE_TOOLS") else pytest.skip)(
            f"{arguments[0]} is not installed"
        )
    return subprocess.run(list(map(str, arguments)), capture_output=True, check=True, **options).stdout


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def while_judging(change):
    done = itertools.count()

    @corpuslint.rule(severity="warning")
    def meddling(utterances):
        """It changes the corpus."""
        if not next(done):
            change()
        return utterances.transcript == "never"

    return [meddling]
