"""The data card of a dataset. Like that of a report, it names no speaker and no row."""

from collections.abc import Iterator

from corpuslint.formats.roles import role_of
from corpuslint.report.makeup import Makeup
from corpuslint.report.views import words
from corpuslint.report.views.card import as_card, how_checked, what_went_unchecked
from corpuslint.report.views.card_figures import Figures
from corpuslint.report.views.markdown import code, prose, table
from corpuslint.report.views.words import Summary, share
from corpuslint.text.characters import visible


def dataset_card(summary: Summary, report: Summary, makeup: Makeup, sources: list[str]) -> str:
    figures = Figures(
        makeup, [(code(each.manifest), role_of(each.manifest)) for each in makeup.parts], "Part"
    )
    sections = {"Parts": _parts(summary), "How it was made": _making(summary, report)} | figures.sections()
    sections["What went unchecked"] = what_went_unchecked(
        report, dict(zip(report["by_input"], sources, strict=True))
    )
    return as_card([f"This dataset has **{figures.headline()}**."], sections)


def _cells(entry: Summary, whole: Summary) -> list[str]:
    unit = "hours" if whole["hours"] else "utterances"
    audio = words.duration(entry["hours"]) if entry["hours"] else "–"
    return [f"{entry['utterances']:,}", audio, share(entry[unit], whole[unit])]


def _parts(summary: Summary) -> Iterator[str]:
    parts = summary["parts"].items()
    yield table(
        ["Part", "Files", "Rows", "Audio", "Share", "Speakers"],
        (
            [
                code(name),
                code(each["path"]),
                *_cells(each, summary["exported"]),
                f"{each['speakers']:,}" if each["speakers"] else "unknown",
            ]
            for name, each in parts
        ),
        text_columns=(0, 1),
    )
    yield table(
        ["Part", "Source", "Rows", "Audio", "Share of the part"],
        (
            [code(name), code(source), *_cells(own, each)]
            for name, each in parts
            for source, own in each["by_source"].items()
        ),
        text_columns=(0, 1),
    )


def _making(summary: Summary, report: Summary) -> Iterator[str]:
    yield f"    {visible(summary['made_by'])}"
    yield from how_checked(report)
    settings = report["settings"]
    flags = ["--normalize " + ",".join(settings["normalize"])] if settings.get("normalize") else []
    flags += ["--unsafe-fixes"] if settings.get("unsafe_fixes") else ["--fix"] * settings["fix"]
    repairs = f" It repaired them with {code(' '.join(flags))}." if flags else ""
    yield f"The check kept {words.amount(report['kept'])}, of {report['total']['utterances']:,}.{repairs}"
    if absent := summary["not_chosen"] | summary["left_out"]:
        rows = ([code(why), *_cells(each, summary["total"])] for why, each in absent.items())
        yield table(["Not exported", "Rows", "Audio", "Share of those kept"], rows)
    if said := [*summary["notes"], *summary["caveats"]]:
        yield "\n".join(f"- {prose(each)}" for each in said)
