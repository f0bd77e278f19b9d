"""The files of Lhotse's manifests: their kinds, which belong together, their records and their paths."""

import contextlib
import functools
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import AUDIO_NAMES, find_name
from corpuslint.formats.json_records import MAX_NESTING, Record
from corpuslint.formats.paths import mapped, resolved
from corpuslint.formats.reading import Dialect, Input, Problems
from corpuslint.formats.sniffing import head_of
from corpuslint.formats.textfile import Oddities, TextFile
from corpuslint.schema.arrays import mask
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Reading
from corpuslint.storage import files

CUTS, RECORDINGS, SUPERVISIONS = "cuts", "recordings", "supervisions"

_EXTENSION = re.compile(r"(?i)\.jsonl?(\.gz)?$")  # Lhotse goes by it too
_KIND_IN_NAME = re.compile(rf"(?<![a-z])({CUTS}|{RECORDINGS}|{SUPERVISIONS})(?![a-z])")
_TELLING_KEY = re.compile(r'"(recording_id|sources|supervisions|tracks|feat_value)"\s*:')
_RECORD_START = re.compile(r"(?m)^(\[\s*| {0,4})(?=\{)")
_RECORDS_ASKED, _MOST_OPENED = 20, 100
MAX_RECORD_BYTES = 64 << 20  # one cut may hold the alignments of a whole talk
_BETWEEN_RECORDS = re.compile(r"[\s,]*")
# Lhotse opens paths from the working directory. A recipe's lies some way above its data/manifests.
_ABOVE = ("..", "../..", "../../..", "../../../..")


class ManifestDialect(Dialect, omit_defaults=True):
    working_directory: str
    is_array: bool
    recordings_are_array: bool | None = None  # None for cuts, which hold their own


def roots_for(input: Input) -> tuple[str, ...]:
    """Returns roots from the manifest's folder. A bucket may deny even a look at what lies above."""
    return ("",) if is_url(input.path) else (input.dialect_as(ManifestDialect).working_directory, "", *_ABOVE)


def found_at(written: list[str], input: Input, options: Reading) -> list[str]:
    """Locates files such as noise and features, which need not share the root of the speech."""
    paths = mapped(pa.array(written, pa.string()), options)
    absolute, relative = resolved(paths, input.root)
    if is_url(input.root) or not relative.any():
        return absolute.to_pylist()
    roots = [os.path.realpath(os.path.join(os.path.dirname(input.path), each)) for each in roots_for(input)]

    @functools.cache
    def found(path: str, likeliest: str) -> str:
        if os.path.lexists(likeliest):
            return likeliest
        there = next((root for root in roots if os.path.lexists(os.path.join(root, path))), None)
        return resolved(pa.array([path]), there)[0][0].as_py() if there else likeliest

    rows = zip(paths.to_pylist(), absolute.to_pylist(), relative, strict=True)
    return [found(path, likeliest) if is_relative else likeliest for path, likeliest, is_relative in rows]


def _first_records(head: str) -> list[Record]:
    records = []
    for start in itertools.islice(_RECORD_START.finditer(head), _RECORDS_ASKED):
        with contextlib.suppress(ValueError, RecursionError):
            records.append(json.JSONDecoder().raw_decode(head, start.end())[0])
    return records


def _kind_of_record(record: Record) -> str | None:
    if find_name(list(record), AUDIO_NAMES) is not None:
        return None
    if str(record.get("type")).endswith("Cut") or record.keys() >= {"supervisions", "recording", "start"}:
        return CUTS
    if record.keys() >= {"sources", "sampling_rate"}:
        return RECORDINGS
    return SUPERVISIONS if record.keys() >= {"id", "recording_id", "start", "duration"} else None


def kind_of(path: str) -> str | None:
    """Goes by the first records. Only if none of them can be read does the name count."""
    if not _EXTENSION.search(name := files.name_of(path)) or not files.is_file(path):
        return None
    head = head_of(path)
    if head.strip("[] \n") and not _TELLING_KEY.search(head):
        return None
    if kinds := Counter(map(_kind_of_record, _first_records(head))):
        return kinds.most_common(1)[0][0]
    return CUTS if '"supervisions"' in head else next(reversed(_KIND_IN_NAME.findall(name)), None)


def has_text(path: str) -> bool:
    """The cuts of noise and music that lie beside those of a corpus have no text."""
    head = head_of(path)
    return not head or '"text"' in head


def manifests_in(folder: str) -> dict[str, str]:
    """Returns the kind of each manifest, by its path."""
    names = [name for name in files.listing(folder or ".") if name[0] != "." and _EXTENSION.search(name)]
    if len(names) > _MOST_OPENED:  # there may be a JSON file for each clip
        names = list(filter(_KIND_IN_NAME.search, names))
    paths = (os.path.join(folder, name) for name in names)
    return {path: kind for path in paths if (kind := kind_of(path))}


def stem_of(path: str) -> str:
    return _EXTENSION.sub("", files.name_of(path))


def twin_stem(supervisions: str, kind: str) -> str:
    """Returns what Lhotse's recipes call the recordings, or the cuts, of these supervisions."""
    before, word, after = stem_of(supervisions).rpartition(SUPERVISIONS)
    return f"{before}{kind}{after}" if word else f"{after}_{kind}"


def recordings_for(supervisions: str, kinds: dict[str, str]) -> str | None:
    """Returns the recordings that are named alike, or else the only ones without a namesake."""
    found = [path for path, kind in kinds.items() if kind == RECORDINGS]
    twins = [path for path in found if stem_of(path) == twin_stem(supervisions, RECORDINGS)]
    if twins:
        alike = (os.path.dirname(supervisions), os.path.splitext(supervisions)[1])
        return max(twins, key=lambda path: (os.path.dirname(path) == alike[0], path.endswith(alike[1])))
    claimed = {twin_stem(path, RECORDINGS) for path, kind in kinds.items() if kind == SUPERVISIONS}
    is_general = len(found) == 1 and (stem_of(found[0]) == RECORDINGS or stem_of(found[0]) not in claimed)
    return found[0] if is_general else None


def pairs_among(named: Sequence[str]) -> dict[str, str]:
    """Returns the recordings of each manifest of supervisions. One not named is sought beside its partner."""
    kinds = {path: kind for path in named if (kind := kind_of(path)) and kind != CUTS}
    folders = {os.path.dirname(path) for path in kinds}
    beside = {folder: manifests_in(folder) for folder in folders}
    pairs = {}
    for path in (path for path, kind in kinds.items() if kind == SUPERVISIONS):
        choices = [recordings_for(path, each) for each in (kinds, beside[os.path.dirname(path)])]
        twins = [each for each in choices if each and stem_of(each) == twin_stem(path, RECORDINGS)]
        if found := next(filter(None, (*twins, *choices)), None):
            pairs[path] = found
    for path in (path for path, kind in kinds.items() if kind == RECORDINGS and path not in pairs.values()):
        near = beside[os.path.dirname(path)]
        users = (each for each, kind in near.items() if kind == SUPERVISIONS)
        pairs |= {each: path for each in users if recordings_for(each, near) == path and each not in pairs}
    return pairs


class Records(NamedTuple):
    lines: list[int]
    texts: pa.Array  # each is one line
    invalid: dict[int, str]  # by line: where it stops being UTF-8


class Manifest:
    def __init__(self, path: str, shown: str, encoding: str | None) -> None:
        self.file = TextFile(path, shown, encoding, MAX_RECORD_BYTES, salvages=True)
        self.is_array = head_of(path).startswith("[")
        self._is_unclosed = False

    def batches(self) -> Iterator[Records]:
        if self.is_array:
            elements = self._elements()
            while batch := list(itertools.islice(elements, batch_rows())):
                lines, texts, reasons = zip(*batch, strict=True)
                invalid = {line: why for line, why in zip(lines, reasons, strict=True) if why}
                yield Records(list(lines), pa.array(texts, pa.string()), invalid)
            return
        for block in self.file.blocks():
            filled = np.flatnonzero(mask(pc.not_equal(pc.ascii_trim_whitespace(block.texts), "")))
            if len(filled):
                yield Records((block.first + filled).tolist(), block.texts.take(filled), block.invalid)

    def _elements(self) -> Iterator[tuple[int, str, str | None]]:
        """A broken element of an indented array reaches to the next that is indented like it."""
        blocks = list(self.file.blocks())
        invalid = {line: why for block in blocks for line, why in block.invalid.items()}
        text = "\n".join("\n".join(block.texts.to_pylist()) for block in blocks).rstrip()
        decoder, line, end = json.JSONDecoder(strict=False), 1, 0
        position = text.find("[") + 1
        while (start := _BETWEEN_RECORDS.match(text, position).end()) < len(text):  # type: ignore[union-attr]
            if start == len(text) - 1 and text[start] == "]":
                return
            line += text.count("\n", end, start)
            try:
                position = decoder.scan_once(text, start)[1]  # type: ignore[attr-defined]
            except RecursionError:
                limit = f"this JSON is nested over {MAX_NESTING} deep, the limit for a record"
                raise UsageError(f"{self.file.shown}:{line}: {limit}.") from None
            except (ValueError, StopIteration):
                indent = text[text.rfind("\n", 0, start) + 1 : start]
                following = text.find(f"\n{indent}{{", start) if not indent.strip() else -1
                position = len(text) if following < 0 else following
            element, end = text[start:position], start
            lines = range(line, line + element.count("\n") + 1) if invalid else ()
            yield line, re.sub(r"\n\s*", " ", element), next(filter(None, map(invalid.get, lines)), None)
        self._is_unclosed = not text.endswith("]")

    def report(self, problems: Problems) -> None:
        """Reports what is wrong with the file as a whole, once all of it has been read."""
        file, oddities = self.file, Oddities()
        if damage := file.damage or ("its array is never closed" if self._is_unclosed else None):
            message = f"It is cut short or damaged, and later records are lost: {damage}. Fetch it again."
            problems.add("damaged-shard", message)
        if file.bom:
            oddities.add("a byte order mark", 1)
        oddities.report(file, problems, "Lhotse")
