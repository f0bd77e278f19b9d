"""What supervisions state about their speakers."""

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import Record
from corpuslint.formats.traits import Traits, traits_in_json


def traits_of_supervisions(rows: pa.Table) -> Traits:
    """The first cell of a row is its cut, or its supervision."""
    return traits_in_json(pc.list_element(rows["cells"], 0), _supervisions_in)


def _supervisions_in(record: Record) -> list[Record]:
    if "recording_id" in record:
        return [record]
    if tracks := record.get("tracks"):
        return [each for track in tracks if not track.get("mute") for each in _supervisions_in(track["cut"])]
    return record.get("supervisions", [])
