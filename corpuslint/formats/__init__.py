"""The manifest formats. To add one, write its module and list it in FORMATS."""

import os
from collections.abc import Iterator

from corpuslint.formats.base import Format, Part, Source
from corpuslint.formats.common_voice import CommonVoice
from corpuslint.formats.deepspeech import DeepSpeech
from corpuslint.formats.delimited import Table, unreadable_header
from corpuslint.formats.empty import Empty
from corpuslint.formats.huggingface import HuggingFaceCsv, HuggingFaceJsonl
from corpuslint.formats.jsonl import JsonLines, is_json, unreadable_json
from corpuslint.formats.kaldi import Kaldi, read_data_dir
from corpuslint.formats.ljspeech import LJSpeech
from corpuslint.formats.nemo import NeMo
from corpuslint.formats.textfile import TextFile, file_digest
from corpuslint.settings.options import Reading

# Tried in this order: each known format before the general one of its kind.
FORMATS: dict[str, Format] = {
    each.name: each
    for each in (
        Empty(),
        NeMo(),
        HuggingFaceJsonl(),
        JsonLines(),
        DeepSpeech(),
        CommonVoice(),
        HuggingFaceCsv(),
        Table(),
        LJSpeech(),
        Kaldi(),
    )
}


def read_source(source: Source, options: Reading) -> Iterator[Part]:
    """Sets the source's format at once, and the rest of it as the parts are read."""
    if os.path.isdir(source.path):
        source.format = Kaldi.name
        return read_data_dir(source, options)
    file = TextFile(source.path, source.given, options.encoding)
    source.digests[source.path] = file_digest(source.path)
    source.root = os.path.dirname(source.path)
    for candidate in FORMATS.values():
        if isinstance(candidate, Table) and is_json(file):
            raise unreadable_json(file, options)
        if (parts := candidate.read(source, file, options)) is not None:
            source.format = candidate.name
            return parts
    raise unreadable_header(file, options)
