"""Running a Hugging Face CTC or Whisper model. Only this module imports torch and transformers."""

import contextlib
import re
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray

Audio = NDArray[np.float32]

_NO_REMOTE_CODE = {"trust_remote_code": False}
_SHORTEST_SECONDS = 0.25  # a convolution refuses less than its own width
# More than any speech needs. It cuts short the loops that Whisper falls into.
_TOKENS_A_SECOND, _SPARE_TOKENS, _PROMPT_TOKENS = 25, 20, 8
_WHISPERS_CODES = {"nb": "no", "jv": "jw", "fil": "tl"}
# Only training uses it, so many checkpoints leave it out.
_UNUSED_WEIGHT = "masked_spec_embed"


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """Silences the libraries' advice, which is for those who train. A notebook gets its settings back."""
    logging = transformers.utils.logging
    level, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore"):
            logging.disable_progress_bar()
            yield
    finally:
        logging.set_verbosity(level)
        if had_bars:
            with warnings.catch_warnings(action="ignore"):
                logging.enable_progress_bar()


@contextlib.contextmanager
def _on_threads(count: int) -> Iterator[None]:
    """Limits torch, which would take every core whatever a container or --workers allows."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


class Recogniser:
    loader: Any

    def __init__(self, name: str) -> None:
        device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        model, loading = self.loader.from_pretrained(name, output_loading_info=True, **_NO_REMOTE_CODE)
        if absent := sorted(key for key in loading["missing_keys"] if _UNUSED_WEIGHT not in key):
            raise ValueError(f"it lacks weights such as {absent[0]}, so it was not trained to transcribe")
        self._model = model.to(device, torch.float32).eval()
        self._features = transformers.AutoFeatureExtractor.from_pretrained(name, **_NO_REMOTE_CODE)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, **_NO_REMOTE_CODE)
        self.rate: int = self._features.sampling_rate

    def transcribe(self, clips: list[Audio], language: str | None, threads: int) -> list[str]:
        """Transcribes clips of at most 30 s. `language` is as a manifest names it."""
        shortest = round(_SHORTEST_SECONDS * self.rate)
        padded = [np.pad(clip, (0, max(shortest - len(clip), 0))) for clip in clips]
        with _quietly(), _on_threads(threads), torch.inference_mode():
            return [text.strip() for text in self._texts(padded, language)]

    def _texts(self, clips: list[Audio], language: str | None) -> list[str]:
        raise NotImplementedError

    def _inputs(self, clips: list[Audio], **options: Any) -> Any:
        inputs = self._features(clips, sampling_rate=self.rate, return_tensors="pt", **options)
        return inputs.to(self._model.device)


class _Ctc(Recogniser):
    loader = transformers.AutoModelForCTC

    def _texts(self, clips: list[Audio], language: str | None) -> list[str]:
        """Decodes one by one: padding changes the output, so a text would depend on its neighbours."""
        paths = (self._model(**self._inputs([clip])).logits[0].argmax(-1).tolist() for clip in clips)
        return list(map(self._tokenizer.decode, paths))


class _Whisper(Recogniser):
    loader = transformers.WhisperForConditionalGeneration

    def _texts(self, clips: list[Audio], language: str | None) -> list[str]:
        room = self._model.config.max_target_positions - _PROMPT_TOKENS
        limits = [min(len(clip) * _TOKENS_A_SECOND // self.rate + _SPARE_TOKENS, room) for clip in clips]
        tokens = self._model.generate(
            **self._inputs(clips, return_attention_mask=True),
            **self._prompt(language),
            max_new_tokens=max(limits),
            do_sample=False,
            num_beams=1,
            return_timestamps=False,
            force_unique_generate_call=True,
        )
        special = set(self._tokenizer.all_special_ids)
        words = ([token for token in row if token not in special] for row in tokens.tolist())
        return [self._tokenizer.decode(row[:limit]) for row, limit in zip(words, limits, strict=True)]

    def _prompt(self, language: str | None) -> dict[str, str]:
        """Tells Whisper the language if it has that one. Otherwise it detects the language by itself."""
        from transformers.models.whisper.tokenization_whisper import TO_LANGUAGE_CODE

        settings = self._model.generation_config
        if not getattr(settings, "is_multilingual", False) or not getattr(settings, "lang_to_id", None):
            return {}
        name = re.split(r"[-_(]", (language or "").lower())[0].strip()
        code = (TO_LANGUAGE_CODE | _WHISPERS_CODES).get(name, name)
        return {"task": "transcribe"} | ({"language": code} if f"<|{code}|>" in settings.lang_to_id else {})


def load(name: str) -> Recogniser:
    with _quietly():
        config = transformers.AutoConfig.from_pretrained(name, **_NO_REMOTE_CODE)
        if config.model_type == "whisper":
            return _Whisper(name)
        if type(config) in transformers.MODEL_FOR_CTC_MAPPING:
            return _Ctc(name)
    raise ValueError(f"it is a {config.model_type} model, which is neither CTC nor Whisper")
