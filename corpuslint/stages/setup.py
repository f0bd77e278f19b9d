"""Settling, for each input, the profile, labels and rules that it is judged by."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpuslint.engine.batch import Context, Norms
from corpuslint.engine.policy import Policy
from corpuslint.engine.rule import Rule
from corpuslint.errors import UsageError
from corpuslint.formats import FORMATS
from corpuslint.formats.base import Source
from corpuslint.settings.builtin import alphabet_path
from corpuslint.settings.options import Options
from corpuslint.settings.profile import LabelSettings, Profile, load_profile
from corpuslint.text.labels.alphabet import Alphabet
from corpuslint.text.labels.base import Bytes, Labels, UnknownSubwords
from corpuslint.text.labels.lexicon import read_words
from corpuslint.text.labels.tokenizers import load_tokenizer


class Settings:
    """Loads what the options name at once, so that a mistake shows before any input is read.

    The profiles and the alphabet that an earlier run stored stand in for loading them again.
    """

    def __init__(
        self,
        options: Options,
        rules: Mapping[str, Rule],
        profiles: Mapping[str, Any] | None = None,
        alphabet_copy: Path | None = None,
    ) -> None:
        self.options, self.rules = options, rules
        self.profiles: dict[str, Any] = dict(profiles or {})
        self._alphabet_copy = alphabet_copy
        self._labels: dict[LabelSettings, Labels] = {}
        for flag, folder in (("--audio-root", options.reading.audio_root), ("--lang", options.trainer.lang)):
            if folder and not os.path.isdir(folder):
                raise UsageError(f"{flag}: {folder} is not a folder.")
        self._words = read_words(options.trainer.lang) if options.trainer.lang else None
        first = self._profile(options.trainer.profile or "generic")
        Policy(rules, options.selection, first)
        self._labels_for(first)

    def _profile(self, choice: str | dict[str, Any]) -> Profile:
        key = choice if isinstance(choice, str) else json.dumps(choice, default=str)
        if key not in self.profiles:
            loaded = load_profile(choice)
            self.profiles[key] = {"name": loaded.name, "document": loaded.document}
        return Profile(**self.profiles[key])

    def _labels_for(self, profile: Profile) -> Labels:
        if profile.labels not in self._labels:
            self._labels[profile.labels] = self._load_labels(profile.labels)
        return self._labels[profile.labels]

    def _load_labels(self, settings: LabelSettings) -> Labels:
        trainer = self.options.trainer
        if trainer.bytes:
            return Bytes()
        if trainer.alphabet:
            path = self._alphabet_copy or alphabet_path(trainer.alphabet)
            return Alphabet(trainer.alphabet, path, settings.alphabet_reader, self.options.reading.encoding)
        if tokenizer := trainer.tokenizer or settings.tokenizer:
            return load_tokenizer(tokenizer)
        return UnknownSubwords() if settings.unit == "subword" else Labels()

    def contexts(self, sources: list[Source]) -> list[Context]:
        corpus = Norms()
        return [self._context(source, corpus) for source in sources]

    def _context(self, source: Source, corpus: Norms) -> Context:
        options = self.options
        deciding_format = (
            options.reading.to if options.reading.to in ("deepspeech", "kaldi") else source.format
        )
        profile = self._profile(options.trainer.profile or FORMATS[deciding_format].profile)
        if profile.manifest == "kaldi" and source.recipe:
            profile = profile.overridden(source.recipe["changes"])
        if options.trainer.sample_rate:
            profile = profile.overridden(
                {"audio": {"sample_rate": options.trainer.sample_rate, "compare_with_corpus": False}}
            )
        # Characters, rates and channels are counted over all inputs; the rest belongs to each.
        norms = Norms(corpus.characters, corpus.sample_rates, corpus.channels)
        policy = Policy(self.rules, options.selection, profile)
        return Context(source, options, profile, self._labels_for(profile), policy, self._words, norms)
