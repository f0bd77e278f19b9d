"""Figures for notebooks. They are made without pyplot, so they hold no global state."""

import functools
import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corpuslint.analyses.alignment import THRESHOLD
from corpuslint.errors import UsageError
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.words import Summary, missing_characters
from corpuslint.schema.wording import count
from corpuslint.text.characters import code_point, script

KEPT, DROPPED = "#2f7d6d", "#c8453b"
_MAX_POINTS, _MAX_CHARACTERS = 20_000, 70


class NotebookFigure(Figure):
    """This figure shows itself in Jupyter whether or not pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()


def _is_drawable(character: str) -> bool:
    """Tells whether the default font has the character's script."""
    return " " < character < "\x7f" or script(character) in ("LATIN", "CYRILLIC", "GREEK")


def _durations(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    seconds, kept = files.numbers("duration"), files.numbers("kept") == 1
    known = ~np.isnan(seconds)
    if known.any():
        axes.hist(
            [seconds[known & kept], seconds[known & ~kept]],
            40,
            stacked=True,
            color=[KEPT, DROPPED],
            label=["kept", "dropped"],
        )
        axes.legend(frameon=False)
    axes.set(title="Durations", xlabel="seconds", ylabel="rows")


def _sample_rates(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    rates = summary["sample_rates"]
    axes.bar_label(axes.bar(list(rates), list(rates.values()), color=KEPT), fmt="{:,.0f}")
    axes.set(title="Sample rates", xlabel="Hz", ylabel="rows")


def _characters(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    missing = missing_characters(summary)
    counts = summary["characters"]
    shown = sorted(
        sorted(counts, key=lambda each: each not in missing)[:_MAX_CHARACTERS], key=lambda each: -counts[each]
    )
    axes.bar(
        range(len(shown)),
        [counts[each] for each in shown],
        color=[DROPPED if each in missing else KEPT for each in shown],
        log=bool(shown),
    )
    drawable = list(map(_is_drawable, shown))
    labels = [each if plain else code_point(each) for each, plain in zip(shown, drawable, strict=True)]
    axes.set_xticks(range(len(shown)), labels, parse_math=False, fontsize=8)
    for label, plain in zip(axes.get_xticklabels(), drawable, strict=True):
        label.set_rotation(0 if plain else 90)
    axes.set(
        title="Characters" + (" (red: missing from the labels)" if missing else ""), ylabel="occurrences"
    )


def _hours_lost(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    lost = sorted(
        (entry["dropped"]["hours"], entry["dropped"]["utterances"], name)
        for name, entry in summary["by_rule"].items()
        if entry["dropped"]["utterances"]
    )
    scale, unit = (1, "hours") if summary["dropped"]["hours"] >= 1 else (3600, "seconds")
    bars = axes.barh([name for *_, name in lost], [hours * scale for hours, *_ in lost], color=DROPPED)
    axes.bar_label(bars, [f" {count(rows, 'row')}" for _, rows, _ in lost], fontsize=8)
    axes.set(title="Audio lost by rule", xlabel=unit)


def _ctc(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    frames, needed = files.numbers("frames"), files.numbers("frames_needed")
    for rows, colour, label in ((frames >= needed, KEPT, "fits"), (frames < needed, DROPPED, "infeasible")):
        at = np.flatnonzero(rows)
        at = at[:: len(at) // _MAX_POINTS + 1]
        axes.scatter(
            frames[at],
            needed[at],
            s=14,
            color=colour,
            alpha=0.7,
            linewidths=0,
            label=f"{label} ({rows.sum():,})",
        )
    axes.axline((0, 0), slope=1, color="black", linewidth=1, label="CTC boundary")
    axes.set(title="Labels against frames", xlabel="frames", ylabel="labels + repeats")
    axes.legend(frameon=False)


def _scores(column: str, rule: str, title: str, axes: Axes, summary: Summary, files: ReportFiles) -> None:
    scores = files.numbers(column) if summary["settings"]["depth"] == "listen" else np.empty(0)
    scores = scores[~np.isnan(scores)]
    if not len(scores):
        raise UsageError(
            f"No row of this report has a {column}. That needs --depth listen, and enough speech."
        )
    models = [model for entry in summary["by_input"].values() for model in entry["listening"]]
    shuffled = np.concatenate([model.get(f"shuffled_{column}", []) for model in models])
    threshold = summary["settings"]["threshold"].get(rule, THRESHOLD)
    high = max(np.quantile(shuffled if len(shuffled) else scores, 0.95), 1.5 * threshold)
    edges = np.linspace(min(scores.min(), 0), high, 41)

    def shares(values: np.ndarray) -> np.ndarray:
        return 100 * np.histogram(np.minimum(values, high), edges)[0] / len(values)

    axes.stairs(shares(scores), edges, fill=True, color=KEPT, label="these transcripts")
    if len(shuffled):
        axes.stairs(shares(shuffled), edges, color=DROPPED, label="shuffled transcripts")
    axes.margins(y=0.3)
    axes.axvline(
        threshold, color="black", linewidth=1, label=f"threshold ({(scores > threshold).sum():,} rows above)"
    )
    axes.set(title=title, xlabel=f"{column} (the last bar holds all beyond)", ylabel="% of rows")
    axes.legend(frameon=False)


_PLOTS: dict[str, Callable[[Axes, Summary, ReportFiles], None]] = {
    "durations": _durations,
    "sample_rates": _sample_rates,
    "characters": _characters,
    "hours_lost": _hours_lost,
    "ctc": _ctc,
    "mismatch": functools.partial(_scores, "mismatch", "mismatched-transcript", "How badly the texts fit"),
    "word_mismatch": functools.partial(
        _scores, "word_mismatch", "mismatched-words", "How badly the worst words fit"
    ),
}
_NOTHING_TO_DRAW = {"hours_lost": "No row was dropped.", "characters": "No row has a transcript."}


def plot(kind: str, summary: Summary, files: ReportFiles) -> Figure:
    if kind not in _PLOTS:
        raise UsageError(f"There is no plot called {kind!r}. These exist: {', '.join(_PLOTS)}.")
    figure = NotebookFigure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    _PLOTS[kind](axes, summary, files)
    if not axes.patches and not any(len(points.get_offsets()) for points in axes.collections):  # type: ignore[arg-type]
        figure = NotebookFigure(figsize=(8, 0.4))
        axes = figure.add_axes((0, 0, 1, 1), frameon=False, xticks=[], yticks=[])
        axes.text(0, 0.5, _NOTHING_TO_DRAW.get(kind, "No row has been measured for this plot."), va="center")
    return figure
