"""Reports with very many findings."""

from collections.abc import Iterator
from pathlib import Path

from corpora import LINKED, POOL, Corpus, repeated
from processes import corpuslint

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
