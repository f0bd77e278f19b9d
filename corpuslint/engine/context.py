"""All that one input is judged by, besides its rows."""

import functools
from dataclasses import dataclass, field, fields
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.norms import Norms
from corpuslint.engine.policy import Policy
from corpuslint.formats.base import Format
from corpuslint.formats.reading import Input
from corpuslint.formats.registry import all_formats
from corpuslint.settings.options import Options
from corpuslint.settings.profile import Profile
from corpuslint.text.labels.base import Labels
from corpuslint.text.normalizing import Normalizer
from corpuslint.text.respelling import Respeller
from corpuslint.text.variants import Variants


@dataclass(frozen=True)
class Context:
    input: Input
    options: Options
    profile: Profile
    labels: Labels
    policy: Policy
    lexicon: pa.Array | None = None
    norms: Norms = field(default_factory=Norms)
    turkic: bool = False  # whether the input's language pairs I with ı; known only where case may change
    variants: Variants = field(default_factory=Variants)
    adopted: str = ""  # the letters of other scripts that are part of its spelling
    # Set in an export, to the name of the input there. Its rows are repaired already, and all written anew.
    source: str | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles it without what it has cached, which a cluster's worker makes anew."""
        return Context, tuple(getattr(self, each.name) for each in fields(self))

    @property
    def format(self) -> Format:
        return all_formats()[self.input.format]

    @property
    def copy_format(self) -> Format:
        return all_formats()[self.options.reading.to or self.input.format]

    @property
    def is_converted(self) -> bool:
        return self.source is not None or self.copy_format.converts(self.input, self.options.reading.to)

    @property
    def converts_audio(self) -> bool:
        is_cut = self.is_converted and self.copy_format.cuts_clips and self.options.reading.decodes
        return self.options.fixing.fix or is_cut

    @property
    def copy_opens_input(self) -> bool:
        """Tells whether the evidence alone is not enough to write the copy."""
        return self.copy_format.holds_audio or self.copy_format.rereads_input

    @property
    def trainer_format(self) -> Format | None:
        """Returns the one format that the trainer reads, if it has one."""
        return all_formats().get(self.profile.manifest)

    def trainer_reads(self, format: Format) -> bool:
        """Tells whether this is the trainer's own format, or a form of it."""
        return self.profile.manifest in (format.name, format.form_of)

    @property
    def stops_at_declared_duration(self) -> bool:
        """Tells whether a row's `cut` holds. No other format can say where to stop."""
        reads_all = self.profile.nemo_loader == "lhotse" and self.format is self.trainer_format
        return not self.is_converted and not reads_all

    @property
    def needs_unique_ids(self) -> bool:
        """Tells whether ids must be unique. --to makes up ids that do for its trainer."""
        trainer = None if self.is_converted else self.trainer_format
        return any(each and each.looks_up_ids(self.input) for each in (self.format, trainer))

    @functools.cached_property
    def splits_words(self) -> bool:
        """Tells whether spaces and tabs only separate words, and are no labels."""
        return any(each and each.splits_words for each in (self.copy_format, self.trainer_format))

    @functools.cached_property
    def respeller(self) -> Respeller:
        fixing = self.options.fixing
        replacements = fixing.replacements if self.policy.runs("unwanted-spelling") else {}
        return Respeller(self.lacks, replacements, fixing.unsafe_fixes, self.turkic)

    @functools.cached_property
    def tags(self) -> frozenset[str]:
        """Returns the tags that the lexicon or the tokenizer knows, such as <unk> and [noise]."""
        words = pa.array([], pa.string()) if self.lexicon is None else self.lexicon
        return self.labels.tags | set(words.filter(pc.match_substring_regex(words, r"^[^\pL]|_")).to_pylist())

    @functools.cached_property
    def normalizer(self) -> Normalizer:
        apostrophe = next((each for each in "'’ʼ" if not self.lacks(each)), None)
        return Normalizer(self.options.fixing.normalize, self.turkic, apostrophe, self.tags)

    def lacks(self, character: str) -> bool:
        return not (self.splits_words and character in " \t") and self.labels.lacks(character)
