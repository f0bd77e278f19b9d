"""Which of each input's other columns --to carries, under what names, and which it cannot."""

import os
from collections import defaultdict
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.context import Context
from corpuslint.formats.fields import RATE_NAMES, SPEAKER_NAMES, find_name, plain_name
from corpuslint.formats.roles import partitions_in
from corpuslint.formats.writers.carrying import OTHERS, Carried, Values, as_struct, common_type, require_few
from corpuslint.outputs.evidence import Extent
from corpuslint.pipeline.workspace import Workspace
from corpuslint.schema.arrays import Array, is_blank, present

_SPAN_NAMES = ("start", "start_time", "offset", "end", "end_time", "stop")
# A fix may change these, so the copy gets what was measured.
_MEASURED = {"duration": ("duration", pa.float64())} | dict.fromkeys(RATE_NAMES, ("sample_rate", pa.int64()))


@dataclass
class _Found:
    types: dict[str, pa.DataType] = field(default_factory=dict)
    differing: set[str] = field(default_factory=set)  # from what the target itself writes under that name
    used_up: set[str] = field(default_factory=lambda: {"wav_filesize"})  # plain names that locate the audio

    def merge(self, later: "_Found") -> None:
        for name, kind in later.types.items():
            self.types[name] = common_type(self.types.get(name, kind), kind)
        require_few(len(self.types))
        self.differing |= later.differing
        self.used_up |= later.used_up


def _values(context: Context, rows: pa.Table) -> Values:
    values = context.format.other_columns(context.input, rows)
    # These may come from the name of a folder.
    for name, value in partitions_in(os.path.dirname(context.input.path)).items():
        values.setdefault(name, pa.repeat(value, len(rows)))
    for name, names in (("speaker", SPEAKER_NAMES), *[("split", ("split",))] * context.input.roles_by_split):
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
        found.types[name] = column.type
        if (own := context.copy_format.own_columns.get(plain_name(name))) and not _are_same(
            column, rows[own]
        ):
            found.differing.add(name)
    if not is_blank(rows["start"]) or context.input.has_spans:
        found.used_up.update(_SPAN_NAMES)
    if not is_blank(rows["channel"]):
        found.used_up.add("channel")
    return extent.input, found


def _are_same(column: Array, own: Array) -> bool:
    if is_blank(column):
        return True
    if pa.types.is_nested(column.type):
        return False
    texts = pc.utf8_trim_whitespace(column.cast(pa.string()))
    return bool(pc.all(pc.equal(texts, pc.fill_null(own, "")), min_count=0).as_py())


def plan_carrying(workspace: Workspace) -> list[tuple[Carried, ...]]:
    """For each input. It takes a pass of its own, since a header names the columns of all rows."""
    found = defaultdict[int, _Found](_Found)
    if workspace.contexts[0].options.reading.to:
        workspace.each_batch(_found_in, lambda result: found[result[0]].merge(result[1]))
    return [_named(context, found[number]) for number, context in enumerate(workspace.contexts)]


def _named(context: Context, found: _Found) -> tuple[Carried, ...]:
    own, carried = context.copy_format.own_columns, dict[str, Carried]()
    for source, kind in found.types.items():
        plain = plain_name(source)
        is_written = plain in own and (plain in _MEASURED or (own[plain] and source not in found.differing))
        if kind == pa.null() or plain in found.used_up or is_written or source in context.input.uncarried:
            continue
        name = context.copy_format.column_name(source)
        while plain_name(name) in own or name in carried or (name != source and name in found.types):
            name = f"original_{name}"
        carried[name] = Carried(source, name, _MEASURED[plain][1] if plain in _MEASURED else kind)
    return tuple(carried.values())


def with_carried(context: Context, carried: tuple[Carried, ...], rows: pa.Table) -> pa.Table:
    if not carried:
        return rows
    values = _values(context, rows)
    for name in values:
        if measured := _MEASURED.get(plain_name(name)):
            stated = "declared_duration" if measured[0] == "duration" else "declared_rate"
            values[name] = pc.coalesce(*(rows[each].cast(measured[1]) for each in (measured[0], stated)))
    return rows.append_column(OTHERS, as_struct(values, carried, len(rows)))


def carrying_notes(context: Context, carried: tuple[Carried, ...]) -> tuple[str, ...]:
    if not context.is_converted:
        return ()
    renamed = [
        f"{each.source} is {each.name}"
        for each in carried
        if each.name.startswith("original_") and each.name != each.source
    ]
    lost = context.input.uncarried
    return (
        *[f"the copy lacks {_listed(lost)}, which --to {context.copy_format.name} cannot hold."] * bool(lost),
        *[f"in the copy, {_listed(renamed)}."] * bool(renamed),
    )


def _listed(names: list[str], most: int = 10) -> str:
    return ", ".join(name[:80] for name in names[:most]) + f" and {len(names) - most:,} more" * (
        len(names) > most
    )
