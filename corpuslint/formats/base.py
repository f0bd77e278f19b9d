"""What a format is: anything that yields rows with locations, and can write a subset of itself."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from corpuslint.formats.members import Scan, scan_here
from corpuslint.formats.paths import routes_in, with_absolute_paths
from corpuslint.formats.reading import Found, Input, Parsed
from corpuslint.formats.sniffing import head_of
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.traits import TRAITS, Traits, traits_in_cells
from corpuslint.formats.writers.base import Destination, Writer
from corpuslint.formats.writers.carrying import Values, in_records, parsed_records
from corpuslint.schema.arrays import Array, declared, nulls
from corpuslint.schema.columns import Columns
from corpuslint.schema.jobs import Attachment
from corpuslint.schema.rows import READ_COLUMNS
from corpuslint.settings.options import Options, Reading
from corpuslint.settings.profile import Profile
from corpuslint.storage import files


class Candidate:
    """An input whose format is not known yet. What one format has looked at, the next gets for free."""

    def __init__(self, input: Input, options: Reading, scan: Scan = scan_here) -> None:
        self._input, self._options = input, options
        self.members = scan  # of each of some tar shards. In a check, the same pass measures their audio
        self.of_routes = functools.cache(lambda function: function(self.routes))  # called once for each

    @functools.cached_property
    def text(self) -> TextFile:
        """Raises UsageError for a folder or a binary file, so ask only when it ought to be text."""
        return TextFile(self._input.path, self._input.given, self._options.encoding)

    @functools.cached_property
    def head(self) -> str:
        """Returns the start of it as ASCII, if it is one file of any kind."""
        input = self._input
        return head_of(input.path) if not input.files and files.is_file(input.path) else ""

    @functools.cached_property
    def routes(self) -> list[str]:
        """Lists the files in it, if it is a folder."""
        input = self._input
        is_folder = not input.files and files.is_folder(input.path)
        return (input.routes or routes_in(input.path)) if is_folder else []


class Format:
    """Each subclass with a `name`, in any module of this package, is a format. Nothing lists them."""

    name: ClassVar[str]
    order = 0  # lower ones are asked first. The general text formats start at 100
    profile: str | None = None  # the default for its inputs
    form_of: str | None = None  # the format whose trainers read this one too
    suffix: str | None = None  # of a copy made by --to, if it can be written from other formats
    copy_suffix: str | None = None  # of its own clean copy, if that is in another form than the input
    folder_hint = ""  # how an error describes the folders that it takes
    columns: Columns = ()  # of its own, beyond those of every row
    attachments: tuple[Attachment, ...] = ()
    # The names that a copy made by --to keeps for itself, each with the column of a row that fills it.
    own_columns: ClassVar[Mapping[str, str | None]] = {}
    links: tuple[str, ...] = ()  # to the input's folders, which its writer puts beside a copy

    copies_keep_folder = False  # the copies of what `inputs_in` finds lie in a folder of the same name
    searches_deep = False  # `inputs_in` looks through all subfolders, so it is asked after the others
    pairs_files = False  # it finds each recording's text by its name, so it can read a part of a folder
    shard_suffixes: tuple[str, ...] = ()  # such files are `input.files`, and a numbered series is one input

    holds_spans = False
    holds_splits = False  # its trainer tells them apart, so --to writes no copy for each
    cuts_clips = False  # --to writes as WAV files what its copy cannot point at, even without --fix
    embeds_audio = False  # its copy holds the bytes of each clip
    containers: tuple[str, ...] = ()  # if it can embed only these, as its reader goes by the extension
    holds_audio = False  # its copy has audio of its own, in shards or as files
    rereads_input = False  # its writer opens the manifest again
    skips_other_columns = False  # its reader fills `record` only under --to
    needs_durations = False
    needs_rates = False  # a copy made by --to must state the rate and the samples of each row
    unique_ids = False  # an id names one row, whatever its span
    ids_restart = False  # in each of its shards, without harm
    read_by_pandas = False
    guesses_types = False  # its loader allows only the keys and types of the first rows
    cuts_text_at_nul = False  # its trainer loses whatever follows that character
    splits_words = False  # its tools part words at spaces and tabs, and refuse other blanks and controls
    ignores_channel = False  # its loader gives the whole file, whatever a `channel` column says
    cuts_only_mono = False  # its tools refuse to cut a span from audio with several channels

    def inputs_in(self, folder: str) -> Sequence[str | Found]:
        """Returns what a folder stands for, if it is of this format: itself, or some of its files."""
        return []

    def inputs_of(self, named: Sequence[str]) -> Sequence[Found]:
        """Returns the inputs of several files, such as a pair of manifests, that a named path is in."""
        return []

    def read(self, input: Input, candidate: Candidate, options: Reading) -> Iterator[Parsed] | None:
        """Returns the rows in batches, or None if the input is not of this format. Fills in `input`."""
        raise NotImplementedError

    def converts(self, input: Input, to: str | None) -> bool:
        """Tells whether --to writes this format anew, which alone sets the splits of a column apart."""
        return to == self.name and (
            input.format != to or (self.holds_splits and input.roles_by_split and len(input.splits) > 1)
        )

    def roots(self) -> tuple[str, ...]:
        """Returns where relative paths may start, counted from the input's folder, the likeliest first."""
        return ("",)

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        """Gives absolute paths to rows whose `audio` is as written."""
        return with_absolute_paths(batches, input, options, self.roots())

    def writer(self, destination: Destination) -> Writer:
        """If the format has a `suffix`, the input may be of another."""
        raise NotImplementedError

    def rows(self, count: int, values: Mapping[str, Any]) -> pa.Table:
        """Makes a batch from some of its columns. Without `cells`, every row is fit to be written."""
        no_cells = pa.ListArray.from_arrays(np.zeros(count + 1, np.int32), pa.array([], pa.string()))
        return declared((*READ_COLUMNS, *self.columns), count, {"cells": no_cells, **values})

    def is_for_datasets(self, input: Input) -> bool:
        """Tells whether Hugging Face `datasets` decodes the audio of its copy, whatever is trained."""
        return False

    def looks_up_ids(self, input: Input) -> bool:
        """Tells whether its trainer does, so that none may repeat."""
        return self.unique_ids

    def bare_separator(self, input: Input) -> str:
        """Returns the character that no transcript can hold, because the clean copy would not quote it."""
        return ""

    def numbers_shards(self, input: Input) -> bool:
        """Tells whether its copy numbers them alone, and so cannot lie beside another of that series."""
        return bool(input.files)

    def attached(self, input: Input) -> list[Attachment]:
        """Returns the attachments that this input has."""
        return []

    def further_files(self, input: Input, rows: pa.Table) -> list[Array]:
        """Returns the absolute paths of what rows use beside their `audio`."""
        return [rows[each.request["path"]] for each in self.attached(input)]

    def file_of(self, input: Input, column: str) -> str:
        """Returns the file that holds this column's values, for a finding about them."""
        return input.given

    def lines_of(self, input: Input, rows: pa.Table, column: str) -> Array:
        return rows["line"]

    def recordings(self, input: Input, rows: pa.Table) -> Array:
        """Returns the id of each row's recording, if it has one. It gets `cells` and `recording_id`."""
        return nulls(len(rows), pa.string())

    def traits(self, input: Input, rows: pa.Table) -> Traits:
        """Returns what the `cells` and `traits` of some kept rows state about their speakers."""
        return traits_in_cells(rows["traits"], list(TRAITS))

    def other_columns(self, input: Input, rows: pa.Table) -> Values:
        """Returns all that rows with `cells` state beside their audio and their text, for --to."""
        return in_records(parsed_records(rows["record"]))

    def column_name(self, name: str) -> str:
        """Returns what a copy made by --to calls such a column."""
        return name

    def notes(self, input: Input, profile: Profile, options: Options) -> list[str]:
        """Returns remarks for the summary, once the profile is settled."""
        return []
