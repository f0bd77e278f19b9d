"""The first stage: from inputs to batches of rows in the evidence."""

from corpuslint.formats.inputs import name_copies
from corpuslint.formats.reading import Input, Parsed, Problems
from corpuslint.formats.registry import read_input
from corpuslint.model.findings import WARNING
from corpuslint.settings.options import Reading
from corpuslint.store.evidence import Evidence


def read(inputs: list[Input], options: Reading, evidence: Evidence) -> None:
    evidence.inputs = inputs
    for number, input in enumerate(inputs):
        for parsed in read_input(input, options):
            evidence.add(number, parsed)
        if not input.rows:
            problems = Problems(input.given)
            problems.add("empty-manifest", "It has no rows. Check the export that made it.", severity=WARNING)
            evidence.add(number, Parsed(problems=problems.take()))
    name_copies(inputs, options.to)
