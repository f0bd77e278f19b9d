"""One utterance in a notebook."""

import contextlib
import io
import numbers
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
from anyascii import anyascii
from matplotlib.axes import Axes
from tqdm import TqdmWarning

from corpuslint.errors import UsageError
from corpuslint.measure.children import Children
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.alignment import Word, aligned_words
from corpuslint.report.views.markup import data_url, marked, render
from corpuslint.report.views.pictures import samples_in, spectrogram
from corpuslint.report.views.player import Player, playing_rate
from corpuslint.report.views.plots import DROPPED, KEPT, NotebookFigure, is_drawable
from corpuslint.report.views.words import Summary
from corpuslint.text.characters import visible

_LONGEST_SECONDS, _TIMEOUT_SECONDS = 60, 60
_SPECTROGRAM_SHAPE = 256, 800
_LINES_OF_WORDS = 4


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
    missing = {entry["character"] for entry in summary["missing_characters"]}
    html = render(
        "utterance.html",
        utterance=utterance,
        findings=findings,
        runs=marked(
            utterance["transcript"], {column for each in findings for column in each["marks"]}, missing
        ),
        player={
            "audio": data_url("audio/wav", wav),
            "image": data_url("image/png", _picture(wav, aligned_words(folder, utterance))),
        }
        if isinstance(wav, bytes)
        else None,
        caution=caution,
        longest=_LONGEST_SECONDS,
        reason=wav if isinstance(wav, str) else None,
    )
    lines = [
        f"{utterance['id']}: {utterance['transcript']}",
        *(f"{each['rule']}: {each['message']}" for each in findings),
    ]
    return UtteranceView("\n".join(map(visible, lines)), html)


def _picture(wav: bytes, words: list[Word]) -> bytes:
    # librosa's downloader, which we never use, warns in a notebook that has no widgets.
    with warnings.catch_warnings(action="ignore", category=TqdmWarning):
        import librosa
        from librosa.display import specshow, waveshow

        floats, _ = librosa.load(io.BytesIO(wav), sr=None)
    samples, rate = samples_in(wav)
    figure = NotebookFigure(figsize=(8, 3.4), layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(1, 2))
    waveshow(floats, sr=rate, axis="s", color=KEPT, ax=above)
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
    if words:
        _draw_words(below, words, len(samples) / rate)
    return figure._repr_png_()


def _draw_words(axes: Axes, words: list[Word], seconds: float) -> None:
    """Draws the aligned words. Those that were left out are red, at the place where they are missing."""
    for place, word in enumerate(each for each in words if each.start <= seconds):
        is_said, height = word.end > word.start, 0.94 - 0.11 * (place % _LINES_OF_WORDS)
        if is_said:
            axes.axvspan(word.start, word.end, height - 0.05, height + 0.05, color="white", alpha=0.85, lw=0)
        middle = (word.start + min(word.end, seconds)) / 2
        axes.text(
            middle,
            height,
            word.text if all(map(is_drawable, word.text)) else anyascii(word.text),
            color="black" if is_said else "white",
            bbox=None if is_said else {"color": DROPPED, "pad": 1},
            ha="center" if is_said else "right" if middle > seconds / 2 else "left",
            va="center",
            fontsize=8,
            parse_math=False,
            clip_on=True,
            transform=axes.get_xaxis_transform(),
        )
