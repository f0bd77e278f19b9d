"""Lhotse's manifests as a format: cuts, or supervisions with their recordings."""

import os
from collections.abc import Iterator, Sequence
from typing import ClassVar

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.base import Candidate
from corpuslint.formats.lhotse.manifests import (
    CUTS,
    RECORDINGS,
    SUPERVISIONS,
    Manifest,
    ManifestDialect,
    has_text,
    kind_of,
    manifests_in,
    pairs_among,
    recordings_for,
    roots_for,
    stem_of,
    twin_stem,
)
from corpuslint.formats.lhotse.reader import (
    LhotseFormat,
    completed,
    parsed,
    read_pair,
    utterance_of_cut,
)
from corpuslint.formats.lhotse.records import Cut
from corpuslint.formats.lhotse.writer import CutsExporter, CutsWriter, PairWriter
from corpuslint.formats.paths import with_absolute_paths
from corpuslint.formats.reading import Dialect, Found, Input, Parsed, Problems
from corpuslint.formats.sniffing import head_of
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.schema.arrays import Array
from corpuslint.schema.effects import unpacked_mix
from corpuslint.schema.locations import MIX
from corpuslint.settings.options import Options, Reading
from corpuslint.settings.profile import Profile
from corpuslint.storage import files

_NAMES_LISTED = 5


class UnreadManifests(Dialect):
    unread: Sequence[str] = ()


class Lhotse(LhotseFormat):
    name = "lhotse"
    order = 62
    suffix = ".jsonl.gz"
    folder_hint = "a folder of Lhotse manifests"
    own_columns: ClassVar = {"id": "explicit_id", "speaker": "speaker", "split": "split", "duration": None}
    copies_keep_folder = cuts_clips = needs_rates = True

    def inputs_in(self, folder: str) -> list[Found]:
        found = _inputs_among(manifests := manifests_in(folder))
        used = {path for each in found for path in (each.path, *each.files)}
        if found and (unread := [files.name_of(path) for path in manifests if path not in used]):
            found[0] = found[0]._replace(dialects=[UnreadManifests(unread)])
        return found

    def inputs_of(self, named: Sequence[str]) -> list[Found]:
        return [Found(path, [recordings, path]) for path, recordings in pairs_among(named).items()]

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        kind = None if options.audio_column else kind_of(input.path)
        is_pair = kind == SUPERVISIONS and len(input.files) == 2
        if not kind or not (is_pair or head_of(input.path)):
            return None
        if kind != CUTS and not is_pair:
            other = RECORDINGS if kind == SUPERVISIONS else SUPERVISIONS
            raise UsageError(
                f"{input.given} holds Lhotse {kind}, and no manifest of their {other} was found beside it."
                " Name both files."
            )
        if '"features"' in head_of(input.path):
            input.note_uncarried("features")
        manifest = Manifest(input.path, input.given, options.encoding)
        input.note_dialect(ManifestDialect(os.getcwd(), manifest.is_array))
        batches = self._pair(input, manifest, options) if is_pair else self._cuts(manifest)
        return completed(with_absolute_paths(batches, input, options, roots_for(input)), input, options)

    def _cuts(self, manifest: Manifest) -> Iterator[Parsed]:
        problems = Problems(manifest.file.shown)
        for records in manifest.batches():
            yield parsed(self, records, Cut, utterance_of_cut, manifest.file.shown)
        manifest.report(problems)
        yield Parsed(problems=problems.take())

    def _pair(self, input: Input, supervisions: Manifest, options: Reading) -> Iterator[Parsed]:
        path = input.files[0]
        recordings = Manifest(path, input.shown(path), options.encoding)
        input.note_dialect(ManifestDialect(os.getcwd(), supervisions.is_array, recordings.is_array))
        is_twin = stem_of(path) == twin_stem(input.path, RECORDINGS)
        is_shared = not is_twin and len(pairs_among([path])) > 1
        return read_pair(self, supervisions, recordings, is_shared)

    def notes(self, input: Input, profile: Profile, options: Options) -> list[str]:
        if not (names := input.dialect_as(UnreadManifests).unread):
            return []
        more = f" and {len(names) - _NAMES_LISTED:,} more" if len(names) > _NAMES_LISTED else ""
        return [
            f"{input.shown(input.folder) or '.'}: {', '.join(names[:_NAMES_LISTED])}{more} went unread,"
            " for want of text or a partner, or because the folder has their cuts."
        ]

    def further_files(self, input: Input, rows: pa.Table) -> list[Array]:
        mixes = map(unpacked_mix, rows["address"].filter(pc.equal(rows["storage"], MIX)).to_pylist())
        tracks = pa.array([each.path for mix in mixes for each in mix.excerpts()], pa.string())
        return [*super().further_files(input, rows), tracks]

    def numbers_shards(self, input: Input) -> bool:
        return False

    def writer(self, destination: Destination) -> Writer:
        if destination.is_export:
            return CutsExporter(destination)
        is_pair = destination.input.dialect_as(ManifestDialect).recordings_are_array is not None
        return (PairWriter if is_pair else CutsWriter)(destination)


def _inputs_among(manifests: dict[str, str]) -> list[Found]:
    """Cuts stand in for the pair that they were made from, or every clip would be its own duplicate."""
    cuts = [path for path, kind in manifests.items() if kind == CUTS and has_text(path)]
    stems = set(map(stem_of, cuts))
    found = [Found(path) for path in cuts]
    for path, kind in manifests.items():
        if kind == SUPERVISIONS and twin_stem(path, CUTS) not in stems:
            if recordings := recordings_for(path, manifests):
                found.append(Found(path, [recordings, path]))
            elif not cuts:
                found.append(Found(path))  # reading it says what it lacks
    return sorted(found)
