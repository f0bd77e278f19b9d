"""A copy that `datasets` loads. It refuses any name that leaves the folder, so each clip is put inside."""

import glob
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple, Self

import pyarrow as pa
import pyarrow.json
import xxhash

from corpuslint.formats.fields import AUDIO_FILE
from corpuslint.formats.huggingface.cards import DEFAULT_CONFIG, README, Card
from corpuslint.formats.huggingface.folder_metadata import Metadata, make_agree
from corpuslint.formats.huggingface.folder_splits import SplitsBelow, why_skipped
from corpuslint.formats.huggingface.layout import (
    PARQUET,
    SPLIT_FILE,
    SPLIT_FOLDER,
    is_metadata,
    loads_as_training,
    split_named_by,
)
from corpuslint.formats.paths import relative_to
from corpuslint.formats.reading import TRAIN
from corpuslint.formats.roles import with_role
from corpuslint.formats.textfile import MAX_RECORD_BYTES
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.exporter import SPLIT
from corpuslint.schema.arrays import flat, taken
from corpuslint.schema.urls import is_url, without_query
from corpuslint.storage import files

_CONFIGS = re.compile(rb"^configs:.*\n(?:[- \r].*\n|\n)*+", re.MULTILINE)


class _Seen(NamedTuple):
    """How `datasets` takes some rows, and what they are."""

    folder: str | None  # the split that their folder's name gives
    is_for_training: bool
    place: str  # the folder of the metadata that it reads for them, from that of the copy
    part: str


class _Part(NamedTuple):
    sources: dict[str, str]  # by name: the path of the file
    by_folder: dict[str, Any]  # the encoded rows of each metadata file
    seen: frozenset[_Seen] = frozenset()


class FolderWriter(Writer):
    def __init__(self, destination: Destination, metadata: Metadata, columns: tuple[str, ...]) -> None:
        """`columns` name files, and the first is the audio."""
        super().__init__(destination)
        self._metadata, self._columns = metadata, columns
        self._is_folder = is_metadata(self.input.path)
        self._holds_audio = self._is_folder and destination.options.outcome.output_paths != "absolute"
        own = SPLIT_FOLDER.match(self.input.name.partition("/")[2] if self.input.folder else self.input.name)
        self._is_a_split, self._own_split = bool(own), own and own["split"]
        self._has_splits_below = not own and self.input.dialect_as(SplitsBelow).has_splits_below
        self._seen: set[_Seen] = set()
        self._root = self.input.root.rstrip("/") + "/"
        self._rows = 0
        self._sources: dict[str, str] = {}
        staged = destination.staged
        staged.parent.mkdir(parents=True, exist_ok=True)
        staged.touch()
        # The first copy in a folder keeps its names.
        self._keeps_names = not any(
            is_metadata(each.name) and each != staged for each in staged.parent.iterdir()
        )

    def render(self, rows: pa.Table) -> tuple[int, _Part]:
        by_column = {self._columns[0]: flat(rows["audio"])}
        for column in self._columns[1:]:
            written = self._metadata.other_files(rows, column)
            by_column[column] = pa.array([each and self._resolved(each) for each in written], pa.string())
        if not self._holds_audio:
            names = {column: self.styled_like_audio(paths, rows) for column, paths in by_column.items()}
            return len(rows), _Part({}, {"": self._metadata.encoded(rows, names)})

        sources, parts = dict[str, str](), rows[SPLIT].to_pylist()
        listed, replaced = {}, Edits.of(rows).replaced_audio.to_pylist()
        for column, paths in by_column.items():
            origins = replaced if column == self._columns[0] else [None] * len(rows)
            each_row = zip(paths.to_pylist(), origins, parts, strict=True)
            listed[column] = [path and self._name(path, origin, part) for path, origin, part in each_row]
            sources |= {
                name: path for name, path in zip(listed[column], paths.to_pylist(), strict=True) if name
            }
        by_folder = {"": self._encoded(rows, listed)}
        for folder, positions in self._split_folders(listed).items():
            inner = {
                column: [names[at] and names[at].removeprefix(folder) for at in positions]
                for column, names in listed.items()
            }
            by_folder[folder] = self._encoded(taken(rows, positions), inner)
        return len(rows), _Part(sources, by_folder, self._as_seen(rows, listed[self._columns[0]], parts))

    def _as_seen(self, rows: pa.Table, names: list[str | None], parts: list[str]) -> frozenset[_Seen]:
        folders = (
            self._own_split or ((found := SPLIT_FOLDER.match(name or "")) and found["split"])
            for name in names
        )
        trains = with_role(self.input, rows["split"], TRAIN if self.input.role or self.input.splits else None)
        return frozenset(map(_Seen, folders, trains.tolist(), map(self._place_of, names), parts))

    def _resolved(self, name: str) -> str:
        path = os.path.join(self._root, name)
        return files.resolved_folder(path) if is_url(self._root) else os.path.normpath(path)

    def _encoded(self, rows: pa.Table, names: dict[str, list[str | None]]) -> Any:
        return self._metadata.encoded(rows, {key: pa.array(each, pa.string()) for key, each in names.items()})

    def _name(self, path: str, origin: str | None, part: str) -> str:
        """Keeps the name that a file had where that will do. Any other is made from its path."""
        inside = (origin or path).removeprefix(self._root)
        folder, _, base = (
            inside.rpartition("/") if inside[0] != "/" and not is_url(inside) else ("linked", "", "")
        )
        split = SPLIT_FOLDER.match(f"{folder}/")
        if split and (self._is_a_split or SPLIT_FOLDER.match(inside, split.end())):
            # It would be a second split, without metadata.
            folder, base = "linked" if self._is_a_split else split[0], ""
        elif self._has_splits_below and not split:  # `datasets` skips what lies beside the splits
            folder, base = part, ""
        reads_as_split = not self._is_a_split and not split and SPLIT_FILE.match(base)
        if base and self._keeps_names and not (origin or reads_as_split or is_metadata(base)):
            return inside
        return os.path.join(
            folder, xxhash.xxh3_64_hexdigest(path.encode()) + os.path.splitext(without_query(path))[1][:16]
        )

    def _place_of(self, name: str | None) -> str:
        """`datasets` takes `train/` for a split, and reads only the metadata inside it."""
        if self._is_a_split or not name:
            return ""
        if split := SPLIT_FOLDER.match(name):
            return split[0]
        return name.partition("/")[0] + "/" if self._has_splits_below else ""

    def _split_folders(self, names: dict[str, list[str | None]]) -> dict[str, list[int]]:
        found = defaultdict(list)
        for position, name in enumerate(names[self._columns[0]]):
            if place := self._place_of(name):
                found[place].append(position)
        return found

    def _place_files(self) -> None:
        top, linked = self.destination.staged.parent, {}
        for name, path in self._sources.items():
            # Nothing has looked at a further column, which could bring any file of the machine into a copy.
            is_ours = path.startswith(self._root) or (not is_url(path) and re.search(AUDIO_FILE, path))
            is_wanted = is_url(path) or not self.destination.options.outcome.link
            if not (is_ours and is_wanted and files.is_file(path)):
                linked[name] = path
        self.destination.place(
            {f"{top}/{name}": path for name, path in self._sources.items() if name not in linked}
        )
        paths = pa.array(linked.values(), pa.string())
        routes = relative_to(paths, self.destination.final_folder, self.input.root).to_pylist()
        for name, route in zip(linked, routes, strict=True):
            up = "../" * name.count("/") if route[0] != "/" and not is_url(route) else ""
            if not self.destination.receipts.is_taken(top / name):  # another input has the clip
                os.symlink(up + route, f"{top}/{name}")

    def append(self, rendered: tuple[int, _Part]) -> None:
        count, part = rendered
        self._rows += count
        top = self.destination.staged.parent
        self._sources |= part.sources
        self._seen |= part.seen
        for folder in {name.rpartition("/")[0] for name in part.sources}:
            (top / folder).mkdir(parents=True, exist_ok=True)
        for folder, encoded in part.by_folder.items():
            self._metadata.append(top / folder / self.destination.staged.name, encoded)

    def close(self) -> Written:
        if not self._rows:
            if self._is_folder and "/" in self.input.name:  # an empty split makes all the others fail
                self.destination.staged.unlink()
                return Written(False, ("no row is left, so this split has no clean copy.",))
            self._metadata.append(self.destination.staged, None)
        self._place_files()
        written = self._metadata.close()
        if not self._is_folder:
            return written
        if not self._holds_audio:
            return written._replace(notes=("datasets refuses the absolute names of its copy.",), loads=False)
        if self.destination.staged.suffix == ".gz":
            return written._replace(notes=("datasets reads no gzipped metadata. Unpack it.",), loads=False)
        return written._replace(for_training=os.path.dirname(self.input.name) + "/")

    @classmethod
    def close_together(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        datasets = defaultdict(list)
        for writer, copy in copies.items():
            if copy.usable and copy.for_training and (writer.input.folder or writer._has_splits()):
                datasets[writer._dataset()].append(writer)
        for writers in (each for each in datasets.values() if any(map(cls._has_splits, each))):
            has_configs = writers[0]._copy_configs()
            paths = cls._name_splits(writers)
            inside = [
                each
                for each, copy in copies.items()
                if copy.usable and each.destination.staged.is_relative_to(writers[0]._dataset())
            ]
            is_whole = (
                not has_configs and len(inside) == len(writers) and all(each._fits() for each in writers)
            )
            for writer in writers:
                copies[writer] = writer._as_loaded(copies[writer], is_whole)
            try:
                if len(paths) < 2 or not make_agree(paths):
                    continue
                note = "the copy's metadata is Parquet, as datasets needs the same types in all splits."
            except (pa.ArrowException, OverflowError) as error:
                note = f"datasets cannot load the copy, as a column mixes types ({error})."
                copies[writers[0]] = copies[writers[0]]._replace(loads=False)
            copies[writers[0]] = copies[writers[0]].noting(note)
            for writer in writers:
                if not writer.destination.staged.exists():
                    name = os.path.join(os.path.dirname(writer.input.name), PARQUET)
                    copies[writer] = copies[writer]._replace(name=name)
        return copies

    def _has_splits(self) -> bool:
        return any(each.folder or each.place for each in self._seen)

    @classmethod
    def _name_splits(cls, writers: list[Self]) -> list[Path]:
        """Returns the metadata files of the splits. If `datasets` would skip one, a card names all."""
        top, splits = writers[0]._dataset(), dict[Path, str]()
        for writer in writers:
            staged = writer.destination.staged
            for seen in sorted(writer._seen, key=lambda each: (each.is_for_training, each.part)):
                split = TRAIN if seen.is_for_training else split_named_by(f"{seen.part}/") or seen.part
                splits[staged.parent / seen.place / staged.name] = split
        if any(why_skipped(str(top), str(path.relative_to(top)), [TRAIN]) for path in splits):
            patterns = defaultdict(list)
            for path, split in sorted(splits.items()):
                patterns[split].append(f"{glob.escape(str(path.parent.relative_to(top)))}/**")
            data_files = [{"split": split, "path": each} for split, each in patterns.items()]
            card = Card({"configs": [{"config_name": DEFAULT_CONFIG, "data_files": data_files}]}, "")
            (top / README).write_bytes(card.encoded())
        return sorted(splits)

    def _fits(self) -> bool:
        """`datasets` goes by folders alone. Once there is one of a split, it skips the clips outside."""
        return all(each.is_for_training == loads_as_training(each.folder or "") for each in self._seen)

    def _as_loaded(self, copy: Written, is_whole: bool) -> Written:
        """Says how a copy with a split's folder loads. If `is_whole`, the dataset's own folder does."""
        if is_whole:
            return copy._replace(for_training=self._name_of(self._dataset()), has_splits_apart=True)
        has_split_words = any(SPLIT_FOLDER.match(name) or SPLIT_FILE.match(name) for name in self._sources)
        if not (has_split_words and any(each.is_for_training for each in self._seen)):
            return copy
        note = "datasets goes by the names of folders, and would misread its splits. Pass --to huggingface."
        return copy.noting(note)._replace(loads=False)

    def _name_of(self, folder: Path) -> str:
        """Returns a staged folder above the copy, as `Written` names it."""
        steps = len(self.destination.staged.relative_to(folder).parts)
        return "/".join(self.input.name.split("/")[:-steps]) + "/"

    def _copy_configs(self) -> bool:
        """Copies only the configs of a README, as its sizes would be wrong. Says if there are several."""
        card = os.path.join(self.input.folder, README)
        if self.input.folder and files.is_file(card):
            header = files.read_range(card, 0, MAX_RECORD_BYTES).partition(b"\n---")[0]
            if configs := _CONFIGS.search(header + b"\n"):
                (self._dataset() / README).write_bytes(b"---\n" + configs[0] + b"---\n")
                return configs[0].count(b"config_name") > 1
        return False

    def _dataset(self) -> Path:
        """Returns the staged folder that holds this copy's splits."""
        staged, input = self.destination.staged, self.input
        if input.folder and Path(input.path).is_relative_to(input.folder):
            return staged.parents[len(Path(input.path).relative_to(input.folder).parts) - 1]
        return staged.parents[self._is_a_split]
