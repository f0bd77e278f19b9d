"""Kaldi data dirs."""

import os
from pathlib import Path

from corpuslint.formats.base import Format, Source, Writer
from corpuslint.formats.kaldi.reader import read_data_dir
from corpuslint.formats.kaldi.writer import ConvertingWriter, KaldiWriter

__all__ = ["Kaldi", "is_data_dir", "read_data_dir"]


def is_data_dir(folder: str) -> bool:
    names = ("wav.scp", "text", "utt2spk", "spk2utt", "feats.scp", "segments")
    return any(os.path.isfile(os.path.join(folder, name)) for name in names)


class Kaldi(Format):
    name = profile = "kaldi"
    holds_spans = True

    def writer(self, source: Source, target: Path, final_folder: str) -> Writer:
        return (KaldiWriter if source.format == self.name else ConvertingWriter)(source, target, final_folder)
