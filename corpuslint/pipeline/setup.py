"""Settling, for each input, the profile, labels and rules that it is judged by."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from corpuslint.engine.context import Context
from corpuslint.engine.policy import Policy
from corpuslint.engine.rule import FAMILIES, Rule
from corpuslint.engine.spelling import SPELT_COLUMNS, with_spelling
from corpuslint.errors import UsageError
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats, require_known_manifest, targets
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import ALPHABET_COPY
from corpuslint.schema.urls import hidden
from corpuslint.settings.builtin import alphabet_path
from corpuslint.settings.config import as_written
from corpuslint.settings.models import is_hub_name, model_folder
from corpuslint.settings.options import Options
from corpuslint.settings.profile import LabelSettings, Profile, load_profile
from corpuslint.storage import files
from corpuslint.text.labels.alphabet import Alphabet
from corpuslint.text.labels.base import Bytes, Labels, UnknownSubwords, read_words
from corpuslint.text.labels.tokenizers import load_tokenizer


class Setup:
    """A setup loads what the options name at once, so that a mistake shows before any input is read.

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
        self.rule_names = {*rules, *FAMILIES}
        self.profiles: dict[str, Any] = dict(profiles or {})
        self._alphabet_copy = alphabet_copy
        self._labels: dict[LabelSettings, Labels] = {}
        if (to := options.reading.to) not in (None, *targets()):
            raise UsageError(f"{as_written('to', to)} must be one of {', '.join(targets())}, not {to!r}.")
        for flag, folder in (("--audio-root", options.reading.audio_root), ("--lang", options.trainer.lang)):
            if folder and not files.is_folder(hidden(folder)):
                raise UsageError(f"{flag}: {hidden(folder)} is not a folder.")
        self._lexicon = read_words(options.trainer.lang) if options.trainer.lang else None
        first = self._profile(options.trainer.profile or "generic")
        Policy(rules, options.selection, first)
        self._labels_for(first)

    def _profile(self, choice: str | dict[str, Any]) -> Profile:
        key = choice if isinstance(choice, str) else json.dumps(choice, default=str)
        if key not in self.profiles:
            loaded = load_profile(choice)
            self.profiles[key] = {"name": loaded.name, "document": loaded.document}
        profile = Profile(**self.profiles[key])
        require_known_manifest(profile)
        return profile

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
            path = model_folder(tokenizer, "--tokenizer") if is_hub_name(tokenizer) else Path(tokenizer)
            labels = load_tokenizer(path, as_wenet=settings.subword_reader == "wenet")
            labels.name = f"tokenizer {tokenizer}" if is_hub_name(tokenizer) else labels.name
            return labels
        return UnknownSubwords() if settings.unit == "subword" else Labels()

    def contexts(self, evidence: Evidence) -> list[Context]:
        batches = ((each.input, evidence.rows.read(each.number, SPELT_COLUMNS)) for each in evidence.extents)
        return with_spelling(list(map(self.context, evidence.inputs)), batches)

    def context(self, input: Input, source: str | None = None) -> Context:
        """With a `source`, the rows are judged as a check of their export would judge them."""
        trainer, formats = self.options.trainer, all_formats()
        target = formats[self.options.reading.to or input.format]
        form = target if source else formats[input.format]
        by_format = target.profile or form.profile
        profile = self._profile(trainer.profile or by_format or "generic")
        if not (trainer.profile or by_format) and target.is_for_datasets(input):
            loading = self._profile("whisper").audio
            profile = profile.overridden({"audio": {"decoder": loading.decoder, "refuses": loading.refuses}})
        if input.recipe and profile.manifest == form.name:
            profile = profile.overridden(input.recipe.changes)
        if trainer.sample_rate:
            profile = profile.overridden(
                {"audio": {"sample_rate": trainer.sample_rate, "compare_with_corpus": False}}
            )
        policy = Policy(self.rules, self.options.selection, profile)
        labels = self._labels_for(profile)
        return Context(input, self.options, profile, labels, policy, self._lexicon, source=source)

    def save_with(self, evidence: Evidence) -> None:
        """Saves the settings with the profiles and alphabet, so a copied report can be judged again."""
        options = self.options.shown()
        paths = [name for name in ("tokenizer", "lang") if options[name] and os.path.exists(options[name])]
        options |= {name: os.path.abspath(options[name]) for name in paths}
        evidence.settings = {"options": options, "profiles": self.profiles, "rules": list(self.rules)}
        evidence.save()
        if alphabet := next((each for each in self._labels.values() if isinstance(each, Alphabet)), None):
            shutil.copyfile(str(alphabet.path), evidence.folder / ALPHABET_COPY)
