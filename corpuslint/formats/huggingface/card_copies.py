"""The cards of a dataset's copy. One that is still true stays as it was, byte for byte."""

import copy
import glob
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import xxhash

from corpuslint.formats.columnar.opening import open_shard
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
from corpuslint.formats.huggingface.layout import Layout, Split, patterns_in, routes_matching
from corpuslint.formats.writers.base import Destination
from corpuslint.storage import files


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
