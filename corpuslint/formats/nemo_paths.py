"""Where NeMo looks for the files that a manifest names."""

import functools
import os
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.json_records import Malformed
from corpuslint.formats.jsonl import Pass
from corpuslint.formats.paths import mapped
from corpuslint.formats.reading import Dialect, Input, Parsed
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.schema.arrays import flat, mask, replace_at, with_columns
from corpuslint.settings.options import Reading

LONGEST_JOINED = 255  # a relative path of this length is not joined to the manifest's folder


class NeMoDialect(Dialect):
    working_directory: str | None = None  # of the check


def found_at(written: str, input: Input, options: Reading, from_here_first: bool = False) -> str | None:
    """The file in the manifest's folder, or else from the working directory."""
    if options.map_path or "\\" in written:
        written = mapped(pa.array([written]), options)[0].as_py()
    roots = [os.path.dirname(input.path), input.dialect_as(NeMoDialect).working_directory or input.root]
    for root in (options.audio_root, *(reversed(roots) if from_here_first else roots), input.root):
        if (
            root
            and "\0" not in written
            and os.path.isfile(path := os.path.join(root, os.path.expanduser(written)))
        ):
            folder, name = os.path.split(path)
            return os.path.join(os.path.realpath(folder) if ".." in folder else os.path.abspath(folder), name)
    return None


def found_row_by_row(batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
    """The rows have the root where most files are. Those that may be elsewhere are looked for one by one."""
    roots = {os.path.dirname(input.path), os.getcwd()}
    listing = functools.cache(lambda root: set(os.listdir(root)) if os.access(root, os.R_OK) else set())

    def may_be_elsewhere(top: str) -> bool:
        return any(
            os.path.lexists(os.path.join(root, top)) if "/" in top else top in listing(root)
            for root in roots - {input.root}
        )

    for parsed in batches:
        rows = parsed.rows
        relative = mask(rows["relative"])
        if relative.any():
            written = flat(rows["id"])
            at_home = mask(pc.starts_with(written, "~"))
            doubtful = at_home
            if roots - {input.root} and not options.audio_root:
                tops = pc.extract_regex(written, r"^(?P<top>(?:\.\.?/)*[^/\x00]*)").field("top")
                elsewhere = list(filter(may_be_elsewhere, pc.unique(tops).drop_null().to_pylist()))
                doubtful = at_home | mask(pc.is_in(tops, pa.array(elsewhere, pa.string())))
            places = np.flatnonzero(doubtful & relative)
            paths = [
                found_at(path, input, options)
                or (os.path.expanduser(path) if path.startswith("~/") else audio)
                for path, audio in zip(
                    *(rows[name].take(places).to_pylist() for name in ("id", "audio")), strict=True
                )
            ]
            columns = {"audio": replace_at(rows["audio"], places, paths), "relative": relative & ~at_home}
            parsed = parsed._replace(rows=with_columns(rows, columns))
        yield parsed


def text_in(written: Any, reading: Pass, line: int) -> str:
    """The transcript that `text_filepath` names. NeMo deletes its line ends."""
    path = isinstance(written, str) and found_at(
        written, reading.input, reading.options, from_here_first=True
    )
    if not path:
        raise Malformed(f"Its text_filepath, {str(written)[:200]}, is no file.")
    if not os.path.isfile(written):
        reading.oddities.add("a text_filepath that does not start at the working directory", line)
    if os.path.getsize(path) > MAX_RECORD_BYTES:
        raise Malformed(f"{path} is over {MAX_RECORD_BYTES >> 20} MiB, the limit for a record.")
    try:
        with open(path, encoding="utf-8") as file:
            return file.read(MAX_RECORD_BYTES).replace("\n", "")
    except UnicodeDecodeError:
        raise Malformed(f"{path} is not UTF-8. Save it as that.", "invalid-encoding") from None
    except PermissionError:
        raise Malformed(f"Permission to read {path} is denied.") from None
