"""Trainer profiles: what a trainer loads, how it counts frames and labels, and its limits."""

from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

from corpuslint.errors import UsageError, did_you_mean
from corpuslint.schema.facts import QUIRK_NAMES
from corpuslint.settings.builtin import DATA, profile_names
from corpuslint.settings.models import is_hub_name, model_folder, model_profile
from corpuslint.settings.values import (
    Count,
    Expected,
    NonNegative,
    Positive,
    PositiveCount,
    ReadBy,
    SampleRate,
    Section,
    Text,
    checked,
    converted,
    declared_types,
)
from corpuslint.text.documents import read_toml

_Counts = NDArray[np.float64]  # whole numbers, or NaN where unknown

Document = dict[str, Any]
_CONTAINERS = ("wav", "rf64", "flac", "mp3", "ogg", "sphere", "aiff", "mp4", "webm", "au", "caf", "w64")
_AUDIO_FORMAT = Meta(
    pattern=rf"\A(\*|(\*|{'|'.join(_CONTAINERS)})/((?!pcm).+|pcm_?([suf]\d*)?\*?))\Z",
    description=f"CONTAINER/CODEC, such as wav/pcm_s16, with one of *, {', '.join(_CONTAINERS)}",
)
_QUIRK = Meta(pattern=rf"\A({'|'.join(QUIRK_NAMES)})\Z", description=f"one of {', '.join(QUIRK_NAMES)}")


def _slide(length: _Counts, size: int, step: int) -> _Counts:
    return np.maximum(np.floor((length - size) / step) + 1, 0)


class Layer(Section, frozen=True):
    """A layer is a strided convolution. `padding` counts both sides together."""

    kernel: PositiveCount = 1
    stride: PositiveCount = 1
    padding: Count = 0


class Geometry(Section, frozen=True):
    """This is a front end, then subsampling. Lengths in samples win over lengths in milliseconds."""

    window_ms: Positive = 25
    hop_ms: Positive = 10
    window: PositiveCount | None = None
    hop: PositiveCount | None = None
    edges: Literal["snip", "floor", "round", "center"] = "snip"
    min_samples: Count = 1
    min_frames: Count = 0
    subsampling: tuple[Layer, ...] = ()

    def window_samples(self, rate: int) -> int:
        # In this order of operations, as the trainers have it: 9 ms at 48 kHz is 431 samples.
        return self.window or max(int(rate * (self.window_ms / 1000)), 1)

    def hop_samples(self, rate: int) -> int:
        return self.hop or max(int(rate * (self.hop_ms / 1000)), 1)

    def features(self, samples: _Counts, rate: int) -> _Counts:
        hop = self.hop_samples(rate)
        if self.edges == "snip":
            return _slide(samples, self.window_samples(rate), hop)
        padding = {"floor": 0, "round": hop // 2, "center": hop}[self.edges]
        return np.floor((samples + padding) / hop)

    def subsampled(self, features: _Counts) -> _Counts:
        for layer in self.subsampling:
            features = _slide(features + layer.padding, layer.kernel, layer.stride) * (features != 0)
        return features

    def frames(self, samples: _Counts, rate: int) -> _Counts:
        frames = np.maximum(self.subsampled(self.features(samples, rate)), self.min_frames)
        return np.where(samples < self.min_samples, 0, frames)


def _extensions(value: Any) -> dict[str, tuple[str, ...]]:
    """Reads a table of extensions, in which a single one need not be in a list."""
    try:
        table = converted(value, dict[Text, Any])
        return {key: converted(each, tuple[Text, ...]) for key, each in table.items()}
    except Expected:
        raise Expected("a table, each value a list of extensions") from None


class Audio(Section, frozen=True):
    sample_rate: SampleRate = 16000
    resample: Literal["never", "always", "down", "up"] = "never"
    resample_rounding: Literal["floor", "ceil"] = "ceil"
    channels: Literal["mono", "mix", "first"] = "mono"
    compare_with_corpus: bool = False
    decoder: Literal["any", "soundfile", "librosa", "torchcodec"] = "any"
    formats: tuple[Annotated[str, _AUDIO_FORMAT], ...] = ("*",)
    extensions: Annotated[dict[str, tuple[str, ...]], ReadBy(_extensions)] = msgspec.field(
        default_factory=dict
    )
    member_extensions: tuple[Text, ...] = ()
    refuses: tuple[Annotated[str, _QUIRK], ...] = ()


class LabelSettings(Section, frozen=True):
    ctc: bool = True
    unit: Literal["character", "subword"] = "character"
    alphabet_reader: Literal["deepspeech", "deepspeech-0.7", "coqui"] = "deepspeech"
    tokenizer: Text | None = None
    subword_reader: Literal["plain", "wenet"] = "plain"
    language_prefix: bool = False


class Limits(Section, frozen=True):
    min_duration: NonNegative | None = None
    max_duration: Positive | None = None
    max_tokens: PositiveCount | None = None
    special_tokens: Count = 0
    filtered_by_trainer: bool = False
    min_samples: Count = 0
    min_segment: NonNegative = 0
    min_chunk_frames: Count = 0
    one_supervision: bool = False


class _Keys(Section, frozen=True):
    """This is everything that a profile may hold."""

    extends: Text = ""
    description: Text = ""
    checked_against: Text = ""
    manifest: Text = "any"
    nemo_loader: Literal["any", "lhotse"] = "any"
    required_keys: tuple[Text, ...] = ()
    audio: Audio = msgspec.field(default_factory=Audio)
    frames: Geometry = msgspec.field(default_factory=Geometry)
    labels: LabelSettings = msgspec.field(default_factory=LabelSettings)
    limits: Limits = msgspec.field(default_factory=Limits)
    severity: dict[Text, Literal["error", "warning", "ignore"]] = msgspec.field(default_factory=dict)


class Profile:
    """A profile's `document` is resolved: it has no `extends`, and is what a report stores."""

    def __init__(self, name: str, document: Document) -> None:
        self.name, self.document = name, document
        keys = msgspec.convert(document, _Keys)
        self.description, self.manifest, self.severity = keys.description, keys.manifest, keys.severity
        self.nemo_loader, self.required_keys = keys.nemo_loader, keys.required_keys
        self.audio = keys.audio
        self.geometry = keys.frames
        self.labels = keys.labels
        self.limits = keys.limits
        if self.limits.max_duration and (self.limits.min_duration or 0) > self.limits.max_duration:
            raise UsageError(f"{name}: 'limits.min_duration' is above 'limits.max_duration'.")

    def overridden(self, changes: Document) -> "Profile":
        return Profile(self.name, _merged(self.document, changes))


def load_profile(choice: str | Document) -> Profile:
    """Loads a built-in name, a TOML file, a Hugging Face model or its folder, or a table of the same keys."""
    if isinstance(choice, dict):
        return Profile(str(choice.get("extends", "custom")), _resolved(choice, "profile", Path(), ()))
    return Profile(choice, _load(choice, Path(), ()))


def _load(choice: str, folder: Path, chain: tuple[Path, ...]) -> Document:
    path = DATA / f"{choice}.toml" if choice in profile_names() else folder / choice
    if path.resolve() in chain:
        raise UsageError(f"{path}: 'extends' goes round in a circle.")
    if path.is_dir() or is_hub_name(choice, folder):
        name = str(path) if path.is_dir() else choice
        return _resolved(model_profile(name, model_folder(name, "--profile")), name, Path(), chain)
    if not path.is_file():
        where = f"{chain[-1]}: 'extends' names" if chain else "There is"
        hint = did_you_mean(choice, profile_names()) or " `corpuslint profiles` lists them."
        raise UsageError(f"{where} no profile or file called '{choice}'.{hint}")
    return _resolved(read_toml(path), str(path), path.parent, (*chain, path.resolve()))


def _resolved(written: Document, where: str, folder: Path, chain: tuple[Path, ...]) -> Document:
    document = checked(written, declared_types(_Keys), where)
    if (tokenizer := document.get("labels", {}).get("tokenizer")) and not is_hub_name(tokenizer, folder):
        document["labels"]["tokenizer"] = str((folder / tokenizer).resolve())
    if "extends" not in document:
        has_hop = {"hop", "hop_ms"} & document.get("frames", {}).keys()
        if not has_hop and document.get("labels", {}).get("ctc", True):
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
