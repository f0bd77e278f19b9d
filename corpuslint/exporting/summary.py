"""The summary of an export: its amounts, how its sources differ, and what the check could not tell it."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from corpuslint.exporting.outcomes import Outcomes
from corpuslint.exporting.request import Request, written
from corpuslint.exporting.sources import Sources
from corpuslint.exporting.writing import Dataset
from corpuslint.report.views.words import Summary
from corpuslint.schema.arrays import Mask, Positions
from corpuslint.schema.keys import count_distinct, split_into_runs
from corpuslint.schema.wording import count, listed
from corpuslint.text.characters import is_punctuation
from corpuslint.version import __version__

_WITHIN_WORDS = "'’ʼ-‐·[]<>_%&@#/"  # or spoken, so --normalize may leave them
_MARKS_FOR_A_ROW = 0.1
_STRAY_LETTERS = 0.002
_LEAKS = {"leaked-audio": "audio", "leaked-speaker": "speaker", "leaked-transcript": "text"}


def summary_of(
    request: Request,
    shown: str,
    sources: Sources,
    names: list[str],
    outcomes: Outcomes,
    dataset: Dataset,
    notes: list[str],
    doubts: list[str],
) -> Summary:
    """`shown` is the report's folder, and `names` are those of the parts."""
    pool, exported = outcomes.pool, outcomes.remaining()

    def amount(rows: Mask | Positions) -> dict[str, Any]:
        seconds = pool.seconds[rows]
        return {"utterances": len(seconds), "hours": round(float(np.nansum(seconds)) / 3600, 9)}

    def part(rows: Positions) -> dict[str, Any]:
        of_inputs = split_into_runs(rows, pool.input[rows])
        by_source = {sources.names[pool.input[own[0]]]: amount(own) for own in of_inputs}
        speakers = count_distinct(pool.speaker[rows][pool.has_speaker[rows]])
        return amount(rows) | {"speakers": speakers, "by_source": by_source}

    return {
        "command": "export",
        "corpuslint_version": __version__,
        "format": request.to,
        "made_by": shlex.join(_command(request, os.path.normpath(shown))),
        "total": amount(np.ones_like(exported)),
        "exported": amount(exported),
        "parts": {
            name: {"path": path} | part(np.flatnonzero(outcomes.parts == names.index(name)))
            for name, path in dataset.paths.items()
        },
        "train_on": [] if dataset.train_on is None else [dataset.train_on],  # "" is the dataset itself
        "not_chosen": {flag: amount(rows) for flag, rows in outcomes.not_chosen.items()},
        "left_out": {
            why: amount(rows) | {"example": outcomes.examples.get(why)}
            for why, rows in outcomes.left_out.items()
        },
        "notes": [*notes, *_differences(dataset, pool.input[exported], sources), *dataset.notes],
        "caveats": doubts,
        "exit_status": int(bool(outcomes.examples)),
    }


def _command(request: Request, report: str) -> Iterator[str]:
    """Leaves out the dataset's folder, so that it has the same bytes wherever it is written."""
    report = os.path.basename(report) if os.path.isabs(report) else report
    yield from ("corpuslint", "export", report, "-o", "DIR")
    flags = {
        "to": request.to,
        "split": request.split and written(request.split),
        "where": request.where if isinstance(request.where, str | None) else "(a mask from Python)",
        "hours": request.hours and f"{request.hours:.10g}",
        "seed": request.seed if request.split or request.hours else None,
        "sample-rate": request.sample_rate,
        "output-paths": request.output_paths,
    }
    for name, value in flags.items():
        yield from () if value is None else (f"--{name}", str(value))


def _case(characters: Counter[str]) -> str | None:
    lower, upper = (
        sum(times for each, times in characters.items() if test(each)) for test in (str.islower, str.isupper)
    )
    if lower + upper <= characters.total() / 4:  # a script without case
        return None
    is_even = min(lower, upper) <= _STRAY_LETTERS * (lower + upper)
    return "mixed case" if not is_even else "lower case" if lower > upper else "upper case"


def _punctuation(characters: Counter[str], rows: int) -> str:
    marks = sum(
        times for each, times in characters.items() if is_punctuation(each) and each not in _WITHIN_WORDS
    )
    return "punctuation" if marks >= _MARKS_FOR_A_ROW * rows else "none"


def _contrast(styles: Mapping[str, str | None]) -> str:
    having = defaultdict(list)
    for source, style in styles.items():
        having[style].append(source)
    having.pop(None, None)
    return "; ".join(f"{style} in {listed(own)}" for style, own in having.items()) if len(having) > 1 else ""


def _differences(dataset: Dataset, inputs: NDArray[np.int32], sources: Sources) -> Iterator[str]:
    """`inputs` has that of each written row."""
    characters, corpus = defaultdict[int, Counter[str]](Counter), np.array(sources.corpus)[inputs]
    for input, own in dataset.characters.items():
        characters[sources.corpus[input]].update(own)
    rows, names = np.bincount(corpus, minlength=len(sources.corpora)), sources.corpora
    if cases := _contrast({names[at]: _case(own) for at, own in characters.items()}):
        yield f"The sources differ in case: {cases}. check --normalize lower evens that out."
    if marks := _contrast({names[at]: _punctuation(own, rows[at]) for at, own in characters.items()}):
        yield f"The sources differ in punctuation: {marks}. check --normalize punctuation evens that out."
    rates = dataset.makeup.rows["sample_rate"]
    if rates.nunique() > 1:
        found = rates.dropna().groupby(corpus[rates.notna()]).unique()
        styles = {
            names[at]: f"{listed([f'{each:.0f}' for each in sorted(own)])} Hz" for at, own in found.items()
        }
        said = _contrast(styles) or next(iter(styles.values()))
        yield f"The sample rates differ: {said}. export --sample-rate 16000 evens that out."


def unchecked(report: Summary, is_split: bool) -> Iterator[str]:
    """Says which leaks may be there although no row shows them, and which the inputs' own splits have."""
    if is_split and report["settings"]["depth"] in ("manifest", "header"):
        yield "Copies of a clip may be in two parts, since the check decoded no audio."
    for rule, what in _LEAKS.items():
        if not is_split and (rows := report["by_rule"].get(rule, {}).get("kept", {}).get("utterances")):
            yield (
                f"In the inputs' own splits, {count(rows, 'row')} had the {what} of a held-out row. --split"
                " keeps them apart."
            )
