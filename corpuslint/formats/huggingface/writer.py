"""The clean copy of a dataset: its shards without the dropped rows, and cards that are true of those."""

import contextlib
import copy
import glob
import io
import os
import re
import threading
from collections import defaultdict
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.errors import UsageError
from corpuslint.formats.huggingface.cards import (
    DICT,
    INFO,
    OLD_INFOS,
    README,
    STATE,
    config_name,
    infos_in,
    listed,
    splits_in,
)
from corpuslint.formats.huggingface.columns import (
    AUDIO_BYTES,
    AUDIO_SIZE,
    Chosen,
    ShardCells,
    ShardColumns,
    ShardCounts,
    fitted,
    kinds_in,
    without_views,
)
from corpuslint.formats.huggingface.discovery import DatasetPart
from corpuslint.formats.huggingface.layout import DatasetLayout, Split, patterns_in
from corpuslint.formats.huggingface.shards import ArrowShard, Shard, count_rows, open_shard, with_values
from corpuslint.formats.paths import route_in
from corpuslint.formats.patterns import common_start, routes_matching
from corpuslint.formats.reading import TRAIN, Input
from corpuslint.formats.roles import partition_in, role_of, roles_in
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.tables.table import changed_cells
from corpuslint.formats.writers.base import Destination, Written
from corpuslint.formats.writers.edits import Edits
from corpuslint.formats.writers.shards import SHARD, NewShard, ShardRewriter
from corpuslint.schema.arrays import Array, Mask, flat, integers, is_blank, mask, only, present
from corpuslint.storage import files
from corpuslint.storage.cells import RATE, SAMPLES, Column, scale_of, values_of

_OMNILINGUAL_FOLDERS = re.compile(r"((?:[^/]+/)*)(?:(?:corpus|split|language)=[^/]+/){3}")

# The columns of a table of changes, which has a row for each kept one, and null where nothing changes.
# Any further column has the name of one of `Chosen.others`.
LINE, PATH, TEXT, CLIP = ".line", ".path", ".text", ".clip"  # the last is a WAV file that goes into the cell


class Copied(NamedTuple):
    target: Path
    place: Path  # where it can be read now
    rows: int
    is_untouched: bool


Splits = dict[str, list[Copied]]


class DatasetWriter(ShardRewriter):
    """The inputs of one folder are written together, as they share its cards and its series of shards."""

    _holding_a_large_group = threading.Lock()  # only one shard at a time may

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._changes: dict[int, pa.Table] = {}

    def render(self, rows: pa.Table) -> pa.Table:
        shards, written = ShardCells.of(rows)
        embedded = present(rows["member"])
        clips = only(embedded, Edits.of(rows).audio)
        # A name that ends in .mp3 would mislead a loader about a cell that now holds WAV.
        renamed = only(present(clips), pc.replace_substring_regex(written, r"\.[0-9A-Za-z]{1,5}$", ".wav"))
        paths = renamed if embedded.all() else pc.if_else(embedded, renamed, self.audio_paths(rows))
        changes = changed_cells(rows, self.input.columns, 1)
        if AUDIO_SIZE in self.input.columns:
            is_measured = Edits.of(rows).is_restated | present(clips)
            changes[self.input.columns.index(AUDIO_SIZE)] = only(is_measured, rows["measured_samples"])
        return pa.table(
            {
                SHARD: shards,
                LINE: rows["line"],
                PATH: only(mask(pc.not_equal(paths, written)), paths),
                CLIP: clips,
            }
            | {TEXT if index == 1 else self.input.columns[index]: each for index, each in changes.items()}
        )

    def rewrite(self, kept: dict[int, pa.Table]) -> Written:
        self._changes = kept
        return Written()

    @classmethod
    def close_together(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        by_folder = defaultdict(list)
        for writer in copies:
            by_folder[writer.destination.top, writer.input.folder].append(writer)
        for writers in by_folder.values():
            copied = cls._write_folder(writers)
            is_dataset = bool(writers[0].input.folder) and any(
                writer.input.dialect_as(DatasetPart).is_dataset for writer in writers
            )
            if is_dataset and any(copied.values()):
                _copy_cards(writers[0].destination, copied)
            loads_whole = is_dataset and all(_loads_in_its_role(writer.input) for writer in writers)
            for writer in (each for each in writers if each._changes):
                whole = Written(name=writer.destination.top_name, has_splits_apart=True)
                if is_dataset and (root := _omnilingual_root(writer.input)) is not None:
                    copies[writer] = whole._replace(for_training=os.path.join(whole.name, root))
                else:
                    copies[writer] = whole if loads_whole else writer._by_itself(copied, is_dataset)
        return copies

    @classmethod
    def _write_folder(cls, writers: list[Self]) -> dict[str, Copied | None]:
        """Returns what has become of each shard that was read."""
        whole = [path for writer in writers for path in writer.input.files]
        kept = [writer.input.files[number] for writer in writers for number in writer._changes]
        new_paths = dict(zip(kept, renumbered(kept, whole) if writers[0].input.folder else kept, strict=True))
        shards, rows = {}, {}
        for writer in writers:
            counts = writer.input.dialect_as(ShardCounts).counts
            for number, changes in writer._changes.items():
                path = writer.input.files[number]
                shards[path] = writer._shard(path, counts[number], changes, new_paths[path])
                rows[path] = len(changes)
        writers[0].write(list(shards.values()))
        place_of = writers[0].destination.receipts.place_of
        return dict.fromkeys(whole) | {
            path: Copied(shard.target, place_of(shard.target), rows[path], bool(shard.same_as))
            for path, shard in shards.items()
        }

    def _shard(self, path: str, rows_before: int | None, changes: pa.Table, new_path: str) -> NewShard:
        """`rows_before` is None if the shard is damaged."""
        target, write = self.destination.beside(new_path), partial(self._write_shard, path, changes)
        if len(changes) == rows_before and all(map(is_blank, changes.drop_columns([SHARD, LINE]).columns)):
            return NewShard(target, write, same_as=path)
        left = files.size_of(path) * len(changes) / (rows_before or len(changes))
        size = left + sum(map(os.path.getsize, changes[CLIP].drop_null().to_pylist()))
        return NewShard(target, write, size, recipe=self.recipe(changes))

    def _write_shard(self, path: str, changes: pa.Table, target: Path) -> None:
        chosen = self.input.dialect_as(ShardColumns).chosen
        assert chosen
        try:
            shard = open_shard(path)
            with contextlib.nullcontext() if shard.has_small_groups() else self._holding_a_large_group:
                _rewrite(shard, chosen, changes, target)
        except ValueError as error:
            raise UsageError(
                f"{self.input.shown(path)} is damaged where no rule looked, so it cannot be copied:"
                f" {error}. Fetch it again, or pass --no-clean."
            ) from None

    def _by_itself(self, copied: dict[str, Copied | None], is_dataset: bool) -> Written:
        """Names this input's copy, where the whole folder would give the loader other rows too."""
        everything = {path: self.destination.name_of(each.target) for path, each in copied.items() if each}
        names = [everything[self.input.files[number]] for number in self._changes]
        path = _only(names, list(everything.values()), is_dataset)
        name = self.destination.top_name if is_dataset else pattern_of(names)
        notes = () if path else ("no folder or pattern has just the shards of its copy.",)
        return Written(name=name, for_training=path, loads=bool(path), notes=notes)


def _omnilingual_root(input: Input) -> str | None:
    """Returns the folder that Omnilingual ASR is given. Its loader picks the rows by the folders below."""
    route = "/".join(route_in(input.folder, os.path.dirname(input.files[0])) or ())
    chosen, found = input.dialect_as(ShardColumns).chosen, _OMNILINGUAL_FOLDERS.fullmatch(route + "/")
    if not (found and chosen and chosen.audio.column == (AUDIO_BYTES,)):
        return None
    return found[1] if (partition_in(route) == TRAIN) == (TRAIN in roles_in(input)) else None


def _loads_in_its_role(input: Input) -> bool:
    """Says whether `datasets`, given the whole folder, calls its rows training rows just if they are."""
    part, roles = input.dialect_as(DatasetPart), roles_in(input)
    if part.loaded_as is None:
        return TRAIN not in roles and bool(input.splits) and part.is_dataset
    is_for_training = roles == {TRAIN} or (roles == {None} and not input.splits)
    return is_for_training if role_of(part.loaded_as) == TRAIN else TRAIN not in roles


def _only(names: list[str], everything: list[str], may_be_folder: bool) -> str:
    """Returns what names these shards and no others to `datasets`, which takes a * but no braces."""
    folder = os.path.commonpath(list(map(os.path.dirname, names)))
    if may_be_folder and sum(name.startswith(f"{folder}/") for name in everything) == len(names):
        return folder
    if len(names) == 1:
        return names[0]
    start = common_start(names)
    end = common_start([name[start:][::-1] for name in names])
    pattern = f"{names[0][:start]}*{names[0][len(names[0]) - end :]}"
    return pattern if sorted(routes_matching(pattern, everything)) == sorted(names) else ""


def _rewrite(shard: Shard, chosen: Chosen, changes: pa.Table, target: Path) -> None:
    """Raises ValueError if damage is in the way of a kept row."""
    fit, lines, done = fitted(chosen, shard.schema), integers(changes[LINE]), 0
    assert fit
    kept: Mask = np.zeros(lines[-1], bool)
    kept[lines - 1] = True
    # An Arrow file has one dictionary for all the batches of a column, which a fix may change.
    kinds = (values_of(shard.schema.empty_table(), each).type for each in (fit.text, fit.audio.path) if each)
    must_wait = isinstance(shard, ArrowShard) and any(map(pa.types.is_dictionary, kinds))
    waiting: list[pa.RecordBatch] = []
    with shard.writer(target) as writer:
        write = waiting.append if must_wait else writer.write_batch
        for piece in shard.pieces(kept, fit.audio.content):
            write(_edited(piece, changes.slice(done, len(piece)), fit))
            done += len(piece)
        if waiting:
            writer.write_table(pa.Table.from_batches(waiting).unify_dictionaries())
    if done < len(changes):
        raise ValueError("it has fewer rows than it had")


def _edited(piece: pa.RecordBatch, changes: pa.Table, chosen: Chosen) -> pa.RecordBatch:
    kinds, columns = kinds_in(piece.schema), {PATH: chosen.audio.path, TEXT: chosen.text} | chosen.others
    new = {
        column: changes[name]
        for name, column in columns.items()
        if column and name in changes.column_names and not is_blank(changes[name])
    }
    if chosen.audio.content and not is_blank(changes[CLIP]):
        new |= _clips(changes[CLIP].to_pylist(), chosen.audio.content, piece)
    values = {
        column: _over(values_of(piece, column), flat(each), kinds[column]) for column, each in new.items()
    }
    return with_values(piece, values) if values else piece


def _over(old: Array, new: Array, kind: pa.DataType) -> Array:
    if pa.types.is_integer(kind):  # whole seconds may be corrected to a fraction
        new = pc.round(new.cast(pa.float64()), round_mode="half_up")
    plain = without_views(kind)
    return pc.if_else(
        present(new), new.cast(plain, safe=False), old.cast(without_views(old.type)).cast(plain)
    )


def _clips(paths: list[str | None], content: Column, piece: pa.RecordBatch) -> dict[Column, Array]:
    """Returns each WAV file in the form of the cell that it replaces."""
    wavs = [None if path is None else Path(path).read_bytes() for path in paths]
    old = values_of(piece, content)
    if isinstance(old, (pa.ListArray, pa.LargeListArray)):
        byte = old.type.value_type.to_pandas_dtype()
        return {content: pa.array([wav and np.frombuffer(wav, byte) for wav in wavs], old.type)}
    if not pa.types.is_struct(old.type):
        return {content: pa.array(wavs, pa.binary())}
    cells = zip(wavs, old, strict=True)
    decoded = (_decoded(wav, cell[SAMPLES].values) if wav else (None, None) for wav, cell in cells)
    samples, rates = zip(*decoded, strict=True)
    return {(*content, SAMPLES): pa.array(samples), (*content, RATE): pa.array(rates, pa.int64())}


def _decoded(wav: bytes, like: pa.Array) -> tuple[np.ndarray, int]:
    import soundfile

    samples, rate = soundfile.read(io.BytesIO(wav))
    silence, full = scale_of(like)
    return samples if full == 1 else np.floor(samples * full) + silence, rate


def _copy_cards(destination: Destination, by_path: dict[str, Copied | None]) -> None:
    """`by_path` has the shards that were read. Those of configs without audio go along as they are."""
    folder, top = destination.input.folder, destination.top
    layout = DatasetLayout(folder)
    cards = copy.deepcopy(layout.cards)
    shards = {route: each for route in layout.shards if (each := by_path.get(os.path.join(folder, route)))}
    for route in {route for split in layout.splits for route in split.files}:
        if (path := os.path.join(folder, route)) not in by_path:
            destination.place({str(top / route): path})
            copy_at = destination.receipts.place_of(top / route)
            shards[route] = Copied(top / route, copy_at, count_rows(str(copy_at)) or 0, is_untouched=True)

    def left_of(split: Split) -> list[Copied]:
        return [shards[route] for route in split.files if route in shards]

    configs: dict[str, Splits] = {}
    for split in layout.splits:
        if split.config:
            configs.setdefault(split.config, {})[split.name or "train"] = left_of(split)
    saved = {
        split.saved_in: split for split in layout.splits if split.saved_in is not None and left_of(split)
    }
    for route, card in cards.items():
        place, name = os.path.split(route)
        if name in (README, OLD_INFOS):
            for config, info in infos_in(name, card).items():
                if config in configs:
                    _correct_sizes(info, configs[config])
            if name == README and configs:
                _correct_configs(card.data, configs, top, [each.target for each in shards.values()])
        elif name == DICT:
            splits = listed(card.data.get("splits"), str)
            card.data["splits"] = [each for each in splits if os.path.join(place, each) in saved]
        elif place not in saved:
            continue
        elif name == STATE:
            _correct_state(card.data, left_of(saved[place]))
        elif name == INFO:
            near = [each for at, each in saved.items() if os.path.dirname(at) == os.path.dirname(place)]
            splits_left = {each.name or "": left_of(each) for each in (*near, saved[place])}
            _correct_sizes(card.data, splits_left, adds=False)
        (top / place).mkdir(parents=True, exist_ok=True)
        original = Path(files.local_copy(os.path.join(folder, route)))
        (top / route).write_bytes(original.read_bytes() if card == layout.cards[route] else card.encoded())


def _correct_sizes(info: dict[str, Any], splits: Splits, adds: bool = True) -> None:
    if not (before := splits_in(info)):
        return
    after = {}
    for name in dict.fromkeys([*before, *splits] if adds else before):
        if shards := splits.get(name):
            entry, rows = dict(before.get(name, {"name": name})), sum(each.rows for each in shards)
            if entry.get("num_examples") != rows or not all(each.is_untouched for each in shards):
                size = sum(open_shard(str(each.place)).unpacked_bytes() for each in shards)
                entry = {key: value for key, value in entry.items() if not str(key).endswith("shard_lengths")}
                entry |= {"num_bytes": size, "num_examples": rows}
            after[name] = entry
    if after != before and (adds or before.keys() & splits.keys()):
        info["splits"] = after if isinstance(info["splits"], dict) else list(after.values())
        stored = sum(each.place.stat().st_size for name in after for each in splits[name])
        unpacked = sum(sum(listed(each.get("num_bytes"), int)) for each in after.values())
        sizes = {"download_size": stored, "dataset_size": unpacked, "size_in_bytes": stored + unpacked}
        info |= {key: size for key, size in sizes.items() if key in info}


def _correct_configs(
    header: dict[str, Any], configs: dict[str, Splits], top: Path, all: Collection[Path]
) -> None:
    """`datasets` loads nothing if a pattern finds no file, so what is empty or was never fetched goes."""
    routes = [str(path.relative_to(top)) for path in all]
    left = {name for name, splits in configs.items() if any(splits.values())}
    for key in ("configs", "dataset_info"):
        if isinstance(header.get(key), list):
            header[key] = [each for each in listed(header[key]) if config_name(each) in left]
    for config in listed(header.get("configs")):
        by_split, entries, is_true = patterns_in(config), [], True
        for name, patterns in by_split.items():
            wanted = [
                str(each.target.relative_to(top)) for each in configs[config_name(config)].get(name, ())
            ]
            found = [routes_matching(pattern, routes) for pattern in patterns]
            if not wanted or [] in found or {route for each in found for route in each} != set(wanted):
                patterns, is_true = list(map(glob.escape, wanted)), False
            entries += [{"split": name, "path": patterns if patterns[1:] else patterns[0]}] if wanted else []
        if not is_true:
            config["data_files"] = entries
            config.pop("data_dir", None)


def _correct_state(state: dict[str, Any], shards: list[Copied]) -> None:
    entries = [{"filename": each.target.name} for each in shards]
    if entries != state["_data_files"] or not all(each.is_untouched for each in shards):
        # `datasets` takes results from its cache by the fingerprint, which must not be the original's.
        sizes = [(each.rows, each.place.stat().st_size) for each in shards]
        fingerprint = xxhash.xxh64_hexdigest(repr((state.get("_fingerprint"), sizes)).encode())
        state |= {"_data_files": entries, "_fingerprint": fingerprint}
