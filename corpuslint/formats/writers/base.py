"""What a writer is. It renders each batch apart, and only puts the results together in order."""

import gzip
import os
from collections.abc import Mapping
from fnmatch import fnmatch
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.paths import relative_to, route_in
from corpuslint.formats.reading import Input
from corpuslint.formats.writers.carrying import Carried
from corpuslint.formats.writers.disk import place_files
from corpuslint.formats.writers.edits import SPAN
from corpuslint.formats.writers.receipts import Receipts
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Numbers,
    as_text,
    flat,
    holds_any,
    mask,
    nullable,
    utf8_bytes,
)
from corpuslint.schema.urls import is_url
from corpuslint.settings.options import Options
from corpuslint.storage import files


class Destination(NamedTuple):
    """Where one output of the plan goes, and what it is made from."""

    input: Input  # the first of `sources`, under the name of this output
    sources: tuple[Input, ...]
    is_export: bool  # its rows are written anew, and not as the input's own records
    staged: Path  # the file or folder to write
    final_folder: str  # the folder in which it will lie, once published
    options: Options
    audio_formats: tuple[str, ...] = ("*",)  # that the trainer loads, as its profile lists them
    carried: tuple[Carried, ...] = ()  # under --to, the columns of each row's `others`
    required_keys: tuple[str, ...] = ()  # of the trainer's profile
    is_merged: bool = False  # as in the output plan
    receipts: Receipts = Receipts()

    @property
    def reads_flac(self) -> bool:
        """If so, converted audio that was FLAC is stored so again. Loaders look for it by its extension."""
        return any(fnmatch("flac/pcm_s16", each) for each in self.audio_formats)

    @property
    def top(self) -> Path:
        """Returns the staged copy of the folder that was named, or else the folder that holds the copy."""
        depth = route_in(self.input.folder, self.input.path)
        return self.staged.parent if depth is None else [self.staged, *self.staged.parents][len(depth)]

    @property
    def top_name(self) -> str:
        """Returns `top` from the folder of all copies, which is the `Written.name` of a folder."""
        steps = len(self.staged.relative_to(self.top).parts)
        return "/".join(self.input.name.split("/")[: -steps or None])

    def beside(self, path: str) -> Path:
        """Returns where the copy of a file of the input's folder goes. One from elsewhere lies at the top."""
        if path == self.input.path:
            return self.staged
        route = route_in(self.input.folder or os.path.dirname(self.input.path), path)
        return self.top.joinpath(*([files.name_of(path)] if route is None else route))

    def place(
        self, sources: Mapping[str, str | bytes], further_bytes: float = 0, skips_absent: bool = False
    ) -> None:
        """Puts files into the copy as they are. `sources` has a path or the content for each target."""
        place_files(
            sources, self.staged, self.options.outcome.link, further_bytes, self.receipts, skips_absent
        )

    def name_of(self, staged: Path) -> str:
        """Returns a place under `top`, as `Written` names it."""
        return os.path.normpath(os.path.join(self.top_name, staged.relative_to(self.top)))


class Written(NamedTuple):
    usable: bool = True
    notes: tuple[str, ...] = ()
    name: str = ""  # of the copy, if it is not the one that was planned
    for_training: str = ""  # what its loader is given, if not that name
    has_splits_apart: bool = False  # so that loader gives only training rows as such
    loads: bool = True  # unless a note says why its loader would fail, or give other rows or texts

    def noting(self, *notes: str) -> Self:
        return self._replace(notes=(*self.notes, *notes))


NO_ROWS = Written(usable=False, notes=("no row is left, so it has no clean copy.",))


class NeedsTheClient(Exception):
    """A cluster's worker cannot render these rows."""


class Writer:
    starts_at_working_directory = False  # as its loader's relative paths do, so `keep` writes absolute ones
    # The kinds of edit that it does not apply. A copy that needed one says so, and is not offered for
    # training. A writer that puts `Edits.start` and `Edits.end` into its copy sets this to ().
    cannot_express: tuple[str, ...] = (SPAN,)
    _is_on_a_worker = False

    def __init__(self, destination: Destination) -> None:
        self.destination, self.input = destination, destination.input
        self.working_directory = os.getcwd()  # `render` may run on a worker that has another

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _is_on_a_worker=True)

    def will_look_for_files(self) -> None:
        """`render` must say so first, since a worker may see only the audio and the output dir."""
        if self._is_on_a_worker:
            raise NeedsTheClient

    def render(self, rows: pa.Table) -> Any:
        """Returns these rows as a part of the copy. It changes nothing, as batches run side by side."""
        raise NotImplementedError

    def append(self, rendered: Any) -> None:
        raise NotImplementedError

    def close(self) -> Written:
        return Written()

    @classmethod
    def close_together(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        """Takes a last look at all the closed copies of this kind, for those that must fit together."""
        return copies

    def audio_paths(self, rows: pa.Table) -> Array:
        """Returns the paths as the copy must have them to resolve from where it lies."""
        return self.styled_like_audio(rows["audio"], rows)

    def styled_like_audio(self, paths: Array, rows: pa.Table) -> Array:
        were_relative = mask(rows["relative"]) & (not self.starts_at_working_directory)
        start = self.working_directory if self.starts_at_working_directory else self.destination.final_folder
        return self.styled(paths, were_relative, start)

    def styled(self, paths: Array, were_relative: Mask, start: str) -> Array:
        """Writes absolute paths in the style of --output-paths. Relative ones will start at `start`."""
        style = self.destination.options.outcome.output_paths
        if style == "absolute" or (style == "keep" and not were_relative.any()):
            return flat(paths)
        relative = relative_to(flat(paths), start, self.input.root)
        if style == "relative" or were_relative.all():
            return relative
        return pc.if_else(were_relative, relative, flat(paths))


class FileWriter(Writer):
    """Writes a copy that is one file, which is gzipped if its name says so."""

    def __init__(self, destination: Destination, header: bytes = b"") -> None:
        super().__init__(destination)
        self._header = self.packed(header)
        destination.staged.parent.mkdir(parents=True, exist_ok=True)
        destination.staged.write_bytes(self._header)

    def content(self, rows: pa.Table) -> bytes:
        raise NotImplementedError

    def render(self, rows: pa.Table) -> bytes:
        return self.packed(self.content(rows))

    def append(self, rendered: bytes) -> None:
        self.append_to(self.destination.staged, rendered)

    def append_to(self, path: Path, rendered: bytes) -> None:
        with path.open("ab") as file:
            file.write(rendered if file.tell() else self._header + rendered)

    def packed(self, data: bytes) -> bytes:
        is_gzip = self.destination.staged.suffix.lower() == ".gz"
        return gzip.compress(data, compresslevel=4, mtime=0) if is_gzip else data


class NeedsLengths(Writer):
    """Comes before the writer of a copy that is of no use while the length of a row is unknown."""

    _unknown = 0

    def count_unknown(self, rows: pa.Table) -> int:
        return rows["length_seconds"].null_count

    def about_unknown(self, rows: int) -> str:
        raise NotImplementedError

    def render(self, rows: pa.Table) -> Any:
        return super().render(rows), self.count_unknown(rows)

    def append(self, rendered: Any) -> None:
        super().append(rendered[0])
        self._unknown += rendered[1]

    def close(self) -> Written:
        if not self._unknown:
            return super().close()
        return Written(False, (f"{self.about_unknown(self._unknown)} --depth header measures it.",))


def seconds_as_text(values: Numbers) -> pa.Array:
    return as_text(nullable(values.round(6), pa.float64()))


def as_lines(separator: str, *fields: Array) -> bytes:
    lines = pc.binary_join_element_wise(
        *fields[:-1], pc.binary_join_element_wise(fields[-1], "\n", ""), separator
    )
    return utf8_bytes(flat(lines))[0].tobytes() if len(lines) else b""


def csv_quoted(column: Array, delimiter: str) -> Array:
    column = pc.fill_null(column, "")
    if not holds_any(column, f'{delimiter}"\r\n'):
        return column
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(column, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(column, f'[{delimiter}"\r\n]'), quoted, column)


class LinkedFolder:
    """A link beside the copy to the folder of the input's audio, unless another copy there has made it."""

    def __init__(self, destination: Destination, name: str) -> None:
        link = destination.staged.with_name(name)
        self._root, self._target = destination.input.root, ""
        if is_url(self._root):
            return
        if not os.path.lexists(link):
            link.symlink_to(os.path.relpath(self._root, destination.final_folder))
        self._target = os.path.normpath(os.path.join(destination.final_folder, os.readlink(link)))

    def names(self, paths: Array) -> Array:
        """Returns what follows the link's name. For a converted clip, it leads back out of the folder."""
        return relative_to(flat(paths), self._target, self._root) if self._target else paths
