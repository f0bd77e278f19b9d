"""--profile and --tokenizer with real models, whose own tokenizers give the expected counts."""

import shutil
from pathlib import Path

import pytest
import transformers
from builders import check, clip, errors, manifest
from huggingface_hub import snapshot_download

from corpuslint import UsageError, load_report

WHISPER, WAV2VEC2 = "openai/whisper-tiny", "facebook/wav2vec2-base-960h"
TEXTS = ["It's 9 o'clock, isn't it?", "გამარჯობა მსოფლიო", " ".join(["yes"] * 443), " ".join(["yes"] * 444)]


def corpus(texts):
    return manifest("m.csv", [(clip(f"{at}.wav"), text) for at, text in enumerate(texts)])


def saved_by_transformers_4():
    Path("model").mkdir()
    for name in ("config.json", "tokenizer_config.json", "vocab.json", "merges.txt"):
        shutil.copy(Path(snapshot_download(WHISPER, allow_patterns=name), name), "model")
    return {"profile": "model"}


@pytest.mark.parametrize(
    "options",
    [
        lambda: {"profile": WHISPER},
        lambda: {"profile": "whisper", "tokenizer": WHISPER},
        saved_by_transformers_4,
    ],
)
def test_whisper_counts_as_its_tokenizer_does(options):
    tokenizer = transformers.AutoTokenizer.from_pretrained(WHISPER, language="en", task="transcribe")
    lengths = [len(tokenizer(text).input_ids) for text in TEXTS]
    report = check(corpus(TEXTS), **options())
    assert list(report.utterances.labels + 5) == lengths
    assert (
        errors(report)
        == [["too-many-tokens"] * (length > 448) for length in lengths]
        == [[], [], [], ["too-many-tokens"]]
    )
    assert list(load_report("out").rejudge().utterances.labels + 5) == lengths


def test_wav2vec2_by_its_name():
    assert errors(check(corpus(["A BOAT", "a boat"]), profile=WAV2VEC2)) == [[], ["out-of-alphabet"]]


def test_a_name_that_the_hub_lacks():
    with pytest.raises(UsageError, match="cannot be fetched"):
        check(corpus(["a"]), profile="openai/whisper-tinny")
