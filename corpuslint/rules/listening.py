"""Rules about whether a transcript is what its audio says."""

from collections.abc import Iterator

from corpuslint.engine import needs
from corpuslint.engine.batch import Batch
from corpuslint.engine.hits import Hits, hits
from corpuslint.engine.opinion import decides
from corpuslint.engine.rule import Family, rule
from corpuslint.model.findings import WARNING

LISTENING = Family("listening", position=65)


@rule(
    LISTENING,
    WARNING,
    needs=(needs.unless(decides, needs.listening), needs.transcript),
    threshold=3.0,
    badness=lambda column: column("mismatch"),
)
def mismatched_transcript(batch: Batch) -> Iterator[Hits]:
    """The transcript does not fit the speech.

    Listen, and correct it.
    """
    rows = (batch.number("mismatch") > batch.threshold("mismatched-transcript")) & ~decides(batch)
    yield hits(rows, "Its text fits nowhere in the speech.")
