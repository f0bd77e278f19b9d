"""Hugging Face models, named by their folder or on the Hub, and the profile that their files describe."""

import contextlib
import functools
import logging
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError, first_line
from corpuslint.text.documents import read_json, read_optional_json
from corpuslint.text.labels.tokenizers import TOKENIZER_FILES, tokenizer_in

_HUB_NAME = re.compile(r"(\w[\w.-]*)/[\w.-]+(?<!\.toml)(?<!\.json)(?<!\.txt)(?<!\.model)", re.ASCII)
_SETTINGS = ("config.json", "*processor_config.json", "tokenizer_config.json", "merges.txt")
# The families whose geometry is fixed, by their `model_type`.
_PROFILES = {
    "whisper": "whisper",
    "qwen3_asr": "qwen3-asr",
    "omniasr_ctc": "omnilingual",
    "parakeet_ctc": "nemo-fastconformer",
    "parakeet_rnnt": "nemo-transducer",
    "parakeet_tdt": "nemo-transducer",
    "canary": "nemo-canary",
}
WHISPER_MULTILINGUAL_TOKENS = 51865  # the fewest of a model that knows more than English


def is_hub_name(choice: str, folder: Path = Path()) -> bool:
    """Tells OWNER/MODEL from a mistyped path, which must not be sent anywhere."""
    return bool((match := _HUB_NAME.fullmatch(choice)) and not os.path.lexists(folder / match[1]))


@contextlib.contextmanager
def quiet_hub() -> Iterator[None]:
    """Silences the Hub's client, which warns of each retry."""
    log = logging.getLogger("huggingface_hub")
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


@functools.cache
def _snapshot(name: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    with quiet_hub(), disable_progress_bars():
        return Path(snapshot_download(name, allow_patterns=[*_SETTINGS, *TOKENIZER_FILES]))


def forget_models() -> None:
    """Starts a run, which asks the Hub once about each model, for its profile and its tokenizer alike."""
    _snapshot.cache_clear()


def model_folder(name: str, flag: str) -> Path:
    """Returns the folder itself, or one that is named by its commit and holds a model's small files."""
    if os.path.isdir(name):
        return Path(name)
    try:
        return _snapshot(name)
    except ImportError:
        raise UsageError(
            f"{flag}: {name} is no file or folder. To fetch it from Hugging Face, run `pip install"
            " huggingface_hub`."
        ) from None
    except Exception as error:  # the client raises every kind
        raise UsageError(
            f"{flag}: {name} is no folder, and cannot be fetched from Hugging Face: {first_line(error)}."
        ) from error


def model_profile(name: str, folder: Path) -> dict[str, Any]:
    if not (path := folder / "config.json").is_file():
        raise UsageError(
            f"--profile: {name} has no config.json. `corpuslint profiles` lists the built-in ones."
        )
    config, preprocessor = read_json(path), _feature_extractor(folder)
    kind = str(config.get("model_type"))
    document: dict[str, Any] = (
        {"extends": _PROFILES[kind]} if kind in _PROFILES else _wav2vec2(config, preprocessor, path)
    )
    if kind == "whisper":
        tokens = _whole(path, "vocab_size", config.get("vocab_size", WHISPER_MULTILINGUAL_TOKENS))
        is_multilingual = tokens >= WHISPER_MULTILINGUAL_TOKENS
        document["limits"] = {
            "max_duration": preprocessor.get("chunk_length", 30),
            "max_tokens": config.get("max_target_positions", 448),
            "special_tokens": 5 if is_multilingual else 3,  # an English model is told no language and task
        }
    return document | {
        "description": f"The Hugging Face model {name}",
        "audio": {"sample_rate": preprocessor.get("sampling_rate", 16000)},
        "labels": {"tokenizer": name} if tokenizer_in(folder) else {},
    }


def _feature_extractor(folder: Path) -> dict[str, Any]:
    """transformers 5 saves it inside the processor's settings."""
    nested = read_optional_json(folder / "processor_config.json").get("feature_extractor")
    return nested if isinstance(nested, dict) else read_optional_json(folder / "preprocessor_config.json")


def _whole(path: Path, key: str, value: Any) -> int:
    if not isinstance(value, int) or value < 1:
        raise UsageError(f"{path}: '{key}' must hold whole numbers above 0, not {value!r}.")
    return value


def _wav2vec2(config: dict[str, Any], preprocessor: dict[str, Any], path: Path) -> dict[str, Any]:
    whole = functools.partial(_whole, path)
    if config.get("model_type") == "wav2vec2-bert":
        stacked = whole("stride", preprocessor.get("stride", 2))
        base, frames, layers = "w2v-bert", {}, [(stacked, stacked)]
        window, hop = 400, 160
    else:
        kernels, strides = config.get("conv_kernel"), config.get("conv_stride")
        if not (isinstance(kernels, list) and isinstance(strides, list) and 0 < len(kernels) == len(strides)):
            raise UsageError(
                f"{path}: 'conv_kernel' and 'conv_stride' must be lists of one length. A profile can be read"
                f" only from a model of the wav2vec2 family, or of the type {', '.join(_PROFILES)}."
            )
        window, hop = 1, 1
        for kernel, stride in zip(kernels, strides, strict=True):
            window = window + (whole("conv_kernel", kernel) - 1) * hop
            hop = hop * whole("conv_stride", stride)
        base, frames, layers = "wav2vec2", {"window": window, "hop": hop}, []

    masked = config.get("apply_spec_augment", True) and config.get("mask_time_prob", 0.05)
    mask_frames = whole("mask_time_length", config.get("mask_time_length", 10)) if masked else 1
    stacking = layers[0][1] if layers else 1
    if config.get("add_adapter"):
        count = whole("num_adapter_layers", config.get("num_adapter_layers", 1 if layers else 3))
        layers += [(1, whole("adapter_stride", config.get("adapter_stride", 2)))] * min(count, 32)
    subsampling = [{"kernel": kernel, "stride": stride} for kernel, stride in layers]
    return {
        "extends": base,
        "frames": frames | {"subsampling": subsampling},
        "limits": {"min_samples": window + (mask_frames - 1) * stacking * hop},
    }
