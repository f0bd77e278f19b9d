"""The copy of a dataset: its shards without the dropped rows, numbered without gaps, and true cards."""

import copy
import glob
import io
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from corpuslint.errors import UsageError
from corpuslint.formats.columnar.columns import Chosen, ShardColumns, ShardCounts, kinds_in
from corpuslint.formats.columnar.opening import open_shard
from corpuslint.formats.columnar.shard import Shard, with_values, without_views
from corpuslint.formats.columnar.texts import fitted
from corpuslint.formats.delimited import changed_cells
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
from corpuslint.formats.huggingface.finding import DatasetPart
from corpuslint.formats.huggingface.layout import Layout, Split, patterns_in, routes_matching
from corpuslint.formats.reading import TRAIN, Input
from corpuslint.formats.roles import role_of, roles_in
from corpuslint.formats.series import pattern_of, renumbered
from corpuslint.formats.writers.base import Destination, Writer, Written
from corpuslint.formats.writers.disk import new_place
from corpuslint.formats.writers.edits import Edits
from corpuslint.schema.arrays import Array, Mask, flat, integers, is_blank, mask, only, present
from corpuslint.storage import files
from corpuslint.storage.columnar import RATE, SAMPLES, Column, values_of

# The columns of a table of edits, which has a row for each kept one, and null where nothing changes.
# Any further column has the name of one of `Chosen.others`.
LINE, PATH, TEXT, CLIP = ".line", ".path", ".text", ".clip"  # the last is a WAV file that goes into the cell


def changes_nothing(edits: pa.Table) -> bool:
    return all(is_blank(edits[name]) for name in edits.column_names if name != LINE)


def rewrite(shard: Shard, chosen: Chosen, edits: pa.Table, target: Path) -> None:
    """Raises ValueError if damage is in the way of a kept row."""
    fit, lines, done = fitted(chosen, shard.schema), integers(edits[LINE]), 0
    assert fit
    kept: Mask = np.zeros(lines[-1], bool)
    kept[lines - 1] = True
    with shard.writer(target) as writer:
        for piece in shard.pieces(kept, fit.audio.content):
            writer.write_batch(_edited(piece, edits.slice(done, len(piece)), fit))
            done += len(piece)
    if done < len(edits):
        raise ValueError("it has fewer rows than it had")


def _edited(piece: pa.RecordBatch, edits: pa.Table, chosen: Chosen) -> pa.RecordBatch:
    kinds, columns = kinds_in(piece.schema), {PATH: chosen.audio.path, TEXT: chosen.text} | chosen.others
    new = {
        column: edits[name]
        for name, column in columns.items()
        if column and name in edits.column_names and not is_blank(edits[name])
    }
    if chosen.audio.content and not is_blank(edits[CLIP]):
        new |= _clips(edits[CLIP].to_pylist(), chosen.audio.content, kinds)
    values = {
        column: _over(values_of(piece, column), flat(each), kinds[column]) for column, each in new.items()
    }
    return with_values(piece, piece.schema, values) if values else piece


def _over(old: Array, new: Array, kind: pa.DataType) -> Array:
    if pa.types.is_integer(kind):  # whole seconds may be corrected to a fraction
        new = pc.round(new.cast(pa.float64()))
    plain = without_views(kind)
    return pc.if_else(present(new), new.cast(plain, safe=False), old.cast(plain))


def _clips(paths: list[str | None], content: Column, kinds: dict[Column, pa.DataType]) -> dict[Column, Array]:
    wavs = [None if path is None else Path(path).read_bytes() for path in paths]
    if not pa.types.is_struct(kinds[content]):
        return {content: pa.array(wavs, pa.binary())}
    import soundfile

    sample = kinds[*content, SAMPLES].value_type
    scale = "int16" if pa.types.is_integer(sample) else "float32"
    decoded = [soundfile.read(io.BytesIO(wav), dtype=scale) if wav else (None, None) for wav in wavs]
    samples, rates = zip(*decoded, strict=True)
    return {(*content, SAMPLES): pa.array(samples), (*content, RATE): pa.array(rates, pa.int64())}


class Copied(NamedTuple):
    target: Path
    rows: int
    is_untouched: bool


Splits = dict[str, list[Copied]]


def copy_cards(destination: Destination, by_path: dict[str, Copied | None]) -> None:
    """`by_path` has the shards that were read. Those of configs without audio go along as they are."""
    folder, top = destination.input.folder, destination.top
    layout = Layout(folder)
    cards = copy.deepcopy(layout.cards)
    shards = {route: each for route in layout.shards if (each := by_path.get(os.path.join(folder, route)))}
    for route in {route for split in layout.splits for route in split.files}:
        if (path := os.path.join(folder, route)) not in by_path:
            destination.place({str(top / route): path})
            shards[route] = Copied(top / route, _rows_in(top / route), is_untouched=True)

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


def _rows_in(path: Path) -> int:
    try:
        return open_shard(str(path)).count()
    except ValueError:
        return 0


def _correct_sizes(info: dict[str, Any], splits: Splits, adds: bool = True) -> None:
    if not (before := splits_in(info)):
        return
    after = {}
    for name in dict.fromkeys([*before, *splits] if adds else before):
        if shards := splits.get(name):
            entry, rows = dict(before.get(name, {"name": name})), sum(each.rows for each in shards)
            if entry.get("num_examples") != rows or not all(each.is_untouched for each in shards):
                size = sum(open_shard(str(each.target)).unpacked_bytes() for each in shards)
                entry = {key: value for key, value in entry.items() if not str(key).endswith("shard_lengths")}
                entry |= {"num_bytes": size, "num_examples": rows}
            after[name] = entry
    if after != before and (adds or before.keys() & splits.keys()):
        info["splits"] = after if isinstance(info["splits"], dict) else list(after.values())
        stored = sum(each.target.stat().st_size for name in after for each in splits[name])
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
        sizes = [(each.rows, each.target.stat().st_size) for each in shards]
        fingerprint = xxhash.xxh64_hexdigest(repr((state.get("_fingerprint"), sizes)).encode())
        state |= {"_data_files": entries, "_fingerprint": fingerprint}


class _Plan(NamedTuple):
    path: str
    edits: pa.Table
    rows_before: int | None  # None if it is damaged

    @property
    def is_untouched(self) -> bool:
        return len(self.edits) == self.rows_before and changes_nothing(self.edits)


class DatasetWriter(Writer):
    """Gathers the edits. The inputs of one folder are written together, as they share its cards."""

    def __init__(self, destination: Destination) -> None:
        super().__init__(destination)
        self._edits: dict[int, list[pa.Table]] = defaultdict(list)

    def render(self, rows: pa.Table) -> dict[int, pa.Table]:
        shards, written = (pc.list_element(rows["cells"], index) for index in range(2))
        embedded = present(rows["member"])
        converted = embedded & present(Edits.of(rows).audio)
        # A name that ends in .mp3 would mislead a loader about a cell that now holds WAV.
        renamed = only(converted, pc.replace_substring_regex(written, r"\.[0-9A-Za-z]{1,5}$", ".wav"))
        paths = renamed if embedded.all() else pc.if_else(embedded, renamed, self.audio_paths(rows))
        changes = changed_cells(rows, self.input.columns, 1)
        edits = pa.table(
            {
                LINE: rows["line"],
                PATH: only(mask(pc.not_equal(paths, written)), paths),
                CLIP: only(converted, rows["audio"]),
            }
            | {TEXT if index == 1 else self.input.columns[index]: each for index, each in changes.items()}
        )
        numbers, starts, counts = np.unique(integers(shards.cast(pa.int64())), True, return_counts=True)
        return {
            int(number): edits.slice(*span) for number, *span in zip(numbers, starts, counts, strict=True)
        }

    def append(self, rendered: dict[int, pa.Table]) -> None:
        for number, edits in rendered.items():
            self._edits[number].append(edits)

    def _plans(self) -> list[_Plan]:
        counts = self.input.dialect_as(ShardCounts).counts
        return [
            _Plan(
                self.input.files[number], pa.concat_tables(edits, promote_options="default"), counts[number]
            )
            for number, edits in self._edits.items()
        ]

    @classmethod
    def reconciled(cls, copies: dict[Self, Written]) -> dict[Self, Written]:
        by_folder = defaultdict(list)
        for writer in copies:
            by_folder[writer.destination.top, writer.input.folder].append(writer)
        for writers in by_folder.values():
            copies |= zip(writers, _write_folder(writers, [each._plans() for each in writers]), strict=True)
        return copies

    def _rewrite(self, plan: _Plan, target: Path) -> None:
        chosen = self.input.dialect_as(ShardColumns).chosen
        assert chosen
        try:
            rewrite(open_shard(plan.path), chosen, plan.edits, target)
        except ValueError as error:
            raise UsageError(
                f"{self.input.shown(plan.path)} is damaged where no rule looked, so it cannot be copied:"
                f" {error}. Fetch it again, or pass --no-clean."
            ) from None


def _room_for(plan: _Plan) -> float:
    share = len(plan.edits) / (plan.rows_before or len(plan.edits))
    return share * files.size_of(plan.path) + sum(
        map(os.path.getsize, plan.edits[CLIP].drop_null().to_pylist())
    )


def _write_folder(writers: Sequence[DatasetWriter], plans: list[list[_Plan]]) -> Iterator[Written]:
    destination = writers[0].destination
    whole = [path for writer in writers for path in writer.input.files]
    kept = [plan.path for each in plans for plan in each]
    new_paths = dict(zip(kept, renumbered(kept, whole) if destination.input.folder else kept, strict=True))
    copied: dict[str, Copied | None] = dict.fromkeys(whole)
    untouched, changed = dict[str, str](), list[tuple[DatasetWriter, _Plan, Path]]()
    for writer, own in zip(writers, plans, strict=True):
        for plan in own:
            (target := new_place(writer.destination.beside(new_paths[plan.path]))).touch()
            copied[plan.path] = Copied(target, len(plan.edits), plan.is_untouched)
            if plan.is_untouched:
                untouched[str(target)] = plan.path
            else:
                changed.append((writer, plan, target))
    destination.place(untouched, sum(_room_for(plan) for _, plan, _ in changed))
    for writer, plan, target in changed:
        writer._rewrite(plan, target)
    is_dataset = bool(destination.input.folder) and any(
        writer.input.dialect_as(DatasetPart).is_dataset for writer in writers
    )
    if is_dataset and kept:
        copy_cards(destination, copied)
    loads_whole = is_dataset and all(_loads_in_its_role(writer.input) for writer in writers)
    for own in plans:
        names = [destination.name_of(each.target) for plan in own if (each := copied[plan.path])]
        if not own:
            yield Written(False, ("no row is left, so it has no clean copy.",))
        elif loads_whole:
            yield Written(name=destination.top_name, has_splits_apart=True)
        else:
            everything = [destination.name_of(each.target) for each in copied.values() if each]
            path = _only(names, everything, is_dataset)
            name = destination.top_name if is_dataset else pattern_of(names)
            notes = () if path else ("no folder or pattern has just the shards of its copy.",)
            yield Written(name=name, for_training=path, loads=bool(path), notes=notes)


def _loads_in_its_role(input: Input) -> bool:
    """Whether `datasets`, given the whole folder, calls its rows training rows just if they are."""
    part, roles = input.dialect_as(DatasetPart), roles_in(input)
    if part.loaded_as is None:
        return TRAIN not in roles and bool(input.splits) and part.is_dataset
    is_for_training = roles == {TRAIN} or (roles == {None} and not input.splits)
    return is_for_training if role_of(part.loaded_as) == TRAIN else TRAIN not in roles


def _only(names: list[str], everything: list[str], may_be_folder: bool) -> str:
    """What names these shards and no others to `datasets`, which takes a * but no braces."""
    folder = os.path.commonpath(list(map(os.path.dirname, names)))
    if may_be_folder and sum(name.startswith(f"{folder}/") for name in everything) == len(names):
        return folder
    if len(names) == 1:
        return names[0]
    start, end = os.path.commonprefix(names), os.path.commonprefix([name[::-1] for name in names])[::-1]  # noqa: RUF071
    pattern = f"{start}*{end[max(len(start) + len(end) - min(map(len, names)), 0) :]}"
    return pattern if sorted(routes_matching(pattern, everything)) == sorted(names) else ""
