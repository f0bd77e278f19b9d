"""The columns of a finding."""

from typing import Annotated, NamedTuple

from corpuslint.schema.columns import Public, columns_of

ERROR, WARNING = "error", "warning"
# A reader's severity for what is an error only under the trainer that reads its format.
TRAINER_ERROR = "trainer"


class Finding(NamedTuple):
    row: Annotated[int, Public("The `row` of its utterance. Null when the finding is about a whole file.")]
    id: Annotated[str, Public("The `id` of that utterance.")]
    rule: Annotated[str, Public("The name of the rule.")]
    severity: Annotated[str, Public("`error` or `warning`.")]
    manifest: Annotated[str, Public("The input, as it was named. Null for a fault of the alphabet.")]
    file: Annotated[str, Public("The file to look in: the manifest, a data dir's table or the alphabet.")]
    line: Annotated[int, Public("The line in that file.")]
    message: Annotated[str, Public("What is wrong and what to do. Its wording may change between releases.")]
    found: Annotated[str, Public("The value that was found. For a fix, the old value.")]
    expected: Annotated[str, Public("The value or limit that was expected. For a fix, the new value.")]
    fixed: Annotated[bool, Public("Whether a fix has repaired it.")]


class _InBatch(NamedTuple):
    position: Annotated[int, "The row's place in its batch. Null when the finding is about a whole file."]
    marks: Annotated[list[int], "The characters of the transcript that are at fault, counted from 1."]
    partner: Annotated[int, "The `row` of the other utterance, where the finding is about two."]
    acceptable: Annotated[bool, "Whether it is a warning but for --drop, so that a decision can accept it."]
    seconds: Annotated[float, "The time within the clip that it is about."]


class _OfReader(NamedTuple):
    whole_text: Annotated[str, "The transcript of a record that gave its row none, or else all the record."]


FINDING_COLUMNS = columns_of(Finding)
PRIVATE_COLUMNS = columns_of(_InBatch)[1:]  # the evidence has these for each finding
# A draft is a finding that does not know its row's number, id and input yet.
DRAFT_COLUMNS = (
    *columns_of(_InBatch),
    *columns_of(_OfReader),
    *(column for column in FINDING_COLUMNS if column.name not in ("row", "id", "manifest")),
)
