"""What an input states about its speakers. The data card finds that in the stored records, not `check`."""

import json
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.fields import LANGUAGE_NAMES, find_name, name_among
from corpuslint.formats.json_records import Record, label_in
from corpuslint.schema.arrays import Array, is_blank

Traits = dict[str, Array]  # for those of `TRAITS` that are stated, each row's value as text

# The names of each, in order of preference.
TRAITS = {
    "gender": ("gender", "sex", "speaker_gender", "speaker_sex"),
    "age": ("age", "age_group", "age_range", "speaker_age"),
    "accent": ("accents", "accent", "speaker_accent"),
    "variant": ("variant", "dialect", "speaker_dialect"),
    "language": LANGUAGE_NAMES,
}
TRAIT_NAMES = tuple(name for names in TRAITS.values() for name in names)
_KEY = f'(?i)"({"|".join(TRAIT_NAMES).replace("_", "[ _-]")})"'
_HOLDERS = ("custom", "speaker", "meta", "metadata")  # objects in a record that may have them instead


def trait_places(columns: Sequence[str]) -> dict[str, int]:
    places = {trait: find_name(columns, names) for trait, names in TRAITS.items()}
    return {trait: place for trait, place in places.items() if place is not None}


def may_state_traits(keys: Sequence[str]) -> bool:
    return find_name(keys, (*TRAIT_NAMES, *_HOLDERS)) is not None


def traits_in_cells(cells: Array, columns: Sequence[str]) -> Traits:
    if is_blank(cells):
        return {}
    return {trait: pc.list_element(cells, place) for trait, place in trait_places(columns).items()}


class TraitFinder:
    """Finds the traits in JSON records, whose keys are mostly those of the record before."""

    def __init__(self) -> None:
        self._keys: dict[tuple[str, ...], list[str | None]] = {}

    def values_in(self, record: Record) -> list[str | None]:
        """Returns a value for each of `TRAITS`."""
        if (keys := self._keys.get(own := tuple(record))) is None:
            self._keys = {} if len(self._keys) > 256 else self._keys
            keys = self._keys[own] = [name_among(own, names) for names in TRAITS.values()]
        values = [key and _label(record, key) for key in keys]
        for holder in _HOLDERS:
            if isinstance(inner := record.get(holder), dict):
                values = [ours or theirs for ours, theirs in zip(values, self.values_in(inner), strict=True)]
        return values


def _label(record: Record, key: str) -> str | None:
    return f"{record[key]:g}" if isinstance(record[key], float) else label_in(record, key)


def traits_in_json(
    records: Array, speakers_of: Callable[[Record], Iterable[Record]] = lambda record: (record,)
) -> Traits:
    """A row with several speakers has the traits that they share."""
    if not pc.any(pc.match_substring_regex(records, _KEY)).as_py():
        return {}
    finder = TraitFinder()

    def shared(text: str) -> list[Any]:
        each = [finder.values_in(speaker) for speaker in speakers_of(json.loads(text))]
        if len(each) < 2:
            return each[0] if each else [None] * len(TRAITS)
        return [own[0] if len(set(own)) == 1 else None for own in zip(*each, strict=True)]

    return traits_in_cells(pa.array(map(shared, records.to_pylist()), pa.list_(pa.string())), list(TRAITS))
