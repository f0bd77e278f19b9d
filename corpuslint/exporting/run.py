"""The steps of an export: survey the kept rows, choose, convert, write, describe and publish."""

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.engine.workspace import Workspace
from corpuslint.errors import UsageError, machine_errors
from corpuslint.exporting.card import dataset_card
from corpuslint.exporting.choosing import Chooser, layout_of
from corpuslint.exporting.duplicates import duplicates_in, with_altered
from corpuslint.exporting.history import History, State, read_history, write_history
from corpuslint.exporting.outcomes import Outcomes
from corpuslint.exporting.query import Query, Where
from corpuslint.exporting.request import Request, shares_in
from corpuslint.exporting.sources import read_other_columns, sources_of
from corpuslint.exporting.summary import summary_of, unchecked
from corpuslint.exporting.survey import Surveyor, chosen_workspace, target_contexts
from corpuslint.exporting.writing import convert_audio, write_dataset
from corpuslint.measure.children import Children, default_workers
from corpuslint.measure.measurer import Measurer
from corpuslint.measure.runner import LocalRunner
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CARD_FILE, EVIDENCE
from corpuslint.outputs.publish import ExportDir
from corpuslint.outputs.reports import write_summary
from corpuslint.pipeline.places import protect
from corpuslint.pipeline.run import refuse_losing_columns
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.report.files import ReportFiles
from corpuslint.report.review import refuse_unapplied
from corpuslint.report.views.words import Summary
from corpuslint.report.whatif import refuse_changes, stored_setup
from corpuslint.schema.arrays import Mask, integers, mask, mask_at, present, with_columns
from corpuslint.schema.findings import WARNING
from corpuslint.schema.urls import secrets_of_report, using_secrets
from corpuslint.schema.wording import count
from corpuslint.storage.files import file_digest


def run_export(folder: Path, shown: str, report: Summary, request: Request, rules: Iterable[Any]) -> None:
    """`shown` is the report's folder as the user named it."""
    with (
        machine_errors(request.output),
        using_secrets(secrets_of_report(folder)),
        contextlib.closing(Children()) as children,
    ):
        export = _Export(folder, shown, report, request, rules)
        with export.output.opened():
            export.run(children)


class _Export:
    def __init__(
        self, folder: Path, shown: str, report: Summary, request: Request, rules: Iterable[Any]
    ) -> None:
        self._shown, self._report, self._files = shown, report, ReportFiles(folder)
        where = request.where
        self._where = Where(Query(where), self._files) if isinstance(where, str) else where
        self._evidence = Evidence.load(folder / EVIDENCE)
        self._checked = stored_setup(self._evidence, {}, rules)
        self._request = request._replace(to=request.to or self._checked.options.reading.to or "csv")
        self._sources = sources_of(self._evidence)
        self._targets = target_contexts(self._evidence, self._checked, self._request, self._sources.names)
        refuse_losing_columns(self._targets)
        refuse_unapplied(folder, self._evidence)
        if not report["kept"]["utterances"]:
            raise UsageError(f"The check in {shown} kept no row, so there is nothing to export.")
        self.output = ExportDir(request.output)
        self._notes: list[str] = []

    def run(self, children: Children) -> None:
        protect(self.output, self._evidence, ())
        evidence, timeout = self._evidence, self._checked.options.running.timeout
        runner = LocalRunner(children, self._request.workers or default_workers())
        workspace = Workspace(evidence, self._checked.contexts(evidence), self.output.scratch, runner)
        watcher, inputs = Watcher(children, timeout), range(len(evidence.inputs))
        refuse_changes(watcher.changes(workspace, inputs) or watcher.changed_conversions(evidence))
        # Only audio that the dataset takes in can spoil it by changing meanwhile.
        with Watcher(children, timeout, self._targets[0].copy_format.holds_audio).watching(workspace, inputs):
            measurer = Measurer(runner, self.output.scratch, None, self._targets[0].options.running)
            self._write(workspace, measurer, watcher)
        self.output.publish(with_copies=False)

    def _write(self, workspace: Workspace, measurer: Measurer, watcher: Watcher) -> None:
        output, (state, history) = self.output, self._earlier_export()
        layout = layout_of(self._evidence.inputs, self._request.split or {}, state.parts)
        records = read_other_columns(workspace, self._targets[0].options.reading)
        kept = mask(self._files.utterances.read(["kept"])["kept"])
        survey = Surveyor(self._targets, layout.given, records, self._where).survey(workspace, kept)
        self._notes += self._where.notes(survey.stated) if isinstance(self._where, Where) else ()
        pool, outcomes = survey.pool, Outcomes(survey.pool, self._files, str(self._request.to))
        outcomes.pass_over("--where", ~survey.is_wanted)
        outcomes.refuse(survey.unfit)

        usable = np.flatnonzero(outcomes.remaining())
        chooser = Chooser(pool.narrowed(outcomes.remaining()), self._sources, layout, self._request)
        findings = self._files.findings.read(["row", "rule", "severity", "fixed"])
        is_warned, duplicates = _warned(findings, len(kept)), duplicates_in(workspace, findings, kept)
        if self._request.split:
            duplicates = with_altered(duplicates, workspace, measurer, pool)
        choice = chooser.choose(is_warned[pool.row[usable]], state, history, duplicates)
        outcomes.follow(choice, usable)

        chosen = np.flatnonzero(outcomes.remaining())
        parts = outcomes.parts[chosen]
        rows = chosen_workspace(workspace, self._targets, pool, chosen, pa.array(layout.names).take(parts))
        if survey.needs_converting[chosen].any():
            convert_audio(rows, output, measurer, watcher)
        dataset = write_dataset(rows, output, parts, layout.names)
        outcomes.refuse(
            with_columns(dataset.unfit, {"row": pool.row[chosen[integers(dataset.unfit["row"])]]})
        )
        outcomes.write_left_out(output.staged)

        if converted := int((survey.needs_converting & outcomes.remaining()).sum()):
            self._notes.append(
                f"The audio of {count(converted, 'row')} was cut or converted to 16-bit mono WAV."
            )
        notes = [*choice.notes, *self._notes]
        doubts = [*unchecked(self._report, bool(self._request.split)), *duplicates.doubts]
        summary = summary_of(
            self._request, self._shown, self._sources, layout.names, outcomes, dataset, notes, doubts
        )
        write_summary(output.staged, summary)
        with (output.staged / CARD_FILE).open("ab") as file:  # a format may have begun it
            file.write(dataset_card(summary, self._report, dataset.makeup, self._sources.names).encode())
        choice.state.card = file_digest(str(output.staged / CARD_FILE))
        write_history(output.staged, choice.state, choice.history)

    def _earlier_export(self) -> tuple[State, History]:
        output = self.output
        state, history = read_history(output.path, output.given)
        if (card := output.path / CARD_FILE).is_file() and state.card not in ("", file_digest(str(card))):
            raise UsageError(
                f"{os.path.join(output.given, CARD_FILE)} was edited, and would be replaced. Move it."
            )
        if state.split and not self._request.split:  # or the held-out rows would go into training
            self._request = self._request._replace(split=shares_in(state.split))
            self._notes.append(f"The earlier export here had --split {state.split}, so this one has too.")
        if state.card and not state.split and self._request.split:
            self._notes.append(
                "The earlier export here had no --split. Do not score a model of that on this one."
            )
        return state, history


def _warned(found: pa.Table, rows: int) -> Mask:
    is_open = present(found["row"]) & mask(pc.equal(found["severity"], WARNING)) & ~mask(found["fixed"])
    return mask_at(rows, integers(found["row"])[is_open])
