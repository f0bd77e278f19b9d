"""The model of `--asr`: its version, which needs no torch, and its failures in plain words."""

import contextlib
import functools
import importlib.metadata
import importlib.util
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from corpuslint.errors import RunError, UsageError

if TYPE_CHECKING:
    from corpuslint.analyses.second_opinion.recognisers import Audio, Recogniser

_PACKAGES = ("torch", "transformers")
_LONGEST_REASON = 300


def _reason(error: Exception) -> str:
    lines = str(error).strip().splitlines()
    return (lines[0][:_LONGEST_REASON] if lines else type(error).__name__).rstrip(".")


@contextlib.contextmanager
def _without_retry_warnings() -> Iterator[None]:
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


class Model:
    """It is loaded when it is first used. `version` changes with anything that it would hear differently."""

    def __init__(self, name: str, threads: int) -> None:
        if absent := [each for each in _PACKAGES if not importlib.util.find_spec(each)]:
            raise UsageError(
                f"--asr needs {' and '.join(absent)} (the `asr` extra). Run: pip install {' '.join(absent)}"
            )
        self.name, self._threads = os.path.expanduser(name), threads
        self.version = f"{self._revision()}, transformers {importlib.metadata.version('transformers')}"

    def _revision(self) -> str:
        if os.path.isdir(self.name):
            if not Path(self.name, "config.json").is_file():
                raise UsageError(f"--asr: {self.name} has no config.json, so it is no Hugging Face model.")
            found = ((path.name, path.stat()) for path in sorted(Path(self.name).iterdir()) if path.is_file())
            return str([(name, status.st_size, status.st_mtime_ns) for name, status in found])
        if os.path.exists(self.name) or self.name.startswith(("/", ".")):
            raise UsageError(f"--asr: {self.name} is not a folder. Name the folder that has config.json.")
        try:
            from huggingface_hub import hf_hub_download

            with _without_retry_warnings():
                return Path(hf_hub_download(self.name, "config.json")).parent.name  # the commit
        except Exception as error:
            raise UsageError(
                f"--asr: {self.name} is no folder, and cannot be fetched from Hugging Face: {_reason(error)}."
            ) from error

    @functools.cached_property
    def _recogniser(self) -> "Recogniser":
        try:
            from corpuslint.analyses.second_opinion import recognisers

            with _without_retry_warnings():
                return recognisers.load(self.name)
        except Exception as error:  # these libraries raise every kind
            raise UsageError(f"--asr: {self.name} cannot be loaded: {_reason(error)}.") from error

    def load(self) -> int:
        """Returns the sample rate that it hears at."""
        return self._recogniser.rate

    def transcribe(self, clips: list["Audio"], language: str | None) -> list[str]:
        recogniser = self._recogniser
        try:
            return recogniser.transcribe(clips, language, self._threads)
        except Exception as error:
            raise RunError(
                f"The model {self.name} failed: {_reason(error)}. That says nothing about the data. What it"
                " has heard so far is in the cache."
            ) from error
