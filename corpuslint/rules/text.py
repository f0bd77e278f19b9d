"""Rules about what a transcript says: against the labels, by itself, and against the rest of its corpus."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.context import Context
from corpuslint.engine.fixes.text import text_fix
from corpuslint.engine.hits import Hit, Hits, character_hits, hits, one_by_one
from corpuslint.engine.rule import BY_PROFILE, Family, rule
from corpuslint.rules.alphabet_advice import advice, to_blame
from corpuslint.schema.arrays import Mask, Positions, are_whitespace, fill, map_distinct, mask
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.text.census import Census
from corpuslint.text.characters import describe, is_invisible, is_odd_space, script
from corpuslint.text.labels.tokenizers import PieceList, Tokenizer
from corpuslint.text.markers import CLUES, SUSPECT, Marker, between_markers, has_words, markers_in
from corpuslint.text.scripts import writing_system

TEXT = Family("text", position=60)

_NEEDS = (needs.transcript,)
_OCCURRENCES_EXAMINED, _CHARACTERS_NAMED = 12, 4
# What pandas.read_csv takes for a missing value by default.
_NA_WORDS = ("#N/A", "#N/A N/A", "#NA", "-1.#IND", "-1.#QNAN", "-NaN", "-nan", "1.#IND", "1.#QNAN", "<NA>",
             "N/A", "NA", "NULL", "NaN", "None", "n/a", "nan", "null")  # fmt: skip
_SHOWN_CHARACTERS = 60
# What an export writes for each letter that its encoding lacks. One ??? is how annotators say "unclear".
_LOST_LETTERS = r"[?□]{4}|[?□]{2}\PL*\s\PL*[?□]|[?□]\PL*\s\PL*[?□]{2}|#{5}"
_MARKS_AMONG_LETTERS = 8
_CHARACTERS_FOR_RARITY = 2000
_LARGE_SCRIPTS = ("CJK", "HANGUL", "HIRAGANA", "KATAKANA", "ETHIOPIC", "YI")
# The odd characters of these rules' rows have been accounted for.
_EXPLAINING = (
    "compatibility-letter",
    "variant-letter",
    "special-token",
    "leftover-markup",
    "wordless-transcript",
)


@rule(TEXT, ERROR, needs=_NEEDS, if_nearly_all="The text may be in another column: see --text-column.")
def empty_transcript(batch: Batch) -> Iterator[Hits]:
    """The transcript is empty, or only whitespace.

    TensorFlow's CTC loss stops with "Labels length is zero"; PyTorch's teaches the model to say nothing.

    Transcribe the clip. For noise-only clips under a trainer that accepts them,
    pass --ignore empty-transcript.
    """
    yield hits(are_whitespace(batch["transcript"]), "The transcript is empty. Transcribe the clip.")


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
    return " ".join(text.split())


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
            is_reported = reported[census.rows_of(positions)] & np.isin(positions, census.positions(test))
            positions = positions[~is_reported]
            by_ids &= ~reported
    if not pending.all():
        positions = positions[pending[census.rows_of(positions)]]
    if (rows := census.rows_with(positions)).any():
        yield _lacking(batch, positions) if batch.needs_messages else Hits(np.flatnonzero(rows), "")
    pending &= ~rows
    message = "The tokenizer gives its unknown id for part of the transcript."
    yield hits(pending & by_ids, message, found=batch["transcript"])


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
    return context.respeller.fitted_at_once(census)


@text_fix(out_of_alphabet, position=90, hopeless=_cannot_fit, shortcut=_respell_at_once)
def _respell(text: str, context: Context) -> str:
    return context.respeller.fitted(text)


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
    listed = pc.binary_join(pa.ListArray.from_arrays(bounds, items), ", ")
    return listed, pa.ListArray.from_arrays(bounds, columns)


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

    The transcript is valid: null is German for zero. But a script that loads the manifest with pandas gets a
    float there.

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
        message = "It holds '{found}', which the config replaces with '{expected}'. --fix applies that."
        yield hits(rows, message, found=old, expected=new)


def _unless_replaceable(census: Census, context: Context) -> pa.Array:
    rows = np.zeros(len(census.texts), bool)
    for old in context.options.fixing.replacements:
        if set(old) <= census.counts.keys():
            rows |= mask(pc.match_substring(census.texts, old))
    return census.unless(rows)


@text_fix(unwanted_spelling, position=70, shortcut=_unless_replaceable)
def _replace(text: str, context: Context) -> str:
    return context.respeller.replaced(text)


def _unexplained(batch: Batch) -> Mask:
    return batch.legible() & ~batch.failed("out-of-alphabet", "reserved-symbol")


@rule(TEXT, WARNING, needs=_NEEDS)
def special_token(batch: Batch) -> Iterator[Hits]:
    """A transcript holds the tokenizer's word separator or one of its special tokens.

    The tokenizer does not read it as text. A | typed for the Devanagari full stop (danda) trains as a space
    under a wav2vec2 vocabulary, and </s> ends the sentence.

    Remove it, or map it under [replacements] and pass --fix.
    """
    census, reserved = batch.census, batch.labels.reserved
    possible = sorted((each for each in reserved if set(each) <= census.counts.keys()), key=len, reverse=True)
    if not possible:
        return
    token = re.compile("|".join(map(re.escape, possible)))
    suspect = census.holds({each[0] for each in possible}.__contains__) & _unexplained(batch)
    found = []
    for row, text in batch.texts(suspect):
        if match := token.search(text):
            what = f"'{match[0]}' at column {match.start() + 1} is {reserved[match[0]]}"
            message = f"{what}, and does not train as text. Remove or replace it."
            found.append(Hit(row, message, match[0], None, _columns(*match.span())))
    yield one_by_one(found)


def _columns(start: int, end: int) -> list[int]:
    return list(range(start + 1, end + 1))


def _is_meant(marker: Marker, batch: Batch) -> bool:
    """Tells whether a marker is a known tag. A data dir's noise words are checked by --lang instead."""
    context = batch.context
    return marker.text in context.tags or (context.splits_words and marker.is_tag)


@rule(TEXT, BY_PROFILE, needs=_NEEDS, if_nearly_all="The text may be in another column: see --text-column.")
def leftover_markup(batch: Batch) -> Iterator[Hits]:
    """A transcript holds HTML, subtitle markup, or a placeholder of a scorer or an annotator.

    Nobody said &amp;, <i> or [music], and a subword model learns to write them. It is an error
    where they are all that the transcript has. Tags that the tokenizer or the lexicon holds pass,
    and so do the noise words of a Kaldi dir.

    Remove the markup, or map it under [replacements] and pass --fix.
    """
    census = batch.census
    if not (suspect := census.holds(CLUES.__contains__)).any():
        return
    suspect[suspect] = mask(pc.match_substring_regex(census.texts.filter(suspect), SUSPECT, ignore_case=True))
    found: dict[str, list[Hit]] = {ERROR: [], WARNING: []}
    for row, text in batch.texts(suspect & _unexplained(batch)):
        strays = [each for each in markers_in(text) if not _is_meant(each, batch)]
        if not strays or not has_words(text):
            continue
        kind, first, start = strays[0]
        if any(map(has_words, between_markers(text, strays))) or any(each.may_hold_speech for each in strays):
            severity, message = WARNING, f"'{first}' at column {start + 1} is {kind}. Remove it."
        else:
            severity = ERROR
            message = f"'{text[:_SHOWN_CHARACTERS]}' is only {kind}, which no one spoke. Transcribe the clip."
        found[severity].append(Hit(row, message, first, None, _columns(start, start + len(first))))
    for severity, each in found.items():
        yield one_by_one(each, severity)


@rule(
    TEXT,
    BY_PROFILE,
    needs=_NEEDS,
    if_nearly_all="The manifest was saved in an encoding that lacks its letters. Export it again as UTF-8.",
)
def wordless_transcript(batch: Batch) -> Iterator[Hits]:
    """A transcript has no letter or digit.

    Scoring normalises it to nothing, and the model learns to answer speech with punctuation. It is
    an error where an export has turned the letters into question marks, as in ?????? ???.

    Transcribe the clip, or export the manifest again as UTF-8.
    """
    census = batch.census
    pending = _unexplained(batch) & ~batch.reported("special-token", "leftover-markup")
    letterless, destroyed = ~census.matches_any(str.isalpha) & pending, batch.none()
    if census.counts.get("?", 0) >= _MARKS_AMONG_LETTERS:  # the export has spared Latin words
        destroyed = pending & (census.count("?".__eq__) >= _MARKS_AMONG_LETTERS)
        for row, text in batch.texts(destroyed):
            lost = [word for word in text.split() if not word.strip("?,.!")]
            marks = "".join(lost).count("?")
            is_most = marks >= max(_MARKS_AMONG_LETTERS, sum(map(str.isalpha, text)))
            destroyed[row] = "???" in text and len(lost) > 1 and is_most
    if not (letterless | destroyed).any():
        return
    letterless &= census.holds(lambda each: not each.isspace())  # blank ones are empty-transcript's
    rows, shown = np.flatnonzero(letterless), pc.utf8_slice_codeunits(census.texts, 0, _SHOWN_CHARACTERS)
    destroyed[rows] = mask(pc.match_substring_regex(census.texts.take(rows), _LOST_LETTERS))
    message = "'{found}' is what an export leaves of letters that it cannot write. Export it again as UTF-8."
    yield hits(destroyed, message, ERROR, found=shown)
    wordless = letterless & ~destroyed & ~census.matches_any(str.isalnum)
    yield hits(wordless, "'{found}' has no letter or digit. Transcribe the clip.", WARNING, found=shown)


@rule(TEXT, WARNING, needs=_NEEDS, threshold=0.05, compares_text=True)
def foreign_script(batch: Batch) -> Iterator[Hits]:
    """A whole transcript is in another script than the rest of its input.

    It is usually a transliteration, a translation or a row of another corpus. A script passes as a second
    language if more than three rows, and a larger share of the rows than the threshold, are written in it. So
    does a script that occurs in over a third of the rows.

    Listen, and transcribe it in the corpus's script.
    """
    census, usual = batch.census, batch.norms.scripts
    strays = usual.strays(batch.threshold("foreign-script"))
    if not census.has(lambda each: writing_system(each) in strays):
        return
    native = census.matches_any(lambda each: writing_system(each) not in ("", *strays))
    native |= batch.has("translated_into")
    suspect = ~native & batch.legible() & ~batch.reported("out-of-alphabet", *_EXPLAINING)
    found = []
    for row, text in batch.texts(suspect):
        words = (word for each in between_markers(text, list(markers_in(text))) for word in each.split())
        spoken = "".join(word for word in words if word not in batch.context.tags)
        if name := next(filter(None, map(writing_system, spoken)), None):
            message = (
                f"It is written in {name} script, and its input in {usual.main}. Is it this clip's text?"
            )
            found.append(Hit(row, message, name, usual.main))
    yield one_by_one(found)


def _rare_characters(counts: Counter[str], share: float) -> set[str]:
    total = counts.total()
    if total < _CHARACTERS_FOR_RARITY:
        return set()
    scripts: Counter[str] = Counter()
    for character, count in counts.items():
        scripts[script(character)] += count

    def is_expected(character: str) -> bool:
        # A small corpus may have one q, and any Chinese corpus has thousands of rare characters.
        basic = "a" <= character.lower() <= "z" or "а" <= character.lower() <= "я" or character in "ёЁ"
        common_case = any(counts[other] > 1 for other in {character.lower(), character.upper()} - {character})
        return common_case or (
            (basic or script(character) in _LARGE_SCRIPTS) and scripts[script(character)] > total / 20
        )

    return {
        each for each, count in counts.items() if count <= max(share * total, 1) and not is_expected(each)
    }


@rule(TEXT, WARNING, needs=_NEEDS, threshold=1e-5, compares_text=True)
def rare_character(batch: Batch) -> Iterator[Hits]:
    """A character occurs once, or in a smaller share of all text than the threshold.

    It is usually a typo or a leftover of markup, and a model cannot learn a label that it hardly sees.

    Correct the transcript, or map the character under [replacements] and pass --fix.
    """
    context, counts = batch.context, batch.norms.characters
    rare = _rare_characters(counts, batch.threshold("rare-character"))
    found = batch.census.find(
        lambda each: each in rare and not (context.lacks(each) or is_invisible(each) or each.isspace()),
        batch.legible() & ~batch.reported(*_EXPLAINING, "foreign-script"),
    )
    times = map_distinct(
        found.codes, lambda code: "once" if counts[chr(code)] == 1 else f"{counts[chr(code)]} times"
    )
    message = "{character} at column {column} occurs only {times} in the corpus. Is it a typo?"
    yield character_hits(found, message, times=times)
