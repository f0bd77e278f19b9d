"""The characters that manifests use, counted without opening any audio."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence

from corpuslint.formats.discovery import find_inputs
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import read_input
from corpuslint.schema.arrays import Array, map_where, present
from corpuslint.schema.urls import using_secrets
from corpuslint.settings.options import Options, Reading
from corpuslint.text.census import Census
from corpuslint.text.characters import JOINERS, REPLACEMENT, is_invisible, is_odd_space
from corpuslint.text.normalizing import CASES, Normalizer, count_i_letters, is_turkic


def is_label(character: str) -> bool:
    """Tells whether an alphabet may list it. A line end or NUL would break the file; the rest are faults."""
    return character in JOINERS or not (
        is_invisible(character) or is_odd_space(character) or character == REPLACEMENT
    )


def _transcripts(input: Input, reading: Reading) -> Iterator[tuple[Array, int]]:
    """Yields, for each batch, the transcripts that can be read and the number that cannot."""
    for rows, _ in read_input(input, reading):
        readable = present(rows["cells"])
        yield rows["transcript"].filter(readable), int((~readable).sum())


def _normalizer(input: Input, reading: Reading, steps: Sequence[str]) -> Normalizer:
    i_letters: Counter[str] = Counter()
    for texts, _ in _transcripts(copy.deepcopy(input), reading) if CASES.keys() & steps else ():
        i_letters.update(count_i_letters(texts))
    return Normalizer(steps, is_turkic(i_letters))


def count_characters(paths: Sequence[str], options: Options) -> tuple[Counter[str], list[str], int]:
    """Returns the counts after any --normalize, the files read, and the number of rows that could not be."""
    reading, steps = options.replaced(train=(), held_out=(), no_wav=True).reading, options.fixing.normalize
    counts: Counter[str] = Counter()
    with using_secrets({}):
        inputs, skipped = find_inputs(paths, reading), 0
        for input in inputs:
            normalizer = _normalizer(input, reading, steps)
            for texts, unread in _transcripts(input, reading):
                counts.update(Census(map_where(texts, present(texts), normalizer) if steps else texts).counts)
                skipped += unread
    return counts, [path for input in inputs for path in input.digests], skipped
