"""Writing the chosen rows through the output plan, and counting what they are made of on the way."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError
from corpuslint.exporting.drafting import UNFIT, unfit_rows
from corpuslint.exporting.groups import Parts
from corpuslint.formats.plan import plan_dataset
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.series import pattern_of
from corpuslint.measure.measurer import Measurer
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.names import CONVERTED_AUDIO
from corpuslint.outputs.publish import OutputDir, files_under
from corpuslint.pipeline.clean import Chosen, Copies
from corpuslint.pipeline.convert import convert
from corpuslint.pipeline.repair import repaired
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.report.makeup import Makeup, Part, Vocabulary, reduced, traits_of
from corpuslint.schema.arrays import by_name, integers, mask, mask_at, taken, with_columns

_DESCRIBED = [
    "speaker",
    "duration",
    "transcript",
    "codec",
    "sample_rate",
    "channels",
    "cells",
    "traits",
    "language",
]


class _Counted(NamedTuple):
    input: int
    unfit: pa.Table  # by their numbers among the chosen rows
    rows: pa.Table
    vocabularies: dict[int, Vocabulary]  # by part


class Dataset(NamedTuple):
    """This is what was written."""

    paths: dict[str, str]  # of each part, in the dataset's folder
    train_on: str | None
    unfit: pa.Table  # the chosen rows whose conversion failed, by their numbers among those
    makeup: Makeup
    characters: dict[int, Counter[str]]  # by input
    notes: list[str]


def convert_audio(workspace: Workspace, output: OutputDir, watcher: Watcher) -> None:
    """A format that points at its audio gets those files beside it. Any other takes them in."""
    assert workspace.runner
    context = workspace.contexts[0]
    measurer = Measurer(workspace.runner, output.scratch, None, context.options.running)
    folder = output.scratch if context.copy_format.embeds_audio else output.staged
    convert(workspace, measurer, folder / CONVERTED_AUDIO, watcher, earlier=output.path / CONVERTED_AUDIO)


def write_dataset(workspace: Workspace, output: OutputDir, parts: Parts, names: list[str]) -> Dataset:
    format, inputs = (
        workspace.contexts[0].copy_format,
        sorted({each.input for each in workspace.evidence.extents}),
    )
    present = {number: names[number] for number in np.unique(parts).tolist()}
    copies = Copies(workspace, output.staged, output.path, plan_dataset(inputs, format, present.values()))
    described = {number: Part(name, None) for number, name in present.items()}
    characters, unfit, tables = defaultdict[int, Counter[str]](Counter), [], []

    def merge(counted: _Counted) -> None:
        unfit.append(counted.unfit)
        tables.append(counted.rows)
        for number, vocabulary in counted.vocabularies.items():
            described[number].vocabulary.merge(vocabulary)
            characters[counted.input].update(vocabulary.characters)

    written = copies.write(_choose, merge, lambda extent: (parts[extent.span], output))
    if copies.no_room:
        raise NoRoomError(copies.no_room.replace("clean copy", "dataset"))
    for copy in (copy for copy in written.values() if not copy.usable):
        raise UsageError(f"The dataset cannot be written: {' '.join(copy.notes)}")
    rows = pa.concat_tables(tables).to_pandas()
    rows["part"] = np.searchsorted(list(present), rows["part"])
    notes = [f"{each.name or 'The dataset'}: {note}" for each, copy in written.items() for note in copy.notes]
    first = next(iter(written))
    notes += [
        note[0].upper() + note[1:].replace("the copy", "the dataset")
        for number in inputs
        for note in copies.carrying_notes(number, first)
    ]
    paths = {each.split: each.name for each in written if each.split} or dict(
        _shards(output.staged, list(present.values()))
    )
    loads = TRAIN in paths and all(copy.loads for copy in written.values())
    train_on = (written[first].for_training.strip("/") or first.name) if loads else None
    makeup = Makeup(list(described.values()), rows, True, Counter())
    return Dataset(paths, train_on, pa.concat_tables(unfit), makeup, characters, list(dict.fromkeys(notes)))


def _shards(folder: Path, names: list[str]) -> Iterator[tuple[str, str]]:
    written = files_under(folder)
    for name in names:
        if own := [each for each in written if each.rpartition("/")[2].startswith(f"{name}-")]:
            yield name, pattern_of(own)


def _choose(workspace: Workspace, extent: Extent, given: tuple[Parts, OutputDir]) -> Chosen:
    (parts, output), unfit = given, UNFIT.empty_table()
    if workspace.evidence.converted.path(extent.number).exists():
        unfit = unfit_rows(batch := repaired(workspace, extent).batch)
        is_ours = mask(pc.starts_with(batch["audio"], f"{output.staged}/"))
        final = pc.binary_replace_slice(batch["audio"], 0, len(bytes(output.staged)), str(output.path))
        # Relative paths let the dataset be moved with the audio that it holds.
        batch = batch.changed(
            {
                "audio": pc.if_else(is_ours, final, batch["audio"]),
                "relative": is_ours | mask(batch["relative"]),
            }
        )
    else:
        batch = workspace.as_measured(extent)
    fits = ~mask_at(extent.rows, integers(unfit["row"]))
    rows, parts = taken(batch.table.select(_DESCRIBED), np.flatnonzero(fits)), parts[fits]
    vocabularies = {number: Vocabulary() for number in np.unique(parts).tolist()}
    for number, vocabulary in vocabularies.items():
        vocabulary.add(rows["transcript"].filter(parts == number))
    described = with_columns(reduced(rows, parts), by_name(traits_of(batch.input, rows)))
    unfit = with_columns(unfit, {"row": pc.add(unfit["row"], extent.first_row)})
    return Chosen(batch, fits, _Counted(extent.input, unfit, described, vocabularies))
