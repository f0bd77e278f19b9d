"""The files that describe a dataset: the YAML at the top of its README, and the JSON ones."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from corpuslint.formats.json_records import MAX_NESTING
from corpuslint.storage import files

README, OLD_INFOS = "README.md", "dataset_infos.json"
DICT, STATE, INFO = "dataset_dict.json", "state.json", "dataset_info.json"  # of save_to_disk
DEFAULT_CONFIG = "default"
MAX_BYTES = 16 << 20
_MAX_VALUES = 2_000_000
_HEADER = re.compile(r"\ufeff?\s*---[ \t]*\r?\n(.*?)^---[ \t]*\r?$\n?", re.DOTALL | re.MULTILINE)


class Card(NamedTuple):
    data: dict[str, Any]
    body: str | None = None  # what follows the YAML. None for a JSON file

    def encoded(self) -> bytes:
        if self.body is None:
            return json.dumps(self.data, indent=2).encode()
        header = yaml.safe_dump(self.data, sort_keys=False, allow_unicode=True)
        return f"---\n{header}---\n{self.body}".encode(errors="surrogateescape")


def read_card(path: str) -> Card:
    """Raises ValueError, which says why `datasets` could not read it either."""
    if files.size_of(path) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    with open(files.local_copy(path), "rb") as file:
        text = file.read().decode(errors="surrogateescape")
    try:
        if not path.endswith(README):
            card = Card(json.loads(text.removeprefix("\ufeff")))
        elif header := _HEADER.match(text):
            card = Card(_parsed_yaml(header[1]) or {}, text[header.end() :])
        else:
            card = Card({}, text)
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(" ".join(str(error).split())[:200]) from None
    if not isinstance(card.data, dict):
        raise ValueError("it has no keys")
    return card


def _parsed_yaml(text: str) -> Any:
    loader, depth = getattr(yaml, "CSafeLoader", yaml.SafeLoader), 0
    for event in yaml.parse(text, loader):  # the loader in C would overflow its stack
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_NESTING:
            raise ValueError(f"it is nested over {MAX_NESTING} deep, which is the limit")
    return _unshared(yaml.load(text, loader), iter(range(_MAX_VALUES)))


def _unshared(value: Any, budget: Iterator[int]) -> Any:
    """Spells out its aliases, so that changing one split's count changes no other."""
    if next(budget, None) is None:
        raise ValueError(f"it has over {_MAX_VALUES:,} values, which is the limit")
    if isinstance(value, dict):
        return {key: _unshared(each, budget) for key, each in value.items()}
    return [_unshared(each, budget) for each in value] if isinstance(value, list) else value


def listed(value: Any, kind: type = dict) -> list[Any]:
    """Returns the items of this kind, where a card may give one or a list, and may hold anything."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, kind)]


def config_name(entry: dict[str, Any]) -> str:
    return str(entry.get("config_name") or DEFAULT_CONFIG)


def infos_in(name: str, card: Card) -> dict[str, dict[str, Any]]:
    """Returns the entries that state the sizes of each config."""
    if name == README:
        return {config_name(info): info for info in listed(card.data.get("dataset_info"))}
    infos = {key: info for key, info in card.data.items() if isinstance(info, dict)}
    return {DEFAULT_CONFIG: infos.popitem()[1]} if len(infos) == 1 else infos


def splits_in(info: dict[str, Any]) -> dict[str, dict[str, Any]]:
    splits = info.get("splits")
    if isinstance(splits, dict):
        return {str(name): split for name, split in splits.items() if isinstance(split, dict)}
    return {str(split.get("name")): split for split in listed(splits)}
