"""Matching a row's language with a model's own codes, such as Whisper's `jw` or MMS's `srp-script_latin`."""

import functools
import re
from collections.abc import Iterable

from langcodes import Language, LanguageTagError

_WRITTEN_AS = {"nb": "no", "zlm": "ms"}  # Whisper's Norwegian is Bokmål, and MMS has Malay by its own code


def _parts(code: str) -> list[str]:
    return re.split(r"[-_]", code.strip().lower())


@functools.cache
def _standard(code: str) -> str | None:
    """Returns one code for all that name a language: `zh` for `zho` and for `cmn`."""
    try:
        language = Language.get(_parts(code)[0]).prefer_macrolanguage().language
    except LanguageTagError:
        return None
    return language and _WRITTEN_AS.get(language, language)


def nearest(code: str, known: Iterable[str]) -> str | None:
    """Returns the known code for this language. Of several, that in its script or its usual one wins."""
    if not (language := _standard(code)):
        return None
    stated = [part for part in _parts(code)[1:] if len(part) >= 4 and part != "script"]
    script = (stated[0] if stated else Language.get(language).maximize().script or "")[:3].lower()
    alike = (each for each in known if _standard(each) == language)
    return min(
        alike, key=lambda each: (each != code, f"script_{script}" not in each, len(each)), default=None
    )
