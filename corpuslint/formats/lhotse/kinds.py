"""Which of Lhotse's manifests a file is, and which of them belong together."""

import contextlib
import itertools
import json
import os
import re
from collections import Counter
from collections.abc import Sequence

from corpuslint.formats.fields import AUDIO_NAMES, find_name
from corpuslint.formats.json_records import Record, head_of
from corpuslint.storage import files

CUTS, RECORDINGS, SUPERVISIONS = "cuts", "recordings", "supervisions"

_EXTENSION = re.compile(r"(?i)\.jsonl?(\.gz)?$")  # Lhotse goes by it too
_KIND_IN_NAME = re.compile(rf"(?<![a-z])({CUTS}|{RECORDINGS}|{SUPERVISIONS})(?![a-z])")
_TELLING_KEY = re.compile(r'"(recording_id|sources|supervisions|tracks|feat_value)"\s*:')
_RECORD_START = re.compile(r"(?m)^(\[\s*| {0,4})(?=\{)")
_RECORDS_ASKED, _MOST_OPENED = 20, 100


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
    """By its first records. Only if none of them can be read does its name count."""
    if not _EXTENSION.search(name := files.name_of(path)) or not files.is_file(path):
        return None
    head = head_of(path)
    if head.strip("[] \n") and not _TELLING_KEY.search(head):
        return None
    if kinds := Counter(map(_kind_of_record, _first_records(head))):
        return kinds.most_common(1)[0][0]
    return CUTS if '"supervisions"' in head else next(reversed(_KIND_IN_NAME.findall(name)), None)


def has_text(path: str) -> bool:
    """False for the cuts of noise and music that lie beside those of a corpus."""
    head = head_of(path)
    return not head or '"text"' in head


def manifests_in(folder: str) -> dict[str, str]:
    """The kind of each, by its path."""
    names = [name for name in files.listing(folder or ".") if name[0] != "." and _EXTENSION.search(name)]
    if len(names) > _MOST_OPENED:  # there may be a JSON file for each clip
        names = list(filter(_KIND_IN_NAME.search, names))
    paths = (os.path.join(folder, name) for name in names)
    return {path: kind for path in paths if (kind := kind_of(path))}


def stem_of(path: str) -> str:
    return _EXTENSION.sub("", files.name_of(path))


def twin_stem(supervisions: str, kind: str) -> str:
    """What Lhotse's recipes call the recordings, or the cuts, of these supervisions."""
    before, word, after = stem_of(supervisions).rpartition(SUPERVISIONS)
    return f"{before}{kind}{after}" if word else f"{after}_{kind}"


def recordings_of(supervisions: str, kinds: dict[str, str]) -> str | None:
    """Those that are named alike, or else the only ones that no other supervisions are named like."""
    found = [path for path, kind in kinds.items() if kind == RECORDINGS]
    twins = [path for path in found if stem_of(path) == twin_stem(supervisions, RECORDINGS)]
    if twins:
        alike = (os.path.dirname(supervisions), os.path.splitext(supervisions)[1])
        return max(twins, key=lambda path: (os.path.dirname(path) == alike[0], path.endswith(alike[1])))
    claimed = {twin_stem(path, RECORDINGS) for path, kind in kinds.items() if kind == SUPERVISIONS}
    is_general = len(found) == 1 and (stem_of(found[0]) == RECORDINGS or stem_of(found[0]) not in claimed)
    return found[0] if is_general else None


def pairs_among(named: Sequence[str]) -> dict[str, str]:
    """The recordings of each supervisions manifest. One that was not named is sought beside its partner."""
    kinds = {path: kind for path in named if (kind := kind_of(path)) and kind != CUTS}
    folders = {os.path.dirname(path) for path in kinds}
    beside = {folder: manifests_in(folder) for folder in folders}
    pairs = {}
    for path in (path for path, kind in kinds.items() if kind == SUPERVISIONS):
        choices = [recordings_of(path, each) for each in (kinds, beside[os.path.dirname(path)])]
        twins = [each for each in choices if each and stem_of(each) == twin_stem(path, RECORDINGS)]
        if found := next(filter(None, (*twins, *choices)), None):
            pairs[path] = found
    for path in (path for path, kind in kinds.items() if kind == RECORDINGS and path not in pairs.values()):
        near = beside[os.path.dirname(path)]
        users = (each for each, kind in near.items() if kind == SUPERVISIONS)
        pairs |= {each: path for each in users if recordings_of(each, near) == path and each not in pairs}
    return pairs
