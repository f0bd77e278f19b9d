"""The training releases, their flags, and which one a command is for."""

import contextlib
import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from corpuslint.errors import did_you_mean
from corpuslint.settings.builtin import DATA
from corpuslint.text.documents import read_toml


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
    """The release, and the reason for thinking so."""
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
