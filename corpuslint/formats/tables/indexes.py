"""OpenSLR's and FLEURS's lists, which have no header and name their clips without a folder."""

import itertools
import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.errors import UsageError
from corpuslint.formats.fields import AUDIO_FILE, AUDIO_NAMES, TEXT_NAMES, find_name
from corpuslint.formats.paths import files_in, resolved, route_in, sample_of, spread, with_absolute_paths
from corpuslint.formats.reading import SAMPLE_COLUMNS, USUAL_RATE, Input, Parsed
from corpuslint.formats.tables.csv_splitter import Layout
from corpuslint.formats.tables.delimited import Delimited, DelimitedWriter
from corpuslint.formats.tables.table import ColumnRoles, TextTable
from corpuslint.formats.textfile import TextFile
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.edits import Edits, converted_bytes, converted_name
from corpuslint.schema.arrays import Array, as_text, map_distinct, only, present, with_columns
from corpuslint.settings.options import Reading
from corpuslint.storage import files
from corpuslint.text.respelling import spelled

_SAMPLED_LINES, _FOLDERS_TRIED = 50, 20
_OPENSLR_NAME = re.compile(r"(?i)(line_index[\w-]*|utt_spk_text)\.[tc]sv(\.gz)?")
_ID = re.compile(r"[\w.-]+")
_STARTS_WITH_ID = re.compile(r'[ "]*[\w.-]*\d[\w.-]*[ "]*[\t;,]|[^\t]+\t+[^\t]')
_FLEURS = ("id", "file_name", "raw_transcription", "transcription", "letters", "num_samples", "gender")
_FLEURS_ROW = re.compile(r"\d+\t[^\t/]+\.wav\t[^\t]*\t[^\t]*\t[^\t]*\t\d+\t\w*\s*")


def _stated_text(file: TextFile, columns: tuple[str, ...], usual: int, options: Reading) -> int:
    if (stated := options.text_column) is None:
        return usual
    numbers = [str(number) for number in range(1, len(columns) + 1)]
    if not (text := numbers.index(stated) if stated in numbers else find_name(columns, [stated])):
        raise UsageError(f"{file.shown} has no header. Its columns are {', '.join(columns)}.")
    return text


def _below_titles(file: TextFile) -> tuple[int, list[str]]:
    """Returns the number of lines above the first row, and the first rows."""
    head = file.head(_SAMPLED_LINES)
    titles = next((at for at, line in enumerate(head) if _STARTS_WITH_ID.match(line)), 0)
    return titles, [line for line in head[titles:] if line.strip("\t;, ")]


class _Index(Delimited):
    """Its loaders look for each clip in a fixed place, so the copy has the kept clips in that place."""

    order = 162
    has_header = read_by_pandas = quoted_by_default = False
    has_fixed_names = holds_audio = True

    def writer(self, destination: Destination) -> Writer:
        return _Writer(destination)


class OpenSlr(_Index):
    """`id, text` in line_index.tsv, `id, speaker, text` in utt_spk_text.tsv, `line, id, text` with commas."""

    name = "openslr"
    folder_hint = "an OpenSLR corpus (no line_index.tsv)"
    copies_keep_folder = unique_ids = True

    def inputs_in(self, folder: str) -> list[str]:
        return files_in(folder, filter(_OPENSLR_NAME.fullmatch, files.listing(folder)))

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        titles, lines = _below_titles(file)
        delimiter = next((each for each in "\t;," if lines and re.match(f"[^\\t;,]+{each}", lines[0])), "")
        if not delimiter:
            return None
        rows = [
            [cell.strip('" ') for cell in line.rstrip(f"{delimiter} ").split(delimiter)] for line in lines
        ]
        width = max(2, Counter(map(len, rows)).most_common(1)[0][0])
        name, audio = files.name_of(file.path).lower(), 0
        if delimiter != "\t":
            audio = int(
                2 * sum(bool(row[2:] and _ID.fullmatch(row[1]) and "_" in row[1]) for row in rows) > len(rows)
            )
            width = audio + 2
        ids = [row[audio] for row in rows if row[audio:] and _ID.fullmatch(row[audio])]
        if 2 * len(ids) <= len(rows) or re.search(AUDIO_FILE, ids[0]):
            return None
        if find_name(rows[0], ("id", *AUDIO_NAMES, *TEXT_NAMES)) == 0:
            return None
        if not _OPENSLR_NAME.fullmatch(name) and not (width == 2 and _clips_of(ids, file.path, options)):
            return None
        names = [str(number) for number in range(1, width + 1)]
        names[audio] = "id"
        if name.startswith("utt_spk_text") and width > 2:
            names[1] = "speaker"
        others = [at for at in range(audio + 1, width) if names[at].isdigit()]
        usual = max(
            others[::-1], key=lambda at: len({row[at] for row in rows if row[at:] and " " in row[at]})
        )
        names[usual] = "text"
        return Layout(
            tuple(names),
            audio,
            _stated_text(file, tuple(names), usual, options),
            titles,
            delimiter=delimiter,
            quoted=delimiter == "\t" or not audio,
            padded=all(f"{delimiter} " in line for line in lines if delimiter in line),
            has_extensions=False,
            text_runs_on=delimiter != "\t",
        )

    def bare_separator(self, input: Input) -> str:
        return super().bare_separator(input).strip(";,")

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        ids = table.trimmed(table.header.audio)
        if "speaker" in table.header.columns:
            return {"explicit_id": ids}
        found = pc.extract_regex(ids, r"^(?P<speaker>[a-z]+_\d+)_\d+$")
        return {"explicit_id": ids, "speaker": pc.struct_field(found, "speaker")}

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        found = None
        for parsed in batches:
            ids = parsed.rows["audio"]
            if found is None and (sample := sample_of(ids)):
                found = _clips_of(sample, input.path, options) or _Clips("", ".wav", False)
            folder, extension, is_fanned = found or _Clips("", "", False)
            names = pc.binary_join_element_wise(ids, extension, "")
            if is_fanned:
                names = pc.binary_join_element_wise(pc.utf8_slice_codeunits(ids, 0, 2), names, "/")
            input.root = files.resolved_folder(
                os.path.join(options.audio_root or os.path.dirname(input.path), folder)
            )
            audio, relative = resolved(names, input.root)
            yield parsed._replace(rows=with_columns(parsed.rows, {"audio": audio, "relative": relative}))


class _Clips(NamedTuple):
    folder: str
    extension: str
    is_fanned: bool  # each lies in a folder that is named after the first two characters of its id


def _clips_of(ids: list[str], index: str, options: Reading) -> _Clips | None:
    """Finds how the clips are stored, by a few of them."""
    top = options.audio_root or os.path.dirname(index)
    inner = (name for name in files.listing(top) if "." not in name)
    for folder in dict.fromkeys(["", "wavs", "data", *itertools.islice(inner, _FOLDERS_TRIED)]):
        for extension, is_fanned in itertools.product((".wav", ".flac"), (False, True)):
            names = (os.path.join(top, folder, id[: 2 * is_fanned], id + extension) for id in spread(ids, 5))
            if any(map(files.is_file, names)):
                return _Clips(folder, extension, is_fanned)
    return None


class Fleurs(_Index):
    name = "fleurs"
    columns = SAMPLE_COLUMNS

    def layout(self, file: TextFile, options: Reading) -> Layout | None:
        titles, lines = _below_titles(file)
        if 2 * sum(bool(_FLEURS_ROW.fullmatch(line)) for line in lines) <= len(lines):
            return None
        text = _stated_text(file, _FLEURS, _FLEURS.index("transcription"), options)
        return Layout(_FLEURS, 1, text, titles, delimiter="\t", quoted=False, min_width=len(_FLEURS) - 1)

    def fields(self, table: TextTable, input: Input) -> dict[str, Any]:
        samples = table.numbers(("num_samples",))
        return {"stated_samples": samples, "declared_duration": samples / USUAL_RATE}

    def located(self, batches: Iterator[Parsed], input: Input, options: Reading) -> Iterator[Parsed]:
        split = files.name_of(input.path).partition(".")[0]
        folder = os.path.join(os.path.dirname(input.path), "audio", split)
        if not options.audio_root and files.is_file(f"{folder}.tar.gz") and not files.is_folder(folder):
            input.notes.append(
                f"{input.given}: its clips are still packed. Unpack audio/{split}.tar.gz there."
            )
        return with_absolute_paths(batches, input, options, (f"audio/{split}", split, "audio", ""))

    def writer(self, destination: Destination) -> Writer:
        return _FleursWriter(destination)


class _Writer(DelimitedWriter):
    def __init__(self, destination: Destination) -> None:
        super().__init__(destination, destination.input.columns)
        self._sources: dict[str, str] = {}

    def folder(self) -> Path:
        inside = route_in(os.path.dirname(self.input.path), self.input.root)
        return self.destination.staged.parent.joinpath(*inside or ())

    def audio_paths(self, rows: pa.Table) -> Array:
        return rows["id"]

    def render(self, rows: pa.Table) -> Any:
        return super().render(rows), pc.coalesce(Edits.of(rows).replaced_audio, rows["audio"]), rows["audio"]

    def append(self, rendered: Any) -> None:
        lines, originals, sources = rendered
        super().append(lines)
        self._sources |= zip(originals.to_pylist(), sources.to_pylist(), strict=True)

    def close(self) -> Written:
        folder, placed = self.folder(), {}
        for original, source in self._sources.items():
            if (route := route_in(self.input.root, original)) and files.is_file(source):
                name = "/".join(route)
                name = name if source == original else converted_name(name, self.destination.reads_flac)
                if source == original or name.endswith(".wav"):
                    placed[str(folder / name)] = source
                elif not self.destination.receipts.is_taken(target := folder / name):
                    target.parent.mkdir(parents=True, exist_ok=True)
                    target.write_bytes(converted_bytes(source, name))
        self.destination.place(placed)
        return Written()

    @classmethod
    def close_together(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        """Lists from one folder may share clips, but those from two must not take each other's places."""
        taken: dict[tuple[Path, str], str] = {}
        for writer in copies:
            folder = writer.folder()
            for path in writer._sources:
                if taken.setdefault((folder, name := os.path.basename(path)), path) != path:
                    raise UsageError(
                        f"Two copies would both have a {name}. Check the inputs in separate runs."
                    )
        return copies


class _FleursWriter(_Writer):
    def folder(self) -> Path:
        staged = self.destination.staged
        return staged.parent / "audio" / staged.name.partition(".")[0]

    def cells(self, rows: pa.Table) -> list[Array]:
        cells, edits = dict(zip(_FLEURS, super().cells(rows), strict=True)), Edits.of(rows)
        measured = only(edits.is_restated | present(edits.audio), as_text(rows["measured_samples"]))
        cells["num_samples"] = pc.coalesce(measured, cells["num_samples"])
        if _FLEURS[self.input.dialect_as(ColumnRoles).text] == "transcription":
            cells["letters"] = pc.coalesce(map_distinct(edits.text, spelled), cells["letters"])
        return list(cells.values())
