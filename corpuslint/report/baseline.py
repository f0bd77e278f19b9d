"""`--baseline`, which counts only new findings, and all else that is added to a whole report."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.measure.children import Children
from corpuslint.outputs.names import SUMMARY
from corpuslint.outputs.reports import read_summary, write_summary
from corpuslint.pipeline.summary import exit_status
from corpuslint.report.files import ReportFiles
from corpuslint.report.matching import Side, column_of, earlier_findings, matched_rows
from corpuslint.report.views.page import write_page
from corpuslint.schema.arrays import mask
from corpuslint.schema.decisions import DROP
from corpuslint.settings.options import Options

_EXAMPLES = 20
_EXAMPLE_COLUMNS = ["rule", "severity", "file", "line", "id", "message"]


def finisher(options: Options, children: Children) -> Callable[[Path], None]:
    """Returns what adds the baseline and the page to a staged report. A wrong baseline is refused now."""
    baseline = options.reviewing.baseline or ""
    is_output = os.path.realpath(baseline) == os.path.realpath(options.running.output)
    is_first_run = is_output and not Path(baseline, SUMMARY).exists()
    if baseline and not is_first_run:
        try:
            read_summary(Path(baseline))
        except UsageError as error:
            raise UsageError(f"--baseline: {error}") from None

    def finish(folder: Path) -> None:
        if baseline:
            summary = read_summary(folder)
            if is_first_run:
                summary["notes"].append(
                    f"The baseline {baseline} holds no report yet, so every finding counts."
                )
            else:
                summary["baseline"] = {"directory": baseline, **_news(Path(baseline), folder, summary)}
                summary["exit_status"] = exit_status(summary, options)
            write_summary(folder, summary)
        if not options.outcome.no_html:
            write_page(folder, options, children)

    return finish


def _news(baseline: Path, folder: Path, summary: dict[str, Any]) -> dict[str, Any]:
    if not summary["errors"] and not summary["warnings"]:
        return {"errors": 0, "warnings": 0, "by_rule": {}, "examples": []}
    old, new = (
        Side(baseline, read_summary(baseline), ReportFiles(baseline)),
        Side(folder, summary, ReportFiles(folder)),
    )
    earlier = earlier_findings(old, new, matched_rows(old, new))
    # A warning that has become an error drops its row, which is news. A dropped row has been dealt with.
    is_new = (earlier < 0) | (new.is_error & ~np.append(old.is_error, False)[earlier])
    is_dropped = column_of(new.files.utterances, lambda each: mask(pc.equal(each, DROP)), "decision")
    news = new.errors_first(is_new & ~new.is_fixed & ~np.append(is_dropped, False)[new.rows])
    errors = int(np.count_nonzero(new.is_error[news]))
    return {
        "errors": errors,
        "warnings": len(news) - errors,
        "by_rule": new.by_rule(news),
        "examples": new.files.findings_at(news[:_EXAMPLES]).select(_EXAMPLE_COLUMNS).to_pylist(),
    }
