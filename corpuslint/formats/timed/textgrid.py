"""Praat's TextGrid, in its long and its short form."""

import itertools
import re

from corpuslint.formats.json_records import Malformed, number_in
from corpuslint.formats.timed.cues import Annotations, Cue, Tier, on_one_line

# As Praat reads either form: texts, flags and free-standing numbers count, and all else is a comment.
_VALUE = re.compile(r'"(?:[^"]|"")*+"|<exists>|(?<![^\s=])[-+]?\.?\d[^\s"]*|![^\n]*')
# What aligners write between the words.
_PAUSES = {"", "sil", "sp", "SIL", "<sil>", "<SIL>", "<eps>", "<p:>", "#", "_"}
_FILE_VALUES, _TIER_VALUES = 6, 5  # before the first tier, and before a tier's first entry


def parse_textgrid(text: str) -> Annotations:
    """praatio gets the bare values, since it loses signs, exponents and a last line in the long form."""
    from praatio.utilities.textgrid_io import parseTextgridStr

    values = [each for each in _VALUE.finditer(text) if each[0][0] != "!"]
    starts = [0, *(each.start() for each in values)]
    lines = list(itertools.accumulate(text.count("\n", *pair) for pair in itertools.pairwise(starts)))
    bare = "".join(f"{each[0]}\n" for each in values[2:])
    tiers, at = [], _FILE_VALUES
    try:
        parsed = parseTextgridStr(f'"ooTextFile short"\n"TextGrid"\n\n{bare}', includeEmptyIntervals=True)
        for tier in parsed["tiers"]:
            stated, entries, at = int(values[at + _TIER_VALUES - 1][0]), tier["entries"], at + _TIER_VALUES
            if stated != len(entries):
                raise Malformed(
                    f"Its tier '{tier['name']}' has {len(entries):,} of the {stated:,} entries that it"
                    " states, so the file is cut short or damaged."
                )
            if tier["class"] == "IntervalTier":
                first_lines = lines[at + 2 : at + 3 * stated : 3]
                cues = [
                    Cue(line + 1, _seconds(start), _seconds(end), on_one_line(label))
                    for (start, end, label), line in zip(entries, first_lines, strict=True)
                    if label not in _PAUSES
                ]
                tiers.append(Tier(cues, tier["name"]))
            at += sum(map(len, entries))
        if len(parsed["tiers"]) < int(values[_FILE_VALUES - 1][0]):
            raise Malformed("It has fewer tiers than it states, so it is cut short.")
    except (ValueError, IndexError, OverflowError):
        raise Malformed("It is not a whole TextGrid. Save it again from Praat, as a text file.") from None
    return Annotations(tiers)


def _seconds(written: str) -> float:
    if (seconds := number_in(written)) is None:
        raise Malformed(f"It has {written[:80]!r} where a time belongs.")
    return seconds
