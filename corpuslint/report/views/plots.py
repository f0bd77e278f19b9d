"""Figures for notebooks. They are made without pyplot, so they hold no global state."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from corpuslint.errors import UsageError
from corpuslint.report.files import ReportFiles
from corpuslint.report.views.words import Summary
from corpuslint.text.characters import code_point, script

KEPT, DROPPED = "#2f7d6d", "#c8453b"
_MAX_POINTS, _MAX_CHARACTERS = 20_000, 70


class NotebookFigure(Figure):
    """Shows itself in Jupyter whether or not pyplot has been set up."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=110)
        return file.getvalue()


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
    missing = {entry["character"] for entry in summary["missing_characters"]}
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
    # The default font has no more than these scripts.
    drawable = [" " < each < "\x7f" or script(each) in ("LATIN", "CYRILLIC", "GREEK") for each in shown]
    labels = [each if plain else code_point(each) for each, plain in zip(shown, drawable, strict=True)]
    axes.set_xticks(range(len(shown)), labels, parse_math=False, fontsize=8)
    for label, plain in zip(axes.get_xticklabels(), drawable, strict=True):
        label.set_rotation(0 if plain else 90)
    axes.set(title="Characters" + " (red: missing from the labels)" * bool(missing), ylabel="occurrences")


def _hours_lost(axes: Axes, summary: Summary, files: ReportFiles) -> None:
    lost = sorted(
        (entry["dropped"]["hours"], entry["dropped"]["utterances"], name)
        for name, entry in summary["by_rule"].items()
        if entry["dropped"]["utterances"]
    )
    scale, unit = (1, "hours") if summary["dropped"]["hours"] >= 1 else (3600, "seconds")
    bars = axes.barh([name for *_, name in lost], [hours * scale for hours, *_ in lost], color=DROPPED)
    axes.bar_label(bars, [f" {rows:,} rows" for _, rows, _ in lost], fontsize=8)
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


_PLOTS: dict[str, Callable[[Axes, Summary, ReportFiles], None]] = {
    "durations": _durations,
    "sample_rates": _sample_rates,
    "characters": _characters,
    "hours_lost": _hours_lost,
    "ctc": _ctc,
}


def plot(kind: str, summary: Summary, files: ReportFiles) -> Figure:
    if kind not in _PLOTS:
        raise UsageError(f"There is no plot called {kind!r}. These exist: {', '.join(_PLOTS)}.")
    figure = NotebookFigure(figsize=(8, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    _PLOTS[kind](axes, summary, files)
    return figure
