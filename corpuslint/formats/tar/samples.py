"""Which members of a shard make up one sample."""

import re
from collections.abc import Callable
from typing import NamedTuple

from corpuslint.schema.shards import AUDIO_MEMBERS

# By extension, such as `flac` or `en.txt`, the position of each member in its shard.
Parts = dict[str, int]
_METADATA = re.compile(r"__[^/]*__($|/)")  # which webdataset skips


class Samples(NamedTuple):
    keys: list[str]
    parts: list[Parts]
    others: list[int]  # members that belong to no sample
    scattered: str | None  # the first key whose members are not neighbours
    by_last_dot: bool


def samples_in(names: list[str | None], by_last_dot: bool) -> Samples:
    """A key is a name up to the first dot of its base name, or to the last one if only that pairs them."""
    samples = _grouped(names, by_last_dot)
    if not by_last_dot and any(
        "." in ending for ending in {each for parts in samples.parts for each in parts}
    ):
        other = _grouped(names, by_last_dot=True)
        return other if _complete(other) > _complete(samples) else samples
    return samples


def is_audio(extension: str) -> bool:
    return extension.rpartition(".")[2] in AUDIO_MEMBERS


def _complete(samples: Samples) -> int:
    return sum(len(set(map(is_audio, parts))) == 2 for parts in samples.parts)


def _grouped(names: list[str | None], by_last_dot: bool) -> Samples:
    keys: list[str] = []
    samples: list[Parts] = []
    others = []
    find_dot: Callable[[str, str, int], int] = str.rfind if by_last_dot else str.find
    last_key, parts = None, Parts()
    for position, name in enumerate(names):
        if name is None:
            continue
        base = name.rfind("/") + 1
        dot = find_dot(name, ".", base)
        if dot < 0 or name[base] == "." or (name[0] == "_" and _METADATA.match(name)):
            if not name.startswith("._", base):  # macOS adds those, and loaders take them for samples
                others.append(position)
            continue
        key, extension = name[:dot], name[dot + 1 :].lower()
        if key != last_key or extension in parts:
            keys.append(last_key := key)
            samples.append(parts := {})
        parts[extension] = position
    found = Samples(keys, samples, others, None, by_last_dot)
    return found if len(set(keys)) == len(keys) else _gathered(found)


def _gathered(runs: Samples) -> Samples:
    """`tar` packs a folder in any order. Runs of one key are one sample unless an extension repeats."""
    keys, samples, scattered = [], [], None
    latest: dict[str, Parts] = {}
    for key, parts in zip(runs.keys, runs.parts, strict=True):
        if key in latest and latest[key].keys().isdisjoint(parts):
            latest[key] |= parts
            scattered = scattered or key
        else:
            latest[key] = parts
            keys.append(key)
            samples.append(parts)
    return runs._replace(keys=keys, parts=samples, scattered=scattered)
