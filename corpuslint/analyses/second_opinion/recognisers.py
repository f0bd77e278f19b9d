"""Running a Hugging Face CTC or Whisper model. Only this module imports torch and transformers."""

import contextlib
import functools
import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch.nn.functional import cross_entropy, ctc_loss
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.whisper.tokenization_whisper import LANGUAGES, TO_LANGUAGE_CODE

from corpuslint.analyses.second_opinion.languages import nearest
from corpuslint.analyses.second_opinion.pauses import quietest
from corpuslint.analyses.second_opinion.scoring import Hearing
from corpuslint.settings.models import WHISPER_MULTILINGUAL_TOKENS

Audio = NDArray[np.float32]

_NO_REMOTE_CODE = {"trust_remote_code": False}
_SHORTEST_SECONDS = 0.25  # a convolution refuses less than its own width
# More than anyone speaks, which cuts short the loops that Whisper falls into. No limit on tokens would do:
# a Georgian letter takes up to three, and an English word one.
_CHARACTERS_A_SECOND, _SPARE_CHARACTERS = 40, 40
_PROMPT_TOKENS = 8
_SHORTEST_HALVED_SECONDS = 3
# These flag about 2% of sound rows. A CTC model pays for each frame, and Whisper only for each token.
_TELLING_CTC_LOSS, _TELLING_WHISPER_LOSS = 14.0, 5.5
_LOSS_WITHOUT_A_PATH = 1000.0  # of a text that has more letters than the clip has frames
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


def _code_of(language: str | None) -> str:
    """Turns an English name, such as `Chinese (China)`, into a code."""
    return TO_LANGUAGE_CODE.get((language or "").partition("(")[0].strip().lower(), language or "")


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

    @contextlib.contextmanager
    def running(self, threads: int) -> Iterator[None]:
        """Sets torch up for `hear`, and for the losses of what that returns."""
        with _quietly(), _on_threads(threads), torch.inference_mode():
            yield

    def hear(self, clips: list[Audio], language: str | None) -> list[list[Hearing]]:
        """Hears clips of at most 30 s, each in one part or more. `language` is as a manifest names it."""
        shortest = round(_SHORTEST_SECONDS * self.rate)
        return self._hear([np.pad(clip, (0, max(shortest - len(clip), 0))) for clip in clips], language)

    def _hear(self, clips: list[Audio], language: str | None) -> list[list[Hearing]]:
        raise NotImplementedError

    def _tokens(self, text: str) -> list[int]:
        return self._tokenizer.encode(text, add_special_tokens=False)

    def _inputs(self, clips: list[Audio], **options: Any) -> Any:
        inputs = self._features(clips, sampling_rate=self.rate, return_tensors="pt", **options)
        return inputs.to(self._model.device)


class _Ctc(Recogniser):
    loader = transformers.AutoModelForCTC

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._blank = self._model.config.pad_token_id
        # MMS has an adapter and a vocabulary for each language.
        self._own = getattr(self._tokenizer, "target_lang", None)
        has_adapters = self._own and getattr(self._model.config, "adapter_attn_dim", None)
        self._adapters = list(self._tokenizer.vocab) if has_adapters else []

    def _hear(self, clips: list[Audio], language: str | None) -> list[list[Hearing]]:
        """Decodes one by one: padding changes the output, so a text would depend on its neighbours."""
        if self._adapters:
            self._switch_to(nearest(_code_of(language), self._adapters) or self._own)
        return [[self._hearing(self._model(**self._inputs([clip])).logits[0].cpu())] for clip in clips]

    def _hearing(self, logits: torch.Tensor) -> Hearing:
        path = logits.argmax(-1)
        text = self._tokenizer.decode(path.tolist()).strip()
        # Some models end the last word with a delimiter too, which no text shows.
        delimiter = getattr(self._tokenizer, "word_delimiter_token_id", None)
        ending = [each for each in path[path != self._blank][-1:].tolist() if each == delimiter]
        unknown = self._tokens(text).count(self._tokenizer.unk_token_id)
        loss = functools.partial(self._loss, logits.log_softmax(-1), ending, unknown)
        return Hearing(text, loss, _TELLING_CTC_LOSS)

    def _loss(self, frames: torch.Tensor, ending: list[int], unknown: int, text: str) -> float:
        """Aligns the text by force. It is NaN if the model lacks one of its letters."""
        tokens = self._tokens(text) + ending
        if tokens.count(self._tokenizer.unk_token_id) > unknown:
            return np.nan
        targets = torch.tensor(tokens, dtype=torch.long)
        loss = ctc_loss(frames, targets, (len(frames),), (len(tokens),), self._blank, reduction="sum")
        return min(float(loss), _LOSS_WITHOUT_A_PATH)

    def _switch_to(self, adapter: str | None) -> None:
        if adapter != self._tokenizer.target_lang:
            self._model.load_adapter(adapter)
            self._tokenizer.set_target_lang(adapter)


class _Whisper(Recogniser):
    loader = transformers.WhisperForConditionalGeneration

    def __init__(self, name: str) -> None:
        super().__init__(name)
        settings, ids = self._model.generation_config, self._tokenizer.get_vocab()
        is_multilingual = self._model.config.vocab_size >= WHISPER_MULTILINGUAL_TOKENS
        # A checkpoint without generation_config.json states none of these, but its tokenizer has them.
        stated = {"is_multilingual": is_multilingual, "no_timestamps_token_id": ids.get("<|notimestamps|>")}
        if getattr(settings, "is_multilingual", is_multilingual):
            stated["lang_to_id"] = {
                token: ids[token] for code in LANGUAGES if (token := f"<|{code}|>") in ids
            }
            stated["task_to_id"] = {task: ids.get(f"<|{task}|>") for task in ("transcribe", "translate")}
        for key, value in stated.items():
            if getattr(settings, key, None) is None and value is not None:
                setattr(settings, key, value)
        self._languages = [token[2:-2] for token in getattr(settings, "lang_to_id", None) or ()]
        self._special = set(self._tokenizer.all_special_ids)

    def _hear(self, clips: list[Audio], language: str | None) -> list[list[Hearing]]:
        room = self._model.config.max_target_positions - _PROMPT_TOKENS
        limits = [len(clip) * _CHARACTERS_A_SECOND // self.rate + _SPARE_CHARACTERS for clip in clips]

        def is_looping(tokens: torch.Tensor, *_: Any, **__: Any) -> torch.Tensor:
            lengths = (len(self._tokenizer.decode(self._words(row))) for row in tokens.tolist())
            return torch.tensor(list(map(int.__gt__, lengths, limits)), device=tokens.device)

        inputs = self._inputs(clips, return_attention_mask=True)
        encoded = self._model.get_encoder()(inputs["input_features"]).last_hidden_state
        tokens = self._model.generate(
            encoder_outputs=BaseModelOutput(encoded),
            attention_mask=inputs["attention_mask"],
            **self._prompt(language),
            max_new_tokens=room,
            stopping_criteria=transformers.StoppingCriteriaList([is_looping]),
            do_sample=False,
            num_beams=1,
            return_timestamps=False,
            force_unique_generate_call=True,
        )
        return [
            self._in_halves(clip, language)
            if len(self._words(own)) >= room and len(clip) >= _SHORTEST_HALVED_SECONDS * self.rate
            else [self._hearing(states, own)]
            for clip, states, own in zip(clips, encoded, tokens.tolist(), strict=True)
        ]

    def _hearing(self, states: torch.Tensor, tokens: list[int]) -> Hearing:
        end = self._tokenizer.eos_token_id
        prompt = list(itertools.takewhile(lambda token: token in self._special and token != end, tokens))
        text = self._tokenizer.decode(self._words(tokens))
        # A fine-tuned model may have learnt to start without a space.
        loss = functools.partial(self._loss, states, prompt, " " * text.startswith(" "))
        return Hearing(text.strip(), loss, _TELLING_WHISPER_LOSS)

    def _loss(self, states: torch.Tensor, prompt: list[int], space: str, text: str) -> float:
        """Forces the decoder to write the text. It is NaN if that has more tokens than there is room for."""
        tokens = [*prompt, *self._tokens(text and space + text), self._tokenizer.eos_token_id]
        if len(tokens) > self._model.config.max_target_positions:
            return np.nan
        forced = torch.tensor(tokens, device=states.device)
        logits = self._model(
            encoder_outputs=BaseModelOutput(states[None]),
            decoder_input_ids=forced[None, :-1],
            use_cache=False,
        ).logits[0]
        return float(cross_entropy(logits[len(prompt) - 1 :], forced[len(prompt) :], reduction="sum"))

    def _words(self, tokens: list[int]) -> list[int]:
        return [token for token in tokens if token not in self._special]

    def _in_halves(self, clip: Audio, language: str | None) -> list[Hearing]:
        """Hears a clip whose text has more tokens than the decoder has positions."""
        cut = quietest(clip, self.rate, len(clip) // 3, 2 * len(clip) // 3)
        return list(itertools.chain(*self._hear([clip[:cut], clip[cut:]], language)))

    def _prompt(self, language: str | None) -> dict[str, str]:
        """Tells Whisper the language if it has that one. Otherwise it detects the language by itself."""
        if not self._model.generation_config.is_multilingual or not self._languages:
            return {}
        code = nearest(_code_of(language), self._languages)
        return {"task": "transcribe"} | ({"language": code} if code else {})


def load(name: str) -> Recogniser:
    with _quietly():
        config = transformers.AutoConfig.from_pretrained(name, **_NO_REMOTE_CODE)
        if config.model_type == "whisper":
            return _Whisper(name)
        if type(config) in transformers.MODEL_FOR_CTC_MAPPING:
            return _Ctc(name)
    raise ValueError(f"it is a {config.model_type} model, which is neither CTC nor Whisper")
