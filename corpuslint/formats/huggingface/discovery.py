"""A dataset's folder as inputs, each with the counts that the cards state for it."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import msgspec

from corpuslint.formats.huggingface.cards import DICT, INFO, OLD_INFOS, README, infos_in, splits_in
from corpuslint.formats.huggingface.columns import ShardCounts, audio_columns
from corpuslint.formats.huggingface.layout import DatasetLayout, Split
from corpuslint.formats.huggingface.shards import count_rows, open_shard
from corpuslint.formats.patterns import common_start
from corpuslint.formats.reading import HELD_OUT, TRAIN, Dialect, Found, Input, Problems
from corpuslint.formats.roles import role_of, split_name
from corpuslint.formats.series import in_series, pattern_of
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.schema.wording import count
from corpuslint.storage.files import file_digest


class _StatedCount(NamedTuple):
    """What a card says of a split."""

    card: str
    split: str
    rows: int | None  # None if it leaves the split out
    files: list[str]
    is_enforced: bool


class DatasetPart(Dialect):
    """Says whether the input was found in a dataset's folder, and the split in which `datasets` gives it."""

    is_dataset: bool = False
    loaded_as: str | None = None


class _Unreported(Dialect, omit_defaults=True):
    """What the folder has shown. It waits here until the input's shards have been counted."""

    stated_counts: list[_StatedCount] = msgspec.field(default_factory=list)
    cards: list[str] = msgspec.field(default_factory=list)
    broken: dict[str, str] = msgspec.field(default_factory=dict)  # the other cards, with the reason
    unread: list[str] = msgspec.field(default_factory=list)


class _Owner(NamedTuple):
    """An input, with those of its parts that are filled in once all inputs are known."""

    input: Found
    missing: list[str]
    waiting: _Unreported


def inputs_of(folder: str) -> list[Found]:
    """A file that several configs share is read once."""
    layout = DatasetLayout(folder)
    members: dict[str, list[int]] = defaultdict(list)
    for number, split in enumerate(layout.splits):
        for route in split.files:
            members[route].append(number)
    groups: dict[tuple[object, ...], list[str]] = defaultdict(list)
    for route, numbers in members.items():
        # Where no card speaks, each folder is likely to be a config, with columns of its own.
        is_guessed = layout.splits[numbers[0]].config is None or README not in layout.cards
        held_out = _held_out_name(route) if is_guessed else None
        groups[(held_out, os.path.dirname(route) if is_guessed else "", *numbers)].append(route)
    read = [routes for routes in groups.values() if _may_hold_audio(os.path.join(folder, routes[0]))]
    # A dataset without a known audio column is taken all the same, as a flag may name it.
    is_dataset = any(split.config or split.saved_in is not None for split in layout.splits)
    if not read and not (is_dataset and any(card.data for card in layout.cards.values())):
        return []
    found: dict[str, _Owner] = {}
    by_route: dict[str, _Owner] = {}
    for routes in read or groups.values():
        paths, splits = [os.path.join(folder, each) for each in routes], members[routes[0]]
        name = _name_of(paths)
        name = name if name not in found else f"{name}.{len(found) + 1}"
        stated = layout.splits[splits[0]].name
        if stated == TRAIN and README not in layout.cards:
            stated = _held_out_name(routes[0]) or stated
        missing, waiting = list[str](), _Unreported()
        dialects = (DatasetPart(True, _loaded_as(layout, splits)), waiting)
        found[name] = _Owner(Found(name, paths, stated, missing, dialects), missing, waiting)
        by_route |= dict.fromkeys(routes, found[name])
    if found:
        _share_out(layout, by_route, next(iter(found.values())))
    return [each.input for each in found.values()]


def _held_out_name(route: str) -> str | None:
    """`datasets` trains on train_dev.parquet, and takes holdout.parquet for no split."""
    name = os.path.basename(route)
    return split_name(name) if role_of(name) == HELD_OUT else None


def _loaded_as(layout: DatasetLayout, numbers: list[int]) -> str | None:
    """Returns the split in which `datasets` gives these files, when it is told only the folder."""
    splits = [each for each in layout.splits if each.files]
    # The splits of save_to_disk lie in the folder itself, or just below it.
    kinds = {(each.config, each.saved_in and os.path.dirname(each.saved_in)) for each in splits}
    own = layout.splits[numbers[0]]
    if len(kinds) > 1 or len(numbers) > 1 or "/" in (own.saved_in or ""):
        return None
    if own.saved_in and DICT not in layout.cards:
        return None
    return own.name or (TRAIN if len(splits) == 1 else None)


def _share_out(layout: DatasetLayout, inputs: dict[str, _Owner], first: _Owner) -> None:
    """What is said of a split goes to the input that has its first file, and the rest to the first input."""
    for split in layout.splits:
        owner = inputs.get(split.files[0], first) if split.files else first
        owner.missing.extend(os.path.join(layout.folder, route) for route in split.missing)
    for stated in _stated_counts(layout):
        if not stated.files or stated.files[0] in inputs:
            (inputs[stated.files[0]] if stated.files else first).waiting.stated_counts.append(stated)
    unread = dict.fromkeys(route for split in layout.splits for route in split.files if route not in inputs)
    first.waiting.cards.extend(layout.cards)
    first.waiting.broken.update(layout.broken)
    first.waiting.unread.extend(unread)


def _may_hold_audio(path: str) -> bool:
    try:
        return any(audio_columns(open_shard(path).schema))
    except ValueError:
        return True


def _name_of(paths: list[str]) -> str:
    if len(series := in_series(paths)) == 1:
        return pattern_of(series[0])
    return f"{paths[0][: common_start(paths)]}*{os.path.splitext(paths[0])[1]}"


def _stated_counts(layout: DatasetLayout) -> Iterator[_StatedCount]:
    stated = {
        config: (name, splits_in(info))
        for name in (OLD_INFOS, README)  # the later one wins
        if name in layout.cards
        for config, info in infos_in(name, layout.cards[name]).items()
    }
    by_config: dict[str | None, dict[str, Split]] = defaultdict(dict)
    for split in layout.splits:
        by_config[split.config][split.name or "train"] = split
        if split.saved_in is not None and (card := os.path.join(split.saved_in, INFO)) in layout.cards:
            rows = splits_in(layout.cards[card].data).get(split.name or "", {}).get("num_examples")
            if type(rows) is int and not split.missing:
                yield _StatedCount(card, split.name or "", rows, split.files, is_enforced=False)
    for config, (card, entries) in stated.items():
        splits = by_config.get(config, {})
        for name in dict.fromkeys([*entries, *splits] if entries and splits else ()):
            rows = entries.get(name, {}).get("num_examples")
            is_lost = name in splits and not splits[name].files
            if (type(rows) is int or name not in entries) and not is_lost:
                title = name if len(stated) == 1 else f"{config}/{name}"
                yield _StatedCount(
                    card, title, rows, splits[name].files if name in splits else [], is_enforced=True
                )


def report_cards(input: Input, problems: Problems) -> None:
    """Holds the cards against the input, once its shards have been counted."""
    waiting = input.dialect_as(_Unreported)
    input.note_dialect(_Unreported())

    def path_of(route: str) -> str:
        return os.path.join(input.folder, route)

    input.digests |= {path_of(route): file_digest(path_of(route)) for route in waiting.cards}
    for route, why in waiting.broken.items():
        message = f"It cannot be read, so datasets cannot load the folder: {why}. Mend it."
        problems.add("stale-metadata", message, file=input.shown(path_of(route)))
    if unread := waiting.unread:
        example = input.shown(path_of(unread[0]))
        input.notes.append(
            f"Not read, as they have no audio: {count(len(unread), 'file')}, such as {example}."
        )
    counts = dict(zip(input.files, input.dialect_as(ShardCounts).counts, strict=True))
    for stated in waiting.stated_counts:
        found = [counts[path] if path in counts else count_rows(path) for path in map(path_of, stated.files)]
        # A lost or damaged shard has a finding of its own, and explains the difference.
        rows = sum(filter(None, found))
        if None not in found and not (input.missing and found) and rows != stated.rows:
            said = (
                "does not list the" if stated.rows is None else f"states {count(stated.rows, 'row')} for the"
            )
            harm = "datasets refuses to load it" if stated.is_enforced else "Its info misleads"
            problems.add(
                "stale-metadata",
                f"It {said} split '{stated.split}', which has {rows:,}. {harm}: train on the clean copy.",
                file=input.shown(path_of(stated.card)),
                severity=ERROR if stated.is_enforced else WARNING,
                found=None if stated.rows is None else str(stated.rows),
                expected=str(rows),
            )
