"""The members of shards, as every format that is made of tars gets them."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.reading import Problems
from corpuslint.schema.arrays import Array, from_tuples, schema_of
from corpuslint.schema.columns import columns_of
from corpuslint.schema.facts import Member
from corpuslint.storage.tar import BLOCK, members_of

MEMBERS = schema_of(columns_of(Member))
# A table of MEMBERS for each path.
Scan = Callable[[Sequence[str]], Iterator[pa.Table]]


def scan_here(paths: Sequence[str]) -> Iterator[pa.Table]:
    """Lists the members without a decoder or a cache."""
    return (from_tuples(MEMBERS, members_of(path)) for path in paths)


def report_damage(members: pa.Table, shown: str, problems: Problems) -> bool:
    """Reports a shard's damage, and says whether there is any."""
    damage = members["damage"].drop_null()
    problems.add_many("damaged-shard", len(damage), damage, file=shown)
    return len(damage) > 0


def audio_columns(path: str | Array, members: pa.Table) -> dict[str, object]:
    """Returns the columns of rows whose audio these members are. A row of nulls has none."""
    return {
        "audio": pc.if_else(members["name"].is_valid(), path, None),
        "member": members["name"],
        "storage": members["storage"],
        "byte_offset": members["offset"],
        "byte_count": members["size"],
    }


def end_of(offset: Any, size: Any) -> Any:
    """Returns where the member ends whose content starts there. It takes arrays too."""
    return offset + size + -size % BLOCK
