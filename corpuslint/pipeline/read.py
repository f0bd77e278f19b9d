"""From inputs to batches of rows in the evidence."""

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.formats.members import Scan
from corpuslint.formats.plan import name_copies
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.registry import all_formats, read_input
from corpuslint.formats.roles import settle_roles, settle_splits, stated_splits
from corpuslint.outputs.evidence import Evidence
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.pipeline.urls import guarded
from corpuslint.schema.arrays import present, with_columns
from corpuslint.schema.findings import WARNING
from corpuslint.schema.urls import hidden
from corpuslint.settings.options import Reading
from corpuslint.storage import files


def read(inputs: list[Input], options: Reading, evidence: Evidence, scan: Scan, watcher: Watcher) -> None:
    evidence.inputs = inputs
    for number, input in enumerate(inputs):
        splits: set[str | None] = set()
        for parsed in read_input(input, options, scan):
            parsed = guarded(_with_split(parsed, input), input, options)
            evidence.add(number, parsed)
            if len(parsed.rows):
                watcher.note(evidence, evidence.extents[-1], parsed.rows)
            stated = parsed.rows["split"].filter(present(parsed.rows["cells"]))  # a malformed row has none
            splits.update(pc.unique(stated).to_pylist())
        input.root = hidden(input.root)
        settle_splits(input, splits)
        evidence.add(number, Parsed(problems=_about_the_whole(input).take()))
    files.forget_walk()
    settle_roles(inputs)
    name_copies(inputs, options.to)


def _with_split(parsed: Parsed, input: Input) -> Parsed:
    splits = pc.fill_null(
        stated_splits(input.split_column, parsed.rows["split"]), pa.scalar(input.split, pa.string())
    )
    return parsed._replace(rows=with_columns(parsed.rows, {"split": splits}))


def _about_the_whole(input: Input) -> Problems:
    problems = Problems(input.given)
    problems.add_many(
        "missing-shard", len(input.missing), "This shard does not exist. Fetch it again.", file=input.missing
    )
    if not input.rows:
        problems.add("empty-manifest", "It has no rows. Check the export that made it.", severity=WARNING)
    if input.unread:
        remedy = (
            "If the clips are cut already, pass --ignore unread-column."
            if all_formats()[input.format].embeds_audio
            else "For a span, give start and end in seconds."
        )
        noun, names = "columns" if len(input.unread) > 1 else "column", ", ".join(map(repr, input.unread))
        message = f"Its {noun} {names} may select a part of each file, and went unused. {remedy}"
        problems.add("unread-column", message, severity=WARNING, found=",".join(input.unread))
    return problems
