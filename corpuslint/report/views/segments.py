"""The one-screen summary of `segment`."""

import os
from collections.abc import Iterator

from rich.text import Text

from corpuslint.outputs.names import LEFT_OUT_FILE
from corpuslint.report.views.terminal import STYLES, line, some, spaced
from corpuslint.report.views.words import Summary, duration
from corpuslint.schema.wording import count

_MOST_LINES = 6  # of one kind


def segment_lines(summary: Summary, directory: str) -> list[Text]:
    timings = sorted(
        summary["cue_timing"], key=lambda each: -max(abs(each["offset"]), abs(each["offset_at_end"]))
    )
    return spaced(
        _amounts(summary),
        _losses(summary),
        some([line((f"{each['file']}: ", "bold"), each["message"]) for each in timings], _MOST_LINES),
        some([line((note, "dim")) for note in summary["notes"]], _MOST_LINES),
        _verdict(summary, directory),
    )


def _amounts(summary: Summary) -> Iterator[Text]:
    if not summary["left_out"]:
        return
    column = max(map(len, ["left out", *summary["left_out"]]))
    yield line((f"{'left out':{column}} {'rows':>9} {'audio':>9} {'words':>11}", "dim"))
    for reason, amount in summary["left_out"].items():
        audio = duration(amount["hours"]) if amount["hours"] else "-"
        style = STYLES["error"] if reason in summary["lost"] else "bold"
        yield line(
            (f"{reason:{column}}", style), f" {amount['utterances']:>9,} {audio:>9} {amount['words']:>11,}"
        )


def _losses(summary: Summary) -> Iterator[Text]:
    for reason, lost in summary["lost"].items():
        named = list(lost["named"].items())[: _MOST_LINES - 1]
        for name, message in named:
            yield line((f"{name}: ", "bold"), (reason, STYLES["error"]), f": {message}")
        if (more := lost["count"] - len(named)) > 0:
            yield line((f"and {more:,} more with {reason}", "dim"))


def _verdict(summary: Summary, directory: str) -> Iterator[Text]:
    kept, total, passed = summary["kept"], summary["total"], summary["passed_through"]
    cut = kept["utterances"] - passed
    made = [f"Cut {count(summary['recordings'], 'recording')} into {count(cut, 'segment')}."]
    made = made * bool(summary["recordings"]) + [f"{count(passed, 'row')} fitted already."] * bool(passed)
    amounts = f"Kept {duration(kept['hours'])} of {duration(total['hours'])}"
    amounts += f", and {kept['words']:,} of {count(total['words'], 'word')}."
    yield line(*(f"{each} " for each in made), (amounts, "bold"))
    if summary["left_out"]:
        yield line(f"The rest is in {os.path.join(directory, LEFT_OUT_FILE)}")
    if summary["next"]:
        yield line("Next: ", (summary["next"], "bold"))
