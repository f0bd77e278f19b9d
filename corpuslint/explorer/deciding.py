"""The decisions as the tabs see them: what stands, what is unsettled, and what can be taken back."""

from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from corpuslint.decisions.history import Step
from corpuslint.decisions.updating import State
from corpuslint.errors import CorpuslintError, UsageError
from corpuslint.outputs.names import EVIDENCE
from corpuslint.report.outlook import Foreseen
from corpuslint.report.review import Review, stamp
from corpuslint.schema.arrays import Mask
from corpuslint.schema.decisions import Unapplied

_NONE_DECIDED = pa.schema(
    {"row": pa.int64(), "decision": pa.string(), "transcript": pa.string(), "accepts": pa.list_(pa.string())}
).empty_table()


class Decided(NamedTuple):
    """With a `problem` there are no decisions to show, but the report can still be read."""

    rows: pa.Table = _NONE_DECIDED  # row, decision, transcript, accepts and note
    unsettled: Mask | None = None
    unapplied: tuple[Unapplied, ...] = ()
    is_applied: bool = True
    digest: str = ""
    problem: str = ""


class Standing(NamedTuple):
    """This is how one row stands."""

    stamp: str = ""  # that a decision on it must bring back
    findings: list[Foreseen] | None = None
    steps: tuple[Step, ...] = ()


class Desk:
    def __init__(self, folder: Path, decisions: str | None, rules: tuple[Any, ...]) -> None:
        self._review = Review(folder, decisions, rules) if (folder / EVIDENCE).is_dir() else None
        self.file = str(self._review.path) if self._review else decisions
        self.caution = self._review.caution if self._review else ""
        self._last: tuple[object, Decided] | None = None

    @property
    def review(self) -> Review:
        if self._review is None:
            raise UsageError(
                "The report has lost its evidence folder. To play and decide, run the check again."
            )
        return self._review

    def require_readable(self) -> None:
        if self._review:
            self._review.state()

    def decided(self) -> Decided:
        return self._now()[0]

    def _now(self) -> tuple[Decided, State | None]:
        try:
            review = self.review
            with review.recorder.lock:
                state = review.state()
                key = state.digest, review.outlook
                if self._last is None or self._last[0] != key:
                    names = {"edited_transcript": "transcript", "decision_note": "note"}
                    decided = Decided(
                        state.settled.rows.rename_columns(names),
                        review.outlook.unsettled(state.settled),
                        tuple(state.settled.unapplied),
                        review.is_applied(state),
                        state.digest,
                    )
                    self._last = key, decided
                return self._last[1], state
        except CorpuslintError as error:
            return Decided(problem=str(error)), None

    def standing(self, row: int) -> tuple[Decided, Standing]:
        """Returns all decisions and one row's standing, as they are at one moment."""
        if not self._review:
            return self.decided(), Standing()
        with self._review.recorder.lock:
            decided, state = self._now()
            if state is None:
                return decided, Standing()
            findings = self._review.outlook.of_rows(state.settled, [row])[row]
            steps = self._review.recorder.timeline().steps.get(row, ())
            return decided, Standing(stamp(state, row, findings), findings, tuple(steps))
