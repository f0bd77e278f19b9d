"""What cuts and supervisions state beside their audio and their text."""

from collections import defaultdict

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import Record
from corpuslint.formats.traits import Traits, traits_in_json
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records

_OF_SUPERVISIONS = ("language", "gender", "alignment")


def traits_of_supervisions(rows: pa.Table) -> Traits:
    """The first cell of a row is its cut, or its supervision."""
    return traits_in_json(pc.list_element(rows["cells"], 0), _supervisions_in)


def other_values(rows: pa.Table) -> Values:
    return in_records(map(_others_in, parsed_records(pc.list_element(rows["cells"], 0))))


def _others_in(record: Record) -> Record:
    """Several supervisions give the value that they share, or else a list."""
    by_key = defaultdict(list)
    for each in _supervisions_in(record):
        for key, value in ({key: each.get(key) for key in _OF_SUPERVISIONS} | _custom(each)).items():
            by_key[key].append(value)
    spoken = {key: own[0] if own.count(own[0]) == len(own) else own for key, own in by_key.items()}
    own = {
        f"cut_{key}" if spoken.get(key) not in (None, value) else key: value
        for key, value in _custom(record).items()
    }
    return (
        {key: value for key, value in spoken.items() if value is not None} | own | {"id": str(record["id"])}
    )


def _custom(record: Record) -> Record:
    return custom if isinstance(custom := record.get("custom"), dict) else {}


def _supervisions_in(record: Record) -> list[Record]:
    if "recording_id" in record:
        return [record]
    if tracks := record.get("tracks"):
        return [each for track in tracks if not track.get("mute") for each in _supervisions_in(track["cut"])]
    return record.get("supervisions", [])
