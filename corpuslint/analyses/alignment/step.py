"""Learning from a sample, scoring every row as it is decoded, and looking for shifted runs."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.alignment import SkipReason
from corpuslint.analyses.alignment.audio_rules import Usual
from corpuslint.analyses.alignment.language_groups import language_groups_of
from corpuslint.analyses.alignment.references import References
from corpuslint.analyses.alignment.sampling import learn_models
from corpuslint.analyses.alignment.shifts import find_shifts
from corpuslint.analyses.alignment.training import Training
from corpuslint.engine.batch import Batch
from corpuslint.engine.step import Step
from corpuslint.engine.workspace import Workspace
from corpuslint.schema.arrays import Array, Numbers, is_blank, mask, only

_RULES = ("mismatched-transcript", "mismatched-words", "shifted-transcripts", "no-speech", "cut-off-speech")
_OF_THE_TEXT = ("mismatch", "word_mismatch", "word_frames", "word_scores", "unheard", "shift")


class Listening(Step):
    _references: References | None = None

    def references(self, workspace: Workspace) -> Iterator[dict[str, Array]] | None:
        if not any(context.policy.runs(rule) for context in workspace.contexts for rule in _RULES):
            return None
        references = self._references = References(workspace)
        groups, group_of_row = language_groups_of(references.subsets, references.subset_of_row)
        training = Training(self.measurer, self.quiet_measurer(workspace), self.options.running.no_progress)
        outcomes = learn_models(workspace, references, groups, group_of_row, training)
        self._group_of_row = pa.array(group_of_row, mask=group_of_row < 0)
        self._models = pa.array([each.path for each in outcomes], pa.string())
        self._reasons = pa.array([each.skip_reason for each in outcomes], pa.string())
        return (
            {
                "text": references.of_batch(extent)["text"],
                "model": self._models.take(self._group_of_row[extent.span]),
            }
            for extent in workspace.evidence.extents
        )

    def run(self, workspace: Workspace) -> None:
        if not (references := self._references):
            return
        shifts = find_shifts(
            workspace.evidence,
            references,
            self.measurer,
            lambda rows: self._models.take(self._group_of_row.take(rows)),
        )
        for extent in workspace.evidence.extents:
            own, is_shifted = references.of_batch(extent), shifts["shift"][extent.span] != 0
            columns = {name: np.where(is_shifted, each[extent.span], np.nan) for name, each in shifts.items()}
            unlearnt = pc.coalesce(own["obstacle"], self._reasons.take(self._group_of_row[extent.span]))
            self.store(workspace, extent, columns | {"unlearnt": unlearnt, "listened_edit": own["edit"]})

    @classmethod
    def tally(cls, batch: Batch) -> Numbers:
        return Usual.tally(batch)

    @classmethod
    def norm(cls, tallies: list[Numbers]) -> Usual:
        return Usual.among(tallies)

    @classmethod
    def derive(cls, batch: Batch) -> Batch:
        """Voids the scores of rows whose text has been edited since it was aligned."""
        edits, listened_to = batch["edited_transcript"], batch["listened_edit"]
        if not batch.options.reading.listens or (is_blank(edits) and is_blank(listened_to)):
            return batch
        as_read = pc.coalesce(batch["original_transcript"], batch["transcript"])
        outdated = mask(pc.not_equal(pc.coalesce(edits, as_read), pc.coalesce(listened_to, as_read)))
        voided = {name: only(~outdated, batch[name]) for name in _OF_THE_TEXT}
        kept = {f"outdated_{name}": only(outdated, batch[name]) for name in ("mismatch", "word_frames")}
        return batch.changed(
            voided | kept | {"unlearnt": pc.if_else(outdated, SkipReason.EDITED.value, batch["unlearnt"])}
        )
