"""Which other columns of the inputs go into an output that is written anew, and under which names."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.context import Context
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.base import Format
from corpuslint.formats.fields import (
    CHANNEL,
    ID_NAMES,
    RATE_NAMES,
    SPAN_NAMES,
    SPEAKER_NAMES,
    find_name,
    plain_name,
)
from corpuslint.formats.plan import Output
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.formats.roles import partitions_in
from corpuslint.formats.writers.carrying import (
    JSON_TEXT,
    OTHERS,
    Carried,
    Values,
    as_struct,
    common_type,
    require_few,
)
from corpuslint.outputs.evidence import Extent
from corpuslint.schema.arrays import Array, is_blank, present
from corpuslint.schema.wording import listed

# A fix may change these, so the copy gets what was measured.
_MEASURED = {"duration": ("duration", pa.float64())} | dict.fromkeys(RATE_NAMES, ("sample_rate", pa.int64()))


@dataclass
class _Found:
    """These are the other columns of some rows, which --to carries into the copy."""

    types: dict[str, pa.DataType] = field(default_factory=dict)
    differing: set[str] = field(default_factory=set)  # from what the target itself writes under that name
    filled: Counter[str] = field(default_factory=Counter)  # the rows that have a value
    rows: int = 0

    def merge(self, later: "_Found", unites: bool = False) -> None:
        """If it `unites` inputs, a column that only one of them spells so joins that of the earlier ones.

        A table has only text, so a column that is text in one input then becomes text in all.
        """
        spellings = {plain_name(name): name for name in self.types if unites and name not in later.types}
        for own, kind in later.types.items():
            name = own if own in self.types else spellings.pop(plain_name(own), own)
            kinds = self.types.get(name, kind), kind
            self.types[name] = pa.string() if unites and pa.string() in kinds else common_type(*kinds)
            self.filled[name] += later.filled[own]
        require_few(len(self.types))
        self.differing |= later.differing
        self.rows += later.rows


def stated_columns(input: Input, rows: pa.Table) -> Values:
    """Returns the input's own columns, but for its audio and its text. The rows must have `cells`."""
    values = all_formats()[input.format].other_columns(input, rows)
    # These may come from the name of a folder.
    for name, value in partitions_in(os.path.dirname(input.path)).items():
        values.setdefault(name, pa.repeat(value, len(rows)))
    return values


def _as_merged(stated: Values, rows: pa.Table, source: str) -> Values:
    """Puts first the columns that all rows of an export share. Those of the input make way for them."""
    values = {"id": rows["explicit_id"], "speaker": rows["speaker"], "language": rows["language"]}
    values = {name: column for name, column in values.items() if not is_blank(column)}
    values |= {"source": pa.repeat(source, len(rows)), "split": rows["split"]}
    for name, column in stated.items():
        if plain_name(name) in ("speaker", "language") and plain_name(name) in values:
            continue
        if plain_name(name) in (*ID_NAMES, "source", "split"):
            while (name := f"original_{name}") in stated:
                pass
        values[name] = column
    return values


def _locating(context: Context, rows: pa.Table) -> Iterator[str]:
    """Yields the names of the columns that say where the audio is. The copy says that anew."""
    yield "wav_filesize"
    if not is_blank(rows["start"]) or context.input.has_spans:
        yield from SPAN_NAMES
    if not is_blank(rows["channel"]) or (context.source and not is_blank(rows["source_channel"])):
        yield CHANNEL


def _values(context: Context, rows: pa.Table) -> Values:
    used_up = set(_locating(context, rows))
    values = {
        name: column
        for name, column in stated_columns(context.input, rows).items()
        if plain_name(name) not in used_up and name not in context.input.uncarried
    }
    if context.source:
        return _as_merged(values, rows, context.source)
    wanted = {"speaker": SPEAKER_NAMES} | ({"split": ("split",)} if context.input.roles_by_split else {})
    for name, names in wanted.items():
        if find_name(list(values), names) is None and not is_blank(rows[name]):
            values[name] = rows[name]
    return values


def _found_in(workspace: Workspace, extent: Extent) -> tuple[int, _Found]:
    context, found = workspace.contexts[extent.input], _Found()
    if not context.is_converted or not extent.rows:
        return extent.input, found
    rows = workspace.evidence.rows.read(extent.number)
    rows = rows.filter(present(rows["cells"]))
    for name, column in _values(context, rows).items() if len(rows) else ():
        found.types[name], found.filled[name] = column.type, len(rows) - column.null_count
        if (own := context.copy_format.own_columns.get(plain_name(name))) and not _are_same(
            column, rows[own]
        ):
            found.differing.add(plain_name(name))
    found.rows = len(rows)
    return extent.input, found


def _are_same(column: Array, own: Array) -> bool:
    if is_blank(column):
        return True
    if pa.types.is_nested(column.type):
        return False
    texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return bool(pc.all(pc.equal(texts, pc.fill_null(own, "")), min_count=0).as_py())


def plan_carrying(workspace: Workspace, outputs: list[Output]) -> list[tuple[Carried, ...]]:
    """Returns the columns of each output. A header names those of all rows, so this takes a pass."""
    by_input = defaultdict[int, _Found](_Found)
    if any(output.is_export for output in outputs):
        workspace.each_batch(_found_in, lambda result: by_input[result[0]].merge(result[1]))
    planned = []
    for output in outputs:
        found = _Found()
        for number in output.inputs:
            found.merge(by_input[number], unites=True)
        planned.append(_named(all_formats()[output.format], found))
    return planned


def _named(format: Format, found: _Found) -> tuple[Carried, ...]:
    own, carried = format.own_columns, dict[str, Carried]()
    for source, kind in found.types.items():
        plain = plain_name(source)
        is_written = plain in own and (plain in _MEASURED or (own[plain] and plain not in found.differing))
        if kind == pa.null() or is_written:
            continue
        name = format.column_name(source)
        while plain_name(name) in own or name in carried or (name != source and name in found.types):
            name = f"original_{name}"
        is_uneven = found.filled[source] < found.rows or kind == JSON_TEXT or pa.types.is_nested(kind)
        kind = pa.string() if format.guesses_types and is_uneven else kind
        carried[name] = Carried(source, name, _MEASURED[plain][1] if plain in _MEASURED else kind)
    return tuple(carried.values())


def with_carried_columns(context: Context, carried: tuple[Carried, ...], rows: pa.Table) -> pa.Table:
    if not carried:
        return rows
    values = _values(context, rows)
    for name in (each.source for each in carried):
        if measured := _MEASURED.get(plain_name(name)):
            stated = "declared_duration" if measured[0] == "duration" else "declared_rate"
            values[name] = pc.coalesce(*(rows[each].cast(measured[1]) for each in (measured[0], stated)))
    if context.source:
        sources = {each.source for each in carried}
        respelt = {plain_name(name): column for name, column in values.items() if name not in sources}
        values = {name: respelt[plain_name(name)] for name in sources if plain_name(name) in respelt} | values
    return rows.append_column(OTHERS, as_struct(values, carried, len(rows)))


def carrying_notes(context: Context, carried: tuple[Carried, ...]) -> Iterator[str]:
    if context.is_converted and (lost := context.input.uncarried):
        yield f"the copy lacks {listed(lost)}, which --to {context.copy_format.name} cannot hold."
    renamed = [each for each in carried if each.name.startswith("original_") and each.name != each.source]
    if renamed:
        yield f"in the copy, {listed([f'{each.source} is {each.name}' for each in renamed])}."
