"""The second stage: measuring each row's audio, and whatever its format attaches to it."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.execute.measuring import Measurer
from corpuslint.execute.tasks import REQUESTS
from corpuslint.formats.registry import all_formats
from corpuslint.model.arrays import conform
from corpuslint.model.locations import AUDIO_JOB
from corpuslint.model.surveys import BY_DEPTH, DECODING, Survey
from corpuslint.probes import all_probes
from corpuslint.store.evidence import Evidence

NOTHING_OPENED = {"decoded": 0, "cached": 0}


def audio_survey(depth: str) -> Survey:
    survey = BY_DEPTH[depth]
    return survey._replace(probes=tuple(all_probes())) if survey == DECODING else survey


def measure(evidence: Evidence, measurer: Measurer, depth: str) -> dict[str, int]:
    """Returns how many audio files were decoded, and how many came from the cache."""
    if depth not in BY_DEPTH:
        return NOTHING_OPENED
    attached = {
        each.name: each for input in evidence.inputs for each in all_formats()[input.format].attached(input)
    }
    for name, attachment in attached.items():
        answers = measurer.answer(attachment.survey, _requests(evidence, attachment.request))
        for extent in evidence.extents:
            evidence.attached[name].write_columns(extent.number, extent.rows, answers.of_rows(extent.span))
    answers = measurer.answer(audio_survey(depth), _requests(evidence, AUDIO_JOB))
    for extent in evidence.extents:
        columns = answers.of_rows(extent.span)
        in_archive = evidence.rows.read(extent.number, ["byte_count"])["byte_count"]
        columns["file_size"] = pc.coalesce(in_archive, columns["file_size"])
        evidence.measured.write_columns(extent.number, extent.rows, columns)
    return {"decoded": answers.opened if depth == "decode" else 0, "cached": answers.cached}


def _requests(evidence: Evidence, columns: Mapping[str, str]) -> Iterator[pa.Table]:
    for extent in evidence.extents:
        rows = evidence.rows.read(extent.number, list(columns.values()))
        yield conform(REQUESTS, extent.rows, {field: rows[name] for field, name in columns.items()})
