"""The steps of an export: survey the kept rows, choose, convert, write, describe and publish."""

import codecs
import contextlib
import os
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpuslint.analyses.near_duplicates.rules import confirmed_pairs
from corpuslint.engine.workspace import Workspace
from corpuslint.errors import UsageError, machine_errors
from corpuslint.exporting.card import dataset_card
from corpuslint.exporting.choosing import Chooser, layout_of
from corpuslint.exporting.drafting import Drafter, chosen_workspace, target_contexts
from corpuslint.exporting.groups import FREE
from corpuslint.exporting.history import read_history, write_history
from corpuslint.exporting.query import Query
from corpuslint.exporting.request import Request, shares_in, written
from corpuslint.exporting.sources import read_other_columns, sources_of
from corpuslint.exporting.summary import amount, differences, part_entries, unchecked
from corpuslint.exporting.where import Where
from corpuslint.exporting.writing import convert_audio, write_dataset
from corpuslint.formats.writers.base import as_lines
from corpuslint.measure.children import Children, default_workers
from corpuslint.measure.runner import LocalRunner
from corpuslint.outputs.evidence import Evidence
from corpuslint.outputs.names import CARD_FILE, EVIDENCE, UNEXPORTED_FILE
from corpuslint.outputs.publish import ExportDir
from corpuslint.outputs.reports import write_summary
from corpuslint.pipeline.places import protect
from corpuslint.pipeline.run import refuse_losing_columns
from corpuslint.pipeline.unchanged import Watcher
from corpuslint.pipeline.write import safe_cell
from corpuslint.report.files import ReportFiles
from corpuslint.report.review import refuse_unapplied
from corpuslint.report.views.words import Summary
from corpuslint.report.whatif import refuse_changes, stored_setup
from corpuslint.schema.arrays import Mask, as_text, integers, mask, mask_at, present
from corpuslint.schema.findings import WARNING
from corpuslint.schema.rows import batch_rows
from corpuslint.schema.urls import secrets_of_report, using_secrets
from corpuslint.schema.wording import count
from corpuslint.storage.files import file_digest
from corpuslint.version import __version__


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
            self._write(workspace, watcher)
        self.output.publish(with_copies=False)

    def _write(self, workspace: Workspace, watcher: Watcher) -> None:
        output, sources = self.output, self._sources
        state, history = read_history(output.path, output.given)
        if (card := output.path / CARD_FILE).is_file() and state.card not in ("", file_digest(str(card))):
            raise UsageError(
                f"{os.path.join(output.given, CARD_FILE)} was edited, and would be replaced. Move it."
            )
        if state.split and not self._request.split:
            self._request = self._request._replace(split=shares_in(state.split))
            self._notes.append(f"The earlier export here had --split {state.split}, so this one has too.")
        layout = layout_of(self._evidence.inputs, self._request.split or {}, state.parts)
        records = read_other_columns(workspace, self._targets[0].options.reading)
        kept = mask(self._files.utterances.read(["kept"])["kept"])
        survey = Drafter(self._targets, layout.given, records, self._where).survey(workspace, kept)
        self._notes += self._where.notes(survey.stated) if isinstance(self._where, Where) else ()
        pool, unfit = survey.pool, survey.unfit
        usable = survey.is_wanted & ~mask_at(len(kept), integers(unfit["row"]))[pool.row]
        self._require_any(usable, unfit)

        chooser = Chooser(pool.narrowed(usable), sources, layout, self._request)
        pairs = confirmed_pairs(self._evidence.corpus_tables())
        choice = chooser.choose(self._warned(len(kept))[pool.row[usable]], state, history, pairs)
        parts = np.full(len(usable), FREE, np.int16)
        parts[usable] = choice.parts
        chosen = np.flatnonzero(parts >= 0)
        self._require_any(parts >= 0, unfit)

        rows = chosen_workspace(
            workspace, self._targets, pool, chosen, pa.array(layout.names).take(parts[chosen])
        )
        if survey.needs_converting[chosen].any():
            convert_audio(rows, output, watcher)
        dataset = write_dataset(rows, output, parts[chosen], layout.names)
        failed = chosen[integers(dataset.unfit["row"])]
        parts[failed] = FREE
        unfit = pa.concat_tables([unfit, dataset.unfit.set_column(0, "row", pa.array(pool.row[failed]))])
        self._require_any(parts >= 0, unfit)

        def of_all(rows: Mask) -> Mask:
            return mask_at(len(usable), np.flatnonzero(usable)[rows])

        left_out = {reason: of_all(rows) for reason, rows in choice.left_out.items()}
        examples = {}
        for rule in pc.unique(unfit["rule"]).to_pylist():
            own = unfit.filter(pc.equal(unfit["rule"], rule))
            left_out[rule] = mask_at(len(kept), integers(own["row"]))[pool.row]
            examples[rule] = {"example": self._example(own)}
        not_chosen = {"--where": ~survey.is_wanted, "--hours": of_all(choice.unsampled)}
        if converted := int((survey.needs_converting & (parts >= 0)).sum()):
            self._notes.append(
                f"The audio of {count(converted, 'row')} was cut or converted to 16-bit mono WAV."
            )
        summary = {
            "command": "export",
            "corpuslint_version": __version__,
            "format": self._request.to,
            "made_by": shlex.join(self._command()),
            "total": amount(pool, np.ones_like(usable)),
            "exported": amount(pool, parts >= 0),
            "parts": part_entries(pool, parts, layout.names, sources, dataset),
            "train_on": dataset.train_on,
            "not_chosen": {flag: amount(pool, rows) for flag, rows in not_chosen.items() if rows.any()},
            "left_out": {
                why: amount(pool, rows) | examples.get(why, {})
                for why, rows in left_out.items()
                if rows.any()
            },
            "notes": [
                *choice.notes,
                *differences(dataset, pool.input[parts >= 0], sources),
                *self._notes,
                *dataset.notes,
            ],
            "unchecked": list(unchecked(self._report, bool(self._request.split))),
            "exit_status": int(bool(len(unfit))),
        }
        write_summary(output.staged, summary)
        self._write_left_out({why: pool.row[rows] for why, rows in left_out.items() if rows.any()})
        with (output.staged / CARD_FILE).open("ab") as file:  # a format may have begun it
            file.write(dataset_card(summary, self._report, dataset.makeup, sources.names).encode())
        state = choice.state
        state.card = file_digest(str(output.staged / CARD_FILE))
        write_history(output.staged, state, choice.history)

    def _require_any(self, rows: Mask, unfit: pa.Table) -> None:
        if rows.any():
            return
        if len(unfit):
            raise UsageError(f"--to {self._request.to} can hold none of the rows. {self._example(unfit)}")
        raise UsageError(
            "No row is left to export." if self._where is None else "No kept row matches --where."
        )

    def _example(self, unfit: pa.Table) -> str:
        (row,) = self._files.utterances_at(integers(unfit["row"][:1]), ["manifest", "line"]).to_pylist()
        return f"{row['manifest']}:{row['line']}: {unfit['message'][0]}"

    def _warned(self, rows: int) -> Mask:
        found = self._files.findings.read(["row", "severity", "fixed"])
        is_open = present(found["row"]) & mask(pc.equal(found["severity"], WARNING)) & ~mask(found["fixed"])
        return mask_at(rows, integers(found["row"])[is_open])

    def _command(self) -> Iterator[str]:
        """Leaves out the folder, since a dataset has the same bytes wherever it is written."""
        request, report = self._request, os.path.normpath(self._shown)
        yield from (
            "corpuslint",
            "export",
            os.path.basename(report) if os.path.isabs(report) else report,
            "-o",
            "DIR",
        )
        where = request.where if isinstance(request.where, str | None) else "a mask from Python"
        flags: dict[str, object] = {
            "to": request.to,
            "split": request.split and written(request.split),
            "where": where,
        }
        flags |= {
            "hours": request.hours,
            "sample-rate": request.sample_rate,
            "output-paths": request.output_paths,
        }
        for name, value in (
            flags | {"seed": request.seed if request.split or request.hours else None}
        ).items():
            yield from () if value is None else (f"--{name}", str(value))

    def _write_left_out(self, left_out: dict[str, np.ndarray]) -> None:
        if not left_out:
            return
        names = ["row", "manifest", "line", "id", "transcript"]
        with (self.output.staged / UNEXPORTED_FILE).open("wb") as file:
            file.write(codecs.BOM_UTF8 + "\t".join([*names, "reason\n"]).encode())  # the mark is for Excel
            for reason, rows in left_out.items():
                for start in range(0, len(rows), batch_rows()):
                    table = self._files.utterances_at(rows[start : start + batch_rows()], names)
                    cells = [
                        safe_cell(each) if each.type == pa.string() else pc.fill_null(as_text(each), "")
                        for each in table.columns
                    ]
                    file.write(as_lines("\t", *cells, pa.repeat(reason, len(table))))
