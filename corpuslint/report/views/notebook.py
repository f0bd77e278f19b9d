"""One utterance in a notebook."""

import contextlib
import numbers
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from tqdm import TqdmWarning

from corpuslint.analyses.alignment import LONGEST_CHARACTERS
from corpuslint.errors import UsageError
from corpuslint.measure.children import Children
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.alignment import Word, labels, placed_words, transcript_runs
from corpuslint.report.views.markup import MAX_TRANSCRIPT, data_url, render
from corpuslint.report.views.pictures import Samples, samples_in, spectrogram, spectrogram_png
from corpuslint.report.views.player import Player, playing_rate
from corpuslint.report.views.plots import KEPT, NotebookFigure
from corpuslint.report.views.words import Summary, missing_characters
from corpuslint.text.characters import visible

_LONGEST_SECONDS, _TIMEOUT_SECONDS = 60, 60
_SPECTROGRAM_SHAPE = 256, 800
_STRIP_SHAPE = 80, 2400  # wide, so that it can be zoomed
_DOUBTFUL = "#d97d00"


@dataclass(frozen=True, repr=False)
class UtteranceView:
    _text: str
    _html: str

    def __repr__(self) -> str:
        return self._text

    def _repr_html_(self) -> str:
        return self._html


def _row_number(files: ReportFiles, wanted: Any) -> int:
    row = -1
    if isinstance(wanted, str):
        row = pc.index(files.utterances.read(["id"])["id"], wanted).as_py()
    elif isinstance(wanted, numbers.Real) and float(wanted).is_integer():  # findings hold rows as floats
        row = int(float(wanted))
    if not 0 <= row < files.utterances.metadata.num_rows:
        raise UsageError(f"No utterance has the row or id {wanted!r}.")
    return row


def utterance_view(folder: Path, files: ReportFiles, summary: Summary, wanted: int | str) -> UtteranceView:
    row = _row_number(files, wanted)
    (utterance,) = files.utterances_at(np.array([row])).to_pylist()
    positions = np.flatnonzero(pc.fill_null(pc.equal(files.findings.read(["row"])["row"], row), False))
    findings = files.whole_findings_at(positions)
    with contextlib.closing(Children()) as children:
        rate = playing_rate(utterance)
        player = Player(folder, children, _TIMEOUT_SECONDS)
        wav, caution = player.wav(utterance, rate, _LONGEST_SECONDS), player.change_in(utterance)
    if isinstance(wav, bytes) and not len(samples_in(wav)[0]):
        wav = "it has no samples"
    missing = missing_characters(summary)
    words = placed_words(folder, summary, [utterance])[row]
    marks = {column for each in findings for column in each["marks"]}
    html = render(
        "utterance.html",
        utterance=utterance,
        findings=findings,
        runs=transcript_runs(
            utterance["transcript"], marks, missing, words, LONGEST_CHARACTERS if words else MAX_TRANSCRIPT
        ),
        has_words=bool(words),
        player=_player(wav, utterance["transcript"], words) if isinstance(wav, bytes) else None,
        caution=caution,
        longest=_LONGEST_SECONDS,
        reason=wav if isinstance(wav, str) else None,
    )
    lines = [
        f"{utterance['id']}: {utterance['transcript']}",
        *(f"{each['rule']}: {each['message']}" for each in findings),
    ]
    return UtteranceView("\n".join(map(visible, lines)), html)


def _player(wav: bytes, text: str, words: list[Word]) -> dict[str, Any]:
    samples, rate = samples_in(wav)
    # librosa's downloader, which we never use, warns in a notebook that has no widgets.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        picture = _picture(samples, rate, words)
    return {
        "audio": data_url("audio/wav", wav),
        "image": data_url("image/png", picture),
        "strip": words and data_url("image/png", spectrogram_png(samples, rate, _STRIP_SHAPE)),
        "timeline": words and {"seconds": len(samples) / rate, "labels": labels(text, words)},
    }


def _picture(samples: Samples, rate: int, words: list[Word]) -> bytes:
    from librosa.display import specshow, waveshow

    figure = NotebookFigure(figsize=(8, 3.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(1, 2))
    waveshow(samples / np.float32(32768), sr=rate, axis="s", color=KEPT, ax=above)
    above.set(ylim=(-1.05, 1.05), xlabel="", ylabel="level")
    specshow(
        spectrogram(samples, rate, _SPECTROGRAM_SHAPE),
        x_coords=np.linspace(0, len(samples) / rate, _SPECTROGRAM_SHAPE[1]),
        y_coords=np.linspace(0, rate / 2, _SPECTROGRAM_SHAPE[0]),
        x_axis="s",
        y_axis="hz",
        cmap="magma",
        vmin=0,
        vmax=1,
        ax=below,
    )
    for word in (each for each in words if each.is_doubtful):
        above.axvspan(word.start, word.end, color=_DOUBTFUL, alpha=0.3)
    above.set_xlim(0, len(samples) / rate)
    return figure._repr_png_()
