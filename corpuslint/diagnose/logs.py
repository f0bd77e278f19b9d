"""Finding known failures in a log of any size, however a terminal wrapped or coloured it."""

import re
from dataclasses import dataclass, field
from typing import IO, Any

from corpuslint.settings.builtin import DATA
from corpuslint.text.documents import read_toml

_CHUNK_BYTES, _OVERLAP_BYTES = 1 << 22, 1 << 15
_WHITESPACE = b" \t\r\n\x0b\x0c\0"  # NUL too, which makes the ASCII of a UTF-16 log readable
_COLOUR = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")
_MAX_FAILURES_OF_A_KIND, _MAX_NAMES = 20, 2000


def squeezed(text: str) -> str:
    return re.sub(r"[ \t\r\n]+", "", text)


def _compiled(pattern: str) -> list[re.Pattern[bytes]]:
    """One expression for each top-level alternative: those that start with a literal search far faster."""
    squeezed_pattern = squeezed(pattern)
    alternatives = [squeezed_pattern] if "(" in pattern else squeezed_pattern.split("|")
    return [re.compile(each.encode(), re.DOTALL) for each in alternatives]


@dataclass
class Failure:
    signature: dict[str, Any]
    figures: dict[str, int]
    position: int
    names: dict[str, None] = field(default_factory=dict)  # paths or ids, without whitespace, in order


class _Scanner:
    def __init__(self) -> None:
        self._signatures = read_toml(DATA / "diagnose" / "crashes.toml")["signature"]
        self._patterns = [_compiled(signature["pattern"]) for signature in self._signatures]
        landmarks = {
            each[key] for each in self._signatures for key in ("after", "unless_after") if key in each
        }
        self._unseen = {landmark: _compiled(landmark)[0] for landmark in landmarks}
        self._seen_at: dict[str, int] = {}
        self.failures: list[dict[tuple[int, ...], Failure]] = [{} for _ in self._signatures]

    def scan(self, text: bytes, base: int, end: int) -> None:
        """Takes the matches that start before `end`; the rest of the text comes again."""
        for landmark, pattern in list(self._unseen.items()):
            if match := pattern.search(text):
                self._seen_at[landmark] = base + match.start()
                del self._unseen[landmark]
        for signature, patterns, failures in zip(
            self._signatures, self._patterns, self.failures, strict=True
        ):
            for match in (match for pattern in patterns for match in pattern.finditer(text)):
                if match.start() < end and self._is_in_place(signature, base + match.start()):
                    _record(failures, signature, match, base)

    def _is_in_place(self, signature: dict[str, Any], position: int) -> bool:
        def has_passed(key: str) -> bool:
            return self._seen_at.get(signature.get(key, ""), position) < position

        return ("after" not in signature or has_passed("after")) and not has_passed("unless_after")


def _record(
    failures: dict[tuple[int, ...], Failure], signature: dict[str, Any], match: re.Match[bytes], base: int
) -> None:
    groups = match.groupdict()
    name = groups.pop("name", None)
    figures = {key: int(value) for key, value in groups.items()}
    key = tuple(figures.values())
    if key in failures or len(failures) < _MAX_FAILURES_OF_A_KIND:
        failure = failures.setdefault(key, Failure(signature, figures, base + match.start()))
        if name and len(failure.names) < _MAX_NAMES:
            failure.names |= dict.fromkeys(
                re.split(r"(?<=\.\w{3}),|(?<=\.\w{4}),", name.decode(errors="replace"))
            )


def find_failures(log: IO[bytes]) -> list[Failure]:
    """In the order of the log."""
    indexer, text, base = _Scanner(), b"", 0
    while chunk := log.read(_CHUNK_BYTES):
        text += chunk.translate(None, _WHITESPACE)
        text = _COLOUR.sub(b"", text) if b"\x1b" in text else text
        if (done := len(text) - _OVERLAP_BYTES) > 0:
            indexer.scan(text, base, done)
            text, base = text[done:], base + done
    indexer.scan(text, base, len(text))
    return sorted(
        (failure for failures in indexer.failures for failure in failures.values()),
        key=lambda failure: failure.position,
    )
