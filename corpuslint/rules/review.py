"""Rules that report what a person has decided."""

from collections.abc import Iterator

import pyarrow.compute as pc

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.rule import Family, rule
from corpuslint.schema.arrays import fill
from corpuslint.schema.decisions import DROP
from corpuslint.schema.findings import ERROR, WARNING

REVIEW = Family("review", position=90)


@rule(REVIEW, ERROR, is_binding=True, if_nearly_all="Look at the decisions.")
def dropped_by_review(batch: Batch) -> Iterator[Hits]:
    """A decision drops the row.

    Somebody has looked at it, so neither this finding nor any other on the row fails the run. No choice
    of rules switches it off.

    To have the row back, delete its line from the file of decisions.
    """
    if (rows := batch.equals("decision", DROP)).any():
        note = batch["decision_note"]
        yield hits(
            rows,
            "It is dropped by line {line} of {file}{note}",
            line=batch["decision_line"],
            file=batch.options.reviewing.decisions,
            note=pc.if_else(batch.has("decision_note"), fill(": {note}", note=note), "."),
            found=note,
        )


def _comparable_audio(batch: Batch) -> needs.Lacks:
    is_decided = batch.has("decision") & batch.sound
    return ((reason, rows & is_decided) for reason, rows in needs.decoding(batch))


@rule(REVIEW, WARNING, needs=(_comparable_audio,))
def unapplied_decision(batch: Batch) -> None:
    """A decision was not applied.

    It matches no row, or several; the row's audio or text has changed since it was made; a later line
    overrules it; or it would keep a row that has an error. The finding names its line in the file of
    decisions, which stays as it is.

    Review the row again. A line whose row is gone for good may be deleted.
    """
