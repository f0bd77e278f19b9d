"""One table of a data dir: ids and values, and the faults that it has on its own."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from corpuslint.formats.junk import Junk
from corpuslint.formats.reading import Input, Problems
from corpuslint.formats.textfile import MAX_RECORD_BYTES, Lines, TextFile
from corpuslint.schema.arrays import (
    Array,
    Mask,
    Positions,
    fill,
    flat,
    holds_any,
    integers,
    mask,
    only,
    parse_numbers,
    present,
)
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.settings.options import Reading
from corpuslint.storage.files import file_digest

UTTERANCE, RECORDING, SPEAKER = "utterance", "recording", "speaker"
_NAMED_TABLES = {
    "text": UTTERANCE, "segments": UTTERANCE, "feats.scp": UTTERANCE, "vad.scp": UTTERANCE,
    "wav.scp": RECORDING, "cmvn.scp": SPEAKER,
}  # fmt: skip
_PREFIXES = {"utt": UTTERANCE, "reco": RECORDING, "spk": SPEAKER}
_MAX_SPK2UTT_LINE = 1 << 29  # one speaker may have every utterance
_CRLF_IS_HARMLESS = ("wav.scp", "segments", "spk2utt")


def keyed_by(name: str) -> str | None:
    """Returns what a table's ids are, or None for a file that is no table."""
    match = re.fullmatch(r"(utt|reco|spk)2[a-z0-9_]+", name)
    return _PREFIXES[match[1]] if match else _NAMED_TABLES.get(name)


@dataclass
class IdTable:
    name: str
    file: str
    ids: pa.Array
    values: pa.Array
    lines: NDArray[Any]
    invalid: dict[int, str]  # by line: why it is not UTF-8
    gaps: pa.Array | None = None  # utt2spk only: each line after its id, as `sort -k2` sees it

    def keep(self, positions: Positions) -> None:
        self.ids, self.values = self.ids.take(positions), self.values.take(positions)
        self.lines = self.lines[positions]
        self.gaps = self.gaps and self.gaps.take(positions)

    def positions_of(self, ids: pa.Array) -> pa.Array:
        """Returns null for an id that the table lacks."""
        if self.ids is ids or self.ids.equals(ids):
            return pa.array(np.arange(len(ids), dtype=np.int32))
        return pc.index_in(ids, self.ids)

    def report(self, problems: Problems, rule: str, where: Mask, template: str, **fields: Any) -> None:
        """Adds a finding about the file for each of these lines. The template may use {id} and {value}."""
        at = np.flatnonzero(where)
        if len(at):
            values = pc.utf8_slice_codeunits(self.values.take(at), 0, 80)
            message = fill(template, id=self.ids.take(at), value=values)
            problems.add_many(
                rule, len(at), message, file=self.file, line=self.lines[at], found=self.ids.take(at), **fields
            )


def split_first(lines: Array) -> tuple[pa.Array, pa.Array]:
    """Returns the first field, and the rest."""
    pairs = flat(pc.ascii_split_whitespace(lines, max_splits=1))
    starts = pairs.offsets.to_numpy()
    has_rest = np.diff(starts) == 2
    rest = pairs.values.take(pa.array(starts[:-1] + 1, mask=~has_rest))
    return pairs.values.take(starts[:-1]), pc.fill_null(rest, "")


def read_table(input: Input, name: str, options: Reading, problems: Problems) -> IdTable:
    path, shown = os.path.join(input.path, name), os.path.join(input.given, name)
    limit = _MAX_SPK2UTT_LINE if name.startswith(("spk2", "reco2")) else MAX_RECORD_BYTES
    file = TextFile(path, shown, options.encoding, limit)
    input.digests[path] = file_digest(path)
    pieces, junk = [], Junk(shown)
    for block in file.blocks():
        pieces.append(piece := _split_block(name, shown, block, problems))
        # An id alone is an empty transcript.
        filled = piece.ids if name == "text" else piece.ids.filter(pc.not_equal(piece.values, ""))
        entries = len(pc.unique(filled))
        junk.count(len(block.texts) - entries, entries, "Each line needs an id of its own, and a value.")
    none = pa.array([], pa.string())
    table = IdTable(
        name,
        shown,
        pa.concat_arrays([none, *(piece.ids for piece in pieces)]),
        pa.concat_arrays([none, *(piece.values for piece in pieces)]),
        np.concatenate([np.empty(0, np.int32), *(piece.lines for piece in pieces)]),
        {line: why for piece in pieces for line, why in piece.invalid.items()},
        pa.concat_arrays([none, *(piece.gaps for piece in pieces)]) if name == "utt2spk" else None,
    )
    _report_layout(file, table, problems)
    return table


def _split_block(name: str, shown: str, block: Lines, problems: Problems) -> IdTable:
    lines = pc.ascii_trim(block.texts, " \t")
    numbers = block.first + np.arange(len(lines), dtype=np.int32)
    started = pc.ascii_ltrim_whitespace(lines)
    blank = mask(pc.equal(started, ""))
    message = "The line is blank. The clean dir leaves it out."
    problems.add_many("invalid-table", int(blank.sum()), message, file=shown, line=numbers[blank])
    ids, values = split_first(started.filter(~blank) if blank.any() else started)
    gaps = None
    if name == "utt2spk":
        if holds_any(block.texts, "\t") or pc.sum(pc.count_substring(block.texts, " ")).as_py() != len(ids):
            gaps = pc.replace_substring_regex(block.texts.filter(~blank), r"^\s*\S+", "", max_replacements=1)
        else:
            gaps = pc.binary_join_element_wise(" ", values, "")
    return IdTable(name, shown, ids, values, numbers[~blank], block.invalid, gaps)


def _report_layout(file: TextFile, table: IdTable, problems: Problems) -> None:
    def add(what: str, line: int = 1, **fields: Any) -> None:
        message = f"{what} The clean dir is written right."
        problems.add("invalid-table", message, file=table.file, line=line, **fields)

    if file.is_legacy:
        problems.add(
            "invalid-encoding", file.legacy_message(), file=table.file, found=file.encoding, expected="utf-8"
        )
    elif file.encoding != "utf-8" or file.gzipped:
        form = "gzipped" if file.gzipped else file.encoding[:6].upper()
        add(f"The file is {form}, which Kaldi cannot read.")
    if file.bom:
        add("A byte order mark becomes part of the first id, so Kaldi loses that line.")
    if file.cr_only:
        add("Lines end in a lone CR, so Kaldi sees a single line.")
    elif file.crlf_lines:
        severity = WARNING if table.name in _CRLF_IS_HARMLESS else ERROR
        count = str(file.crlf_lines)
        add(f"{count} lines end in CRLF; Kaldi wants LF alone.", found=count, severity=severity)
    if not file.final_newline and not file.cr_only and len(table.lines):
        add("The last line has no newline, which Kaldi refuses.", int(table.lines[-1]))


def is_not_one_word(values: pa.Array) -> Mask:
    """A null counts as one word."""
    if holds_any(pc.fill_null(values, ""), " \t\r\f\v"):
        return mask(pc.match_substring_regex(values, r"[\s\v]|^$"))
    return mask(pc.equal(values, ""))


def first_descent(values: pa.Array, strictly: bool = False) -> int | None:
    """Returns the first position whose value sorts, as bytes, before the one above it."""
    if len(values) < 2:
        return None
    found = pc.index((pc.less_equal if strictly else pc.less)(values[1:], values[:-1]), True).as_py()
    return None if found < 0 else found + 1


def check_order(table: IdTable, problems: Problems) -> None:
    """Reports a table that is out of order, and drops every line that repeats an id."""
    if first_descent(table.ids, strictly=True) is None:
        return
    repeated = integers(pc.index_in(table.ids, table.ids)) != np.arange(len(table.ids))
    table.report(
        problems, "duplicate-id", repeated, "{id} has a line above already. The clean dir keeps the first."
    )
    table.keep(np.flatnonzero(~repeated))
    if (at := first_descent(table.ids)) is not None:
        earlier, later = table.ids[at - 1].as_py(), table.ids[at].as_py()
        message = (
            f"{later} follows {earlier}, but Kaldi needs byte order (LC_ALL=C sort). The clean dir is sorted."
        )
        problems.add("unsorted-table", message, file=table.file, line=int(table.lines[at]), found=later)


def _numbers_where(test: Callable[[Any], Mask]) -> Callable[[pa.Array], Mask]:
    return lambda values: test(parse_numbers(values))


def _matching(pattern: str) -> Callable[[pa.Array], Mask]:
    return lambda values: mask(pc.match_substring_regex(values, pattern))


_DURATION = (_numbers_where(lambda value: value > 0), "one number of seconds above 0")
_WARP = (_numbers_where(lambda value: (value > 0.5) & (value < 1.5)), "one number between 0.5 and 1.5")
_COUNT = (_numbers_where(lambda value: (value > 0) & (value == np.floor(value))), "one whole number above 0")
_VALUE_RULES = {
    "utt2dur": _DURATION,
    "reco2dur": _DURATION,
    "utt2warp": _WARP,
    "spk2warp": _WARP,
    "utt2num_frames": _COUNT,
    "spk2gender": (_matching("^[mf]$"), "m or f"),
    "reco2file_and_channel": (_matching(r"^\S+\s+[AB1]$"), "a file name, then channel A or B"),
}


def check_values(table: IdTable, problems: Problems) -> None:
    """Checks an optional table. A bad value becomes null, so the writer rebuilds or omits the table."""
    usable = ~np.isin(table.lines, list(table.invalid))
    table.report(problems, "invalid-encoding", ~usable, "The line of {id} is not valid UTF-8.")
    if table.name in _VALUE_RULES:
        test, wanted = _VALUE_RULES[table.name]
        valid, message = test(table.values), f"{{id}} has '{{value}}', but Kaldi needs {wanted}."
        table.report(problems, "invalid-table", usable & ~valid, message, expected=wanted)
        usable &= valid
    if table.name == "reco2file_and_channel":
        channel_1 = usable & mask(pc.ends_with(table.values, "1"))
        message = "{id} names channel 1; scoring expects A or B."
        table.report(problems, "invalid-table", channel_1, message, severity=WARNING)
    table.values = only(usable & present(table.values), table.values)
