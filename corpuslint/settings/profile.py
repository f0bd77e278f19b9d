"""Trainer profiles: what a trainer loads, how it counts frames and labels, and its limits."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.model.facts import QUIRK_NAMES
from corpuslint.settings.builtin import RULES, profile_names, read_toml
from corpuslint.settings.frames import Geometry, Layer
from corpuslint.settings.huggingface import model_profile
from corpuslint.settings.values import Expected, checked, flag, list_of, number, one_of, table_of, text

Document = dict[str, Any]

_CONTAINERS = ("*", "wav", "rf64", "flac", "mp3", "ogg", "sphere", "aiff", "mp4", "webm", "au", "caf", "w64")


def _format(value: Any) -> str:
    container, _, codec = text(value).partition("/")
    misspelt = codec.startswith("pcm") and not re.fullmatch(r"pcm_?([suf]\d*)?\*?", codec)
    if container not in _CONTAINERS or misspelt or not (codec or value == "*"):
        raise Expected(f"CONTAINER/CODEC, such as wav/pcm_s16, with one of {', '.join(_CONTAINERS)}")
    return str(value)


_COUNT, _POSITIVE = number(0, whole=True), number(1, whole=True)
_KEYS: Document = {
    "extends": text,
    "description": text,
    "checked_against": text,
    "manifest": one_of("deepspeech", "kaldi", "nemo", "any"),
    "audio": {
        "sample_rate": number(1000, 768_000, whole=True),
        "resample": one_of("never", "always", "down", "up"),
        "resample_rounding": one_of("floor", "ceil"),
        "channels": one_of("mono", "mix", "first"),
        "compare_with_corpus": flag,
        "formats": list_of(_format),
        "extensions": table_of(list_of(text)),
        "refuses": list_of(one_of(*QUIRK_NAMES)),
    },
    "frames": {
        "window_ms": number(0, above=True),
        "hop_ms": number(0, above=True),
        "window": _POSITIVE,
        "hop": _POSITIVE,
        "edges": one_of("snip", "floor", "round", "center"),
        "min_samples": _COUNT,
        "min_frames": _COUNT,
        "subsampling": [{"kernel": _POSITIVE, "stride": _POSITIVE, "padding": _COUNT}],
    },
    "labels": {
        "ctc": flag,
        "unit": one_of("character", "subword"),
        "alphabet_reader": one_of("deepspeech", "deepspeech-0.7", "coqui"),
        "tokenizer": text,
    },
    "limits": {
        "min_duration": number(0),
        "max_duration": number(0, above=True),
        "max_tokens": _POSITIVE,
        "special_tokens": _COUNT,
        "filtered_by_trainer": flag,
        "min_samples": _COUNT,
        "min_segment": number(0),
        "min_chunk_frames": _COUNT,
    },
    "severity": table_of(one_of("error", "warning", "ignore")),
}


@dataclass(frozen=True)
class Audio:
    sample_rate: int = 16000
    resample: str = "never"
    resample_rounding: str = "ceil"
    channels: str = "mono"
    compare_with_corpus: bool = False
    formats: tuple[str, ...] = ("*",)
    extensions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    refuses: tuple[str, ...] = ()


@dataclass(frozen=True)
class LabelSettings:
    ctc: bool = True
    unit: str = "character"
    alphabet_reader: str = "deepspeech"
    tokenizer: str | None = None


@dataclass(frozen=True)
class Limits:
    min_duration: float | None = None
    max_duration: float | None = None
    max_tokens: int | None = None
    special_tokens: int = 0
    filtered_by_trainer: bool = False
    min_samples: int = 0
    min_segment: float = 0
    min_chunk_frames: int = 0


class Profile:
    """`document` is resolved: it has no `extends`, and is what a report stores."""

    def __init__(self, name: str, document: Document) -> None:
        self.name = name
        self.document = document
        self.description: str = document.get("description", "")
        self.manifest: str = document.get("manifest", "any")
        self.audio = Audio(**document.get("audio", {}))
        frames = document.get("frames", {})
        layers = tuple(Layer(**layer) for layer in frames.get("subsampling", ()))
        self.geometry = Geometry(**{**frames, "subsampling": layers})
        self.labels = LabelSettings(**document.get("labels", {}))
        self.limits = Limits(**document.get("limits", {}))
        if self.limits.max_duration and (self.limits.min_duration or 0) > self.limits.max_duration:
            raise UsageError(f"{name}: 'limits.min_duration' is above 'limits.max_duration'.")
        self.severity: dict[str, str] = document.get("severity", {})

    def overridden(self, changes: Document) -> "Profile":
        return Profile(self.name, _merged(self.document, changes))


def load_profile(choice: str | Document) -> Profile:
    """From a built-in name, a TOML file, a Hugging Face model folder, or a table of the same keys."""
    if isinstance(choice, dict):
        return Profile(str(choice.get("extends", "custom")), _resolved(choice, "profile", Path(), ()))
    return Profile(choice, _load(choice, Path(), ()))


def _load(choice: str, folder: Path, chain: tuple[Path, ...]) -> Document:
    path = RULES / f"{choice}.toml" if choice in profile_names() else folder / choice
    if path.resolve() in chain:
        raise UsageError(f"{path}: 'extends' goes round in a circle.")
    if path.is_dir():
        return _resolved(model_profile(path), str(path), Path(), chain)
    if not path.is_file():
        where = f"{chain[-1]}: 'extends' names" if chain else "There is"
        hint = did_you_mean(choice, profile_names()) or " `corpuslint profiles` lists them."
        raise UsageError(f"{where} no profile or file called '{choice}'.{hint}")
    return _resolved(read_toml(path), str(path), path.parent, (*chain, path.resolve()))


def _resolved(written: Document, where: str, folder: Path, chain: tuple[Path, ...]) -> Document:
    document = checked(written, _KEYS, where)
    if tokenizer := document.get("labels", {}).get("tokenizer"):
        document["labels"]["tokenizer"] = str((folder / tokenizer).resolve())
    if "extends" not in document:
        if not {"hop", "hop_ms"} & document.get("frames", {}).keys() and document.get("labels", {}).get(
            "ctc", True
        ):
            raise UsageError(
                f"{where}: 'frames.hop_ms' is missing. Set it, or start from a profile with 'extends'."
            )
        return document
    base = _load(document.pop("extends"), folder, chain)
    return _merged({key: value for key, value in base.items() if key != "description"}, document)


def _merged(base: Document, changes: Document) -> Document:
    merged = dict(base)
    for key, value in changes.items():
        merged[key] = {**base.get(key, {}), **value} if isinstance(value, dict) else value
    for length in ("window", "hop"):  # a length in one unit replaces an inherited one in the other
        for unit, other in ((length, f"{length}_ms"), (f"{length}_ms", length)):
            if unit in changes.get("frames", {}) and other not in changes["frames"]:
                merged["frames"].pop(other, None)
    return merged
