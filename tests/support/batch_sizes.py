"""Running one check with batches of two sizes."""

import gzip
import json
from pathlib import Path

import pandas as pd
import pytest
from builders import check


def results(inputs, batch_rows, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("corpuslint.schema.rows._BATCH_ROWS", batch_rows)
        report = check(inputs, **options)
    files = [Path("out/rejected.csv"), *(path for path in Path("out/clean").rglob("*") if path.is_file())]
    contents = {
        path: (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes()) for path in files
    }
    summary = {key: value for key, value in report.summary.items() if key not in ("decoded", "cached")}
    return report.utterances, report.findings, contents, json.dumps(summary, indent=0)


def assert_independent(inputs, batch_rows, **options):
    small = results(inputs, batch_rows, **options)
    batches = len(json.loads(Path("out/evidence/run.json").read_text())["pieces"])
    assert batches >= len(small[0]) / batch_rows / 3  # a record may have several lines
    whole = results(inputs, 32_768, **options)
    for one, other in zip(small[:2], whole[:2], strict=True):
        pd.testing.assert_frame_equal(one, other)
    assert small[2:] == whole[2:]
