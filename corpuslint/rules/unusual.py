"""Rules about text that is unlike the rest of its corpus."""

from collections import Counter
from collections.abc import Iterator

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hit, Hits, character_hits, one_by_one
from corpuslint.engine.rule import rule
from corpuslint.rules.text import TEXT
from corpuslint.schema.arrays import map_distinct
from corpuslint.schema.findings import WARNING
from corpuslint.text.characters import is_invisible, script
from corpuslint.text.markers import between_markers, markers_in
from corpuslint.text.scripts import writing_system

_NEEDS = (needs.transcript,)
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


@rule(TEXT, WARNING, needs=_NEEDS, threshold=0.05, compares_text=True)
def foreign_script(batch: Batch) -> Iterator[Hits]:
    """A whole transcript is in another script than the rest of its input.

    It is usually a transliteration, a translation or a row of another corpus. A script that more
    than three rows and more than the threshold's share are written in counts as a second language,
    and so does one that is mixed into a third of the rows.

    Listen, and transcribe it in the corpus's script.
    """
    census, usual = batch.census, batch.norms.scripts
    strays = usual.strays(batch.threshold("foreign-script"))
    if not census.has(lambda each: writing_system(each) in strays):
        return
    native = census.matches_any(lambda each: writing_system(each) not in ("", *strays))
    native |= batch.has("translated_into")
    found = []
    for row, text in batch.texts(
        ~native & batch.legible() & ~batch.reported("out-of-alphabet", *_EXPLAINING)
    ):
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
    context = batch.context
    counts = batch.norms.characters
    rare = _rare_characters(counts, batch.threshold("rare-character"))
    found = batch.census.find(
        lambda each: each in rare and not (context.lacks(each) or is_invisible(each) or each.isspace()),
        batch.legible() & ~batch.reported(*_EXPLAINING, "foreign-script"),
    )
    if len(found.rows):
        times = map_distinct(
            found.codes, lambda code: "once" if counts[chr(code)] == 1 else f"{counts[chr(code)]} times"
        )
        yield character_hits(
            found,
            "{character} at column {column} occurs only {times} in the corpus. Is it a typo?",
            times=times,
        )
