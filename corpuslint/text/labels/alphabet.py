"""DeepSpeech's alphabet file, read as the trainer reads it and linted on the way."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from corpuslint.errors import UsageError
from corpuslint.text.characters import describe
from corpuslint.text.encodings import LegacyGuess, encoding_label, is_utf8, wide_encoding
from corpuslint.text.labels.base import LabelFault, Labels

_LINE_END = re.compile(r"\r\n|\r|\n")
_MAX_BYTES = 1 << 22


class Alphabet(Labels):
    restricts = True

    def __init__(self, choice: str, path: Path, reader: str, encoding: str | None) -> None:
        """Reads and lints the file at `path`. `choice` is the alphabet as the user named it."""
        self.name = f"alphabet {choice}"
        self.path = str(path)
        try:
            with open(self.path, "rb") as file:
                data = file.read(_MAX_BYTES + 1)
        except OSError as error:
            raise UsageError(f"--alphabet: cannot read {choice}: {error.strerror}.") from None
        if len(data) > _MAX_BYTES:
            raise UsageError(
                f"--alphabet: {choice} is over {_MAX_BYTES >> 20} MB, too large for an alphabet."
            )
        text, faults = _decoded(data, encoding, choice)
        labels = list(_labels(text, reader))
        self.characters = frozenset(label for _, label in labels if len(label) == 1)
        self.reserved = {}
        self.faults = (*faults, *_lint(text, labels, reader))

    def lacks(self, character: str) -> bool:
        return character not in self.characters


def _decoded(data: bytes, stated: str | None, shown: str) -> tuple[str, list[LabelFault]]:
    lines = [line for line in data.splitlines() if not line.isascii()]
    invalid = [line for line in lines if not is_utf8(line)]
    encoding = "utf-8"
    if wide := wide_encoding(data):
        encoding = wide
    elif 2 * len(invalid) > len(lines) and (stated or len(invalid) > 1):
        encoding = stated or LegacyGuess([b" ".join(invalid)]).encoding(shown)
    if encoding == "utf-8":
        return data.decode("utf-8", "surrogateescape"), []
    message = (
        f"It is saved as {encoding_label(encoding)}, and the trainer reads only UTF-8. Save it as UTF-8."
        " If it is in another encoding, pass --encoding until then."
    )
    return data.decode(encoding, "replace"), [LabelFault(None, True, message)]


def _labels(text: str, reader: str) -> Iterator[tuple[int, str]]:
    lines = _LINE_END.split(text)
    old = reader == "deepspeech-0.7"
    if not lines[-1]:
        lines.pop()
    elif old:
        lines[-1] = lines[-1][:-1]  # 0.7 cuts the last character of every line, newline or not
    for number, line in enumerate(lines, 1):
        if line == "\\#" or (old and line.startswith("\\#")):
            yield number, "#"
        elif (line or old) and not line.startswith("#"):
            yield number, line


def _lint(text: str, labels: list[tuple[int, str]], reader: str) -> Iterator[LabelFault]:
    old = reader == "deepspeech-0.7"
    lines = _LINE_END.split(text)
    lost_line = len(lines) if old and lines[-1] and not lines[-1].startswith("#") else None
    first_lines: dict[str, int] = {}
    for number, label in labels:
        if number == 1 and label.startswith("\ufeff"):
            is_junk = label[1:2] in ("", "#")
            effect = (
                "a junk label that shifts every id"
                if is_junk
                else f"a label that {label[1:]!r} never matches"
            )
            message = f"Its byte order mark makes line 1 {effect}. Save it as UTF-8 without a BOM."
            yield LabelFault(1, True, message)
        elif number == lost_line:
            message = f"DeepSpeech 0.7 loses {lines[-1]!r}: no newline follows it. Add one."
            yield LabelFault(number, True, message)
        elif any("\udc80" <= character <= "\udcff" for character in label):
            yield LabelFault(number, old, "This line is not valid UTF-8, so it can never match. Retype it.")
        elif not label:
            yield LabelFault(number, False, "In DeepSpeech 0.7 an empty line takes an id. Remove it.")
        elif len(label) > 1:
            message = f"The label {label!r} has {len(label)} code points, and text is matched one at a time"
            message += ", so it can never match. Keep one character on a line."
            yield LabelFault(number, False, message)
        elif first_lines.setdefault(label, number) != number:
            effect = "Coqui aborts on it" if reader == "coqui" else "both count towards the alphabet's size"
            message = f"{describe(label)} repeats line {first_lines[label]}, and {effect}. Remove one."
            yield LabelFault(number, reader == "coqui", message)
    if " " not in first_lines and not text.startswith("\ufeff "):
        yield LabelFault(None, False, "It has no space label. Add a line that holds exactly one space.")


def alphabet_text(characters: Iterable[str]) -> str:
    """Returns a file that every release loads alike: no empty line, `#` escaped, a final newline."""
    return "".join("\\#\n" if character == "#" else f"{character}\n" for character in sorted(characters))
