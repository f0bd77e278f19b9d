"""The templates, and transcripts with their offending characters marked."""

import base64
import functools
import itertools
from collections.abc import Collection
from typing import Any

import jinja2

from corpuslint.report.views import words
from corpuslint.text.characters import JOINERS, code_point, is_invisible, is_odd_space, visible

_MAX_TRANSCRIPT = 500


def marked(transcript: str | None, columns: Collection[int], missing: set[str]) -> list[tuple[str, bool]]:
    """Runs of text, and whether each is at fault. `columns` count from 1."""
    text = transcript or ""
    pieces = []
    for column, character in enumerate(text[:_MAX_TRANSCRIPT], 1):
        faulty = character in missing or column in columns
        hidden = is_odd_space(character) or (is_invisible(character) and (faulty or character not in JOINERS))
        pieces.append((f"<{code_point(character)}>" if hidden else character, faulty or hidden))
    pieces += [("…", False)] * (len(text) > _MAX_TRANSCRIPT)
    return [
        ("".join(piece for piece, _ in run), faulty)
        for faulty, run in itertools.groupby(pieces, key=lambda piece: piece[1])
    ]


def data_url(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _as_text(value: Any) -> Any:
    """Escaping stops `<script>`; this stops a right-to-left override from reordering the page."""
    return visible(value) if type(value) is str else "" if value is None else value


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("corpuslint.report.views"),
        autoescape=True,
        finalize=_as_text,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["words"] = words
    environment.filters["commas"] = "{:,}".format
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
