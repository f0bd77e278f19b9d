"""What a trainer's labels are: an alphabet, UTF-8 bytes or a tokenizer's ids."""

from pathlib import Path

from corpuslint.settings.options import Options
from corpuslint.settings.profile import LabelSettings
from corpuslint.text.labels.alphabet import Alphabet
from corpuslint.text.labels.base import Bytes, Labels, UnknownSubwords
from corpuslint.text.labels.tokenizers import load_tokenizer


def load_labels(options: Options, trainer: LabelSettings, alphabet_copy: Path | None = None) -> Labels:
    if options.bytes:
        return Bytes()
    if options.alphabet:
        return Alphabet(options.alphabet, trainer.alphabet_reader, options.encoding, alphabet_copy)
    if tokenizer := options.tokenizer or trainer.tokenizer:
        return load_tokenizer(tokenizer)
    return UnknownSubwords() if trainer.unit == "subword" else Labels()
