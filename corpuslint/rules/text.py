"""Rules about what a transcript says, against the trainer's labels."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import text_fix
from corpuslint.engine.hits import Hits, character_hits, hits
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.rules.alphabet_advice import advice, to_blame
from corpuslint.schema.arrays import Mask, Positions, are_whitespace, fill, map_distinct, mask
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.text.census import Census
from corpuslint.text.characters import describe, is_invisible, is_odd_space
from corpuslint.text.labels.tokenizers import PieceList, Tokenizer
from corpuslint.text.respelling import tidy_spaces

TEXT = Family("text", position=60)

_NEEDS = (needs.transcript,)
_OCCURRENCES_EXAMINED, _CHARACTERS_NAMED = 12, 4
# What pandas.read_csv takes for a missing value by default.
_NA_WORDS = ("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>",
             "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null")  # fmt: skip


@rule(TEXT, ERROR, needs=_NEEDS, if_nearly_all="The text may be in another column: see --text-column.")
def empty_transcript(batch: Batch) -> Iterator[Hits]:
    """The transcript is empty, or only whitespace.

    TensorFlow's CTC loss stops with "Labels length is zero"; PyTorch's teaches the model to say nothing.

    Transcribe the clip. For noise-only clips under a trainer that accepts them,
    pass --ignore empty-transcript.
    """
    texts = batch["transcript"]
    yield hits(
        are_whitespace(texts),
        "The transcript is empty. Transcribe the clip.",
    )


@rule(TEXT, BY_PROFILE, needs=_NEEDS)
def stray_whitespace(batch: Batch) -> Iterator[Hits]:
    """A transcript has leading, trailing or doubled spaces, or whitespace other than a space.

    Trainers do not trim, so each is a label to learn. A tab or a no-break space is an error where
    the labels lack it or Kaldi refuses it.

    --fix tidies it.
    """
    census, context, pending = batch.census, batch.context, batch.legible()

    def is_stray(character: str) -> bool:
        return is_odd_space(character) and not (context.splits_words and character == "\t")

    for severity, test in (
        (ERROR, lambda each: is_stray(each) and (context.splits_words or context.lacks(each))),
        (WARNING, is_stray),
    ):
        found = census.find(test, pending)
        pending[found.rows] = False
        yield character_hits(
            found, "{character} at column {column} is not a plain space. --fix replaces it.", severity
        )
    if context.splits_words:
        return
    for side, test in (("starts", pc.starts_with), ("ends", pc.ends_with)):
        rows = pending & mask(test(census.texts, " "))
        pending &= ~rows
        yield hits(rows, f"The transcript {side} with a space. --fix trims it.", WARNING)
    doubled = census.occurrences(census.double_spaces(), pending)
    yield character_hits(
        doubled, "A second space follows the first, at column {column}. --fix merges them.", WARNING
    )


@text_fix(stray_whitespace, position=30, shortcut=lambda census, _: census.unless(census.untidy()))
def _tidy(text: str, context: Context) -> str:
    return tidy_spaces(text)


@rule(
    TEXT,
    ERROR,
    needs=(needs.transcript, needs.alphabet),
    badness=lambda column: column("duration"),
    if_nearly_all="The alphabet is probably the wrong one, or the text is not normalised yet.",
)
def out_of_alphabet(batch: Batch) -> Iterator[Hits]:
    """A transcript has a character that the alphabet or the tokenizer lacks.

    DeepSpeech stops when it reaches the row. NeMo silently deletes the character, and a tokenizer
    turns it into the unknown token.

    Add the character to the alphabet. --fix changes case and typography where that is enough, and
    --normalize punctuation strips punctuation. --unsafe-fixes strips only the marks that the labels lack.
    """
    context, census = batch.context, batch.census
    if not context.labels.restricts:
        return
    by_ids = batch.has("unknown_label")
    pending = batch.legible() & (mask(batch["unknown_label"]) | ~by_ids)
    positions = census.positions(context.lacks)
    for other_rule, test in (("invisible-character", is_invisible), ("stray-whitespace", is_odd_space)):
        if (reported := batch.failed(other_rule)).any():
            positions = positions[
                ~(reported[census.rows_of(positions)] & np.isin(positions, census.positions(test)))
            ]
            by_ids &= ~reported
    if not pending.all():
        positions = positions[pending[census.rows_of(positions)]]
    if (rows := census.rows_with(positions)).any():
        yield _lacking(batch, positions) if batch.needs_messages else Hits(np.flatnonzero(rows), "")
    pending &= ~rows
    yield hits(
        pending & by_ids,
        "The tokenizer gives its unknown id for part of the transcript.",
        found=batch["transcript"],
    )


def _lacking(batch: Batch, positions: Positions) -> Hits:
    census, context = batch.census, batch.context
    blamed = to_blame(census, context, positions)
    found = census.occurrences(blamed)
    listed, marks = _listed(census, blamed, found.rows, found.counts)
    message = fill(
        "The {labels} lacks {listed}. {hint}",
        labels="tokenizer" if isinstance(context.labels, Tokenizer | PieceList) else "alphabet",
        listed=listed,
        hint=advice(batch, positions, found.rows),
    )
    return Hits(found.rows, message, map_distinct(found.codes, chr), marks=marks)


def _cannot_fit(batch: Batch) -> Mask:
    """Marks the rows that cannot be respelt, to spare a corpus under the wrong alphabet a million tries."""
    return batch.census.holds(batch.context.respeller.cannot_fit)


def _respell_at_once(census: Census, context: Context) -> pa.Array:
    return context.respeller.fitted_at_once(census) if context.labels.restricts else census.texts


@text_fix(out_of_alphabet, position=90, hopeless=_cannot_fit, shortcut=_respell_at_once)
def _respell(text: str, context: Context) -> str:
    return context.respeller.fitted(text) if context.labels.restricts else text


def _listed(
    census: Census, positions: Positions, rows: Positions, counts: Positions
) -> tuple[pa.Array, pa.Array]:
    """Describes each row's first few distinct characters in words, and returns their columns too."""
    examined = np.minimum(counts, _OCCURRENCES_EXAMINED)
    owners = np.repeat(np.arange(len(rows)), examined)
    nth = np.arange(len(owners)) - np.repeat(np.cumsum(examined) - examined, examined)
    at = positions[np.searchsorted(positions, census.offsets[rows])[owners] + nth]
    distinct = np.sort(np.unique(owners << 21 | census.codes[at], return_index=True)[1])
    owners, at = owners[distinct], at[distinct]
    named = np.arange(len(owners)) - np.searchsorted(owners, owners) < _CHARACTERS_NAMED
    owners, at = owners[named], at[named]
    names = map_distinct(census.codes[at], lambda code: describe(chr(code)))
    columns = pa.array(at - census.offsets[rows][owners] + 1)
    items = fill("{name} at column {column}", name=names, column=columns)
    bounds = np.searchsorted(owners, np.arange(len(rows) + 1)).astype(np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(bounds, items), ", "), pa.ListArray.from_arrays(
        bounds, columns
    )


@rule(TEXT, BY_PROFILE)
def faulty_alphabet(batch: Batch) -> None:
    """The alphabet file does not say what it seems to.

    A byte order mark spoils the first label, and a label of two code points never matches. It is
    an error where a label is lost or the trainer refuses the file. Rows are judged against the
    labels that the trainer would really have.

    Correct the line, or write a new file with `corpuslint alphabet`.
    """


@rule(TEXT, WARNING, needs=_NEEDS)
def na_like_transcript(batch: Batch) -> Iterator[Hits]:
    """A transcript in a table is a word that pandas reads as missing, such as null or nan.

    It is a sound transcript: null is German for zero. But a script that loads the manifest with
    pandas gets a float there.

    Pass keep_default_na=False to pandas.read_csv.
    """
    if batch.context.copy_format.read_by_pandas:
        rows = mask(pc.less(pc.binary_length(batch["transcript"]), 9)) & ~batch.failed(*batch.errors)
        if rows.any():
            message = "pandas would read '{found}' as missing. Load the manifest with keep_default_na=False."
            yield hits(rows & batch.equals("transcript", *_NA_WORDS), message, found=batch["transcript"])


@rule(
    TEXT, WARNING, needs=(needs.only_if(lambda batch: batch.options.fixing.replacements, needs.transcript),)
)
def unwanted_spelling(batch: Batch) -> Iterator[Hits]:
    """A transcript holds text that [replacements] in the config file replaces.

    Two spellings of one sound, such as ё and е, split its examples between two labels.

    --fix applies the replacements.
    """
    pending = batch.legible()
    for old, new in batch.options.fixing.replacements.items():
        rows = pending & mask(pc.match_substring(batch.census.texts, old))
        pending &= ~rows
        yield hits(
            rows,
            "It holds '{found}', which the config replaces with '{expected}'. --fix applies that.",
            found=old,
            expected=new,
        )


def _unless_replaceable(census: Census, context: Context) -> pa.Array:
    rows = np.zeros(len(census.texts), bool)
    for old in context.options.fixing.replacements:
        if set(old) <= census.counts.keys():
            rows |= mask(pc.match_substring(census.texts, old))
    return census.unless(rows)


@text_fix(unwanted_spelling, position=70, shortcut=_unless_replaceable)
def _replace(text: str, context: Context) -> str:
    return context.respeller.replaced(text)
