"""What a task does with its answers before it ends, so that the client never has to read them."""

from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from corpuslint.measure.answers import ColumnGroup
from corpuslint.outputs.cache import Draft
from corpuslint.outputs.parcels import Parcel, packed
from corpuslint.schema.arrays import Keys, Mask, Positions, by_name


class Entries(NamedTuple):
    """How one group's columns of the answers are to be cached."""

    group: ColumnGroup
    units_and_keys: tuple[Keys, Keys]
    is_new: Mask


class Filed(NamedTuple):
    drafts: list[Draft | None]  # one for each of the entries
    parcels: dict[int, Parcel]  # by batch


class Filing(NamedTuple):
    """Each of `rows` gets the answer that `sources` names. `starts` has the first row of each batch."""

    folder: Path
    entries: list[Entries]
    sources: Positions
    rows: Positions
    starts: Positions

    def file(self, answers: pa.Table) -> Filed:
        drafts = [
            group.drafted(self.folder, by_name(answers) | {"unit": units, "key": keys}, is_new)
            for group, (units, keys), is_new in self.entries
        ]
        return Filed(drafts, packed(self.folder, self.starts, answers, self.sources, self.rows))
