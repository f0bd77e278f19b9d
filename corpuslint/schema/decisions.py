"""What a person has decided about a row, as the rules and the report get it."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public

KEEP, DROP, EDIT = ACTIONS = ("keep", "drop", "edit")
EVERY_WARNING = "*"
DROPPED_BY_REVIEW, UNAPPLIED_DECISION = "dropped-by-review", "unapplied-decision"
DECISIONS_FILE = "corpuslint-decisions.csv"
HISTORY_SUFFIX = ".history"  # follows the name of the file of decisions
CANNOT_KEEP = (
    "'{id}' cannot be kept: {rule} is an error, which would break or spoil training, and keep accepts only"
    " warnings. Mend the row, or drop it."
)


class Reviewed(NamedTuple):
    decision: Annotated[str, Public("The decision that was applied: `keep`, `drop` or `edit`.")]
    decision_line: Annotated[int, "Its line in the file of decisions."]
    decision_note: Annotated[str, "Its note."]
    edited_transcript: Annotated[str, "The text that replaces the one that was read."]
    accepts: Annotated[list[str], "The rules whose warnings are accepted, or `EVERY_WARNING`."]
    keeps_row: Annotated[bool, "Whether a `keep` is about the whole row, and not about some rules."]
    keeps_blindly: Annotated[bool, "Whether that line was typed, and so says nothing of what was seen."]


class Unapplied(NamedTuple):
    """This describes a line of the decisions file that has no effect."""

    line: Annotated[int, "Its number."]
    row: Annotated[int | None, "The row that it is about, if there is one."]
    message: Annotated[str, "Why it has no effect."]
