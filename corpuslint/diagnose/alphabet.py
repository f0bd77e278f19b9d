"""The characters that manifests use, counted without opening any audio."""

from collections import Counter
from collections.abc import Sequence

from corpuslint.formats.inputs import find_inputs
from corpuslint.formats.registry import read_input
from corpuslint.model.arrays import present
from corpuslint.settings.options import Options
from corpuslint.text.census import Census
from corpuslint.text.characters import JOINERS, REPLACEMENT, is_invisible, is_odd_space


def is_label(character: str) -> bool:
    """A line end or a NUL would break the alphabet file, and the rest are faults of the text."""
    return character in JOINERS or not (
        is_invisible(character) or is_odd_space(character) or character == REPLACEMENT
    )


def count_characters(paths: Sequence[str], options: Options) -> tuple[Counter[str], list[str], int]:
    """The counts, the files read, and the number of rows that could not be."""
    reading = options.replaced(train=(), held_out=(), no_wav=True).reading
    counts: Counter[str] = Counter()
    inputs, skipped = find_inputs(paths, reading), 0
    for input in inputs:
        for rows, _ in read_input(input, reading):
            sound = present(rows["cells"])
            counts.update(Census(rows["transcript"].filter(sound)).counts)
            skipped += int((~sound).sum())
    return counts, [path for input in inputs for path in input.digests], skipped
