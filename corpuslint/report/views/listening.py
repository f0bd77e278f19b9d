"""The audio of a few rows as playable WAV files, decoded by a supervised child like any other."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from corpuslint.errors import CorpuslintError
from corpuslint.execute.children import Children
from corpuslint.execute.supervise import Supervisor
from corpuslint.model.facts import Converted
from corpuslint.model.locations import (
    AUDIO_JOB,
    COMMAND,
    Conversion,
    Job,
    Location,
    Target,
    job_from,
)
from corpuslint.model.surveys import CONVERTING
from corpuslint.model.urls import openable
from corpuslint.store.evidence import EVIDENCE, Evidence


class Listener:
    def __init__(self, folder: Path, children: Children, timeout: float) -> None:
        self._folder = folder
        self._supervisor = Supervisor(children, CONVERTING, timeout, lambda _, why: [Converted(detail=why)])

    def wav(self, utterance: dict[str, Any], rate: int, longest: float) -> bytes | str:
        """16-bit mono WAV of at most `longest` seconds, or why there is none. Never runs a command."""
        if utterance["audio"] is None:
            return "it has no audio file to open"
        try:
            job = (
                self._converted(utterance) if utterance["original_audio"] else self._as_read(utterance["row"])
            )
            if job.location.storage == COMMAND:
                return "its audio comes from a command"
            start = max(utterance["start"] or 0.0, 0.0)
            view = job.views[0]._replace(
                start=start, end=min(start + longest, utterance["end"] or np.inf), length=None
            )
            with tempfile.TemporaryDirectory() as scratch:
                target = Target(f"{scratch}/clip.wav", rate)
                ((outcome,),) = self._supervisor.run([Conversion(job._replace(views=(view,)), (target,))])
                return outcome.detail or Path(target.wav_path).read_bytes()
        except CorpuslintError as error:
            return str(error)

    def _converted(self, utterance: dict[str, Any]) -> Job:
        """Converted audio moves with its report."""
        moved = self._folder.joinpath(*Path(utterance["audio"]).parts[-3:])
        return Job(Location(str(moved) if moved.exists() else utterance["audio"]))

    def _as_read(self, row: int) -> Job:
        evidence = Evidence.load(self._folder / EVIDENCE)
        extent = next(extent for extent in evidence.extents if row < extent.span.stop)
        rows = evidence.rows.read(extent.number, list(AUDIO_JOB.values()))
        values = {field: rows[name][row - extent.first_row].as_py() for field, name in AUDIO_JOB.items()}
        return job_from(values | {"path": values["path"] and openable(values["path"])})
