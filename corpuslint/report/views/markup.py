"""The templates, and transcripts with their offending characters marked."""

import base64
import contextlib
import functools
import itertools
import os
import re
import unicodedata
from collections.abc import Collection
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from corpuslint.report.views import words
from corpuslint.text.characters import JOINERS, code_point, is_invisible, is_odd_space, visible
from corpuslint.version import __version__

MAX_TRANSCRIPT = 500
_VIRAMA = 9  # the combining class of the signs that fuse two consonants
_LAM, _ALEFS = "\u0644", "\u0622\u0623\u0625\u0627\u0671"
_RIGHT_TO_LEFT = "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e800-\U0001efff]"
_RIGHT_TO_LEFT_PHRASE = re.compile(f"({_RIGHT_TO_LEFT}(?:[ {JOINERS}]*{_RIGHT_TO_LEFT})*)")


def _continues(shape: str, character: str) -> bool:
    """Tells whether a font draws them as one: a letter and its accent, a conjunct, or lam and alef."""
    if unicodedata.category(character)[0] == "M" or character in JOINERS:
        return True
    if character in _ALEFS:
        return [each for each in shape if each.isalpha()] == [_LAM]
    return character.isalpha() and _VIRAMA in map(unicodedata.combining, shape.rstrip("\u200d")[-1:])


def marked(
    transcript: str | None, columns: Collection[int], missing: set[str], most: int = MAX_TRANSCRIPT
) -> list[tuple[str, bool]]:
    """Splits text into runs, each at fault or not. `columns` count from 1. No run ends in a ligature."""
    text = transcript or ""
    pieces: list[tuple[str, bool]] = []
    follows_text = False
    for column, character in enumerate(text[:most], 1):
        faulty = character in missing or column in columns
        hidden = is_odd_space(character) or (is_invisible(character) and (faulty or character not in JOINERS))
        if hidden:
            pieces.append((f"<{code_point(character)}>", True))
        elif follows_text and _continues(pieces[-1][0], character):
            pieces[-1] = (pieces[-1][0] + character, pieces[-1][1] or faulty)
        else:
            pieces.append((character, faulty))
        follows_text = not hidden
    if len(text) > most:
        pieces.append(("…", False))
    return [
        ("".join(piece for piece, _ in run), faulty)
        for faulty, run in itertools.groupby(pieces, key=lambda piece: piece[1])
    ]


def direction(transcript: str | None) -> str:
    """Returns the direction of most letters. A browser goes by the first, which may be a stray."""
    classes = list(map(unicodedata.bidirectional, (transcript or "")[:MAX_TRANSCRIPT]))
    return "rtl" if classes.count("R") + classes.count("AL") > classes.count("L") else "ltr"


def by_direction(text: str) -> list[str]:
    """Splits text into pieces, of which every second one runs from right to left."""
    return _RIGHT_TO_LEFT_PHRASE.split(text)


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _as_text(value: Any) -> Any:
    """Spells out hidden characters: escaping stops `<script>`, but not a right-to-left override."""
    return visible(value) if type(value) is str else "" if value is None else value


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """Compiling the page is a tenth of a small check. Like bytecode, it is kept where it can be."""

    def dump_bytecode(self, bucket: Bucket) -> None:
        with contextlib.suppress(OSError):
            os.makedirs(self.directory, exist_ok=True)
            super().dump_bytecode(bucket)


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("corpuslint.report.views"),
        bytecode_cache=_CompiledTemplates(
            os.path.join(os.path.dirname(__file__), "__pycache__"), f"%s-{__version__}.jinja"
        ),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = words
    environment.filters["commas"] = "{:,}".format
    environment.filters["direction"] = direction
    environment.filters["split_by_direction"] = by_direction
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
