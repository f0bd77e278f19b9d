"""Working with large reports, from the command line and from Python."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from corpora import LINKED, POOL, Corpus, repeated
from processes import corpuslint, run

from timing.explorer import large_report
from timing.table import Row, case, check, summary


@case
def findings(work: Path) -> Iterator[Row]:
    manifest = repeated(Corpus(work, 120_000, POOL), 1_440_000)
    flags = (manifest, "--alphabet", "ru", *LINKED, "--cache-dir", work / "cache")
    check(work, *flags, output="earlier")
    plain, based = check(work, *flags), check(work, *flags, "--baseline", work / "earlier")
    assert summary(work)["errors"] >= 1_440_000 > summary(work)["baseline"]["errors"] == 0
    compared = corpuslint("compare", work / "earlier", work / "out")
    count = f"{summary(work)['errors'] + summary(work)['warnings']:,} findings"
    for name, cost in (("`--baseline`", based), ("`compare`", compared)):
        yield Row(f"{name} with {count}", cost.seconds, "the check alone, from the cache", plain.seconds)
        yield Row("its memory", cost.gigabytes, "the same", plain.gigabytes, "GB")


_CALLS = {
    "`worst`": "report.worst('duplicate-audio')",
    "`by_speaker`": "report.by_speaker()",
    "`show`": "report.show(700_000)",
    "`decide`": "report.decide(700_000, 'drop', decisions=sys.argv[2])",
    "`rejudge` under a new limit": "report.rejudge(max_duration=6)",
}


@case
def api(work: Path) -> Iterator[Row]:
    """Each call is the first of a new process."""
    folder, against = large_report(work, 1_440_000), "pandas loading the utterances"
    loading = run(sys.executable, "-c", f"import pandas; pandas.read_parquet('{folder}/utterances.parquet')")
    for name, call in _CALLS.items():
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            script = f"import sys, corpuslint; report = corpuslint.load_report(sys.argv[1]); {call}"
            cost = run(sys.executable, "-P", "-c", script, folder, f"{scratch}/decisions.csv")
        yield Row(f"1.44 million rows: {name}", cost.seconds, against, loading.seconds)
    card = corpuslint("report", folder, "--format", "markdown")
    yield Row("1.44 million rows: the data card", card.seconds, against, loading.seconds)
    for form in ("text", "json", "csv"):
        command = (
            f"'{sys.executable}' -P -m corpuslint report '{folder}' --rule duplicate-audio --format {form}"
        )
        cost = run("sh", "-c", f"{command} > /dev/null")
        yield Row(
            f"`report --rule` with 1.44 million findings, as {form}", cost.seconds, against, loading.seconds
        )
