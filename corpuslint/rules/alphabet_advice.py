"""Which of the characters that the labels lack stand in the way of a row, and what would move them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import mended
from corpuslint.schema.arrays import Mask, Positions, map_distinct, mask_at, replace_at
from corpuslint.text.census import SPACE, Census
from corpuslint.text.characters import JOINERS, describe
from corpuslint.text.forms import may_differ_from_nfc, nfc
from corpuslint.text.punctuation import inner_marks, inseparable_marks, is_strippable

_OTHER_FIXES = (
    "invisible-character",
    "unnormalized-text",
    "compatibility-letter",
    "mixed-script",
    "variant-letter",
)
_BY_HAND = "Add it to the labels, or respell the text."
_ALL_FOREIGN = "Nothing is left without them: is it the right alphabet?"
_UPPER_CASED = "The trainer upper-cases the text first, so the tokenizer must know the capitals."


def _inseparable(census: Census, marks: Positions) -> Mask:
    """Marks the punctuation that belongs to a word, a number or a marker. None does that ends a word."""
    suspect = census.rows_with(marks[census.neighbours(marks)[1] != SPACE])
    if not suspect.any():
        return np.zeros(len(marks), bool)
    inner, unsure = inner_marks(census)
    rows = np.flatnonzero(suspect & unsure)
    texts = zip(census.offsets[rows].tolist(), census.texts.take(rows).to_pylist(), strict=True)
    others = np.array([start + at for start, text in texts for at in inseparable_marks(text)], np.intp)
    return mask_at(len(census.codes), inner[~unsure[census.rows_of(inner)]], others)[marks]


def _beyond_any_fix(census: Census, context: Context, lacking: Positions) -> Positions:
    positions = census.among(lacking, context.respeller.cannot_respell)
    is_mark = census.passing(census.codes[positions], is_strippable)
    stays = ~is_mark
    stays[is_mark] = _inseparable(census, positions[is_mark])
    return positions[stays]


def to_blame(census: Census, context: Context, lacking: Positions) -> Positions:
    """Picks the characters at fault. A row is respelt only whole, so one digit leaves innocent capitals."""
    fixing = context.options.fixing
    if not fixing.fix:
        return lacking
    blamed = (
        _beyond_any_fix(census, context, lacking)
        if fixing.unsafe_fixes
        else census.among(lacking, context.respeller.cannot_respell)
    )
    is_blamed = mask_at(len(census.codes), blamed)[lacking]
    return lacking[is_blamed | ~census.rows_with(blamed)[census.rows_of(lacking)]]


def advice(batch: Batch, lacking: Positions, rows: Positions) -> pa.Array:
    """Names for each row the flags that would keep it, or else the character that no flag helps with."""
    census, context = batch.census, batch.context
    stuck = census.occurrences(_beyond_any_fix(census, context, lacking))
    obstacle = np.zeros(len(batch), np.int64)
    obstacle[stuck.rows] = stuck.codes
    letters = np.bincount(census.rows_of(census.among(lacking, str.isalpha)), minlength=len(batch))
    is_spelt = census.holds(lambda each: each.isalpha() and not context.respeller.cannot_respell(each))
    is_foreign = ((letters > 1) & ~is_spelt)[rows]
    hopeless = pc.if_else(
        census.holds(str.isalnum)[rows],
        pc.if_else(
            is_foreign,
            _UPPER_CASED if context.labels.upper_cases else _ALL_FOREIGN,
            map_distinct(obstacle[rows], _why_it_stays),
        ),
        "It has no words. Transcribe the clip.",
    )
    # Only a trial can tell where other fixes take part, or where a mark may have to become a space.
    doubtful = np.flatnonzero((batch.reported(*_OTHER_FIXES)[rows] | context.lacks(" ")) & ~is_foreign)
    tried = _trial(Census(census.texts.take(rows[doubtful])), context) if len(doubtful) else []
    flags = pc.if_else(pc.is_null(hopeless), _flags(census, context, lacking, rows), None)
    return pc.coalesce(replace_at(flags, doubtful, tried), hopeless, _BY_HAND)


def _why_it_stays(code: int) -> str | None:
    if not code:
        return None
    if chr(code) in JOINERS:
        return (
            f"{describe(chr(code))} is silent, but part of the spelling. Add it to the labels, or map it to a"
            " space or to nothing under [replacements] and pass --fix."
        )
    if is_strippable(chr(code)):
        return f"No fix removes {describe(chr(code))} from inside a word, a number or a marker. {_BY_HAND}"
    return f"No fix removes {describe(chr(code))}, which may have been spoken. {_BY_HAND}"


def _flags(census: Census, context: Context, lacking: Positions, rows: Positions) -> pa.Array:
    """Names the flags that fix rows in which case, typography and punctuation are all that is wrong."""
    respeller = context.respeller

    def has(test: Callable[[str], object]) -> Mask:
        return census.rows_with(census.among(lacking, test))[rows]

    def is_respelt_by(case: Callable[[str], str]) -> Mask:
        return ~has(lambda each: respeller.stand_in(each) and any(map(context.lacks, case(each))))

    strips, by_lower, by_upper = has(respeller.cannot_respell), *map(is_respelt_by, (str.lower, str.upper))
    steps, fixes = _with_punctuation(context), context.options.fixing.fix
    hints, helped = zip(
        (f"--normalize {steps} fixes it.", strips & (fixes | ~has(respeller.stand_in))),
        ("--normalize lower,punctuation fixes it.", strips & by_lower),
        ("--normalize upper,punctuation fixes it.", strips & by_upper),
        (f"--fix with --normalize {steps} fixes it.", strips),
        ("Lower-casing fixes it: pass --fix.", by_lower),
        ("Upper-casing fixes it: pass --fix.", by_upper),
        ("The labels have it in another form: pass --fix.", np.ones(len(rows), bool)),
        strict=True,
    )
    return pa.array(hints).take(np.argmax(helped, axis=0))


def _with_punctuation(context: Context) -> str:
    """Returns the value of --normalize that adds that step to those which were given."""
    return ",".join(dict.fromkeys((*context.options.fixing.normalize, "punctuation")))


def _trial(census: Census, context: Context) -> list[str | None]:
    """Finds the first flags that make each text fit."""
    options = context.options
    steps = _with_punctuation(context)
    remedies = {
        "--fix mends it.": options.replaced(fix=True),
        f"--fix with --normalize {steps} fixes it.": options.replaced(fix=True, normalize=steps.split(",")),
        "--unsafe-fixes mends it.": options.replaced(unsafe_fixes=True),
    }
    hints = np.full(len(census.texts), None, object)
    pending = np.ones(len(hints), bool)
    for hint, changed in remedies.items():
        texts = mended(census.narrowed(pending), replace(context, options=changed))
        helped = np.flatnonzero(pending)[~Census(texts).holds(context.lacks)]
        hints[helped] = hint.removeprefix("--fix with ") if options.fixing.fix else hint
        pending[helped] = False
    may_fit = may_differ_from_nfc(census) | ~census.holds(context.lacks)
    rows = np.flatnonzero(~pending & may_fit)
    for row, text in zip(rows, census.texts.take(rows).to_pylist(), strict=True):
        if not any(map(context.lacks, set(nfc(text)))):
            hints[row] = "Unicode form NFC fixes it: pass --fix."
    return list(hints)
