"""Repairing transcripts. No repair deletes a letter or a digit, and a second pass changes nothing."""

import functools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from corpuslint.engine.batch import Batch, Context
from corpuslint.engine.findings import drafted, run_rule
from corpuslint.engine.rule import Hits
from corpuslint.model.arrays import fill, replace_at, with_columns
from corpuslint.model.schema import ERROR, WARNING
from corpuslint.text.characters import JOINERS, REPLACEMENT, is_invisible, is_punctuation, uses_joiners
from corpuslint.text.lookalikes import swap_lookalikes
from corpuslint.text.mojibake import undo_mojibake

_APOSTROPHES, _QUOTES, _DASHES = "'’‘ʼ`´′‛", '"“”„‟«»″', "-‐‑‒–—―−"
_TYPOGRAPHY = {each: family for family in (_APOSTROPHES, _QUOTES, _DASHES) for each in family}
_SPOKEN_MARKS = "%‰&#@§*[]{}"  # they stand for words, or mark what is not one, so the row is dropped instead
# Punctuation and letters of cp1252 that were read as Latin-1. Deleting them would destroy the way back.
_MISREAD = {
    code: text
    for code in range(0x80, 0xA0)
    if (text := bytes([code]).decode("cp1252", "ignore")) and code != 0x85
}
_FINAL_SIGMA = re.compile(r"(?<=\w)Σ\b")
_MAX_PASSES = 4


class _Repairer:
    def __init__(self, context: Context) -> None:
        self._lacks = functools.cache(context.lacks)
        self._unsafe = context.options.fixing.unsafe_fixes
        self._restricts = context.labels.restricts
        runs = context.policy.runs
        self._replacements = context.options.fixing.replacements if runs("unwanted-spelling") else {}
        self._replaceable = re.compile(
            "|".join(map(re.escape, sorted(self._replacements, key=len, reverse=True))) or "(?!)"
        )
        self._stand_in = functools.cache(self._find_stand_in)
        steps: list[tuple[str, Callable[[str], str], bool]] = [
            ("mojibake", undo_mojibake, self._unsafe),
            ("invisible-character", lambda text: text.translate(_MISREAD), self._unsafe),
            ("invisible-character", _without_invisible, True),
            ("stray-whitespace", _tidy_spaces, True),
            ("unnormalized-text", self._normalized, True),
            ("unwanted-spelling", self._replaced, bool(self._replacements)),
            ("mixed-script", swap_lookalikes, self._unsafe),
            ("out-of-alphabet", self._fitted, self._restricts),
        ]
        self.rules = list(dict.fromkeys(name for name, _, _ in steps))
        self._steps = [(name, step) for name, step, wanted in steps if wanted and runs(name)]

    def repair(self, text: str) -> list[tuple[str, str, str]]:
        """Each change: its rule, the text before, and the text after."""
        changes: list[tuple[str, str, str]] = []
        for _ in range(_MAX_PASSES):
            count = len(changes)
            for name, step in self._steps:
                if (new := step(text)) != text:
                    changes.append((name, text, new))
                    text = new
            # One change can open the way for another, but not in plain ASCII.
            if len(changes) == count or (
                text.isascii() and not self._replacements and changes[-1][0] == "out-of-alphabet"
            ):
                break
        return changes if text.strip() else []

    def _fits(self, text: str) -> bool:
        return not any(map(self._lacks, set(text)))

    def _normalized(self, text: str) -> str:
        normal = unicodedata.normalize("NFC", text)
        composed = [each for each in set(normal) - set(text) if self._lacks(each)]
        # An alphabet may have the combining mark, and not the composed letter.
        return text if any(len(self._stand_in(each) or "") > 1 for each in composed) else normal

    def _replaced(self, text: str) -> str:
        return self._replaceable.sub(lambda match: self._replacements[match[0]], text)

    def _find_stand_in(self, character: str) -> str | None:
        """The same thing in another case, Unicode form or typography, if the labels have that."""
        cases = [character.lower(), character.upper(), character.lower().replace("\u0307", "")]
        if character == "I" and not self._lacks("ı"):  # Turkish and its neighbours
            cases.insert(0, "ı")
        decomposed = [unicodedata.normalize("NFD", each) for each in (character, *cases)]
        others = [
            *cases,
            *_TYPOGRAPHY.get(character, ""),
            *decomposed,
            *(["..."] if character == "…" else []),
        ]
        return next((new for other in others if (new := self._replaced(other)) and self._fits(new)), None)

    def cannot_fit(self, character: str) -> bool:
        strippable = self._unsafe and _is_strippable(character)
        return self._lacks(character) and not strippable and self._stand_in(character) is None

    def _fitted(self, text: str) -> str:
        """Changed only if all of it then fits."""
        table: dict[int, str] = {}
        ends_word = "ς" if self._lacks("Σ") and not self._lacks("ς") else "Σ"
        for character in filter(self._lacks, set(text)):
            new = self._stand_in(character)
            if new is None and self._unsafe and _is_strippable(character):
                # A hyphen or a slash parts two words; an apostrophe or a quote does not.
                new = "" if character in _APOSTROPHES + _QUOTES else " "
                if character not in _QUOTES and re.search(rf"(?<![^\W\d]){re.escape(character)}\d", text):
                    return text  # 3.5 is not 3 5, nor -5 5
            if new is None:
                return text
            table[ord(character)] = new
        if not table:
            return text
        fitted = _FINAL_SIGMA.sub(ends_word, text).translate(table)
        fitted = _tidy_spaces(fitted) if self._unsafe else fitted
        fitted = fitted.replace(" ", "") if self._lacks(" ") and " " not in text else fitted
        return fitted if fitted.strip() else text


def _is_strippable(character: str) -> bool:
    typographic = character in _TYPOGRAPHY and not character.isalpha()
    return (is_punctuation(character) or typographic) and character not in _SPOKEN_MARKS


def _tidy_spaces(text: str) -> str:
    return " ".join(text.split())


def _without_invisible(text: str) -> str:
    if text.isascii() and text.isprintable():
        return text
    doomed = {each for each in set(text) if is_invisible(each) and ord(each) not in _MISREAD}
    if doomed & set(JOINERS) and any(map(uses_joiners, text)):
        doomed -= set(JOINERS)
    # A private or unassigned code point may be a letter that this Python does not know.
    return text.translate(
        {ord(each): None for each in doomed if unicodedata.category(each) not in ("Co", "Cn")}
    )


def with_repaired_text(batch: Batch, drafts: list[pa.Table]) -> pa.Table:
    repairer = _Repairer(batch.context)
    batch.table = with_columns(batch.table, {"unknown_label": pa.nulls(len(batch), pa.bool_())})
    marked = {name: batch.none() for name in repairer.rules}
    for name in repairer.rules:
        for found in run_rule(batch, name):
            marked[name][found.rows] = True
    # Stripping mojibake of its odd characters would destroy the way back.
    hopeless = (
        ~batch.has("cells")
        | batch.census.holds(REPLACEMENT.__eq__)
        | (marked["mojibake"] & (not batch.options.fixing.unsafe_fixes))
    )
    # Spares a corpus under the wrong alphabet a million attempts.
    marked["out-of-alphabet"] &= ~batch.census.holds(repairer.cannot_fit)
    rows = np.flatnonzero(np.logical_or.reduce(list(marked.values())) & ~hopeless)

    by_rule: defaultdict[str, dict[int, tuple[str, str]]] = defaultdict(dict)
    results: dict[int, tuple[str, str]] = {}
    for row, text in zip(rows.tolist(), batch["transcript"].take(rows).to_pylist(), strict=True):
        for name, before, after in repairer.repair(text):
            by_rule[name][row] = (by_rule[name].get(row, (before,))[0], after)
            results[row] = (text, after)
    for name, changes in by_rule.items():
        before, after = (pa.array(texts, pa.string()) for texts in zip(*changes.values(), strict=True))
        message = fill("The transcript was changed from '{before}' to '{after}'.", before=before, after=after)
        changed = np.array(list(changes))
        was_error = batch.failed(name)[changed] | (batch.context.policy.rules[name].severity == ERROR)
        for severity, part in ((ERROR, was_error), (WARNING, ~was_error)):
            found = Hits(
                changed[part], message.filter(part), before.filter(part), after.filter(part), severity
            )
            drafts.append(drafted(batch, name, found, fixed=True))
    results = {row: pair for row, pair in results.items() if pair[0] != pair[1]}
    at = np.array(list(results), np.intp)
    columns = {
        name: replace_at(batch[name], at, [pair[side] for pair in results.values()])
        for side, name in enumerate(("original_transcript", "transcript"))
    }
    return with_columns(batch.table, columns)
