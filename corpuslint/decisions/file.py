"""The file of decisions, as corpuslint writes it and as people and spreadsheets leave it."""

import bisect
import codecs
import contextlib
import csv
import io
import math
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TextIO

import msgspec

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.formats.fields import plain_name
from corpuslint.formats.textfile import TextFile
from corpuslint.schema.decisions import ACTIONS, EDIT, EVERY_WARNING, KEEP
from corpuslint.text.characters import restored
from corpuslint.text.spreadsheets import guarded, unguarded

COLUMNS = ("id", "action", "transcript", "rule", "note", "manifest", "start", "end", "channel", "seen")
MAX_BYTES = 256 << 20
MAX_CELL = 30_000  # characters; a spreadsheet holds 32,767
_DELIMITERS = ",;\t|"
_HEADER_SEARCH_LINES = 50
_WARNINGS = "warnings:"
_CONFLICT = re.compile(r"<{7} |={7}$|>{7} ")

Cells = dict[str, str]  # by column, without the empty ones


class Decision(NamedTuple):
    id: str
    action: str
    transcript: str  # only that of an edit
    rules: tuple[str, ...]
    note: str
    manifest: str
    start: float | None
    end: float | None
    channel: float | None
    seen: str

    def stamps(self) -> dict[str, str]:
        return dict(part.partition(":")[::2] for part in self.seen.split())

    def accepts(self) -> tuple[str, ...]:
        """Returns the rules whose warnings it accepts: those it names, else those seen, else all."""
        if self.action != KEEP or self.rules:
            return self.rules if self.action == KEEP else ()
        _, is_noted, names = self.seen.partition(_WARNINGS)
        return tuple(filter(None, names.partition(" ")[0].split("+"))) if is_noted else (EVERY_WARNING,)


def with_warnings(cells: Cells, rules: Iterable[str]) -> Cells:
    """Notes the warnings that were seen, so that a `keep` accepts no others."""
    return cells | {"seen": f"{cells['seen']} {_WARNINGS}{'+'.join(sorted(set(rules)))}"}


class Entry(msgspec.Struct, frozen=True, gc=False):  # each decision renumbers them all
    """An entry is one record. It has no decision while its action is blank."""

    line: int
    cells: Cells
    decision: Decision | None
    text: str = ""  # of the record, or of its first line if that was read


class Sheet(NamedTuple):
    columns: Sequence[str] = COLUMNS
    entries: Sequence[Entry] = ()
    title: Sequence[str] = ()  # the lines above the header
    is_ours: bool = False  # each entry's text is known to be what `rewritten` would make of it

    def entry_at(self, line: int) -> Entry:
        return self.entries[bisect.bisect_left(self.entries, line, key=lambda entry: entry.line)]


class _Fault(ValueError):
    pass


def read_sheet(path: str, encoding: str | None = None) -> Sheet:
    """Reads a decisions file. A bad line is an error: skipping it might train on a row that it drops."""
    try:
        size = os.path.getsize(path)
    except OSError as error:
        raise UsageError(f"Cannot read the decisions in {path}: {error.strerror}.") from None
    if size > MAX_BYTES:
        raise UsageError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a file of decisions.")
    if path == os.devnull:
        return Sheet()
    file = TextFile(path, path, encoding, kind="file of decisions")
    lines, is_guessed = list[str](), file.is_legacy and not encoding
    for block in file.blocks():
        # Joined files have a mark each.
        lines += (line.removeprefix("\N{BYTE ORDER MARK}") for line in block.texts.to_pylist())
        is_guessed |= bool(block.invalid)
    for number, line in enumerate(lines, 1):
        if _CONFLICT.match(line):
            raise UsageError(
                f"{path}:{number}: a merge conflict is unresolved. Keep the lines of both sides."
            )
    if not any(map(str.strip, lines)):
        return Sheet()
    sheet = _parsed(path, lines, _header(path, lines))
    for entry in sheet.entries if is_guessed else ():
        text = entry.decision.transcript if entry.decision else ""
        if not text.isascii() or "\\x" in text:
            raise UsageError(
                f"{path}:{entry.line}: the file is not UTF-8, so this transcript might be misread. Save it as"
                " CSV UTF-8."
            )
    return sheet


def _delimiter_if_header(line: str) -> str | None:
    if "action" in (line := line.lower()):
        for delimiter in _DELIMITERS:
            if {"id", "action"} <= set(_rough_cells(line, delimiter)):
                return delimiter
    return None


def _rough_cells(line: str, delimiter: str) -> list[str]:
    return [cell.strip() for cell in line.replace('"', "").split(delimiter)]


def _looks_decided(text: str, names: list[str]) -> bool:
    place = names.index("action")
    splits = (_rough_cells(text.lower(), delimiter) for delimiter in _DELIMITERS if delimiter in text)
    return any(len(cells) > place and cells[place] in ACTIONS for cells in splits)


def _header(path: str, lines: list[str]) -> int:
    for index, line in enumerate(lines[:_HEADER_SEARCH_LINES]):
        if delimiter := _delimiter_if_header(line):
            for number, above in enumerate(lines[:index], 1):
                if _looks_decided(above, _rough_cells(line.lower(), delimiter)):
                    raise UsageError(
                        f"{path}:{number}: a decision stands above the header. Move the header up."
                    )
            return index
    raise UsageError(f"{path} is no file of decisions: it needs a header with the columns id and action.")


def _has_action(line: str, delimiter: str, place: int) -> bool:
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return len(cells) > place and cells[place].strip().lower() in ACTIONS


def _records(path: str, lines: list[str], start: int) -> Iterator[tuple[int, str, bool, list[str]]]:
    """Yields line, delimiter, whether it is a header, and cells. Each header sets its own delimiter."""
    line, rest = start + 1, (text + "\n" for text in lines[start:])
    names, delimiter = list[str](), ""
    try:
        while line <= len(lines):
            found = _delimiter_if_header(lines[line - 1])
            if found and names and _has_action(lines[line - 1], delimiter, names.index("action")):
                found = None  # a text that speaks of these columns
            if found:
                first, delimiter, names = line, found, _rough_cells(lines[line - 1].lower(), found)
                reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True, strict=True)
            yield line, delimiter, bool(found), next(reader)
            line = first + reader.line_num
    except csv.Error as error:
        raise UsageError(
            f"{path}:{line}: this is not valid CSV ({error}). Put a cell that starts with a quote in quotes,"
            " and double its own."
        ) from None


def _names(header: list[str]) -> list[str]:
    names = [plain_name(cell) if plain_name(cell) in COLUMNS else cell.strip() for cell in header]
    if twice := next((name for name in COLUMNS if names.count(name) > 1), None):
        raise _Fault(f"two columns are called '{twice}'. Rename one.")
    if not {"id", "action"} <= set(names):
        raise _Fault("the header has id or action inside the quotes of another cell.")
    return [name if name and name not in names[:at] else f"column {at + 1}" for at, name in enumerate(names)]


def _parsed(path: str, lines: list[str], start: int) -> Sheet:
    names, columns, entries = list[str](), dict[str, None](), list[Entry]()
    for line, delimiter, is_header, record in _records(path, lines, start):
        try:
            if is_header:
                names = _names(record)
                columns |= dict.fromkeys(names)
            elif 0 < len(record) < len(names) and _looks_decided(record[0], names):
                raise _Fault(f"its cells are not parted by '{delimiter}', as those of its header are.")
            elif any(cell.strip() for cell in record[len(names) :]):
                raise _Fault(f"it has more cells than the header. Put a text with '{delimiter}' in quotes.")
            elif cells := {name: unguarded(c) for name, c in zip(names, record, strict=False) if c.strip()}:
                entries.append(Entry(line, cells, decision_in(cells), lines[line - 1]))
        except _Fault as fault:
            raise UsageError(f"{path}:{line}: {fault}") from None
    return Sheet(list(columns), entries, lines[:start])


def _number(cells: Cells, name: str) -> float | None:
    try:
        number = float(cells[name].replace(",", ".")) if name in cells else None
    except ValueError:
        number = math.nan
    if number is not None and not math.isfinite(number):
        raise _Fault(f"{name} must be a number, not '{cells[name][:40]}'.")
    return number


def decision_in(cells: Cells) -> Decision | None:
    if not (action := cells.get("action", "").strip().lower()):
        return None
    if action not in ACTIONS:
        raise _Fault(
            f"the action must be keep, drop or edit, not '{action[:40]}'.{did_you_mean(action[:40], ACTIONS)}"
        )
    if action == EDIT and "transcript" not in cells:
        raise _Fault("an edit needs the new text in the column transcript.")
    return Decision(
        cells.get("id", ""),
        action,
        one_line(restored(cells["transcript"])) if action == EDIT else "",
        tuple(re.findall(r"[^\s,;]+", cells.get("rule", "").lower())),
        cells.get("note", "").strip(),
        cells.get("manifest", "").strip(),
        _number(cells, "start"),
        _number(cells, "end"),
        _number(cells, "channel"),
        cells.get("seen", "").strip().lower(),
    )


def one_line(text: str) -> str:
    """Joins a text into one line, since many manifests cannot hold a line break or a tab."""
    return " ".join(filter(None, map(str.strip, re.split(r"[\t\r\n]+", text))))


def _guarded_row(columns: Sequence[str], cells: Cells) -> list[str]:
    return [guarded(cells.get(name, "")) for name in columns]


def _as_csv(row: Sequence[str]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\r\n").writerow(row)  # so that Python 3.11 quotes a lone CR too
    return text.getvalue()[:-2]


def write_records(file: TextIO, columns: Sequence[str], records: Iterable[Cells]) -> None:
    """Writes CSV. The caller puts a byte order mark first, or Excel assumes a legacy encoding."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows(_guarded_row(columns, cells) for cells in records)


class Rewritten(NamedTuple):
    data: bytes
    sheet: Sheet  # as reading `data` would give it
    moves: dict[int, int]  # from the old line to the new, for each entry that says the same as before


def rewritten(path: str, sheet: Sheet) -> Rewritten:
    """Writes a sheet whose new entries have no line yet. Only a record whose text changes is parsed again."""
    used = (name for entry in sheet.entries if not entry.line for name in entry.cells)
    columns = list(dict.fromkeys([*sheet.columns, *COLUMNS, *used]))  # a restored line may have more
    names = _as_csv(columns).split("\n")
    is_same_form = sheet.is_ours and columns == sheet.columns
    fresh = {
        place: text
        for place, entry in enumerate(sheet.entries)
        if not (is_same_form and entry.line)
        and (text := _as_csv(_guarded_row(columns, entry.cells))) != entry.text
    }
    parsed = iter(_parsed(path, "\n".join([*names, *fresh.values()]).split("\n"), 0).entries)
    line, entries, moves = len(sheet.title) + len(names) + 1, [], {}
    for place, entry in enumerate(sheet.entries):
        if place in fresh:
            entry, text = next(parsed), fresh[place]
        else:
            moves[entry.line], text = line, entry.text
        entries.append(Entry(line, entry.cells, entry.decision, text))
        line += 1 + text.count("\n")
    data = (
        codecs.BOM_UTF8 + "\n".join([*sheet.title, *names, *(entry.text for entry in entries), ""]).encode()
    )
    if len(data) > MAX_BYTES:
        raise UsageError(f"{path} would grow past {MAX_BYTES >> 20} MiB, the limit for a file of decisions.")
    return Rewritten(data, Sheet(columns, entries, sheet.title, is_ours=True), moves)


@contextlib.contextmanager
def staged_beside(path: Path, data: bytes) -> Iterator[Path]:
    """Gives a file on the disk that can take the place of `path`, which is thus whole at every moment."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}-") as scratch:
        with open(staged := Path(scratch, path.name), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            staged.chmod(path.stat().st_mode)
        yield staged
