"""Writing the chosen rows through the output plan, and counting what they are made of on the way."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import NoRoomError, UsageError
from corpuslint.exporting.groups import Parts
from corpuslint.exporting.pool import has_speaker, name_keys
from corpuslint.exporting.survey import UNFIT, unfit_for, unfit_rows
from corpuslint.formats.plan import plan_dataset
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import role_of
from corpuslint.formats.series import pattern_of
from corpuslint.formats.writers.disk import place_files
from corpuslint.measure.measurer import Measurer
from corpuslint.outputs.evidence import Extent
from corpuslint.outputs.names import CONVERTED_AUDIO
from corpuslint.outputs.publish import OutputDir, files_under
from corpuslint.pipeline.clean import Chosen, Copies
from corpuslint.pipeline.convert import CONVERTED_NAME, convert
from corpuslint.pipeline.repair import repaired
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.report.makeup import Makeup, Part, Vocabulary, reduced, traits_of
from corpuslint.schema.arrays import Mask, by_name, integers, mask, mask_at, present, taken, with_columns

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
    adopted: dict[str, str]  # the source of each file that the dataset takes in


class Dataset(NamedTuple):
    """This is what was written."""

    paths: dict[str, str]  # of each part, in the dataset's folder
    train_on: str | None
    unfit: pa.Table  # the chosen rows that conversion spoilt, by their numbers among those
    makeup: Makeup
    characters: dict[int, Counter[str]]  # by input
    notes: list[str]


def convert_audio(workspace: Workspace, output: OutputDir, measurer: Measurer, watcher: Watcher) -> None:
    """A format that points at its audio gets those files beside it. Any other takes them in."""
    folder = output.scratch if workspace.contexts[0].copy_format.embeds_audio else output.staged
    convert(workspace, measurer, folder / CONVERTED_AUDIO, watcher, earlier=output.path / CONVERTED_AUDIO)


def write_dataset(workspace: Workspace, output: OutputDir, parts: Parts, names: list[str]) -> Dataset:
    format = workspace.contexts[0].copy_format
    inputs = sorted({each.input for each in workspace.evidence.extents})
    used = {number: names[number] for number in np.unique(parts).tolist()}
    copies = Copies(workspace, output.staged, output.path, plan_dataset(inputs, format, used.values()))
    described = {number: Part(name, None) for number, name in used.items()}
    characters, unfit, tables = defaultdict[int, Counter[str]](Counter), [], []
    adopted, leaking = dict[str, str](), _leaking_once_converted(workspace, parts, names)

    def merge(counted: _Counted) -> None:
        unfit.append(counted.unfit)
        tables.append(counted.rows)
        adopted.update(counted.adopted)
        for number, vocabulary in counted.vocabularies.items():
            described[number].vocabulary.merge(vocabulary)
            characters[counted.input].update(vocabulary.characters)

    written = copies.write(_choose, merge, lambda extent: (parts[extent.span], leaking[extent.span], output))
    if copies.no_room:
        raise NoRoomError(copies.no_room.replace("clean copy", "dataset"))
    for copy in (copy for copy in written.values() if not copy.usable):
        raise UsageError(f"The dataset cannot be written: {' '.join(copy.notes)}")
    place_files(adopted, output.staged, link=True)
    rows = pa.concat_tables(tables).to_pandas()
    rows["part"] = np.searchsorted(list(used), rows["part"])
    first = next(iter(written))
    uses = Counter(note for copy in written.values() for note in copy.notes)
    notes = [
        _about(each.split if uses[note] < len(written) else None, note)
        for each, copy in written.items()
        for note in copy.notes
    ]
    notes += [_about(None, note) for number in inputs for note in copies.carrying_notes(number, first)]
    paths = {each.split: each.name for each in written if each.split}
    paths = paths or dict(_shards(output.staged, list(used.values())))
    loads = TRAIN in paths and all(copy.loads for copy in written.values())
    train_on = (written[first].for_training.strip("/") or first.name) if loads else None
    makeup = Makeup(list(described.values()), rows, True, Counter())
    return Dataset(paths, train_on, pa.concat_tables(unfit), makeup, characters, list(dict.fromkeys(notes)))


def _about(part: str | None, note: str) -> str:
    note = note.replace("the copy", f"the part {part}" if part else "the dataset")
    return note[0].upper() + note[1:]


def _leaking_once_converted(workspace: Workspace, parts: Parts, names: list[str]) -> Mask:
    """A stereo clip and its mono mix, or one clip at two rates, may only now have the same samples."""
    evidence, is_new = workspace.evidence, np.zeros(len(parts), bool)
    if not any(evidence.converted.path(extent.number).exists() for extent in evidence.extents):
        return is_new
    hashes = np.zeros(len(parts), np.uint64)
    for extent in evidence.extents:
        own = evidence.rows.read(extent.number, ["audio_hash"])["audio_hash"]
        if (converted := evidence.converted.get(extent.number)) is not None:
            is_new[extent.span] = present(converted["audio_hash"])
            own = pc.coalesce(converted["audio_hash"], own)
        hashes[extent.span] = integers(own)
    is_held_out = np.array([role_of(name) != TRAIN for name in names])[parts]
    return ~is_held_out & np.isin(hashes, np.intersect1d(hashes[is_held_out], hashes[is_new]))


def _with_own_audio(batch: Batch, fits: Mask, output: OutputDir) -> tuple[Batch, dict[str, str]]:
    """Points at converted audio where the dataset will have it, and returns the files that it still lacks.

    Those were converted by a check, whose next run may remove them.
    """
    audio = batch["audio"]
    pattern = f"^/.*/(?P<name>{CONVERTED_AUDIO}/{CONVERTED_NAME})$"
    is_ours = mask(pc.match_substring_regex(audio, pattern))
    if batch.context.copy_format.embeds_audio or not is_ours.any():
        return batch, {}
    names = pc.struct_field(pc.extract_regex(audio, pattern), "name")
    lacking = is_ours & fits & ~mask(pc.starts_with(audio, f"{output.staged}/"))
    pairs = zip(names.filter(lacking).to_pylist(), audio.filter(lacking).to_pylist(), strict=True)
    final = pc.coalesce(pc.binary_join_element_wise(str(output.path), names, "/"), audio)
    # Relative paths let the dataset be moved with the audio that it holds.
    batch = batch.changed({"audio": final, "relative": is_ours | mask(batch["relative"])})
    return batch, {f"{output.staged}/{name}": source for name, source in pairs}


def _shards(folder: Path, names: list[str]) -> Iterator[tuple[str, str]]:
    written = files_under(folder)
    for name in names:
        if own := [each for each in written if each.rpartition("/")[2].startswith(f"{name}-")]:
            yield name, pattern_of(own)


def _choose(workspace: Workspace, extent: Extent, given: tuple[Parts, Mask, OutputDir]) -> Chosen:
    (parts, leaking, output), unfit = given, UNFIT.empty_table()
    if workspace.evidence.converted.path(extent.number).exists():
        unfit = unfit_rows(batch := repaired(workspace, extent).batch)
    else:
        batch = workspace.as_measured(extent)
    fits = ~mask_at(extent.rows, integers(unfit["row"]))
    leaks = unfit_for(leaking & fits, "leaked-audio", "Once converted, its audio is that of a held-out row.")
    unfit, fits = pa.concat_tables([unfit, leaks]), fits & ~leaking
    batch, adopted = _with_own_audio(batch, fits, output)
    rows, parts = taken(batch.table.select(_DESCRIBED), np.flatnonzero(fits)), parts[fits]
    vocabularies = {number: Vocabulary() for number in np.unique(parts).tolist()}
    for number, vocabulary in vocabularies.items():
        vocabulary.add(rows["transcript"].filter(parts == number))
    speakers = name_keys(rows["speaker"]) * has_speaker(batch)[fits]  # as the split counts them
    traits = by_name(traits_of(batch.input, rows))
    described = with_columns(reduced(rows, parts), traits | {"speaker": pa.array(speakers)})
    unfit = with_columns(unfit, {"row": pc.add(unfit["row"], extent.first_row)})
    return Chosen(batch, fits, _Counted(extent.input, unfit, described, vocabularies, adopted))
