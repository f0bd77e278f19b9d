"""Invented inputs in the shape of publicly reported faults. Their verdicts are model-labelled."""

import json

import pytest
from builders import ORACLES, cli

from corpuslint import load_report

pytestmark = pytest.mark.slow

FIELD = ORACLES / "field"


@pytest.mark.parametrize("name", sorted(path.name for path in FIELD.iterdir()))
def test_it_gets_its_verdicts(name, tmp_path):
    case = json.loads((FIELD / name / "case.json").read_bytes())
    result = cli("check", *case["args"], "-o", tmp_path / "out", "--no-html", cwd=FIELD / name)
    assert result.returncode == (not all(case["kept"]))
    report = load_report("out")
    assert list(report.utterances.kept) == case["kept"]
    assert sorted(set(report.findings.row.dropna())) == case["flagged"]
    if "transcripts" in case:
        assert list(report.utterances.transcript) == case["transcripts"]
