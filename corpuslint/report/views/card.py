"""The data card: what a corpus holds, in Markdown that is fit to publish.

It names no speaker, row or folder. That is why it leaves out the summary's examples, alerts and notes.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from corpuslint.formats.roles import role_of
from corpuslint.outputs.reports import read_summary
from corpuslint.report.makeup import Makeup, makeup_of
from corpuslint.report.views import words
from corpuslint.report.views.card_figures import NOT_MEASURED, Figures
from corpuslint.report.views.markdown import code, prose, table
from corpuslint.report.views.words import Summary, share
from corpuslint.schema.urls import without_query
from corpuslint.schema.wording import count

_DEPTHS = {
    "manifest": "No audio was opened",
    "header": "Only the headers of the audio were read",
    "decode": "The audio was decoded",
    "listen": "The audio was decoded and compared with the transcripts, which seldom finds a few wrong words",
}


def data_card(folder: Path) -> str:
    summary = read_summary(folder)
    makeup = makeup_of(folder, summary)
    names = _short_names(list(summary["by_input"]))
    figures = Figures(makeup, list(_labels(makeup, summary, names)))
    sections = {"Size": figures.size()}
    if summary["kept"]["utterances"]:
        sections |= figures.sections()
    sections |= {
        "What was dropped": _dropped(summary, set(makeup.measured_drops)),
        "Warnings and fixes": _warnings_and_fixes(summary),
        "What went unchecked": what_went_unchecked(summary, names),
    }
    return as_card(_opening(summary, figures), sections)


def as_card(opening: Iterable[str], sections: Mapping[str, Iterable[str]]) -> str:
    blocks = ["# Data card", *opening]
    for title, section in sections.items():
        blocks += [f"## {title}", *section]
    return "\n\n".join(blocks) + "\n"


def _labels(makeup: Makeup, summary: Summary, names: dict[str, str]) -> Iterator[tuple[str, str | None]]:
    for part in makeup.parts:
        is_one_of_several = sum(each.manifest == part.manifest for each in makeup.parts) > 1
        split = part.split if is_one_of_several else None
        name = code(names[part.manifest]) + (f", split {code(split)}" if split else "")
        yield name, role_of(split) if split else summary["by_input"][part.manifest]["role"]


def _short_names(given: list[str]) -> dict[str, str]:
    """Returns the end of each path, as long as it must be to tell the inputs apart."""
    routes = [os.path.normpath(without_query(each)).strip("/").split("/") for each in given]
    for length in range(1, max(map(len, routes), default=0) + 1):
        names = ["/".join(route[-length:]) for route in routes]
        if len(set(names)) == len(names):
            break
    return dict(zip(given, names if given else [], strict=True))


def _without_folder(setting: str) -> str:
    """Shortens `alphabet /home/me/twi.txt` to `alphabet twi.txt`."""
    first, space, rest = setting.partition(" ")
    if "/" in first or "/" not in rest:
        return os.path.basename(setting.rstrip("/"))
    return first + space + os.path.basename(rest.rstrip("/"))


def _opening(summary: Summary, figures: Figures) -> Iterator[str]:
    kept, total = summary["kept"]["utterances"], summary["total"]["utterances"]
    if not total:
        yield "**The corpus has no rows.**"
    elif not kept:
        yield f"**No row is kept**, of {total:,}."
    else:
        yield (
            f"**{figures.headline()}** are kept, of {count(total, 'row')} in all. Every figure is of the kept"
            " rows, after any fixes, unless it is said to be of dropped ones."
        )
    yield from how_checked(summary)


def how_checked(summary: Summary) -> Iterator[str]:
    inputs = summary["by_input"].values()
    profiles, labels = (
        ", ".join(dict.fromkeys(code(_without_folder(each[key])) for each in inputs))
        for key in ("profile", "labels")
    )
    yield (
        f"Checked by corpuslint {prose(summary['corpuslint_version'])}, with the profile {profiles} and the"
        f" labels {labels}. {_DEPTHS[summary['settings']['depth']]}."
    )
    for key, path, line in (
        ("decisions", "file", words.decisions_line),
        ("baseline", "directory", words.baseline_line),
    ):
        if entry := summary.get(key):
            yield prose(line(summary | {key: entry | {path: Path(entry[path]).name}}))


def _rule(name: str, entry: Summary) -> list[str]:
    return [code(name), prose(entry["summary"])]


def _dropped(summary: Summary, measured: set[str]) -> Iterator[str]:
    dropped, total = summary["dropped"]["utterances"], summary["total"]["utterances"]
    if not dropped:
        yield "No row was dropped."
        return
    rules = sorted(summary["by_rule"].items(), key=lambda item: -item[1]["dropped"]["utterances"])
    yield (
        f"Dropped: {count(dropped, 'row')} of {total:,} ({share(dropped, total)}). A row with several faults"
        " counts under each, and the audio is that of the rows whose length could be measured."
    )
    yield table(
        ["Rule", "Why", "Rows", "Audio"],
        (
            [
                *_rule(name, entry),
                f"{entry['dropped']['utterances']:,}",
                words.duration(entry["dropped"]["hours"]) if name in measured else NOT_MEASURED,
            ]
            for name, entry in rules
            if entry["dropped"]["utterances"]
        ),
        text_columns=(0, 1),
    )


def _warnings_and_fixes(summary: Summary) -> Iterator[str]:
    rules = [
        [*_rule(name, entry), *(f"{entry[key]:,}" for key in ("warnings", "fixed"))]
        for name, entry in summary["by_rule"].items()
        if entry["warnings"] or entry["fixed"]
    ]
    if not rules:
        yield "There are no warnings, and nothing was fixed."
        return
    yield "Neither a warning nor a fixed fault drops a row. These counts are of all rows, and of whole files."
    yield table(["Rule", "What", "Warnings", "Fixed"], rules, text_columns=(0, 1))


def what_went_unchecked(summary: Summary, names: dict[str, str]) -> Iterator[str]:
    if undecoded := summary["kept_unchecked"]["utterances"]:
        hours = summary["kept_unchecked"]["hours"]
        source = "their headers" if summary["settings"]["depth"] == "header" else "what the inputs declare"
        stated = f" By {source}, that is {words.duration(hours)} of audio." if hours else ""
        yield f"The audio of {count(undecoded, 'kept row')} was not decoded.{stated}"
    by_reason: dict[str, list[Summary]] = {}
    for entry in sorted(summary["unchecked"], key=lambda entry: -entry["utterances"]):
        reason = entry["reason"]
        for given in sorted(names, key=len, reverse=True):
            reason = reason.replace(f" {given} ", f" {names[given]} ")
        by_reason.setdefault(reason, []).append(entry)
    if by_reason:
        yield "These rules lacked evidence for some rows, kept or dropped. That is not the same as passing."
        yield table(
            ["Why", "Rows, at most", "Rules"],
            (
                [prose(why), f"{each[0]['utterances']:,}", ", ".join(code(entry["rule"]) for entry in each)]
                for why, each in by_reason.items()
            ),
            text_columns=(0, 2),
        )
    if summary["skipped_rules"]:
        yield f"These rules were switched off: {', '.join(map(code, summary['skipped_rules']))}."
    if not (undecoded or by_reason or summary["skipped_rules"]):
        yield "Every rule was checked on every row."
