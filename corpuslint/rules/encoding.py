"""Rules about how a transcript is encoded."""

import re
import unicodedata
from collections.abc import Callable, Iterator

import numpy as np
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import only_with, text_fix
from corpuslint.engine.hits import Hit, Hits, character_hits, hits, one_by_one
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.schema.arrays import Mask, Positions, map_distinct, mask
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.text import confusables
from corpuslint.text.census import SPACE, Census
from corpuslint.text.characters import (
    JOINERS,
    NON_JOINER,
    REPLACEMENT,
    code_point,
    describe,
    is_invisible,
    is_unprintable,
    is_virama,
    parts_words,
    uses_joiners,
)
from corpuslint.text.forms import (
    is_compatibility_form,
    may_be_compatibility_form,
    may_differ_from_nfc,
    nfc,
    plain_form,
)
from corpuslint.text.mojibake import suspects, undo_mojibake
from corpuslint.text.variants import is_kana_or_hangul

ENCODING = Family("encoding", position=50)

_NEEDS = (needs.transcript,)
_SHOWN_CHARACTERS = 60
# Punctuation and letters of cp1252 that were read as Latin-1. Deleting them would destroy the way back.
_MISREAD = {
    code: text
    for code in range(0x80, 0xA0)
    if (text := bytes([code]).decode("cp1252", "ignore")) and code != 0x85
}


@rule(ENCODING, ERROR, needs=_NEEDS, threshold=500_000)
def oversized_transcript(batch: Batch) -> Iterator[Hits]:
    """A transcript has more characters than the threshold, which by default is some nine hours of speech.

    It is usually a whole book, or many rows run together. No other rule reads it.

    Cut a long recording with `corpuslint segment`. If the row is meant, raise the limit with
    --threshold oversized-transcript=N.
    """
    if batch.oversized.any():
        yield hits(
            batch.oversized,
            "It has {found} characters, above the limit of {expected}. Cut it with `corpuslint segment`.",
            found=pc.utf8_length(batch["transcript"]),
            expected=int(batch.threshold("oversized-transcript")),
        )


@rule(ENCODING, ERROR, needs=_NEEDS)
def invalid_encoding(batch: Batch) -> Iterator[Hits]:
    """Text is not valid UTF-8, or holds U+FFFD where an earlier tool met such text.

    One bad byte stops DeepSpeech and NeMo. A whole file in a legacy encoding is reported once and loses no
    row. In a UTF-8 file, a row with invalid bytes is dropped.

    Train on the clean copy, which is UTF-8, and retype the dropped rows.
    """
    found = batch.census.find(REPLACEMENT.__eq__, ~batch.failed("invalid-encoding"))
    yield character_hits(
        found, "{character} at column {column} marks text that an earlier tool could not decode. Retype it."
    )


@rule(
    ENCODING,
    ERROR,
    needs=_NEEDS,
    if_nearly_all="The manifest was converted with the wrong codec; --unsafe-fixes restores it.",
)
def mojibake(batch: Batch) -> Iterator[Hits]:
    """Text was decoded with the wrong codec: Ð´Ð° or РґР° for да.

    The model learns to spell nonsense, and in bytes mode nothing complains.

    --unsafe-fixes restores it; better, export the manifest again.
    """
    if (suspect := suspects(batch.census) & ~batch.failed("invalid-encoding")).any():
        pairs = ((row, text, undo_mojibake(text)) for row, text in batch.texts(suspect))
        message = "It was decoded with the wrong codec, and probably reads '{}'. --unsafe-fixes restores it."
        yield one_by_one(
            Hit(row, message.format(meant[:_SHOWN_CHARACTERS]), text, meant)
            for row, text, meant in pairs
            if meant != text
        )


# Stripping mojibake of its odd characters would destroy the way back.
@text_fix(
    mojibake,
    position=10,
    unsafe=True,
    comes_first=True,
    shortcut=lambda census, _: census.unless(suspects(census)),
)
def _restore(text: str, context: Context) -> str:
    return undo_mojibake(text)


def _is_fatal_invisible(batch: Batch) -> Callable[[str], bool]:
    context = batch.context
    if any(each and each.cuts_text_at_nul for each in (context.copy_format, context.trainer_format)):
        return lambda character: character == "\0" or context.lacks(character)
    return lambda character: (context.splits_words and is_unprintable(character)) or context.lacks(character)


@rule(ENCODING, BY_PROFILE, needs=_NEEDS)
def invisible_character(batch: Batch) -> Iterator[Hits]:
    """A transcript holds a control, zero-width, private or unassigned character.

    It splits one word into two that look alike. It is an error where the labels lack it or the trainer
    refuses it. ZWNJ and ZWJ pass in the scripts that need them, such as Persian and Hindi, but not a ZWNJ
    that is doubled or lies at the edge of a word, where it has no effect.

    --fix removes it, unless it is private or unassigned and so may be a letter.
    """
    census, is_fatal = batch.census, _is_fatal_invisible(batch)
    pending = batch.legible()
    for severity, test in (
        (ERROR, lambda each: is_invisible(each) and is_fatal(each)),
        (WARNING, is_invisible),
    ):
        positions = census.positions(test)
        if len(positions) and census.has(JOINERS.__contains__):
            spelling = census.holds(uses_joiners)[census.rows_of(positions)]
            spelling &= np.isin(census.codes[positions], list(map(ord, JOINERS)))
            positions = positions[~spelling | _are_stray(census, positions)]
        found = census.occurrences(positions, pending)
        pending[found.rows] = False
        if len(found.rows):
            is_all = ~census.matches_any(lambda each: not (is_invisible(each) or each.isspace()))[found.rows]
            remedy = pc.if_else(is_all, "Transcribe the clip.", map_distinct(found.codes, _invisible_remedy))
            yield character_hits(
                found, "{character} at column {column} cannot be seen. {remedy}", severity, remedy=remedy
            )


def _are_stray(census: Census, positions: Positions) -> Mask:
    """Marks the non-joiners that do nothing. After a virama, one shapes even the last letter of a word."""
    before, after = census.neighbours(positions)
    starts, ends = ((codes == SPACE) | census.passing(codes, parts_words) for codes in (before, after))
    is_idle = starts | (before == ord(NON_JOINER)) | (ends & ~census.passing(before, is_virama))
    return is_idle & (census.codes[positions] == ord(NON_JOINER))


def _unless_stray(run: re.Match[str]) -> str:
    before = run.string[run.start() - 1 : run.start()] or " "
    after = run.string[run.end() : run.end() + 1] or " "
    return "" if parts_words(before) or (parts_words(after) and not is_virama(before)) else NON_JOINER


def _may_be_a_letter(character: str) -> bool:
    """Tests for a private or unassigned code point, which may be a letter that this Python does not know."""
    return unicodedata.category(character) in ("Co", "Cn")


def _invisible_remedy(code: int) -> str:
    if code in _MISREAD:
        return f"It is probably {_MISREAD[code]}, read with the wrong codec. --unsafe-fixes restores it."
    if _may_be_a_letter(chr(code)):
        return "It may be a letter, so no fix removes it. Retype it."
    return "--fix removes it."


@text_fix(
    invisible_character, position=20, unsafe=True, shortcut=only_with(lambda each: ord(each) in _MISREAD)
)
def _read_as_cp1252(text: str, context: Context) -> str:
    return text.translate(_MISREAD)


@text_fix(invisible_character, position=21, shortcut=only_with(is_invisible))
def _without_invisible(text: str, context: Context) -> str:
    doomed = {each for each in set(text) if is_invisible(each) and ord(each) not in _MISREAD}
    if doomed & set(JOINERS) and any(map(uses_joiners, text)):
        doomed -= set(JOINERS)
    text = text.translate({ord(each): None for each in doomed if not _may_be_a_letter(each)})
    return re.sub(f"{NON_JOINER}+", _unless_stray, text)


def _unless_barred(remedy: str, is_applied: bool) -> str:
    return remedy if is_applied else "The labels have only this form of it, so no fix changes it."


@rule(ENCODING, WARNING, needs=_NEEDS)
def unnormalized_text(batch: Batch) -> Iterator[Hits]:
    """A transcript is not in Unicode form NFC.

    Trainers compare code points, so й as one code point and й as two are different labels. What
    --normalize changes is also recorded under this rule, as fixed.

    --fix normalises it.
    """
    found = []
    for row, text in batch.texts(may_differ_from_nfc(batch.census) & batch.legible()):
        if (normal := nfc(text)) != text:
            pairs = enumerate(zip(text, normal, strict=False))
            at = next((index for index, (old, new) in pairs if old != new), 0)
            points = " ".join(map(code_point, text[at : at + 2]))
            remedy = _unless_barred("--fix normalises it.", batch.context.respeller.normalized(text) != text)
            message = f"It is not in NFC: column {at + 1} has {points}. {remedy}"
            found.append(Hit(row, message, text, normal, [at + 1]))
    yield one_by_one(found)


@text_fix(
    unnormalized_text, position=40, shortcut=lambda census, _: census.unless(may_differ_from_nfc(census))
)
def _normalize(text: str, context: Context) -> str:
    return context.respeller.normalized(text)


@rule(ENCODING, WARNING, needs=_NEEDS)
def compatibility_letter(batch: Batch) -> Iterator[Hits]:
    """A letter is in a compatibility form: a ligature, an Arabic presentation form, a full-width letter.

    Text copied from a PDF has them. They look like the plain letters and are other labels, and NFC
    leaves them alone. Characters with a meaning of their own pass, such as µ, º and Thai ำ.

    --fix writes the plain letters.
    """
    census, context = batch.census, batch.context
    # Where the labels lack the form, out-of-alphabet reports it, and its fix is the same.
    is_lacking = context.lacks if batch.policy.runs("out-of-alphabet") else lambda character: False
    found = census.find(lambda each: is_compatibility_form(each) and not is_lacking(each), batch.legible())
    if len(found.rows):
        texts = census.texts.take(found.rows).to_pylist()
        remedies = [
            _unless_barred("--fix writes that.", context.respeller.in_plain_forms(text) != text)
            for text in texts
        ]
        yield character_hits(
            found,
            "{character} at column {column} is another form of '{plain}'. {remedy}",
            plain=map_distinct(found.codes, lambda code: plain_form(chr(code))),
            remedy=remedies,
        )


@text_fix(compatibility_letter, position=45, shortcut=only_with(may_be_compatibility_form))
def _in_plain_forms(text: str, context: Context) -> str:
    return context.respeller.in_plain_forms(text)


@rule(ENCODING, WARNING, needs=_NEEDS)
def mixed_script(batch: Batch) -> Iterator[Hits]:
    """A word mixes Latin letters with Cyrillic or Greek ones.

    A Latin o in a Russian word looks right and is another label. Whole Latin words pass, and so do scripts
    that mix by nature, such as Japanese. A foreign letter also passes if the corpus uses it throughout and
    hardly ever uses its native look-alike, since it is then part of the spelling.

    --unsafe-fixes swaps the look-alikes.
    """
    census, adopted = batch.census, batch.context.adopted
    rows = np.flatnonzero(confusables.may_mix_scripts(census, adopted) & batch.legible())
    suspect = batch.none()
    suspect[rows] = mask(pc.match_substring_regex(census.texts.take(rows), confusables.MIXED))
    found = []
    for row, text in batch.texts(suspect):
        if intruder := confusables.first_intruder(text, adopted):
            word, letter, column = intruder
            swapped = confusables.swap_lookalikes(word, adopted)
            remedy = "--unsafe-fixes swaps look-alikes." if swapped != word else "Retype the word."
            message = f"'{word[:_SHOWN_CHARACTERS]}' mixes scripts: column {column} is {describe(letter)}."
            found.append(Hit(row, f"{message} {remedy}", word, swapped, [column]))
    yield one_by_one(found)


@text_fix(
    mixed_script,
    position=80,
    unsafe=True,
    shortcut=lambda census, context: census.unless(confusables.may_mix_scripts(census, context.adopted)),
)
def _swap_lookalikes(text: str, context: Context) -> str:
    return confusables.swap_lookalikes(text, context.adopted)


def _is_variant(context: Context) -> Callable[[str], bool]:
    """A letter that [replacements] names is settled there."""
    variants, replaced = context.variants, context.options.fixing.replacements
    return lambda each: variants.is_rarer(each) and not {each, variants.letters.get(each)} & replaced.keys()


@rule(ENCODING, WARNING, needs=_NEEDS, compares_text=True)
def variant_letter(batch: Batch) -> Iterator[Hits]:
    """A letter is written in another way than in most of the corpus.

    Some keyboards type the Arabic yeh and kaf and others the Persian ones. Romanian s and t may have a
    cedilla or a comma, and a Chinese corpus may mix Traditional and Simplified characters. The model then has
    two labels for one sound. Only inputs in the same language are compared, and Pashto's two kinds of yeh
    pass.

    --unsafe-fixes writes the commoner form. To choose the other, map it under [replacements].
    """
    census, context = batch.census, batch.context
    rows = census.holds(is_variant := _is_variant(context)) & batch.legible()
    if context.variants.rarer_chinese and rows.any():
        rows &= ~census.holds(is_kana_or_hangul)
    if len((found := census.find(is_variant, rows)).rows):
        usual = map_distinct(found.codes, lambda code: context.variants.unified(chr(code)))
        yield character_hits(
            found,
            "{character} at column {column} is mostly written {usual} in the corpus. {remedy}",
            usual=map_distinct(usual, lambda letter: describe(letter[0])),
            remedy=map_distinct(
                usual,
                lambda letter: _unless_barred("--unsafe-fixes writes that.", not context.lacks(letter[0])),
            ),
        )


@text_fix(
    variant_letter,
    position=75,
    unsafe=True,
    shortcut=lambda census, context: census.unless(census.holds(_is_variant(context))),
)
def _in_the_commoner_form(text: str, context: Context) -> str:
    if not any(map(is_variant := _is_variant(context), text)):
        return text
    letters = {old: new for old, new in context.variants.letters.items() if is_variant(old)}
    return context.respeller.unless_worse(text, context.variants._replace(letters=letters).unified(text))
