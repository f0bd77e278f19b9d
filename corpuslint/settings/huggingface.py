"""A profile from a local Hugging Face model folder of the wav2vec2 family."""

from pathlib import Path
from typing import Any

from corpuslint.errors import UsageError
from corpuslint.text.documents import read_json, read_optional_json


def model_profile(folder: Path) -> dict[str, Any]:
    config = read_json(folder / "config.json")
    preprocessor = read_optional_json(folder / "preprocessor_config.json")

    def whole(key: str, value: Any) -> int:
        if not isinstance(value, int) or value < 1:
            raise UsageError(
                f"{folder / 'config.json'}: '{key}' must hold whole numbers above 0, not {value!r}."
            )
        return value

    if config.get("model_type") == "wav2vec2-bert":
        stacked = whole("stride", preprocessor.get("stride", 2))
        base, frames, layers = "w2v-bert", {}, [(stacked, stacked)]
        window, hop = 400, 160
    else:
        kernels, strides = config.get("conv_kernel"), config.get("conv_stride")
        if not (isinstance(kernels, list) and isinstance(strides, list) and 0 < len(kernels) == len(strides)):
            raise UsageError(
                f"{folder / 'config.json'}: 'conv_kernel' and 'conv_stride' must be lists of one length."
                " Only models of the wav2vec2 family can be read as a profile."
            )
        window, hop = 1, 1
        for kernel, stride in zip(kernels, strides, strict=True):
            window, hop = (
                window + (whole("conv_kernel", kernel) - 1) * hop,
                hop * whole("conv_stride", stride),
            )
        base, frames, layers = "wav2vec2", {"window": window, "hop": hop}, []

    masked = config.get("apply_spec_augment", True) and config.get("mask_time_prob", 0.05)
    mask_frames = whole("mask_time_length", config.get("mask_time_length", 10)) if masked else 1
    stacking = layers[0][1] if layers else 1
    if config.get("add_adapter"):
        count = whole("num_adapter_layers", config.get("num_adapter_layers", 1 if layers else 3))
        layers += [(1, whole("adapter_stride", config.get("adapter_stride", 2)))] * min(count, 32)
    vocabulary = folder / "vocab.json"
    return {
        "extends": base,
        "description": f"The Hugging Face model in {folder}",
        "audio": {"sample_rate": preprocessor.get("sampling_rate", 16000)},
        "frames": frames
        | {"subsampling": [{"kernel": kernel, "stride": stride} for kernel, stride in layers]},
        "labels": {"tokenizer": str(vocabulary.resolve())} if vocabulary.is_file() else {},
        "limits": {"min_samples": window + (mask_frames - 1) * stacking * hop},
    }
