"""The summary of an export: its amounts, how its sources differ, and what the check could not tell it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from corpuslint.exporting.groups import Parts
from corpuslint.exporting.pool import Pool
from corpuslint.exporting.sources import Sources
from corpuslint.exporting.writing import Dataset
from corpuslint.report.views.words import Summary
from corpuslint.schema.arrays import Mask
from corpuslint.schema.keys import count_distinct
from corpuslint.schema.wording import count, listed
from corpuslint.text.characters import is_punctuation

_WITHIN_WORDS = "'’ʼ-‐·[]<>_%&@#/"  # or spoken, so --normalize may leave them
_MARKS_FOR_A_ROW = 0.1
_STRAY_LETTERS = 0.002


def amount(pool: Pool, rows: Mask) -> dict[str, Any]:
    return {"utterances": int(rows.sum()), "hours": round(float(np.nansum(pool.seconds[rows])) / 3600, 9)}


def part_entries(pool: Pool, parts: Parts, names: list[str], sources: Sources, dataset: Dataset) -> Summary:
    entries = {}
    for name, path in dataset.paths.items():
        rows = parts == names.index(name)
        by_source = {
            sources.names[each]: amount(pool, rows & (pool.input == each))
            for each in np.unique(pool.input[rows])
        }
        speakers = count_distinct(pool.speaker[rows & pool.has_speaker])
        entries[name] = {"path": path, **amount(pool, rows), "speakers": speakers, "by_source": by_source}
    return entries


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


def differences(dataset: Dataset, inputs: np.ndarray, sources: Sources) -> Iterator[str]:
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
    settings = report["settings"]
    if is_split and settings["depth"] in ("manifest", "header"):
        yield "Copies of a clip may be in two parts, since the check decoded no audio."
    elif is_split and settings["depth"] != "listen":
        yield "Altered copies of a clip may be in two parts. Only a check at --depth listen finds them."
    for rule, what in (
        ("leaked-audio", "audio"),
        ("leaked-speaker", "speaker"),
        ("leaked-transcript", "text"),
    ):
        if not is_split and (rows := report["by_rule"].get(rule, {}).get("kept", {}).get("utterances")):
            yield (
                f"In the inputs' own splits, {count(rows, 'row')} had the {what} of a held-out row. --split"
                " parts them."
            )
