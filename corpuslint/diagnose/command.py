"""A training command: which release it is for, and how that release's flag parser would read it."""

import contextlib
import functools
import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.schema.findings import ERROR, WARNING
from corpuslint.settings.builtin import DATA
from corpuslint.text.documents import read_toml

_FLAG = re.compile(r"--?([A-Za-z][\w.-]*)(?:=(.*))?", re.DOTALL)
_BOOLEANS = dict.fromkeys(("true", "t", "1"), True) | dict.fromkeys(("false", "f", "0"), False)
_MAX_FLAGFILE_DEPTH = 10


@dataclass(frozen=True)
class Release:
    name: str
    version: str
    profile: str
    flags: dict[str, bool]  # whether each is a boolean
    renamed: dict[str, str]

    @property
    def is_coqui(self) -> bool:
        return self.profile == "coqui"

    def has(self, flag: str) -> bool:
        return flag in self.flags or (
            not self.is_coqui and flag.startswith("no") and self.flags.get(flag[2:], False)
        )

    def nearest(self, flag: str) -> str:
        renamed = self.renamed.get(flag, "")
        return (
            f" Did you mean '--{renamed}'?" if renamed in self.flags else did_you_mean(flag, self.flags, "--")
        )


@functools.cache
def releases() -> list[Release]:
    data = read_toml(DATA / "diagnose" / "flags.toml")
    return [
        Release(
            each["name"],
            each["version"],
            each["profile"],
            {
                flag.rstrip("?"): flag.endswith("?")
                for group in each["groups"]
                for flag in data["groups"][group].split()
            },
            data["renamed"],
        )
        for each in data["release"]
    ]


def infer_release(program: list[str], flags: list[str], profile: object) -> tuple[Release, str]:
    """Returns the release that a command is for, and the reason for thinking so."""
    candidates = releases()
    if stated := [release for release in candidates if release.profile == profile]:
        return stated[0], "from --profile."
    script = next((word for word in reversed(program) if word.endswith(".py")), "")
    version_file = os.path.join(os.path.dirname(script), "VERSION")
    with contextlib.suppress(OSError, UnicodeError):
        version = (
            Path(version_file).read_text("utf-8").strip() if script and os.path.isfile(version_file) else ""
        )
        if found := [release for release in candidates if version.startswith(release.version)]:
            return found[0], f"{version_file} says {version[:20]}."
    if (
        any(re.search("coqui|stt", word.rpartition("/")[2], re.IGNORECASE) for word in program[1:] or program)
        or os.path.basename(script) == "train.py"
    ):
        return candidates[-1], "inferred from the program's name."
    if os.path.basename(script) == "DeepSpeech.py":
        candidates = [release for release in candidates if not release.is_coqui]
    best = max(candidates, key=lambda release: sum(map(release.has, flags)))
    telling = [
        flag for flag in flags if best.has(flag) and not all(release.has(flag) for release in candidates)
    ]
    why = f"inferred from --{telling[0]}" if telling else "assumed, as no flag tells the releases apart"
    return best, f"{why}. --profile overrides that."


class Remark(NamedTuple):
    severity: str  # error, warning or note
    message: str


@dataclass
class TrainerFlag:
    values: list[str] = field(default_factory=list)
    place: slice | None = None  # its words in the command; None if it comes from a flag file


class Command:
    def __init__(self, typed: list[str], profile: object) -> None:
        self.remarks: list[Remark] = []
        self.words = self._unmangled(_split_if_quoted(typed))
        self._start = _end_of_program(self.words)
        arguments = self._expanded([(word, index) for index, word in enumerate(self.words)][self._start :], 0)
        names = [match[1] for word, _ in arguments if (match := _FLAG.fullmatch(word))]
        self.release, self.why = infer_release(self.words[: self._start], names, profile)
        self.flags: dict[str, TrainerFlag] = {}
        self._parse(arguments, self.release)

    def error(self, message: str) -> None:
        self.remarks.append(Remark(ERROR, message))

    def warn(self, message: str) -> None:
        self.remarks.append(Remark(WARNING, message))

    def value(self, name: str, default: str = "") -> str:
        return self.flags[name].values[-1] if name in self.flags and self.flags[name].values else default

    def is_on(self, name: str, default: bool = False) -> bool:
        return _BOOLEANS.get(self.value(name, "true").lower(), default) if name in self.flags else default

    def number(self, name: str, default: int) -> int:
        text = self.value(name, str(default))
        if re.fullmatch(r"\d{1,9}", text) and (int(text) or not default):
            return int(text)
        self.error(f"--{name} must be a whole number above 0, not '{text}'.")
        return default

    def with_values(self, changes: dict[str, list[str]]) -> list[str]:
        """Returns the command with other values. A flag from a flag file is overridden at the end."""
        words = [[word] for word in self.words]
        for name, values in changes.items():
            place = self.flags[name].place
            joined = place and len(values) == 1 and "=" in self.words[place.start]
            new = [f"--{name}={values[0]}"] if joined else [f"--{name}", *values]
            if place:
                words[place] = [new] + [[]] * (place.stop - place.start - 1)
            else:
                words.append(new)
        return [word for group in words for word in group]

    def _unmangled(self, words: list[str]) -> list[str]:
        """Mends the arguments to which a backslash before a space, not a line end, has glued that space."""
        mended = []
        known = "|".join({flag for release in releases() for flag in release.flags})
        for word in words:
            pieces = (
                re.split(rf"\s+(?=--(?:no)?(?:{known})\b)", re.sub(r"^[\s\\]+|[\s\\]+$", "", word))
                if word
                else [word]
            )
            if word and pieces != [word]:
                self.error(
                    f"The argument {word!r} was mangled by a stray backslash and space (`\\ `), so the"
                    " trainer misreads or ignores it. Remove that space."
                )
            mended += [piece for piece in pieces if piece or not word]
        return mended

    def _expanded(
        self, arguments: Sequence[tuple[str, int | None]], depth: int
    ) -> list[tuple[str, int | None]]:
        expanded, remaining = [], iter(arguments)
        for word, index in remaining:
            match = _FLAG.fullmatch(word)
            if not match or match[1] != "flagfile":
                expanded.append((word, index))
                continue
            path = match[2] if match[2] is not None else next(remaining, ("", None))[0]
            if depth >= _MAX_FLAGFILE_DEPTH:
                raise UsageError(f"The flag file {path} includes itself.")
            try:
                lines = [
                    line.strip()
                    for line in Path(path).expanduser().read_text("utf-8", "replace").splitlines()
                ]
            except OSError as error:
                raise UsageError(f"--flagfile: cannot read {path}: {error.strerror}.") from None
            expanded += self._expanded(
                [(line, None) for line in lines if line and not line.startswith(("#", "//"))], depth + 1
            )
        return expanded

    def _parse(self, arguments: list[tuple[str, int | None]], release: Release) -> None:
        position, unknown = 0, []
        while position < len(arguments) and arguments[position][0] != "--":
            word, index = arguments[position]
            position += 1
            if not (match := _FLAG.fullmatch(word)):
                if word.startswith("--"):
                    self.error(f"'{word}' is not a flag. In a flag file, write --name=value.")
                elif word.endswith((".csv", ".csv,")):
                    self.error(
                        f"'{word}' belongs to no flag, and is ignored. Join files with commas and no spaces."
                    )
                continue
            name, values = match[1], [] if match[2] is None else [match[2]]
            following = list(_until_flag(word for word, _ in arguments[position:]))
            if not release.has(name):
                unknown.append(name)
            if name not in release.flags and release.has(name):
                name, values = name[2:], ["false"]
            elif release.flags.get(name) and not release.is_coqui:
                if not values and following and _BOOLEANS.get(following[0].lower()) is False:
                    self.warn(
                        f"`--{name} {following[0]}` turns it on: a boolean takes no separate value. Write"
                        f" --no{name}."
                    )
            elif not values:
                values = following if release.is_coqui else following[:1]
                position += len(values)
                if not values and name in release.flags and not release.flags[name]:
                    self.error(f"--{name} has no value.")
            count = 1 if match[2] is not None or name != match[1] else 1 + len(values)
            self.flags[name] = TrainerFlag(values, None if index is None else slice(index, index + count))
        for name in unknown:
            if name not in self.value("undefok").split(","):
                self.error(f"{release.name} has no flag --{name}.{release.nearest(name)}")


def _until_flag(words: Iterable[str]) -> Iterator[str]:
    return itertools.takewhile(lambda word: not _FLAG.fullmatch(word), words)


def _split_if_quoted(words: list[str]) -> list[str]:
    if len(words) == 1 and re.search(r"[$`|;&<>]", re.sub(r"'[^']*'", "", words[0])):
        raise UsageError(
            "The quoted command has shell syntax. Pass it after `--` without quotes or redirections."
        )
    try:
        return shlex.split(words[0].replace("\\\n", " ")) if len(words) == 1 else words
    except ValueError as error:
        raise UsageError(f"The command cannot be split into words: {error}.") from None


def _end_of_program(words: list[str]) -> int:
    """Finds where the trainer's own arguments start, after `docker run ...`, `python -u` and the like."""
    for index, word in enumerate(words):
        if not word.startswith("-") and (
            word.endswith(".py") or word.startswith(("coqui_stt_training", "deepspeech_training"))
        ):
            return index + 1
    return next((index for index, word in enumerate(words) if word.startswith("--")), len(words))
