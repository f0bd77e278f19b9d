"""What a dataset's folder remembers of its split, so that a later export there moves no row."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from corpuslint.errors import UsageError
from corpuslint.exporting.groups import FREE, OUT, Parts
from corpuslint.exporting.pool import Pool, sums_before
from corpuslint.outputs.names import EXPORT_STATE
from corpuslint.outputs.spool import read_table, write_table
from corpuslint.schema.arrays import Keys, Mask, Positions, integers
from corpuslint.schema.keys import firsts, mix, positions_in
from corpuslint.version import EXPORT_VERSION

_STATE, _ROWS = f"{EXPORT_STATE}/state.json", f"{EXPORT_STATE}/rows"


class State(msgspec.Struct):
    version: int = EXPORT_VERSION
    card: str = ""  # the digest of the card as it was written
    split: str = ""  # as --split takes it
    parts: list[str] = []  # none if nothing was held out, and then nothing is remembered


class History(NamedTuple):
    """It has each row that any export there has given a part, under the keys of `Pool`."""

    identity: Keys
    name: Keys  # by which it is known if its audio is recoded, or checked at another depth
    speaker: Keys
    recording: Keys
    part: Parts
    earlier: Parts  # its part before the last export
    shared: NDArray[np.int8]  # what its export could not keep apart, as `splitting.Shared`

    @classmethod
    def empty(cls) -> "History":
        return History._make(np.empty(0, kind) for kind in ("u8", "u8", "u8", "u8", "i2", "i2", "i1"))

    @classmethod
    def of(cls, pool: Pool, names: Keys, parts: Parts, earlier: Parts, shared: NDArray[np.int8]) -> "History":
        recording = pool.recording * ~(pool.is_in_shard & (pool.sound != 0))
        return History(pool.identity, names, pool.speaker, recording, parts, earlier, shared)

    def narrowed(self, rows: Mask) -> "History":
        return History._make(column[rows] for column in self)

    def joined(self, other: "History") -> "History":
        return History._make(np.append(*pair) for pair in self._beside(other))

    def equals(self, other: "History") -> bool:
        return all(np.array_equal(*pair) for pair in self._beside(other))

    def _beside(self, other: "History") -> Any:
        return zip(self, other, strict=True)

    def entries_of(self, pool: Pool, names: Keys) -> "Entries":
        is_gone = positions_in(pool.identity, self.identity) < 0
        by_audio = positions_in(self.identity, pool.identity)
        known = np.where(by_audio < 0, positions_in(self.name * is_gone, names), by_audio)
        return Entries(by_audio, known, is_gone)

    def undone(self) -> "History":
        """Returns it as the last export found it."""
        return self._replace(part=self.earlier).narrowed(self.earlier != FREE)


class Entries(NamedTuple):
    """Each row's place in the history, or -1."""

    by_audio: Positions
    known: Positions  # by its audio, or else by its name
    is_gone: Mask  # for each entry: no row has its audio


def names_of(pool: Pool) -> Keys:
    """Rows with one stem, speaker and text are numbered in their order."""
    names = mix(pool.stem, pool.speaker, pool.text)
    return mix(names, sums_before(np.ones(len(names)), firsts(names), pool.start))


def unmoved(pool: Pool, history: History) -> tuple[Parts, History]:
    """Returns the parts that the inputs give, but for rows that a new release has moved to the other side."""
    names = names_of(pool)
    known = history.entries_of(pool, names).known
    identity = np.where(known < 0, pool.identity, np.append(history.identity, np.uint64(0))[known])

    def part_among(entries: Mask) -> Parts:
        places = positions_in(history.identity[entries], identity)
        return np.append(history.part[entries], np.int16(FREE))[places]

    trained, held = part_among(history.part == 0) == 0, part_among(history.part > 0)
    parts = np.where((pool.given == 0) & ~trained, np.maximum(held, 0), pool.given)
    parts = np.where((pool.given > 0) & trained & (held == FREE), OUT, parts)
    ours = History.of(pool, names, parts, parts, np.zeros(len(parts), np.int8))
    return parts, history.joined(ours.narrowed(~trained & (held == FREE)))


def read_history(folder: Path, shown: str) -> tuple[State, History]:
    if not (folder / EXPORT_STATE).exists():
        return State(), History.empty()
    try:
        if json.loads(content := (folder / _STATE).read_bytes())["version"] > EXPORT_VERSION:
            raise UsageError(f"{shown} was written by a newer corpuslint. Upgrade to export there.")
        if not (state := msgspec.json.decode(content, type=State)).parts:
            return state, History.empty()
        table = read_table(folder / _ROWS)
        history = History._make(integers(table[name]) for name in History._fields)
        if max(history.part.max(initial=0), history.earlier.max(initial=0)) >= len(state.parts):
            raise ValueError
    except (OSError, ValueError, KeyError, TypeError, msgspec.MsgspecError, RecursionError):
        raise UsageError(
            f"The record of the split in {shown} is damaged, so rows might move between its parts. Remove"
            " that folder to split anew, or choose another --output."
        ) from None
    return state, history


def write_history(folder: Path, state: State, history: History) -> None:
    (folder / EXPORT_STATE).mkdir()
    (folder / _STATE).write_bytes(msgspec.json.encode(state))
    if state.parts:
        write_table(folder / _ROWS, pa.table(history._asdict()), compressed=True)
