"""Settling, for each input, the profile, labels and rules that it is judged by."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpuslint.engine.batch import Context, Norms
from corpuslint.engine.policy import Policy
from corpuslint.engine.rule import Rule
from corpuslint.formats import FORMATS
from corpuslint.formats.base import Source
from corpuslint.settings.options import Options
from corpuslint.settings.profile import LabelSettings, Profile, load_profile
from corpuslint.text.labels import load_labels
from corpuslint.text.labels.base import Labels
from corpuslint.text.labels.lexicon import read_words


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
        options.require_folders()
        self._words = read_words(options.lang) if options.lang else None
        first = self._profile(options.profile or "generic")
        Policy(rules, options, first)
        self._labels_for(first)

    def _profile(self, choice: str | dict[str, Any]) -> Profile:
        key = choice if isinstance(choice, str) else json.dumps(choice, default=str)
        if key not in self.profiles:
            loaded = load_profile(choice)
            self.profiles[key] = {"name": loaded.name, "document": loaded.document}
        return Profile(**self.profiles[key])

    def _labels_for(self, profile: Profile) -> Labels:
        if profile.labels not in self._labels:
            self._labels[profile.labels] = load_labels(self.options, profile.labels, self._alphabet_copy)
        return self._labels[profile.labels]

    def contexts(self, sources: list[Source]) -> list[Context]:
        corpus = Norms()
        return [self._context(source, corpus) for source in sources]

    def _context(self, source: Source, corpus: Norms) -> Context:
        options = self.options
        deciding_format = options.to if options.to in ("deepspeech", "kaldi") else source.format
        profile = self._profile(options.profile or FORMATS[deciding_format].profile)
        if profile.manifest == "kaldi" and source.recipe:
            profile = profile.overridden(source.recipe["changes"])
        if options.sample_rate:
            profile = profile.overridden(
                {"audio": {"sample_rate": options.sample_rate, "compare_with_corpus": False}}
            )
        # Characters, rates and channels are counted over all inputs; the rest belongs to each.
        norms = Norms(corpus.characters, corpus.sample_rates, corpus.channels)
        policy = Policy(self.rules, options, profile)
        return Context(source, options, profile, self._labels_for(profile), policy, self._words, norms)
