"""Measuring at the depth `listen`: learn from a sample, score every row as it is decoded, look for shifts."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.workspace import Workspace
from corpuslint.measure.measurer import Measurer
from corpuslint.pipeline.listen.claims import Claims
from corpuslint.pipeline.listen.models import learn_models
from corpuslint.pipeline.listen.shifts import find_shifts
from corpuslint.pipeline.listen.tongues import tongues_of
from corpuslint.pipeline.measure import measure, settle_spans


def measure_and_listen(workspace: Workspace, measurer: Measurer, cache: Path | None) -> dict[str, int]:
    """Returns what `measure` does."""
    evidence, policies = workspace.evidence, [context.policy for context in workspace.contexts]
    if not any(each.runs("mismatched-transcript") or each.runs("shifted-transcripts") for each in policies):
        return measure(evidence, measurer, "listen")
    settle_spans(evidence, measurer)
    claims = Claims(workspace)
    tongues, tongue_of_row = tongues_of(claims.cells, claims.cell_of_row)
    outcomes = learn_models(workspace, claims, tongues, tongue_of_row, measurer, cache)
    tongue_of_row = pa.array(tongue_of_row, mask=tongue_of_row < 0)
    models, reasons = (
        pa.array([getattr(each, name) for each in outcomes], pa.string()) for name in ("path", "unheard")
    )

    def claimed() -> Iterator[dict[str, pa.Array]]:
        for extent in evidence.extents:
            yield {"text": claims.texts(extent), "model": models.take(tongue_of_row[extent.span])}

    opened = measure(evidence, measurer, "listen", claimed())
    shifts = find_shifts(evidence, claims, measurer, lambda rows: models.take(tongue_of_row.take(rows)))
    for extent in evidence.extents:
        unlearnt = pc.coalesce(claims.obstacles(extent), reasons.take(tongue_of_row[extent.span]))
        columns = {
            name: np.where(shifts["shift"][extent.span] != 0, values[extent.span], np.nan)
            for name, values in shifts.items()
        }
        if (reviewed := evidence.reviewed.get(extent.number)) is not None:
            columns["listened_edit"] = reviewed["edited_transcript"]
        evidence.listened.write_columns(extent.number, extent.rows, columns | {"unlearnt": unlearnt})
    return opened
