"""Measuring the supervised part of the few cuts that are much longer than it."""

import numpy as np

from corpuslint.engine.step import Step
from corpuslint.engine.workspace import Workspace
from corpuslint.formats.lhotse.reader import LhotseFormat
from corpuslint.measure.requests import audio_requests
from corpuslint.schema.arrays import is_blank, numbers, with_columns
from corpuslint.schema.jobs import DECODING
from corpuslint.settings.options import Options


class Supervision(Step):
    @classmethod
    def is_wanted(cls, options: Options) -> bool:
        return options.reading.decodes

    def run(self, workspace: Workspace) -> None:
        evidence, measurer = workspace.evidence, self.quiet_measurer(workspace)
        for extent in evidence.extents:
            if not (extent.rows and isinstance(workspace.contexts[extent.input].format, LhotseFormat)):
                continue
            if is_blank(evidence.rows.read(extent.number, ["supervised_end"])[0]):
                continue
            batch = workspace.as_measured(extent)
            rows = np.flatnonzero(self.wants(batch) & batch.has("supervised_end"))
            first = np.nan_to_num(batch.number("start"))
            span = {name: first + batch.number(f"supervised_{name}") for name in ("start", "end")}
            requests = with_columns(audio_requests(evidence, extent), span).take(rows)
            inner = measurer.answer(DECODING._replace(probes=("level",)), [requests]).table
            power = 10 ** ((numbers(inner["rms_db"]) - batch.number("rms_db")[rows]) / 10)
            shares = np.full(len(batch), np.nan)
            shares[rows] = power * numbers(inner["samples"]) / batch.number("measured_samples")[rows]
            self.store(workspace, extent, {"supervised_share": shares})
