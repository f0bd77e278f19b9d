"""What the form of a corpus costs, beside a CSV that lists the same clips."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from corpora import LINKED, POOL, Corpus, warm
from processes import Cost

from timing import storing
from timing.manifests import Manifests
from timing.table import ENGLISH, Row, baseline, case, check, medians, summary

FORMS = {
    "clips beside their texts": storing.beside_texts,
    "Parquet that lists paths": storing.parquet_of_paths,
    "Parquet that holds the audio": storing.parquet_of_audio,
    "tar shards": storing.tars,
    "Lhotse cuts": storing.cuts,
    "a workbook": storing.workbook,
}
_RUSSIAN = ("--alphabet", "ru", "--unsafe-fixes")
_MANIFESTS = {
    "punctuated Russian in NeMo's JSON Lines, with `--unsafe-fixes`": ("nemo.json", _RUSSIAN),
    "the same in a Common Voice TSV": ("raw.tsv", _RUSSIAN),
    "a Kaldi dir with a command for each clip": ("commands", ("--alphabet", "en")),
}


@case
def forms(work: Path) -> Iterator[Row]:
    """Takes the CPU time of 100 rows off that of 40,000, so that starting does not hide what a row costs."""
    many, few = Corpus(work, 40_000, POOL), Corpus(work, 100, POOL)
    inputs = [(many.csv, few.csv), *((form(many), form(few)) for form in FORMS.values())]

    def side(path: Path) -> Cost:
        warm([*many.paths.read_text().splitlines()[:POOL], path, *path.rglob("*")])
        return check(work, path, *ENGLISH, *LINKED, "--no-clean")

    sides = (partial(side, path) for pair in inputs for path in pair)
    seconds = medians(*sides, of="cpu_seconds")
    plain, *others = (
        1e6 * (more - fewer) / (many.rows - few.rows)
        for more, fewer in zip(seconds[::2], seconds[1::2], strict=True)
    )
    for name, each in zip(FORMS, others, strict=True):
        yield Row(f"CPU for each row with `--no-clean`: {name}", each, "a CSV", plain, "µs")


@case
def rerun(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 40_000, POOL)

    def again(path: Path, output: str) -> partial:
        check(work, path, *ENGLISH, *LINKED, output=output)
        return partial(check, work, path, *ENGLISH, *LINKED, fresh=False, output=output)

    plain = again(corpus.csv, "out-csv")
    for name in ("clips beside their texts", "Parquet that holds the audio", "tar shards"):
        ours, theirs = medians(again(FORMS[name](corpus), "out"), plain)
        assert (summary(work)["decoded"], summary(work)["kept"]["utterances"]) == (0, corpus.rows)
        yield Row(f"40,000 unchanged rows again: {name}", ours, "a CSV", theirs)


@case
def manifests(work: Path) -> Iterator[Row]:
    corpus = Corpus(work, 120_000, POOL)
    folder = Manifests(corpus, work / "manifests").folder
    baseline("read", corpus.paths)
    sides = (partial(check, work, folder / name, *flags, *LINKED) for name, flags in _MANIFESTS.values())
    plain, *others = medians(partial(check, work, corpus.csv, "--alphabet", "en", *LINKED), *sides)
    for name, seconds in zip(_MANIFESTS, others, strict=True):
        yield Row(f"120,000 rows: {name}", seconds, "plain English in a CSV", plain)
