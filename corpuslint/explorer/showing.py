"""Corpus text as the page may show it."""

import math
from typing import Any

from corpuslint.report.views.markup import by_direction
from corpuslint.text.characters import visible

_MOST_CHARACTERS = 2000


def shown(value: Any, most: int = _MOST_CHARACTERS) -> str:
    """Any cell, as text that cannot act on what surrounds it."""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.3g}" if abs(value) < 1 else f"{value:.2f}"
    text = "" if value is None else str(value)
    return visible(text[:most]) + "…" * (len(text) > most)


def sentence(text: str) -> list[str]:
    return by_direction(shown(text))
