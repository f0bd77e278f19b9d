"""The rules about text that is no transcript keep quiet on published corpora."""

import pytest
from builders import read_only

pytestmark = pytest.mark.slow

RULES = ["oversized-transcript", "compatibility-letter", "special-token", "leftover-markup",
         "wordless-transcript", "foreign-script", "overlapping-segments", "rolling-caption",
         "repeated-transcript"]  # fmt: skip
CLEAN = [
    *(f"{name}/manifest.csv" for name in ("an4", "fsdd", "librispeech-test-other", "ljspeech")),
    "kaldi-yesno/data/*",
    "lhotse/test/fixtures/mini_librispeech*",
    "nemo-manifests/**/*.json",
]


def flagged(path):
    report = read_only(path)
    findings = report.findings[report.findings.rule.isin(RULES)]
    assert not (findings.severity == "error").any(), path
    return findings.row.nunique() / max(len(report.utterances), 1)


def test_no_common_voice_language_loses_a_row_or_has_many_flagged(corpora):
    names = ("validated", "train", "dev", "test")
    paths = [path for name in names for path in corpora.glob(f"common-voice*/**/{name}.tsv")]
    assert len(paths) >= 25
    assert [path for path in paths if flagged(path) >= 0.005] == []


def test_only_real_variants_and_look_alikes_are_found(corpora):
    """The expected rows are those that hold the Arabic forms, or a word in two scripts."""
    paths = [
        *corpora.glob("common-voice-6.1/*/validated.tsv"),
        *corpora.glob("common-voice-tsv-only/ps/train.tsv"),
    ]
    report = read_only([*paths, corpora / "common-voice-tsv-only/6.1-sample/kab/validated.tsv"])
    rows, findings = report.utterances, report.findings
    language = rows.manifest.str.split("/").str[-2]
    arabic = (language.isin(["fa", "ps"]) & rows.transcript.str.contains("\u0643")) | (
        (language == "fa") & rows.transcript.str.contains("[\u064a\u0649]")
    )
    assert set(findings.row[findings.rule == "variant-letter"]) == set(rows.row[arabic]) != set()
    mixed = language[findings.row[findings.rule == "mixed-script"].astype(int)]
    assert mixed.value_counts().to_dict() == {"cv": 7, "kab": 6}


def test_clean_corpora_have_none_flagged(corpora):
    for pattern in CLEAN:
        assert {flagged(path) for path in corpora.glob(pattern)} == {0}, pattern
