"""Commands that differ only in the file that they read, so that one interpretation serves them all."""

import functools
import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.commands.chain import Opaque
from corpuslint.formats.commands.interpreter import interpret, with_source
from corpuslint.schema.arrays import Array, Positions, flat, mask, mask_at, replace_at, utf8_bytes

# A word that neither a shell nor a program reads anything into, apart from its extension.
_LETTER = r"(?:\w|[^\x00-\x7f\x{85}\pZ])"
_PLAIN_FILE = rf"^(?:(?:[./]|{_LETTER})(?:[./+,=@%-]|{_LETTER})*)?{_LETTER}\.\w+$"
_BREAKS = b" |'\""
_NEEDS_NO_QUOTES = r"^[\w@%+=:,./][\w@%+=:,./-]*$"
_QUOTING = re.compile(r"""['"\\]""")
_STEMS = ("\ue000", "\ue001")  # stand-ins
_LONGEST_COMMAND, _FEWEST_COMMANDS = 2000, 4


class Template(NamedTuple):
    before: str
    extension: str
    after: str

    @property
    def example(self) -> str:
        return self.command(_STEMS[0])

    def command(self, stem: str) -> str:
        return self.before + stem + self.extension + self.after


class Templated(NamedTuple):
    """The commands that share a template with others: where they are, its number, and their files."""

    templates: list[Template]
    rows: Positions
    numbers: Positions
    sources: pa.Array


def templated(commands: Array) -> Templated:
    is_short = pc.less(pc.binary_length(commands), _LONGEST_COMMAND)
    rows = np.flatnonzero(mask(pc.and_(is_short, pc.ends_with(commands, "|"))))
    with_file, (before, stems, extensions, after) = _cut(flat(commands).take(rows))
    rows, files = rows[with_file], pc.binary_join_element_wise(stems, extensions, "")
    # No two templates give one text, as the lengths of two of the three parts go with it.
    lengths = (pc.binary_length(each).cast(pa.string()) for each in (before, extensions))
    numbers = (
        pc.binary_join_element_wise(*lengths, before, extensions, after, " ").dictionary_encode().indices
    )
    _, firsts, numbers, counts = np.unique(
        numbers.to_numpy(), return_index=True, return_inverse=True, return_counts=True
    )
    common = np.flatnonzero(counts >= _FEWEST_COMMANDS)
    parts = (each.take(firsts[common]).to_pylist() for each in (before, extensions, after))
    sound = {
        number: each for number, each in zip(common, map(Template, *parts), strict=True) if _is_sound(each)
    }
    fits = np.isin(numbers, list(sound)) & mask(pc.match_substring_regex(files, _PLAIN_FILE))
    return Templated(
        list(sound.values()), rows[fits], np.searchsorted(list(sound), numbers[fits]), files.filter(fits)
    )


def _cut(commands: pa.Array) -> tuple[Positions, list[pa.Array]]:
    """The commands with an argument that has an extension, cut around the stem and extension of the first."""
    octets, offsets = utf8_bytes(commands)
    breaks = np.flatnonzero(functools.reduce(np.logical_or, (octets == each for each in _BREAKS)))
    dots = np.flatnonzero(octets == ord("."))
    word = np.searchsorted(breaks, dots)  # every command ends with a break
    owners, following = np.searchsorted(offsets, dots, "right") - 1, octets[dots + 1] | 0x20
    is_argument = (word > 0) & (breaks[word - 1] >= offsets[owners])
    is_last = np.diff(word, append=len(breaks)) > 0
    at = np.flatnonzero(is_argument & is_last & (following >= ord("a")) & (following <= ord("z")))
    at = at[np.diff(owners[at], prepend=-1) > 0]
    rows = owners[at]
    cuts = (offsets[rows], breaks[word[at] - 1] + 1, dots[at], breaks[word[at]], offsets[rows + 1])
    bounds = np.append(np.column_stack(cuts), len(octets)).astype(np.int32)
    pieces = pa.StringArray.from_buffers(len(bounds) - 1, pa.py_buffer(bounds), pa.py_buffer(octets))
    return rows, [pieces.take(np.arange(first, len(pieces), len(cuts))) for first in range(4)]


@functools.lru_cache(maxsize=1 << 12)
def _is_sound(template: Template) -> bool:
    """Whether its file is the source, and no word before it can be taken for that."""
    try:
        is_source = all(
            interpret(template.command(each)).source == each + template.extension for each in _STEMS
        )
    except Opaque:
        return False
    return is_source and template.extension not in _QUOTING.sub("", template.before)


def with_sources(commands: pa.Array, paths: pa.Array) -> pa.Array:
    """`with_source` for columns. A command without a path stays as it is."""
    templates, rows, numbers, sources = templated(commands)
    is_same = mask(pc.equal(sources, paths.take(rows)))
    moves = ~is_same
    moves[moves] = mask(pc.match_substring_regex(paths.take(rows[moves]), _NEEDS_NO_QUOTES))
    pending = mask(pc.not_equal(paths, "")) & mask(pc.is_valid(commands))
    pending[rows[is_same | moves]] = False
    if moves.any():
        sides = zip(*map(_around_source, templates), strict=True)
        before, after = (pa.array(side).take(numbers[moves]) for side in sides)
        moved = pc.binary_join_element_wise(before, paths.take(rows[moves]), after, "")
        commands = pc.replace_with_mask(commands, mask_at(len(commands), rows[moves]), moved)
    at = np.flatnonzero(pending)
    pairs = zip(commands.take(at).to_pylist(), paths.take(at).to_pylist(), strict=True)
    return replace_at(commands, at, [with_source(command, path) for command, path in pairs])


def _around_source(template: Template) -> tuple[str, str]:
    """Without the quotes that it had."""
    path = "x" * _LONGEST_COMMAND + "/"
    before, _, after = with_source(template.example, path).partition(path)
    return before, after
