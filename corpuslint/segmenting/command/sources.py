"""Gathering the recordings that are to be cut, and the rows that fit and can help to learn their language.

Their texts wait on disk, so memory holds only a small record of each.
"""

import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment.language_groups import Subset, label, language_groups_of, subsets_of
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.reading import Input
from corpuslint.measure.versions import analysis_version, code_digest, worker_version
from corpuslint.outputs.spool import Spool
from corpuslint.schema.arrays import Keys, mask, numbers, only, present, with_columns
from corpuslint.schema.keys import groups, keys, keys_of
from corpuslint.schema.urls import is_url
from corpuslint.segmenting import LEARNT_SECONDS, MOST_LEARNT_RECORDINGS, Passage, Recording
from corpuslint.segmenting.command import EXTRACTING
from corpuslint.segmenting.command.cache import FileCache, key_of
from corpuslint.storage import files
from corpuslint.text.captions import without_repeats

_EXTRACTOR = ("segmenting/__init__.py", "segmenting/speech.py")
_LETTERS_THAT_TELL_A_LANGUAGE = 1000
_MOST_SAMPLED_SECONDS = 50 * 3600  # the child that learns holds the whole text of each recording
_RANK = ("file_key", "brevity", "row")

Row = dict[str, Any]  # of the schema ROWS, with its `row` in the evidence and its `unit`


class Extracted(NamedTuple):
    """This is what decoding found. `start` is where the first sample lies in its file."""

    start: float = 0
    seconds: float | None = None
    size: int = 0  # of the file of features
    reason: str | None = None
    message: str | None = None


@dataclass(slots=True)
class Source:
    """A source is one recording, or one span of it, with all its text. Its pieces take the place of `row`."""

    row: int
    name: str
    unit: int
    request: dict[str, Any]  # for its audio
    seconds: float  # by its header
    is_cut: bool
    features: Path
    recording: Path  # in the scratch folder
    key: int  # of its audio and its text
    subset: Subset | None  # None if the text has no letters
    audio: Extracted
    pieces: Path | None = None


def units_of(rows: pa.Table) -> Keys:
    """Names the audio of each row."""
    spans = (only(~present(rows["cue_of"]), rows[name]) for name in ("start", "end"))
    return keys_of(len(rows), [rows["path"], rows["channel"], *spans])


class Sources:
    """`samples` has what teaches each language, and `languages` has the recordings of each to cut."""

    def __init__(self, workspace: Workspace, rows: Spool, cache: FileCache) -> None:
        self._workspace, self._rows, self._cache = workspace, rows, cache
        self._letters = defaultdict[Subset, Counter[str]](Counter)
        self._version = worker_version(EXTRACTING), analysis_version("alignment"), code_digest(_EXTRACTOR)
        units = [np.empty(0, np.uint64)]
        self.to_cut = sorted(map(self._source, self._rows_to_cut(units)), key=lambda each: each.row)
        self.units = np.concatenate(units)
        labels = {each.subset.language.partition("-")[0] for each in self.to_cut if each.subset}
        fitting = [self._source([row]) for row in self._fillers(labels)] if labels else []
        usable = [each for each in (*self.to_cut, *fitting) if each.subset]
        numbered = {subset: number for number, subset in enumerate(self._letters)}
        _, group_of = language_groups_of(
            self._letters, np.array([numbered[each.subset] for each in usable if each.subset], np.intp)
        )
        by_group = defaultdict[int, list[Source]](list)
        for source, group in zip(usable, group_of.tolist(), strict=True):
            by_group[group].append(source)
        members = [own for own in by_group.values() if own[0].is_cut]
        self.languages = [[each for each in own if each.is_cut] for own in members]
        self.samples = list(map(_sample, members))

    def _batches(self) -> Iterator[pa.Table]:
        for extent in self._workspace.evidence.extents:
            if extent.rows:
                table = self._rows.read(extent.number)
                added = {"row": np.arange(extent.first_row, extent.span.stop), "unit": units_of(table)}
                yield with_columns(table, added | {"input": np.full(extent.rows, extent.input)})

    def _rows_to_cut(self, units: list[Keys]) -> Iterator[list[Row]]:
        """Yields the rows of each source. The cues of one file are neighbours, but may lie in two batches."""
        cues = defaultdict[tuple[int, int], list[Row]](list)
        for table in self._batches():
            units.append(table["unit"].to_numpy())
            for row in table.filter(mask(table["is_cut"])).to_pylist():
                if row["cue_of"] is None:
                    yield [row]
                    continue
                if cues and row["source"] != next(iter(cues.values()))[0]["source"]:
                    yield from cues.values()
                    cues.clear()
                cues[row["input"], row["cue_of"]].append(row)
        yield from cues.values()

    def _fillers(self, labels: set[str]) -> list[Row]:
        """Ranks the rows that fit, the longest first. Spans go by file, since each costs all its file."""
        best = defaultdict[tuple[int, str], list[Row]](list)
        for table in self._batches():
            table = table.filter(~mask(table["is_cut"]) & ~present(table["reason"]))
            names = pc.replace_substring_regex(only(present(table["start"]), table["path"]), ".*/", "")
            table = with_columns(table, {"file_key": keys(names), "brevity": -numbers(table["seconds"])})
            order = np.lexsort([table[name].to_numpy() for name in reversed(_RANK)])
            languages = pc.fill_null(table["language"], "")
            firsts, group = groups(keys(languages))
            for number, language in enumerate(languages.take(firsts).to_pylist()):
                if label(language).partition("-")[0] in labels or "" in (language, *labels):
                    found = table.take(order[group[order] == number][:MOST_LEARNT_RECORDINGS]).to_pylist()
                    key = found[0]["input"], language
                    best[key] = heapq.nsmallest(MOST_LEARNT_RECORDINGS, best[key] + found, itemgetter(*_RANK))
        return sorted((row for rows in best.values() for row in rows), key=itemgetter(*_RANK))

    def _source(self, rows: list[Row]) -> Source:
        first, is_timed = rows[0], rows[0]["cue_of"] is not None
        input = self._workspace.evidence.inputs[first["input"]]
        own = next((row for row in rows if row["path"]), first)  # a cue that has lost its times has none
        passages = _in_order(rows, input) if is_timed else [Passage(first["text"], speaker=first["speaker"])]
        fields = ("path", "storage", "channel") + (() if is_timed else ("start", "end"))
        features = self._cache.place(own["unit"], "npz", _stamp(own), self._version)
        recording = self._workspace.scratch / f"recording-{first['row']}"
        recording.write_bytes(msgspec.msgpack.encode(Recording(str(features), passages)))
        return Source(
            row=first["row"],
            name=own["name"],
            unit=own["unit"],
            request={name: own[name] for name in fields},
            seconds=own["seconds"] or max(row["end"] or 0 for row in rows),
            is_cut=first["is_cut"],
            features=features,
            recording=recording,
            key=key_of(features.name, passages),
            subset=self._subset(first, passages),
            audio=Extracted() if own["path"] else Extracted(reason=first["reason"], message=first["message"]),
        )

    def _subset(self, row: Row, passages: list[Passage]) -> Subset | None:
        """A long text shows its own language, so one folder may hold several."""
        text = " ".join(each.text for each in passages)
        found, _ = subsets_of(row["input"], pa.array([text]), pa.array([row["language"]], pa.string()))
        for subset, letters in found.items():
            if letters.total() >= _LETTERS_THAT_TELL_A_LANGUAGE:
                subset = subset._replace(input=-1 - row["row"])
            self._letters[subset].update(letters)
            return subset
        return None


def _stamp(row: Row) -> object:
    """What a server gives no version for matches nothing in another run."""
    if row["path"] and (row["stamp"] is None or is_url(row["path"])):
        stamp = files.stamp(row["path"]) if files.is_file(row["path"]) else [None, None]
        return stamp if stamp[1] else time.time_ns()
    return row["stamp"]


def _in_order(cues: list[Row], input: Input) -> list[Passage]:
    """Sorts by time. A cue that has lost its times stays after the one that it follows in its file."""
    stated = pc.fill_null_forward(pa.array([cue["start"] for cue in cues], pa.float64()))
    cues = [cues[at] for at in np.argsort(numbers(pc.fill_null(stated, 0)), kind="stable")]
    texts = without_repeats(written := [(cue["text"] or "").strip() for cue in cues])
    if texts != written:
        input.notes.append(f"{input.given}: captions roll, so the words that a cue repeats count only once.")
    pairs = zip(texts, cues, strict=True)
    return [Passage(text, cue["start"], cue["speaker"]) for text, cue in pairs if text]


def _sample(members: list[Source]) -> list[Source]:
    """Rows that fit only fill up. They come first in the result, so that the others get all that is left."""
    to_cut = sorted((each for each in members if each.is_cut), key=lambda each: key_of(each.name))
    fitting = [each for each in members if not each.is_cut]
    sample, seconds = list[Source](), 0.0
    for source in (*to_cut, *fitting)[:MOST_LEARNT_RECORDINGS]:
        if seconds < (_MOST_SAMPLED_SECONDS if source.is_cut else LEARNT_SECONDS):
            sample.append(source)
            seconds += source.seconds
    return sorted(sample, key=lambda each: each.is_cut)
