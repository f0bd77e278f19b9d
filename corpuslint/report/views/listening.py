"""The audio of a few rows as playable WAV files, decoded by a supervised child like any other."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from corpuslint.errors import CorpuslintError
from corpuslint.execute.children import Children
from corpuslint.execute.supervise import Supervisor
from corpuslint.model.facts import Conversion, Job, Target, View, runs_a_shell
from corpuslint.store.evidence import Evidence

_RECIPE = ["opener", "effects", "channel"]


class Listener:
    def __init__(self, folder: Path, children: Children, timeout: float) -> None:
        self._folder = folder
        self._supervisor = Supervisor(children, "convert", timeout, lambda _, why: [why])

    def wav(self, utterance: dict[str, Any], rate: int, longest: float) -> bytes | str:
        """16-bit mono WAV of at most `longest` seconds, or why there is none. Never runs a command."""
        if utterance["audio"] is None:
            return "it has no audio file to open"
        try:
            recipe = {} if utterance["original_audio"] else self._recipe(utterance["row"])
            if runs_a_shell(recipe.get("opener")):
                return "its audio comes from a command"
            start = max(utterance["start"] or 0.0, 0.0)
            view = View(
                start,
                min(start + longest, utterance["end"] or np.inf),
                None,
                recipe.get("channel"),
                recipe.get("effects"),
            )
            with tempfile.TemporaryDirectory() as scratch:
                target = Target(f"{scratch}/clip.wav", rate)
                ((failure,),) = self._supervisor.run(
                    [Conversion(Job(self._path(utterance), recipe.get("opener"), (view,)), (target,))]
                )
                return failure or Path(target.path).read_bytes()
        except CorpuslintError as error:
            return str(error)

    def _path(self, utterance: dict[str, Any]) -> str:
        """Converted audio moves with its report."""
        moved = self._folder.joinpath(*Path(utterance["audio"]).parts[-3:])
        return str(moved) if utterance["original_audio"] and moved.exists() else utterance["audio"]

    def _recipe(self, row: int) -> dict[str, Any]:
        evidence = Evidence.load(self._folder / "evidence")
        piece = next(piece for piece in evidence.pieces if row < piece.first_row + piece.rows)
        return evidence.rows.read(piece.number, _RECIPE).slice(row - piece.first_row, 1).to_pylist()[0]
