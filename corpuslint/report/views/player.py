"""The audio of a few rows as playable WAV files, decoded by a supervised child like any other."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from corpuslint.errors import CorpuslintError
from corpuslint.measure.children import Children
from corpuslint.measure.supervise import Supervisor
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import EVIDENCE
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.schema.effects import unpacked_mix
from corpuslint.schema.facts import Converted
from corpuslint.schema.jobs import PLAYING
from corpuslint.schema.locations import (
    AUDIO_JOB,
    COMMAND,
    MIX,
    REMOTE,
    Conversion,
    Job,
    Location,
    Target,
    job_from,
)
from corpuslint.schema.urls import is_url, openable, secrets_in_use, secrets_of_report, using_secrets
from corpuslint.storage import fetched
from corpuslint.storage.files import Known

_USUAL_RATE, _LOWEST_RATE, _HIGHEST_RATE = 16000, 8000, 48000
_CHANGED = (
    "{} has changed since the check, so the findings may be about other audio. Run the check again before"
    " you decide on this row."
)


def playing_rate(utterance: dict[str, Any]) -> int:
    """Returns the clip's own rate, within the range that every browser plays."""
    return min(max(utterance["sample_rate"] or _USUAL_RATE, _LOWEST_RATE), _HIGHEST_RATE)


def _is_remote(location: Location) -> bool:
    paths = [location.path or ""]
    if location.storage == MIX:
        paths += [excerpt.path for excerpt in unpacked_mix(str(location.address)).excerpts()]
    return location.storage == REMOTE or any(map(is_url, paths))


class Player:
    """A player never runs a command. A stored report is no consent to open a URL: `allow_remote` is."""

    def __init__(self, folder: Path, children: Children, timeout: float, allow_remote: bool = True) -> None:
        self._folder, self._allow_remote = folder, allow_remote
        self._watcher = Watcher(children, timeout)
        known = Known(kept=fetched.current)  # the page is made within its run
        self._supervisor = Supervisor(
            children, PLAYING, timeout, lambda _, why: [Converted(detail=why)], known
        )

    def change_in(self, utterance: dict[str, Any]) -> str:
        """Returns a warning if a row's local audio file is no longer the one that was checked."""
        try:
            evidence = Evidence.load(self._folder / EVIDENCE)
            path = self._watcher.changed_source(evidence, utterance["row"])
        except CorpuslintError:  # playing it says what is wrong
            return ""
        return _CHANGED.format(Path(path).name) if path else ""

    def wav(self, utterance: dict[str, Any], rate: int, longest: float, skipped: float = 0.0) -> bytes | str:
        """Returns 16-bit mono WAV of at most `longest` seconds after `skipped`, or why there is none."""
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "clip.wav")
            return self.write(utterance, rate, longest, path, skipped) or path.read_bytes()

    def write(
        self, utterance: dict[str, Any], rate: int, longest: float, path: Path, skipped: float = 0.0
    ) -> str | None:
        """Writes what `wav` gives into a file, or returns why there is none."""
        if utterance["audio"] is None:
            return "it has no audio file to open"
        try:
            job = self._converted(utterance) if utterance["original_audio"] else self._as_read(utterance)
            if job.location.storage == COMMAND:
                return "its audio comes from a command"
            if not self._allow_remote and _is_remote(job.location):
                return "its audio is at a URL, which is opened only with --allow-remote"
            start = max(utterance["start"] or 0.0, 0.0) + skipped
            view = job.views[0]._replace(
                start=start, end=min(start + longest, utterance["end"] or np.inf), length=None
            )
            conversion = Conversion(job._replace(views=(view,)), (Target(str(path), rate),))
            ((outcome,),) = self._supervisor.run([conversion])
            return outcome.detail
        except CorpuslintError as error:
            return str(error)

    def _converted(self, utterance: dict[str, Any]) -> Job:
        """Finds a row's converted audio, which moves with its report."""
        moved = self._folder.joinpath(*Path(utterance["audio"]).parts[-3:])
        return Job(Location(str(moved) if moved.exists() else utterance["audio"]))

    def _as_read(self, utterance: dict[str, Any]) -> Job:
        evidence, row = Evidence.load(self._folder / EVIDENCE), utterance["row"]
        extent = evidence.extent_of(row)
        rows = evidence.rows.read(extent.number, list(AUDIO_JOB.values()))
        values = {field: rows[name][row - extent.first_row].as_py() for field, name in AUDIO_JOB.items()}
        # The page is made within its run.
        with using_secrets(secrets_in_use() or secrets_of_report(self._folder)):
            return job_from(values | {"path": values["path"] and openable(values["path"])})
