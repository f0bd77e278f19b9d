"""All the formats, and finding the one that an input is in."""

import functools
import os
from collections.abc import Iterator

import pyarrow.compute as pc

from corpuslint.errors import RunError, UsageError
from corpuslint.formats.base import Candidate, Format
from corpuslint.formats.junk import unless_junk
from corpuslint.formats.members import Scan, scan_here
from corpuslint.formats.reading import Input, Parsed
from corpuslint.formats.tables.delimited import unreadable_header
from corpuslint.formats.writers.base import Destination, FileWriter, Writer
from corpuslint.schema.plugins import declared_in, import_all
from corpuslint.schema.urls import has_ending, is_url
from corpuslint.settings.options import Reading
from corpuslint.settings.profile import Profile
from corpuslint.storage import files
from corpuslint.storage.files import file_digest


@functools.cache
def all_formats() -> dict[str, Format]:
    """Returns them in the order in which they are asked."""
    found = [each() for each in declared_in(import_all("corpuslint.formats"), Format) if "name" in vars(each)]
    formats = {each.name: each for each in sorted(found, key=lambda each: each.order)}
    if len(formats) < len(found):
        raise TypeError("Two formats have the same name.")
    return formats


def targets() -> list[str]:
    """Returns the formats that any input can be written in, and so that a profile can ask for."""
    return sorted(name for name, format in all_formats().items() if format.suffix is not None)


@functools.cache
def shard_suffixes() -> tuple[str, ...]:
    return tuple(each for format in all_formats().values() for each in format.shard_suffixes)


def is_shard(path: str) -> bool:
    return has_ending(path, shard_suffixes())


def require_known_manifest(profile: Profile) -> None:
    if profile.manifest not in (known := [*targets(), "any"]):
        raise UsageError(
            f"{profile.name}: 'manifest' must be one of {', '.join(known)}, not {profile.manifest!r}."
        )


def _note_manifest(input: Input, stamp: list[int | None]) -> None:
    input.digests[input.path] = file_digest(input.path)
    if files.stamp(input.path) != stamp:
        raise RunError(f"{input.given} has changed while it was read. Run the check again.")
    if is_url(input.path) and stamp[1]:  # which saves fetching it again
        input.stamps[input.path] = stamp


def read_input(input: Input, options: Reading, scan: Scan = scan_here) -> Iterator[Parsed]:
    """Sets the input's format at once, and the rest of it as the batches are read."""
    candidate = Candidate(input, options, scan)
    input.root = os.path.dirname(input.path)
    # From before anything is read, so that no change passes for the original.
    stamps = {path: files.stamp(path) for path in (input.path, *input.files) if files.is_file(path)}
    for format in (each for each in all_formats().values() if each.pairs_files or not input.routes):
        if (batches := format.read(input, candidate, options)) is not None:
            input.format = format.name
            input.stamps |= {path: stamps.get(path) or files.stamp(path) for path in input.files}
            if not (input.files and format.shard_suffixes) and input.path in stamps:
                _note_manifest(input, stamps[input.path])
            return unless_junk(batches, input.given)
    raise unreadable_header(candidate.text, options)


class Empty(Format):
    """A file with nothing in it, whose format cannot be known."""

    name = "empty"
    order = 100

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        file = candidate.text
        trimmed = (pc.binary_length(pc.utf8_trim_whitespace(block.texts)) for block in file.blocks())
        has_text = any(map(str.strip, file.head(50))) or any(pc.max(each).as_py() for each in trimmed)
        return None if has_text else iter(())

    def writer(self, destination: Destination) -> Writer:
        return FileWriter(destination)
