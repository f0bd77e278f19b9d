"""The characters that manifests use, counted without opening any audio."""

import copy
import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa

from corpuslint.engine.fixes.text import mended
from corpuslint.engine.prefixes import without_prefix
from corpuslint.engine.spelling import SPELT_COLUMNS, with_spelling
from corpuslint.formats.discovery import find_inputs
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import read_input
from corpuslint.pipeline.setup import Setup
from corpuslint.rules import all_rules
from corpuslint.schema.arrays import present
from corpuslint.schema.urls import using_secrets
from corpuslint.settings.options import Options, Reading
from corpuslint.text.census import Census
from corpuslint.text.characters import JOINERS, REPLACEMENT, is_invisible, is_odd_space


def is_label(character: str) -> bool:
    """Tells whether an alphabet may list it. A line end or NUL would break the file; the rest are faults."""
    return character in JOINERS or not (
        is_invisible(character) or is_odd_space(character) or character == REPLACEMENT
    )


def _batches(inputs: list[Input], reading: Reading) -> Iterator[tuple[int, pa.Table]]:
    for number, input in enumerate(inputs):
        yield from ((number, parsed.rows) for parsed in read_input(input, reading))


def count_characters(paths: Sequence[str], options: Options) -> tuple[Counter[str], list[str], int]:
    """Returns the counts after any fixes, the files read, and the number of rows that could not be.

    The labels are yet to be made, so the text is fitted to none.
    """
    options = options.replaced(
        train=(),
        held_out=(),
        no_wav=True,
        to=None,
        profile="generic",
        alphabet=None,
        tokenizer=None,
        lang=None,
    )
    reading, counts, skipped, contexts = options.reading, Counter[str](), 0, []
    with using_secrets({}):
        inputs = find_inputs(paths, reading)
        if options.fixing.fix or options.fixing.normalize:
            known = copy.deepcopy(inputs)
            texts = [(number, rows.select(SPELT_COLUMNS)) for number, rows in _batches(known, reading)]
            contexts = with_spelling(list(map(Setup(options, all_rules(())).context, known)), texts)
        for number, rows in _batches(inputs, reading):
            census = Census(without_prefix(rows["transcript"].filter(present(rows["cells"]))))
            counts.update((Census(mended(census, contexts[number])) if contexts else census).counts)
            skipped += rows["cells"].null_count
    return counts, [path for input in inputs for path in input.digests], skipped


def vocabulary_text(characters: Iterable[str]) -> str:
    """Returns a vocab.json with the tokens that Wav2Vec2CTCTokenizer expects. Its CTC blank is `<pad>`."""
    tokens = ["<pad>", "<s>", "</s>", "<unk>", "|", *sorted(set(characters) - {" ", "|"})]
    return json.dumps({token: id for id, token in enumerate(tokens)}, ensure_ascii=False, indent=2) + "\n"
