"""What Parquet and Arrow files have in common: nested columns, and Arrow's ways of failing."""

import contextlib
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.schema.arrays import Array
from corpuslint.storage.cursors import is_arrows_own

Column = tuple[str, ...]  # the names that lead to it through structs

SAMPLES, RATE = "array", "sampling_rate"  # the fields of decoded audio, as `datasets` names them


@contextlib.contextmanager
def damage_as_value_error() -> Iterator[None]:
    """Arrow has many exceptions for bad content. Trouble with the machine passes through."""
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        if not is_arrows_own(error):
            raise
        reason = "".join(filter(str.isprintable, str(error).partition("\n")[0][:200]))
        raise ValueError(reason.rstrip(". ")) from None


def values_of(table: pa.Table | pa.RecordBatch, column: Column) -> Array:
    """Null also where a struct on the way is."""
    values = table[column[0]]
    for name in column[1:]:
        values = pc.struct_field(values, values.type.get_field_index(name))
    return values
